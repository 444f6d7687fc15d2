"""vLLM brings version 2 of `mcp`. The other tests run under version 1."""

from importlib.metadata import version
from pathlib import Path

from filesystem_server import SCRIPTS, TOOLS
from lost_update_env import Options
from lost_update_eval.evaluation import episode_keys, play_missing
from lost_update_eval.results.records import Conditions, read_records
from lost_update_eval.tool_servers.server import ToolServer
from support.agents import bare_client, filesystem_server


def test_the_server_and_the_client_work(cli):
    assert version("mcp").startswith("2.")
    cli("eval", bare_client("oracle", "T3"), "--tiers", "T3", "--episodes", 1, "--out", "program")
    assert [record.reward for record in read_records(Path("program"))] == [1]

    server = ToolServer(filesystem_server(), TOOLS, 60)
    conditions = Conditions("test", server.game(Options(), ["T3"]))
    records = play_missing(SCRIPTS, episode_keys("test", ["T3"], 1), conditions, Path("file"), server)
    assert [record.reward for record in records] == [1, 0]
