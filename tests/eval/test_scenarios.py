"""Scenarios and variations through `eval`, `report`, `play` and `audit`."""

import json
import re
import sys
from dataclasses import replace

import pytest

from lost_update_env import TASKS, Options, make_episode
from lost_update_env.core.registry import parse_tiers
from lost_update_eval.audit import audit_scenarios
from lost_update_eval.policies.scripted import script_policy
from lost_update_eval.report.timeline import timeline
from lost_update_eval.results.records import make_record, read_records
from lost_update_eval.results.replay import replay
from lost_update_runtime.messages import call_message, result_message
from lost_update_runtime.rollout import EpisodeKey, Rollout
from scenario_docs import PAGE, generated


def test_every_scenario_is_scored_reported_and_replayed(cli, tmp_path):
    words = ("oracle", "careless", "blind_write", "--tiers", "T1,hazards,sharing", "--episodes", 2, "--out", "out")
    output = cli("eval", *words, "--size", "small", "--details")
    assert "blind_write cannot play erased, versioned, events, crdt, ownership, turns, messages, lease" in output
    assert re.search(r"lease +1\.00 \[.*\] +0\.50 \[.*\] +n/a", output)
    assert "failed_check" in output
    cli("report", "out")
    oracle = json.loads((tmp_path / "out/report.json").read_text())["sections"][0]["policies"][0]["tiers"]
    assert {tier: cell["reward"]["mean"] for tier, cell in oracle.items()} == dict.fromkeys(
        parse_tiers("T1,hazards,sharing"), 1
    )
    records = read_records(tmp_path / "out")
    assert f"All {len(records)} episodes replay exactly" in cli("audit", "out")
    for record in records:
        rival_commits = [commit for commit in record.commits if commit.author == "rival"]
        assert sum(event.author == "rival" for event in timeline(record)) == len(rival_commits)


def test_variations_get_sections_of_their_own(cli, tmp_path):
    (tmp_path / "mine").mkdir()
    for number in range(3):
        (tmp_path / f"mine/{number}.json").write_text(json.dumps({"n": number, "name": "x"}))
    flags = [(), ("--dialect", "ETCD", "--hints", "none"), ("--contention", 0.5), ("--documents", "mine/")]
    for number, each in enumerate(flags):
        cli("eval", "oracle", "--episodes", 2, "--fail-under", 1, "--out", number, *each)
    assert "dialect was default, now http" in cli("eval", "oracle", "--dialect", "http", "--out", 0, status=2)
    assert "replay exactly" in cli("audit", *range(4))
    (tmp_path / "mine").rename(tmp_path / "gone")
    cli("report", *range(4))
    sections = json.loads((tmp_path / "0/report.json").read_text())["sections"]
    assert [(each["dialect"], each["contention"], each["documents"]) for each in sections] == [
        ("default", 0, None),
        ("etcd", 0, None),
        ("default", 0.5, None),
        ("default", 0, "mine"),
    ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("eval oracle --tiers T1,lease --dialect edit", "edit dialect applies only to T0 to T3"),
        ("play oracle --tier undo --contention 0.5", "contention applies only to T0 to T3"),
        ("eval guess_rival --tiers lease", "cannot play lease"),
        ("play always_decline", "cannot play T1"),
        ("eval oracle --documents nowhere", "must be a folder"),
    ],
)
def test_what_does_not_fit_is_refused(cli, tmp_path, words, cause):
    assert cause in cli(*words.split(), status=2)
    assert not list(tmp_path.iterdir())


def test_a_person_can_use_any_tool_set(cli):
    edits = [json.dumps(operation) for operation in ({"op": "increase", "path": "x", "value": 1}, {"op": "?"})]
    output = cli(
        "play", "--tier", "events", input=f"events\nevents 1\nappend_event {edits[0]}\nappend_event {edits[1]}\n"
    )
    assert "append_event EVENT | compact UPTO | events AFTER | submit" in output
    assert ('"snapshot"' in output, '"events": []' in output, "+ x: 1" in output, "op must be" in output) == (True,) * 4
    assert '{"rate":' in cli("play", "--tier", "premise", input="read doc://rates\n")


def test_a_person_can_use_any_dialect(cli, tmp_path):
    (tmp_path / "ours.yaml").write_text("tools: {read: {name: openTicket, arguments: {uri: slug}}}")
    episode = make_episode(0, "T0", Options(size="small", dialect="edit"))
    output = cli("play", "--tier", "T0", "--dialect", "ours.yaml", input=f"openticket {episode.uri}\n")
    assert json.dumps(episode.document, separators=(",", ":")) in output
    old, new = (json.dumps(each, indent=2) for each in (episode.document, episode.apply_intent(episode.document)))
    line = next(line for line in old.splitlines() if line not in new)
    other = next(line for line in new.splitlines() if line not in old)
    assert "reward 1.00" in cli("play", "--tier", "T0", "--dialect", "edit", input=f"edit '{line}' '{other}'\n")


def test_a_policy_is_given_each_episodes_own_tools(cli, tmp_path, monkeypatch):
    source = "def act(messages, tools):\n    return {'content': ' '.join(t['function']['name'] for t in tools)}\n"
    (tmp_path / "names_its_tools.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    cli("eval", "names_its_tools:act", "--tiers", "T0,crdt", "--episodes", 1, "--out", "out")
    said = [record.messages[-1]["content"] for record in read_records(tmp_path / "out")]
    assert said == ["create delete read stat submit update write", "apply submit sync"]


def test_the_audit_fails_a_cheat_that_pays(monkeypatch):
    undo = TASKS["undo"]
    monkeypatch.setattr("lost_update_eval.audit.TASKS", {"undo": replace(undo, cheats={undo.oracle: 0})})
    monkeypatch.setitem(TASKS, "undo", replace(undo, cheats={undo.oracle: 0}))
    assert audit_scenarios(2, "small")[1] == ["reapply scores 1.0000 on undo, and should score 0"]


def test_the_page_is_what_the_code_generates():
    assert PAGE.read_text() == generated(PAGE.read_text()), "run python scripts/scenario_docs.py"


@pytest.mark.parametrize("name", ["ceiling", "queue"])
def test_the_examples_of_adding_a_scenario(cli, tmp_path, monkeypatch, name):
    on_the_page = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
    example = on_the_page if name == "ceiling" else (PAGE.parents[1] / "examples/job_queue.py").read_text()
    assert not re.search(r"\._", example)
    (tmp_path / "my_scenarios.py").write_text(example)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LOST_UPDATE_SCENARIOS", "my_scenarios")
    try:
        cli("eval", "oracle", "careless", "--tiers", name, "--out", "out")
        assert "replay exactly" in cli("audit", "out")
    finally:
        TASKS.pop(name, None)
        sys.modules.pop("my_scenarios", None)
    assert {(record.policy, record.reward) for record in read_records(tmp_path / "out")} == {
        ("oracle", 1),
        ("careless", 0),
    }
    monkeypatch.setenv("LOST_UPDATE_SCENARIOS", "no_such_module")
    assert "cannot load no_such_module" in cli("report", "out", status=2)
    monkeypatch.delenv("LOST_UPDATE_SCENARIOS")
    cli("report", "out")
    assert name in (tmp_path / "out/report.md").read_text()
    assert f"unknown tier '{name}'" in cli("audit", "out", status=2)


def test_a_turns_room_does_not_depend_on_the_other_tiers(cli, tiny, tmp_path):
    def written(tiers):
        cli("eval", tiny, "--tiers", tiers, "--episodes", 1, "--size", "small", "--out", tiers)
        return {record.tier: record.output_tokens for record in read_records(tmp_path / tiers) if record.truncated}

    alone, together = written("T1"), written("T1,voided")
    assert alone["T1"] == together["T1"] < together["voided"]


def test_replay_allows_for_the_words_of_a_stored_error_and_for_nothing_else():
    rollout = Rollout(EpisodeKey("T1", 0), Options())
    rollout.take(call_message("read", {}))
    record = make_record(rollout, script_policy("noop"))
    record.messages[-1] = result_message("read", str({"error": "SharedDocument.read() missing 1 required argument"}))
    assert replay(record) == []
    record.messages[-1] = result_message("read", '{"ok":true}')
    assert len(replay(record)) == 1
