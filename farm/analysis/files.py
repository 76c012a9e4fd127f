"""The kernel files that a user names, and the build options that lie beside them."""

import shlex
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

from farm.analysis.parsers import Source
from farm.model.errors import InputError

FLAGS_FILE = "compile_flags.txt"
"""Where clang's own tools look for options."""

_TAKE_A_VALUE = ("-D", "-U", "-I")


def find_sources(paths: Iterable[Path]) -> Iterator[Source]:
    """Each file, and the .cl files below each folder, with the options of the nearest flags file within it."""
    flags_in = cache(_flags_in)
    for path in paths:
        root = path if path.is_dir() else path.parent
        for file in _below(path) if path.is_dir() else [path]:
            nearest = (flags_in(root / folder) for folder in file.relative_to(root).parents)
            flags = next((each for each in nearest if each is not None), [])
            yield Source(name=str(file), options=[*flags, f"-I{root}"])


def _below(folder: Path) -> list[Path]:
    # macOS leaves a hidden ._NAME.cl beside each file of an archive.
    files = sorted(each for each in folder.rglob("[!.]*.[cC][lL]") if not each.is_dir())
    if not files:
        raise InputError(f"{folder}: holds no .cl files")
    return files


def _flags_in(folder: Path) -> list[str] | None:
    """Macros, include folders and `-cl-` options. The file may be meant for the host's C++ too."""
    path = folder / FLAGS_FILE
    try:
        if not path.is_file():
            return None
        words = iter(shlex.split(path.read_text(encoding="utf-8-sig"), comments=True))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as build options: {error}") from error
    flags = [word + next(words, "") if word in _TAKE_A_VALUE else word for word in words]
    wanted = (flag for flag in flags if flag.startswith((*_TAKE_A_VALUE, "-cl-")))
    return [f"-I{folder / flag[2:]}" if flag.startswith("-I") else flag for flag in wanted]
