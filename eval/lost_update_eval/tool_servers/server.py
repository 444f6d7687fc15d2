"""A third party's MCP server, as the tools of an evaluation or of training."""

import json
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

from lost_update_env import Episode, Options, SharedDocument, ToolSet
from lost_update_env.core.file_game import file_episode, file_name
from lost_update_env.errors import BadInput, suggestion
from lost_update_env.schemas import SchemaCheck
from lost_update_env.tools.tool import Step, Tool
from lost_update_env.tools.tool_set import close, offered, resolved
from lost_update_env.tools.wording import WARNING, Offer
from lost_update_runtime.rollout import EpisodeKey, Rollout

from ..commands import command_words
from ..own_code import code_digest, command_files
from ..workspace.folder import check_playable
from .client import ServerFailed
from .served_file import ServedFile
from .session import Launcher, Session

SHOWN_FOLDER = "/scratch"
SYSTEM_PROMPT = "You edit files with tools."
SUBMIT = "submit"
SERVED_OPTIONS: dict[str, Any] = {"dialect": "edit", "dialect_definition": None, "conflict_detail": "revision"}
"""The server takes the place of any dialect."""


def listed_tools(launcher: Launcher, chosen: Sequence[str] | None) -> tuple[str, dict[str, dict[str, Any]]]:
    """The server's name, and those of its tools, by default all."""
    with closing(Session(launcher, SHOWN_FOLDER, "notes.txt", "")) as session:
        try:
            name, listed = session.started().name, session.started().tools()
        except ServerFailed as fault:
            raise BadInput(": ".join(filter(None, fault.args))) from None
    if unknown := [each for each in chosen or () if each not in listed]:
        raise BadInput(
            f"the server has no tool {unknown[0]}, only {', '.join(listed)}.{suggestion(unknown[0], listed)}"
        )
    return name, {each: tool for each, tool in listed.items() if not chosen or each in chosen}


class ToolServer:
    def __init__(self, command: str, tools: Sequence[str] | None, timeout: float) -> None:
        self.launcher = Launcher(words := command_words(command, "--mcp-server"), timeout)
        if not any("{folder}" in word for word in words):
            raise BadInput("the command of --mcp-server needs {folder} among its arguments, for the scratch folder")
        name, self.tools = listed_tools(self.launcher, tools)
        if not self.tools or SUBMIT in self.tools:
            raise BadInput(
                f"the model needs one of the server's tools at least, and {SUBMIT} is the game's: see --mcp-tools"
            )
        # The first word keeps these episodes apart from those whose rival went by a tool's hints.
        digest = code_digest(command_files(words), "workspace " + json.dumps(self.tools, sort_keys=True))[:8]
        self.name = f"{name} with {len(self.tools)} tools ({digest})"
        self._open: set[Rollout] = set()

    def game(self, options: Options, tiers: Sequence[str]) -> Options:
        """The options that its episodes are played under."""
        check_playable("--mcp-server", self.launcher.words, options, tiers)
        return replace(options, dialect="edit", tool_server=self.name)

    def start(self, key: EpisodeKey, options: Options) -> Rollout:
        (env := ServedTools(self, tier=key.tier, **vars(options))).reset(key.seed)
        self._open.add(rollout := FileRollout(key, options, env))
        return rollout

    def finish(self, rollout: Rollout) -> None:
        self._open.remove(rollout)
        close(rollout.env)

    def close(self) -> None:
        for rollout in list(self._open):
            self.finish(rollout)


class ServedTools(ToolSet):
    """A server's tools and the game's `submit`. The process starts with the first call, and a fork gets its own."""

    def __init__(self, server: ToolServer, *, tier: str, **options: Any) -> None:
        options |= SERVED_OPTIONS | {"tool_server": server.name}
        self._launcher, self._tier, self._options = server.launcher, tier, resolved(Options(**options))
        self.system_prompt = SYSTEM_PROMPT + (WARNING if self._options.hints == "full" else "")
        tools = [
            Tool(name, each.get("description") or "", schema, partial(_call, name, SchemaCheck(schema)), checked=False)
            for name, each in server.tools.items()
            for schema in [each["inputSchema"]]
        ]
        self._offer = Offer([*tools, offered(SharedDocument())[SUBMIT]], self.system_prompt)

    def reset(self, seed: int | None = None, tier: str | int | None = None, **row: Any) -> str:
        episode = file_episode(seed or 0, str(self._tier), self._options)
        said = episode.instruction + episode.format.render(episode.document)
        folder = next(name for number in count() if (name := f"{SHOWN_FOLDER}{number or ''}") not in said)
        instruction = episode.instruction.replace(episode.uri, path := f"{folder}/{file_name(episode)}")
        self._begin(replace(episode, instruction=instruction, parameters={"folder": folder, "path": path}))
        return instruction

    def _begin(self, episode: Episode) -> None:
        self._playing = ServedFile(episode, self._launcher)


def _call(name: str, schema: SchemaCheck, env: ServedTools, arguments: dict[str, Any]) -> str:
    game = env._engine
    assert isinstance(game, ServedFile)
    return game.call(name, game.through_server, name, schema, arguments)


class FileRollout(Rollout):
    """In an evaluation, a server's fault takes the score away, unless harm was done, which a fault must not hide."""

    @property
    def path(self) -> str:
        return str(self.env.episode.parameters["path"])

    def _step(self, name: str, arguments: Any) -> Step:
        step, game = super()._step(name, arguments), self.env._engine
        assert isinstance(game, ServedFile)
        if game.fault and not self.env.grade.clobbers:
            self.error = game.fault
        return step
