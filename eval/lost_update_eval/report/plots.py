"""The report's colours, and its learning curves as images that a page can hold inline."""

import base64
import io
from colorsys import hls_to_rgb
from statistics import fmean

from matplotlib import rc_context
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .curves import Curve

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
SMOOTHING = 7
_GOLDEN_ANGLE = 0.381966
_FEW_POINTS = 5
"""So few are drawn large and dark, since they make no line."""
_LABELLED_STAGE = 0.06
"""A stage with a smaller share of the steps has no room for its number."""
_BANDS = ("#f0f3f6", "#dde3ea")
_STYLE = {"svg.hashsalt": "report", "svg.fonttype": "none", "font.size": 10}


def colour(index: int) -> str:
    """Past the palette they are darker, and each hue falls in the widest gap that the others leave."""
    if index < len(COLOURS):
        return COLOURS[index]
    return to_hex(hls_to_rgb((0.75 + (index - len(COLOURS)) * _GOLDEN_ANGLE) % 1, 0.28, 0.65))


def curve_plot(curve: Curve, tier: str) -> str:
    """One small plot for each task, so that no legend is needed however many there are."""
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(3.6, 2.1), layout="constrained")
        axes = figure.subplots()
        steps = curve.stages[-1].last_step
        axes.set(xlim=(-0.03 * steps, 1.03 * steps + 0.5), ylim=(-0.05, 1.05), xlabel="step", ylabel="reward")
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        for index, stage in enumerate(curve.stages):
            start, end = stage.first_step - 0.5, stage.last_step + 0.5
            axes.axvspan(start, end, color=_BANDS[index % 2], lw=0)
            if end - start >= _LABELLED_STAGE * steps:
                axes.text((start + end) / 2, 1.08, str(stage.number), ha="center", size=8)
        if points := curve.training.get(tier):
            rewards = list(points.values())
            smooth = [fmean(rewards[max(0, i - SMOOTHING + 1) : i + 1]) for i in range(len(rewards))]
            weight = max(0.3, min(1, _FEW_POINTS / len(points)))
            axes.plot(list(points), rewards, ".", color="#57606a", alpha=weight, markersize=2 + 7 * weight)
            axes.plot(list(points), smooth, color="#1c2128")
        if points := curve.validation.get(tier):
            axes.plot(list(points), list(points.values()), "D", color="#cf222e", markeredgecolor="white", markersize=5)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
