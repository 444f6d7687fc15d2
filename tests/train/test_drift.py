"""Measuring drift, and holding it down."""

import shutil

from lost_update_eval.drift.measure import measure_drift, stored_drift
from lost_update_runtime.weights import find_weights
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from support.runs import tiny_config, train


def test_the_anchor_holds_drift_down(tiny, tmp_path):
    def divergence(anchor):
        short = {"warm_start_steps": 16, "warm_start_batch_size": 1, "warm_start_mix": {"T0": 1}, "max_steps": 0}
        given = {"anchor": anchor, "output_dir": str(tmp_path / str(anchor)), "save_strategy": "no"}
        train(make_plan(load_config(str(tiny_config(tmp_path, tiny, **short, warm_start_learning_rate=0.01)), given)))
        return measure_drift(find_weights(f"{given['output_dir']}/final"))[0].divergence

    assert divergence(3) < 0.7 * divergence(0)


def test_the_card_gives_the_drift_of_its_own_weights(cli, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / "run", symlinks=True)
    assert "paragraphs" in cli("drift", "run/best", "--save")
    cli("eval", "run/best", "--episodes", 1, "--tiers", "T1", "--max-turn-tokens", 2, "--out", "run")
    cli("publish", "run", "--out", "out")
    assert "| answers in a chat |" in (tmp_path / "out/README.md").read_text()
    with (tmp_path / "out/adapter_model.safetensors").open("ab") as weights:
        weights.write(b" ")
    shutil.copy("out/adapter_model.safetensors", "run/best")
    assert stored_drift(find_weights("run/best")) == []
    assert "whole model" in cli("drift", find_weights("run/best").base, status=2)
