"""Each policy plays its own weights, and a result is reused only for what made it."""

import json
import shutil
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch
from peft import LoraConfig, PrefixTuningConfig, PromptTuningConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from lost_update_eval.arena.rounds import read_rounds
from lost_update_eval.drift.measure import measure_drift, stored_drift
from lost_update_eval.results.records import read_records
from lost_update_eval.transfer import stored_rows
from lost_update_runtime import backends
from lost_update_runtime.vllm_backend import adapter_obstacle
from lost_update_runtime.weights import find_weights
from support.runs import tiny_config

SHORT = ("--episodes", 2, "--tiers", "T1", "--size", "small", "--dtype", "float32", "--max-turn-tokens", 12)
KINDS = {
    "pissa": {"init_lora_weights": "pissa"},
    "olora": {"init_lora_weights": "olora"},
    "embeddings": {},
    "head": {"modules_to_save": ["lm_head"]},
}


def save_adapter(base, folder, kind=None):
    torch.manual_seed(0)
    lora = LoraConfig(r=4, target_modules="all-linear", task_type="CAUSAL_LM", **KINDS.get(kind, {}))
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora)
    for name, weight in model.named_parameters():
        if weight.requires_grad or (kind == "embeddings" and "embed_tokens" in name):
            weight.data += 0.1 * torch.randn_like(weight)
    model.save_pretrained(folder, save_embedding_layers=kind == "embeddings")
    return str(folder)


@pytest.mark.parametrize("backend", ["sampler", "generate"])
@pytest.mark.parametrize("kind", KINDS)
def test_what_follows_an_adapter_plays_as_it_does_alone(kind, backend, cli, tiny, tmp_path):
    odd, plain = save_adapter(tiny, tmp_path / "odd", kind), save_adapter(tiny, tmp_path / "plain")
    for out, policies in {"after": (odd, tiny, plain), "before": (tiny, plain, odd)}.items():
        cli("eval", *policies, *SHORT, "--backend", backend, "--out", out)
    after, before = (
        {(r.policy, r.seed): r.messages for r in read_records(tmp_path / out)} for out in ("after", "before")
    )
    assert after == before
    assert len({str(messages) for messages in after.values()}) == 6
    assert adapter_obstacle(find_weights(odd), "bfloat16")


def test_an_adapter_that_repeats_layers_is_refused(cli, tiny, tmp_path):
    setting(layer_replication=[[0, 1], [0, 1]])(Path(save_adapter(tiny, tmp_path / "odd")) / "adapter_config.json")
    assert "it repeats layers" in cli("eval", "odd", *SHORT, status=2)


def test_drift_is_measured_from_the_unchanged_base(tiny, tmp_path):
    adapters = [save_adapter(tiny, tmp_path / str(kind), kind) for kind in (None, "pissa", "embeddings")]
    assert len({measure_drift(find_weights(each))[0].base_perplexity for each in adapters}) == 1


@pytest.mark.parametrize(
    ("kind", "settings", "cause"),
    [("embeddings", {}, "which a run would not save"), ("pissa", {"anchor": 0.1}, "changes the base weights")],
)
def test_a_run_that_would_train_other_weights_is_refused(kind, settings, cause, cli, tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, adapter=save_adapter(tiny, tmp_path / "odd", kind), **settings)
    assert cause in cli("train", "--config", config, status=2)


def double(file):
    save_file({name: 2 * each for name, each in load_file(file).items()}, file, {"format": "pt"})


def setting(**values):
    return lambda file: file.write_text(json.dumps(json.loads(file.read_text()) | values))


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("base/model.safetensors", double),
        ("base/config.json", setting(rms_norm_eps=0.1)),
        ("base/generation_config.json", setting(eos_token_id=[2, 50])),
        ("base/tokenizer_config.json", setting(eos_token="<|im_start|>")),
        ("adapter/adapter_config.json", setting(lora_alpha=64)),
    ],
)
def test_a_result_is_not_reused_once_anything_behind_it_has_changed(file, change, cli, tiny, tmp_path):
    save_adapter(shutil.copytree(tiny, tmp_path / "base"), tmp_path / "adapter")
    command = ("eval", "adapter", *SHORT, "--out", "out")
    cli(*command)
    assert "Taking 2 of 2" in cli(*command)
    change(tmp_path / file)
    assert "another base model, config or tokenizer" in cli(*command, status=2)
    assert "has changed since" in cli("publish", "adapter", "--eval", "out", "--out", "published", status=2)


def test_a_published_adapter_still_fits_its_evaluation(cli, tiny, tmp_path):
    (Path(save_adapter(tiny, tmp_path / "adapter")) / "tokenizer").mkdir()
    cli("eval", "adapter", *SHORT, "--out", "out")
    cli("publish", "adapter", "--eval", "out", "--out", "published")
    (tmp_path / Path(tiny).name).symlink_to(tiny)
    cli("publish", "published", "--out", "again")


@pytest.mark.parametrize(
    "config",
    [
        PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
        PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=4),
        LoraConfig(task_type="CAUSAL_LM", target_modules="all-linear", alora_invocation_tokens=[2]),
    ],
)
def test_an_adapter_that_acts_on_the_prompt_is_played_by_peft_itself(config, cli, tiny, tmp_path):
    torch.manual_seed(0)
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(tiny), config)
    for weight in model.parameters():
        weight.data += weight.requires_grad * torch.randn_like(weight)
    model.save_pretrained("odd")
    for backend in ("auto", "generate"):
        cli("eval", "odd", *SHORT, "--backend", backend, "--out", backend)
    auto, generate = ([(r.backend, r.messages) for r in read_records(tmp_path / out)] for out in ("auto", "generate"))
    assert auto == generate
    assert adapter_obstacle(find_weights("odd"), "bfloat16")
    assert measure_drift(find_weights("odd"))[0].tokens
    assert "cannot be trained on" in cli("train", "--config", tiny_config(tmp_path, tiny, adapter="odd"), status=2)


@pytest.mark.parametrize(
    ("file", "change"), [("base/model.safetensors", double), ("adapter/adapter_config.json", setting(lora_alpha=64))]
)
def test_drift_transfer_rows_and_rounds_are_not_reused_either(file, change, cli, tiny, tmp_path):
    def stored():
        cli("arena", "adapter", "--agents", 2, "--rounds", 1, "--budget", 1, "--out", "arena")
        weights = find_weights("adapter")
        rows = list(stored_rows([Path("out")], lambda record: record.policy, weights))
        return len(stored_drift(weights)), len(rows), len(read_rounds(Path("arena")))

    save_adapter(shutil.copytree(tiny, tmp_path / "base"), tmp_path / "adapter")
    cli("drift", "adapter", "--save")
    cli("transfer", "adapter", "--rows", "http", "--episodes", 1, "--max-turn-tokens", 1, "--out", "out")
    assert stored() == stored() == (2, 1, 1)
    change(tmp_path / file)
    assert stored() == (0, 0, 2)


def test_a_base_model_in_torchs_own_format_is_watched_too(cli, tiny, tmp_path):
    base = shutil.copytree(tiny, tmp_path / "base")
    save_adapter(base, tmp_path / "adapter")
    tensors = load_file(base / "model.safetensors")
    for scale, status in ((1, 0), (2, 2)):
        torch.save({name: scale * each for name, each in tensors.items()}, base / "pytorch_model.bin")
        (base / "model.safetensors").unlink(missing_ok=True)
        cli("eval", "adapter", *SHORT, "--out", "out", status=status)


def test_transfer_loads_a_model_once_for_all_its_rows(cli, tiny, monkeypatch):
    loads = Mock(wraps=backends.load_base)
    monkeypatch.setattr(backends, "load_base", loads)
    cli("transfer", tiny, "--rows", "small,http", "--episodes", 1, "--max-turn-tokens", 1, "--out", "out")
    assert loads.call_count == 1
