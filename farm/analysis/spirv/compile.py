"""OpenCL C to SPIR-V, through clang and llvm-spirv."""

import shlex
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farm.analysis.tools import CLANG, LLVM_SPIRV
from farm.model.errors import FarmError

TIMEOUT = 120
"""Seconds for each of the two programs."""

_FLAGS = (
    *("-c", "-x", "cl", "-cl-std=CL1.2", "-target", "spir64", "-emit-llvm", "-w"),
    # llvm-spirv cannot translate much of what the optimiser produces.
    "-O0",
    # Under C99's rules an `inline` function that is not inlined has no body, and would go uncounted.
    "-fgnu89-inline",
)
_VENDOR_OPTIONS = ("-cl-nv-", "-cl-intel-", "-cl-arm-", "-cl-qcom-")


class CompileError(FarmError):
    """The message is the compiler's first complaint."""


@dataclass(frozen=True, kw_only=True)
class Program:
    source: str
    options: tuple[str, ...] = ()
    """OpenCL build options, macros included."""
    includes: Mapping[str, str] = field(default_factory=dict, hash=False)
    """The text of each included file, by the name that includes it."""
    name: str = "kernel.cl"


def compile_file(path: Path, options: Sequence[str] = ()) -> bytes:
    # An absolute path cannot be taken for an option.
    bitcode = _run([str(CLANG.find()), *_FLAGS, *_portable(options), str(path.absolute()), "-o", "-"])
    return _run([str(LLVM_SPIRV.find()), "-o", "-"], bitcode)


def compile_program(program: Program) -> bytes:
    with tempfile.TemporaryDirectory() as name:
        root = Path(name).resolve()
        # The source lies as deep as its includes climb, so that `../common.h` is inside the root too.
        folder = root.joinpath(*["_"] * max((each.count("..") for each in program.includes), default=0))
        source = folder / Path(program.name).name
        for path, text in [*((folder / n, t) for n, t in program.includes.items()), (source, program.source)]:
            if not path.resolve().is_relative_to(root):
                raise CompileError(f"{program.name}: includes {path} by an absolute path")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
        try:
            return compile_file(source, [*program.options, shlex.quote(f"-I{folder}")])
        except CompileError as error:
            raise CompileError(str(error).replace(f"{folder}/", "")) from error


def _portable(options: Sequence[str]) -> list[str]:
    """Macros, include folders and standard options. The rest are a driver's own, or could steer clang."""
    try:
        words = iter(shlex.split(" ".join(options)))
    except ValueError as error:
        raise CompileError(f"the build options are malformed: {error}") from error
    joined = [word + next(words, "") if word in ("-D", "-U", "-I") else word for word in words]
    wanted = [word for word in joined if word.startswith(("-D", "-U", "-I", "-cl-")) and len(word) > 2]
    return [word for word in wanted if not word.startswith(_VENDOR_OPTIONS)]


def _run(command: list[str], stdin: bytes = b"") -> bytes:
    program = Path(command[0]).name
    try:
        done = subprocess.run(command, input=stdin, capture_output=True, timeout=TIMEOUT, check=False)
    except subprocess.TimeoutExpired as error:
        raise CompileError(f"{program} took over {TIMEOUT} s") from error
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().splitlines() or [f"status {done.returncode}"]
        raise CompileError(f"{program}: {next((line for line in lines if 'error' in line), lines[0])}")
    return done.stdout
