"""Training on real tools: an MCP server, and dialects with an `api`."""

import json
import re

import psutil
import pytest
from safetensors.torch import load_file

from filesystem_server import SCRIPTS, TOOLS, translated
from habits import next_call
from lost_update_env import BASELINES, Options
from lost_update_env.errors import BadInput
from lost_update_env.tools.tool_set import close
from lost_update_eval.results.runs import Run
from lost_update_eval.tool_servers.server import ServedTools, ToolServer
from lost_update_runtime.messages import call_message
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_runtime.turns import InRounds, Sample
from lost_update_train.rl.corrections import corrections
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.run.local_names import public_config
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from support.agents import filesystem_server
from support.runs import tiny_config, train

pytestmark = pytest.mark.slow


def plan_of(folder, tiny, **changes):
    settings = {"output_dir": str(folder / "run"), "max_steps": 2, "stages": [{"T0": 1, "T1": 3}], "forks": 1} | changes
    return make_plan(load_config(str(tiny_config(folder, tiny, **settings))))


def servers():
    return [child for child in psutil.Process().children(recursive=True) if "node" in child.name()]


def test_two_grpo_steps_run_against_the_filesystem_server(tiny, tmp_path, monkeypatch):
    """Habits take the turns, since a tiny model makes no call. Every call runs on the server."""
    plan = plan_of(tmp_path, tiny, mcp_server=filesystem_server(), mcp_tools=list(TOOLS))
    chat, episodes, reset = plan.chat, {}, ServedTools.reset

    def remembering(env, **row):
        instruction = reset(env, **row)
        episodes[instruction] = env.episode
        return instruction

    def turn(prompt, seed):
        text = chat.tokenizer.decode(prompt)
        episode = next(each for instruction, each in episodes.items() if instruction in text)
        answers = map(json.loads, re.findall(r'<tool_response>\n(\{"ok".*)\n', text))
        results = [(each["ok"], each.get("content", "")) for each in answers]
        careful = "Index: " in text or (len(results) == 1 and seed % 2)
        call = next_call("careful" if careful else "careless", episode, results)
        return Sample(chat.turn_ids(call_message(*translated(call, episode.parameters["path"])), bool(results)))

    monkeypatch.setattr(ServedTools, "reset", remembering)
    monkeypatch.setattr(LostUpdateTrainer, "_make_writer", lambda *_: InRounds(lambda *each: list(map(turn, *each))))
    train(plan)
    steps = [line for line in map(json.loads, Run(tmp_path / "run").metrics.read_text().splitlines()) if "trl" in line]
    assert len(steps) == 2
    assert "read_text_file" in str(steps[0]["sample"])
    assert sum(step["trl"]["signal/groups"] for step in steps) > 0
    assert any(
        each.any()
        for name, each in load_file(tmp_path / "run/final/adapter_model.safetensors").items()
        if "lora_B" in name
    )
    assert not servers()
    assert "node_modules" not in str(public_config(vars(plan.recipe)))


@pytest.mark.parametrize("name", ["generalist", "qwen3-1.7b"])
def test_a_shipped_recipe_skips_the_experts_stage_on_a_tool_server_and_says_so(tiny, tmp_path, name):
    own = {"mcp_server": filesystem_server(), "stages": [{"T1": 1}], "warm_start_steps": 0, "use_vllm": False}
    config = load_config(name, own | {"model_name_or_path": str(tiny), "output_dir": str(tmp_path)})
    plan = make_plan(config)
    assert config.recipe.expert_steps and not plan.recipe.expert_steps
    assert "Running with --expert_steps 0. No script knows the tools of mcp_server." in plan.notes


def test_a_fork_replays_its_calls_on_a_server_of_its_own():
    server = ToolServer(filesystem_server(), TOOLS, 60)
    [rollout] = SCRIPTS[0].play([server.start(EpisodeKey("T3", 1), server.game(Options(), ["T3"]))])
    fork = rollout.fork(len(rollout.turns) - 1, 1)
    assert (fork.messages, fork.env.reward) == (rollout.messages[:-2], 1)
    assert len(servers()) == 2
    close(fork.env)
    server.close()
    assert not servers()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"expert": 1}, "no script knows"),
        ({"expert_steps": 1}, "no script knows"),
        ({"stages": [{"lease": 1}]}, "plays only"),
        ({"mcp_tools": "raed"}, "has no tool raed"),
        ({"mcp_server": "true --api-key=sk-secret {folder}"}, "in a variable"),
        ({"mcp_server": None, "mcp_tools": "a"}, "needs mcp_server"),
    ],
)
def test_a_wrong_server_is_refused_before_training(tiny, tmp_path, changes, cause):
    with pytest.raises(BadInput, match=cause):
        plan_of(tmp_path, tiny, **{"mcp_server": filesystem_server()} | changes)


def test_a_warm_start_forks_and_the_expert_run_on_dialects_with_an_api(tiny, tmp_path):
    mix = ["random-api", "random-api-edit", "s3", "apply-patch"]
    train(plan_of(tmp_path, tiny, dialect=mix, warm_start_steps=2, expert=1, max_steps=1))
    [step] = [line for line in map(json.loads, Run(tmp_path / "run").metrics.read_text().splitlines()) if "trl" in line]
    assert step["trl"]["signal/expert"] > 0


def test_the_expert_teaches_the_answer_in_words(chat):
    rollout = Rollout(EpisodeKey("T0", 0), Options(dialect="s3", size="small")).follow(BASELINES["oracle"])
    rollout = rollout.fork(2, 0)
    rollout.take(rollout.turns[0])
    rollout.tokens.ids, rollout.tokens.turns = chat.tokenized(rollout.messages, rollout.env)
    ids, [turn], _ = corrections([rollout], chat, 1)[0][-1]
    assert chat.tokenizer.decode(ids[turn.start :], skip_special_tokens=True).endswith("Done.")
