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
# Checking an output of 256 MiB takes far longer than timing it, so only the likely part of the space is tried.
ELEMENTWISE_SPACE = {"WGS": [128, 256, 512], "VW": [2, 4], "IPT": [1, 4]}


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


def tuned(name: str, device_type: str, values: dict[str, object]) -> float:
    """GB/s."""
    with tempfile.TemporaryDirectory() as folder:
        jobs = farm.tune(f"ops:{name}", db=Path(folder, "farm.db"), device=f"type={device_type}", set=values)
    best = jobs.iloc[0]
    print(
        f"{name:<20}{best.gb_per_s:8.1f} GB/s  {best.time_ms:.4f} ms  WGS={best.WGS} VW={best.VW} IPT={best.IPT}"
        f"  ({jobs.verified.sum()} of {len(jobs)} verified on {best.device_name})",
        flush=True,
    )
    return best.gb_per_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--type", choices=["GPU", "CPU"], default="GPU")
    parser.add_argument("-n", type=int, default=2**26)
    arguments = parser.parse_args()
    size = {"n": arguments.n}

    reached = {
        "add_reduce": tuned("add_reduce", arguments.type, size),
        "add": tuned("add", arguments.type, size | ELEMENTWISE_SPACE),
    }
    kernel_copy = tuned("positive", arguments.type, size | ELEMENTWISE_SPACE)
    copy = driver_copy(arguments.type, 4 * arguments.n)
    print(f"{'clEnqueueCopyBuffer':<20}{copy:8.1f} GB/s")
    for name, speed in reached.items():
        print(f"{name}: {speed / max(copy, kernel_copy):.1%} of the copy bandwidth (target: {TARGET:.0%})")


if __name__ == "__main__":
    main()
