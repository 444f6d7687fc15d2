"""Starting an evaluation's episodes on a third party's MCP server. Each has its own folder and its own process."""

import json
import re
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lost_update_env import TIERS, Options, Refusal, SharedDocument, make_episode
from lost_update_env.errors import BadInput, suggestion
from lost_update_env.text.formats import Text
from lost_update_env.tools.shared_document import playing
from lost_update_env.tools.tool import Tool
from lost_update_env.tools.tool_set import offered
from lost_update_env.tools.wording import Offer
from lost_update_runtime.rollout import EpisodeKey, Rollout

from ..commands import command_words, filled_in
from ..own_code import code_digest, command_files
from .client import Client, ServerFailed
from .file_game import FileGame

SHOWN_FOLDER = "/scratch"
"""What the agent sees in the place of the real folder, so that a seed has the same tokens on every run."""
SYSTEM_PROMPT = "You edit files with tools."
WARNING = " Others may write to them at any time."
SUBMIT = "submit"


class ToolServer:
    def __init__(self, command: str, tools: Sequence[str] | None, timeout: float) -> None:
        self._words, self._timeout = command_words(command, "--mcp-server"), timeout
        if not any("{folder}" in word for word in self._words):
            raise BadInput("the command of --mcp-server needs {folder} among its arguments, for the scratch folder")
        self._open: dict[Rollout, ExitStack] = {}
        with ExitStack() as stack:
            try:
                client = self._client(self._folder(stack), stack)
                listed = {tool["name"]: tool for tool in client.tools()}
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
        digest = code_digest(command_files(self._words), json.dumps(self.tools, sort_keys=True))[:8]
        self._name = f"{client.info['name']} {client.info.get('version', '')} with {len(self.tools)} tools ({digest})"

    def game(self, options: Options, tiers: Sequence[str]) -> Options:
        """The options that its episodes are played under."""
        if options.dialect not in ("default", "edit") or options.conflict_detail != "revision":
            raise BadInput(
                "with --mcp-server the tools and their answers are the server's: drop --dialect and --conflict-detail"
            )
        if scenarios := [tier for tier in tiers if tier not in TIERS]:
            raise BadInput(f"--mcp-server plays only {', '.join(TIERS)}, and not {scenarios[0]}")
        return replace(options, dialect="edit", tool_server=self._name)

    def start(self, key: EpisodeKey, options: Options) -> Rollout:
        with ExitStack() as stack:
            rollout = FileRollout(key, options, folder := self._folder(stack), self.tools)
            try:
                rollout.client = self._client(folder, stack)
            except ServerFailed as fault:
                rollout.error = fault.args[0]
            self._open[rollout] = stack.pop_all()
        return rollout

    def finish(self, rollout: Rollout) -> None:
        self._open.pop(rollout).close()

    def close(self) -> None:
        for rollout in list(self._open):
            self.finish(rollout)

    def _folder(self, stack: ExitStack) -> Path:
        return Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()

    def _client(self, folder: Path, stack: ExitStack) -> Client:
        return stack.enter_context(closing(Client(filled_in(self._words, folder=str(folder)), self._timeout)))


class FileRollout(Rollout):
    client: Client

    def __init__(self, key: EpisodeKey, options: Options, folder: Path, tools: dict[str, dict[str, Any]]) -> None:
        episode = make_episode(key.seed, key.tier, options)
        name = Path(episode.uri.removeprefix("doc://")).name
        name += "" if isinstance(episode.format, Text) or name.endswith(".json") else ".json"
        self.path = f"{SHOWN_FOLDER}/{name}"
        instruction = episode.instruction.replace(episode.uri, self.path)
        self._game = FileGame(replace(episode, instruction=instruction), folder / name)
        self._folder = str(folder)
        outside = [
            Tool(name, each.get("description", ""), each["inputSchema"], partial(self._call, each), checked=False)
            for name, each in tools.items()
        ]
        prompt = SYSTEM_PROMPT + (WARNING if options.hints == "full" else "")
        super().__init__(
            key, options, playing(self._game, Offer([*outside, offered(SharedDocument())[SUBMIT]], prompt))
        )

    def _call(self, tool: dict[str, Any], env: object, arguments: dict[str, Any]) -> str:
        def call() -> tuple[bool, str]:
            try:
                worked, text = self.client.call(tool["name"], self._real(arguments))
            except ServerFailed as fault:
                self.error = fault.args[0]
                raise Refusal(503, "unavailable") from None
            return worked, text.replace(self._folder, SHOWN_FOLDER)

        may_write = not tool.get("annotations", {}).get("readOnlyHint")
        texts = [value for value in arguments.values() if isinstance(value, str)]
        return self._game.call(tool["name"], self._game.through_server, call, may_write, texts)

    def _real(self, value: Any) -> Any:
        """With the real folder in each value that is a path."""
        if isinstance(value, dict):
            return {key: self._real(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._real(item) for item in value]
        if isinstance(value, str) and re.fullmatch(f"{SHOWN_FOLDER}(/.*)?", value):
            return self._folder + value.removeprefix(SHOWN_FOLDER)
        return value
