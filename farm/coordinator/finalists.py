"""Which configurations are timed again before one is named the best."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from farm.model.job import MAX_BATCH_JOBS
from farm.store.measurements import Standing

FINALISTS = 8

_WITHIN = 1.3
_MOST_EXTRAS = 16


def choose(fastest_first: Sequence[Standing], extras: Collection[str] = ()) -> list[str]:
    """The leaders of each card, and the extras.

    Cards of one model can differ in speed, so a time is only ranked against those of the same card: the
    true winner leads on whichever card it went to.
    """
    by_card: defaultdict[str, list[Standing]] = defaultdict(list)
    for standing in fastest_first:
        by_card[standing.card].append(standing)
    each = max(3, FINALISTS // max(1, len(by_card)))
    leaders = [
        ranked[place].configuration
        for place in range(each)
        for ranked in by_card.values()
        if place < len(ranked) and (place < 2 or (ranked[place].time_ms or 0) <= _WITHIN * (ranked[0].time_ms or 0))
    ]
    return list(dict.fromkeys([*sorted(extras)[:_MOST_EXTRAS], *leaders]))[:MAX_BATCH_JOBS]
