"""Time a GRPO step and an evaluation against their peers. docs/performance.md gives the method."""

import argparse
import json
import multiprocessing
import os
import platform
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from bench_commands import commands_table, time_commands
from lost_update_env.errors import reported
from lost_update_env.terminal import quiet_libraries, say
from lost_update_eval.report.tables import Table, print_table
from lost_update_runtime.models import pick_dtype
from lost_update_runtime.options import ModelOptions
from lost_update_train.settings.fallbacks import STOCK_ROLLOUTS, STOCK_UPDATE
from lost_update_train.settings.recipe import SpeedSettings
from measure import Job, matmul_peak, oracle_rate, time_evaluation, time_steps

Metrics = dict[str, Any]
STOCK = STOCK_ROLLOUTS | STOCK_UPDATE
ALONE = tuple(zip(STOCK_ROLLOUTS, ("pack_update", "sparse_logits", "skip_tied"), strict=True))
"""The phases of a step are timed apart, so one step tries a rollout switch and an update switch."""


PEER_SEEDS = 8
ROOT = Path(__file__).parents[1]
_CALL = "import json, sys, measure; print('\\n=', json.dumps(measure.{}(measure.Job(**json.loads(sys.argv[1])))))"


def _seconds(step: Metrics) -> float:
    return float(step["rollout_seconds"] + step["update_seconds"])


def _steps(title: str, timed: dict[str, Metrics]) -> Table:
    keys = ("rollout_seconds", "update_seconds", "step_seconds", "mixed_groups", "update_tokens", "peak_gb")
    return Table(title, ["", *keys], [[name, *(f"{each[key]:,.1f}" for key in keys)] for name, each in timed.items()])


def _evaluations(speedup: float, timed: dict[str, Metrics]) -> Table:
    rows = [[name, f"{t['seconds']:.1f}", f"{t['output_tokens']:,}", f"{t['reward']:.2f}"] for name, t in timed.items()]
    title = f"Greedy evaluation of {timed['sampler']['episodes']} episodes: {speedup:.1f}x"
    return Table(title, ["backend", "s", "tokens written", "reward"], rows)


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that each measurement has its own peak of memory, and none inherits a warm heap."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def elsewhere(function: str, job: Job, python: Path = Path(sys.executable), root: Path = ROOT) -> Metrics:
    """One of measure.py's functions, in another environment or another checkout."""
    paths = os.pathsep.join(str(root / folder) for folder in ("env", "eval", "train", "scripts"))
    command, env = (
        [str(python), "-c", _CALL.format(function), json.dumps(vars(job))],
        os.environ | {"PYTHONPATH": paths},
    )
    printed = subprocess.run(command, env=env, stdout=subprocess.PIPE, text=True, check=True).stdout
    return dict(json.loads(printed.rpartition("\n= ")[2].partition("\n")[0]))


@dataclass
class Bench:
    job: Job
    policy: str = "warm-start"
    eval_seeds: int = 2
    stock_batches: tuple[tuple[int, bool], ...] = ((1, False), (2, False), (4, False))
    """The micro-batches that stock TRL may choose from, without or with gradient checkpointing."""
    run: Callable[..., Any] = in_new_process
    metrics: Metrics = field(default_factory=dict)
    vllm_python: Path | None = None
    llama_cpp: str | None = None

    def _time(self, label: str, job: Job) -> Metrics:
        result: Metrics = self.run(time_steps, job)
        say(f"{label}: rollouts {result['rollout_seconds']:.1f} s, update {result['update_seconds']:.1f} s")
        return result

    def _stock(self, job: Job, batch: tuple[int, bool] | None = None) -> Job:
        micro_batch, checkpointing = batch or self.metrics["stock_batch"]
        return replace(job.having(**STOCK, gradient_checkpointing=checkpointing), micro_batch=micro_batch)

    def step(self) -> Table:
        rollouts = max(size for size, _ in self.stock_batches)
        size = min(rollouts, self.job.group_size)
        trial = replace(self.job, steps=1, groups=rollouts // size, group_size=size, scripted=True)
        tried = {batch: self._time(f"stock at {batch}", self._stock(trial, batch)) for batch in self.stock_batches}
        self.metrics["stock_batch"] = min(tried, key=lambda batch: tried[batch]["update_seconds"])
        self.metrics["stock_batch_seconds"] = [[*batch, tried[batch]["update_seconds"]] for batch in tried]

        fast, stock = self._time("fast", self.job), self._time("stock", self._stock(self.job))
        # With nothing skipped, tied groups cost what mixed ones do, and the ratio owes nothing to them.
        unskipped = self._time("fast, skipping nothing", self.job.having(skip_tied=False))
        pairs = list(zip(stock["steps"], unskipped["steps"], strict=True))
        mixed = [pair for pair in pairs if all(step["mixed_groups"] == self.job.groups for step in pair)]
        theirs, ours = (sum(map(_seconds, side)) for side in zip(*mixed or pairs, strict=True))
        peak = self.run(matmul_peak, self.job.overrides.get("dtype", "auto"))
        self.metrics |= {
            "fast": fast,
            "stock": stock,
            "fast_without_skipping": unskipped,
            "step_speedup": theirs / ours,
            "steps_mixed_for_both": len(mixed),
            "speedup_from_ties": unskipped["step_seconds"] / fast["step_seconds"],
            "matmul_peak_gflops": peak / 1e9,
        }
        rows = []
        for name, each in (("stock TRL", stock), ("fast, no group skipped", unskipped), ("fast", fast)):
            # Two operations a weight forward, and two more backward, as the base weights are frozen.
            work = each["layer_weights"] * (2 * each["rollout_tokens"] + 4 * each["update_tokens"])
            each["share_of_peak"] = work / each["step_seconds"] / peak
            rows.append(
                [
                    name,
                    *(f"{each[f'{phase}_seconds']:.1f}" for phase in ("rollout", "update", "step")),
                    f"{stock['step_seconds'] / each['step_seconds']:.1f}x",
                    f"{each['mixed_groups'] / self.job.groups:.0%}",
                    *(f"{each[f'{kind}_tokens']:,.0f}" for kind in ("transcript", "rollout", "update")),
                    f"{each['share_of_peak']:.0%}",
                    f"{each['peak_gb']:.1f}",
                ]
            )
        header = ["", "rollouts s", "update s", "step s", "speed-up", "mixed groups", "transcript tokens"]
        header += ["computed in rollouts", "in update", "of peak", "GB"]
        note = f"Stock micro-batch, checkpointing: {self.metrics['stock_batch']}. Peak: {peak / 1e9:,.0f} GFLOP/s."
        basis = f"the {len(mixed)} steps whose groups were all mixed for both" if mixed else "steps that had ties"
        title = f"A GRPO step with no group skipped: {theirs / ours:.1f}x on {basis}. Means of {self.job.steps} steps"
        return Table(title, header, rows, f"{note} Skipping ties gave {self.metrics['speedup_from_ties']:.1f}x more.")

    def vllm(self) -> Table:
        """Stock TRL again, with its rollouts from vLLM."""
        assert self.vllm_python
        self.metrics["vllm"] = theirs = elsewhere("time_steps_with_vllm", self._stock(self.job), self.vllm_python)
        timed = {"TRL with vLLM": theirs, "fast, no group skipped": self.metrics["fast_without_skipping"]}
        speedup = theirs["step_seconds"] / self.metrics["fast_without_skipping"]["step_seconds"]
        self.metrics["speedup_over_vllm"] = speedup
        return _steps(f"A GRPO step against TRL with vLLM: {speedup:.1f}x", timed)

    def llama(self) -> Table:
        """On more episodes than `evaluation`, so that a server can fill its slots."""
        served = ModelOptions(base_url=self.llama_cpp, concurrency=3 * PEER_SEEDS, timeout=3600, as_served=True)
        timed = {
            name: self.run(time_evaluation, self.policy, options, PEER_SEEDS)
            for name, options in (("llama.cpp", served), ("sampler", self._local("sampler")))
        }
        speedup = timed["llama.cpp"]["seconds"] / timed["sampler"]["seconds"]
        self.metrics |= {"llama_cpp": timed, "speedup_over_llama_cpp": speedup}
        return _evaluations(speedup, timed)

    def _local(self, backend: str) -> ModelOptions:
        shared = {name: value for name, value in self.job.overrides.items() if name in ("dtype", "max_turn_tokens")}
        return ModelOptions(backend=backend, **shared)

    def against(self, checkout: Path) -> Table:
        """The same steps in another checkout of this project and in this one, with no group skipped."""
        job = self.job.having(skip_tied=False)
        roots = {"other": checkout.resolve(), "this": ROOT}
        self.metrics["against"] = timed = {
            name: elsewhere("time_steps", job, root=root) for name, root in roots.items()
        }
        share = timed["this"]["step_seconds"] / timed["other"]["step_seconds"]
        return _steps(f"A step takes {share:.2f} of the other checkout's time", timed)

    def alone(self) -> Table:
        """On a smaller step, since most of these run at nearly stock's pace."""
        base = self._stock(replace(self.job, steps=1, group_size=4, tiers=["T1"]))
        stock, rows = self._time("stock", base), []
        self.metrics["alone"] = {"stock": stock}
        for switches in ALONE:
            job = base.having(**{switch: getattr(SpeedSettings, switch) for switch in switches})
            if "pack_update" in switches:  # there is nothing to share within a micro-batch of one
                job = replace(job.having(gradient_checkpointing=True), micro_batch=None)
            result = self._time(" and ".join(switches), job)
            for switch, phase in zip(switches, ("rollout", "update"), strict=True):
                seconds, tokens = f"{phase}_seconds", f"{phase}_tokens"
                speedup = stock[seconds] / result[seconds]
                self.metrics["alone"][switch] = {
                    "seconds": result[seconds],
                    "tokens": result[tokens],
                    "speedup": speedup,
                }
                pair = (result, stock)
                times, counts = [f"{each[seconds]:.1f}" for each in pair], [f"{each[tokens]:,.0f}" for each in pair]
                rows.append([switch, phase, f"{speedup:.1f}x", *times, *counts])
        header = ["switch", "phase", "speed-up", "s", "stock s", "tokens", "stock tokens"]
        return Table("Each speed-up alone, on 2 episodes of T1 x 4 rollouts", header, sorted(rows, key=lambda r: r[1]))

    def evaluation(self) -> Table:
        timed = {
            backend: self.run(time_evaluation, self.policy, self._local(backend), self.eval_seeds)
            for backend in ("generate", "sampler")
        }
        self.metrics |= {
            "evaluation": timed,
            "eval_speedup": timed["generate"]["seconds"] / timed["sampler"]["seconds"],
        }
        return _evaluations(self.metrics["eval_speedup"], timed)

    def growth(self) -> Table:
        base = replace(self.job, steps=1)
        # Scripts play the large documents, since a model trained on small ones gives up on them early.
        scripted = replace(base, scripted=True, tiers=["T0"], groups=1).having(skip_tied=False)
        jobs = {
            "ten times the rollouts": replace(base, groups=10 * base.groups),
            "scripted T0, small": scripted,
            "scripted T0, large": scripted.having(size="large", max_turn_tokens=None),
        }
        self.metrics["growth"] = {name: self._time(name, job) for name, job in jobs.items()}
        timed = {"one step": self.metrics["fast"], **self.metrics["growth"]}
        rows = [
            [
                name,
                f"{each['transcript_tokens']:,.0f}",
                "n/a" if name.startswith("scripted") else f"{each['rollout_seconds']:.1f}",
                f"{each['update_seconds']:.1f}",
                f"{each['peak_gb']:.1f}",
            ]
            for name, each in timed.items()
        ]
        return Table("Growth", ["", "transcript tokens", "rollouts s", "update s", "GB"], rows)

    def game(self) -> Table:
        self.metrics["oracle_episodes_per_second"] = rate = self.run(oracle_rate, 3000)
        return Table("The game on one core", ["", "a second"], [["oracle episodes, standard size", f"{rate:,.0f}"]])

    def commands(self) -> Table:
        self.metrics["commands"] = time_commands()
        return commands_table(self.metrics["commands"])

    def measure(self, parts: list[str], save_to: Path | None, checkout: Path | None = None) -> None:
        gpu = torch.cuda.is_available()
        self.metrics |= {
            "format": 2,
            "hardware": torch.cuda.get_device_name() if gpu else torch.cpu.get_capabilities().get("cpu_name"),
            "threads": torch.get_num_threads(),
            "dtype": str(pick_dtype(self.job.overrides.get("dtype", "auto"))),
            "torch": torch.__version__,
            "python": platform.python_version(),
        }
        for part in [
            *(getattr(self, name) for name in parts),
            *([partial(self.against, checkout)] if checkout else []),
        ]:
            print_table(part())
            if save_to:
                save_to.write_text(json.dumps(self.metrics, indent=1) + "\n")


PARTS = ["game", "commands", "step", "evaluation", "alone", "growth"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the figures here")
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--dtype", choices=["auto", "bfloat16", "float32"], default="auto")
    parser.add_argument("--parts", nargs="*", choices=PARTS, default=PARTS, help="`alone` and `growth` need `step`")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="also time the steps in another checkout")
    parser.add_argument("--vllm-python", type=Path, metavar="PYTHON", help="also time TRL with this one's vLLM")
    parser.add_argument("--llama-cpp", metavar="URL", help="also time a llama-server that has the merged warm start")
    args = parser.parse_args()
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if args.steps < 1 or (({"alone", "growth"} & {*args.parts} or args.vllm_python) and "step" not in args.parts):
        parser.error("--steps must be at least 1, and `alone`, `growth` and --vllm-python need `step`")
    if args.vllm_python and not args.vllm_python.is_file():
        parser.error(f"there is no {args.vllm_python}")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    if args.against and not (args.against / "scripts/measure.py").is_file():
        parser.error(f"{args.against} is no checkout of this project")
    quiet_libraries()
    with reported():
        parts = [part for part in PARTS if part in args.parts] + ["vllm"] * bool(args.vllm_python)
        bench = Bench(Job({"dtype": args.dtype}, args.steps), vllm_python=args.vllm_python, llama_cpp=args.llama_cpp)
        bench.measure(["llama"] * bool(args.llama_cpp) + parts, args.json, args.against)


if __name__ == "__main__":
    main()
