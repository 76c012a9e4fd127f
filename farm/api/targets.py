"""From what the user named to sweeps that are checked and ready to run."""

from collections.abc import Sequence
from pathlib import Path

from farm.coordinator.service import check_settings
from farm.model.settings import Settings
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest
from farm.sweep.plan import Bundle
from farm.sweep.sweep import Sweep

Target = str | Path | Sweep


def prepare(targets: Sequence[Target], request: SuiteRequest, settings: Settings) -> list[Bundle]:
    """All of them, before any is stored: a mistake in the last must not leave the first half submitted."""
    bundles = [sweep.bundle() for sweep in find_sweeps(list(map(_read_foreign, targets)), request)]
    for bundle in bundles:
        check_settings(bundle, settings)
    return bundles


def _read_foreign(target: Target) -> Target:
    if isinstance(target, Sweep) or not str(target).lower().endswith(".json"):
        return target
    from farm.formats import t1

    return t1.load(Path(target))
