"""Forks and the expert, with a tiny model that knows how to go on after a second read, and never makes one."""

import json
import re
from itertools import cycle
from random import Random
from statistics import fmean

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, set_seed

from lost_update_env import BASELINES, SPLITS, TASKS, Options, make_env, tools_of
from lost_update_env.baselines import update
from lost_update_env.errors import BadInput
from lost_update_runtime.loop import Room, play
from lost_update_runtime.messages import call_message
from lost_update_runtime.models import load_chat, save_chat
from lost_update_runtime.rollout import EpisodeKey, Rollout, script_messages
from lost_update_runtime.turns import InRounds, Sample, TurnEnd
from lost_update_runtime.weights import Weights
from lost_update_train.rl import forks
from lost_update_train.rl.corrections import corrections
from lost_update_train.rl.returns import Play, returns
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import SignalSettings, SpeedSettings
from support.runs import ROOT, launch, tiny_config
from support.trainers import loss_and_gradient, make_trainer, prompts_in_evaluation, script_turns

EPISODE = ("T1", SPLITS["test"][0])  # the one that the parrot knows


@pytest.fixture(scope="module")
def quitter(parrot, made_once):
    def save(folder):
        chat, model = load_chat(Weights(parrot)), AutoModelForCausalLM.from_pretrained(parrot)
        env = make_env("T1", size="small")
        env.reset(EPISODE[1])
        right = script_messages(BASELINES["oracle"], env, notes=True)
        (ids, turns), quitting = (chat.tokenized(each, env) for each in (right, right[:6] + right[-2:-1]))
        turns[2] = turns[2][len(chat.call_opening("read", after_result=True)) :]
        optimizer = torch.optim.Adam(model.parameters(), 2e-3)
        for _ in range(70):
            for tokens, own in ((ids, turns), quitting):
                row, places = torch.tensor(tokens), torch.tensor([place for turn in own for place in turn])
                logits = model(row[None], logits_to_keep=places - 1).logits[0]
                torch.nn.functional.cross_entropy(logits, row[places], reduction="sum").backward()
            optimizer.step()
            optimizer.zero_grad()
        model.save_pretrained(folder)
        save_chat(chat, folder)

    return str(made_once("quitter", save))


@pytest.fixture(autouse=True)
def at_the_refusal(monkeypatch):
    monkeypatch.setattr(forks, "ANY_TURN", 0)


def trainer_of(quitter, folder, signal, speed=None, **settings):
    set_seed(0)
    lora = LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(quitter), lora)
    given = {"generation_kwargs": {"max_new_tokens": 120}, "temperature": 0.5, "scale_rewards": "none"} | settings
    extra = {"signal": signal, "speed": speed}
    return make_trainer(
        LostUpdateTrainer, quitter, load_chat(Weights(quitter)), folder, [EPISODE], None, False, extra, model, **given
    )


FORKS = SignalSettings(forks=1, turn_cost=0.1, most_repeats=3)
EXPERT = SignalSettings(expert=0.5)
LEARNING = {"max_steps": 18, "learning_rate": 2e-3, "lr_scheduler_type": "constant"}
"""At a higher rate, rounding decides whether so small a model keeps what it has found."""


@pytest.mark.parametrize(("signal", "source"), [(SignalSettings(), None), (FORKS, "forks"), (EXPERT, "expert")])
def test_forks_and_the_expert_find_the_second_read_where_plain_grpo_does_not(quitter, tmp_path, signal, source):
    trainer = trainer_of(quitter, tmp_path, signal, **LEARNING)
    trainer.train()
    steps = trainer.state.log_history[:-1]
    assert steps[0]["reward"] == steps[0]["signal/groups"] == 0
    if source:
        assert steps[0][f"signal/{source}"] == {"forks": 1, "expert": 4 * 0.5}[source]
        assert fmean(step["rewards/game/mean"] for step in steps[-3:]) > 0.8
    else:
        assert {step["reward"] for step in steps} == {0}


@pytest.mark.parametrize(
    ("signal", "speed", "parts"),
    [
        (FORKS, SpeedSettings(token_budget=1300), 1),
        (FORKS, SpeedSettings(pack_update=False), 2),
        (EXPERT, SpeedSettings(token_budget=1300), 2),
    ],
)
def test_the_loss_is_the_one_that_is_stated(quitter, tmp_path, signal, speed, parts):
    batch = {"per_device_train_batch_size": 4 // parts, "gradient_accumulation_steps": parts}
    trainer = trainer_of(quitter, tmp_path, signal, speed, learning_rate=0.0, **batch)
    _, gradient = loss_and_gradient(trainer)

    chat, env = load_chat(Weights(quitter)), make_env("T1", size="small")
    env.reset(EPISODE[1])
    right = chat.tokenized(script_messages(BASELINES["oracle"], env, notes=True), env)
    # A fork finds the one way to win, with a return of 1 against 0. The expert finishes each of the four rollouts.
    lessons = [(1.0, *right)] if signal.forks else [(0.5, *right)] * 4
    count = sum(len(turn) for each in trainer.rollouts for turn in each.tokens.turns)
    for weight, ids, turns in lessons:
        logps = (trainer.model(torch.tensor([ids])).logits[0] / 0.5).log_softmax(-1)
        (-weight * sum(logps[at - 1, ids[at]] for turn in turns for at in turn) / count).backward()
    plain = torch.cat([each.grad.flatten() for each in trainer.model.parameters() if each.requires_grad])
    assert (gradient - plain).norm() <= 1e-3 * plain.norm() and plain.norm() > 0


def test_the_first_steps_learn_from_the_expert_alone_and_the_rest_from_reward(quitter, tmp_path):
    scores = cycle([0.0, 1.0])
    trainer = trainer_of(quitter, tmp_path, SignalSettings(forks=1, expert_steps=1), max_steps=2, learning_rate=0.0)
    trainer.reward_funcs[0] = lambda rollout, **_: [next(scores) for _ in rollout]
    trainer.train()
    signals = [
        {source for source in ("groups", "forks", "expert") if step.get(f"signal/{source}")}
        for step in trainer.state.log_history[:-1]
    ]
    assert signals == [{"expert"}, {"groups", "forks"}]


def test_a_resumed_run_with_forks_repeats_the_whole_one_also_when_rollouts_serve_two_steps(quitter, tmp_path):
    settings = LEARNING | {"max_steps": 4, "save_strategy": "steps", "save_steps": 2, "steps_per_generation": 2}
    runs = [trainer_of(quitter, tmp_path, FORKS, **settings, per_device_train_batch_size=2) for _ in range(2)]
    runs[0].train()
    runs[1].train(resume_from_checkpoint=str(tmp_path / "checkpoint-2"))
    steps = runs[0].state.log_history[:-1]
    assert [step.get("signal/forks") for step in steps] == [1, None, 1, None]
    assert [step["grad_norm"] > 0 for step in steps] == [True, False] * 2  # a lesson is learnt once
    assert all(map(torch.equal, *(run.model.parameters() for run in runs)))


def searched(chat, tier, habit, *more):
    """`habit` names the tool of each turn, as the model counts them from the prompt. It edits what it last read."""
    rollouts = [Rollout(EpisodeKey(each, 0), Options(size="small")) for each in (tier, *more)]
    episode = rollouts[0].env.episode

    def turn(prompt):
        results = re.findall(r"<tool_response>\n(.*)\n", chat.tokenizer.decode(prompt))
        openings = {name: chat.call_opening(name, True) for name in tools_of(rollouts[0].env)}
        forced = next((name for name, ids in openings.items() if prompt[-len(ids) :] == ids), None)
        name = forced or habit[min(len(results), len(habit) - 1)]
        if name == "nothing":
            return Sample(chat.turn_ids({"role": "assistant", "content": "Done"}, True))
        call = (name, {} if name == "submit" else {"uri": episode.uri})
        if name == "update":
            read = next(json.loads(each) for each in reversed(results) if '"content"' in each)
            call = update(episode, episode.apply_intent(json.loads(read["content"])), read["revision"])
        ids = chat.turn_ids(call_message(*call), bool(results))
        return Sample(ids[len(openings[name]) :] if forced else ids)

    def play_all(some):
        writer = InRounds(lambda prompts, _: list(map(turn, prompts)))
        return list(play(some, chat, writer, Room(TurnEnd([chat.tokenizer.eos_token_id], 900), 30_000), 99))

    play_all(rollouts)
    return rollouts, forks.search(rollouts, chat, play_all, 1, 0.1, Random(0))


def test_starting_over_wins_t2_with_the_habits_of_t0_and_is_learnt_in_its_true_history(chat):
    (lost, won), found = searched(chat, "T2", ["read", "update", "submit"], "T0")
    env = make_env("T2", size="small")
    env.reset(0)
    ids, turns = chat.transcript(BASELINES["oracle"], env)
    assert (lost.env.reward, won.env.reward) == (0, 1) and len(turns) >= 7
    assert found == ([(ids, turns, 1)], [], [(won.tokens.ids, won.tokens.turns, 1)])


def test_a_win_with_spare_turns_is_taught_to_end(chat):
    [slow], found = searched(chat, "T0", ["read", "update", "read", "stat", "submit"])
    [(ids, [_, _, turn], weight)] = found.each_tool
    assert ids[: turn.start] == slow.tokens.ids[: slow.tokens.turns[2].start]
    assert '"submit"' in chat.tokenizer.decode(ids[turn.start :]) and weight == pytest.approx(0.2)
    assert searched(chat, "T0", ["read", "update", "submit"])[1] == ([], [], [])


def test_a_win_that_never_submits_is_taught_to_and_is_no_contrast(chat):
    (_, unended), found = searched(chat, "T1", ["read", "update", "nothing"], "T0")
    assert unended.env.reward == 1 and not found.starting_over and not found.contrasts
    [(ids, turns, weight)] = found.each_tool
    assert '"submit"' in chat.tokenizer.decode(ids[turns[2].start :]) and weight == 1


def test_a_branch_that_wins_and_then_uses_up_its_calls_is_no_lesson(chat):
    assert not searched(chat, "T1", ["read", "update", *["stat", "read"] * 10])[1].starting_over


def played_as(chat, script, tier, like="T1"):
    rollout = Rollout(EpisodeKey(tier, 1), Options(size="small"))
    prompts_in_evaluation(rollout, chat, script_turns(chat, script, 1, like), [chat.tokenizer.eos_token_id])
    return rollout


def tools_taught(chat, lessons):
    texts = (chat.tokenizer.decode(ids[turn.start : turn.stop]) for ids, turns, _ in lessons for turn in turns)
    return " ".join(re.search(r'"name": "(\w+)"', text)[1] for text in texts)


@pytest.mark.parametrize(
    ("tier", "script"),
    [("T1", "naive_retry"), ("T1", "noop"), ("versioned", "noop")],  # the last has an oracle that is no expert
)
def test_the_expert_plays_on_from_the_first_mistake_and_labels_nothing_that_is_lost(chat, tier, script):
    rollout = played_as(chat, script, tier)
    [lessons] = corrections([rollout], chat, 1)
    oracle = Rollout(rollout.key, Options(size="small")).follow(TASKS[tier].oracle, notes=True)
    assert tools_taught(chat, lessons).split() == [turn["tool_calls"][0]["function"]["name"] for turn in oracle.turns]
    (ids, turns, _), whole = lessons[-1], chat.tokenized(oracle.messages, oracle.env)
    assert ids[turns[0].start :] == whole.ids[whole.turns[-len(turns)].start :]


def test_words_that_run_into_the_limit_are_corrected_to_an_answer(chat):
    rollout, right = (Rollout(EpisodeKey("T0", 0), Options(size="small", dialect="s3")) for _ in range(2))
    turns = [chat.turn_ids(turn, number > 0) for number, turn in enumerate(right.follow(BASELINES["oracle"]).turns)]
    written = iter([*turns[:-1], chat.text_ids("and so on " * 400)])
    room = Room(TurnEnd([chat.tokenizer.eos_token_id], 300), 30_000)
    list(play([rollout], chat, InRounds(lambda *_: [Sample(next(written))]), room, 1))
    [[_, (ids, [answer], _)]] = corrections([rollout], chat, 1)
    assert rollout.truncated and ids[answer.start :] == turns[-1]


def test_each_corrected_rollout_brings_one_that_agrees(chat):
    right, wrong = played_as(chat, "oracle", "T0", "T0"), played_as(chat, "noop", "T1")
    assert corrections([right, right], chat, 1) == []
    found = [tools_taught(chat, lessons) for lessons in corrections([right, right, wrong], chat, 1)]
    assert found == ["read update read update submit", "read update submit"]
    assert len(corrections([wrong, right, wrong], chat, 1)) == 3


@pytest.mark.parametrize("name", ["read", "read_file", "call", "get-page", "x"])
def test_a_forced_turn_begins_as_a_real_call_of_that_tool(chat, name):
    opening, whole = chat.call_opening(name, True), chat.turn_ids(call_message(name, {"uri": "doc://a"}), True)
    assert whole[: len(opening)] == opening
    assert f'"{name}"' in (text := chat.tokenizer.decode(opening)) and "arguments" not in text


@pytest.mark.parametrize(
    ("calls", "cut_at"),
    [("xxx", 3), ("rsrsr", 5), ("rxryrzrw", None), ("rxrxrx", 6), ("xyxyx", 5)],
)
def test_a_rollout_that_loops_is_cut_unless_a_new_failure_gave_it_cause(calls, cut_at):
    rollout = Rollout(EpisodeKey("T0", 0), Options())
    rollout.most_repeats, uri = 3, rollout.env.episode.uri
    for letter in calls:
        assert not rollout.over
        rollout.take(call_message("stat" if letter == "s" else "read", {"uri": uri if letter in "rs" else letter}))
    assert rollout.cut == rollout.over == (cut_at is not None)


@pytest.mark.parametrize("tier", TASKS)
def test_the_gpu_recipes_cut_no_oracle(tier):
    for seed in range(12):
        rollout = Rollout(EpisodeKey(tier, seed), Options())
        rollout.most_repeats = load_config("qwen3-1.7b").recipe.most_repeats
        assert not rollout.follow(BASELINES["oracle"]).cut


def test_the_shorter_of_two_equal_plays_is_paid_more_and_a_cut_one_nothing():
    plays = [Play(1, 5, False), Play(1, 7, False), Play(1, 99, False), Play(0.5, 2, False), Play(1, 3, True)]
    assert returns(plays, 0.1) == pytest.approx([1, 0.8, 0.51, 0.5, 0])


def test_calls_that_share_a_turn_cost_and_loop_as_if_they_did_not(chat):
    right, hasty, looping = (
        played_as(chat, "oracle", "T0", "T0"),
        *(Rollout(EpisodeKey("T0", 1), Options(size="small")) for _ in range(2)),
    )
    read, update, submit = right.turns
    written = iter([read, update | {"tool_calls": update["tool_calls"] + submit["tool_calls"]}])
    writer = InRounds(lambda *_: [Sample(chat.turn_ids(next(written), bool(hasty.turns)))])
    list(play([hasty], chat, writer, Room(TurnEnd([chat.tokenizer.eos_token_id], 900), 30_000), 1))
    assert returns([Play.of(right), Play.of(hasty)], 0.1) == [1, 1]
    looping.most_repeats = 3
    looping.take(read | {"tool_calls": read["tool_calls"] * 4})
    assert looping.cut


def test_the_experts_stage_must_end_with_a_batch_of_rollouts():
    with pytest.raises(BadInput, match="expert_steps must be a multiple"):
        make_plan(load_config("discovery", {"expert_steps": 10}))


@pytest.mark.parametrize("steps", [48, 96])
def test_a_run_that_ends_before_grpo_says_so(steps):
    notes = make_plan(load_config("discovery", {"expert_steps": 48, "max_steps": steps})).notes
    assert any("from the expert alone" in note for note in notes) == (steps == 48)


def test_a_fork_of_one_process_reaches_the_gradient_of_both(quitter, tmp_path):
    process = launch(tmp_path / "none", quitter, processes=2, script=ROOT / "tests/support/forks_in_two_processes.py")
    try:
        assert process.wait(300) == 0, (tmp_path / "log").read_text()
    finally:
        process.terminate()


def test_a_run_that_cannot_fork_is_refused_before_any_work(cli, tiny, tmp_path):
    config = tiny_config(tmp_path, tiny, forks=1, entropy_coef=0.1)
    assert "the loss has an entropy bonus" in " ".join(cli("train", "--config", config, "--dry-run", status=2).split())
    config = tiny_config(tmp_path, tiny, forks=1, thinking=True)
    assert "stop thinking" in " ".join(cli("train", "--config", config, "--dry-run", status=2).split())


def test_what_a_shipped_recipe_asks_for_gives_way_to_the_users_settings(tiny):
    given = {
        "model_name_or_path": tiny,
        "use_vllm": False,
        "stages": [{"T0": 1}],
        "warm_start_steps": 0,
        "dtype": "float32",
    }
    planned = make_plan(
        load_config("qwen3-1.7b", given | {"entropy_coef": 0.1, "multi_objective_aggregation": "normalize_then_sum"}),
        dry_run=True,
    )
    assert (planned.recipe.forks, planned.recipe.turn_cost, planned.recipe.most_repeats) == (0, 0, None)
    assert any("entropy bonus" in note and "forks" in note for note in planned.notes)


def test_the_samplers_log_probabilities_stand_for_the_old_ones_that_trl_would_compute(quitter, tmp_path):
    reused = {"steps_per_generation": 2, "per_device_train_batch_size": 2, "temperature": 2.0, "learning_rate": 0.0}
    trainer = trainer_of(quitter, tmp_path, SignalSettings(), **reused)
    trainer.train()
    batches = trainer._buffered_inputs
    rows = [(batch, row) for batch in batches for row in range(2)]
    assert len({tuple(each.tokens.ids) for each in trainer.rollouts}) > 1
    for rollout, (batch, row) in zip(trainer.rollouts, rows, strict=True):
        ids, turns = rollout.tokens.ids, rollout.tokens.turns
        logps = (trainer.model(torch.tensor([ids])).logits[0] / 2).log_softmax(-1)
        own = [logps[at - 1, ids[at]].item() for turn in turns for at in turn]
        read = (batch["completion_mask"] * batch["tool_mask"])[row].bool()
        assert batch["old_per_token_logps"][row][read].tolist() == pytest.approx(own, abs=1e-3)
