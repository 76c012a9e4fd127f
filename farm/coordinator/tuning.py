"""A sweep's work on one series: its search, then its finals."""

import logging
import math
import time
import uuid
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from farm.coordinator import finalists
from farm.coordinator.proposers import proposer_for
from farm.model.device import Device
from farm.model.job import Batch, Job, Ticket, Workload
from farm.model.measurement import Measurement, Purpose, Status, failure
from farm.model.progress import State, Tally
from farm.model.report import Outcome, Report
from farm.model.settings import Settings
from farm.model.values import Values, canonical, describe, parse
from farm.store import measurements, series
from farm.store.connection import Store
from farm.store.series import Series
from farm.sweep.instance import Instance

log = logging.getLogger(__name__)

SUSPECT_AFTER = 2
"""A job that was in this many lost workers' hands is sent by itself from then on."""
GIVE_UP_AFTER = SUSPECT_AFTER + 3

_BATCH_SECONDS = 1.0


class Tuning:
    def __init__(self, store: Store, stored: Series, instance: Instance, device: Device, settings: Settings) -> None:
        self.series = stored
        self.device = device
        self.instance = instance
        self.state = State.RUNNING
        self.note = ""
        self.in_flight = 0
        self.more_settings: dict[str, Any] = {}
        self._store = store
        self._proposer = proposer_for(store, stored, instance, settings, self._reuse)
        self._extras: set[str] = set()
        self._out_of_turn: set[str] = set()
        """Those that were queued without the strategy, and are counted once though it proposes them too."""
        self._unanswered: dict[str, Job] = {}
        self._unsent: deque[str] = deque()
        self._losses = Counter[str]()
        self._needs_shipped = instance.plan.declaration.shipped
        self._is_searching = True
        self._has_begun = False
        self._finals_lost = 0
        self._done = self._failed = self._reused = 0
        self._best_ms: float | None = None
        self._seconds_a_job: float | None = None
        self._marks: deque[tuple[float, int]] = deque(maxlen=40)

    @property
    def has_success(self) -> bool:
        return self._best_ms is not None

    @property
    def has_results(self) -> bool:
        return self._done > 0

    def tally(self) -> Tally:
        total = self._proposer.total
        if self.state.is_over or not self._is_searching:
            total = self._done
        elif total is not None:
            total = max(total, self._done + len(self._unanswered))
        rate = 0.0
        if self._marks:
            since, count = self._marks[0]
            rate = (self._done - self._reused - count) / max(1e-3, self._marks[-1][0] - since)
        counts = {"done": self._done, "failed": self._failed, "reused": self._reused}
        return Tally(state=self.state, note=self.note, total=total, best_ms=self._best_ms, rate=rate, **counts)

    def next_batch(self, most: int, cards: int) -> Batch | None:
        """None if there is nothing to send just now. Finding that all is done ends the tuning."""
        if not self._has_begun:
            self._begin()
        if self._needs_shipped:
            return None if self.in_flight else self._shipped_batch()
        if self._is_searching:
            if batch := self._search_batch(self._batch_size(most, cards), cards):
                return batch
            if self._unanswered or not self._proposer.is_exhausted:
                return None
        return None if self.in_flight else self._final_batch()

    def accept(self, report: Report) -> None:
        """After it is stored. It need not answer a batch that is still leased, or one of this sweep."""
        if report.ticket.purpose != Purpose.SEARCH or report.ticket.attempt < self.series.attempt:
            return
        for measurement in report.measurements:
            if self._unanswered.pop(measurement.configuration, None):
                self._count(measurement.time_ms)
                self._proposer.tell(measurement.configuration, measurement.time_ms)
        if report.measurements:
            self._marks.append((time.monotonic(), self._done - self._reused))
            cost = report.seconds / len(report.measurements)
            self._seconds_a_job = (cost + (self._seconds_a_job or cost)) / 2

    def settle(self, batch: Batch, last: Report | None, *, was_begun: bool) -> None:
        """A lease has ended, with this report or, if its worker was lost, with none."""
        self.in_flight -= 1
        # Of a lone suspect, only a death after the worker said that it began is evidence.
        is_suspicious = last is None and (was_begun or not batch.solitary)
        if last and last.outcome == Outcome.FAILED:
            self.fail(last.reason)
        elif not batch.ticket.series:
            self._take_shipped(last)
        elif batch.ticket.purpose == Purpose.FINAL:
            self._finals_lost += is_suspicious
        else:
            for job in reversed(batch.jobs):
                if job.configuration in self._unanswered:
                    if is_suspicious:
                        self._losses[job.configuration] += 1
                    self._unsent.appendleft(job.configuration)

    def add_visitors(self, configurations: Sequence[Values]) -> None:
        """Measures those of other devices' winners that the store lacks, reopening the search for them."""
        if self.state == State.DONE and self._queue_missing(configurations):
            self.state, self._is_searching = State.RUNNING, True

    def end_search(self) -> None:
        """Time is up. The caller revokes the batches in flight."""
        self._is_searching = self._needs_shipped = False
        self._unanswered.clear()
        self._proposer.stop()

    def fail(self, reason: str) -> None:
        self.state, self.note = State.FAILED, reason

    @property
    def is_searching(self) -> bool:
        return self._is_searching and not self.state.is_over

    def _begin(self) -> None:
        self._has_begun = True
        self._marks.append((time.monotonic(), 0))
        self._add_outsiders(self.instance.plan.declaration.extras)
        if Status.OK not in self.series.redo and any(self.series.redo):
            # A strategy that learns might never propose a reopened job again.
            reopened = map(parse, measurements.failures(self._store, self.series.id, self.series.redo))
            self._queue_missing([each for each in reopened if self.instance.space.contains(each)])

    def _add_outsiders(self, configurations: Sequence[Values]) -> None:
        admitted = [each for each in configurations if self.instance.admits(each, outsider=True)]
        for each in (each for each in configurations if each not in admitted):
            log.warning("%s: %s breaks a constraint, so it is not measured", self.instance.plan.origin, describe(each))
        self._extras |= set(map(canonical, admitted))
        self._queue_missing(admitted)

    def _queue_missing(self, configurations: Sequence[Values]) -> bool:
        missing = []
        for configuration in configurations:
            text = canonical(configuration)
            standing = measurements.standings(self._store, self.series.id, [text]).get(text)
            if standing is None or standing.is_reopened(self.series):
                missing.append(configuration)
        self._queue(missing)
        self._out_of_turn |= set(map(canonical, missing))
        return bool(missing)

    def _queue(self, configurations: Sequence[Values]) -> None:
        jobs, refused = self.instance.jobs(configurations)
        for job in jobs:
            if self._unanswered.setdefault(job.configuration, job) is job:
                self._unsent.append(job.configuration)
        self._conclude(refused)

    def _conclude(self, verdicts: Sequence[Measurement]) -> None:
        """Stores outcomes that no worker gave."""
        if verdicts:
            self._unanswered |= {each.configuration: Job(configuration=each.configuration) for each in verdicts}
            report = Report(ticket=self._ticket(), card="", measurements=tuple(verdicts))
            measurements.record(self._store, [report])
            self.accept(report)

    def _search_batch(self, size: int, cards: int) -> Batch | None:
        if len(self._unsent) < size and not self._proposer.is_exhausted:
            proposed = self._proposer.take(size - len(self._unsent), cards)
            self._queue(
                [each for each in proposed if not self._out_of_turn or canonical(each) not in self._out_of_turn]
            )
        jobs: list[Job] = []
        while self._unsent and len(jobs) < size:
            losses = self._losses[self._unsent[0]]
            if losses >= SUSPECT_AFTER and jobs:
                break
            if (job := self._unanswered.get(self._unsent.popleft())) is None:
                continue
            if losses >= GIVE_UP_AFTER:
                message = f"given up: {losses} workers were lost while they had it, the last 3 with this job alone"
                self._conclude([failure(job.configuration, Status.CRASHED, message)])
            elif losses >= SUSPECT_AFTER:
                return self._batch([job], self._ticket(), solitary=True)
            else:
                jobs.append(job)
        return self._batch(jobs, self._ticket()) if jobs else None

    def _batch_size(self, most: int, cards: int) -> int:
        """About a second's work, and small enough near the end that every card has some."""
        size = most / 2 if self._seconds_a_job is None else _BATCH_SECONDS / max(self._seconds_a_job, 1e-6)
        if cards > 1 and (total := self._proposer.total) is not None:
            size = min(size, (total - self._done) / (4 * cards))
        return max(1, min(most, math.ceil(size)))

    def _final_batch(self) -> Batch | None:
        self._is_searching = False
        fastest = measurements.fastest(self._store, self.series.id, 8 * finalists.FINALISTS)
        extras = measurements.standings(self._store, self.series.id, self._extras).values()
        chosen = finalists.choose(
            [each for each in fastest if self.instance.admits(parse(each.configuration))],
            [each.configuration for each in extras if each.status == Status.OK],
        )
        number, timed = measurements.last_finals(self._store, self.series.id)
        is_settled = timed.keys() >= set(chosen) and all(
            each in chosen or self.instance.admits(parse(each)) for each in timed
        )
        is_due = chosen and not is_settled and self._finals_lost < GIVE_UP_AFTER
        if is_due and (jobs := self.instance.jobs(list(map(parse, chosen)))[0]):
            return self._batch(jobs, replace(self._ticket(), purpose=Purpose.FINAL, attempt=number + 1))
        if not chosen:
            self.fail("no configuration gave a valid result")
        elif self._finals_lost >= GIVE_UP_AFTER:
            self.fail(f"{GIVE_UP_AFTER} workers were lost while timing the finalists")
        else:
            self.state, self._best_ms = State.DONE, min(timed.values(), default=self._best_ms)
        series.finish(self._store, self.series)
        return None

    def _shipped_batch(self) -> Batch:
        """Its answer is not a measurement, so its ticket names no series."""
        workload = replace(self._workload(), kind=self.instance.workload.settings["shipped_kind"])
        return replace(self._batch([Job(configuration="{}")], replace(self._ticket(), series="")), workload=workload)

    def _take_shipped(self, last: Report | None) -> None:
        if last is None or not last.measurements:
            return
        self._needs_shipped = False
        (answer,) = last.measurements
        names = self.instance.plan.declaration.parameters
        if answer.details and answer.details.keys() >= names.keys():
            configuration = {name: answer.details[name] for name in names}
            series.set_shipped(self._store, self.series, canonical(configuration))
            self._add_outsiders([configuration])
        elif answer.status != Status.OK:
            log.warning("%s: the shipped parameters are unknown: %s", self.instance.plan.origin, answer.message)

    def _batch(self, jobs: Sequence[Job], ticket: Ticket, *, solitary: bool = False) -> Batch:
        self.in_flight += 1
        return Batch(
            ticket=ticket,
            model=self.device.key,
            workload=self._workload(),
            jobs=tuple(jobs),
            best_ms=self._best_ms,
            solitary=solitary,
        )

    def _workload(self) -> Workload:
        workload = self.instance.workload
        return replace(workload, settings=workload.settings | self.more_settings)

    def _ticket(self) -> Ticket:
        return Ticket(batch=uuid.uuid4().hex, series=self.series.key, attempt=self.series.attempt)

    def _reuse(self, configuration: str, time_ms: float | None) -> None:
        if configuration not in self._out_of_turn:
            self._reused += 1
            self._count(time_ms)

    def _count(self, time_ms: float | None) -> None:
        self._done += 1
        self._failed += time_ms is None
        if time_ms is not None:
            self._best_ms = min(time_ms, self._best_ms or time_ms)
