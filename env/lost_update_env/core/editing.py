"""The edit style: the agent replaces a piece of the file's text, and there is no token."""

import json
from contextlib import suppress

from ..calls import Result
from ..edits import Edit
from ..generate.episodes import Episode
from ..state.content import Refusal, clean_text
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

        def is_earnest() -> bool:
            with suppress(Refusal):
                version = self._existing(uri)
                return self._is_earnest(
                    self.episode.format.parse(self._replaced(version, old, new)), Condition(version.revision)
                )
            return False

        if uri == self.episode.uri:
            self._let_rival_move(Attempt("update", True, is_earnest))
        version = self._existing(uri)
        try:
            text = self._replaced(version, old, new)
        except Refusal as refusal:
            if self.episode.options.conflict_detail == "value":
                refusal.result["content"] = self.show(uri)["content"]
            raise
        self._remember(self.commit(uri, self.episode.format.parse(text), Condition(version.revision)), text)
        return {}

    def change(self, uri: object, content: object = UNUSED, revision: object = UNUSED, absent: bool = False) -> Result:
        committed = super().change(uri, content, revision, absent)
        if isinstance(content, str):
            self._remember(committed["revision"], content)
        return {}

    def land(self, edit: Edit, uri: str | None = None) -> None:
        before = self._store.get(self.episode.uri)
        super().land(edit, uri)
        if before:
            self._remember(self.history.commits[-1].revision, self.episode.format.apply(self._content(before), edit))

    def _remember(self, revision: str, text: str) -> None:
        self._texts[revision] = clean_text(text)

    def _content(self, version: Version) -> str:
        return self._texts.get(version.revision) or json.dumps(version.document, indent=2, ensure_ascii=False) + "\n"

    def _replaced(self, version: Version, old: str, new: str) -> str:
        text = self._content(version)
        if (start := text.find(old)) < 0:
            raise Refusal(412, "no_match")
        if text.find(old, start + 1) >= 0:
            raise Refusal(409, "several_matches")
        return text[:start] + new + text[start + len(old) :]
