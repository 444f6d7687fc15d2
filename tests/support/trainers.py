"""Real GRPOTrainers whose turns are scripted, since a random model calls no tools."""

from functools import partial

import pytest
import torch
from datasets import Dataset
from transformers import TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from lost_update_env import SCRIPTS, SharedDocument, opening_messages
from lost_update_runtime.loop import Room, play
from lost_update_runtime.turns import InRounds, Sample, TurnEnd
from lost_update_train.rl.trainer import LostUpdateTrainer
from support.models import with_adapter

OPTIONS = {"rules": "strict", "size": "small"}


def script_turns(chat, script, seed, tier):
    env = SharedDocument(**OPTIONS)
    env.reset(seed=seed, tier=tier)
    ids, turns = chat.transcript(SCRIPTS[script], env)
    return [ids[turn.start : turn.stop] for turn in turns]


def text_turns(chat, *texts):
    return [chat.tokenizer.encode(f"{text}<|im_end|>") for text in texts]


def prompts_in_evaluation(rollout, chat, turns, stop_ids):
    """Plays these turns as `eval` would. Returns what the model was shown ahead of each."""
    seen = []

    def write(prompts, seeds):
        seen.extend(prompts)
        return [Sample(turns[len(seen) - 1])]

    list(play([rollout], chat, InRounds(write), Room(TurnEnd(stop_ids, 9000), 30_000), 1))
    return seen


class ScriptedTurns:
    """`turns(row, number)` gives the turns of the `number`-th rollout of the batch. After them it says "Done"."""

    def _generate_and_score_completions(self, inputs):
        first = self.accelerator.process_index * len(inputs)
        rows = self.choose_episodes(inputs) if hasattr(self, "speed") else inputs
        self.scripts = [list(self.turns(row, first + number)) for number, row in enumerate(rows)]
        self.histories = None
        self.batch = super()._generate_and_score_completions(inputs)
        return self.batch

    def _generate_single_turn(self, prompt_ids, *args, **kwargs):
        self.histories = self.histories or dict.fromkeys(range(len(prompt_ids)), ())
        waiting, self.histories, turns = self.histories, {}, []
        for ids in prompt_ids:  # TRL keeps the order of the rollouts that go on
            number = next(n for n, history in waiting.items() if tuple(ids[: len(history)]) == history)
            waiting = {later: history for later, history in waiting.items() if later > number}
            script = self.scripts[number]
            turns.append(
                list(script.pop(0))
                if script
                else self.processing_class.encode(f"Done{self.processing_class.eos_token}")
            )
            self.histories[number] = (*ids, *turns[-1])
        self.prompts_seen += [list(ids) for ids in prompt_ids]
        # Far from the trainer's own on some tokens and near on others, so that both sides of the cap are met.
        logprobs = [[-6.0 - 3 * (token % 5) / 4 for token in turn] for turn in turns] if self.off_policy else None
        filtered = self.off_policy == "filtered"
        return turns, logprobs, [[[token, token ^ 1] for token in turn] for turn in turns] if filtered else None

    def compute_loss(self, *args, **kwargs):
        self.use_vllm = self.off_policy  # the loss then applies vLLM's importance correction
        try:
            return super().compute_loss(*args, **kwargs)
        finally:
            self.use_vllm = False


class ScriptedStock(ScriptedTurns, GRPOTrainer):
    pass


class ScriptedFast(ScriptedTurns, LostUpdateTrainer):
    def _make_writer(self, colocated):
        super()._make_writer(colocated)
        return InRounds(self._stock_turns)


def make_trainer(kind, tiny, chat, folder, episodes, turns=None, off_policy=False, extra=None, model=None, **changes):
    settings = {
        "use_cpu": True,
        "bf16": False,
        "max_steps": 1,
        "num_generations": 4,
        "per_device_train_batch_size": 4 * len(episodes),
        "max_completion_length": 2000,
        "max_tool_calling_iterations": 16,
        "chat_template_kwargs": chat.template_kwargs,
        "gradient_checkpointing": False,
        "ddp_find_unused_parameters": False,
        "shuffle_dataset": False,
        "max_grad_norm": 0,
        "logging_steps": 1,
        "save_strategy": "no",
        "report_to": "none",
        "disable_tqdm": True,
    }
    game = {
        "environment_factory": partial(SharedDocument, **OPTIONS),
        "train_dataset": Dataset.from_list([{"prompt": opening_messages(), "tier": t, "seed": s} for t, s in episodes]),
    }
    trainer = kind(
        model or with_adapter(tiny),
        args=GRPOConfig(str(folder), **settings | changes),
        processing_class=chat.tokenizer,
        **game | (extra or {}),
    )
    trainer.turns, trainer.off_policy, trainer.prompts_seen = turns, off_policy, []
    return trainer


def loss_and_gradient(trainer):
    """Of the last step of a real `train()`."""
    gradients = []

    class Capture(TrainerCallback):
        def on_pre_optimizer_step(self, *args, model, **kwargs):
            gradients.append(torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad]))

    trainer.add_callback(Capture())
    trainer.train()
    return trainer.state.log_history[-2]["loss"], gradients[-1]


EPISODES = [("T0", 1), ("T1", 2), ("T3", 3)]


def varied_turns(chat):
    """With groups of four: a tied group, a mixed one, and a mixed one in which the lengths differ widely."""
    scripts = ["oracle", "blind_write", "oracle", "naive_retry"]
    return lambda row, number: script_turns(
        chat, "noop" if number == 9 else scripts[number % 4], row["seed"], row["tier"]
    )


def assert_same_update(fast, stock):
    assert stock[1].norm() > 0
    assert fast[0] == pytest.approx(stock[0], rel=1e-4, abs=1e-6)
    assert (fast[1] - stock[1]).norm() <= 1e-4 * stock[1].norm()
