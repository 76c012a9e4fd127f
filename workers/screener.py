"""Runs untrusted kernels on PoCL or Oclgrind, in a runner of their own under the usual watchdog."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from farm.model.device import Device
from farm.model.environment import Environment
from farm.model.errors import FarmError
from farm.model.job import Job, Workload
from farm.model.measurement import Status
from farm.model.screening import SCREENING_KIND, Check, Objection
from farm.model.stopwatch import Stopwatch
from farm.model.values import fingerprint

from .building.pool import BuildPool
from .child import Child
from .device_lock import device_lock
from .legality import over_limits
from .messages import Program, RunRequest, Task
from .supervisor import RUNNER, RunnerError, Supervisor, list_devices


class MissingDriverError(FarmError):
    """The host lacks the driver on which kernels are to be checked."""


@dataclass(frozen=True, kw_only=True)
class Driver:
    """An OpenCL implementation that computes on the host's cores, and the settings under which it is loaded."""

    platform: str
    variables: Mapping[str, str | None]
    install: str
    device: Device | None = None
    """The device to open. None stands for the driver's first CPU."""

    @classmethod
    def of(cls, device: Device) -> Self:
        """Returns the driver of one of PoCL's devices, with the settings that a card's runner has."""
        return cls(platform=device.platform, variables={}, install="pocl-opencl-icd", device=device)

    @classmethod
    def pocl(cls) -> Self:
        variables = {
            "POCL_DEVICES": "pthread",
            # Nothing is timed, so one build can serve every work-group size.
            "POCL_WORK_GROUP_SPECIALIZATION": "0",
            # PoCL would skip a division that overflows, and go on with another value than a GPU has.
            "POCL_SIGFPE_HANDLER": "0",
        }
        return cls(platform="Portable Computing Language", variables=variables, install="pocl-opencl-icd")

    @classmethod
    def oclgrind(cls, library: Path) -> Self:
        variables = {
            "OCL_ICD_VENDORS": str(library),
            "OCLGRIND_DATA_RACES": "1",
            "OCLGRIND_UNINITIALIZED": "1",
            "OCLGRIND_NUM_THREADS": "1",
            # The optimiser hides uninitialised values, and emits instructions that the simulator does not know.
            "OCLGRIND_BUILD_OPTIONS": "-cl-opt-disable",
            **dict.fromkeys(("OCLGRIND_QUICK", "OCLGRIND_LOG", "OCLGRIND_INTERACTIVE", "OCLGRIND_UNIFORM_WRITES")),
            # The limit holds for the whole process, which would pass every kernel once it is reached.
            "OCLGRIND_MAX_ERRORS": str(2**31 - 1),
        }
        return cls(platform="Oclgrind", variables=variables, install="oclgrind")


class Screener(Supervisor):
    """A supervisor whose runner opens only that driver's CPU device. It raises `FarmError` if that does not work."""

    def __init__(self, driver: Driver, environment: Environment) -> None:
        self._driver = driver
        child = self._start_runner()
        found = [each for each in list_devices(child) if not driver.device or each.device.tags == driver.device.tags]
        physical = next((each for each in found if each.is_host and each.device.platform == driver.platform), None)
        if physical is None:
            child.close()
            raise MissingDriverError(
                f"generated kernels are checked on the CPU first, but this host lacks the driver {driver.platform}; "
                f"install the package {driver.install}"
            )
        no_builders = BuildPool(environment, lambda: None, has_builders=False)
        super().__init__(physical, Stopwatch(), environment, no_builders, child)

    @property
    def device(self) -> Device:
        return self.physical.device

    def objection(self, workload: Workload, job: Job, source: str) -> Objection | None:
        """Builds the source, and runs the job of a bare kernel with it. Returns None if it passes every check."""
        if refusal := over_limits(workload, job, self.device.limits):
            return Objection(Check.BUILDS, refusal.message)
        program = Program(key=fingerprint(source, job.options), text=source, options=job.options)
        request = RunRequest(workload=replace(workload, kind=SCREENING_KIND), tasks=(Task(job=job, program=program),))
        try:
            answer = self.run(request, {})
        except RunnerError as error:
            raise FarmError(f"{self.device.label} cannot check kernels: {error}") from error
        if not answer.measurements:
            raise FarmError(f"{self.device.label} cannot check kernels: {answer.error or 'its runner was killed'}")
        (result,) = answer.measurements
        if result.status == Status.OK:
            return None
        if result.details:
            return Objection(Check(result.details["check"]), result.message)
        return Objection(
            Check.ENDS if result.status in (Status.TIMEOUT, Status.CRASHED) else Check.BUILDS, result.message
        )

    def _start_runner(self) -> Child:
        # A layer could substitute another program or device for those that are to be checked.
        return Child(RUNNER, overrides={**self._driver.variables, "OPENCL_LAYERS": None})

    def _turn(self) -> contextlib.AbstractContextManager[None]:
        """Shares the cores with builders and other screeners, but not with a job that is being timed on them."""
        return device_lock("cpu", self._environment, shared=True)
