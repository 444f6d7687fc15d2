"""What the warm start teaches, and its loss."""

import re
from collections import Counter

import pytest
import torch
from trl import SFTConfig, SFTTrainer

from lost_update_env import BASELINES, TASKS, SharedDocument, make_env, make_episode
from lost_update_env.baselines import script_turns
from lost_update_env.baselines.notes import working
from lost_update_env.edits import Append, Derive, Increase, Set
from lost_update_runtime.tree.attention import tree_attention
from lost_update_train.settings.recipe import Recipe
from lost_update_train.sft.dataset import sft_dataset
from lost_update_train.sft.warm_start import SharedPromptSFTTrainer
from support.models import with_adapter


def test_a_note_is_worked_from_the_document_as_last_read():
    document = {"stats": {"calls": 15}, "depth": 7, "owner_a1b": "ivy", "tags": []}
    intent = (
        Increase(("stats", "calls"), 3),
        Derive(("score",), ("depth",), 2),
        Set(("owner",), "elm", ("owner",)),
        Append(("tags",), "oak"),
    )
    lines = working(make_episode(0), document, intent).splitlines()
    assert lines == ["stats.calls: 15 + 3 = 18", "depth: 7 * 2 = 14", "owner_a1b", "tags"]


@pytest.mark.parametrize("tier", [tier for tier in TASKS if tier not in ("events", "crdt")])  # those only pass edits on
def test_the_oracle_writes_notes_with_right_sums(tier):
    env, notes = make_env(tier), ""
    for seed in range(12):
        env.reset(seed)
        own = "\n".join(turn.note for turn in script_turns(BASELINES["oracle"], env))
        assert own.strip()
        notes += own + "\n"
    for a, sign, b, c in re.findall(r"(\d+) ([-+*]) (\d+) = (\d+)", notes):
        assert int(c) == {"+": int(a) + int(b), "-": int(a) - int(b), "*": int(a) * int(b)}[sign]


def test_a_turn_with_a_note_still_parses_as_a_call(chat):
    row = sft_dataset(Recipe(size="small", warm_start_steps=1), chat, 0)[0]
    ids, labels = row["input_ids"], row["labels"]
    start = [i for i in range(1, len(ids)) if labels[i] >= 0 > labels[i - 1]][1]
    message = chat.parse(ids[start : labels.index(-100, start)], ids[:start], SharedDocument())
    assert message["content"].strip()
    assert [call["function"]["name"] for call in message["tool_calls"]] == ["update"]


def test_each_batch_ends_in_a_row_of_right_sums_whose_answers_alone_are_taught(chat):
    rows = sft_dataset(Recipe(size="small", warm_start_steps=2, warm_start_sums=20), chat, 0)
    assert [index for index, script in enumerate(rows[:]["script"]) if script == "sums"] == [4, 9]
    sums = re.findall(r"(\d+) ([+*]) (\d+) = (\d+)\n", chat.tokenizer.decode(rows[9]["input_ids"]))
    assert len(sums) == 20
    assert all(int(c) == (int(a) + int(b) if sign == "+" else int(a) * int(b)) for a, sign, b, c in sums)
    assert chat.tokenizer.decode([label for label in rows[9]["labels"] if label >= 0]).split() == [s[3] for s in sums]


@pytest.mark.parametrize(("careless", "expected"), [(0.5, (8, 4, 4)), (0, (16, 0, 0))])
def test_the_warm_start_leaves_the_choice_open(chat, careless, expected):
    rows = sft_dataset(Recipe(size="small", warm_start_steps=4, warm_start_careless=careless), chat, 0)
    counts = Counter(rows[:]["script"])
    assert (counts["oracle"], counts["blind_write"], counts["naive_retry"]) == expected
    taught = chat.tokenizer.decode([label for label in rows[0]["labels"] if label >= 0])
    assert taught.startswith("<tool_call>")
    assert "tool_response" not in taught


def test_the_warm_start_has_the_loss_of_sfttrainer(tiny, chat, tmp_path):
    rows = sft_dataset(Recipe(size="small", warm_start_steps=1, warm_start_sums=5), chat, 0)
    logs = []
    for kind in (SFTTrainer, SharedPromptSFTTrainer):
        args = SFTConfig(
            tmp_path, max_steps=1, logging_steps=1, use_cpu=True, bf16=False, max_length=None, save_strategy="no"
        )
        args.dataset_kwargs, args.remove_unused_columns = {"skip_prepare_dataset": True}, False
        trainer = kind(with_adapter(tiny), args, train_dataset=rows, processing_class=chat.tokenizer)
        trainer.token_budget = 2500  # several chunks
        with tree_attention(trainer.model.config) if kind is SharedPromptSFTTrainer else torch.enable_grad():
            trainer.train()
        logs.append([trainer.state.log_history[0][name] for name in ("loss", "grad_norm")])
    assert logs[1] == pytest.approx(logs[0], rel=1e-4)
