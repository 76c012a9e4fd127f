"""Keeps the store's copy of the tunings' progress up to date, for `farm status` to read."""

import time
from collections.abc import Collection, Iterable
from weakref import WeakKeyDictionary

from farm.coordinator.campaign import Campaign
from farm.coordinator.tuning import Tuning
from farm.model.environment import lease_seconds
from farm.model.progress import Tally
from farm.store import sweeps
from farm.store.connection import Store


class Ledger:
    def __init__(self, store: Store, own: Collection[int]) -> None:
        """The sweeps of a `farm tune`, which it `own`s, are also marked as still having it."""
        self._store = store
        self._own = own
        self._saved = WeakKeyDictionary[Tuning, Tally]()
        self._saved_at = 0.0

    def save(self, campaigns: Iterable[Campaign]) -> None:
        changed = {}
        for campaign in campaigns:
            for tuning in campaign.tunings:
                if (tally := tuning.tally()) != self._saved.get(tuning):
                    self._saved[tuning] = changed[campaign.id, tuning.series.id] = tally
        is_due = time.monotonic() - self._saved_at > lease_seconds() / 2
        if changed or (is_due and self._own):
            sweeps.save_progress(self._store, changed, self._own)
            self._saved_at = time.monotonic()
