"""The default tool set, in the shape that TRL's `environment_factory` expects."""

import inspect
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .engine import UNUSED, Engine
from .episodes import Episode, make_episode
from .grading import Grade
from .history import History
from .options import Options
from .rivals import RIVALS
from .splits import SPLITS
from .store import MemoryStore
from .tiers import parse_tier

SYSTEM_PROMPT = "You edit JSON documents with tools. Others may write to them at any time. `write` is unconditional."


class SharedDocument:
    """One JSON document, shared with a rival.

    TRL makes a tool of every public method but `reset` and `get_reward`, and puts its docstring in the prompt.
    So everything else here is a property, and each word of those docstrings costs time in every rollout.
    """

    def __init__(
        self,
        *,
        rules: str = "classic",
        size: str = "standard",
        unseen: bool = False,
        budget: int = 16,
        tier: str | int | None = None,
    ) -> None:
        self._options = Options(rules, size, unseen, budget)
        self._tier = None if tier is None else parse_tier(tier)
        self._playing: Engine | None = None

    def reset(self, seed: int | None = None, tier: str | int | None = None, **row: Any) -> str:
        """Start an episode and return its instruction. A row's options override the constructor's."""
        overrides = {name: row[name] for name in vars(self._options) if row.get(name) is not None}
        options = replace(self._options, **overrides) if overrides else self._options
        seed = secrets.choice(SPLITS["train"]) if seed is None else seed
        episode = make_episode(seed, self._tier if tier is None else tier, options)
        self._playing = Engine(episode, MemoryStore(f"store {episode.seed}"), RIVALS[options.rules](episode))
        return episode.instruction

    def get_reward(self) -> float:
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
    def _engine(self) -> Engine:
        if self._playing is None:
            raise RuntimeError("call reset() to start an episode first")
        return self._playing

    def stat(self, uri: str) -> str:
        """Get revision and size.

        Args:
            uri: Address.
        """
        return self._engine.call("stat", self._engine.stat, uri)

    def read(self, uri: str) -> str:
        """Get content and revision.

        Args:
            uri: Address.
        """
        return self._engine.call("read", self._engine.read, uri)

    def update(self, uri: str, content: str, expected_revision: str) -> str:
        """Replace a document if its revision matches.

        Args:
            uri: Address.
            content: Whole JSON text.
            expected_revision: Revision.
        """
        return self._engine.call("update", self._engine.change, uri, content, expected_revision)

    def create(self, uri: str, content: str) -> str:
        """Make a new document.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return self._engine.call("create", self._engine.change, uri, content, UNUSED, True)

    def delete(self, uri: str, expected_revision: str) -> str:
        """Remove a document if its revision matches.

        Args:
            uri: Address.
            expected_revision: Revision.
        """
        return self._engine.call("delete", self._engine.change, uri, UNUSED, expected_revision)

    def write(self, uri: str, content: str) -> str:
        """Replace a document unconditionally.

        Args:
            uri: Address.
            content: Whole JSON text.
        """
        return self._engine.call("write", self._engine.change, uri, content)

    def submit(self) -> str:
        """Finish the task."""
        return self._engine.call("submit", self._engine.submit)


def make_env(tier: str | int | None = None, **options: Any) -> SharedDocument:
    """The environment that plays `tier`."""
    return SharedDocument(tier=tier, **options)


def tools_of(env: object) -> dict[str, Callable[..., str]]:
    """An environment's tools by name, chosen and ordered as TRL does it."""
    methods = inspect.getmembers(type(env), inspect.isfunction)
    return {name: getattr(env, name) for name, _ in methods if name[0] != "_" and name not in ("reset", "get_reward")}


def opening_messages(instruction: str = "") -> list[dict[str, Any]]:
    """The prompt. In a dataset row leave `instruction` empty, since TRL appends the text that `reset` returns."""
    return [{"role": "system", "content": SYSTEM_PROMPT}, {"role": "user", "content": instruction}]
