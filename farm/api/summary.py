"""What sweeps came to: their winners, and their failures by cause."""

import re
from collections.abc import Sequence

import pandas as pd

from farm.aggregate.bare import disagreements
from farm.aggregate.bests import bests
from farm.aggregate.latest import latest, results
from farm.api import documents
from farm.api.documents import Document
from farm.model.measurement import Status
from farm.model.values import parse
from farm.store import frames, sweeps
from farm.store.connection import Store
from farm.sweep.plan import Plan


def summaries(store: Store, ids: Sequence[int]) -> list[Document]:
    found = []
    for progress in sweeps.progress(store, ids):
        kind = Plan.model_validate_json(sweeps.get(store, progress.id).plan).declaration.kind
        series = frames.series(store, sweeps=[progress.id])
        measurements = frames.measurements(store, series)
        jobs = latest(measurements)
        times = jobs[["series", "configuration", "time_ms"]].set_axis(["series", "shipped", "shipped_ms"], axis=1)
        winners = bests(series, measurements).astype({"shipped": object})
        winners = winners.merge(times.astype({"shipped": object}), on=["series", "shipped"], how="left")
        found.append(
            documents.sweep(progress)
            | {
                "kind": kind,
                "best": documents.jobs(winners.sort_values("series")),
                "failures": causes(jobs),
                "findings": disagreements(results(series, measurements)) if kind == "bare" else [],
            }
        )
    return found


def causes(jobs: pd.DataFrame) -> list[Document]:
    """The failed jobs, grouped where their messages differ only in numbers; the commonest first."""
    groups: dict[tuple[str, str], Document] = {}
    failed = jobs[jobs["status"] != Status.OK.value]
    for status, message, configuration in zip(
        failed["status"], failed["message"], failed["configuration"], strict=True
    ):
        gist = next((line for line in message.splitlines() if "error" in line), message.partition("\n")[0])
        key = (status, re.sub(r"\S*/\S*|-?\d[\d.,e+-]*|nan|inf", "", gist))
        if key not in groups:
            groups[key] = {
                "status": status,
                "count": 0,
                "message": message,
                "parameters": parse(configuration),
            }
        groups[key]["count"] += 1
    return sorted(groups.values(), key=lambda group: -group["count"])
