"""How jobs are spread over device models and workers."""

from collections import Counter

import pytest

from farm.model.settings import Settings
from tests.support import puppet
from tests.support.command import call
from tests.support.fleets import Fleet
from tests.support.scene import Scene
from tests.support.servers import Redis, until


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Two workers with one device model, and a third with another."""
    folder = tmp_path_factory.mktemp("scene")
    with Redis(folder / "redis") as redis, Scene(folder, redis.url, lease=10) as scene:
        scene.launch(*({"POCL_DEVICES": kind} for kind in ("pthread", "pthread", "basic")))
        yield scene


def check_two_models_have_every_job_once(rows):
    measured = Counter((row["device"]["name"], row["parameters"]["JOB"], row["status"]) for row in rows)
    names = {row["device"]["name"] for row in rows}
    assert len(names) == 2
    assert measured == Counter((name, job, "ok") for name in names for job in range(24))


def test_tune_gives_every_job_once_to_each_device_model(tmp_path):
    with Fleet(tmp_path) as fleet:
        fleet.env["POCL_DEVICES"] = "pthread basic"
        (summary,) = fleet.summaries(puppet.write_sweep(tmp_path))

        check_two_models_have_every_job_once(fleet.searches("puppet"))
        assert len(summary["best"]) == 2


def test_the_farm_gives_every_job_once_to_each_device_model(scene):
    scene.finish(sweep := scene.submit())

    check_two_models_have_every_job_once(scene.searches(sweep))


def test_workers_of_one_model_share_the_jobs(scene):
    name = Counter(card["device"]["name"] for card in scene.cards()).most_common(1)[0][0]
    gate = scene.shut_gate()
    # Whichever worker gets the first job is held up in it, so the results that do come are the other's.
    sweep = scene.submit("shared", Settings(devices=(f"name={name}",)), jobs=200, waits="JOB == 0")
    until(lambda: gate.is_reached() and scene.status(sweep)["done"], what="the other worker")
    gate.open()

    scene.check(sweep, jobs=200)
    assert len({row["card"] for row in scene.searches(sweep)}) == 2


def test_a_sweep_with_no_fitting_device_says_what_it_waits_for(scene):
    sweep = int(scene.run("submit", puppet.write_sweep(scene.folder, "waits"), "--device", "vendor=NVIDIA").stdout)
    until(lambda: scene.status(sweep)["note"], what="the note")

    said = call("status", sweep, "--db", scene.env["FARM_DB"]).stdout
    assert "waiting for a worker with a device that fits --device vendor=NVIDIA" in said
