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
from pathlib import Path
from typing import Any

import torch

from bench import STOCK, Bench
from lost_update_env import BASELINES, SharedDocument
from lost_update_eval.backends import Turn, plain_generate
from lost_update_eval.models import load_base, load_chat
from lost_update_eval.sampler import Sampler
from lost_update_eval.tables import Table, print_table
from lost_update_eval.terminal import quiet_libraries
from lost_update_eval.weights import Weights
from measure import Job, run_steps
from random_model import QWEN3_0_6B, TINY, save_random_model

TOLERANCE = {"float32": 1e-3, "bfloat16": 0.25}
"""The most by which a gradient may differ from stock's, as a share of its length."""


def in_this_process(function: Callable[..., Any], *arguments: Any) -> Any:
    gc.collect()
    if torch.cuda.is_available():
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
    return function(*arguments)


def gradient_error(job: Job, dtype: str) -> float:
    def stir(model: Any) -> None:
        """A new adapter has B at zero, which would leave A with no gradient to compare."""
        for name, parameter in model.named_parameters():
            if "lora_B" in name:
                torch.nn.init.normal_(parameter, std=0.01)

    # T0 ties, since every script passes it. The small budget forces several chunks.
    job = replace(job, groups=3, group_size=4, steps=1, tiers=["T0", "T2", "T3"], scripted=True).having(
        dtype=dtype, max_grad_norm=0
    )
    stock = in_this_process(run_steps, replace(job.having(**STOCK), micro_batch=4), stir)[1].gradient
    fast = in_this_process(run_steps, job.having(token_budget=1500), stir)[1].gradient
    return float((fast - stock).norm() / stock.norm())


def greedy_mismatches(folder: str) -> int:
    """Over two turns, so that the second comes from the cache."""
    weights = Weights(folder)
    chat, model = (
        load_chat(weights),
        load_base(weights, torch.float32).to("cuda" if torch.cuda.is_available() else "cpu"),
    )
    env, prompts = SharedDocument(size="small"), []
    for seed in range(4):
        env.reset(seed)
        ids, turns = chat.transcript(BASELINES["oracle"], env)
        prompts.append([ids[: turn.start] for turn in turns[:2]])
    turn = Turn(chat.stop_ids(model.generation_config), 24)
    sampler, generate = Sampler(model, *turn, temperature=0), plain_generate(model, turn, 0)
    return sum(
        ours != theirs
        for batch in zip(*prompts, strict=True)
        for ours, theirs in zip(sampler(batch, [0] * len(batch)), generate(batch, [0]), strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="a two-layer model, which a CPU can run")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures here")
    args = parser.parse_args()
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if not args.tiny and not torch.cuda.is_available():
        parser.error("no GPU was found: pass --tiny to run a small version on the CPU")
    quiet_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        folder = str(save_random_model(Path(scratch), TINY if args.tiny else QWEN3_0_6B))
        model = {"model_name_or_path": folder, "adapter": None, "token_budget": 16384}
        job = Job(model, steps=1 if args.tiny else 3, group_size=4 if args.tiny else 8)
        checks = {f"gradient error in {dtype}": (gradient_error(job, dtype), most) for dtype, most in TOLERANCE.items()}
        checks["greedy turns that differ from generate"] = greedy_mismatches(folder), 0
        rows = [
            [name, f"{found:.2g}", f"{most:g}", "ok" if found <= most else "FAILED"]
            for name, (found, most) in checks.items()
        ]
        print_table(Table("Against stock", ["", "found", "allowed", ""], rows))

        batches = ((4, False),) if args.tiny else ((4, False), (8, False), (16, True))
        figures: dict[str, Any] = {"checks": {name: found for name, (found, _) in checks.items()}}
        bench = Bench(job.having(skip_tied=False), folder, 1 if args.tiny else 4, batches, in_this_process, figures)
        print("\nThe model's own rollouts. All its groups tie, so none is skipped.")
        bench.measure(["step", "evaluation"], None)
        figures["scripted"] = {}
        print("\nScripted rollouts. Only the update's figures mean anything.")
        replace(bench, job=replace(job, scripted=True), figures=figures["scripted"]).measure(["step"], None)
    if args.json:
        args.json.write_text(json.dumps(figures, indent=1) + "\n")
    raise SystemExit(any(row[-1] != "ok" for row in rows))


if __name__ == "__main__":
    main()
