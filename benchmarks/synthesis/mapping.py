"""Labels real suites and generated kernels on this host's CPU and GPU, and scores the models on each suite left out.

    python benchmarks/synthesis/mapping.py SUITES SAMPLES... -o WORK

SUITES has a folder of bare kernels for each real suite. SAMPLES are folders from `farm synthesize sample`, by a model
whose corpus held none of those suites and that was not steered toward them. WORK keeps the store and a table for each
folder, so the same command resumes, and needs no GPU once the tables are there; other options need another WORK.
The GPU is charged for its transfers and the CPU for none, as with `farm label --zero-copy`.
"""

import argparse
import collections
import logging
import time
from pathlib import Path

import pandas as pd

from farm.analysis.mapping.evaluation import BY_SUITE, as_text, evaluate
from farm.api.labelling import label_folder
from farm.cli.output import print_table
from farm.formats.features import read_training_tables
from farm.formats.table_writer import write_table
from farm.model.features import SEED, SYNTHETIC

TARGET = 1.15
SEEDS = 10
FAIR_SHARE = 0.2
"""At a fair size, each device wins at least this share of the real rows."""


def label(folder: Path, name: str, options: argparse.Namespace) -> Path:
    began, path = time.perf_counter(), options.output / f"{name}.csv"
    if path.exists():
        return path
    table = label_folder(
        folder,
        {"size": options.sizes, "WGS": options.groups, "timeout": [options.timeout]},
        str(options.output / "farm.db"),
        cpu=options.cpu,
        gpu=options.gpu,
        spirv=False,
        zero_copy=True,
        show=lambda progress: collections.deque(progress, maxlen=0).clear(),
    )
    write_table(table, path)
    kernels, seconds = table["benchmark"].nunique(), time.perf_counter() - began
    print(f"{name}: {len(table):,} rows of {kernels:,} kernels in {seconds:.0f} s", flush=True)
    return path


def fair_sizes(table: pd.DataFrame) -> list[str]:
    """Prints the share of the rows that the GPU wins at each size, and returns the fair sizes."""
    shares = (table["oracle"] == "GPU").groupby([table["dataset"], table[SYNTHETIC]]).mean().unstack()
    shares = shares.sort_index(key=lambda sizes: sizes.str.zfill(20))
    print_table(
        ["size", "GPU wins, real", "GPU wins, synthetic"],
        ([size, f"{real:.0%}", f"{synthetic:.0%}"] for size, real, synthetic in shares.itertuples()),
    )
    return list(shares.index[shares[False].between(FAIR_SHARE, 1 - FAIR_SHARE)])


def report(table: pd.DataFrame, title: str) -> None:
    print(f"\n{title}: {(~table[SYNTHETIC]).sum():,} real rows and {table[SYNTHETIC].sum():,} synthetic ones")
    print_table(*as_text(evaluate(table, validations=[BY_SUITE])))
    rows = []
    for seed in (SEED, *range(1, SEEDS)):
        whole, *suites = evaluate(table, ["boosted"], seed, [BY_SUITE])
        helped = (whole.with_synthetic or whole).speedup
        worst = min((each.with_synthetic or each).speedup for each in suites)
        rows.append([seed, *(f"{each:.3f}" for each in (whole.speedup, helped, helped / whole.speedup, worst))])
    print_table(["seed", "boosted", "with synthetic", f"gain (target {TARGET})", "worst suite (target 1)"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", type=Path)
    parser.add_argument("samples", type=Path, nargs="+")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--sizes", type=int, nargs="+", default=[2**15, 2**18])
    parser.add_argument("--groups", type=int, nargs="+", default=[64], help="The work-group sizes.")
    parser.add_argument("--timeout", type=float, default=1)
    parser.add_argument("--cpu")
    parser.add_argument("--gpu")
    options = parser.parse_args()
    folders = sorted(each for each in options.suites.iterdir() if each.is_dir())
    if len(folders) < 2:
        parser.error(f"{options.suites} needs a folder for each of at least two suites")
    if len({folder.name for folder in options.samples}) < len(options.samples):
        parser.error("the folders of samples need different names, as their tables are named after them")
    options.output.mkdir(parents=True, exist_ok=True)
    logging.basicConfig(filename=options.output / "left-out.log", level=logging.INFO, format="%(message)s")
    real = [label(folder, f"real-{folder.name}", options) for folder in folders]
    synthetic = [label(folder, f"synthetic-{folder.name}", options) for folder in options.samples]
    table = read_training_tables(real, synthetic)
    fair = fair_sizes(table)
    report(table, "All sizes")
    if not fair:
        print(f"\nAt no size does each device win {FAIR_SHARE:.0%} of the real rows; try other --sizes.")
    elif len(fair) < table["dataset"].nunique():
        report(table[table["dataset"].isin(fair)], f"Fair sizes ({', '.join(fair)})")


if __name__ == "__main__":
    main()
