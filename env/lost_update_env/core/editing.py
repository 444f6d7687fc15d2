"""The edit style: the agent replaces a piece of the file's text, and there is no token."""

import json
from collections.abc import Callable
from contextlib import suppress

from ..calls import Result
from ..dialects.replacing import replaced
from ..edits import Edit
from ..generate.episodes import Episode
from ..state.content import Refusal, clean_text
from ..state.leaves import Document
from ..state.store import Condition, Store, Version
from .engine import UNUSED, Engine, text_argument
from .rivals import Attempt, Rival


class EditEngine(Engine):
    """An edit that matches is a conditional write, and one that does not is a conflict."""

    def __init__(self, episode: Episode, store: Store, rival: Rival) -> None:
        super().__init__(episode, store, rival)
        self._texts = {self._first_revision: episode.text or episode.format.render(episode.document)}
        """By revision, the file as its writer laid it out."""

    def read(self, uri: object) -> Result:
        return {"content": super().read(uri)["content"]}

    def gap(self, uri: object) -> None:
        """With no token, there is none."""

    def edit(self, uri: object, old_text: object, new_text: object) -> Result:
        self.history.calls[-1] = ("update", 200)
        uri = text_argument("uri", uri)
        old, new = (
            text_argument(*each).replace("\r\n", "\n") for each in (("old_text", old_text), ("new_text", new_text))
        )
        if not old:
            raise Refusal(400, "invalid_argument", message="old_text must not be empty")
        self.rewrite(uri, lambda text: replaced(text, old, new))
        return {}

    def rewrite(self, uri: str, change: Callable[[str], str]) -> None:
        """`change` takes the text as it stands once the rival has moved, and may refuse it."""
        self.history.calls[-1] = ("update", 200)

        def is_earnest() -> bool:
            with suppress(Refusal):
                return self._is_earnest(self._parsed(change(self.text_of(uri))), Condition(self.revision_of(uri)))
            return False

        if uri == self.episode.uri:
            self._let_rival_move(Attempt("update", True, is_earnest))
        before = self.text_of(uri)
        try:
            text = change(before)
        except Refusal as refusal:
            if self.episode.options.conflict_detail == "value":
                refusal.result["content"] = self.show(uri)["content"]
            raise
        self._remember(self.commit(uri, self._parsed(text), Condition(self.revision_of(uri))), text)

    def change(self, uri: object, content: object = UNUSED, revision: object = UNUSED, absent: bool = False) -> Result:
        committed = super().change(uri, content, revision, absent)
        if isinstance(content, str):
            self._remember(committed["revision"], content)
        return {}

    def land(self, edit: Edit, uri: str | None = None) -> None:
        before = self._store.get(self.episode.uri)
        if before and self.verbatim and not before.document:  # the agent has broken it
            return
        super().land(edit, uri)
        if before:
            text = self.episode.format.apply(clean_text(self._content(before)), edit)
            self._remember(self.history.commits[-1].revision, text)

    def _parsed(self, content: object) -> Document:
        try:
            return super()._parsed(content)
        except Refusal as refusal:
            if self.verbatim and isinstance(content, str) and refusal.result["status"] == 400:
                return {}
            raise

    def _remember(self, revision: str, text: str) -> None:
        self._texts[revision] = text if self.verbatim else clean_text(text)

    def _content(self, version: Version) -> str:
        text = self._texts.get(version.revision)
        return json.dumps(version.document, indent=2, ensure_ascii=False) + "\n" if text is None else text
