"""Score models and two scripts on a real file, through @modelcontextprotocol/server-filesystem."""

import argparse
import json
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from habits import next_call
from lost_update_env import TIERS, Call, Options
from lost_update_env.errors import reported
from lost_update_env.terminal import quiet_libraries
from lost_update_eval.evaluation import episode_keys, evaluate, play_missing
from lost_update_eval.policy import Policy
from lost_update_eval.report.tables import print_section
from lost_update_eval.results.records import Conditions, read_records
from lost_update_eval.results.suite import FILESYSTEM_TOOLS as TOOLS
from lost_update_eval.results.summary import summarise
from lost_update_eval.tool_servers.server import ToolServer
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import Rollout

SERVER = ".venv/node/node_modules/.bin/mcp-server-filesystem {folder}"


def translated(call: Call, path: str) -> Call:
    given = call.arguments
    match call.name:
        case "list":
            return Call("list_directory", {"path": path.rpartition("/")[0]})
        case "read":
            return Call("read_text_file", {"path": path})
        case "edit":
            return Call(
                "edit_file", {"path": path, "edits": [{"oldText": given["old_text"], "newText": given["new_text"]}]}
            )
        case "write":
            return Call("write_file", {"path": path, "content": given["content"]})
    return call


def habit_on_the_server(habit: str, file_in: Callable[[str], str] = str) -> Policy:
    """`file_in` takes the file's text out of a read's result."""

    def play(rollouts: Iterable[Any]) -> Iterator[Rollout]:
        for rollout in rollouts:
            results: list[tuple[bool, str]] = []
            while not rollout.over:
                call = next_call(habit, rollout.env.episode, results)
                [result] = rollout.take(call_message(*translated(call, rollout.path)))
                answer = json.loads(result["content"])
                results.append((answer["ok"], file_in(answer["content"]) if call.name == "read" else ""))
            yield rollout

    return Policy(habit, play)


SCRIPTS = [habit_on_the_server("careful"), habit_on_the_server("careless")]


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
