"""The examples for Inspect and verifiers, against the real packages. `make test-stacks` makes their environment."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from lost_update_env import SPLITS, make_env, run_script, scripts_for
from support.servers import serving

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


@contextmanager
def model(folder):
    """Gives a way to run a program, and the URL of a model that wins the first test seed and loses the second."""
    plays = {}
    for seed, script in zip(SPLITS["test"], ("oracle", "naive_retry"), strict=False):
        env = make_env("T3")
        instruction = env.reset(seed)
        plays[instruction] = [call for call, _ in run_script(scripts_for("T3")[script], env)]

    def answer(method, path, headers, body):
        messages = json.loads(body)["messages"]
        [calls] = [calls for instruction, calls in plays.items() if instruction in messages[1]["content"]]
        turn = sum(each["role"] == "assistant" for each in messages)
        message = {"role": "assistant", "content": "Done."}
        if turn < len(calls):
            function = {"name": calls[turn].name, "arguments": json.dumps(calls[turn].arguments)}
            message |= {
                "content": "",
                "tool_calls": [{"index": 0, "id": f"call_{turn}", "type": "function", "function": function}],
            }
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if turn < len(calls) else "stop"}
        reply = {"id": "a", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}
        if not json.loads(body).get("stream"):
            return 200, reply
        choice["delta"] = choice.pop("message")
        chunk = json.dumps(reply | {"object": "chat.completion.chunk"})
        return 200, f"data: {chunk}\n\ndata: [DONE]\n\n".encode(), {"Content-Type": "text/event-stream"}

    with serving(answer) as url:
        paths = os.pathsep.join([str(ROOT / "env"), str(ROOT / "examples/stacks")])
        settings = {
            "PYTHONPATH": paths,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "OWN_BASE_URL": url,
            "OWN_API_KEY": "none",
        }
        yield lambda *words: subprocess.run(words, cwd=folder, env=os.environ | settings, check=True, timeout=200), url


def test_inspect(tmp_path):
    (tmp_path / "task.py").write_bytes((ROOT / "examples/stacks/inspect_task.py").read_bytes())
    with model(tmp_path) as (run, _):
        run(
            "inspect",
            "eval",
            "task.py",
            "--model",
            "openai-api/own/m",
            "-T",
            "episodes=2",
            "--log-format",
            "json",
            "--display",
            "plain",
        )
    [log] = tmp_path.glob("logs/2*.json")
    assert [sample["scores"]["reward"]["value"] for sample in json.loads(log.read_text())["samples"]] == [1, 0]


def test_verifiers(tmp_path):
    with model(tmp_path) as (run, url):
        run(
            *(
                "vf-eval",
                "lost-update-tasks",
                "--model",
                "m",
                "--client.base-url",
                url,
                "--client.api-key-var",
                "OWN_API_KEY",
            ),
            *("--env.agent.harness.id", "null", "--env.agent.runtime.type", "subprocess", "--no-push", "--no-rich"),
            *("--env.taskset.split", "test", "--env.taskset.episodes", "2", "--output-dir", "out"),
        )
    [log] = tmp_path.glob("out/**/traces.jsonl")
    traces = [trace for line in log.read_text().splitlines() for trace in json.loads(line)["traces"]]
    assert {
        each["task"]["data"]["seed"] - SPLITS["test"][0]: each["rewards"]["reward"]["score"] for each in traces
    } == {0: 1, 1: 0}
