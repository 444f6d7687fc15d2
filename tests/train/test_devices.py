"""The GPU's code on the `meta` device, at a real model's widths: where its tensors are, and how much they take."""

from contextlib import nullcontext
from random import Random
from types import SimpleNamespace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from lost_update_runtime.tree import attention, packing
from lost_update_runtime.tree.attention import tree_attention
from lost_update_runtime.tree.lora import lean_lora
from lost_update_runtime.tree.sampler import Sampler
from lost_update_train.rl.update import Batch
from lost_update_train.settings.memory import Episode, Update, shape_of, update_bytes
from lost_update_train.settings.recipe import SpeedSettings
from lost_update_train.sft.warm_start import SharedPromptSFTTrainer
from support.meta_device import META, LikeAGpu
from support.shapes import qwen3_config

EPISODE = Episode(prompt=1000, completion=4800)


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr(attention, "default_kernel", lambda device, dtype, head_dim: "varlen")
    return LikeAGpu()


def on_meta(config):
    with META:
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
        model = get_peft_model(model, LoraConfig(r=32, target_modules="all-linear", task_type="CAUSAL_LM"))
    model.gradient_checkpointing_enable({"use_reentrant": False})
    return model.train()


def rollouts(groups, size, episode=EPISODE):
    """All are of the longest kind, and those of a group agree for the first half."""
    random, rows = Random(0), []
    for _ in range(groups):
        shared = random.choices(range(1000), k=episode.usual)
        rows += [shared + random.choices(range(1000), k=episode.tokens - len(shared)) for _ in range(size)]
    return torch.tensor(rows)


def update(model, ids, speed, episode=EPISODE):
    """As the trainer runs it, and then the round of a process that has nothing left to score."""
    prompt, completion = ids[:, : episode.prompt], ids[:, episode.prompt :]
    inputs = {"prompt_ids": prompt, "completion_ids": completion, "advantages": torch.ones(len(ids))}
    inputs |= {"prompt_mask": torch.ones_like(prompt), "completion_mask": torch.ones_like(completion)}
    inputs["tool_mask"] = (torch.arange(episode.completion) % 2).expand_as(completion)
    batch = Batch({name: each.to(META) for name, each in inputs.items()}, speed)
    for rows in [*batch.chunks, []]:
        with tree_attention(model.config), lean_lora(model):
            logps, _ = batch.score(model, model.get_base_model(), rows, 1.0)
            (logps * batch.only(rows)["advantages"][:, None]).sum().backward()
    return batch


def assert_trained_through_flash_attention(model, gpu):
    assert all(each.grad is not None for each in model.parameters() if each.requires_grad)
    assert {"_varlen_attn.default", "_varlen_attn_backward.default"} <= gpu.operators


@pytest.mark.parametrize(("groups", "size", "budget"), [(2, 4, 16384), (1, 2, 4096)])
def test_the_update_stays_on_the_device_and_within_its_estimate(groups, size, budget, gpu, tmp_path):
    (config := qwen3_config("1.7b", num_hidden_layers=2)).save_pretrained(tmp_path)
    model = on_meta(config)
    with gpu:
        batch = update(model, rollouts(groups, size), SpeedSettings(token_budget=budget))
    assert len(batch.chunks) > 1
    assert_trained_through_flash_attention(model, gpu)
    chunked = Update(groups * size, groups, size, EPISODE.usual, budget, packed=True, checkpointing=True)
    assert gpu.peak < update_bytes(shape_of(str(tmp_path)), 2, EPISODE, chunked) < 3 * gpu.peak


def test_the_warm_start_stays_on_the_device(gpu):
    model, ids = on_meta(qwen3_config("1.7b", num_hidden_layers=2)), rollouts(2, 2, Episode(100, 200))
    accelerator = SimpleNamespace(autocast=nullcontext, no_sync=nullcontext, backward=torch.Tensor.backward)
    trainer = SimpleNamespace(model=model, accelerator=accelerator, token_budget=300, args=SimpleNamespace(device=META))
    inputs = {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "labels": ids.where(torch.arange(300) > 99, -100),
    }
    with gpu, tree_attention(model.config), lean_lora(model):
        loss = SharedPromptSFTTrainer.compute_loss(
            trainer, model, {name: each.to(META) for name, each in inputs.items()}
        )
        loss.backward()
    assert_trained_through_flash_attention(model, gpu)


@pytest.mark.parametrize("temperature", [0, 1])
@pytest.mark.parametrize("merge", [False, True])
def test_the_sampler_stays_on_the_device(temperature, merge, gpu):
    sampler = Sampler(on_meta(qwen3_config("1.7b", num_hidden_layers=2)), [0], 3, temperature, merge_adapter=merge)
    with gpu:
        assert sampler(rollouts(2, 2, Episode(100, 200)).tolist(), range(4)) == [[1, 1, 1]] * 4
    assert "_varlen_attn.default" in gpu.operators


def test_a_tensor_that_is_left_on_the_cpu_is_noticed(gpu, monkeypatch):
    monkeypatch.setattr(packing, "index_tensor", lambda values, device: torch.tensor(values))
    model, episode = on_meta(qwen3_config("1.7b", num_hidden_layers=1)), Episode(10, 20)
    with gpu, pytest.raises(RuntimeError, match="two devices"):
        update(model, rollouts(1, 2, episode), SpeedSettings(), episode)
