"""Finds and reads the modules that a command line names."""

import os
import shlex
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.analysis.files import build_options, find_files
from farm.analysis.spirv.compile import CompileError, compile_file
from farm.analysis.spirv.corpus import Module, Skipped
from farm.model.errors import InputError

MAX_MODULE_BYTES = 64 * 2**20

_COMPILED_AT_ONCE = 64


def read_modules(paths: Sequence[Path], options: Sequence[str] = ()) -> Iterator[Module | Skipped]:
    """Folders are searched for `.spv` and `.cl` files. The latter are compiled, with these options added."""
    for path in (path for path in paths if not path.exists()):
        raise InputError(f"{path}: no such file or folder")
    files = find_files(paths, [".spv", ".cl"])
    sources = [(file, [*build_options(file, root), *options]) for file, root in files if file.suffix.lower() == ".cl"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(sources), _COMPILED_AT_ONCE):
            yield from pool.map(lambda source: _compile(*source), sources[start:][:_COMPILED_AT_ONCE])
    yield from (_read(file) for file, _ in files if file.suffix.lower() != ".cl")


def _compile(path: Path, options: Sequence[str]) -> Module | Skipped:
    try:
        return Module(name=str(path), data=compile_file(path, [shlex.join(options)]))
    except CompileError as error:
        return Skipped(name=str(path), reason=str(error))


def _read(path: Path) -> Module | Skipped:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_MODULE_BYTES + 1)
    except OSError as error:
        return Skipped(name=str(path), reason=f"cannot be read: {error.strerror}")
    if len(data) > MAX_MODULE_BYTES:
        return Skipped(name=str(path), reason=f"over the limit of {MAX_MODULE_BYTES >> 20} MiB for a module")
    return Module(name=str(path), data=data)
