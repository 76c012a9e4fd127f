"""Scores the size from which CLBlast's GEMM pads its operands for the tiled kernel.

Both ways are timed once at every size. All thresholds are then scored from those times.
"""

import statistics
import time

from farm.model.job import Workload
from farm.model.measurement import Measurement, Status, failure
from farm.model.values import parse
from workers.clblast.binding import Binding
from workers.clblast.calls import Calls
from workers.clblast.crossover import Times, score
from workers.clblast.exercises import ALWAYS_DIRECT, EXERCISES, NEVER_DIRECT
from workers.clblast.trials import CallTrial
from workers.messages import Order, Task
from workers.opencl.bench import Bench
from workers.opencl.trial import TrialError

_STEP = 64
_RACE_SECONDS = 0.03
_LONGEST_MS = 250
"""Sizes end with the first call that takes this long. By then padding costs next to nothing."""
_KEPT_SECONDS = 600


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    workload, configuration = order.workload, task.job.configuration
    kept_for, timed_at, times = bench.kept.get(__name__, (None, 0, None))
    if kept_for != workload or time.monotonic() - timed_at > _KEPT_SECONDS:
        try:
            times = _time_both_ways(bench, workload)
        except TrialError as error:
            return failure(configuration, error.status, str(error))
        bench.kept[__name__] = (workload, time.monotonic(), times)
    (threshold,) = parse(configuration).values()
    return Measurement(
        configuration=configuration, status=Status.OK, time_ms=score(int(threshold), times), verified=True
    )


def _time_both_ways(bench: Bench, workload: Workload) -> dict[int, Times]:
    binding = Binding(bench.queue, workload.settings)
    calls = Calls(binding.dtype)
    ways = [workload.settings.get("winners", {}) | way for way in (ALWAYS_DIRECT, NEVER_DIRECT)]
    for call in EXERCISES["GemmRoutine"].others(calls):
        for way in ways:
            CallTrial(bench, binding, call).verify(way)
    times = {}
    for size in range(_STEP, int(workload.problem["to"]) + 1, _STEP):
        samples = CallTrial(bench, binding, calls.gemm(size, size, size)).race(ways, _RACE_SECONDS)
        times[size] = Times(*map(statistics.median, samples))
        if max(times[size]) > _LONGEST_MS:
            break
    return times
