"""The GRPOTrainer subclass. Every use of TRL's private methods is here, and a test pins their source."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from typing import Any

import torch
from accelerate.utils import gather_object
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from trl import GRPOTrainer

from lost_update_env import SharedDocument, ToolSet, opening_messages
from lost_update_eval.messages import Message, ends_episode, tool_schemas
from lost_update_eval.runtime.chat import GuardedParser
from lost_update_eval.runtime.tree.attention import tree_attention
from lost_update_eval.runtime.tree.lora import lean_lora
from lost_update_eval.runtime.tree.sampler import Sampler

from ..anchor import Anchor, Anchored
from ..settings.fallbacks import allowed_speed
from ..settings.recipe import SpeedSettings
from .colocated import ColocatedVllm
from .groups import DatasetRow, RolloutStats, describe_rollout
from .update import Batch


class _Unscored(SharedDocument):
    """A placeholder for TRL's constructor: each batch brings its own environments.

    It has no `get_reward`, since TRL would call that only for rollouts of this very class.
    """

    get_reward = None  # type: ignore[assignment]


def game(environments: list[ToolSet], **_: Any) -> list[float]:
    """The reward function. TRL names the reward in its logs after it."""
    return [env.get_reward() for env in environments]


class LostUpdateTrainer(Anchored, GRPOTrainer):  # type: ignore[misc]
    """GRPOTrainer with faster rollouts and updates. TRL still runs the tool loop, advantages, loss and logs.

    `start_episode` takes a row's tier and seed. It stands in for `environment_factory`, whose tools are fixed.
    `choose_episode` fills in a training row just before it is played, and `prepare_rows` then sees them together.
    `on_rollouts` gets the rollouts of all processes.
    """

    _metrics: dict[str, Any]

    def __init__(
        self,
        *args: Any,
        speed: SpeedSettings | None = None,
        anchor: Anchor | None = None,
        start_episode: Callable[[str, int], ToolSet] | None = None,
        choose_episode: Callable[[DatasetRow], DatasetRow] = dict,
        on_rollouts: Callable[[list[RolloutStats]], None] = lambda rollouts: None,
        prepare_rows: Callable[[list[DatasetRow]], list[DatasetRow]] = list,
        colocated: ColocatedVllm | None = None,
        **kwargs: Any,
    ) -> None:
        if start_episode:
            kwargs |= {"environment_factory": {"any": _Unscored}, "reward_funcs": game}
        with colocated.starting() if colocated else nullcontext():
            super().__init__(*args, **kwargs)
        if colocated:
            colocated.attach(self.vllm_generation)
        self._tokenizer: Any = GuardedParser(self._tokenizer)
        self.anchor = anchor
        self._start_episode = start_episode
        self._choose_episode = choose_episode
        self._prepare_rows = prepare_rows
        self._on_rollouts = on_rollouts
        self._scored: tuple[Tensor, Tensor] | None = None
        self._tied = torch.empty(0)
        self.speed = allowed_speed(speed or SpeedSettings(), self)
        self.sampler = None
        if self.speed.prefix_cache or self.speed.draft_tokens or self.speed.merge_adapter:
            self.sampler = Sampler(
                self.model,
                self.eos_token_ids,
                self.generation_config.max_new_tokens,
                self.temperature,
                prefix_cache=self.speed.prefix_cache,
                draft_tokens=self.speed.draft_tokens,
                merge_adapter=self.speed.merge_adapter,
            )

    def create_model_card(self, *args: Any, **kwargs: Any) -> None:
        """`lost-update publish` writes the card, from an evaluation."""

    def prediction_step(
        self, model: Any, inputs: list[DatasetRow], *args: Any, **kwargs: Any
    ) -> tuple[None, None, None]:
        """Validation needs the rollouts, and no loss."""
        self._prepare_inputs(inputs)
        return None, None, None

    def _generate_and_score_completions(self, inputs: list[DatasetRow]) -> dict[str, Any]:
        if self.model.training:
            inputs = self._prepare_rows([self._choose_episode(row) for row in inputs])
        if self._start_episode:
            inputs = self._with_own_tools(inputs, [self._start_episode(row["tier"], row["seed"]) for row in inputs])
        batch: dict[str, Any] = super()._generate_and_score_completions(inputs)
        if self.sampler and self.model.training:
            self.sampler.reset_cache()
        if self.speed.skip_tied:
            # Eight rewards of 0.7 can differ from their own mean by a rounding error.
            batch["advantages"] = batch["advantages"].masked_fill(self._tied, 0)
        return batch

    def _with_own_tools(self, rows: list[DatasetRow], envs: list[ToolSet]) -> list[DatasetRow]:
        """TRL picks a row's environment and tools by name, so for this batch each row gets a name of its own."""
        named = {str(number): env for number, env in enumerate(envs)}
        self.environment_factories = dict.fromkeys(named)
        self._environment_pool = {name: [env] for name, env in named.items()}
        self._env_tools = {name: tool_schemas(env) for name, env in named.items()}
        pairs = zip(rows, named.items(), strict=True)
        return [row | {"environment": name, "prompt": opening_messages(env=env)} for row, (name, env) in pairs]

    def _generate_single_turn(self, prompt_ids: list[list[int]], *args: Any, **kwargs: Any) -> Any:
        if self.sampler is None:
            return super()._generate_single_turn(prompt_ids, *args, **kwargs)
        # From torch's generator, which a checkpoint saves.
        samples = self.sampler.sample(prompt_ids, torch.randint(2**62, (len(prompt_ids),)).tolist())
        return [each.tokens for each in samples], [each.logprobs for each in samples], None

    def _get_tool_suffix_ids(self, tool_messages: list[Message]) -> list[int]:
        if self.speed.stop_at_submit and any(map(ends_episode, tool_messages)):
            return [0] * (self.max_completion_length + 1)  # TRL drops a result that overflows, and ends the rollout
        return list(super()._get_tool_suffix_ids(tool_messages))

    def _calculate_rewards(self, inputs: Any, prompts: Any, completions: Any, completion_ids: Any) -> Tensor:
        rewards: Tensor = super()._calculate_rewards(inputs, prompts, completions, completion_ids)
        own = [
            describe_rollout(env, completion, ids[-1] in self.eos_token_ids)
            for env, completion, ids in zip(self.environments, completions, completion_ids, strict=True)
        ]
        self._on_rollouts(gather_object(own))
        size = self.num_generations if self.model.training else self.num_generations_eval
        # Under `environment_factory` each tool set has a column, which is NaN for the rollouts of the others.
        groups = rewards.nan_to_num(nan=torch.inf).view(-1, size, rewards.shape[1])
        tied = (groups == groups[:, :1]).flatten(1).all(1).repeat_interleave(size)
        self._tied = tied.view(-1, len(own))[self.accelerator.process_index]
        return rewards

    def _get_per_token_logps_and_entropies(self, *args: Any, **kwargs: Any) -> Any:
        if self._scored is None:
            return super()._get_per_token_logps_and_entropies(*args, **kwargs)
        return *self._scored, None

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Tensor:
        """Run the forward and backward passes chunk by chunk. The loss that comes back is only for the log."""
        if self.sampler:
            self.sampler.reset_cache()  # what validation cached dies with this update
        speed = self.speed
        if not (speed.pack_update or speed.sparse_logits or speed.skip_tied or speed.token_budget):
            return super()._compute_loss(model, inputs)  # type: ignore[no-any-return]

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
            with ExitStack() as stack:
                if speed.pack_update:
                    stack.enter_context(tree_attention(self.model.config))
                    stack.enter_context(lean_lora(self.model))
                if number < rounds:
                    stack.enter_context(self.accelerator.no_sync(model))
                stack.enter_context(disable_input_dtype_casting(self.model, active=self.accelerator.native_amp))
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
            return super()._compute_loss(model, inputs)  # type: ignore[no-any-return]
        finally:
            self._scored = None
