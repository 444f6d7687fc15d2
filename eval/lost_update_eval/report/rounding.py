"""Figures as text. Rounding never turns "nearly all" into "all", or "a little" into "none"."""

from ..results.intervals import Estimate

NOTHING = "n/a"


def number(value: float | None, sign: str = "") -> str:
    """A reward, or with `sign="+"` a difference of two."""
    return NOTHING if value is None else _rounded(value, 2, 1, sign)


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{_rounded(100 * share, 0, 100)}%"


def bounds(estimate: Estimate, sign: str = "") -> str:
    return f"[{number(estimate.low, sign)}, {number(estimate.high, sign)}]"


def interval(estimate: Estimate | None, sign: str = "") -> str:
    return NOTHING if estimate is None else f"{number(estimate.mean, sign)} {bounds(estimate, sign)}"


def _rounded(value: float, digits: int, whole: int, sign: str = "") -> str:
    value = round(value, 9) + 0.0  # without the noise of a sum, and without a negative zero
    while abs(round(value, digits)) in (0, whole) and round(value, digits) != value:
        digits += 1
    return f"{value:{sign}.{digits}f}"
