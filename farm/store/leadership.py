"""Which `farm serve` leads, and the workers that it sees. Coordinators' clocks must agree to a second or two."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from farm.model import wire
from farm.model.environment import lease_seconds
from farm.model.report import Presence
from farm.store.connection import Store
from farm.store.tables import COORDINATOR


@dataclass(frozen=True)
class Leader:
    name: str
    workers: tuple[Presence, ...] = ()


def claim(store: Store, name: str, workers: Sequence[Presence] = ()) -> bool:
    """Takes or keeps the lead, unless another coordinator has it."""
    mine = {"holder": name, "seen_at": time.time(), "workers": wire.encode(Leader(name, tuple(workers)))}
    with store.writing() as connection:
        connection.execute(store.insert_new(COORDINATOR), {"id": 1, **mine})
        free = (COORDINATOR.c.holder == name) | ~_is_fresh()
        return bool(connection.execute(sa.update(COORDINATOR).where(free).values(mine)).rowcount)


def resign(store: Store, name: str) -> None:
    with store.writing() as connection:
        connection.execute(sa.update(COORDINATOR).where(COORDINATOR.c.holder == name).values(seen_at=0))


def leader(store: Store) -> Leader | None:
    with store.reading() as connection:
        text = connection.scalar(sa.select(COORDINATOR.c.workers).where(_is_fresh()))
    return wire.decode(Leader, text) if text else None


def _is_fresh() -> sa.ColumnElement[bool]:
    return COORDINATOR.c.seen_at > time.time() - lease_seconds() / 2
