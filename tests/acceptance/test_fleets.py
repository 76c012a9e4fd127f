"""What `farm tune`, and `farm submit` through Celery and Redis, must both do. Each test has its own kernel names."""

import csv
import gzip
import json
import re
from collections import Counter

import numpy as np
import pytest

from tests.support import puppet
from tests.support.fleets import Fleet
from tests.support.servers import Redis, until

REFERENCE = 'reference = "reference.py:square"'


@pytest.fixture(scope="module", params=["local", "celery"])
def fleet(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    with Redis(folder / "redis") as redis, Fleet(folder, redis.url if request.param == "celery" else None) as fleet:
        yield fleet


@pytest.fixture(scope="module")
def saxpy(fleet):
    """What the sweep printed."""
    return fleet.run(*fleet.command, "saxpy.toml")


def job_of(row):
    return row["problem"]["n"], row["parameters"]["GROUP"], row["parameters"]["SPAN"]


SAXPY_JOBS = {(n, group, span) for n in (192, 4096) for group in (16, 32) for span in (1, 4)} - {(192, 32, 4)}


def test_each_job_has_one_verified_row(fleet, saxpy):
    rows = fleet.ask("results", "--kernel", "saxpy")
    (device,) = fleet.ask("devices")

    assert Counter(map(job_of, rows)) == Counter(SAXPY_JOBS)
    for row in rows:
        assert [row[key] for key in ("precision", "status", "verified", "message")] == ["32", "ok", True, ""]
        assert row["device"] == {key: device[key] for key in ("type", "vendor", "architecture", "name", "driver")}
        assert row["gflops"] == pytest.approx(2 * row["problem"]["n"] / row["time_ms"] / 1e6)
    assert fleet.ask("results", "--kernel", "saxpy", "--device", "TYPE=cpu") == rows
    assert fleet.ask("results", "--kernel", "saxpy", "--device", "type=GPU") == []


def test_the_best_is_the_fastest_of_the_finals_and_the_summary_names_it(fleet, saxpy):
    finals = [row for row in fleet.ask("results", "--history", "--kernel", "saxpy") if row["purpose"] == "final"]
    bests = fleet.ask("best", "--kernel", "saxpy")

    assert [best["problem"]["n"] for best in bests] == [192, 4096]
    for best in bests:
        rivals = [row["time_ms"] for row in finals if row["problem"] == best["problem"]]
        assert len(rivals) > 1
        assert best["time_ms"] == min(rivals)
        assert "best  GROUP={GROUP} SPAN={SPAN}\n".format(**best["parameters"]) in saxpy.stdout
    for words in ("GFLOP/s", "GB/s, verified", "as fast as the median configuration"):
        assert saxpy.stdout.count(words) == 2
    assert re.search(r": 7/7 .*best .* for n=4096$", saxpy.stderr, re.MULTILINE)
    assert "\x1b" not in saxpy.stdout + saxpy.stderr


def test_status_counts_the_jobs(fleet, saxpy):
    (sweep,) = (each for each in fleet.ask("status")["sweeps"] if each["kernel"] == "saxpy")

    assert [sweep[key] for key in ("state", "total", "done", "failed")] == ["done", 7, 7, 0]
    assert fleet.ask("status", sweep["id"])["sweeps"] == [sweep]
    assert fleet.call("status", sweep["id"]).stdout.splitlines()[1].split()[1:3] == ["saxpy", "done"]
    assert fleet.ask("cancel", sweep["id"])["state"] == "done"
    assert [fleet.call(command, 999).status for command in ("status", "cancel")] == [2, 2]


def test_exports_hold_the_results(fleet, saxpy, tmp_path):
    rows = fleet.ask("results", "--kernel", "saxpy")
    for kind, name in (("csv", "csv"), ("json", "json"), ("json", "json.gz")):
        assert fleet.call("export", kind, "-o", tmp_path / name, "--kernel", "saxpy").status == 0

    assert json.loads((tmp_path / "json").read_text()) == rows
    assert json.loads(gzip.decompress((tmp_path / "json.gz").read_bytes())) == rows
    table = csv.DictReader((tmp_path / "csv").read_text().splitlines())
    assert [(*(int(line[key]) for key in ("n", "GROUP", "SPAN")), float(line["time_ms"])) for line in table] == [
        (*job_of(row), row["time_ms"]) for row in rows
    ]


def test_running_again_measures_only_what_is_missing_unless_fresh(fleet):
    again = fleet.variant("saxpy", "again")

    def run(*options):
        (summary,) = fleet.summaries(again, *options)
        return summary["done"], summary["reused"], Counter(map(job_of, fleet.searches("again")))

    assert run("--set", "n=4096", "--set", "SPAN=1") == (2, 0, Counter([(4096, 16, 1), (4096, 32, 1)]))
    assert run() == (7, 2, Counter(SAXPY_JOBS))
    history = fleet.ask("results", "--history", "--kernel", "again")
    assert run() == (7, 7, Counter(SAXPY_JOBS))
    assert fleet.ask("results", "--history", "--kernel", "again") == history
    assert run("--fresh") == (7, 0, Counter([*SAXPY_JOBS] * 2))
    assert Counter(map(job_of, fleet.ask("results", "--kernel", "again"))) == Counter(SAXPY_JOBS)


def test_each_fault_gets_its_status_and_harms_no_other_job(fleet):
    said = fleet.sweep("faults.toml").stdout
    rows = {tuple(row["parameters"].values()): row for row in fleet.ask("results", "--kernel", "faults")}

    assert {job: row["status"] for job, row in rows.items()} == {
        ("NONE", 32): "ok",
        ("NONE", 32768): "unsupported",
        ("IDLE", 32): "wrong",
        ("BROKEN", 32): "build_failed",
        ("WILD", 32): "crashed",
        ("ENDLESS", 32): "timeout",
        ("OVERRUN", 32): "wrong",
        ("SPARE", 32): "ok",
    }
    assert all((row["time_ms"] is None) == bool(row["message"]) == (row["status"] != "ok") for row in rows.values())
    assert fleet.ask("best", "--kernel", "faults")[0]["parameters"]["FAULT"] in ("NONE", "SPARE")
    for cause in (
        "faults.cl:12",
        "no_such_name",
        "wrote outside the buffer 'y'",
        "longer than 1 s",
        "Segmentation fault",
    ):
        assert cause in said


def test_a_sly_kernel_never_wins(fleet):
    # More that are wrong only now and then than a round of finals holds.
    fickle = fleet.variant("sly", "fickle", "[0, 1, 2, 3, 4, 5, 6, 7]", str([0, *range(8, 44)]))
    summaries = fleet.summaries("sly.toml", fickle)

    assert fleet.statuses("sly", "TRICK") == {0: "ok"} | dict.fromkeys(range(1, 8), "wrong")
    assert [best["parameters"] for each in summaries for best in each["best"]] == [{"TRICK": 0}] * 2
    for name in ("sly", "fickle"):
        assert [best["parameters"] for best in fleet.ask("best", "--kernel", name)] == [{"TRICK": 0}]


def test_every_kind_of_argument_launch_and_include(fleet):
    np.save(fleet.folder / "table.npy", np.arange(64) * -3)
    fleet.sweep("everything.toml")

    assert fleet.statuses("everything", "FINISHES") == {0: "wrong", 1: "ok", 2: "wrong"}


def test_each_way_to_verify_tells_right_from_wrong(fleet, caplog):
    x = np.linspace(-2, 2, 256, dtype=np.float32)
    np.save(fleet.folder / "x.npy", x)
    np.save(fleet.folder / "y.npy", x * x)
    (fleet.folder / "plain.cl").write_text(
        "kernel void plain(global const float *x, global float *y) { for (int i = 0; i < 256; i++) y[i] = x[i]*x[i]; }"
    )
    ways = {
        "by_reference": REFERENCE,
        "by_expected": 'expected = { y = "y.npy" }',
        "by_kernel": 'kernel = "plain"\nglobal_size = [1]\narguments = ["x", "y"]',
        "by_baseline": "baseline = { TRICK = 0 }",
        "by_nothing": "",
    }
    common = ('"random"', '"x.npy"', '"sly.cl"', '["sly.cl", "plain.cl"]')
    files = [fleet.variant("sly", name, REFERENCE, way, *common) for name, way in ways.items()]
    fleet.sweep(*files, "--set", "TRICK=0,6")

    def verdicts(name):
        rows = fleet.ask("results", "--kernel", name)
        return {row["parameters"]["TRICK"]: (row["status"], row["verified"]) for row in rows}

    for name in ways.keys() - {"by_nothing"}:
        assert verdicts(name) == {0: ("ok", True), 6: ("wrong", False)}, name
    assert verdicts("by_nothing") == {0: ("ok", False), 6: ("ok", False)}
    assert caplog.text.count("has no [verify]") == caplog.text.count("by_nothing.toml has no [verify]") == 1


def test_a_cancelled_sweep_keeps_what_it_has_and_goes_on_when_run_again(fleet):
    gate = puppet.Gate(fleet.folder)
    file = puppet.write_sweep(fleet.folder, "cancelled", waits="JOB >= 12")
    fleet.sweep(file, "--set", "JOB=0,1")
    waiting = fleet.start(*fleet.command, file)
    until(gate.is_reached, what="the gate")
    sweep = max(each["id"] for each in fleet.ask("status")["sweeps"])

    assert fleet.ask("status", sweep)["sweeps"][0]["state"] == "running"
    assert fleet.ask("cancel", sweep) == {"id": sweep, "state": "cancelled"}
    assert waiting.wait(90) == 1
    assert "cancelled is cancelled" in waiting.log.read_text()
    assert {0, 1} <= fleet.statuses("cancelled", "JOB").keys() <= set(range(12))

    gate.open()
    fleet.sweep(file)
    assert Counter(row["parameters"]["JOB"] for row in fleet.searches("cancelled")) == Counter(range(24))


def test_work_that_fails_exits_with_1(fleet):
    hopeless = fleet.variant("sly", "hopeless")
    unjudged = fleet.variant("sly", "unjudged", REFERENCE, "baseline = { TRICK = 1 }")
    error = fleet.sweep(hopeless, unjudged, "--set", "TRICK=1,2", status=1).stderr.partition("error: ")[2]

    assert "no configuration gave a valid result" in error
    assert "the reference in [verify] failed: it changes no output" in error
    assert fleet.ask("best", "--kernel", "hopeless", "--kernel", "unjudged") == []


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (("local_size", "locl_size"), "bad.toml: locl_size: unknown key; did you mean 'local_size'?"),
        (('"int32"', '"float32"'), "argument 'trick' is float32, but the kernel takes int trick"),
        (("local_size", "constraints = ['device.type == 1']\nlocal_size"), "'device.type == 1' removes the last"),
    ],
    ids=["in the file", "for the compiler to find", "for the device to find"],
)
def test_bad_input_exits_with_2_and_stores_no_measurement(fleet, saxpy, edit, message):
    """`saxpy` makes the store, which a refused file does not."""
    error = fleet.sweep(fleet.variant("sly", "bad", *edit), status=2).stderr

    assert message in error
    assert error.count("error: ") == 1
    assert fleet.ask("results", "--kernel", "bad") == []
