"""Playing one round: each agent in a thread, either free or in a seeded order."""

import threading
from bisect import insort
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from lost_update_env import Options
from lost_update_env.core.arena import SEAT_TASK, Entry, Seat, draw_round, judge
from lost_update_env.state.etcd import EtcdStore, StoreLost
from lost_update_env.state.store import Condition, MemoryStore
from lost_update_env.tools.shared_document import playing
from lost_update_runtime.rollout import EpisodeKey, Rollout

from ..grouping import grouped
from ..policy import Policy, aborting


class RoundFailed(Exception):
    """An infrastructure error. The round has no score."""


class SeededOrder:
    """Once every player has either finished or come to a call, one of them, picked by the seed, makes that call."""

    def __init__(self, players: int, seed: int) -> None:
        self._random = Random(f"order {seed}")
        self._running = players
        self._waiting: list[int] = []
        self._go = [threading.Semaphore(0) for _ in range(players)]
        self._lock = threading.Lock()
        self._aborted = False

    def wait(self, player: int) -> None:
        self.stop(player)
        self._go[player].acquire()
        if self._aborted:
            raise RoundFailed("the round was stopped")

    def abort(self) -> None:
        self._aborted = True
        for go in self._go:
            go.release()

    def stop(self, waiting: int | None = None) -> None:
        with self._lock:
            self._running -= 1
            if waiting is not None:
                insort(self._waiting, waiting)
            if self._waiting and not self._running:
                self._running = 1
                self._go[self._waiting.pop(int(self._random.random() * len(self._waiting)))].release()


class WallClock:
    """Everyone makes the first call together, and from then on nobody waits."""

    def __init__(self, players: int) -> None:
        self._started = threading.Event()
        self._start = threading.Barrier(players, self._started.set)

    def wait(self, player: int) -> None:
        if not self._started.is_set():
            self._start.wait()
        if self._start.broken:
            raise RoundFailed("the round was stopped")

    def abort(self) -> None:
        self._start.abort()

    def stop(self) -> None:
        with suppress(RoundFailed, threading.BrokenBarrierError):
            self.wait(0)  # a player that makes no call must not hold up the others


def play_round(seats: Sequence[Policy], seed: int, options: Options, etcd: EtcdStore | None = None) -> dict[str, Any]:
    """The figures, commit log and transcripts of one round, with `seats[n]` in seat n."""
    try:
        try:
            return _play(seats, seed, options, etcd)
        finally:
            if etcd:
                etcd.clear()
    except StoreLost as error:
        raise RoundFailed(f"{error}. If it took any keys, they are under {etcd and etcd.prefix}") from error


def _play(seats: Sequence[Policy], seed: int, options: Options, etcd: EtcdStore | None) -> dict[str, Any]:
    episodes, store = draw_round(seed, len(seats), options), etcd or MemoryStore(f"arena {seed}")
    uri = episodes[0].uri
    first = store.commit(uri, episodes[0].document, Condition())

    # A local model writes the turns of all its seats in one batch, so those seats are one player.
    players = grouped(range(len(seats)), lambda number: seats[number].name if seats[number].batched else number)
    order = WallClock(len(players)) if etcd else SeededOrder(len(players), seed)
    log: list[Entry] = []
    rollouts = {
        number: Rollout(
            EpisodeKey(SEAT_TASK, seed, number),
            options,
            playing(Seat(number, episodes[number], store, log, partial(order.wait, player))),
        )
        for player, numbers in enumerate(players.values())
        for number in numbers
    }

    def run(numbers: list[int]) -> None:
        try:
            list(seats[numbers[0]].play([rollouts[number] for number in numbers]))
        finally:
            order.stop()

    with ThreadPoolExecutor(len(players)) as pool, aborting(seats):
        try:
            running = [pool.submit(run, numbers) for numbers in players.values()]
            for each in as_completed(running):
                with suppress(CancelledError):  # a seat that fails cancels its policy's other seats: wait for its cause
                    each.result()
            for each in running:
                each.result()
        finally:
            order.abort()  # after Ctrl-C or a failure, the others must not wait for a player that never comes
    if errors := [rollout.error for rollout in rollouts.values() if rollout.error]:
        raise RoundFailed(errors[0])
    if etcd:
        log.sort(key=lambda entry: int(entry.revision))
        expected: str | None = first
        if log:
            expected = None if log[-1].tool == "delete" else log[-1].revision
        current = etcd.get(uri)
        if (current and current.revision) != expected:
            raise StoreLost(f"someone outside the arena has changed its document on etcd at {etcd.address}")

    verdict = judge(episodes, first, log)
    statuses = [status for rollout in rollouts.values() for _, status in rollout.env.history.calls]
    return verdict.figures | {
        "retries": statuses.count(412),
        "calls": len(statuses),
        "document": episodes[0].document,
        "commits": [{key: getattr(entry, key) for key in ("seat", "tool", "revision", "document")} for entry in log],
        "messages": [rollouts[number].messages for number in range(len(seats))],
    }
