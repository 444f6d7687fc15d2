"""Checking, with no weights loaded, that every tensor of an adapter has its place in the base model.

PEFT and vLLM both skip a tensor whose name they do not know, and would play the base model under the adapter's name.
"""

import warnings
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, get_peft_model, get_peft_model_state_dict
from safetensors import SafetensorError, safe_open
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from lost_update_env.errors import BadInput

from .weights import ADAPTER_CONFIG, ADAPTER_WEIGHTS, Weights, adapter_config

Shapes = dict[str, tuple[int, ...]]

_PLAIN_LORA = (".lora_A.weight", ".lora_B.weight")
_PLAIN_STARTS = (True, False, "gaussian", "eva", "orthogonal")
"""The values of `init_lora_weights` with which PEFT leaves the base weights alone. PiSSA subtracts from them."""


def adapter_shapes(adapter: Path) -> Shapes:
    try:
        with safe_open(adapter / ADAPTER_WEIGHTS, "pt") as file:
            return {name: tuple(file.get_slice(name).get_shape()) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise BadInput(f"{adapter / ADAPTER_WEIGHTS} is damaged: {error}") from error


def beyond_plain_lora(adapter: Path) -> str | None:
    """What it does besides adding low-rank products. Loading such an adapter may change the base model for good."""
    if others := [name for name in adapter_shapes(adapter) if not name.endswith(_PLAIN_LORA)]:
        return f"it holds more than plain LoRA matrices, such as {others[0]}"
    return shifted_base(adapter)


def acts_on_prompt(adapter: Path | None) -> str | None:
    """Why only PEFT's own forward pass plays it, if so. The sampler and vLLM run just its layers."""
    config = adapter_config(adapter) if adapter else {}
    if config.get("num_virtual_tokens"):
        return "it adds tokens of its own to the prompt"
    return "it acts only after its invocation tokens" if config.get("alora_invocation_tokens") else None


def shifted_base(adapter: Path) -> str | None:
    """Why turning the adapter off does not give its base model, if it does not."""
    start = adapter_config(adapter).get("init_lora_weights", True)
    return None if start in _PLAIN_STARTS else f"its initialisation, {start}, changes the base weights"


def is_multimodal(base: str) -> bool:
    return hasattr(AutoConfig.from_pretrained(base), "vision_config")


def model_class(base: str, adapter: Path | None) -> Any:
    """A multimodal model is loaded whole, since vLLM knows its layers only as `model.language_model.layers`.

    The exception is for an adapter that was trained on the language model alone, and names them `model.layers`.
    """
    whole = is_multimodal(base) and (adapter is None or any("language_model" in key for key in adapter_shapes(adapter)))
    return AutoModelForImageTextToText if whole else AutoModelForCausalLM


def check_adapter(weights: Weights, to_train: bool = False) -> None:
    if weights.adapter is None:
        return
    stored = adapter_shapes(weights.adapter)
    try:
        config = PeftConfig.from_pretrained(weights.adapter)
        if getattr(config, "layer_replication", None):
            raise ValueError("it repeats layers, and the copies would share their keys and values")
        needed, possible = _shapes_in_model(weights.base, model_class(weights.base, weights.adapter), config)
    except (ValueError, TypeError, LookupError) as error:
        raise BadInput(f"{weights.adapter / ADAPTER_CONFIG} does not fit {weights.base}: {error}") from error
    faults = {
        "have no place in the model": [name for name in stored if name not in possible],
        "are missing": [name for name in needed if name not in stored],
        "have the wrong shape": [name for name, shape in stored.items() if possible.get(name, shape) != shape],
    }
    for fault, names in faults.items():
        if names:
            raise BadInput(
                f"the adapter {weights.adapter} does not load whole on {weights.base}: "
                f"{len(names)} tensors {fault}, such as {names[0]}"
            )
    if to_train and (cause := acts_on_prompt(weights.adapter)):
        raise BadInput(f"the adapter {weights.adapter} cannot be trained on: {cause}")
    if to_train and (replaced := sorted(stored.keys() - needed.keys())):
        raise BadInput(
            f"the adapter {weights.adapter} replaces weights of its base model, such as {replaced[0]}, which a run "
            "would not save: merge it into the model, and pass that as `model_name_or_path`"
        )


def _shapes_in_model(base: str, auto_class: Any, config: Any) -> tuple[Shapes, Shapes]:
    """The tensors that such an adapter must hold, and those that it may: PEFT can also save the embeddings."""
    architecture = AutoConfig.from_pretrained(base)
    with torch.device("meta"), warnings.catch_warnings(action="ignore"):
        model = get_peft_model(auto_class.from_config(architecture), config, low_cpu_mem_usage=True)
    needed = get_peft_model_state_dict(model, save_embedding_layers=False)
    needed_shapes, all_shapes = (
        {name: tuple(tensor.shape) for name, tensor in tensors.items()} for tensors in (needed, model.state_dict())
    )
    return needed_shapes, all_shapes | needed_shapes
