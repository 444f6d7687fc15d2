"""scripts/gpu_check.py on a CPU: that it passes, and that it notices the faults that it is there for."""

import json
import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

import gpu_check
from lost_update_runtime.tree import attention
from varlen_reference import reference_varlen_attn

CPU = torch.device("cpu")


def test_the_gpu_check_in_small_with_no_network(tmp_path):
    command = [sys.executable, gpu_check.__file__, "--tiny", "--json", tmp_path / "metrics.json"]
    env = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, env=env, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    checks = metrics["checks"]
    assert 0 < checks["gradient error, fast in float32"] < 1e-4
    assert 1e-3 < checks["gradient error, fast in bfloat16"] < 1.5 * checks["gradient error, stock in bfloat16"] < 0.25
    assert checks["misplaced mask entries, varlen_reference in torch.float32"] == 0
    assert metrics["scripted"]["fast"]["update_tokens"] < metrics["scripted"]["stock"]["update_tokens"] / 2
    assert {"step_speedup", "eval_speedup"} <= metrics.keys()


def aligned_at_the_top_left(query, key, value, cu_seq_q, cu_seq_k, *_, **__):
    lengths = cu_seq_q.diff().tolist(), cu_seq_k.diff().tolist(), cu_seq_k.diff().tolist()
    parts = (each.transpose(0, 1).split(sizes, 1) for each, sizes in zip((query, key, value), lengths, strict=True))
    attend = torch.nn.functional.scaled_dot_product_attention
    outputs = [attend(*sequence, is_causal=True, enable_gqa=True) for sequence in zip(*parts, strict=True)]
    return torch.cat(outputs, 1).transpose(0, 1)


def with_key_heads_swapped(query, key, value, *arguments, **options):
    return reference_varlen_attn(query, key.flip(1), value.flip(1), *arguments, **options)


@pytest.mark.parametrize(
    ("kernel", "right"),
    [(reference_varlen_attn, True), (aligned_at_the_top_left, False), (with_key_heads_swapped, False)],
)
def test_a_faulty_half_precision_kernel_is_noticed(tiny, monkeypatch, kernel, right):
    def as_on_a_gpu(device, dtype, head_dim):
        return "sdpa" if dtype == torch.float32 else "varlen"

    monkeypatch.setattr(attention, "varlen_attn", kernel)
    for module in (attention, gpu_check):
        monkeypatch.setattr(module, "default_kernel", as_on_a_gpu)
    assert [check.passed for check in gpu_check.mask_checks(CPU)] == [True, right, True]
    assert [check.passed for check in gpu_check.sampler_checks(tiny, CPU)] == [True, right]


@pytest.mark.parametrize(("error", "passed"), [(0.02, True), (0.1, False), (float("nan"), False)])
def test_the_fast_bfloat16_gradient_may_be_little_worse_than_stocks(monkeypatch, error, passed):
    def run_steps(job, prepare):
        watch = SimpleNamespace(gradient=torch.tensor([1.0, 0.0]))
        if job.overrides["dtype"] == "bfloat16":
            watch.gradient[1] = error if job.overrides["token_budget"] else -0.02
        return None, watch

    monkeypatch.setattr(gpu_check, "run_steps", run_steps)
    assert [check.passed for check in gpu_check.gradient_checks(gpu_check.Job())] == [True, True, passed]


def test_a_matmul_that_rounds_before_it_adds_is_noticed(monkeypatch):
    assert gpu_check.young_adapter_check(CPU).passed
    monkeypatch.setattr(torch, "addmm", lambda change, rows, weight: rows @ weight + change)
    assert not gpu_check.young_adapter_check(CPU).passed
