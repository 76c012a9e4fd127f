"""Several sweeps on one farm, and devices that join it late."""

from collections import Counter

from farm.model.settings import Settings
from tests.support.servers import until


def test_a_small_sweep_overtakes_a_huge_one_which_only_a_higher_priority_holds_up(scene):
    scene.launch()
    huge = scene.submit("huge", jobs=5000, ms=20)
    until(lambda: scene.status(huge)["done"])
    scene.check(scene.submit("small", jobs=4), jobs=4)
    assert scene.status(huge)["state"] == "running"

    humble = scene.submit("humble", Settings(priority=-1), jobs=1)
    until(lambda: scene.status(humble)["state"] == "running")
    before = scene.status(huge)["done"]
    until(lambda: scene.status(huge)["done"] > before + 24)
    assert scene.status(humble)["done"] == 0
    scene.run("cancel", huge)
    scene.check(humble, jobs=1)


def test_a_sweep_is_extended_to_a_later_model_and_its_chosen_failures_are_retried(scene):
    scene.launch()
    sweep = scene.submit(jobs=3, errs="JOB == 1", crashes="JOB == 2")
    scene.check(sweep, jobs=3, failures={1: "wrong", 2: "crashed"})

    scene.run("retry", sweep, "--status", "wrong")
    scene.finish(sweep)
    assert Counter(each["parameters"]["JOB"] for each in scene.searches(sweep)) == {0: 1, 1: 2, 2: 1}

    scene.start("worker", env={"POCL_DEVICES": "basic"})
    until(lambda: len(scene.cards()) == 2)
    scene.run("extend", sweep)
    scene.finish(sweep)
    assert sorted(Counter(each["device"]["name"] for each in scene.searches(sweep)).values()) == [3, 4]
