"""A user's own prompt, program and function."""

import json
import shlex
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psutil
import pytest

from lost_update_env import Options, make_env, run_script, scripts_for
from lost_update_eval.messages import to_openai
from lost_update_eval.policies.agents.episode import AgentEpisode
from lost_update_eval.policies.agents.mcp_server import EpisodeServer
from lost_update_eval.results.records import read_records
from lost_update_runtime.messages import call_message, tool_schemas
from lost_update_runtime.rollout import EpisodeKey, Rollout
from support.agents import SEED, bare_client
from support.runs import BIN, ROOT
from support.servers import serving

ONE = ("--episodes", 1, "--out", "out")


def stored():
    return read_records(Path("out"))


def model_that_plays(script, tier, requests):
    env = make_env(tier)
    env.reset(SEED)
    calls = [call for call, _ in run_script(scripts_for(tier)[script], env)]

    def answer(method, path, headers, body):
        requests.append(request := json.loads(body))
        [turn] = to_openai([call_message(*calls[sum(each["role"] == "assistant" for each in request["messages"])])])
        turn["tool_calls"][0]["id"] = f"call_{len(requests)}"
        return 200, {
            "id": "a",
            "created": 0,
            "model": "m",
            "choices": [{"index": 0, "message": turn, "finish_reason": "tool_calls"}],
        }

    return serving(answer)


@pytest.mark.parametrize(("tier", "dialect"), [("T3", "random"), ("lease", "default")])
def test_a_bare_client_is_scored_like_the_script_whose_calls_it_makes(cli, tier, dialect):
    policy = bare_client("oracle", tier, seeds=2, dialect=dialect)
    cli(
        "eval",
        policy,
        "oracle",
        "--tiers",
        tier,
        "--dialect",
        dialect,
        "--episodes",
        2,
        "--out",
        "out",
        "--concurrency",
        1,
    )
    program, script = stored()[:2], stored()[2:]
    assert [(each.messages, each.commits, each.reward) for each in program] == [
        (each.messages, each.commits, 1) for each in script
    ]
    env = make_env(tier, dialect=dialect)
    env.reset(SEED + 1)
    assert json.loads(Path("tools.json").read_text()) == {
        tool["function"]["name"]: tool["function"]["parameters"] for tool in tool_schemas(env)
    }
    cli("audit", "out")
    cli("report", "out")
    assert "cmd:mcp" in Path("out/report.md").read_text()


def test_the_sdk_example_is_scored_by_one_command(cli, monkeypatch):
    requests = []
    with model_that_plays("oracle", "T3", requests) as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        command = shlex.join(
            [sys.executable, str(ROOT / "examples/agents/sdk_agent.py"), "m", "{mcp_url}", "{instruction}"]
        )
        cli("eval", f"cmd:{command}", "--tiers", "T3", *ONE)
    assert [(each.reward, each.conflicts_seen) for each in stored()] == [(1, 1)]
    assert requests[0]["messages"][0]["content"].startswith("You maintain")


@pytest.mark.parametrize(
    ("script", "first", "ending", "outcome"),
    [
        ("oracle", 1, "exit", "gave_up"),
        ("oracle", 1, "crash", "infrastructure_error"),
        ("oracle", None, "crash", "success"),
        ("blind_write", 2, "crash", "blind_overwrite"),
    ],
)
def test_a_crash_is_told_from_bad_play_and_hides_no_clobber(cli, script, first, ending, outcome):
    policy = bare_client(script, "T1", ending, first) + " --key sk-secret"
    cli("eval", policy, "--tiers", "T1", *ONE, status=3 * (outcome == "infrastructure_error"))
    assert [each.outcome for each in stored()] == [outcome]
    assert "sk-secret" not in Path("out/episodes.jsonl").read_text()


@pytest.mark.slow
def test_a_program_that_hangs_is_ended_with_its_children(cli):
    output = cli("eval", bare_client("oracle", "T1", "hang", 1), "--tiers", "T1", "--timeout", 15, *ONE, status=3)
    assert "timed out after 15 s" in output
    for pid in json.loads(Path("children.json").read_text()):
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_web_page_cannot_call_the_tools():
    episode = AgentEpisode(Rollout(EpisodeKey("T1", SEED), Options()))
    with closing(EpisodeServer()) as server, server.offering(episode) as url:
        with pytest.raises(HTTPError, match="403"):
            urlopen(Request(url, b"{}", {"Origin": "https://example.com"}))
        assert not episode.connected


def test_a_crash_hides_no_clobber_that_costs_only_a_part_of_the_reward():
    seat = AgentEpisode(Rollout(EpisodeKey("T2", SEED), Options(rules="classic")))
    episode = seat.rollout.env.episode
    seat.call("update", {"uri": episode.uri, "content": "{}", "expected_revision": "none"})  # lands a rival's edit
    read = json.loads(seat.call("read", {"uri": episode.uri})["content"])
    content = json.dumps(episode.apply_intent(json.loads(read["content"])))
    seat.call("write", {"uri": episode.uri, "content": content})
    assert seat.rollout.env.grade.clobbers
    assert 0 < seat.rollout.env.reward < 1
    assert seat.leave("crashed").error is None


@pytest.mark.slow
def test_no_program_outlives_an_evaluation_that_is_terminated(cli):
    policy = bare_client("oracle", "T1", "hang", 1)
    with subprocess.Popen([BIN / "lost-update", "eval", policy, "--tiers", "T1", "--episodes", "1"]) as process:
        while not Path("children.json").exists():
            assert process.poll() is None
            time.sleep(0.1)
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate()
    assert len(family) == 4  # with the guardian
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(family, 2)[1])


def test_an_instruction_meets_no_shell_and_a_program_that_never_connects_has_no_score(cli):
    Path("docs").mkdir()
    Path("docs/a.json").write_text('{"count": 1, "name": "b"}')
    task = "Set count to 2 $(touch x) `touch x`; {mcp_url}"
    Path("docs/tasks.yaml").write_text(
        json.dumps([{"file": "a.json", "instruction": task, "change": {"old": '"count": 1', "new": '"count": 2'}}])
    )
    command = shlex.join(
        [sys.executable, "-c", "import sys; open('seen', 'w').write(sys.argv[1])", "{instruction}", "{mcp_url}"]
    )
    output = cli("eval", f"cmd:{command}", "--documents", "docs", "--all-documents", "--tiers", "T0", *ONE, status=3)
    assert "without connecting" in output
    assert Path("seen").read_text().endswith(task)
    assert not Path("x").exists()


@pytest.mark.parametrize(
    ("policies", "cause"),
    [
        (["cmd:"], "must start with a program"),
        (["cmd:KEY=sk-secret true {instruction} {mcp_url}"], "no shell"),
        (["cmd:no-such-program {instruction} {mcp_url}"], "no program no-such-program"),
        (["cmd:true {mcp_url}"], "needs {instruction}"),
        (["cmd:true {instruction} {mcp_url} {folder}"], "has no {folder}"),
        (["cmd:true {instruction}", "--tiers", "lease"], "plays only"),
        (["cmd:true {instruction}", "--dialect", "http"], "drop --dialect"),
        (["cmd:true 'sk-secret {instruction}"], "No closing quotation"),
        (["cmd:true {instruction} {mcp_url}", "cmd:true {mcp_url} {instruction}"], "label them"),
        (["agent:json:nothing"], "cannot load"),
        (["agent:ast:walk"], "is a generator"),
    ],
)
def test_a_wrong_agent_is_refused_before_any_episode(cli, policies, cause):
    output = cli("eval", *policies, *ONE, status=2)
    assert cause in output
    assert "sk-secret" not in output
    assert not Path("out").exists()


FUNCTIONS = """
import asyncio, inspect, json, re

def plain(instruction, tools):
    update = tools["update"]
    assert list(inspect.signature(update).parameters) == list(update.schema["parameters"]["properties"])
    uri = re.search(r"doc://[\\w.-]*\\w", instruction)[0]
    tools["write"](uri, content=json.loads(tools["read"](uri))["content"])

async def waiting(instruction, tools):
    await asyncio.sleep(0)
    tools["submit"]()
    assert "episode_done" in tools["submit"]()

async def hanging(instruction, tools):
    await asyncio.sleep(600)

def raising(instruction, tools):
    raise KeyError("sk-secret")
"""


def test_functions_are_given_the_instruction_and_the_tools(cli, monkeypatch):
    Path("own_agents.py").write_text(FUNCTIONS)
    monkeypatch.syspath_prepend(Path.cwd())
    policies = [f"agent:own_agents:{name}" for name in ("plain", "waiting", "hanging", "raising")]
    cli("eval", *policies, "--tiers", "T1", "--timeout", 1, *ONE, status=3)
    assert [(each.error or each.outcome, each.steps) for each in stored()] == [
        ("blind_overwrite", 2),
        ("gave_up", 1),
        ("the agent timed out after 1 s", 0),
        ("the agent crashed with KeyError", 0),
    ]
    cli("audit", "out")


def test_two_prompts_are_one_report_with_a_paired_difference(cli):
    Path("a.txt").write_bytes("\ufeffBe careful.\r\nRead again.\r\n\r\n".encode())
    Path("b.txt").write_text("Be quick.")
    requests = []
    for label, script in (("a", "oracle"), ("b", "blind_write")):
        with model_that_plays(script, "T1", requests) as url:
            flags = ("--base-url", url, "--tiers", "T1", *ONE)
            cli("eval", f"{label}=openai:m", "--system-prompt", f"{label}.txt", *flags)
            if label == "a":
                assert "system_prompt was" in cli("eval", "a=openai:m", "--system-prompt", "b.txt", *flags, status=2)
    prompts = ["Be careful.\nRead again.", "Be quick."]
    assert list(dict.fromkeys(request["messages"][0]["content"] for request in requests)) == prompts
    assert [each.own_prompt for each in stored()] == prompts
    cli("audit", "out")
    cli("report", "out", "--against", "a")
    assert "-1.00" in Path("out/report.md").read_text()


@pytest.mark.slow
def test_a_local_model_reads_the_prompt(cli, tiny):
    Path("long.txt").write_text("Mind the others. " * 300)
    cli("eval", tiny, "--tiers", "T0", "--max-turn-tokens", 4, *ONE)
    cli("eval", f"long={tiny}", "--system-prompt", "long.txt", "--tiers", "T0", "--max-turn-tokens", 4, *ONE)
    plain, prompted = stored()
    assert prompted.input_tokens > plain.input_tokens + 800
    assert prompted.output_tokens > 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot read"),
        (b"\xff", "cannot read"),
        (b" \n", "from 1 to"),
        (b"a" * 200_001, "from 1 to"),
        (b"a", "none of these"),
    ],
    ids=["missing", "binary", "blank", "long", "unused"],
)
def test_a_wrong_prompt_is_refused(cli, content, cause):
    if content:
        Path("prompt.txt").write_bytes(content)
    assert cause in cli("eval", "oracle", "--system-prompt", "prompt.txt", status=2)
