"""Arrays that a sweep takes from `.npy` files."""

import tokenize
from pathlib import Path

import numpy as np

from farm.model.arrays import Array
from farm.model.errors import InputError
from farm.sweep.instance import MAX_BUFFER_BYTES


def load_array(path: Path, type_name: str, where: str) -> Array:
    """Mapped, so that one that is too large is refused unread."""
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f"{where}: cannot read {path}: {error.strerror}") from error
    except (ValueError, EOFError, SyntaxError, tokenize.TokenError) as error:
        raise InputError(f"{where}: {path} is not a whole .npy file of numbers; write it with numpy.save") from error
    dtype = np.dtype(type_name)
    if (size := array.size * dtype.itemsize) > MAX_BUFFER_BYTES:
        raise InputError(f"{where}: {path} would take {size / 2**30:,.1f} GiB; the limit is 16 GiB a buffer")
    if dtype.kind not in "fc" or not np.can_cast(array.dtype, dtype, "same_kind"):
        return array
    try:
        with np.errstate(over="raise"):
            return array.astype(dtype, copy=False)
    except FloatingPointError as error:
        raise InputError(f"{where}: {path} has values that do not fit the type {type_name}") from error


def check_layout(found: tuple[int, ...], declared: tuple[int, ...], where: str) -> None:
    """A flat array fits any shape, and any array a flat shape; but a transposed one would be scrambled."""
    theirs, ours = ([size for size in shape if size > 1] for shape in (found, declared))
    if len(theirs) == len(ours) > 1 and theirs != ours:
        raise InputError(
            f"{where}: the file has the shape {list(found)}, but the argument {list(declared)}; "
            "transpose the array, or save it flat"
        )
