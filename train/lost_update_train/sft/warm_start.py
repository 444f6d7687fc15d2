"""Supervised training before GRPO, on scripts' transcripts or another policy's successes."""

import gc
import shutil
from typing import Any

import torch
from accelerate import PartialState
from torch import Tensor
from trl import SFTConfig, SFTTrainer

from lost_update_eval.results.runs import WARM_START_CHECK, Run, whole_checkpoints
from lost_update_runtime.tree.chunks import ChunkedTree
from lost_update_runtime.tree.logprobs import score
from lost_update_runtime.weights import Weights

from ..lora import fast_passes, gathered, load_policy, save_adapter
from ..regulariser import KlRegulariser, Regularised
from ..run.folder import TrainedOnInCheckpoints
from ..run.resume import CurrentSchedule, latest
from ..settings.fallbacks import packs_warm_start
from ..settings.plan import Plan
from .dataset import sft_dataset
from .verdict import LOSS_WINDOW, judge, refuse_if_failed

FROM_GRPO = (
    *("bf16", "fp16", "use_cpu", "ddp_backend", "seed", "save_strategy", "save_steps"),
    *("dataloader_num_workers", "disable_tqdm"),
    *("gradient_checkpointing", "gradient_checkpointing_kwargs"),
)


class WarmStartTrainer(Regularised, SFTTrainer):  # type: ignore[misc]
    pass


class SharedPromptSFTTrainer(WarmStartTrainer):
    """SFTTrainer's loss, with each system prompt and list of tools computed once for the batch."""

    token_budget: int | None = None

    def compute_loss(self, model: Any, inputs: dict[str, Tensor], **_: Any) -> Tensor:
        # One copy of each from the device, where reading row by row would wait for it at every row.
        input_ids, mask, labels = (inputs[name].cpu() for name in ("input_ids", "attention_mask", "labels"))
        sequences = [ids[own > 0].tolist() for ids, own in zip(input_ids, mask, strict=True)]
        wanted = [(own >= 0).nonzero().flatten().tolist() for own in labels]
        total = sum(map(len, wanted))
        tree, inner = ChunkedTree(sequences, self.token_budget), self.model.get_base_model()

        def share_of_loss(rows: list[int]) -> Tensor:
            with self.accelerator.autocast():
                return -score(model, inner, tree.pack(inner, rows), [wanted[row] for row in rows])[0].sum() / total

        *earlier, last = tree.chunks
        done = torch.zeros((), device=self.args.device)
        for rows in earlier:
            with self.accelerator.no_sync(model):
                self.accelerator.backward(part := share_of_loss(rows))
            done += part.detach()
        return done + share_of_loss(last)


def warm_started(plan: Plan, run: Run) -> Weights:
    """What GRPO starts from: the warm start, which is trained unless the run has it or the recipe has none."""
    if not plan.recipe.warm_start_steps:
        return plan.weights
    finished, processes = run.warm_start.is_dir(), PartialState()
    processes.wait_for_everyone()  # all have looked before one can write
    if not finished:
        _train(plan, run)
        gc.collect()
        torch.cuda.empty_cache()  # vLLM may be next, and needs its share of the card to be free
        processes.wait_for_everyone()
    refuse_if_failed(plan, run)
    return plan.weights.with_adapter(run.warm_start)


def _train(plan: Plan, run: Run) -> None:
    recipe, chat, grpo = plan.recipe, plan.chat, plan.args
    model = load_policy(plan.weights, recipe, grpo.seed)
    shares = packs_warm_start(recipe, grpo, model.config)
    rows = recipe.warm_start_batch_size + bool(recipe.warm_start_sums)
    args = SFTConfig(
        output_dir=str(run.warm_start_checkpoints),
        max_steps=recipe.warm_start_steps,
        # `token_budget` does not bound the memory of TRL's own pass, so that takes one transcript at a time.
        per_device_train_batch_size=rows if shares else 1,
        gradient_accumulation_steps=1 if shares else rows,
        logging_steps=LOSS_WINDOW,
        logging_nan_inf_filter=False,
        learning_rate=recipe.warm_start_learning_rate,
        lr_scheduler_type="warmup_stable_decay",
        lr_scheduler_kwargs={"num_decay_steps": recipe.warm_start_steps * 2 // 3, "decay_type": "linear"},
        warmup_steps=min(5, recipe.warm_start_steps // 3),
        adam_beta2=0.98,
        train_sampling_strategy="sequential",
        max_length=None,
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        save_total_limit=2,
        report_to="none",
        dataloader_pin_memory=False,
        ddp_find_unused_parameters=False,
        **{name: getattr(grpo, name) for name in FROM_GRPO},
    )
    kind = SharedPromptSFTTrainer if shares else WarmStartTrainer
    dataset = sft_dataset(recipe, chat, grpo.seed, args.world_size, plan.teacher)
    callbacks = [CurrentSchedule(), TrainedOnInCheckpoints(run)]
    trainer = kind(model, args, train_dataset=dataset, processing_class=chat.tokenizer, callbacks=callbacks)
    trainer.regulariser, trainer.token_budget = KlRegulariser(plan) if recipe.anchor else None, recipe.token_budget
    checkpoint = latest(whole_checkpoints(run.warm_start_checkpoints))
    autocast = trainer.accelerator.native_amp  # DeepSpeed runs in bfloat16 without it
    with fast_passes(model, shares, autocast):
        trainer.train(resume_from_checkpoint=checkpoint and str(checkpoint))
    trainer.accelerator.wait_for_everyone()
    losses = [line["loss"] for line in trainer.state.log_history if "loss" in line]
    with gathered(model):
        if grpo.should_save:
            with trainer.accelerator.autocast():
                verdict = judge(plan, model, losses)
            save_adapter(model, chat, run.warm_start, {WARM_START_CHECK: verdict})
            shutil.rmtree(run.warm_start_checkpoints)
