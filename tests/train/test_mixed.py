"""Several tool sets in one run of the real trainer."""

import re

import pytest
from datasets import Dataset
from lost_update_train.rl.environments import episode_row, factories

from lost_update_env import Options, make_env, scripts_for, tools_of
from lost_update_eval.policies.local import play_in_batches
from lost_update_eval.results.runs import Run
from lost_update_eval.rollout import Rollout, Task
from lost_update_eval.runtime.backends import TurnEnd
from lost_update_train.main import train
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import SpeedSettings
from lost_update_train.sft.dataset import sft_dataset
from support.runs import tiny_config
from support.trainers import OPTIONS, ScriptedFast, ScriptedStock, assert_same_update, loss_and_gradient, make_trainer

TIERS = ["T0", "voided", "events"]
GAME = Options(**OPTIONS, hints="none")


def turns_of(chat, tier, script):
    env = make_env(tier, **vars(GAME))
    env.reset(2)
    ids, turns = chat.transcript(scripts_for(tier)[script], env)
    return [ids[turn.start : turn.stop] for turn in turns]


def test_a_mixed_batch_gives_the_stock_update_and_each_rollout_its_own_tools(tiny, chat, tmp_path):
    def trainer(kind, **extra):
        extra |= {
            "environment_factory": factories(TIERS, GAME),
            "train_dataset": Dataset.from_list([episode_row(tier, 2, GAME) for tier in TIERS]),
        }

        def turns(row, number):
            return turns_of(chat, row["tier"], ("oracle", "careless")[number % 2])

        sizes = {"num_generations": 2, "per_device_train_batch_size": 6}
        return make_trainer(kind, tiny, chat, tmp_path, [], turns, extra=extra, **sizes)

    played = []
    fast = trainer(ScriptedFast, on_rollouts=played.extend, speed=SpeedSettings(stop_at_submit=False))
    assert_same_update(loss_and_gradient(fast), loss_and_gradient(trainer(ScriptedStock)))
    assert [each.reward for each in played] == [1, 1, 1, 0, 1, 0]
    assert fast._tied.tolist() == [True, True, False, False, False, False]

    for tier, prompt in zip(TIERS, fast.prompts_seen[:6:2], strict=True):
        rollout, seen = Rollout(Task(tier, 2), GAME), []

        def generate(prompts, seeds, seen=seen, turns=turns_of(chat, tier, "oracle")):  # noqa: B008
            seen.extend(prompts)
            return [turns[len(seen) - 1]]

        list(play_in_batches([rollout], chat, generate, TurnEnd(fast.eos_token_ids, 9000), 30_000, 1))
        assert (seen[0], rollout.env.reward) == (prompt, 1)
        text = chat.tokenizer.decode(prompt)
        assert re.findall(r'"function": {"name": "(\w+)"', text) == list(tools_of(rollout.env))
        assert rollout.env.system_prompt in text


def test_a_run_goes_on_from_a_tier_into_scenarios(tiny, tmp_path):
    stages = [{"T3": 1}, {"Lease": 1, "crdt": 1}]
    config = tiny_config(
        tmp_path,
        tiny,
        stages=stages,
        max_steps=2,
        per_device_train_batch_size=6,
        max_turn_tokens=150,
        output_dir=str(tmp_path / "run"),
    )
    train(make_plan(load_config(str(config))))
    first, second, validation = Run(tmp_path / "run").read_metrics()
    assert (list(first["tiers"]), list(second["tiers"])) == (["T3"], ["crdt", "lease"])
    assert list(validation["validation"]) == ["T3", "crdt", "lease"]


@pytest.mark.parametrize("tier", ["timeout", "ownership"])
def test_the_warm_start_teaches_scenarios(chat, tier):
    recipe = load_config(
        "warm-start", {"warm_start_mix": {tier: 1}, "warm_start_steps": 1, "warm_start_sums": 0}
    ).recipe
    rows = sft_dataset(recipe, chat, 0)
    assert list(rows["script"]) == ["oracle", "careless"] * 2
    assert all(make_env(tier).system_prompt in chat.tokenizer.decode(ids) for ids in rows["input_ids"])
