"""The model that a run trains: a base model with a LoRA adapter."""

import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from peft import LoraConfig, get_peft_model
from peft.helpers import disable_input_dtype_casting
from transformers import set_seed

from lost_update_eval.results.runs import Run
from lost_update_eval.results.trained_on import save_trained_on
from lost_update_runtime.chat import Chat
from lost_update_runtime.model_families import family_of
from lost_update_runtime.models import load_model, pick_dtype, save_chat
from lost_update_runtime.tree.attention import tree_attention
from lost_update_runtime.tree.lora import lean_lora
from lost_update_runtime.weights import Weights

from .settings.plan import Plan
from .settings.recipe import Recipe


def load_policy(weights: Weights, recipe: Recipe, seed: int) -> Any:
    set_seed(seed)
    model = load_model(weights, pick_dtype(recipe.dtype), trainable=True)
    if weights.adapter:
        return model
    targets = family_of(model.config).lora_targets
    lora = LoraConfig(r=recipe.lora_r, lora_alpha=recipe.lora_alpha, target_modules=targets, task_type="CAUSAL_LM")
    return get_peft_model(model, lora)


@contextmanager
def fast_passes(model: Any, packed: bool, autocast: bool) -> Iterator[None]:
    """For forward and backward passes, over prefix trees if `packed`. Under autocast, PEFT need not cast its inputs."""
    with disable_input_dtype_casting(model, active=autocast), ExitStack() as stack:
        if packed:
            stack.enter_context(tree_attention(model.config))
            stack.enter_context(lean_lora(model))
        yield


def gathered(model: Any) -> AbstractContextManager[Any]:
    """ZeRO-3 leaves each process a shard of the adapter. Every process must enter this before one of them saves it."""
    shards = [weight for weight in model.parameters() if weight.requires_grad and hasattr(weight, "ds_id")]
    if not shards:
        return nullcontext()
    from deepspeed import zero

    return zero.GatheredParameters(shards)  # type: ignore[no-any-return]


def save_final(model: Any, plan: Plan, run: Run) -> None:
    with gathered(model):
        if plan.args.process_index == 0:
            save_adapter(model.bfloat16() if plan.recipe.final_dtype == "bfloat16" else model, plan.chat, run.final)


def save_adapter(model: Any, chat: Chat, folder: Path, extra: dict[str, str] | None = None) -> None:
    """With its tokenizer and template. Written beside `folder` first, so that a kill never leaves half an adapter."""
    partial = folder.with_name(f".{folder.name}.partial")
    model.save_pretrained(partial, selected_adapters=["default"], save_embedding_layers=False)
    (partial / "README.md").unlink()  # PEFT's empty model card
    save_chat(chat, partial)
    save_trained_on(partial, like=folder)
    for name, text in (extra or {}).items():
        (partial / name).write_text(text)
    if folder.exists():
        folder.rename(_set_aside(folder))
    partial.rename(folder)
    recover_adapter(folder)


def recover_adapter(folder: Path) -> None:
    """Bring back the adapter that `save_adapter` had set aside if it was killed just then, or else drop it."""
    if not (old := _set_aside(folder)).exists():
        return
    if folder.exists():
        shutil.rmtree(old)
    else:
        old.rename(folder)


def _set_aside(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.old")
