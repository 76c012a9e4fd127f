"""Finds and reads the modules that a command line names."""

import functools
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from farm.analysis.spirv.compile import CompileError, compile_file
from farm.analysis.spirv.corpus import Module, Skipped
from farm.model.errors import InputError

MAX_MODULE_BYTES = 64 * 2**20

_COMPILED_AT_ONCE = 64


def read_modules(paths: Sequence[Path], options: Sequence[str] = ()) -> Iterator[Module | Skipped]:
    """Folders are searched for `.spv` and `.cl` files. The latter are compiled, with these build options."""
    files = _files(paths)
    sources = [file for file in files if file.suffix.lower() == ".cl"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for start in range(0, len(sources), _COMPILED_AT_ONCE):
            yield from pool.map(functools.partial(_compile, options), sources[start:][:_COMPILED_AT_ONCE])
    yield from (_read(file) for file in files if file.suffix.lower() != ".cl")


def _files(paths: Sequence[Path]) -> list[Path]:
    """A file that is named twice, or is also inside a named folder, counts once."""
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        if not path.is_dir():
            found.setdefault(path.resolve(), path)
            continue
        inside = [file for file in path.rglob("*") if file.suffix.lower() in (".spv", ".cl")]
        if not inside:
            raise InputError(f"{path}: the folder holds no .spv or .cl file")
        folder = path.resolve()
        for file in sorted(filter(Path.is_file, inside)):
            found.setdefault(folder / file.relative_to(path), file)
    return list(found.values())


def _compile(options: Sequence[str], path: Path) -> Module | Skipped:
    try:
        return Module(name=str(path), data=compile_file(path, options))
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
