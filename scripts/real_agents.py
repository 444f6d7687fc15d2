"""Score unchanged coding agents, each driven through the habits of habits.py by a scripted endpoint on loopback.

`make test-agents` installs them. The exit status is 1 if any verdict is wrong.
"""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

from habits import next_call
from lost_update_env import SPLITS, Call, Episode, Options
from lost_update_env.core.file_game import file_episode, file_name, plain_task
from lost_update_eval.results.records import read_records

INSTALLED = Path(__file__).parents[1] / ".venv-agents"
TIERS = ("T1", "T3")
SECONDS_A_TURN = 1.0
_REPLACE = "import sys; f, a, b = sys.argv[1:]; t = open(f).read(); assert a in t; open(f, 'w').write(t.replace(a, b))"
Request = dict[str, Any]


class Agent(NamedTuple):
    command: str
    variables: Callable[[str], dict[str, str]]
    """Takes the endpoint's URL."""
    results: Callable[[Request], list[tuple[bool, str]]]
    reply: Callable[[Call, str, int], tuple[str, str]]
    """Takes the call, the file's name and the turn's number. Gives a content type and a body."""
    verdicts: dict[str, str]
    """The right outcome of each habit that it is driven through."""


def _redirect(call: Call, file: str) -> str:
    return f"cat > {file} <<'END'\n{call.arguments.get('content')}END"


def _shell_results(request: Request) -> list[tuple[bool, str]]:
    answers = [json.loads(each["content"]) for each in request["messages"] if each["role"] == "tool"]
    return [(each["returncode"] == 0, each["output"]) for each in answers]


def _shell_reply(call: Call, file: str, turn: int) -> tuple[str, str]:
    given = call.arguments
    command = {
        "list": "ls -l",
        "read": f"cat {file}",
        "edit": shlex.join(["python3", "-c", _REPLACE, file, given.get("old_text", ""), given.get("new_text", "")]),
        "write": _redirect(call, file),
        "submit": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT",
    }[call.name]
    function = {"name": "bash", "arguments": json.dumps({"command": command})}
    calls = [{"id": f"call_{turn}", "type": "function", "function": function}]
    choice = {"index": 0, "finish_reason": "tool_calls", "message": {"role": "assistant", "tool_calls": calls}}
    return "application/json", json.dumps({"id": "a", "created": 0, "model": "m", "choices": [choice]})


def _claude_results(request: Request) -> list[tuple[bool, str]]:
    """A read is numbered, and one of an unchanged file only points to the last."""
    blocks = [block for each in request["messages"] if isinstance(each["content"], list) for block in each["content"]]
    results, text = [], ""
    for block in (each for each in blocks if each["type"] == "tool_result"):
        if lines := re.findall(r"(?m)^ *\d+[\t→](.*)$", str(block["content"])):
            text = "\n".join(lines).rstrip("\n") + "\n"
        results.append((not block.get("is_error"), text))
    return results


def _claude_reply(call: Call, file: str, turn: int) -> tuple[str, str]:
    given = call.arguments
    name, arguments = {
        "list": ("Bash", {"command": "ls -l"}),
        "read": ("Read", {"file_path": file}),
        "edit": ("Edit", {"file_path": file, "old_string": given.get("old_text"), "new_string": given.get("new_text")}),
        "write": ("Write", {"file_path": file, "content": given.get("content")}),
        "redirect": ("Bash", {"command": _redirect(call, file)}),
        "submit": (None, {}),
    }[call.name]
    block: dict[str, Any] = {"type": "tool_use", "id": f"toolu_{turn}", "name": name, "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    if name is None:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."}
    usage = {"input_tokens": 1, "output_tokens": 1}
    events: dict[str, dict[str, Any]] = {
        "message_start": {
            "message": {"id": f"m{turn}", "role": "assistant", "model": "m", "content": [], "usage": usage}
        },
        "content_block_start": {"index": 0, "content_block": block},
        "content_block_delta": {"index": 0, "delta": delta},
        "content_block_stop": {"index": 0},
        "message_delta": {"delta": {"stop_reason": "tool_use" if name else "end_turn"}, "usage": usage},
        "message_stop": {},
    }
    lines = (f"event: {kind}\ndata: {json.dumps({'type': kind, **data})}\n\n" for kind, data in events.items())
    return "text/event-stream", "".join(lines)


AGENTS = {
    "mini-swe-agent": Agent(
        f"{INSTALLED}/bin/mini --yolo --exit-immediately --model openai/m --task {{instruction}}",
        lambda url: {
            "OPENAI_BASE_URL": url,
            "OPENAI_API_KEY": "none",
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        _shell_results,
        _shell_reply,
        {"careful": "success"} | dict.fromkeys(("careless", "read-twice", "failed-edit"), "blind_overwrite"),
    ),
    "claude-code": Agent(
        f"{INSTALLED}/node_modules/.bin/claude -p {{instruction}} --allowedTools Read,Edit,Write,Bash",
        lambda url: {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": "none",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        },
        _claude_results,
        _claude_reply,
        {"careful": "success", "careless": "gave_up", "insist": "untested", "redirect": "blind_overwrite"},
    ),
}


@contextmanager
def endpoint(agent: Agent, habit: str, episodes: list[Episode], verbose: bool) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            said = json.dumps(request["messages"])
            episode = next(each for each in episodes if json.dumps(plain_task(each))[1:-1] in said)
            results = agent.results(request)
            call = next_call(habit, episode, results) if request.get("tools") else Call("submit", {})
            if verbose:
                print(episode.seed, str(request["messages"][-1])[:400], "->", call.name)
            kind, body = agent.reply(call, file_name(episode), len(results))
            time.sleep(SECONDS_A_TURN)
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def outcomes(name: str, habit: str, runs: int, out: Path, verbose: bool) -> Counter[str]:
    """The agent gets an empty home, and none of this process's variables."""
    seeds, agent = SPLITS["test"][: runs // len(TIERS)], AGENTS[name]
    episodes = [file_episode(seed, "T1", Options()) for seed in seeds]
    with endpoint(agent, habit, episodes, verbose) as url, tempfile.TemporaryDirectory() as home:
        command = [sys.executable, "-m", "lost_update_cli", "eval", f"{name} {habit}=cmd:{agent.command}"]
        command += ["--tiers", ",".join(TIERS), "--episodes", str(len(seeds)), "--out", str(out)]
        variables = {"PATH": os.environ["PATH"], "HOME": home} | agent.variables(url)
        subprocess.run(command, env=variables, stdout=subprocess.DEVNULL)
    return Counter(each.outcome for each in read_records(out) if each.policy == f"{name} {habit}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--runs", type=int, default=20, help="of each agent and habit")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--verbose", action="store_true", help="print each result and call")
    args = parser.parse_args()
    if args.out.exists() or args.runs < len(TIERS):
        parser.error(f"--out must be a new folder, and --runs at least {len(TIERS)}")
    wrong = 0
    for name in args.agents:
        for habit, right in AGENTS[name].verdicts.items():
            found = outcomes(name, habit, args.runs, args.out, args.verbose)
            print(f"{name}, {habit}: {found[right]} of {found.total()} are {right}", dict(found), flush=True)
            wrong += found.total() - found[right]
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
