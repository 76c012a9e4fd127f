"""Has PoCL do its compiles at launch on all cores, for those versions on which the builders cannot do them.

Each new launch shape of a bare kernel is run once in a screener, and its time is discarded. That leaves the compiled
code in PoCL's cache, where the card's runner finds it.
"""

import contextlib
from collections.abc import Hashable, Iterable, Sequence

from farm.model.environment import Environment
from farm.model.errors import FarmError
from farm.model.job import Workload
from farm.model.measurement import Status

from .building import specializing
from .legality import over_limits, unlaunchable
from .messages import PhysicalDevice, RunRequest, Task
from .screener import Driver, Screener
from .screener_pool import ScreenerPool
from .supervisor import RunnerError


class FirstLaunches:
    """Serves one device. It does nothing for a device that gains nothing from it."""

    def __init__(self, physical: PhysicalDevice, environment: Environment) -> None:
        self._physical = physical
        self._screeners = ScreenerPool(Driver.of(physical.device), environment)
        self._launched: set[Hashable] = set()

    def make(self, tasks: Iterable[tuple[Workload, Task]]) -> None:
        """Launches each task whose program has not been launched in that shape, and waits for them all."""
        if not specializing.is_cached(self._physical) or specializing.is_possible(self._physical):
            return
        by_workload: dict[int, list[RunRequest]] = {}
        for workload, task in tasks:
            if over_limits(workload, task.job, self._physical.device.limits) or unlaunchable(workload, task):
                continue
            assert task.program
            if (key := (task.program.key, specializing.shapes_of(task.job))) not in self._launched:
                self._launched.add(key)
                by_workload.setdefault(id(workload), []).append(RunRequest(workload=workload, tasks=(task,)))
        # A failure is ignored, as the card's runner will meet it again.
        with contextlib.suppress(FarmError, RunnerError):
            list(self._screeners.map(_launch, list(by_workload.values())))

    def close(self) -> None:
        self._screeners.close()


def _launch(screener: Screener, requests: Sequence[RunRequest]) -> None:
    """Runs one kernel's requests up to its first timeout, since the others would each wait as long."""
    for request in requests:
        if any(each.status == Status.TIMEOUT for each in screener.run(request, {}).measurements):
            break
    screener.release_memory()
