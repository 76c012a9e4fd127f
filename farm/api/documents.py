"""The JSON that commands print and the server returns. Users script against these keys."""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from farm.model.device import TAG_NAMES, Device
from farm.model.progress import SweepProgress, by_device
from farm.model.report import Presence
from farm.model.values import parse

if TYPE_CHECKING:
    import pandas as pd

Document = dict[str, Any]


def device(model: Device) -> Document:
    raw = asdict(model.raw) if model.raw else {}
    return {
        **_named(model),
        "compute_units": model.compute_units,
        "clock_mhz": model.clock_mhz,
        **asdict(model.limits),
        "extensions": raw.pop("extensions", []),
        "raw": raw,
        "platform": {
            "name": model.platform,
            "vendor": model.platform_vendor,
            "version": model.platform_version,
        },
    }


def devices(presences: list[Presence]) -> list[Document]:
    """One for each card."""
    return [
        device(card.device)
        | {"worker": presence.worker, "card": card.name, "sick": card.sick}
        | {"working_on": card.working_on, "rate": card.rate}
        for presence in presences
        for card in presence.cards
    ]


def worker(presence: Presence) -> Document:
    cards = [
        {
            "device": _named(card.device),
            "card": card.name,
            "sick": card.sick,
            "working_on": card.working_on,
            "rate": card.rate,
        }
        for card in presence.cards
    ]
    return {"name": presence.worker, "refused": presence.refusal, "cards": cards}


def sweep(progress: SweepProgress) -> Document:
    models = by_device(progress.series)
    totals = [each.total for each in models]
    return {
        **{name: value for name, value in vars(progress).items() if name != "series"},
        "total": None if None in totals else sum(filter(None, totals)),
        "done": sum(each.done for each in models),
        "failed": sum(each.failed for each in models),
        "reused": sum(each.tally.reused for each in progress.series),
        "devices": [vars(each) | {"device": _named(each.device), "eta_seconds": each.eta_seconds} for each in models],
    }


def jobs(frame: "pd.DataFrame") -> list[Document]:
    """For the rows of `results` or `bests`."""
    names = list(frame.columns)
    rows = zip(*(frame[name].tolist() for name in names), strict=True)
    return [_job(dict(zip(names, row, strict=True))) for row in rows]


def _job(row: Document) -> Document:
    time_ms = _number(row["time_ms"])
    document = {
        "kernel": row["kernel"],
        "precision": row["precision"],
        "problem": parse(row["problem"]),
        "parameters": parse(row["configuration"]),
        "device": {name: row[name] for name in (*TAG_NAMES, "driver")},
        "status": row["status"],
        "time_ms": time_ms,
        "verified": row["verified"],
        "message": row["message"],
        **{name: row[name] for name in ("revision", "origin", "clock", "purpose", "attempt", "card")},
        "gflops": _per_second(row["flops"], time_ms),
        "gb_per_s": _per_second(row["bytes"], time_ms),
        "transfer_bytes": _number(row["transfer_bytes"]) and int(row["transfer_bytes"]),
        "transfer_ms": _number(row["transfer_ms"]),
    }
    return document | {name: _number(row[name]) for name in ("median_ms", "shipped_ms") if name in row}


def _named(model: Device) -> Document:
    return {**vars(model.tags), "driver": model.driver}


def _number(value: float | None) -> float | None:
    return None if value is None or math.isnan(value) else value


def _per_second(amount: float | None, time_ms: float | None) -> float | None:
    return _number(amount / time_ms / 1e6) if amount and time_ms else None
