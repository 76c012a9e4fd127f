"""Reads parts of one series' history for a coordinator, which must not hold a million rows.

These queries only narrow down which jobs to look at. `farm.ranking` decides what those jobs count for.
"""

import json
from collections.abc import Collection
from typing import Any

import numpy as np
import sqlalchemy as sa

from farm.model.measurement import Purpose, Status
from farm.ranking.history import COLUMNS
from farm.store.connection import Store
from farm.store.tables import MEASUREMENT

_M = MEASUREMENT.c
_TEXTS_A_QUERY = 5000


def columns(store: Store, series_id: int, among: Collection[str] | None = None) -> dict[str, Any]:
    """Returns the history of all the series' jobs, or of those `among`, as arrays: ranking's columns and `card`."""
    names = ("id", *COLUMNS, "metrics", "card")
    query = sa.select(*(_M.series_id if name == "series" else _M[name] for name in names))
    query = query.where(_M.series_id == series_id)
    texts = list(among or ())
    parts = (texts[start : start + _TEXTS_A_QUERY] for start in range(0, len(texts), _TEXTS_A_QUERY))
    queries = [query] if among is None else [query.where(_M.configuration.in_(part)) for part in parts]
    with store.reading() as connection:
        rows = sorted(row for each in queries for row in connection.execute(each).cursor.fetchall())
    table = dict(zip(names, np.array(rows, object).reshape(-1, len(names)).T, strict=True))
    return table | {"metrics": [json.loads(text) if text else {} for text in table["metrics"]]}


def ever_ended_in(store: Store, series_id: int, statuses: Collection[str]) -> list[str]:
    """Returns the configurations that have a measurement with one of `statuses`."""
    query = sa.select(_M.configuration).where(_M.series_id == series_id, _M.status.in_(statuses)).distinct()
    with store.reading() as connection:
        return list(connection.scalars(query))


def has_disturbed_time(store: Store, series_id: int) -> bool:
    with store.reading() as connection:
        return any(connection.scalars(sa.select(_M.disturbances).where(_M.series_id == series_id).distinct()))


def attempts(store: Store, series_id: int, purpose: Purpose) -> list[int]:
    """Returns the attempts that have measurements with this purpose, in rising order. For finals, these are rounds."""
    query = sa.select(_M.attempt).where(_M.series_id == series_id, _M.purpose == purpose).distinct()
    with store.reading() as connection:
        return sorted(connection.scalars(query))


def finalists(store: Store, series_id: int, number: int) -> dict[str, bool]:
    """Returns who took part in a round of finals, and whether each one's measurement was disturbed."""
    of_round = (_M.series_id == series_id, _M.purpose == Purpose.FINAL, _M.attempt == number)
    with store.reading() as connection:
        rows = connection.execute(sa.select(_M.configuration, _M.disturbances).where(*of_round))
        return {row.configuration: bool(row.disturbances) for row in rows}


def fastest_searches(store: Store, series_id: int, most: int) -> list[dict[int, str]]:
    """Returns the configurations, by id, of each card's `most` fastest searches before the finals, and since."""
    own = _M.series_id == series_id
    with store.reading() as connection:
        end = connection.scalar(sa.select(sa.func.max(_M.id)).where(own, _M.purpose == Purpose.FINAL)) or 0
        is_new = (_M.id > end).label("is_new")
        place = sa.func.row_number().over(partition_by=(_M.card, is_new), order_by=(_M.time_ms, _M.id)).label("place")
        searches = sa.select(_M.id, _M.configuration, _M.card, is_new, place)
        ranked = searches.where(own, _M.purpose == Purpose.SEARCH, _M.status == Status.OK).subquery()
        groups: dict[object, dict[int, str]] = {}
        for row in connection.execute(sa.select(ranked).where(ranked.c.place <= most)):
            groups.setdefault((row.card, row.is_new), {})[row.id] = row.configuration
    return list(groups.values())


def sample(store: Store, series_id: int, most: int) -> set[str] | None:
    """Returns up to `most` configurations: the fastest half of that, and the rest spread evenly. None means all."""
    searches = sa.select(_M.configuration).where(_M.series_id == series_id, _M.purpose == Purpose.SEARCH)
    with store.reading() as connection:
        count = connection.scalar(sa.select(sa.func.count()).select_from(searches.subquery())) or 0
        if count <= most:
            return None
        fastest = searches.where(_M.status == Status.OK).order_by(_M.time_ms).limit(most // 2)
        spread = searches.where(_M.id % (2 * count // most | 1) == 0).limit(most // 2)
        return {*connection.scalars(fastest), *connection.scalars(spread)}
