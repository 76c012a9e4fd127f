"""What a user of Kernel Tuner runs. It imports nothing of the farm."""

import json
import pickle
import sys
from pathlib import Path

import kernel_tuner
import numpy as np
import pyopencl as cl


def main(folder):
    name, keys = pickle.loads((folder / "case.pickle").read_bytes())
    if "answer" in keys:
        keys["answer"] = [each and np.frombuffer(each, np.float32) for each in keys["answer"]]
    platform, device = next(
        (p, d)
        for p, each in enumerate(cl.get_platforms())
        for d, card in enumerate(each.get_devices())
        if card.name == name
    )
    rows, _ = kernel_tuner.tune_kernel(**keys, lang="OpenCL", platform=platform, device=device, quiet=True)
    jobs = [
        {"parameters": {key: int(row[key]) for key in keys["tune_params"]}, "time_ms": float(row["time"])}
        for row in rows
        if isinstance(row.get("time"), float)
    ]
    print(json.dumps(jobs))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
