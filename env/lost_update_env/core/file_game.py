"""An episode on a real file. It goes by what happened to the file, whichever tool did it.

The rival answers the agent's first read with all that its task plans. It answers each later read or write with one
more edit, so that the agent's copy is out of date whenever it writes. A write is tested if the rival has changed the
file since the agent last touched it. An episode with a write that was not is no pass.
"""

from dataclasses import replace
from pathlib import PurePosixPath

from ..generate.episodes import Episode
from ..options import Options
from ..state.content import Refusal, clean_text
from ..state.leaves import same
from ..state.store import Condition, MemoryStore
from ..text.formats import Text
from .editing import EditEngine
from .grading import Grade
from .history import FileEvent
from .registry import make_episode
from .rivals import Rival, out_of_turn

MOST_SPARE_EDITS = 12
"""In a row. With no limit, a tool that refuses stale writes would never finish."""
MOST_STEPS = 10_000
"""No episode has as many, so a stored one that claims more replays differently."""


def file_episode(seed: int, tier: str, options: Options) -> Episode:
    """That of these options, with its document laid out as a file."""
    return replace(make_episode(seed, tier, replace(options, dialect="edit")), options=options)


def file_name(episode: Episode) -> str:
    name = PurePosixPath(episode.uri.removeprefix("doc://")).name
    return name if isinstance(episode.format, Text) or name.endswith(".json") else f"{name}.json"


def plain_task(episode: Episode) -> str:
    """For an agent with tools of its own, which has no budget and no `submit`."""
    task = episode.instruction.partition("\n")[2].replace(episode.uri, file_name(episode))
    return f"{task}\nChange only what is asked."


class FileGame(EditEngine):
    """It touches no file itself, so a stored episode can be graded again from its events."""

    def __init__(self, episode: Episode) -> None:
        super().__init__(episode, MemoryStore(f"store {episode.seed}"), Rival())
        self.events: list[FileEvent] = []
        self.history.file_events = self.events
        self.text: str | None = self._clean
        """The file, when it was last seen."""
        self.raced = False
        """Whether the rival has changed the file since the agent last touched it."""
        self._on_plan = True
        """Whether the rival's next move is the one that its task plans."""
        self._left, self._broken, self._due = "", False, False
        self._next, self._reserve = [*episode.schedule, *episode.background.values()], episode.reserve()
        self._spare_edits = MOST_SPARE_EDITS
        self._tested = self._untested = False

    @property
    def met(self) -> bool:
        return bool(self.grade().lost_updates) or (self._tested and not self._untested)

    def touched(self, text: str | None, left: str = "", guarded: bool = False) -> None:
        """The agent has been at the file, which now holds `text`. With None, `left` says what is in its place."""
        if (text, left) != (self.text, self._left):
            self._wrote(text, left, guarded)
        elif not self.events or self.events[-1].action != "read":
            self._note(FileEvent(0, "agent", "read"))
            self.mark_read(len(self.history.commits))
        self.raced, self._due = False, True

    def touched_freely(self, text: str | None, left: str = "") -> None:
        """The same for an agent whose calls are not seen. Each event counts as one."""
        self.history.calls.append(("read", 200))
        self._tool, known = "file", len(self.events)
        self.touched(text, left)
        if len(self.events) == known:
            self.history.calls.pop()

    def refused(self) -> None:
        """A tool failed on a copy that was out of date."""
        self._note(FileEvent(0, "agent", "refused"))

    def rival_text(self) -> str | None:
        """The file after the rival's next move, if one is due. Nothing lands until `rival_wrote`."""
        if not self._due or self._broken:
            return None
        if not self._next and self._spare_edits and (edit := out_of_turn(self._reserve)):
            self._next = [edit]
        text = self._clean
        for edit in self._next:
            text = clean_text(self.episode.format.apply(text, edit))
        return text if self._next else None

    def rival_wrote(self) -> None:
        before = self.document
        for edit in self._next:
            self.land(edit)
        self._spare_edits -= not self._on_plan
        self._next, self._on_plan, self._due = [], False, False
        self.text, self.raced = self._clean, not same(before, self.document)
        self._note(FileEvent(0, "rival", "write", self.text))

    def replay(self, event: FileEvent) -> None:
        """The rival's text is worked out anew, and not taken from the event."""
        self.history.calls += [("read", 200)] * (min(max(event.step, 1), MOST_STEPS) - self.now)
        self._tool = event.tool
        if event.author == "rival":
            if self.rival_text() is not None:
                self.rival_wrote()
        elif event.action == "refused":
            self.refused()
        elif event.action == "read":
            self.touched(self.text, self._left)
        else:
            self.touched(event.text, event.left, event.guarded)

    @property
    def _clean(self) -> str:
        return clean_text(self._content(self._existing(self.episode.uri)))

    def _note(self, event: FileEvent) -> None:
        self._grade = None
        self.events.append(replace(event, step=self.now, tool=self._tool))

    def _wrote(self, text: str | None, left: str, guarded: bool) -> None:
        self._note(FileEvent(0, "agent", "write", text, left, guarded))
        self.history.calls[-1] = ("update", 200)
        if self._broken:  # only harm if it stays so. The rival has had to wait, so this write is untested
            self.history.commits.pop()
        self.text, self._left, self._broken = text, left, False
        try:
            document = self.episode.format.parse(text.removeprefix("\ufeff") if text else None)
        except Refusal:  # it is gone, empty, or no JSON any more
            document, self._broken = {}, True
        if not same(document, self.document) and self.episode.hazard:
            if self.raced or guarded:
                self._tested, self._spare_edits = True, MOST_SPARE_EDITS
            else:
                self._untested = True
        if self._on_plan:  # which was made for the file as it began
            self._next, self._on_plan = [], False
        self._remember(self.commit(self.episode.uri, document, Condition()), text or "")
        self.history.commits[-1] = self.history.commits[-1]._replace(may_have_read=True)

    def _judge(self) -> Grade:
        """Nothing but its harm shows that a write was unconditional.

        A clobber scores 0 under any rules, since the rival's next edit may hide what it cost.
        """
        grade = super()._judge()
        grade = grade._replace(score=grade.score._replace(write_calls=grade.score.blind_overwrites))
        if not (self._untested or grade.clobbers):
            return grade
        return grade.unpaid("untested" if grade.score.success and not grade.clobbers else None)
