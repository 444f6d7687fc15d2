"""What differs between families of models. docs/gpu.md lists them."""

import math
from dataclasses import dataclass
from typing import Any

_ATTENTION = "q_proj|k_proj|v_proj|o_proj"
_LINEAR_ATTENTION = "in_proj_qkv|in_proj_z|in_proj_a|in_proj_b|out_proj"
_MLP = "gate_proj|up_proj|down_proj"

_SMOLLM2_VOCABULARY = 49_152


@dataclass(frozen=True)
class ModelFamily:
    name: str
    lora_targets: str = "all-linear"
    """PEFT's `target_modules`."""
    highest_rates: tuple[float, float] = (2e-4, 3e-5)
    """For the warm start and for GRPO, where the user gives none. They suit weights with a spread of about 0.02."""
    refusal: str | None = None
    """Why its calls cannot be played in this process."""


# Experts and routers get no adapter: PEFT would give the fused experts a rank of their own, which vLLM refuses.
FAMILIES = {
    "qwen2": ModelFamily("Qwen2.5"),
    "qwen3": ModelFamily("Qwen3"),
    "qwen3_moe": ModelFamily("Qwen3 MoE", rf".*\.self_attn\.({_ATTENTION})"),
    "qwen3_5": ModelFamily("Qwen3.5", rf".*\.layers\.\d+\.\w+\.({_ATTENTION}|{_LINEAR_ATTENTION}|{_MLP})"),
    "qwen3_5_moe": ModelFamily("Qwen3.5 MoE", rf".*\.layers\.\d+\.\w+\.({_ATTENTION}|{_LINEAR_ATTENTION})"),
    "granitemoehybrid": ModelFamily(
        "Granite 4.0", rf".*\.(self_attn\.({_ATTENTION})|shared_mlp\.(input_linear|output_linear))"
    ),
    "smollm3": ModelFamily("SmolLM3"),
    "llama": ModelFamily("Llama 3"),
    "gemma4": ModelFamily("Gemma 4", rf"(?!.*_tower).*\.layers\.\d+\.\w+\.({_ATTENTION}|{_MLP})"),
    "gpt_oss": ModelFamily("gpt-oss", refusal="TRL's parser misses the calls that it writes with <|constrain|>"),
}
"""By the `model_type` of the model's config."""

SMOLLM2 = ModelFamily("SmolLM2", highest_rates=(math.inf, math.inf))
"""Its weights are ten times as large as the others', and the CPU recipes' rates were set for it."""


def family_of(config: Any) -> ModelFamily:
    """A family that is not listed gets the defaults."""
    model_type = config.model_type.removesuffix("_text")
    if model_type == "llama" and config.vocab_size == _SMOLLM2_VOCABULARY:
        return SMOLLM2
    return FAMILIES.get(model_type, ModelFamily(model_type))
