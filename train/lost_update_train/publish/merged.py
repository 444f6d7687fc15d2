"""An adapter and its base model as one model, which plays as the adapter does."""

import shutil
from pathlib import Path

import torch
from transformers import GenerationConfig

from lost_update_runtime.chat import Chat
from lost_update_runtime.models import load_model, save_chat
from lost_update_runtime.options import THINKING_TEMPERATURE
from lost_update_runtime.weights import Weights, folder_of


def save_merged(weights: Weights, chat: Chat, folder: Path) -> None:
    """In float32, since bfloat16 would round away much of a small adapter."""
    model = load_model(weights, torch.float32).merge_and_unload()
    # The base's own may sample, penalise the repetition that copying a document needs, or not stop at a turn's end.
    sampling = {"temperature": THINKING_TEMPERATURE, "top_k": 0} if chat.thinking else {}
    model.generation_config = GenerationConfig(
        do_sample=chat.thinking,
        bos_token_id=model.generation_config.bos_token_id,
        eos_token_id=chat.stop_ids(model.generation_config),
        pad_token_id=chat.tokenizer.pad_token_id,
        **sampling,
    )
    model.save_pretrained(folder)
    save_chat(chat, folder)
    for file in folder_of(weights.base).glob("*processor_config.json"):  # vLLM loads them with a multimodal model
        shutil.copyfile(file, folder / file.name)
