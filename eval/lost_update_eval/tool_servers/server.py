"""Starting an evaluation's episodes on a third party's MCP server. Each has its own folder and its own process."""

import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from jsonschema import Draft202012Validator, validators
from referencing import Registry

from lost_update_env import Options, SharedDocument
from lost_update_env.core.file_game import file_episode, file_name
from lost_update_env.errors import BadInput, suggestion
from lost_update_env.terminal import say
from lost_update_env.tools.shared_document import playing
from lost_update_env.tools.tool import Tool
from lost_update_env.tools.tool_set import offered
from lost_update_env.tools.wording import Offer
from lost_update_runtime.rollout import EpisodeKey, Rollout

from ..commands import command_words
from ..environment_keys import without_keys
from ..own_code import code_digest, command_files
from ..workspace.folder import Workspace, check_playable
from ..workspace.process import NotStarted
from .client import Client, ServerFailed
from .served_file import Answer, ServedFile

SHOWN_FOLDER = "/scratch"
"""What the agent sees in the place of the real folder, so that a seed has the same tokens on every run."""
SYSTEM_PROMPT = "You edit files with tools."
WARNING = " Others may write to them at any time."
SUBMIT = "submit"
SHOWN_CHARACTERS = 500


class ToolServer:
    def __init__(self, command: str, tools: Sequence[str] | None, timeout: float) -> None:
        self._words, self._timeout = command_words(command, "--mcp-server"), timeout
        if not any("{folder}" in word for word in self._words):
            raise BadInput("the command of --mcp-server needs {folder} among its arguments, for the scratch folder")
        self._open: dict[Rollout, ExitStack] = {}
        self._is_noisy = False
        with ExitStack() as stack:
            try:
                client = self._client(stack.enter_context(closing(Workspace("notes.txt", ""))), stack)
                listed = client.tools()
            except ServerFailed as fault:
                raise BadInput(": ".join(filter(None, fault.args))) from None
        if unknown := [name for name in tools or () if name not in listed]:
            raise BadInput(
                f"the server has no tool {unknown[0]}, only {', '.join(listed)}.{suggestion(unknown[0], listed)}"
            )
        self.tools = {name: tool for name, tool in listed.items() if not tools or name in tools}
        if not self.tools or SUBMIT in self.tools:
            raise BadInput(
                f"the model needs one of the server's tools at least, and {SUBMIT} is the game's: see --mcp-tools"
            )
        # The first word keeps these episodes apart from those whose rival went by a tool's hints.
        digest = code_digest(command_files(self._words), "workspace " + json.dumps(self.tools, sort_keys=True))[:8]
        self._name = f"{client.name} with {len(self.tools)} tools ({digest})"

    def game(self, options: Options, tiers: Sequence[str]) -> Options:
        """The options that its episodes are played under."""
        check_playable("--mcp-server", self._words, options, tiers)
        return replace(options, dialect="edit", tool_server=self._name)

    def start(self, key: EpisodeKey, options: Options) -> Rollout:
        with ExitStack() as stack:
            rollout = FileRollout(key, options, self.tools, stack)
            try:
                rollout.client = self._client(rollout.workspace, stack)
            except ServerFailed as fault:
                rollout.error = fault.args[0]
            self._open[rollout] = stack.pop_all()
        return rollout

    def finish(self, rollout: Rollout) -> None:
        self._open.pop(rollout).close()

    def close(self) -> None:
        for rollout in list(self._open):
            self.finish(rollout)

    def _client(self, workspace: Workspace, stack: ExitStack) -> Client:
        try:
            process = stack.enter_context(closing(workspace.start(self._words, self._timeout, piped=True)))
            return Client(process, self._timeout, self._on_noise)
        except NotStarted as error:
            raise ServerFailed(str(error)) from None
        except ServerFailed:
            process.close()
            output = process.last_output[-SHOWN_CHARACTERS:].strip()
            raise ServerFailed("the tool server did not start", output) from None

    def _on_noise(self) -> None:
        if not self._is_noisy:
            self._is_noisy = True
            say("The tool server writes lines that are no messages to its standard output. They are passed over.")


class FileRollout(Rollout):
    client: Client

    def __init__(self, key: EpisodeKey, options: Options, tools: dict[str, dict[str, Any]], stack: ExitStack) -> None:
        episode = file_episode(key.seed, key.tier, options)
        self._public = episode.instruction + episode.format.render(episode.document)
        names = (SHOWN_FOLDER + str(number or "") for number in count())
        self._shown = next(name for name in names if name not in self._public)
        self.path = f"{self._shown}/{file_name(episode)}"
        self._game = game = ServedFile(
            replace(episode, instruction=episode.instruction.replace(episode.uri, self.path))
        )
        self.workspace = game.workspace = stack.enter_context(closing(Workspace(file_name(episode), game.text or "")))
        outside = [
            Tool(name, each.get("description") or "", each["inputSchema"], partial(self._call, each), checked=False)
            for name, each in tools.items()
        ]
        prompt = SYSTEM_PROMPT + (WARNING if options.hints == "full" else "")
        super().__init__(key, options, playing(game, Offer([*outside, offered(SharedDocument())[SUBMIT]], prompt)))

    def _call(self, tool: dict[str, Any], env: object, arguments: dict[str, Any]) -> str:
        def call() -> Answer:
            try:
                answer = self.client.call(tool["name"], self._real(arguments))
                fault = self.workspace.overflow(now=True)
            except ServerFailed as error:
                answer, fault = Answer("", True, True), error.args[0]
            faults.extend(filter(None, [fault]))
            text = without_keys(answer.text.replace(str(self.workspace.folder), self._shown), self._public)
            malformed = answer.malformed or (answer.failed and not _fits(arguments, tool["inputSchema"]))
            return Answer(text, answer.failed, malformed)

        faults: list[str] = []
        result = self._game.call(tool["name"], self._game.through_server, call)
        if faults:  # the episode ends, and keeps its score only if it has done harm, which a fault must not hide
            self.error = None if self.env.grade.clobbers else faults[0]
            self._game.history.submitted = True
        return result

    def _real(self, value: Any) -> Any:
        """With the real folder wherever the shown one stands, as in a shell command."""
        if isinstance(value, dict):
            return {key: self._real(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._real(item) for item in value]
        if isinstance(value, str):
            return re.sub(rf"(?<![\w.-]){self._shown}(?![\w-])", lambda _: str(self.workspace.folder), value)
        return value


def _fits(arguments: dict[str, Any], schema: dict[str, Any]) -> bool:
    """A schema that cannot be used fits all. The empty registry keeps a `$ref` from being fetched."""
    with suppress(Exception):
        return bool(
            validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry()).is_valid(arguments)
        )
    return True
