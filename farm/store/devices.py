"""All that is known of the device behind a series."""

import functools

import sqlalchemy as sa

from farm.model import wire
from farm.model.device import Device
from farm.store.connection import Store
from farm.store.tables import DEVICE, SERIES


def by_series(store: Store) -> dict[int, Device]:
    decode = functools.cache(lambda details: wire.decode(Device, details))
    with store.reading() as connection:
        rows = connection.execute(sa.select(SERIES.c.id, DEVICE.c.details).join(DEVICE))
        return {row.id: decode(row.details) for row in rows}
