"""The expert, from states that random calls have led to."""

import json
import pickle
import re
from dataclasses import replace
from pathlib import Path
from random import Random
from unittest.mock import patch

import pytest

from lost_update_env import TASKS, TIERS, Call, make_env, run_script
from lost_update_env.baselines.advice import has_expert, take_over
from lost_update_env.core.registry import GROUPS
from lost_update_env.edits import Append, Increase, Set
from lost_update_env.state.leaves import lookup
from lost_update_env.tools.tool_set import exchanges, step

HAZARDS = GROUPS["hazards"]
VARIED = [
    {"dialect": "kubernetes"},
    {"dialect": "random", "conflict_detail": "value"},
    {"format": "yaml", "contention": 0.2},
    {"dialect": "edit"},
    {"dialect": "edit", "format": "markdown"},
]
CASES = [(tier, {}) for tier in (*TIERS, *HAZARDS)] + [(tier, each) for tier in ("T2", "T3") for each in VARIED]


def advised(env):
    """The expert's next call in the default words, with no look at the game's hidden state."""
    blind = replace(env.episode, document={}, others={}, hazard=None, seed=None, schedule=(), text=None)
    return next(move for move in TASKS[blind.tier].oracle(blind, exchanges(env)) if isinstance(move, Call))


def slipped(env, call, dice):
    """The call with a wrong value in the task's own field, which does no harm that cannot be mended."""
    episode, arguments = env.episode, dict(call.arguments)
    if "content" in arguments:
        document, edit = episode.format.parse_shown(arguments["content"]), episode.intent[0]
        path = edit.target(values := episode.format.values(document))
        kind = {int: Increase(path, dice.randint(1, 5)), list: Append(path, "junk")}.get(type(lookup(values, path)))
        slip = episode.format.on_document(kind or Set(path, "junk"))
        arguments["content"] = episode.format.render(slip.forced(document))
    elif "new_text" in arguments:
        arguments["new_text"] = arguments["new_text"].replace("1", "7").replace("4", "2")
    return Call(call.name, arguments)


def random_call(env, earlier, dice):
    right, uri, kind = advised(env), env.episode.uri, dice.random()
    if right.name in ("submit", "decline"):
        right = dice.choice(earlier)
    if kind < 0.4:
        return right
    if kind < 0.55:
        return slipped(env, right, dice)
    if kind < 0.7 and earlier:
        return dice.choice(earlier)
    if kind < 0.8:  # a made-up revision, an address that does not exist, or content that does not parse
        name = dice.choice(list(right.arguments))
        return Call(
            right.name,
            right.arguments | {name: "{}r0" if env.dialect is None or name != "content" else right.arguments[name]},
        )
    if kind < 0.84 and "content" in right.arguments:
        return Call("write", {"uri": uri, "content": right.arguments["content"]})
    page = {"page": dice.randint(1, 3)} if env.episode.tier == "truncated" else {}
    return dice.choice([Call("read", {"uri": uri} | page), Call("stat", {"uri": uri})])


def play_randomly(env, dice):
    earlier = []
    for _ in range(dice.randint(1, 9)):
        if env.grade.clobbers:
            break
        earlier.append(call := random_call(env, earlier, dice))
        step(env, *(env.dialect.call(call) if env.dialect else call))


def is_lost(env):
    """By the game's hidden state: harm that no later call takes back."""
    game, tier = env._engine, env.episode.tier
    if tier in ("voided", "endless") and env.episode.hazard:
        return bool(game.own_commits)
    if tier == "invariant":
        totals = ((each.document["total"], each.document["lines"]) for each in game.own_commits)
        return any(total != sum(line["cost"] for line in lines if line != "junk") for total, lines in totals)
    if tier == "claim":  # the rival will take the one task that it may still write to
        return bool(game.own_commits and game.claims_left)
    if tier == "timeout":
        return not game.check()
    return False


@pytest.mark.parametrize(("tier", "options"), CASES, ids=str)
def test_from_any_state_the_expert_wins_unless_the_episode_is_lost(tier, options):
    env, won = make_env(tier, budget=60, **options), 0
    for seed in range(60):
        env.reset(seed)
        play_randomly(env, Random(seed))
        lost, past = bool(env.grade.clobbers) or is_lost(env), exchanges(env)
        turns = take_over(env)
        assert (turns is None) == lost, (seed, past, exchanges(env)[len(past) :])
        assert lost or env.reward == 1
        won += not lost
    assert won >= 30


def test_it_says_when_the_calls_will_not_last():
    env = make_env("T1", budget=8)
    for wasted, wins in ((4, True), (5, False)):
        env.reset(0)
        for _ in range(wasted):
            env.read("doc://nowhere")
        assert (take_over(env) is not None) == wins


def test_an_increase_that_has_landed_is_not_made_again_and_a_wrong_one_is_mended():
    env = make_env("T0", size="small")
    env.reset(0)
    [edit] = env.episode.intent
    assert isinstance(edit, Increase)
    for amount, calls in ((edit.amount, ["submit"]), (edit.amount + 1, ["read", "update", "submit"])):
        env.reset(0)
        shown = json.loads(env.read(uri := env.episode.uri))
        env.update(uri, json.dumps(Increase(edit.path, amount).apply(json.loads(shown["content"]))), shown["revision"])
        assert [turn.call.name for turn in take_over(env)] == calls


def test_a_write_on_one_line_is_mended_in_the_edit_style():
    env = make_env("T0", dialect="edit", size="small")
    for as_given in (json.dumps, dict):
        env.reset(0)
        env.write(env.episode.uri, as_given(json.loads(json.loads(env.read(env.episode.uri))["content"])))
        assert take_over(env)


def test_a_win_from_the_content_of_a_conflict_is_left_as_it_is():
    env = make_env("T3", conflict_detail="value")
    env.reset(0)
    shown = json.loads(env.read(env.episode.uri))
    for key in ("revision", "current_revision"):
        edited = env.episode.apply_intent(json.loads(shown["content"]))
        shown = json.loads(env.update(env.episode.uri, json.dumps(edited), shown[key]))
    assert [turn.call.name for turn in take_over(env)] == ["submit"]


def test_a_win_from_the_pages_of_two_readings_is_left_as_it_is():
    env = make_env("truncated")
    env.reset(0)
    uri, pages = env.episode.uri, {}
    while not pages or len(pages) < pages[1]["pages"]:
        pages[len(pages) + 1] = json.loads(env.read(uri, len(pages) + 1))
    pages[1] = json.loads(env.read(uri, 1))
    document = {key: value for page in pages.values() for key, value in json.loads(page["content"]).items()}
    env.update(uri, json.dumps(env.episode.apply_intent(document)), pages[1]["revision"])
    assert env.reward == 1 and [turn.call.name for turn in take_over(env)] == ["submit"]


@pytest.mark.parametrize("tier", (*TIERS, *HAZARDS))
def test_it_takes_over_from_itself_in_any_dialect_and_can_be_pickled(tier):
    env = make_env(tier, dialect="random")
    for seed in (0, 1, 6, 12):  # the last two have numbers for revisions
        env.reset(seed)
        *calls, last = (call for call, _ in run_script(TASKS[tier].oracle, env))
        env.reset(seed)
        for call in calls:
            step(env, *call)
        assert [turn.call for turn in take_over(env)] == [last]
    assert pickle.loads(pickle.dumps(TASKS[tier].oracle)) is TASKS[tier].oracle


def test_an_oracle_that_is_no_expert_cannot_take_over():
    env = make_env("lease")
    env.reset(0)
    assert not has_expert("lease")
    with pytest.raises(ValueError, match="only play from the start"):
        take_over(env)


def test_the_expert_of_the_docs_takes_over_after_a_wrong_write():
    page = (Path(__file__).parents[2] / "docs/scenarios.md").read_text()
    scenario, expert = re.findall(r"```python\n(.*?)```", page, re.DOTALL)[:2]
    with patch.dict(TASKS):
        exec(scenario.replace("\nregister_scenario(", f"\n{expert}\nregister_scenario("), {})
        env = make_env("ceiling")
        env.reset(0)
        shown = json.loads(env.read(uri := env.episode.uri))
        wrong = Increase(("seats",), 1).apply(json.loads(shown["content"]))
        assert json.loads(env.update(uri, json.dumps(wrong), shown["revision"]))["ok"]
        assert take_over(env) and env.reward == 1
