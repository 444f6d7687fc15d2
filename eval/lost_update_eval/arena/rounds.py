"""The arena's rounds, played into a folder that an interrupted run can continue in."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from tqdm import tqdm

from lost_update_env import Options
from lost_update_env.core.arena import MOST_AGENTS, SEAT_TASK
from lost_update_env.errors import BadInput
from lost_update_env.state.etcd import EtcdStore
from lost_update_runtime.options import ModelOptions

from ..jsonl import as_line, plain_or_gzipped, read_models, rewrite
from ..locks import sole_writer
from ..policies.by_name import resolve
from ..policy import Policy
from .in_folder import play_in_one_folder
from .race import play_round

FORMAT = 1
ROUNDS = "rounds.jsonl"
AGENTS = (2, 4, 8, 16)
TOKENS_PER_INTENT = 24
"""What another agent's list item can add to the document that a model must write out."""


class Lineup(BaseModel):
    """Rounds are pooled only where all of this, and the number of agents, is equal."""

    policies: list[str]
    weights: list[str | None]
    sampling: list[dict[str, Any] | None]
    store: str
    size: str
    split: str
    budget: int | None
    rules_version: int = 2
    """Rounds that name none were judged as version 2 did."""


class Round(BaseModel):
    """Its other fields are the starting `document`, the `commits`, each seat's `messages`, the seats that `survived`,
    and for each intent that was `lost`, its `seat` and the `commit` that erased it."""

    model_config = ConfigDict(extra="allow")

    format: int = FORMAT
    lineup: Lineup
    agents: int = Field(gt=0)
    seed: int
    lost_updates: int
    intents_landed: int
    serializable: bool
    """Whether the document is the committed intents in some serial order, with no wrong sum or junk key."""
    retries: int | None
    calls: int | None
    """Neither is known of agents in a folder."""


def agent_counts(text: str | None, policies: int) -> list[int]:
    least = max(2, policies)
    words = [word.strip() for word in text.split(",")] if text is not None else [str(max(n, least)) for n in AGENTS]
    if not all(word.isdecimal() and least <= int(word) <= MOST_AGENTS for word in words):
        raise ValueError(
            f"--agents takes numbers from {least} to {MOST_AGENTS}, with a seat for each policy, not {text!r}"
        )
    return sorted(set(map(int, words)))


def budget_for(agents: int) -> int:
    """Each conflict means that another agent has finished, so a careful one needs no more than this."""
    return max(Options().budget, 2 * agents + 1)


def seat_policies(names: Sequence[str], options: ModelOptions, game: Options, most: int) -> list[Policy]:
    """One for each name. Two local models play at the same time here, so they cannot share a loaded base model."""
    options = replace(options, batch_size=most, extra_turn_tokens=TOKENS_PER_INTENT * max(most, *AGENTS))
    if len(set(names)) > 1:
        options = replace(options, backend="sampler")  # each vLLM engine would take the whole GPU
    found = {name: resolve([name], options, game) for name in names}
    for name, policies in found.items():
        if len(policies) > 1:
            raise BadInput(f"{name} holds several adapters, and a seat takes one, such as {policies[-1].name}")
        if not policies[0].plays(SEAT_TASK):
            raise BadInput(f"the script {name} is written for a scenario, and cannot play in the arena")
    if len({bool(each.in_folder) for [each] in found.values()}) > 1:
        raise BadInput("a command without {mcp_url} works in a folder, and can race only others of its kind")
    return [found[name][0] for name in names]


def read_rounds(folder: Path) -> list[Round]:
    file = plain_or_gzipped(folder / ROUNDS)
    return read_models(file, FORMAT, Round) if file else []


def play_rounds(
    policies: Sequence[Policy],
    lineup: Lineup,
    counts: Sequence[int],
    seeds: Sequence[int],
    etcd: EtcdStore | None,
    out: Path,
) -> list[Round]:
    """Play what `out` lacks, with the policies taking the seats in turn. Returns all of the folder's rounds."""
    with sole_writer(out, "arena"):
        rounds = read_rounds(out)
        rewrite(out / ROUNDS, (each.model_dump() for each in rounds))
        played = {(each.agents, each.seed) for each in rounds if each.lineup == lineup}
        missing = [(agents, seed) for agents in counts for seed in seeds if (agents, seed) not in played]
        with (out / ROUNDS).open("a", encoding="utf-8", buffering=1) as log:
            for agents, seed in tqdm(missing, unit="round", delay=1):
                options = Options(size=lineup.size, budget=lineup.budget or budget_for(agents))
                seats = list(islice(cycle(policies), agents))
                if commands := [seat.in_folder for seat in seats if seat.in_folder]:
                    figures = play_in_one_folder(commands, seed, options)
                else:
                    figures = play_round(seats, seed, options, etcd)
                rounds.append(Round(lineup=lineup, agents=agents, seed=seed, **figures))
                log.write(as_line(rounds[-1].model_dump()))
    return rounds
