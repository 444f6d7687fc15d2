"""The scripted policies by name, and where each can play."""

from ..tasks.tiers import SCENARIOS, TIERS
from ..tools.shared_document import SharedDocument
from . import BASELINES, Script, careless
from .cheats import CHEATS

SCRIPTS: dict[str, Script] = {**BASELINES, **{name: cheat.script for name, cheat in CHEATS.items()}}
"""Those written for T0 to T3."""


def scripts_for(tier: str) -> dict[str, Script]:
    if tier not in SCENARIOS:
        return SCRIPTS | {"careless": careless}
    scenario = SCENARIOS[tier]
    baselines = BASELINES if issubclass(scenario.tools, SharedDocument) else ("oracle", "noop")
    cheats = {cheat.__name__: cheat for cheat in scenario.cheats}
    return cheats | {name: BASELINES[name] for name in baselines} | {"careless": careless}


def script_names() -> set[str]:
    return {name for tier in (*TIERS, *SCENARIOS) for name in scripts_for(tier)}
