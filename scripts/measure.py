"""The single measurements behind bench.py and gpu_check.py."""

import resource
import sys
import tempfile
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean
from typing import Any
from unittest.mock import patch

import torch
from datasets import Dataset
from transformers import TrainerCallback

from lost_update_env import BASELINES, SPLITS, Options, SharedDocument, opening_messages, run_script
from lost_update_env.core.registry import CONTESTED_TIERS
from lost_update_env.errors import BadInput
from lost_update_eval.evaluation import episode_keys
from lost_update_eval.policies.endpoints.policy import endpoint_policy
from lost_update_eval.policies.local import LocalModels
from lost_update_runtime.chat import Chat
from lost_update_runtime.cpu import keep_freed_memory
from lost_update_runtime.models import pick_dtype
from lost_update_runtime.options import ModelOptions
from lost_update_runtime.rollout import Rollout
from lost_update_runtime.turns import Request, Sample, TurnWriter
from lost_update_runtime.weights import find_weights
from lost_update_train.lora import load_policy
from lost_update_train.rl import colocated
from lost_update_train.rl.groups import RolloutStats, group_metrics
from lost_update_train.rl.trainer import LostUpdateTrainer
from lost_update_train.settings.config import load_config
from lost_update_train.settings.plan import make_plan
from lost_update_train.settings.recipe import game_options


@dataclass(frozen=True)
class Job:
    """Some GRPO steps of the CPU recipe, with `overrides`, on fixed episodes and with weights that stay as they are."""

    overrides: dict[str, Any] = field(default_factory=dict)
    steps: int = 1
    groups: int = 2
    group_size: int = 8
    micro_batch: int | None = None
    tiers: Sequence[str] = CONTESTED_TIERS
    scripted: bool = False
    """Scripts take the model's turns, half of them carelessly. Then only the update is worth timing."""

    def having(self, **overrides: Any) -> "Job":
        return replace(self, overrides=self.overrides | overrides)


class ScriptedSampler(TurnWriter):
    """Stands in for a trainer's sampler. Each prompt gets a turn that one of the scripts took after it."""

    def __init__(self, chat: Chat, options: Options, episodes: Sequence[tuple[str, int]], group_size: int) -> None:
        env = SharedDocument(**vars(options))
        self._turns: dict[tuple[int, ...], list[list[int]]] = {}
        for tier, seed in episodes:
            for script in (["oracle", "blind_write", "oracle", "naive_retry"] * group_size)[:group_size]:
                env.reset(seed, tier)
                ids, turns = chat.transcript(BASELINES[script], env)
                for turn in turns:
                    self._turns.setdefault(tuple(ids[: turn.start]), []).append(ids[turn.start : turn.stop])

    def advance(self, requests: Mapping[Hashable, Request]) -> dict[Any, Sample]:
        turns = {key: self._turns[tuple(each.prompt)].pop(0) for key, each in requests.items()}
        return {key: Sample(turn, [0.0] * len(turn)) for key, turn in turns.items()}


def now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()


def peak_gigabytes() -> float:
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


class Stopwatch(TrainerCallback):  # type: ignore[misc]
    """Times the two phases of each step, and counts the tokens that enter the model in them."""

    def __init__(self, group_size: int) -> None:
        self.steps: list[dict[str, float]] = []
        self.gradient = torch.empty(0)
        self._group_size = group_size
        self._start, self._tokens = 0.0, 0

    def count(self, module: Any, arguments: tuple[torch.Tensor, ...]) -> None:
        self._tokens += arguments[0].numel()

    def __deepcopy__(self, memo: object) -> "Stopwatch":
        return self  # the sampler copies the model's modules with their hooks

    def _lap(self, phase: str) -> None:
        self.steps[-1] |= {f"{phase}_seconds": now() - self._start, f"{phase}_tokens": self._tokens}
        self._start, self._tokens = now(), 0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.steps.append({})
        self._start = now()

    def on_rollouts(self, rollouts: list[RolloutStats]) -> None:
        self._lap("rollout")
        self.steps[-1] |= group_metrics(rollouts, self._group_size) | {"reward": fmean(r.reward for r in rollouts)}

    def on_pre_optimizer_step(self, *_: Any, model: Any, **__: Any) -> None:
        self.gradient = torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad])

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self._lap("update")


def run_steps(job: Job, prepare: Callable[[Any], None] = lambda model: None) -> tuple[Any, Stopwatch]:
    rollouts = job.groups * job.group_size
    micro_batch = min(job.micro_batch or rollouts, rollouts)
    seeds = SPLITS["validation"][: job.steps * job.groups]
    episodes = [(job.tiers[number % len(job.tiers)], seed) for number, seed in enumerate(seeds)]
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "output_dir": folder,
            "use_cpu": not torch.cuda.is_available(),
            "card": "none",  # a measurement must keep its own batch
            "max_steps": job.steps,
            "num_generations": job.group_size,
            "per_device_train_batch_size": micro_batch,
            "gradient_accumulation_steps": rollouts // micro_batch,
            "stages": [dict.fromkeys(job.tiers, 1)],
            "learning_rate": 0,
            "validate_every": 0,
            "save_strategy": "no",
            "report_to": "none",
            "disable_tqdm": True,
        }
        plan = make_plan(load_config("cpu", settings | job.overrides))
        keep_freed_memory()
        model, options = load_policy(plan.weights, plan.recipe, 0), game_options(plan.recipe)
        prepare(model)
        watch = Stopwatch(job.group_size)
        model.get_input_embeddings().register_forward_pre_hook(watch.count)
        lengths: list[int] = []

        def transcript_tokens(rollout: list[Rollout], **_: Any) -> list[float]:
            lengths.append(sum(len(each.tokens.ids) for each in rollout))
            return [0.0] * len(rollout)

        trainer = LostUpdateTrainer(
            model,
            reward_funcs=transcript_tokens,
            args=plan.args,
            processing_class=plan.chat.tokenizer,
            environment_factory=partial(SharedDocument, **vars(options)),
            train_dataset=Dataset.from_list(
                [{"prompt": opening_messages(), "tier": t, "seed": s} for t, s in episodes]
            ),
            callbacks=[watch],
            speed=plan.recipe,
            on_rollouts=watch.on_rollouts,
        )
        if job.scripted:
            trainer.writer = ScriptedSampler(plan.chat, options, episodes, job.group_size)
        trainer.train()
    for step, tokens in zip(watch.steps, lengths, strict=True):
        step["transcript_tokens"] = tokens
    return trainer, watch


def time_steps(job: Job) -> dict[str, Any]:
    """Means over the steps, and the steps themselves."""
    trainer, watch = run_steps(job)
    means = {name: fmean(step[name] for step in watch.steps) for name in watch.steps[0]}
    layers = trainer.model.get_base_model().base_model.layers
    return means | {
        "step_seconds": means["rollout_seconds"] + means["update_seconds"],
        "peak_gb": peak_gigabytes(),
        "layer_weights": sum(each.numel() for each in layers.parameters() if not each.requires_grad),
        "steps": watch.steps,
    }


def time_steps_with_vllm(job: Job) -> dict[str, Any]:
    """As TRL itself drives a colocated vLLM: merged weights, and all rollouts a turn at a time."""
    with (
        patch("lost_update_train.settings.plan.check_machine"),  # it refuses vLLM on a CPU, where it is no gain
        patch.object(colocated, "adapter_obstacle", return_value="TRL does so"),
        patch.object(colocated.ColocatedVllm, "attach", return_value=None),
    ):
        timed = time_steps(job.having(use_vllm=True, vllm_importance_sampling_mode="token_truncate"))
    colocated.end_process_groups()
    return timed


def time_evaluation(model: str, options: ModelOptions, seeds: int) -> dict[str, float]:
    """Playing T1 to T3 as `lost-update eval` does, with the loading of the model unless it is served at `base_url`."""
    game = Options("strict", "small")
    if options.base_url:
        policy = endpoint_policy(model, options)
    else:
        policy = LocalModels([weights := find_weights(model)], options, game).policy(model, weights)
    start = now()
    played = list(policy.play(Rollout(key, game) for key in episode_keys("validation", CONTESTED_TIERS, seeds)))
    if faults := [rollout.error for rollout in played if rollout.error]:
        raise BadInput(f"{len(faults)} episodes have no score: {faults[0]}")
    return {
        "seconds": now() - start,
        "episodes": len(played),
        "output_tokens": sum(rollout.output_tokens for rollout in played),
        "reward": fmean(rollout.env.reward for rollout in played),
    }


def oracle_rate(episodes: int) -> float:
    """Episodes a second on T1 to T3, from `reset` to the score. The median of five rounds."""
    env, rates = SharedDocument(rules="strict", size="standard"), []
    for _ in range(5):
        start = time.perf_counter()
        for seed in range(episodes):
            env.reset(seed)
            run_script(BASELINES["oracle"], env)
        rates.append(episodes / (time.perf_counter() - start))
    return sorted(rates)[2]


def matmul_peak(dtype: str) -> float:
    """The best of ten large products, in floating-point operations a second."""
    size, device = (8192, "cuda") if torch.cuda.is_available() else (2048, "cpu")
    matrix = torch.randn(size, size, dtype=pick_dtype(dtype), device=device)
    times = []
    for _ in range(10):
        start = now()
        torch.nn.functional.linear(matrix, matrix)
        times.append(now() - start)
    return 2 * size**3 / min(times)
