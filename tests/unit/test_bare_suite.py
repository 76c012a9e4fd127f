import numpy as np
import pytest

from farm.analysis.features import file_features
from farm.api.label_candidates import Candidate
from farm.model.errors import InputError
from farm.model.measurement import Cause
from farm.model.synthetic import SYNTHETIC_MARK
from farm.suites.registry import find_sweeps
from farm.suites.request import SuiteRequest
from farm.sweep.instance import Instance
from workers.payloads import differ, find_flaw, payloads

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
        "c.cl": "kernel void i(image2d_t x) {} kernel void flat() { get_global_id(1); }" + KERNEL,
    }
    assert len(sweeps(tmp_path, files, size=[64])) == 1
    assert all(word in caplog.text for word in ("a.cl:1:", "gone.h", "image2d_t", "-c-flat"))


def test_a_folder_with_nothing_to_run(tmp_path):
    with pytest.raises(InputError, match=r"holds no \.cl files"):
        sweeps(tmp_path, {})


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"size": ["big"]}, "--set size: must be whole"),
        ({"size": [1024, 1000]}, "1000 is not a multiple of any work-group size"),
        ({"timeout": [1, 2]}, "--set timeout: must be one number"),
    ],
)
def test_bad_values(tmp_path, values, message):
    with pytest.raises(InputError, match=message):
        sweeps(tmp_path, {"a.cl": KERNEL}, **values)


def test_values(tmp_path):
    workload, _ = first_job(*sweeps(tmp_path, {"a.cl": KERNEL}, size=[1e6], timeout=[30]))
    assert (workload.problem, workload.timeout) == ({"size": 10**6}, 30)


def test_compile_flags(tmp_path):
    files = {
        "compile_flags.txt": "\ufeff-D T=int\r\n-std=c++20\n-I lib\n",
        "near/compile_flags.txt": "-DT=uint -I../lib",
        "near/deep/b.cl": '#include "k.h"',
        "lib/k.h": KERNEL.replace("int", "T"),
        "a.cl": '#include "k.h"',
    }
    assert [first_job(each)[1].options for each in sweeps(tmp_path, files)] == [("-DT=int",), ("-DT=uint",)]
    assert [row["mem"] for row in file_features([tmp_path])] == [1, 1]


@pytest.mark.parametrize("named", ["", "program", "program/kernel", "program/kernel/k.cl"])
def test_includes_are_sought_in_the_programs_folder(tmp_path, named):
    sweeps(tmp_path, {"program/main.h": KERNEL, "program/kernel/k.cl": '#include "./main.h"'})
    assert len(find_sweeps([f"kernels:{tmp_path / named}"], SuiteRequest())) == 1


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


def runs(*outputs):
    return [{"a": np.array(each).astype([("f0", "f4")])} for each in outputs]


@pytest.mark.parametrize(
    ("first", "flaw"),
    [
        (([2, 2], [6, 4]), None),
        (([1, 2], [3, 4]), Cause.NO_OUTPUT),
        (([7, 2], [7, 4]), Cause.INPUT_INSENSITIVE),
        (([3, 2], [3, 4]), Cause.INPUT_INSENSITIVE),
    ],
)
def test_flaws(first, flaw):
    assert find_flaw(runs([1, 2], [3, 4]), runs(*first)) == flaw


def test_repeats_are_compared_bit_by_bit():
    assert differ(runs([2, 2], [6, 4]), runs([2, 2], [7, 4]))
    assert not differ(runs([np.nan, 9]), runs([np.nan, 9]))


def test_labelling_leaves_out_the_sizes_at_which_a_generated_kernel_needs_huge_buffers(tmp_path):
    # A table of 512 MiB is within the limit only for a size of over half a million.
    kernel = "kernel void A(global float* a, global const float* b) { a[get_global_id(0)] += b[1 << 27]; }"
    found = sweeps(tmp_path, {"made.cl": f"{SYNTHETIC_MARK}\n{kernel}", "real.cl": kernel}, size=[4096, 2**20])
    assert [list(Candidate.of(each).groups) for each in found] == [[2**20], [4096, 2**20]]
