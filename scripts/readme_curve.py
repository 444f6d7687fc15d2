"""Draw the README's learning curves from the shipped runs. results/README.md has their commands."""

from pathlib import Path
from statistics import fmean

from matplotlib.figure import Figure

from lost_update_env.core.registry import CONTESTED_TIERS
from lost_update_eval.report.curves import Points, read_curve
from lost_update_eval.report.plots import colour
from lost_update_eval.results.runs import Run

ROOT = Path(__file__).parents[1]


def with_a_rival(points: Points) -> dict[int, float]:
    tiers = [points[tier] for tier in CONTESTED_TIERS]
    steps = sorted({step for tier in tiers for step in tier})
    return {step: fmean(tier[step] for tier in tiers if step in tier) for step in steps}


def main() -> None:
    forks, plain = (read_curve(Run(ROOT / "results/discovery" / name)) for name in ("validated", "plain"))
    assert forks and plain
    # The forks' one batch is played by the starting adapter, so only validation shows what they teach.
    start = {0: fmean(with_a_rival(forks.training).values())}
    curves = {
        "GRPO with forks": start | with_a_rival(forks.validation),
        "Plain GRPO": with_a_rival(plain.training),
    }
    figure = Figure(figsize=(6.4, 2.4), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="step", ylabel="reward with a rival", ylim=(-0.05, 1.05))
    axes.spines[["top", "right"]].set_visible(False)
    for index, (label, curve) in enumerate(curves.items()):
        axes.plot(list(curve), list(curve.values()), ".-", color=colour(index), label=label)
    axes.legend(frameon=False, loc="center right")
    figure.savefig(ROOT / "docs/curve.png", dpi=110)


if __name__ == "__main__":
    main()
