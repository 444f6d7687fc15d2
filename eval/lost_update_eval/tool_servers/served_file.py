"""An episode whose file a tool server changes. Its calls are known, so the rival writes between them."""

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from lost_update_env import Episode, Refusal
from lost_update_env.calls import Result
from lost_update_env.core.file_game import FileGame, file_name
from lost_update_env.schemas import SchemaCheck

from .client import Answer, ServerFailed
from .session import Launcher, Session

REFUSALS_SHOWN = 2
"""After so many of one tool, a refused call is made again, with and then without the rival's last write."""


class ServedFile(FileGame):
    def __init__(self, episode: Episode, launcher: Launcher) -> None:
        super().__init__(episode)
        self.translate = lambda tool, result: {
            key: value for key, value in result.items() if key not in ("status", "error")
        }
        self.fault: str | None = None
        """The server's. It ends the episode."""
        self._launcher = launcher

    @cached_property
    def session(self) -> Session:
        session = Session(self._launcher, self.episode.parameters["folder"], file_name(self.episode), self.text or "")
        weakref.finalize(self, session.close)
        with suppress(ServerFailed):  # the call then says so
            session.started()
        return session

    def close(self) -> None:
        if "session" in vars(self):
            self.session.close()

    def tick(self) -> None:
        """A server may read or write after it has answered."""
        if "session" in vars(self):
            self._look()

    def through_server(self, name: str, schema: SchemaCheck, arguments: dict[str, Any]) -> Result:
        try:
            return self._raced(partial(self.session.call, name, schema, arguments))
        finally:
            if fault := self.session.fault:
                self.fault, self.history.submitted = fault, True
                self._launcher.say_once(f"An episode has ended, since {fault}.")

    def _raced(self, call: Callable[[], Answer]) -> Result:
        self._look()
        workspace, file = self.session.workspace, self.session.workspace.file
        before, written_at, theirs = self.text or "", file.written_at, self.rival_text()
        has_written = theirs is not None and file.put(theirs)
        answer = call()
        touched = file.touched()

        def is_refused() -> bool:
            return has_written and answer.failed and not answer.malformed and workspace.contents().text == theirs

        # A tool that refuses every stale write would outlast the rival, and never be tested.
        if is_refused() and sum((e.action, e.tool) == ("refused", self._tool) for e in self.events) >= REFUSALS_SHOWN:
            answer = call()  # one that only asks to be called twice now overwrites
            touched |= file.touched()
            if is_refused() and file.put(before, written_at=written_at):
                without_rival = call()
                touched |= file.touched()
                if (contents := workspace.contents()).text != before:
                    self.touched(*contents, guarded=True)
                    return self._result(without_rival, stale=False)
                has_written = file.put(theirs or "")
        if has_written:
            self.rival_wrote()
        stale, text = self.raced, self.text
        self._look(touched)
        return self._result(answer, stale and self.text == text)

    def _look(self, touched: bool = False) -> None:
        touched, contents = self.session.workspace.file.touched() or touched, self.session.workspace.contents()
        if touched or contents.text != self.text:
            self.touched(*contents)

    def _result(self, answer: Answer, stale: bool) -> Result:
        if not answer.failed:
            return {"content": answer.text}
        if conflict := stale and not answer.malformed:
            self.refused()
        raise Refusal(412 if conflict else 400, "", content=answer.text)
