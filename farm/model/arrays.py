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
            # All ones is NaN at every width; as an integer it would be a plausible -1.
            return np.full(argument.nbytes, 0xFF if dtype.kind in "fc" else 0xA5, np.uint8).view(dtype)
        case "random":
            return _random(argument.name, dtype, count)
        case "arange":
            return np.arange(count).astype(dtype)
        case fill:
            return np.full(count, 0 if fill == "zeros" else fill, dtype)


def _random(name: str, dtype: np.dtype[Any], count: int) -> Array:
    if dtype.kind == "c":
        return _random(name, np.finfo(dtype).dtype, 2 * count).view(dtype)
    # numpy promises the same raw bits in every release, but not the same distributions.
    bits = np.random.PCG64(zlib.crc32(name.encode())).random_raw(count)
    if dtype.kind != "f":
        return (bits % np.uint64(2 if dtype.kind == "b" else 100)).astype(dtype)
    precision = np.finfo(dtype).nmant + 1
    bits >>= np.uint64(64 - precision)
    values = bits.astype(dtype)
    values *= dtype.type(2.0**-precision)
    return values
