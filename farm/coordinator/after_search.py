"""What a series needs once its search is over: the metrics that its jobs lack, and then rounds of finals."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from farm.coordinator import finalists
from farm.coordinator.missing_metrics import MissingMetrics
from farm.coordinator.series_history import SeriesHistory
from farm.model.job import Batch
from farm.model.measurement import Purpose
from farm.model.metrics import ENERGY, NEED_ENERGY
from farm.ranking.eligibility import Admits
from farm.store import history as stored
from farm.store import scorings


@dataclass(frozen=True, kw_only=True)
class Rerun:
    """Some measured jobs that are to be run again, in one batch."""

    purpose: Purpose
    attempt: int
    configurations: list[str]
    with_energy: bool


@dataclass(frozen=True, kw_only=True)
class Ending:
    """The series needs nothing more."""

    best_ms: float | None = None
    """The winner's time."""
    failure: str = ""
    """Why there is no winner, if there is none."""


class AfterSearch:
    def __init__(self, history: SeriesHistory, admits: Admits, *, wants_energy: bool, is_bare: bool) -> None:
        self.pinned: set[str] = set()
        """The leaders of other series, which need every metric here too."""
        self._history = history
        self._admits = admits
        self._missing = MissingMetrics(history, wants_energy=wants_energy)
        self._is_bare = is_bare
        self._has_held_finals = False

    def next_step(
        self, extras: Collection[str], current: str | None, *, is_late: bool, most_leaders: int
    ) -> Rerun | Ending:
        """Decides what follows the search.

        `is_late` says that the sweep's time is up, and `current` is one of the `extras`.
        """
        if rerun := self._for_metrics({*extras, *self.pinned}, is_late):
            return rerun
        history = self._history
        final = finalists.next_round(history, extras, self._admits, current, most_leaders)
        if not final.finalists:
            return self._without_winner()
        # Revoked batches still report what they had measured. Only a new leader among that is worth more of the time.
        is_due = final.has_new_leader if is_late and self._has_held_finals and not self.pinned else final.is_due
        # The worker has already retaken a disturbed round, so it is only worth repeating in a later run of the sweep.
        is_settled = not is_due and (self._has_held_finals or not final.is_disturbed)
        if is_settled or self._needs_no_finals(final):
            return self._for_metrics(final.finalists, is_late) or Ending(best_ms=final.best_ms)
        self._has_held_finals = True
        if history.scoring.key:
            scorings.note_round(history.store, history.series, final.number, history.scoring.key)
        with_energy = self._missing.measures_energy and bool(history.scoring.needs & NEED_ENERGY)
        return Rerun(
            purpose=Purpose.FINAL, attempt=final.number, configurations=final.finalists, with_energy=with_energy
        )

    def note_done(self, batch: Batch) -> None:
        """Takes note that a worker has finished a batch."""
        if batch.ticket.purpose == Purpose.METRICS:
            self._missing.note_tried((job.configuration for job in batch.jobs), with_energy=batch.workload.energy)

    def lacks_metrics(self) -> bool:
        """Says whether a pinned job must be run again."""
        return self._for_metrics(self.pinned, is_late=True) is not None

    def _needs_no_finals(self, final: finalists.Round) -> bool:
        """Says whether this is a bare kernel's only job, whose finals would double the time of labelling it.

        They would rank nothing, but they do replace a time that was disturbed.
        """
        history = self._history
        is_lone = self._is_bare and len(final.finalists) == 1 and history.scoring.is_plain
        return is_lone and not stored.has_disturbed_time(history.store, history.series)

    def _for_metrics(self, pinned: Collection[str], is_late: bool) -> Rerun | None:
        configurations, with_energy = self._missing.next_jobs(self._admits, pinned, is_late=is_late)
        if not configurations:
            return None
        attempt = max(stored.attempts(self._history.store, self._history.series, Purpose.METRICS), default=0) + 1
        return Rerun(purpose=Purpose.METRICS, attempt=attempt, configurations=configurations, with_energy=with_energy)

    def _without_winner(self) -> Ending:
        """Says why no job may win. If the objective has a value for none, the series is ranked by time again."""
        history, scoring = self._history, self._history.scoring
        passed = [] if scoring.is_plain else [each for each in history.states().values() if each.time_ms]
        if not passed:
            return Ending(failure="no configuration gave a valid result")
        unbounded = replace(scoring, require=())
        # Energy is not read for jobs that break a requirement, so they have no value although they could.
        unbounded = unbounded.for_search() if self._missing.measures_energy else unbounded
        scores = (unbounded.score(job.configuration, job.time_ms, job.metrics or {}) for job in passed)
        if not (has_value := any(each.cost is not None for each in scores)):
            scorings.withdraw(history.store, history.series, scoring.objective)
        if ENERGY in self._missing.unavailable and scoring.needs & NEED_ENERGY:
            return Ending(failure="the device has no energy counter that can be read, and energy is never estimated")
        if lacking := sorted(self._missing.unavailable & scoring.needs):
            return Ending(failure=f"the device does not give {', '.join(lacking)} for this sweep")
        valid = f"none of the {len(passed):,} valid configurations"
        if has_value and scoring.require:
            return Ending(failure=f"{valid} meets require: {', '.join(scoring.require)}")
        return Ending(failure=f"{scoring.objective.metric} has a value for {valid}")
