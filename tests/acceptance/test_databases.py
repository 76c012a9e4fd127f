"""Imports, lookups and exports, through the `farm` command."""

import json
import shutil

import pandas as pd

from farm import lookup
from tests.support.farm import DATA

H100 = ["--type", "GPU", "--vendor", "NVIDIA", "--architecture", "SM9.0", "--name", "=H100"]
SWEEP = """
name = "fill"
source = "fill.cl"
global_size = [64]
local_size = [8]
parameters = { UNUSED = [1, 2, 3, 4, 5, 6] }
arguments = [{ name = "y", type = "int32", shape = [64], output = true }]
verify = { baseline = { UNUSED = 1 } }
"""


def tuner_file(stage, times):
    header = {"kernel_family": f"xdot_{stage}", "precision": "32", "arg_n": "4096"}
    tags = {"type": "GPU", "vendor": "NVIDIA", "architecture": "SM9.0", "name": "=H100"}
    results = [{"time": time, "parameters": {f"WGS{stage}": size, "PRECISION": 32}} for size, time in times.items()]
    return json.dumps(header | {f"clblast_device_{tag}": text for tag, text in tags.items()} | {"results": results})


def test_from_other_tuners_files_to_every_export(farm, tmp_path, store_location):
    farm.env["FARM_DB"] = store_location
    shutil.copytree(DATA / "clblast", tmp_path / "in")
    (tmp_path / "in/one.txt").write_text(tuner_file(1, {32: 0.5, 64: 0.25}))
    (tmp_path / "in/two.json").write_text(tuner_file(2, {32: 0.1, 128: 0.2}))
    (tmp_path / "in/cut.json").write_text(tuner_file(2, {32: 0.1})[:-9])
    (tmp_path / "in/notes.txt").write_text("Nothing to import.")

    first = farm.run("import", "in", status=2)
    assert "cut.json: is not whole JSON" in first.stderr and "notes.txt" not in first.stderr
    assert "3 file(s): 11 results added" in first.stdout
    assert [each["added"] for each in farm.json("import", "in", status=2)] == [0] * 4

    found = farm.json("lookup", "Xdot", *H100)
    assert (found["parameters"], found["level"]) == ({"WGS1": 64, "WGS2": 32}, "device")
    assert "did you mean 'xdot_1'" in farm.run("lookup", "xdot-1", status=1).stderr

    for format_ in ("database", "c-header", "parquet", "clblast-json", "clblast-database"):
        farm.run("export", format_, "-o", format_)
    assert lookup(tmp_path / "database", "Xdot", {"vendor": "Acme"}).parameters == {"WGS1": 128, "WGS2": 64}
    assert '"=H100"' in (tmp_path / "c-header").read_text()
    assert pd.read_parquet(tmp_path / "parquet")["device_name"].tolist() == ["=H100"] * 4
    assert sorted(path.name for path in (tmp_path / "clblast-json").iterdir()) == [
        "clblast_xdot_1_32.json",
        "clblast_xdot_2_32.json",
    ]
    assert len(json.loads((tmp_path / "clblast-database").read_text())["sections"]) == 2

    farm.run("export", "clblast-headers", "-o", "in/kernels")
    assert 'Name{"=H100' in (tmp_path / "in/kernels/xdot/xdot_32.hpp").read_text()
    assert "must name src/database/kernels" in farm.run("export", "clblast-headers", "-o", "in", status=2).stderr


def test_an_overlay_serves_its_own_devices_and_a_failed_export_keeps_the_old_file(farm, tmp_path):
    farm.run("import", DATA / "clblast", "--db", "shipped.db")
    farm.run("export", "database", "-o", "shipped.json", "--db", "shipped.db")
    (tmp_path / "one.json").write_text(tuner_file(1, {32: 0.5}))
    farm.run("import", "one.json")
    farm.run("export", "database", "-o", "own.json", "--no-defaults")
    farm.run("export", "database", "-o", "own.json", "--device", "vendor=AMD", status=1)

    both = ["--overlay", "own.json", "--file", "shipped.json"]
    assert farm.run("lookup", "Xdot", *H100, *both).stdout == "WGS1=32\n"
    assert farm.json("lookup", "Xdot", *H100[:4], *both)["level"] == "vendor"


def test_a_cross_check_gives_the_devices_a_default_that_both_have_timed(farm, tmp_path):
    farm.env["POCL_DEVICES"] = "pthread basic"
    (tmp_path / "fill.toml").write_text(SWEEP)
    (tmp_path / "fill.cl").write_text("kernel void fill(global int *y) { y[get_global_id(0)] = 7; }")
    basic, threaded = sorted(f"name={each['name']}" for each in farm.json("devices"))
    farm.run("tune", "fill.toml", "--set", "UNUSED=1,2", "--device", basic)
    farm.run("tune", "fill.toml", "--set", "UNUSED=3,4", "--device", threaded)
    assert "--cross-check" in farm.run("export", "database", "-o", "best.json").stderr

    farm.run("tune", "fill.toml", "--set", "UNUSED=1", "--cross-check")
    winners = {each["parameters"]["UNUSED"] for each in farm.json("best")}
    measured = [each["parameters"]["UNUSED"] for each in farm.json("results")]
    assert all(measured.count(winner) == 2 for winner in winners)
    assert any(measured.count(each) == 2 for each in (3, 4))
    assert farm.json("lookup", "fill")["cost"]["measured"] == 2
