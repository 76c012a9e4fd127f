"""A recorded space: a table of parameter columns and `time_ms`, which is empty for a failure."""

import math
from collections.abc import Sequence
from pathlib import Path

from farm.formats.table import read_table, require
from farm.model.errors import InputError
from farm.model.values import Value, Values

_TIME = "time_ms"


def read_recorded(path: Path, parameters: Sequence[str] = ()) -> list[tuple[Values, float | None]]:
    """Each row's configuration and time. Columns named in `parameters` are found in any letter case."""
    table = read_table(path, [_TIME], optional=parameters, numbers=[_TIME])
    names = [name for name in table.columns if name != _TIME]
    if not names or table.empty:
        raise InputError(f"{path}: needs a column for each parameter beside {_TIME}, and a row of values")
    if parameters and not set(parameters) & set(names):
        raise InputError(f"{path}: has none of the parameters {', '.join(parameters)}; is it another kernel's?")
    times = table[_TIME]
    valid = times.isna() | times.between(0, math.inf, "left")
    require(path, table, _TIME, valid, "a time from 0 up, or empty for a failure")
    for name in names:
        require(path, table, name, table[name].notna(), "the parameter's value")
    rows = zip(*(map(_whole_if_can_be, table[name].tolist()) for name in names), strict=True)
    return [
        (dict(zip(names, row, strict=True)), None if math.isnan(time) else float(time))
        for row, time in zip(rows, times.tolist(), strict=True)
    ]


def _whole_if_can_be(value: Value) -> Value:
    """A spreadsheet may write 64 as 64.0, and the search looks at whole numbers' factors."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
