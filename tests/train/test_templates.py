"""Each family's chat format: what a saved template renders, and which calls parse."""

import json
import shutil
from datetime import date

import pytest
from transformers import AutoTokenizer

from lost_update_env import BASELINES, TASKS, Options, make_env
from lost_update_eval.messages import from_openai, openai_tools
from lost_update_runtime.messages import unusable_calls
from lost_update_runtime.models import load_chat, save_chat
from lost_update_runtime.rollout import EpisodeKey, Rollout, script_messages
from lost_update_runtime.templates import tool_parser
from lost_update_runtime.weights import Weights
from support.families import SUPPORTED, save_family

READ = {"name": "read", "arguments": {"uri": "doc://a"}}


@pytest.fixture
def chat_of(tiny, tmp_path):
    return lambda name, thinking=False: load_chat(Weights(save_family(tmp_path / "model", tiny, name)), thinking)


def served(folder, messages, env):
    """As a server renders it: with no word on thinking, and with the tools as they come over the wire."""
    tools = [tool | {"function": tool["function"] | {"strict": None}} for tool in openai_tools(env)]
    tokenizer = AutoTokenizer.from_pretrained(folder)
    return tokenizer.apply_chat_template(messages, tools=tools, add_generation_prompt=True, tokenize=False)


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("name", [name for name in SUPPORTED if name != "Qwen3 MoE"])
def test_the_saved_template_gives_the_trained_prompt_with_no_flag(name, thinking, chat_of, tmp_path):
    chat, env = chat_of(name, thinking), make_env("T3", size="small")
    save_chat(chat, tmp_path / "saved")
    env.reset(3)
    messages = script_messages(BASELINES["oracle"], env)
    ids, turns = chat.tokenized(messages, env)
    for number, turn in list(enumerate(turns))[: 1 if thinking else 3]:  # the oracle has no thoughts to send back
        assert served(tmp_path / "saved", messages[: 2 + 2 * number], env) == chat.tokenizer.decode(ids[: turn.start])


@pytest.mark.parametrize("dialect", ["edit", "kubernetes", "random", "random-api", "random-api-edit", "s3"])
def test_the_saved_template_shows_each_dialects_tools_as_training_did(dialect, chat, tmp_path):
    save_chat(chat, tmp_path / "saved")
    rollout = Rollout(EpisodeKey("T1", 3), Options(dialect=dialect))
    trained = chat.tokenizer.decode(chat.prompt_ids(rollout.messages, rollout.env))
    assert served(tmp_path / "saved", rollout.messages, rollout.env) == trained


def test_the_saved_template_keeps_what_a_tool_is_said_to_return(chat, tmp_path):
    save_chat(chat, tmp_path / "saved")
    returns = {"type": "integer", "description": "How many rows there are."}
    tool = {"type": "function", "function": {"name": "count", "description": "", "parameters": {}, "return": returns}}
    saved, trained = (
        each.apply_chat_template([{"role": "user", "content": "Count."}], tools=[tool], tokenize=False)
        for each in (AutoTokenizer.from_pretrained(tmp_path / "saved"), chat.tokenizer)
    )
    assert saved == trained and returns["description"] in saved


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("name", [name for name in SUPPORTED if name != "Qwen3 MoE"])
def test_the_line_break_that_a_server_leaves_ahead_of_a_call_changes_nothing(name, thinking, chat_of, tmp_path):
    save_chat(chat_of(name, thinking), tmp_path / "saved")
    env = make_env("T3", size="small")
    env.reset(3)
    messages = script_messages(BASELINES["oracle"], env)
    thought = {"reasoning_content": "It may have changed."} if thinking else {}

    def prompt(text):
        turns = [turn | thought | {"content": text} if turn.get("tool_calls") else turn for turn in messages]
        return served(tmp_path / "saved", turns, env)

    assert prompt("2 + 2 = 4\n") == prompt("2 + 2 = 4")
    assert prompt("\n\n") == prompt("")


def test_it_does_for_every_tool_set_and_when_saved_again(chat_of, tmp_path):
    save_chat(chat_of("Qwen3", thinking=True), tmp_path / "model")
    save_chat(load_chat(Weights(str(tmp_path / "model")), thinking=False), tmp_path / "again")
    chat = chat_of("Qwen3")
    games = [(task, "default") for task in TASKS] + [("T1", name) for name in ("http", "random", "random-edit")]
    for task, dialect in games:
        rollout = Rollout(EpisodeKey(task, 0), Options(dialect=dialect))
        trained = chat.tokenizer.decode(chat.prompt_ids(rollout.messages, rollout.env))
        assert served(tmp_path / "again", rollout.messages, rollout.env) == trained


def test_an_adapter_whose_template_needed_a_flag_is_published_with_one_that_does_not(cli, finished_run, chat, tmp_path):
    shutil.copytree(finished_run / "final", tmp_path / "adapter")
    (tmp_path / "adapter/chat_template.jinja").write_text(chat.tokenizer.chat_template)
    cli("eval", "adapter", "--episodes", 1, "--tiers", "T0", "--size", "small", "--max-turn-tokens", 1, "--out", "out")
    cli("publish", "adapter", "--eval", "out", "--out", "published", "--merge")
    rollout = Rollout(EpisodeKey("T0", 0), Options())
    assert not served("adapter", rollout.messages, rollout.env).endswith("</think>\n\n")
    for folder in ("published", "published/merged"):
        assert served(folder, rollout.messages, rollout.env).endswith("<think>\n\n</think>\n\n")
    assert "--max-lora-rank 8 --chat-template chat_template.jinja" in (tmp_path / "published/README.md").read_text()


@pytest.mark.parametrize("name", ["SmolLM3", "Llama 3.2"])
def test_a_prompt_does_not_change_with_the_day(name, chat_of):
    chat = chat_of(name)
    prompt = chat.tokenizer.decode(chat.question_ids("Hello"))
    assert "Today Date: 01 Jan" in prompt
    assert "2026" in prompt
    assert date.today().strftime("%d %b %Y") not in prompt


def parsed(chat, text):
    rollout = Rollout(EpisodeKey("T0", 0), Options())
    return chat.parse(chat.tokenizer.encode(text), chat.prompt_ids(rollout.messages, rollout.env), rollout.env)


def test_the_ways_in_which_llama_writes_a_call(chat_of):
    chat, call = chat_of("Llama 3.1"), '"name": "read", "parameters": {"uri": "doc://a"}}'
    for start in ("{", "<|python_tag|>{", '<|python_tag|>{"type": "function", '):
        for end in ("<|eot_id|>", "<|eom_id|>"):
            message = parsed(chat, start + call + end)
            assert ([each["function"] for each in message["tool_calls"]], message["content"]) == ([READ], "")


@pytest.mark.parametrize(
    ("name", "broken", "parser"),
    [
        ("Qwen3.5", "<tool_call>\n<function=read\n</tool_call>", "qwen3_coder"),
        ("Granite 4.0", '<tool_call>\n{"name": "read", "arguments": {"uri": }}\n</tool_call>', "hermes"),
        ("SmolLM3", json.dumps(READ), "hermes"),
        ("Llama 3.2", '{"name": "read", "parameters": {"uri": }}', "llama3_json"),
        ("Llama 3.2", '<|python_tag|>read(uri="doc://a")', "llama3_json"),
        ("Gemma 4", "<|tool_call>call:read{uri:<tool_call|>", "gemma4"),
    ],
)
def test_a_malformed_call_is_counted_in_each_familys_format(name, broken, parser, chat_of):
    chat = chat_of(name)
    assert tool_parser(chat.tokenizer) == parser
    for text, count in ((broken, 1), ('I set {"name": "elm"} as asked.', 0)):
        assert unusable_calls([parsed(chat, text + chat.tokenizer.eos_token)]) == count
        assert unusable_calls([from_openai({"content": text})]) == count


def test_a_note_is_left_out_where_it_would_follow_its_call(chat_of):
    chat, env = chat_of("Gemma 4"), make_env("T0", size="small")
    with_notes, without = (env.reset(3) and chat.transcript(BASELINES["oracle"], env, notes) for notes in (True, False))
    assert with_notes == without
