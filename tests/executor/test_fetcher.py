import os
import signal

import pytest

from tests.executor.mock_agent import files
from tests.processes import is_alive
from tests.waiting import wait_until

SHARED = {"shared": True, "linger": 600}


@pytest.fixture
def stuck_hadoop(tmp_path_factory):
    """The keys of a task whose fetch never ends, and a function that waits for the pids of Hadoop and the fetcher."""
    home = tmp_path_factory.mktemp("hadoop")
    (home / "bin").mkdir()
    (home / "bin/hadoop").write_text(f"#!/bin/sh\ntrap '' TERM; echo $$ $PPID > p; mv p {home}/pids; exec sleep 600")
    (home / "bin/hadoop").chmod(0o755)

    def pids():
        wait_until((home / "pids").exists)
        return list(map(int, (home / "pids").read_text().split()))

    return {"files": files("hdfs://nn/a"), "env": {"HADOOP_HOME": str(home)}}, pids


def test_a_task_is_fetching_and_then_runs_its_file(agent, server):
    agent.launch("./a", files=files(server.url("a", "held")))
    agent.fetching()
    assert (agent.log(), (agent.sandbox / "a").exists()) == (None, False)
    server.release.set()
    assert (agent.ending()["state"], agent.log(), agent.exit_code()) == ("TASK_FINISHED", "fetched\n", 0)


def test_a_task_that_must_never_start_twice_waits_for_the_right_acknowledgement(agent, server):
    agent.acknowledging = False
    agent.launch("./a", files=files(server.url("a", "held")), once=True, **SHARED)
    fetching = agent.fetching()
    agent.acknowledge(fetching)
    server.release.set()
    running = agent.running()
    agent.acknowledge(fetching)
    agent.run("true", task="barrier", **SHARED)
    assert not agent.folder().exists()
    agent.acknowledge(running)
    assert agent.ending()["state"] == "TASK_FINISHED"


def test_a_kill_stops_the_fetch_at_once_whatever_the_grace(agent, stuck_hadoop):
    keys, pids = stuck_hadoop
    agent.launch("true", grace=600, **keys, **SHARED)
    started = pids()
    agent.kill()
    assert agent.ending()["state"] == "TASK_KILLED"
    wait_until(lambda: not any(map(is_alive, started)))


def test_a_fetcher_that_is_killed_fails_its_task(agent, stuck_hadoop):
    keys, pids = stuck_hadoop
    agent.launch("true", **keys, **SHARED)
    hadoop, fetcher = pids()
    os.kill(fetcher, signal.SIGKILL)
    assert agent.ending()["message"] == "its fetch was ended by signal 9 (Killed)"
    wait_until(lambda: not is_alive(hadoop))


def test_shared_tasks_wait_for_one_fetch_which_outlasts_the_task_that_began_it(agent, server):
    wanted = files(server.url("a", "held"))
    for task in ("t1", "t2", "t3"):
        agent.launch("./a", task=task, files=wanted, **SHARED)
        agent.fetching(task)
    agent.kill("t1")
    assert agent.ending("t1")["state"] == "TASK_KILLED"
    server.release.set()
    assert [agent.ending(task)["exit_code"] for task in ("t2", "t3")] == [0, 0]
    assert agent.run("./a", task="t4", files=wanted, **SHARED)["exit_code"] == 0
    assert len(server.requests) == 1


def test_after_a_failure_the_next_shared_task_fetches_what_is_missing(agent, server):
    wanted = files(server.url("a"), server.url("b", 404))
    failure = agent.run("./b", files=wanted, **SHARED)
    assert (failure["state"], failure["fetch_failed"]) == ("TASK_FAILED", True)
    assert agent.run("./a && ./b", task="t2", files=wanted, **SHARED)["exit_code"] == 0
    assert [path for path, _ in server.requests] == ["/a", "/b", "/b"]
