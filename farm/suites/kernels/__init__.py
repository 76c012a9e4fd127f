"""`kernels:DIR`: a sweep for each kernel in a folder of .cl files, with no sweep file."""

import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from farm.analysis.parsers import Source, analyse, kernel_files
from farm.analysis.signature import kernel_signatures
from farm.analysis.syntax import SourceError
from farm.model.bare import BARE_KIND
from farm.model.errors import InputError
from farm.suites.kernels import clsmith, synthesis
from farm.suites.kernels.names import sweep_names
from farm.suites.request import SuiteRequest
from farm.sweep.includes import read_source
from farm.sweep.sweep import Sweep

log = logging.getLogger(__name__)

OWN_VALUES = ("size", "WGS")
FLAGS_FILE = "compile_flags.txt"


def sweeps(selector: str, request: SuiteRequest) -> list[Sweep]:
    # A shell leaves a tilde alone after the colon.
    root = Path(selector).expanduser()
    if not selector or not root.exists():
        raise InputError(f"kernels:{selector}: no such folder; name one with .cl files, as in kernels:my/kernels")
    folder = root if root.is_dir() else root.parent
    includes, options = _flags(folder)
    sources = list(_sources(kernel_files([root]), [folder, *includes], options))

    tables = {}
    for source, signatures in zip(sources, analyse(kernel_signatures, sources), strict=True):
        if isinstance(signatures, SourceError):
            log.warning("skipped %s: %s", source.name, signatures)
            continue
        assert source.text is not None
        for kernel, signature in signatures.items():
            if signature.obstacle:
                log.warning("skipped %s in %s: %s", kernel, source.name, signature.obstacle)
                continue
            keys = clsmith.keys(source.text, signature) or synthesis.keys(signature, request.values)
            # The kernel's own WGS is not ours, which only sets the launch.
            text = f"#undef WGS\n{source.text}" if "WGS" in source.text else source.text
            tables[Path(source.name), kernel] = {"source": text, "kernel": kernel, **keys}
    if not tables:
        raise InputError(f"kernels:{selector}: has no kernel that can be run")
    names = sweep_names(folder, list(tables))
    return [Sweep(name=names[key], kind=BARE_KIND, options=options, **keys) for key, keys in tables.items()]


def _flags(folder: Path) -> tuple[list[Path], list[str]]:
    """The include folders and other build options, from the file in which clang's tools look for them."""
    path = folder / FLAGS_FILE
    try:
        text = path.read_text(encoding="utf-8-sig").replace("-I ", "-I") if path.exists() else ""
        flags = shlex.split(text, comments=True)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as build options: {error}") from error
    includes = [folder / flag[2:] for flag in flags if flag.startswith("-I")]
    return includes, [flag for flag in flags if not flag.startswith("-I")]


def _sources(paths: list[Path], includes: list[Path], options: list[str]) -> Iterator[Source]:
    for path in paths:
        try:
            yield Source(name=str(path), text=read_source(path, str(path), includes), options=options)
        except InputError as error:
            log.warning("skipped %s", error)
