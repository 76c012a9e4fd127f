"""Has PoCL do its compiles at launch on all cores, for those versions on which the builders cannot do them.

Each new launch shape of a bare kernel is run once in a screener, and its time is discarded. That leaves the compiled
code in PoCL's cache, where the card's runner finds it.
"""

import contextlib
from collections.abc import Hashable, Iterable

from farm.model.environment import Environment
from farm.model.job import Workload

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
        requests = []
        for workload, task in tasks:
            if over_limits(workload, task.job, self._physical.device.limits) or unlaunchable(workload, task):
                continue
            assert task.program
            if (key := (task.program.key, specializing.shapes_of(task.job))) not in self._launched:
                self._launched.add(key)
                requests.append(RunRequest(workload=workload, tasks=(task,)))
        list(self._screeners.map(_launch, requests))

    def close(self) -> None:
        self._screeners.close()


def _launch(screener: Screener, request: RunRequest) -> None:
    """Runs the request. A failure is ignored, as the card's runner will meet it again."""
    with contextlib.suppress(RunnerError):
        screener.run(request, {})
