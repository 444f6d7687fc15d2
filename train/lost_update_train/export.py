"""Training data for other trainers: SFT conversations, preference pairs and RL tasks, from training seeds alone."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from hashlib import sha256
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from lost_update_env import SPLITS, TASKS, ToolSet, opening_messages, scripts_for
from lost_update_env.errors import BadInput, writing_to
from lost_update_env.mixes import GameMix
from lost_update_env.options import OPTIONS, public_dialect
from lost_update_env.terminal import say
from lost_update_eval.jsonl import as_line, replace_texts
from lost_update_eval.locks import sole_writer
from lost_update_eval.messages import openai_tools, to_openai
from lost_update_eval.results.records import Record
from lost_update_runtime.messages import Message, tool_schemas
from lost_update_runtime.rollout import Rollout, script_messages

Row = dict[str, Any]


class Pair(NamedTuple):
    """Two turns after one history. The oracle took the first, and a script that went on to score less the second."""

    history: list[Message]
    chosen: Message
    rejected: Message


class Form(NamedTuple):
    """How one trainer wants each kind of row."""

    conversation: Callable[[list[Message], ToolSet], Row]
    preference: Callable[[Pair, ToolSet], Row]
    task: Callable[[ToolSet], Row]
    plays_apis: bool = True
    """Whether the trainer can play a task whose tools have an `api`."""


def _trl_preference(pair: Pair, env: ToolSet) -> Row:
    return {"prompt": pair.history, "chosen": [pair.chosen], "rejected": [pair.rejected], "tools": tool_schemas(env)}


def _openai_conversation(messages: list[Message], env: ToolSet) -> Row:
    return {"messages": to_openai(messages), "tools": openai_tools(env)}


def _openai_preference(pair: Pair, env: ToolSet) -> Row:
    chosen, rejected = (to_openai([*pair.history, turn])[-1:] for turn in (pair.chosen, pair.rejected))
    return {
        "input": _openai_conversation(pair.history, env),
        "preferred_output": chosen,
        "non_preferred_output": rejected,
    }


def _identity(env: ToolSet) -> Row:
    """What `make_env(tier, **options).reset(seed)` needs to start the episode again."""
    episode = env.episode
    options = {name: value for name, value in vars(episode.options).items() if OPTIONS[name].in_training}
    if episode.options.dialect_definition:  # which is all that is read, so the file's folder stays private
        options["dialect"] = public_dialect(episode.options.dialect)
    return {"tier": episode.tier, "seed": episode.seed, "options": options}


def _trl_task(env: ToolSet) -> Row:
    """TRL appends the text of `reset` to the prompt. Rows with one `environment` have the same tools and options."""
    row = _identity(env)
    kind = json.dumps([row["tier"], row["options"], tool_schemas(env)])
    return {"prompt": opening_messages("", env), "environment": sha256(kind.encode()).hexdigest()[:12], **row}


FORMS = {
    "trl": Form(
        lambda messages, env: {"messages": messages, "tools": tool_schemas(env)},
        _trl_preference,
        _trl_task,
        plays_apis=False,
    ),
    "openai": Form(
        _openai_conversation,
        _openai_preference,
        lambda env: _openai_conversation(opening_messages(env.episode.instruction, env), env) | _identity(env),
    ),
}


def export_scripts(
    mix: GameMix, tiers: Mapping[str, float], episodes: int, seed: int, form: Form, out: Path
) -> dict[str, int]:
    """Returns the number of rows in each file."""
    random, (names, weights) = Random(f"export {seed}"), zip(*sorted(tiers.items()), strict=True)
    drawn = list(zip(random.choices(names, weights, k=episodes), random.sample(SPLITS["train"], episodes), strict=True))

    def conversations() -> Iterator[Row]:
        for tier, seed in drawn:
            env = mix.started(tier, seed)
            yield form.conversation(_to_last_turn(script_messages(TASKS[tier].oracle, env, notes=True)), env)

    def preferences() -> Iterator[Row]:
        for tier, seed in drawn:
            if pair := _pair(mix, tier, seed, random.choice(TASKS[tier].mistakes)):
                yield form.preference(pair, mix.started(tier, seed))

    doubtful = () if form.plays_apis else drawn
    refused = {(tier, seed) for tier, seed in doubtful if TASKS[tier].applicable(mix.options(seed)).has_api}
    tasks = (form.task(mix.started(*each)) for each in drawn if each not in refused)
    counts = _write({"sft.jsonl": conversations(), "preferences.jsonl": preferences(), "tasks.jsonl": tasks}, out)
    if refused:
        say(f"tasks.jsonl leaves out {len(refused):,} episodes: stock GRPOTrainer cannot play tools with an `api`.")
    return counts


def export_episodes(records: list[Record], form: Form, out: Path) -> dict[str, int]:
    rows = (
        form.conversation(_to_last_turn(record.messages), Rollout(record.key, record.conditions.options).env)
        for record in records
    )
    return _write({"sft.jsonl": rows}, out)


def _to_last_turn(messages: list[Message]) -> list[Message]:
    return messages[: max(place for place, each in enumerate(messages) if each["role"] == "assistant") + 1]


def _pair(mix: GameMix, tier: str, seed: int, mistake: str) -> Pair | None:
    """Where the two plays part. It has no notes, which would tell the oracle's turn apart by its manner."""
    careful, careless = mix.started(tier, seed), mix.started(tier, seed)
    good, bad = script_messages(TASKS[tier].oracle, careful), script_messages(scripts_for(tier)[mistake], careless)
    if careless.reward >= careful.reward:
        return None
    place = next(place for place, (one, other) in enumerate(zip(good, bad, strict=False)) if one != other)
    return Pair(good[:place], good[place], bad[place])


def _write(files: Mapping[str, Iterable[Row]], out: Path) -> dict[str, int]:
    counts = dict.fromkeys(files, 0)

    def lines(name: str) -> Iterator[str]:
        for row in files[name]:
            counts[name] += 1
            yield as_line(row)

    with sole_writer(out, "export"), writing_to(out):
        if there := [name for name in files if (out / name).exists()]:
            raise BadInput(f"{out / there[0]} exists already: pass another --out")
        replace_texts({out / name: lines(name) for name in files})
    return counts
