"""Runs screeners on all of the host's cores at once."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, TypeVar

from farm.model.environment import Environment
from farm.model.errors import FarmError

from .screener import Driver, Screener

_MOST_SCREENERS = 16

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class ScreenerPool:
    """Up to a thread for each core, each of which starts a screener of its own when it first gets work.

    The threads are daemons, unlike an executor's, so that one that waits for the CPU's lock holds up no exit.
    """

    def __init__(self, driver: Driver, environment: Environment) -> None:
        self._driver = driver
        self._environment = environment
        self._size = environment.builders or min(len(os.sched_getaffinity(0)), _MOST_SCREENERS)
        self._calls: SimpleQueue[tuple[Future[Any], Callable[[Screener, Any], Any], Any] | None] = SimpleQueue()
        self._screeners: list[Screener] = []
        self._threads = 0
        self._is_closed = False
        self._lock = threading.Lock()

    def map(self, work: Callable[[Screener, _Item], _Result], items: Sequence[_Item]) -> Iterator[_Result]:
        """Begins to call `work` on every item, each time with a free screener, and yields the results in order."""
        futures: list[Future[_Result]] = [Future() for _ in items]
        with self._lock:
            self._require_open()
            for future, item in zip(futures, items, strict=True):
                self._calls.put((future, work, item))
            while self._threads < min(self._size, len(items)):
                self._threads += 1
                threading.Thread(target=self._serve, name="screener", daemon=True).start()
        return _results(futures)

    def close(self) -> None:
        """Kills the screeners' processes, and fails the work that is left. Any thread may call this."""
        with self._lock:
            self._is_closed = True
            for screener in self._screeners:
                screener.kill()
            for _ in range(self._threads):
                self._calls.put(None)

    def _serve(self) -> None:
        screener = None
        while call := self._calls.get():
            future, work, item = call
            if future.set_running_or_notify_cancel():
                try:
                    self._require_open()
                    screener = screener or self._start_screener()
                    future.set_result(work(screener, item))
                except Exception as error:
                    future.set_exception(error)
        if screener:
            screener.close()

    def _start_screener(self) -> Screener:
        screener = Screener(self._driver, self._environment)
        with self._lock:
            self._screeners.append(screener)
            if self._is_closed:
                screener.kill()
        return screener

    def _require_open(self) -> None:
        if self._is_closed:
            raise FarmError("the worker is stopping")


def _results(futures: Sequence[Future[_Result]]) -> Iterator[_Result]:
    """Yields the results, and cancels those that have not begun if the caller stops early."""
    try:
        yield from map(Future.result, futures)
    finally:
        for future in futures:
            future.cancel()
