"""Hold many sessions on a new server at once, check every result against the game in process, and time the calls."""

import argparse
import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from statistics import quantiles
from typing import Any

from lost_update_env import BASELINES, SPLITS, TASKS, Call, make_env, run_script
from lost_update_env.client import LostUpdateEnv, without_wire_fields

Transcript = tuple[str, int, list[tuple[Call, str]]]


@contextmanager
def running_server(sessions: int, *flags: str) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [f"{sys.prefix}/bin/lost-update", "serve", "--port", str(port), *flags]
    settings = os.environ | {"MAX_CONCURRENT_ENVS": str(sessions)}
    with subprocess.Popen(command, env=settings, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _listens(port):
                if server.poll() is not None:
                    raise RuntimeError("the server did not start")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}", server
        finally:
            server.kill()


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def transcript(number: int) -> Transcript:
    tiers = list(TASKS)
    tier, seed = tiers[number % len(tiers)], SPLITS["validation"][number]
    env = make_env(tier)
    env.reset(seed)
    return tier, seed, run_script(BASELINES["oracle"], env)


async def measure(url: str, sessions: int, episodes: int) -> dict[str, float]:
    work = [[transcript(session * episodes + n) for n in range(episodes)] for session in range(sessions)]
    seconds: list[float] = []
    wrong = 0

    async def play(client: Any, transcripts: list[Transcript]) -> None:
        nonlocal wrong
        for tier, seed, calls in transcripts:
            await client.reset(seed=seed, tier=tier)
            for call, expected in calls:
                start = time.perf_counter()
                result = await client.call_tool(call.name, **call.arguments)
                seconds.append(time.perf_counter() - start)
                wrong += without_wire_fields(result) != json.loads(expected)

    async with AsyncExitStack() as stack:
        clients = [await stack.enter_async_context(LostUpdateEnv(url)) for _ in range(sessions)]
        start = time.perf_counter()
        await asyncio.gather(*map(play, clients, work))
        total = time.perf_counter() - start
    cuts = quantiles(seconds, n=100)
    figures = {"calls_a_second": len(seconds) / total, "median_ms": cuts[49] * 1000, "p99_ms": cuts[98] * 1000}
    return {"sessions": sessions, "calls": len(seconds), "wrong": wrong} | {k: round(v, 1) for k, v in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=256)
    parser.add_argument("--episodes", type=int, default=10, help="for each session")
    arguments = parser.parse_args()
    with running_server(arguments.sessions) as (url, _):
        for sessions, episodes in ((arguments.sessions, arguments.episodes), (1, 20 * arguments.episodes)):
            print(json.dumps(figures := asyncio.run(measure(url, sessions, episodes))))
            if figures["wrong"]:
                sys.exit("some results differ from those in process")


if __name__ == "__main__":
    main()
