"""What is refused, or chosen, for the machine's sake. No GPU is needed: the driver's answers are given."""

import os

import pytest
import torch

from lost_update_env.errors import BadInput
from lost_update_eval.policies import local
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.vllm_backend import free_share
from lost_update_runtime.weights import find_weights
from support.runs import tiny_config

GIB = 2**30


@pytest.mark.parametrize(
    ("driver", "cuda", "cause"),
    [
        ("570.86.15", "13.0", "the NVIDIA driver is 570.86.15, and torch is built for CUDA 13.0, which needs 580"),
        ("580.65.06", None, "was built without CUDA"),
        ("580.65.06", "13.0", "torch cannot start CUDA 13.0"),
    ],
)
def test_a_gpu_that_torch_cannot_use_is_named(driver, cuda, cause, cli, tiny, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {driver}; echo {driver}\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    for flags in ((), ("--config", "qwen3-4b"), ("--config", "qwen3-4b", "--use_vllm", False)):
        assert cause in cli("train", "--dry-run", *flags, status=2)
    assert cause in cli("eval", tiny, "--episodes", 1, "--tiers", "T0", "--size", "small", "--max-turn-tokens", 1)
    cli("train", "--dry-run", "--config", tiny_config(tmp_path, tiny))


def test_fsdp_is_refused(cli, tiny, tmp_path, monkeypatch):
    command = ("train", "--dry-run", "--config", tiny_config(tmp_path, tiny))
    assert "FSDP is not supported" in cli(*command, "--fsdp", "true", status=2)
    monkeypatch.setenv("ACCELERATE_USE_FSDP", "true")
    assert "FSDP is not supported" in cli(*command, status=2)


def test_trls_own_log_of_completions_needs_leave_to_hold_a_users_documents(cli, tiny, tmp_path):
    (tmp_path / "documents").mkdir()
    for number in range(20):
        (tmp_path / f"documents/{number}.json").write_text(f'{{"a": {number}, "b": "x", "c": true, "d": 2, "e": "y"}}')
    config = tiny_config(tmp_path, tiny, documents="documents", log_completions=True)
    assert "set log_documents" in cli("train", "--dry-run", "--config", config, status=2)
    cli("train", "--dry-run", "--config", config, "--log_documents")


def test_vllm_is_sized_from_the_fullest_of_its_gpus(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda gpu: ([79, 42, 3][gpu] * GIB, 80 * GIB))
    assert (free_share(1), free_share(2)) == (0.92, 0.5)
    with pytest.raises(BadInput, match=r"only 3\.0 GiB"):
        free_share(3)
    with pytest.raises(BadInput, match="only 3 GPUs"):
        free_share(4)


def test_on_a_gpu_an_adapter_in_float32_is_kept_from_vllm(finished_run, tiny, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(local, "installed", lambda package: True)
    adapter = find_weights(str(finished_run / "final"))
    cases = [(adapter, "bfloat16"), (adapter, "float32"), (find_weights(tiny), "float32")]
    chosen = [local.choose_backend(weights, ModelOptions(dtype=dtype)) for weights, dtype in cases]
    assert chosen == ["vllm", "sampler", "vllm"]
    with pytest.raises(BadInput, match="take no float32"):
        local.choose_backend(adapter, ModelOptions(dtype="float32", backend="vllm"))


def test_what_needs_vllm_says_so(cli, tiny, monkeypatch):
    monkeypatch.setattr(local, "installed", lambda package: False)
    assert "not installed" in cli("eval", tiny, "--backend", "vllm", status=2)
    assert "needs vLLM" in cli("eval", tiny, "--tensor-parallel-size", 2, status=2)
