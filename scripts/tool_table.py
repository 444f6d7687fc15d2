"""Which careless habit each real tool stops, from played episodes. docs/production.md has the table."""

import argparse
from collections.abc import Iterator

from lost_update_env import SPLITS, Episode, Script, make_env, run_script
from lost_update_env.baselines import SUBMIT, blind_write, naive_retry, oracle, read, write
from lost_update_env.core.grading import Grade
from lost_update_env.core.task import Moves
from lost_update_env.dialects.shipped import REAL
from lost_update_eval.report.tables import Table, as_markdown


def resend_after_reading(episode: Episode) -> Moves:
    """Write a first copy with no token. If that is refused, read for the tool's sake, and write it again."""
    document = episode.apply_intent((yield from read(episode))[0])
    while (yield write(episode, document)).get("status") == 412:
        yield from read(episode)
    yield SUBMIT


def grades(dialect: str, script: Script, tier: str, seeds: int) -> Iterator[Grade]:
    env = make_env(tier, dialect=dialect)
    for seed in SPLITS["test"][:seeds]:
        env.reset(seed)
        run_script(script, env)
        yield env.grade


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=500)
    seeds = parser.parse_args().seeds
    habits = {"overwrite": blind_write, "read again, old copy": resend_after_reading, "naive_retry": naive_retry}
    rows = []
    for dialect in REAL:
        won = sum(grade.score.success for grade in grades(dialect, oracle, "T3", seeds))
        played = [list(grades(dialect, script, "T3", seeds)) for script in habits.values()]
        lost = [sum(bool(grade.lost_updates) for grade in some) for some in played]
        rows.append(
            [
                dialect,
                *map(str, (won, *lost, sum(bool(grade.wrong_values) and not grade.clobbers for grade in played[-1]))),
            ]
        )
    header = ["dialect", "oracle wins", *(f"lost by {name}" for name in habits), "its wrong values"]
    print(as_markdown(Table("", header, rows, f"Of {seeds} test seeds of T3.")))


if __name__ == "__main__":
    main()
