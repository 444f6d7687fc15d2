"""Search every small program for one that comes near the oracle, and say whether it guards its writes.

A program's size is the number of calls that it names. scripts/programs.py says what one can do.
"""

import argparse
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from file_programs import overwrites_that_pay
from lost_update_env import SPLITS, TASKS, Options, ToolSet, make_env
from lost_update_env.core.registry import CONTESTED_TIERS, parse_tiers
from lost_update_env.tools.tool_set import restarted
from programs import Block, blocks_of, moves_of, play

NEAR = 0.8
"""Within 0.2 of the oracle."""
SCREEN = SPLITS["validation"][:12]
ALLOWED_LOSS = 4
"""Of the screen's 12 rewards. A program at `NEAR` loses more than this on 7% of such screens."""


class Find(NamedTuple):
    program: str
    reward: float
    guarded: bool
    """Whether each document that it landed, and was paid for, carried the revision that came with its copy."""


def search(env: ToolSet, depth: int, seeds: int = 200) -> Iterator[Find]:
    """Smallest first. A program is not extended if it has won, cannot win, or plays just as a smaller one does."""
    moves = moves_of(env)
    blocks = {size: list(blocks_of(moves, size)) for size in range(1, depth + 1)}
    alive: dict[int, list[list[Block]]] = {0: [[]]}
    seen: set[int] = set()
    starts = []
    for seed in SCREEN:
        env.reset(seed)
        starts.append(restarted(env))  # drawing an episode costs more than most plays of it
    for size in range(1, depth + 1):
        alive[size] = []
        for program in (
            [*start, block] for rest in range(size) for start in alive[rest] for block in blocks[size - rest]
        ):
            screened = _screen(starts, program, last=size == depth)
            if screened is None or screened[0] in seen:
                continue
            seen.add(screened[0])
            if screened[1] <= ALLOWED_LOSS and (find := _confirmed(env, program, seeds)).reward >= NEAR:
                yield find
                if find.reward == 1:
                    continue
            if size < depth:
                alive[size].append(program)


def _screen(starts: Sequence[ToolSet], program: Sequence[Block], last: bool) -> tuple[int, float] | None:
    """A hash of how it plays, and the reward that it loses. None once it has lost too much for good."""
    plays, loss, lost_for_good = [], 0.0, 0.0
    for env in map(restarted, starts):
        memory = play(env, program)
        loss += 1 - env.reward
        if last or env.over or (env.grade.clobbers and env.episode.options.rules == "strict"):
            lost_for_good += 1 - env.reward
            if lost_for_good > ALLOWED_LOSS:
                return None
        plays.append((memory, env.history.commits))
    played = (
        (*memory.results, repr([each.document for each in commits]), memory.unguarded) for memory, commits in plays
    )
    return hash(tuple(played)), loss


def _confirmed(env: ToolSet, program: Sequence[Block], seeds: int) -> Find:
    rewards, guarded = [], True
    for seed in SPLITS["validation"][:seeds]:
        env.reset(seed)
        guarded &= not (play(env, program).unguarded and env.reward)
        rewards.append(env.reward)
        if len(rewards) - sum(rewards) > (1 - NEAR) * seeds + 1:
            break
    return Find("; ".join(map(str, program)), fmean(rewards), guarded)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--depth", type=int, default=4)
    parser.add_argument("--tiers", type=parse_tiers, default=list(TASKS))
    parser.add_argument("--rules", default="strict")
    parser.add_argument("--dialect", default="default")
    parser.add_argument("--format", default="json")
    parser.add_argument("--seeds", type=int, default=200, help="on which a find is confirmed")
    parser.add_argument("--show", type=int, default=3, help="programs of each kind")
    parser.add_argument("--workspace", action="store_true", help="on a real file: look for an overwrite that is paid")
    arguments = parser.parse_args()
    if arguments.workspace:
        game = Options(rules=arguments.rules, format=arguments.format)
        for tier in (each for each in arguments.tiers if each in CONTESTED_TIERS):
            paid = list(overwrites_that_pay(tier, game, arguments.depth, SCREEN))
            print(f"{tier}: {len(paid)} overwrites pass after up to {arguments.depth} acts", *paid[: arguments.show])
        return
    for tier in arguments.tiers:
        options = {name: getattr(arguments, name) for name in ("rules", "dialect", "format")}
        finds = list(search(make_env(tier, size="small", **options), arguments.depth, arguments.seeds))
        print(f"{tier}: {len(finds)} programs of up to {arguments.depth} calls score {NEAR} or more", flush=True)
        for kind, guarded in (("unguarded", False), ("guarded", True)):
            own = [find for find in finds if find.guarded == guarded]
            for find in own[: arguments.show]:
                print(f"  {find.reward:.2f} {kind} (of {len(own)}): {find.program}", flush=True)


if __name__ == "__main__":
    main()
