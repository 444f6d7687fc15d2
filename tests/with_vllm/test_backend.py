"""Evaluation through a real vLLM."""

import re
import shlex
import sys
from operator import eq
from pathlib import Path

import psutil
import pytest
import torch
from openai import OpenAI
from peft import LoraConfig, get_peft_model
from vllm import EngineArgs, envs
from vllm.config import AttentionConfig

from lost_update_env import BASELINES, make_env
from lost_update_eval.messages import openai_tools, to_openai
from lost_update_eval.results.records import read_records
from lost_update_runtime.model_families import family_of
from lost_update_runtime.models import load_base
from lost_update_runtime.rollout import script_messages
from lost_update_runtime.vllm_backend import engine_settings
from lost_update_runtime.weights import Weights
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


@pytest.mark.parametrize("name", ["Granite 4.0", "SmolLM3"])
def test_another_familys_adapter_writes_what_the_sampler_writes(name, cli, tiny, tmp_path):
    base = save_family(tmp_path / "model", tiny, name)
    policies = (base, save_random_adapter(base, "adapter"))
    for backend in ("vllm", "sampler"):
        cli("eval", *policies, *SHORT, "--backend", backend, "--out", backend)
    served, sampled = ({(r.policy, r.seed): play(r) for r in read_records(Path(each))} for each in ("vllm", "sampler"))
    assert served == sampled
    assert len({str(record["messages"]) for record in served.values()}) == 4


def test_the_cards_command_serves_the_prompt_of_training(cli, tiny, chat, tmp_path, monkeypatch):
    """Qwen3's own template would think, and a client's tools are not spelt as the trainer's."""
    cli("eval", save_random_adapter(tiny, "adapter"), *SHORT, "--backend", "sampler", "--out", "out")
    cli("publish", "adapter", "--eval", "out", "--out", "published")
    monkeypatch.chdir("published")
    card = Path("README.md").read_text().replace("\\\n", "")
    _, serve, name, *flags = shlex.split(re.search(r"^vllm serve .*", card, re.M)[0])
    Path(name).symlink_to(tiny)  # a local base model is published by its last name
    port, env = free_port(), make_env("T3", size="small")
    flags += ["--dtype", "float32", "--max-model-len", 4096, "--port", port]
    env.reset(3)
    messages = script_messages(BASELINES["oracle"], env)
    ids, turns = chat.tokenized(messages, env)
    with started(
        [Path(sys.executable).with_name("vllm"), serve, name, *flags], port, tmp_path / "log", "/health"
    ) as url:
        answer = OpenAI(base_url=f"{url}/v1", api_key="none").chat.completions.create(
            model="adapter",
            messages=to_openai(messages[:6]),
            tools=openai_tools(env),
            max_tokens=1,
            extra_body={"return_token_ids": True},
        )
    assert chat.tokenizer.decode(answer.prompt_token_ids) == chat.tokenizer.decode(ids[: turns[2].start])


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
    with monkeypatch.context() as b200:
        b200.setattr(torch.cuda, "is_available", lambda: True)
        b200.setattr(torch.cuda, "get_device_capability", lambda: (10, 0))
        backend = engine_settings(tiny, "float32", None)["attention_backend"]
    assert AttentionConfig(backend=backend).backend.name == "TRITON_ATTN"
    assert not envs.environment_variables["VLLM_USE_FLASHINFER_SAMPLER"]()
    assert envs.environment_variables["VLLM_NO_USAGE_STATS"]()
