"""The MCP server that a recipe names."""

from dataclasses import replace

from lost_update_env.errors import BadInput
from lost_update_eval.commands import command_words
from lost_update_eval.environment_keys import SECRET_NAME, without_keys
from lost_update_eval.tool_servers.server import SERVED_OPTIONS, ServedTools, ToolServer
from lost_update_runtime.chat import Chat, Lengths, longest
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout

from .config import Config
from .recipe import Recipe, game_mix, game_options, tasks_of


def check_server(config: Config) -> None:
    """Without starting it. A shipped recipe's expert is turned off later, by `with_possible_signals`."""
    recipe = config.recipe
    if (command := recipe.mcp_server) is None:
        if recipe.mcp_tools:
            raise BadInput("mcp_tools needs mcp_server")
        return
    if recipe.rival or any(getattr(recipe, key) and not config.is_open(key) for key in ("expert", "expert_steps")):
        raise BadInput("no script knows the tools of mcp_server: set expert and expert_steps to 0, and rival to null")
    names = [word.partition("=")[0] for word in command_words(command, "mcp_server") if word[:1] == "-" or "=" in word]
    if without_keys(command) != command or any(map(SECRET_NAME.search, names)):
        raise BadInput("mcp_server is stored with the run, so give the server its key in a variable")


def chosen_tools(recipe: Recipe) -> list[str] | None:
    return recipe.mcp_tools.replace(",", " ").split() if isinstance(recipe.mcp_tools, str) else recipe.mcp_tools


def started_server(recipe: Recipe) -> ToolServer | None:
    if recipe.mcp_server is None:
        return None
    server = ToolServer(recipe.mcp_server, chosen_tools(recipe), ModelOptions.timeout)
    server.game(replace(game_options(recipe), **SERVED_OPTIONS), tasks_of(recipe))
    return server


def served_lengths(server: ToolServer, recipe: Recipe, chat: Chat) -> Lengths:
    """No oracle plays there. These are the game's own, with room for a whole file and for wordier results."""
    mixes = (game_mix(replace(recipe, dialect=name)) for name in ("default", "edit"))
    own = longest(chat.oracle_lengths(mix, tasks_of(recipe)) for mix in mixes)
    (env := ServedTools(server, tier="T0", **vars(game_options(recipe)))).reset(0)
    return Lengths(len(chat.prompt_ids(Rollout.of(env).messages, env)), own.turn * 3 // 2, 2 * own.completion)
