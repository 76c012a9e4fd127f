"""Keeps a generated kernel off a card until the very same job has passed on the CPU, with its bounds checked."""

import contextlib
from collections.abc import Iterable

from farm.model.environment import Environment
from farm.model.errors import FarmError
from farm.model.job import Job, Workload
from farm.model.measurement import Measurement, Status, failure
from farm.model.screening import CHECKED_SOURCE, Objection
from farm.model.synthetic import is_synthetic
from farm.model.values import fingerprint

from .messages import PhysicalDevice
from .screener import Driver, Screener
from .screener_pool import ScreenerPool

_MOST_VERDICTS_CACHED = 4096
_UNCHECKABLE = (
    "not launched: a generated kernel may run on this device only through kernels:DIR, and only if its accesses can "
    "be checked on the CPU first"
)


class Gate:
    """Guards one card. It starts PoCL only when the first generated kernel comes."""

    def __init__(self, physical: PhysicalDevice, environment: Environment) -> None:
        self._physical = physical
        self._screeners = ScreenerPool(Driver.pocl(), environment)
        self._verdicts: dict[str, Objection | None] = {}

    def refusal(self, workload: Workload, job: Job, source: bytes) -> Measurement | None:
        """Returns the job's failure if it must not be launched. Raises `FarmError` if the host cannot check it."""
        if self._physical.is_host or not is_synthetic(source.decode()):
            return None
        if CHECKED_SOURCE not in workload.settings:
            return failure(job.configuration, Status.UNSUPPORTED, _UNCHECKABLE)
        if (key := _key(workload, job)) not in self._verdicts:
            self._remember(key, next(self._screeners.map(_objection, [(workload, job)])))
        if objection := self._verdicts[key]:
            message = f"not launched, as it failed its check on the CPU: {objection.message}"
            return failure(job.configuration, Status.UNSUPPORTED, message)
        return None

    def check_ahead(self, jobs: Iterable[tuple[Workload, Job]]) -> None:
        """Checks the generated kernels among these jobs on all cores, while the card has no batch.

        Only a pass is remembered. A job may time out because of the others, so `refusal` checks it again alone. That
        also reports a host that cannot check kernels.
        """
        due = [each for each in jobs if CHECKED_SOURCE in each[0].settings and not self._physical.is_host]
        with contextlib.suppress(FarmError):
            for each, objection in zip(due, self._screeners.map(_objection, due), strict=True):
                if objection is None:
                    self._remember(_key(*each), None)

    def close(self) -> None:
        """Ends the runners on the CPU. Any thread may call this."""
        self._screeners.close()

    def _remember(self, key: str, verdict: Objection | None) -> None:
        self._verdicts[key] = verdict
        if len(self._verdicts) > _MOST_VERDICTS_CACHED:
            del self._verdicts[next(iter(self._verdicts))]


def _key(workload: Workload, job: Job) -> str:
    return fingerprint(repr(workload), repr(job))


def _objection(screener: Screener, checked: tuple[Workload, Job]) -> Objection | None:
    workload, job = checked
    return screener.objection(workload, job, workload.settings[CHECKED_SOURCE])
