"""Keeps a coordinator going through outages: for one run of `farm tune`, or as the farm's leader."""

import contextlib
import functools
import logging
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import replace

from farm.coordinator.campaign import check_search
from farm.coordinator.coordinator import Coordinator
from farm.coordinator.fleet import Fleet
from farm.coordinator.proposers import strategy_of
from farm.model.environment import lease_seconds
from farm.model.errors import UnavailableError
from farm.model.progress import State
from farm.model.settings import Settings
from farm.store import blobs, leadership, sweeps
from farm.store.connection import Store
from farm.sweep.instance import Instance
from farm.sweep.plan import Bundle

log = logging.getLogger(__name__)

_WIND_DOWN_SECONDS = 2
_LOCAL_PATIENCE_LEASES = 30


def check_settings(bundle: Bundle, settings: Settings) -> None:
    """Refuses a search that cannot be run, before anything is stored. A device may still shrink the space."""
    settings = _with_declared_limits(bundle, settings)
    strategy_of(settings)
    instance = Instance(bundle.plan, bundle.plan.problems()[0])
    if len(instance.constraints) == len(bundle.plan.declaration.constraints):
        check_search(instance, settings)


def enqueue(store: Store, bundle: Bundle, settings: Settings, *, is_local: bool = False) -> int:
    """Returns the sweep's id. The arrays of a local sweep stay in memory: no other process needs them."""
    plan, declared = bundle.plan, bundle.plan.declaration
    blobs.put(store, {name: bundle.blobs[name] for name in ({declared.source} if is_local else plan.blobs())})
    return sweeps.add(
        store,
        kernel=declared.name,
        precision=declared.precision,
        revision=plan.revision,
        plan=plan.model_dump_json(exclude_defaults=True),
        settings=_with_declared_limits(bundle, settings),
        is_local=is_local,
    )


def _with_declared_limits(bundle: Bundle, settings: Settings) -> Settings:
    declared = bundle.plan.declaration
    if settings.limited or settings.strategy == "exhaustive" or not (declared.budget or declared.seconds):
        return settings
    strategy = settings.strategy or declared.strategy
    return replace(settings, budget=declared.budget, seconds=declared.seconds, strategy=strategy)


def run_own(
    store: Store, fleet: Fleet, own: list[int], contents: Mapping[str, bytes], stop: threading.Event
) -> dict[str, float]:
    """Runs these sweeps to their end, or until `stop`. Returns the seconds that the coordinator spent, by phase."""
    outage = _Outage()
    while True:
        try:
            coordinator = Coordinator(store, fleet, contents.__getitem__, own)
            while not coordinator.is_idle and not stop.is_set():
                coordinator.step()
                outage.end()
            if stop.is_set():
                coordinator.wind_down(_WIND_DOWN_SECONDS)
                for sweep in own:
                    sweeps.stop(store, sweep, State.INTERRUPTED)
            return coordinator.stopwatch.take()
        except UnavailableError as error:
            if outage.wait(error, stop) > _LOCAL_PATIENCE_LEASES * lease_seconds() or stop.is_set():
                raise


def serve(store: Store, fleet: Fleet, stop: threading.Event) -> None:
    """Leads the farm, or stands by while another does, until `stop`."""
    name = f"{socket.gethostname()}:{os.getpid()}:{uuid.uuid4().hex[:4]}"
    outage = _Outage()
    is_standing_by = False
    while not stop.is_set():
        try:
            if leadership.claim(store, name):
                is_standing_by = False
                _lead(store, fleet, name, stop, outage.end)
            else:
                if not is_standing_by:
                    log.info("another coordinator leads this store; standing by")
                is_standing_by = True
                stop.wait(lease_seconds() / 20)
        except UnavailableError as error:
            outage.wait(error, stop)
    with contextlib.suppress(UnavailableError):
        leadership.resign(store, name)


def _lead(store: Store, fleet: Fleet, name: str, stop: threading.Event, on_step: Callable[[], None]) -> None:
    coordinator = Coordinator(store, fleet, functools.partial(blobs.get, store))
    log.info("coordinating the store %s", store.label)
    claimed_at = 0.0
    while not stop.is_set():
        coordinator.step()
        on_step()
        if time.monotonic() - claimed_at > lease_seconds() / 10:
            if not leadership.claim(store, name, coordinator.presences):
                return
            claimed_at = time.monotonic()
    coordinator.wind_down(_WIND_DOWN_SECONDS)


class _Outage:
    """Says once that something is away, and once that it is back."""

    _since: float | None = None

    def wait(self, error: UnavailableError, stop: threading.Event) -> float:
        """Returns how long it has lasted."""
        if self._since is None:
            self._since = time.monotonic()
            log.warning("%s; nothing is lost, trying again", error)
        stop.wait(lease_seconds() / 10)
        return time.monotonic() - self._since

    def end(self) -> None:
        if self._since is not None:
            log.info("working again after %.0f s", time.monotonic() - self._since)
        self._since = None
