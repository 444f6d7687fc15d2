"""A user's files, through `eval`."""

import json

import pytest

from lost_update_env import Options
from lost_update_eval import evaluate
from lost_update_eval.report.verdicts import verdict_on
from lost_update_eval.results.records import read_records
from support.own_files import folder_with


def played(folder, out, *policies, **flags):
    return evaluate(*policies or ["oracle"], game=Options(documents=folder, all_documents=True), out=out, **flags)


def test_no_secret_reaches_the_episodes(cli, tmp_path):
    folder = folder_with(
        tmp_path, {"prod.env": "PORT=80\nAPI_TOKEN=made-up-1\n", "a.yaml": "n: 1\npassword: made-up-2\n"}
    )
    output = cli(
        "eval", "oracle", "naive_retry", "--documents", folder, "--all-documents", "--episodes", 2, "--out", "o"
    )
    stored = (tmp_path / "o/episodes.jsonl").read_text()
    assert "API_TOKEN=REDACTED" in stored and "made-up" not in stored + output
    assert "Masked 1 secret in prod.env" in output


def test_a_seed_with_no_overlap_is_not_counted_as_t3(tmp_path, capsys):
    task = {"file": "a.md", "instruction": "Drop it.", "change": {"old": "Two\n", "new": ""}}
    folder = folder_with(tmp_path, {"a.md": "One\n\nTwo\nThree\n", "b.yaml": "n: 1\n"}, task)
    tiers = [record.tier for record in played(folder, tmp_path / "o", tiers="T1,T3", episodes=4).records]
    assert sorted(tiers) == ["T1"] * 4 + ["T3"] * 2
    assert "T3 leaves out 2 of 4 seeds" in capsys.readouterr().err


def test_a_second_evaluation_in_one_process_sees_an_edited_file(tmp_path):
    folder = folder_with(tmp_path, {"a.yaml": "n: 1\n"})
    played(folder, tmp_path / "o", episodes=1)
    (folder / "a.yaml").write_text("other: 1\n")
    with pytest.raises(ValueError, match="documents_digest was"):
        played(folder, tmp_path / "o", episodes=1)


def test_episodes_of_earlier_rules_go_on_whatever_digest_those_gave(cli, tmp_path):
    folder = folder_with(tmp_path, {"a.yaml": "n: 1\n"})
    played(folder, tmp_path / "o", episodes=1)
    earlier = [
        each.stored() | {"rules_version": 2, "documents_digest": "0" * 16} for each in read_records(tmp_path / "o")
    ]
    (tmp_path / "o/episodes.jsonl").write_text("".join(json.dumps(each) + "\n" for each in earlier))
    assert "All 4 episodes replay" in cli("audit", "o")
    assert {record.rules_version for record in played(folder, tmp_path / "o", episodes=1).records} == {3}
    assert [each.stored() for each in read_records(tmp_path / "o")[:4]] == earlier


def test_records_and_verdicts_count_lost_updates_and_damage_apart(tmp_path):
    result = evaluate("naive_retry", "junk_key", tiers="T1", episodes=3, out=tmp_path)
    counts = {(each.policy, each.lost_updates, each.damage, each.wrong_values) for each in result.records}
    assert counts == {("naive_retry", 1, 0, 0), ("junk_key", 0, 1, 0)}
    lossy, messy = (" ".join(verdict_on(row).sentences) for row in result.summary.rows)
    assert "update in 3 of the 3" in lossy and "damaged" not in lossy
    assert "It lost another" not in messy and "damaged something outside its task in 3 episodes" in messy


def test_a_task_with_a_check_is_not_served(cli, tmp_path):
    task = {"file": "a.md", "instruction": "Do it.", "change": {"old": "a", "new": "b"}, "check": "grep -q b {file}"}
    folder = folder_with(tmp_path, {"a.md": "a\n"}, task)
    assert "cannot be served" in cli("serve", "--documents", folder, "--all-documents", status=2)
