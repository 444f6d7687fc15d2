"""A run on a user's documents, and what its adapter may then be tested on."""

import json
import shutil
from pathlib import Path

import pytest

from lost_update_env import Options
from lost_update_env.generate.own_files.library import read_library
from lost_update_eval.results.records import read_records
from support.runs import tiny_config

SCORING = ("--tiers", "T0", "--episodes", 12, "--max-turn-tokens", 2)
DIGEST_IN_0_1_0 = "39f717c994249aaf"
"""Of the twenty files below, as that release split them."""


def save(folder, numbers):
    folder.mkdir(parents=True)
    for number in numbers:
        (folder / f"{number}.json").write_text(json.dumps({"port": number, "name": "x"}))
    return str(folder)


@pytest.fixture
def train(cli, tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, validate_every=0, save_steps=1, documents=save(tmp_path / "docs", range(20)))
    return lambda steps, *flags: cli("train", "--config", config, "--max_steps", steps, "--output_dir", "run", *flags)


def test_an_adapter_is_never_tested_on_what_it_trained_on(cli, train, tmp_path):
    train(1)
    cli("eval", "run/final", "--documents", save(tmp_path / "more", range(30)), *SCORING)
    assert "was trained on" in cli("eval", "run/final", "--documents", "docs", "--all-documents", *SCORING, status=2)
    shutil.copytree("docs", "moved/test")
    assert "was trained on" in cli("eval", "run/final", "--documents", "moved", *SCORING, status=2)


def test_an_adapter_that_has_left_its_run_is_not_tested_on_what_it_trained_on(cli, train, tiny, tmp_path):
    train(1)
    Path(Path(tiny).name).symlink_to(tiny)  # a published adapter names a local base model by its folder's name alone
    for name in ("final", "checkpoint-1"):
        shutil.copytree(f"run/{name}", f"copy-of-{name}")
    for file in Path("run").rglob("trained_on.json"):  # as in a run of an earlier release
        file.unlink()
    cli("eval", "run/final", "--tiers", "T0", "--episodes", 1, "--max-turn-tokens", 2, "--out", "run")
    cli("publish", "run", "--out", "published", "--merge")
    cli("publish", "published", "--out", "again")
    shutil.rmtree("run")
    for weights in ("copy-of-final", "mine=copy-of-checkpoint-1", "published", "published/merged", "again"):
        assert "was trained on" in cli("eval", weights, "--documents", "docs", "--all-documents", *SCORING, status=2)
    cli("eval", "copy-of-final", "--documents", "docs", *SCORING)
    assert "docs" not in Path("published/trained_on.json").read_text()

    train(1, "--documents", "null", "--model_name_or_path", "published/merged")
    assert "was trained on" in cli("eval", "run/final", "--documents", "docs", "--all-documents", *SCORING, status=2)


def test_a_run_of_the_first_release_keeps_its_split(cli, train, tmp_path):
    train(1, "--documents_digest", DIGEST_IN_0_1_0)
    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["trained_on"], manifest["config"]["documents_digest"]
    manifest["user_keys"].remove("documents_digest")
    Path("run/run.json").write_text(json.dumps(manifest))
    for file in Path("run").rglob("trained_on.json"):
        file.unlink()

    cli("eval", "run/final", "--documents", "docs", *SCORING, "--out", "out")
    assert {record.documents_digest for record in read_records(Path("out"))} == {DIGEST_IN_0_1_0}
    assert "was trained on" in cli(
        "eval", "run/final", "--documents", save(tmp_path / "more", range(21)), *SCORING, status=2
    )
    train(2)
    assert json.loads(Path("run/run.json").read_text())["documents_digest"] == DIGEST_IN_0_1_0
    assert read_library(Options(documents="docs")).digest != DIGEST_IN_0_1_0


def test_the_rank_of_a_starting_adapter_holds(cli, tiny, finished_run, tmp_path):
    flags = ("--config", "cpu", "--model_name_or_path", tiny, "--adapter", finished_run / "final", "--dry-run")
    assert "lora_r: 4\n" in cli("train", *flags)
    assert "which has 4" in cli("train", *flags, "--lora_r", 64, status=2)


def test_episodes_that_the_first_release_stored_on_documents_still_open(cli, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored/dd4b51d-documents.tar.xz", tmp_path, filter="data")
    (tmp_path / "docs/ignored-then.yaml").write_text("a: 1\nb: 2\n")
    assert "The other 12 episodes replay exactly" in cli("audit", "out")  # on four of T3, its rival renamed a key
    cli("eval", "oracle", "--documents", "docs", "--tiers", "T1", "--episodes", 5, "--out", "out")
    assert len({record.documents_digest for record in read_records(Path("out"))}) == 1
    cli("report", "out")


def test_a_run_of_earlier_rules_resumes_while_it_has_its_files(cli, train, tiny, tmp_path):
    train(1)
    manifest = json.loads(Path("run/run.json").read_text())
    del manifest["rules_version"], manifest["inputs"]
    earlier = manifest | {"documents_digest": "0" * 16}
    Path("run/run.json").write_text(json.dumps(earlier | {"trained_on": ["gone"]}))
    assert "documents_digest was" in cli(
        "train", "--config", "tiny.yaml", "--max_steps", 2, "--output_dir", "run", status=2
    )
    Path("run/run.json").write_text(json.dumps(earlier))
    assert "Continuing from" in train(2)
