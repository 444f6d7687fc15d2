"""Measure how much of a young adapter's change survives a merge into half precision, on SmolLM2's real weights.

Each adapter is trained here in float32, with a recipe's rank, alpha, rate and schedule. GRPO would take an hour, so a
step is AdamW on the likelihood of the start of one of the oracle's writes, with no prompt. The last row is real GRPO:
the change between two shipped adapters.

With d the exact change and e the change that is seen, the share kept is e.d / d.d. It is lower for the weights than for
the layers' outputs, and noisy for the log-probabilities of held-out tokens.
"""

import argparse
import copy
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor
from transformers import get_scheduler, set_seed

from lost_update_env import BASELINES, SPLITS, SharedDocument
from lost_update_env.errors import reported
from lost_update_env.terminal import quiet_libraries, say
from lost_update_eval.report.tables import Table, as_markdown
from lost_update_runtime.chat import Chat
from lost_update_runtime.models import load_base, load_chat, load_model
from lost_update_runtime.tree.lora import inference_copy
from lost_update_runtime.weights import Weights, find_weights

HALF_DTYPES = {"bfloat16": torch.bfloat16, "float16": torch.float16}
TURN_TOKENS, HELD_OUT_TURNS = 64, 4


class Training(NamedTuple):
    name: str
    lora: tuple[int, int] | None
    """The rank and alpha of a new adapter. With None, training goes on in the starting one."""
    learning_rate: float
    schedule: str
    warmup_steps: int
    measured_steps: tuple[int, ...]


TRAININGS = (
    Training("New, r = alpha = 32, 1e-5", (32, 32), 1e-5, "constant_with_warmup", 5, (10, 25)),
    Training("New, r = alpha = 32, 2e-5", (32, 32), 2e-5, "constant_with_warmup", 5, (2, 5, 10, 25)),
    Training("New, r = 32, alpha = 128, 5e-5", (32, 128), 5e-5, "constant_with_warmup", 5, (5, 10)),
    Training("warm-start, r = 16, alpha = 32, 1.5e-4", None, 1.5e-4, "linear", 2, (2, 16)),
)


def oracle_turns(chat: Chat, split: str) -> Iterator[list[int]]:
    """The start of the longest turn of each episode."""
    env = SharedDocument(size="small")
    for seed in SPLITS[split]:
        env.reset(seed)
        ids, turns = chat.transcript(BASELINES["oracle"], env)
        longest = max(turns, key=len)
        if len(longest) >= TURN_TOKENS:
            yield ids[longest.start : longest.start + TURN_TOKENS]


def log_probabilities(model: Any, ids: Tensor) -> Tensor:
    logits = model(input_ids=ids, use_cache=False).logits[:, :-1].float()
    return -torch.nn.functional.cross_entropy(logits.flatten(0, 1), ids[:, 1:].flatten(), reduction="none")


def merged_weights(model: Any) -> dict[str, Tensor]:
    """W + (alpha / r) B A for each adapted layer, in float32, under the base model's names."""
    return {
        f"{name}.weight": layer.base_layer.weight + layer.get_delta_weight("default")
        for name, layer in model.get_base_model().named_modules()
        if isinstance(layer, LoraLinear)
    }


def kept(changes: Iterable[tuple[Tensor, Tensor]]) -> float:
    """From pairs of an exact change d and the change e that is seen in its place: e.d / d.d."""
    sums = torch.stack([torch.stack([(seen * exact).sum(), exact.square().sum()]) for exact, seen in changes]).sum(0)
    return float(sums[0] / sums[1])


def kept_with_error(exact: Tensor, seen: Tensor) -> str:
    """`kept` is the slope of a regression through zero. This adds its standard error, with tokens as independent."""
    slope = kept([(exact, seen)])
    return f"{slope:.0%} ± {((seen - slope * exact) * exact).norm() / exact.square().sum():.0%}"


class Outcome(NamedTuple):
    """What a model makes of the held-out tokens."""

    logps: Tensor
    layer_outputs: Tensor
    """Of some adapted layers, each on the inputs that it has in the base model."""


class Snapshot(NamedTuple):
    weights: dict[str, Tensor]
    merged: dict[str, Outcome]
    """With the merged weights rounded to each dtype. The arithmetic is float32."""
    apart: dict[str, Outcome]
    """With the base weights and the arithmetic in half precision."""


class Probe:
    """Takes snapshots of adapters on one base model."""

    @torch.no_grad()
    def __init__(self, base: str, chat: Chat) -> None:
        self._base = load_base(Weights(base), torch.float32)
        self._ids = torch.tensor(list(islice(oracle_turns(chat, "validation"), HELD_OUT_TURNS)))
        self._inputs: dict[str, Tensor] = {}

        def record(name: str, layer: Any, arguments: tuple[Tensor]) -> None:
            self._inputs.setdefault(name, arguments[0].bfloat16())

        for name, layer in self._base.named_modules():
            if name.endswith("_proj") and int(name.split(".")[2]) % 10 == 5:
                layer.register_forward_pre_hook(partial(record, name))
        self._base(self._ids)

    def _outcome(self, model: Any) -> Outcome:
        outputs = [model.get_submodule(name)(inputs.to(model.dtype)).flatten() for name, inputs in self._inputs.items()]
        return Outcome(log_probabilities(model, self._ids), torch.cat(outputs).float())

    @torch.no_grad()
    def __call__(self, model: Any) -> Snapshot:
        snapshot = Snapshot(merged_weights(model), {}, {})
        for label, dtype in ({"exact": torch.float32} | HALF_DTYPES).items():
            for name, weight in snapshot.weights.items():
                self._base.get_parameter(name).copy_(weight.to(dtype))
            snapshot.merged[label] = self._outcome(self._base)
        for label, dtype in HALF_DTYPES.items():
            half = copy.deepcopy(model.get_base_model())
            for name, parameter in half.named_parameters():
                parameter.data = parameter.data.to(torch.float32 if "lora_" in name else dtype)
            snapshot.apart[f"PEFT, {label}"] = self._outcome(half)
            if dtype == torch.bfloat16:
                ours = inference_copy(half, merge_adapter=True)
                ours.config._attn_implementation = "sdpa"
                snapshot.apart[f"The sampler, {label}"] = self._outcome(ours)
        return snapshot


def compare(before: Snapshot, after: Snapshot) -> tuple[dict[str, str], dict[str, str]]:
    """The cells of the table of merges, and those of the table of adapters that are kept apart."""

    def change(old: Outcome, new: Outcome) -> Outcome:
        return Outcome(new.logps - old.logps, new.layer_outputs - old.layer_outputs)

    exact = change(before.merged["exact"], after.merged["exact"])
    merged, apart = {"Mean change in log p": f"{exact.logps.abs().mean():.2g}"}, {}
    for label, dtype in HALF_DTYPES.items():
        pairs = zip(before.weights.values(), after.weights.values(), strict=True)
        weights = kept((new - old, new.to(dtype).float() - old.to(dtype).float()) for old, new in pairs)
        seen = change(before.merged[label], after.merged[label])
        merged[f"{label}: weights"] = f"{weights:.0%}"
        merged[f"{label}: outputs"] = f"{kept([(exact.layer_outputs, seen.layer_outputs)]):.0%}"
        merged[f"{label}: log p"] = f"{kept([(exact.logps, seen.logps)]):.0%}"
    for label in after.apart:
        seen = change(before.apart[label], after.apart[label])
        apart[f"{label}: outputs"] = f"{kept([(exact.layer_outputs, seen.layer_outputs)]):.0%}"
        apart[f"{label}: log p"] = kept_with_error(exact.logps, seen.logps)
    return merged, apart


class Row(NamedTuple):
    adapter: str
    step: int
    cells: tuple[dict[str, str], dict[str, str]]


def train(training: Training, start: Weights, chat: Chat, probe: Probe) -> Iterator[Row]:
    set_seed(0)
    if training.lora:
        rank, alpha = training.lora
        lora = LoraConfig(r=rank, lora_alpha=alpha, target_modules="all-linear", task_type="CAUSAL_LM")
        model = get_peft_model(load_base(start, torch.float32), lora)
    else:
        model = load_model(start, torch.float32, trainable=True)
    trained, last = [each for each in model.parameters() if each.requires_grad], training.measured_steps[-1]
    optimizer = torch.optim.AdamW(trained, training.learning_rate, weight_decay=0)
    schedule = get_scheduler(training.schedule, optimizer, training.warmup_steps, last)
    before = probe(model)
    for step, ids in enumerate(islice(oracle_turns(chat, "train"), last), 1):
        (-log_probabilities(model, torch.tensor([ids])).mean()).backward()
        torch.nn.utils.clip_grad_norm_(trained, 1.0)
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        if step in training.measured_steps:
            say(f"{training.name}: step {step}")
            yield Row(training.name, step, compare(before, probe(model)))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    quiet_libraries()
    with reported():
        start, end = find_weights("warm-start"), find_weights("reference")
        chat = load_chat(start)
        probe = Probe(start.base, chat)
        rows = [row for training in TRAININGS for row in train(training, start, chat, probe)]
        shipped = [probe(load_model(weights, torch.float32)) for weights in (start, end)]
    rows.append(Row("warm-start to reference, by GRPO", 40, compare(*shipped)))
    for table in range(2):
        cells = [[row.adapter, str(row.step), *row.cells[table].values()] for row in rows]
        print(as_markdown(Table("", ["Adapter", "Step", *rows[0].cells[table]], cells)), end="\n\n")


if __name__ == "__main__":
    main()
