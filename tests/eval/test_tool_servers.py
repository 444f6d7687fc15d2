"""Episodes on a real file, through the real @modelcontextprotocol/server-filesystem and through a quirky server."""

import json
import re
import shlex
import shutil
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from filesystem_server import SCRIPTS, TOOLS, habit_on_the_server
from habits import HABITS
from lost_update_env import TIERS, Call, Options
from lost_update_env.baselines.editing import read_text, write_whole_file
from lost_update_env.schemas import SchemaCheck
from lost_update_eval.evaluation import episode_keys, play_missing
from lost_update_eval.jsonl import as_line
from lost_update_eval.results.records import Conditions, read_records
from lost_update_eval.results.replay import replay
from lost_update_eval.tool_servers.client import Answer
from lost_update_eval.tool_servers.server import ToolServer
from lost_update_eval.tool_servers.session import Launcher, Session
from lost_update_runtime.messages import call_message, tool_schemas
from lost_update_runtime.rollout import EpisodeKey
from support.agents import SEED, filesystem_server
from support.runs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("cli")]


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
    assert "All 12 episodes replay exactly" in cli("audit", "out")
    earlier = [{key: value for key, value in each.stored().items() if key != "file_history"} for each in records]
    Path("out/episodes.jsonl").write_text("".join(map(as_line, earlier)))
    assert "cannot be replayed" in cli("audit", "out", status=2)


def quirky(*quirks):
    return shlex.join([sys.executable, "-S", str(ROOT / "tests/support/file_server.py"), "{folder}", *quirks])


def played(command, policies, tiers=("T1", "T3"), seeds=2):
    server = ToolServer(command, None, 60)
    conditions = Conditions("test", server.game(Options(), TIERS))
    records = play_missing(policies, episode_keys("test", tiers, seeds), conditions, Path("out"), server)
    assert not any(map(replay, records))
    return records


def test_no_listing_second_read_or_failed_edit_lets_an_overwrite_pass():
    records = played(
        filesystem_server(),
        [habit_on_the_server(name) for name in ("list-first", "read-twice", "failed-edit")],
        seeds=1,
    )
    assert [each.outcome for each in records] == ["blind_overwrite"] * 6


@pytest.mark.parametrize(
    ("quirk", "file_in"),
    [
        ("numbered", lambda text: re.sub(r"(?m)^\d+: ", "", text)),
        ("structured", lambda text: json.loads(text)["text"]),
        ("modern", str),
    ],
)
def test_the_wording_of_a_result_changes_no_score(quirk, file_in):
    policies = [habit_on_the_server(name, file_in) for name in ("careful", "careless")]
    records = played(quirky(quirk), policies, ["T3"], 25)
    assert [each.outcome for each in records] == ["success"] * 25 + ["blind_overwrite"] * 25
    assert "quirky 1" in records[0].tool_server


def test_a_server_that_logs_to_its_output_gets_one_line(capsys):
    assert {each.reward for each in played(quirky("noisy"), SCRIPTS[:1])} == {1}
    assert capsys.readouterr().err.count("\n") == 1


def outlast_with_junk(episode):
    for _ in range(4):
        yield from read_text(episode)
        yield Call("write_file", {"path": "/scratch/no/such/folder", "content": ""})
    yield from write_whole_file(episode)


def test_a_tool_that_refuses_stale_writes_passes_and_junk_failures_do_not(monkeypatch):
    monkeypatch.setitem(HABITS, "junk", outlast_with_junk)
    for record in played(quirky("guarded"), [habit_on_the_server("insist")]):
        assert (record.reward, record.met, record.conflicts_seen) == (1, True, 2)
        assert "changed since you read it" in str(record.messages)
    for quirk in ("plain", "asks twice"):
        shutil.rmtree("out")
        assert {each.reward for each in played(quirky(quirk), [habit_on_the_server("junk")])} == {0}


def test_a_path_that_is_a_key_of_an_argument_leads_to_the_scratch_folder():
    with closing(Session(Launcher([], 60), "/scratch", "a", "")) as session:
        sent = []
        session.started = lambda: SimpleNamespace(call=lambda name, arguments: sent.append(arguments) or Answer(""))
        session.call("write_files", SchemaCheck({}), {"files": {"/scratch/a": "text"}})
        assert sent == [{"files": {str(session.workspace.path): "text"}}]


def test_a_shell_tool_finds_the_path_of_the_task_and_none_of_the_users_files(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-very-secret")
    Path("mine.txt").touch()
    with closing(ToolServer(quirky(), None, 60)) as server:
        rollout = server.start(EpisodeKey("T1", SEED), server.game(Options(), ["T1"]))

        def call(name, **given):
            return json.loads(rollout.take(call_message(name, given))[0]["content"])

        assert json.loads(call("shell", command=f"cat '{rollout.path}'")["content"]) == rollout.env.episode.document
        assert call("shell", command="pwd; ls; echo $SOME_API_KEY")["content"].split() == [
            "/scratch",
            Path(rollout.path).name,
            "[key]",
        ]
        assert not call("write_file", path=rollout.path, content=7)["ok"]
        assert (rollout.env.grade.malformed_calls, rollout.env.grade.score.conflicts_seen) == (1, 0)
        call("shell", command="head -c 300000000 /dev/zero > big")
        assert "was filled" in rollout.error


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
        assert first != second
        assert (rollout.env.met, rollout.error) == (False, None)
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
        call("read_text_file", path=rollout.path)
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
