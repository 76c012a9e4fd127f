"""A job's outcome."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

MAX_MESSAGE = 4000


class Status(StrEnum):
    OK = "ok"
    WRONG = "wrong"
    """Bad output, or a write outside a buffer."""
    BUILD_FAILED = "build_failed"
    UNSUPPORTED = "unsupported"
    """Over the device's limits, or an illegal launch."""
    CRASHED = "crashed"
    TIMEOUT = "timeout"


class Purpose(StrEnum):
    SEARCH = "search"
    FINAL = "final"
    """The fastest few, timed again in turns on one card."""
    CHECK = "check"
    """A trial of a winner elsewhere, such as in its library. Failing it strikes the winner out."""


class Clock(StrEnum):
    """What a time was read from. Times from different clocks are never compared."""

    EVENT = "event"
    HOST = "host"
    SCORE = "score"


@dataclass(frozen=True, kw_only=True, slots=True)
class Measurement:
    configuration: str
    """In `canonical` form."""
    status: Status
    time_ms: float | None = None
    """The median of the samples; None unless the status is `ok`."""
    samples: tuple[float, ...] = ()
    verified: bool = False
    message: str = ""
    details: dict[str, Any] | None = None
    """What a job of another kind than `kernel` has to add."""
    misfit: bool = False
    """The sweep's arguments do not fit this kernel, which is the sweep's fault unless others work."""


def failure(configuration: str, status: Status, message: str, *, misfit: bool = False) -> Measurement:
    text = message.replace("\0", "").strip()[:MAX_MESSAGE]
    return Measurement(configuration=configuration, status=status, message=text, misfit=misfit)
