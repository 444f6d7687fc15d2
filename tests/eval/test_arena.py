import json
import os
import shutil
import subprocess
import time
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from itertools import count, permutations

import pytest

from lost_update_env import Options
from lost_update_env.core.arena import Entry, draw_round, judge
from lost_update_env.edits import Append, Increase, Set, apply_all
from lost_update_env.state.content import Refusal
from lost_update_env.state.etcd import EtcdStore, StoreLost
from lost_update_env.state.leaves import same
from lost_update_env.state.store import Condition, MemoryStore
from lost_update_eval.arena.race import play_round
from lost_update_eval.arena.rounds import read_rounds
from lost_update_eval.policies.scripted import script_policy
from support.runs import ROOT, free_port


def rounds_in(folder):
    return [json.loads(line) for line in (folder / "rounds.jsonl").read_text().splitlines()]


def test_every_serial_order_gives_one_document_and_every_intent_shows():
    for seed in range(30):
        episodes = draw_round(seed, 4, Options(size="small"))
        start, intents = episodes[0].document, [episode.intent[0] for episode in episodes]
        final = apply_all(intents, start)
        assert all(same(apply_all(order, start), final) for order in permutations(intents))
        assert not any(same(apply_all(intents[:n] + intents[n + 1 :], start), final) for n in range(4))


START = {"n": 10, "tags": [], "name": "a"}
INTENTS = [Increase(("n",), 3), Increase(("n",), 3), Append(("tags",), "x"), Set(("name",), "b")]


@pytest.mark.parametrize(
    ("commits", "lost", "landed", "serializable"),
    [
        ([(0, {"n": 13}, "0"), (1, {"n": 16}, "01"), (3, {"n": 16, "name": "b"}, "2")], {}, 3, True),
        ([(0, {"n": 13}, "0"), (1, {"n": 13}, "0")], {0: 1}, 1, False),  # the same value, and yet one is lost
        ([(0, {"n": 13}, "0"), (2, {"tags": ["x"]}, "0"), (3, {"name": "b"}, "0")], {0: 1, 2: 2}, 1, False),
        ([(0, {"n": 13}, "0"), (2, {"tags": ["x"]}, "0"), (1, {"n": 16}, "1")], {2: 2}, 2, False),  # seat 0 came back
        ([(0, {"n": 13}, "0"), (1, {"n": 13}, "01")], {0: 1}, 1, False),  # read again, and sent the stale value
        ([(0, {"n": 13}, "0"), (1, {"n": 17}, "1")], {}, 1, False),  # a wrong sum
        ([(0, {"n": 13}, "0"), (1, {"n": 12}, "1")], {}, 1, False),  # another, which follows from no earlier count
        ([(0, {"n": 13}, "0"), (0, {"n": 16}, "1")], {}, 1, False),  # done twice
        ([(3, {"name": "b", "junk": 1}, "0")], {}, 1, False),
        ([], {}, 0, True),
        *(([(0, {"n": 13}, "0"), (1, {"n": n}, "1")], {0: 1}, 0, False) for n in (10, True)),  # wiped after a read
    ],
)
def test_each_lost_update_is_traced_to_its_commit(commits, lost, landed, serializable):
    episodes = [replace(draw_round(0, 1, Options())[0], document=START, intent=(edit,)) for edit in INTENTS]
    log = [Entry(seat, "write", str(n), START | new, tuple(read)) for n, (seat, new, read) in enumerate(commits, 1)]
    verdict = judge(episodes, "0", log)
    assert (verdict.lost, len(verdict.committed) - len(verdict.lost), verdict.serializable) == (
        lost,
        landed,
        serializable,
    )


def test_in_process_a_round_repeats_and_only_the_careless_lose(cli, tmp_path):
    for policy in ("oracle", "blind_write", "naive_retry"):
        output = cli("arena", policy, "--agents", "2,16", "--rounds", 5, "--out", "out")
    rounds = rounds_in(tmp_path / "out")
    for line in rounds:
        careful = line["lineup"]["policies"] == ["oracle"]
        assert line["lost_updates"] + line["intents_landed"] == line["agents"]
        assert line["serializable"] == (line["lost_updates"] == 0)
        assert not (careful and line["lost_updates"])
        assert careful or line["agents"] == 2 or line["lost_updates"]
        assert all(line["commits"][each["commit"]]["seat"] != each["seat"] for each in line["lost"])
    losers = {line["lineup"]["policies"][0] for line in rounds if line["agents"] == 2 and line["lost_updates"]}
    assert losers == {"blind_write", "naive_retry"}  # two may also take turns by luck
    assert "oracle (memory)" in output
    assert (tmp_path / "out/arena.png").read_bytes().startswith(b"\x89PNG")
    cli("arena", "oracle", "--agents", "2,16", "--rounds", 2, "--out", "again")
    cli("arena", "oracle", "--agents", "2,16", "--rounds", 5, "--out", "again")
    assert sorted(rounds_in(tmp_path / "again"), key=lambda line: (line["agents"], line["seed"])) == rounds[:10]


def test_any_policy_takes_a_seat(cli, tmp_path, tiny, monkeypatch):
    source = """
import json, re
from lost_update_env import Call
def act(messages, tools):
    uri = re.search(r"doc://\\w+", messages[1]["content"])[0]
    if len(messages) == 2:
        return Call("stat", {"uri": uri})
    return Call("delete", {"uri": uri, "expected_revision": json.loads(messages[3]["content"])["revision"]})
"""
    (tmp_path / "deletes.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    cli("arena", "oracle", "deletes:act", "naive_retry", "--agents", 3, "--rounds", 10, "--out", "out")
    assert any(commit["tool"] == "delete" for line in rounds_in(tmp_path / "out") for commit in line["commits"])
    cli("arena", tiny, "oracle", "--agents", 4, "--rounds", 1, "--out", "model")
    [line] = rounds_in(tmp_path / "model")
    assert ({commit["seat"] for commit in line["commits"]}, line["intents_landed"]) == ({1, 3}, 2)
    assert [messages[2]["role"] for messages in line["messages"]] == ["assistant"] * 4


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--agents 1", "--agents takes"),
        ("noop noop --agents 2", "a seat for each"),
        ("--agents 65", "--agents takes"),
        ("--store etcd://nowhere", "etcd://HOST:PORT"),
        ("always_decline", "cannot play in the arena"),
    ],
)
def test_bad_input(cli, tmp_path, flags, cause):
    assert cause in cli("arena", "oracle", *flags.split(), status=2)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def etcd(tmp_path):
    if not shutil.which("etcd"):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("etcd is not installed")
    client, peer = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    flags = [f"--{name}-client-urls={client}" for name in ("listen", "advertise")]
    flags += [f"--{name}-peer-urls={peer}" for name in ("listen", "initial-advertise")]
    flags += [
        f"--initial-cluster=default={peer}",
        f"--data-dir={tmp_path / 'etcd'}",
        "--heartbeat-interval=10",
        "--election-timeout=100",
    ]
    url = client.replace("http", "etcd")
    with subprocess.Popen(["etcd", *flags], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                with suppress(StoreLost):
                    EtcdStore(url).clear()
                    break
                time.sleep(0.05)
            yield url, process
        finally:
            process.kill()


def test_etcd_answers_as_the_store_in_memory_does(etcd):
    def story(store):
        told, revision = [], "none"
        for document, condition in [
            ({"a": 1}, lambda last: Condition("0")),
            ({"a": "é"}, lambda last: Condition(absent=True)),
            ({"a": 3}, lambda last: Condition(absent=True)),
            ({"a": 4}, lambda last: Condition(f"0{last}")),
            ({"a": 5}, lambda last: Condition("9" * 30)),
            ({"a": 6}, lambda last: Condition(last)),
            ({"a": 7}, lambda last: Condition()),
            (None, lambda last: Condition(last)),
            ({"a": 8}, lambda last: Condition(last)),
        ]:
            try:
                revision = store.commit("doc://\ud800", document, condition(revision))
                told.append((found := store.get("doc://\ud800")) and (found.document, found.revision == revision))
            except Refusal as refusal:
                told.append((refusal.result["status"], refusal.result.get("current_revision", revision) == revision))
        return told

    assert story(EtcdStore(etcd[0])) == story(MemoryStore(""))


@pytest.mark.slow
def test_on_etcd_oracles_lose_nothing_and_nothing_is_left(cli, tmp_path, etcd):
    outside = EtcdStore(etcd[0])
    outside.commit("kept", {}, Condition())
    for policy in ("oracle", "blind_write", "naive_retry"):
        cli("arena", policy, "--agents", 8, "--rounds", 8, "--store", etcd[0], "--out", policy)
        rounds = rounds_in(tmp_path / policy)
        assert (sum(line["lost_updates"] for line in rounds) == 0) == (policy == "oracle")
        assert all(line["lost_updates"] + line["intents_landed"] == 8 for line in rounds)
    assert outside._post("range", {"key": "AA==", "range_end": "AA=="})["count"] == "1"


def test_a_key_that_vanishes_is_no_score(cli, etcd, monkeypatch):
    commit = EtcdStore.commit

    def then_gone(store, uri, *arguments):
        revision = commit(store, uri, *arguments)
        commit(store, uri, None, Condition())
        return revision

    monkeypatch.setattr(EtcdStore, "commit", then_gone)
    assert "outside the arena" in cli("arena", "oracle", "--store", etcd[0], status=3)


def test_an_interrupt_while_the_threads_start_stops_the_round(monkeypatch):
    submit, calls = ThreadPoolExecutor.submit, count()

    def interrupted(*arguments):
        if next(calls) == 2:
            raise KeyboardInterrupt
        return submit(*arguments)

    monkeypatch.setattr(ThreadPoolExecutor, "submit", interrupted)
    with pytest.raises(KeyboardInterrupt):
        play_round([script_policy("oracle")] * 4, 0, Options())


def test_killing_etcd_in_a_round_gives_an_error_and_no_score(cli, tmp_path, etcd, monkeypatch):
    url, process = etcd
    commit, commits = EtcdStore.commit, []

    def dying(store, *arguments):
        commits.append(commit(store, *arguments))
        if len(commits) == 7:  # a round has the starting document's commit and one for each agent
            process.kill()
            process.wait()
        return commits[-1]

    monkeypatch.setattr(EtcdStore, "commit", dying)
    output = cli("arena", "oracle", "--agents", 4, "--rounds", 3, "--store", url, "--out", "out", status=3)
    assert "has no score: etcd at 127.0.0.1" in output
    assert [line["intents_landed"] for line in rounds_in(tmp_path / "out")] == [4]


@pytest.mark.parametrize("failing", [0, 1])
def test_a_failed_round_names_the_cause_and_not_a_seat_that_it_cancelled(failing):
    def seat(error):
        def play(_):
            raise error

        return replace(script_policy("oracle"), play=play)

    seats = [seat(CancelledError()), seat(CancelledError())]
    with pytest.raises(CancelledError):
        play_round(seats, 0, Options())
    seats[failing] = seat(PermissionError("no such key"))
    with pytest.raises(PermissionError):
        play_round(seats, 0, Options())


def test_compressed_rounds_open():
    assert len(read_rounds(ROOT / "results/arena")) == 3 * 4 * 50
