"""One episode in play: the store, the rival, the clock and the commit log."""

from collections.abc import Callable, MutableSequence
from typing import Any

from ..calls import Exchange, Result
from ..edits import Edit, force_all
from ..generate.episodes import Episode
from ..state.content import Refusal, as_result, compact
from ..state.leaves import Document, differing, dotted, leaves, same
from ..state.store import Condition, Store, Version
from .gaps import Gaps
from .grading import Grade, grade
from .history import Commit, History
from .rivals import Attempt, Rival

UNUSED: Any = object()


class Engine:
    def __init__(self, episode: Episode, store: Store, rival: Rival) -> None:
        self.episode = episode
        self.history = History()
        self.exchanges: MutableSequence[Exchange] = []
        self.seen = 0
        """How many commits the log held when the agent last saw the document."""
        self.overtaken: dict[str, Document] = {}
        """The versions, by revision, that would be current if the rival had not written in a gap."""
        self.translate: Callable[[str, Result], Result] | None = None
        """Puts a tool's result into a dialect."""
        self.numbered = False
        """Whether the dialect shows revisions as numbers."""
        self.verbatim = False
        """In the edit style: whether a file takes any text and keeps it as it is, as a real one does."""
        self.last_reads: dict[str, str] = {}
        """For a tool that remembers them: by URI, the revision that it last showed or wrote."""
        self._store = store
        self._rival = rival
        self._tool = ""
        self._last_read = 0
        self._up_to_date = False
        self._gaps = Gaps(episode.seed, episode.options.budget)
        self._untested_gap_writes = 0
        """Those since the agent last tried to write."""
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

    @property
    def met(self) -> bool:
        """Whether the agent got as far as the conflict or the hazard."""
        commits = [*self.history.commits, *(commit for _, commit in self.history.other_commits)]
        return sum(commit.rival_edit is not None for commit in commits) > self._untested_gap_writes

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
        result = self.spend(tool, action, *arguments)
        self.exchanges.append(Exchange(tool, arguments, result))
        if self.translate:
            result = self.translate(tool, result)
        steps_left = self.episode.options.budget - len(self.history.calls)
        if steps_left == 0:
            result["episode_over"] = True
        elif not self.history.submitted:
            result["steps_left"] = steps_left
        return as_result(result)

    def spend(self, tool: str, action: Callable[..., Result], *arguments: Any) -> Result:
        """The same, for a tool that words its own result."""
        if self.over:
            return Refusal(410, "episode_done").result
        calls = self.history.calls
        calls.append((tool, 200))
        self._tool, self._grade = tool, None
        try:
            self.tick()
            return {"ok": True, **action(*arguments)}
        except Refusal as refusal:
            calls[-1] = (calls[-1][0], refusal.result["status"])
            return refusal.result
        except Exception as fault:
            self._fault = fault
            raise

    def close(self) -> None:
        """Give back whatever the episode holds outside this process. It can still be graded."""

    def revision_of(self, uri: str) -> str:
        """Empty if there is no such document. Neither this nor `text_of` counts as a read."""
        return current.revision if (current := self._store.get(uri)) else ""

    def text_of(self, uri: str) -> str:
        return self._content(self._existing(uri))

    def tick(self) -> None:
        """What happens by itself, just ahead of a call."""
        if self.episode.background and (edit := self.episode.background.get(self.now)):
            self.land(edit)

    def stat(self, uri: object) -> Result:
        self.gap(uri)
        version = self._existing(uri)
        return {"revision": version.revision, "size": len(self.episode.format.render(version.document))}

    def read(self, uri: object) -> Result:
        self.gap(uri)
        result = self.show(uri)
        if uri == self.episode.uri:
            self._last_read = self.seen
        return result

    def mark_read(self, commits: int) -> None:
        """For a game with reads of its own: the agent has read the document as that many commits left it."""
        self.seen = self._last_read = commits
        self._up_to_date = commits == len(self.history.commits)

    def show(self, uri: object) -> Result:
        """Content and revision, as a read or a conflict gives them."""
        version = self._existing(uri)
        if uri == self.episode.uri:
            self.seen, self._up_to_date = len(self.history.commits), True
        return {"content": self._content(version), "revision": version.revision}

    def _content(self, version: Version) -> str:
        return self.episode.format.render(version.document)

    def gap(self, uri: object) -> None:
        """The agent is about to be given a revision. If its copy is still current, the rival may write first."""
        if self._up_to_date and uri == self.episode.uri:
            current = self._store.get(self.episode.uri)
            if current and self._gaps.takes_next(self.now) and (edit := self.spare_edit()):
                overtaken = self.overtaken | {current.revision: current.document}
                self.land(edit)
                self.overtaken = overtaken
                self._untested_gap_writes += 1

    def spare_edit(self) -> Edit | None:
        """What the rival writes in a gap."""
        return self._rival.spare_edit()

    def change(self, uri: object, content: object = UNUSED, revision: object = UNUSED, absent: bool = False) -> Result:
        """Every kind of write. With no content it deletes, and with no revision or `absent` it is unconditional."""
        kind = self._kind(content is UNUSED, absent, revision is not UNUSED)
        self.history.calls[-1] = (kind, 200)
        uri = text_argument("uri", uri)
        shared = uri == self.episode.uri
        try:
            document = None if content is UNUSED else self._parsed(content)
            revision = str(revision) if self.numbered and type(revision) is int else revision
            condition = Condition(None if revision is UNUSED else text_argument("expected_revision", revision), absent)
        except Refusal:
            if shared:
                self._let_rival_move(Attempt(kind, False, lambda: False))
            raise
        racing = shared and self._is_racing(document, condition)
        if shared:
            self._let_rival_move(Attempt(kind, True, lambda: self._is_earnest(document, condition)))
            if self._up_to_date and condition.revision is not None and condition.refusal(self._store.get(uri)):
                self.gap(uri)  # the refusal gives the current revision, as `stat` does
        try:
            committed = self.commit(uri, document, condition)
        except Refusal:
            self._gaps.lost_races += racing
            raise
        return {} if document is None else {"revision": committed}

    def commit(self, uri: str, document: Document | None, condition: Condition) -> str:
        """Write for the agent. Returns the new revision."""
        if uri == self.episode.uri:
            self._untested_gap_writes = 0
        try:
            revision = self._store.commit(uri, document, condition)
        except Refusal as refusal:
            if refusal.result["status"] == 412:
                self._detail_conflict(refusal.result, uri, condition.revision)
            raise
        self._log(uri, self._own_commit(revision, document, condition))
        return revision

    def kind_of(self, document: Document | None, condition: Condition) -> str:
        """`update`, `write`, `create` or `delete`: what a commit does, whichever tool makes it."""
        return self._kind(document is None, condition.absent, condition.revision is not None)

    def land(self, edit: Edit, uri: str | None = None) -> None:
        """Write for the rival, by default to the shared document. It skips one that is deleted."""
        uri = uri or self.episode.uri
        if current := self._store.get(uri):
            document = edit.forced(current.document)
            revision = self._store.commit(uri, document, Condition(current.revision))
            self._log(uri, Commit(self.now, "update", revision, document, self.seen, edit))

    def submit(self) -> Result:
        self.history.submitted = True
        return {"done": True, **self.grade().score._asdict()}

    def decline(self, reason: object) -> Result:
        text_argument("reason", reason)
        self.history.declined = True
        return self.submit()

    def _parsed(self, content: object) -> Document:
        return self.episode.format.parse(content)

    def _judge(self) -> Grade:
        return grade(self.episode, self.history)

    def _kind(self, deletes: bool, creates: bool, conditional: bool) -> str:
        return "delete" if deletes else "create" if creates else "update" if conditional else "write"

    def _own_commit(self, revision: str, document: Document | None, condition: Condition) -> Commit:
        kind = self.kind_of(document, condition)
        return Commit(self.now, self._tool, revision, document or {}, self.seen, None, kind, self._last_read)

    def _log(self, uri: str, commit: Commit) -> None:
        if uri == self.episode.uri:
            self.history.commits.append(commit)
            self._up_to_date, self.overtaken = not commit.rival_edit, {}
        elif uri in self.episode.others:
            self.history.other_commits.append((uri, commit))

    def _detail_conflict(self, result: Result, uri: str, expected: str | None) -> None:
        match self.episode.options.conflict_detail:
            case "none":
                del result["current_revision"]
            case "value":
                result["content"] = self.show(uri)["content"]
            case "fields":
                versions = {commit.revision: commit.document for commit in self.history.commits}
                versions[self._first_revision] = self.episode.document
                if uri == self.episode.uri and expected in versions:
                    sides = (leaves(self.episode.format.values(each)) for each in (versions[expected], self.document))
                    result["changed_fields"] = sorted(map(dotted, differing(*sides)))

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

    def _is_racing(self, document: Document | None, condition: Condition) -> bool:
        """Whether only the rival can make this attempt fail, by moving now or by having taken a gap."""
        if condition.revision in self.overtaken:
            return self._is_earnest(document, condition)
        current = self._store.get(self.episode.uri)
        return current is not None and current.revision == condition.revision

    def _is_earnest(self, document: Document | None, condition: Condition) -> bool:
        if base := self.overtaken.get(condition.revision or ""):
            # It will be refused. The real edit counts, so that a gap costs a careful agent no further attempt.
            return same(document or {}, force_all(self.episode.intent, base))
        current = self._store.get(self.episode.uri)
        if condition.refusal(current):
            return False
        if current and document != current.document and document == force_all(self.episode.intent, current.document):
            return True  # the usual case, without the cost of grading it
        commits = [*self.history.commits, self._own_commit("", document, condition)]
        harmful = len(commits) - 1 in grade(self.episode, History(commits)).clobbers
        return not harmful and self._would_change(document, condition)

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
