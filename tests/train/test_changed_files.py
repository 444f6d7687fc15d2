"""Files whose contents change under the same name, and outputs that two processes write."""

import json
import re
import shutil
import sys
from pathlib import Path
from threading import Thread

import pytest
import yaml

from lost_update_env import TASKS
from lost_update_env.tools import tool_set
from lost_update_eval.locks import sole_writer
from lost_update_eval.own_code import module_digest
from lost_update_eval.report.files import write_report
from lost_update_train import export, sweep
from lost_update_train.sft.warm_start import SharedPromptSFTTrainer
from support.models import with_adapter
from support.runs import ROOT, tiny_config


def teach(cli, *policies, tiers="T0"):
    shutil.rmtree("teacher", ignore_errors=True)
    cli("eval", *policies, "--split", "train", "--size", "small", "--tiers", tiers, "--episodes", 2, "--out", "teacher")


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new, 1))
    tool_set._read_dialect.cache_clear()  # a process reads a dialect once


def change_json(file, **changes):
    Path(file).write_text(json.dumps(json.loads(Path(file).read_text()) | changes))


def test_a_killed_warm_start_is_refused_once_its_teacher_is_replaced(cli, tiny, tmp_path, monkeypatch):
    settings = {"warm_start_episodes": "teacher", "warm_start_steps": 2, "warm_start_batch_size": 1}
    config = tiny_config(tmp_path, tiny, max_steps=0, save_steps=1, **settings)
    command, step = ("train", "--config", config, "--output_dir", "run"), SharedPromptSFTTrainer.training_step

    def mortal(trainer, *arguments):
        return sys.exit(9) if trainer.state.global_step else step(trainer, *arguments)

    teach(cli, "oracle")
    with monkeypatch.context() as patch:
        patch.setattr(SharedPromptSFTTrainer, "training_step", mortal)
        cli(*command, status=9)
    teach(cli, "oracle", tiers="T1")
    assert "the digest of warm_start_episodes was" in cli(*command, status=2)
    teach(cli, "oracle", "noop")  # the same successes
    assert "Continuing" in cli(*command)


@pytest.fixture
def own_files(cli, tiny, tmp_path, monkeypatch):
    """Settings that name a file of each kind."""
    shutil.copytree(tiny, "model")
    with_adapter(str(tmp_path / "model")).save_pretrained("start")
    shutil.copy(ROOT / "examples/dialect.yaml", "tools.yaml")
    teach(cli, "oracle")
    example = re.findall(r"```python\n(.*?)```", (ROOT / "docs/scenarios.md").read_text(), re.DOTALL)[0]
    Path("mine.py").write_text(f"from my_limits import MOST\n{example}")
    Path("my_limits.py").write_text("MOST = 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LOST_UPDATE_SCENARIOS", "mine")
    yield {
        "model_name_or_path": str(tmp_path / "model"),
        "adapter": "start",
        "dialect": "./tools.yaml",
        "stages": [{"ceiling": 1}],
        "warm_start_episodes": "teacher",
        "warm_start_steps": 1,
        "max_steps": 0,
    }
    TASKS.pop("ceiling", None)
    for module in ("mine", "my_limits"):
        sys.modules.pop(module, None)


def test_a_run_is_refused_once_a_file_that_it_names_has_changed(cli, own_files, tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, **own_files)
    edit(config, "lora_r: 4\n", "")
    command = ("train", "--config", config, "--output_dir", "run")
    cli(*command)
    Path("start/notes.md").write_text("No part of the adapter.")
    edit("my_limits.py", "= 1", "= 1  # a comment")
    assert "finished already" in cli(*command)

    edit("my_limits.py", "= 1", "= 2")
    change_json("start/adapter_config.json", lora_dropout=0.5)
    change_json("model/config.json", rms_norm_eps=0.1)
    changed = re.findall(r"the digest of ([\w ]+) was", cli(*command, status=2))
    assert changed == ["adapter", "model_name_or_path", "module mine"]


CHANGES = {
    "model": lambda cli: change_json("model/config.json", rms_norm_eps=0.1),
    "adapter": lambda cli: with_adapter(str(Path("model").resolve()), seed=1).save_pretrained("start"),
    "dialect": lambda cli: edit("tools.yaml", "description: ", "description: Now "),
    "teacher": lambda cli: teach(cli, "oracle", tiers="T1"),
    "scenario": lambda cli: edit("my_limits.py", "= 1", "= 2"),
}


@pytest.fixture
def swept(cli, monkeypatch):
    """Finishes the cells of a sweep, with commands that do nothing."""

    def finish(folders, **values):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
        monkeypatch.setattr(sweep, "COMMAND", ("true",))
        Path("s.yaml").write_text(yaml.safe_dump(values | {"grid": {"seed": [0]}}))
        for folder in folders:
            cli("eval", "oracle", "--tiers", "T0", "--episodes", 1, "--out", f"runs/s/{folder}")
        cli("sweep", "s.yaml")
        assert cli("sweep", "s.yaml", "--dry-run").count("has finished") == len(folders)

    return finish


@pytest.mark.parametrize("change", CHANGES)
def test_a_cell_is_no_longer_finished_once_a_file_that_it_names_has_changed(cli, own_files, swept, change):
    swept(["seed=0"], train={"config": "cpu", **own_files})
    CHANGES[change](cli)
    assert "has finished" not in cli("sweep", "s.yaml", "--dry-run")


def test_a_cell_stays_finished_when_its_files_are_deleted(cli, own_files, swept):
    swept(["seed=0"], train={"config": "cpu", **own_files})
    for folder in ("teacher", "start", "model"):
        shutil.rmtree(folder)
    assert "has finished" in cli("sweep", "s.yaml", "--dry-run")


def test_a_baseline_whose_weights_or_code_have_changed_is_scored_anew(cli, own_files, swept):
    folders = ["seed=0", "baseline=start", "baseline=mine_oracle"]
    swept(folders, train={"config": "cpu"}, baselines=["start", "mine:oracle"])
    for change in ("adapter", "scenario"):
        CHANGES[change](cli)
    cli("sweep", "s.yaml", status=1)  # the commands make no new episodes
    assert [Path("runs/s", folder, "earlier-scores").exists() for folder in folders] == [False, True, True]


def test_the_digest_of_code_follows_imports_within_a_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("my_pack/inner").mkdir(parents=True)
    files = {"__init__": "", "top": "from .inner import deep", "inner/deep": "import json, my_pack.last", "last": ""}
    for name, text in (files | {"unused": ""}).items():
        Path(f"my_pack/{name}.py").write_text(text)
    digests = [module_digest("my_pack.top")]
    for name in ("unused", "last", "__init__"):
        Path(f"my_pack/{name}.py").write_text("raise SystemExit")
        digests.append(module_digest("my_pack.top"))
    assert [digests.index(each) for each in digests] == [0, 0, 2, 3]
    assert module_digest("no_such_module") is None


def test_a_second_export_into_one_folder_is_refused_at_once(cli, monkeypatch):
    command, as_line, said = ("export", "--out", "data", "--tiers", "T0", "--episodes"), export.as_line, []

    def interrupted(row):
        monkeypatch.setattr(export, "as_line", as_line)
        said.append(cli(*command, 5, status=2))
        return as_line(row)

    monkeypatch.setattr(export, "as_line", interrupted)
    cli(*command, 2)
    assert "another process is writing to data" in said[0]
    assert len([json.loads(line) for line in Path("data/sft.jsonl").read_text().splitlines()]) == 2


def test_two_reports_into_one_folder_take_turns(cli, tmp_path):
    cli("eval", "oracle", "--tiers", "T0", "--episodes", 1, "--out", "scores")
    write_report([tmp_path / "scores"], tmp_path / "first")  # so that the next needs no time to import
    second = Thread(target=write_report, args=([tmp_path / "scores"], tmp_path / "out"))
    with sole_writer(tmp_path / "out", "report"):
        second.start()
        second.join(1)
        assert not Path("out/report.md").exists()
    second.join()
    assert Path("out/report.md").exists()
