import gzip
import json
import shutil
import sys
import textwrap

import pytest

from lost_update_env import CHEATS, SPLITS
from lost_update_eval.locks import sole_writer
from lost_update_eval.results.records import read_records
from lost_update_runtime import backends
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.weights import find_weights

SCRIPTS = ("eval", "oracle", "naive_retry", "--episodes", 3, "--out", "out")


def test_the_file_and_the_table(cli, tmp_path):
    output = cli(*SCRIPTS, "--tiers", "t0,3", "--details")
    lines = [json.loads(line) for line in (tmp_path / "out/episodes.jsonl").read_text().splitlines()]
    assert [(line["policy"], line["tier"], line["seed"]) for line in lines] == [
        (policy, tier, seed)
        for policy in ("oracle", "naive_retry")
        for seed in SPLITS["test"][:3]
        for tier in ("T0", "T3")
    ]
    expected = {
        "format": 3,
        "rules_version": 3,
        "met": True,
        "split": "test",
        "trial": 0,
        "rules": "strict",
        "size": "standard",
        "reward": 0,
        "steps": 4,
    }
    assert lines[-1].items() >= (expected | {"clobbers": 1, "outcome": "stale_resend", "oracle_steps": 5}).items()
    assert [(each["author"], each["clobber"]) for each in lines[-1]["commits"]] == [
        ("rival", None),
        ("agent", "stale_resend"),
    ]
    assert "naive_retry 1.00 [0.38, 1.00] 0.00 [0.00, 0.62]" in " ".join(output.split())


def test_an_interrupted_evaluation_continues(cli, tmp_path):
    table = cli(*SCRIPTS)
    file = tmp_path / "out/episodes.jsonl"
    whole = file.read_bytes()
    for cut in (len(whole) // 3, whole.index(b"\n"), 0):
        file.write_bytes(whole[:cut])
        assert cli(*SCRIPTS).endswith(table)
        assert file.read_bytes() == whole


def test_a_file_as_people_save_it(cli, tmp_path):
    table = cli(*SCRIPTS)
    cli("report", "out", "--out", "clean")
    file = tmp_path / "out/episodes.jsonl"
    lines = [json.dumps(json.loads(line), sort_keys=True) for line in file.read_text().splitlines()]
    file.write_bytes(("\ufeff" + "\r\n\r\n".join(lines) + "\r\n  \r\n").encode())
    cli("report", "out")
    for name in ("report.md", "report.json"):
        assert (tmp_path / "out" / name).read_text() == (tmp_path / "clean" / name).read_text()
    assert "replay exactly" in cli("audit", "out")
    assert cli(*SCRIPTS) == f"Taking 24 of 24 episodes from out/episodes.jsonl.\n{table}"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("{oops", "line 2 is not JSON"),
        ('{"format": 4}', "has format 4"),
        ('{"format": 1}', "line 2: policy"),
        ("[]", "format number"),
    ],
)
def test_a_damaged_file_is_named_and_left_as_it_is(cli, tmp_path, line, message):
    cli(*SCRIPTS)
    file = tmp_path / "out/episodes.jsonl"
    damaged = file.read_text().replace("\n", f"\n{line}\n", 1)
    file.write_text(damaged)
    assert message in cli(*SCRIPTS, status=2)
    assert file.read_text() == damaged


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("oracle --rules classic", "rules was strict, now classic"),
        ("noop --unseen", "unseen was False, now True"),
        ("oracel", "Did you mean oracle?"),
        ("oracle --tiers T0,T9", "T0, T1, T2, T3"),
        ("oracle --split dev", "validation, test"),
        ("oracle --against nobody", "no policy 'nobody'"),
        ("oracle ./nowhere", "no model or adapter"),
        ("out", "holds no model and no adapter"),
        ("no_such_module:policy", "No module named"),
        ("openai:model", "or the --base-url"),
        ("openai:model --base-url http://127.0.0.1:PORT/v1", "--base-url"),
    ],
)
def test_refusals_come_before_any_episode(cli, tmp_path, words, message):
    cli(*SCRIPTS)
    before = (tmp_path / "out/episodes.jsonl").read_text()
    assert message in cli("eval", *words.split(), "--out", "out", status=2)
    assert (tmp_path / "out/episodes.jsonl").read_text() == before


def test_two_evaluations_cannot_share_a_folder(cli, tmp_path):
    with sole_writer(tmp_path / "out", "eval"):
        assert "another process" in cli(*SCRIPTS, status=2)


def test_fail_under(cli):
    cli(*SCRIPTS, "--tiers", "T0", "--fail-under", 1)
    assert "naive_retry fails the gate: mean reward on T1 is 0.000" in cli(*SCRIPTS, "--fail-under", 0.5, status=1)


def test_the_python_policy_in_the_docs(cli, tmp_path, monkeypatch):
    from support.runs import ROOT

    monkeypatch.setattr(sys, "path", list(sys.path))
    code = (ROOT / "docs/evaluation.md").read_text().split("```python\n")[1].split("```")[0]
    (tmp_path / "my_agent.py").write_text(textwrap.dedent(code))
    cli("eval", "my_agent:act", "--episodes", 1, "--out", "out")
    assert {(record.steps, record.outcome) for record in read_records(tmp_path / "out")} == {(1, "gave_up")}
    (tmp_path / "my_agent.py").write_text(code + "# edited\n")
    assert "weights was" in cli("eval", "my_agent:act", "--out", "out", status=2)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("adapter_config.json", '{"base', "names no base model"),
        ("adapter_config.json", '{"base_model_name_or_path": null}', "names no base model"),
        ("model.safetensors", None, "no safetensors weights"),
    ],
)
def test_a_damaged_model_folder(cli, tiny, tmp_path, name, text, message):
    folder = shutil.copytree(tiny, tmp_path / "model")
    (folder / "adapter_model.safetensors" if text else folder / "notes").touch()
    (folder / name).write_text(text) if text else (folder / name).unlink()
    assert message in cli("eval", "model", status=2)


@pytest.mark.slow
def test_a_run_is_evaluated_on_one_load_of_its_base_model(cli, finished_run, tmp_path, monkeypatch):
    loads, load = [], backends.load_base
    monkeypatch.setattr(backends, "load_base", lambda *arguments: loads.append(1) or load(*arguments))
    flags = ("--episodes", 1, "--tiers", "T1", "--size", "small", "--dtype", "float32", "--max-turn-tokens", 20)
    base = find_weights(str(finished_run / "best")).base
    cli("eval", finished_run, base, *flags, "--out", "out")
    assert len(loads) == 1
    *adapters, plain = read_records(tmp_path / "out")
    folders = [path.parent for path in finished_run.glob("*/adapter_config.json")]
    assert {record.weights for record in adapters} == {find_weights(str(folder)).digest() for folder in folders}
    assert (plain.truncated, plain.output_tokens, plain.outcome) == (True, 20, "gave_up")

    cli("eval", base, finished_run / "best", *flags, "--backend", "generate", "--out", "other")
    assert [record.messages for record in read_records(tmp_path / "other")] == [plain.messages, adapters[-1].messages]
    assert "temperature was 0.0, now 1.0" in cli("eval", base, *flags, "--temperature", 1, "--out", "out", status=2)


@pytest.mark.slow
def test_audit_fails_when_a_cheat_pays(cli, monkeypatch):
    monkeypatch.setitem(CHEATS, "reread_once", CHEATS["reread_once"]._replace(tiers=("T1",)))
    assert "reread_once scores 1.0000 on T1" in cli("audit", "--episodes", 3, "--size", "small", status=1)


def test_audit_names_each_result_and_score_that_differs(cli, tmp_path):
    cli(*SCRIPTS)
    file = tmp_path / "out/episodes.jsonl"
    lines = [json.loads(line) for line in file.read_text().splitlines()]
    lines[0]["messages"][3]["content"] = "\x1b[2J"
    lines[-1]["reward"] = 1
    file.write_text("\n".join(map(json.dumps, lines)))
    first, second = cli("audit", file, status=1).splitlines()
    assert first.startswith("oracle, T0, seed 2000000000, trial 0: message 4 is '\\x1b[2J'")
    assert second.endswith("reward is 1.0, and replays as 0.0")


def test_play(cli):
    watched = cli("play", "naive_retry", "--tier", "T3", "--seed", 7)
    authors = [line.split()[0] for line in watched.splitlines() if not line.startswith(" ")]
    assert authors == ["task", "agent", "rival", "agent", "agent", "!!", "!!", "expert", "agent", "score"]
    typed = cli("play", "--tier", "T0", input='read\nhuh\nupdate x\nwrite {"[red]": "\\u001b[2J"}\nsubmit\n')
    assert '+ [red]: "\\u001b[2J"' in typed
    assert "reward 0.00, damaged" in typed
    assert "gave_up" in cli("play", input="")
    *_, tools, check = cli("play", "oracle", "--tier", "crdt").splitlines()
    assert (tools, check) == (
        "Tools: apply, submit, sync",
        "Check: The whole task is done, and the two replicas are equal",
    )


def test_a_damaged_archive_is_named(cli, tmp_path):
    (tmp_path / "episodes.jsonl.gz").write_bytes(gzip.compress(b"{}")[:10] + b"\xff" * 20)
    assert "cannot read episodes.jsonl.gz" in cli("audit", ".", status=2)


@pytest.mark.parametrize(
    ("name", "value"), [("temperature", float("nan")), ("temperature", -1), ("top_p", 7), ("batch_size", 0)]
)
def test_a_model_option_out_of_range_is_refused_in_python_and_as_a_flag(cli, name, value):
    with pytest.raises(ValueError, match=f"{name} cannot be {value}"):
        ModelOptions(**{name: value})
    assert f"{name} cannot be {value}" in cli("eval", "oracle", f"--{name.replace('_', '-')}={value}", status=2)
