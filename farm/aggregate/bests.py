"""The best configuration per kernel, precision, problem and device."""

import pandas as pd

from farm.aggregate.latest import CASE, joined, latest
from farm.model.measurement import Purpose, Status

OURS = "farm"
"""The origin of what was not imported."""


def current(series: pd.DataFrame) -> pd.DataFrame:
    """For each kernel, precision, problem and device tags, the one series that counts.

    Ours comes before an import, one with a finished sweep before one without, then the most recent.
    """
    ranked = series.sort_index().assign(ours=series["origin"] == OURS)
    ranked = ranked.sort_values(["ours", "finished", "submitted"], kind="stable")
    return ranked.drop_duplicates(CASE, keep="last").drop(columns="ours").sort_index()


def standings(series: pd.DataFrame, measurements: pd.DataFrame) -> pd.DataFrame:
    """`latest` for the series that count, with a column `best` that marks the winner of each.

    An import stands in where our series has no valid configuration, less those that failed for us.
    """
    ours = current(series[series["origin"] == OURS])
    imports = current(series[series["origin"] != OURS])
    measurements = measurements[measurements["series"].isin([*ours.index, *imports.index])]
    jobs = latest(measurements)

    rivals = imports[CASE].reset_index(names="series").merge(ours[CASE].reset_index(names="ours"), on=CASE)
    decided = rivals["ours"].isin(jobs.loc[jobs["status"] == Status.OK.value, "series"].unique())
    jobs = jobs[~jobs["series"].isin(rivals.loc[decided, "series"])]
    failed = jobs["series"].isin(rivals.loc[~decided, "ours"])
    if failed.any():
        heirs = jobs["series"].replace(rivals[~decided].set_index("ours")["series"].to_dict())
        jobs = jobs.assign(series=heirs, failed=failed).sort_values("failed", kind="stable")
        jobs = jobs.drop_duplicates(["series", "configuration"], keep="last").drop(columns="failed")

    winners = _winners(jobs[jobs["status"] == Status.OK.value], measurements)
    return jobs.assign(best=jobs["id"].isin(winners)).reset_index(drop=True)


def bests(series: pd.DataFrame, measurements: pd.DataFrame) -> pd.DataFrame:
    """The winning job per kernel, precision, problem and device tags, with its series' columns.

    `median_ms` is the median time of the series' valid configurations.
    """
    jobs = standings(series, measurements)
    medians = jobs.groupby("series")["time_ms"].median()
    winners = joined(jobs[jobs["best"]].drop(columns="best"), series.assign(median_ms=medians.reindex(series.index)))
    return winners.sort_values(CASE).reset_index(drop=True)


def _winners(valid: pd.DataFrame, measurements: pd.DataFrame) -> "pd.Series[int]":
    """The id of each series' best job: the winner of its last round of finals, else its fastest.

    A round stops counting when a later search finds something faster than its winner was in the search.
    """
    finals = measurements[measurements["purpose"] == Purpose.FINAL.value]
    finals = finals[finals["attempt"] == finals.groupby("series")["attempt"].transform("max")]
    ends = finals.groupby("series")["id"].max()
    job = ["series", "configuration"]
    timed = finals.loc[finals["status"] == Status.OK.value, [*job, "time_ms"]]
    champions = _fastest(timed.merge(valid[[*job, "id", "search_ms"]], on=job))

    later = valid[valid["id"] > valid["series"].map(ends)]
    challenges = later.groupby("series")["time_ms"].min()
    champions = champions[~(champions["series"].map(challenges) < champions["search_ms"])]
    others = _fastest(valid[~valid["series"].isin(champions["series"])])
    return pd.concat([champions, others])["id"]


def _fastest(jobs: pd.DataFrame) -> pd.DataFrame:
    """Ties go by the configuration's text, so that the order of measurement does not show in an export."""
    tied = jobs[jobs["time_ms"] == jobs.groupby("series")["time_ms"].transform("min")]
    return tied.sort_values("configuration").drop_duplicates("series")
