"""Loads a configuration into CLBlast, checks the routine that uses it, and times it beside the shipped one.

The settings name the `entry` that the configuration is for, and the `winners` to load with it.
"""

import statistics

from farm.model.measurement import Measurement, Status, failure
from farm.model.values import parse
from workers.clblast.binding import Binding
from workers.clblast.calls import Calls
from workers.clblast.exercises import EXERCISES
from workers.clblast.trials import CallTrial
from workers.messages import Order, Task
from workers.opencl.bench import Bench
from workers.opencl.trial import TrialError

_RACE_SECONDS = 0.3


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    try:
        return _measure(bench, order, task.job.configuration)
    except TrialError as error:
        return failure(task.job.configuration, error.status, str(error))


def _measure(bench: Bench, order: Order, configuration: str) -> Measurement:
    settings = order.workload.settings
    entry, winners = settings["entry"], settings.get("winners", {})
    binding, exercise = Binding(bench.queue, settings), EXERCISES[entry]
    calls = Calls(binding.dtype)
    call = exercise.timed(calls, **order.workload.problem)
    if not binding.has(call.routine):
        message = f"the library has no {call.routine} in this precision"
        return Measurement(configuration=configuration, status=Status.OK, message=message)

    tuned = {**winners, entry: winners.get(entry, {}) | parse(configuration), **exercise.pinned}
    # Overriding takes long enough for a device to idle, so the shipped side goes through it as well.
    shipped = {**{name: {} for name in tuned}, **exercise.pinned}
    excused = ""
    for other in exercise.others(calls):
        trial = CallTrial(bench, binding, other)
        if fault := trial.fault(tuned):
            if not trial.fault(shipped):
                raise fault
            excused = f"with the shipped parameters too, {fault}"
    trial = CallTrial(bench, binding, call)
    trial.verify(tuned)
    samples, *before = trial.race([tuned] if trial.fault(shipped) else [tuned, shipped], _RACE_SECONDS)
    return Measurement(
        configuration=configuration,
        status=Status.OK,
        time_ms=statistics.median(samples),
        samples=tuple(samples),
        verified=not excused,
        message=excused,
        details={
            "call": call.label,
            "shipped_ms": statistics.median(before[0]) if before else None,
            **call.work(binding.dtype),
        },
    )
