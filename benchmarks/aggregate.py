"""Times `farm export database` on a SQLite store of a million measurements over 100 devices.

Every device has every kernel, and samples half of its space. Half of the kernels compete in pairs for an
entry, 2% of the jobs fail, and each series has a round of finals. The time includes start-up and reading.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from farm.model.device import Device, Tags
from farm.model.measurement import Measurement, Purpose, Status
from farm.model.values import canonical
from farm.store import measurements, series
from farm.store.connection import Store
from farm.store.tables import MEASUREMENT

FINALISTS = 5
PADDING = {f"PARAM{number}": 16 for number in range(12)}
"""Makes a configuration as long as one of CLBlast's xgemm."""


def device(number: int) -> Device:
    is_gpu = number % 5 > 0
    tags = Tags(
        type="GPU" if is_gpu else "CPU",
        vendor=f"vendor {number % 4}",
        architecture=f"architecture {number % 20}" if is_gpu else "",
        name=f"device {number}",
    )
    return Device(tags=tags)


def outcome(configuration: str, time_ms: float) -> Measurement:
    if np.isnan(time_ms):
        return Measurement(configuration=configuration, status=Status.WRONG)
    return Measurement(configuration=configuration, status=Status.OK, time_ms=time_ms, verified=True)


def fill(store: Store, count: int, devices: int, kernels: int) -> None:
    rng, each = np.random.default_rng(0), count // (devices * kernels)
    for kernel in range(kernels):
        space = [canonical({"ID": kernel * 2 * each + row, **PADDING}) for row in range(2 * each)]
        names = {
            "kernel": f"kernel_{kernel}",
            "entry": f"Entry{kernel // 2}" if kernel < kernels // 2 else None,
        }
        with store.writing() as connection:
            for number in range(devices):
                new = series.NewSeries(**names, precision="32", revision="r", problem="{}", device=device(number))
                series_id = series.add(store, connection, new, 1)
                sample = [space[row] for row in rng.permutation(2 * each)[: each - FINALISTS]]
                times = np.where(rng.random(len(sample)) < 0.02, np.nan, rng.lognormal(size=len(sample)))
                fastest = np.argsort(times)[:FINALISTS]
                finals = [outcome(sample[row], float(times[row]) * rng.uniform(0.9, 1.1)) for row in fastest]
                rows = measurements.rows(series_id, map(outcome, sample, times.tolist()), Purpose.SEARCH, 0, "0")
                rows += measurements.rows(series_id, finals, Purpose.FINAL, 1, "0")
                connection.execute(MEASUREMENT.insert(), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measurements", type=int, default=1_000_000)
    parser.add_argument("--devices", type=int, default=100)
    parser.add_argument("--kernels", type=int, default=20)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        with Store(Path(folder, "farm.db"), create=True) as store:
            fill(store, arguments.measurements, arguments.devices, arguments.kernels)
        began = time.perf_counter()
        command = [sys.executable, "-m", "farm", "export", "database", "--db", "farm.db", "-o", "best.json"]
        subprocess.run(command, cwd=folder, check=True)
        seconds = time.perf_counter() - began
        records = json.loads(Path(folder, "best.json").read_text())["records"]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{arguments.measurements:,} measurements, {len(records):,} records")
    print(f"{seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
