"""Runs screeners on all of the host's cores at once."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from farm.model.environment import Environment

from .screener import Driver, Screener

_MOST_SCREENERS = 16

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class ScreenerPool:
    """A thread for each core. Each thread starts a screener of its own when it first gets work."""

    def __init__(self, driver: Driver, environment: Environment) -> None:
        self._driver = driver
        self._environment = environment
        self._screeners: dict[int, Screener] = {}
        self._threads = ThreadPoolExecutor(environment.builders or min(len(os.sched_getaffinity(0)), _MOST_SCREENERS))

    def map(self, work: Callable[[Screener, _Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """Begins to call `work` on every item, each time with a free screener, and yields the results in order."""
        return self._threads.map(lambda item: work(self._own_screener(), item), items)

    def close(self) -> None:
        """Drops the work that is left, and ends the screeners' processes. Any other thread may call this."""
        self._threads.shutdown(wait=False, cancel_futures=True)
        for screener in list(self._screeners.values()):
            screener.kill()
        self._threads.shutdown()
        for screener in self._screeners.values():
            screener.close()

    def _own_screener(self) -> Screener:
        if (thread := threading.get_ident()) not in self._screeners:
            self._screeners[thread] = Screener(self._driver, self._environment)
        return self._screeners[thread]
