"""Each setting that rules out a speed-up turns off just that, and says why."""

from types import SimpleNamespace

import pytest
from transformers import AutoModelForCausalLM
from trl import GRPOConfig

from lost_update_train.settings.fallbacks import allowed_speed
from lost_update_train.settings.recipe import SpeedSettings
from support.models import with_adapter

ROLLOUTS = {"prefix_cache", "draft_tokens", "merge_adapter"}
DYNAMIC = {"rope_type": "dynamic", "rope_theta": 1e4, "factor": 2.0}
UPDATE = {"pack_update", "sparse_logits", "skip_tied", "token_budget"}


@pytest.fixture
def trainer(tiny, tmp_path):
    """What the rules read of a trainer. DeepSpeed and vLLM could not be started here."""
    return SimpleNamespace(
        args=GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, report_to="none"),
        model=with_adapter(tiny),
        accelerator=SimpleNamespace(is_main_process=True),
        is_deepspeed_enabled=False,
        aux_loss_enabled=False,
    )


def turned_off(trainer):
    speed = SpeedSettings()
    return {name for name, value in vars(allowed_speed(speed, trainer)).items() if value != getattr(speed, name)}


@pytest.mark.parametrize(
    ("where", "changes", "off", "reason"),
    [
        ("trainer", {}, set(), ""),
        ("trainer", {"is_deepspeed_enabled": True}, ROLLOUTS | UPDATE, "DeepSpeed"),
        ("trainer", {"aux_loss_enabled": True}, UPDATE, "load-balancing"),
        ("head", {"requires_grad": True}, UPDATE, "head is trained"),
        ("config", {"layer_types": ["conv"] * 2}, ROLLOUTS | UPDATE, "conv layers"),
        ("config", {"sliding_window": 64}, ROLLOUTS | {"pack_update"}, "sliding windows"),
        ("config", {"attention_dropout": 0.1}, ROLLOUTS | {"pack_update"}, "dropout"),
        ("config", {"rope_parameters": DYNAMIC}, ROLLOUTS | {"pack_update"}, "position embeddings"),
        ("args", {"top_p": 0.9}, ROLLOUTS, "top_p"),
        ("args", {"top_k": 5}, ROLLOUTS, "top_k"),
        ("args", {"min_p": 0.1}, ROLLOUTS, "min_p"),
        ("args", {"use_vllm": True}, ROLLOUTS, ""),
        ("args", {"use_vllm": True, "top_p": 0.9}, ROLLOUTS | UPDATE, "top_p"),
        ("args", {"repetition_penalty": 1.1}, ROLLOUTS, "repetition_penalty"),
        ("args", {"generation_kwargs": {"max_new_tokens": 9}}, set(), ""),
        ("args", {"generation_kwargs": {"num_beams": 2}}, ROLLOUTS, "num_beams"),
        ("args", {"use_transformers_continuous_batching": True}, ROLLOUTS, "continuous batching"),
        ("args", {"cast_lm_head_to_fp32": True}, ROLLOUTS | UPDATE, "cast_lm_head_to_fp32"),
        ("args", {"vllm_structured_outputs_regex": "a+"}, UPDATE, "constrained"),
        ("args", {"use_vllm": True, "generation_kwargs": {"structured_outputs": {}}}, ROLLOUTS | UPDATE, "constrained"),
        ("args", {"top_entropy_quantile": 0.2}, UPDATE, "top_entropy_quantile"),
        ("args", {"entropy_coef": 0.01}, UPDATE, "entropy bonus"),
        ("args", {"use_adaptive_entropy": True}, UPDATE, "entropy bonus"),
        ("args", {"beta": 0.1}, {"skip_tied"}, "KL term"),
    ],
)
def test_each_rule(where, changes, off, reason, trainer, capsys):
    model = trainer.model
    targets = {"trainer": trainer, "args": trainer.args, "config": model.config, "head": model.lm_head.weight}
    for name, value in changes.items():
        assert hasattr(targets[where], name)
        setattr(targets[where], name, value)
    assert turned_off(trainer) == off
    said = capsys.readouterr().err
    assert reason in said
    assert said.count("stock path") == bool(reason)


def test_a_model_with_no_adapter_takes_the_stock_update(trainer, tiny, capsys):
    trainer.model = AutoModelForCausalLM.from_pretrained(tiny)
    assert turned_off(trainer) == UPDATE
    assert "head is trained" in capsys.readouterr().err
