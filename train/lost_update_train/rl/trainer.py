"""The GRPOTrainer subclass. Every use of TRL's private methods is here, and a test pins their source."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from random import Random
from typing import Any

import torch
from accelerate.utils import gather_object
from torch import Tensor
from transformers import PrinterCallback, ProgressCallback
from transformers.integrations import WandbCallback
from trl import GRPOTrainer
from trl.trainer.utils import pad, split_tensor_dict

from lost_update_env import ToolSet
from lost_update_env.errors import BadInput
from lost_update_runtime.chat import Chat
from lost_update_runtime.loop import Room, play
from lost_update_runtime.rollout import Rollout
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.turns import InRounds, Sample, TurnEnd, TurnWriter

from ..lora import fast_passes
from ..regulariser import KlRegulariser, Regularised
from ..run.logger import PublicWandbCallback
from ..settings.fallbacks import allowed_speed, samples_plainly
from ..settings.recipe import SignalSettings, SpeedSettings
from .colocated import ColocatedVllm
from .corrections import corrections
from .forks import search
from .groups import DatasetRow, RolloutStats, describe_rollout
from .lessons import Lesson, as_inputs
from .returns import Play, returns
from .rollouts import WithOtherProcesses, candidates, for_trl, game, start_rollout, turns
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
        costs = [turns] if self.signal.turn_cost or self.signal.most_repeats else []
        rewards = [game, *costs, *([reward_funcs] if callable(reward_funcs) else reward_funcs)]
        with colocated.starting() if colocated else nullcontext():
            super().__init__(model, rewards, args, **kwargs)
        for printer in (ProgressCallback, PrinterCallback):  # they print some forty figures at every step
            self.remove_callback(printer)
        if self.pop_callback(WandbCallback):
            self.add_callback(PublicWandbCallback)
        self.regulariser, self.speed = regulariser, allowed_speed(speed or SpeedSettings(), self)
        if self.signal.has_lessons and not self.speed.sparse_logits:
            raise BadInput("forks and the expert need `sparse_logits`, which this run cannot have: set them to 0")
        self._lessons: list[list[Lesson]] = []
        """Of the latest rollouts, by rollout. The micro-batches of those take turns with them."""
        self._as_sampled: list[list[float]] | None = None
        self._in_order: dict[str, Any] | None = None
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
        everyones, plays = zip(*gather_object([(describe_rollout(r), Play.of(r)) for r in self.rollouts]), strict=True)
        size = self.num_generations if self.model.training else 1
        groups = [plays[at : at + size] for at in range(0, len(plays), size)]
        first = self.accelerator.process_index * len(self.rollouts)
        if self.model.training:
            self._lessons = [[each] for each in self._forked(groups, first, seed)] + self._corrected()
            if self.sampler:
                self.sampler.reset_cache()
        self._on_rollouts(list(everyones))
        paid = [each for group in groups for each in returns(group, self.signal.turn_cost)]
        costs = [paid[at] - plays[at].score for at in range(first, first + len(self.rollouts))]
        played = for_trl(self.rollouts) | {"spare_turns": costs}
        reused = self.args.gradient_accumulation_steps % self._batches_a_generation
        self._as_sampled = played["logprobs"] if self.sampler and self.model.training and reused else None
        return played

    @property
    def _batches_a_generation(self) -> int:
        return int(self.args.steps_per_generation * self.num_iterations)

    @property
    def _only_corrects(self) -> bool:
        return bool(self.state.global_step < self.signal.expert_steps)

    def _forked(self, groups: list[tuple[Play, ...]], first: int, seed: int) -> list[Lesson]:
        """Of each group whose scores are all equal, the process that has its first rollout forks its shortest."""
        if not self.signal.forks or self._only_corrects:
            return []

        def play_all(branches: list[Rollout]) -> object:
            return list(play(branches, self._chat, self.writer, self._room, len(branches) + 1, seed))

        size = self.num_generations
        starts = [at for at in range(len(self.rollouts)) if (first + at) % size == 0]
        alike = [at for at in starts if len({each.score for each in groups[(first + at) // size]}) == 1]
        chosen = [min(self.rollouts[at : at + size], key=lambda each: len(each.tokens.turns)) for at in alike]
        dice = Random(f"{seed} {first}")
        found = search(chosen, self._chat, play_all, self.signal.forks, self.signal.turn_cost, dice)
        lessons = [each for some in found for each in some]
        counts = {f"forks/{kind}": len(some) for kind, some in found._asdict().items()}
        self._log_sums(counts | {"signal/forks": sum(each.weight for each in lessons)})
        return dice.sample(lessons, len(lessons))

    def _corrected(self) -> list[list[Lesson]]:
        if not (weight := self.signal.expert or float(self._only_corrects)):
            return []
        found = corrections(self.rollouts, self._chat, weight)
        self._log_sums({"signal/expert": weight * len(found)})
        return found

    def _log_sums(self, counts: dict[str, float]) -> None:
        """Over all processes."""
        everyones = gather_object([counts])
        for name in counts:
            self._metrics["train"][name].append(sum(each[name] for each in everyones))

    def _learn(self, lessons: list[Lesson], tokens: Tensor) -> None:
        """Outside DDP, so processes may differ in their lessons. The batch's last backward pass averages these too."""
        inputs = as_inputs(lessons, self.accelerator.device)
        batch, inner = Batch(inputs, self.speed), self.model.get_base_model()
        tokens = tokens.clamp(min=1) / self.accelerator.num_processes
        tokens = tokens * self.current_gradient_accumulation_steps / self.args.steps_per_generation
        for rows in batch.chunks:
            with self._fast_passes():
                with self.accelerator.autocast():
                    logps, _ = batch.score(self.model, inner, rows, self.temperature)
                self.accelerator.backward(-(inputs["advantages"] @ logps.sum(1)) / tokens)

    def _fast_passes(self) -> AbstractContextManager[None]:
        return fast_passes(self.model, self.speed.pack_update, self.accelerator.native_amp)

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
            rollout.stops_with_episode = self.speed.stop_at_submit or self.signal.has_lessons
            rollout.most_repeats = self.signal.most_repeats if self.model.training else None
        prompts = ({"prompt": rollout.env.episode.instruction} for rollout in self.rollouts)
        batch = dict(super()._generate_and_score_completions(list(map(dict.__or__, rows, prompts))))
        if self.model.training:
            if self._only_corrects:
                batch["advantages"].zero_()
            self._log_sums({"signal/groups": batch["advantages"].abs().sum().item()})
            self._in_order = batch if self.args.steps_per_generation > self.args.gradient_accumulation_steps else None
        return batch

    def _prepare_inputs(self, batch: Any) -> Any:
        """TRL deals rollouts out to the steps of a generation at random. Here a group stays in one step.

        It then shares its prefix, and the tokens on which its rollouts agree cancel out.
        """
        inputs = super()._prepare_inputs(batch)
        if in_order := self._in_order:
            self._buffered_inputs, self._in_order = split_tensor_dict(in_order, self.args.steps_per_generation), None
            return self._buffered_inputs[self._step % self.args.steps_per_generation]
        return inputs

    def _generate(self, prompts: list[str]) -> tuple[Any, ...]:
        """A `rollout_func` has no way to return vLLM's `sampling_mask`."""
        *first, _, extra_fields, images = super()._generate(prompts)
        return *first, candidates(self.rollouts), extra_fields, images

    def _get_per_token_logps_and_entropies(self, *args: Any, **kwargs: Any) -> Any:
        """TRL would score all rollouts once more for their old log-probabilities, which the sampler has already.

        In validation it would also score them under the reference model, though no loss is computed there.
        """
        if sampled := self._as_sampled:
            self._as_sampled = None
            old = pad(list(map(torch.tensor, sampled)), 0.0, pad_to_multiple_of=self.pad_to_multiple_of)
            return old.to(self.accelerator.device), None, None
        if self._scored is not None:
            return *self._scored, None
        return super()._get_per_token_logps_and_entropies(*args, **kwargs) if self.model.training else (None,) * 3

    def compute_loss(self, model: Any, inputs: dict[str, Any], **_: Any) -> Tensor:
        """Run the forward and backward passes chunk by chunk. The loss that comes back is only for the log."""
        if self.sampler:
            self.sampler.reset_cache()  # what validation cached dies with this update
        parts = self.args.steps_per_generation
        if lessons := [each for some in self._lessons[self._step % parts :: parts] for each in some]:
            self._learn(lessons, inputs["num_items_in_batch"])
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
        same_weights = self._step % self._batches_a_generation < self.args.gradient_accumulation_steps
        if same_weights and not self.use_vllm and "sampling_per_token_logps" in scored:
            self._log_sampler_gap(scored, totals[0])
        return loss.requires_grad_()

    def _log_sampler_gap(self, scored: dict[str, Any], logps: Tensor) -> None:
        """Under the names that TRL gives to the same gap for vLLM."""
        read = (scored["completion_mask"] * scored.get("tool_mask", 1)).bool()
        own = (logps - scored["sampling_per_token_logps"])[read].abs()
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
