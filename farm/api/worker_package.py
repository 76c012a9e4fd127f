"""The names that `farm` needs from the package `workers`, loaded without touching a user's module of that name.

A user's program may have a `workers.py` or a `workers/` of its own, and import it before or after tuning. So unless
our package is imported already, it is loaded from its folder under a private name. Names load on first use.
"""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workers.building.variants import KernelSource
    from workers.celery_worker import Worker
    from workers.device_lock import device_lock
    from workers.executor import Executor
    from workers.local_fleet import LocalFleet
    from workers.messages import PhysicalDevice
    from workers.screener import Driver, Screener
    from workers.screener_pool import ScreenerPool

__all__ = [
    "Driver",
    "Executor",
    "KernelSource",
    "LocalFleet",
    "PhysicalDevice",
    "Screener",
    "ScreenerPool",
    "Worker",
    "device_lock",
]

_MODULES = {
    "Driver": "screener",
    "Executor": "executor",
    "KernelSource": "building.variants",
    "LocalFleet": "local_fleet",
    "PhysicalDevice": "messages",
    "Screener": "screener",
    "ScreenerPool": "screener_pool",
    "Worker": "celery_worker",
    "device_lock": "device_lock",
}
_PRIVATE_NAME = "farm._workers"
"""`workers.channel` knows this name too."""


@functools.cache
def _package_name() -> str:
    ours = Path(__file__).parents[2] / "workers" / "__init__.py"
    if getattr(sys.modules.get("workers"), "__file__", None) == str(ours):
        return "workers"
    spec = importlib.util.spec_from_file_location(_PRIVATE_NAME, ours)
    assert spec
    sys.modules[_PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    return _PRIVATE_NAME


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name not in _MODULES:
            raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
        return getattr(importlib.import_module(f"{_package_name()}.{_MODULES[name]}"), name)
