import dataclasses
import logging
from functools import partial
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from farm.sweep.versions import version_of


class Scaler:
    def __init__(self, factor):
        self._factor = factor

    def apply(self, x):
        return self._factor * x

    __call__ = apply


@dataclasses.dataclass(slots=True)
class Slotted:
    factor: int


def using(value):
    return lambda x: (value, x)


@pytest.mark.parametrize(
    "make",
    [
        using,
        lambda n: using({"factor": [n]}),
        lambda n: using({n, "text"}),
        lambda n: using(np.full(4, n)),
        lambda n: using(pd.Series([n])),
        lambda n: using(SimpleNamespace(factor=n)),
        lambda n: using(Slotted(n)),
        lambda n: lambda x, *, factor=n: factor * x,
        lambda n: partial(np.multiply, n),
        lambda n: Scaler(n).apply,
        Scaler,
    ],
)
def test_a_function_has_a_new_version_exactly_when_a_value_that_it_uses_changes(make):
    assert version_of(make(2)) == version_of(make(2)) != version_of(make(3))


def test_a_librarys_state_does_not_count():
    function = using(logging.getLogger("versions"))
    before = version_of(function)
    logging.getLogger("versions.another").info("noise")
    assert version_of(function) == before
