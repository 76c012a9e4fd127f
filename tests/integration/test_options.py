import json
import socket
from pathlib import Path

import pytest

from farm.store.connection import Store
from tests.support import made_up
from tests.support.command import call


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Store("farm.db", create=True) as opened:
        made_up.sweep(opened, {made_up.gpu("one"): {(1, 1): 1.0, (2, 1): 3.0}})


def test_a_typed_store_comes_before_the_environments_server(monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("FARM_SERVER", f"http://127.0.0.1:{deaf.getsockname()[1]}")

        assert len(json.loads(call("results", "--db", "farm.db", "--json").stdout)) == 2
        assert "out of reach" in call("results").stderr


@pytest.mark.parametrize("command", ["export csv", "export database", "export parquet", "export t4", "report"])
def test_a_command_that_writes_a_file_names_it_in_json(command):
    assert json.loads(call(*command.split(), "-o", "out.json", "--json").stdout) == {"files": ["out.json"]}


def test_an_import_takes_the_vendor_from_the_device_that_it_is_given():
    result = {"configuration": {"WX": 1}, "invalidity": "correct", "measurements": [{"name": "time", "value": 1.5}]}
    Path("run.json").write_text(json.dumps({"schema_version": "1.0.0", "results": [result | {"correctness": 1}]}))

    assert call("import", "run.json", "--device", "NVIDIA A100").status == 0

    (best,) = json.loads(call("best", "--kernel", "run", "--json").stdout)
    assert (best["device"]["vendor"], best["device"]["name"]) == ("NVIDIA", "NVIDIA A100")


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_misspelt_filter_does_not_empty_an_export(kind):
    assert call("export", kind, "-o", "jobs").status == 0
    before = Path("jobs").read_bytes()

    done = call("export", kind, "-o", "jobs", "--kernel", "nope")

    assert (done.status, Path("jobs").read_bytes()) == (2, before)
    assert "no job matches" in done.stderr
