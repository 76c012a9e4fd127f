import sqlite3
import sys
from contextlib import closing

import pytest

from farm import read_features
from farm.model.synthetic import SYNTHETIC_MARK

TWO_DEVICES = {"POCL_DEVICES": "pthread basic"}
LABEL = ("label", "mine", "-o", "t.csv", "--cpu", "basic")

# It reads past the end in work-groups of 64, through a float, which the analysis of indices does not follow.
STRAY = """
kernel void stray(global const float *x, global float *y) {
    y[get_global_id(0)] = x[get_global_id(0) + (long)(get_local_size(0) / 64.0f + x[0] / 4)];
}
"""
PROGRAM = (
    """
import numpy as np, pyopencl as cl, pyopencl.array
queue = cl.CommandQueue(cl.create_some_context(interactive=False))
x, y = (cl.array.to_device(queue, np.ones(96, "float32") * n) for n in (1, 2))
source = """
    + repr("""
#ifndef ROUNDING
#define ROUNDING 0
#endif
kernel void add(global float *x, global float *y) {
    int i = get_global_id(1) * get_global_size(0) + get_global_id(0);
    y[i] += x[i] + 1e-6f * ROUNDING + get_group_id(2);
}
""")
    + """
cl.Program(queue.context, source).build().add(queue, (12, 8), None, x.data, y.data).wait()
"""
)


def test_the_second_device_gets_only_what_passed_on_the_cpu(farm):
    (farm.folder / "mine").mkdir()
    (farm.folder / "mine/a.cl").write_text(f"{SYNTHETIC_MARK}\n{STRAY}")
    farm.run(*LABEL, "--set", "size=128", "--set", "WGS=32,64", env=TWO_DEVICES)
    jobs = {(job["device"]["name"][:5], job["parameters"]["WGS"]): job["status"] for job in farm.json("results")}
    assert jobs.pop(("basic", 32)) == "ok" and jobs.pop(("basic", 64)) == "wrong"
    assert [(group, status) for (_, group), status in jobs.items()] == [(32, "ok")]
    assert read_features(farm.folder / "t.csv")[["synthetic", "work_items"]].to_numpy().tolist() == [[True, 128]]


@pytest.mark.exhaustive
def test_a_hang_costs_one_size_and_a_second_run_measures_nothing(farm):
    (farm.folder / "mine").mkdir()
    (farm.folder / "mine/a.cl").write_text("""
        kernel void good(global float *y) { y[get_global_id(0)] *= 2; }
        kernel void hang(global volatile float *y) {
            while (get_global_size(0) > 128) y[0] += 1;
            y[get_global_id(0)] *= 2;
        }
    """)
    command = (*LABEL, "--set", "size=128,256,512", "--set", "WGS=32", "--set", "timeout=1")
    assert "mine-a-hang takes too long at size 256" in farm.run(*command, env=TWO_DEVICES).stderr
    rows = read_features(farm.folder / "t.csv").groupby("benchmark")["dataset"].agg(sorted).to_dict()
    assert rows == {"mine-a-good": ["128", "256", "512"], "mine-a-hang": ["128"]}
    jobs = farm.json("results")
    assert [job["problem"] for job in jobs if job["status"] != "ok"] == [{"size": 256}]
    farm.run(*command, env=TWO_DEVICES)
    assert len(farm.json("results")) == len(jobs)


def test_a_captured_launch_is_a_row_although_the_devices_round_differently(farm):
    (farm.folder / "my-app.py").write_text(PROGRAM)
    other_device = {"POCL_EXTRA_BUILD_FLAGS": "-DROUNDING=1", "XDG_CACHE_HOME": str(farm.folder / "cache")}
    farm.run("capture", "-o", "mine", "--", sys.executable, "my-app.py", env=other_device)
    farm.run(*LABEL, "--zero-copy", env=TWO_DEVICES)
    (row,) = read_features(farm.folder / "t.csv").to_dict("records")
    names = ("benchmark", "dataset", "transfer", "work_items", "wgsize", "synthetic")
    assert [row[name] for name in names] == ["captured-my_app-add", "12x8", 3 * 96 * 4, 96, 96, False]


@pytest.mark.exhaustive
def test_a_stored_job_whose_bounds_were_not_checked_is_run_again(farm):
    (farm.folder / "mine").mkdir()
    (farm.folder / "mine/a.cl").write_text(STRAY)
    sizes = ("--set", "size=128", "--set", "WGS=32,64")
    farm.run("tune", "kernels:mine", *sizes, "--device", "basic", env=TWO_DEVICES)
    # Release 0.1.0 had no fences, so it stored both jobs as valid.
    with closing(sqlite3.connect(farm.folder / "farm.db")) as store, store:
        store.execute("UPDATE measurement SET status = 'ok', cause = NULL, time_ms = 1, details = NULL")
    farm.run(*LABEL, *sizes, env=TWO_DEVICES)
    jobs = sorted((job["parameters"]["WGS"], job["status"]) for job in farm.json("results"))
    assert jobs == [(32, "ok"), (32, "ok"), (64, "wrong")]


def test_a_bare_kernel_has_finals_only_if_they_rank_something(farm):
    (farm.folder / "a.cl").write_text("kernel void twice(global float *y) { y[get_global_id(0)] *= 2; }")
    farm.run("tune", "kernels:a.cl", "--set", "size=96,128", "--set", "WGS=32,64")
    finals = [job for job in farm.json("results", "--history") if job["purpose"] == "final"]
    assert sorted((job["problem"]["size"], job["parameters"]["WGS"]) for job in finals) == [(128, 32), (128, 64)]
    assert [best["problem"]["size"] for best in farm.json("best")] == [96, 128]
    with closing(sqlite3.connect(farm.folder / "farm.db")) as store, store:
        store.execute("""UPDATE measurement SET disturbances = '["throttled"]' WHERE purpose = 'search'""")
    farm.run("tune", "kernels:a.cl", "--set", "size=96", "--set", "WGS=32")
    assert len([job for job in farm.json("results", "--history") if job["purpose"] == "final"]) == len(finals) + 1
