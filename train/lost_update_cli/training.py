"""The commands that make an adapter and hand it on."""

import runpy
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lost_update_env.core.registry import parse_tiers
from lost_update_env.errors import BadInput, as_bad_input, reported
from lost_update_env.options import one_of
from lost_update_env.terminal import printable, say
from lost_update_eval.report.tables import print_section
from lost_update_eval.results.successes import successes
from lost_update_runtime.shipped import shipped


def train(context: typer.Context) -> None:
    """Train an adapter. Takes the flags of train/grpo.py."""
    from lost_update_train.settings.config import load_config, parse_flags

    with reported():  # help and most refusals, ahead of torch
        name, _, overrides = parse_flags(context.args, "lost-update train")
        if name:
            load_config(name, overrides, with_trl=False)
    runpy.run_path(str(shipped("train/grpo.py")))["main"](context.args, "lost-update train")


def export(
    context: typer.Context,
    out: Annotated[Path, Option(help="The folder for sft.jsonl, preferences.jsonl and tasks.jsonl.")],
    form: Annotated[str, Option(help="trl or openai.")] = "trl",
    episodes: Annotated[int | None, Option(min=1, max=1_000_000, help="Episodes to draw. Default: 1000.")] = None,
    tiers: Annotated[str | None, Option(help="In equal shares. Default: the recipe's warm_start_mix.")] = None,
    teacher: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Write this evaluation's successes as conversations instead.")
    ] = None,
) -> None:
    """Write training data for another trainer. Takes --config (default: broad) and a recipe's keys for the game."""
    from lost_update_train.export import FORMS, export_episodes, export_scripts
    from lost_update_train.settings.config import load_config, parse_flags
    from lost_update_train.settings.recipe import GAME_KEYS, game_mix

    with as_bad_input():
        chosen = FORMS[one_of("form", form, FORMS)]
        name, dry_run, overrides = parse_flags(context.args, "lost-update export")
        if unused := [*(overrides.keys() - {*GAME_KEYS, "seed", "warm_start_mix"}), *(["dry-run"] if dry_run else [])]:
            raise BadInput(f"--{unused[0]} makes no difference to the data")
        if teacher and (context.args or tiers or episodes):
            raise BadInput("--from takes the episodes as they were played, and no settings of the game or --episodes")
        if tiers and "warm_start_mix" in overrides:
            raise BadInput("--tiers takes the place of --warm_start_mix: pass one of them")
        if teacher:
            counts = export_episodes(successes(teacher), chosen, out)
        else:
            config = load_config(name or "broad", overrides, with_trl=False)
            mix = dict.fromkeys(parse_tiers(tiers), 1.0) if tiers else config.recipe.warm_start_mix
            seed = config.grpo.get("seed", 0)
            counts = export_scripts(game_mix(config.recipe), mix, episodes or 1000, seed, chosen, out)
    for file, rows in counts.items():
        print(printable(f"{out / file}: {rows:,} rows"))


def sweep(
    file: Annotated[str, Argument(help="A YAML file, or the name of one in configs/sweeps.")],
    out: Annotated[Path | None, Option(help="Default: runs/NAME.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the commands, and run none.")] = False,
) -> None:
    """Train and score every cell of a grid, and write one report."""
    from lost_update_train.sweep import run_sweep
    from lost_update_train.sweep.cells import find_sweep, read_cells
    from lost_update_train.sweep.markers import finished

    path = find_sweep(file)
    out = out or Path("runs") / path.stem
    cells = read_cells(path, out)
    if dry_run:
        for cell in cells:
            lines = [] if finished(cell) else [shlex.join(["lost-update", *words]) for words in cell.commands]
            print(printable("\n".join([f"# {cell.folder.name}{'' if lines else ' has finished'}", *lines])))
        return
    sections, failed = run_sweep(cells, out)
    for section in sections:
        print_section(f"\n{section.conditions.title}", section, details=False)
    if sections:
        print(printable(f"\nReport: {out / 'report.html'}"))
    if failed:
        say(f"{len(failed)} of {len(cells)} cells failed, and are not in the report. The same command retries them.")
        raise SystemExit(1)


def publish(
    run: Annotated[str, Argument(help="A run's folder, or any adapter.")],
    repo: Annotated[str | None, Option(help="USER/NAME on the Hugging Face Hub.")] = None,
    out: Annotated[Path | None, Option(help="Write the folder here, and upload nothing.")] = None,
    evaluations: Annotated[
        list[Path] | None, Option("--eval", help="A folder of `eval` or `transfer`. Repeat it for more. Default: RUN.")
    ] = None,
    source: Annotated[
        str | None, Option(metavar="URL", help="The git repository from which the card installs this project.")
    ] = None,
    public: Annotated[bool, Option("--public", help="Repositories are private otherwise.")] = False,
    merge: Annotated[bool, Option("--merge", help="Add merged weights.")] = False,
    wandb: Annotated[bool, Option("--wandb", help="Log the report as a wandb artifact.")] = False,
    transcripts: Annotated[
        bool, Option("--transcripts", help="Also publish episodes that hold your own documents.")
    ] = False,
) -> None:
    """Upload an adapter, or a run's best on validation, with its report and a model card."""
    from lost_update_train.publish.publishing import publish as publish_run

    publish_run(
        run,
        evaluations or [],
        repo,
        out,
        source=source,
        public=public,
        merge=merge,
        to_wandb=wandb,
        transcripts=transcripts,
    )
