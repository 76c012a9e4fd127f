"""Processes that are killed, frozen or told to stop."""

import os
import signal

import pytest

from farm.coordinator.backlog import LONE_TRIES, SUSPECT_AFTER
from tests.support import puppet
from tests.support.processes import children, is_alive
from tests.support.scene import Scene, says
from tests.support.servers import until


def kill_and_see_no_orphan(process):
    offspring = children(process)
    assert len(offspring) >= 2
    process.kill()
    until(lambda: not any(map(is_alive, offspring)), what="the children to die")


def test_a_killed_workers_jobs_move_to_another(scene):
    serve, worker = scene.launch()
    sweep = scene.at_the_gate()
    kill_and_see_no_orphan(worker)
    scene.gate.open()
    scene.start("worker")
    scene.check(sweep)
    says(serve, "lost with the worker")


def test_killed_runners_and_builders_are_replaced_and_no_job_is_blamed(scene):
    _, worker = scene.launch()
    sweep = scene.at_the_gate()
    for _ in range(3):
        (runner,) = children(worker, "runner")
        os.kill(runner, signal.SIGKILL)
        until(lambda runner=runner: not is_alive(runner))
        scene.gate.forget()
        until(scene.gate.is_reached)
    scene.gate.open()
    scene.check(sweep)

    # Frozen, the builder is sure to be killed with this build in hand.
    (builder,) = children(worker, "builder")
    os.kill(builder, signal.SIGSTOP)
    sweep = scene.submit("other", jobs=2, prologue="// Another program")
    until(lambda: any(card["working_on"] == "other" for card in scene.cards()))
    os.kill(builder, signal.SIGKILL)
    scene.check(sweep, jobs=2)


def test_children_are_recycled(scene):
    _, worker = scene.launch({"FARM_RECYCLE": "1"})
    first = children(worker)
    assert len(first) >= 2
    scene.check(scene.submit(jobs=1), jobs=1)
    assert not any(map(is_alive, first))


def test_a_standby_takes_over_from_a_killed_coordinator(scene):
    leader, _ = scene.launch()
    standby = scene.start("serve")
    sweep = scene.at_the_gate()
    says(standby, "standing by")
    leader.kill()
    scene.gate.open()
    scene.check(sweep)
    assert f":{standby.pid}:" in until(lambda: scene.desk.status()["coordinator"])


def test_a_frozen_workers_late_reports_change_nothing(scene):
    _, frozen = scene.launch()
    sweep = scene.at_the_gate()
    frozen.send_signal(signal.SIGSTOP)
    scene.gate.open()
    other = scene.start("worker")
    scene.check(sweep)
    before = scene.searches(sweep)

    other.kill()
    frozen.send_signal(signal.SIGCONT)
    scene.check(scene.submit("later", jobs=2), jobs=2)
    assert scene.searches(sweep) == before


def test_a_job_that_kills_every_worker_is_given_up_and_its_neighbours_are_not(scene):
    scene.env["FARM_LEASE"] = "2"
    _, worker = scene.launch()
    sweep = scene.submit(jobs=6, kills="JOB == 2")
    deaths = 0
    while until(lambda w=worker: w.poll() or scene.is_over(sweep)) == -signal.SIGKILL:
        deaths, worker = deaths + 1, scene.start("worker")
    scene.check(sweep, jobs=6, failures={2: "crashed"})
    assert deaths >= SUSPECT_AFTER + LONE_TRIES
    assert any(each["message"].startswith("given up: 5 workers died") for each in scene.searches(sweep))


def test_signals_stop_a_worker_and_a_coordinator_which_say_how_to_go_on(scene):
    serve, worker = scene.launch()
    sweep = scene.at_the_gate()
    offspring = children(worker)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait(60) == 0
    assert "next `farm worker`" in worker.log.read_text()
    until(lambda: not any(map(is_alive, offspring)))
    until(lambda: scene.status(sweep)["devices"][0]["note"] == "waiting for a worker with this device")

    serve.send_signal(signal.SIGINT)
    assert serve.wait(60) == 0
    assert "`farm serve` on this store goes on" in serve.log.read_text()
    assert "start `farm serve`" in scene.status(sweep)["note"]

    scene.gate.open()
    scene.launch()
    scene.check(sweep)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_stopped_tune_keeps_what_is_measured_and_goes_on_from_there(tmp_path, number):
    with Scene(tmp_path) as scene:
        gate, path = scene.shut_gate(), puppet.write_sweep(tmp_path, waits="JOB >= 12")
        tune = scene.start("tune", path)
        until(lambda: gate.is_reached() and scene.status(1)["done"])
        if number == signal.SIGKILL:
            kill_and_see_no_orphan(tune)
        else:
            tune.send_signal(number)
            assert tune.wait(60) == 130
            assert "run the same command again" in tune.log.read_text()
            assert scene.status(1)["state"] == "interrupted"
        kept = scene.searches(1)
        assert kept
        gate.open()
        scene.run("tune", path)
        scene.check(2)
        assert scene.searches(2)[: len(kept)] == kept
        assert scene.status(2)["reused"] == len(kept)
