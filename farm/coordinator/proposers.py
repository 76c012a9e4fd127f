"""Runs a strategy within a sweep's limits, and keeps back the proposals that the store can answer."""

import math
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import cached_property
from itertools import islice
from typing import Any

from farm.model.errors import FarmError
from farm.model.settings import Settings
from farm.model.values import Values, canonical, parse
from farm.search.registry import default_strategy, find_strategy
from farm.search.strategy import Result, Strategy
from farm.store import measurements, series
from farm.store.connection import Store
from farm.store.series import Series
from farm.sweep.instance import Instance

_LOOK_AHEAD = 512
_LOOKS_A_TURN = 8
_PRIOR_SERIES = 32
_PRIOR_ROWS = 4000
_LEAD_SECONDS = 2.5
"""How far a learning strategy works ahead of the devices: time to build, to report, and to think again."""
_LEAST_IN_FLIGHT = 8


def strategy_of(settings: Settings) -> type[Strategy]:
    return find_strategy(settings.strategy or default_strategy(limited=settings.limited))


class Proposer(ABC):
    def __init__(
        self,
        store: Store,
        stored: Series,
        instance: Instance,
        settings: Settings,
        reuse: Callable[[str, float | None], None],
    ) -> None:
        """`reuse` hears of each configuration that counts as done because the store has it."""
        self._store = store
        self._series = stored
        self._instance = instance
        self._settings = settings
        self._reuse = reuse
        self._left: float = self._settings.budget or math.inf
        self._ready: list[Values] = []
        self._best_ms = math.inf
        self._since_best = 0
        self._is_stopped = False

    @property
    def total(self) -> int | None:
        limits = [limit for limit in (self._settings.budget, self._instance.space.size) if limit is not None]
        is_open_ended = not self._settings.budget and (self._settings.seconds or self._settings.patience)
        return None if is_open_ended else min(limits, default=None)

    @property
    def is_exhausted(self) -> bool:
        return self._is_stopped or self._since_best >= (self._settings.patience or math.inf) or self._is_spent

    @property
    def _is_spent(self) -> bool:
        return self._left <= 0 and not self._ready

    @abstractmethod
    def take(self, most: int, cards: int) -> list[Values]:
        """Configurations to measure. There may be none now, and more later."""

    def tell(self, configuration: str, time_ms: float | None) -> None:
        is_better = time_ms is not None and time_ms < self._best_ms
        self._best_ms = min(self._best_ms, time_ms or math.inf)
        self._since_best = 0 if is_better else self._since_best + 1

    def stop(self) -> None:
        self._is_stopped = True

    def _new_strategy(self, priors: Sequence[Sequence[Result]] = ()) -> Strategy:
        return strategy_of(self._settings)(self._instance.space, seed=self._settings.seed, priors=priors)

    def _hand_out(self, most: int) -> list[Values]:
        taken, self._ready = self._ready[:most], self._ready[most:]
        return taken


class FixedProposer(Proposer):
    """For a strategy whose order does not depend on results. Its memory does not grow with the sweep."""

    @cached_property
    def _strategy(self) -> Strategy:
        return self._new_strategy()

    def take(self, most: int, cards: int) -> list[Values]:
        for _ in range(_LOOKS_A_TURN):
            if len(self._ready) >= most or self._left <= 0:
                break
            proposed = {canonical(each): each for each in _ask(self._strategy, int(min(self._left, _LOOK_AHEAD)))}
            self._left = self._left - len(proposed) if proposed else 0
            known = measurements.standings(self._store, self._series.id, list(proposed))
            for text, configuration in proposed.items():
                if text in known and not known[text].is_reopened(self._series):
                    self._reuse(text, known[text].time_ms)
                    self.tell(text, known[text].time_ms)
                else:
                    self._ready.append(configuration)
        return self._hand_out(min(most, self._settings.patience or most))


class LearningProposer(Proposer):
    """For a strategy that learns. It thinks in a thread of its own, so the coordinator never waits for it."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._has_resumed = False
        self._strategy: Strategy | None = None
        self._thought: Future[Sequence[Values]] | None = None
        self._news: dict[str, float | None] = {}
        """The results that the strategy has not heard yet."""
        self._proposed: set[str] = set()
        self._answered: set[str] = set()
        self._in_flight: set[str] = set()
        self._arrivals: deque[float] = deque()

    @property
    def _is_spent(self) -> bool:
        return super()._is_spent and self._thought is None

    def take(self, most: int, cards: int) -> list[Values]:
        if not self._has_resumed:
            self._resume()
        if self._thought and self._thought.done():
            thought, self._thought = self._thought, None
            self._adopt(thought.result())
        if self.is_exhausted:
            return []
        window = self._window(most, cards)
        room = int(min(self._left, window - len(self._in_flight)))
        if self._thought is None and room >= min(self._left, window // 4) > 0:
            self._thought = Future()
            news, self._news = self._news, {}
            threading.Thread(target=self._think, args=(self._thought, news, room), name="search", daemon=True).start()
        return self._hand_out(most)

    def tell(self, configuration: str, time_ms: float | None) -> None:
        super().tell(configuration, time_ms)
        self._news[configuration] = time_ms
        self._answered.add(configuration)
        if configuration in self._in_flight:
            self._in_flight.remove(configuration)
            self._arrivals.append(time.monotonic())

    def _window(self, most: int, cards: int) -> int:
        """How many proposals may await results. More keep the builders busy; fewer let each one learn more."""
        while self._arrivals and self._arrivals[0] < time.monotonic() - _LEAD_SECONDS:
            self._arrivals.popleft()
        # While the devices keep up, this grows with every round. It starts at a quarter of a batch,
        # which is two jobs for each of a GPU's builders.
        wanted = max(len(self._arrivals), cards * most // 4)
        limit = min((self._settings.budget or math.inf) / 4, (self._settings.patience or math.inf) / 2)
        return int(max(_LEAST_IN_FLIGHT, 2 * cards, min(wanted, limit)))

    def _adopt(self, proposed: Sequence[Values]) -> None:
        self._left = self._left - len(proposed) if proposed else 0
        if self._left <= 0:
            # It holds its priors, and a sweep may go on through hundreds of other problems.
            self._strategy = None
        for configuration in proposed:
            if (text := canonical(configuration)) in self._proposed:
                raise FarmError(f"the strategy proposed {text} twice")
            self._proposed.add(text)
            # A job from outside the search, such as a retry, may have got there first.
            if text not in self._answered:
                self._in_flight.add(text)
                self._ready.append(configuration)

    def _resume(self) -> None:
        """What the store holds of this space is told first, and counts against the budget."""
        self._has_resumed = True
        for text, standing in measurements.standings(self._store, self._series.id).items():
            if not standing.is_reopened(self._series) and self._instance.space.point_of(parse(text)) is not None:
                self._reuse(text, standing.time_ms)
                self.tell(text, standing.time_ms)
                self._left -= 1

    def _think(self, thought: Future[Sequence[Values]], news: dict[str, float | None], count: int) -> None:
        try:
            if self._strategy is None:
                self._strategy = self._new_strategy(self._priors() if self._settings.transfer else [])
            self._strategy.tell(_results(news.items()))
            thought.set_result(_ask(self._strategy, count))
        except Exception as error:
            thought.set_exception(error)

    def _priors(self) -> list[list[Result]]:
        declared = self._instance.plan.declaration
        related = series.of_kernel(self._store, declared.name, declared.entry, 8 * _PRIOR_SERIES)
        samples = (measurements.sample(self._store, each, _PRIOR_ROWS) for each in related if each != self._series.id)
        return list(map(_results, islice(filter(None, samples), _PRIOR_SERIES)))


def proposer_for(
    store: Store,
    stored: Series,
    instance: Instance,
    settings: Settings,
    reuse: Callable[[str, float | None], None],
) -> Proposer:
    learns = strategy_of(settings).learns
    return (LearningProposer if learns else FixedProposer)(store, stored, instance, settings, reuse)


def _results(rows: Iterable[tuple[str, float | None]]) -> list[Result]:
    return [Result(parse(text), time_ms) for text, time_ms in rows]


def _ask(strategy: Strategy, count: int) -> Sequence[Values]:
    """A user's strategy gets no configuration past the constraints, which keep kernels within their buffers."""
    proposed = list(strategy.ask(count))[:count]
    if not type(strategy).__module__.startswith("farm."):
        for configuration in proposed:
            if not strategy.space.contains(configuration):
                raise FarmError(f"the strategy proposed {canonical(configuration)}, which is not in the space")
    return proposed
