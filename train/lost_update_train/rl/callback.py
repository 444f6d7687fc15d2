"""The callback that runs the curriculum, logs each step, and keeps the best adapter."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from datasets import Dataset
from transformers import TrainerCallback

from lost_update_env import TASKS
from lost_update_eval.evaluation import episode_keys
from lost_update_eval.results.runs import CURRICULUM_STATE, Run
from lost_update_runtime.chat import Chat
from lost_update_runtime.models import save_chat

from ..lora import gathered, save_adapter
from ..run.best import drop_previous_best, save_if_best
from ..run.logger import MetricsLogger
from ..settings.recipe import Recipe, game_mix, tasks_of
from .curriculum import Curriculum, read_state, write_state
from .groups import DatasetRow, RolloutStats, by_task, by_variation, group_metrics, rollout_metrics, why_zero_variance

PATIENCE = 10
"""This many steps in a row with no mixed group bring a warning."""


class CurriculumCallback(TrainerCallback):  # type: ignore[misc]
    def __init__(self, recipe: Recipe, args: Any, chat: Chat, run: Run, checkpoint: Path | None) -> None:
        state = read_state(checkpoint / CURRICULUM_STATE) if checkpoint else None
        self._mix = game_mix(recipe)
        self.curriculum = Curriculum(recipe, args.seed, state, self._labels)
        self._recipe, self._args, self._chat = recipe, args, chat
        self._run = run
        self._logger = MetricsLogger(run, args, recipe)
        self._rollouts: list[RolloutStats] = []
        self._unmixed: list[list[RolloutStats]] = []
        self._line: dict[str, Any] | None = None
        self.rival_counts: Counter[str] = Counter()
        """Filled by a model rival, and emptied into each step's line."""

    def slots(self) -> Dataset:
        """One numbered row for each group of the run. It becomes an episode only when its turn comes."""
        args = self._args
        batches = math.ceil(args.max_steps * args.gradient_accumulation_steps / args.steps_per_generation)
        return Dataset.from_dict({"slot": range(batches * args.generation_batch_size // args.num_generations)})

    def validation_episodes(self) -> Dataset:
        keys = episode_keys("validation", tasks_of(self._recipe), self._recipe.validation_episodes)
        return Dataset.from_list([{"tier": key.tier, "seed": key.seed} for key in keys])

    def choose_episodes(self, rows: list[DatasetRow]) -> list[DatasetRow]:
        """Each gets its task, its seed, and the options that the recipe's mix draws for that seed."""
        keys = (self.curriculum.episode(row["slot"]) if "slot" in row else (row["tier"], row["seed"]) for row in rows)
        return [{"tier": tier, "seed": seed, "options": vars(self._mix.options(seed))} for tier, seed in keys]

    def _labels(self, tier: str, seed: int) -> tuple[str, ...]:
        return self._mix.labels(TASKS[tier].applicable(self._mix.options(seed)))

    def collect(self, rollouts: list[RolloutStats]) -> None:
        self._rollouts += rollouts

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._logger.start(state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        rollouts, self._rollouts = self._rollouts, []
        size = args.num_generations

        def measure(some: Sequence[RolloutStats]) -> dict[str, float]:
            return rollout_metrics(some) | group_metrics(some, size)

        tiers = by_task(rollouts, measure)
        self._line = {
            "step": state.global_step,
            "stage": self.curriculum.state.stage,
            "mix": self.curriculum.mix,
            "episodes": [[each.tier, each.seed] for each in rollouts[::size]],
            "tiers": tiers,
        }
        if variations := by_variation(rollouts, self._mix, measure):
            self._line["variations"] = variations
        self.curriculum.count_groups(tiers | variations)
        if self.rival_counts:
            self._line["rival"] = dict(self.rival_counts)
            self.rival_counts.clear()
        if rollouts:
            sample = min(rollouts, key=lambda each: each.reward) if state.global_step % 2 else rollouts[0]
            fields = ("tier", "seed", "reward", "instruction", "completion")
            self._line["sample"] = {name: getattr(sample, name) for name in fields}
            self._warn_of_zero_variance(rollouts, any(each["mixed_groups"] for each in tiers.values()), state)
        if reason := self.curriculum.step((each.tier, each.reward == 1) for each in rollouts):
            mix = ", ".join(self.curriculum.mix)
            self._logger.note(f"Step {state.global_step}: to stage {self.curriculum.state.stage} ({mix}), as {reason}.")

        if state.global_step == self._recipe.expert_steps and args.should_save:
            save_adapter(model, self._chat, self._run.corrected)
        control.should_evaluate |= state.global_step == state.max_steps and args.eval_strategy != "no"
        if control.should_save and args.should_save:
            # Ahead of Trainer's own files, so that a checkpoint is whole before an older one is deleted.
            folder = self._run.folder / f"checkpoint-{state.global_step}"
            save_chat(self._chat, folder)
            write_state(self.curriculum.state, folder / CURRICULUM_STATE)

    def _warn_of_zero_variance(self, rollouts: list[RolloutStats], mixed: bool, state: Any) -> None:
        has_lessons = self._recipe.forks or self._recipe.expert or state.global_step <= self._recipe.expert_steps
        self._unmixed = [] if mixed or has_lessons else [*self._unmixed, rollouts]
        if len(self._unmixed) == PATIENCE:
            cause = why_zero_variance([each for step in self._unmixed for each in step])
            self._logger.note(
                f"Warning: every group has had zero variance for {PATIENCE} steps, so nothing is learnt. {cause}"
            )
            self._unmixed = []

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any], **_: Any) -> None:
        if self._line:
            self._logger.step(self._line | {"trl": logs})
            self._line = None

    def on_evaluate(self, args: Any, state: Any, control: Any, model: Any, **_: Any) -> None:
        # With several processes, the last batch is filled up with repeats.
        rollouts, self._rollouts = list({(each.tier, each.seed): each for each in self._rollouts}.values()), []
        tiers = by_task(rollouts, rollout_metrics)
        line = {"step": state.global_step, "validation": tiers, "reward": fmean(t["reward"] for t in tiers.values())}
        if variations := by_variation(rollouts, self._mix, rollout_metrics):
            line["variations"] = variations
        self._logger.validation(line)
        with gathered(model):
            if args.should_save:
                save_if_best(self._run, model, self._chat, line)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._logger.close()
        if args.should_save:
            drop_previous_best(self._run)
