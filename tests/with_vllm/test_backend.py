"""Evaluation through a real vLLM."""

import sys
from operator import eq
from pathlib import Path

import psutil
import torch
from peft import LoraConfig, get_peft_model
from vllm import EngineArgs, envs

from lost_update_eval.results.records import read_records
from lost_update_eval.runtime.model_families import family_of
from lost_update_eval.runtime.models import load_base
from lost_update_eval.runtime.vllm_backend import engine_settings
from lost_update_eval.runtime.weights import Weights
from support.families import save_family
from support.models import save_tiny_model
from support.parrot import PARROT_EPISODE
from support.runs import free_port
from support.servers import started

SHORT = ("--episodes", 2, "--tiers", "T1", "--size", "small", "--dtype", "float32", "--max-turn-tokens", 12)


def play(record):
    return record.model_dump(exclude={"backend", "versions"})


def save_random_adapter(base, folder, seed=0):
    """On the layers that a run would adapt."""
    model = load_base(Weights(base), torch.float32)
    torch.manual_seed(seed)
    lora = LoraConfig(r=4, target_modules=family_of(model.config).lora_targets, init_lora_weights=False)
    get_peft_model(model, lora).save_pretrained(folder)
    return folder


def engines():
    return [each for each in psutil.Process().children(recursive=True) if each.name().startswith("VLLM::Engine")]


def test_two_base_models_and_their_adapters_write_what_the_sampler_writes(cli, tiny, tmp_path):
    other = save_tiny_model(tmp_path / "other", intermediate_size=96)
    policies = [
        *(tiny, save_random_adapter(tiny, "first"), save_random_adapter(tiny, "second", seed=1)),
        *(other, save_random_adapter(other, "third")),
    ]
    for backend in ("vllm", "sampler"):
        cli("eval", *policies, *SHORT, "--backend", backend, "--out", backend)
    served, sampled = ({(r.policy, r.seed): r for r in read_records(Path(each))} for each in ("vllm", "sampler"))
    assert {key: play(r) for key, r in served.items()} == {key: play(r) for key, r in sampled.items()}
    assert len({str([r.messages[2:] for key, r in served.items() if key[0] == name]) for name in policies}) == 5
    assert not engines()


def test_an_adapter_of_qwen3_5_reaches_vllm(cli, tiny, tmp_path):
    """On a CPU vLLM runs this family in bfloat16 only, whose rounding can change a token. So a turn is one token."""
    base = save_family(tmp_path / "qwen3.5", tiny, "Qwen3.5")
    flags = ("--episodes", 8, "--tiers", "T1", "--size", "small", "--dtype", "bfloat16", "--max-turn-tokens", 1)
    adapter = save_random_adapter(base, "adapter")
    cli("eval", base, adapter, *flags, "--backend", "vllm", "--out", "vllm")
    cli("eval", adapter, *flags, "--backend", "sampler", "--out", "sampler")
    served, sampled = ([record.messages[2] for record in read_records(Path(each))] for each in ("vllm", "sampler"))
    assert sum(map(eq, served[:8], sampled)) <= 2
    assert sum(map(eq, served[8:], sampled)) >= 6


def test_an_episode_of_several_turns_gives_the_samplers_record(cli, parrot):
    for backend in ("vllm", "sampler"):
        cli("eval", parrot, *PARROT_EPISODE, "--backend", backend, "--out", backend)
    [served], [sampled] = (read_records(Path(each)) for each in ("vllm", "sampler"))
    assert play(served) == play(sampled)
    assert (served.reward, served.conflicts_seen) == (1, 1)


def test_vllm_serve_is_an_endpoint(cli, parrot, tmp_path):
    port = free_port()
    command = [Path(sys.executable).with_name("vllm"), "serve", parrot, "--served-model-name", "parrot"]
    flags = ["--dtype", "float32", "--max-model-len", 4096, "--enable-auto-tool-choice", "--tool-call-parser", "hermes"]
    with started([*command, *flags, "--host", "127.0.0.1", "--port", port], port, tmp_path / "log", "/health") as url:
        cli("eval", "openai:parrot", "--base-url", f"{url}/v1", *PARROT_EPISODE, "--out", "out")
    [record] = read_records(tmp_path / "out")
    assert (record.reward, record.conflicts_seen, record.malformed_calls) == (1, 1, 0)


def test_the_engine_needs_no_nvcc_and_reports_to_nobody(tiny, monkeypatch):
    for name in ("VLLM_USE_FLASHINFER_SAMPLER", "VLLM_NO_USAGE_STATS"):
        monkeypatch.delenv(name, raising=False)
    assert EngineArgs(**engine_settings(tiny, "float32", None)).gdn_prefill_backend == "triton"
    assert not envs.environment_variables["VLLM_USE_FLASHINFER_SAMPLER"]()
    assert envs.environment_variables["VLLM_NO_USAGE_STATS"]()
