"""Every configuration, in the order of the value lists."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from farm.model.values import Values
from farm.search.strategy import Strategy


class Exhaustive(Strategy):
    def ask(self, n: int) -> Sequence[Values]:
        return self.space.configurations(np.fromiter(islice(self._points, n), np.int64))

    @cached_property
    def _points(self) -> Iterator[np.int64]:
        return (point for chunk in self.space.chunks() for point in chunk)
