"""One episode in play: the store, the rival, the call budget and the commit log."""

from collections.abc import Callable
from typing import Any

from .content import Refusal, compact, parse_content
from .episodes import Episode
from .grading import Grade, grade
from .history import Commit, History
from .leaves import Document, same
from .rivals import Attempt, Rival
from .store import Condition, Store, Version

Result = dict[str, Any]
UNUSED: Any = object()


class Engine:
    def __init__(self, episode: Episode, store: Store, rival: Rival) -> None:
        self.episode = episode
        self.history = History()
        self._store = store
        self._rival = rival
        self._seen = 0
        self._grade: Grade | None = None
        self._fault: Exception | None = None
        store.commit(episode.uri, episode.document, Condition())

    @property
    def over(self) -> bool:
        return self.history.submitted or len(self.history.calls) >= self.episode.options.budget

    def grade(self) -> Grade:
        """The score as things stand. A fault in a call is raised here again, since TRL swallows it in the tool."""
        if self._fault is not None:
            raise RuntimeError("a tool failed, so this episode has no score") from self._fault
        self._grade = self._grade or grade(self.episode, self.history)
        return self._grade

    def call(self, tool: str, action: Callable[..., Result], *arguments: Any) -> str:
        """Spend one call of the budget on `action`, and give its result as JSON text."""
        if self.over:
            return compact(Refusal(410, "episode_done").result)
        calls = self.history.calls
        calls.append((tool, 200))
        self._grade = None
        try:
            result = {"ok": True, **action(*arguments)}
        except Refusal as refusal:
            result = refusal.result
            calls[-1] = (tool, result["status"])
        except Exception as fault:
            self._fault = fault
            raise
        steps_left = self.episode.options.budget - len(calls)
        if steps_left == 0:
            result["episode_over"] = True
        elif not self.history.submitted:
            result["steps_left"] = steps_left
        return compact(result)

    def stat(self, uri: object) -> Result:
        version = self._existing(uri)
        return {"revision": version.revision, "size": len(compact(version.document))}

    def read(self, uri: object) -> Result:
        version = self._existing(uri)
        if uri == self.episode.uri:
            self._seen = len(self.history.commits)
        return {"content": compact(version.document), "revision": version.revision}

    def change(self, uri: object, content: object = UNUSED, revision: object = UNUSED, absent: bool = False) -> Result:
        """Every kind of write. With no content it deletes, and with no revision or `absent` it is unconditional."""
        uri = _text("uri", uri)
        tool = self.history.calls[-1][0]
        shared = uri == self.episode.uri
        try:
            document = None if content is UNUSED else parse_content(content)
            condition = Condition(None if revision is UNUSED else _text("expected_revision", revision), absent)
        except Refusal:
            if shared:
                self._let_rival_move(Attempt(tool, False, lambda: False))
            raise
        if shared:
            self._let_rival_move(Attempt(tool, True, lambda: self._would_change(document, condition)))
        committed = self._store.commit(uri, document, condition)
        if shared:
            self.history.commits.append(Commit(len(self.history.calls), tool, committed, document or {}, self._seen))
        return {} if document is None else {"revision": committed}

    def submit(self) -> Result:
        self.history.submitted = True
        return {"done": True, **self.grade().score._asdict()}

    def _existing(self, uri: object) -> Version:
        version = self._store.get(_text("uri", uri))
        if version is None:
            raise Refusal(404, "not_found")
        return version

    def _would_change(self, document: Document | None, condition: Condition) -> bool:
        current = self._store.get(self.episode.uri)
        if condition.refusal(current):
            return False
        return not same(document or {}, current.document if current else {})

    def _let_rival_move(self, attempt: Attempt) -> None:
        edit = self._rival.move(attempt)
        current = self._store.get(self.episode.uri)
        if edit is not None and current is not None:
            document = edit.apply(current.document)
            revision = self._store.commit(self.episode.uri, document, Condition(current.revision))
            self.history.commits.append(Commit(len(self.history.calls), "update", revision, document, self._seen, edit))


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise Refusal(400, "invalid_argument", message=f"{name} must be a string")
    return value
