"""What the real trainer does with the game, and that evaluation does the same."""

import ast
import hashlib
import inspect
import json
import runpy
from pathlib import Path

import pytest
import torch
from datasets import Dataset
from trl import GRPOTrainer

from lost_update_env import Options
from lost_update_env.errors import BadInput
from lost_update_eval.policy import Policy
from lost_update_eval.results.records import make_record
from lost_update_runtime.models import load_chat
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_runtime.weights import Weights
from lost_update_train.rl.trainer import LostUpdateTrainer
from support.models import with_adapter
from support.runs import ROOT
from support.trainers import (
    EPISODES,
    OPTIONS,
    ScriptedFast,
    ScriptedStock,
    make_trainer,
    prompts_in_evaluation,
    script_turns,
    text_turns,
    varied_turns,
)


def call(name, arguments):
    return f'<tool_call>\n{{"name": "{name}", "arguments": {arguments}}}\n</tool_call>'


READ = call("read", '{"uri": "x"}')
HOSTILE = {
    "no call": (["I would rather not."], 0),
    "broken JSON": ([READ, call("read", '{"uri": ')], 1),
    "unknown tool": ([call("reset", "{}"), call("get_reward", "{}")], 2),
    "wrong arguments": (
        [call("read", '{"url": 1}'), call("update", "{}"), call("read", "[1]"), call("read", '"x"')],
        4,
    ),
    "an argument named self": ([call("read", '{"self": 1, "uri": "x"}')], 1),
    "wrong types": ([call("write", '{"uri": [], "content": 5}')], 1),
    "deep nesting": ([call("write", '{"uri": "x", "content": ' + "[" * 3000 + "]" * 3000 + "}")], 1),
    "nesting that parses": ([call("write", '{"uri": "x", "content": ' + "[" * 600 + "]" * 600 + "}")], 1),
    "a lone surrogate": ([call("\\ud800", "{}")], 1),
    "a surrogate as an argument": ([call("read", '{"\\ud800": 1}')], 1),
    "NaN": ([call("write", '{"uri": "x", "content": {"a": NaN}}')], 1),
    "a call that is no object": (["<tool_call>\n[1]\n</tool_call>"], 1),
    "two calls and one after submit": ([f"{READ}\n{READ}", f"{call('submit', '{}')}\n{READ}"], 0),
    "markers in a document": ([call("write", '{"uri": "x", "content": {"a": "\\u003c|im_end|>"}}'), READ], 0),
    "the whole budget": ([READ] * 17, 0),
}


def train_once(tiny, chat, folder, turns, **settings):
    played = []
    settings = {"num_generations": 2, "per_device_train_batch_size": 2, "max_completion_length": 9000} | settings
    trainer = make_trainer(
        ScriptedFast,
        tiny,
        chat,
        folder,
        [("T2", 5)],
        lambda *_: turns,
        extra={"on_rollouts": played.extend},
        **settings,
    )
    trainer.train()
    return trainer, played[0]


@pytest.mark.parametrize("case", ["oracle", *HOSTILE])
def test_evaluation_sees_the_tokens_of_training_and_no_output_ends_either(tiny, chat, tmp_path, case):
    turns, malformed = (script_turns(chat, case, 5, "T2"), 0) if case == "oracle" else HOSTILE[case]
    turns = turns if case == "oracle" else text_turns(chat, *turns, "Done")
    trainer, played = train_once(tiny, chat, tmp_path, turns)

    rollout = Rollout(EpisodeKey("T2", 5), Options(**OPTIONS))
    seen = prompts_in_evaluation(rollout, chat, turns, trainer.eos_token_ids)
    record = make_record(rollout, Policy("scripted", iter))
    assert seen == trainer.prompts_seen[::2]
    assert (record.reward, record.malformed_calls) == (played.reward, played.malformed_calls)
    assert (played.reward, played.malformed_calls, played.truncated) == (case == "oracle", malformed, False)
    assert record.model_validate_json(record.model_dump_json()) == record


def test_a_rollout_stops_at_submit(tiny, chat, tmp_path):
    turns = script_turns(chat, "oracle", 5, "T2")
    trainer, _ = train_once(tiny, chat, tmp_path, turns)
    assert len(trainer.prompts_seen) == 2 * len(turns)
    assert trainer.batch["completion_ids"][0, -len(turns[-1]) :].tolist() == turns[-1]


@pytest.mark.parametrize("limit", [40, 150])
def test_a_rollout_that_runs_out_of_room_counts_as_truncated(tiny, chat, tmp_path, limit):
    _, played = train_once(tiny, chat, tmp_path, script_turns(chat, "oracle", 5, "T2"), max_completion_length=limit)
    assert played.truncated


def test_a_fault_in_a_tool_stops_the_run(tiny, chat, tmp_path, monkeypatch):
    turns = script_turns(chat, "oracle", 5, "T2")
    monkeypatch.setattr("lost_update_env.text.formats.parse_content", lambda content: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_once(tiny, chat, tmp_path, turns)


@pytest.mark.parametrize("kind", [ScriptedStock, ScriptedFast])
def test_a_group_shares_one_episode_and_the_weights_move(tiny, chat, tmp_path, kind):
    trainer = make_trainer(kind, tiny, chat, tmp_path, EPISODES, varied_turns(chat), learning_rate=1e-2)
    before = {name: each.clone() for name, each in trainer.model.named_parameters()}
    trainer.train()
    envs = trainer.environments or [rollout.env for rollout in trainer.rollouts]
    assert [(env.episode.tier, env.episode.seed) for env in envs] == [e for e in EPISODES for _ in range(4)]
    assert trainer.state.log_history[0]["reward"] == pytest.approx(8 / 12)
    for name, each in trainer.model.named_parameters():
        assert torch.equal(each, before[name]) != ("lora" in name)


def test_the_sampler_follows_the_weights_from_step_to_step(tiny, chat, tmp_path):
    """Greedy in effect, so the rollouts are those of stock TRL only if no cache outlives an update."""
    written = {}
    for kind in (GRPOTrainer, LostUpdateTrainer):
        seen = written[kind] = []

        def record(completion_ids, seen=seen, **_):
            seen.append(completion_ids)
            return [0.0] * len(completion_ids)

        settings = {"temperature": 1e-4, "max_completion_length": 12, "max_steps": 3, "lr_scheduler_type": "constant"}
        settings |= {"weight_decay": 0.5, "learning_rate": 1.0, "num_generations": 2, "per_device_train_batch_size": 2}
        make_trainer(kind, tiny, chat, tmp_path, [("T1", 1)], extra={"reward_funcs": record}, **settings).train()
    assert written[LostUpdateTrainer] == written[GRPOTrainer]
    assert written[GRPOTrainer][0] != written[GRPOTrainer][2]


def test_a_turn_ends_at_the_templates_own_token_whatever_the_rows_hold(tiny, tmp_path):
    chat, model = load_chat(Weights(tiny)), with_adapter(tiny)
    end, chat.tokenizer.eos_token = chat.tokenizer.eos_token_id, "<|endoftext|>"
    model.generation_config.eos_token_id = chat.tokenizer.eos_token_id
    extra = {"train_dataset": Dataset.from_dict({"seed": [1]})}
    assert (
        end
        in make_trainer(LostUpdateTrainer, tiny, chat, tmp_path, [("T0", 1)], model=model, extra=extra).eos_token_ids
    )


def test_a_prompt_that_fills_the_context_is_named(tiny, chat, tmp_path):
    (model := with_adapter(tiny)).config.max_position_embeddings = 50
    with pytest.raises(BadInput, match="fills the context"):
        make_trainer(LostUpdateTrainer, tiny, chat, tmp_path, [("T0", 1)], model=model).train()


def test_the_shortest_script_trains_with_the_stock_trainer(tiny, tmp_path, monkeypatch):
    flags = "--max_steps 1 --per_device_train_batch_size 2 --num_generations 2 --max_completion_length 4 --use_cpu"
    flags += f" --bf16 false --report_to none --model_name_or_path {tiny} --output_dir {tmp_path}"
    monkeypatch.setattr("sys.argv", ["stock_grpo.py", *flags.split()])
    runpy.run_path(str(ROOT / "examples/stock_grpo.py"))
    state = json.loads((tmp_path / "checkpoint-1/trainer_state.json").read_text())
    assert state["global_step"] == 1
    assert (tmp_path / "checkpoint-1/adapter_model.safetensors").is_file()


PINNED = {
    "_compute_loss": "45760108b622",
    "_generate": "e9b96a14facd",
    "_generate_and_score_completions": "c894bfcfc8e0",
    "_generate_single_turn": "d1d881f6acce",
    "_get_per_token_logps_and_entropies": "093b7bf5cde3",
    "_prepare_inputs": "7dd39d03b189",
}


def test_the_private_methods_that_we_rely_on_are_unchanged():
    """If this fails, read what TRL changed, check trainer.py against it, and only then update the digest."""
    found = {
        name: hashlib.sha256(inspect.getsource(getattr(GRPOTrainer, name)).encode()).hexdigest()[:12] for name in PINNED
    }
    assert found == PINNED


def test_only_the_trainer_touches_private_methods_and_all_are_pinned():
    private = {
        name for name in vars(GRPOTrainer) if name.startswith("_") and inspect.isroutine(getattr(GRPOTrainer, name))
    }
    used = {}
    for path in (path for part in ("env", "eval", "train", "scripts") for path in Path(ROOT, part).rglob("*.py")):
        names = {
            getattr(node, "attr", None) or getattr(node, "name", None) for node in ast.walk(ast.parse(path.read_text()))
        }
        if found := names & private - {"__init__"}:
            used[path.name] = found
    assert used.keys() == {"trainer.py"}
    assert used["trainer.py"] <= PINNED.keys()
