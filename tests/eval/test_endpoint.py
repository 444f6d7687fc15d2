import json
import time

import pytest

from lost_update_eval.policies.endpoints import keys
from lost_update_eval.results.records import read_records
from support.parrot import PARROT_EPISODE
from support.runs import BIN, free_port
from support.servers import serving, started

KEY = "sk-very-secret"


def reply(*calls, content=None, finish="stop"):
    tool_calls = [
        {"id": f"id{number}", "type": "function", "function": {"name": name, "arguments": arguments}}
        for number, (name, arguments) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": content, "tool_calls": tool_calls or None}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 12}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}


SUBMIT = reply(("submit", ""))
STAT = ("stat", '{"uri": "x"}')


@pytest.fixture
def play(cli, tmp_path, monkeypatch):
    """One episode against these answers, given in order. "slow" is an answer that comes too late."""
    monkeypatch.setenv("OPENAI_API_KEY", KEY)

    waiting, requests = [], []

    def answer(method, path, headers, body):
        requests.append((headers["Authorization"], json.loads(body)))
        if (given := waiting.pop(0)) == "slow":
            time.sleep(3)
        return SUBMIT if given == "slow" else given

    def run(*answers, status=0):
        waiting.extend(answers)
        flags = ("--tiers", "T0", "--episodes", 1, "--retries", 3, "--timeout", 2, "--out", "out")
        output = cli("eval", "openai:m", "--base-url", url, "--api-key-env", "OPENAI_API_KEY", *flags, status=status)
        assert not waiting
        assert {key for key, _ in requests} == {f"Bearer {KEY}"}
        assert KEY not in output + (tmp_path / "out/episodes.jsonl").read_text()
        return next(iter(read_records(tmp_path / "out")), None), [body for _, body in requests], output

    with serving(answer) as url:
        yield run


def test_another_server_is_another_setting(play, cli):
    play(SUBMIT)
    with serving(lambda *request: SUBMIT) as url:
        assert "server was" in cli("eval", "openai:m", "--base-url", url, "--out", "out", status=2)


def test_several_calls_in_a_turn_and_the_tokens_used(play):
    record, requests, output = play(reply(STAT, ("nonsense", "{}")), SUBMIT)
    assert [message.get("tool_call_id") for message in requests[1]["messages"]] == [None, None, None, "id0", "id1"]
    assert [tool["function"].keys() for tool in requests[0]["tools"]] == [{"name", "description", "parameters"}] * 7
    assert (record.steps, record.malformed_calls, record.outcome) == (2, 1, "malformed")
    assert "20 tokens in, 4 out" in output


@pytest.mark.parametrize(
    ("answer", "outcome", "truncated"),
    [
        (reply(content="No. \ud800"), "gave_up", False),
        (reply(content="Well", finish="length"), "gave_up", True),
        (reply(STAT, ("read", "{uri: x")), "malformed", False),
        (reply(("read", "[" * 5000)), "malformed", False),
        (reply(("\ud800", "{}")), "malformed", False),
    ],
)
def test_a_turn_with_no_usable_call_ends_the_episode_as_in_training(play, answer, outcome, truncated):
    record, _, _ = play(answer)
    assert (record.reward, record.steps, record.outcome, record.truncated) == (0, 0, outcome, truncated)


def test_passing_faults_are_retried(play):
    record, _, _ = play((429, {}), (503, {}), "slow", SUBMIT)
    assert (record.steps, record.error) == (1, None)


@pytest.mark.parametrize(
    "faults",
    [
        [fault] * 4
        for fault in (
            (500, {"error": f"bad {KEY}"}),
            (502, b"<html>Bad gateway"),
            (200, b'{"choices": [{"mess'),
            (200, {"choices": []}),
            (200, {"error": {"code": 429, "message": "Slow down"}}),
            (200, {"choices": [{"error": {"code": 502, "message": "Provider down"}}]}),
            reply(finish="error"),
            reply(finish="abort"),
        )
    ],
)
def test_what_still_fails_is_no_score_and_is_played_again(play, cli, faults):
    record, _, output = play(reply(STAT), *faults, status=3)
    assert (record.reward, record.outcome) == (None, "infrastructure_error")
    assert "1 infrastructure errors, not scored" in output
    cli("report", "out")
    cli("audit", "out")
    assert play(SUBMIT)[0].outcome == "gave_up"


def test_a_wrong_key_stops_at_once(play):
    record, _, output = play((401, {"error": {"message": f"Incorrect key {KEY}"}}), status=2)
    assert record is None
    assert "Incorrect key [key]" in output


@pytest.mark.parametrize(
    "command", ["eval openai:m --episodes 1 --tiers T0", "play openai:m", "arena openai:m --agents 2 --rounds 1"]
)
def test_another_host_gets_only_the_key_that_is_named(cli, monkeypatch, command):
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"api-key: {KEY}\nauthorization: Bearer {KEY}")
    monkeypatch.setenv("THEIR_KEY", "theirs")
    seen = []

    def answer(method, path, headers, body):
        seen.append(str(headers))
        return SUBMIT if headers["Authorization"] == "Bearer theirs" else (401, {"error": {"message": "Who?"}})

    with serving(answer) as url:
        refusals = [cli(*command.split(), "--base-url", url, status=2)]
        assert KEY not in "".join(seen)
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        refusals.append(cli(*command.split(), status=2))
        cli(*command.split(), "--api-key-env", "THEIR_KEY")
        assert KEY not in cli(*command.split(), "--api-key-env", KEY, status=2)
    assert all("No key was sent" in each for each in refusals)
    assert KEY not in "".join(seen)


@pytest.mark.parametrize(
    ("url", "gets_it"),
    [
        ("https://api.openai.com/v1", True),
        ("https://EU.api.openai.com/v1/", True),
        ("http://api.openai.com/v1", False),
        ("https://api.openai.com.example/v1", False),
        ("https://api.openai.com@other.example/v1", False),
        ("https://api.openai.com\\@other.example/v1", False),
        ("https://other.example/api.openai.com", False),
    ],
)
def test_which_urls_get_openais_key_unasked(url, gets_it):
    assert keys.key_variable(url, None) == ("OPENAI_API_KEY" if gets_it else None)


@pytest.mark.slow
def test_a_real_server_plays_as_the_model_does_in_process(cli, parrot, tmp_path):
    port = free_port()
    command = [BIN / "transformers", "serve", parrot, "--host", "127.0.0.1", "--port", port]
    with started(command, port, tmp_path / "log", "/health") as url:
        cli("eval", parrot, f"openai:{parrot}", "--base-url", f"{url}/v1", *PARROT_EPISODE, "--out", "out")
    local, served = read_records(tmp_path / "out")
    assert served.messages == local.messages
    assert (served.tier, served.reward, served.conflicts_seen) == ("T1", 1, 1)
    assert served.output_tokens == local.output_tokens
