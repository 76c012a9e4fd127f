"""A generated kernel reaches a GPU only in the jobs that have passed on the CPU. PoCL poses as the GPU."""

import pytest

from farm.model.synthetic import SYNTHETIC_MARK
from tests.support.fleets import Fleet
from tests.support.habits import habits

# Its private array is overrun from a size of 512, and its local one from work-groups of 64. No guard zone sees either,
# and the floats hide the indices from the analysis that fits the arguments.
KERNEL = """
kernel void A(global const int* a, global int* b) {
  local int tile[32];
  int own[2] = {1, 2}, i = get_global_id(0), l = (int)fabs((float)get_local_id(0));
  tile[l] = a[i];
  b[i] = tile[l] + own[(int)fabs(get_global_size(0) / 256.0f)];
}
"""
SETS = ("--set", "size=256,512", "--set", "WGS=32,64")


def write(fleet, **texts):
    (fleet.folder / "made").mkdir()
    for name, text in texts.items():
        (fleet.folder / "made" / f"{name}.cl").write_text(f"{SYNTHETIC_MARK}\n{text}")


def outcomes(fleet, kernel):
    rows = fleet.ask("results", "--kernel", kernel)
    return {(row["problem"]["size"], row["parameters"]["WGS"]): (row["status"], row["message"]) for row in rows}


def check_only_the_safe_job_ran(fleet):
    refused = ("unsupported", "not launched, as it failed its check on the CPU: it reads or writes out of bounds")
    assert outcomes(fleet, "made-tiled-A") == {
        (256, 32): ("ok", ""),
        **dict.fromkeys([(256, 64), (512, 32), (512, 64)], refused),
    }


def test_tune_launches_only_what_passed_at_that_size_and_work_group_size(tmp_path):
    with Fleet(tmp_path) as fleet:
        write(fleet, tiled=KERNEL, macro="#define ONE 1\nkernel void A(global int* a) { a[get_global_id(0)] += ONE; }")
        said = fleet.run("tune", "kernels:made", *SETS, env=habits(gpu="uuid")).stderr

        check_only_the_safe_job_ran(fleet)
        assert "macro.cl is a generated kernel that cannot be checked" in said
        assert {(status, text[:12]) for status, text in outcomes(fleet, "made-macro-A").values()} == {
            ("unsupported", "not launched")
        }


def test_an_integer_division_by_zero_keeps_a_kernel_off_the_gpu(tmp_path):
    with Fleet(tmp_path) as fleet:
        write(fleet, ratio="kernel void A(global int* a) { int i = get_global_id(0); a[i] += 1 / a[i]; }")
        fleet.run("tune", "kernels:made", "--set", "size=4096", "--set", "WGS=32", env=habits(gpu="uuid"), status=1)
        ((status, message),) = outcomes(fleet, "made-ratio-A").values()
        assert status == "unsupported" and message.endswith("it divides an integer by zero")


@pytest.mark.exhaustive
def test_a_worker_of_a_farm_keeps_the_same_gate(tmp_path, redis_server):
    with Fleet(tmp_path) as fleet:
        write(fleet, tiled=KERNEL)
        fleet.env["FARM_BROKER"] = redis_server.url
        fleet.serve()
        fleet.worker(env=habits(gpu="uuid"))
        fleet.run("submit", "--wait", "kernels:made", *SETS, status=None)
        check_only_the_safe_job_ran(fleet)


@pytest.mark.exhaustive
def test_a_kernel_that_never_ends_is_stopped_on_the_cpu(tmp_path):
    with Fleet(tmp_path) as fleet:
        write(fleet, endless="kernel void A(volatile global int* a) { while (a[0] < 1000) a[1]++; }")
        sets = ("--set", "size=64", "--set", "WGS=32", "--set", "timeout=0.5")
        fleet.run("tune", "kernels:made", *sets, env=habits(gpu="uuid"), status=1)
        ((status, message),) = outcomes(fleet, "made-endless-A").values()
        assert (status, message.partition(": ")[2]) == ("unsupported", "a launch took longer than 0.5 s")
