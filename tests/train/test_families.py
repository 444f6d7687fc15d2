"""Each family of models works from training to publishing, or is refused by name."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from lost_update_env import Options
from lost_update_eval.results.records import read_records
from lost_update_eval.results.runs import Run
from lost_update_runtime.backends import fastest_generate, plain_generate, turn_end
from lost_update_runtime.model_families import FAMILIES, SMOLLM2, family_of
from lost_update_runtime.models import load_chat, load_model
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.vllm_backend import adapter_obstacle
from lost_update_runtime.weights import Weights, find_weights
from lost_update_train.settings.recipe import SpeedSettings
from support.families import LARGER_GEMMA_4, SUPPORTED, save_family
from support.runs import ROOT, tiny_config
from support.trainers import (
    EPISODES,
    OPTIONS,
    ScriptedFast,
    ScriptedStock,
    assert_same_update,
    loss_and_gradient,
    make_trainer,
    prompts_in_evaluation,
    script_turns,
    varied_turns,
)

SHORT = ("--episodes", 1, "--tiers", "T1", "--size", "small", "--dtype", "float32", "--max-turn-tokens", 8)


@pytest.mark.parametrize("name", SUPPORTED)
def test_a_family_trains_evaluates_and_publishes(name, cli, tiny, tmp_path):
    model = save_family(tmp_path / "model", tiny, name)
    small = {"per_device_train_batch_size": 2, "warm_start_batch_size": 1, "generation_kwargs": {"max_new_tokens": 8}}
    config = tiny_config(tmp_path, model, max_steps=2, warm_start_steps=2, validate_every=0, **small)
    cli("train", "--config", config, "--output_dir", "run")
    run = Run(tmp_path / "run")
    assert len(run.read_metrics()) == 2
    tensors = load_file(run.final / "adapter_model.safetensors")
    assert all(tensor.any() for tensor in tensors.values())  # so none is in a vision tower, which gets no gradient
    assert not json.loads((run.final / "adapter_config.json").read_text())["rank_pattern"]
    assert adapter_obstacle(find_weights(str(run.final)), "bfloat16") is None

    thinks = name == "Qwen3-Thinking-2507"
    assert (run.read_manifest()["config"]["max_turn_tokens"] > 1024) == thinks
    cli("eval", "run/final", *SHORT, "--out", "run")
    [record] = read_records(run.folder)
    assert (record.sampling["thinking"], record.sampling["temperature"]) == (thinks, 0.6 if thinks else 0)
    cli("publish", "run", "--out", "published", "--merge")
    ids = torch.arange(20)[None]
    merged, apart = (load_model(find_weights(each), torch.float32) for each in ("published/merged", "published"))
    torch.testing.assert_close(merged(ids).logits, apart(ids).logits, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("name", [name for name in SUPPORTED if name not in ("Qwen3", "Qwen3 MoE")])
def test_the_oracle_wins_in_a_familys_own_tokens(name, thinking, tiny, tmp_path):
    """In the real trainer and in evaluation, which must show the model the same tokens."""
    weights = Weights(save_family(tmp_path / "model", tiny, name))
    chat = load_chat(weights, thinking)
    turns = script_turns(chat, "oracle", 3, "T3")
    lora = LoraConfig(
        r=1, target_modules=family_of(AutoConfig.from_pretrained(weights.base)).lora_targets, task_type="CAUSAL_LM"
    )
    model = get_peft_model(load_model(weights, torch.float32), lora)
    pair = {"num_generations": 2, "per_device_train_batch_size": 2, "model": model}
    trainer = make_trainer(ScriptedFast, tiny, chat, tmp_path, [("T3", 3)], lambda row, number: turns, **pair)
    trainer.train()
    assert trainer.state.log_history[0]["reward"] == 1

    played = Rollout(EpisodeKey("T3", 3, 0), Options(**OPTIONS))
    prompts = prompts_in_evaluation(played, chat, turns, turn_end(chat, weights, 999).stop_ids)
    assert played.env.get_reward() == 1
    assert prompts == trainer.prompts_seen[::2]


@pytest.mark.parametrize("name", ["Granite 4.0", "SmolLM3", "Llama 3.2", "Gemma 4"])
def test_a_familys_greedy_tokens_and_gradient_are_the_stock_ones(name, tiny, tmp_path):
    weights = Weights(save_family(tmp_path / "model", tiny, name))
    chat, fast_path = load_chat(weights), name != "Gemma 4"

    def policy():
        model, _ = load_model(weights, torch.float32), torch.manual_seed(0)
        lora = LoraConfig(r=4, target_modules=family_of(model.config).lora_targets, task_type="CAUSAL_LM")
        return get_peft_model(model, replace(lora, init_lora_weights=False))

    shared = (tiny, chat, tmp_path, EPISODES, varied_turns(chat))
    stock = make_trainer(ScriptedStock, *shared, model=policy(), temperature=0.7)
    speed = SpeedSettings(stop_at_submit=False, token_budget=1300)
    fast = make_trainer(ScriptedFast, *shared, model=policy(), temperature=0.7, extra={"speed": speed})
    assert fast.speed.pack_update == fast_path
    assert_same_update(loss_and_gradient(fast), loss_and_gradient(stock))

    model, turn, prompts = policy().eval(), turn_end(chat, weights, 20), stock.prompts_seen[3:15:4]
    generate = fastest_generate(model, turn, 0)
    assert isinstance(generate, Sampler) == fast_path
    assert generate(prompts, [0] * 3) == [plain_generate(model, turn, 0)([prompt], [0])[0] for prompt in prompts]
    if fast_path:
        [(tokens, logprobs, _)] = Sampler(model, *turn, 0.7).sample(prompts[:1], [0])
        logits = model(torch.tensor([prompts[0] + tokens[:-1]])).logits[0, -len(tokens) :] / 0.7
        assert logprobs == pytest.approx(logits.log_softmax(-1)[range(len(tokens)), tokens].tolist(), abs=1e-3)


def test_gpt_oss_is_refused_by_name_from_its_config_alone(cli, tmp_path):
    AutoConfig.for_model("gpt_oss").save_pretrained(tmp_path / "model")
    refusal = "is a gpt-oss model, which is not supported"
    assert refusal in cli("eval", "model", status=2)
    assert refusal in cli("train", "--config", tiny_config(tmp_path, "model"), status=2)


@pytest.mark.parametrize(
    ("family", "cause"),
    [
        (LARGER_GEMMA_4, "opens a turn in another way"),
        (SUPPORTED["Llama 3.1"]._replace(template="llama3"), "cannot render them"),
    ],
)
def test_a_template_that_fails_the_round_trip_is_refused(family, cause, cli, tiny, tmp_path):
    assert cause in cli("eval", save_family(tmp_path / "model", tiny, family), status=2)


def test_the_docs_list_every_family():
    page = (ROOT / "docs/gpu.md").read_text()
    assert [family.name for family in (*FAMILIES.values(), SMOLLM2) if f"| {family.name}" not in page] == []


def test_a_template_that_is_replaced_is_named(cli, tiny, tmp_path):
    shutil.copytree(tiny, tmp_path / "model")
    tokenizer = AutoTokenizer.from_pretrained(tiny)
    tokenizer.chat_template = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    tokenizer.save_pretrained(tmp_path / "model")
    assert "has no tools, so Qwen2.5's takes its place" in cli("eval", "model", *SHORT)


@pytest.mark.parametrize("backend", ["sampler", "generate", "vllm"])
@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda tensors: {f"x.{name}": each for name, each in tensors.items()}, "28 tensors have no place"),
        (lambda tensors: dict(list(tensors.items())[1:]), "1 tensors are missing"),
        (lambda tensors: {name: each[:1].clone() for name, each in tensors.items()}, "have the wrong shape"),
    ],
)
def test_an_adapter_that_does_not_load_whole_is_refused(damage, fault, backend, cli, finished_run, tiny, tmp_path):
    file = shutil.copytree(finished_run / "final", tmp_path / "adapter") / "adapter_model.safetensors"
    save_file(damage(load_file(finished_run / "final" / file.name)), file)
    assert fault in cli("eval", "adapter", "--backend", backend, "--out", "out", status=2)
    assert fault in cli("train", "--config", tiny_config(tmp_path, tiny, adapter="adapter"), status=2)
    assert not (tmp_path / "out").exists()


def test_an_adapter_for_qwen3_5s_language_model_alone_plays_whole_and_never_on_vllm(cli, tiny, tmp_path, monkeypatch):
    base = save_family(tmp_path / "model", tiny, "Qwen3.5")
    lora = LoraConfig(r=4, target_modules="all-linear", task_type="CAUSAL_LM", init_lora_weights=False)
    get_peft_model(AutoModelForCausalLM.from_pretrained(base), lora).save_pretrained(tmp_path / "adapter")
    cli("eval", base, "adapter", *SHORT, "--out", "out")
    plain, adapted = read_records(tmp_path / "out")
    assert plain.messages != adapted.messages
    assert "model.language_model" in adapter_obstacle(find_weights("adapter"), "bfloat16")
    monkeypatch.setattr("lost_update_train.settings.plan.check_machine", lambda config: None)
    config = tiny_config(tmp_path, base, adapter="adapter", use_vllm=True)
    assert "--use_vllm false" in cli("train", "--config", config, status=2)
