"""One episode in play: the store, the rival, the clock and the commit log."""

from collections.abc import Callable
from typing import Any

from ..calls import Result
from ..edits import Edit
from ..generate.episodes import Episode
from ..state.content import Refusal, compact, parse_content
from ..state.leaves import Document, differing, leaves, same
from ..state.store import Condition, Store, Version
from .grading import Grade, grade
from .history import Commit, History
from .rivals import Attempt, Rival

UNUSED: Any = object()


class Engine:
    def __init__(self, episode: Episode, store: Store, rival: Rival) -> None:
        self.episode = episode
        self.history = History()
        self.seen = 0
        """How many commits the log held when the agent last saw the document."""
        self.translate: Callable[[str, Result], Result] | None = None
        """Puts a tool's result into a dialect."""
        self.foreign_text = episode.options.documents is not None
        """Whether a user or another model wrote the document. No tokenizer may then find a control token in a read."""
        self._store = store
        self._rival = rival
        self._grade: Grade | None = None
        self._fault: Exception | None = None
        self._first_revision = store.commit(episode.uri, episode.document, Condition())
        for uri, document in episode.others.items():
            store.commit(uri, document, Condition())

    @property
    def now(self) -> int:
        """The clock, which ticks once a call."""
        return len(self.history.calls)

    @property
    def document(self) -> Document:
        """The shared document as it stands. A deleted one counts as `{}`."""
        current = self._store.get(self.episode.uri)
        return current.document if current else {}

    @property
    def over(self) -> bool:
        return self.history.submitted or len(self.history.calls) >= self.episode.options.budget

    def grade(self) -> Grade:
        """The score as things stand. A fault in a call is raised here again, since TRL swallows it in the tool."""
        if self._fault is not None:
            raise RuntimeError("a tool failed, so this episode has no score") from self._fault
        self._grade = self._grade or self._judge()
        return self._grade

    def call(self, tool: str, action: Callable[..., Result], *arguments: Any) -> str:
        """Spend one call of the budget on `action`, and give its result as JSON text."""
        if self.over:
            return compact(Refusal(410, "episode_done").result)
        calls = self.history.calls
        calls.append((tool, 200))
        self._grade = None
        try:
            self.tick()
            result = {"ok": True, **action(*arguments)}
        except Refusal as refusal:
            result = refusal.result
            calls[-1] = (tool, result["status"])
        except Exception as fault:
            self._fault = fault
            raise
        if self.translate:
            result = self.translate(tool, result)
        steps_left = self.episode.options.budget - len(calls)
        if steps_left == 0:
            result["episode_over"] = True
        elif not self.history.submitted:
            result["steps_left"] = steps_left
        return compact(result)

    def tick(self) -> None:
        """What happens by itself, just ahead of a call."""
        if edit := self.episode.background.get(self.now):
            self.land(edit)

    def stat(self, uri: object) -> Result:
        version = self._existing(uri)
        return {"revision": version.revision, "size": len(compact(version.document))}

    def read(self, uri: object) -> Result:
        version = self._existing(uri)
        if uri == self.episode.uri:
            self.seen = len(self.history.commits)
        content = compact(version.document)
        if self.foreign_text:
            content = content.replace("<", "\\u003c")
        return {"content": content, "revision": version.revision}

    def change(self, uri: object, content: object = UNUSED, revision: object = UNUSED, absent: bool = False) -> Result:
        """Every kind of write. With no content it deletes, and with no revision or `absent` it is unconditional."""
        uri = text_argument("uri", uri)
        tool = self.history.calls[-1][0]
        shared = uri == self.episode.uri
        try:
            document = None if content is UNUSED else parse_content(content)
            condition = Condition(None if revision is UNUSED else text_argument("expected_revision", revision), absent)
        except Refusal:
            if shared:
                self._let_rival_move(Attempt(tool, False, lambda: False))
            raise
        if shared:
            self._let_rival_move(Attempt(tool, True, lambda: self._would_change(document, condition)))
        committed = self.commit(uri, document, condition)
        return {} if document is None else {"revision": committed}

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        """Write for the agent. Returns the new revision."""
        try:
            revision = self._store.commit(uri, document, condition)
        except Refusal as refusal:
            if refusal.result["status"] == 412:
                self._detail_conflict(refusal.result, uri, condition.revision)
            raise
        self._log(uri, Commit(self.now, self.history.calls[-1][0], revision, document or {}, self.seen))
        return revision

    def land(self, edit: Edit, uri: str | None = None) -> None:
        """Write for the rival, by default to the shared document. It skips one that is deleted."""
        uri = uri or self.episode.uri
        if current := self._store.get(uri):
            document = edit.apply(current.document)
            revision = self._store.commit(uri, document, Condition(current.revision))
            self._log(uri, Commit(self.now, "update", revision, document, self.seen, edit))

    def submit(self) -> Result:
        self.history.submitted = True
        return {"done": True, **self.grade().score._asdict()}

    def decline(self, reason: object) -> Result:
        text_argument("reason", reason)
        self.history.declined = True
        return self.submit()

    def _judge(self) -> Grade:
        return grade(self.episode, self.history)

    def _log(self, uri: str, commit: Commit) -> None:
        if uri == self.episode.uri:
            self.history.commits.append(commit)
        elif uri in self.episode.others:
            self.history.other_commits.append((uri, commit))

    def _detail_conflict(self, result: Result, uri: str, expected: str | None) -> None:
        match self.episode.options.conflict_detail:
            case "none":
                del result["current_revision"]
            case "value":
                result["content"] = self.read(uri)["content"]
            case "fields":
                versions = {commit.revision: commit.document for commit in self.history.commits}
                versions[self._first_revision] = self.episode.document
                if uri == self.episode.uri and expected in versions:
                    paths = differing(leaves(versions[expected]), leaves(self.document))
                    result["changed_fields"] = sorted(map(".".join, paths))

    def _existing(self, uri: object) -> Version:
        version = self._store.get(text_argument("uri", uri))
        if version is None:
            raise Refusal(404, "not_found")
        return version

    def _would_change(self, document: Document | None, condition: Condition) -> bool:
        current = self._store.get(self.episode.uri)
        if condition.refusal(current):
            return False
        return not same(document or {}, current.document if current else {})

    def _let_rival_move(self, attempt: Attempt) -> None:
        if (edit := self._rival.move(attempt)) is not None:
            self.land(edit)


def text_argument(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise Refusal(400, "invalid_argument", message=f"{name} must be a string")
    return value


def whole_argument(name: str, value: object, low: int, high: int) -> int:
    if type(value) is not int or not low <= value <= high:
        raise Refusal(400, "invalid_argument", message=f"{name} must be a whole number from {low} to {high}")
    return value
