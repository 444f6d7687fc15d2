"""Endpoints as their providers document them, each as a mock."""

import json
import re
import signal
import socket
import subprocess
import threading
import time
from contextlib import suppress
from functools import partial

import pytest

from lost_update_env import SPLITS, Options, make_episode
from lost_update_eval.results.records import read_records
from support.runs import BIN
from support.servers import serving

KEY = "sk-very-secret"
EPISODES = [make_episode(seed, "T0", Options(size="small")) for seed in SPLITS["test"][:8]]
GOOD_CALL = '<tool_call>{"name": "submit", "arguments": {}}</tool_call>'


def completion(name=None, arguments=None, finish="stop", usage=None, on_call=None, **message):
    call = {"id": "abc", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments or {})}}
    message = {"role": "assistant", "content": None, "tool_calls": [call | (on_call or {})] if name else None} | message
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def refusal(message, status=400, **more):
    return status, {"error": {"message": message, **more}}


def episode_of(request):
    return next(each for each in EPISODES if each.instruction in request["messages"][1]["content"])


def careful(request, **more):
    """Reads, updates and submits."""
    episode, results = episode_of(request), [each for each in request["messages"] if each["role"] == "tool"]
    if len(results) != 1:
        return completion("submit", **more) if results else completion("read", {"uri": episode.uri}, **more)
    read = json.loads(results[0]["content"])
    content = json.dumps(episode.apply_intent(json.loads(read["content"])))
    return completion("update", {"uri": episode.uri, "content": content, "expected_revision": read["revision"]}, **more)


def turns(request):
    return [each for each in request["messages"] if each["role"] == "assistant"]


@pytest.fixture
def score(cli, tmp_path, monkeypatch):
    """Eight episodes against `answer`. Gives the rewards, the output and the requests."""
    monkeypatch.setenv("THE_KEY", KEY)

    def run(answer, *flags, status=0):
        requests = []

        def handle(method, path, headers, body):
            requests.append(request := json.loads(body))
            return answer(request)

        game = ("--tiers", "T0", "--size", "small", "--episodes", 8, "--retries", 2, "--out", "out")
        with serving(handle) as url:
            output = cli(
                "eval", "openai:m", "--base-url", url, "--api-key-env", "THE_KEY", *game, *flags, status=status
            )
        assert KEY not in output + (tmp_path / "out/episodes.jsonl").read_text()
        run.records = read_records(tmp_path / "out")
        return [record.reward for record in run.records], " ".join(output.split()), requests

    return run


@pytest.mark.parametrize(
    "full",
    [
        refusal("This model's maximum context length is 2048 tokens.", code="context_length_exceeded"),
        refusal("prompt is too long: 210000 tokens > 200000 maximum"),
        (400, [{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}}]),
        refusal("input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000"),
        refusal("Could not finish the message because max_tokens or model output limit was reached."),
        refusal("the request exceeds the available context size, try increasing it"),
        refusal("Please reduce the length of the messages or completion."),
        refusal("Prompt contains 40000 tokens, too large for model with 32768 maximum context length"),
        refusal("This endpoint's maximum context length is 4096 tokens.", status=200, code=400),
    ],
)
def test_a_model_that_fills_its_context_is_scored(score, cli, full):
    def answer(request):
        if episode_of(request).seed % 2:
            return careful(request)
        return full if len(turns(request)) > 3 else completion("read", {"uri": episode_of(request).uri})

    rewards, output, _ = score(answer)
    assert sorted(rewards) == [0] * 4 + [1] * 4
    assert "4 episodes cut off" in output
    cli("audit", "out")


@pytest.mark.parametrize(
    "answer",
    [
        refusal("Failed to call a function.", code="tool_use_failed", failed_generation="<function=read{"),
        refusal("error parsing tool call: raw='{'", status=500),
        completion(finish="function_call_filter: MALFORMED_FUNCTION_CALL"),
        completion(content=GOOD_CALL + "<tool_call>{</tool_call>"),
    ],
)
def test_a_call_that_the_server_cannot_parse_is_the_models_fault(score, answer):
    assert score(lambda request: answer)[0] == [0] * 8
    assert {record.outcome for record in score.records} == {"malformed"}


@pytest.mark.parametrize(
    ("on_turn", "on_call"),
    [
        ({}, {"extra_content": {"google": {"thought_signature": "sig"}}}),
        ({"reasoning_content": ""}, {}),
        ({"reasoning": "Hm.", "reasoning_details": [{"type": "reasoning.encrypted", "data": "x"}]}, {}),
        ({"content": [{"type": "thinking", "thinking": [{"text": "Hm."}]}, {"type": "text", "text": "Now."}]}, {}),
    ],
)
def test_what_the_server_attached_goes_back_and_is_stored(score, cli, on_turn, on_call):
    def answer(request):
        for turn in turns(request):
            if not (turn.items() >= on_turn.items() and turn["tool_calls"][0].items() >= on_call.items()):
                return refusal("A part of your last turn is missing.")
        return careful(request, on_call=on_call, **on_turn)

    assert score(answer)[0] == [1] * 8
    stored = score.records[0].messages[2]
    assert stored["attached"] == on_turn | ({"tool_calls": [on_call]} if on_call else {})
    assert stored["content"] == ("Now." if "content" in on_turn else "")
    cli("audit", "out")


def test_a_garbled_name_does_not_spoil_the_history(score):
    def answer(request):
        if not turns(request):
            return completion("functions.read doc")
        fits = re.fullmatch(r"[\w-]+", turns(request)[0]["tool_calls"][0]["function"]["name"])
        return completion("submit") if fits else refusal("function.name: string does not match pattern.")

    assert score(answer)[0] == [0] * 8


@pytest.mark.parametrize(("seed", "words", "status"), [(0, "Bad: {'temperature': 0.0}", 2), (1, "Bad temperature.", 3)])
def test_a_stray_mention_of_temperature_changes_no_sampling(score, seed, words, status):
    def answer(request):
        return refusal(words) if episode_of(request) is EPISODES[seed] else careful(request)

    assert {request.get("temperature") for request in score(answer, "--concurrency", 1, status=status)[2]} == {0}


def test_a_field_that_the_server_will_not_take_back_is_left_out(score):
    def answer(request):
        if any("reasoning" in turn for turn in turns(request)):
            return refusal("'messages.2' : property 'reasoning' is unsupported")
        return careful(request, reasoning="Hm.")

    assert score(answer)[0] == [1] * 8


def reasoning_model(request):
    if "max_tokens" in request:
        return refusal("Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if "temperature" in request:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    return careful(request) if request.get("reasoning_effort") else refusal("Function tools need reasoning_effort.")


def test_a_reasoning_model_can_be_scored(score):
    body = '{"reasoning_effort": "low", "api_key": "theirs"}'
    rewards, output, _ = score(reasoning_model, "--max-turn-tokens", 900, "--extra-body", body)
    assert rewards == [1] * 8
    assert "temperature left to the server" in output
    assert score.records[0].request == {"max_completion_tokens": 900, "reasoning_effort": "low", "api_key": "[key]"}
    assert "theirs" not in score.records[0].model_dump_json()


@pytest.mark.parametrize(
    ("answer", "flags", "words"),
    [
        (reasoning_model, (), "need reasoning_effort"),
        (reasoning_model, ("--temperature", 0.5), "'temperature' does not support"),
        (lambda request: refusal("Insufficient credits", status=200, code=402), (), "Insufficient credits"),
        (lambda request: refusal("Over quota.", status=429, code="insufficient_quota"), (), "Over quota"),
        (lambda request: (200, b"<!DOCTYPE html><title>Sign in</title>"), (), "Sign in"),
        (lambda request: refusal("maximum context length is 64 tokens"), (), "first request does not fit"),
    ],
)
def test_a_request_that_can_never_work_stops_the_run(score, answer, flags, words):
    rewards, output, requests = score(answer, *flags, "--concurrency", 1, status=2)
    assert (rewards, words in output) == ([], True)
    assert len(requests) <= 2


@pytest.mark.parametrize("body", ["[]", "{", '{"stream": true}', '{"a": NaN}'])
def test_a_wrong_extra_body(cli, body):
    assert "--extra-body" in cli("eval", "oracle", "--extra-body", body, status=2)


@pytest.mark.parametrize("text", [GOOD_CALL, "<tool_call>\n<function=submit>\n</function>\n</tool_call>"])
def test_calls_that_the_server_left_unparsed_are_no_score(score, text):
    rewards, output, _ = score(lambda request: completion(content=text), status=3)
    assert rewards == [None] * 8
    assert "--tool-call-parser" in output


def test_a_server_that_is_down_is_not_asked_for_every_episode(score):
    rewards, _, requests = score(lambda request: (503, {}), "--trials", 5, "--concurrency", 1, status=3)
    assert (rewards, len(requests)) == ([None] * 40, 8 * 3)


@pytest.mark.parametrize(("drops", "flags", "status"), [(True, (), 2), (True, ("--as-served",), 0), (False, (), 0)])
def test_a_server_that_drops_the_text_beside_a_call(score, drops, flags, status):
    def answer(request):
        rendered = [each | {"content": ""} if drops and "tool_calls" in each else each for each in request["messages"]]
        return careful(request, content="I think.", usage={"prompt_tokens": len(str(rendered)), "completion_tokens": 1})

    rewards, output, requests = score(answer, *flags, status=status)
    assert rewards == ([] if status else [1] * 8)
    assert ("drops that text" in output) == bool(status)
    assert status or len(requests) == 8 * 3 + (not flags)


@pytest.mark.parametrize(("usage", "tokens"), [({"prompt_tokens": "7", "completion_tokens": None}, 21), ("many", 0)])
def test_odd_usage_a_stray_newline_and_an_echoed_key(score, usage, tokens):
    def answer(request):
        assert {turn["content"] for turn in turns(request)} <= {"Your key is " + KEY}
        return careful(request, content=f"Your key is {KEY}\n", usage=usage, reasoning=KEY)

    assert score(answer)[0] == [1] * 8
    assert (score.records[0].input_tokens, score.records[0].messages[2]["content"]) == (tokens, "Your key is [key]")


@pytest.fixture
def endless_answer():
    """A server that sends a byte every 50 ms and never ends, and an event that is set once it has been asked."""
    asked = threading.Event()

    def trickle(connection):
        with connection, suppress(OSError):
            connection.recv(1 << 20)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99999999\r\n\r\n")
            asked.set()
            while True:
                connection.sendall(b" ")
                time.sleep(0.05)

    def accept():
        with suppress(OSError):
            while True:
                threading.Thread(target=trickle, args=[listener.accept()[0]], daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", asked


def test_the_time_limit_holds_for_the_whole_request(cli, endless_answer):
    flags = ("--tiers", "T0", "--episodes", 1, "--timeout", 0.5, "--retries", 0)
    assert "timed out after 0.5 s" in cli("eval", "openai:m", "--base-url", endless_answer[0], *flags, status=3)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["eval", "arena"])
def test_ctrl_c_does_not_wait_for_the_server(tmp_path, endless_answer, command):
    url, asked = endless_answer
    words = [BIN / "lost-update", command, "openai:m", "--base-url", url]
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell ignores it for `make test &`
    with subprocess.Popen(words, cwd=tmp_path, preexec_fn=as_in_a_terminal) as process:
        try:
            assert asked.wait(120)
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130  # one request alone would take 120 s to time out
        finally:
            process.kill()


def test_no_key_is_stored_from_the_body_of_a_request_or_its_echo(score, tmp_path):
    def answer(request):
        return (
            refusal(f"Overloaded: {request['api_key']}", 500)
            if episode_of(request) is EPISODES[-1]
            else careful(request)
        )

    body = json.dumps({"auth": KEY, "api_key": "another-secret"})
    _, output, _ = score(answer, "--extra-body", body, "--retries", 0, status=3)
    assert "Overloaded: [key]" in output
    assert "another-secret" not in (tmp_path / "out/episodes.jsonl").read_text()


@pytest.mark.parametrize(
    "last",
    [
        completion(content="Done.", tool_calls=[{"id": "", "type": "function"}]),
        completion(tool_calls=[{"id": "", "type": "function", "function": None}], finish="tool_calls"),
        completion(tool_calls=[{"function": {"name": "", "arguments": ""}}, {"function": {}}, {}, None]),
        completion(content=[None, {"type": "text", "text": "Done."}], tool_calls={}, function_call={}),
        (200, {"choices": [{"finish_reason": "stop"}]}),
        (200, {"choices": [{"message": None, "finish_reason": "length"}]}),
    ],
)
def test_a_finished_task_that_ends_in_an_empty_call_or_message_is_scored(score, cli, last):
    assert score(lambda request: last if len(turns(request)) == 2 else careful(request))[0] == [1] * 8
    assert {(record.outcome, record.malformed_calls) for record in score.records} == {("success", 0)}
    cli("audit", "out")


@pytest.mark.parametrize(
    "odd",
    [
        lambda call: [{"tool_calls": [{"id": "", "type": "function"}, call]}],
        lambda call: [{"tool_calls": call}],
        lambda call: [{"tool_calls": [call["function"]]}],
        lambda call: [{"function_call": call["function"]}],
        lambda call: [{"content": "Now."}, {"tool_calls": [call]}],
        lambda call: [{"tool_calls": [call | {"id": 7}], "reasoning": "\ud83d", "score": float("nan")}],
        lambda call: [{"tool_calls": [call, call] if call["function"]["name"] == "submit" else [call]}],
    ],
)
def test_a_call_in_an_odd_form_is_played_and_goes_back_in_the_usual_one(score, odd):
    def answer(request):
        for turn in turns(request):
            [call] = turn["tool_calls"]
            assert (call.keys(), type(call["id"]), "function_call" in turn) == ({"id", "type", "function"}, str, False)
        [call] = careful(request)[1]["choices"][0]["message"]["tool_calls"]
        return 200, {"choices": [{"message": message, "finish_reason": "stop"} for message in odd(call)]}

    assert score(answer)[0] == [1] * 8


def test_calls_with_one_id_or_with_no_name_are_each_answered(score):
    def answer(request):
        if turns(request):
            assert len({each["tool_call_id"] for each in request["messages"] if each["role"] == "tool"}) == 2
            return completion("submit")
        return completion(tool_calls=[{"id": "same", "function": {"arguments": '{"uri": "x"}'}}] * 2)

    assert score(answer)[0] == [0] * 8
    assert {record.malformed_calls for record in score.records} == {2}
