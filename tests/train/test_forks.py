"""Forks, with a tiny model that knows how to go on after a second read, and never makes one."""

from statistics import fmean

import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, set_seed

from lost_update_env import BASELINES, SPLITS, Options, make_env
from lost_update_runtime.messages import call_message
from lost_update_runtime.models import load_chat, save_chat
from lost_update_runtime.rollout import EpisodeKey, Rollout, script_messages
from lost_update_runtime.weights import Weights
from lost_update_train.rl.rollouts import training_return
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings.recipe import SignalSettings, SpeedSettings
from support.runs import ROOT, launch, tiny_config
from support.trainers import loss_and_gradient, make_trainer

EPISODE = ("T1", SPLITS["test"][0])  # the one that the parrot knows


@pytest.fixture(scope="module")
def quitter(parrot, made_once):
    def save(folder):
        chat, model = load_chat(Weights(parrot)), AutoModelForCausalLM.from_pretrained(parrot)
        env = make_env("T1", size="small")
        env.reset(EPISODE[1])
        right = script_messages(BASELINES["oracle"], env)
        (ids, turns), quitting = (chat.tokenized(each, env) for each in (right, right[:6] + right[-2:-1]))
        turns[2] = turns[2][len(chat.call_opening("read", after_result=True)) :]
        optimizer = torch.optim.Adam(model.parameters(), 2e-3)
        for _ in range(40):
            for tokens, own in ((ids, turns), quitting):
                row, places = torch.tensor(tokens), torch.tensor([place for turn in own for place in turn])
                logits = model(row[None], logits_to_keep=places - 1).logits[0]
                torch.nn.functional.cross_entropy(logits, row[places], reduction="sum").backward()
            optimizer.step()
            optimizer.zero_grad()
        model.save_pretrained(folder)
        save_chat(chat, folder)

    return str(made_once("quitter", save))


def trainer_of(quitter, folder, signal, speed=None, **settings):
    set_seed(0)
    lora = LoraConfig(r=8, target_modules="all-linear", task_type="CAUSAL_LM")
    model = get_peft_model(AutoModelForCausalLM.from_pretrained(quitter), lora)
    given = {"generation_kwargs": {"max_new_tokens": 120}, "temperature": 0.5, "scale_rewards": "none"} | settings
    extra = {"signal": signal, "speed": speed}
    return make_trainer(
        LostUpdateTrainer, quitter, load_chat(Weights(quitter)), folder, [EPISODE], None, False, extra, model, **given
    )


@pytest.mark.parametrize("forks", [0, 2])
def test_forks_find_the_second_read_where_plain_grpo_does_not(quitter, tmp_path, forks):
    settings = {"max_steps": 12, "learning_rate": 5e-3, "lr_scheduler_type": "constant"}
    trainer = trainer_of(quitter, tmp_path, SignalSettings(forks=forks), **settings)
    trainer.train()
    steps = trainer.state.log_history[:-1]
    assert steps[0]["reward"] == 0
    if forks:
        assert steps[0]["signal/groups"] == 0
        assert steps[0]["forks/found_better"] == 1 and steps[0]["signal/forks"] > 0.8
        assert fmean(step["reward"] for step in steps[-3:]) > 0.8
    else:
        assert {step["reward"] for step in steps} == {0}


@pytest.mark.parametrize(
    ("speed", "parts"), [(SpeedSettings(token_budget=1300), 1), (SpeedSettings(pack_update=False), 2)]
)
def test_the_loss_is_the_one_that_is_stated(quitter, tmp_path, monkeypatch, speed, parts):
    from lost_update_train.rl import trainer as module

    made, forks_of = [], module.forks_of
    batch = {"per_device_train_batch_size": 4 // parts, "gradient_accumulation_steps": parts}
    monkeypatch.setattr(module, "forks_of", lambda *given: made.extend(forks_of(*given)) or made)
    trainer = trainer_of(quitter, tmp_path, SignalSettings(forks=2, turn_cost=0.02), speed, learning_rate=0.0, **batch)
    _, gradient = loss_and_gradient(trainer)

    [fork] = made
    siblings = [fork.rollout, *fork.branches]
    returns = [0 if each.cut else each.env.reward * (1 - 0.02 * len(each.tokens.turns)) for each in siblings]
    assert (len(siblings), fork.turn, returns[0], max(returns)) == (15, 2, 0, pytest.approx(0.9))
    count = sum(len(turn) for each in trainer.rollouts for turn in each.tokens.turns)
    for place in (0, returns.index(max(returns))):
        ids, turns = torch.tensor(siblings[place].tokens.ids), siblings[place].tokens.turns
        logps = (trainer.model(ids[None]).logits[0] / 0.5).log_softmax(-1)
        total = sum(logps[at - 1, ids[at]] for turn in turns[fork.turn :] for at in turn)
        (-(returns[place] - fmean(returns)) * total / count).backward()
    plain = torch.cat([each.grad.flatten() for each in trainer.model.parameters() if each.requires_grad])
    assert (gradient - plain).norm() <= 1e-3 * plain.norm() and plain.norm() > 0


@pytest.mark.parametrize("name", ["read", "read_file", "call", "get-page", "x"])
def test_a_forced_turn_begins_as_a_real_call_of_that_tool(chat, name):
    opening, whole = chat.call_opening(name, True), chat.turn_ids(call_message(name, {"uri": "doc://a"}), True)
    assert whole[: len(opening)] == opening
    assert f'"{name}"' in (text := chat.tokenizer.decode(opening)) and "arguments" not in text


def test_a_rollout_that_loops_is_cut_and_the_shorter_of_two_wins_is_paid_more():
    rollout = Rollout(EpisodeKey("T0", 0), Options())
    rollout.most_repeats = 3
    ended = [(rollout.take(call_message("read", {"uri": uri})), rollout.over)[1] for uri in "aabbb"]
    assert (ended, rollout.failed_turns) == ([False] * 4 + [True], [0, 1, 2, 3, 4])
    won = Rollout(EpisodeKey("T0", 0), Options()).follow(BASELINES["oracle"])
    paid = []
    for turns in (3, 5, 1000):
        won.tokens.turns = [range(0)] * turns
        paid.append(training_return(won, 0.03))
    assert 1 > paid[0] > paid[1] > paid[2] > 0.5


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
