"""The one loop: its tokens, that no episode waits for another, and forks."""

import subprocess
import sys

import pytest
import torch

from lost_update_env import BASELINES, SPLITS, TASKS, Options
from lost_update_eval.results.records import read_records
from lost_update_runtime.backends import turn_end
from lost_update_runtime.loop import Room, play
from lost_update_runtime.models import load_chat, load_model
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.turns import Sample, TurnEnd, TurnWriter
from lost_update_runtime.weights import Weights
from support.runs import free_port
from support.trainers import script_turns

SMALL = Options(size="small")


@pytest.mark.parametrize("dialect", ["default", "random"])
@pytest.mark.parametrize("tier", TASKS)
def test_a_fork_at_any_turn_plays_on_as_the_original_did_and_leaves_it_alone(tier, dialect):
    whole = Rollout(EpisodeKey(tier, 4), Options(size="small", dialect=dialect)).follow(BASELINES["oracle"])
    turns, messages = whole.messages[2::2], list(whole.messages)
    for taken in range(len(turns)):
        fork = whole.fork(taken, trial=1)
        assert (fork.messages, fork.over) == (messages[: 2 + 2 * taken], False)
        for turn in turns[taken:]:
            fork.take(turn)
        assert (fork.messages, fork.env.reward) == (messages, 1)
    assert (whole.messages, len(whole.env.history.calls)) == (messages, len(turns))
    with pytest.raises(ValueError, match="cannot be forked"):
        whole.fork(len(turns), trial=1)


def test_no_episode_waits_for_another(chat):
    class FirstIsSlow(TurnWriter):
        def __init__(self):
            self.asked = {}

        def advance(self, requests):
            self.asked |= requests
            rollout = max(self.asked, key=lambda each: each.key.trial)
            del self.asked[rollout]
            return {rollout: Sample(turns[len(rollout.tokens.turns)])}

    turns, rollouts = script_turns(chat, "oracle", 3, "T1"), [Rollout(EpisodeKey("T1", 3, n), SMALL) for n in range(3)]
    played = play(rollouts, chat, FirstIsSlow(), Room(TurnEnd([chat.tokenizer.eos_token_id], 999), 9999), at_once=2)
    assert [next(played), next(played)] == rollouts[1:]
    assert rollouts[0].tokens.turns == []
    assert [each.env.reward for each in played] == [1]


def test_the_tokens_of_a_rollout_and_of_its_fork_are_the_models_own(parrot):
    weights = Weights(parrot)
    chat, model = load_chat(weights), load_model(weights, torch.float32)
    room = Room(turn_end(chat, weights, 200), 9999)
    sampler, key = Sampler(model, *room.turn, 0.5), EpisodeKey("T1", SPLITS["test"][0])
    [whole] = play([Rollout(key, SMALL)], chat, sampler, room, 1)
    [fork] = play([whole.fork(2, trial=1)], chat, sampler, room, 1)
    assert fork.tokens.samples[:2] == whole.tokens.samples[:2]
    for rollout in (whole, fork):
        tokens = rollout.tokens
        assert (rollout.env.reward, tokens.ids) == (1, chat.tokenized(rollout.messages, rollout.env).ids)
        completion = torch.tensor(tokens.ids[tokens.prompt_length :])
        logits = model(torch.tensor([tokens.ids[:-1]])).logits[0, -len(completion) :] / 0.5
        exact = logits.log_softmax(-1)[range(len(completion)), completion] * torch.tensor(tokens.mask)
        kept = tokens.spread([each.logprobs for each in tokens.samples], [0.0] * len(tokens.ids))
        assert kept == pytest.approx(exact.tolist(), abs=1e-4)


@pytest.mark.slow
def test_scoring_what_is_no_local_model_imports_neither_torch_nor_transformers(tmp_path):
    (tmp_path / "mine.py").write_text(
        "from lost_update_env import Call\n"
        "def act(messages, tools):\n    return Call(tools[-3]['function']['name'], {})\n"
        "def agent(instruction, tools):\n    tools['submit']()\n"
    )
    policies = ["oracle", "mine:act", "agent:mine:agent", "cmd:true {mcp_url} {instruction}", "openai:m"]
    code = f"""
import sys
from lost_update_cli import app
url = "http://127.0.0.1:{free_port()}/v1"
flags = ["--base-url", url, "--retries", "0", "--episodes", "1", "--tiers", "T1", "--out", "out"]
try:
    app(["eval", *{policies}, *flags])
except SystemExit as end:
    assert end.code == 3  # nothing listens there
assert not {{"torch", "transformers"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert len({record.policy for record in read_records(tmp_path / "out")}) == 5
