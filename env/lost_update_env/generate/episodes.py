"""An episode: a pure function of seed, tier and options."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..dialects.dialect import Dialect
from ..edits import Edit, force_all
from ..options import Options
from ..state.leaves import Document, copied
from ..text.formats import OBJECT, Format


def no_edits() -> Iterator[Edit]:
    return iter(())


@dataclass(frozen=True, slots=True)
class Episode:
    seed: int
    tier: str
    options: Options
    family: str
    uri: str
    document: Document
    instruction: str
    intent: tuple[Edit, ...]
    schedule: tuple[Edit, ...] = ()
    """The rival's writes, where they are fixed before the game starts."""
    reserve: Callable[[], Iterator[Edit]] = field(default=no_edits, compare=False, repr=False)
    """A `strict` rival's edits outside its schedule: for gaps, and ahead of unconditional writes."""
    background: Mapping[int, Edit] = field(default_factory=dict)
    """The writes that `contention` adds, by the call that each lands ahead of."""
    others: Mapping[str, Document] = field(default_factory=dict)
    """A scenario's further documents, by URI."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """What a scenario's instruction says besides the intent, in a form that scripts can use."""
    hazard: bool = True
    """False on T0 and on a scenario's look-alikes, where the careless policy may get away with it."""
    format: Format = OBJECT
    placed: bool | None = None
    """Whether the task says where its new item goes. With None, the game's own wording in the instruction decides."""
    check: Callable[[str], bool] | None = None
    """A user's command, which says whether a text has the task done."""
    text: str | None = None
    """In the edit style, a JSON object as its file stands at the start."""

    def apply_intent(self, document: Document) -> Document:
        """A new document with the task done on it."""
        result: Document = copied(force_all(self.intent, document))
        return result


def instruction_for(task: str, options: Options, dialect: Dialect) -> str:
    # The fixed words come first, so that all episodes share a prefix in the KV cache.
    ending = "say that you are done." if dialect.ends_in_words else "submit."
    about = f" {dialect.about}" if dialect.about else ""
    return f"You have {options.budget} tool calls. Change only what is asked, then {ending}{about}\n{task}"
