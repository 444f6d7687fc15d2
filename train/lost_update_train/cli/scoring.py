"""The commands that store episodes, report on them, and measure drift."""

import math
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lost_update_env import Options
from lost_update_eval import evaluation
from lost_update_eval.errors import BadInput, failure_status, reported, writing_to
from lost_update_eval.results.records import EPISODES
from lost_update_eval.results.summary import CONTESTED
from lost_update_eval.runtime.options import BACKENDS, DTYPES, ModelOptions
from lost_update_eval.terminal import printable, quiet_libraries, say

from .flags import (
    POLICY_HELP,
    Against,
    ApiKeyEnv,
    AsServed,
    BaseUrl,
    BatchSize,
    ExtraBody,
    Temperature,
    extra_fields,
    prompt_in,
)
from .game_flags import game_flags


@game_flags(Options())
def evaluate(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)],
    tiers: Annotated[str, Option(help="Tiers, scenarios, hazards or sharing, separated by commas.")] = "T0,T1,T2,T3",
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each tier.")] = 50,
    trials: Annotated[int, Option(min=1, max=1000, help="Plays of each seed, for pass^k.")] = 1,
    *,
    game: Options,
    split: Annotated[str, Option(help="test, validation, or train for episodes to learn from.")] = "test",
    out: Annotated[Path | None, Option(help="The folder for episodes.jsonl. Default: one under runs/.")] = None,
    against: Against = None,
    details: Annotated[bool, Option("--details", help="Also print behaviour and failures.")] = False,
    fail_under: Annotated[float | None, Option(min=0, max=1, help="Exit 1 if a tier's mean reward is lower.")] = None,
    system_prompt: Annotated[Path | None, Option(metavar="FILE", help="Your own, for models and endpoints.")] = None,
    temperature: Temperature = None,
    top_p: Annotated[float, Option(min=0.001, max=1)] = 1.0,
    max_turn_tokens: Annotated[int | None, Option(min=1, help="Default for local models: fits the document.")] = None,
    sampling_seed: Annotated[int, Option(help="For local models.")] = 0,
    thinking: Annotated[bool | None, Option(help="Default: as the adapter was trained, or else off.")] = None,
    backend: Annotated[str, Option(help=f"For local models: auto, {', '.join(BACKENDS)}.")] = "auto",
    dtype: Annotated[str, Option(help=f"One of {', '.join(DTYPES)}.")] = "auto",
    batch_size: BatchSize = None,
    gpu_memory_utilization: Annotated[
        float | None, Option(help="vLLM's share of each GPU. Default: what is free.")
    ] = None,
    tensor_parallel_size: Annotated[int, Option(min=1, help="GPUs that vLLM spreads a model over.")] = 1,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    extra_body: ExtraBody = None,
    as_served: AsServed = False,
    concurrency: Annotated[int, Option(min=1, max=1024, help="Episodes of an endpoint or a program at once.")] = 8,
    timeout: Annotated[float, Option(min=0.01, help="Seconds for one request, or an agent's episode.")] = 120.0,
    retries: Annotated[int, Option(min=0, help="For rate limits, 5xx answers and time-outs.")] = 5,
    env_url: Annotated[str | None, Option(help="Play on this OpenEnv server, as `serve` starts one.")] = None,
    mcp_server: Annotated[
        str | None, Option(metavar="COMMAND", help="Play on a real file in {folder}, with this server's tools.")
    ] = None,
    mcp_tools: Annotated[
        str | None, Option(help="Those that the model sees, separated by commas. Default: all.")
    ] = None,
) -> None:
    """Play policies on the same seeds, and compare them."""
    from lost_update_eval.report.tables import print_table, print_verdicts, section_tables

    quiet_libraries()
    with failure_status(), reported():
        if math.isnan(fail_under or 0):
            raise BadInput("--fail-under cannot be nan")
        models = ModelOptions(
            system_prompt=prompt_in(system_prompt) if system_prompt else None,
            temperature=temperature,
            top_p=top_p,
            max_turn_tokens=max_turn_tokens,
            sampling_seed=sampling_seed,
            thinking=thinking,
            backend=backend,
            dtype=dtype,
            batch_size=batch_size,
            gpu_memory_utilization=gpu_memory_utilization,
            tensor_parallel_size=tensor_parallel_size,
            base_url=base_url,
            api_key_env=api_key_env,
            extra_body=extra_fields(extra_body),
            as_served=as_served,
            concurrency=concurrency,
            timeout=timeout,
            retries=retries,
        )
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
        )
    print(printable(result.summary.conditions.title))
    for table in section_tables(result.summary, details):
        print_table(table)
    print_verdicts(result.summary)
    print(printable(f"\nEpisodes: {result.folder / EPISODES}"))

    if errors := [record.error for record in result.records if record.reward is None]:
        say(f"{len(errors)} episodes met infrastructure errors, such as {errors[0]}")
        say(f"The same command with --out {shlex.quote(str(result.folder))} retries them.")
        raise typer.Exit(3)
    low = [
        f"{policy} on {tier} ({reward:.3f})"
        for policy, rewards in result.rewards().items()
        for tier, reward in rewards.items()
        if tier != CONTESTED and reward < (fail_under or 0)
    ]
    if low:
        say(f"Mean reward is under {fail_under}: {', '.join(low)}.")
        raise typer.Exit(1)


def transfer(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)],
    out: Annotated[Path, Option(help="Each row goes to OUT/transfer/ROW, where `publish` finds it.")],
    rows: Annotated[str | None, Option(help="Separated by commas. Default: all.")] = None,
    episodes: Annotated[
        int | None, Option(min=1, max=1_000_000, help="Seeds for each task. Default: 100 episodes a row or more.")
    ] = None,
    split: Annotated[str, Option(help="test or validation.")] = "test",
    temperature: Temperature = None,
    batch_size: BatchSize = None,
    base_url: BaseUrl = None,
    api_key_env: ApiKeyEnv = None,
    extra_body: ExtraBody = None,
) -> None:
    """Score policies on other tools, other files and the hazards."""
    from lost_update_eval import transfer as suite
    from lost_update_eval.report.tables import print_table

    quiet_libraries()
    with failure_status(), reported():
        models = ModelOptions(
            temperature=temperature,
            batch_size=batch_size,
            base_url=base_url,
            api_key_env=api_key_env,
            extra_body=extra_fields(extra_body),
        )
        names = (rows or "").replace(",", " ").split() or list(suite.rows())
        suite.play_rows(policies, out, names, episodes, split, models)
        found = list(suite.stored_rows([out], lambda record: True))
    print_table(suite.transfer_table(found))
    if errors := sum(len(row.records) - len(row.scored) for _, section in found for row in section.rows):
        say(f"{errors} episodes met infrastructure errors. The same command retries them.")
        raise typer.Exit(3)


def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Evaluations, runs, or both.")],
    out: Annotated[Path | None, Option(help="Default: the first DIR.")] = None,
    against: Against = None,
) -> None:
    """Write report.md, report.json and report.html."""
    from lost_update_eval.report.files import write_report

    out = out or (folders[0].parent if folders[0].is_file() else folders[0])
    with failure_status(), reported():
        write_report(folders, out, against)
    print(printable(f"Report: {out / 'report.html'}"))


def drift(
    adapter: Annotated[str, Argument(help="A folder, a Hub name or a shipped adapter.")],
    save: Annotated[bool, Option("--save", help="Keep the figures in the adapter's folder, for its card.")] = False,
) -> None:
    """Measure how far an adapter has moved its base model on ordinary text and chat."""
    from lost_update_eval.drift.measure import drift_table, measure_drift, save_drift
    from lost_update_eval.report.tables import print_table
    from lost_update_eval.runtime.weights import find_weights

    quiet_libraries()
    with failure_status(), reported():
        if save and not Path(adapter).is_dir():
            raise BadInput(f"--save needs an adapter's folder, and {adapter} is none")
        drifts = measure_drift(weights := find_weights(adapter))
        print_table(drift_table(drifts))
        if save:
            with writing_to(Path(adapter)):
                say(f"Saved {save_drift(weights, drifts)}.")
