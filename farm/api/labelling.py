"""From a folder of bare kernels or of captured launches to a labelled table, on this host."""

import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from farm.aggregate.runs import pick_classes
from farm.api import captured_rows
from farm.api.client import StoreClient
from farm.api.devices import on_this_host
from farm.api.documents import Document
from farm.api.feature_tables import FeatureSelection, labelled_table
from farm.api.label_candidates import Candidate
from farm.api.local import LocalRun, tuning
from farm.api.outcome import follow
from farm.api.worker_package import LocalFleet
from farm.model.bare import BOUNDS_CHECKED
from farm.model.device import Tags
from farm.model.environment import Environment
from farm.model.errors import FarmError
from farm.model.measurement import Status
from farm.model.progress import State
from farm.model.settings import Settings
from farm.model.values import Value, parse
from farm.store import frames
from farm.store.connection import Store
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest

log = logging.getLogger(__name__)

_SWEEPS_AT_ONCE = 100
"""Each step of the coordinator, and each look at the progress, goes through all the sweeps that are running."""
_POLL_SECONDS = 1
"""A look at the progress of that many sweeps holds up the coordinator, which is a thread of the same process."""

Show = Callable[[Iterator[list[Document]]], None]


def label_folder(
    folder: Path,
    values: Mapping[str, Sequence[Value]],
    db: str,
    *,
    cpu: str | None,
    gpu: str | None,
    spirv: bool,
    show: Show,
    zero_copy: bool = False,
) -> pd.DataFrame:
    """Times a folder's kernels on two devices, and returns the labelled table. `show` is given the progress.

    A CPU goes first, and each later device gets only the jobs that passed on the one before.
    """
    present = [card.device.tags for card in on_this_host().cards]
    pair = pick_classes(present, cpu, gpu)
    captured = [captured_rows.for_any_device(file) for file in captured_rows.captured_files(folder)]
    candidates = list(map(Candidate.of, find_sweeps(captured or [f"kernels:{folder}"], SuiteRequest(values=values))))
    labelling = _Labelling(db=db, show=show)
    for device in _cpu_first(pair, present):
        labelling.measure(candidates, device)
        if not (candidates := [each for each in candidates if each.groups]):
            raise FarmError(f"no kernel has a valid time on {device.name}; `farm results` says why each failed")
    cpu, gpu = filters = tuple(f"name={tags.name}" for tags in pair)
    with Store(db) as store:
        selection = FeatureSelection(sweeps=labelling.sweep_ids, devices=filters)
        return labelled_table(store, selection, cpu=cpu, gpu=gpu, spirv=spirv, zero_copy=zero_copy)


def _cpu_first(pair: Sequence[Tags], present: Sequence[Tags]) -> list[Tags]:
    """Returns the devices in the order of their turns. Two GPUs come after a CPU that is in neither class."""
    if any(each.type == "CPU" for each in pair):
        return sorted(pair, key=lambda each: each.type != "CPU")
    cpus = [each for each in present if each.type == "CPU"]
    if not cpus:
        log.warning("warning: this host has no CPU device, so no kernel's bounds are checked; install pocl-opencl-icd")
    return [*cpus[:1], *pair]


@dataclass(kw_only=True)
class _Labelling:
    db: str
    show: Show
    sweep_ids: list[int] = field(default_factory=list)

    def measure(self, candidates: Sequence[Candidate], device: Tags) -> None:
        """Measures the candidates from their smallest size up, and leaves each with the jobs that passed."""
        settings = Settings(devices=(f"name={device.name}",))
        with LocalFleet(Environment.read(), settings.devices) as fleet:
            fleet.executor.wait_until_ready()
            card = fleet.executor.device_workers[0]
            for start in range(0, len(candidates), _SWEEPS_AT_ONCE):
                some = candidates[start : start + _SWEEPS_AT_ONCE]
                log.info("%s: kernels %d to %d of %d", device.name, start + 1, start + len(some), len(candidates))
                stored = self._stored_jobs(some, settings)
                for size in sorted({size for each in some for size in each.groups}, key=lambda size: size or 0):
                    due = [each for each in some if size in each.groups]
                    if size:
                        card.work_ahead(
                            (each.source, *each.work_at(size, stored[each.sweep.name, size])) for each in due
                        )
                    unchecked = self._measure_size(due, size, settings, fleet) if due else []
                    if unchecked and device.type == "CPU":
                        self._measure_size(unchecked, size, replace(settings, redo=(Status.OK,)), fleet)

    def _stored_jobs(self, some: Sequence[Candidate], settings: Settings) -> defaultdict[tuple[str, int], set[Value]]:
        """Returns the work-group sizes that an earlier run has measured on the device, by kernel and size."""
        stored = defaultdict(set)
        with Store(self.db, create=True) as store:
            for job in StoreClient(store).results(kernels=[each.sweep.name for each in some], devices=settings.devices):
                stored[job["kernel"], job["problem"].get("size")].add(job["parameters"].get("WGS"))
        return stored

    def _measure_size(
        self, due: Sequence[Candidate], size: int | None, settings: Settings, fleet: LocalFleet
    ) -> list[Candidate]:
        """Returns the bare kernels that passed with no check of their bounds, as release 0.1.0 stored them."""
        with tuning([each.sweep_at(size) for each in due], SuiteRequest(), settings, self.db, fleet) as run:
            self.sweep_ids += run.ids
            self.show(_cancelling_hangs(run))
            jobs: dict[str, list[Document]] = {each.sweep.name: [] for each in due}
            for job in run.client.results(sweeps=run.ids):
                jobs[job["kernel"]].append(job)
            for sweep in run.client.status(run.ids)["sweeps"]:
                if not jobs[sweep["kernel"]]:
                    log.info("left out %s: %s", sweep["kernel"], sweep["note"])
            checked = _checked_groups(run)
        for each in due:
            each.keep_passed(size, jobs[each.sweep.name])
        return [each for each in due if each.has_unchecked_job(size, checked[each.sweep.name])]


def _checked_groups(run: LocalRun) -> defaultdict[str, set[Value | None]]:
    """Returns, for each kernel, the work-group sizes at which it has run in fenced buffers."""
    series = frames.series(run.client.store, sweeps=run.ids)
    stored = frames.measurements(run.client.store, series, extra=["details"]).join(series["kernel"], on="series")
    checked = defaultdict(set)
    for kernel, configuration, details in stored[["kernel", "configuration", "details"]].dropna().to_numpy():
        if json.loads(details).get(BOUNDS_CHECKED):
            checked[kernel].add(parse(configuration).get("WGS"))
    return checked


def _cancelling_hangs(run: LocalRun) -> Iterator[list[Document]]:
    """Yields the progress, and cancels a sweep at its first timeout, as its other jobs would each wait as long."""
    failures = dict.fromkeys(run.ids, 0)
    for statuses in follow(run.client, run.ids, lambda _: run.pause(_POLL_SECONDS)):
        for sweep in statuses:
            if sweep["state"] == State.RUNNING and sweep["failed"] > failures[sweep["id"]]:
                failures[sweep["id"]] = sweep["failed"]
                if any(job["status"] == Status.TIMEOUT for job in run.client.results(sweeps=[sweep["id"]])):
                    run.client.cancel(sweep["id"])
        yield statuses
