"""The columns of feature tables, named as Cummins et al. published them (CGO 2017)."""

import re
from typing import Any

COUNTS = ("comp", "rational", "mem", "localmem", "coalesced", "atomic")
EXTRA_COUNTS = ("coalesced_sound", "barriers", "branches", "loops")
"""The counts that the farm adds, which the published tables lack."""
WORK_ITEMS, BYTES_PER_ITEM = "work_items", "transfer/work_items"
OPTIONAL = (*EXTRA_COUNTS, WORK_ITEMS, BYTES_PER_ITEM)
"""The features that a model uses only if every training row has them."""
RAW = (*COUNTS, "transfer", "wgsize")
DERIVED = ("F1:transfer/(comp+mem)", "F2:coalesced/mem", "F3:(localmem/mem)*avgws", "F4:comp/mem")
NORMS = ("F1_norm", "F2_norm", "F3_norm", "F4_norm")
AXES = ("E1", "E2", "E3", "E4")
TIMES = ("runtime_cpu", "runtime_gpu")
LABELLED = ("benchmark", "dataset", *RAW, *DERIVED, "oracle", "runtime", "speedup", "penalty", *TIMES)
RUNTIMES = ("benchmark", "dataset", "kernel", "wgsize", "transfer", "runtime", "ci")
CLASSES = ("CPU", "GPU")
SYNTHETIC = "synthetic"
"""The column that is true for the rows of generated kernels. The published tables lack it."""
SEED = 204
"""The seed of the cross-validation folds in the papers on the published tables."""

_SUITE = re.compile(r".*?-\d+(\.\d+)+(?=-|$)|[^-]*")


def derived(table: Any) -> dict[str, Any]:
    """Returns Grewe's four features, from a DataFrame with the `RAW` columns."""
    mem = table["mem"].clip(lower=1)
    values = (
        table["transfer"] / (table["comp"] + table["mem"]).clip(lower=1),
        table["coalesced"] / mem,
        table["localmem"] / mem * table["wgsize"],
        table["comp"] / mem,
    )
    return dict(zip(DERIVED, values, strict=True))


def with_bytes_per_item(table: Any) -> Any:
    """Adds `BYTES_PER_ITEM` to a DataFrame that has `WORK_ITEMS`.

    It tells a loop in each of n work-items from one in each of n², whose static counts and transfers are alike.
    """
    if WORK_ITEMS not in table:
        return table
    return table.assign(**{BYTES_PER_ITEM: table["transfer"] / table[WORK_ITEMS].clip(lower=1)})


def program_of(benchmark: str) -> str:
    """Returns a benchmark's name without its kernel, the part after the last dash: `npb-3.3-BT-x_solve` less
    `-x_solve`.
    """
    return benchmark.rpartition("-")[0] or benchmark


def suite_of(benchmark: str) -> str:
    """Returns a name's parts up to its version, such as `polybench-gpu-1.0`, or else its first."""
    return next(_SUITE.finditer(benchmark))[0]
