"""Where a record must not stand in for the missing record of another problem."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import pandas as pd

from farm.database.record import Record, fallbacks
from farm.model.device import TAG_NAMES, Tags
from farm.model.measurement import Status
from farm.model.values import canonical, parse


def with_limits(records: list[Record], series: pd.DataFrame, jobs: pd.DataFrame) -> list[Record]:
    """Fills in `fails_at`. A problem with a record of its own in the same place needs no mention."""
    by_place: defaultdict[object, list[int]] = defaultdict(list)
    for number, record in enumerate(records):
        by_place[record.kernel, record.precision, record.device].append(number)
    failures = jobs[jobs["status"] != Status.OK.value]
    failed = failures["configuration"].astype(object).groupby(failures["series"]).agg(set)
    limits: defaultdict[int, set[str]] = defaultdict(set)
    row: Any
    for row in series.join(failed, how="inner").itertuples():
        problem = parse(row.problem)
        for place in fallbacks(Tags(**{tag: getattr(row, tag) for tag in TAG_NAMES})):
            neighbours = by_place.get((row.kernel, row.precision, place), ())
            if all(records[number].problem != problem for number in neighbours):
                for number in neighbours:
                    if canonical(records[number].parameters) in row.configuration:
                        limits[number].add(row.problem)
    return [
        replace(record, fails_at=list(map(parse, sorted(limits[number])))) if number in limits else record
        for number, record in enumerate(records)
    ]
