"""Everything that measures on one host. Both fleets feed it batches and carry its reports away."""

import contextlib
import importlib.util
import os
import socket
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from queue import Empty, SimpleQueue

from farm.model.device import check_filters, matches
from farm.model.errors import FarmError, InputError
from farm.model.job import MAX_BATCH_JOBS, Batch
from farm.model.report import Card, Outcome, Presence, Report
from farm.model.stopwatch import Stopwatch
from workers.building.pool import BuildPool
from workers.child import Child, ChildLostError
from workers.holding import Held
from workers.lane import Lane
from workers.messages import Discover, Located
from workers.supervisor import RUNNER

_DISCOVERY_SECONDS = 120


class Executor:
    def __init__(self, filters: Sequence[str], report: Callable[[Report], None], *, builds: bool = True) -> None:
        """Returns at once: devices are found and tried in the background, until `wait_until_ready`."""
        check_filters(filters)
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.lanes: list[Lane] = []
        self._report = report
        self._queues: defaultdict[str, SimpleQueue[Held]] = defaultdict(SimpleQueue)
        self._held: dict[str, Held] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._failure: FarmError | None = None
        self._scout = Child(RUNNER)
        self._pool = BuildPool(builds)
        self._starting = threading.Thread(target=self._start, args=(filters,), name="discovery", daemon=True)
        self._starting.start()

    def wait_until_found(self) -> None:
        self._starting.join()
        if self._failure:
            raise self._failure

    def wait_until_ready(self, *, allow_sick: bool = False) -> None:
        """Until every device has built, launched and checked a kernel, or failed to."""
        self.wait_until_found()
        for lane in self.lanes:
            lane.probed.wait()
        if not allow_sick and all(lane.sick for lane in self.lanes):
            reasons = "; ".join(f"{lane.device.label}: {lane.sick}" for lane in self.lanes)
            raise FarmError(f"no device works (`farm doctor` says more). {reasons}")

    def submit(self, batch: Batch, blobs: Mapping[str, bytes]) -> Held:
        """Its builds begin now; a card takes it when one is free."""
        located = next(lane.located for lane in self.lanes if lane.device.key == batch.model)
        held = Held(batch, blobs, located, self._pool)
        kind = batch.workload.kind
        if not kind.isidentifier() or not importlib.util.find_spec(f"workers.kinds.{kind}"):
            self._hand_back(held, Outcome.FAILED, f"the worker {self.name} has no job kind '{kind}'")
            return held
        with self._lock:
            self._held[batch.ticket.batch] = held
        if not batch.solitary:
            held.builds(batch.jobs)
        self._queues[batch.model].put(held)
        return held

    def revoke(self, batches: Collection[str]) -> None:
        with self._lock:
            for name in self._held.keys() & set(batches):
                self._held[name].over.set()

    def presence(self) -> Presence:
        """Also hands back the batches that no healthy card is left to take."""
        self._hand_back_queued(self._queues.keys() - {lane.device.key for lane in self.lanes if not lane.sick})
        with self._lock:
            self._held = {name: held for name, held in self._held.items() if not held.finished.is_set()}
            return Presence(worker=self.name, cards=tuple(map(self._card, self.lanes)), held=tuple(self._held))

    def profile(self) -> dict[str, float]:
        """Seconds per phase since the last call, added up over the cards, or for `builders` over those."""
        total = Stopwatch()
        for part in (self._pool.stopwatch, *(lane.stopwatch for lane in self.lanes)):
            total.add(part.take())
        return total.take()

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self.revoke(list(self._held))
        self._scout.kill()
        self._pool.close()
        for lane in self.lanes:
            lane.close()
        self._hand_back_queued(self._queues)

    def _card(self, lane: Lane) -> Card:
        is_host = lane.located.is_host
        return Card(
            name=lane.name,
            device=lane.device,
            slots=2 if is_host else 4,
            batch_size=8 if is_host else min(MAX_BATCH_JOBS, 8 * self._pool.size),
            sick=lane.sick,
            working_on=lane.working_on,
            rate=lane.rate if lane.working_on else 0,
        )

    def _hand_back_queued(self, models: Collection[str]) -> None:
        for model in list(models):
            with contextlib.suppress(Empty):
                while True:
                    self._hand_back(self._queues[model].get_nowait(), Outcome.RETURNED)

    def _hand_back(self, held: Held, outcome: Outcome, reason: str = "") -> None:
        self._report(Report(ticket=held.batch.ticket, card=self.name, outcome=outcome, reason=reason))
        held.finish()

    def _start(self, filters: Sequence[str]) -> None:
        try:
            chosen = self._discover(filters)
        except FarmError as error:
            self._failure = error
            return
        with self._lock:
            if self._closed:
                return
            for position, located in enumerate(chosen):
                name = f"{socket.gethostname()}/{located.physical}"
                spare = None if position else self._scout
                self.lanes.append(Lane(name, located, self._queues[located.device.key], self._report, spare))
            self._pool.serve(list({located.device.key: located for located in reversed(chosen)}.values()))

    def _discover(self, filters: Sequence[str]) -> list[Located]:
        try:
            self._scout.send(Discover())
            found: list[Located] = self._scout.receive(_DISCOVERY_SECONDS)
        except ChildLostError as lost:
            raise FarmError(f"listing the OpenCL devices failed (`farm doctor` says more): {lost}") from lost
        if not found:
            raise FarmError(
                "this host has no OpenCL device; install your GPU's driver, or the package pocl-opencl-icd "
                "(`farm doctor` says more)"
            )
        if chosen := [located for located in found if matches(located.device.tags, filters)]:
            return chosen
        present = "; ".join(
            f"{each.device.label} ({each.device.tags.vendor} {each.device.tags.type})" for each in found
        )
        raise InputError(f"--device {', '.join(filters)} matches no device of this host, which has: {present}")
