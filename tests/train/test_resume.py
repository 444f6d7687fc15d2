"""Which commands go on with the run in a folder, and what they leave."""

import json
import shutil
import sys
import tarfile

import pytest
import torch
import yaml
from safetensors.torch import load_file

from lost_update_eval.results.records import read_records
from lost_update_eval.results.runs import Run
from lost_update_train.rl import callback
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings import config
from support.models import save_tiny_model, with_adapter
from support.runs import ROOT, tiny_config

QUICK = {"per_device_train_batch_size": 2, "generation_kwargs": {"max_new_tokens": 4}, "validate_every": 0}


@pytest.fixture
def train(cli, tiny, tmp_path, monkeypatch):
    """Trains into `run`. `dies_after` is the number of steps after which the process ends."""

    def run(*flags, dies_after=None, status=0, **settings):
        step = LostUpdateTrainer.training_step

        def mortal(trainer, *arguments):
            return sys.exit(9) if trainer.state.global_step == dies_after else step(trainer, *arguments)

        with monkeypatch.context() as patch:
            patch.setattr(LostUpdateTrainer, "training_step", mortal)
            command = ("--config", tiny_config(tmp_path, tiny, **QUICK | settings), "--output_dir", "run", *flags)
            return cli("train", *command, status=status if dies_after is None else 9)

    return run


def test_settings_for_memory_and_logs_may_change(train, tmp_path):
    train(dies_after=3)
    memory = ("--vllm_gpu_memory_utilization", 0.2, "--gradient_checkpointing", False, "--pack_update", False)
    output = train(*memory, "--vllm_server_host", "127.0.0.2", "--save_steps", 1, "--report_to", "wandb")
    run = Run(tmp_path / "run")
    assert "Continuing from run/checkpoint-2" in output
    assert list(run.checkpoints()) == [2, 3, 4]
    assert run.read_manifest()["config"]["save_steps"] == 1


def test_a_finished_run_goes_on_to_a_higher_max_steps(train, tmp_path):
    run = Run(tmp_path / "run")
    train("--max_steps", 2, weight_decay=10.0)
    first = (run.final / "adapter_model.safetensors").read_bytes()
    assert "max_steps was 2, now 1" in train("--max_steps", 1, weight_decay=10.0, status=2)
    assert "Continuing from run/checkpoint-2" in train("--max_steps", 3, weight_decay=10.0)
    assert [line["step"] for line in run.read_metrics()] == [1, 2, 3]
    assert (run.folder / "final-2/adapter_model.safetensors").read_bytes() == first
    assert run.folder / "final-2" in run.adapters()
    assert (run.final / "adapter_model.safetensors").read_bytes() != first  # the rate had decayed to 0 at step 2
    assert "finished already" in train("--max_steps", 3, weight_decay=10.0)

    shutil.rmtree(run.folder / "checkpoint-3")
    advice = train("--max_steps", 4, weight_decay=10.0, status=2).split("pass ")[-1].split()
    assert "run-more/final" in train("--max_steps", 1, *advice)


@pytest.mark.parametrize(("rewards", "best"), [([1, 1, 1, 0, 0], 2), ([1, 1, 1, 0, 1], 4), ([0.5, 0, 1, 0, 0], 1)])
def test_the_best_adapter_is_never_one_of_an_abandoned_step(rewards, best, train, tmp_path, monkeypatch):
    """Step 3 is validated twice: before the run dies, and after it has gone on from step 2."""
    run, waiting, figures = Run(tmp_path / "run"), iter(rewards), callback.CurriculumCallback.on_evaluate

    def rigged(self, *arguments, **options):
        reward = next(waiting)
        self._rollouts = [rollout._replace(reward=reward) for rollout in self._rollouts]
        figures(self, *arguments, **options)

    monkeypatch.setattr(callback.CurriculumCallback, "on_evaluate", rigged)
    train(dies_after=3, validate_every=1, stages=[{"T0": 1}])
    assert json.loads((run.best / "validation.json").read_text())["step"] == 3
    train(validate_every=1, stages=[{"T0": 1}])
    [logged] = [line for line in run.read_metrics() if "validation" in line and line["step"] == best]
    assert json.loads((run.best / "validation.json").read_text()) == logged
    assert not list(run.folder.glob(".*best*"))


def test_other_starting_weights_are_refused(train, tmp_path):
    base = save_tiny_model(tmp_path / "base")
    with_adapter(base).save_pretrained(tmp_path / "start")
    names = {"model_name_or_path": base, "adapter": "start"}
    train(dies_after=3, **names)
    with_adapter(base, seed=1).save_pretrained(tmp_path / "start")
    assert "starting_adapter was" in train(status=2, **names)
    with_adapter(base).save_pretrained(tmp_path / "start")
    save_tiny_model(tmp_path / "base", initializer_range=0.1)
    assert "(base_weights was" in train(status=2, **names)


def test_a_flag_that_is_left_out_or_another_recipe_is_refused(train):
    train("--learning_rate", 0.5, dies_after=3)
    assert "learning_rate was 0.5, now 3e-05" in train(status=2)
    assert "window was 16, now 64" in train("--learning_rate", 0.5, extends="reference", status=2)


@pytest.fixture(params=["dd4b51d", "71e8ca4"])
def released(request, tmp_path):
    """What a release stored, and the commands that stored it."""
    with tarfile.open(ROOT / f"tests/stored/{request.param}.tar.xz") as archive:
        archive.extractall(tmp_path)
    for file in tmp_path.glob("run/*/adapter_config.json"):
        file.write_text(file.read_text().replace("/stored", str(tmp_path)))
    lines = (ROOT / "tests/stored/README.md").read_text().replace("\\\n", "").splitlines()
    commands = [words[1:] for words in map(str.split, lines) if words[:1] == ["lost-update"]]
    return {words[0]: words for words in commands if "--documents" not in words}  # those made the other archive


def test_a_released_checkpoint_resumes_after_its_recipe_has_changed(released, cli, tmp_path, monkeypatch):
    recipe = shutil.copytree(ROOT / "configs", tmp_path / "next/configs") / "cpu.yaml"
    changes = {"learning_rate": 0.01, "lora_alpha": 64, "adam_beta1": 0.5, "stages": [{"T3": 1}]}
    recipe.write_text(yaml.safe_dump(yaml.safe_load(recipe.read_text()) | changes))
    monkeypatch.setattr(config, "shipped", lambda name: tmp_path / "next" / name)
    run, whole = Run(tmp_path / "run"), Run(shutil.copytree(tmp_path / "run", tmp_path / "whole"))
    assert "finished already" in cli(*released["train"])
    for name in ("final", "checkpoint-4"):
        shutil.rmtree(run.folder / name)

    output = cli(*released["train"])
    assert "Continuing from run/checkpoint-2" in output
    assert "learning_rate 0.00015 (the recipe now has 0.01)" in output
    courses = (
        [(line["step"], line.get("stage"), line.get("episodes")) for line in each.read_metrics()]
        for each in (run, whole)
    )
    assert next(courses) == next(courses)
    torch.testing.assert_close(*(load_file(each.final / "adapter_model.safetensors") for each in (run, whole)))
    assert "finished already" in cli(*released["train"])


def test_a_released_run_is_refused_without_its_rival(released, cli, tmp_path):
    manifest = json.loads((tmp_path / "run/run.json").read_text())
    manifest["config"]["rival"] = "self"
    (tmp_path / "run/run.json").write_text(json.dumps(manifest))
    assert "rival was self, now None" in cli(*released["train"], status=2)


def test_a_released_evaluation_opens_replays_and_goes_on(released, cli, tmp_path):
    stored = read_records(tmp_path / "run")
    assert "Taking 8 of 16 episodes" in cli(*released["eval"], "--episodes", 2)
    assert read_records(tmp_path / "run")[:8] == stored
    cli("audit", "run")
    cli("report", "run")
    cli("publish", "run", "--out", "published")
    assert "oracle" in (tmp_path / "published/README.md").read_text()
