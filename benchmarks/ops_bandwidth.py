"""The tuned contiguous fp32 `add` and `add_reduce`, against the device's copy bandwidth.

The copy bandwidth is the better of clEnqueueCopyBuffer and the tuned `positive`, which is a copy kernel.
All count the bytes read and written, and are timed with events.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import pyopencl as cl

import farm

TARGET = 0.85
RUNS = 20
FEW = {"WGS": 256, "VW": 4, "IPT": 4}


def driver_copy(device_type: str, size: int) -> float:
    """GB/s."""
    wanted = getattr(cl.device_type, device_type)
    device = next(each for p in cl.get_platforms() for each in p.get_devices() if each.type & wanted)
    context = cl.Context([device])
    queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    source, target = (cl.Buffer(context, cl.mem_flags.READ_WRITE, size) for _ in range(2))
    cl.enqueue_fill_buffer(queue, source, b"\x01\x02\x03\x04", 0, size)
    events = [cl.enqueue_copy(queue, target, source) for _ in range(RUNS + 1)][1:]
    queue.finish()
    return 2 * size / statistics.median(each.profile.end - each.profile.start for each in events)


def tuned(device_type: str, values: dict[str, int]) -> dict[str, float]:
    """GB/s, by operation."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = farm.tune(
            "ops:add,add_reduce,positive", db=Path(folder, "farm.db"), device=f"type={device_type}", set=values
        )
    speeds = {}
    for name, own in jobs.groupby("kernel"):
        best = own.iloc[0]
        speeds[name] = best.gb_per_s
        print(
            f"{name:<20}{best.gb_per_s:8.1f} GB/s  {best.time_ms:.4f} ms  WGS={best.WGS} VW={best.VW} IPT={best.IPT}"
            f"  ({own.verified.sum()} of {len(own)} verified on {best.device_name})"
        )
    return speeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--type", choices=["GPU", "CPU"], default="GPU")
    parser.add_argument("-n", type=int, default=2**26)
    parser.add_argument("--few", action="store_true", help="one configuration each, to try the benchmark out")
    arguments = parser.parse_args()
    speeds = tuned(arguments.type, {"n": arguments.n} | (FEW if arguments.few else {}))
    copy = driver_copy(arguments.type, 4 * arguments.n)
    print(f"{'clEnqueueCopyBuffer':<20}{copy:8.1f} GB/s")
    for name in ("add", "add_reduce"):
        print(
            f"{name}: {speeds[name] / max(copy, speeds['positive']):.1%} of the copy bandwidth (target: {TARGET:.0%})"
        )


if __name__ == "__main__":
    main()
