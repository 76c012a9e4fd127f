"""The thread that serves one card: it measures batches, reports on them, and watches the card's health."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import wait

from farm.model.device import Device
from farm.model.environment import Environment
from farm.model.job import Job, Workload
from farm.model.report import Outcome, Report
from farm.model.stopwatch import Stopwatch

from .active_batch import ActiveBatch
from .batch_measurer import AbandonedError, BatchMeasurer, ReferenceFailedError
from .batch_queue import BatchQueue
from .batch_reporter import REPORT_SECONDS, BatchReporter
from .building.pool import BuildPool
from .child import Child
from .device_lock import device_lock
from .first_launches import FirstLaunches
from .gate import Gate
from .messages import PhysicalDevice, Task
from .screener import MissingDriverError
from .supervisor import RunnerError, Supervisor

log = logging.getLogger(__name__)

_CANNOT_LOCK = "the device's lock cannot be taken; check FARM_LOCK_DIR: {}"
_IDLE_LEASES = 0.5
"""After this long without a batch, the runner frees its buffers."""
_PROBE_SECONDS = 0.5
"""A report that needs a probe waits until the last one is this long ago, unless its batch ends."""
_RATE_SECONDS = 0.5
_POLL_SECONDS = 0.2


class DeviceWorker:
    """Starts its thread at once. A card that fails a probe is set aside, and probed again once a lease."""

    def __init__(
        self,
        name: str,
        physical: PhysicalDevice,
        batches: BatchQueue,
        report: Callable[[Report], None],
        spare: Child | None,
        pool: BuildPool,
        environment: Environment,
    ) -> None:
        """Prepares one card's thread. `spare` is a runner that has no device yet."""
        self.name = name
        self.stopwatch = Stopwatch()
        self.probed = threading.Event()
        """Set once the card has passed or failed its first probe."""
        self.fault = ""
        """Why the card is set aside; empty while it works."""
        self.working_on = ""
        self.rate = 0.0
        """The measurements per second, lately."""
        self._counted, self._counting_since = 0, time.monotonic()
        self._probed_at = -math.inf
        self._begun: dict[ActiveBatch, BatchReporter] = {}
        self._batches = batches
        self._environment = environment
        self._report = report
        self._supervisor = Supervisor(physical, self.stopwatch, environment, pool, spare)
        self._gate = Gate(physical, environment)
        self._first_launches = FirstLaunches(physical, environment)
        self._pool = pool
        self._closed = threading.Event()
        threading.Thread(target=self._work, name=f"device {name}", daemon=True).start()

    @property
    def physical(self) -> PhysicalDevice:
        return self._supervisor.physical

    @property
    def device(self) -> Device:
        return self.physical.device

    def work_ahead(self, upcoming: Iterable[tuple[str, Workload, Sequence[Job]]]) -> None:
        """Builds and checks jobs of bare kernels on all cores, and waits. Each item begins with its source.

        A card holds only a few batches at a time, which leave most cores idle if each has a kernel of its own. The card
        must have no batch meanwhile.
        """
        stopped = threading.Event()
        builds = [
            (workload, job, built)
            for text, workload, jobs in upcoming
            for job, built in zip(jobs, self._pool.request(self.physical, text, jobs, stopped), strict=True)
        ]
        self._gate.check_ahead((workload, job) for workload, job, _ in builds)
        wait([built for *_, built in builds])
        stopped.set()
        self._first_launches.make(
            (workload, Task(job=job, program=built.result().program, suffix=built.result().suffix))
            for workload, job, built in builds
            if not built.exception()
        )

    def close(self) -> None:
        self._closed.set()
        self._supervisor.kill()
        self._gate.close()
        self._first_launches.close()

    def _work(self) -> None:
        self.fault = self._supervisor.probe(compiler_too=False) or _lock_problem(self._environment)
        self.probed.set()
        release_at = math.inf
        while not self._closed.is_set():
            if self.fault:
                self._return_begun()
                if not self._closed.wait(self._environment.lease_seconds) and self._is_healthy():
                    log.info("%s works again", self.device.label)
            elif self._serve():
                release_at = time.monotonic() + _IDLE_LEASES * self._environment.lease_seconds
            elif time.monotonic() > release_at:
                self._supervisor.release_memory()
                release_at = math.inf
        self._return_begun()
        self._supervisor.close()

    def _serve(self) -> bool:
        """Takes a turn on the oldest batch that can go on, or waits for one. Returns whether there is any batch."""
        changes = self._batches.changes
        for reporter in list(self._begun.values()):
            if reporter.is_due and not (reporter.needs_probe and time.monotonic() - self._probed_at < _PROBE_SECONDS):
                self._send(reporter, Outcome.PARTIAL)
        if self.fault:
            return True
        can_go_on = {active: reporter.measurer.can_go_on for active, reporter in self._begun.items()}
        if active := self._batches.take(self.device.key, can_go_on):
            self.working_on = active.batch.workload.name
            self._take_turn(active)
            return True
        held = [*self._begun, *self._batches.unbegun(self.device.key)]
        self.working_on = held[0].batch.workload.name if held else ""
        has_pending = any(reporter.pending for reporter in self._begun.values())
        with self.stopwatch.on("build" if held else "idle"):
            self._batches.wait(changes, REPORT_SECONDS / 2 if has_pending else _POLL_SECONDS)
        if not held:
            self._counted, self._counting_since = 0, time.monotonic()
        return bool(held)

    def _take_turn(self, active: ActiveBatch) -> None:
        """Measures those of the batch's jobs that are built."""
        if not (reporter := self._begun.get(active)):
            measurer = BatchMeasurer(active, self._supervisor, self.stopwatch, self._gate)
            reporter = self._begun[active] = BatchReporter(active, measurer, self.name, self._report)
            if active.batch.isolated and not self._send(reporter, Outcome.PARTIAL):
                return
        began, build_wait = time.monotonic(), self.stopwatch.seconds["build"]
        try:
            measurements = reporter.measurer.measure_built()
        except AbandonedError:
            self._send(reporter, Outcome.RETURNED)
        except (ReferenceFailedError, MissingDriverError) as error:
            self._send(reporter, Outcome.FAILED, str(error))
        except Exception as error:
            self._send(reporter, Outcome.ERROR, self._note_error(error))
        else:
            reporter.add(measurements, time.monotonic() - began - (self.stopwatch.seconds["build"] - build_wait))
            self._count(len(measurements))
            if not reporter.measurer.left:
                self._send(reporter, Outcome.DONE)
            elif reporter.is_overdue:
                self._send(reporter, Outcome.RETURNED)

    def _send(self, reporter: BatchReporter, outcome: Outcome, reason: str = "") -> bool:
        """Reports on a batch, after a probe if its failures may be the card's. Returns whether the batch goes on."""
        try:
            is_in_doubt = outcome in (Outcome.FAILED, Outcome.ERROR) or reporter.needs_probe
            if self.fault or (is_in_doubt and not self._is_healthy()):
                reporter.drop_doubtful()
                outcome, reason = Outcome.RETURNED, self.fault
            reporter.send(outcome, reason)
        except Exception as error:
            # Even a report that cannot be sent must not end this thread, or the card would never work again.
            outcome, reason = Outcome.ERROR, self._note_error(error)
            self._report(Report(ticket=reporter.active.batch.ticket, card=self.name, outcome=outcome, reason=reason))
        finally:
            if outcome != Outcome.PARTIAL:
                del self._begun[reporter.active]
                reporter.active.finish()
        return outcome == Outcome.PARTIAL

    def _return_begun(self) -> None:
        self.working_on = ""
        for reporter in list(self._begun.values()):
            self._send(reporter, Outcome.RETURNED)

    def _count(self, measurements: int) -> None:
        self._counted += measurements
        seconds = time.monotonic() - self._counting_since
        if self._counted and (seconds > _RATE_SECONDS or not self.rate):
            self.rate = self._counted / seconds
            self._counted, self._counting_since = 0, time.monotonic()

    def _note_error(self, error: Exception) -> str:
        """Logs an unexpected exception, and returns it as the reason for a report."""
        log.debug("a batch failed on %s", self.name, exc_info=error)
        # The exception may have left the runner in the middle of an answer.
        self._supervisor.close()
        return f"{self.name}: {error if isinstance(error, RunnerError) else f'{type(error).__name__}: {error}'}"

    def _is_healthy(self) -> bool:
        """Probes the card and its compiler, and sets the card aside or brings it back accordingly."""
        try:
            with device_lock(self.physical.address, self._environment):
                fault = self._supervisor.probe(compiler_too=True)
        except OSError as error:
            fault = _CANNOT_LOCK.format(error)
        if fault and not self.fault and not self._closed.is_set():
            log.warning("%s is set aside: %s", self.device.label, fault)
        if fault or self.fault:
            # Also on recovery, since the builders went on failing for a while after the card was set aside.
            self._pool.forget()
        self.fault, self._probed_at = fault, time.monotonic()
        return not fault


def _lock_problem(environment: Environment) -> str:
    try:
        with device_lock("trial", environment, shared=True):
            return ""
    except OSError as error:
        return _CANNOT_LOCK.format(error)
