"""Keeps track of the jobs of a kernel that `farm label` may still run."""

import logging
from collections.abc import Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from farm.api.documents import Document
from farm.model.bare import BARE_KIND
from farm.model.job import Job, Workload
from farm.model.measurement import Cause, Status
from farm.model.synthetic import is_synthetic
from farm.model.values import Value
from farm.sweep.instance import Instance
from farm.sweep.plan import Plan
from farm.sweep.sweep import Sweep

log = logging.getLogger(__name__)


@dataclass(kw_only=True)
class Candidate:
    sweep: Sweep
    groups: dict[int | None, list[Value]]
    """The work-group sizes that are left for each size. A sweep with launch sizes of its own has only the key None."""

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        declared = sweep.declaration
        if declared.kind != BARE_KIND or "size" not in declared.problem:
            return cls(sweep=sweep, groups={None: []})
        candidate = cls(sweep=sweep, groups={})
        for size in map(int, declared.problem["size"]):
            instance = _instance(sweep, size)
            if (nbytes := _buffer_bytes(instance)) > _most_bytes(size) and is_synthetic(candidate.source):
                log.info("left out %s at size %d: its buffers would take %d MiB", sweep.name, size, nbytes >> 20)
            elif admitted := [each for each in declared.parameters["WGS"] if instance.admits({"WGS": each})]:
                candidate.groups[size] = admitted
        return candidate

    def sweep_at(self, size: int | None) -> Sweep:
        return self.sweep if size is None else self.sweep.narrowed({"size": [size], "WGS": self.groups[size]})

    @cached_property
    def source(self) -> str:
        return self.sweep.bundle().blobs[self.sweep.declaration.source].decode()

    def work_at(self, size: int, stored: Set[Value] = frozenset()) -> tuple[Workload, list[Job]]:
        """Returns the jobs of this size, except for those with the work-group sizes in `stored`."""
        instance = _instance(self.sweep, size)
        return instance.workload, instance.jobs([{"WGS": each} for each in self.groups[size] if each not in stored])[0]

    def keep_passed(self, size: int | None, jobs: Sequence[Document]) -> None:
        """Keeps the jobs of this size that passed, and drops those of larger sizes that would only fail slowly."""
        if size is None:
            if all(job["status"] != Status.OK for job in jobs):
                self.groups.clear()
            return
        # The store may also have other work-group sizes, from earlier runs.
        by_group = {job["parameters"]["WGS"]: job for job in jobs if job["parameters"]["WGS"] in self.groups[size]}
        larger = [each for each in self.groups if each and each > size]
        self.groups[size] = [each for each, job in by_group.items() if job["status"] == Status.OK]
        fatal = {each for each, job in by_group.items() if _is_fatal(job)}
        for each in larger:
            self.groups[each] = [group for group in self.groups[each] if group not in fatal]
        if any(job["cause"] == Cause.NON_DETERMINISTIC for job in by_group.values()):
            self.groups.clear()
        elif any(job["status"] == Status.TIMEOUT for job in by_group.values()):
            log.info("%s takes too long at size %d, so it is left out from there up", self.sweep.name, size)
            self.groups |= {each: [] for each in (size, *larger)}
        self.groups = {each: groups for each, groups in self.groups.items() if groups}

    def has_unchecked_job(self, size: int | None, checked: Set[Value | None]) -> bool:
        """Tells whether a bare kernel still has a job of this size whose work-group size is not among `checked`."""
        if self.sweep.declaration.kind != BARE_KIND or size not in self.groups:
            return False
        return not (checked and checked >= set(self.groups[size]))


def _is_fatal(job: Document) -> bool:
    return job["status"] in (Status.CRASHED, Status.BUILD_FAILED) or job["cause"] == Cause.OUT_OF_BOUNDS


def _buffer_bytes(instance: Instance) -> int:
    return sum(each.nbytes for each in instance.workload.arguments if each.has_contents)


def _most_bytes(size: int) -> int:
    """Returns the limit on a generated kernel's buffers. A senseless index can make them take minutes to fill."""
    return max(2**28, 2**10 * size)


def _instance(sweep: Sweep, size: int) -> Instance:
    return Instance(Plan(declaration=sweep.declaration, origin=sweep.name), {"size": size})
