"""Subjects a farm of real processes to seeded random faults, and checks that each job has one right measurement.

python -m benchmarks.chaos --faults 200 --seed 1
"""

import argparse
import contextlib
import os
import random
import resource
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from farm.broker.connection import Broker
from tests.support.processes import children, is_alive
from tests.support.scene import Scene
from tests.support.servers import Postgres, Redis, until

JOBS = 60
FAILURES = {7: "wrong", 31: "wrong", 44: "crashed"}

Process = subprocess.Popen[bytes]


class Chaos:
    """Two workers and two coordinators. Whatever dies is started again, as a service manager would."""

    def __init__(self, scene: Scene, redis: Redis, postgres: Postgres | None, seed: int) -> None:
        self.sweeps: list[int] = []
        self.offspring: set[int] = set()
        self._scene, self._redis, self._postgres = scene, redis, postgres
        self._random = random.Random(seed)
        self._workers: list[Process] = [scene.start("worker") for _ in range(2)]
        self._coordinators: list[Process] = [scene.start("serve") for _ in range(2)]
        self._faults: dict[str, Callable[[], object]] = {
            "kill -9 a worker": lambda: self._replace(self._workers, signal.SIGKILL),
            "SIGTERM a worker": lambda: self._replace(self._workers, signal.SIGTERM),
            "freeze a worker": lambda: self._freeze(self._workers),
            "kill -9 a runner": lambda: self._kill_child("runner"),
            "kill -9 a builder": lambda: self._kill_child("builder"),
            "kill -9 a coordinator": lambda: self._replace(self._coordinators, signal.SIGKILL),
            "SIGTERM a coordinator": lambda: self._replace(self._coordinators, signal.SIGTERM),
            "freeze a coordinator": lambda: self._freeze(self._coordinators),
            "wipe Redis": lambda: Broker(redis.url).redis.flushall(),
            "Redis away": lambda: self._take_away(redis),
            "PostgreSQL away" if postgres else "full disk": self._lose_the_store,
        }

    def run(self, count: int) -> Counter[str]:
        """Half of the faults wait until the farm is seen measuring; the others overlap its recovery."""
        names = list(self._faults)
        # Dealt from shuffled decks, so that a short run has no fault twice.
        chosen = [name for _ in range(count // len(names) + 1) for name in self._random.sample(names, len(names))]
        for number, name in enumerate(chosen[:count]):
            if number % 2 == 0:
                before = self._progress()
                until(lambda before=before: self._progress() > before, 200, "a measurement")
            self._pause(0, 0.5)
            self._revive()
            self.offspring.update(pid for worker in self._workers for pid in children(worker))
            print(f"fault {number + 1}: {name}", file=sys.stderr)
            self._faults[name]()
        until(lambda: self._revive() or all(map(self._scene.is_over, self.sweeps)), 300, "the end of the sweeps")
        return Counter(chosen[:count])

    def _progress(self) -> int:
        """How many measurements are stored. It also sees to it that there is work."""
        self._revive()
        if all(map(self._scene.is_over, self.sweeps[-2:-1])):
            self._submit()
        return self._scene.stored()

    def _revive(self) -> None:
        """One that starts while a server is away gives up with an error. None may end by itself once it is running."""
        for processes in (self._workers, self._coordinators):
            for place, process in enumerate(processes):
                if process.poll() is not None:
                    said = process.log.read_text()
                    assert said.startswith("error: the") and "cannot be used" in said, said
                    processes[place] = self._scene.start(process.args[-1])

    def _submit(self) -> None:
        name = f"sweep{len(self.sweeps)}"
        cues = {"ms": "5 + JOB % 20", "errs": "JOB in [7, 31]", "crashes": "JOB == 44"}
        self.sweeps.append(self._scene.submit(name, jobs=JOBS, **cues))

    def _pause(self, least: float, most: float) -> None:
        self._scene.outlast(leases=self._random.uniform(least, most))

    def _replace(self, processes: list[Process], number: int) -> None:
        victim = processes.pop(self._random.randrange(len(processes)))
        victim.send_signal(number)
        victim.wait(60)
        processes.append(self._scene.start(victim.args[-1]))

    def _freeze(self, processes: Sequence[Process]) -> None:
        victim = self._random.choice(processes)
        victim.send_signal(signal.SIGSTOP)
        self._pause(0.3, 2)
        victim.send_signal(signal.SIGCONT)

    def _kill_child(self, module: str) -> None:
        for pid in children(self._random.choice(self._workers), module):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def _take_away(self, server: Redis | Postgres) -> None:
        server.stop()
        self._pause(0, 2)
        server.start()

    def _lose_the_store(self) -> None:
        if self._postgres:
            self._take_away(self._postgres)
            return
        for size in (4000, resource.RLIM_INFINITY):
            for coordinator in self._coordinators:
                resource.prlimit(coordinator.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))
            self._pause(0, 1)


def run(folder: Path, *, faults: int, seed: int, lease: float, postgresql: bool = False) -> dict[str, int]:
    """Raises `AssertionError` unless every job has exactly one measurement, of the right status."""
    with (
        Redis(folder / "redis") as redis,
        Postgres() if postgresql else contextlib.nullcontext() as postgres,
        Scene(folder, redis.url, postgres and postgres.new_database(), lease) as scene,
    ):
        chaos = Chaos(scene, redis, postgres, seed)
        counts = chaos.run(faults)
        for sweep in chaos.sweeps:
            scene.check(sweep, JOBS, FAILURES)
        logs = "".join(process.log.read_text() for process in scene.processes)
        assert "Traceback" not in logs
    until(lambda: not any(map(is_alive, chaos.offspring)), what="every child to be gone")
    jobs = JOBS * len(chaos.sweeps)
    return {**counts, "batches lost and sent again": logs.count("was lost"), "jobs, each measured once and right": jobs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lease", type=float, default=3, help="seconds; faults and their gaps scale with it")
    parser.add_argument("--postgresql", action="store_true", help="instead of SQLite")
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for name, count in run(Path(folder), **vars(parser.parse_args())).items():
            print(f"{count:6} {name}")
    print(f"{time.monotonic() - began:6.0f} seconds")


if __name__ == "__main__":
    main()
