"""The commands that store episodes, report on them, and measure drift."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lost_update_env import Options
from lost_update_env.errors import BadInput, writing_to
from lost_update_env.terminal import printable, say
from lost_update_eval import evaluation
from lost_update_eval import transfer as suite
from lost_update_eval.policies.loaded import keeping_the_model
from lost_update_eval.report.tables import print_section, print_table, print_verdicts
from lost_update_eval.results.records import EPISODES
from lost_update_eval.results.suite import default_rows
from lost_update_runtime.options import ModelOptions

from .flags import POLICY_HELP, Against, game_flags, model_flags


@game_flags(Options())
@model_flags()
def evaluate(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)],
    tiers: Annotated[str, Option(help="Tasks, or hazards or sharing, separated by commas.")] = "T0,T1,T2,T3",
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each task.")] = 50,
    trials: Annotated[int, Option(min=1, max=1000, help="Plays of each seed, for pass^k.")] = 1,
    *,
    game: Options,
    split: Annotated[str, Option(help="test, validation, or train for episodes to learn from.")] = "test",
    out: Annotated[Path | None, Option(help="The folder for episodes.jsonl. Default: one under runs/.")] = None,
    against: Against = None,
    details: Annotated[bool, Option("--details", help="Also print behaviour and failures.")] = False,
    fail_under: Annotated[float | None, Option(min=0, max=1, help="Exit 1 if a task's mean reward is lower.")] = None,
    max_lost_updates: Annotated[
        int | None, Option(min=0, metavar="N", help="Exit 1 if more episodes lose an update.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="DIR", help="Exit 1 if a policy is worse than it was there, beyond noise.")
    ] = None,
    junit: Annotated[Path | None, Option(metavar="FILE", help="Write those checks as JUnit XML.")] = None,
    models: ModelOptions,
    env_url: Annotated[str | None, Option(help="Play on this OpenEnv server, as `serve` starts one.")] = None,
    mcp_server: Annotated[
        str | None, Option(metavar="COMMAND", help="Play on a real file in {folder}, with this server's tools.")
    ] = None,
    mcp_tools: Annotated[
        str | None, Option(help="Those that the model sees, separated by commas. Default: all.")
    ] = None,
) -> None:
    """Play policies on the same seeds, and compare them."""
    result = evaluation.evaluate(
        *policies,
        tiers=tiers,
        episodes=episodes,
        trials=trials,
        split=split,
        game=game,
        models=models,
        against=against,
        out=out,
        env_url=env_url,
        mcp_server=mcp_server,
        mcp_tools=None if mcp_tools is None else mcp_tools.replace(",", " ").split(),
        fail_under=fail_under,
        max_lost_updates=max_lost_updates,
        baseline=baseline,
        junit=junit,
    )
    print_section(result.summary.conditions.title, result.summary, details)
    print_verdicts(result.summary)
    print(printable(f"\nEpisodes: {result.folder / EPISODES}"))

    if errors := [record.error for record in result.records if record.reward is None]:
        say(f"{len(errors)} episodes met infrastructure errors, such as {errors[0]}")
        say(f"The same command with --out {shlex.quote(str(result.folder))} retries them.")
        raise SystemExit(3)
    if failed := [check for check in result.checks if check.failure]:
        for check in failed:
            say(f"{check.policy} fails the gate: {check.failure}.")
        raise SystemExit(1)


@model_flags()
def transfer(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)],
    out: Annotated[Path, Option(help="Each row goes to OUT/transfer/ROW, where `publish` finds it.")],
    rows: Annotated[str | None, Option(help="Separated by commas. Default: all but filesystem.")] = None,
    episodes: Annotated[
        int | None, Option(min=1, max=1_000_000, help="Seeds for each task. Default: 100 episodes a row or more.")
    ] = None,
    split: Annotated[str, Option(help="test or validation.")] = "test",
    *,
    models: ModelOptions,
) -> None:
    """Score policies on other tools, other files and the hazards."""
    found = []
    names = (rows or "").replace(",", " ").split() or default_rows()
    try:
        with keeping_the_model():
            for played in suite.play_rows(policies, out, names, episodes, split, models):
                found.append(played)
    finally:
        if found:
            print_table(suite.transfer_table(found))
    if errors := sum(len(row.records) - len(row.scored) for _, section in found for row in section.rows):
        say(f"{errors} episodes met infrastructure errors. The same command retries them.")
        raise SystemExit(3)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Evaluations, runs, or both.")],
    out: Annotated[Path | None, Option(help="Default: the first DIR.")] = None,
    against: Against = None,
) -> None:
    """Write report.md, report.json and report.html."""
    from lost_update_eval.report.files import write_report

    out = out or (folders[0].parent if folders[0].is_file() else folders[0])
    write_report(folders, out, against)
    print(printable(f"Report: {out / 'report.html'}"))


def drift(
    adapter: Annotated[str, Argument(help="A folder, a Hub name or a shipped adapter.")],
    save: Annotated[bool, Option("--save", help="Keep the figures in the adapter's folder, for its card.")] = False,
) -> None:
    """Measure how far an adapter has moved its base model on ordinary text and chat."""
    from lost_update_eval.drift.measure import drift_table, measure_drift, save_drift
    from lost_update_runtime.weights import find_weights

    if save and not Path(adapter).is_dir():
        raise BadInput(f"--save needs an adapter's folder, and {adapter} is none")
    drifts = measure_drift(weights := find_weights(adapter))
    print_table(drift_table(drifts))
    if save:
        with writing_to(Path(adapter)):
            say(f"Saved {save_drift(weights, drifts)}.")
