"""What the warm start learns from: scripts with their notes or a teacher's episodes, and the sums of the game."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, islice
from random import Random
from typing import Any, NamedTuple

from datasets import Dataset

from lost_update_env import SPLITS, TASKS, make_episode, scripts_for
from lost_update_env.baselines.notes import worked_sum
from lost_update_env.dialects.shipped import RANDOM
from lost_update_env.generate.splits import VARIANTS
from lost_update_env.mixes import GameMix
from lost_update_eval.results.records import Record
from lost_update_runtime.chat import Chat
from lost_update_runtime.rollout import Rollout

from ..settings.recipe import Recipe, game_mix

IGNORE_INDEX = -100
SUMS, TEACHER = "sums", "teacher"


class Demonstration(NamedTuple):
    script: str
    tier: str
    seed: int
    """For `TEACHER`, the place of the episode among its successes."""


def sft_dataset(recipe: Recipe, chat: Chat, seed: int, processes: int = 1, teacher: Sequence[Record] = ()) -> Dataset:
    """Batch after batch, in order: its transcripts, then one row of sums if the recipe asks for any.

    A step takes one batch for each process. A row is played and tokenized when it is read.
    """
    demonstrations = _taught(teacher, seed) if teacher else _demonstrations(recipe, game_mix(recipe), seed)
    random = Random(f"sums {seed}")
    planned: list[Demonstration] = []
    for _ in range(recipe.warm_start_steps * processes):
        planned += islice(demonstrations, recipe.warm_start_batch_size)
        if recipe.warm_start_sums:
            planned.append(Demonstration(SUMS, "T3", random.choice(SPLITS["train"])))
    dataset = Dataset.from_list([each._asdict() for each in planned])
    dataset.set_transform(_Tokenizing(recipe, chat, teacher))
    return dataset


@dataclass
class _Tokenizing:
    """`datasets` pickles a transform for its fingerprint, so the mixes are made afterwards."""

    recipe: Recipe
    chat: Chat
    teacher: Sequence[Record]

    @cached_property
    def _mix(self) -> GameMix:
        return game_mix(self.recipe)

    @cached_property
    def _mix_of_sums(self) -> GameMix:
        """On drawn documents, since a user's own may hold no numbers."""
        return game_mix(replace(self.recipe, documents=None, documents_digest=None, dialect="default", format="json"))

    def __call__(self, columns: dict[str, list[Any]]) -> dict[str, list[Any]]:
        rows = list(map(self._row, columns["script"], columns["tier"], columns["seed"]))
        return {name: [row[name] for row in rows] for name in ("input_ids", "labels")} | {"script": columns["script"]}

    def _row(self, script: str, tier: str, seed: int) -> dict[str, list[int]]:
        if script == SUMS:
            return _drill(self.chat, islice(_sums(self._mix_of_sums, seed), self.recipe.warm_start_sums))
        if script == TEACHER:
            record = self.teacher[seed]
            ids, turns = self.chat.tokenized(record.messages, Rollout(record.key, record.conditions.options).env)
        else:
            ids, turns = self.chat.transcript(scripts_for(tier)[script], self._mix.started(tier, seed), notes=True)
        labels = [IGNORE_INDEX] * len(ids)
        for turn in turns:
            labels[turn.start : turn.stop] = ids[turn.start : turn.stop]
        return {"input_ids": ids, "labels": labels}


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


def _taught(records: Sequence[Record], seed: int) -> Iterator[Demonstration]:
    """Each of the teacher's successes once, in a new order every time round."""
    random = Random(f"teacher {seed}")
    while True:
        for place in random.sample(range(len(records)), len(records)):
            yield Demonstration(TEACHER, records[place].tier, place)


def _sums(mix: GameMix, seed: int) -> Iterator[str]:
    """Those of training episodes on T3, before and after the rival's write."""
    random = Random(seed)
    while True:
        episode = make_episode(seed := random.choice(SPLITS["train"]), "T3", mix.options(seed))
        document = random.choice([episode.document, episode.schedule[0].apply(episode.document)])
        yield from filter(None, (worked_sum(edit, document) for edit in episode.intent))


def _drill(chat: Chat, sums: Iterator[str]) -> dict[str, list[int]]:
    """One sum to a line, with no prompt: a dozen tokens each, where a transcript spends hundreds on one."""
    ids: list[int] = []
    labels: list[int] = []
    for worked in sums:
        question, sign, answer = worked.partition(" =")
        asked, answered = chat.tokenizer([f" {question}{sign}", f"{answer}\n"], add_special_tokens=False).input_ids
        ids += asked + answered
        labels += [IGNORE_INDEX] * len(asked) + answered
    return {"input_ids": ids, "labels": labels}
