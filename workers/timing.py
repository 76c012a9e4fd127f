"""How often a job runs to be timed, and which of those runs count."""

import statistics
from collections.abc import Callable

_RUNS = 7
_HOPELESS = 2.0
"""A job this many times slower than the best so far cannot be a winner held back by noise."""
_COLD_MS = 0.02
"""What an idle GPU and cold caches may add to the checked run."""
_SHORT_ON_CPU_MS = 10
"""Cold caches may be most of a CPU's run that is shorter than this."""
_MOST_SETS = 5
_STILL_WARMING = 0.85

Run = Callable[[int], list[float]]
"""Runs a job that many times, and returns the milliseconds of each."""


def timed(run: Run, checked_ms: float, best_ms: float, *, on_cpu: bool) -> list[float]:
    """The samples that follow the checked run, which is the warm-up. Empty if that run says enough."""
    if on_cpu and checked_ms < _SHORT_ON_CPU_MS:
        return once_warm(run, checked_ms)
    if checked_ms < _HOPELESS * best_ms + _COLD_MS:
        return run(_RUNS if checked_ms < 50 else 3)
    # Checking empties the caches, which costs the next run some tens of microseconds. Of three, the median is warm.
    return [] if checked_ms > 10 else run(1 if checked_ms > 3 else 3)


def once_warm(run: Run, before_ms: float) -> list[float]:
    """A CPU's caches fill over ten runs or more, in which a job can get several times faster."""
    for _ in range(_MOST_SETS):
        median = statistics.median(samples := run(_RUNS))
        if median > _STILL_WARMING * before_ms:
            break
        before_ms = median
    return samples
