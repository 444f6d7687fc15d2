"""Run under `accelerate launch` with two processes. One group straddles them, so only the first has a fork."""

import sys
from pathlib import Path

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, set_seed

from lost_update_env import SPLITS
from lost_update_runtime.models import load_chat
from lost_update_runtime.weights import Weights
from lost_update_train.rl import forks
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings.recipe import SignalSettings
from support.trainers import loss_and_gradient, make_trainer

folder, quitter = Path(sys.argv[2]).parent, sys.argv[3]
forks.ANY_TURN = 0
set_seed(0)
lora = LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM")
trainer = make_trainer(
    LostUpdateTrainer,
    quitter,
    load_chat(Weights(quitter)),
    folder,
    [("T1", SPLITS["test"][0])],
    extra={"signal": SignalSettings(forks=1, most_repeats=3)},
    model=get_peft_model(AutoModelForCausalLM.from_pretrained(quitter), lora),
    per_device_train_batch_size=2,
    generation_kwargs={"max_new_tokens": 120},
    temperature=0.5,
)
_, gradient = loss_and_gradient(trainer)
logged = trainer.state.log_history[0]
assert (logged["signal/groups"], logged["forks/each_tool"], logged["signal/forks"]) == (0, 1, 1)
first, second = trainer.accelerator.gather(gradient[None])
assert first.norm() > 0 and torch.equal(first, second)
