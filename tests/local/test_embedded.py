"""The embedded cluster's life: starting, outliving a scheduler, and leaving nothing behind."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from heddle.core.values.events import Surveyed
from heddle.core.values.records import Report
from heddle.local import embedded
from heddle.local.embedded import ClusterError, embedded_cluster
from heddle.local.files import Card
from heddle.mesos.reconciliation import LAUNCH_PATIENCE
from heddle.settings import Config
from tests.mesos.link_driver import Driver
from tests.processes import is_alive, kill_all_within, pids_within
from tests.waiting import wait_until

# It ignores SIGTERM, and so does a child that has left its session.
STUBBORN = "trap '' TERM; (setsid sleep 600 &); touch {folder}/started; sleep 600"
SCHEDULER = """
import sys, time
from pathlib import Path
from heddle.local.embedded import embedded_cluster
from heddle.settings import Config
from tests.mesos.link_driver import Driver

folder, command, outlive, patience = Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "True", float(sys.argv[4])
with embedded_cluster(Config(state_dir=folder), outlive=outlive, patience=patience) as settings:
    with Driver(settings, folder) as driver:
        driver.launch(command)
        time.sleep(600)
"""


@pytest.fixture
def config(tmp_path):
    yield Config(state_dir=tmp_path)
    kill_all_within(tmp_path)


@pytest.fixture
def start_scheduler(config, tmp_path):
    """A process in a session of its own, as a terminal starts one. It returns once its task runs."""

    def start(outlive=False, patience=600):
        process = subprocess.Popen(
            [sys.executable, "-c", SCHEDULER, tmp_path, STUBBORN.format(folder=tmp_path), str(outlive), str(patience)],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])},
            start_new_session=True,
        )
        wait_until((tmp_path / "started").exists)
        assert len(pids_within(tmp_path)) >= 5
        return process

    return start


def test_by_default_four_nodes_in_two_racks_share_the_machine(config, tmp_path):
    with embedded_cluster(config, outlive=False) as settings, Driver(settings, tmp_path) as driver:
        survey = driver.expect(Surveyed)
    racks = {each.agent.hostname: each.agent.rack for each in survey.agents}
    assert racks == {"n1": "r1", "n2": "r1", "n3": "r2", "n4": "r2"}
    assert {each.total["cpus"] for each in survey.agents} == {survey.quota["cpus"]}
    assert survey.quota["cpus"] == 1000 * len(os.sched_getaffinity(0))
    assert pids_within(tmp_path) == []


def test_a_task_waits_while_other_nodes_have_filled_the_machine(config, tmp_path):
    with embedded_cluster(config, outlive=False) as settings, Driver(settings, tmp_path) as driver:
        whole = {"cpus": driver.expect(Surveyed).quota["cpus"], "mem": 64_000}
        first = driver.launch(
            f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; touch {tmp_path}/done",
            driver.take_offer("n1"),
            resources=whole,
        )
        second = driver.launch(f"test -e {tmp_path}/done", driver.take_offer("n3"))
        driver.status(first, Report.RUNNING)
        driver.ahead = LAUNCH_PATIENCE
        driver.status(second, Report.STARTING)
        (tmp_path / "go").touch()
        driver.status(second, Report.FINISHED)


def test_ctrl_c_leaves_no_process(start_scheduler, tmp_path):
    scheduler = start_scheduler(outlive=True)
    os.killpg(scheduler.pid, signal.SIGINT)
    scheduler.wait(30)
    assert pids_within(tmp_path) == []


@pytest.mark.parametrize("options", [{"outlive": False}, {"outlive": True, "patience": 0.5}])
def test_an_abandoned_cluster_ends_by_itself(start_scheduler, tmp_path, options):
    scheduler = start_scheduler(**options)
    scheduler.kill()
    scheduler.wait()
    wait_until(lambda: not pids_within(tmp_path))


def test_tasks_end_even_if_the_cluster_itself_is_killed(start_scheduler, tmp_path):
    scheduler = start_scheduler()
    os.kill(Card.read(tmp_path / "cluster").pid, signal.SIGKILL)
    wait_until(lambda: pids_within(tmp_path) == [scheduler.pid])


def test_a_successor_finds_the_cluster_and_its_tasks_after_a_crash(config, tmp_path):
    with (
        suppress(ZeroDivisionError),
        embedded_cluster(config, outlive=True) as first,
        Driver(first, tmp_path) as driver,
    ):
        attempt = driver.launch("sleep 600")
        driver.status(attempt, Report.RUNNING)
        raise ZeroDivisionError
    with embedded_cluster(config, outlive=True) as second, Driver(second, tmp_path, driver.framework_id) as successor:
        assert second == first
        successor.status(attempt, Report.RUNNING)
    assert pids_within(tmp_path) == []


def test_after_a_stop_the_agents_keep_their_ids_and_ports_and_have_lost_their_tasks(config, tmp_path):
    with embedded_cluster(config, outlive=True) as first, Driver(first, tmp_path) as driver:
        agents = [each.agent for each in driver.expect(Surveyed).agents]
        attempt = driver.launch("sleep 600")
        driver.status(attempt, Report.RUNNING)
    with embedded_cluster(config, outlive=True) as second, Driver(second, tmp_path, driver.framework_id) as successor:
        successor.attempts = driver.attempts
        successor.status(attempt, Report.UNHEARD_OF)
        assert [each.agent for each in successor.expect(Surveyed).agents] == agents
        assert second.credential != first.credential


def test_a_second_scheduler_is_refused_and_does_no_harm(config, tmp_path, monkeypatch):
    with embedded_cluster(config, outlive=False), monkeypatch.context() as patch:
        patch.setattr(embedded, "STOP_TIMEOUT", 0)
        with pytest.raises(ClusterError, match="another scheduler"), embedded_cluster(config, outlive=False):
            pass
        assert is_alive(Card.read(tmp_path / "cluster").pid)
