"""The report's plots, as images that a page can hold inline."""

import base64
import io
from itertools import cycle, product
from statistics import fmean

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lost_update_env import TIERS
from lost_update_env.baselines.by_name import script_names
from lost_update_env.core.registry import in_order

from ..results.summary import Section
from ..terminal import printable
from .curves import Curve

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442")
GREYS = ("#444444", "#777777", "#a5a5a5", "#cfcfcf")
SMOOTHING = 7
_STYLE = {"text.parse_math": False, "svg.hashsalt": "report", "svg.fonttype": "none", "font.size": 10}


def tier_plot(section: Section) -> str:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        axes = _axes("mean reward")
        crowded = len(section.tiers) > 8
        width = 0.8 / len(section.rows)
        handles, scripts = [], script_names()
        for index, row in enumerate(section.rows):
            palette = GREYS if row.label in scripts else COLOURS
            alike = sum((other.label in scripts) == (row.label in scripts) for other in section.rows[:index])
            found = {
                i: cell.reward for i, tier in enumerate(section.tiers) if (cell := row.cells.get(tier)) and cell.reward
            }
            bars = axes.bar(
                [place - 0.4 + (index + 0.5) * width for place in found],
                [reward.mean for reward in found.values()],
                width * 0.9,
                yerr=[[r.mean - r.low for r in found.values()], [r.high - r.mean for r in found.values()]],
                color=palette[alike % len(palette)],
                error_kw={"linewidth": 0.8},
            )
            handles.append(bars)
        axes.set_xticks(range(len(section.tiers)), section.tiers, rotation=30 if crowded else 0)
        labels = [printable(row.label)[-40:] for row in section.rows]
        axes.legend(
            handles,
            labels,
            loc="upper center",
            bbox_to_anchor=(0.5, -0.22 if crowded else -0.1),
            ncols=3,
            frameon=False,
        )
        return _image(axes)


def curve_plot(curve: Curve) -> str:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        axes = _axes("reward")
        for index, stage in enumerate(curve.stages):
            axes.axvspan(stage.first_step - 0.5, stage.last_step + 0.5, color="#000000", alpha=0.05 * (index % 2), lw=0)
            axes.text((stage.first_step + stage.last_step) / 2, 1.07, f"stage {stage.number}", ha="center", size=8)
        tiers = in_order([*TIERS, *curve.training, *curve.validation])
        for tier, (style, colour) in zip(tiers, cycle(product(("-", "--", ":"), COLOURS))):
            if points := curve.training.get(tier):
                rewards = list(points.values())
                smooth = [fmean(rewards[max(0, i - SMOOTHING + 1) : i + 1]) for i in range(len(rewards))]
                axes.plot(list(points), rewards, ".", color=colour, alpha=0.25, markersize=4)
                axes.plot(list(points), smooth, style, color=colour, label=tier)
            if points := curve.validation.get(tier):
                axes.plot(list(points), list(points.values()), "D", color=colour, markeredgecolor="white")
        axes.set_xlabel("step")
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), ncols=len(TIERS), frameon=False)
        return _image(axes)


def _axes(label: str) -> Axes:
    axes = Figure(figsize=(8, 3)).subplots()
    axes.set(ylim=(0, 1.05), ylabel=label)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _image(axes: Axes) -> str:
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="svg", bbox_inches="tight", metadata={"Date": None})  # type: ignore[union-attr]
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
