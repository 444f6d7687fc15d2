"""The episode record: one line of `episodes.jsonl`. Every table and report is computed from these."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Final, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, create_model, model_validator

from lost_update_env import OUTCOMES, SPLITS, TASKS, TIERS, Options, ToolSet, parse_tier, split_of
from lost_update_env.core.clobbers import Harm
from lost_update_env.core.history import Commit, FileEvent
from lost_update_env.core.registry import NAME, OWN_SCENARIOS
from lost_update_env.errors import BadInput
from lost_update_env.generate.own_files.library import read_library
from lost_update_env.options import OPTIONS, RULES_VERSION, one_of
from lost_update_env.state.leaves import Document
from lost_update_runtime.messages import Message, unusable_calls
from lost_update_runtime.rollout import EpisodeKey, Rollout, oracle_results

from ..jsonl import plain_or_gzipped, read_models
from ..policy import Policy
from ..software import source_commit, versions

FORMAT: Final = 3
EPISODES = "episodes.jsonl"
ERROR = "infrastructure_error"
_IN_EVERY_RECORD = ("rules", "size", "unseen", "budget")
_URI = re.compile(r"doc://[\w.-]+")
_WHERE_ABSENT = {"rules_version": 1}


class Conditions(NamedTuple):
    """Episodes are pooled only where all of this is equal."""

    split: str
    options: Options

    def __str__(self) -> str:
        options = self.options
        unseen = ", unseen families" if options.unseen else ""
        size = "own" if options.documents else options.size
        version = "" if options.rules_version == RULES_VERSION else f" of version {options.rules_version}"
        text = f"{self.split} seeds, {options.rules} rules{version}, {size} documents{unseen}, {options.budget} calls"
        shown = dict(options.variations)
        if shown.pop("dialect_definition", None):
            shown["dialect_digest"] = options.dialect_digest
        return ", ".join([text, *(f"{name}={value}" for name, value in shown.items())])

    def named_options(self) -> dict[str, Any]:
        """With a digest in the place of a dialect file's text."""
        named = vars(self.options) | {"dialect_digest": self.options.dialect_digest}
        return {name: value for name, value in named.items() if name != "dialect_definition"}

    @property
    def title(self) -> str:
        return str(self)[0].upper() + str(self)[1:]


def _among(what: str, allowed: Any) -> AfterValidator:
    return AfterValidator(lambda value: one_of(what, value, allowed))


def _tier(value: object) -> str:
    """A user's scenario need not be registered for its episodes to be read."""
    return value if isinstance(value, str) and NAME.fullmatch(value) else parse_tier(value)


class LoggedHarm(BaseModel):
    erased: list[int]
    """The rival's commits whose edits were lost, by their place in `commits`."""
    changes: list[int]
    """Those of this commit's changes that lay outside the task, by their place in `changes`."""


class LoggedCommit(BaseModel):
    step: int
    author: Literal["agent", "rival"]
    tool: str
    revision: str
    changes: list[dict[str, Any]]
    clobber: str | None
    uri: str | None = None
    """Only for a commit to one of a scenario's other documents."""
    harm: LoggedHarm | None = None
    """Only for a clobber, and not before format 3."""

    @property
    def loses_an_update(self) -> bool:
        """Under earlier rules `damaged` may be one too, if its harm says so."""
        return bool(self.harm.erased) if self.harm else self.clobber not in (None, "damaged")


class _Identity(BaseModel):
    format: Literal[1, 2, 3]
    policy: str
    tier: Annotated[str, BeforeValidator(_tier)]
    seed: int
    split: Annotated[str, _among("split", SPLITS)]
    trial: int


def _option_fields() -> dict[str, Any]:
    """A record from before an option existed lacks it, and was played at its default."""
    return {
        option.record_field or name: (
            Annotated[option.kind, AfterValidator(option.checked)],
            ... if name in _IN_EVERY_RECORD else _WHERE_ABSENT.get(name, option.default),
        )
        for name, option in OPTIONS.items()
    }


if TYPE_CHECKING:

    class _WithOptions(_Identity, Options): ...  # type: ignore[misc]

else:
    _WithOptions = create_model("_WithOptions", __base__=_Identity, **_option_fields())


class Record(_WithOptions):  # type: ignore[misc]
    """`_Identity`, the fields of `Options`, and then these.

    An absent option is at its default. `format` is stored as `document_format`, and a dialect file as
    `dialect_definition`. Format 2 lacks those two, `vocabulary` and `tool_server`.
    """

    model_config = ConfigDict(extra="allow")

    weights: str | None
    """The SHA-256 of the weights, or of an agent's code."""
    sampling: dict[str, Any] | None
    reward: Annotated[float, Field(ge=0, le=1)] | None
    """None after an infrastructure error, which `error` describes."""
    outcome: Annotated[str, _among("outcome", (*OUTCOMES, ERROR))]
    error: str | None
    task: float | None
    preserve: float | None
    clobbers: int
    conflicts_seen: int
    blind_overwrites: int
    write_calls: int
    update_calls: int
    malformed_calls: int
    steps: int
    oracle_steps: int | None
    truncated: bool
    input_tokens: int
    """Counts the history again at every turn."""
    output_tokens: int
    commits: list[LoggedCommit]
    messages: list[Message]
    """A turn may have an endpoint's `attached` data or `unparsed_call`, and a result may be `malformed`."""
    # Format 1 has none of the following.
    labelled: bool = False
    source: str | None = None
    """The policy that stands behind a label."""
    backend: str | None = None
    turn_limit: int | None = None
    request: dict[str, Any] | None = None
    met: bool | None = None
    """Whether the conflict or the hazard came about."""
    document: str | None = None
    commit: str | None = None
    """Of the code that played."""
    versions: dict[str, str] | None = None
    setup: str | None = None
    scenario: str | None = None
    """Digests of the base model, and of a user's scenario."""
    # Versions 1 and 2 of the rules have none of the following.
    lost_updates: int | None = None
    damage: int | None = None
    wrong_values: int | None = None
    file_history: list[FileEvent] | None = None
    """Only on a real file: each `read`, `write` and `refused` call. A write has the `text`, or what it `left`, and is
    `guarded` if its tool had just refused a stale file."""

    @model_validator(mode="after")
    def _playable(self) -> "Record":
        _ = self.conditions
        try:
            for message in self.messages:
                _ = message["role"]
                for call in message.get("tool_calls") or ():
                    _ = call["function"]["name"], call["function"]["arguments"]
        except (KeyError, TypeError) as error:
            raise ValueError("every message needs a role, and every call a function with name and arguments") from error
        return self

    @property
    def conditions(self) -> Conditions:
        return Conditions(
            self.split,
            Options(**{name: getattr(self, option.record_field or name) for name, option in OPTIONS.items()}),
        )

    @property
    def key(self) -> EpisodeKey:
        return EpisodeKey(self.tier, self.seed, self.trial)

    @property
    def own_prompt(self) -> str | None:
        """The user's system prompt, if it was played with one."""
        return self.messages[0].get("content") if self.messages and "system_prompt" in (self.sampling or {}) else None

    @property
    def temperature(self) -> float:
        return float((self.sampling or {}).get("temperature") or 0)

    @property
    def holds_own_material(self) -> bool:
        """Whether its transcript quotes a user's documents, tools, scenario or prompt."""
        own_task = self.tier not in TASKS.keys() - OWN_SCENARIOS
        return bool(self.documents or self.dialect_definition or self.tool_server or self.own_prompt or own_task)

    @property
    def in_folder(self) -> bool:
        """Whether an agent played it with tools of its own, so that its calls are not known."""
        return self.file_history is not None and self.tool_server is None

    @property
    def can_be_replayed(self) -> bool:
        return self.tool_server is None or self.file_history is not None

    @property
    def met_hazard(self) -> bool | None:
        """In format 1 the commits tell for a tier, and nothing does for a scenario."""
        if self.met is None and self.tier in TIERS:
            return any(commit.author == "rival" for commit in self.commits)
        return self.met

    @property
    def lost_update(self) -> bool:
        return any(commit.loses_an_update for commit in self.commits)

    @property
    def damaged(self) -> bool:
        return any(commit.clobber and not commit.loses_an_update for commit in self.commits)

    @property
    def wrong_value(self) -> bool:
        return self.outcome == "wrong_edit" if self.wrong_values is None else self.wrong_values > 0

    @property
    def cluster(self) -> int | str:
        """Episodes on one of a user's documents are not independent. Format 1 names it only in the instruction."""
        if self.documents is None:
            return self.seed
        named = (_URI.search(str(each.get("content"))) for each in self.messages if each["role"] == "user")
        return self.document or next((match[0].rstrip(".") for match in named if match), self.seed)

    def stored(self) -> dict[str, Any]:
        """With the fields of its own format, and no others."""
        return self.model_dump(exclude_unset=True)


def make_record(rollout: Rollout, policy: Policy) -> Record:
    env = rollout.env
    grade = env.grade
    unusable = unusable_calls(rollout.messages)
    fields: dict[str, Any] = grade.score._asdict() | {"outcome": grade.outcome(unusable)}
    del fields["success"]
    if env.history.file_events is not None:
        fields["file_history"] = env.history.file_events
    if rollout.error is not None:
        fields |= {"reward": None, "task": None, "preserve": None, "outcome": ERROR}
    return Record(
        format=FORMAT,
        policy=policy.name,
        weights=policy.weights,
        sampling=policy.sampling,
        seed=rollout.key.seed,
        split=split_of(rollout.key.seed),
        trial=rollout.key.trial,
        error=rollout.error,
        malformed_calls=grade.malformed_calls + unusable,
        oracle_steps=len(oracle_results(env.episode.tier, env.episode.seed, env.episode.options)),
        truncated=rollout.truncated,
        input_tokens=rollout.input_tokens,
        output_tokens=rollout.output_tokens,
        commits=list(commit_log(env)),
        messages=rollout.messages,
        labelled=policy.labelled,
        source=policy.source,
        backend=policy.backend,
        setup=policy.setup,
        turn_limit=rollout.turn_limit,
        request=rollout.request,
        met=env.met,
        lost_updates=grade.lost_updates,
        damage=len(grade.clobbers) - grade.lost_updates,
        wrong_values=grade.wrong_values,
        document=_document_number(env),
        commit=source_commit(),
        versions=versions(policy.packages),
        **{OPTIONS[name].record_field or name: value for name, value in vars(env.episode.options).items()},
        **fields,
    )


def _document_number(env: ToolSet) -> str | None:
    """Its place in its split, which gives away neither its name nor its contents."""
    episode, split = env.episode, split_of(env.episode.seed)
    if episode.options.documents is None:
        return None
    return f"{split}-{episode.seed % len(read_library(episode.options).documents(split))}"


def commit_log(env: ToolSet) -> Iterator[LoggedCommit]:
    """The commits to the shared document, and then those to a scenario's others."""
    before = env.episode.document
    for index, commit in enumerate(env.history.commits):
        yield _logged(commit, before, env, index)
        before = commit.document
    others = dict(env.episode.others)
    for index, (uri, commit) in enumerate(env.history.other_commits, len(env.history.commits)):
        yield _logged(commit, others[uri], env, index, uri)
        others[uri] = commit.document


def _logged(commit: Commit, before: Document, env: ToolSet, index: int, uri: str | None = None) -> LoggedCommit:
    grade, changes = env.grade, env.episode.format.changes(before, commit.document)
    logged = LoggedCommit(
        step=commit.step,
        author="rival" if commit.rival_edit else "agent",
        tool=commit.tool,
        revision=commit.revision,
        changes=changes,
        clobber=grade.clobbers.get(index),
        uri=uri,
    )
    if harm := grade.harms.get(index):
        outside = [place for place, change in enumerate(changes) if _is_harmful(change, harm)]
        logged.harm = LoggedHarm(erased=sorted(harm.erased), changes=outside)
    return logged


def _is_harmful(change: dict[str, Any], harm: Harm) -> bool:
    if harm.lines:
        return change.get("before", change.get("after")) in harm.lines
    return any(list(path[: len(change["path"])]) == change["path"] for path in harm.paths)


def episodes_file(path: Path) -> Path | None:
    """`path` itself, or the episodes in that folder, compressed or not."""
    return path if path.is_file() else plain_or_gzipped(path / EPISODES)


def read_records(path: Path) -> list[Record]:
    file = episodes_file(path)
    if file is None:
        raise BadInput(f"no {EPISODES} at {path}")
    return read_models(file, FORMAT, Record)
