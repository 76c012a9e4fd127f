"""Imports, lookups and exports, through the `farm` command."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from farm import lookup
from tests.support.command import call
from tests.support.farm import DATA
from tests.support.servers import until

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


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command in this process, for what needs no device."""
    monkeypatch.chdir(tmp_path)

    def checked(*arguments, status=0):
        done = call(*arguments)
        assert done.status == status, done.stderr
        return done

    return checked


def tuner_file(stage, times):
    header = {"kernel_family": f"xdot_{stage}", "precision": "32", "arg_n": "4096"}
    tags = {"type": "GPU", "vendor": "NVIDIA", "architecture": "SM9.0", "name": "=H100"}
    results = [{"time": time, "parameters": {f"WGS{stage}": size, "PRECISION": 32}} for size, time in times.items()]
    return json.dumps(header | {f"clblast_device_{tag}": text for tag, text in tags.items()} | {"results": results})


def test_from_other_tuners_files_to_every_export(run, tmp_path, store_location, monkeypatch):
    monkeypatch.setenv("FARM_DB", store_location)
    shutil.copytree(DATA / "clblast", tmp_path / "in")
    (tmp_path / "in/one.txt").write_text(tuner_file(1, {32: 0.5, 64: 0.25}))
    (tmp_path / "in/two.json").write_text(tuner_file(2, {32: 0.1, 128: 0.2}).replace("H100", "H100\0"))
    (tmp_path / "in/cut.json").write_text(tuner_file(2, {32: 0.1})[:-9])
    (tmp_path / "in/notes.txt").write_text("Nothing to import.")

    first = run("import", "in", status=2)
    assert "cut.json: is not whole JSON" in first.stderr and "notes.txt" not in first.stderr
    assert "3 file(s): 11 results added" in first.stdout
    assert [each["added"] for each in json.loads(run("import", "in", "--json", status=2).stdout)] == [0] * 4

    found = json.loads(run("lookup", "Xdot", *H100, "--json").stdout)
    assert (found["parameters"], found["level"]) == ({"WGS1": 64, "WGS2": 32}, "device")
    assert "did you mean 'xdot_1'" in run("lookup", "xdot-1", status=1).stderr

    for format_ in ("database", "c-header", "parquet", "clblast-json", "clblast-database"):
        run("export", format_, "-o", format_)
        run("export", format_, "-o", f"again/{format_}")
    for again in filter(Path.is_file, Path("again").rglob("*")):
        assert again.read_bytes() == again.relative_to("again").read_bytes()
    assert lookup(tmp_path / "database", "Xdot", {"vendor": "Acme"}).parameters == {"WGS1": 128, "WGS2": 64}
    assert '"=H100"' in (tmp_path / "c-header").read_text()
    assert pd.read_parquet(tmp_path / "parquet")["device_name"].tolist() == ["=H100"] * 4
    assert sorted(path.name for path in (tmp_path / "clblast-json").iterdir()) == [
        "clblast_xdot_1_32.json",
        "clblast_xdot_2_32.json",
    ]
    assert len(json.loads((tmp_path / "clblast-database").read_text())["sections"]) == 2

    run("export", "clblast-headers", "-o", "in/kernels")
    assert 'Name{"=H100' in (tmp_path / "in/kernels/xdot/xdot_32.hpp").read_text()
    assert "must name src/database/kernels" in run("export", "clblast-headers", "-o", "in", status=2).stderr


def test_an_overlay_serves_its_own_devices_and_a_failed_export_keeps_the_old_file(run, tmp_path):
    run("import", DATA / "clblast", "--db", "shipped.db")
    run("export", "database", "-o", "shipped.json", "--db", "shipped.db")
    (tmp_path / "one.json").write_text(tuner_file(1, {32: 0.5}))
    run("import", "one.json")
    (tmp_path / "own.json").touch(0o600)
    run("export", "database", "-o", "own.json", "--no-defaults")
    assert (tmp_path / "own.json").stat().st_mode & 0o777 == 0o600
    run("export", "database", "-o", "own.json", "--device", "vendor=AMD", status=1)

    both = ["--overlay", "own.json", "--file", "shipped.json"]
    assert run("lookup", "Xdot", *H100, *both).stdout == "WGS1=32\n"
    assert json.loads(run("lookup", "Xdot", *H100[:4], *both, "--json").stdout)["level"] == "vendor"


def test_a_cross_check_gives_the_devices_a_default_that_both_have_timed(networked_farm, run, tmp_path):
    def ask(*arguments):
        return json.loads(run(*arguments, "--json").stdout)

    (tmp_path / "fill.toml").write_text(SWEEP)
    (tmp_path / "fill.cl").write_text("kernel void fill(global int *y) { y[get_global_id(0)] = 7; }")
    networked_farm.serve()
    networked_farm.worker(env={"POCL_DEVICES": "pthread basic"})
    cards = until(lambda: len(found := networked_farm.json("devices")) == 2 and found)
    for card, values in zip(cards, ("1,2", "3,4"), strict=True):
        networked_farm.run("submit", "fill.toml", f"--set=UNUSED={values}", f"--device=name={card['name']}", "--wait")
    cost = ask("lookup", "fill")["cost"]
    assert (cost["measured"], cost["devices"]) == (1, 2)
    assert "--cross-check" in networked_farm.run("export", "database", "-o", "-").stderr

    networked_farm.run("submit", "fill.toml", "--set=UNUSED=1", "--cross-check", "--wait")
    measured = [each["parameters"]["UNUSED"] for each in ask("results")]
    assert all(measured.count(each["parameters"]["UNUSED"]) == 2 for each in ask("best"))
    assert any(measured.count(each) == 2 for each in (3, 4))
    assert ask("lookup", "fill")["cost"]["measured"] == 2
