"""A warm start that fails says so, and GRPO does not start from it unasked."""

import json
import math

import pytest
from torch.optim.lr_scheduler import LambdaLR

from lost_update_env import SPLITS
from lost_update_eval.results.runs import Run
from lost_update_train.settings.recipe import Recipe
from lost_update_train.sft import dataset, verdict
from lost_update_train.sft.verdict import loss_fault
from lost_update_train.sft.warm_start import WarmStartTrainer
from support.runs import tiny_config

SHORT = {"check_warm_start": True, "warm_start_batch_size": 1, "max_steps": 1, "validate_every": 0}


@pytest.mark.parametrize(
    ("losses", "fault"),
    [
        ([], None),
        ([0.9, 0.3, 0.02, 0.11], None),
        ([0.9, 0.3, 1.2, 0.25], None),
        ([0.9, 0.36, 0.7, 1.03], "its loss climbed back from 0.36 to 1.03"),
        ([0.9] + [0.01, 0.2] * 30, None),
        ([0.9, math.nan, 0.1], "its loss is not finite"),
    ],
)
def test_what_counts_as_diverging(losses, fault):
    assert loss_fault(losses) == fault


def test_an_adapter_that_wins_nothing_ends_the_run_until_it_is_told_to_go_on(cli, tiny, tmp_path):
    assert Recipe().check_warm_start
    config, run = tiny_config(tmp_path, tiny, warm_start_steps=1, **SHORT), Run(tmp_path / "run")
    command = ("train", "--config", config, "--output_dir", run.folder)
    for _ in range(2):
        assert "its adapter won none of 24 episodes" in cli(*command, status=1)
        assert (run.warm_start.is_dir(), run.final.exists(), run.read_metrics()) == (True, False, [])
    cli(*command, "--check_warm_start", "false")
    assert (run.final.is_dir(), len(run.read_metrics())) == (True, 1)


def test_a_loss_that_climbs_ends_the_run_and_names_the_rate(cli, parrot, tmp_path, monkeypatch):
    def schedule(trainer, num_training_steps, optimizer=None):
        trainer.lr_scheduler = LambdaLR(trainer.optimizer, lambda step: float(step >= 5))

    monkeypatch.setattr(WarmStartTrainer, "create_scheduler", schedule)  # so that the loss is low at first
    monkeypatch.setattr(dataset, "SPLITS", {"train": SPLITS["test"][:1]})  # the one episode that the parrot knows
    settings = SHORT | {"warm_start_steps": 10, "warm_start_learning_rate": 1.0, "max_steps": 0}
    settings |= {"warm_start_mix": {"T1": 1}, "warm_start_careless": 0}
    output = cli("train", "--config", tiny_config(tmp_path, parrot, **settings), "--output_dir", "run", status=1)
    assert "its loss climbed back" in output
    assert "a lower --warm_start_learning_rate than 1 " in output
    assert not (tmp_path / "run/final").exists()


def test_an_adapter_that_wins_goes_on(cli, parrot, tmp_path, monkeypatch):
    monkeypatch.setattr(verdict, "SPLITS", {"train": SPLITS["test"]})  # the one episode that the parrot knows
    only = {"stages": [{"T1": 1}], "warm_start_mix": {"T1": 1}, "warm_start_learning_rate": 1e-9}
    cli("train", "--config", tiny_config(tmp_path, parrot, warm_start_steps=1, **SHORT, **only), "--output_dir", "run")
    assert json.loads((tmp_path / "run/warm-start/check.json").read_text())["fault"] is None
    assert (tmp_path / "run/final").is_dir()
