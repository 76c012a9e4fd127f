"""Asks a model about kernels that were never timed."""

from pathlib import Path

import numpy as np
import pandas as pd

from farm.analysis.features import file_features
from farm.analysis.mapping.forest import Forest
from farm.model.errors import InputError
from farm.model.features import derived


def kernel_table(path: Path, transfer: int, wgsize: int, work_items: int | None = None) -> pd.DataFrame:
    """Returns the features of a file's kernels."""
    rows = list(file_features([path]))
    if not rows or "error" in rows[0]:
        raise InputError(rows[0]["error"] if rows else f"{path}: has no __kernel function")
    table = pd.DataFrame(rows).assign(transfer=transfer, wgsize=wgsize, work_items=work_items or np.nan)
    return table.assign(**derived(table))


def picks(forest: Forest, table: pd.DataFrame) -> pd.DataFrame:
    """Returns the columns that name each row, and its `prediction`."""
    names = [name for name in ("file", "kernel", "benchmark", "dataset") if name in table]
    return table[names].fillna("").assign(prediction=np.where(forest.picks_gpu(table), "GPU", "CPU"))
