"""Reduces the history of measurements to one row for each job."""

import pandas as pd

from farm.model.device import TAG_NAMES
from farm.model.measurement import Purpose, Status

CASE = ["kernel", "precision", "problem", *TAG_NAMES]
"""What there is one best for."""


def latest(measurements: pd.DataFrame) -> pd.DataFrame:
    """Each job's row, in the order of measurement.

    That is its search of the highest attempt, or its last final if that came later. If its last check
    failed, the row has the check's status and message, and no time. `search_ms` is the search's own time.
    """
    rows = measurements.reset_index(drop=True)
    # Sorting and matching one integer is many times faster than a series and a text.
    codes, configurations = pd.factorize(rows["configuration"])
    keys = rows[["id", "attempt"]].assign(job=rows["series"].astype("int64") * len(configurations) + codes)

    def last(purpose: Purpose) -> pd.DataFrame:
        own = keys[rows["purpose"] == purpose.value]
        return own.sort_values(["attempt", "id"]).drop_duplicates("job", keep="last")

    searches, checks = last(Purpose.SEARCH), last(Purpose.CHECK)
    chosen = pd.concat([searches, last(Purpose.FINAL)]).sort_values("id").drop_duplicates("job", keep="last")
    jobs = rows.loc[chosen.index].set_axis(chosen["job"].to_numpy())
    jobs["search_ms"] = rows.loc[searches.index, "time_ms"].set_axis(searches["job"].to_numpy())

    outcome = rows.columns.intersection(["status", "message"])
    verdicts = rows.loc[checks.index, outcome].set_axis(checks["job"].to_numpy())
    struck = verdicts[(verdicts["status"] != Status.OK.value) & verdicts.index.isin(jobs.index)]
    jobs.loc[struck.index, outcome] = struck
    jobs["time_ms"] = jobs["time_ms"].astype("float64").where(jobs["status"] == Status.OK.value)
    return jobs.reset_index(drop=True)


def joined(jobs: pd.DataFrame, series: pd.DataFrame) -> pd.DataFrame:
    """The jobs of these series, with their columns."""
    # An empty result takes on the name of the other index, and would then have `series` twice.
    return jobs.join(series.rename_axis(None), on="series", how="inner")


def results(series: pd.DataFrame, measurements: pd.DataFrame) -> pd.DataFrame:
    """One row per kernel, precision, problem, device model, origin and configuration.

    It comes from the most recently submitted revision that measured it, and has that series' columns.
    """
    model = [*CASE, "driver", "compute_units", "origin"]
    jobs = joined(latest(measurements), series.assign(group=series.groupby(model, dropna=False).ngroup()))
    newest = jobs.sort_values(["submitted", "id"]).drop_duplicates(["group", "configuration"], keep="last")
    return newest.sort_values(["group", "id"]).drop(columns="group").reset_index(drop=True)
