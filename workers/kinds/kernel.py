"""The usual job: a checked run, then timed runs, of which the last is checked too."""

import statistics
import time
from dataclasses import dataclass, field

import numpy as np
import pyopencl as cl

from farm.model.arrays import Array
from farm.model.measurement import Measurement, Status, failure
from workers.comparison import Expectation
from workers.messages import Order, Task
from workers.opencl.bench import Bench, UnjudgeableError
from workers.opencl.trial import Trial, TrialError
from workers.timing import timed

_CHECKING_SECONDS = 1.0


@dataclass
class _Judge:
    """What is kept of a workload from one job to the next."""

    expectations: dict[str, Expectation]
    accepted: dict[str, cl.Buffer] = field(default_factory=dict)
    """The last right value of each output. One equal to it, bit for bit, is right too."""
    best_ms: float = float("inf")


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    try:
        return _measure(bench, order, task)
    except TrialError as error:
        return failure(task.job.configuration, error.status, str(error), misfit=error.misfit)


def _measure(bench: Bench, order: Order, task: Task) -> Measurement:
    workload = order.workload
    key = (workload.arguments, *workload.expected.values(), workload.source, workload.rtol, workload.atol)
    key += (workload.name, repr(workload.problem), repr(workload.reference))
    with bench.stopwatch.on("load"):
        bench.make_room([*workload.arguments, *task.job.arguments])
        trial = Trial(bench, workload, task)
    with bench.stopwatch.on("verify"):
        if key not in bench.kept:
            expected = _expected(bench, order).items()
            bench.kept[key] = _Judge({name: Expectation(each, workload.rtol, workload.atol) for name, each in expected})
            trial.restore()
            bench.tell(trial.transfer())
        judge: _Judge = bench.kept[key]
        deadline = time.monotonic() + _CHECKING_SECONDS
        for _ in range(order.checks):
            trial.restore()
            (checked_ms,) = trial.run()
            _verify(bench, trial, judge)
            if time.monotonic() > deadline:
                break
    with bench.stopwatch.on("time"):
        best_ms = min(judge.best_ms, order.best_ms or judge.best_ms)
        samples = timed(trial.run, checked_ms, best_ms, on_cpu=bench.located.is_host)
    if samples:
        with bench.stopwatch.on("verify"):
            _verify(bench, trial, judge, inputs_too=False)
    else:
        samples = [checked_ms]
    judge.best_ms = min(judge.best_ms, median := statistics.median(samples))
    return Measurement(
        configuration=task.job.configuration,
        status=Status.OK,
        time_ms=median,
        samples=tuple(samples),
        verified=bool(judge.expectations),
    )


def _verify(bench: Bench, trial: Trial, judge: _Judge, *, inputs_too: bool = True) -> None:
    """With `inputs_too` it notes which other buffers the kernel changed, so that no later run profits from that."""
    buffers = trial.buffers
    inputs = {name: each.pristine for name, each in buffers.items() if inputs_too and not each.argument.output}
    snapshots = inputs | judge.accepted
    findings = bench.inspector.inspect([(each, snapshots.get(name)) for name, each in buffers.items()])
    for name, finding in zip(buffers, findings, strict=True):
        if finding.overrun:
            bench.tainted = True
            raise TrialError(Status.WRONG, f"it wrote outside the buffer '{name}'")
    for (name, buffer), finding in zip(buffers.items(), findings, strict=True):
        if finding.differs and name in inputs:
            trial.consumed.add(name)
        elif finding.differs and name in judge.expectations:
            if objection := judge.expectations[name].objection(buffer.read()):
                raise TrialError(Status.WRONG, f"output '{name}': {objection}")
            judge.accepted[name] = buffer.snapshot(judge.accepted.get(name))


def _expected(bench: Bench, order: Order) -> dict[str, Array]:
    workload = order.workload
    outputs = [argument for argument in workload.arguments if argument.output]
    if not order.reference:
        blobs = workload.expected
        return {each.name: np.frombuffer(bench.blob(blobs[each.name]), each.type) for each in outputs if blobs}
    try:
        trial = Trial(bench, workload, order.reference, stage="reference")
        trial.restore()
        trial.run()
        _verify(bench, trial, _Judge({}))
        written = [trial.buffers[each.name] for each in outputs]
        if not any(each.differs for each in bench.inspector.inspect([(each, each.pristine) for each in written])):
            raise TrialError(Status.WRONG, "it changes no output")
        return {each.argument.name: each.read() for each in written}
    except (TrialError, cl.Error) as error:
        bench.tainted = True
        raise UnjudgeableError(f"the reference in [verify] failed: {error}") from error
