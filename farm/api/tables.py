"""Job documents as one flat table."""

from collections.abc import Sequence

import pandas as pd

from farm.api.documents import Document

_FIRST = ("kernel", "precision")
_DEVICE = ("type", "vendor", "architecture", "name", "driver")
_TRANSFER = ("transfer_bytes", "transfer_ms")
_LAST = ("status", "time_ms", "verified", "gflops", "gb_per_s", *_TRANSFER, "message", "revision", "origin", "clock")


def flat(jobs: Sequence[Document]) -> pd.DataFrame:
    """A column for each problem value and parameter, with a prefix only where its name is taken."""
    devices = [f"device_{tag}" for tag in _DEVICE]
    columns = {name: [job[name] for job in jobs] for name in _FIRST}
    columns |= {name: [job["device"][tag] for job in jobs] for name, tag in zip(devices, _DEVICE, strict=True)}
    for group, prefix in (("problem", "problem_"), ("parameters", "parameter_")):
        for name in dict.fromkeys(name for job in jobs for name in job[group]):
            is_taken = name in columns or name in (*_LAST, "best")
            columns[prefix * is_taken + name] = [job[group].get(name) for job in jobs]
    # Whole numbers stay whole where some kernel lacks the column.
    frame = pd.DataFrame({name: pd.array(values) if None in values else values for name, values in columns.items()})
    outcomes = pd.DataFrame({name: [job[name] for job in jobs] for name in _LAST})
    fractions = dict.fromkeys(("time_ms", "gflops", "gb_per_s", "transfer_ms"), "float64")
    return frame.join(outcomes.astype(fractions | {"transfer_bytes": "Int64"}))
