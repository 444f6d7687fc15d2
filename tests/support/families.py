"""A tiny random model of each family, with the family's own architecture and chat template."""

from pathlib import Path

import torch
import trl
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer

from random_model import TINY

EXPERTS = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32}
HYBRID = {
    "layer_types": ["linear_attention", "full_attention"],
    "head_dim": 64,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 2,
    "linear_key_head_dim": 128,  # as in the real models. vLLM takes few other sizes
    "linear_value_head_dim": 128,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
VISION = {"depth": 1, "hidden_size": 32, "intermediate_size": 32, "num_heads": 1, "out_hidden_size": 32}

SUPPORTED = {
    "Qwen2.5": ("qwen2", "qwen2_5", {}),
    "Qwen3": ("qwen3", "qwen3", {}),
    "Qwen3-Instruct-2507": ("qwen3", "qwen3_instruct_2507", {}),
    "Qwen3-Thinking-2507": ("qwen3", "qwen3_thinking_2507", {}),
    "Qwen3 MoE": ("qwen3_moe", "qwen3", EXPERTS),
    "Qwen3.5": ("qwen3_5", "qwen3_5_nothink", HYBRID),
    "Qwen3.5, 4B and up": ("qwen3_5", "qwen3_5_think", HYBRID),
    "Qwen3.6 MoE": ("qwen3_5_moe", "qwen3_6", HYBRID | EXPERTS | {"shared_expert_intermediate_size": 32}),
}
"""The model type, the name of the template in TRL, and what the config adds to the tiny shape."""


def save_family(folder, tiny, name):
    """With the tokenizer of `tiny`."""
    model_type, template, shape = SUPPORTED[name]
    tokenizer = AutoTokenizer.from_pretrained(tiny)
    tokenizer.chat_template = (Path(trl.__file__).parent / f"chat_templates/{template}.jinja").read_text()
    special = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id}
    text = TINY | shape | special | {"vocab_size": len(tokenizer), "max_position_embeddings": 32768}
    torch.manual_seed(0)
    if model_type.startswith("qwen3_5"):
        config = AutoConfig.for_model(model_type, text_config=text, vision_config=VISION)
        model = AutoModelForImageTextToText.from_config(config)
    else:
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **text))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
