"""No stale, merged or mislabelled result."""

import gzip
import json
import shutil
import sys
from pathlib import Path

import pytest

from lost_update_env import SPLITS, Options, make_env
from lost_update_env.generate.own_files.library import read_library
from lost_update_eval.results.records import read_records

STORED = Path(__file__).parents[1] / "stored"
FEW = ("--tiers", "T1", "--episodes", 4, "--size", "small")
AGENT = """
from pathlib import Path
from lost_update_env import Call

def act(messages, tools):
    return Call("submit", {}) if len(messages) > int(Path("prompt.txt").read_text()) else Call("stat", {"uri": "x"})

def fails(messages, tools):
    raise ConnectionError("no route")

def exits(messages, tools):
    raise SystemExit(1)
"""


@pytest.fixture
def agent(tmp_path):
    name = f"agent_{tmp_path.name}"  # a module is imported once a process
    (tmp_path / f"{name}.py").write_text(AGENT)
    (tmp_path / "prompt.txt").write_text("0")
    return name


def save_documents(folder, numbers):
    folder.mkdir(parents=True, exist_ok=True)
    for number in numbers:
        (folder / f"{number}.json").write_text(json.dumps({"port": number, "name": "x"}))
    return str(folder)


def test_a_function_plays_afresh_unless_the_folder_is_named(cli, agent, tmp_path):
    for prompt in "02":
        (tmp_path / "prompt.txt").write_text(prompt)
        cli("eval", f"{agent}:act", *FEW)
        cli("arena", f"{agent}:act", "--agents", 2, "--rounds", 1)
    assert [read_records(each)[0].steps for each in sorted(tmp_path.glob("runs/eval-*"))] == [1, 2]
    assert [json.loads(each.read_text())["calls"] for each in sorted(tmp_path.glob("runs/*/rounds.jsonl"))] == [2, 4]
    assert "Taking 4 of 4" in [cli("eval", f"{agent}:act", *FEW, "--out", "mine") for _ in range(2)][1]


def test_policies_of_one_name_in_two_folders_get_two_rows(cli, agent, tmp_path):
    for folder, prompt in (("a", "0"), ("b", "2")):
        (tmp_path / "prompt.txt").write_text(prompt)
        cli("eval", f"{agent}:act", "oracle", *FEW, "--out", folder)
    cli("report", "a", "b", "--out", "both")
    [section] = json.loads((tmp_path / "both/report.json").read_text())["sections"]
    rows = {row["policy"]: row["tiers"]["T1"] for row in section["policies"]}
    assert {name: cell["calls"] for name, cell in rows.items()} == {
        f"{agent}:act (a)": 1,
        f"{agent}:act (b)": 2,
        "oracle": 5,
    }
    assert [cell["met"] for cell in rows.values()] == [0, 4, 0]
    (tmp_path / "joined.jsonl").write_text("".join((tmp_path / each / "episodes.jsonl").read_text() for each in "ab"))
    assert "two different episodes" in cli("report", "joined.jsonl", status=2)


def test_labels(cli):
    assert "careful" in cli("eval", "careful=oracle", "oracle", *FEW, "--out", "out")
    assert "policy was oracle, now noop" in cli("eval", "careful=noop", *FEW, "--out", "out", status=2)
    assert "two policies are called a" in cli("eval", "a=noop", "a=oracle", status=2)
    assert "cannot be a label" in cli("eval", "oracle=noop", status=2)


@pytest.mark.slow
def test_two_settings_of_a_model_in_one_report_and_never_two_backends(cli, tiny, tmp_path):
    flags = (*FEW, "--max-turn-tokens", 3, "--out", "out")
    assert "4 episodes cut off (turn limit 3 tokens)" in " ".join(cli("eval", f"cold={tiny}", *flags).split())
    cli("eval", f"hot={tiny}", "--temperature", 1, *flags)
    assert "backend was sampler, now generate" in cli("eval", f"cold={tiny}", "--backend", "generate", *flags, status=2)
    records = read_records(tmp_path / "out")
    assert {(each.policy, each.sampling["temperature"]) for each in records} == {("cold", 0), ("hot", 1)}
    assert records[0].versions.keys() >= {"python", "lost-update-grpo", "torch", "transformers"}


@pytest.mark.slow
def test_a_moved_run_is_not_compared_with_itself(cli, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "old", ignore=shutil.ignore_patterns("episodes.jsonl"))
    cli("eval", "old/final", *FEW, "--max-turn-tokens", 3, "--out", "old")
    (tmp_path / "old").rename(tmp_path / "new")
    cli("eval", "new/final", *FEW, "--max-turn-tokens", 3, "--out", "new")
    assert [record.policy for record in read_records(tmp_path / "new")] == ["new/final"] * 4


@pytest.mark.parametrize(("function", "words"), [("fails", "ConnectionError: no route"), ("exits", "SystemExit")])
def test_a_policy_that_raises_has_a_status_of_its_own(cli, agent, function, words):
    for command in (("eval", "--fail-under", 0.5), ("play",), ("arena",)):
        output = cli(command[0], f"{agent}:{function}", *command[1:], status=4)
        assert (words in output, "Traceback" in output) == (True, False)


def test_a_full_disk_leaves_the_last_good_report(cli, tmp_path):
    cli("eval", "oracle", *FEW, "--out", "out")
    cli("report", "out")
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    for name in ("report.json", "episodes.jsonl"):
        (tmp_path / f"out/.{name}.partial").symlink_to("/dev/full")
    for command in (("report", "out"), ("eval", "noop", *FEW, "--out", "out")):
        assert "No space left" in cli(*command, status=4)
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_the_interval_counts_documents(cli, tmp_path):
    save_documents(tmp_path / "docs/test", [1])
    output = " ".join(cli("eval", "oracle", "--documents", "docs", "--tiers", "T1", "--episodes", 200).split())
    assert "oracle 1.00 [0.17, 1.00]" in output
    assert "fall on 1 document," in output


def test_a_files_split_does_not_depend_on_the_others(tmp_path):
    def splits(count):
        library = read_library(Options(documents=save_documents(tmp_path / str(count), range(count))))
        return {(own.name, split) for split, some in library.splits.items() for own in some}

    assert splits(50) < splits(51) < splits(60)
    assert {split for _, split in splits(50)} == set(SPLITS)


def test_every_file_can_be_played(cli, tmp_path):
    save_documents(tmp_path / "docs/train", range(3))
    assert "--all-documents" in cli("eval", "oracle", "--documents", "docs", *FEW, status=2)
    assert "3 documents" in " ".join(cli("eval", "oracle", "--documents", "docs", "--all-documents", *FEW).split())


@pytest.fixture
def earlier(tmp_path):
    """An evaluation under the first version of the rules, in which one policy was paid for lost updates."""
    (tmp_path / "out").mkdir()
    (tmp_path / "out/episodes.jsonl").write_bytes(gzip.decompress((STORED / "71e8ca4-rules-1.jsonl.gz").read_bytes()))
    return tmp_path / "out/episodes.jsonl"


def test_audit_names_the_commit_for_what_it_cannot_replay_and_still_finds_tampering(cli, earlier):
    output = cli("audit", "out")
    assert "4 episodes were not checked" in output
    assert "commit 71e8ca4 replays them.\nThe other 4 episodes replay exactly" in output
    cli("eval", "oracle", *FEW, "--out", "out")
    earlier.write_text('"reward":0.5'.join(earlier.read_text().rsplit('"reward":1.0', 1)))
    assert "reward is 0.5, and replays as 1.0" in cli("audit", "out", status=1)


def test_a_score_that_todays_rules_would_not_give_is_reported_as_recorded(cli, tmp_path):
    shutil.copy(STORED / "dd4b51d-overpaid.jsonl", tmp_path / "episodes.jsonl")
    assert "1 episodes were not checked" in cli("audit", "episodes.jsonl", status=2)
    cli("report", ".")
    [section] = json.loads((tmp_path / "report.json").read_text())["sections"]
    assert {tier["reward"]["mean"] for tier in section["policies"][0]["tiers"].values()} == {1}


def test_earlier_rules_cannot_be_played():
    with pytest.raises(ValueError, match="commit 71e8ca4"):
        make_env("T1", rules_version=1).reset(0)


def test_earlier_episodes_report_as_recorded_and_are_not_pooled_with_new_ones(cli, earlier, tmp_path):
    before = earlier.read_text()
    assert "Taking 4 of 8" in cli("eval", "oracle", "revision_from_stat", *FEW, "--out", "out")
    assert earlier.read_text().startswith(before)
    cli("report", "out")
    sections = json.loads((tmp_path / "out/report.json").read_text())["sections"]
    means = {
        each["rules_version"]: [row["tiers"]["T1"]["reward"]["mean"] for row in each["policies"]] for each in sections
    }
    assert means == {1: [1, 1], 3: [1, 0]}
    assert "no prompt says so" in cli("eval", "noop", "--tiers", "T3", "--episodes", 1, "--details").replace("\n", " ")


def test_an_attempt_without_a_score_does_not_bind_its_folder(cli, tmp_path):
    program = tmp_path / "agent.py"
    for source in ("raise SystemExit(1)", "raise SystemExit(2)"):
        program.write_text(source)
        cli("eval", f"cmd:{sys.executable} agent.py {{mcp_url}} {{instruction}}", *FEW, "--out", "out", status=3)
    records = read_records(tmp_path / "out")
    assert (len(records), len({record.weights for record in records})) == (4, 1)


def test_a_report_says_nothing_of_what_a_policy_does_not_have(cli, tmp_path, monkeypatch):
    (tmp_path / "quits.py").write_text("def act(messages, tools):\n    return {'content': 'No.'}\n")
    (tmp_path / "prompt.txt").write_text("Be careful.")
    monkeypatch.syspath_prepend(tmp_path)
    flags = ("--tiers", "T1,events", "--episodes", 1, "--system-prompt", "prompt.txt", "--out", "out")
    assert "temperature" not in cli("eval", "quits:act", "naive_retry", *flags)
    cli("report", "out")
    assert (tmp_path / "out/report.html").read_text().count("<b>Scripts:</b>") == 1
