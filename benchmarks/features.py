"""Times `farm features` on a folder of kernels, and compares its counts with published ones.

    python benchmarks/features.py [FOLDER [--published TABLE]]

With no folder it takes the example kernels, with their files copied until there are 1,000 kernels.
"""

import argparse
import itertools
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import farm
from farm.model.features import COUNTS

EXAMPLES = Path(__file__).parent.parent / "examples" / "kernels"
KERNELS = 1000


def copy_examples(folder: Path) -> Path:
    kernels = 0
    for number, path in enumerate(itertools.cycle(sorted(EXAMPLES.glob("*.cl")))):
        (folder / f"{number}.cl").write_text(text := path.read_text())
        if (kernels := kernels + text.count("__kernel")) >= KERNELS:
            break
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--published", type=Path, help="a labelled table whose benchmarks are FILE-KERNEL")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or copy_examples(Path(scratch))
        began = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-m", "farm", "features", "--json", folder])
        seconds = time.perf_counter() - began
    rows = [row for row in json.loads(output) if "error" not in row]
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    print(f"{len(rows):,} kernels in {seconds:.1f} s ({cpu_seconds:.1f} CPU seconds)")
    if arguments.published:
        table = farm.read_features(arguments.published).drop_duplicates("benchmark").set_index("benchmark")
        ours = {f"{Path(row['file']).name}-{row['kernel']}": [row[name] for name in COUNTS] for row in rows}
        shared = table.index.intersection(list(ours))
        equal = sum(ours[name] == list(table.loc[name, list(COUNTS)]) for name in shared)
        print(f"all six counts match for {equal:,} of {len(shared):,} published kernels")


if __name__ == "__main__":
    main()
