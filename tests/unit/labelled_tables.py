import numpy as np
import pandas as pd

from farm.aggregate.labelled import label
from farm.model.features import COUNTS


def made_up_table(rows=40, seed=0, noise=0):
    """Five benchmarks, on which the GPU wins where there are more computations than accesses."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.integers(1, 50, (rows, len(COUNTS))), columns=COUNTS).assign(
        benchmark=[f"made-1.0-p{row % 5}-k{row}" for row in range(rows)],
        dataset="default",
        transfer=random.integers(1, 10**6, rows),
        wgsize=64,
    )
    cpu_ms = table["comp"] * random.lognormal(0, noise, rows)
    return label(table.assign(runtime=cpu_ms), table.assign(runtime=table["mem"] + 0.5))
