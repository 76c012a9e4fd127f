"""Downloads. Each is the work of the very command that a user would run, in a process of its own.

So the two can never differ, and an export of a million rows neither holds up the pages nor leaves its memory behind.
"""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from farm.model.errors import FarmError, InputError
from farm.model.values import suggest


@dataclass(frozen=True)
class Export:
    file: str
    """What it is called by default. With no suffix it is a folder, which travels as a zip."""
    about: str
    options: tuple[str, ...] = ("kernel", "device", "precision")


_FILTERS = Export("", "").options
EXPORTS = {
    "database": Export("best.json", "Winners and defaults, for farm.lookup", (*_FILTERS, "defaults")),
    "c-header": Export("best.h", "The same in C99, with a lookup function", (*_FILTERS, "defaults")),
    "csv": Export("results.csv", "Each job's latest measurement"),
    "json": Export("results.json", "The same, as farm results prints it"),
    "parquet": Export("results.parquet", "The same, for data frames", (*_FILTERS, "best")),
    "clblast-json": Export("clblast", "Files like those of CLBlast's tuners", (*_FILTERS, "set")),
    "clblast-database": Export("database.json", "CLBlast's database.json", (*_FILTERS, "set")),
    "kernel-tuner": Export("caches", "Kernel Tuner caches", (*_FILTERS, "set")),
    "t4": Export("t4", "T4 results", (*_FILTERS, "set")),
    "runtimes": Export("runtimes.csv", "Times with transfers, by dataset", (*_FILTERS, "suite", "header")),
    "features": Export(
        "features.csv",
        "Static features, labelled with the faster device",
        (*_FILTERS, "suite", "cpu", "gpu", "group_by", "spirv", "per_configuration"),
    ),
    "report": Export("report.html", "These pages as one offline file", ("kernel", "sweep")),
}
_FLAGS = {"defaults": True, "best": False, "header": False, "spirv": False, "per_configuration": False}
"""With their defaults."""
_SUFFIXES = (".json", ".json.gz", ".csv", ".csv.gz", ".parquet", ".pq", ".gz")

_turns = threading.Semaphore(2)


class NoSuchExportError(InputError):
    pass


def export(db: str, name: str, query: Iterable[tuple[str, str]], folder: Path) -> tuple[Path, list[str]]:
    """The file, which is put in `folder`, and the command's notices."""
    if name == "clblast-headers":
        raise InputError(
            "clblast-headers merges into your own copy of CLBlast's source, which the server cannot see; "
            "export clblast-database, `farm import` that, and export the headers without --server"
        )
    if name not in EXPORTS:
        raise NoSuchExportError(f"there is no export '{name}'; {suggest(name, EXPORTS)}")
    output, arguments = folder / EXPORTS[name].file, []
    for option, value in query:
        if option == "file":
            # Only a known suffix is taken from the caller's name, never a path.
            suffix = next((each for each in _SUFFIXES if value.lower().endswith(each)), output.suffix)
            output = output.with_suffix(suffix)
        else:
            arguments += _arguments(name, option, value)
    command = [sys.executable, "-P", "-m", "farm", *(["export"] if name != "report" else []), name]
    environment = {key: value for key, value in os.environ.items() if key not in ("FARM_SERVER", "FARM_TOKEN")}
    with _turns:
        done = subprocess.run(
            [*command, f"--output={output}", *arguments],
            env=environment | {"FARM_DB": db},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
    said = done.stderr.replace(f"{folder}/", "").strip()
    if done.returncode:
        cause = said.rpartition("rror: ")[2] if said.startswith("Usage") else said.partition("error: ")[2] or said
        raise (InputError if done.returncode == InputError.exit_status else FarmError)(cause or "it failed")
    if output.is_dir():
        output = Path(shutil.make_archive(str(output), "zip", output))
    return output, [line for line in said.splitlines() if not line.startswith("wrote ")]


def _arguments(name: str, option: str, value: str) -> list[str]:
    if option not in EXPORTS[name].options:
        raise InputError(f"the export {name} has no option '{option}'; {suggest(option, EXPORTS[name].options)}")
    flag = option.replace("_", "-")
    if option not in _FLAGS:
        return [f"--{flag}={value}"]
    if value.lower() not in ("true", "false"):
        raise InputError(f"{option} must be true or false, not '{value}'")
    is_set = value.lower() == "true"
    return [] if is_set == _FLAGS[option] else [f"--{flag}" if is_set else f"--no-{flag}"]
