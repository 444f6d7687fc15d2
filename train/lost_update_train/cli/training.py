"""The commands that make an adapter and hand it on."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lost_update_eval.errors import reported
from lost_update_eval.terminal import printable, quiet_libraries, say


def train(context: typer.Context) -> None:
    """Train an adapter. Takes the flags of train/grpo.py."""
    from ..main import main

    main(context.args, "lost-update train")


def sweep(
    file: Annotated[str, Argument(help="A YAML file, or the name of one in configs/sweeps.")],
    out: Annotated[Path | None, Option(help="Default: runs/NAME.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the commands, and run none.")] = False,
) -> None:
    """Train and score every cell of a grid, and write one report."""
    quiet_libraries()
    from lost_update_eval.report.tables import print_table, section_tables

    from ..sweep import finished, run_sweep
    from ..sweep.cells import find_sweep, read_cells

    with reported():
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
        print(printable(f"\n{section.conditions.title}"))
        for table in section_tables(section, details=False):
            print_table(table)
    if sections:
        print(printable(f"\nReport: {out / 'report.html'}"))
    if failed:
        say(f"{len(failed)} of {len(cells)} cells failed, and are not in the report. The same command retries them.")
        raise typer.Exit(1)


def publish(
    run: Annotated[Path, Argument(help="A run's folder.")],
    repo: Annotated[str | None, Option(help="USER/NAME on the Hugging Face Hub.")] = None,
    out: Annotated[Path | None, Option(help="Write the folder here, and upload nothing.")] = None,
    evaluation: Annotated[Path | None, Option("--eval", help="The adapter's evaluation. Default: RUN.")] = None,
    public: Annotated[bool, Option("--public", help="Repositories are private otherwise.")] = False,
    merge: Annotated[bool, Option("--merge", help="Add merged weights.")] = False,
    wandb: Annotated[bool, Option("--wandb", help="Log the report as a wandb artifact.")] = False,
    transcripts: Annotated[
        bool, Option("--transcripts", help="Also publish episodes that hold your own documents.")
    ] = False,
) -> None:
    """Upload the adapter that was best on validation, with its report and a model card."""
    from lost_update_eval.results.runs import Run

    from ..publish.publishing import publish as publish_run

    with reported():
        publish_run(
            Run(run), evaluation or run, repo, out, public=public, merge=merge, to_wandb=wandb, transcripts=transcripts
        )
