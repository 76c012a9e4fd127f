"""A kernel with no reference: runs on inputs A, B, A and B show whether its time means anything."""

import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyopencl as cl

from farm.model.arrays import Array
from farm.model.bare import OUTPUT_MESSAGE, Flaw
from farm.model.job import Workload
from farm.model.measurement import Measurement, Status, failure
from farm.model.values import digest
from workers.messages import Order, Task
from workers.opencl.bench import Bench
from workers.opencl.buffers import GuardedBuffer
from workers.opencl.trial import Trial, TrialError
from workers.payloads import Payload, differ, find_flaw, payloads
from workers.timing import once_warm

_FLAWS = {
    Flaw.NON_DETERMINISTIC: "two runs on the same input gave different output",
    Flaw.INPUT_INSENSITIVE: "it wrote the same for different inputs",
    Flaw.NO_OUTPUT: "it changed no buffer",
}

# A race may show in one run of many. So the inputs are repeated up to this often, while this many seconds last.
_SCREENING = (8, 0.02)
_CONFIRMING = (256, 1.0)


@dataclass
class _Stock:
    """What is kept of the latest workload from one job to the next."""

    workload: Workload
    payloads: list[Payload]
    given: list[dict[str, Any]]
    """Each payload as a trial takes it."""
    passed: dict[str, str] = field(default_factory=dict)
    """The message of each configuration that has no flaw, so that finals only time it."""


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    try:
        return _measure(bench, order, task)
    except TrialError as error:
        return failure(task.job.configuration, error.status, str(error), misfit=error.misfit)


def _measure(bench: Bench, order: Order, task: Task) -> Measurement:
    workload, configuration = order.workload, task.job.configuration
    with bench.stopwatch.on("load"):
        stock = _stock(bench, workload)
        trials = [Trial(bench, workload, task, given=given) for given in stock.given]
    if configuration not in stock.passed:
        with bench.stopwatch.on("verify"):
            message = _examine(bench, trials, stock.payloads, _CONFIRMING if order.afresh else _SCREENING)
            if not stock.passed:
                bench.tell(trials[0].transfer())
            stock.passed[configuration] = message
    with bench.stopwatch.on("time"):
        trials[0].restore()
        (warm_up_ms,) = trials[0].run()
        if warm_up_ms >= 5:
            samples = trials[0].run(2)
        else:
            samples = once_warm(trials[0].run, warm_up_ms) if bench.located.is_host else trials[0].run(7)
    return Measurement(
        configuration=configuration,
        status=Status.OK,
        time_ms=statistics.median(samples),
        samples=tuple(samples),
        message=stock.passed[configuration],
    )


def _stock(bench: Bench, workload: Workload) -> _Stock:
    stock: _Stock | None = bench.kept.get(__name__)
    if stock and stock.workload == workload:
        return stock
    # The last workload's buffers must go before the next one's come.
    del stock
    bench.kept.pop(__name__, None)
    _check_constant_memory(bench.queue.device, workload)
    arguments = {argument.name: argument for argument in workload.arguments}

    def on_device(name: str, contents: Array) -> GuardedBuffer | bytes:
        if arguments[name].role == "scalar":
            return contents.tobytes()
        return GuardedBuffer(bench.queue, arguments[name], contents.view(np.uint8))

    try:
        inputs = payloads(workload)
        given = [{name: on_device(name, contents) for name, contents in each.items()} for each in inputs]
    except (cl.MemoryError, MemoryError) as error:
        raise TrialError(Status.UNSUPPORTED, f"the buffers do not fit in memory: {error}") from error
    bench.kept[__name__] = fresh = _Stock(workload, inputs, given)
    return fresh


def _check_constant_memory(device: cl.Device, workload: Workload) -> None:
    """A CPU has no such memory, and takes a buffer of any size whatever limit it states."""
    names = {each["name"] for each in workload.settings.get("parameters", ()) if each["memory"] == "constant"}
    needed = sum(argument.nbytes for argument in workload.arguments if argument.name in names)
    if needed > (limit := device.max_constant_buffer_size) and not device.type & cl.device_type.CPU:
        raise TrialError(Status.UNSUPPORTED, f"it needs {needed:,} bytes of constant memory; the device has {limit:,}")


def _examine(bench: Bench, trials: list[Trial], inputs: list[Payload], effort: tuple[int, float]) -> str:
    """Raises a flaw. With one fixed input, gives the result's digest for other devices to agree with."""

    def outputs() -> list[Payload]:
        return [_outputs(bench, *each) for each in zip(trials, inputs, strict=True)]

    first = outputs()
    repeats, seconds = effort
    deadline = time.monotonic() + seconds
    for _ in range(repeats):
        if differ(first, outputs()):
            raise _flawed(Flaw.NON_DETERMINISTIC)
        if time.monotonic() > deadline:
            break
    if flaw := find_flaw(inputs, first):
        raise _flawed(flaw)
    if len(inputs) > 1:
        return ""
    return OUTPUT_MESSAGE + digest(next(iter(first[0].values())).tobytes())[:12]


def _flawed(flaw: Flaw) -> TrialError:
    return TrialError(Status.WRONG, f"{flaw}: {_FLAWS[flaw]}")


def _outputs(bench: Bench, trial: Trial, payload: Payload) -> Payload:
    trial.restore()
    trial.run()
    findings = bench.inspector.inspect([(buffer, None) for buffer in trial.buffers.values()])
    for name, finding in zip(trial.buffers, findings, strict=True):
        if finding.overrun:
            bench.tainted = True
            raise TrialError(Status.WRONG, f"it wrote outside the buffer '{name}'")
    written = {name: buffer for name, buffer in trial.buffers.items() if buffer.argument.output}
    return {name: buffer.read().view(payload[name].dtype) for name, buffer in written.items()}
