"""The labelled table of Cummins et al. (CGO 2017)."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from farm.aggregate.labelled import completed, in_suites, with_groups, with_norms_and_axes
from farm.formats.table import read_table, require
from farm.model.errors import InputError
from farm.model.features import AXES, CLASSES, DERIVED, LABELLED, NORMS, OPTIONAL, RAW, SYNTHETIC, TIMES, derived

log = logging.getLogger(__name__)

_TEXT = ("benchmark", "dataset", "oracle")
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0", ""), False),
}


def read_features(path: str | Path, *, suite: str | Sequence[str] = (), group_by: str | None = None) -> pd.DataFrame:
    """Reads a labelled table, CSV or Parquet, and adds the norms and `E1` to `E4`.

    `suite` keeps the rows of those suites. `group_by` is `class`, `suite`, `prog` or `benchmark`, and adds
    the column `Group`. A table without the column `synthetic` gets it, with every row real.
    """
    path = Path(path)
    table = _read(path, ("benchmark", "dataset", *RAW, "oracle", *TIMES))
    table["oracle"] = table["oracle"].str.upper()
    require(path, table, "benchmark", table["benchmark"].notna(), "a name")
    require(path, table, "oracle", table["oracle"].isin(CLASSES), " or ".join(CLASSES))
    for name in TIMES:
        require(path, table, name, table[name].between(0, float("inf"), "neither"), "a time above 0")
    table[SYNTHETIC] = _are_synthetic(path, table)
    table = in_suites(completed(table), [suite] if isinstance(suite, str) else suite)
    table = with_norms_and_axes(table.reset_index(drop=True))
    return with_groups(table, group_by) if group_by else table


def read_training_tables(paths: Sequence[Path], synthetic: Sequence[Path] = ()) -> pd.DataFrame:
    """Reads labelled tables as one. Every row of the tables in `synthetic` is synthetic, whatever it says."""
    generated = (read_features(path).assign(**{SYNTHETIC: True}) for path in synthetic)
    table = pd.concat([*map(read_features, paths), *generated], ignore_index=True)
    names = ", ".join(map(str, paths))
    if len(table) < 2:
        raise InputError(f"{names}: a model needs at least 2 rows to learn from, and this has {len(table)}")
    if len(winners := table.loc[~table[SYNTHETIC], "oracle"].unique()) == 1:
        log.warning("warning: in %s the %s always wins, so there is nothing to learn", names, winners[0])
    return table


def read_unlabelled(path: Path) -> pd.DataFrame:
    """Reads a table of kernels to predict for, which needs no times."""
    table = _read(path, RAW)
    return table.assign(**{name: values for name, values in derived(table).items() if name not in table})


def _are_synthetic(path: Path, table: pd.DataFrame) -> "pd.Series[bool]":
    """Reads the column `synthetic`. An empty cell, as a spreadsheet leaves when it joins tables, means a real row."""
    cells = table.reindex(columns=[SYNTHETIC])[SYNTHETIC]
    truths = cells.map(lambda cell: "" if pd.isna(cell) else str(cell).lower().replace(",", ".")).map(_TRUTHS)
    require(path, table, SYNTHETIC, truths.notna(), "true or false, yes or no, or 1 or 0")
    return truths.astype(bool)


def _read(path: Path, required: Sequence[str]) -> pd.DataFrame:
    numbers = [name for name in (*LABELLED, "wgsize_cpu", "wgsize_gpu", *OPTIONAL, *NORMS, *AXES) if name not in _TEXT]
    table = read_table(path, required, optional=[SYNTHETIC], numbers=numbers, text=_TEXT)
    if table.empty:
        raise InputError(f"{path}: has a header but no rows")
    for name in table.columns.intersection([*RAW, *DERIVED]):
        # The models compute in single precision.
        require(path, table, name, table[name].between(0, 1e18), "a number from 0 to 1e18")
    for name in table.columns.intersection(list(OPTIONAL)):
        require(path, table, name, table[name].fillna(0).between(0, 1e18), "a number from 0 to 1e18, or empty")
    return table
