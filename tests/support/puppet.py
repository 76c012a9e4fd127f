"""Sweeps of a kernel that waits, errs, crashes or kills its worker on cue."""

import shutil
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_suffix(".cl")


def write_sweep(folder, name="puppet", *, jobs=24, ms=0, waits=0, kills=0, errs=0, crashes=0, prologue=""):
    """Its one parameter is JOB, from 0; each cue is an expression of that. Returns the sweep file."""
    folder = Path(folder)
    (folder / f"{name}.cl").write_text(f"{prologue}\n{SOURCE.read_text()}")
    np.save(folder / "answer.npy", np.array([42], np.int32))
    cues = {"job": "JOB", "ms": ms, "waits": waits, "kills": kills, "errs": errs, "crashes": crashes}
    scalars = "".join(f'{{name = "{cue}", type = "int32", value = "0 + ({value})"}},\n' for cue, value in cues.items())
    path = folder / f"{name}.toml"
    path.write_text(f"""
        name = "{name}"
        kernel = "puppet"
        source = "{name}.cl"
        global_size = [1]
        local_size = [1]
        parameters = {{JOB = {list(range(jobs))}}}
        arguments = [{scalars}{{name = "out", type = "int32", shape = [1], output = true}}]
        verify = {{expected = {{out = "answer.npy"}}}}
        measure = {{timeout = 250}}
    """)
    return path


class Gate:
    """While it is shut, a job that `waits` stands inside its launch, in any worker started in this folder."""

    def __init__(self, folder):
        self._path = Path(folder) / "gate"
        self._path.mkdir()

    def is_reached(self):
        return (self._path / "reached").exists()

    def forget(self):
        (self._path / "reached").rmdir()

    def open(self):
        # A waiting kernel keeps making its folder, so the gate is first moved out of its reach.
        shutil.rmtree(self._path.rename(self._path.with_name("opened")), ignore_errors=True)
