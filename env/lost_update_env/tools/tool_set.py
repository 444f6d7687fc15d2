"""What every environment has besides its tools, and the calls to those."""

import json
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from types import MethodType
from typing import Any, ClassVar, Self

from ..core.engine import Engine
from ..core.grading import Grade
from ..core.history import History
from ..core.registry import TASKS, make_episode, parse_tier
from ..dialects.dialect import Dialect
from ..dialects.parsing import parse_dialect
from ..dialects.shipped import DEFAULT, RANDOM
from ..generate.dialects.drawing import dialect_of
from ..generate.episodes import Episode
from ..generate.own_files.library import read_library, with_digest
from ..generate.splits import SPLITS
from ..options import MAX_DIALECT_CHARACTERS, OPTIONS, Options, is_path
from ..plain_data import Invalid, typed, yaml_file
from ..state.content import Refusal, compact
from ..state.store import MemoryStore
from .methods import Method, tool_methods, without_class_name
from .tool import SHOWN_CHARACTERS, Step, Tools
from .wording import Offer, check_names, worded

SYSTEM_PROMPT = "You edit JSON documents with tools. Others may write to them at any time. `write` is unconditional."
_PER_ROW = [name for name, option in OPTIONS.items() if not option.derived]


class ToolSet:
    """A thin class over the engine, in the shape that TRL's `environment_factory` expects. Its methods are its tools.

    TRL makes a tool of every public method but `reset` and `get_reward`, and puts its docstring in the prompt.
    So everything else here is a property or a function, and each word of those docstrings costs time in every rollout.
    """

    system_prompt = "You work with tools on JSON data that others share."
    dialect: Dialect | None = None
    plays_tiers = False
    standard_tools: ClassVar[dict[str, Method]] = {}
    """The methods that a dialect may describe in its own words, or leave out."""
    unworded: "type[ToolSet] | None" = None
    """Of a class whose methods are another's tools in a dialect: that one."""

    def __init_subclass__(cls) -> None:
        for name, method in tool_methods(cls).items():
            without_class_name(name, method)

    def __new__(cls, *_: Any, tier: str | int | None = None, **options: Any) -> Self:
        """TRL looks for the tools on the class, so other words need a class of their own."""
        game = resolved(Options(**{name: value for name, value in options.items() if name in OPTIONS}))
        kind = cls.unworded or cls
        offer = None if game.dialect in RANDOM else _first_offer(kind, tier, game)
        return object.__new__(_with_methods_of(kind, offer))

    def __init__(self, *, tier: str | int | None = None, **options: Any) -> None:
        """The keywords are the fields of `Options`."""
        self._options = resolved(Options(**options))
        self._tier = None if tier is None else parse_tier(tier)
        self._playing: Engine | None = None
        self._show(_first_offer(self.unworded or type(self), tier, self._options))
        if self.unworded is None and _with_methods_of(type(self), self._offer) is not type(self):
            raise ValueError("pass the options that change the tools' words to the class, and not on from `__init__`")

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
        offer = _offer(self.unworded or type(self), episode.tier, options, episode.seed)
        # Only a random dialect may change the tools. A caller that has read them would otherwise offer the wrong ones.
        if not _alike(offer, self._offer) and (
            options.dialect not in RANDOM or row.keys() & {"dialect", "hints", "format"}
        ):
            names = ("dialect", "hints", "documents" if episode.options.documents else "format")
            wording = ", ".join(f"{name}={getattr(episode.options, name)}" for name in names)
            raise ValueError(f"{episode.tier} with {wording} has other tools: use make_env(tier, **options)")
        if offer is not self._offer:
            self._show(offer)
        self._begin(episode, foreign_text=bool(edit))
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
        engine = self._engine
        return lambda tool, *arguments: engine.call(tool, getattr(engine, tool), *arguments)

    def _show(self, offer: Offer) -> None:
        self._offer, self.system_prompt, self.dialect = offer, offer.system_prompt, offer.dialect

    def _begin(self, episode: Episode, foreign_text: bool) -> None:
        form = self.dialect.token if self.dialect else "short"
        self._playing = TASKS[episode.tier].game(episode, MemoryStore(f"store {episode.seed}", form))
        self._playing.numbered = form == "number"
        self._playing.translate = self.dialect.translate if self.dialect else None
        self._playing.foreign_text |= foreign_text

    def submit(self) -> str:
        """Finish the task."""
        return self.play("submit")


def _offer(kind: Any, tier: str, options: Options, seed: int) -> Offer:
    task = TASKS[tier]
    needed: Any = task.tools
    if not (issubclass(kind, needed) and kind.plays_tiers == needed.plays_tiers if needed else kind.plays_tiers):
        raise ValueError(f"{tier} has other tools than {kind.__name__}: use make_env(tier, **options)")
    options = task.applicable(options)
    text = read_library(options).has_text if options.documents else options.format != "json"
    try:
        return worded(kind, dialect_of(options, seed, task.takes_variations), options.hints == "full", text)
    except Invalid as error:
        raise ValueError(f"{options.dialect} cannot be used on {tier}: {error}") from None


def _alike(one: Offer, other: Offer) -> bool:
    """By value too, since an offer that has left the cache is made anew."""
    shown = ([each.system_prompt, *(tool.spec for tool in each.tools.values())] for each in (one, other))
    return one is other or next(shown) == next(shown)


def _first_offer(kind: type[ToolSet], tier: str | int | None, options: Options) -> Offer:
    if tier is None and not kind.plays_tiers:
        return worded(kind, DEFAULT, True, False)
    return _offer(kind, "T0" if tier is None else parse_tier(tier), options, 0)


@lru_cache(maxsize=2048)
def _with_methods_of(kind: Any, offer: Offer | None) -> Any:
    """`kind` with these tools as its methods. None is for a random dialect, whose tools change with the seed."""
    if offer and offer.methods == tool_methods(kind):
        return kind
    hidden: dict[str, Any] = dict.fromkeys(tool_methods(kind), property(_absent))
    members = offer.methods if offer else {"__getattr__": _drawn_tool}
    worded_kind: Any = type(kind.__name__, (kind,), hidden | members | {"unworded": kind})
    if offer is None:
        worded_kind.no_fixed_tools = _Unlisted()
    return worded_kind


def _absent(env: ToolSet) -> None:
    raise AttributeError("this dialect has no tool of that name")


def _drawn_tool(env: ToolSet, name: str) -> Callable[..., str]:
    if name[0] == "_" or name not in offered(env):
        raise AttributeError(f"this episode has no tool {name}")
    return MethodType(env._offer.methods[name], env)


class _Unlisted:
    """Stops whatever lists a class's methods for its tools, since it would find none and go on."""

    def __get__(self, env: object, kind: type) -> None:
        if env is None:
            raise ValueError("GRPOTrainer reads the tools before a random dialect is drawn: train with train/grpo.py")


def offered(env: ToolSet) -> Tools:
    """The tools of the current episode, by name."""
    return env._offer.tools


def tools_of(env: ToolSet) -> dict[str, Callable[..., str]]:
    """The same as functions, each with its signature and docstring."""
    return {name: MethodType(method, env) for name, method in env._offer.methods.items()}


def step(env: ToolSet, name: str, arguments: object) -> Step:
    """Make a call, as a model wrote it. One that fits no tool is answered as an API would, and spends nothing."""
    tools = offered(env)
    if name not in tools:
        choices = f"there is no tool {name[:SHOWN_CHARACTERS]}: choose from {', '.join(tools)}"
        refusal = Refusal(404, "unknown_tool", message=choices)
    elif misfit := tools[name].misfit(arguments):
        refusal = Refusal(400, "invalid_arguments", message=misfit)
    else:
        return Step(tools[name].run(env, arguments), env.over)  # type: ignore[arg-type]
    return Step(compact(refusal.result).replace("<", "\\u003c"), env.over, malformed=True)


def restarted(env: ToolSet) -> ToolSet:
    """A new environment at the start of the same episode."""
    again = object.__new__(type(env))
    vars(again).update(vars(env))
    again._begin(env.episode, env._engine.foreign_text)
    return again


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
