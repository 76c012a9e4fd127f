import numpy as np
import pytest

from farm.model.bare import Flaw
from farm.model.errors import InputError
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest
from farm.sweep.instance import Instance
from workers.payloads import find_flaw, payloads

KERNEL = "kernel void k(global int *a) { a[get_global_id(0)]++; }"


def sweeps(folder, files, **values):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return find_sweeps([f"kernels:{folder}"], SuiteRequest(values=values))


def first_job(sweep):
    plan = sweep.bundle().plan
    instance = Instance(plan, plan.problems()[0])
    (job,), _ = instance.jobs([{"WGS": plan.declaration.parameters["WGS"][0]}])
    return instance.workload, job


def test_names(tmp_path):
    files = ["a.cl", "deep/b.cl", *(f"benchmarks/sgemm/src/opencl_{each}/x.cl" for each in ("ati", "base"))]
    assert [each.name for each in sweeps(tmp_path / "my-set", dict.fromkeys(files, KERNEL))] == [
        "my_set-a-k",
        "parboil-0.2-sgemm-k@opencl_ati.x",
        "parboil-0.2-sgemm-k",
        "my_set-deep-b-k",
    ]


def test_what_cannot_run_is_named_and_the_rest_go_on(tmp_path, caplog):
    files = {
        "a.cl": "kernel oops",
        "b.cl": '#include "gone.h"',
        "c.cl": "kernel void i(image2d_t x) {}" + KERNEL,
    }
    assert len(sweeps(tmp_path, files)) == 1
    assert all(word in caplog.text for word in ("a.cl", "gone.h", "image2d_t"))


def test_a_folder_with_nothing_to_run(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.cl files"):
        sweeps(tmp_path, {})
    with pytest.raises(InputError, match="--set size"):
        sweeps(tmp_path, {"a.cl": KERNEL}, size=["big"])


def test_compile_flags(tmp_path):
    files = {
        "compile_flags.txt": "-DT=int\n-I lib\n",
        "lib/k.h": KERNEL.replace("int", "T"),
        "a.cl": '#include "k.h"',
    }
    assert first_job(*sweeps(tmp_path, files))[1].options == ("-DT=int",)


def test_inputs_follow_the_signature(tmp_path):
    source = """typedef struct { float x; uchar key; } S;
        kernel void k(global S *s, local float4 *l, uint n, char small, float2 v) { get_global_id(1); }"""
    workload, job = first_job(*sweeps(tmp_path, {"a.cl": source}, size=[65536], WGS=[64]))
    assert (job.launches[0].global_size, job.launches[0].local_size) == ((256, 256), (16, 4))
    assert job.arguments[0].nbytes == 2 * 64 * 16
    a, b = payloads(workload)
    assert (a["s"].nbytes, a["s"]["f1"].max(), a["n"]["f0"], a["small"]["f0"]) == (8 * 65536, 99, 256, 127)
    assert a["v"].nbytes == 8 and a["v"] != b["v"]


def test_clsmith_has_its_own_launch_and_inputs(tmp_path):
    source = """// --atomics 5 ---fake_divergence -g 6,4,1 -l 3,1,1
        kernel void entry(global ulong *result, global uint *g_atomic_input, global int *sequence_input) {}"""
    workload, job = first_job(*sweeps(tmp_path, {"a.cl": source}, size=[1024]))
    assert (job.launches[0].global_size, job.launches[0].local_size) == ((6, 4, 1), (3, 1, 1))
    (inputs,) = payloads(workload)
    assert [each["value"].tolist() for each in inputs.values()] == [[0] * 24, [0] * 40, list(range(10, 16))]


@pytest.mark.parametrize(
    ("first", "again", "flaw"),
    [
        (([2, 2], [6, 4]), None, None),
        (([np.nan, 9], [np.nan, 8]), None, None),
        (([2, 2], [6, 4]), ([2, 2], [7, 4]), Flaw.NON_DETERMINISTIC),
        (([1, 2], [3, 4]), None, Flaw.NO_OUTPUT),
        (([7, 2], [7, 4]), None, Flaw.INPUT_INSENSITIVE),
        (([3, 2], [3, 4]), None, Flaw.INPUT_INSENSITIVE),
    ],
)
def test_flaws(first, again, flaw):
    def runs(pair):
        return [{"a": np.array(each).astype([("f0", "f4")])} for each in pair]

    assert find_flaw(runs(([1, 2], [3, 4])), runs(first), runs(again or first)) == flaw
