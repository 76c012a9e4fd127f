from benchmarks import chaos


def test_each_job_has_one_right_measurement_after_one_fault_of_every_kind(tmp_path):
    counts = chaos.run(tmp_path, faults=11, seed=1, lease=2)
    assert counts["jobs, each measured once and right"] >= 2 * chaos.JOBS
