"""Playing policies on the same episodes, into a folder that an interrupted evaluation can continue in."""

from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from tqdm import tqdm

from lost_update_env import SPLITS, TIERS, Options, make_env, make_episode
from lost_update_env.core.registry import OWN_SCENARIOS, check_variations, parse_tiers
from lost_update_env.errors import BadInput, as_bad_input
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.options import one_of
from lost_update_env.terminal import printable, say
from lost_update_env.tools.tool_set import freshly_resolved, resolved
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import EpisodeKey, Rollout

from .gates import SCORED, Check, Gate, write_junit
from .jsonl import as_line, rewrite
from .locks import sole_writer
from .own_code import scenario_digest
from .policies.by_name import resolve
from .policy import Policy, aborting
from .remote import Server
from .results.continuing import continued, default_folder, fresh_folder
from .results.records import EPISODES, Conditions, Record, episodes_file, make_record, read_records
from .results.replay import replay
from .results.summary import Section, check_reference, summarise
from .results.trained_on import check_unseen, training_digest

if TYPE_CHECKING:
    from .tool_servers.server import ToolServer

Host: TypeAlias = "Server | ToolServer"
"""Where episodes are played, if not in this process alone."""
REPLACED = "replaced.jsonl"


class Evaluation(NamedTuple):
    records: list[Record]
    summary: Section
    folder: Path
    checks: list[Check]

    def rewards(self) -> dict[str, dict[str, float]]:
        """The mean reward by policy and task. A task with only infrastructure errors is left out."""
        return {
            row.label: {tier: cell.reward.mean for tier, cell in row.cells.items() if cell.reward}
            for row in self.summary.rows
        }


def evaluate(
    *policies: str,
    tiers: str | Sequence[str] = tuple(TIERS),
    episodes: int = 50,
    trials: int = 1,
    split: str = "test",
    game: Options = Options(),
    models: ModelOptions | None = None,
    against: str | None = None,
    out: str | Path | None = None,
    env_url: str | None = None,
    mcp_server: str | None = None,
    mcp_tools: Sequence[str] | None = None,
    fail_under: float | None = None,
    max_lost_updates: int | None = None,
    baseline: str | Path | None = None,
    junit: str | Path | None = None,
) -> Evaluation:
    """What `lost-update eval` does, with its policies and flags. Raises BadInput, a ValueError, for a wrong one."""
    models, gate = models or ModelOptions(), Gate(fail_under, max_lost_updates, baseline)
    if junit is not None:
        _clear_junit(Path(junit))
    with as_bad_input():
        split = one_of("split", split, SPLITS)
        names = parse_tiers(tiers if isinstance(tiers, str) else ",".join(tiers))
        current = freshly_resolved(game)
        check_variations(names, current)
        for name in names:
            make_env(name, **vars(current))  # a dialect's names may clash with a scenario's own
    if not policies or min(episodes, trials) < 1:
        raise BadInput("an evaluation needs at least one policy, one episode and one trial")
    keys = episode_keys(split, names, episodes, trials)
    if (mcp_server is not None and env_url is not None) or (mcp_tools is not None and mcp_server is None):
        raise BadInput("--mcp-tools needs --mcp-server, which cannot go with --env-url")
    if env_url is not None and current.has_api:
        raise BadInput("a dialect with an `api` cannot be played with --env-url")
    server: Host | None = Server(env_url, models.timeout) if env_url is not None else None
    if mcp_server is not None:
        from .tool_servers.server import ToolServer

        server = ToolServer(mcp_server, mcp_tools, models.timeout)
        game, current = server.game(game, names), server.game(current, names)
        models = replace(models, batch_size=models.batch_size or models.concurrency)  # each episode has a process
    players = resolve(policies, models, current, names)
    if env_url is not None and any(player.in_folder for player in players):
        raise BadInput("a command without {mcp_url} works in a folder, and cannot play with --env-url")
    check_reference(against, [player.name for player in players])
    conditions = Conditions(split, _with_stored_split(game, players, out) if game.documents else current)
    for player in players:
        check_unseen(player.name, player.folder, conditions.options, split)
    if game.documents:
        say(read_library(conditions.options).summary(split))
    keys = _with_an_overlap(keys, conditions.options)
    if out and baseline and episodes_file(Path(baseline).resolve()) == Path(out).resolve() / EPISODES:
        raise BadInput("--out cannot be the baseline, whose episodes it would replace")
    baselines = gate.baselines(players, conditions, keys)
    folder = Path(out) if out else default_folder(players, conditions, env_url)
    pinned = all(player.pinned for player in players) and mcp_server is None and OWN_SCENARIOS.isdisjoint(names)
    if not out and not pinned:
        folder = fresh_folder(folder)
    try:
        records = play_missing(players, keys, conditions, folder, server, afresh=bool(gate))
    finally:
        for player in players:
            player.unload()
    [summary] = summarise(records, against)
    checks = gate.checks(summary, baselines)
    if junit is not None:
        write_junit(checks, Path(junit))
    return Evaluation(records, summary, folder, checks)


def _clear_junit(path: Path) -> None:
    """So that an evaluation which does not finish leaves no earlier pass behind."""
    if path.is_dir():
        raise BadInput(f"--junit needs a file, and {path} is a folder")
    if path.is_file() and not path.read_bytes().lstrip().startswith((b"<testsuite", b"<?xml")) and path.stat().st_size:
        raise BadInput(f"--junit would replace {path}, which is no XML file")
    write_junit([Check("lost-update", SCORED, "the evaluation has not finished")], path)


def _with_stored_split(game: Options, players: Sequence[Policy], out: str | Path | None) -> Options:
    """An unchanged folder of documents is split as it was for the episodes in `out`, or for an adapter's run."""
    stored = read_records(Path(out)) if out and episodes_file(Path(out)) else []
    digests = [*(record.documents_digest for record in stored), *(training_digest(each.folder) for each in players)]
    return resolved(game, dict.fromkeys(digests))


def _with_an_overlap(keys: list[EpisodeKey], options: Options) -> list[EpisodeKey]:
    """Without the seeds of T3 on which the rival cannot overlap the task. Those are episodes of T1."""
    if options.documents is None and options.format == "json":
        return keys
    seeds = {key.seed for key in keys if key.tier == "T3"}
    with as_bad_input():
        plain = {seed for seed in seeds if make_episode(seed, "T3", options).tier != "T3"}
    if plain:
        say(f"T3 leaves out {len(plain)} of {len(seeds)} seeds, on which no edit of the rival's can overlap the task.")
    if not (kept := [key for key in keys if key.tier != "T3" or key.seed not in plain]):
        raise BadInput("none of these tasks can be played on T3: play T1")
    return kept


def episode_keys(split: str, tiers: Sequence[str], episodes: int, trials: int = 1) -> list[EpisodeKey]:
    """Seed by seed: the tasks and trials of a seed start alike, so a model's cache shares their first turns."""
    if episodes > len(SPLITS[split]):
        raise BadInput(f"the {split} split has only {len(SPLITS[split]):,} seeds")
    return [
        EpisodeKey(tier, seed, trial) for seed in SPLITS[split][:episodes] for tier in tiers for trial in range(trials)
    ]


def play_missing(
    policies: Sequence[Policy],
    keys: Sequence[EpisodeKey],
    conditions: Conditions,
    out: Path,
    server: "Host | None" = None,
    afresh: bool = False,
) -> list[Record]:
    """Play what `out` lacks, infrastructure errors included. Returns the records of these policies and keys.

    With `afresh`, a policy that may have changed unseen plays all its episodes again.
    """
    unpinned = [each.name for each in policies if not each.pinned or conditions.options.tool_server]
    own_keys = {policy.name: _playable(policy, keys) for policy in policies}
    version = conditions.options.rules_version
    with sole_writer(out, "eval"), closing(server) if server else nullcontext(), aborting(policies):
        stored = continued(read_records(out) if episodes_file(out) else [], policies, conditions, out)
        scenarios = {name: scenario_digest(name) for name in OWN_SCENARIOS.intersection(key.tier for key in keys)}
        _refuse_changed_scenarios(stored, scenarios, version, out)
        wanted = {(policy.name, key) for policy in policies for key in own_keys[policy.name]}
        kept = [record for record in stored if record.reward is not None or (record.policy, record.key) not in wanted]
        if afresh:
            kept = _set_aside(kept, {each for each in wanted if each[0] in unpinned}, out)
        rewrite(out / EPISODES, (record.stored() for record in kept))
        records = {(record.policy, record.key): record for record in kept if record.rules_version == version}
        if reused := len(wanted & records.keys()):
            say(f"Taking {reused} of {len(wanted)} episodes from {out / EPISODES}.")
            if taken := [name for name, _ in records if name in unpinned]:
                say(f"If {taken[0]} has changed since, label it anew as NAME=POLICY: not every change can be seen.")
        with (out / EPISODES).open("a", encoding="utf-8", buffering=1) as log:
            for policy in policies:
                keys = own_keys[policy.name]
                missing = [key for key in keys if (policy.name, key) not in records]
                for record in _play(policy, missing, len(keys), conditions.options, server) if missing else ():
                    if record.tier in scenarios:
                        record = record.model_copy(update={"scenario": scenarios[record.tier]})
                    records[policy.name, record.key] = record
                    log.write(as_line(record.stored()))
    return [records[policy.name, key] for policy in policies for key in own_keys[policy.name]]


def _set_aside(stored: list[Record], wanted: set[tuple[str, EpisodeKey]], out: Path) -> list[Record]:
    """The wanted ones move to a file of their own. Returns the rest."""
    if moved := [record for record in stored if (record.policy, record.key) in wanted]:
        say(f"A gate needs today's play, so {len(moved)} stored episodes move to {out / REPLACED}.")
        with (out / REPLACED).open("a", encoding="utf-8") as file:
            file.writelines(as_line(record.stored()) for record in moved)
    return [record for record in stored if (record.policy, record.key) not in wanted]


def _refuse_changed_scenarios(stored: list[Record], digests: dict[str, str], version: int, out: Path) -> None:
    """A replay also shows a change to a scenario's data, and one since a record that has no digest."""
    for record in stored:
        digest = digests.get(record.tier)
        if digest is None or record.reward is None or record.rules_version != version:
            continue
        if record.scenario not in (None, digest) or replay(record):
            raise BadInput(f"{out} holds episodes of {record.tier}, which has changed since: pass another --out")


def _play(
    policy: Policy, keys: list[EpisodeKey], total: int, options: Options, server: "Host | None"
) -> Iterator[Record]:
    start = server.start if server else Rollout
    played = policy.play(start(key, options).prompted(policy.system_prompt) for key in keys)
    for rollout in tqdm(played, printable(policy.name), total, initial=total - len(keys), unit="episode", delay=1):
        yield make_record(rollout, policy)
        if server:
            server.finish(rollout)


def _playable(policy: Policy, keys: Sequence[EpisodeKey]) -> list[EpisodeKey]:
    tiers = dict.fromkeys(key.tier for key in keys)
    if left_out := [tier for tier in tiers if not policy.plays(tier)]:
        if len(left_out) == len(tiers):
            raise BadInput(f"the script {policy.name} cannot play {', '.join(left_out)}")
        say(f"The script {policy.name} cannot play {', '.join(left_out)}, and is left out there.")
    return [key for key in keys if key.tier not in left_out]
