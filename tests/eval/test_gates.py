"""The gates for CI."""

import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from lost_update_eval import evaluate
from lost_update_eval.results.records import read_records

AGENT = """
import json, re
from pathlib import Path

def run(instruction, tools):
    slips = int(Path("slips").read_text())
    Path("slips").write_text(str(slips - 1))
    uri = re.search(r"doc://[\\w.-]*\\w", instruction)[0]
    while True:
        read = json.loads(tools["read"](uri))
        content = read["content"].replace("8080", "9090")
        result = tools["write"](uri, content) if slips > 0 else tools["update"](uri, content, read["revision"])
        if json.loads(result)["ok"]:
            return
"""
PLAY = ("prod=agent:gated:run", "--documents", "docs", "--all-documents", "--tiers", "T1")


@pytest.fixture
def gate(cli, monkeypatch):
    """Plays an agent that overwrites in its first `slips` episodes, by a change that no digest sees."""
    Path("gated.py").write_text(AGENT)
    monkeypatch.syspath_prepend(Path.cwd())
    Path("docs").mkdir()
    Path("docs/a.json").write_text('{"port": 8080, "name": "api", "replicas": 2}')
    task = {"file": "a.json", "instruction": "Move to port 9090.", "change": {"old": "8080", "new": "9090"}}
    Path("docs/tasks.yaml").write_text(json.dumps([task]))

    def run(slips, *flags, status=0, episodes=10):
        Path("slips").write_text(str(slips))
        return cli("eval", *PLAY, "--episodes", episodes, *flags, status=status)

    return run


def test_six_lost_updates_in_150_fail_the_gate_and_show_in_the_report(cli, gate):
    gate(0, "--out", "lastweek", episodes=150)
    output = gate(6, "--out", "today", "--fail-under", 0.95, "--baseline", "lastweek", status=1, episodes=150)
    assert "it alone lost an update in 6, and the other in 0" in output
    assert "which is under" not in output
    cli("report", "today", "lastweek", "--against", "prod")
    report = Path("today/report.md").read_text()
    assert "On this file it is worse than prod (lastweek)" in report
    assert "Reward minus that of prod (lastweek)" in report
    assert "only prod (today), prod (lastweek)" in cli("report", "today", "lastweek", "--against", "dev", status=2)
    gate(2, "--baseline", "lastweek")
    gate(0, "--baseline", "today")


def test_lost_updates_are_counted_and_scripts_are_not_judged(gate):
    gate(2, "naive_retry", "--max-lost-updates", 2)
    gate(0, "naive_retry", "--max-lost-updates", 0, "--fail-under", 1)
    assert "lost an update in 3 of 10" in gate(3, "--max-lost-updates", 2, status=1)


def test_a_gate_passes_no_agent_on_its_stored_episodes(gate):
    gate(0, "--fail-under", 0.9, "--out", "o")
    gate(10, "--fail-under", 0.9, "--out", "o", status=1)
    gate(0, "--fail-under", 0.9, "--out", "o", episodes=11)
    assert "cannot be the baseline" in gate(0, "--baseline", "o", "--out", "./o", status=2)
    assert [{each.reward for each in read_records(Path(name))} for name in ("o", "o/replaced.jsonl")] == [{1}, {0, 1}]


def test_an_agent_that_never_writes_does_not_pass(cli):
    assert "met a conflict in 0" in cli("eval", "noop", "--episodes", 1, "--max-lost-updates", 0, status=1)


def test_junit_has_a_case_for_each_check(cli, gate):
    def cases():
        return {
            each.get("name"): [found.tag for found in each] for each in ElementTree.parse("ci/j.xml").iter("testcase")
        }

    gate(1, "--fail-under", 0.5, "--max-lost-updates", 0, "--junit", "ci/j.xml", status=1)
    assert cases() == {"every episode has a score": [], "mean reward on T1": [], "lost updates": ["failure"]}
    cli("eval", "no-such-policy", "--junit", "ci/j.xml", status=2)
    assert cases() == {"every episode has a score": ["error"]}
    assert "no XML file" in cli("eval", "oracle", "--junit", "gated.py", status=2)
    assert Path("gated.py").read_text() == AGENT


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--baseline", "nowhere"], "no episodes.jsonl"),
        (["--baseline", "base", "--size", "small"], "size was standard, now small"),
        (["--baseline", "base", "--tiers", "T2"], "has 0 of these episodes"),
        (["--baseline", "base", "--tiers", "T1"], "takes 6 to tell"),
        (["--max-lost-updates", 0, "--tiers", "T0"], "T0 has none"),
    ],
)
def test_a_gate_that_could_not_fail_is_refused(cli, flags, cause):
    assert not any(check.failure for check in evaluate("oracle", tiers="T1", episodes=1, out="base").checks)
    assert cause in cli("eval", "oracle", *flags, "--out", "out", status=2)
    assert not Path("out").exists()
