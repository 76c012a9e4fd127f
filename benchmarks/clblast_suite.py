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


def farm(caches: Path, *arguments: str) -> tuple[str, float]:
    """The command's output and wall time. Its progress shows as it goes."""
    folders = {name: str(caches / name) for name in ("CUDA_CACHE_PATH", "POCL_CACHE_DIR")}
    command = [sys.executable, "-m", "farm", *arguments]
    start = time.perf_counter()
    done = subprocess.run(command, env=os.environ | folders, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        print(f"`farm {' '.join(arguments)}` exited with {done.returncode}")
    return done.stdout, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="clblast", help="such as clblast:xgemm, to narrow it")
    parser.add_argument("--device", default="type=GPU")
    parser.add_argument("--precision", default="32")
    parser.add_argument("--library", help="a libclblast.so other than the installed one")
    parser.add_argument("--db", type=Path, help="a new file to keep the store in")
    given, for_tune = parser.parse_known_args()
    if given.db and given.db.exists():
        parser.error(f"{given.db} exists, and what it holds would not be measured again")

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = ["--db", str(given.db or folder / "farm.db")]
        common = [*store, "--device", given.device, "--precision", given.precision]
        common += ["--library", given.library] if given.library else []
        summary, seconds = farm(folder, "tune", given.suite, *common, *for_tune)
        jobs = json.loads(farm(folder, "results", "--json", *store)[0])
        statuses = collections.Counter(job["status"] for job in jobs)
        print(f"{summary}\nfarm tune: {seconds:.1f} s for {len(jobs):,} configurations: {dict(statuses)}", flush=True)
        speeds, seconds = farm(folder, "clblast", "check", *common)
        print(f"farm clblast check: {seconds:.1f} s\n\n{speeds}")


if __name__ == "__main__":
    main()
