"""An episode whose document is a real file, which a tool server changes and the rival writes directly."""

from collections.abc import Callable
from pathlib import Path

from lost_update_env import Episode, Refusal
from lost_update_env.calls import Result
from lost_update_env.core.editing import EditEngine
from lost_update_env.core.rivals import Rival
from lost_update_env.edits import Edit
from lost_update_env.state.content import MAX_BYTES, clean_text
from lost_update_env.state.store import Condition, MemoryStore

INVALID_PARAMS = "MCP error -32602"
"""How a server words arguments that its schema refuses. That is a malformed call, and no conflict."""


class FileGame(EditEngine):
    """The file is read after every call, and a change to it is the agent's commit.

    Nobody knows beforehand what a call will do. So the rival lands its next edit ahead of any that may write.
    """

    def __init__(self, episode: Episode, file: Path) -> None:
        super().__init__(episode, MemoryStore(f"store {episode.seed}"), Rival())
        self.translate = lambda tool, result: {
            key: value for key, value in result.items() if key not in ("status", "error")
        }
        self._file, self._planned = file, list(episode.schedule)
        self._text: str | None = None
        self._broken = False
        """Whether the agent has left something that the rival cannot edit."""
        self._save()

    def through_server(self, call: Callable[[], tuple[bool, str]], may_write: bool, texts: list[str]) -> Result:
        """`texts` are the call's arguments. If one of them is the whole new file, the call was a plain `write`."""
        raced = bool(may_write and self._planned and self.now > 1 and not self._broken)
        if raced:
            self.land(self._planned.pop(0))
        worked, answer = call()
        text = self._read()
        if text != self._text:
            self._commit_file(text, whole=text is None or clean_text(text) in map(clean_text, texts))
        elif worked and text and text.strip() in answer:
            self.mark_read(len(self.history.commits))
        if not worked:
            raise Refusal(412 if raced and INVALID_PARAMS not in answer else 400, "", content=answer)
        return {"content": answer}

    def land(self, edit: Edit, uri: str | None = None) -> None:
        if not self._broken:
            super().land(edit, uri)
            self._save()

    def _commit_file(self, text: str | None, whole: bool) -> None:
        self._text, self._broken = text, False
        try:
            document = self.episode.format.parse(text and text.removeprefix("\ufeff"))
        except Refusal:  # it is gone, too large, or no JSON any more
            document, self._broken = {}, True
        uri = self.episode.uri
        self.history.calls[-1] = ("write" if whole else "update", 200)
        revision = self.commit(uri, document, Condition(None if whole else self._existing(uri).revision))
        self._remember(revision, text or "")

    def _save(self) -> None:
        self._text = self._content(self._existing(self.episode.uri))
        self._file.unlink(missing_ok=True)  # the agent may have put a link in its place
        self._file.write_text(self._text, encoding="utf-8")

    def _read(self) -> str | None:
        try:
            with self._file.open(encoding="utf-8", errors="replace") as stream:
                return stream.read(MAX_BYTES + 1)
        except OSError:
            return None
