"""What a suite is told."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from farm.model.values import Value


@dataclass(frozen=True, kw_only=True)
class SuiteRequest:
    precision: str | None = None
    """Sweeps of another precision are dropped afterwards, so a suite may ignore it."""
    values: Mapping[str, Sequence[Value]] = field(default_factory=dict)
    """From `--set`. Afterwards each goes to the sweeps that have a problem size or parameter so named."""
    library: Path | None = None
