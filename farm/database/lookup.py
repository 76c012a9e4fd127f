"""Serves an application at run time, from exported files."""

import copy
import functools
import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from farm.database.file import load
from farm.database.index import Index, search
from farm.database.record import Record
from farm.model.device import TAG_NAMES, RawInfo, Tags
from farm.model.errors import InputError
from farm.model.values import Value, Values

_File = str | os.PathLike[str]


def lookup(
    database_file: _File,
    kernel: str,
    device: Any,
    *,
    precision: str | int = "32",
    problem: Values | None = None,
    overlays: Sequence[_File] = (),
) -> Record:
    """The best known parameters for a kernel or an entry, as `.parameters`, and `.level` for how they fit.

    `database_file` comes from `farm export database`; `overlays` are more such files, searched first.
    `device` is a `pyopencl.Device`, or a mapping with any of `type`, `vendor`, `architecture` and `name`.
    Of the tuned problems, the nearest to `problem` is taken, or else the largest.
    Raises `LookupError` if nothing matches. A file is parsed once, and again when it changes.
    """
    files = [overlays] if isinstance(overlays, str | os.PathLike) else overlays
    indexes = [open_index(Path(file)) for file in (*files, database_file)]
    wanted = {name: _plain(name, value) for name, value in (problem or {}).items()}
    record = search(indexes, kernel, str(precision), tags_of(device), wanted)
    # The caller may change what it gets, and the record is cached.
    return copy.deepcopy(record)


def tags_of(device: Any) -> Tags:
    """Takes the driver's own spelling too, such as `NVIDIA Corporation`."""
    if isinstance(device, Tags):
        return device
    if hasattr(device, "extensions"):
        return RawInfo.of(device).tags()
    if not isinstance(device, Mapping) or (device and device.keys().isdisjoint(TAG_NAMES)):
        raise InputError(f"device: give a pyopencl.Device or a dict of {', '.join(TAG_NAMES)}; not {device!r}")
    kind, vendor, architecture, name = (str(device.get(tag) or "").strip("\0 ") for tag in TAG_NAMES)
    tags = RawInfo(type=kind, vendor=vendor, name=name).tags()
    return replace(tags, type=kind or tags.type, architecture=architecture)


def open_index(path: Path) -> Index:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    return _parsed(path, (status.st_dev, status.st_ino, status.st_mtime_ns, status.st_size))


@functools.lru_cache(maxsize=16)
def _parsed(path: Path, _stamp: object) -> Index:
    return Index(load(path))


def _plain(name: str, value: object) -> Value:
    """Sizes often arrive as numpy's numbers."""
    if isinstance(value, str | int):
        return value
    if isinstance(value, numbers.Real) and math.isfinite(value):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    raise InputError(f"problem: {name} must be a number or a text, not {value!r}")
