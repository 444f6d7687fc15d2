"""A model small enough to train in a test, with no download."""

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM

from random_model import TINY, save_random_model


def save_tiny_model(folder, **changes):
    return str(save_random_model(folder, TINY | changes))


def with_adapter(folder, seed=0):
    """Both LoRA matrices are random, so that every one of them has a gradient."""
    torch.manual_seed(seed)
    lora = LoraConfig(r=4, target_modules="all-linear", task_type="CAUSAL_LM", init_lora_weights=False)
    return get_peft_model(AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32), lora)
