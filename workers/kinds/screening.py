"""Checks a bare kernel on the inputs that the `bare` kind would give it, and times nothing.

Faults are seen by Oclgrind, or by the kernel itself if it is instrumented. Its buffers have no guard zones, within
which Oclgrind would take a stray access for a valid one.
"""

import os
import re
import signal
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyopencl as cl

from farm.model.job import Argument, Workload
from farm.model.measurement import Cause, Measurement, Status
from farm.model.screening import CHECKED_SOURCE, Check

from ..messages import RunRequest, Task
from ..opencl.arguments.base import DeviceArgument
from ..opencl.bound_kernel import BoundKernel
from ..opencl.device_context import DeviceContext
from ..opencl.errors import allocating
from ..payloads import Payload, differ, find_flaw, payloads

_STDERR = 2
_MOST_LOG_BYTES = 2**20
_BUSY_HOST = 20
"""How many times its CPU time a simulation may take by the clock."""
_FAULTS = "farm_faults"
_FLAGGED = {
    Check.IN_BOUNDS: "it reads or writes out of bounds",
    Check.BARRIERS: "only part of a work-group reaches a barrier",
    Check.INITIALISED: "it divides an integer by zero",
}
"""What each element of an instrumented kernel's `farm_faults` stands for."""
# Oclgrind tells of a fault only in its log.
_LOGGED = {
    check: re.compile(pattern, re.MULTILINE)
    for check, pattern in {
        Check.BUILDS: r"^OCLGRIND FATAL ERROR.*\n.*",
        Check.IN_BOUNDS: r"^(Invalid |Unaligned address|Index .* exceeds).*",
        Check.BARRIERS: r"^Work-group divergence.*",
        Check.INITIALISED: r"^.*[Uu]ninitialized.*",
        Check.REPEATS: r"^.* data race .*",
    }.items()
}
_REVERSED_IDS = """\
size_t farm_global_id(uint d) { return 2 * get_global_offset(d) + get_global_size(d) - 1 - get_global_id(d); }
size_t farm_local_id(uint d) { return get_local_size(d) - 1 - get_local_id(d); }
size_t farm_group_id(uint d) { return get_num_groups(d) - 1 - get_group_id(d); }
#define get_global_id farm_global_id
#define get_local_id farm_local_id
#define get_group_id farm_group_id
"""
_FLAWS = {
    Cause.NO_OUTPUT: (Check.WRITES, "it changes no buffer"),
    Cause.INPUT_INSENSITIVE: (Check.DEPENDS, "it writes the same for different inputs"),
}


class _FailedCheckError(Exception):
    """Its arguments are the check and a message."""


def measure(context: DeviceContext, request: RunRequest, task: Task) -> Measurement:
    """Returns `ok`, or `wrong` with the failed check in its details."""
    try:
        _screen(context, request.workload, task)
    except _FailedCheckError as error:
        check, message = error.args
        return Measurement(
            configuration=task.job.configuration, status=Status.WRONG, message=message, details={"check": check}
        )
    return Measurement(configuration=task.job.configuration, status=Status.OK)


def _screen(context: DeviceContext, workload: Workload, task: Task) -> None:
    try:
        context.kernel(task, 0)
    except cl.Error as error:
        raise _FailedCheckError(Check.BUILDS, str(error)) from error
    with allocating():
        inputs = payloads(workload)
    first = [_run(context, workload, task, each) for each in inputs]
    # Oclgrind always runs work-items in one order, and overlooks a race that follows one between equal stores.
    again = task if CHECKED_SOURCE in workload.settings else _in_reverse_order(task)
    if differ(first[:1], [_run(context, workload, again, inputs[0])]):
        raise _FailedCheckError(Check.REPEATS, "two runs on the same input gave different output")
    if flaw := find_flaw(inputs, first):
        raise _FailedCheckError(*_FLAWS[flaw])


def _in_reverse_order(task: Task) -> Task:
    assert task.program
    program = replace(task.program, key=f"{task.program.key} reversed", text=_REVERSED_IDS + task.program.text)
    return replace(task, program=program)


def _run(context: DeviceContext, workload: Workload, task: Task, payload: Payload) -> Payload:
    """Runs the kernel once on new buffers, and returns the writable ones."""
    if is_instrumented := CHECKED_SOURCE in workload.settings:
        workload, added = _with_checking_arguments(workload, task)
        payload = payload | added
    arguments = workload.arguments_of(task.job)
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    with allocating():
        buffers = {
            name: cl.Buffer(context.cl_context, flags, hostbuf=contents.view(np.uint8))
            for name, contents in payload.items()
            if arguments[name].role == "buffer"
        }
    given = {name: DeviceArgument(buffers.get(name) or contents.tobytes()) for name, contents in payload.items()}
    if is_instrumented:
        BoundKernel(context, workload, task, given=given).run()
    else:
        _simulate(context, workload, task, given)
    after = {name: np.empty_like(payload[name]) for name in buffers}
    for name, buffer in buffers.items():
        cl.enqueue_copy(context.queue, after[name].view(np.uint8), buffer)
    for flag, failed in zip(after.pop(_FAULTS, ()), _FLAGGED.items(), strict=False):
        if flag:
            raise _FailedCheckError(*failed)
    # Timed runs follow each other with only the outputs restored, and must start from what was checked here.
    if differ([{name: each for name, each in after.items() if not arguments[name].output}], [payload]):
        raise _FailedCheckError(Check.IN_BOUNDS, "it writes to a buffer that is const")
    return {name: each for name, each in after.items() if arguments[name].output}


def _with_checking_arguments(workload: Workload, task: Task) -> tuple[Workload, Payload]:
    """Returns the workload with the arguments that `farm.analysis.instrumentation` adds, and their contents."""
    own = workload.launch_arguments(task.job, task.job.launches[0])
    added: Payload = {_FAULTS: np.zeros(len(_FLAGGED), np.int32)}
    added |= {f"farm_bytes_{each.name}": np.array([each.nbytes], np.uint64) for each in own if each.role != "scalar"}
    arguments = (
        Argument(name=name, type=contents.dtype.name, role="buffer" if name == _FAULTS else "scalar")
        for name, contents in added.items()
    )
    return replace(workload, order=(*workload.order, *added), arguments=(*workload.arguments, *arguments)), added


def _simulate(context: DeviceContext, workload: Workload, task: Task, given: Mapping[str, DeviceArgument]) -> None:
    """Runs the kernel on Oclgrind. Its timeout counts CPU time, so that a busy host keeps the same kernels."""
    bound = BoundKernel(context, replace(workload, timeout=_BUSY_HOST * workload.timeout), task, given=given)
    original, capture = os.dup(_STDERR), os.memfd_create("log")
    os.dup2(capture, _STDERR)
    signal.setitimer(signal.ITIMER_PROF, workload.timeout)
    try:
        bound.run()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        os.dup2(original, _STDERR)
        log = os.pread(capture, _MOST_LOG_BYTES, 0).decode(errors="replace")
        os.close(original)
        os.close(capture)
    for check, pattern in _LOGGED.items():
        if found := pattern.search(log):
            raise _FailedCheckError(check, found[0])
