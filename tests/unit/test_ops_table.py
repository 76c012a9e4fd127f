import numpy as np
import pytest

from farm.model.errors import InputError
from farm.suites.ops import inputs
from farm.suites.ops.operation import Kind, Variant
from farm.suites.ops.selection import DEFAULT_SET, variants
from farm.suites.ops.table import OPERATIONS
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest


def chosen(selector, precision=None, **values):
    found = variants(selector, SuiteRequest(precision=precision, values=values))
    return [f"{each.operation.name} {each.dtype} {each.layout}" for each in found]


def test_layouts_follow_from_kind_and_arity():
    assert len(OPERATIONS["add"].layouts) == 18
    assert OPERATIONS["negative"].layouts == ["CC", "CS", "CK", "SC", "SS", "SK"]
    assert OPERATIONS["random"].layouts == ["CKK", "SKK"]
    assert OPERATIONS["add_reduce"].layouts == ["CCK", "CSK", "SCK", "SSK"]


def test_scans_are_derived_and_their_reductions_stay():
    scans = [name for name, each in OPERATIONS.items() if each.kind is Kind.SCAN]
    assert scans == ["add_accumulate", "multiply_accumulate"]
    for scan in scans:
        reduction = OPERATIONS[scan.replace("accumulate", "reduce")]
        assert (OPERATIONS[scan].layouts, OPERATIONS[scan].dtypes) == (reduction.layouts, reduction.dtypes)


def test_defaults_are_contiguous_and_32_bits():
    assert chosen("Add, left_shift,add") == ["add float32 CCC", "left_shift int32 CCC"]
    assert [each.split()[0] for each in chosen("")] == list(DEFAULT_SET)


def test_a_precision_picks_the_type():
    assert chosen("add,invert", "64") == ["add float64 CCC", "invert int64 CC"]


def test_types_and_layouts_go_to_the_operations_that_have_them(caplog):
    found = chosen("add,sqrt,m*_accumulate", dtype=["INT8"], layout=["ccs", "SCK"])
    assert found == ["add int8 CCS", "add int8 SCK", "multiply_accumulate int8 SCK"]
    assert "for sqrt" in caplog.text
    assert len(chosen("negative", dtype=["all"], layout=["all"])) == 60


@pytest.mark.parametrize(
    ("selector", "values", "message"),
    [
        ("ad", {}, "did you mean 'add'"),
        ("sqrt", {"dtype": ["int32"]}, "--set dtype=int32: these operations take float32, float64 or all"),
        ("add_reduce", {"layout": ["CCC"]}, "take CCK, CSK, SCK, SSK"),
        ("sqrt,left_shift", {"dtype": ["int32"], "layout": ["CC"]}, "for sqrt, left_shift"),
        ("add", {"n": [0]}, "--set n=0: ops takes a whole number from 1 up"),
        ("add", {"n": [1.5]}, "whole number"),
        ("add", {"VW": [3]}, "one of 1, 2, 4, 8, 16"),
        ("add_reduce", {"axis": [2]}, "one of 0, 1"),
        ("add", {"n": [2**40]}, "the limit is 16 GiB"),
    ],
)
def test_bad_choices_are_refused(selector, values, message):
    with pytest.raises(InputError, match=message):
        find_sweeps([f"ops:{selector}"], SuiteRequest(values=values))[0].bundle()


@pytest.mark.parametrize("name", ["add_reduce", "multiply_reduce"])
def test_float_lines_give_one_result_in_any_order(name):
    operation = OPERATIONS[name]
    variant = Variant(operation=operation, dtype="float32", layout="CCK")
    line = inputs.array(variant, "a", {"n": 2**20, "m": 1, "axis": 0})
    exact = operation.function.reduce(line.astype(np.float64))
    shuffled = np.random.default_rng(0).permutation(line)
    assert operation.function.accumulate(shuffled)[-1] == exact != 0


def test_every_reduction_has_inputs_in_every_type():
    for operation in (each for each in OPERATIONS.values() if each.kind is Kind.REDUCTION):
        for dtype in operation.dtypes:
            variant = Variant(operation=operation, dtype=dtype, layout="CSK")
            buffer = inputs.array(variant, "a", {"n": 9, "m": 16, "axis": 1, "stride": 2})
            results = operation.function.reduce(buffer[::2].reshape(16, 9), axis=1)
            assert (buffer.dtype, buffer.size) == (dtype, 288)
            assert len(np.unique(results)) > 1, (operation.name, dtype)
