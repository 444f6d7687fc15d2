"""The arena's table and plot."""

import math
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from statistics import fmean

from matplotlib import rc_context
from matplotlib.figure import Figure

from lost_update_env.errors import writing_to
from lost_update_env.terminal import printable

from ..report.plots import COLOURS
from ..report.rounding import NOTHING
from ..report.tables import Table, as_markdown
from .rounds import Lineup, Round

METRICS = {"lost_updates": "lost updates", "intents_landed": "intents landed", "retries": "retries", "calls": "calls"}


def _settings(lineup: Lineup) -> dict[str, object]:
    weights = "+".join(each[:8] for each in lineup.weights if each)
    sampling = {key: value for each in lineup.sampling for key, value in (each or {}).items()}
    game = {"size": lineup.size, "split": lineup.split, "budget": lineup.budget, "rules": lineup.rules_version}
    return game | {"weights": weights} | sampling


def _series(rounds: Sequence[Round]) -> dict[str, dict[int, list[Round]]]:
    """By line-up and number of agents. A label names the settings in which line-ups of the same policies differ."""
    lineups: list[Lineup] = []
    for each in rounds:
        if each.lineup not in lineups:
            lineups.append(each.lineup)
    series = {}
    for lineup in lineups:
        own = [each for each in rounds if each.lineup == lineup]
        alike = [_settings(other) for other in lineups if other.policies == lineup.policies]
        differences = [f"{k} {v}" for k, v in _settings(lineup).items() if any(other.get(k) != v for other in alike)]
        label = f"{' + '.join(lineup.policies)} ({', '.join([lineup.store, *differences])})"
        series[label] = {n: [each for each in own if each.agents == n] for n in sorted({each.agents for each in own})}
    return series


def _mean(rounds: Sequence[Round], key: str) -> float:
    return fmean(math.nan if (value := getattr(each, key)) is None else value for each in rounds)


def arena_table(rounds: Sequence[Round]) -> Table:
    rows = [
        [
            label,
            str(agents),
            str(len(some)),
            *(NOTHING if math.isnan(mean := _mean(some, key)) else f"{mean:.2f}" for key in METRICS),
            f"{sum(each.serializable for each in some)} of {len(some)}",
        ]
        for label, by_agents in _series(rounds).items()
        for agents, some in by_agents.items()
    ]
    faults = [fault for each in rounds for fault in getattr(each, "faults", ()) if fault]
    note = f"Agents that failed: {len(faults)}. In one case, {faults[0]}. " if faults else ""
    in_folder = [each for each in rounds if each.calls is None]
    if unseen := sum(each.agents - each.intents_landed - each.lost_updates for each in in_folder):
        note += f"Tasks that no version of the file showed: {unseen}. Each was left undone, or erased at once."
    return Table(
        "Means for a round", ["policy", "agents", "rounds", *METRICS.values(), "serializable"], rows, note.strip()
    )


def write_figures(rounds: Sequence[Round], out: Path) -> None:
    series = _series(rounds)
    with rc_context({"text.parse_math": False, "font.size": 9}):
        figure = Figure(figsize=(10, 3), layout="constrained")
        for axes, (key, title) in zip(figure.subplots(1, len(METRICS)), METRICS.items(), strict=True):
            for by_agents, colour, marker in zip(series.values(), cycle(COLOURS), cycle("osD^v"), strict=False):
                means = [_mean(some, key) for some in by_agents.values()]
                axes.plot(list(by_agents), means, color=colour, marker=marker, fillstyle="none", clip_on=False)
            axes.set(title=f"{title} a round", xlabel="agents", xticks=sorted({each.agents for each in rounds}), ylim=0)
            axes.spines[["top", "right"]].set_visible(False)
        labels = [printable(label)[-50:] for label in series]
        figure.legend(axes.lines, labels, loc="outside lower center", ncols=4, frameon=False)
        with writing_to(out):
            figure.savefig(out / "arena.png", dpi=130)
            (out / "arena.md").write_text(as_markdown(arena_table(rounds)) + "\n", "utf-8", "backslashreplace")
