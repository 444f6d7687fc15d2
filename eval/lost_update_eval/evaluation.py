"""Playing policies on the same episodes, into a folder that an interrupted evaluation can continue in."""

import hashlib
from collections.abc import Sequence
from contextlib import closing, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from lost_update_env import SPLITS, TIERS, Options
from lost_update_env.core.registry import check_variations, parse_tiers
from lost_update_env.generate.own_documents import with_digest
from lost_update_env.options import OPTIONS, one_of

from .errors import BadInput, as_bad_input
from .jsonl import as_line, rewrite
from .locks import sole_writer
from .policies.by_name import resolve
from .policy import Policy
from .remote import Server
from .results.records import EPISODES, Conditions, Record, episodes_file, make_record, read_records
from .results.summary import Section, check_reference, summarise
from .rollout import Rollout, Task
from .runtime.options import ModelOptions
from .terminal import printable, say


class Evaluation(NamedTuple):
    records: list[Record]
    summary: Section
    folder: Path

    def rewards(self) -> dict[str, dict[str, float]]:
        """The mean reward by policy and tier. A tier with only infrastructure errors is left out."""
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
) -> Evaluation:
    """What `lost-update eval` does, with its policies and flags. Raises BadInput, a ValueError, for a wrong one."""
    models = models or ModelOptions()
    with as_bad_input():
        conditions = Conditions(one_of("split", split, ("validation", "test")), with_digest(game))
        names = parse_tiers(tiers if isinstance(tiers, str) else ",".join(tiers))
        check_variations(names, game)
    if not policies or min(episodes, trials) < 1:
        raise BadInput("an evaluation needs at least one policy, one episode and one trial")
    tasks = tasks_for(conditions.split, names, episodes, trials)
    server = Server(env_url, models.timeout) if env_url is not None else None
    players = resolve(policies, models, conditions.options, names)
    check_reference(against, [player.name for player in players])
    folder = Path(out) if out else default_folder(players, conditions, env_url)
    records = play_missing(players, tasks, conditions, folder, server)
    [summary] = summarise(records, against)
    return Evaluation(records, summary, folder)


def tasks_for(split: str, tiers: Sequence[str], episodes: int, trials: int = 1) -> list[Task]:
    """Seed by seed: the tiers and trials of a seed start alike, so a model's cache shares their first turns."""
    if episodes > len(SPLITS[split]):
        raise BadInput(f"the {split} split has only {len(SPLITS[split]):,} seeds")
    return [Task(tier, seed, trial) for seed in SPLITS[split][:episodes] for tier in tiers for trial in range(trials)]


def default_folder(policies: Sequence[Policy], conditions: Conditions, env_url: str | None = None) -> Path:
    """The same for the same command, so that running it again continues."""
    identity = [(policy.name, policy.weights, policy.sampling) for policy in policies]
    # A variation at its default is left out, so that a new option renames no folder.
    given = {name: value for name, value in vars(conditions.options).items() if not OPTIONS[name].variation}
    options = ", ".join(f"{name}={value!r}" for name, value in (given | conditions.options.variations).items())
    command = f"({identity!r}, Conditions(split={conditions.split!r}, options=Options({options}))){env_url or ''}"
    return Path("runs") / f"eval-{hashlib.sha256(command.encode()).hexdigest()[:8]}"


def play_missing(
    policies: Sequence[Policy], tasks: Sequence[Task], conditions: Conditions, out: Path, server: Server | None = None
) -> list[Record]:
    """Play what `out` lacks, infrastructure errors included. Returns the records of these policies and tasks."""
    own_tasks = {policy.name: _playable(policy, tasks) for policy in policies}
    start = server.start if server else Rollout
    with sole_writer(out, "eval"), closing(server) if server else nullcontext():
        stored = read_records(out) if episodes_file(out) else []
        _refuse_other_settings(stored, policies, conditions, out)
        wanted = {(policy.name, task) for policy in policies for task in own_tasks[policy.name]}
        kept = [
            record for record in stored if record.reward is not None or (record.policy, record.played) not in wanted
        ]
        rewrite(out / EPISODES, (record.model_dump() for record in kept))
        records = {(record.policy, record.played): record for record in kept}
        if reused := len(wanted & records.keys()):
            say(f"Taking {reused} of {len(wanted)} episodes from {out / EPISODES}.")
        with (out / EPISODES).open("a", encoding="utf-8", buffering=1) as log:
            for policy in policies:
                tasks = own_tasks[policy.name]
                missing = [task for task in tasks if (policy.name, task) not in records]
                if not missing:
                    continue
                played = policy.play(start(task, conditions.options) for task in missing)
                done = len(tasks) - len(missing)
                for rollout in tqdm(played, printable(policy.name), len(tasks), initial=done, unit="episode", delay=1):
                    record = records[policy.name, rollout.task] = make_record(rollout, policy)
                    log.write(as_line(record.model_dump()))
                    if server:
                        server.finish(rollout)
    return [records[policy.name, task] for policy in policies for task in own_tasks[policy.name]]


def _playable(policy: Policy, tasks: Sequence[Task]) -> list[Task]:
    tiers = dict.fromkeys(task.tier for task in tasks)
    if left_out := [tier for tier in tiers if not policy.plays(tier)]:
        if len(left_out) == len(tiers):
            raise BadInput(f"the script {policy.name} cannot play {', '.join(left_out)}")
        say(f"The script {policy.name} cannot play {', '.join(left_out)}, and is left out there.")
    return [task for task in tasks if task.tier not in left_out]


def _refuse_other_settings(stored: list[Record], policies: Sequence[Policy], conditions: Conditions, out: Path) -> None:
    def refuse(subject: str, old: dict[str, Any], new: dict[str, Any]) -> None:
        if changes := [f"{key} was {old.get(key)}, now {new[key]}" for key in new if old.get(key) != new[key]]:
            raise BadInput(f"{out} holds {subject} with other settings ({'; '.join(changes)}): pass another --out")

    for other in {record.conditions for record in stored}:
        refuse("episodes", *({"split": each.split, **vars(each.options)} for each in (other, conditions)))
    for old in {record.policy: record for record in stored}.values():
        for new in policies:
            if old.policy == new.name:
                refuse(old.policy, *({"weights": each.weights, **(each.sampling or {})} for each in (old, new)))
            elif old.sampling and new.sampling:
                refuse(old.policy, old.sampling, {key: new.sampling[key] for key in ("temperature", "top_p")})
