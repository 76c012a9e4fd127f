"""The whole CLBlast suite from cold caches: wall time, and each routine's speed before and after.

Arguments that it does not know, such as --budget or --set, go to `farm tune`.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def farm(folder: Path, *arguments: str) -> tuple[str, float]:
    """The command's output and wall time. Its progress shows as it goes."""
    caches = {name: str(folder / name) for name in ("CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
    command = [sys.executable, "-m", "farm", *arguments, "--db", str(folder / "farm.db")]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | caches, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print(f"`farm {' '.join(arguments)}` exited with {done.returncode}")
    return done.stdout, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="clblast", help="such as clblast:xgemm, to narrow it")
    parser.add_argument("--device", default="type=GPU")
    parser.add_argument("--precision", default="32")
    parser.add_argument("--library", help="a libclblast.so other than the installed one")
    given, for_tune = parser.parse_known_args()
    common = ["--device", given.device, "--precision", given.precision]
    common += ["--library", given.library] if given.library else []

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        summary, tuning_seconds = farm(folder, "tune", given.suite, *common, *for_tune)
        print(summary)
        jobs = json.loads(farm(folder, "results", "--json")[0])
        statuses = collections.Counter(job["status"] for job in jobs)
        print(
            f"farm tune: {tuning_seconds:.1f} s for {len(jobs):,} configurations: {dict(statuses)}",
            flush=True,
        )
        speeds, checking_seconds = farm(folder, "clblast", "check", *common)
        print(f"farm clblast check: {checking_seconds:.1f} s\n\n{speeds}")


if __name__ == "__main__":
    main()
