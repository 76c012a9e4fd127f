"""The builders and device workers of one host. Both fleets give it batches and pass its reports on."""

import os
import socket
import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from farm.model.device import check_filters, matches
from farm.model.environment import Environment
from farm.model.errors import FarmError, InputError
from farm.model.job import MAX_BATCH_JOBS, Batch
from farm.model.report import CardStatus, Outcome, Presence, Report
from farm.model.stopwatch import Stopwatch

from .active_batch import ActiveBatch
from .batch_queue import BatchQueue
from .building.pool import BuildPool
from .child import Child
from .device_worker import DeviceWorker
from .messages import PhysicalDevice
from .supervisor import RUNNER, list_devices


class Executor:
    """Accepts batches from any thread, and calls `report` from the threads that measure them."""

    def __init__(
        self,
        filters: Sequence[str],
        report: Callable[[Report], None],
        environment: Environment,
        *,
        builds: bool = True,
        position: tuple[int, int] | None = None,
    ) -> None:
        """Returns at once, while the devices are listed and probed in the background: see `wait_until_ready`.

        `position` chooses one device by the indices of its platform and of itself, as pyopencl lists them.
        """
        check_filters(filters)
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.device_workers: list[DeviceWorker] = []
        self._report = report
        self._environment = environment
        self._batches = BatchQueue()
        self._active: dict[str, ActiveBatch] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._failure: FarmError | None = None
        self._position = position
        self._first_runner = Child(RUNNER)
        """The runner that lists the devices, and then serves the first of them."""
        self._pool = BuildPool(environment, self._batches.wake, builds)
        self._starting = threading.Thread(target=self._start, args=(filters,), name="discovery", daemon=True)
        self._starting.start()

    def wait_until_found(self) -> None:
        """Waits until the devices are listed, and raises if none is left to use."""
        self._starting.join()
        if self._failure:
            raise self._failure

    def wait_until_ready(self, *, allow_sick: bool = False) -> None:
        """Waits until every device has been probed. Unless `allow_sick`, it raises if all of them failed."""
        self.wait_until_found()
        for each in self.device_workers:
            each.probed.wait()
        if not allow_sick and all(each.fault for each in self.device_workers):
            reasons = "; ".join(f"{each.device.label}: {each.fault}" for each in self.device_workers)
            raise FarmError(f"no device works (`farm doctor` says more). {reasons}")

    def submit(self, batch: Batch, blobs: Mapping[str, bytes]) -> ActiveBatch:
        """Starts the batch's builds, and queues it for the next free card. A failure is reported, not raised."""
        physical = next(each.physical for each in self.device_workers if each.device.key == batch.model)
        active = ActiveBatch(batch, blobs, physical, self._pool)
        kind = batch.workload.kind
        if not kind.isidentifier() or not Path(__file__).with_name("kinds").joinpath(f"{kind}.py").exists():
            self._hand_back(active, Outcome.ERROR, f"the worker {self.name} has no job kind '{kind}'")
            return active
        with self._lock:
            self._active[batch.ticket.batch] = active
        try:
            if not batch.isolated:
                active.start_builds()
        except Exception as error:
            self._hand_back(active, Outcome.ERROR, f"{self.name}: {type(error).__name__}: {error}")
        else:
            self._batches.put(active)
        return active

    def revoke(self, batches: Collection[str]) -> None:
        """Stops work on the batches that have these ids. What is measured already is still reported."""
        with self._lock:
            for name in self._active.keys() & set(batches):
                self._active[name].stopped.set()
                self._batches.wake()

    def presence(self) -> Presence:
        """Returns the worker's heartbeat. It first hands back the batches that no healthy card is left to take."""
        self._hand_back_queued(except_models={each.device.key for each in self.device_workers if not each.fault})
        with self._lock:
            self._active = {name: active for name, active in self._active.items() if not active.finished.is_set()}
            return Presence(
                worker=self.name, cards=tuple(map(self._status, self.device_workers)), held=tuple(self._active)
            )

    def profile(self) -> dict[str, float]:
        """Returns the seconds spent in each phase since the last call, summed over the cards and the builders."""
        total = Stopwatch()
        for part in (self._pool.stopwatch, *(each.stopwatch for each in self.device_workers)):
            total.add(part.take())
        return total.take()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.revoke(list(self._active))
        self._first_runner.kill()
        self._pool.close()
        for each in self.device_workers:
            each.close()
        self._hand_back_queued()

    def _status(self, each: DeviceWorker) -> CardStatus:
        is_host = each.physical.is_host
        return CardStatus(
            name=each.name,
            device=each.device,
            slots=2 if is_host else 4,
            batch_size=8 if is_host else min(MAX_BATCH_JOBS, 8 * self._pool.size),
            builders=1 if is_host else self._pool.size / sum(not one.physical.is_host for one in self.device_workers),
            sick=each.fault,
            working_on=each.working_on,
            rate=each.rate if each.working_on else 0,
        )

    def _hand_back_queued(self, *, except_models: Collection[str] = ()) -> None:
        for active in self._batches.take_all(except_models=except_models):
            self._hand_back(active, Outcome.RETURNED)

    def _hand_back(self, active: ActiveBatch, outcome: Outcome, reason: str = "") -> None:
        self._report(Report(ticket=active.batch.ticket, card=self.name, outcome=outcome, reason=reason))
        active.finish()

    def _start(self, filters: Sequence[str]) -> None:
        try:
            chosen = self._discover(filters)
        except FarmError as error:
            self._failure = error
            return
        with self._lock:
            if self._closed:
                return
            for number, physical in enumerate(chosen):
                name = f"{socket.gethostname()}/{physical.address}"
                spare = None if number else self._first_runner
                self.device_workers.append(
                    DeviceWorker(name, physical, self._batches, self._report, spare, self._pool, self._environment)
                )
            self._pool.serve(list({physical.device.key: physical for physical in reversed(chosen)}.values()))

    def _discover(self, filters: Sequence[str]) -> list[PhysicalDevice]:
        found = list_devices(self._first_runner)
        if not found:
            raise FarmError(
                "this host has no OpenCL device; install your GPU's driver, or the package pocl-opencl-icd "
                "(`farm doctor` says more)"
            )
        if self._position:
            found = [_at_position(self._position, found)]
        if chosen := [physical for physical in found if matches(physical.device.tags, filters)]:
            return chosen
        present = "; ".join(
            f"{each.device.label} ({each.device.tags.vendor} {each.device.tags.type})" for each in found
        )
        raise InputError(f"--device {', '.join(filters)} matches no device of this host, which has: {present}")


def _at_position(position: tuple[int, int], found: Sequence[PhysicalDevice]) -> PhysicalDevice:
    for physical in found:
        if position in physical.positions:
            return physical
    listed = sorted((*place, each.device.label) for each in found for place in each.positions)
    present = "; ".join(f"platform {platform}, device {device}: {label}" for platform, device, label in listed)
    raise InputError(f"this host has no platform {position[0]}, device {position[1]}. It has {present}")
