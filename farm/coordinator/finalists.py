"""Which configurations are timed again before one is named the best."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from farm.model.job import MAX_BATCH_JOBS
from farm.model.measurement import Status
from farm.model.values import Values, parse
from farm.store import measurements
from farm.store.connection import Store
from farm.store.measurements import Standing

FINALISTS = 8

_WITHIN = 1.3
_MOST_EXTRAS = 16


@dataclass(frozen=True, kw_only=True)
class Round:
    number: int
    finalists: list[str]
    is_due: bool
    """False if the last round already timed them all."""
    best_ms: float | None
    """In the last round."""


def next_round(store: Store, series: int, extras: Collection[str], admits: Callable[[Values], bool]) -> Round:
    # More than are needed, as the constraints may have changed since some were measured.
    fastest = measurements.fastest(store, series, per_card=8 * FINALISTS)
    last, timed = measurements.last_finals(store, series)
    # The last winner defends its title, however unlucky it was in the search.
    champions = [text for text in sorted(timed, key=timed.__getitem__) if admits(parse(text))][:1]
    standings = measurements.standings(store, series, [*extras, *champions])
    chosen = choose(
        [each for each in fastest if admits(parse(each.configuration))],
        [text for text, each in standings.items() if each.status == Status.OK],
    )
    is_settled = timed.keys() >= set(chosen) and all(each in chosen or admits(parse(each)) for each in timed)
    if champions and (challenge_ms := measurements.fastest_since_finals(store, series)):
        # Such a result voids the round for `bests`, even if it only came from a faster card.
        is_settled &= challenge_ms >= (standings[champions[0]].time_ms or 0)
    return Round(number=last + 1, finalists=chosen, is_due=not is_settled, best_ms=min(timed.values(), default=None))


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
