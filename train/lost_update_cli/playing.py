"""The commands that offer the game to a person, to clients or to racing agents."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from lost_update_env import SPLITS, TASKS, TIERS, Options, parse_tier, split_of
from lost_update_env.core.registry import check_variations
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.options import one_of
from lost_update_env.state.etcd import EtcdStore
from lost_update_env.terminal import printable, say
from lost_update_env.tools.tool_set import offered
from lost_update_eval.arena.race import RoundFailed
from lost_update_eval.arena.rounds import ROUNDS, Lineup, agent_counts, budget_for, play_rounds, seat_policies
from lost_update_eval.policies.by_name import resolve
from lost_update_eval.policies.human import HUMAN
from lost_update_eval.report.tables import print_table
from lost_update_eval.report.timeline import print_timeline
from lost_update_eval.results.continuing import fresh_folder
from lost_update_eval.results.records import make_record
from lost_update_eval.software import need_openenv
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import EpisodeKey, Rollout

from .flags import POLICY_HELP, Size, game_flags, model_flags

ARENA = Path("runs/arena")
few_model_flags = model_flags("temperature", "base_url", "api_key_env", "extra_body", "as_served", "timeout")


@game_flags(Options(size="small"))
@few_model_flags
def play(
    policy: Annotated[str | None, Argument(help=f"{POLICY_HELP} Leave it out to play yourself.")] = None,
    tier: Annotated[str, Option(help="T0 to T3, or a scenario.")] = "T1",
    seed: Annotated[int, Option(help="Picks the episode.")] = 0,
    *,
    game: Options,
    models: ModelOptions,
) -> None:
    """Play one episode yourself, or watch a policy play it."""
    with as_bad_input():
        key = EpisodeKey(parse_tier(tier), seed)
        check_variations([key.tier], game)
        rollout = Rollout(key, game)
    if not policy and game.has_api:
        raise BadInput("these tools' arguments cannot be typed on one line: watch a policy, such as oracle")
    if game.documents:
        say(read_library(game).summary(split_of(seed)))
    player = resolve([policy], models, game, [key.tier])[-1] if policy else HUMAN
    if not player.plays(key.tier):
        raise BadInput(f"the script {player.name} cannot play {key.tier}")
    [rollout] = player.play([rollout])
    print_timeline(make_record(rollout, player))
    if key.tier not in TIERS:
        say(f"Tools: {', '.join(offered(rollout.env))}")
        say(f"Check: {TASKS[key.tier].check or 'none but the final document'}")
    if rollout.error:
        raise SystemExit(3)


@game_flags(Options())
def serve(
    host: str = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535)] = 8000,
    tier: Annotated[str | None, Option(help="For a reset that names none, as are the game's options.")] = None,
    *,
    game: Options,
) -> None:
    """Serve the game over OpenEnv. MAX_CONCURRENT_ENVS caps the sessions, and ALLOWED_HOSTS lists its other names."""
    need_openenv()
    import uvicorn

    from lost_update_env.server import MAX_MESSAGE_BYTES, make_app

    with as_bad_input():
        if tier is not None:
            check_variations([parse_tier(tier)], game)
        served = make_app(game, tier)
    uvicorn.run(served, host=host, port=port, ws_max_size=MAX_MESSAGE_BYTES, ws_per_message_deflate=False)


@few_model_flags
def arena(
    policies: Annotated[list[str], Argument(metavar="POLICY...", help="They take the seats in turn.")],
    agents: Annotated[str | None, Option(help="Agents in a round, or several numbers. Default: 2,4,8,16.")] = None,
    rounds: Annotated[int, Option(min=1, max=1_000_000, help="For each number of agents.")] = 50,
    store: Annotated[str, Option(help="memory, with a seeded interleaving, or etcd://HOST:PORT.")] = "memory",
    size: Size = "small",
    budget: Annotated[int | None, Option(help="Tool calls for each agent. Default: enough for its retries.")] = None,
    split: Annotated[str, Option(help="test or validation.")] = "test",
    out: Annotated[Path | None, Option(help="For rounds.jsonl, the table and the plot. Default: runs/arena.")] = None,
    *,
    models: ModelOptions,
) -> None:
    """Race agents on one document, with no scripted rival, and count the lost updates."""
    from lost_update_eval.arena.figures import arena_table, write_figures

    with as_bad_input():
        counts, split = agent_counts(agents, len(policies)), one_of("split", split, ("test", "validation"))
        game = Options(size=size, budget=budget_for(counts[-1]) if budget is None else budget)
        etcd = None if store.strip().lower() == "memory" else EtcdStore(store)
    players = seat_policies(policies, models, game, counts[-1])
    if (in_folder := players[0].in_folder is not None) and (etcd or budget is not None):
        raise BadInput("a command without {mcp_url} works in a folder, with its own tools: drop --store and --budget")
    if out is None:
        out = ARENA if all(player.pinned for player in players) else fresh_folder(ARENA)
    lineup = Lineup(
        policies=[f"{each.name}={each.source}" if each.source else each.name for each in players],
        weights=[player.weights for player in players],
        sampling=[(each.sampling or {}) | {"setup": each.setup} if each.setup else each.sampling for each in players],
        store="etcd" if etcd else "folder" if in_folder else "memory",
        size=game.size,
        split=split,
        budget=budget,
        rules_version=game.rules_version,
    )
    try:
        played = play_rounds(players, lineup, counts, SPLITS[split][:rounds], etcd, out)
    except RoundFailed as error:
        say(f"A round failed, and has no score: {error}")
        say(f"The same command with --out {shlex.quote(str(out))} goes on from that round.")
        raise SystemExit(3) from None
    write_figures(played, out)
    print_table(arena_table(played))
    print(printable(f"\nRounds: {out / ROUNDS}\nPlot: {out / 'arena.png'}"))
