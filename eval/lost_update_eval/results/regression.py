"""Whether one policy did worse than another on the same episodes, beyond the noise of playing them again.

This is an exact sign test. Where the two play alike, an episode on which they differ favours either by chance.
"""

import math
from collections.abc import Callable, Iterable

from .records import Record

LEVEL = 0.025
"""For each of the two measures, so that an unchanged policy is called worse once in twenty times at most."""
FEWEST_PAIRS = math.ceil(-math.log2(LEVEL))
"""With fewer, even a policy that is worse in all of them passes."""
_MEASURES: dict[str, Callable[[Record], float]] = {
    "lost an update": lambda record: -record.lost_update,
    "scored less": lambda record: record.reward or 0,
}


def regression(ours: Iterable[Record], theirs: Iterable[Record]) -> str | None:
    """How the first is worse, if it is."""
    others = {record.key: record for record in theirs if record.reward is not None}
    pairs = [(record, others[record.key]) for record in ours if record.reward is not None and record.key in others]
    for words, measure in _MEASURES.items():
        gaps = [measure(own) - measure(other) for own, other in pairs]
        worse, better = sum(gap < 0 for gap in gaps), sum(gap > 0 for gap in gaps)
        if sum(math.comb(worse + better, each) for each in range(better + 1)) / 2 ** (worse + better) <= LEVEL:
            return f"of {len(pairs):,} shared episodes, it alone {words} in {worse:,}, and the other in {better:,}"
    return None
