"""Stored episodes are not credited to a user's code once that has changed, wherever the change is."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from lost_update_env import TASKS
from lost_update_eval.own_code import code_digest, command_files

FEW = ("--episodes", 1, "--size", "small", "--out", "out")
SCENARIO = """
from dataclasses import replace
from pathlib import Path
from lost_update_env import TASKS, register_scenario

def draw(builder):
    return replace(TASKS["undo"].draw(builder), instruction=Path("instruction.txt").read_text())

register_scenario(replace(TASKS["undo"], name="changing", draw=draw))
"""


def save(files):
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


@pytest.mark.parametrize(
    "policy",
    [
        "{name}:act",
        "agent:{name}:act",
        f"cmd:{sys.executable} {{name}}.py {{{{mcp_url}}}} {{{{instruction}}}}",
        f"cmd:{sys.executable} -m {{name}} {{{{mcp_url}}}} {{{{instruction}}}}",
    ],
)
def test_a_change_to_a_module_that_a_policy_imports_is_refused(cli, tmp_path, policy):
    name = f"policy_{tmp_path.name}"  # a module is imported once a process
    source = """
import sys, urllib.request

def act(*_):
    return {"content": "No."}

def later():
    from parts import first

if __name__ == "__main__":
    headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
    urllib.request.urlopen(urllib.request.Request(sys.argv[1], b'{"jsonrpc":"2.0","id":1,"method":"ping"}', headers))
"""
    save({f"{name}.py": source, "parts/first.py": "from . import second", "parts/second.py": "CAREFUL = True"})
    command = ("eval", policy.format(name=name), "--tiers", "T1", *FEW)
    cli(*command)
    save({"unrelated.py": "", "parts/unused.py": ""})
    assert "Taking 1 of 1" in cli(*command)
    save({"parts/second.py": "CAREFUL = False"})
    assert "weights was" in cli(*command, status=2)


def test_installed_packages_are_left_out_and_a_large_file_is_read_to_its_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save({"agent.py": "import json, pytest, lost_update_env, agent\n", "big": "a" * 2**21, "broken.py": "import ("})
    assert code_digest([Path("agent.py")]) == code_digest([], Path("agent.py").read_text())
    before = code_digest(command_files(["node", "big", "broken.py"]))
    save({"big": "a" * 2**21 + "b"})
    assert code_digest(command_files(["node", "big", "broken.py"])) != before


@pytest.mark.parametrize(
    ("file", "has_digest"), [("changing.py", True), ("instruction.txt", True), ("instruction.txt", False)]
)
def test_a_changed_scenario_is_refused(cli, monkeypatch, tmp_path, file, has_digest):
    save({"changing.py": SCENARIO, "instruction.txt": "Do it."})
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LOST_UPDATE_SCENARIOS", "changing")
    command = ("eval", "oracle", "--tiers", "changing", *FEW)
    try:
        cli(*command)
        if not has_digest:
            record = json.loads(Path("out/episodes.jsonl").read_text())
            del record["scenario"]
            save({"out/episodes.jsonl": json.dumps(record) + "\n"})
        assert "Taking 1 of 1" in cli(*command)
        save({file: Path(file).read_text() + "\nEDITED = True"})
        assert "changing, which has changed since" in cli(*command, status=2)
    finally:
        TASKS.pop("changing", None)
        sys.modules.pop("changing", None)


def test_a_changed_tool_server_is_refused(cli):
    source = """
try:
    from mcp.server.fastmcp import FastMCP as Server
except ImportError:
    from mcp.server.mcpserver import MCPServer as Server

server = Server("mine")
server.tool(name="look")(lambda: "nothing")
server.run()
"""
    save({"server.py": source, "stops.py": "def act(messages, tools):\n    return {'content': 'No.'}\n"})
    command = ("eval", "stops:act", "--tiers", "T0", *FEW, "--mcp-server", f"{sys.executable} server.py {{folder}}")
    cli(*command)
    save({"server.py": source.replace("nothing", "something")})
    assert "tool_server was" in cli(*command, status=2)
    unnamed = [word for word in command if word not in ("--out", "out")]
    assert not any("Taking" in cli(*unnamed) for _ in range(2))


def test_a_changed_dialect_file_or_system_prompt_is_refused(cli):
    save({"mine.yaml": "system_prompt: One.\n", "prompt.txt": "One.", "ends.py": "act = lambda *_: {}\n"})
    command = ("eval", "ends:act", "--tiers", "T0", *FEW, "--dialect", "mine.yaml", "--system-prompt", "prompt.txt")
    cli(*command)
    save({"prompt.txt": "Two."})
    assert "system_prompt was" in cli(*command, status=2)
    save({"prompt.txt": "One.", "mine.yaml": "system_prompt: Two.\n"})
    again = [sys.executable, "-m", "lost_update_cli", *map(str, command)]  # a process reads a dialect file once
    assert "dialect_digest was" in subprocess.run(again, capture_output=True, text=True, check=False).stderr


@pytest.mark.parametrize("command", ["uv run python -m mine", "env A=1 python3 -m mine", "./mine"])
def test_an_agents_imports_count_however_it_is_started(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    for name in ("mine.py", "mine"):
        Path(name).write_text("#!/usr/bin/env python3\nimport lost_update_helper\n")
    digests = set()
    for value in (1, 2):
        Path("lost_update_helper.py").write_text(f"X = {value}\n")
        digests.add(code_digest(command_files(command.split())))
    assert len(digests) == 2
