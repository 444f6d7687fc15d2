"""The whole loop learns: the real sampler, TRL's advantages and the fast update."""

from statistics import fmean

from lost_update_train.rl.trainer import LostUpdateTrainer
from support.trainers import make_trainer


def test_grpo_raises_the_reward_of_a_toy_task_and_its_rollouts_follow_the_policy(tiny, chat, tmp_path):
    def every_fourth_token(completion_ids, **_):
        return [float(ids[0] % 4 == 0) for ids in completion_ids]

    trainer = make_trainer(
        LostUpdateTrainer,
        tiny,
        chat,
        tmp_path,
        [("T0", 1)],
        extra={"reward_funcs": every_fourth_token},
        num_generations=64,
        per_device_train_batch_size=64,
        max_completion_length=1,
        max_steps=30,
        learning_rate=2e-2,
        lr_scheduler_type="constant",
    )
    trainer.train()
    steps = trainer.state.log_history[:-1]
    rewards = [step["reward"] for step in steps]
    assert fmean(rewards[:2]) < 0.35  # chance is 0.25
    assert fmean(rewards[-5:]) > 0.5
    gaps = [gap for step in steps if (gap := step["sampling/sampling_logp_difference/max"]) is not None]
    assert len(gaps) > 3
    assert max(gaps) < 1e-3
