import numpy as np
import pytest

from farm.model import arrays
from farm.model.job import Argument
from farm.sweep.declaration import TYPES
from workers.comparison import Expectation


def objection(expected, actual, dtype="float32", rtol=None, atol=None):
    return Expectation(np.array(expected, dtype), rtol, atol).objection(np.array(actual, dtype))


def filled(fill, dtype, name="x", count=70_000):
    return arrays.contents(Argument(name=name, type=dtype, role="buffer", shape=(count,), fill=fill), {}.get)


@pytest.mark.parametrize(
    ("dtype", "rtol"), [("float16", 1e-2), ("float32", 1e-4), ("float64", 1e-9), ("complex64", 1e-4)]
)
def test_default_tolerances(dtype, rtol):
    # The mean magnitude is 2, so atol is twice rtol.
    assert not objection([4, 0], [4 + 5.5 * rtol, 1.9 * rtol], dtype)
    assert objection([4, 0], [4 + 6.5 * rtol, 0], dtype)
    assert objection([4, 0], [4, 2.1 * rtol], dtype)


def test_given_tolerances():
    assert not objection([100, 0], [109, 0.5], rtol=0.1, atol=0.5)
    assert objection([100, 0], [100, 1e-30], rtol=0.1, atol=0)
    assert objection([1], [1 + 2e-7], rtol=0, atol=0)


def test_small_values_are_not_lost_in_the_tolerance():
    assert objection([1e-20, 2e-20], [0, 0])


def test_integers_match_exactly():
    assert objection([2**62], [2**62 + 1], "int64", rtol=0.5, atol=5)
    assert not objection([2**62], [2**62], "int64")


@pytest.mark.parametrize("expected", [1, np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("actual", [1, np.nan, np.inf, -np.inf])
def test_nan_and_infinity_match_only_themselves(expected, actual):
    assert bool(objection([expected, 1], [actual, 1])) == (repr(expected) != repr(actual))


def test_an_expected_infinity_does_not_widen_the_tolerance():
    assert objection([np.inf, 1], [np.inf, 2])


@pytest.mark.parametrize(("dtype", "value"), [*((dtype, 1) for dtype in TYPES), ("float32", np.nan)])
def test_an_unwritten_output_is_never_right(dtype, value):
    assert "never written" in objection([value] * 3, filled(None, dtype, count=3), dtype)


def test_what_a_reference_kernel_leaves_unwritten_may_stay_so():
    assert not objection(filled(None, "float32"), filled(None, "float32"))


def test_the_objection_names_the_first_wrong_element():
    assert objection([1, 2, 3], [1, 0.1, 0]) == "2 of 3 elements are wrong; the first is [1] = 0.1, not 2.0"


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64"])
def test_random_fills_are_uniform_and_seeded_by_the_name(dtype):
    values = filled("random", dtype)
    top = 1 if "float" in dtype else 100
    assert 0 <= values.min() < 0.01 * top < 0.98 * top < values.max() < top
    assert values.mean(dtype=float) == pytest.approx(top / 2, rel=0.03)
    assert np.array_equal(values, filled("random", dtype))
    assert not np.array_equal(values, filled("random", dtype, name="y"))


def test_random_fills_never_change_as_workers_and_stores_outlive_releases():
    assert filled("random", "float32")[0] == np.float32(0.08458966)
