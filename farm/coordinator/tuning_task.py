"""A sweep's work on one series: its search, and then its finals."""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from farm.coordinator.after_search import AfterSearch, Ending
from farm.coordinator.backlog import Backlog
from farm.coordinator.capacity import Capacity
from farm.coordinator.earlier_sweeps import EarlierSweeps
from farm.coordinator.leases import Loss
from farm.coordinator.progress_meter import ProgressMeter
from farm.coordinator.proposers import proposer_for
from farm.coordinator.retry_limits import RetryLimits
from farm.coordinator.series_history import SeriesHistory
from farm.coordinator.time_limit import FinalsLimit, TimeLimit
from farm.model.bare import BARE_KIND
from farm.model.device import Device
from farm.model.errors import InputError
from farm.model.job import MAX_BATCH_JOBS, Batch, Job, Ticket
from farm.model.measurement import Measurement, Purpose, Status
from farm.model.progress import State, Tally, Wait
from farm.model.report import Outcome, Report
from farm.model.settings import Settings
from farm.model.values import Values, canonical, describe, parse
from farm.store import history, measurements, series
from farm.store.connection import Store
from farm.store.series import Series
from farm.sweep.instance import Instance
from farm.sweep.objectives import scoring_of

log = logging.getLogger(__name__)

MOST_MISMATCHES = 128
"""A sweep is invalid once its arguments have not fitted this many configurations, with none that ran."""


class TuningTask:
    """Makes the batches for one problem on one device model, and follows what comes back."""

    def __init__(self, store: Store, stored: Series, instance: Instance, device: Device, settings: Settings) -> None:
        declared = instance.plan.declaration
        self.series = stored
        self.device = device
        self.instance = instance
        self.history = SeriesHistory(store, stored.id, scoring_of(instance, settings))
        self.meter = ProgressMeter()
        self.state = State.RUNNING
        self.note = ""
        self.waiting_for: Wait | None = None
        self.more_settings: dict[str, Any] = {}
        """What is added to the settings of the workload in each batch."""
        self.has_begun = False
        self.time_limit: TimeLimit | None = None
        """What bounds the finals, if the sweep's time limit covers them."""
        self._finals_limit: FinalsLimit | None = None
        self._store = store
        self._proposer = proposer_for(store, stored, instance, settings, self._reuse)
        self._after_search = AfterSearch(
            self.history, self._admit, wants_energy=declared.measure.energy, is_bare=declared.kind == BARE_KIND
        )
        self._backlog = Backlog()
        self._retries = RetryLimits()
        self._current = None if declared.current is None else canonical(declared.current)
        self._extras: set[str] = set()
        """The configurations that are finalists whatever their time, `current` among them."""
        self._out_of_turn: set[str] = set()
        """The configurations that were queued without the strategy. They count once, even if it proposes them."""
        self._mismatches: list[Measurement] = []
        self._in_flight = 0
        self._needs_shipped = declared.shipped
        self._is_searching = True
        self._is_search_stopped = self._is_late = False
        self._most_leaders = min(declared.leaders, settings.budget or declared.leaders)
        self._source_of_leaders: EarlierSweeps | None = None

    @property
    def is_searching(self) -> bool:
        """Whether the strategy still runs, or its proposals are still being measured."""
        return self._is_searching and not self._is_search_stopped and not self.state.is_over

    def tally(self) -> Tally:
        meter, total = self.meter, self._proposer.total
        if not self.is_searching:
            total = meter.done + (0 if self.state.is_over else len(self._backlog))
        elif total is not None:
            total = max(total, meter.done + len(self._backlog))
        return Tally(
            state=self.state,
            note=self.note,
            waiting_for=self.waiting_for,
            total=total,
            done=meter.done,
            failed=meter.failed,
            reused=meter.reused,
            best_ms=meter.best_ms,
            rate=0 if self.waiting_for else meter.rate,
        )

    def follow(self, earlier: EarlierSweeps) -> None:
        """Takes the results of the sweeps that this one comes `after`, before its first batch."""
        self.more_settings = earlier.settings()
        if not self._most_leaders:
            return
        self._source_of_leaders = earlier
        self._proposer.stop()
        # The stored scores hold for the winners that were loaded beside each candidate, and those may have changed.
        if earlier.has_news_for(self.series.id):
            with self._store.writing() as connection:
                series.reopen(connection, [self.series.id], list(Status))
            self.series = replace(self.series, attempt=self.series.attempt + 1, redo=frozenset(Status))

    def next_batch(self, capacity: Capacity) -> Batch | None:
        """Returns None if there is nothing to send just now. Finding that all is done ends the task."""
        if not self.has_begun:
            self._begin()
        self._resolve_mismatches(MOST_MISMATCHES)
        if self._retries.is_holding_back:
            return None
        if self._needs_shipped:
            self._needs_shipped = False
            return self._shipped_batch()
        if self._is_searching:
            size = self.meter.batch_size(capacity.batch_size, capacity.cards, self._proposer.total)
            if batch := self._search_batch(replace(capacity, batch_size=size)):
                return batch
            if self._backlog or not self._proposer.is_exhausted:
                return None
        return None if self._in_flight else self._rerun_batch()

    def accept(self, report: Report) -> None:
        """Counts a report that has been stored. It may answer a batch whose lease is over, or another sweep's."""
        if report.ticket.purpose != Purpose.SEARCH or report.ticket.attempt < self.series.attempt:
            return
        for measurement in report.measurements:
            if self._backlog.answer(measurement.configuration):
                self._count(measurement)
        if report.measurements:
            self.meter.mark(report.seconds / len(report.measurements))

    def hold_back(self, mismatches: Sequence[Measurement]) -> None:
        """Counts jobs whose arguments did not fit as done. They are stored only once another configuration has run."""
        for each in mismatches:
            if self._backlog.answer(each.configuration):
                self._mismatches.append(each)
                self._count(each)

    def settle(self, batch: Batch, end: Report | Loss) -> None:
        """Takes note that a batch's lease has ended, with this last report or with none."""
        self._in_flight -= 1
        if batch.ticket.series and batch.ticket.purpose == Purpose.SEARCH:
            given_up = self._backlog.put_back(batch.jobs, after_death=end is Loss.DEATH)
            self._conclude([each for each in given_up if self._backlog.answer(each.configuration)])
        elif not batch.ticket.series:
            self._needs_shipped = isinstance(end, Loss) or not end.measurements
            if isinstance(end, Report) and end.measurements:
                self._take_shipped(end.measurements[0])
        elif isinstance(end, Report) and end.outcome == Outcome.DONE:
            self._after_search.note_done(batch)
        if isinstance(end, Report) and end.outcome == Outcome.FAILED:
            self.fail(end.reason)
        elif reason := self._retries.note(batch, end, self._in_flight):
            self.fail(reason)

    def add_candidates(self, configurations: Sequence[Values]) -> bool:
        """Measures the leaders of other problems or devices, once this task is done. Says whether any was new."""
        if self.state != State.DONE:
            return False
        admitted = list(filter(self.instance.admits, configurations))
        self._after_search.pinned.update(map(canonical, admitted))
        if not self._queue_missing(admitted) and not self._after_search.lacks_metrics():
            return False
        self.state, self._is_searching, self._is_search_stopped = State.RUNNING, True, True
        return True

    def stop_search(self) -> None:
        """Ends the search because its time is up. Only the extras are still measured, and then the finals follow."""
        self._is_search_stopped = self._is_late = True
        self._backlog.keep_only(self._extras)
        self._proposer.stop()

    def skip(self) -> None:
        """Ends a task that has not begun, as no time is left for it."""
        self.state, self.note = State.DONE, "the time ran out before its turn"

    def fail(self, reason: str) -> None:
        self.state, self.note, self.waiting_for = State.FAILED, reason, None

    def _begin(self) -> None:
        self.has_begun = True
        self.meter.mark()
        declared = self.instance.plan.declaration
        self._add_extras([*([] if declared.current is None else [declared.current]), *declared.extras])
        if Status.OK not in self.series.redo and any(self.series.redo):
            # A strategy that learns might never propose a reopened job again.
            reopened = map(parse, history.ever_ended_in(self._store, self.series.id, self.series.redo))
            self._queue_missing([each for each in reopened if self.instance.space.contains(each)])

    def _add_extras(self, configurations: Sequence[Values]) -> None:
        admitted = [each for each in configurations if self.instance.admits(each, outsider=True)]
        for each in (each for each in configurations if each not in admitted):
            where = " for ".join(filter(None, [self.instance.plan.origin, describe(self.instance.problem)]))
            log.warning("%s: %s breaks a constraint, so it is not measured", where, describe(each))
        self._extras |= set(map(canonical, admitted))
        self._queue_missing(admitted)
        # The strategy counts the stored jobs of its own space. Those outside it would go uncounted after a restart.
        outsiders = {canonical(each) for each in admitted if not self.instance.space.contains(each)}
        for text, state in self.history.states(outsiders - self._out_of_turn).items():
            self._reuse(text, state.time_ms)
            self._out_of_turn.add(text)

    def _queue_missing(self, configurations: Sequence[Values]) -> bool:
        wanted = {canonical(each): each for each in configurations}
        known = self.history.states(wanted)
        missing = [text for text in wanted if text not in known or known[text].is_reopened(self.series)]
        self._queue([wanted[text] for text in missing])
        self._out_of_turn.update(missing)
        return bool(missing)

    def _queue(self, configurations: Sequence[Values]) -> None:
        jobs, refused = self.instance.jobs(configurations)
        self._backlog.add(jobs)
        self._conclude(refused)

    def _conclude(self, verdicts: Sequence[Measurement]) -> None:
        """Stores and counts outcomes that no worker gave."""
        self._record(verdicts)
        for verdict in verdicts:
            self._count(verdict)

    def _record(self, verdicts: Sequence[Measurement]) -> None:
        measurements.record(self._store, [Report(ticket=self._ticket(), card="", measurements=tuple(verdicts))])

    def _resolve_mismatches(self, too_many: int) -> None:
        if self.meter.best_ms:
            self._record(self._mismatches)
            self._mismatches = []
        elif len(self._mismatches) >= too_many:
            origin, message = self.instance.plan.origin, self._mismatches[0].message
            raise InputError(f"{origin}: arguments: {message}; list them in the kernel's order and types")

    def _search_batch(self, capacity: Capacity) -> Batch | None:
        size = capacity.batch_size
        if self._backlog.unsent < size and not self._proposer.is_exhausted:
            proposed = self._proposer.take(size - self._backlog.unsent, capacity)
            self._queue(
                [each for each in proposed if not self._out_of_turn or canonical(each) not in self._out_of_turn]
            )
        if jobs := self._backlog.take(size):
            return self._batch(jobs, self._ticket())
        if jobs := self._backlog.take_suspect():
            return replace(self._batch(jobs, self._ticket()), isolated=True)
        return None

    def _rerun_batch(self) -> Batch | None:
        self._is_searching = False
        self._resolve_mismatches(1)
        # The limit is set once, or each look at the finals would want other finalists than the last.
        if self.time_limit and not self._finals_limit:
            self._finals_limit = self.time_limit.for_finals(self.meter)
        limit = self._finals_limit
        leaders, seconds = (limit.leaders, limit.seconds) if limit else (MAX_BATCH_JOBS, None)
        step = self._after_search.next_step(self._extras, self._current, is_late=self._is_late, most_leaders=leaders)
        if isinstance(step, Ending):
            self.state, self.meter.best_ms = State.DONE, step.best_ms or self.meter.best_ms
            if step.failure:
                self.fail(step.failure)
        elif jobs := self.instance.jobs(list(map(parse, step.configurations)))[0]:
            batch = self._batch(jobs, replace(self._ticket(), purpose=step.purpose, attempt=step.attempt))
            # Under any other scoring a slow job can win, so it must not get fewer runs.
            best_ms = batch.best_ms if step.purpose == Purpose.FINAL and self.history.scoring.is_plain else None
            workload = replace(batch.workload, energy=step.with_energy)
            return replace(batch, workload=workload, best_ms=best_ms, seconds=seconds)
        else:
            self.state = State.DONE
        series.finish(self._store, self.series)
        return None

    def _admit(self, configurations: Sequence[str]) -> list[bool]:
        return [text in self._extras or self.instance.admits(parse(text)) for text in configurations]

    def _shipped_batch(self) -> Batch:
        """Asks a worker which parameters the kernel's library ships. The answer belongs to no series."""
        batch = self._batch([Job(configuration="{}")], replace(self._ticket(), series=""))
        return replace(batch, workload=replace(batch.workload, kind=batch.workload.settings["shipped_kind"]))

    def _take_shipped(self, answer: Measurement) -> None:
        names = self.instance.plan.declaration.parameters
        if answer.details and answer.details.keys() >= names.keys():
            configuration = {name: answer.details[name] for name in names}
            self._current = canonical(configuration)
            series.set_current(self._store, self.series, self._current)
            self._add_extras([configuration])
            if earlier := self._source_of_leaders:
                self._add_extras(earlier.leaders(configuration, self._most_leaders, self.instance.admits))
        elif answer.status != Status.OK:
            log.warning("%s: the shipped parameters are unknown: %s", self.instance.plan.origin, answer.message)

    def _batch(self, jobs: Sequence[Job], ticket: Ticket) -> Batch:
        self._in_flight += 1
        workload = replace(self.instance.workload, settings=self.instance.workload.settings | self.more_settings)
        return Batch(
            ticket=ticket,
            model=self.device.key,
            workload=workload,
            jobs=tuple(jobs),
            best_ms=self.meter.best_ms,
            clock=self.device.clock,
        )

    def _ticket(self) -> Ticket:
        return Ticket(batch=uuid.uuid4().hex, series=self.series.key, attempt=self.series.attempt)

    def _reuse(self, configuration: str, time_ms: float | None) -> None:
        if configuration not in self._out_of_turn:
            self.meter.count(time_ms, reused=True)

    def _count(self, measurement: Measurement) -> None:
        self.meter.count(measurement.time_ms, build_ms=measurement.build_ms)
        self._proposer.hear(measurement)
