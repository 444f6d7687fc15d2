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
from pathlib import Path
from statistics import quantiles
from typing import Any

from lost_update_env import BASELINES, SPLITS, TASKS, Call, make_env, run_script
from lost_update_env.client import LostUpdateEnv, without_wire_fields

Transcript = tuple[str, int, list[tuple[Call, str]]]
HEAVY = {
    "deep": ("json", "{" + ",".join(f'"{number}":' + "[" * 60 + "]" * 60 for number in range(100)) + "}"),
    "keys": ("json", json.dumps(dict.fromkeys(map(str, range(5000)), 1.5))),
    "wide": ("yaml", "a: \N{GRINNING FACE}" + "x" * 200_000),
    "lines": ("yaml", "".join(f"k{number}: 1\n" for number in range(4000))),
}
"""A format and a content that take much memory for their size."""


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


async def fill(url: str, sessions: int, shape: str) -> None:
    """Every session writes until the server refuses it, and none ends before all have."""
    form, content = HEAVY[shape]

    async def write(client: Any) -> None:
        uri = (await client.reset(seed=1, tier="T2", format=form, budget=1000)).observation.metadata["uri"]
        try:
            for number in range(1000):
                await client.call_tool("write", uri=uri, content=content + " " * number)
        except RuntimeError as error:
            if "of memory" not in str(error):
                raise

    async with AsyncExitStack() as stack:
        clients = [
            await stack.enter_async_context(LostUpdateEnv(url, message_timeout_s=600, websocket_ping_timeout_s=None))
            for _ in range(sessions)
        ]
        await asyncio.gather(*map(write, clients))


def peak_gigabytes(sessions: int, shape: str) -> float:
    with running_server(sessions) as (url, server):
        asyncio.run(fill(url, sessions, shape))
        status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=256)
    parser.add_argument("--episodes", type=int, default=10, help="for each session")
    parser.add_argument(
        "--memory", choices=HEAVY, help="instead, fill every session with this kind of document (Linux)"
    )
    arguments = parser.parse_args()
    if arguments.memory:
        return print(f"The server's peak: {peak_gigabytes(arguments.sessions, arguments.memory):.2f} GB")
    with running_server(arguments.sessions) as (url, _):
        for sessions, episodes in ((arguments.sessions, arguments.episodes), (1, 20 * arguments.episodes)):
            print(json.dumps(figures := asyncio.run(measure(url, sessions, episodes))))
            if figures["wrong"]:
                sys.exit("some results differ from those in process")


if __name__ == "__main__":
    main()
