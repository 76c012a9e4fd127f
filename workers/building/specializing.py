"""Says which of PoCL's compiles at launch the builders can do beforehand. `opencl.empty_launch` does them."""

import os
import re

from farm.model.job import Job

from ..messages import LaunchShape, PhysicalDevice

SMALL_GRID = 2**16 - 1
"""PoCL compiles other code for a grid whose first two global sizes are below this."""

_NEEDED_SETTINGS = ("POCL_KERNEL_CACHE", "POCL_WORK_GROUP_SPECIALIZATION")


def is_cached(physical: PhysicalDevice) -> bool:
    """Returns whether the device is one of PoCL's CPUs, and keeps what it compiles at a launch for other processes."""
    return (
        physical.is_host
        and "PoCL" in physical.device.platform_version
        and all(os.environ.get(name, "1").startswith("1") for name in _NEEDED_SETTINGS)
    )


def is_possible(physical: PhysicalDevice) -> bool:
    """Returns whether the driver compiles an empty launch without running it, and keeps the result.

    Other versions of PoCL end an empty launch before they compile, and the single-threaded device would run it.
    """
    device = physical.device
    return (
        is_cached(physical)
        and bool(re.search(r"PoCL 3\.1\b", device.platform_version))
        and device.raw is not None
        and device.raw.name.startswith("pthread")
    )


def shapes_of(job: Job) -> frozenset[LaunchShape]:
    """Returns the shapes of the job's launches, except for those whose work-group size is the driver's choice."""
    return frozenset(
        LaunchShape(
            kernel=launch.kernel,
            local_size=launch.local_size,
            has_offset=any(launch.global_offset or ()),
            is_small_grid=max(launch.global_size[:2]) < SMALL_GRID,
        )
        for launch in job.launches
        if launch.local_size
    )
