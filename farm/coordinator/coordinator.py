"""The loop: store what has come back, mind the leases, and keep every device model's window full.

All of its state can be made again from the store. When the store or the broker fails it is thrown away,
and a new one starts from there.
"""

import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace

from farm.coordinator.campaign import Campaign
from farm.coordinator.fleet import Fleet
from farm.coordinator.leases import Lease, Leases
from farm.coordinator.tuning import Tuning
from farm.coordinator.winners import winners
from farm.model.device import matches
from farm.model.environment import lease_seconds
from farm.model.errors import InputError, UnavailableError
from farm.model.job import MAX_BATCH_JOBS, Batch
from farm.model.measurement import Status
from farm.model.progress import State, Tally
from farm.model.report import PROTOCOL, Card, Outcome, Presence, Report
from farm.model.stopwatch import Stopwatch
from farm.store import measurements, sweeps
from farm.store.connection import Store
from farm.sweep.plan import Plan

log = logging.getLogger(__name__)

_SURVEY_SECONDS = 0.25


class Coordinator:
    def __init__(
        self, store: Store, fleet: Fleet, blob: Callable[[str], bytes], own: Collection[int] | None = None
    ) -> None:
        """It runs the sweeps that it `own`s, or, for None, those submitted to the farm."""
        self.presences: list[Presence] = []
        self.stopwatch = Stopwatch()
        self._store = store
        self._fleet = fleet
        self._blob = blob
        self._own = own
        self._leases = Leases[tuple[Campaign, Tuning]](grace=lease_seconds() / 2)
        self._campaigns: dict[int, Campaign] = {}
        self._by_series: defaultdict[str, list[Tuning]] = defaultdict(list)
        self._waiting: dict[int, str] = {}
        self._cards: dict[str, list[Card]] = {}
        self._served: dict[object, int] = {}
        self._turns = itertools.count(1)
        self._saved: dict[tuple[int, int], Tally] = {}
        self._refused: set[str] = set()
        self._stranded_since: dict[str, float] = {}
        self._surveyed_at = self._drained_at = self._alive_at = 0.0
        fleet.clear_queues()

    @property
    def is_idle(self) -> bool:
        return bool(self._surveyed_at) and not self._campaigns and not self._waiting

    def step(self) -> None:
        if time.monotonic() - self._surveyed_at > _SURVEY_SECONDS:
            self._survey()
        for model, cards in self._cards.items():
            self._fill(model, cards)
        self._finish_campaigns()
        if not self.is_idle or self._own is None:
            self._ingest(0.02 if self._campaigns else 0.2)

    def wind_down(self, seconds: float) -> None:
        """Calls the work back, and stores what the workers have of it within `seconds`."""
        self._fleet.clear_queues()
        self._fleet.revoke([lease.batch.ticket.batch for lease in self._leases])
        deadline = time.monotonic() + seconds
        while any(self._leases.in_flight.values()) and time.monotonic() < deadline:
            self._ingest(0.05)
        self._save_progress()

    def _ingest(self, seconds: float) -> None:
        asked_at = time.monotonic()
        reports = [self._screened(report) for report in self._fleet.receive(seconds)]
        with self.stopwatch.on("store"):
            measurements.record(self._store, reports)
        self._fleet.acknowledge()
        if len(reports) < 32:
            self._drained_at = asked_at
        for report in reports:
            for tuning in self._by_series.get(report.ticket.series, ()):
                tuning.accept(report)
            if lease := self._leases.get(report.ticket.batch):
                lease.was_begun, lease.seen_at = True, time.monotonic()
                if report.outcome != Outcome.PARTIAL:
                    self._settle(lease, report)

    def _screened(self, report: Report) -> Report:
        """Arguments that fit no configuration so far are the sweep's fault, and are stored against none."""
        misfits = [each for each in report.measurements if each.misfit]
        if not misfits:
            return report
        if lease := self._leases.get(report.ticket.batch):
            campaign, tuning = lease.owner
            if tuning.has_success or any(each.status == Status.OK for each in report.measurements):
                return report
            campaign.invalid = (
                f"{campaign.plan.origin}: arguments: {misfits[0].message}; list them in the kernel's order and types"
            )
        return replace(report, measurements=tuple(each for each in report.measurements if not each.misfit))

    def _settle(self, lease: Lease[tuple[Campaign, Tuning]], last: Report | None) -> None:
        self._leases.end(lease)
        campaign, tuning = lease.owner
        with self._guard(campaign, tuning):
            tuning.settle(lease.batch, last, was_begun=lease.was_begun)

    def _survey(self) -> None:
        """Looks at the workers, the queues and the store's sweeps, a few times a second."""
        lengths = self._fleet.queue_lengths(list(self._leases.in_flight))
        self._note_workers(self._fleet.presences())
        self._surveyed_at = now = time.monotonic()
        held = {name for presence in self.presences for name in presence.held}
        self._leases.renew(held, lengths, now)
        # A batch whose last report still waits in the stream is not lost.
        for lease in self._leases.expired(self._drained_at):
            log.warning("a batch of %s was lost; its jobs go out again", lease.batch.workload.name)
            self._settle(lease, None)
        self._follow_sweeps()
        for campaign in self._campaigns.values():
            for tuning in campaign.out_of_time():
                tuning.end_search()
                self._recall(lambda owner, tuning=tuning: owner[1] is tuning)  # type: ignore[misc]
            self._note_stranded(campaign, now)
        self._fleet.revoke([name for name in held if not self._leases.get(name)])
        self._save_progress()

    def _note_workers(self, presences: list[Presence]) -> None:
        self.presences = presences
        self._cards = {}
        for presence in presences:
            if presence.protocol != PROTOCOL and presence.worker not in self._refused:
                self._refused.add(presence.worker)
                log.warning("the worker %s is %s", presence.worker, presence.refusal)
            for card in presence.cards:
                if not card.sick:
                    self._cards.setdefault(card.device.key, []).append(card)

    def _note_stranded(self, campaign: Campaign, now: float) -> None:
        """Says why a tuning stands still. With no farm that could bring another card, it then fails."""
        for tuning in (tuning for tuning in campaign.tunings if not tuning.state.is_over):
            model = tuning.device.key
            if model in self._cards:
                self._stranded_since.pop(model, None)
                tuning.note = ""
                continue
            cards = (card for presence in self.presences for card in presence.cards)
            reason = next((card.sick for card in cards if card.device.key == model), None)
            tuning.note = f"set aside: {reason}" if reason else "waiting for a worker with this device"
            if self._own is not None and now - self._stranded_since.setdefault(model, now) > 3 * lease_seconds():
                tuning.fail(tuning.note)

    def _follow_sweeps(self) -> None:
        active = sweeps.active(self._store, self._own)
        for sweep in [sweep for sweep in self._campaigns if active.get(sweep) != State.RUNNING]:
            self._drop(self._campaigns[sweep])
        self._waiting = {sweep: note for sweep, note in self._waiting.items() if sweep in active}
        for sweep in active.keys() - self._campaigns.keys():
            self._waiting.setdefault(sweep, "")
        for sweep in sorted(self._waiting):
            self._take_up(sweeps.get(self._store, sweep))

    def _take_up(self, stored: sweeps.StoredSweep) -> None:
        devices = {device.key: device for device in stored.devices}
        if stored.state == State.QUEUED:
            present = (cards[0].device for cards in self._cards.values())
            devices |= {each.key: each for each in present if matches(each.tags, stored.settings.devices)}
        try:
            plan = Plan.model_validate_json(stored.plan)
            required = set(plan.declaration.requires)
            if self._own is None and not any(required <= set(each.extensions) for each in devices.values()):
                wanted = " ".join([*(f"--device {text}" for text in stored.settings.devices), *sorted(required)])
                self._wait(stored, f"waiting for a worker with a device{' that fits ' * bool(wanted)}{wanted}")
                return
            campaign = Campaign(self._store, stored, plan, list(devices.values()))
        except UnavailableError:
            raise
        except Exception as error:
            log.debug("sweep %d cannot be taken up", stored.id, exc_info=True)
            state = State.INVALID if isinstance(error, InputError) else State.FAILED
            sweeps.move(self._store, stored.id, stored.state, state, str(error))
        else:
            if sweeps.move(self._store, stored.id, stored.state, State.RUNNING, "\n".join(campaign.notices)):
                self._campaigns[stored.id] = campaign
                for tuning in campaign.tunings:
                    self._by_series[tuning.series.key].append(tuning)
                self._log(
                    "sweep %d (%s) began on %d device model(s)",
                    stored.id,
                    plan.declaration.name,
                    len(devices),
                )
        del self._waiting[stored.id]

    def _wait(self, stored: sweeps.StoredSweep, note: str) -> None:
        if self._waiting[stored.id] != note:
            self._waiting[stored.id] = note
            sweeps.move(self._store, stored.id, stored.state, stored.state, note)

    def _fill(self, model: str, cards: list[Card]) -> None:
        window = sum(card.slots for card in cards)
        most = min(MAX_BATCH_JOBS, max(card.batch_size for card in cards))
        resting: set[Tuning] = set()
        while self._leases.in_flight[model] < window:
            owner = min(self._candidates(model, resting), key=self._precedence, default=None)
            if owner is None:
                return
            campaign, tuning = owner
            batch: Batch | None = None
            with self._guard(campaign, tuning):
                if campaign.plan.declaration.after and not tuning.more_settings:
                    declared = campaign.plan.declaration
                    tuning.more_settings = {
                        "winners": winners(self._store, tuning.device, declared.precision, declared.after)
                    }
                batch = tuning.next_batch(most, len(cards))
            if batch is None:
                resting.add(tuning)
                continue
            self._fleet.send(batch, self._blob)
            self._leases.add(batch, owner, time.monotonic())
            self._served[campaign] = self._served[tuning] = next(self._turns)

    def _candidates(self, model: str, resting: Collection[Tuning]) -> Iterator[tuple[Campaign, Tuning]]:
        for campaign in self._campaigns.values():
            if not campaign.invalid and not self._must_wait(campaign, model):
                yield from ((campaign, tuning) for tuning in campaign.open_tunings(model) if tuning not in resting)

    def _precedence(self, owner: tuple[Campaign, Tuning]) -> tuple[int, int, int]:
        """The highest priority; among equals, the sweep and then the problem that has waited longest."""
        campaign, tuning = owner
        return -campaign.settings.priority, self._served.get(campaign, 0), self._served.get(tuning, 0)

    def _must_wait(self, campaign: Campaign, model: str) -> bool:
        """For the sweeps that it comes `after`."""
        declared = campaign.plan.declaration
        for other in self._campaigns.values() if declared.after else ():
            theirs = other.plan.declaration
            is_first = theirs.entry in declared.after and theirs.precision == declared.precision and not theirs.after
            if is_first and other.open_tunings(model):
                return True
        return False

    def _finish_campaigns(self) -> None:
        for campaign in list(self._campaigns.values()):
            if outcome := campaign.outcome():
                self._save_progress()
                sweeps.move(self._store, campaign.id, State.RUNNING, *outcome)
                self._drop(campaign)
                self._log("sweep %d (%s) is %s", campaign.id, campaign.plan.declaration.name, outcome[0])

    def _drop(self, campaign: Campaign) -> None:
        self._recall(lambda owner: owner[0] is campaign)
        del self._campaigns[campaign.id]
        self._served.pop(campaign, None)
        for tuning in campaign.tunings:
            self._served.pop(tuning, None)
            self._saved.pop((campaign.id, tuning.series.id), None)
            self._by_series[tuning.series.key].remove(tuning)
            if not self._by_series[tuning.series.key]:
                del self._by_series[tuning.series.key]

    def _recall(self, is_chosen: Callable[[tuple[Campaign, Tuning]], bool]) -> None:
        recalled = [lease for lease in self._leases if is_chosen(lease.owner)]
        self._fleet.revoke([lease.batch.ticket.batch for lease in recalled])
        for lease in recalled:
            self._settle(lease, Report(ticket=lease.batch.ticket, card="", outcome=Outcome.RETURNED))

    def _save_progress(self) -> None:
        tallies = {
            (campaign.id, tuning.series.id): tuning.tally()
            for campaign in self._campaigns.values()
            for tuning in campaign.tunings
        }
        changed = {key: tally for key, tally in tallies.items() if self._saved.get(key) != tally}
        is_due = self._own is not None and time.monotonic() - self._alive_at > lease_seconds() / 2
        if changed or is_due:
            with self.stopwatch.on("store"):
                sweeps.save_progress(self._store, changed, self._own or ())
            self._saved |= changed
            self._alive_at = time.monotonic()

    @contextmanager
    def _guard(self, campaign: Campaign, tuning: Tuning) -> Iterator[None]:
        """One sweep's trouble, such as an error in a user's strategy, must not stop the others."""
        try:
            yield
        except UnavailableError:
            raise
        except InputError as error:
            campaign.invalid = str(error)
        except Exception as error:
            log.debug("a tuning failed", exc_info=True)
            tuning.fail(f"{type(error).__name__}: {error}")

    def _log(self, message: str, *values: object) -> None:
        """`farm tune` has a view of its own."""
        log.log(logging.INFO if self._own is None else logging.DEBUG, message, *values)
