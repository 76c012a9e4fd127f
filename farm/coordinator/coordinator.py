"""The loop: store what has come back, follow the store's sweeps, and keep every device model busy.

All of its state can be made again from the store. When the store or the broker fails it is thrown away,
and a new one starts from there.
"""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import replace

from farm.coordinator.campaign import Campaign
from farm.coordinator.dispatch import Dispatch
from farm.coordinator.fleet import Fleet
from farm.coordinator.intake import Intake
from farm.coordinator.ledger import Ledger
from farm.coordinator.roster import Roster
from farm.coordinator.tuning import Tuning
from farm.model.environment import lease_seconds
from farm.model.measurement import Status
from farm.model.report import Report
from farm.model.stopwatch import Stopwatch
from farm.store import measurements, sweeps
from farm.store.connection import Store

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 0.25
_GLANCE_SECONDS = 0.02
"""Between looks for new sweeps, which cost far less than a survey."""
_FEW_REPORTS = 32
"""A fleet that gives fewer than this at once has no more."""
_STRANDED_LEASES = 9
"""With no farm that could bring another card, a tuning fails once its own has been sick for this long."""


class Coordinator:
    def __init__(
        self, store: Store, fleet: Fleet, blob: Callable[[str], bytes], own: Collection[int] | None = None
    ) -> None:
        """It runs the sweeps that it `own`s, or, for None, those submitted to the farm."""
        self.roster = Roster()
        self.stopwatch = Stopwatch()
        self._store = store
        self._fleet = fleet
        self._own = own
        self._intake = Intake(store, waits_for_devices=own is None)
        self._dispatch = Dispatch(fleet, blob)
        self._ledger = Ledger(store, own or ())
        self._campaigns: dict[int, Campaign] = {}
        self._by_series: dict[str, list[Tuning]] = {}
        self._active: dict[int, float] = {}
        self._surveyed_at = self._glanced_at = self._heard_until = 0.0
        # `farm tune` has a view of its own.
        self._log_level = logging.INFO if own is None else logging.DEBUG
        fleet.clear_queues()
        # What came in while nobody listened need not be measured again.
        while not self._ingest(0):
            pass

    @property
    def is_idle(self) -> bool:
        return bool(self._surveyed_at) and not self._campaigns and not self._intake

    def step(self) -> float:
        """Returns how long to rest before the next. While batches are out, it waits for their reports itself."""
        if time.monotonic() - self._surveyed_at > _SURVEY_SECONDS or self._have_sweeps_changed():
            self._survey()
        for model, cards in self.roster.cards.items():
            self._dispatch.fill(model, cards, self._campaigns.values())
        self._finish_campaigns()
        is_expecting = any(self._dispatch.leases.in_flight.values())
        # No more goes out until all that has come back is stored, so an overloaded farm slows down evenly.
        while not self._ingest(_GLANCE_SECONDS * is_expecting):
            pass
        if is_expecting or (self._own and self.is_idle):
            return 0
        return _GLANCE_SECONDS

    def wind_down(self, seconds: float) -> None:
        """Calls the work back, and stores what the workers have of it within `seconds`."""
        leases = self._dispatch.leases
        self._fleet.clear_queues()
        self._fleet.revoke([lease.batch.ticket.batch for lease in leases])
        deadline = time.monotonic() + seconds
        while any(leases.in_flight.values()) and time.monotonic() < deadline:
            self._ingest(0.05)
        self._ledger.save(self._campaigns.values())

    def _ingest(self, seconds: float) -> bool:
        """Says whether it has caught up."""
        asked_at = time.monotonic()
        reports = [self._screened(report) for report in self._fleet.receive(seconds)]
        with self.stopwatch.on("store"):
            measurements.record(self._store, reports)
        self._fleet.acknowledge()
        for report in reports:
            for tuning in self._by_series.get(report.ticket.series, ()):
                tuning.accept(report)
            self._dispatch.hear(report)
        if has_caught_up := len(reports) < _FEW_REPORTS:
            self._heard_until = asked_at
        return has_caught_up

    def _screened(self, report: Report) -> Report:
        """Arguments that fit no configuration so far may be the sweep's fault, so their failures are held back."""
        misfits = [each for each in report.measurements if each.misfit]
        if not misfits:
            return report
        if lease := self._dispatch.leases.get(report.ticket.batch):
            _, tuning = lease.owner
            if tuning.meter.best_ms or any(each.status == Status.OK for each in report.measurements):
                return report
            tuning.hold_back(misfits)
        return replace(report, measurements=tuple(each for each in report.measurements if not each.misfit))

    def _have_sweeps_changed(self) -> bool:
        if self._own or time.monotonic() - self._glanced_at < _GLANCE_SECONDS:
            return False
        self._glanced_at = time.monotonic()
        return sweeps.active(self._store, None) != self._active

    def _survey(self) -> None:
        """Looks at the workers, the queues and the store's sweeps, a few times a second."""
        self.roster.update(self._dispatch.survey(self._heard_until))
        self._follow_sweeps()
        for campaign in self._campaigns.values():
            if late := campaign.out_of_time():
                for tuning in late:
                    tuning.end_search()
                self._dispatch.recall(set(late))
            self._note_stranded(campaign)
        with self.stopwatch.on("store"):
            self._ledger.save(self._campaigns.values())
        self._surveyed_at = time.monotonic()

    def _note_stranded(self, campaign: Campaign) -> None:
        for tuning in (tuning for tuning in campaign.tunings if not tuning.state.is_over):
            model = tuning.device.key
            tuning.note = self.roster.hindrance(model)
            if tuning.note and self._own and self.roster.seconds_without(model) > _STRANDED_LEASES * lease_seconds():
                tuning.fail(tuning.note)

    def _follow_sweeps(self) -> None:
        self._active = active = sweeps.active(self._store, self._own)
        for campaign in list(self._campaigns.values()):
            if active.get(campaign.id) != campaign.stored.submitted_at:
                self._drop(campaign)
        new = {sweep: submitted_at for sweep, submitted_at in active.items() if sweep not in self._campaigns}
        for campaign in self._intake.admit(new, self.roster.devices):
            self._campaigns[campaign.id] = campaign
            for tuning in campaign.tunings:
                self._by_series.setdefault(tuning.series.key, []).append(tuning)
            log.log(self._log_level, "sweep %d (%s) is running", campaign.id, campaign.plan.declaration.name)

    def _finish_campaigns(self) -> None:
        for campaign in list(self._campaigns.values()):
            if outcome := campaign.outcome():
                self._drop(campaign)
                sweeps.move(self._store, campaign.stored, *outcome)
                log.log(self._log_level, "sweep %d (%s) is %s", campaign.id, campaign.plan.declaration.name, outcome[0])

    def _drop(self, campaign: Campaign) -> None:
        self._ledger.save([campaign])
        self._dispatch.recall(set(campaign.tunings))
        del self._campaigns[campaign.id]
        for tuning in campaign.tunings:
            self._by_series[tuning.series.key].remove(tuning)
            if not self._by_series[tuning.series.key]:
                del self._by_series[tuning.series.key]
