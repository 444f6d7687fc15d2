"""What differs between families of models. docs/models.md lists them."""

from dataclasses import dataclass
from typing import Any

_ATTENTION = "q_proj|k_proj|v_proj|o_proj"
_LINEAR_ATTENTION = "in_proj_qkv|in_proj_z|in_proj_a|in_proj_b|out_proj"
_MLP = "gate_proj|up_proj|down_proj"

_LLAMA_3_VOCABULARY = 128_256


@dataclass(frozen=True)
class ModelFamily:
    name: str
    lora_targets: str = "all-linear"
    """PEFT's `target_modules`."""
    tool_parser: str = "hermes"
    """The `--tool-call-parser` of `vllm serve`."""
    refusal: str | None = None
    """Why its calls cannot be played in this process."""


# Experts and routers get no adapter: PEFT would give the fused experts a rank of their own, which vLLM refuses.
FAMILIES = {
    "qwen2": ModelFamily("Qwen2.5"),
    "qwen3": ModelFamily("Qwen3"),
    "qwen3_moe": ModelFamily("Qwen3 MoE", rf".*\.self_attn\.({_ATTENTION})"),
    "qwen3_5": ModelFamily(
        "Qwen3.5", rf".*\.layers\.\d+\.\w+\.({_ATTENTION}|{_LINEAR_ATTENTION}|{_MLP})", "qwen3_coder"
    ),
    "qwen3_5_moe": ModelFamily(
        "Qwen3.5 MoE", rf".*\.layers\.\d+\.\w+\.({_ATTENTION}|{_LINEAR_ATTENTION})", "qwen3_coder"
    ),
    "smollm3": ModelFamily("SmolLM3", refusal="TRL has no parser for the tool calls of its chat template"),
    "gemma4": ModelFamily("Gemma 4", refusal="its template opens a turn in another way than it renders one"),
    "gpt_oss": ModelFamily("gpt-oss", refusal="TRL's parser misses the calls that it writes with <|constrain|>"),
}
"""By the `model_type` of the model's config."""

LLAMA_3 = ModelFamily("Llama 3", refusal="TRL's parser misses the calls that it writes with <|python_tag|>")


def family_of(config: Any) -> ModelFamily:
    """A family that is not listed gets the defaults."""
    model_type = config.model_type.removesuffix("_text")
    if model_type == "llama" and config.vocab_size == _LLAMA_3_VOCABULARY:  # SmolLM2 has that model type too
        return LLAMA_3
    return FAMILIES.get(model_type, ModelFamily(model_type))
