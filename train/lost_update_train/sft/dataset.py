"""What the warm start learns from: scripted transcripts with their notes, and the sums that occur in them."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice
from random import Random
from typing import Any, NamedTuple

from datasets import Dataset

from lost_update_env import SPLITS, TASKS, make_episode, scripts_for
from lost_update_env.baselines.notes import worked_sum
from lost_update_env.dialects.shipped import RANDOM
from lost_update_env.generate.splits import VARIANTS
from lost_update_env.mixes import GameMix
from lost_update_eval.runtime.chat import Chat

from ..settings.recipe import Recipe, game_mix

IGNORE_INDEX = -100
SUMS = "sums"

DatasetRow = dict[str, Any]


class Demonstration(NamedTuple):
    script: str
    tier: str
    seed: int


def sft_dataset(recipe: Recipe, chat: Chat, seed: int, processes: int = 1) -> Dataset:
    """Batch after batch, in order: its transcripts, then one row of sums if the recipe asks for any.

    A step takes one batch for each process. A row is played and tokenized when it is read.
    """
    mix = game_mix(recipe)
    # On drawn documents, since a user's own may hold no numbers.
    plain = game_mix(replace(recipe, documents=None, documents_digest=None, dialect="default", format="json"))
    demonstrations, random = _demonstrations(recipe, mix, seed), Random(f"sums {seed}")
    planned: list[Demonstration] = []
    for _ in range(recipe.warm_start_steps * processes):
        planned += islice(demonstrations, recipe.warm_start_batch_size)
        if recipe.warm_start_sums:
            planned.append(Demonstration(SUMS, "T3", random.choice(SPLITS["train"])))

    def row(script: str, tier: str, seed: int) -> DatasetRow:
        if script == SUMS:
            return _drill(chat, islice(_sums(plain, seed), recipe.warm_start_sums))
        return _transcript(chat, mix, Demonstration(script, tier, seed))

    def rows(columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        made = list(map(row, columns["script"], columns["tier"], columns["seed"]))
        return {name: [each[name] for each in made] for name in ("input_ids", "labels")} | {"script": columns["script"]}

    return Dataset.from_list([each._asdict() for each in planned]).with_transform(rows)


def _demonstrations(recipe: Recipe, mix: GameMix, seed: int) -> Iterator[Demonstration]:
    """Careless scripts take turns with the oracle, so that every batch leaves the choice between them open."""
    random = Random(f"warm start {seed}")
    tiers, weights = zip(*sorted(recipe.warm_start_mix.items()), strict=True)
    batch_size, group_size = recipe.warm_start_batch_size, recipe.warm_start_group_size or recipe.warm_start_batch_size
    varies = mix.weights or mix.usual.dialect in RANDOM
    careless = variant = 0
    for number in count():
        episode, [tier] = random.choice(SPLITS["train"]), random.choices(tiers, weights)
        if number % batch_size % group_size == 0:
            variant = episode % VARIANTS
        elif varies:
            episode = random.choice(SPLITS["train"][variant::VARIANTS])
        script, mistakes = "oracle", TASKS[tier].mistakes
        if careless + 1 <= (number + 1) * recipe.warm_start_careless:
            script = mistakes[careless % len(mistakes)]
            careless += 1
        yield Demonstration(script, tier, episode)


def _transcript(chat: Chat, mix: GameMix, each: Demonstration) -> DatasetRow:
    ids, turns = chat.transcript(scripts_for(each.tier)[each.script], mix.started(each.tier, each.seed), notes=True)
    labels = [IGNORE_INDEX] * len(ids)
    for turn in turns:
        labels[turn.start : turn.stop] = ids[turn.start : turn.stop]
    return {"input_ids": ids, "labels": labels}


def _sums(mix: GameMix, seed: int) -> Iterator[str]:
    """Those of training episodes on T3, before and after the rival's write."""
    random = Random(seed)
    while True:
        episode = make_episode(seed := random.choice(SPLITS["train"]), "T3", mix.options(seed))
        document = random.choice([episode.document, episode.schedule[0].apply(episode.document)])
        yield from filter(None, (worked_sum(edit, document) for edit in episode.intent))


def _drill(chat: Chat, sums: Iterator[str]) -> DatasetRow:
    """One sum to a line, with no prompt: a dozen tokens each, where a transcript spends hundreds on one."""
    ids: list[int] = []
    labels: list[int] = []
    for worked in sums:
        question, sign, answer = worked.partition(" =")
        asked, answered = chat.tokenizer([f" {question}{sign}", f"{answer}\n"], add_special_tokens=False).input_ids
        ids += asked + answered
        labels += [IGNORE_INDEX] * len(asked) + answered
    return {"input_ids": ids, "labels": labels}
