"""What the guided search costs at a farm's pace: many proposals in flight, and many sources."""

import argparse
import time
from collections import deque

import numpy as np

from farm.cli.output import print_table
from farm.search.guided import Guided
from farm.search.strategy import Result
from farm.sweep.expression import Expression
from farm.sweep.space import Points, Space

IN_FLIGHT, BATCH, SOURCE_ROWS = 128, 8, 3000


def measure(space: Space, points: Points, device: int) -> list[Result]:
    """Made-up times: a bowl, whose bottom is a little elsewhere on each device."""
    bottom = np.random.default_rng(device).normal(0.6, 0.1, len(space.radices))
    times = 1 + ((space.digits(points) / space.radices - bottom) ** 2).sum(axis=1)
    return list(map(Result, space.configurations(points), times.tolist()))


def run(space: Space, sources: int, results: int) -> list[str]:
    random = np.random.default_rng(0)
    priors = [measure(space, space.sample(SOURCE_ROWS, random), device + 1) for device in range(sources)]
    start = time.process_time()
    strategy = Guided(space, priors=priors)
    flying = deque(strategy.ask(IN_FLIGHT))
    opening, costs = time.process_time() - start, []
    for _ in range(results // BATCH):
        done = measure(space, np.array([space.point_of(flying.popleft()) for _ in range(BATCH)]), 0)
        start = time.process_time()
        strategy.tell(done)
        flying.extend(strategy.ask(BATCH))
        costs.append(time.process_time() - start)
    return [f"{opening:.2f}", f"{1000 * sum(costs) / results:.1f}", f"{max(costs):.2f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=3000)
    results = parser.parse_args().results
    rows = []
    for parameters, values in ((11, 3), (12, 10)):
        for sources in (0, 40):
            lists = {f"P{number}": [2**power for power in range(values)] for number in range(parameters)}
            space = Space(lists, [Expression("P0 <= P1", "benchmark")])
            rows.append([f"{space.raw_size:.1e}", str(sources), *run(space, sources, results)])
    print_table(["raw points", "sources", "first batch, CPU s", "CPU ms a proposal", "longest ask, CPU s"], rows)


if __name__ == "__main__":
    main()
