"""The whole loop learns the game: the real sampler, several turns, the game's own reward and the fast update."""

from statistics import fmean

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, set_seed

from lost_update_env import BASELINES, SPLITS, make_env
from lost_update_runtime.models import load_chat
from lost_update_runtime.rollout import script_messages
from lost_update_runtime.weights import Weights
from lost_update_train.rl.trainer import LostUpdateTrainer
from support.trainers import make_trainer


def half_careless(parrot, chat):
    """After the conflict it reads again as often as it gives up."""
    model, env = AutoModelForCausalLM.from_pretrained(parrot), make_env("T1", size="small")
    env.reset(SPLITS["test"][0])
    right = script_messages(BASELINES["oracle"], env)
    plays = [chat.tokenized(messages, env) for messages in (right, right[:6] + right[-2:-1])]
    optimizer = torch.optim.Adam(model.parameters(), 2e-3)
    for _ in range(30):
        for ids, turns in plays:
            row, places = torch.tensor(ids), torch.tensor([place for turn in turns for place in turn])
            logits = model(row[None], logits_to_keep=places - 1).logits[0]
            torch.nn.functional.cross_entropy(logits, row[places], reduction="sum").backward()
        optimizer.step()
        optimizer.zero_grad()
    return model


def test_grpo_raises_the_games_reward_and_its_rollouts_follow_the_policy(parrot, tmp_path):
    set_seed(0)
    chat, lora = load_chat(Weights(parrot)), LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM")
    trainer = make_trainer(
        LostUpdateTrainer,
        parrot,
        chat,
        tmp_path,
        [("T1", SPLITS["test"][0])],
        model=get_peft_model(half_careless(parrot, chat), lora),
        num_generations=32,
        per_device_train_batch_size=32,
        generation_kwargs={"max_new_tokens": 120},
        temperature=0.7,
        max_steps=8,
        learning_rate=5e-3,
        lr_scheduler_type="constant",
    )
    trainer.train()
    steps = trainer.state.log_history[:-1]
    rewards = [step["reward"] for step in steps]
    assert rewards[0] < 0.65
    assert fmean(rewards[-3:]) > 0.9
    assert min(len(each.tokens.turns) for each in trainer.rollouts if each.env.reward) >= 5
    gaps = [gap for step in steps if (gap := step["sampling/sampling_logp_difference/max"]) is not None]
    assert len(gaps) > 3
    assert max(gaps) < 1e-3
