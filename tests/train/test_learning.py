"""The whole loop learns the game: the real sampler, several turns, the game's own reward and the fast update."""

from statistics import fmean

from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, set_seed

from lost_update_env import SPLITS
from lost_update_eval.runtime.models import load_chat
from lost_update_eval.runtime.weights import Weights
from lost_update_train.rl.trainer import LostUpdateTrainer
from support.trainers import make_trainer


def test_grpo_raises_the_games_reward_and_its_rollouts_follow_the_policy(parrot, tmp_path):
    """At this temperature the parrot often slips in one of the five turns of the episode that it knows."""
    set_seed(0)
    lora = LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM")
    trainer = make_trainer(
        LostUpdateTrainer,
        parrot,
        load_chat(Weights(parrot)),
        tmp_path,
        [("T1", SPLITS["test"][0])],
        model=get_peft_model(AutoModelForCausalLM.from_pretrained(parrot), lora),
        num_generations=32,
        per_device_train_batch_size=32,
        generation_kwargs={"max_new_tokens": 120},
        temperature=1.3,
        max_steps=12,
        learning_rate=2e-3,
        lr_scheduler_type="constant",
    )
    trainer.train()
    steps = trainer.state.log_history[:-1]
    rewards = [step["reward"] for step in steps]
    print(rewards)
    assert fmean(rewards[-3:]) > fmean(rewards[:3]) + 0.2
    assert {len(each.tokens.turns) for each in trainer.rollouts if each.env.reward} >= {5}
    gaps = [gap for step in steps if (gap := step["sampling/sampling_logp_difference/max"]) is not None]
    assert len(gaps) > 3
    assert max(gaps) < 1e-3
