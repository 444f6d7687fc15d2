"""Loading tokenizers, models and adapters, and saving the chat format."""

from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoConfig, AutoTokenizer
from trl import chat_template_utils as templates

from ..errors import BadInput
from ..terminal import say
from .adapters import model_class
from .chat import Chat
from .model_families import family_of
from .weights import CHAT_SETTINGS, Weights, chat_settings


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
    if not templates.supports_tool_calling(tokenizer):
        if tokenizer.eos_token != "<|im_end|>":
            raise BadInput(f"the chat template of {weights.tokenizer} cannot render tool calls")
        say(f"The chat template of {weights.tokenizer} has no tools, so Qwen2.5's takes its place.")
        tokenizer.chat_template = templates.qwen2_5_chat_template  # plain ChatML, so it needs no new tokens
    try:
        if getattr(tokenizer, "response_template", None) is None:
            templates.add_response_schema(tokenizer)
        if not templates.is_chat_template_prefix_preserving(tokenizer):
            tokenizer.chat_template = templates.get_training_chat_template(tokenizer)
        chat = Chat(tokenizer, weights.thinking if thinking is None else thinking)
        chat.check_round_trip()
    except ValueError as error:
        raise BadInput(f"TRL cannot play tool calls with the chat template of {weights.tokenizer}: {error}") from error
    return chat


def context_length(weights: Weights) -> int:
    return int(AutoConfig.from_pretrained(weights.base).get_text_config().max_position_embeddings)


def load_base(weights: Weights, dtype: torch.dtype) -> Any:
    model = model_class(weights.base, weights.adapter).from_pretrained(weights.base, dtype=dtype)
    # TRL reads it here when it is given a tokenizer, and a multimodal config has it only one level down.
    model.config.max_position_embeddings = model.config.get_text_config().max_position_embeddings
    return model


def load_model(weights: Weights, dtype: torch.dtype, trainable: bool = False) -> Any:
    model = load_base(weights, dtype)
    if weights.adapter is None:
        return model
    return PeftModel.from_pretrained(model, weights.adapter, is_trainable=trainable)


def save_chat(chat: Chat, folder: Path) -> None:
    chat.tokenizer.save_pretrained(folder)
    (folder / CHAT_SETTINGS).write_text(chat_settings(chat.thinking))
