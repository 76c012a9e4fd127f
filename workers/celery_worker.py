"""`farm worker`: an executor fed from Celery. It needs the broker's URL and nothing else."""

import contextlib
import logging
import threading
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace

from farm.broker.connection import Broker
from farm.broker.consumer import consume
from farm.broker.uplink import Uplink
from farm.model.environment import lease_seconds
from farm.model.errors import UnavailableError
from farm.model.job import Batch
from farm.model.report import Outcome, Report
from workers.executor import Executor

log = logging.getLogger(__name__)


class Worker:
    def __init__(self, broker: Broker, filters: Sequence[str] = ()) -> None:
        self._broker = broker
        self._uplink = Uplink(broker)
        self._outbox: deque[Report] = deque()
        self._sending = threading.Lock()
        self._in_hand: dict[str, str] = {}
        """Each batch's device model, from the moment that it leaves the queue."""
        self._room = Counter[str]()
        self._is_cut_off = False
        self._executor = Executor(filters, self._report)

    def run(self, stop: threading.Event, idle_exit: float | None = None) -> None:
        """Until `stop`, or until it has had no work for `idle_exit` seconds."""
        try:
            self._broker.check(patience=lease_seconds())
            self._executor.wait_until_ready()
            slots = Counter[str]()
            for card in self._executor.presence().cards:
                slots[card.device.key] += card.slots
                log.info("%s: %s", card.device.label, f"set aside: {card.sick}" if card.sick else "ready")
            arguments = (self._broker, self._executor.name, slots, self._has_room, self._handle)
            threading.Thread(target=consume, args=arguments, name="celery", daemon=True).start()
            log.info("worker %s serves %s", self._executor.name, self._broker.label)
            busy_at = time.monotonic()
            while not stop.is_set():
                self._beat()
                if self._in_hand or self._outbox:
                    busy_at = time.monotonic()
                elif idle_exit is not None and time.monotonic() - busy_at > idle_exit:
                    log.info("no work for %g s; leaving", idle_exit)
                    break
                stop.wait(lease_seconds() / 20)
        finally:
            self._leave()

    def _has_room(self, model: str) -> bool:
        return list(self._in_hand.values()).count(model) < self._room[model]

    def _handle(self, batch: Batch) -> None:
        name = batch.ticket.batch
        self._in_hand[name] = batch.model
        try:
            blobs = {}
            with contextlib.suppress(UnavailableError):
                if self._room and not self._uplink.revoked([name]):
                    blobs = {
                        each: content
                        for each in batch.workload.blobs()
                        if (content := self._uplink.blob(each)) is not None
                    }
            if blobs.keys() == batch.workload.blobs():
                self._executor.submit(batch, blobs).finished.wait()
            else:
                self._report(Report(ticket=batch.ticket, card=self._executor.name, outcome=Outcome.RETURNED))
        finally:
            del self._in_hand[name]

    def _report(self, report: Report) -> None:
        """While the broker is away, reports wait here, and the heartbeat sends them when it is back."""
        self._outbox.append(report)
        if not self._is_cut_off:
            with contextlib.suppress(UnavailableError):
                self._flush()

    def _flush(self) -> None:
        with self._sending:
            while self._outbox:
                self._uplink.report(self._outbox[0])
                self._outbox.popleft()

    def _beat(self) -> None:
        presence = replace(self._executor.presence(), held=tuple(self._in_hand))
        room = Counter[str]()
        for card in presence.cards:
            room[card.device.key] += 0 if card.sick else card.slots
        self._room = room
        try:
            self._flush()
            self._uplink.beat(presence)
            self._executor.revoke(self._uplink.revoked(presence.held))
        except UnavailableError as error:
            if not self._is_cut_off:
                log.warning("%s; results are kept, trying again", error)
            self._is_cut_off = True
        else:
            if self._is_cut_off:
                log.info("the broker is back")
            self._is_cut_off = False

    def _leave(self) -> None:
        """Reports what is measured and hands the rest back, so that nobody waits for a lease to end."""
        has_served, self._room = bool(self._room), Counter()
        self._executor.close()
        with contextlib.suppress(UnavailableError):
            if has_served:
                self._uplink.leave(self._executor.name)
                # A read of the queues that is under way may bring one more batch.
                time.sleep(0.6)
            deadline = time.monotonic() + 3
            while self._in_hand and time.monotonic() < deadline:
                time.sleep(0.05)
            self._flush()
