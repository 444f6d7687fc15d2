"""Whole runs, through `accelerate launch`."""

import os
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest
import torch
from peft import PeftModel
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOTrainer
from trl.chat_template_utils import qwen3_training_chat_template

from lost_update_env import SPLITS
from lost_update_eval.results.runs import Run
from lost_update_runtime.models import load_model
from lost_update_runtime.weights import find_weights
from lost_update_train.lora import recover_adapter, save_adapter
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.sft.warm_start import SharedPromptSFTTrainer
from support.models import with_adapter
from support.runs import ROOT, launch, tiny_config, train


def steps_of(folder):
    return [line for line in Run(folder).read_metrics() if "tiers" in line]


def test_what_a_run_leaves(finished_run, tiny):
    steps = steps_of(finished_run)
    assert [line["stage"] for line in steps] == [0, 1, 2, 3, 3]
    assert all(tier in line["mix"] and seed in SPLITS["train"] for line in steps for tier, seed in line["episodes"])
    figures = steps[0]["tiers"]["T0"]
    assert (figures["rollouts"], figures["reward"], figures["all_bad_groups"], figures["mixed_groups"]) == (4, 0, 2, 0)
    assert steps[0]["sample"]["completion"][0]["role"] == "assistant"
    assert [line["step"] for line in Run(finished_run).read_metrics() if "validation" in line] == [2, 4, 5]
    assert list(Run(finished_run).checkpoints()) == [2, 4, 5]
    assert list(finished_run.glob("wandb/offline-run-*/*.wandb"))
    manifest = Run(finished_run).read_manifest()
    assert manifest["versions"]["trl"].startswith("1.21")
    assert (manifest["config"]["dtype"], bool(manifest["commit"])) == ("float32", (ROOT / ".git").exists())
    for name in ("final", "best", "checkpoint-4"):
        model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny), finished_run / name)
        assert any(each.any() for key, each in model.named_parameters() if "lora_B" in key)
        assert AutoTokenizer.from_pretrained(finished_run / name).chat_template.endswith(qwen3_training_chat_template)


def test_a_finished_run_is_left_alone_and_another_config_is_refused(cli, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run", symlinks=True)
    command = ("train", "--config", finished_run.parent / "tiny.yaml", "--output_dir", "run")

    def contents():
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "run").rglob("*") if path.is_file()}

    before = contents()
    assert "finished already" in cli(*command)
    output = cli(*command, "--lora_r", 8, "--adam_beta1", 0.5, status=2)
    assert "(adam_beta1 was 0.9, now 0.5; lora_r was 4, now 8)" in output
    assert contents() == before
    (tmp_path / "run/run.json").unlink()
    assert "is no run" in cli(*command, status=2)


def test_a_kill_while_the_best_adapter_is_replaced_loses_neither(tiny, chat, tmp_path, monkeypatch):
    model, best, rename = with_adapter(tiny), tmp_path / "best", Path.rename
    save_adapter(model, chat, best, {"note": "old"})
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "rename", lambda old, new: sys.exit() if new == best else rename(old, new))
        save_adapter(model, chat, best, {"note": "new"})
    recover_adapter(best)
    assert (best / "note").read_text() == "old"
    save_adapter(model, chat, best, {"note": "new"})
    assert ((best / "note").read_text(), list(tmp_path.iterdir())) == ("new", [best])


def test_a_killed_run_resumes_to_the_same_episodes_and_weights(cli, tiny, tmp_path):
    # With no reward to follow, weight decay is what moves the weights. A KL term adds a second adapter.
    config = tiny_config(
        tmp_path,
        tiny,
        max_steps=12,
        stage_max_steps=3,
        validate_every=0,
        weight_decay=10.0,
        beta=0.1,
        warm_start_steps=1,
    )
    run = Run(tmp_path / "killed")
    process = launch(config, "--output_dir", run.folder)
    while not (run.metrics.is_file() and run.metrics.read_text().count("\n") >= 5):
        assert process.poll() is None, (tmp_path / "log").read_text()
        time.sleep(0.02)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert not run.final.exists()
    last = max(run.checkpoints())
    shutil.copytree(run.checkpoints()[last], torn := run.folder / f"checkpoint-{last + 2}", dirs_exist_ok=True)
    (torn / "trainer_state.json").write_text('{"global_st')
    with run.metrics.open("a") as file:
        file.write('{"format":1,"st')

    assert f"Continuing from {run.folder}/checkpoint-{last}." in cli(
        "train", "--config", config, "--output_dir", run.folder
    )
    assert "every group has had zero variance for 10 steps" in cli("train", "--config", config, "--output_dir", "whole")
    resumed, whole = (
        [(line["step"], line["stage"], line["episodes"], line["sample"]) for line in steps_of(folder)]
        for folder in (run.folder, tmp_path / "whole")
    )
    assert resumed == whole
    assert [stage for _, stage, _, _ in whole] == [0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3]
    weights = [load_file(folder / "final/adapter_model.safetensors") for folder in (run.folder, tmp_path / "whole")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_warm_start_that_is_cut_short_resumes_to_the_same_weights(cli, tiny, tmp_path, monkeypatch):
    command = ("train", "--config", tiny_config(tmp_path, tiny, max_steps=0, warm_start_steps=4), "--output_dir")
    step = SharedPromptSFTTrainer.training_step

    def cut_short(trainer, *arguments):
        return sys.exit(9) if trainer.state.global_step == 3 else step(trainer, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(SharedPromptSFTTrainer, "training_step", cut_short)
        cli(*command, "cut", status=9)
    assert "lora_r was 4, now 8" in cli(*command, "cut", "--lora_r", 8, status=2)
    assert "Continuing from cut/warm-start-checkpoints/checkpoint-2." in cli(*command, "cut")
    assert not Run(tmp_path / "cut").warm_start_checkpoints.exists()
    cli(*command, "whole")
    weights = [load_file(tmp_path / name / "final/adapter_model.safetensors") for name in ("cut", "whole")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_two_processes_match_stock_gradients_and_agree_on_the_stage(tiny, tmp_path):
    # Three rollouts to a process and two to a group, so that a group straddles the processes.
    changes = {"per_device_train_batch_size": 3, "warm_start_steps": 2, "output_dir": str(tmp_path / "run")}
    process = launch(
        tiny_config(tmp_path, tiny, **changes), processes=2, script=ROOT / "tests/support/two_processes.py"
    )
    try:
        assert process.wait(400) == 0, (tmp_path / "log").read_text()
    finally:
        process.terminate()
    assert (tmp_path / "stages-0").read_text() == (tmp_path / "stages-1").read_text()
    taught = [line for rank in "01" for line in (tmp_path / f"transcripts-{rank}").read_text().splitlines()]
    assert len(set(taught)) == len(taught) == 2 * 2 * 4
    steps = steps_of(tmp_path / "run")
    assert [(line["stage"], len(line["episodes"])) for line in steps] == [(0, 3), (1, 3), (2, 3), (3, 3)]
    assert [tier["rollouts"] for tier in Run(tmp_path / "run").read_metrics()[-1]["validation"].values()] == [1] * 4


def test_two_processes_resume_to_the_same_rollouts_and_weights(tiny, tmp_path):
    # With no reward to follow, weight decay is what moves the weights.
    short = {"generation_kwargs": {"max_new_tokens": 8}, "validate_every": 0, "weight_decay": 10.0}
    config = tiny_config(tmp_path, tiny, **short)

    def train(run):
        process = launch(config, "--output_dir", run, processes=2)
        try:
            assert process.wait(300) == 0, (tmp_path / "log").read_text()
        finally:
            process.terminate()
        course = [(line["step"], line["stage"], line["episodes"], line["sample"]) for line in steps_of(run)]
        return course, load_file(run / "final/adapter_model.safetensors")

    whole = train(tmp_path / "whole")
    cut = shutil.copytree(tmp_path / "whole", tmp_path / "cut", ignore=shutil.ignore_patterns("final", "checkpoint-4"))
    resumed = train(cut)
    assert f"Continuing from {cut}/checkpoint-2." in (tmp_path / "log").read_text()
    assert resumed[0] == whole[0]
    torch.testing.assert_close(resumed[1], whole[1], rtol=0, atol=0)


def test_the_final_adapter_can_be_bfloat16_and_trains_on_in_float32(tiny, tmp_path):
    config = load_config(
        str(tiny_config(tmp_path, tiny, max_steps=1)), {"final_dtype": "bfloat16", "output_dir": str(tmp_path / "run")}
    )
    train(make_plan(config))
    final = tmp_path / "run/final"
    assert {each.dtype for each in load_file(final / "adapter_model.safetensors").values()} == {torch.bfloat16}
    model = load_model(find_weights(str(final)), torch.bfloat16, trainable=True)
    assert {each.dtype for each in model.parameters() if each.requires_grad} == {torch.float32}


def test_validation_plays_a_whole_batch_at_once_and_scores_no_token(tiny, tmp_path, monkeypatch):
    settings = {"per_device_train_batch_size": 2, "steps_per_generation": 2, "max_steps": 2, "beta": 0.1}
    config = tiny_config(tmp_path, tiny, output_dir=str(tmp_path / "run"), **settings)
    scored, batches = [], []
    score, play = GRPOTrainer._get_per_token_logps_and_entropies, LostUpdateTrainer.play

    def scoring(trainer, *args, **kwargs):
        scored.append(trainer.model.training)
        return score(trainer, *args, **kwargs)

    def playing(trainer):
        batches.append((trainer.model.training, len(trainer.rollouts)))
        return play(trainer)

    monkeypatch.setattr(GRPOTrainer, "_get_per_token_logps_and_entropies", scoring)
    monkeypatch.setattr(LostUpdateTrainer, "play", playing)
    train(make_plan(load_config(str(config), {"generation_kwargs": {"max_new_tokens": 8}})))
    assert batches == [(True, 4), (False, 4)]
    assert set(scored) == {True}
