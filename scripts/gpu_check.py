"""Check the fast paths against stock on this machine's GPU, and time them. Needs no network.

The model has the shape of Qwen3-0.6B and random weights, so it never calls a tool: scripts take its turns wherever an
update is checked or timed, and its own rollouts are one long turn that no draft can guess.
"""

import argparse
import gc
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import replace
from operator import ne
from pathlib import Path
from typing import Any, NamedTuple

import torch
from peft import LoraConfig, inject_adapter_in_model
from torch import Tensor

from bench import STOCK, Bench
from lost_update_env import BASELINES, SharedDocument
from lost_update_env.terminal import quiet_libraries
from lost_update_eval.report.tables import Table, print_table
from lost_update_runtime.backends import plain_generate
from lost_update_runtime.models import load_base, load_chat
from lost_update_runtime.tree.attention import Kernel, Layout, Segment, default_kernel
from lost_update_runtime.tree.lora import UnmergedLora
from lost_update_runtime.tree.sampler import Sampler
from lost_update_runtime.turns import TurnEnd
from lost_update_runtime.weights import Weights
from measure import Job, run_steps
from random_model import QWEN3_0_6B, TINY, save_random_model
from varlen_reference import reference_varlen_attn

FLOAT32_ERROR = 1e-3
"""The most by which the fast float32 gradient may differ from stock's, as a share of its length."""
BFLOAT16_ERROR_RATIO = 1.5
"""How many times as far from the float32 gradient as stock's bfloat16 gradient the fast one may be."""
LOGIT_SHORTFALL = 0.5
"""In standard deviations of the logits. Rounding only swaps near ties, and a random token falls short by about 3."""


class Check(NamedTuple):
    name: str
    found: float
    allowed: float | None
    """None for a figure that others are judged by."""

    @property
    def passed(self) -> bool:
        return self.allowed is None or self.found <= self.allowed


def in_this_process(function: Callable[..., Any], *arguments: Any) -> Any:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    return function(*arguments)


def misplaced_mask_entries(kernel: Kernel, dtype: torch.dtype, device: torch.device) -> int:
    """How many (query, head, key) differ from a causal mask that is aligned at the bottom right.

    Keys of zero spread attention evenly over what a query sees, and one-hot values then show what that is. The second
    key head's values are negative, which shows the query heads that read it.
    """
    slots = head_dim = 128
    states = torch.zeros(2, 2, slots, head_dim, dtype=dtype, device=device)
    states[1, 0], states[1, 1] = torch.eye(slots), -torch.eye(slots)
    signs, paths = torch.tensor([1, 1, -1, -1]), [range(70), [*range(40), *range(70, 100)], [*range(5), 127]]
    wrong = 0
    for lengths in ((70, 30, 1), (3, 17, 2), (1, 1, 1)):  # flash attention treats a batch of single queries apart
        segments = [Segment(length, path) for length, path in zip(lengths, paths, strict=True)]
        visible = [path[: end + 1] for length, path in segments for end in range(len(path) - length, len(path))]
        mask = torch.tensor([[slot in seen for slot in range(slots)] for seen in visible])
        query = states.new_zeros(len(signs), len(visible), head_dim)
        output = Layout(segments, device, kernel=kernel).attend(query, states, 1.0).cpu()
        wrong += int((output.sign() != mask[:, None] * signs[:, None]).sum())
    return wrong


def mask_checks(device: torch.device) -> list[Check]:
    kernels = [(default_kernel(device, dtype, 128), dtype) for dtype in (torch.float32, torch.bfloat16)]
    found = {f"{kernel} in {dtype}": misplaced_mask_entries(kernel, dtype, device) for kernel, dtype in kernels}
    found["varlen_reference in torch.float32"] = misplaced_mask_entries(reference_varlen_attn, torch.float32, device)
    return [Check(f"misplaced mask entries, {name}", wrong, 0) for name, wrong in found.items()]


@torch.no_grad()
def same_weights_in_any_dtype(model: Any) -> None:
    """Round every weight to bfloat16, so that only the arithmetic differs between dtypes.

    The adapter is drawn anew, since a B of zero would leave A with no gradient to compare.
    """
    generator = torch.Generator().manual_seed(0)
    for name, parameter in model.named_parameters():
        values = 0.01 * torch.randn(parameter.shape, generator=generator) if "lora_" in name else parameter
        parameter.copy_(values.bfloat16())


def gradient_checks(job: Job, half: bool = True) -> list[Check]:
    """Each gradient's distance from stock's in float32, as a share of that one's length."""
    # T0 ties, since every script passes it. The small budget forces several chunks.
    job = replace(job, groups=3, group_size=4, steps=1, tiers=["T0", "T2", "T3"], scripted=True).having(max_grad_norm=0)
    stock, fast = replace(job.having(**STOCK), micro_batch=4 if half else 1), job.having(token_budget=1500)

    def gradient(job: Job, dtype: str) -> Tensor:
        _, watch = in_this_process(run_steps, job.having(dtype=dtype), same_weights_in_any_dtype)
        return torch.as_tensor(watch.gradient, dtype=torch.float32, device="cpu")

    exact = gradient(stock, "float32")

    def error(job: Job, dtype: str) -> float:
        return float((gradient(job, dtype) - exact).norm() / exact.norm())

    in_float32 = Check("gradient error, fast in float32", error(fast, "float32"), FLOAT32_ERROR)
    if not half:
        return [in_float32]
    stock_error = error(stock, "bfloat16")
    return [
        in_float32,
        Check("gradient error, stock in bfloat16", stock_error, None),
        Check("gradient error, fast in bfloat16", error(fast, "bfloat16"), BFLOAT16_ERROR_RATIO * stock_error),
    ]


@torch.no_grad()
def sampler_checks(folder: str, device: torch.device, half: bool = True) -> list[Check]:
    """Greedy samples over two turns, so that the second comes from the cache.

    In float32 they must equal `generate`'s. In bfloat16, where a GPU takes the `varlen` kernel, each token must be
    close to the float32 model's best.
    """
    weights = Weights(folder)
    chat, env, prompts = load_chat(weights), SharedDocument(size="small"), []
    exact = load_base(weights, torch.float32).to(device)
    for seed in range(4):
        env.reset(seed)
        ids, turns = chat.transcript(BASELINES["oracle"], env)
        prompts.append([ids[: turn.start] for turn in turns[:2]])
    turn = TurnEnd(chat.stop_ids(exact.generation_config), 24)
    batches, seeds = list(zip(*prompts, strict=True)), [0] * len(prompts)
    sampler, generate = Sampler(exact, *turn, temperature=0), plain_generate(exact, turn, 0)
    mismatches = sum(sum(map(ne, sampler(batch, seeds), generate(batch, seeds))) for batch in batches)
    in_float32 = Check("greedy turns that differ from generate", mismatches, 0)
    if not half:
        return [in_float32]
    sampler, shortfalls = Sampler(load_base(weights, torch.bfloat16).to(device), *turn, temperature=0), []
    for batch in batches:
        for prompt, written in zip(batch, sampler(batch, seeds), strict=True):
            logits = exact(torch.tensor([prompt + written[:-1]], device=device), logits_to_keep=len(written)).logits[0]
            shortfalls.append((logits.amax(-1) - logits[list(range(len(written))), written]) / logits.std(-1))
    largest = float(torch.cat(shortfalls).max())
    return [in_float32, Check("largest shortfall of a greedy token in bfloat16", largest, LOGIT_SHORTFALL)]


@torch.no_grad()
def young_adapter_check(device: torch.device) -> Check:
    """The sampler's layer keeps a tiny change only if this device's `addmm` adds before it rounds."""
    torch.manual_seed(0)
    base = torch.nn.Sequential(torch.nn.Linear(1024, 1024, bias=False, dtype=torch.bfloat16, device=device))
    layer = inject_adapter_in_model(LoraConfig(r=32, lora_alpha=32, target_modules=["0"]), base)[0]
    torch.nn.init.normal_(layer.lora_B["default"].weight, std=3e-5)
    inputs, ours = torch.randn(512, 1024, dtype=torch.bfloat16, device=device), UnmergedLora(layer)
    exact = inputs.float() @ layer.get_delta_weight("default").float().T
    # Few rows at a time, as in decoding, where a GPU may split the sum and round its parts.
    seen = torch.cat([ours(rows).float() - layer.base_layer(rows).float() for rows in inputs.split(16)])
    return Check("share of a young adapter lost", abs(1 - float((seen * exact).sum() / exact.square().sum())), 0.2)


def check_table(checks: list[Check]) -> Table:
    rows = []
    for check in checks:
        verdict = ["", ""] if check.allowed is None else [f"{check.allowed:.2g}", "ok" if check.passed else "FAILED"]
        rows.append([check.name, f"{check.found:.2g}", *verdict])
    return Table("Checks", ["", "found", "allowed", ""], rows)


def timings(job: Job, folder: str, tiny: bool) -> dict[str, Any]:
    batches = ((4, False),) if tiny else ((4, False), (8, False), (16, True))
    metrics: dict[str, Any] = {}
    bench = Bench(job.having(skip_tied=False), folder, 1 if tiny else 4, batches, in_this_process, metrics)
    print("\nThe model's own rollouts. All its groups tie, so none is skipped.")
    bench.measure(["step", "evaluation"], None)
    metrics["scripted"] = {}
    print("\nScripted rollouts. Only the update's figures mean anything.")
    replace(bench, job=replace(job, scripted=True), metrics=metrics["scripted"]).measure(["step"], None)
    return metrics


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a two-layer model, which a CPU can run")
    parser.add_argument("--model", help="a real model instead. A CPU checks it in float32 only")
    parser.add_argument("--checks-only", action="store_true", help="leave out the timings")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures here")
    args = parser.parse_args()
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if not (args.tiny or args.model or torch.cuda.is_available()):
        parser.error("no GPU was found: pass --tiny to run a small version on the CPU")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    quiet_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.model or str(save_random_model(Path(scratch), TINY if args.tiny else QWEN3_0_6B))
        model = {"model_name_or_path": folder, "adapter": None, "token_budget": 16384}
        job = Job(model, steps=1 if args.tiny else 3, group_size=4 if args.tiny else 8)
        half = not args.model or device.type == "cuda"
        checks = [
            *mask_checks(device),
            *gradient_checks(job, half),
            *sampler_checks(folder, device, half),
            young_adapter_check(device),
        ]
        print_table(check_table(checks))
        metrics: dict[str, Any] = {"checks": {check.name: check.found for check in checks}}
        if not args.checks_only:
            metrics |= timings(job, folder, args.tiny)
    if args.json:
        args.json.write_text(json.dumps(metrics, indent=1) + "\n")
    raise SystemExit(not all(check.passed for check in checks))


if __name__ == "__main__":
    main()
