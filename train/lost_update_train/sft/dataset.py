"""What the warm start learns from: scripted transcripts, and the sums that occur in them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, islice
from random import Random
from typing import Any

from datasets import Dataset

from lost_update_env import SPLITS, TASKS, ToolSet, make_env, scripts_for
from lost_update_env.edits import Derive, Edit, Increase
from lost_update_env.state.leaves import Document, lookup
from lost_update_eval.messages import Message
from lost_update_eval.runtime.chat import Chat

from ..settings.recipe import Recipe, game_options

IGNORE_INDEX = -100

DatasetRow = dict[str, Any]


def sft_dataset(recipe: Recipe, chat: Chat, seed: int, processes: int = 1) -> Dataset:
    """Batch after batch, in order: its transcripts, then one row of sums if the recipe asks for any.

    A step takes one batch for each process.
    """
    transcripts, sums = _transcripts(recipe, chat, seed), _sums(recipe, seed)
    rows: list[DatasetRow] = []
    for _ in range(recipe.warm_start_steps * processes):
        rows += islice(transcripts, recipe.warm_start_batch_size)
        if recipe.warm_start_sums:
            rows.append(_drill(chat, islice(sums, recipe.warm_start_sums)))
    return Dataset.from_list(rows)


def note(intent: tuple[Edit, ...], last_result: Message) -> str:
    """What a script says after a read, ahead of its call: the field that matters, and any sum.

    A small model cannot add in the middle of copying a document, but it can finish `15 + 3 =` and copy the answer.
    """
    if last_result["name"] != "read":
        return ""
    document = json.loads(json.loads(last_result["content"])["content"])
    lines = []
    for edit in intent:
        field = ".".join(edit.source if isinstance(edit, Derive) else edit.target(document))
        lines.append(f"{field}: {worked}" if (worked := _sum(edit, document)) else field)
    return "\n".join(lines)


def _sum(edit: Edit, document: Document) -> str | None:
    if isinstance(edit, Increase):
        question = f"{lookup(document, edit.path)} + {edit.amount}"
    elif isinstance(edit, Derive):
        question = f"{lookup(document, edit.source)} * {edit.factor}"
    else:
        return None
    return f"{question} = {lookup(edit.apply(document), edit.path)}"


def _game(recipe: Recipe, tier: str) -> ToolSet:
    return make_env(tier, **vars(game_options(recipe)))


def _transcripts(recipe: Recipe, chat: Chat, seed: int) -> Iterator[DatasetRow]:
    """Careless scripts take turns with the oracle, so that every batch leaves the choice between them open."""
    random = Random(f"warm start {seed}")
    tiers, weights = zip(*sorted(recipe.warm_start_mix.items()), strict=True)
    careless = 0
    for number in count(1):
        episode, [tier] = random.choice(SPLITS["train"]), random.choices(tiers, weights)
        script, task, env = "oracle", TASKS[tier], _game(recipe, tier)
        if careless + 1 <= number * recipe.warm_start_careless:
            script = task.mistakes[careless % len(task.mistakes)]
            careless += 1
        env.reset(episode)
        notes = partial(note, env.episode.intent) if task.worked_steps else None
        ids, turns = chat.transcript(scripts_for(tier)[script], env, notes)
        labels = [IGNORE_INDEX] * len(ids)
        for turn in turns:
            labels[turn.start : turn.stop] = ids[turn.start : turn.stop]
        yield {"input_ids": ids, "labels": labels, "script": script}


def _sums(recipe: Recipe, seed: int) -> Iterator[str]:
    """Those of training episodes on T3, before and after the rival's write."""
    # On drawn documents, since a user's own may hold no numbers.
    random, env = Random(f"sums {seed}"), _game(replace(recipe, documents=None), "T3")
    while True:
        env.reset(random.choice(SPLITS["train"]))
        episode = env.episode
        document = random.choice([episode.document, episode.schedule[0].apply(episode.document)])
        yield from filter(None, (_sum(edit, document) for edit in episode.intent))


def _drill(chat: Chat, sums: Iterator[str]) -> DatasetRow:
    """One sum to a line, with no prompt: a dozen tokens each, where a transcript spends hundreds on one."""
    ids: list[int] = []
    labels: list[int] = []
    for worked in sums:
        question, sign, answer = worked.partition(" =")
        asked, answered = chat.tokenizer([f" {question}{sign}", f"{answer}\n"], add_special_tokens=False).input_ids
        ids += asked + answered
        labels += [IGNORE_INDEX] * len(asked) + answered
    return {"input_ids": ids, "labels": labels, "script": "sums"}
