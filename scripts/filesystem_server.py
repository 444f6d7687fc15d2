"""Score models and two scripts on a real file, through @modelcontextprotocol/server-filesystem."""

import argparse
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from lost_update_env import TIERS, Call, Options, Script
from lost_update_env.baselines.editing import edit_carefully, write_whole_file
from lost_update_env.errors import reported
from lost_update_env.terminal import quiet_libraries
from lost_update_eval.evaluation import episode_keys, evaluate, play_missing
from lost_update_eval.policy import Policy
from lost_update_eval.report.tables import print_section
from lost_update_eval.results.records import Conditions, read_records
from lost_update_eval.results.summary import summarise
from lost_update_eval.tool_servers.server import ToolServer
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import Rollout

SERVER = ".venv/node/node_modules/.bin/mcp-server-filesystem {folder}"
TOOLS = ("read_text_file", "edit_file", "write_file")


def translated(call: Call, path: str) -> Call:
    given = call.arguments
    match call.name:
        case "read":
            return Call("read_text_file", {"path": path})
        case "edit":
            return Call(
                "edit_file", {"path": path, "edits": [{"oldText": given["old_text"], "newText": given["new_text"]}]}
            )
        case "write":
            return Call("write_file", {"path": path, "content": given["content"]})
    return call


def script_on_the_server(name: str, script: Script) -> Policy:
    def play(rollouts: Iterable[Any]) -> Iterator[Rollout]:
        for rollout in rollouts:
            moves: Any = script(rollout.env.episode)
            answer = None
            while not rollout.over:
                if isinstance(move := moves.send(answer), Call):
                    [result] = rollout.take(call_message(*translated(move, rollout.path)))
                answer = json.loads(result["content"]) if isinstance(move, Call) else None
                if answer and move.name != "read":
                    answer.pop("content", None)  # the server's own words, which a script would take for the file
            yield rollout

    return Policy(name, play)


SCRIPTS = [script_on_the_server("careful", edit_carefully), script_on_the_server("careless", write_whole_file)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*")
    parser.add_argument("--server", default=SERVER, help="its command. `make test` installs the default")
    parser.add_argument("--episodes", type=int, default=25, help="seeds for each tier")
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    quiet_libraries()
    with reported():
        game, server = Options(size="small"), ToolServer(args.server, TOOLS, timeout=60)
        conditions = Conditions("test", server.game(game, TIERS))
        play_missing(SCRIPTS, episode_keys("test", TIERS, args.episodes), conditions, args.out, server)
        if args.models:
            evaluate(
                *args.models, episodes=args.episodes, game=game, out=args.out, mcp_server=args.server, mcp_tools=TOOLS
            )
    section = summarise(read_records(args.out))[0]
    print_section(section.conditions.title, section)


if __name__ == "__main__":
    main()
