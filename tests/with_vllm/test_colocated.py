"""Training with a real colocated vLLM."""

import hashlib
import inspect
import shutil
from itertools import pairwise
from pathlib import Path

import pytest
import torch
import vllm
from trl.generation.vllm_generation import VLLMGeneration

from lost_update_eval.results.runs import Run
from lost_update_runtime.models import load_model
from lost_update_runtime.vllm_backend import LORA_RANKS
from lost_update_runtime.weights import find_weights
from support.families import save_family
from support.runs import launch, tiny_config

SETTINGS = {
    "use_vllm": True,
    "vllm_importance_sampling_mode": "token_truncate",
    "generation_kwargs": {"max_tokens": 12},
    "learning_rate": 3e-3,
    "lr_scheduler_type": "constant",
    "max_steps": 3,
    "save_steps": 1,
    "validate_every": 3,
    "stages": [{"T0": 1}],
}


def train(config, script="forced_advantages.py"):
    process = launch(config, "--output_dir", config.parent / "run", script=Path(__file__).with_name(script))
    try:
        assert process.wait(600) == 0, (config.parent / "log").read_text()
    finally:
        process.kill()
    assert "Traceback" not in (config.parent / "log").read_text()
    return Run(config.parent / "run")


def assert_follows_the_policy(run, base, margin=20):
    """A vLLM that was one step behind would differ from the trainer by about as much as a step moves the policy."""
    ids = torch.arange(100, 200)[None]
    models = (load_model(find_weights(str(each)), torch.float32) for each in (base, *run.checkpoints().values()))
    logps = [model(ids).logits.log_softmax(-1) for model in models]
    least_move = min((after - before).abs().mean().item() for before, after in pairwise(logps))
    gaps = [line["trl"]["sampling/sampling_logp_difference/mean"] for line in run.read_metrics() if "trl" in line]
    assert len(gaps) == 3
    assert max(gaps) < least_move / margin


def test_each_steps_weights_reach_vllm_also_after_a_resume(tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, forks=1, **SETTINGS)
    run = train(config)
    assert_follows_the_policy(run, tiny)
    assert all("signal/forks" in line["trl"] for line in run.read_metrics() if "trl" in line)
    assert run.read_manifest()["versions"]["vllm"] == vllm.__version__

    for name in ("final", "checkpoint-3", "checkpoint-2"):
        shutil.rmtree(run.folder / name)
    train(config)
    assert "checkpoint-1." in (tmp_path / "log").read_text()
    assert_follows_the_policy(run, tiny)


def test_an_adapter_that_vllm_cannot_keep_apart_is_merged(tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, lora_r=LORA_RANKS[-1] + 1, **SETTINGS)
    assert_follows_the_policy(train(config, "with_plain_weights.py"), tiny)


def test_qwen3_5_trains(tiny, tmp_path):
    base = save_family(tmp_path / "model", tiny, "Qwen3.5")
    settings = SETTINGS | {"dtype": "bfloat16", "learning_rate": 1e-2}  # on a CPU, vLLM takes no other dtype for it
    assert_follows_the_policy(train(tiny_config(tmp_path, base, **settings)), base, margin=4)


@pytest.mark.parametrize(
    ("name", "digest"), [("_init_vllm", "1cfe2c456377"), ("sync_weights", "dc61c5434871"), ("generate", "40dc85c7b598")]
)
def test_what_the_adapters_sync_relies_on_is_unchanged(name, digest):
    """If this fails, read what TRL changed, check rl/colocated.py against it, and only then update the digest."""
    assert hashlib.sha256(inspect.getsource(getattr(VLLMGeneration, name)).encode()).hexdigest()[:12] == digest
