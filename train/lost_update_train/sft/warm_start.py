"""The optional stage before GRPO: teaching the call format from scripted transcripts."""

import shutil
from contextlib import nullcontext
from typing import Any

from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from trl import SFTConfig, SFTTrainer

from lost_update_eval.results.runs import Run, whole_checkpoints
from lost_update_eval.runtime.tree.attention import tree_attention, tree_obstacle
from lost_update_eval.runtime.tree.logprobs import score
from lost_update_eval.runtime.tree.packing import pack_tree
from lost_update_eval.runtime.weights import Weights
from lost_update_eval.terminal import say

from ..lora import gathered, load_policy, save_adapter
from ..run.resume import CurrentSchedule
from ..settings.plan import Plan
from .dataset import sft_dataset

FROM_GRPO = (
    *("bf16", "fp16", "use_cpu", "ddp_backend", "seed", "save_strategy", "save_steps"),
    *("gradient_checkpointing", "gradient_checkpointing_kwargs"),
)


class SharedPromptSFTTrainer(SFTTrainer):  # type: ignore[misc]
    """SFTTrainer's loss, with the system prompt and tools computed once for the batch."""

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], **_: Any) -> Tensor:
        sequences = [
            ids[mask > 0].tolist() for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True)
        ]
        wanted = [(labels >= 0).nonzero().flatten().tolist() for labels in inputs["labels"]]
        with self.accelerator.autocast():
            return -score(model, self.model.get_base_model(), pack_tree(sequences, self.args.device), wanted)[0].mean()


def warm_start(plan: Plan, run: Run, start: Weights) -> None:
    """Train `start` into the run's `warm-start` adapter."""
    recipe, chat, grpo = plan.recipe, plan.chat, plan.args
    model = load_policy(start, recipe, grpo.seed)
    args = SFTConfig(
        output_dir=str(run.warm_start_checkpoints),
        max_steps=recipe.warm_start_steps,
        per_device_train_batch_size=recipe.warm_start_batch_size + bool(recipe.warm_start_sums),
        learning_rate=recipe.warm_start_learning_rate,
        lr_scheduler_type="warmup_stable_decay",
        lr_scheduler_kwargs={"num_decay_steps": recipe.warm_start_steps * 2 // 3, "decay_type": "linear"},
        warmup_steps=min(5, recipe.warm_start_steps // 3),
        adam_beta2=0.98,
        train_sampling_strategy="sequential",
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
        save_total_limit=2,
        report_to="none",
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
        **{name: getattr(grpo, name) for name in FROM_GRPO},
    )
    shares = recipe.pack_update and not tree_obstacle(model.config) and args.deepspeed_plugin is None
    kind = SharedPromptSFTTrainer if shares else SFTTrainer
    dataset = sft_dataset(recipe, chat, grpo.seed, args.world_size)
    trainer = kind(model, args, train_dataset=dataset, processing_class=chat.tokenizer, callbacks=[CurrentSchedule()])
    checkpoint = next(reversed(whole_checkpoints(run.warm_start_checkpoints).values()), None)
    if checkpoint and grpo.should_save:
        say(f"Continuing from {checkpoint}.")
    autocast = trainer.accelerator.native_amp  # DeepSpeed runs in bfloat16 without it
    with disable_input_dtype_casting(model, autocast), tree_attention(model.config) if shares else nullcontext():
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.wait_for_everyone()
    with gathered(model):
        if grpo.should_save:
            save_adapter(model, chat, run.warm_start)
            shutil.rmtree(run.warm_start_checkpoints)
