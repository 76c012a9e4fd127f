"""`farm label` checks and compiles its kernels on all cores before a device times them."""

import threading

import pytest

from farm.api.label_candidates import Candidate
from farm.api.labelling import label_folder
from farm.api.worker_package import Driver, LocalFleet, Screener, ScreenerPool, device_lock
from farm.model.environment import Environment
from farm.model.errors import FarmError
from farm.model.synthetic import SYNTHETIC_MARK
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest
from tests.integration.test_gate import KERNEL
from tests.integration.test_instrumentation import job_of, kernel
from tests.support.habits import habits


def test_a_job_that_passed_ahead_is_not_checked_again_and_one_that_failed_stays_off_the_gpu(tmp_path, monkeypatch):
    (tmp_path / "a.cl").write_text(f"{SYNTHETIC_MARK}\n{KERNEL}")
    for name, value in (habits(gpu="uuid") | {"POCL_DEVICES": "pthread basic"}).items():
        monkeypatch.setenv(name, value)
    checked, objection = [], Screener.objection

    def note_check(screener, workload, job, source):
        checked.append(job.launches[0].local_size[0])
        return objection(screener, workload, job, source)

    monkeypatch.setattr(Screener, "objection", note_check)
    values, db = {"size": [256], "WGS": [32, 64]}, str(tmp_path / "farm.db")
    table = label_folder(tmp_path, values, db, cpu="basic", gpu=None, spirv=False, show=list)

    assert table["wgsize"].tolist() == [32]
    # The first card checks the job that fails twice, and the second card is not given it.
    assert sorted(checked) == [32, 32, 64, 64]
    label_folder(tmp_path, values, db, cpu="basic", gpu=None, spirv=False, show=list)
    # The job that passed may be checked again, as a busy host can have disturbed its time.
    assert checked.count(64) == 2


def test_pocl_has_compiled_each_launch_shape_before_the_runner_needs_it(tmp_path, monkeypatch):
    (tmp_path / "a.cl").write_text("kernel void twice(global float *y) { y[get_global_id(0)] *= 2; }")
    monkeypatch.setenv("POCL_DEVICES", "basic")
    monkeypatch.setenv("POCL_WORK_GROUP_SPECIALIZATION", "1")
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "cache"))
    (sweep,) = find_sweeps([f"kernels:{tmp_path}"], SuiteRequest(values={"size": [256], "WGS": [32, 64]}))
    candidate = Candidate.of(sweep)
    with LocalFleet(Environment.read()) as fleet:
        fleet.executor.wait_until_ready()
        fleet.executor.device_workers[0].work_ahead([(candidate.source, *candidate.work_at(256))])
    compiled = (tmp_path / "cache").rglob("twice.so")
    assert sorted(each.parent.name.partition("-")[0] for each in compiled) == ["32", "64"]


def test_a_pool_closes_without_waiting_for_a_screener_that_waits_for_its_turn():
    environment, has_begun = Environment.read(), threading.Event()
    pool, (workload, job) = ScreenerPool(Driver.pocl(), environment), job_of("k", is_faulty=False)

    def check(screener, source):
        has_begun.set()
        return screener.objection(workload, job, source)

    with device_lock("cpu", environment):
        results = pool.map(check, [kernel("for (;;) b[i]++;")])
        assert has_begun.wait(60)
        pool.close()
    with pytest.raises(FarmError, match=r"stopping|killed"):
        next(results)
