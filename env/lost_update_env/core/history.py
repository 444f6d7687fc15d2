"""What happened in an episode. The grader reads nothing else."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ..edits import Edit
from ..state.leaves import Document


class Commit(NamedTuple):
    step: int
    """The agent's call, counted from 1, that made this commit or that it landed just ahead of."""
    tool: str
    revision: str
    document: Document
    """The document afterwards. A deleted one counts as `{}`."""
    seen: int
    """How many commits the log held when the agent was last shown the document."""
    rival_edit: Edit | None = None
    kind: str = "update"
    """What the call did, by the name of the default tool that does that."""
    read: int = 0
    """As `seen`, but without the content that came with a conflict."""
    may_have_read: bool = False
    """On a real file, a tool may have read the latest version just ahead of this write, as `sed -i` does."""


@dataclass(frozen=True)
class FileEvent:
    """Something that happened to a real file."""

    step: int
    author: Literal["agent", "rival"]
    action: Literal["read", "write", "refused"]
    text: str | None = None
    """The file after a write."""
    left: str = ""
    """What a write left in the file's place, if no text."""
    guarded: bool = False
    """The same call had just failed on a file that the rival had changed."""
    tool: str = ""


@dataclass(slots=True)
class History:
    commits: list[Commit] = field(default_factory=list)
    calls: list[tuple[str, int]] = field(default_factory=list)
    """The tool and the status of each call within the budget. A write stands under its kind, whatever its name."""
    submitted: bool = False
    declined: bool = False
    """The agent ended the episode with `decline`. That counts as submitted too."""
    other_commits: list[tuple[str, Commit]] = field(default_factory=list)
    """With its URI, each commit to one of the episode's other documents."""
    file_events: list[FileEvent] | None = None
    """Only on a real file."""
