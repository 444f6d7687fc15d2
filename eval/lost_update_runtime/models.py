"""Loading tokenizers, models and adapters, and saving the chat format."""

import hashlib
import json
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoConfig, AutoTokenizer
from transformers.utils import CHAT_TEMPLATE_FILE

from lost_update_env.errors import BadInput

from .adapters import model_class
from .chat import Chat
from .model_families import family_of
from .templates import as_trained, prepare_for_tools, without_defaults
from .weights import CHAT_SETTINGS, Weights, adapter_config, folder_of, model_digest

_BASE_CONFIGS = ("config.json", "generation_config.json")


def pick_dtype(name: str = "auto", use_cpu: bool = False) -> torch.dtype:
    """`auto` is bfloat16 where the hardware multiplies it natively. Emulated, it is slower than float32."""
    if name != "auto":
        return {"bfloat16": torch.bfloat16, "float16": torch.float16, "float32": torch.float32}[name]
    if torch.cuda.is_available() and not use_cpu:
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        capabilities = torch.cpu.get_capabilities()
        fast = any(capabilities.get(unit) for unit in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if fast else torch.float32


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def load_chat(weights: Weights, thinking: bool | None = None) -> Chat:
    """The tokenizer, with the template that training uses and a parser for its tool calls."""
    family = family_of(AutoConfig.from_pretrained(weights.base))
    if family.refusal:
        raise BadInput(
            f"{weights.base} is a {family.name} model, which is not supported: {family.refusal}. "
            "To score it, serve it and pass openai:MODEL"
        )
    tokenizer = AutoTokenizer.from_pretrained(weights.tokenizer, padding_side="left")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    try:
        prepare_for_tools(tokenizer)
        chat = Chat(tokenizer, weights.thinking if thinking is None else thinking)
        chat.check_round_trip()
    except ValueError as error:
        raise BadInput(f"tool calls cannot be played with the chat template of {weights.tokenizer}: {error}") from error
    return chat


def setup_digest(weights: Weights, chat: Chat) -> str:
    """Of all that decides what a model writes, besides `weights.digest()`. Moving or publishing it changes nothing."""
    base, tokenizer = folder_of(weights.base), chat.tokenizer
    parts = [json.loads(file.read_bytes()) for name in _BASE_CONFIGS for file in base.glob(name)]
    parts += [tokenizer.get_vocab(), tokenizer.eos_token, without_defaults(tokenizer.get_chat_template())]
    if weights.adapter:
        base_weights = model_digest(weights.base) or model_digest(weights.base, "pytorch_model*.bin")
        parts += [adapter_config(weights.adapter) | {"base_model_name_or_path": None}, base_weights]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def present_setup(weights: Weights) -> str:
    """The `setup_digest` that they would be played with now."""
    return setup_digest(weights, load_chat(weights))


def context_length(weights: Weights) -> int:
    return int(AutoConfig.from_pretrained(weights.base).get_text_config().max_position_embeddings)


def load_base(weights: Weights, dtype: torch.dtype) -> Any:
    model = model_class(weights.base, weights.adapter).from_pretrained(weights.base, dtype=dtype)
    # TRL reads it here when it is given a tokenizer, and a multimodal config has it only one level down.
    model.config.max_position_embeddings = model.config.get_text_config().max_position_embeddings
    if getattr(model.config, "num_local_experts", None) == 0:  # dense Granite, whose router TRL would look for
        model.config.router_aux_loss_coef = 0.0
    return model


def load_model(weights: Weights, dtype: torch.dtype, trainable: bool = False) -> Any:
    model = load_base(weights, dtype)
    if weights.adapter is None:
        return model
    return PeftModel.from_pretrained(model, weights.adapter, is_trainable=trainable)


def save_chat(chat: Chat, folder: Path, **settings: int) -> None:
    chat.tokenizer.save_pretrained(folder)
    (folder / CHAT_TEMPLATE_FILE).write_text(as_trained(chat.tokenizer.get_chat_template(), chat.thinking), "utf-8")
    (folder / CHAT_SETTINGS).write_text(json.dumps({"format": 1, "thinking": chat.thinking, **settings}) + "\n")
