"""The runner process: the one that launches kernels on a device."""

import contextlib
import importlib
import time
from multiprocessing.connection import Connection

import pyopencl as cl

from farm.model.measurement import Status, failure
from workers.child import connect_to_parent
from workers.messages import BUILD_SECONDS, Discover, Finished, Located, Order, Probe
from workers.opencl import devices
from workers.opencl.bench import Bench, UnjudgeableError

_TURN_SECONDS = 1.0


def main() -> None:
    parent = connect_to_parent()
    with contextlib.suppress(EOFError):
        while True:
            match parent.recv():
                case Discover():
                    parent.send(devices.discover())
                case Located() as located:
                    bench = Bench(located, parent)
                case Probe(salt=salt):
                    parent.send(Finished(problem=bench.probe(salt)))
                    # Made now, while the first programs are still with the builders.
                    with contextlib.suppress(cl.Error):
                        _ = bench.head_start
                case Order() as order:
                    parent.send(_carry_out(order, bench, parent))


def _carry_out(order: Order, bench: Bench, parent: Connection) -> Finished:
    kind = importlib.import_module(f"workers.kinds.{order.workload.kind}")
    deadline = time.monotonic() + _TURN_SECONDS
    problem = ""
    if order.afresh:
        bench.forget_buffers()
    for task in order.tasks:
        bench.watch("prepare", BUILD_SECONDS)
        try:
            parent.send(kind.measure(bench, order, task))
        except UnjudgeableError as error:
            problem = str(error)
        except cl.Error as error:
            # An illegal address surfaces this way on a GPU, and leaves the context dead.
            bench.tainted = True
            parent.send(failure(task.job.configuration, Status.CRASHED, str(error)))
        if problem or bench.tainted or time.monotonic() > deadline:
            break
    return Finished(seconds=bench.stopwatch.take(), problem=problem, tainted=bench.tainted)


if __name__ == "__main__":
    main()
