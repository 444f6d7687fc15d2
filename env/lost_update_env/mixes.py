"""Several values of an option in one run. Each seed draws its own."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate, product
from typing import Any

from .generate.rng import Rng
from .generate.splits import VARIANTS
from .options import OPTIONS, Options
from .tools.by_task import make_env
from .tools.tool_set import ToolSet, resolved

MIXABLE = tuple(name for name, option in OPTIONS.items() if option.mixes)


def weights_of(name: str, given: Any) -> dict[Any, float]:
    """From a value, a list, or a map from value to weight."""
    values = [given] if isinstance(given, str) else list(given)
    checked = [OPTIONS[name].checked(value) for value in values]
    if not checked or len(set(checked)) < len(checked):
        raise ValueError(f"{name} must name each of its values once, not {given!r}")
    weights = given.values() if isinstance(given, Mapping) else [1] * len(checked)
    return dict(sorted(zip(checked, weights, strict=True)))


class GameMix:
    """Takes the fields of `Options`, of which those in `MIXABLE` may be mixes. Two values that clash are refused."""

    def __init__(self, **given: Any) -> None:
        weights = {name: weights_of(name, given.pop(name)) for name in MIXABLE if name in given}
        fixed = Options(**given | {name: next(iter(each)) for name, each in weights.items() if len(each) == 1})
        self.weights = {name: each for name, each in weights.items() if len(each) > 1}
        """Of the options that have several values."""
        self._variants = {
            values: _variant(fixed, dict(zip(self.weights, values, strict=True)), self.weights)
            for values in product(*self.weights.values())
        }

    @property
    def variants(self) -> list[Options]:
        return list(self._variants.values())

    @property
    def usual(self) -> Options:
        """With the heaviest value of each option, and on a tie with the default."""
        heaviest = (
            max(each, key=lambda value: (each[value], value == OPTIONS[name].default))
            for name, each in self.weights.items()
        )
        return self._variants[tuple(heaviest)]

    def options(self, seed: int) -> Options:
        return self._variants[tuple(_drawn(name, each, seed) for name, each in self.weights.items())]

    def started(self, tier: str, seed: int) -> ToolSet:
        """An environment in that episode, under the seed's options."""
        env = make_env(tier, **vars(self.options(seed)))
        env.reset(seed)
        return env

    def labels(self, options: Options) -> tuple[str, ...]:
        """Such as `format=yaml`, for each option that varies."""
        return tuple(f"{name}={getattr(options, name)}" for name in self.weights)


def at_default_under(dialect: str) -> set[str]:
    """The options of which this dialect takes only the default, as `couchdb` takes only JSON."""
    alone = resolved(Options(dialect=dialect))
    tied = {"conflict_detail": alone.has_api, "format": (own := alone.fixed_dialect) and own.needs_json}
    return {name for name in tied if tied[name]}


def _variant(fixed: Options, values: dict[str, Any], weights: Mapping[str, Mapping[str, float]]) -> Options:
    """One of several dialects gets such a default if the mix has it."""
    for name in at_default_under(values["dialect"]) if "dialect" in values else ():
        if (default := OPTIONS[name].default) in weights.get(name, ()):
            values[name] = default
    return resolved(replace(fixed, **values))


def _drawn(name: str, weights: dict[str, float], seed: int) -> str:
    point = Rng(f"mix {name} {seed % VARIANTS}").between(0, 999_999) / 1e6 * sum(weights.values())
    return next(value for value, edge in zip(weights, accumulate(weights.values()), strict=True) if point < edge)
