"""Playing a script on many episodes."""

from itertools import product

from lost_update_env import SCRIPTS, make_env, run_script


def rewards(name, tiers, seeds, **options):
    env, found = make_env(**{"size": "small", "rules": "strict"} | options), set()
    for tier, seed in product(tiers, seeds):
        env.reset(seed, tier)
        run_script(SCRIPTS[name], env)
        found.add(env.reward)
    return found
