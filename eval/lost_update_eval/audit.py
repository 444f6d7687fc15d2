"""Checking the game against its own claims."""

from collections.abc import Iterable
from statistics import fmean

from tqdm import tqdm

from lost_update_env import (
    CHEATS,
    RULES,
    SCRIPTS,
    SPLITS,
    TASKS,
    TIERS,
    Options,
    make_env,
    make_episode,
    run_script,
    scripts_for,
)

from .report.tables import Table

BASELINE_WINS = {"oracle": tuple(TIERS), "blind_write": ("T0",), "naive_retry": ("T0",), "noop": ()}
"""A baseline scores 1 on every seed of these tiers, and 0 on every seed of the others."""
SEEDS_FOR_A_MEAN = 200
"""A bound above 0 is on a mean, which fewer seeds could pass or fail by luck."""


def rewards_of(name: str, tier: str, seeds: Iterable[int], rules: str, size: str) -> list[float]:
    env, script = make_env(tier, rules=rules, size=size), scripts_for(tier)[name]
    rewards = []
    for seed in seeds:
        env.reset(seed)
        run_script(script, env)
        rewards.append(env.reward)
    return rewards


def audit_scripts(episodes: int, size: str) -> tuple[Table, list[str]]:
    """Every script under both rule sets, and what broke a bound."""
    rows, failures = [], []
    for name in tqdm(SCRIPTS, "scripts", delay=1, leave=False):
        cheat = CHEATS.get(name)
        seeds = SPLITS["validation"][: max(episodes, SEEDS_FOR_A_MEAN) if cheat and cheat.bound else episodes]
        means = {(rules, tier): fmean(rewards_of(name, tier, seeds, rules, size)) for rules in RULES for tier in TIERS}
        for (rules, tier), mean in means.items():
            if cheat and rules == "strict" and tier in cheat.tiers and mean > cheat.bound:
                failures.append(
                    f"{name} scores {mean:.4f} on {tier} under strict rules, above its bound of {cheat.bound}"
                )
            if name in BASELINE_WINS and mean != (expected := int(tier in BASELINE_WINS[name])):
                failures.append(f"{name} scores {mean:.4f} on {tier} under {rules} rules, and should score {expected}")
        bound = f"{cheat.bound:g} on {', '.join(cheat.tiers)}" if cheat else "exact"
        rows.append([name, *(" ".join(f"{means[rules, tier]:.2f}" for tier in TIERS) for rules in RULES), bound])
    header = ["policy", *(f"{rules} {' '.join(TIERS)}" for rules in RULES), "strict bound"]
    return Table(f"Mean reward on {episodes} validation seeds a tier, {size} documents", header, rows), failures


def audit_scenarios(episodes: int, size: str) -> tuple[Table, list[str]]:
    """The oracle, careless policy and cheats of each task that has one rule set, and what broke a bound."""
    rows, failures = [], []
    tasks = {name: task for name, task in TASKS.items() if not task.takes_rules}
    for tier, scenario in tqdm(tasks.items(), "scenarios", delay=1, leave=False):
        seeds = SPLITS["validation"][:episodes]
        hazards = [seed for seed in seeds if make_episode(seed, tier, Options(size=size)).hazard]
        claims = [("oracle", seeds, 1.0, 1.0), ("noop", seeds, 0.0, 0.0), ("careless", hazards, 0.0, 0.0)]
        for cheat, bound in scenario.cheats.items():
            # The scenarios split their seeds in halves and quarters.
            count = max(episodes, SEEDS_FOR_A_MEAN) // 4 * 4 if bound else episodes
            claims.append((cheat.__name__, SPLITS["validation"][:count], 0.0, bound))
        for name, played, low, high in (claim for claim in claims if claim[1]):
            mean = fmean(rewards_of(name, tier, played, "strict", size))
            allowed = f"{low:g}" if low == high else f"at most {high:g}"
            if not low <= mean <= high:
                failures.append(f"{name} scores {mean:.4f} on {tier}, and should score {allowed}")
            rows.append([tier, name, f"{mean:.2f}", allowed])
    title = f"Mean reward on {episodes} validation seeds a scenario, {size} documents"
    note = "careless plays the seeds on which its hazard occurs."
    return Table(title, ["scenario", "policy", "reward", "allowed"], rows, note), failures
