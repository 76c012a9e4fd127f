"""The contents of arguments. The submitter and every worker make the same ones from a declaration."""

import math
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farm.model.job import Argument

Array = NDArray[Any]
FILLS = ("random", "zeros", "arange")

_RANDOM_CHUNK = 2**16


def scalar(argument: Argument) -> np.generic:
    value = complex(*argument.value) if isinstance(argument.value, tuple) else argument.value
    result: np.generic = np.dtype(argument.type).type(value)
    return result


def contents(argument: Argument, blob: Callable[[str], bytes]) -> Array:
    """What a buffer holds before a run, flat. `blob` gives the bytes for a digest."""
    dtype, count = np.dtype(argument.type), math.prod(argument.shape)
    if argument.blob:
        return np.frombuffer(blob(argument.blob), dtype)
    match argument.fill:
        case None:
            return poison(dtype, count)
        case "random":
            return _random(argument.name, dtype, count)
        case "arange":
            return np.arange(count).astype(dtype)
        case fill:
            return np.full(count, 0 if fill == "zeros" else fill, dtype)


def poison(dtype: np.dtype[Any], count: int) -> Array:
    # All ones is NaN at every width; as an integer it would be a plausible -1.
    return np.full(count * dtype.itemsize, 0xFF if dtype.kind in "fc" else 0xA5, np.uint8).view(dtype)


def _random(name: str, dtype: np.dtype[Any], count: int) -> Array:
    if dtype.kind == "c":
        return _random(name, np.finfo(dtype).dtype, 2 * count).view(dtype)
    # numpy promises the same raw bits in every release, but not the same distributions.
    generator = np.random.PCG64(zlib.crc32(name.encode()))
    values = np.empty(count, dtype)
    for start in range(0, count, _RANDOM_CHUNK):
        part = values[start : start + _RANDOM_CHUNK]
        bits = generator.random_raw(len(part))
        if dtype.kind == "f":
            precision = np.finfo(dtype).nmant + 1
            part[:] = (bits >> np.uint64(64 - precision)).view(np.int64)
            part *= dtype.type(2.0**-precision)
        else:
            part[:] = bits % np.uint64(2 if dtype.kind == "b" else 100)
    return values
