"""The batches in flight. A lease lasts while its batch is in a queue or in a living worker's hands."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from farm.model.job import Batch

Owner = TypeVar("Owner")


@dataclass(eq=False)
class Lease(Generic[Owner]):
    batch: Batch
    owner: Owner
    number: int
    """How many batches went to its queue before it."""
    seen_at: float
    was_taken: bool = False
    """A worker was seen with it."""
    was_begun: bool = False
    """A worker reported on it."""


class Leases(Generic[Owner]):
    def __init__(self, grace: float) -> None:
        """`grace`: how long a batch may be nowhere, as it is between a queue and the next heartbeat."""
        self._grace = grace
        self._leases: dict[str, Lease[Owner]] = {}
        self._sent = Counter[str]()
        self.in_flight = Counter[str]()
        """By device model."""

    def __iter__(self) -> Iterator[Lease[Owner]]:
        return iter(list(self._leases.values()))

    def get(self, name: str) -> Lease[Owner] | None:
        return self._leases.get(name)

    def add(self, batch: Batch, owner: Owner, now: float) -> None:
        self._leases[batch.ticket.batch] = Lease(batch, owner, self._sent[batch.model], now)
        self._sent[batch.model] += 1
        self.in_flight[batch.model] += 1

    def end(self, lease: Lease[Owner]) -> None:
        del self._leases[lease.batch.ticket.batch]
        self.in_flight[lease.batch.model] -= 1

    def renew(self, held: Collection[str], queue_lengths: Mapping[str, int], now: float) -> None:
        for name, lease in self._leases.items():
            # A queue is first in, first out: what is in it is what was sent last.
            model = lease.batch.model
            is_queued = lease.number >= self._sent[model] - queue_lengths.get(model, 0)
            lease.was_taken |= name in held
            if name in held or (is_queued and not lease.was_taken):
                lease.seen_at = now

    def expired(self, now: float) -> list[Lease[Owner]]:
        return [lease for lease in self._leases.values() if now - lease.seen_at > self._grace]
