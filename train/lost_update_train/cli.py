"""The `lost-update` command. Each subcommand imports what it needs, so that those without torch start at once."""

import math
import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from lost_update_env import SPLITS, Options, parse_tier
from lost_update_env.options import one_of
from lost_update_env.scenario import check_variations, parse_tiers
from lost_update_eval.errors import BadInput, as_bad_input, reported
from lost_update_eval.plugins import load_scenarios
from lost_update_eval.policy import ModelOptions
from lost_update_eval.terminal import printable, quiet_libraries, say

app = typer.Typer(
    help="Train language models not to erase each other's writes, and measure whether they do.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

POLICY_HELP = "A script, a Hub model, an adapter, a checkpoint, a run's folder, openai:MODEL or module:function."
Rules = Annotated[str, Option(help="strict or classic.")]
Size = Annotated[str, Option(help="small, standard or large.")]
Unseen = Annotated[bool, Option("--unseen", help="Families and wordings that training never uses.")]
Budget = Annotated[int, Option(help="Tool calls in an episode.")]
ConflictDetail = Annotated[str, Option(help="What a conflict tells: revision, none, fields or value.")]
Hints = Annotated[str, Option(help="full, or none for a prompt that does not mention other writers.")]
Contention = Annotated[float, Option(help="The chance of one more rival write at each call.")]
Dialect = Annotated[str, Option(help="default, http, kubernetes, etcd or mcp.")]
Documents = Annotated[str | None, Option(metavar="DIR", help="Build the episodes from your own JSON files.")]
Temperature = Annotated[float, Option(min=0, max=100, help="0 is greedy.")]
BaseUrl = Annotated[str | None, Option(help="The endpoint of openai:MODEL.")]
Against = Annotated[str | None, Option(help="The policy to compare the others with. Default: the first model.")]


@app.callback()
def _start() -> None:
    with reported():
        load_scenarios()


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True}, add_help_option=False)
def train(context: typer.Context) -> None:
    """Train an adapter. Takes the flags of train/grpo.py."""
    from .main import main

    main(context.args, "lost-update train")


@app.command("eval")
def evaluate(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help=POLICY_HELP)],
    tiers: Annotated[str, Option(help="Tiers, scenarios, hazards or sharing, separated by commas.")] = "T0,T1,T2,T3",
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each tier.")] = 50,
    trials: Annotated[int, Option(min=1, max=1000, help="Plays of each seed, for pass^k.")] = 1,
    rules: Rules = "strict",
    size: Size = "standard",
    unseen: Unseen = False,
    budget: Budget = 16,
    split: Annotated[str, Option(help="test or validation.")] = "test",
    out: Annotated[Path | None, Option(help="The folder for episodes.jsonl. Default: one under runs/.")] = None,
    against: Against = None,
    details: Annotated[bool, Option("--details", help="Also print behaviour and failures.")] = False,
    fail_under: Annotated[float | None, Option(min=0, max=1, help="Exit 1 if a tier's mean reward is lower.")] = None,
    temperature: Temperature = 0.0,
    top_p: Annotated[float, Option(min=0.001, max=1)] = 1.0,
    max_turn_tokens: Annotated[int | None, Option(min=1, help="Default for local models: fits the document.")] = None,
    sampling_seed: Annotated[int, Option(help="For local models.")] = 0,
    thinking: Annotated[bool | None, Option(help="Default: as the adapter was trained, or else off.")] = None,
    backend: Annotated[str, Option(help="For local models: auto, sampler, generate or vllm.")] = "auto",
    dtype: Annotated[str, Option(help="auto, bfloat16 or float32.")] = "auto",
    batch_size: Annotated[int | None, Option(min=1, help="Episodes that a local model plays at once.")] = None,
    base_url: BaseUrl = None,
    api_key_env: Annotated[str, Option(help="The variable that holds the endpoint's key.")] = "OPENAI_API_KEY",
    concurrency: Annotated[int, Option(min=1, max=1024, help="Episodes that an endpoint plays at once.")] = 8,
    timeout: Annotated[float, Option(min=0.01, help="Seconds for one request.")] = 120.0,
    retries: Annotated[int, Option(min=0, help="For rate limits, 5xx answers and time-outs.")] = 5,
    conflict_detail: ConflictDetail = "revision",
    hints: Hints = "full",
    contention: Contention = 0.0,
    dialect: Dialect = "default",
    documents: Documents = None,
    env_url: Annotated[str | None, Option(help="Play on this OpenEnv server, as `serve` starts one.")] = None,
) -> None:
    """Play policies on the same seeds, and compare them."""
    from lost_update_eval import evaluate as evaluation
    from lost_update_eval.policies import resolve
    from lost_update_eval.records import EPISODES, Conditions
    from lost_update_eval.remote import Server
    from lost_update_eval.summary import check_reference, summarise
    from lost_update_eval.tables import print_table, section_tables

    quiet_libraries()
    with reported():
        with as_bad_input():
            game = Options(rules, size, unseen, budget, conflict_detail, hints, contention, dialect, documents)
            conditions = Conditions(one_of("split", split, list(SPLITS)[1:]), game)
            names = parse_tiers(tiers)
            check_variations(names, game)
            if any(map(math.isnan, (fail_under or 0, temperature, top_p, timeout))):
                raise ValueError("nan is not a number")
            options = ModelOptions(
                temperature=temperature,
                top_p=top_p,
                max_turn_tokens=max_turn_tokens,
                sampling_seed=sampling_seed,
                thinking=thinking,
                backend=one_of("backend", backend, ("auto", "sampler", "generate", "vllm")),
                dtype=one_of("dtype", dtype, ("auto", "bfloat16", "float32")),
                batch_size=batch_size,
                base_url=base_url,
                api_key_env=api_key_env,
                concurrency=concurrency,
                timeout=timeout,
                retries=retries,
            )
        server = Server(env_url, timeout) if env_url is not None else None
        players = resolve(policies, options, game, names)
        check_reference(against, [player.name for player in players])
        out = out or evaluation.default_folder(players, conditions, env_url)
        tasks = evaluation.tasks_for(conditions.split, names, episodes, trials)
        records = evaluation.evaluate(players, tasks, conditions, out, server)
        [section] = summarise(records, against)
    print(printable(conditions.title))
    for table in section_tables(section, details):
        print_table(table)
    print(printable(f"\nEpisodes: {out / EPISODES}"))

    if errors := [record.error for record in records if record.reward is None]:
        say(f"{len(errors)} episodes met infrastructure errors, such as {errors[0]}\nThe same command retries them.")
        raise typer.Exit(3)
    rewards = {f"{row.label} on {t}": row.cells[t].reward for row in section.rows for t in names if t in row.cells}
    if low := [f"{name} ({r.mean:.3f})" for name, r in rewards.items() if r and r.mean < (fail_under or 0)]:
        say(f"Mean reward is under {fail_under}: {', '.join(low)}.")
        raise typer.Exit(1)


@app.command()
def report(
    folders: Annotated[list[Path], Argument(metavar="DIR...", help="Evaluations, runs, or both.")],
    out: Annotated[Path | None, Option(help="Default: the first DIR.")] = None,
    against: Against = None,
) -> None:
    """Write report.md, report.json and report.html."""
    from lost_update_eval.report import write_report

    out = out or (folders[0].parent if folders[0].is_file() else folders[0])
    with reported():
        write_report(folders, out, against)
    print(printable(f"Report: {out / 'report.html'}"))


@app.command()
def sweep(
    file: Annotated[str, Argument(help="A YAML file, or the name of one in configs/sweeps.")],
    out: Annotated[Path | None, Option(help="Default: runs/NAME.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="List the commands, and run none.")] = False,
) -> None:
    """Train and score every cell of a grid, and write one report."""
    quiet_libraries()
    from lost_update_eval.tables import print_table, section_tables

    from .sweep import finished, run_sweep
    from .sweep.cells import find_sweep, read_cells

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


@app.command()
def play(
    policy: Annotated[str | None, Argument(help=f"{POLICY_HELP} Leave it out to play yourself.")] = None,
    tier: str = "T1",
    seed: int = 0,
    rules: Rules = "strict",
    size: Size = "small",
    unseen: Unseen = False,
    budget: Budget = 16,
    temperature: Temperature = 0.0,
    base_url: BaseUrl = None,
    conflict_detail: ConflictDetail = "revision",
    hints: Hints = "full",
    contention: Contention = 0.0,
    dialect: Dialect = "default",
    documents: Documents = None,
) -> None:
    """Play one episode yourself, or watch a policy play it."""
    from lost_update_eval.human import HUMAN
    from lost_update_eval.policies import resolve
    from lost_update_eval.records import make_record
    from lost_update_eval.rollout import Rollout, Task
    from lost_update_eval.timeline import print_timeline

    quiet_libraries()
    with reported():
        with as_bad_input():
            game = Options(rules, size, unseen, budget, conflict_detail, hints, contention, dialect, documents)
            task = Task(parse_tier(tier), seed)
            check_variations([task.tier], game)
        options = ModelOptions(temperature=temperature, base_url=base_url)
        player = resolve([policy], options, game, [task.tier])[-1] if policy else HUMAN
        if not player.plays(task.tier):
            raise BadInput(f"the script {player.name} cannot play {task.tier}")
        [rollout] = player.play([Rollout(task, game)])
    print_timeline(make_record(rollout, player))
    if rollout.error:
        raise typer.Exit(3)


@app.command()
def audit(
    stored: Annotated[list[Path] | None, Argument(metavar="[PATH]...", help="Stored episodes to replay.")] = None,
    episodes: Annotated[int, Option(min=1, max=1_000_000, help="Seeds for each script and tier.")] = 200,
    size: Size = "standard",
) -> None:
    """Check that no cheat pays under strict rules, or that stored episodes replay exactly."""
    from tqdm import tqdm

    from lost_update_eval.audit import audit_scenarios, audit_scripts, replay
    from lost_update_eval.records import read_records
    from lost_update_eval.tables import print_table

    with reported():
        if stored:
            records = [record for path in stored for record in read_records(path)]
            if not records:
                raise BadInput("there are no episodes to replay")
            failures = [
                f"{record.policy}, {record.tier}, seed {record.seed}, trial {record.trial}: {difference}"
                for record in tqdm(records, unit="episode", delay=1, leave=False)
                for difference in replay(record)
            ]
            verdict = f"All {len(records)} episodes replay exactly."
        else:
            with as_bad_input():
                size = Options(size=size).size
            failures = []
            for table, broken in (check(episodes, size) for check in (audit_scripts, audit_scenarios)):
                print_table(table)
                failures += broken
            verdict = "Every baseline is exact, and every cheat is within its bound."
    print(printable("\n".join(failures) or verdict))
    if failures:
        raise typer.Exit(1)


@app.command()
def serve(
    host: str = "127.0.0.1", port: Annotated[int, Option(min=0, max=65535)] = 8000, documents: Documents = None
) -> None:
    """Serve the game over OpenEnv. MAX_CONCURRENT_ENVS caps the sessions."""
    from lost_update_eval.shipped import need_openenv

    with reported():
        need_openenv()
        import uvicorn

        from lost_update_env.server import MAX_MESSAGE_BYTES, make_app

        with as_bad_input():
            served = make_app(documents)
    uvicorn.run(served, host=host, port=port, ws_max_size=MAX_MESSAGE_BYTES, ws_per_message_deflate=False)


@app.command()
def arena(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="They take the seats in turn.")],
    agents: Annotated[str | None, Option(help="Agents in a round, or several numbers. Default: 2,4,8,16.")] = None,
    rounds: Annotated[int, Option(min=1, max=1_000_000, help="For each number of agents.")] = 50,
    store: Annotated[str, Option(help="memory, with a seeded interleaving, or etcd://HOST:PORT.")] = "memory",
    size: Size = "small",
    budget: Annotated[int | None, Option(help="Tool calls for each agent. Default: enough for its retries.")] = None,
    split: Annotated[str, Option(help="test or validation.")] = "test",
    out: Annotated[Path, Option(help="The folder for rounds.jsonl, the table and the plot.")] = Path("runs/arena"),
    temperature: Temperature = 0.0,
    base_url: BaseUrl = None,
) -> None:
    """Race agents on one document, with no scripted rival, and count the lost updates."""
    from lost_update_env.etcd import EtcdStore
    from lost_update_eval.arena import ROUNDS, Lineup, agent_counts, budget_for, play_rounds, seat_policies
    from lost_update_eval.arena.figures import arena_table, write_figures
    from lost_update_eval.arena.race import RoundFailed
    from lost_update_eval.tables import print_table

    quiet_libraries()
    with reported():
        with as_bad_input():
            counts, split = agent_counts(agents, len(policies)), one_of("split", split, list(SPLITS)[1:])
            game = Options(size=size, budget=budget_for(counts[-1]) if budget is None else budget)
            etcd = None if store.strip().lower() == "memory" else EtcdStore(store)
            if math.isnan(temperature):
                raise ValueError("nan is not a number")
        players = seat_policies(policies, ModelOptions(temperature=temperature, base_url=base_url), game, counts[-1])
        lineup = Lineup(
            policies=[player.name for player in players],
            weights=[player.weights for player in players],
            sampling=[player.sampling for player in players],
            store="etcd" if etcd else "memory",
            size=game.size,
            split=split,
            budget=budget,
        )
        try:
            played = play_rounds(players, lineup, counts, SPLITS[split][:rounds], etcd, out)
        except RoundFailed as error:
            say(f"A round failed, and has no score: {error}\nThe same command goes on from that round.")
            raise typer.Exit(3) from None
        write_figures(played, out)
    print_table(arena_table(played))
    print(printable(f"\nRounds: {out / ROUNDS}\nPlot: {out / 'arena.png'}"))


@app.command()
def publish(
    run: Annotated[Path, Argument(help="A run's folder.")],
    repo: Annotated[str | None, Option(help="USER/NAME on the Hugging Face Hub.")] = None,
    out: Annotated[Path | None, Option(help="Write the folder here, and upload nothing.")] = None,
    evaluation: Annotated[Path | None, Option("--eval", help="The adapter's evaluation. Default: RUN.")] = None,
    public: Annotated[bool, Option("--public", help="Repositories are private otherwise.")] = False,
    merge: Annotated[bool, Option("--merge", help="Add merged weights.")] = False,
    wandb: Annotated[bool, Option("--wandb", help="Log the report as a wandb artifact.")] = False,
) -> None:
    """Upload the adapter that was best on validation, with its report and a model card."""
    from lost_update_eval.runs import Run

    from .publish import publish as publish_run

    with reported():
        publish_run(Run(run), evaluation or run, repo, out, public=public, merge=merge, to_wandb=wandb)
