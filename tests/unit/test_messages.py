from dataclasses import replace

import pytest

from farm.broker.messages import MAX_MESSAGE_BYTES, check_sendable, decode_report
from farm.model import wire
from farm.model.errors import InputError
from farm.model.job import Batch, Job, Ticket, Workload
from farm.model.measurement import Measurement, Status
from farm.model.report import Report

TICKET = Ticket(batch="batch", series="series")
GOOD = Measurement(configuration='{"A":1,"B":"x"}', status=Status.OK, time_ms=1.5, samples=(1.5,))


def report(*measurements):
    return Report(ticket=TICKET, card="card", measurements=measurements)


def test_a_report_arrives_as_it_was_sent():
    assert decode_report(wire.encode(report(GOOD)).encode()) == report(GOOD)


def test_an_answer_that_names_no_series_needs_no_time():
    answer = replace(report(replace(GOOD, time_ms=None, details={"A": 1})), ticket=replace(TICKET, series=""))
    assert decode_report(wire.encode(answer).encode()) == answer


@pytest.mark.parametrize(
    "change",
    [
        {"time_ms": 0.0},
        {"time_ms": None},
        {"status": Status.WRONG},
        {"configuration": '{"B":"x","A":1}'},
        {"configuration": '{"A":[1]}'},
        {"configuration": "WGS=1"},
        {"message": "\0"},
    ],
)
def test_an_impossible_measurement_is_refused(change):
    with pytest.raises(ValueError):
        decode_report(wire.encode(report(replace(GOOD, **change))).encode())


@pytest.mark.parametrize(
    ("configuration", "size", "problem"),
    [("x" * 2001, 1, "2,000 characters"), ("{}", MAX_MESSAGE_BYTES + 1, "8,388,608 bytes")],
    ids=["configuration", "message"],
)
def test_a_batch_that_would_be_set_aside_is_not_sent(configuration, size, problem):
    jobs = (Job(configuration=configuration),)
    with pytest.raises(InputError, match=problem):
        check_sendable(Batch(ticket=TICKET, model="", workload=Workload(name="", source=""), jobs=jobs), " " * size)
