"""What the tests of programs share, under both versions of `mcp`."""

import json
import os
import shlex
import sys
from pathlib import Path

import pytest

from lost_update_env import SPLITS, make_env, run_script, scripts_for
from support.runs import ROOT

SEED = SPLITS["test"][0]


def bare_client(script, tier, ending="exit", first=None, seeds=1, **options):
    """The policy that makes the script's `first` calls, by default all, and then ends in that way."""
    calls = {}
    for seed in SPLITS["test"][:seeds]:
        env = make_env(tier, **options)
        instruction = env.reset(seed)
        calls[instruction] = [call for call, _ in run_script(scripts_for(tier)[script], env)][:first]
    Path("calls.json").write_text(json.dumps(calls))
    words = [sys.executable, str(ROOT / "tests/support/mcp_agent.py"), "{mcp_url}", "{instruction}", ending]
    return f"cmd:{shlex.join(words)}"


def filesystem_server():
    program = ROOT / ".venv/node/node_modules/.bin/mcp-server-filesystem"
    if not program.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("the filesystem server needs npm, and then `make test`")
    return shlex.join([str(program), "{folder}"])
