import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from farm.formats import t1
from farm.model.errors import InputError
from farm.sweep.instance import Instance

EXAMPLES = Path(__file__).parents[2] / "examples" / "t1"


@pytest.fixture
def load(tmp_path):
    """Loads an example, with these fields of its kernel, of its argument `x` and of the whole replaced."""

    def load(example, x=None, top=None, **kernel):
        document = json.loads((EXAMPLES / f"{example}.json").read_text()) | (top or {})
        document["KernelSpecification"] |= kernel
        document["KernelSpecification"]["Arguments"][1] |= x or {}
        shutil.copy(EXAMPLES / "scale.cl", tmp_path)
        (tmp_path / "input.json").write_text(json.dumps(document))
        return t1.load(tmp_path / "input.json")

    return load


def job_of(sweep, **configuration):
    plan = sweep.bundle().plan
    (job,), _ = Instance(plan, plan.problems()[0]).jobs([configuration])
    return job


def contents_of_x(sweep):
    return np.frombuffer(sweep.bundle().blobs[sweep.declaration.arguments[1].blob], np.float32)


@pytest.mark.parametrize(("unit", "size"), [("OpenCL", 16384), ("CUDA", 16384 * 32)])
def test_ktts_global_size_counts_items_or_groups(load, unit, size):
    (launch,) = job_of(load("ktt", GlobalSizeType=unit), group_size=32, tile_size=4).launches
    assert (launch.global_size, launch.local_size) == ((size, 1, 1), (32, 1, 1))


@pytest.mark.parametrize(("divisors", "groups"), [(["block_size_x", "tile_size"], 261), ([], 782)])
def test_kernel_tuners_grid_covers_the_problem(load, divisors, groups):
    job = job_of(load("kernel_tuner", GridDivX=divisors), block_size_x=64, tile_size=3)
    assert job.launches[0].global_size == (groups * 64, 1, 1)
    assert (job.defines["grid_size_x"], job.defines["block_size_y"]) == (groups, 1)


def test_a_problem_size_with_an_exponent_is_a_whole_number(load):
    job = job_of(load("kernel_tuner", ProblemSize=[5e4]), block_size_x=64, tile_size=3)
    assert repr(job.defines["grid_size_x"]) == "261"


def test_a_size_may_use_the_problem_and_a_parameters_extremes(load):
    sweep = load("kernel_tuner", x={"Size": "ProblemSize[0] + max(tile_size) - 1", "Type": "float4"})
    assert sweep.declaration.arguments[1].shape == [50002 * 4]


def test_the_problem_size_cannot_outgrow_the_buffers(load):
    with pytest.raises(InputError, match="fit this size only"):
        load("kernel_tuner").narrowed({"size_x": [100_000]}).bundle()


def test_a_reference_argument_is_the_expected_output(load):
    sweep = load("ktt")
    verify = sweep.declaration.verify
    assert (sweep.declaration.outputs, verify.atol, verify.rtol) == (["y"], 0.001, 0)
    assert sweep.bundle().blobs[verify.expected["y"]] == (3 * contents_of_x(sweep)).tobytes()


def test_ktts_random_values_go_up_to_the_fill_value(load):
    values = contents_of_x(load("ktt", x={"FillType": "Random", "FillValue": 40}))
    assert 0 <= values.min() < 1 < 39 < values.max() <= 40


def test_contents_may_come_from_a_raw_file(load, tmp_path):
    (values := np.arange(65536, dtype=np.float32)).tofile(tmp_path / "x.bin")
    assert np.array_equal(contents_of_x(load("ktt", x={"FillType": "BinaryRaw", "DataSource": "x.bin"})), values)


def test_the_tightest_budget_holds(load):
    budgets = [("ConfigurationCount", 3), ("ConfigurationFraction", 0.5), ("TuningDuration", 60)]
    declared = load("ktt", top={"Budget": [{"Type": t, "BudgetValue": v} for t, v in budgets]}).declaration
    assert (declared.budget, declared.seconds) == (2, 60)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"Language": "CUDA", "LocalSize": None}, "Language is CUDA"),
        ({"KernelFile": "gone.cl"}, "cannot read .*gone.cl"),
        ({"LocalSize": {"Y": "1"}}, "KernelSpecification.LocalSize.X"),
        ({"LocalSize": {"X": "group_sise"}}, "LocalSize: .* did you mean 'group_size'"),
        ({"GlobalSize": None}, "needs a GlobalSize or a ProblemSize"),
        ({"x": {"Type": "custom"}}, "argument 'x': .* 'custom'"),
        ({"x": {"FillType": "Script"}}, r"Arguments\[1\].FillType"),
        ({"x": {"Size": "ProblemSize[0]"}}, "which ProblemSize lacks"),
        ({"x": {"Size": "64 * tile_size"}}, r"write max\(tile_size\)"),
        ({"x": {"Size": 2**40}}, "takes at most"),
        ({"x": {"DataSource": "open('file')"}}, "DataSource: .* calls something other than"),
        ({"x": {"FillType": "BinaryRaw", "DataSource": "scale.cl"}}, "262,144 bytes"),
        ({"ReferenceArguments": [{"TargetName": "n"}]}, "must name a Vector"),
    ],
)
def test_a_faulty_file_is_refused(load, changes, message):
    with pytest.raises(InputError, match=f"input.json: .*{message}"):
        load("ktt", **changes)
