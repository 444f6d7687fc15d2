"""What every environment class has besides its tools, in the shape that TRL's `environment_factory` expects."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from ..core.engine import Engine
from ..core.grading import Grade
from ..core.history import History
from ..core.registry import TASKS, make_episode, parse_tier
from ..dialects.dialect import Dialect
from ..dialects.parsing import parse_dialect
from ..dialects.shipped import RANDOM
from ..generate.dialects.drawing import dialect_of
from ..generate.episodes import Episode
from ..generate.own_files.library import read_library, with_digest
from ..generate.splits import SPLITS
from ..options import MAX_DIALECT_CHARACTERS, OPTIONS, Options, is_path
from ..plain_data import Invalid, typed, yaml_file
from ..state.store import MemoryStore
from .wording import check_names, tool_names, worded

SYSTEM_PROMPT = "You edit JSON documents with tools. Others may write to them at any time. `write` is unconditional."
_PER_ROW = [name for name, option in OPTIONS.items() if not option.derived]


class ToolSet:
    """A thin class over the engine, whose methods are the only definition of its tools.

    TRL makes a tool of every public method but `reset` and `get_reward`, and puts its docstring in the prompt.
    So everything else here is a property, and each word of those docstrings costs time in every rollout.
    """

    system_prompt = "You work with tools on JSON data that others share."
    dialect: Dialect | None = None
    plays_tiers = False
    outside_schemas: list[dict[str, Any]] | None = None
    """The tools of a third party's server, where those take the place of the methods."""
    standard_tools: ClassVar[frozenset[Callable[..., str]]] = frozenset()
    """The methods that a dialect may describe in its own words, or leave out."""
    unworded: "type[ToolSet] | None" = None
    """Of a class that puts another into a dialect: that one."""

    def __init_subclass__(cls) -> None:
        """Python's message for wrong arguments quotes a method's module and class, and a model is shown that message.

        With both dropped, it reads the same on every tool set, wherever the class is defined.
        """
        for name in tool_names(cls):
            tool = getattr(cls, name)
            tool.__qualname__, tool.__module__ = name, None

    def __init__(self, *, tier: str | int | None = None, **options: Any) -> None:
        """The keywords are the fields of `Options`."""
        self._options = resolved(Options(**options))
        self._tier = None if tier is None else parse_tier(tier)
        self._playing: Engine | None = None
        if self._tier or self.plays_tiers:
            self.__class__ = self._class_for(self._tier or "T0", self._options, 0)

    def reset(self, seed: int | None = None, tier: str | int | None = None, **row: Any) -> str:
        """Start an episode and return its instruction. A row's options override the constructor's.

        A row's `rival_edit` takes the place of a tier's scripted writes.
        """
        overrides = {name: row[name] for name in _PER_ROW if row.get(name) is not None}
        options = self._options
        if overrides:
            options = replace(options, dialect_definition=None, **overrides)
            if options.dialect == self._options.dialect:
                options = replace(options, dialect_definition=self._options.dialect_definition)
            if (options.documents, options.all_documents) != (self._options.documents, self._options.all_documents):
                options = replace(options, documents_digest=None)
            options = resolved(options)
        seed = secrets.choice(SPLITS["train"]) if seed is None else seed
        episode = make_episode(seed, self._tier if tier is None else tier, options)
        if edit := row.get("rival_edit"):
            episode = replace(episode, schedule=(edit,))
        for name in overrides.keys() & options.variations.keys():
            if getattr(options, name) != getattr(episode.options, name):
                raise ValueError(f"{name} does not apply to {episode.tier}")
        if (kind := self._class_for(episode.tier, options, episode.seed)) is not type(self):
            self._change_tools(kind, episode, row)
        form = self.dialect.token if self.dialect else "short"
        self._playing = TASKS[episode.tier].game(episode, MemoryStore(f"store {episode.seed}", form))
        self._playing.numbered = form == "number"
        self._playing.translate = self.dialect.translate if self.dialect else None
        self._playing.foreign_text |= bool(edit)
        return episode.instruction

    def get_reward(self) -> float:
        """`task * preserve`, from 0 to 1: the share of the task that is done, times the share of the rest that is kept.

        A clobber makes it 0, except on T0 to T3 under `classic` rules. So does a scenario's failed check.
        `core.grading.grade` defines the terms.
        """
        return self.grade.score.reward

    @property
    def reward(self) -> float:
        return self.get_reward()

    @property
    def grade(self) -> Grade:
        return self._engine.grade()

    @property
    def episode(self) -> Episode:
        return self._engine.episode

    @property
    def history(self) -> History:
        return self._engine.history

    @property
    def over(self) -> bool:
        return self._engine.over

    @property
    def met(self) -> bool:
        """Whether the agent got as far as the conflict or the hazard."""
        return self._engine.met

    @property
    def _engine(self) -> Engine:
        if self._playing is None:
            raise RuntimeError("call reset() to start an episode first")
        return self._playing

    @property
    def play(self) -> Callable[..., str]:
        """`play(name, *arguments)` spends a call on the game's method of that name. As a method it would be a tool."""
        return self._play

    def _play(self, tool: str, *arguments: object) -> str:
        return self._engine.call(tool, getattr(self._engine, tool), *arguments)

    def _class_for(self, tier: str, options: Options, seed: int) -> "type[ToolSet]":
        task = TASKS[tier]
        base: Any = self.unworded or type(self)
        needed: Any = task.tools
        if not (issubclass(base, needed) and base.plays_tiers == needed.plays_tiers if needed else base.plays_tiers):
            raise ValueError(f"{tier} has other tools than {base.__name__}: use make_env(tier, **options)")
        options = task.applicable(options)
        text = read_library(options).has_text if options.documents else options.format != "json"
        try:
            kind: type[ToolSet] = worded(
                base, dialect_of(options, seed, task.takes_variations), options.hints == "full", text
            )
        except Invalid as error:
            raise ValueError(f"{options.dialect} cannot be used on {tier}: {error}") from None
        return kind

    def _change_tools(self, kind: "type[ToolSet]", episode: Episode, row: dict[str, Any]) -> None:
        """Only a random dialect may. A caller that has read the tools already would otherwise offer the wrong ones."""
        if self._options.dialect not in RANDOM or row.keys() & {"dialect", "hints", "format"}:
            names = ("dialect", "hints", "documents" if episode.options.documents else "format")
            wording = ", ".join(f"{name}={getattr(episode.options, name)}" for name in names)
            raise ValueError(f"{episode.tier} with {wording} has other tools: use make_env(tier, **options)")
        if "prompt" in row:
            raise ValueError("GRPOTrainer reads the tools before a random dialect is drawn: train with train/grpo.py")
        self.__class__ = kind

    def submit(self) -> str:
        """Finish the task."""
        return self.play("submit")


def tools_of(env: object) -> dict[str, Callable[..., str]]:
    """An environment's tools by name, chosen and ordered as TRL does it."""
    return {name: getattr(env, name) for name in tool_names(type(env))}


def resolved(options: Options, earlier_digests: Iterable[str | None] = ()) -> Options:
    """`options` with the derived ones filled in. This reads the user's files, and refuses any that cannot be used.

    `earlier_digests` come from stored runs or episodes. The first that fits the documents is kept, with its split.
    """
    if options.dialect_definition is None and is_path(options.dialect):
        options = replace(options, dialect_definition=_read_dialect(Path(options.dialect).expanduser().absolute()))
    return with_digest(options, earlier_digests)


@cache
def _read_dialect(file: Path) -> str:
    """A process reads a file once."""
    with yaml_file(file) as data:
        dialect, tool_sets = parse_dialect(data), list(_tool_sets(ToolSet))
        check_names(dialect, tool_sets)
        worded(next(kind for kind in tool_sets if kind.plays_tiers), dialect, True, False)
        results = {key: typed(value) for key, value in (data or {}).items() if key.lower() in ("conflict", "success")}
        if len(definition := json.dumps((data or {}) | results, separators=(",", ":"))) > MAX_DIALECT_CHARACTERS:
            raise Invalid((), f"a dialect may have {MAX_DIALECT_CHARACTERS:,} characters")
    return definition


def _tool_sets(kind: type[ToolSet]) -> Iterator[Any]:
    for child in kind.__subclasses__():
        if child.unworded is None:
            yield from (child, *_tool_sets(child))


def opening_messages(instruction: str = "", env: ToolSet | None = None) -> list[dict[str, Any]]:
    """The prompt for `env`, by default for `SharedDocument`.

    In a dataset row leave `instruction` empty, since TRL appends the text that `reset` returns.
    """
    system = env.system_prompt if env else SYSTEM_PROMPT
    return [{"role": "system", "content": system}, {"role": "user", "content": instruction}]
