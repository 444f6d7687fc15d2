"""Run under `accelerate launch` with two processes. The first holds only tied groups, and the second several chunks."""

import sys
from pathlib import Path

import grpo
from lost_update_runtime.models import load_chat
from lost_update_runtime.weights import find_weights
from lost_update_train.rl.callback import CurriculumCallback
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import SpeedSettings
from lost_update_train.sft.warm_start import SharedPromptSFTTrainer
from support.runs import train
from support.trainers import (
    EPISODES,
    ScriptedFast,
    ScriptedStock,
    assert_same_update,
    loss_and_gradient,
    make_trainer,
    varied_turns,
)

config = load_config(sys.argv[2])
folder, tiny = Path(sys.argv[2]).parent, config.recipe.model_name_or_path
chat = load_chat(find_weights(tiny))
shared = (tiny, chat, folder, [("T0", 0), *EPISODES], varied_turns(chat))
settings = {"per_device_train_batch_size": 8, "gradient_checkpointing": True}
stock = loss_and_gradient(make_trainer(ScriptedStock, *shared, **settings))
fast = make_trainer(
    ScriptedFast, *shared, extra={"speed": SpeedSettings(stop_at_submit=False, token_budget=1200)}, **settings
)
assert_same_update(loss_and_gradient(fast), stock)
rank = fast.accelerator.process_index
assert fast.accelerator.num_processes == 2
assert fast.batch["advantages"].any() == (rank == 1)


class Witness(CurriculumCallback):
    def on_step_end(self, *args, **kwargs):
        super().on_step_end(*args, **kwargs)
        with (folder / f"stages-{rank}").open("a") as file:
            print(self.curriculum.state, file=file)


def noting_transcripts(trainer, model, inputs, **options):
    with (folder / f"transcripts-{rank}").open("a") as file:
        for ids, mask in zip(inputs["input_ids"], inputs["attention_mask"], strict=True):
            print(ids[mask > 0].tolist(), file=file)
    return sft_loss(trainer, model, inputs, **options)


sft_loss, SharedPromptSFTTrainer.compute_loss = SharedPromptSFTTrainer.compute_loss, noting_transcripts
grpo.CurriculumCallback = Witness
train(make_plan(config))
