"""One stage of CLBlast's dot product, timed as the whole product.

The first kernel gets 2 * WGS2 groups of WGS1, so the best of each depends on the other. Tuned beside a
fixed partner, both would make up for the same lack of work-items, and together overshoot. So a stage runs
beside the other's winner, or else its shipped value, and neither step can lose to the shipped pair.
"""

import contextlib
from dataclasses import replace

from farm.model.measurement import Measurement
from farm.model.source import with_macros
from farm.model.values import digest, parse
from workers.clblast.binding import Binding
from workers.kinds import kernel
from workers.messages import Order, Program, Task
from workers.opencl.bench import Bench, UnjudgeableError
from workers.opencl.trial import TrialError


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    workload, job = order.workload, task.job
    partners = {}
    # On a host without the library, the job's own value stays.
    with contextlib.suppress(UnjudgeableError, TrialError):
        partners = Binding(bench.queue, workload.settings).parameters("Xdot")
    partners |= workload.settings.get("winners", {}).get("Xdot", {})
    most = bench.located.device.limits.max_work_group_size
    legal = {name: size for name, size in partners.items() if size <= most}
    macros = {**(job.defines or {}), **legal, **parse(job.configuration)}

    first, second = int(macros["WGS1"]), int(macros["WGS2"])
    products, epilogue = job.launches
    launches = (
        replace(products, global_size=(2 * second * first,), local_size=(first,)),
        replace(epilogue, global_size=(second,), local_size=(second,)),
    )
    text = with_macros(bench.blob(workload.source).decode(), macros)
    program = Program(key=digest(text.encode()), text=text, options=job.options)
    return kernel.measure(bench, order, Task(job=replace(job, launches=launches), program=program))
