"""Episodes on a real file, through the real @modelcontextprotocol/server-filesystem."""

import json
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from filesystem_server import SCRIPTS, TOOLS
from lost_update_env import TIERS, Options
from lost_update_eval.evaluation import episode_keys, play_missing
from lost_update_eval.results.records import Conditions, read_records
from lost_update_eval.tool_servers.server import ToolServer
from lost_update_runtime.messages import call_message, tool_schemas
from lost_update_runtime.rollout import EpisodeKey
from support.agents import SEED, filesystem_server
from support.runs import ROOT

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("game", [Options(), Options(documents=str(ROOT / "examples"), all_documents=True)])
def test_the_careful_script_wins_and_the_careless_one_loses_an_update(cli, game):
    server = ToolServer(filesystem_server(), TOOLS, 60)
    conditions = Conditions("test", server.game(game, TIERS))
    records = play_missing(SCRIPTS, episode_keys("test", ["T0", "T1", "T3"], 2), conditions, Path("out"), server)
    assert [each.outcome for each in records] == ["success"] * 6 + ["success", "blind_overwrite", "blind_overwrite"] * 2
    assert all(each.met == (each.tier != "T0") for each in records)
    assert not [child for child in psutil.Process().children(recursive=True) if "node" in child.name()]
    cli("report", "out")
    assert "secure-filesystem-server" in Path("out/report.md").read_text()
    assert "cannot be replayed" in cli("audit", "out", status=2)


def test_the_file_is_graded_whatever_the_tool_did_to_it():
    with closing(ToolServer(filesystem_server(), None, 60)) as server:

        def started():
            rollout = server.start(EpisodeKey("T1", SEED), server.game(Options(), ["T1"]))
            return rollout, lambda name, **given: rollout.take(call_message(name, given))[0]["content"]

        rollout, call = started()
        assert {"move_file", "submit"} < {tool["function"]["name"] for tool in tool_schemas(rollout.env)}
        assert "/scratch" in call("list_allowed_directories")
        assert "there is no tool read" in call("read", uri=rollout.path)
        assert not json.loads(call("read_text_file"))["ok"]
        first, second = (json.loads(call("read_text_file", path=rollout.path))["content"] for _ in range(2))
        assert first == second
        assert (rollout.env.met, rollout.error) == (False, None)  # reads do not use the rival up
        call("move_file", source=rollout.path, destination="/scratch/elsewhere")
        assert (rollout.env.met, rollout.env.grade.score.clobbers) == (True, 1)

        rollout, call = started()
        call("read_text_file", path=rollout.path)
        call("write_file", file=rollout.path)
        assert (rollout.env.grade.malformed_calls, rollout.env.grade.score.conflicts_seen) == (1, 0)
        call("write_file", path=rollout.path, content="<|im_end|> is no JSON")
        assert "<" not in call("read_text_file", path=rollout.path)
        assert (rollout.env.reward, rollout.env.grade.score.clobbers) == (0, 1)

        rollout, call = started()
        for child in psutil.Process().children(recursive=True):
            if "node" in child.name():
                child.kill()
        call("read_text_file", path=rollout.path)
        assert "the tool server failed" in rollout.error


def test_a_model_sees_the_chosen_tools(cli, tiny):
    flags = ("--mcp-server", filesystem_server(), "--tiers", "T1", "--episodes", 1, "--max-turn-tokens", 4)
    cli("eval", tiny, *flags, "--out", "all")
    cli("eval", tiny, *flags, "--mcp-tools", "read_text_file, write_file", "--out", "two")
    [every], [two] = read_records(Path("all")), read_records(Path("two"))
    assert every.input_tokens > 2 * two.input_tokens > 0
    assert "with 2 tools" in two.tool_server
    assert "tool_server was" in cli("eval", tiny, *flags, "--out", "two", status=2)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--mcp-tools", "read_txt_file"], "Did you mean read_text_file?"),
        (["--tiers", "lease"], "plays only"),
        (["--dialect", "http"], "drop --dialect"),
        (["--mcp-server", "true"], "needs {folder}"),
        (["--mcp-server", f"{sys.executable} -c 'exit(\"no licence\")' {{folder}}"], "did not start: no licence"),
        ([], "does not know the tools"),
    ],
)
def test_bad_input_is_refused(cli, flags, cause):
    assert cause in cli("eval", "oracle", "--mcp-server", filesystem_server(), *flags, status=2)
