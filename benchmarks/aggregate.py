"""Bests and defaults for a million measurements over 100 devices: seconds and peak memory.

Every device has every kernel. Half of the kernels compete in pairs for an entry, each device samples
half of each space, 2% of the jobs fail, and each series has a round of finals.
"""

import argparse
import resource
import time

import numpy as np
import pandas as pd

from farm.aggregate.records import records
from farm.database.file import dumps
from farm.model.values import canonical

FINALISTS = 5


def frames(count: int, devices: int, kernels: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    rng = np.random.default_rng(0)
    series = pd.DataFrame(
        {
            "kernel": f"kernel_{kernel}",
            "precision": "32",
            "entry": f"Entry{kernel // 2}" if kernel < kernels // 2 else None,
            "problem": canonical({"n": 1024}),
            "type": "GPU" if device % 5 else "CPU",
            "vendor": f"vendor {device % 4}",
            "architecture": f"architecture {device % 20}" if device % 5 else "",
            "name": f"device {device}",
            "origin": "farm",
            "clock": "event",
            "finished": True,
            "submitted": 1,
        }
        for kernel in range(kernels)
        for device in range(devices)
    )
    each = count // len(series)
    # As long as a configuration of CLBlast's xgemm.
    padding = {f"PARAM{number}": 16 for number in range(12)}
    spaces = [
        np.array([canonical({"ID": kernel * 2 * each + row, **padding}) for row in range(2 * each)], object)
        for kernel in range(kernels)
    ]
    parts = []
    for number in series.index:
        rows = rng.permutation(2 * each)[: each - FINALISTS]
        times = rng.lognormal(size=len(rows))
        times[rng.random(len(rows)) < 0.02] = np.nan
        finalists = np.argsort(times)[:FINALISTS]
        parts.append(
            pd.DataFrame(
                {
                    "series": number,
                    "configuration": spaces[number // devices][np.r_[rows, rows[finalists]]],
                    "purpose": ["search"] * len(rows) + ["final"] * FINALISTS,
                    "time_ms": np.r_[times, times[finalists] * rng.uniform(0.9, 1.1, FINALISTS)],
                }
            )
        )
    measurements = pd.concat(parts, ignore_index=True).reset_index(names="id")
    status = np.where(measurements["time_ms"].isna(), "wrong", "ok")
    return series, measurements.assign(status=status, attempt=0, verified=True, card="0", message="")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measurements", type=int, default=1_000_000)
    parser.add_argument("--devices", type=int, default=100)
    parser.add_argument("--kernels", type=int, default=20)
    arguments = parser.parse_args()
    series, measurements = frames(arguments.measurements, arguments.devices, arguments.kernels)

    wall, cpu = time.perf_counter(), time.process_time()
    built = records(series, measurements)
    dumps(built)
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{len(measurements):,} measurements, {len(built):,} records")
    print(f"{wall:.1f} s ({cpu:.1f} s of CPU), {peak:.2f} GB at the peak")


if __name__ == "__main__":
    main()
