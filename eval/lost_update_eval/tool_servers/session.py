"""One episode's own folder and its own process of a tool server."""

import re
from contextlib import ExitStack, closing, suppress
from typing import Any

from lost_update_env.schemas import SchemaCheck
from lost_update_env.terminal import say
from lost_update_runtime.messages import each_string

from ..environment_keys import without_keys
from ..workspace.folder import Workspace
from ..workspace.process import NotStarted
from .client import Answer, Client, ServerFailed

SHOWN_CHARACTERS = 500


class Launcher:
    def __init__(self, words: list[str], timeout: float) -> None:
        self.words, self._timeout = words, timeout
        self._said: set[str] = set()

    def client(self, workspace: Workspace, stack: ExitStack) -> Client:
        try:
            process = stack.enter_context(closing(workspace.start(self.words, self._timeout, piped=True)))
            return Client(process, self._timeout, self._on_noise)
        except NotStarted as error:
            raise ServerFailed(str(error)) from None
        except ServerFailed:
            process.close()
            output = process.last_output[-SHOWN_CHARACTERS:].strip()
            raise ServerFailed("the tool server did not start", output) from None

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            say(text)

    def _on_noise(self) -> None:
        self.say_once("The tool server writes lines that are no messages to its standard output. They are passed over.")


class Session:
    def __init__(self, launcher: Launcher, shown: str, file: str, text: str) -> None:
        """The agent sees `shown` in the place of the real folder, so that a seed has the same tokens on every run."""
        self._stack, self._launcher, self._shown, self._text = ExitStack(), launcher, shown, text
        self.workspace = self._stack.enter_context(closing(Workspace(file, text)))
        self.close = self._stack.close
        self.fault: str | None = None
        self._client: Client | None = None

    def call(self, name: str, schema: SchemaCheck, arguments: dict[str, Any]) -> Answer:
        try:
            answer = self.started().call(name, each_string(self._real, arguments))
        except ServerFailed as error:
            self.fault = error.args[0]
            return Answer("", failed=True, malformed=True)
        self.fault = self.workspace.overflow(now=True)
        text = without_keys(answer.text.replace(str(self.workspace.folder), self._shown), self._text)
        with suppress(Exception):  # a schema that cannot be used fits all
            answer = answer._replace(malformed=answer.malformed or bool(answer.failed and schema.misfit(arguments)))
        return answer._replace(text=text)

    def started(self) -> Client:
        self._client = self._client or self._launcher.client(self.workspace, self._stack)
        return self._client

    def _real(self, text: str) -> str:
        """With the real folder wherever the shown one stands, as in a shell command."""
        return re.sub(rf"(?<![\w.-]){self._shown}(?![\w-])", lambda _: str(self.workspace.folder), text)
