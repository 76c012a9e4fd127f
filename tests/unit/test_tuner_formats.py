import gzip
import json
from dataclasses import replace
from pathlib import Path

import pytest

from farm.formats import kernel_tuner, t4
from farm.formats.readers import read_file
from farm.formats.tuner_runs import Identity, Run
from farm.model.device import Tags
from farm.model.errors import InputError
from farm.model.measurement import Measurement, Status, failure
from farm.model.values import canonical

HEADER = """{
"device_name": "AMD Radeon PRO W6600",
"kernel_name": "scale",
"problem_size": 4096,
"tune_params_keys": ["block_size_x", "order"],
"tune_params": {"block_size_x": [16, 32, 64, 128], "order": ["a"]},
"cache": {"""
ENTRIES = """
"16,a": {"block_size_x": 16, "order": "a", "time": 2.5, "times": [2.0, 3.0], "GB/s": 7},
"32,a": {"block_size_x": 32, "order": "a", "time": "RuntimeFailedConfig", "times": [0.1]},
"64,a": {"block_size_x": 64, "order": "a", "__error__": "CompilationFailedConfig"},
"128,a": {"block_size_x": 128, "order": "a", "time": 1e20}"""
CACHE = HEADER + ENTRIES + "}\n}"
OUTCOMES = [("ok", 2.5), ("crashed", None), ("build_failed", None), ("crashed", None)]

RUN = Run(
    identity=Identity(
        kernel="saxpy",
        precision="64",
        problem={"n": 1024, "layout": "rows"},
        tags=Tags(type="CPU", vendor="Intel", architecture="", name='a "quoted" name'),
        driver="3.1",
    ),
    function="saxpy_kernel",
    device_name="pthread-cpu",
    parameters=["WGS", "FAST"],
    measurements=[
        Measurement(
            configuration=canonical({"WGS": 8, "FAST": True}),
            status=Status.OK,
            time_ms=2.0,
            samples=(1.0, 2.0, 4.0),
        ),
        *(failure(canonical({"WGS": size, "FAST": False}), status, "") for size, status in enumerate(list(Status)[1:])),
    ],
)


@pytest.fixture
def read(tmp_path):
    def read(content, name="results.json"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        (series,) = read_file(tmp_path / name)
        return series

    return read


def outcomes(series):
    return [(each.status, each.time_ms) for each in series.measurements]


def t4_text(metadata=None, **result):
    row = {"configuration": {"X": 1}, "times": {}, "invalidity": "correct", "correctness": 1} | result
    return json.dumps({"schema_version": "1.0.0", "metadata": metadata or {}, "results": [row]})


@pytest.mark.parametrize(
    "content",
    [CACHE, gzip.compress(CACHE.encode(), mtime=0), "\ufeff" + CACHE.replace("\n", "\r\n"), HEADER + ENTRIES + ","],
    ids=["plain", "gzipped", "windows", "open"],
)
def test_reads_a_cache(read, content):
    series = read(content)
    assert (series.kernel, series.problem, series.device.tags.vendor) == ("scale", {"size_x": 4096}, "AMD")
    assert outcomes(series) == OUTCOMES
    assert series.measurements[0].configuration == '{"block_size_x":16,"order":"a"}'
    assert series.measurements[0].samples == (2.0, 3.0)


def test_a_cache_cut_off_anywhere_gives_its_whole_entries():
    for end in range(len(HEADER), len(CACHE)):
        (series,) = kernel_tuner.read(CACHE[:end].encode(), Path("cut.json"))
        assert outcomes(series) == OUTCOMES[: CACHE[len(HEADER) : end].count("}")]


def test_a_nameless_device_is_called_after_the_file(read):
    assert read(CACHE.replace("AMD Radeon PRO W6600", ""), "MI250X.json").device.tags.name == "MI250X"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CACHE.replace('"time": 2.5,', '"time": 2.5'), "is not whole JSON"),
        (CACHE.replace('"block_size_x": 32, ', ""), "cache.32,a: 'block_size_x' is missing"),
        (CACHE.replace('["block_size_x", "order"]', "7"), "tune_params_keys"),
        (t4_text(), r"results\[0\]: is correct, but has no time"),
        (t4_text(invalidity="odd"), r"results\[0\].invalidity"),
        (t4_text({"timeunit": "ticks"}, times={"runtimes": [1]}), "'ticks' is no unit"),
    ],
    ids=range(6),
)
def test_a_broken_file_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("content", "outcome"),
    [
        (t4_text({"timeunit": "miliseconds"}, measurements=[{"name": "time", "value": 3, "unit": ""}]), 3),
        (t4_text(measurements=[{"name": "TotalDuration", "value": 3000, "unit": "Microseconds"}]), 3),
        (t4_text({"timeunit": "Microseconds"}, times={"runtimes": [1000, 3000, 9000]}), 3),
        (
            t4_text(measurements=[{"name": "time", "value": "RuntimeFailedConfig"}], times={"runtimes": [1]}),
            None,
        ),
        (t4_text(correctness=0, times={"runtimes": [1]}), None),
    ],
    ids=range(5),
)
def test_reads_t4_times_in_milliseconds(read, content, outcome):
    assert read(content).measurements[0].time_ms == outcome


def test_ktts_quoted_numbers_are_numbers(read):
    written = {"SIZE": "32", "SHIFT": "-1", "SCALE": "0.500000", "TYPE": "float4", "MASK": "007"}
    (measurement,) = read(t4_text(configuration=written, times={"runtimes": [1]})).measurements
    assert measurement.configuration == canonical(written | {"SIZE": 32, "SHIFT": -1, "SCALE": 0.5})


def test_our_own_text_values_stay_text(read):
    quoted = replace(RUN.measurements[0], configuration=canonical({"WGS": "8", "FAST": "1.0"}))
    (measurement,) = read(t4.render(replace(RUN, measurements=[quoted]))).measurements
    assert measurement.configuration == quoted.configuration


def test_a_t4_export_has_what_the_schema_requires_of_every_outcome():
    results = json.loads(t4.render(RUN))["results"]
    assert {each["invalidity"] for each in results} == {
        *("correct", "correctness", "compile", "constraints", "runtime", "timeout")
    }
    kinds = {"configuration": dict, "times": dict, "correctness": int}
    assert all({name: type(each[name]) for name in kinds} == kinds for each in results)
    assert [quantity["value"] for each in results for quantity in each["measurements"]] == [2.0]


@pytest.mark.parametrize("module", [kernel_tuner, t4])
def test_an_export_comes_back_as_it_was(read, module):
    series = read(module.render(RUN))
    assert (series.kernel, series.precision, series.problem) == ("saxpy", "64", RUN.identity.problem)
    assert (series.device.tags, series.device.driver) == (RUN.identity.tags, "3.1")
    assert [(each.configuration, each.status, each.time_ms, each.samples) for each in series.measurements] == [
        (each.configuration, each.status, each.time_ms, each.samples) for each in RUN.measurements
    ]
