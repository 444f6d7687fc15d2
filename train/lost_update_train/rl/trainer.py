"""The GRPOTrainer subclass. Every use of TRL's private methods is here, and a test pins their source."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import partial
from random import Random
from typing import Any

import torch
from accelerate.utils import gather_object
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from transformers import PrinterCallback, ProgressCallback
from transformers.integrations import WandbCallback
from trl import GRPOTrainer

from lost_update_env import ToolSet
from lost_update_env.errors import BadInput
from lost_update_runtime.chat import Chat
from lost_update_runtime.loop import Room, play
from lost_update_runtime.rollout import Rollout
from lost_update_runtime.tree.attention import tree_attention
from lost_update_runtime.tree.lora import lean_lora
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.turns import InRounds, Sample, TurnEnd, TurnWriter

from ..regulariser import KlRegulariser, Regularised
from ..run.logger import PublicWandbCallback
from ..settings.fallbacks import allowed_speed, samples_plainly
from ..settings.recipe import SignalSettings, SpeedSettings
from .colocated import ColocatedVllm
from .forks import Credit, as_inputs, forks_of
from .groups import DatasetRow, RolloutStats, describe_rollout
from .rollouts import WithOtherProcesses, candidates, for_trl, game, start_rollout, training_return, turn_costs
from .update import Batch

Rows = Callable[[list[DatasetRow]], list[DatasetRow]]


class LostUpdateTrainer(Regularised, GRPOTrainer):  # type: ignore[misc]
    """GRPOTrainer on the project's own loop, with a faster update. Advantages, loss, logs and checkpoints are TRL's.

    `environment_factory` is called for each rollout, with its row's `tier` and `options`, so tools may differ by row.
    `choose_episodes` fills in a batch's rows just before they are played. In training, `choose_rivals` then sees them.
    `on_rollouts` gets the rollouts of all processes.
    """

    _metrics: dict[str, Any]

    def __init__(
        self,
        model: Any,
        *,
        args: Any,
        processing_class: Any,
        environment_factory: Callable[..., ToolSet],
        reward_funcs: Any = (),
        speed: SpeedSettings | None = None,
        signal: SignalSettings | None = None,
        regulariser: KlRegulariser | None = None,
        choose_episodes: Rows = list,
        choose_rivals: Rows = list,
        on_rollouts: Callable[[list[RolloutStats]], None] = lambda rollouts: None,
        **kwargs: Any,
    ) -> None:
        self._chat = Chat(processing_class, (args.chat_template_kwargs or {}).get("enable_thinking", False))
        # TRL would add the template's end of a turn only for a dataset of conversations.
        model.generation_config.eos_token_id = self._chat.stop_ids(model.generation_config)
        kwargs |= {"processing_class": processing_class, "rollout_func": lambda _, trainer: trainer.play()}
        colocated = ColocatedVllm(model, args) if args.use_vllm and args.vllm_mode == "colocate" else None
        self.signal = signal or SignalSettings()
        costs = [turn_costs(self.signal.turn_cost)] if self.signal.turn_cost else []
        rewards = [game, *costs, *([reward_funcs] if callable(reward_funcs) else reward_funcs)]
        with colocated.starting() if colocated else nullcontext():
            super().__init__(model, rewards, args, **kwargs)
        for printer in (ProgressCallback, PrinterCallback):  # they print some forty figures at every step
            self.remove_callback(printer)
        if self.pop_callback(WandbCallback):
            self.add_callback(PublicWandbCallback)
        self.regulariser, self.speed = regulariser, allowed_speed(speed or SpeedSettings(), self)
        if self.signal.forks and not self.speed.sparse_logits:
            raise BadInput("forks need `sparse_logits`, which this run cannot have: pass --forks 0")
        self._credits: list[Credit] = []
        self.rollouts: list[Rollout] = []
        """This process's, of the latest batch."""
        self.choose_episodes = choose_episodes
        self._factory, self._choose_rivals, self._on_rollouts = environment_factory, choose_rivals, on_rollouts
        self._scored: tuple[Tensor, Tensor] | None = None
        given = args.generation_kwargs or {}
        longest = given.get("max_tokens" if args.use_vllm else "max_new_tokens") or self.max_completion_length
        turn = TurnEnd(self.eos_token_ids, longest)
        context = (colocated and args.vllm_max_model_length) or model.config.get_text_config().max_position_embeddings
        self._room = Room(turn, context, self.max_completion_length)
        self.sampler: Sampler | None = None
        self.writer = self._make_writer(colocated)

    def _make_writer(self, colocated: ColocatedVllm | None) -> TurnWriter:
        args, speed, turn = self.args, self.speed, self._room.turn
        if speed.prefix_cache or speed.draft_tokens or speed.merge_adapter:
            speedups = {name: getattr(speed, name) for name in ("prefix_cache", "draft_tokens", "merge_adapter")}
            self.sampler = Sampler(self.model, *turn, self.temperature, **speedups)
            return self.sampler
        own_engine = colocated and colocated.attach(self.vllm_generation, turn)
        if args.use_vllm and not (own_engine and args.vllm_tensor_parallel_size == 1):
            return WithOtherProcesses(self._stock_turns, idle=[])
        if own_engine and samples_plainly(args) and not args.vllm_enable_sleep_mode:
            return own_engine
        if self.is_deepspeed_enabled and not args.use_vllm:  # each call gathers the weights
            return WithOtherProcesses(self._stock_turns, idle=[turn.stop_ids])
        return InRounds(self._stock_turns)

    def _stock_turns(self, prompts: list[list[int]], seeds: list[int]) -> list[Sample]:
        tokens, *more = self._generate_single_turn(prompts, None, 1)
        return list(map(Sample, tokens, *(each or [None] * len(tokens) for each in more)))

    def play(self) -> dict[str, Any]:
        """The `rollout_func`."""
        seed = int(torch.randint(2**62, ()))  # from torch's generator, which a checkpoint saves
        for rollout in play(self.rollouts, self._chat, self.writer, self._room, len(self.rollouts), seed):
            if not rollout.tokens.turns:
                raise BadInput(
                    f"a prompt of {len(rollout.tokens.ids):,} tokens fills the context: raise vllm_max_model_length, "
                    "or take a model with a longer one"
                )
        everyones = gather_object(list(map(describe_rollout, self.rollouts)))
        if self.signal.forks and self.model.training:
            self._credits = self._forked([each.reward for each in everyones], seed)
        if self.sampler and self.model.training:
            self.sampler.reset_cache()
        self._on_rollouts(everyones)
        return for_trl(self.rollouts)

    def _forked(self, scores: list[float], seed: int) -> list[Credit]:
        """Of each group whose scores are all equal, the process that has its first rollout forks its shortest."""
        size, first = self.num_generations, self.accelerator.process_index * len(self.rollouts)
        starts = [at for at in range(len(self.rollouts)) if (first + at) % size == 0]
        alike = [at for at in starts if len(set(scores[first + at : first + at + size])) == 1]
        chosen = [min(self.rollouts[at : at + size], key=lambda each: len(each.tokens.turns)) for at in alike]
        forks = forks_of(chosen, self._chat, self.signal.forks, Random(f"{seed} {first}"))
        branches = [branch for fork in forks for branch in fork.branches]
        list(play(branches, self._chat, self.writer, self._room, len(branches) + 1, seed))
        credits = [fork.credits(partial(training_return, turn_cost=self.signal.turn_cost)) for fork in forks]
        found = sum(
            bool(some) and some[-1].rollout is not fork.rollout for fork, some in zip(forks, credits, strict=True)
        )
        terms = [term for some in credits for term in some]
        counts = {
            "forks/made": len(forks),
            "forks/found_better": found,
            "signal/forks": sum(abs(t.advantage) for t in terms),
        }
        for name, values in zip(counts, zip(*gather_object([list(counts.values())]), strict=True), strict=True):
            self._metrics["train"][name].append(sum(values))
        return terms

    def _learn_from_forks(self, tokens: Tensor) -> None:
        """Outside DDP, so processes may differ in their forks. The batch's last backward pass averages these too."""
        credits, self._credits = self._credits, []
        inputs = as_inputs(credits, self.accelerator.device)
        batch, inner = Batch(inputs, self.speed), self.model.get_base_model()
        tokens = tokens.clamp(min=1) / self.accelerator.num_processes
        tokens = tokens * self.current_gradient_accumulation_steps / self.args.steps_per_generation
        for rows in batch.chunks:
            with self._fast_passes():
                with self.accelerator.autocast():
                    logps, _ = batch.score(self.model, inner, rows, self.temperature)
                self.accelerator.backward(-(inputs["advantages"] @ logps.sum(1)) / tokens)

    @contextmanager
    def _fast_passes(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.speed.pack_update:
                stack.enter_context(tree_attention(self.model.config))
                stack.enter_context(lean_lora(self.model))
            stack.enter_context(disable_input_dtype_casting(self.model, active=self.accelerator.native_amp))
            yield

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """`lost-update publish` writes the card, from an evaluation."""

    def prediction_step(
        self, model: Any, inputs: list[DatasetRow], *args: Any, **kwargs: Any
    ) -> tuple[None, None, None]:
        """Validation needs the rollouts, and no loss."""
        self._prepare_inputs(inputs)
        return None, None, None

    def _generate_and_score_completions(self, inputs: list[DatasetRow]) -> dict[str, Any]:
        """A `rollout_func` is not given the rows. A plain prompt keeps TRL from parsing a rollout as one turn."""
        rows = self.choose_episodes(inputs)
        rows = self._choose_rivals(rows) if self.model.training else rows
        first = self.accelerator.process_index * len(rows)
        self.rollouts = [start_rollout(row, first + number, self._factory) for number, row in enumerate(rows)]
        for rollout in self.rollouts:
            rollout.stops_with_episode = self.speed.stop_at_submit
            rollout.most_repeats = self.signal.most_repeats if self.model.training else None
        prompts = ({"prompt": rollout.env.episode.instruction} for rollout in self.rollouts)
        batch = dict(super()._generate_and_score_completions(list(map(dict.__or__, rows, prompts))))
        if self.signal.forks and self.model.training:
            self._metrics["train"]["signal/groups"].append(
                self.accelerator.gather(batch["advantages"]).abs().sum().item()
            )
        return batch

    def _generate(self, prompts: list[str]) -> tuple[Any, ...]:
        """A `rollout_func` has no way to return vLLM's `sampling_mask`."""
        *first, _, extra_fields, images = super()._generate(prompts)
        return *first, candidates(self.rollouts), extra_fields, images

    def _get_per_token_logps_and_entropies(self, *args: Any, **kwargs: Any) -> Any:
        if self._scored is None:
            return super()._get_per_token_logps_and_entropies(*args, **kwargs)
        return *self._scored, None

    def compute_loss(self, model: Any, inputs: dict[str, Any], **_: Any) -> Tensor:
        """Run the forward and backward passes chunk by chunk. The loss that comes back is only for the log."""
        if self.sampler:
            self.sampler.reset_cache()  # what validation cached dies with this update
        if self._credits:
            self._learn_from_forks(inputs["num_items_in_batch"])
        speed = self.speed
        if not (speed.pack_update or speed.sparse_logits or speed.skip_tied or speed.token_budget):
            return super().compute_loss(model, inputs)  # type: ignore[no-any-return]

        # TRL averages vLLM's `sampling/` metrics over processes, and one that scored nothing would count as 0.
        batch = Batch(inputs, speed, at_least_one=self.use_vllm)
        # The loss and the gradient sync both talk to the other processes, so all must run as many chunks.
        rounds = max(1, *gather_object([len(batch.chunks)]))
        chunks: list[list[int]] = [[] for _ in range(rounds - len(batch.chunks))] + batch.chunks
        inner = self.model.get_base_model()
        totals = torch.zeros(2, *inputs["completion_ids"].shape, device=self.accelerator.device)
        loss = totals.new_zeros(())
        metrics, self._metrics = self._metrics, {"train": defaultdict(list)}
        for number, rows in enumerate(chunks, 1):
            with self._fast_passes(), self.accelerator.no_sync(model) if number < rounds else nullcontext():
                with self.accelerator.autocast():
                    logps, entropies = batch.score(model, inner, rows, self.temperature)
                part = self._loss_of(model, batch.only(rows), logps, entropies)
                self.accelerator.backward(part)
            loss += part.detach()
            totals += torch.stack([logps, entropies]).detach()
        self._metrics = metrics

        # Once more, for TRL's metrics over all the rollouts that were scored.
        scored = batch.only([row for rows in chunks for row in rows], hide_others=True)
        self._loss_of(model, scored, *totals)
        if not any(gather_object([bool(batch.chunks)])):
            metrics["train"]["entropy"][-1] = torch.nan  # not measured, which is not the same as 0
        if not self.use_vllm and "sampling_per_token_logps" in scored:
            self._log_sampler_gap(scored, totals[0])
        return loss.requires_grad_()

    def _log_sampler_gap(self, scored: dict[str, Any], logps: Tensor) -> None:
        """Under the names that TRL gives to the same gap for vLLM."""
        read = (scored["completion_mask"] * scored.get("tool_mask", 1)).bool()
        own = (scored.get("old_per_token_logps", logps) - scored["sampling_per_token_logps"])[read].abs()
        gaps = gather_object(own.tolist()) or [torch.nan]
        self._metrics["train"]["sampling/sampling_logp_difference/mean"].append(sum(gaps) / len(gaps))
        self._metrics["train"]["sampling/sampling_logp_difference/max"].append(max(gaps))

    def _loss_of(self, model: Any, inputs: dict[str, Any], logps: Tensor, entropies: Tensor) -> Tensor:
        """TRL's own loss, on log-probabilities that are already computed."""
        self._scored = logps, entropies
        try:
            return super().compute_loss(model, inputs)  # type: ignore[no-any-return]
        finally:
            self._scored = None
