"""A tiny random model of each family, with the family's own architecture and chat template."""

from pathlib import Path
from typing import NamedTuple

import torch
import trl
from huggingface_hub import hf_hub_download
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

GRANITE = {
    **{"layer_types": ["attention"] * 2, "position_embedding_type": "rope", "shared_intermediate_size": 64},
    **{"num_local_experts": 0, "num_experts_per_tok": 0, "mamba_n_heads": 8, "hidden_size": 128},
    **{"embedding_multiplier": 12, "residual_multiplier": 0.263, "attention_multiplier": 1 / 32, "logits_scaling": 4},
}
LLAMA_3_ROPE = {"rope_type": "llama3", "rope_theta": 5e5, "factor": 32.0, "original_max_position_embeddings": 8192}
LLAMA_3 = {"rope_parameters": LLAMA_3_ROPE | {"low_freq_factor": 1.0, "high_freq_factor": 4.0}}
GEMMA_4 = {
    **{"num_hidden_layers": 4, "layer_types": ["sliding_attention", "full_attention"] * 2, "num_kv_shared_layers": 2},
    **{"global_head_dim": 64, "vocab_size_per_layer_input": 1100, "hidden_size_per_layer_input": 8},
    "final_logit_softcapping": 30.0,
}
GEMMA_4_TOWERS = {
    "vision_config": {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1}
    | {"num_key_value_heads": 1, "head_dim": 32, "position_embedding_size": 16},
    "audio_config": {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "output_proj_dims": 32},
}

LLAMA_3_TOKENS = ("<|eot_id|>", "<|eom_id|>", "<|start_header_id|>", "<|end_header_id|>", "<|python_tag|>")
GEMMA_4_TOKENS = ("<turn|>", "<|tool_response>", "<tool_response|>", "<|turn>", "<|tool_call>", "<tool_call|>", '<|"|>')


class Family(NamedTuple):
    model_type: str
    template: str
    """Its name in TRL, or the Hub model that has it."""
    shape: dict = {}  # noqa: RUF012
    """What the config adds to the tiny shape."""
    tokens: tuple = ("<|im_end|>",)
    """Its special tokens. The first `stops` of them end a turn."""
    stops: int = 1


SUPPORTED = {
    "Qwen2.5": Family("qwen2", "qwen2_5"),
    "Qwen3": Family("qwen3", "qwen3"),
    "Qwen3-Instruct-2507": Family("qwen3", "qwen3_instruct_2507"),
    "Qwen3-Thinking-2507": Family("qwen3", "qwen3_thinking_2507"),
    "Qwen3 MoE": Family("qwen3_moe", "qwen3", EXPERTS),
    "Qwen3.5": Family("qwen3_5", "qwen3_5_nothink", HYBRID),
    "Qwen3.5, 4B and up": Family("qwen3_5", "qwen3_5_think", HYBRID),
    "Qwen3.6 MoE": Family("qwen3_5_moe", "qwen3_6", HYBRID | EXPERTS | {"shared_expert_intermediate_size": 32}),
    "Granite 4.0": Family(
        "granitemoehybrid",
        "ibm-granite/granite-4.0-350m",
        GRANITE,
        ("<|end_of_text|>", "<|start_of_role|>", "<|end_of_role|>"),
    ),
    "SmolLM3": Family("smollm3", "HuggingFaceTB/SmolLM3-3B", {"no_rope_layers": [1, 0]}),
    "Llama 3.1": Family("llama", "llama3_1", LLAMA_3, LLAMA_3_TOKENS, stops=2),
    "Llama 3.2": Family("llama", "llama3_2", LLAMA_3, LLAMA_3_TOKENS, stops=2),
    "Gemma 4": Family("gemma4", "gemma4_v5", GEMMA_4, GEMMA_4_TOKENS, stops=2),
}
LARGER_GEMMA_4 = SUPPORTED["Gemma 4"]._replace(template="gemma4_v10")


def save_family(folder, tiny, name):
    """With the tokenizer of `tiny`, and the family's special tokens added to that. `name` may also be a `Family`."""
    model_type, template, shape, tokens, stops = name if isinstance(name, Family) else SUPPORTED[name]
    tokenizer = AutoTokenizer.from_pretrained(tiny)
    in_trl = Path(trl.__file__).parent / f"chat_templates/{template}.jinja"
    file = Path(hf_hub_download(template, "chat_template.jinja")) if "/" in template else in_trl
    tokenizer.chat_template = file.read_text()
    tokenizer.add_tokens(list(tokens), special_tokens=True)
    tokenizer.eos_token = tokens[0]
    special = {"eos_token_id": tokenizer.eos_token_id, "pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    text = TINY | shape | special | {"vocab_size": len(tokenizer), "max_position_embeddings": 32768}
    torch.manual_seed(0)
    if model_type.startswith(("qwen3_5", "gemma4")):
        towers = GEMMA_4_TOWERS if model_type == "gemma4" else {"vision_config": VISION}
        model = AutoModelForImageTextToText.from_config(AutoConfig.for_model(model_type, text_config=text, **towers))
    else:
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **text))
    model.generation_config.eos_token_id = tokenizer.convert_tokens_to_ids(tokens[:stops])
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)
