"""Ways to measure a job, inside the runner. `Workload.kind` names a module here.

Each has `measure(bench: Bench, order: Order, task: Task) -> Measurement`.
"""
