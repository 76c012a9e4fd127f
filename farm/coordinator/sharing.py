"""Whose batch a device model gets next."""

import itertools
from collections.abc import Collection, Iterator
from weakref import WeakKeyDictionary

from farm.coordinator.campaign import Campaign
from farm.coordinator.tuning import Tuning

Owner = tuple[Campaign, Tuning]


class Turns:
    """On one device model. Each has its own, or a sweep served on a fast one would starve on a slow one."""

    def __init__(self, model: str) -> None:
        self._model = model
        self._count = itertools.count(1)
        self._served = WeakKeyDictionary[Campaign | Tuning, int]()

    def in_order(self, campaigns: Collection[Campaign]) -> Iterator[Owner]:
        """The highest priority first; among equals, the sweep and then the problem that has waited longest."""
        for campaign in sorted(campaigns, key=lambda each: (-each.settings.priority, self._last_turn(each))):
            tunings = campaign.open_tunings(self._model)
            if tunings and not campaign.invalid and not self._must_wait(campaign, campaigns):
                yield from ((campaign, tuning) for tuning in sorted(tunings, key=self._last_turn))

    def note_turn(self, owner: Owner) -> None:
        self._served.update(dict.fromkeys(owner, next(self._count)))

    def _last_turn(self, party: Campaign | Tuning) -> int:
        return self._served.get(party, 0)

    def _must_wait(self, campaign: Campaign, campaigns: Collection[Campaign]) -> bool:
        """For the sweeps that it comes `after`."""
        declared = campaign.plan.declaration
        for other in campaigns if declared.after else ():
            theirs = other.plan.declaration
            is_first = theirs.entry in declared.after and theirs.precision == declared.precision and not theirs.after
            if is_first and other.open_tunings(self._model):
                return True
        return False
