"""Data for other trainers, and a warm start on another policy's episodes."""

import errno
import json
from functools import partial
from pathlib import Path

import pytest
from datasets import load_dataset
from openai.types.chat import ChatCompletionMessageParam, ChatCompletionToolParam
from pydantic import TypeAdapter
from trl import DPOConfig, DPOTrainer, GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from lost_update_env import make_env, scripts_for, split_of
from lost_update_eval.messages import from_openai
from lost_update_eval.results.records import read_records
from lost_update_eval.results.successes import successes
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_train.settings.config import load_config
from lost_update_train.sft.dataset import IGNORE_INDEX, sft_dataset
from support.runs import ROOT, tiny_config

pytestmark = pytest.mark.slow
TWO_STEPS = {
    "max_steps": 2,
    "use_cpu": True,
    "bf16": False,
    "report_to": "none",
    "logging_steps": 1,
    "save_strategy": "no",
}


def rows(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def start(row):
    env = make_env(row["tier"], **row["options"])
    env.reset(row["seed"])
    return env


def test_the_rows_train_in_trls_own_trainers(cli, tiny, tmp_path):
    cli("export", "--out", "data", "--episodes", 12, "--size", "small")
    data = {
        name: load_dataset("json", data_files=f"data/{name}.jsonl", split="train", cache_dir=tmp_path)
        for name in ("sft", "preferences", "tasks")
    }
    assert len({json.dumps(row["tools"]) for row in rows("data/sft.jsonl")}) > 6
    sft = SFTTrainer(
        tiny, SFTConfig("sft", max_length=None, per_device_train_batch_size=1, **TWO_STEPS), train_dataset=data["sft"]
    )
    # The loader has neither merged the rows' keys nor put them in another order.
    tokenizer = sft.processing_class
    assert [tokenizer.decode(ids) for ids in sft.train_dataset["input_ids"]] == [
        tokenizer.apply_chat_template(row["messages"], tools=row["tools"], tokenize=False)
        for row in rows("data/sft.jsonl")
    ]
    dpo = DPOTrainer(
        tiny,
        args=DPOConfig("dpo", max_length=None, per_device_train_batch_size=1, **TWO_STEPS),
        train_dataset=data["preferences"],
    )
    for trainer in (sft, dpo):
        trainer.train()
        assert [line["grad_norm"] > 0 for line in trainer.state.log_history if "grad_norm" in line] == [True, True]

    settings = GRPOConfig(
        "grpo", num_generations=2, per_device_train_batch_size=4, max_completion_length=4, **TWO_STEPS
    )
    factories = {row["environment"]: partial(start, row) for row in data["tasks"]}
    assert (
        GRPOTrainer(tiny, args=settings, train_dataset=data["tasks"], environment_factory=factories).train().global_step
        == 2
    )


def test_openais_rows_are_winning_plays_on_training_seeds(cli):
    cli("export", "--out", "data", "--episodes", 150, "--form", "OpenAI")
    tasks, conversations = rows("data/tasks.jsonl"), rows("data/sft.jsonl")
    assert len({task["seed"] for task in tasks}) == len(conversations) == 150
    assert {split_of(task["seed"]) for task in tasks} == {"train"}
    plays = {}
    for task, row in zip(tasks, conversations, strict=True):
        TypeAdapter(list[ChatCompletionMessageParam]).validate_python(row["messages"])
        TypeAdapter(list[ChatCompletionToolParam]).validate_python(row["tools"])
        rollout = Rollout(EpisodeKey(task["tier"], task["seed"]), (env := start(task)).episode.options, env)
        assert rollout.messages == task["messages"] == row["messages"][:2]
        for turn, result in zip(row["messages"][2::2], [*row["messages"][3::2], None], strict=True):
            answers = rollout.take(from_openai(turn))
            assert len(answers) == ("tool_calls" in turn)
            if result:  # the last turn has none, and may be words
                [ours], [call] = answers, turn["tool_calls"]
                assert result == {"role": "tool", "content": ours["content"], "tool_call_id": call["id"]}
        assert env.reward == 1
        plays[task["messages"][1]["content"], json.dumps(task["tools"])] = row["messages"]

    pairs = rows("data/preferences.jsonl")
    assert 75 < len(pairs) < 150
    for pair in pairs:
        history, [chosen], [rejected] = (
            pair["input"]["messages"],
            pair["preferred_output"],
            pair["non_preferred_output"],
        )
        oracle = plays[history[1]["content"], json.dumps(pair["input"]["tools"])][len(history)]
        assert oracle.get("tool_calls") == chosen.get("tool_calls") != rejected.get("tool_calls")


def test_a_warm_start_learns_from_a_teachers_successes(cli, tiny, chat, tmp_path):
    game = ("--tiers", "T0,T3", "--episodes", 2, "--size", "small", "--dialect", "random")
    cli("eval", "oracle", "naive_retry", *game, "--split", "train", "--out", "teacher")
    won = [each for each in read_records(Path("teacher")) if each.reward == 1]
    assert "6 rows" in cli("export", "--from", "teacher", "--out", "data")
    assert [row["messages"] for row in rows("data/sft.jsonl")] == [each.messages[:-1] for each in won]

    config = tiny_config(
        tmp_path, tiny, warm_start_episodes="teacher", warm_start_steps=2, warm_start_batch_size=3, max_steps=0
    )
    dataset = sft_dataset(load_config(str(config)).recipe, chat, 0, teacher=successes(tmp_path / "teacher"))

    def tokens(record):
        env = make_env(record.tier, size="small", dialect="random")
        env.reset(record.seed)
        return chat.transcript(scripts_for(record.tier)[record.policy], env).ids

    assert sorted(row["input_ids"] for row in dataset) == sorted(map(tokens, won))
    assert all(
        "tool_response" not in chat.tokenizer.decode([i for i in row["labels"] if i != IGNORE_INDEX]) for row in dataset
    )
    cli("train", "--config", config, "--output_dir", "run")
    assert Path("run/warm-start/adapter_model.safetensors").is_file()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "test seeds"),
        (["--split", "validation"], "validation seeds"),
        (["--split", "train", "--unseen"], "unseen"),
        (["--split", "train", "--documents", ROOT / "examples", "--all-documents"], "all_documents"),
    ],
)
def test_nothing_held_out_is_learnt_from(cli, tiny, tmp_path, flags, cause):
    cli("eval", "oracle", "--tiers", "T1", "--episodes", 1, "--out", "teacher", *flags)
    assert cause in cli("export", "--from", "teacher", "--out", "data", status=2)
    config = tiny_config(tmp_path, tiny, warm_start_episodes="teacher", warm_start_steps=1)
    assert cause in cli("train", "--config", config, "--output_dir", "run", status=2)
    assert not Path("data").exists()
    assert not Path("run").exists()


def test_bad_input_is_refused_and_nothing_is_overwritten(cli):
    for flags, cause in {
        "--unseen": "unknown argument",
        "--split test": "unknown argument",
        "--lora_r 4": "no difference",
        "--from runs --episodes 3": "as they were played",
        '--tiers T1 --warm_start_mix {"T0":1}': "pass one of them",
    }.items():
        assert cause in cli("export", "--out", "data", *flags.split(), status=2)
    cli("export", "--out", "data", "--episodes", 1, "--tiers", "T1", "--dialect", ROOT / "examples/dialect.yaml")
    [task] = rows("data/tasks.jsonl")
    assert str(ROOT) not in json.dumps(task)
    assert start(task).dialect
    assert "exists already" in cli("export", "--out", "data", "--episodes", 2, status=2)
    assert len(rows("data/sft.jsonl")) == 1


@pytest.mark.parametrize(
    ("flags", "left_out"),
    [
        ("--dialect s3 --tiers T1", True),
        ("--dialect s3 --tiers T1 --form openai", False),
        ("--dialect s3 --tiers lease", False),
        ("--dialect http --tiers T1", False),
    ],
)
def test_tasks_that_stock_trl_refuses_are_left_out(cli, tmp_path, flags, left_out):
    output = cli("export", "--out", "data", "--episodes", 2, *flags.split())
    assert ("tasks.jsonl leaves out 2 episodes" in output) == left_out
    rows = [len((tmp_path / "data" / name).read_text().splitlines()) for name in ("sft.jsonl", "tasks.jsonl")]
    assert rows == [2, 0 if left_out else 2]


def test_a_full_disk_gives_status_4(cli, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("lost_update_train.export._write", full)
    assert "No space left" in cli("export", "--out", "data", "--episodes", 1, status=4)
