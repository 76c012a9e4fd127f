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


def test_a_misspelt_filter_does_not_empty_an_export():
    assert call("export", "csv", "-o", "jobs.csv").status == 0
    before = Path("jobs.csv").read_text()

    done = call("export", "csv", "-o", "jobs.csv", "--kernel", "nope")

    assert (done.status, Path("jobs.csv").read_text()) == (2, before)
    assert "no job matches" in done.stderr
