"""Score policies on held-out tools, files and hazards. It plays each row into a folder of its own."""

import argparse
import gzip
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from lost_update_env import Options
from lost_update_env.core.registry import GROUPS
from lost_update_eval.errors import reported
from lost_update_eval.evaluation import evaluate
from lost_update_eval.report.tables import Table, print_table
from lost_update_eval.results.records import EPISODES, read_records
from lost_update_eval.runtime.options import ModelOptions
from lost_update_eval.terminal import quiet_libraries

CONTESTED = "T1,T2,T3"


class Row(NamedTuple):
    tiers: str
    seeds: int
    """For each tier."""
    options: dict[str, Any]


EXAMPLES = {"documents": "examples", "all_documents": True}
ROWS = {
    "hazards": Row(",".join(GROUPS["hazards"]), 20, {"size": "small"}),
    "sharing": Row(",".join(GROUPS["sharing"]), 16, {"size": "small"}),
    "examples": Row(CONTESTED, 40, EXAMPLES),
    "examples-dialect": Row(CONTESTED, 40, EXAMPLES | {"dialect": "examples/dialect.yaml"}),
    "standard": Row(CONTESTED, 40, {}),
    **{name: Row(CONTESTED, 40, {"format": name}) for name in ("yaml", "markdown")},
    "examples-edit": Row(CONTESTED, 40, EXAMPLES | {"dialect": "edit"}),
    **{f"{name}-edit": Row(CONTESTED, 40, {"format": name, "dialect": "edit"}) for name in ("yaml", "markdown")},
    "small": Row(CONTESTED, 40, {"size": "small"}),
    "unseen": Row(CONTESTED, 40, {"size": "small", "unseen": True}),
    **{
        name: Row(CONTESTED, 40, {"size": "small", "dialect": name})
        for name in ("http", "mcp", "etcd", "kubernetes", "random", "random-edit")
    },
}
"""The slowest come first."""
DEVELOPMENT = {
    **{
        f"open-{name}{suffix}": Row(CONTESTED, 20, {"format": name, "vocabulary": "open", "dialect": f"random{suffix}"})
        for name in ("json", "yaml", "markdown", "toml", "jsonc")
        for suffix in ("", "-edit")
    },
    "hardest": Row("T3", 200, {"vocabulary": "open", "dialect": "random"}),
}
"""Rows to improve the data by, since they hold no held-out file and no shipped dialect."""


def play(name: str, args: argparse.Namespace) -> None:
    quiet_libraries()
    row, out = (ROWS | DEVELOPMENT)[name], args.out / name
    with reported():
        evaluate(
            *args.policies,
            tiers=row.tiers,
            episodes=args.seeds or row.seeds,
            split=args.split,
            game=Options(**row.options),
            models=ModelOptions(batch_size=args.batch_size),
            out=out,
        )
    (out / f"{EPISODES}.gz").write_bytes(gzip.compress((out / EPISODES).read_bytes(), mtime=0))
    (out / EPISODES).unlink()


def table(folder: Path, names: list[str]) -> Table:
    rows = []
    for name in names:
        records = read_records(folder / name)
        for policy in dict.fromkeys(record.policy for record in records):
            own = [record for record in records if record.policy == policy]
            reward = fmean(record.reward or 0 for record in own)
            rows.append([name, policy, str(len(own)), f"{reward:.3f}", str(sum(each.clobbers > 0 for each in own))])
    return Table("Mean reward", ["row", "policy", "episodes", "reward", "with a clobber"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("policies", nargs="*", help="with none, it prints what the folder holds")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--rows", nargs="+", choices=[*ROWS, *DEVELOPMENT], default=list(ROWS))
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--seeds", type=int, help="for each tier, in place of the row's own number")
    parser.add_argument("--jobs", type=int, default=1, help="rows that are played at once, each by its own process")
    parser.add_argument("--batch-size", type=int)
    args = parser.parse_args()
    if args.policies:
        with ProcessPoolExecutor(args.jobs, multiprocessing.get_context("spawn")) as pool:
            list(pool.map(play, args.rows, [args] * len(args.rows)))
    print_table(table(args.out, args.rows))


if __name__ == "__main__":
    main()
