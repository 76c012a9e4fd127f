"""Asks CLBlast which parameters it ships for this device."""

from farm.model.measurement import Measurement, Status, failure
from workers.clblast.binding import Binding
from workers.messages import Order, Task
from workers.opencl.bench import Bench, UnjudgeableError
from workers.opencl.trial import TrialError


def measure(bench: Bench, order: Order, task: Task) -> Measurement:
    settings = order.workload.settings
    try:
        shipped = Binding(bench.queue, settings).parameters(settings["entry"])
    except (UnjudgeableError, TrialError) as error:
        # The kernels came with the sweep, so a host without the library can still tune them.
        return failure(task.job.configuration, Status.UNSUPPORTED, str(error))
    return Measurement(configuration=task.job.configuration, status=Status.OK, details=shipped)
