"""The outcome of one check."""

from dataclasses import dataclass
from enum import StrEnum


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"
    """It blocks only what needs it."""
    FAILED = "failed"


@dataclass(frozen=True)
class Finding:
    status: Verdict
    subject: str
    message: str
    fix: str = ""
