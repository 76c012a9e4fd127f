"""Python references: loading one, naming its version, and running it for a problem."""

import contextlib
import inspect
import os
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from farm.model import arrays
from farm.model.errors import InputError
from farm.model.job import Argument
from farm.model.values import describe, fingerprint, suggest
from farm.sweep.instance import Instance
from farm.sweep.versions import version_of


@dataclass(frozen=True)
class Reference:
    function: Callable[..., Any]
    version: str
    """Changes when the function does, which starts a new revision."""
    folder: Path | None = None
    """Where its file is, and the modules that it may import."""

    @classmethod
    def of(cls, function: Callable[..., Any]) -> "Reference":
        return cls(function, version_of(function))

    @classmethod
    def load(cls, target: str, folder: Path, where: str) -> "Reference":
        """From `file.py:function`."""
        file, _, name = target.rpartition(":")
        if not file or not name.isidentifier():
            raise InputError(f"{where}: '{target}' should read FILE.py:FUNCTION")
        path = folder / file
        if not path.is_file():
            raise InputError(f"{where}: there is no file {path}")
        with _users_code(f"{where}: loading {path}"), _importing_from(path.parent) as helpers:
            defined = runpy.run_path(str(path))
        functions = [each for each, value in defined.items() if callable(value)]
        if name not in functions:
            raise InputError(f"{where}: {path} has no function '{name}'; {suggest(name, functions)}")
        texts = (each.read_text(encoding="utf-8-sig", errors="replace") for each in (path, *helpers))
        return cls(defined[name], fingerprint(*texts, name), path.parent)

    def run(self, instance: Instance, blob: Callable[[str], bytes]) -> dict[str, bytes]:
        """Each output's right bytes. The function gets the arguments, and problem values, that it names."""
        where = f"{instance.plan.origin}: verify.reference"
        arguments = {each.name: each for each in instance.problem_arguments if each.role != "local"}
        given: dict[str, Any] = {}
        with _users_code(f"{where}: reading its signature"):
            signature = inspect.signature(self.function)
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                given |= {name: _value(argument, blob) for name, argument in arguments.items() if name not in given}
            elif name in arguments:
                given[name] = _value(arguments[name], blob)
            elif name in instance.problem:
                given[name] = instance.problem[name]
            elif parameter.default is parameter.empty and parameter.kind is not parameter.VAR_POSITIONAL:
                raise InputError(
                    f"{where} takes '{name}', but gets only what depends on the problem alone: "
                    + ", ".join(arguments | dict(instance.problem))
                )
        with _users_code(f"{where} for {describe(instance.problem) or 'the problem'}"), _importing_from(self.folder):
            returned = self.function(**given)
        outputs = instance.plan.declaration.outputs
        if not isinstance(returned, Mapping) or returned.keys() != set(outputs):
            shape = ", ".join(f'"{name}": array' for name in outputs)
            raise InputError(f"{where} must return {{{shape}}}: every output, and nothing else")
        return {name: as_bytes(returned[name], arguments[name].type, f"{where}: '{name}'") for name in outputs}


def check_memory(instances: Sequence[Instance]) -> None:
    """A reference that cannot fit would have this process killed, with no word of why."""
    buffers = [[each for each in instance.problem_arguments if each.role == "buffer"] for instance in instances]
    kept = sum(each.nbytes for problem in buffers for each in problem if each.output)
    needed = kept + 2 * max(sum(each.nbytes for each in problem) for problem in buffers)
    present = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > present:
        raise InputError(
            f"{instances[0].plan.origin}: verify.reference would need about {needed / 2**30:,.0f} GiB, and this host "
            f"has {present / 2**30:,.0f}; take fewer or smaller problems, or verify with a kernel or a baseline"
        )


def as_bytes(values: Any, type_name: str, where: str) -> bytes:
    """An array's bytes in the argument's type. Floats may be rounded; nothing else may change."""
    try:
        array, dtype = np.asarray(values), np.dtype(type_name)
    except ValueError as error:
        raise InputError(f"{where} is not an array: {error}") from error
    if array.dtype.kind not in "biufc" or (array.dtype.kind == "c" and dtype.kind != "c"):
        raise InputError(f"{where} holds {array.dtype}, which cannot be taken as {type_name}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, copy=False)
    if dtype.kind in "biu" and array.dtype != dtype and not np.array_equal(converted, array):
        raise InputError(f"{where} has values that do not fit the type {type_name}")
    return converted.tobytes()


def _value(argument: Argument, blob: Callable[[str], bytes]) -> Any:
    if argument.role == "scalar":
        return arrays.scalar(argument)
    if argument.fill is None and not argument.blob:
        return np.zeros(argument.shape, argument.type)
    return np.require(arrays.contents(argument, blob), requirements="W").reshape(argument.shape)


@contextlib.contextmanager
def _users_code(doing: str) -> Iterator[None]:
    try:
        # Its prints would spoil the JSON on stdout.
        with contextlib.redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{doing} raised {type(error).__name__}: {error}") from error


@contextlib.contextmanager
def _importing_from(folder: Path | None) -> Iterator[list[Path]]:
    """Afterwards, the list has the files imported from there. They are forgotten: another sweep's may share a name."""
    files: list[Path] = []
    if folder is None:
        yield files
        return
    home, before = folder.absolute(), set(sys.modules)
    sys.path.insert(0, str(home))
    try:
        yield files
    finally:
        sys.path.remove(str(home))
        for name in sorted(sys.modules.keys() - before):
            top, file = name.partition(".")[0], Path(getattr(sys.modules[name], "__file__", None) or "")
            if top not in before and (file == home / f"{top}.py" or file.is_relative_to(home / top)):
                files.append(file)
                del sys.modules[name]
