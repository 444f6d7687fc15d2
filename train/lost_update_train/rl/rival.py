"""A model as T1's rival: a frozen adapter, or the policy that is being trained."""

from collections import Counter
from dataclasses import replace
from typing import Any

from accelerate.utils import gather_object

from lost_update_env import Episode, make_episode
from lost_update_env.edits import Edit
from lost_update_env.model_rivals import rival_edit, rival_env
from lost_update_env.text.formats import OBJECT
from lost_update_runtime.backends import turn_end
from lost_update_runtime.loop import Room, play
from lost_update_runtime.models import context_length, load_chat, load_model
from lost_update_runtime.rollout import EpisodeKey, Rollout
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.weights import find_weights

from ..settings.plan import Plan
from ..settings.recipe import game_mix
from .groups import DatasetRow


class ModelRival:
    """Takes a batch's rows just before they are trained on, and gives each T1 group one edit that a model wrote."""

    def __init__(self, plan: Plan, policy: Any, counts: Counter[str]) -> None:
        recipe = plan.recipe
        weights, self._chat, model = plan.weights, plan.chat, policy
        if recipe.frozen_rival:
            weights = find_weights(recipe.frozen_rival)
            self._chat, model = load_chat(weights), load_model(weights, policy.dtype).to(plan.args.device)
        plain = replace(recipe, dialect="default", hints="full", contention=0, format="json")
        self._mix, self._plain = game_mix(recipe), game_mix(plain)
        limit = self._chat.turn_limit(self._chat.oracle_lengths(self._plain, ["T0"]))
        self._room = Room(turn_end(self._chat, weights, limit), context_length(weights))
        self._sampler = Sampler(model, *self._room.turn, plan.args.temperature)
        self._attempts, self._seed = recipe.rival_attempts, plan.args.seed
        self._process = plan.args.process_index
        self._counts = counts

    def __call__(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        # A group can span processes. The first one that holds a part of it writes its edit.
        seeds = sorted({row["seed"] for row in rows if row["tier"] == "T1"})
        earlier = {seed for some in gather_object([seeds])[: self._process] for seed in some}
        episodes = [make_episode(seed, "T1", self._mix.options(seed)) for seed in seeds if seed not in earlier]
        # It writes JSON objects in the default dialect. A text document keeps its scripted rival.
        plain = [
            make_episode(each.seed, "T1", self._plain.options(each.seed)) for each in episodes if each.format == OBJECT
        ]
        edits, counts = self._write(plain)
        for theirs, their_counts in gather_object([(edits, counts)]):
            edits |= theirs
            self._counts.update(their_counts)
        return [row | {"rival_edit": edits.get(row["seed"]) if row["tier"] == "T1" else None} for row in rows]

    def _write(self, episodes: list[Episode]) -> tuple[dict[int, Edit], Counter[str]]:
        """A group that is left with no usable edit keeps the scripted one."""
        edits: dict[int, Edit] = {}
        counts: Counter[str] = Counter(written=0, rejected=0)
        for attempt in range(self._attempts):
            waiting = {
                Rollout(EpisodeKey("T0", each.seed, attempt), each.options, rival_env(each, attempt)): each
                for each in episodes
                if each.seed not in edits
            }
            for rollout in play(waiting, self._chat, self._sampler, self._room, len(episodes), self._seed):
                if edit := rival_edit(waiting[rollout], rollout.env):
                    edits[rollout.key.seed] = edit
                counts["written" if edit else "rejected"] += 1
        self._sampler.reset_cache()
        counts["scripted"] = len(episodes) - len(edits)
        return edits, counts
