import io

import pandas as pd
import pytest
from rich.console import Console

from farm.api.summary import causes
from farm.api.values import parse_duration
from farm.cli import live, wording
from farm.model.errors import InputError


def status(name="gemm", **part):
    device = {"name": "NVIDIA H200", "architecture": "SM9.0", "vendor": "NVIDIA"}
    usual = {"total": 1188, "done": 300, "failed": 12, "rate": 74.0, "eta_seconds": 12, "best_ms": 0.0125}
    parts = [usual | {"device": device, "is_over": False, "note": "", "best_problem": {}, "clock": "event"} | part]
    return {"id": 1, "kernel": name, "precision": "32", "state": "running", "note": "", "deadline": None} | {
        "devices": parts
    }


def screen(statuses, width, height=24):
    console = Console(file=io.StringIO(), width=width)
    console.print(live.bars(statuses, width, height))
    return console.file.getvalue()


@pytest.mark.parametrize("width", [80, 120, 200])
def test_a_bar_has_room_for_its_rate_eta_and_best(width):
    text = screen([status("[red]gemm\x1b")], width)
    assert "[red]gemm? on NVIDIA H200" in text
    assert "300/1,188 (12 failed)  74.0/s  ETA 0:12  best 12.5 us" in text


def test_a_score_is_not_shown_as_a_time():
    assert "best score 1.407 for n=64" in screen([status(clock="score", best_ms=1.407, best_problem={"n": 64})], 200)


def test_many_sweeps_fit_the_screen_with_the_busy_one_in_sight():
    text = screen([*(status(is_over=True) | {"state": "done"} for _ in range(50)), status("busy")], 80)
    assert len(text.splitlines()) < 24
    assert "busy" in text
    assert "50/51" in text


def test_without_a_terminal_there_are_few_plain_lines(capsys):
    live.show([[status(done=done, is_over=done == 1188)] for done in range(1189)])
    out, err = capsys.readouterr()
    assert not out
    assert len(err.splitlines()) < 100
    assert err.endswith("gemm on NVIDIA H200: 1,188/1,188 (12 failed)  74.0/s  best 12.5 us\n")


def test_failures_that_differ_only_in_numbers_have_one_cause():
    rows = [
        ("build_failed", "warning: unused\n/tmp/a1.cl:3: error: no 'x'", '{"A":1}'),
        ("wrong", "[0] = nan, not 1.5", '{"A":2}'),
        ("wrong", "[77] = -2e-05, not 3.0", '{"A":3}'),
        ("ok", "", '{"A":4}'),
    ]
    found = causes(pd.DataFrame(rows, columns=["status", "message", "configuration"]))
    assert [(each["status"], each["count"], each["parameters"]) for each in found] == [
        ("wrong", 2, {"A": 2}),
        ("build_failed", 1, {"A": 1}),
    ]
    assert wording.gist(found[1]["message"]) == ["/tmp/a1.cl:3: error: no 'x'"]


def test_durations():
    assert [parse_duration(text, "--time") for text in ("90", "10m", "1H 30min", "0.5s")] == [90, 600, 5400, 0.5]
    with pytest.raises(InputError, match="--time 1h30: write a duration"):
        parse_duration("1h30", "--time")
