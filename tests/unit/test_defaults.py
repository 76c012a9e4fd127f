import random

import pytest

from farm.aggregate.records import records
from farm.database.file import dumps, load
from farm.database.index import Index
from farm.database.record import GLOBAL, Cost
from farm.model.device import Tags
from farm.model.imported import ImportedEntry
from farm.model.values import canonical
from tests.unit.frames import Frames

H100 = Tags(type="GPU", vendor="NVIDIA", architecture="SM9.0", name="H100")
UNKNOWN = Tags(type="GPU", vendor="Acme", architecture="", name="Rocket")


def find(frames, kernel, device=H100, imported=()):
    return Index(records(*frames, imported)).find(kernel, "32", device, {})


def shipped(kernel, tags, **parameters):
    return ImportedEntry(origin="clblast-headers", kernel=kernel, precision="32", tags=tags, parameters=parameters)


def test_nothing_measured_and_nothing_valid():
    frames = Frames()
    assert records(*frames) == []
    frames.series({1: "wrong"}, entry="Saxpy")
    assert records(*frames) == []


def test_a_default_goes_by_relative_time_and_says_what_it_costs():
    frames = Frames()
    frames.series({1: 100, 2: 110}, name="slow")
    frames.series({1: 2, 2: 1}, name="fast")
    default = find(frames, "saxpy", UNKNOWN)
    assert (default.level, default.parameters) == ("default", {"WGS": 2})
    assert default.cost == Cost(devices=2, measured=2, mean_slowdown=1.05, worst_slowdown=1.1)


def test_a_lucky_search_time_does_not_take_the_default_from_the_winner():
    frames = Frames()
    series = frames.series({1: 1.0, 2: 0.8, 3: 0.9})
    frames.measure(series, {2: 1.2, 3: 1.1}, purpose="final", attempt=1)
    assert find(frames, "saxpy", UNKNOWN).parameters == find(frames, "saxpy").parameters == {"WGS": 3}


@pytest.mark.parametrize("kernel", ["saxpy", "Saxpy"])
def test_no_record_stands_in_at_a_size_where_it_failed(kernel, tmp_path):
    frames = Frames()
    frames.series({1: 1, 2: 2}, entry="Saxpy")
    frames.series({1: "wrong", 2: "wrong"}, entry="Saxpy", problem='{"n":4096}')
    frames.series({2: "wrong"}, entry="Saxpy", problem='{"n":8192}')
    (tmp_path / "db.json").write_text(dumps(records(*frames)))
    index = Index(load(tmp_path / "db.json"))
    for device in (H100, UNKNOWN):
        assert index.find(kernel, "32", device, {"n": 4096}) is None
        assert index.find(kernel, "32", device, {"n": 8192}).parameters == {"WGS": 1}
        assert index.find(kernel, "32", device, {}).parameters == {"WGS": 1}


def test_each_group_has_its_own_default():
    frames = Frames()
    frames.series({1: 1, 2: 1.2, 3: 1.3})
    frames.series({1: 9, 2: 1, 3: 1.1}, architecture="SM8.0", name="A100")
    frames.series({1: 9, 2: 9, 3: 1}, type="CPU", vendor="Intel", architecture="", name="Xeon")
    defaults = {
        (each.level, each.device.vendor, each.device.architecture): each.parameters["WGS"]
        for each in records(*frames)
        if each.cost
    }
    assert defaults == {
        ("architecture", "NVIDIA", "SM9.0"): 1,
        ("architecture", "NVIDIA", "SM8.0"): 2,
        ("vendor", "NVIDIA", "default"): 2,
        ("vendor", "Intel", "default"): 3,
        ("default", "default", "default"): 3,
    }


def test_a_failure_rules_a_default_out_only_in_the_groups_of_its_device():
    frames = Frames()
    frames.series({1: 1, 2: 5})
    frames.series({1: "unsupported"}, vendor="ARM", architecture="", name="Mali")
    assert find(frames, "saxpy", UNKNOWN).parameters == {"WGS": 2}
    sibling = Tags(type="GPU", vendor="NVIDIA", architecture="SM9.0", name="H200")
    assert find(frames, "saxpy", sibling).parameters == {"WGS": 1}


def test_a_search_sample_below_the_final_does_not_beat_the_winner():
    frames = Frames()
    series = frames.series({1: 1, 2: 1.1, 3: 3})
    frames.measure(series, {3: 2}, "final")
    assert find(frames, "saxpy", UNKNOWN).cost.worst_slowdown == 1


def test_scores_are_added_and_not_divided():
    frames = Frames()
    frames.series({1: 0.001, 2: 1}, clock="score", name="a")
    frames.series({1: 50, 2: 1}, clock="score", name="b")
    assert find(frames, "saxpy", UNKNOWN).parameters == {"WGS": 2}


@pytest.mark.parametrize("seed", range(10))
def test_the_global_default_agrees_with_brute_force(seed):
    rng, frames, tables = random.Random(seed), Frames(), []
    for device in range(5):
        sample = rng.sample(range(12), 7)
        tables.append({each: "wrong" if rng.random() < 0.1 else rng.uniform(1, 9) for each in sample})
        frames.series(tables[-1], name=str(device), vendor=rng.choice("AB"))

    def loss(candidate):
        ratios = [
            table[candidate] / min(time for time in table.values() if time != "wrong")
            for table in tables
            if candidate in table
        ]
        return -len(ratios), sum(ratios)

    safe = [each for each in range(12) if all(table.get(each) != "wrong" for table in tables)]
    assert find(frames, "saxpy", UNKNOWN).parameters == {"WGS": min(safe, key=loss)}


def test_kernels_with_a_common_parameter_compete_for_their_entry():
    frames = Frames()
    frames.series({1: 3, 2: 2}, kernel="one", entry="Gemm")
    frames.series({3: 1}, kernel="two", entry="Gemm")
    assert find(frames, "Gemm").parameters == find(frames, "Gemm", UNKNOWN).parameters == {"WGS": 3}
    assert find(frames, "one").parameters == {"WGS": 2}


def test_a_kernel_competes_for_an_entry_of_its_own_name():
    frames = Frames()
    frames.series({1: 1})
    frames.series({2: 2}, kernel="tiled", entry="saxpy")
    assert find(frames, "saxpy").parameters == {"WGS": 1}


def test_a_failure_under_one_rival_counts_for_the_entry():
    frames = Frames()
    frames.series({1: 1, 2: 2}, kernel="one", entry="Gemm")
    frames.series({1: "wrong", 3: 3}, kernel="two", entry="Gemm")
    assert find(frames, "Gemm").parameters == find(frames, "Gemm", UNKNOWN).parameters == {"WGS": 2}


def test_a_host_time_never_competes_with_ours():
    frames = Frames()
    frames.series({1: 5}, kernel="one", entry="Gemm")
    frames.series({2: 0.1}, kernel="two", entry="Gemm", origin="clblast-json", clock="host")
    assert find(frames, "Gemm").parameters == find(frames, "Gemm", UNKNOWN).parameters == {"WGS": 1}


def test_kernels_with_disjoint_parameters_merge():
    frames = Frames()
    frames.series({canonical({"A": 1}): 2, canonical({"A": 2}): 3}, kernel="one", entry="Dot")
    frames.series({canonical({"B": 7}): 0.5}, kernel="two", entry="Dot")
    frames.series({canonical({"A": 2}): 1}, kernel="one", entry="Dot", name="H200")
    assert (find(frames, "Dot").parameters, find(frames, "Dot").time_ms) == ({"A": 1, "B": 7}, 2.5)

    half_tuned = Tags(type="GPU", vendor="NVIDIA", architecture="SM9.0", name="H200")
    assert find(frames, "Dot", half_tuned).parameters == {"A": 2, "B": 7}
    assert find(frames, "Dot", half_tuned, [shipped("Dot", GLOBAL, A=9, B=9)]).parameters == {"A": 2, "B": 9}


def test_our_best_comes_before_an_imported_one_but_an_imported_default_before_ours():
    frames = Frames()
    frames.series({1: 1}, entry="Axpy")
    imported = [shipped("Axpy", H100, WGS=8), shipped("Axpy", GLOBAL, WGS=9)]
    assert find(frames, "Axpy", H100, imported).parameters == {"WGS": 1}
    assert find(frames, "Axpy", UNKNOWN, imported).parameters == {"WGS": 9}


def test_an_imported_default_that_failed_for_us_gives_way():
    frames = Frames()
    frames.series({1: 1, 9: "wrong"}, entry="Axpy")
    assert find(frames, "Axpy", UNKNOWN, [shipped("Axpy", GLOBAL, WGS=9)]).parameters == {"WGS": 1}
