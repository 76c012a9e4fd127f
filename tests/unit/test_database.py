import json
from importlib import resources
from types import SimpleNamespace

import jsonschema
import numpy as np
import pytest

from farm.aggregate.records import order, records
from farm.database.file import dumps, load
from farm.database.lookup import lookup
from farm.database.record import Record
from farm.model.device import TAG_NAMES, Tags
from farm.model.errors import InputError
from tests.unit.frames import Frames

LONG = "A very long name that goes on past the fifty bytes"
HOSTILE = 'a"b\\ */ ??/ %s\n\xe9 1'


def tags(place):
    return dict(zip(TAG_NAMES, place.split("/", 3), strict=True))


def record(number, place="default/default/default/default", kernel="k", precision="32", **problem):
    device = Tags(**tags(place))
    parameters = {"ID": number, "T": "unsigned int", "ON": True}
    return Record(
        kernel=kernel,
        precision=precision,
        problem=problem,
        device=device,
        parameters=parameters,
        origin="farm",
    )


RECORDS = sorted(
    [
        record(1, "GPU/NVIDIA/SM9.0/H100", n=100, layout="row"),
        record(2, "GPU/NVIDIA/SM9.0/H100", n=10000, layout="row"),
        record(3, "GPU/NVIDIA/SM9.0/default", n=500, layout="row"),
        record(4, "GPU/NVIDIA/default/Old"),
        record(5, "GPU/NVIDIA/default/default", n=0, layout="column"),
        record(6),
        record(7, precision="any"),
        record(8, f"CPU/Intel/default/{LONG} one"),
        record(9, f"CPU/Intel/default/{LONG} two"),
        record(10, f"CPU/Intel/default/{HOSTILE}"),
        record(11, "GPU/AMD/Vega/"),
        record(12, "GPU/AMD/Vega/Radeon", kernel="lonely"),
    ],
    key=order,
)


@pytest.fixture
def file(tmp_path):
    (tmp_path / "db.json").write_text(dumps(RECORDS))
    return tmp_path / "db.json"


CASES = [
    ("GPU/NVIDIA/SM9.0/H100", {}, 2, "device"),
    ("GPU/NVIDIA/SM9.0/H100", {"n": 999}, 1, "device"),
    ("GPU/NVIDIA/SM9.0/H100", {"n": 1001}, 2, "device"),
    ("GPU/NVIDIA/SM9.0/H100", {"n": 500}, 1, "device"),
    ("GPU/NVIDIA/SM9.0/H100", {"n": 0}, 1, "device"),
    ("GPU/NVIDIA/SM9.0/H100", {"n": 100, "layout": "column"}, 5, "vendor"),
    ("gpu/NVIDIA Corporation/sm9.0/H100  ", {}, 2, "device"),
    ("GPU/NVIDIA/SM9.0/H200", {}, 3, "architecture"),
    ("GPU/NVIDIA/SM9.0/Old", {}, 3, "architecture"),
    ("GPU/NVIDIA/SM1.0/Old", {}, 4, "device"),
    ("GPU/NVIDIA//New", {}, 5, "vendor"),
    ("CPU/NVIDIA/SM9.0/H100", {}, 6, "default"),
    (f"CPU/GenuineIntel//pthread-{LONG} two", {}, 9, "device"),
    (f"CPU/Intel//{LONG} three", {}, 8, "device"),
    (f"CPU/Intel//{HOSTILE}", {}, 10, "device"),
    ("GPU/AMD/Vega/", {}, 11, "device"),
    ("///", {}, 6, "default"),
]


@pytest.mark.parametrize(("place", "problem", "number", "level"), CASES)
def test_the_order_of_fallback(file, place, problem, number, level):
    found = lookup(file, "k", tags(place), problem=problem)
    assert (found.parameters["ID"], found.level) == (number, level)


def test_any_precision_comes_last(file):
    assert lookup(file, "k", tags("GPU/NVIDIA/SM9.0/H100"), precision=64).parameters["ID"] == 7


def test_a_pyopencl_device_and_numpy_sizes(file):
    device = SimpleNamespace(
        type=4,
        vendor="NVIDIA Corporation",
        name="H100",
        extensions="cl_nv_device_attribute_query",
        compute_capability_major_nv=9,
        compute_capability_minor_nv=0,
        opencl_c_version="OpenCL C 1.2",
    )
    assert lookup(file, "k", device, problem={"n": np.int64(128)}).parameters["ID"] == 1


def test_an_overlay_is_searched_first_and_may_lack_the_kernel(file, tmp_path):
    overlay = tmp_path / "overlay.json"
    overlay.write_text(dumps([record(99)]))
    assert lookup(file, "k", tags("GPU/NVIDIA/SM9.0/H100"), overlays=[overlay]).parameters["ID"] == 99
    assert lookup(file, "lonely", tags("GPU/AMD/Vega/Radeon"), overlays=[overlay]).parameters["ID"] == 12


def test_the_cache_shows_neither_a_callers_change_nor_an_old_file(file):
    lookup(file, "k", {}).parameters["ID"] = 0
    assert lookup(file, "k", {}).parameters["ID"] == 6
    file.write_text(dumps([record(99)]))
    assert lookup(file, "k", {}).parameters["ID"] == 99


@pytest.mark.parametrize(
    ("kernel", "options", "error", "message"),
    [
        ("lonly", {}, LookupError, "did you mean 'lonely'"),
        ("lonely", {"precision": "16"}, LookupError, "it has 32"),
        ("lonely", {}, LookupError, "no default"),
        ("k", {"problem": {"N": 1}}, InputError, "did you mean 'n'"),
        ("k", {"problem": {"n": float("nan")}}, InputError, "must be a number"),
    ],
)
def test_no_match_says_why(file, kernel, options, error, message):
    with pytest.raises(error, match=message):
        lookup(file, kernel, {}, **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 2', "has version 2"),
        ("tunefarm-database", "other", "is not a tunefarm database"),
        ('"ID": 6', '"ID": [6]', r"records\[\d+\].parameters.ID must be"),
        ('"vendor"', '"maker"', r"records\[0\].device.vendor is missing"),
        ("]\n}", "", "is not JSON"),
    ],
)
def test_a_bad_file_is_named_with_its_field(file, old, new, message):
    file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"db.json.*{message}"):
        lookup(file, "k", {})


def test_the_file_fits_its_schema_and_reads_back(tmp_path):
    frames = Frames()
    frames.series({1: 1, 2: 2}, entry="Saxpy", name=HOSTILE)
    built = records(*frames)
    schema = json.loads(resources.files("farm.database").joinpath("schema.json").read_text())
    jsonschema.validate(json.loads(dumps(built)), schema)
    (tmp_path / "db.json").write_text(dumps(built), encoding="utf-8-sig", newline="\r\n")
    assert load(tmp_path / "db.json") == built
