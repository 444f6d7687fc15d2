"""The episode record: one line of `episodes.jsonl`. Every table and report is computed from these."""

from collections.abc import Iterator
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from lost_update_env import (
    BASELINES,
    OUTCOMES,
    RULES,
    SIZES,
    SPLITS,
    Options,
    SharedDocument,
    parse_tier,
    run_script,
    split_of,
)
from lost_update_env.leaves import differing, leaves, lookup
from lost_update_env.options import one_of

from .errors import BadInput
from .jsonl import read_lines
from .messages import Message, unusable_calls
from .policy import Policy
from .rollout import Rollout, Task

FORMAT = 1
EPISODES = "episodes.jsonl"
ERROR = "infrastructure_error"


class Conditions(NamedTuple):
    """Episodes are pooled only where all of this is equal."""

    split: str
    options: Options

    def __str__(self) -> str:
        options = self.options
        unseen = ", unseen families" if options.unseen else ""
        return f"{self.split} seeds, {options.rules} rules, {options.size} documents{unseen}, {options.budget} calls"


def _among(what: str, allowed: Any) -> AfterValidator:
    return AfterValidator(lambda value: one_of(what, value, allowed))


class LoggedCommit(BaseModel):
    step: int
    author: Literal["agent", "rival"]
    tool: str
    revision: str
    changes: list[dict[str, Any]]
    clobber: str | None


class Record(BaseModel):
    """docs/evaluation.md describes the fields."""

    model_config = ConfigDict(extra="allow")

    format: Literal[1]
    policy: str
    tier: Annotated[str, BeforeValidator(parse_tier)]
    seed: int
    split: Annotated[str, _among("split", SPLITS)]
    trial: int
    rules: Annotated[str, _among("rules", RULES)]
    size: Annotated[str, _among("size", SIZES)]
    unseen: bool = False
    budget: int = 16
    weights: str | None = None
    sampling: dict[str, Any] | None = None
    reward: Annotated[float, Field(ge=0, le=1)] | None
    outcome: Annotated[str, _among("outcome", (*OUTCOMES, ERROR))]
    error: str | None = None
    task: float | None = None
    preserve: float | None = None
    clobbers: int
    conflicts_seen: int = 0
    blind_overwrites: int = 0
    write_calls: int = 0
    update_calls: int = 0
    malformed_calls: int = 0
    steps: int
    oracle_steps: int | None = None
    truncated: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    commits: list[LoggedCommit] = []
    messages: list[Message]

    @model_validator(mode="after")
    def _playable(self) -> "Record":
        _ = self.conditions
        try:
            for message in self.messages:
                _ = (
                    message["role"],
                    [itemgetter("name", "arguments")(c["function"]) for c in message.get("tool_calls") or ()],
                )
        except (KeyError, TypeError) as error:
            raise ValueError("every message needs a role, and every call a function with name and arguments") from error
        return self

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.split, Options(self.rules, self.size, self.unseen, self.budget))

    @property
    def played(self) -> Task:
        return Task(self.tier, self.seed, self.trial)


def make_record(rollout: Rollout, policy: Policy) -> Record:
    env = rollout.env
    grade = env.grade
    unusable = unusable_calls(rollout.messages)
    fields: dict[str, Any] = grade.score._asdict() | {"outcome": grade.outcome(unusable)}
    del fields["success"]
    if rollout.error is not None:
        fields |= {"reward": None, "task": None, "preserve": None, "outcome": ERROR}
    return Record(
        format=1,
        policy=policy.name,
        weights=policy.weights,
        sampling=policy.sampling,
        seed=rollout.task.seed,
        split=split_of(rollout.task.seed),
        trial=rollout.task.trial,
        error=rollout.error,
        malformed_calls=grade.malformed_calls + unusable,
        oracle_steps=_oracle_steps(env),
        truncated=rollout.truncated,
        input_tokens=rollout.input_tokens,
        output_tokens=rollout.output_tokens,
        commits=list(commit_log(env)),
        messages=rollout.messages,
        **vars(env.episode.options),
        **fields,
    )


def commit_log(env: SharedDocument) -> Iterator[LoggedCommit]:
    """Each commit as the leaves that it changed. A side on which a leaf does not exist is left out."""
    before = env.episode.document
    for index, commit in enumerate(env.history.commits):
        sides = {"before": (before, leaves(before)), "after": (commit.document, leaves(commit.document))}
        changes = [
            {"path": list(path)} | {side: lookup(whole, path) for side, (whole, flat) in sides.items() if path in flat}
            for path in sorted(differing(sides["before"][1], sides["after"][1]))
        ]
        yield LoggedCommit(
            step=commit.step,
            author="rival" if commit.rival_edit else "agent",
            tool=commit.tool,
            revision=commit.revision,
            changes=changes,
            clobber=env.grade.clobbers.get(index),
        )
        before = commit.document


def _oracle_steps(played: SharedDocument) -> int:
    env = SharedDocument(**vars(played.episode.options))
    env.reset(played.episode.seed, played.episode.tier)
    return len(run_script(BASELINES["oracle"], env))


def episodes_file(path: Path) -> Path | None:
    """`path` itself, or the episodes in that folder, compressed or not."""
    return next((file for file in (path, path / EPISODES, path / f"{EPISODES}.gz") if file.is_file()), None)


def read_records(path: Path) -> list[Record]:
    file = episodes_file(path)
    if file is None:
        raise BadInput(f"no {EPISODES} at {path}")
    records = []
    for where, line in read_lines(file, FORMAT):
        try:
            records.append(Record.model_validate(line))
        except ValidationError as error:
            first = error.errors()[0]
            raise BadInput(f"{where}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from error
    return records
