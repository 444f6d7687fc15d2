"""What every environment class has besides its tools, in the shape that TRL's `environment_factory` expects."""

import inspect
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

from ..core.engine import Engine
from ..core.grading import Grade
from ..core.history import History
from ..core.registry import TASKS, make_episode, parse_tier
from ..dialects import Dialect
from ..generate.episodes import Episode
from ..generate.own_documents import with_digest
from ..generate.splits import SPLITS
from ..options import OPTIONS, Options
from ..state.store import MemoryStore

SYSTEM_PROMPT = "You edit JSON documents with tools. Others may write to them at any time. `write` is unconditional."
_PER_ROW = [name for name, option in OPTIONS.items() if not option.derived]


class ToolSet:
    """A thin class over the engine, whose methods are the only definition of its tools.

    TRL makes a tool of every public method but `reset` and `get_reward`, and puts its docstring in the prompt.
    So everything else here is a property, and each word of those docstrings costs time in every rollout.
    """

    system_prompt = "You work with tools on JSON data that others share."
    dialect: Dialect | None = None
    variant: tuple[str, str] | None = None
    """The dialect and hint level in which it offers the default tools. None if it has tools of its own."""

    def __init_subclass__(cls) -> None:
        """Python's message for wrong arguments quotes a method's module and class, and a model is shown that message.

        With both dropped, it reads the same on every tool set, wherever the class is defined.
        """
        for name in _tool_names(cls):
            tool = getattr(cls, name)
            tool.__qualname__, tool.__module__ = name, None

    def __init__(self, *, tier: str | int | None = None, **options: Any) -> None:
        """The keywords are the fields of `Options`."""
        self._options = with_digest(Options(**options))
        self._tier = None if tier is None else parse_tier(tier)
        self._playing: Engine | None = None
        if self._tier or self.variant:
            self._check_fit(self._tier or "T0", self._options)

    def reset(self, seed: int | None = None, tier: str | int | None = None, **row: Any) -> str:
        """Start an episode and return its instruction. A row's options override the constructor's.

        A row's `rival_edit` takes the place of a tier's scripted writes.
        """
        overrides = {name: row[name] for name in _PER_ROW if row.get(name) is not None}
        options = self._options
        if overrides:
            options = replace(options, **overrides)
            if (options.documents, options.all_documents) != (self._options.documents, self._options.all_documents):
                options = with_digest(replace(options, documents_digest=None))
        seed = secrets.choice(SPLITS["train"]) if seed is None else seed
        episode = make_episode(seed, self._tier if tier is None else tier, options)
        if edit := row.get("rival_edit"):
            episode = replace(episode, schedule=(edit,))
        if overrides and (ignored := overrides.keys() & options.variations.keys() - episode.options.variations.keys()):
            raise ValueError(f"{min(ignored)} does not apply to {episode.tier}")
        self._check_fit(episode.tier, options)
        self._playing = TASKS[episode.tier].game(episode, MemoryStore(f"store {episode.seed}"))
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

    def _play(self, tool: str, *arguments: object) -> str:
        """Spend a call on the game's method of that name."""
        return self._engine.call(tool, getattr(self._engine, tool), *arguments)

    def _check_fit(self, tier: str, options: Options) -> None:
        task = TASKS[tier]
        options = task.applicable(options)
        if task.tools:
            fits = isinstance(self, task.tools) and self.variant == cast(type[ToolSet], task.tools).variant
        else:
            fits = self.variant == (options.dialect, options.hints)
        if not fits:
            wording = f" with dialect={options.dialect} and hints={options.hints}" if task.takes_variations else ""
            raise ValueError(
                f"{tier}{wording} has other tools than {type(self).__name__}: use make_env(tier, **options)"
            )

    def submit(self) -> str:
        """Finish the task."""
        return self._play("submit")


def tools_of(env: object) -> dict[str, Callable[..., str]]:
    """An environment's tools by name, chosen and ordered as TRL does it."""
    return {name: getattr(env, name) for name in _tool_names(type(env))}


def _tool_names(kind: type) -> list[str]:
    methods = inspect.getmembers(kind, inspect.isfunction)
    return [name for name, _ in methods if name[0] != "_" and name not in ("reset", "get_reward")]


def opening_messages(instruction: str = "", env: ToolSet | None = None) -> list[dict[str, Any]]:
    """The prompt for `env`, by default for `SharedDocument`.

    In a dataset row leave `instruction` empty, since TRL appends the text that `reset` returns.
    """
    system = env.system_prompt if env else SYSTEM_PROMPT
    return [{"role": "system", "content": system}, {"role": "user", "content": instruction}]
