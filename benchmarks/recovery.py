"""Times a farm's recovery at the default lease, and takes its servers away for a full minute.

python -m benchmarks.recovery
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.scene import Scene, says
from tests.support.servers import Postgres, Redis, until

JOBS = 300


def timed(label: str, condition: Callable[[], object]) -> None:
    began = time.monotonic()
    until(condition, what=label)
    print(f"{time.monotonic() - began:5.1f} s  {label}", flush=True)


def measure(scene: Scene, servers: dict[str, Redis | Postgres]) -> None:
    leader, victim, _ = scene.launch({}, {})
    standby = scene.start("serve")
    says(standby, "standing by")
    # Its kernel is then in the driver's cache, so that the wait for a turn is timed, and not a build.
    scene.check(scene.submit("warm", jobs=16), jobs=16)
    sweep = scene.submit(jobs=JOBS, ms=50)
    until(lambda: sum(bool(card["working_on"]) for card in scene.cards()) == 2)

    small = scene.submit("small", jobs=4)
    timed("a small sweep behind a long one has a result", lambda: scene.status(small)["done"])
    victim.kill()
    timed("a killed worker's jobs go out again", lambda: "lost with the worker" in leader.log.read_text())
    leader.kill()
    timed("a standby has taken over", lambda: "is running" in standby.log.read_text())
    for name, server in servers.items():
        before = scene.stored()
        server.stop()
        time.sleep(60)
        server.start()
        # Two batches may have been measured meanwhile.
        timed(f"new jobs are measured after a minute without {name}", lambda n=before + 16: scene.stored() > n)
    scene.check(sweep, JOBS)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Redis(Path(folder) / "redis") as redis,
        Postgres() as postgres,
        Scene(folder, redis.url, postgres.new_database(), lease=10) as scene,
    ):
        measure(scene, {"Redis": redis, "PostgreSQL": postgres})


if __name__ == "__main__":
    main()
