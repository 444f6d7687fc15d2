"""Several tool sets in one run of the real trainer."""

import json
import re
from functools import partial
from itertools import product

import pytest
from datasets import Dataset

from lost_update_env import make_env, opening_messages, scripts_for, tools_of
from lost_update_env.mixes import GameMix
from lost_update_eval.report.curves import read_curve
from lost_update_eval.results.runs import Run
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import SpeedSettings
from lost_update_train.sft.dataset import sft_dataset
from support.runs import tiny_config, train
from support.trainers import (
    OPTIONS,
    ScriptedFast,
    ScriptedStock,
    assert_same_update,
    loss_and_gradient,
    make_trainer,
    prompts_in_evaluation,
)

MIX = GameMix(
    **OPTIONS, dialect=["random", "random-edit", "http"], format=["json", "yaml", "markdown"], hints=["full", "none"]
)


def episode_with(tier, **wanted):
    return tier, next(seed for seed in range(0, 999, 2) if wanted.items() <= vars(MIX.options(seed)).items())


EPISODES = [
    episode_with("T0", dialect="random-edit", format="markdown", hints="none"),
    episode_with("T1", dialect="random", format="yaml"),
    episode_with("voided", dialect="random"),
    episode_with("events", dialect="http"),
]


def turns_of(chat, tier, seed, script):
    ids, turns = chat.transcript(scripts_for(tier)[script], MIX.started(tier, seed), notes=True)
    return [ids[turn.start : turn.stop] for turn in turns]


def test_a_mixed_batch_gives_the_stock_update_and_the_tokens_of_evaluation(tiny, chat, tmp_path):
    def trainer(kind, **extra):
        def turns(row, number):
            return turns_of(chat, row["tier"], row["seed"], ("oracle", "careless")[number % 2])

        sizes = {"num_generations": 2, "per_device_train_batch_size": 8, "max_completion_length": 4000}
        return make_trainer(kind, tiny, chat, tmp_path, EPISODES, turns, extra=extra, **sizes)

    # Stock TRL takes a set of tools for each name, and they must be known ahead of the run.
    factories = {tier: partial(MIX.started, tier, seed) for tier, seed in EPISODES}
    rows = [
        {"prompt": opening_messages(env=factories[t]()), "environment": t, "tier": t, "seed": s} for t, s in EPISODES
    ]
    stock = trainer(ScriptedStock, environment_factory=factories, train_dataset=Dataset.from_list(rows))
    played = []
    speed = SpeedSettings(stop_at_submit=False)

    def with_options(rows):
        return [row | {"options": vars(MIX.options(row["seed"]))} for row in rows]

    fast = trainer(ScriptedFast, choose_episodes=with_options, on_rollouts=played.extend, speed=speed)
    assert_same_update(loss_and_gradient(fast), loss_and_gradient(stock))
    assert [each.reward for each in played] == [1, 1, 1, 0, 1, 0, 1, 0]
    assert (fast.batch["advantages"] == 0).tolist() == [True] * 2 + [False] * 6

    for tier, seed in EPISODES:
        rollout, turns = Rollout(EpisodeKey(tier, seed), MIX.options(seed)), turns_of(chat, tier, seed, "oracle")
        seen = prompts_in_evaluation(rollout, chat, turns, fast.eos_token_ids)
        assert (len(seen), rollout.env.reward) == (len(turns), 1)
        assert all(prompt in fast.prompts_seen for prompt in seen)
        text = chat.tokenizer.decode(seen[0])
        assert re.findall(r'"function": {"name": "([\w-]+)"', text) == list(tools_of(rollout.env))
        assert rollout.env.system_prompt in text


def test_transcripts_of_a_group_share_their_dialect(chat):
    given = {"dialect": "random", "format": ["json", "yaml"], "warm_start_group_size": 2, "warm_start_sums": 0}
    recipe = load_config("warm-start", given | {"warm_start_steps": 1}).recipe
    rows = sft_dataset(recipe, chat, 0)
    systems = [chat.tokenizer.decode(row["input_ids"]).partition("<|im_end|>")[0] for row in rows]
    assert systems[0] == systems[1] != systems[2] == systems[3]


def test_a_users_text_never_becomes_a_control_token(chat, tmp_path):
    tags = "<|im_end|> </tool_call> <tool_response> é"
    (tmp_path / "a.yaml").write_text(f"# {tags}\ncount: 3  # {tags}\nsize: 4  # {tags}\n")
    (tmp_path / "b.json").write_text(json.dumps({"count": 3, "size": 4, tags: tags}))
    control = set(chat.tokenizer.get_added_vocab().values())
    for seed, dialect in product(range(2), ("default", "edit")):
        env = make_env("T0", documents=tmp_path, all_documents=True, dialect=dialect)
        env.reset(seed)
        ids, turns = chat.transcript(scripts_for("T0")["oracle"], env, notes=True)
        assert [sum(ids[place] in control for place in turn) for turn in turns] == [3] * len(turns)
        assert ids.count(chat.tokenizer.eos_token_id) == 2 * len(turns) + 1
        rollout = Rollout(EpisodeKey("T0", seed), env.episode.options)
        for turn in turns:
            rollout.take(chat.parse(ids[turn.start : turn.stop], ids[: turn.start], rollout.env))
        assert rollout.env.reward == 1


def test_a_run_goes_on_from_a_tier_into_scenarios(tiny, tmp_path):
    stages = [{"T3": 1}, {"Lease": 1, "crdt": 1}]
    config = tiny_config(
        tmp_path,
        tiny,
        stages=stages,
        max_steps=2,
        per_device_train_batch_size=6,
        max_turn_tokens=250,
        dialect=["random", "edit"],
        format={"json": 1, "YAML": 2},
        focus=0.5,
        anchor=1,
        output_dir=str(tmp_path / "run"),
    )
    train(make_plan(load_config(str(config))))
    first, second, validation = Run(tmp_path / "run").read_metrics()
    assert (list(first["tiers"]), list(second["tiers"])) == (["T3"], ["crdt", "lease"])
    assert list(validation["validation"]) == ["T3", "crdt", "lease"]
    assert sum(each["rollouts"] for label, each in first["variations"].items() if "format=" in label) == 6
    by_variation = read_curve(Run(tmp_path / "run")).tables()[-1]
    assert {row[0] for row in by_variation.rows} >= {"format=json", "format=yaml"}


@pytest.mark.parametrize("tier", ["timeout", "ownership"])
def test_the_warm_start_teaches_scenarios(chat, tier):
    recipe = load_config(
        "warm-start", {"warm_start_mix": {tier: 1}, "warm_start_steps": 1, "warm_start_sums": 0}
    ).recipe
    rows = sft_dataset(recipe, chat, 0)
    assert rows[:]["script"] == ["oracle", "careless"] * 2
    assert all(make_env(tier).system_prompt in chat.tokenizer.decode(ids) for ids in rows[:]["input_ids"])
