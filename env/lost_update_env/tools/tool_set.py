"""What every environment has besides its tools, and the calls to those."""

import json
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from types import MethodType
from typing import Any, ClassVar, cast

from ..calls import Exchange, Result
from ..core.engine import Engine
from ..core.grading import Grade
from ..core.history import History
from ..core.registry import TASKS, make_episode, parse_tier
from ..dialects.api_parsing import check_api
from ..dialects.dialect import Dialect
from ..dialects.parsing import parse_dialect
from ..dialects.shipped import DEFAULT, RANDOM
from ..generate.dialects.drawing import dialect_of
from ..generate.episodes import Episode
from ..generate.own_files.library import forget_if_changed, read_library, with_digest
from ..generate.splits import SPLITS
from ..options import MAX_DIALECT_CHARACTERS, OPTIONS, Options, is_path
from ..plain_data import Invalid
from ..plain_yaml import AS_IN_A_SCHEMA, AS_IN_JSON, meant, yaml_data
from ..state.content import Refusal, as_result
from ..state.store import NUMBERS, MemoryStore
from .methods import Method, tool_methods, without_class_name
from .tool import SHOWN_CHARACTERS, Step, Tools
from .wording import Offer, check_names, worded

SYSTEM_PROMPT = "You edit JSON documents with tools. Others may write to them at any time. `write` is unconditional."
_TYPED = {"conflict": AS_IN_JSON, "success": AS_IN_JSON, "api": AS_IN_A_SCHEMA, "error": AS_IN_A_SCHEMA}
"""The parts of a dialect file that hold numbers and booleans."""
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

    def __init__(self, *, tier: str | int | None = None, **options: Any) -> None:
        """The keywords are the fields of `Options`."""
        self._options = resolved(Options(**options))
        self._tier = None if tier is None else parse_tier(tier)
        self._playing: Engine | None = None
        self._kind = cast(Any, self.unworded or type(self))
        first = _offer(self._kind, self._tier or "T0", self._options, 0) if self._tier or self.plays_tiers else None
        self._show(first or worded(self._kind, DEFAULT, True, False))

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
        if "prompt" in row and episode.options.has_api:
            raise ValueError("GRPOTrainer takes a tool's schema from a Python signature: train with train/grpo.py")
        if (offer := _offer(self._kind, episode.tier, options, episode.seed)) is not self._offer:
            self._check_change(offer, episode, row)
            self._show(offer)
        self._begin(episode)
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
        """Stock TRL looks for the tools on the class, and nowhere else."""
        self._offer, self.__class__ = offer, _with_methods_of(self._kind, offer)

    def _check_change(self, offer: Offer, episode: Episode, row: dict[str, Any]) -> None:
        """Only a random dialect may change the tools. A caller that has read them would offer the wrong ones."""
        shown = ([each.system_prompt, *(tool.spec for tool in each.tools.values())] for each in (offer, self._offer))
        if next(shown) == next(shown):
            return
        if self._options.dialect not in RANDOM or row.keys() & {"dialect", "hints", "format"}:
            names = ("dialect", "hints", "documents" if episode.options.documents else "format")
            wording = ", ".join(f"{name}={getattr(episode.options, name)}" for name in names)
            raise ValueError(f"{episode.tier} with {wording} has other tools: use make_env(tier, **options)")
        if "prompt" in row:
            raise ValueError("GRPOTrainer reads the tools before a random dialect is drawn: train with train/grpo.py")

    def _begin(self, episode: Episode) -> None:
        form = self.dialect.token if self.dialect else "short"
        self._playing = TASKS[episode.tier].game(episode, MemoryStore(f"store {episode.seed}", form))
        self._playing.numbered = form in NUMBERS
        self._playing.verbatim = bool(self.dialect and self.dialect.api)
        self._playing.translate = self.dialect.translate if self.dialect else None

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


@lru_cache(maxsize=2048)
def _with_methods_of(kind: Any, offer: Offer) -> Any:
    if offer.methods == (own := tool_methods(kind)):
        return kind
    words = {"system_prompt": offer.system_prompt, "dialect": offer.dialect, "unworded": kind}
    methods = {name: method for name, method in offer.methods.items() if name in own or not hasattr(kind, name)}
    return type(kind.__name__, (kind,), dict.fromkeys(own) | methods | words)


def offered(env: ToolSet) -> Tools:
    """The tools of the current episode, by name."""
    return env._offer.tools


def exchanges(env: ToolSet) -> list[Exchange]:
    """The episode's calls so far."""
    return list(env._engine.exchanges)


def keep_no_exchanges(env: ToolSet) -> None:
    """For an episode that no expert will take over, since every text that is sent or read would stay in memory."""
    env._engine.exchanges = deque(maxlen=0)


def tools_of(env: ToolSet) -> dict[str, Callable[..., str]]:
    """The same as functions, each with its signature and docstring."""
    return {name: MethodType(method, env) for name, method in env._offer.methods.items()}


def step(env: ToolSet, name: str, arguments: Any) -> Step:
    """Make a call, as a model wrote it. One that fits no tool is answered as an API would, and spends nothing."""
    if (tool := offered(env).get(name)) is None:
        choices = f"there is no tool {name[:SHOWN_CHARACTERS]}: choose from {', '.join(offered(env))}"
        return _turned_down(env, Refusal(404, "unknown_tool", message=choices))
    if not (misfit := tool.misfit(arguments)):
        calls = len(env.history.calls)
        try:
            return Step(tool.run(env, arguments), env.over)
        except Exception:
            # A user's method may trip over a wrong type before the game sees it. Anything else is a fault.
            if len(env.history.calls) > calls or not (misfit := tool.mistyped(arguments)):
                raise
    return _turned_down(env, Refusal(400, "invalid_arguments", message=misfit))


def answer_in_words(env: ToolSet) -> bool:
    """End the episode by a turn with no call. Returns whether that is how it should end."""
    if is_right := ends_in_words(env):
        env.history.submitted = True
    return is_right


def ends_in_words(env: ToolSet) -> bool:
    return env.dialect is not None and env.dialect.ends_in_words


def last_result(env: ToolSet, text: str) -> Result:
    """What the latest call, which gave `text`, has shown, in the default words."""
    if env.dialect and env.dialect.api:
        return env._engine.exchanges[-1].result
    return env.dialect.translate_back(json.loads(text)) if env.dialect else json.loads(text)


def close(env: ToolSet) -> None:
    env._engine.close()


def _turned_down(env: ToolSet, refusal: Refusal) -> Step:
    return Step(as_result(refusal.result), env.over, malformed=True)


def restarted(env: ToolSet) -> ToolSet:
    """A new environment at the start of the same episode."""
    again = object.__new__(type(env))
    vars(again).update(vars(env))
    again._begin(env.episode)
    return again


def resolved(options: Options, earlier_digests: Iterable[str | None] = ()) -> Options:
    """`options` with the derived ones filled in. This reads the user's files, and refuses any that cannot be used.

    `earlier_digests` come from stored runs or episodes. The first that fits the documents is kept, with its split.
    """
    if options.dialect_definition is None and is_path(options.dialect):
        options = replace(options, dialect_definition=_read_dialect(Path(options.dialect).expanduser().absolute()))
    return with_digest(options, earlier_digests)


def freshly_resolved(options: Options) -> Options:
    """As `resolved`, from the files as they are now. Otherwise a process reads them once."""
    _read_dialect.cache_clear()
    forget_if_changed(options)
    return resolved(options)


@cache
def _read_dialect(file: Path) -> str:
    with yaml_data(file, file) as data:
        dialect, tool_sets = parse_dialect(data), list(_tool_sets(ToolSet))
        check_names(dialect, tool_sets)
        worded(next(kind for kind in tool_sets if kind.plays_tiers), dialect, True, False)
        if dialect.api:
            check_api(dialect.api, f"{dialect.system_prompt} {dialect.about}")
        results = {key: meant(data[key], _TYPED[key.lower()]) for key in data or () if key.lower() in _TYPED}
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
