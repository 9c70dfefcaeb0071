"""Nineteen mistakes that other Mesos frameworks have shipped, with a test for each that Heddle doesn't make it.

The references are to GitHub, as owner/repository#number, or to Apache's tracker for Aurora.
"""

import getpass
import json
from contextlib import contextmanager
from dataclasses import replace

import pytest

from heddle.app.assembly import running
from heddle.core.scheduler import Scheduler
from heddle.core.values.events import Connected, KillJob, MaintenancePlanned, Surveyed
from heddle.core.values.flat_reasons import unflatten
from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.mesos.link import Condition
from heddle.spec.config import parse_config
from heddle.spec.job import parse_job
from heddle.words import explain
from heddle_executor.agent import parse_duration
from tests.mesos.core_on_link import FOUR, ONE, resources
from tests.mesos.link_driver import Driver
from tests.mesos.mock_master import MockMaster
from tests.mesos.offered import scalar
from tests.waiting import wait_until


@pytest.fixture
def heddle(start):
    return start()


@pytest.fixture
def one_agent(mesos):
    mesos.start_master()
    mesos.start_agent("n1", resources="cpus:4;mem:4096")
    return mesos


@contextmanager
def whole_service(mesos, folder):
    any_port = {"listen": "127.0.0.1:0"}
    text = json.dumps({"state_dir": str(folder), "run_as": getpass.getuser(), "api": any_port, "public": any_port})
    with running(replace(parse_config(text), mesos=mesos.settings())) as scheduler:
        yield scheduler.service


def run_one(heddle, **task):
    job = heddle.submit(**task)
    heddle.offer("n1", ONE)
    [attempt] = heddle.launched(job)
    heddle.report(attempt, "TASK_RUNNING")
    return job, attempt


def test_01_neither_a_crash_nor_a_stop_kills_tasks(one_agent, tmp_path, monkeypatch):
    """douban/pymesos#73, apache/spark#18674"""

    def task_states():
        return [task["state"] for task in one_agent.operator("GET_TASKS").get("tasks", [])]

    job = "{name: x, tasks: [{name: t, command: sleep 600, resources: {cpus: 1, mem: 64}}]}"
    with whole_service(one_agent, tmp_path) as service:
        wait_until(lambda: service.status().ready)
        service.submit(User("u1"), parse_job(job), job)
        wait_until(lambda: task_states() == ["TASK_RUNNING"])
        with monkeypatch.context() as patch:
            patch.setattr(Scheduler, "decide", lambda *_: 1 / 0)
            wait_until(lambda: service.status().restarts)
        wait_until(lambda: service.status().ready)
    [framework] = wait_until(
        lambda: [each for each in one_agent.operator("GET_FRAMEWORKS")["frameworks"] if not each["connected"]]
    )
    assert framework["framework_info"]["failover_timeout"] == 7 * 24 * 3600
    assert task_states() == ["TASK_RUNNING"]


def test_02_a_removed_id_is_neither_retried_nor_replaced_unasked(one_agent, tmp_path):
    """d2iq-archive/marathon#1316, d2iq-archive/dcos-kafka-service#197"""
    with whole_service(one_agent, tmp_path) as service:
        framework_id = wait_until(lambda: service.status().framework_id)
        one_agent.operator("TEARDOWN", {"framework_id": {"value": framework_id}})
        wait_until(lambda: service.status().framework_removed)
    with whole_service(one_agent, tmp_path) as service:
        wait_until(lambda: "heddle framework renew" in (service.status().problem or ""))
    assert not one_agent.operator("GET_FRAMEWORKS").get("frameworks")
    subscriptions = one_agent.masters[0].log.read_text().count("Received subscription request")
    assert subscriptions in (1, 2)  # the second is the one that learns of the removal


def test_03_the_next_leader_is_found_after_an_election(mesos, tmp_path):
    """ngageoint/scale#1716"""
    mesos.start_zookeeper()
    first, _ = mesos.start_master(), mesos.start_master()
    mesos.start_agent("n1")
    with Driver(mesos.settings(), tmp_path) as driver:
        driver.expect(Connected)
        framework_id = driver.framework_id
        first.kill()
        driver.expect(Connected)
        driver.status(driver.launch("true"), Report.FINISHED)
        assert (driver.framework_id, driver.link.condition) == (framework_id, Condition.CONNECTED)


def test_03_operator_calls_follow_redirects(master, tmp_path):
    """douban/pymesos#112"""
    with MockMaster() as leader:
        leader.agents = {"agents": [{"agent_info": {"id": {"value": "a1"}, "hostname": "n1"}}]}
        master.answers["GET_AGENTS"] = lambda: (307, {"Location": f"//{leader.address}/api/v1"}, b"")
        with Driver(master.settings(), tmp_path) as driver:
            assert [each.agent.hostname for each in driver.expect(Surveyed).agents] == ["n1"]


def test_04_an_inverse_offer_is_answered_in_its_own_field(master, tmp_path):
    """douban/pymesos#90"""
    inverse = {"id": {"value": "i1"}, "agent_id": {"value": "n1"}, "unavailability": {"start": {"nanoseconds": 10**18}}}
    with Driver(master.settings(), tmp_path) as driver:
        driver.expect(Connected)
        master.tell("INVERSE_OFFERS", inverse_offers=[inverse])
        driver.expect(MaintenancePlanned)
        [answer] = driver.until(lambda: master.calls("ACCEPT_INVERSE_OFFERS"))
    assert (answer["inverse_offer_ids"], "offer_ids" in answer) == ([{"value": "i1"}], False)


def test_04_no_unit_of_time_is_taken_for_one_that_it_ends_in():
    """douban/pymesos#84"""
    assert [parse_duration(text) for text in ("2mins", "2ns", "2ms", "2secs")] == [120, 2e-9, 2e-3, 2]


def test_05_every_offer_is_answered_exactly_once(heddle):
    """twosigma/Cook#267"""
    offers = [heddle.offer("n1", ONE)]  # unwanted
    heddle.submit()
    offers += [heddle.offer("n1", [scalar("disk", 5)]), heddle.offer("n1", ONE)]  # useless, and used
    large = heddle.submit(cpus=4)
    offers += [heddle.offer("n2", ONE), heddle.offer("n2", ONE)]
    assert not set(offers[-2:]) & set(heddle.answered())  # held for the large task
    heddle.turn(KillJob(large, User("u1")))
    assert sorted(heddle.answered()) == sorted(offers)


def test_06_nothing_is_launched_on_a_rescinded_offer(heddle, master):
    """AURORA-1933, AURORA-1945"""
    job = heddle.submit(cpus=2)
    master.tell("RESCIND", offer_id={"value": heddle.offer("n1", FOUR, turn=False)})  # in the same batch
    master.tell("RESCIND", offer_id={"value": heddle.offer("n1", ONE)})  # while it is held
    second = heddle.offer("n1", ONE)
    assert heddle.launched() == []
    third = heddle.offer("n1", ONE)
    assert (len(heddle.launched(job)), sorted(heddle.answered())) == (1, sorted([second, third]))


def test_06_a_launch_that_crosses_a_rescind_costs_no_retry(heddle, master):
    job = heddle.submit(retries=0, restartable=False)
    master.tell("RESCIND", offer_id={"value": heddle.offer("n1", ONE)})
    heddle.report(heddle.launched()[0], "TASK_DROPPED", reason="REASON_INVALID_OFFERS")
    heddle.wait(5)
    heddle.offer("n1", ONE)
    assert len(heddle.launched(job)) == 2


def test_07_unfamiliar_resources_are_passed_over(heddle, master):
    """AURORA-1780"""
    strange = [
        {"name": "lanes", "type": "SET", "set": {"item": ["x"]}},
        {"name": "vlans", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 9}]}},
        {"name": "novelty"},
        scalar("fpgas", 2),
        scalar("cpus", 8, revocable={}),
        scalar("disk", 100, disk={"source": {"type": "MOUNT"}}),
    ]
    heddle.submit()
    heddle.offer("n1", strange + ONE)
    [task] = master.calls("ACCEPT")[0]["operations"][0]["launch"]["task_infos"]
    assert sorted(each["name"] for each in task["resources"] if "revocable" not in each) == ["cpus", "mem"]


def test_08_with_nothing_to_run_it_asks_for_no_offers(heddle, master):
    """apache/spark#10924, apache/spark#8639"""

    def wishes():
        return [each.call["type"] for each in master.requests if each.call["type"] in ("SUPPRESS", "REVIVE")]

    heddle.offer("n1", FOUR)
    heddle.wait(10)
    assert wishes() == ["SUPPRESS"]
    run_one(heddle)
    heddle.wait(10)
    assert wishes() == ["SUPPRESS", "REVIVE", "SUPPRESS"]


def test_09_the_executors_share_is_counted_once(one_agent, tmp_path):
    """DataBiosphere/toil#99, HubSpot/Singularity#466"""
    with Driver(one_agent.settings(), tmp_path) as driver:
        for _ in range(2):
            driver.status(driver.launch("sleep 600", resources={"cpus": 2000, "mem": 2048_000}), Report.RUNNING)
    [agent] = one_agent.operator("GET_AGENTS")["agents"]
    assert {each["name"]: each["scalar"]["value"] for each in agent["allocated_resources"]} == {"cpus": 4, "mem": 4096}


def test_10_an_executor_that_is_described_anew_gets_a_new_id(one_agent, tmp_path):
    """mesos/storm#78, d2iq-archive/kubernetes-mesos#15"""
    with Driver(one_agent.settings(), tmp_path) as first:
        job = first.job("sleep 600", shared=True)
        old = [first.status(first.launch_task_of(job), Report.RUNNING) for _ in range(2)]
    (tmp_path / "moved").mkdir()  # the successor serves the executor from another address
    with Driver(one_agent.settings(), tmp_path / "moved", first.framework_id) as successor:
        successor.jobs = first.jobs
        new = successor.status(successor.launch_task_of(job), Report.RUNNING)
    assert old[0].sandbox == old[1].sandbox != new.sandbox


def test_11_a_late_failure_of_an_old_attempt_leaves_the_new_one_alone(heddle):
    """apache/spark#24276"""
    job, old = run_one(heddle, retries=5)
    heddle.report(old, "TASK_FAILED")
    heddle.wait(5)
    heddle.offer("n2", ONE)
    _, new = heddle.launched(job)
    heddle.report(old, "TASK_FAILED")
    heddle.wait(5)
    heddle.offer("n2", ONE)
    assert heddle.launched(job) == [old, new]
    heddle.report(new, "TASK_FINISHED")
    assert heddle.jobs[job].state is JobState.SUCCEEDED


def test_12_an_unreachable_task_is_awaited_then_replaced_and_killed_if_it_returns(start):
    """DataBiosphere/toil#1553, DataBiosphere/toil#4436"""
    heddle = start("faults: {unreachable_timeout: 60s}")
    job, old = run_one(heddle)
    heddle.report(old, "TASK_UNREACHABLE")
    heddle.wait(59)
    heddle.offer("n2", ONE)
    assert heddle.launched(job) == [old]
    heddle.wait(5)
    heddle.offer("n2", ONE)
    _, new = heddle.launched(job)
    kills = len(heddle.killed())
    heddle.report(old, "TASK_RUNNING", reason="REASON_AGENT_REREGISTERED")
    assert heddle.killed()[kills:] == [old]
    heddle.report(old, "TASK_KILLED")
    heddle.report(new, "TASK_FINISHED")
    assert heddle.jobs[job].state is JobState.SUCCEEDED


def test_13_unknown_is_never_answered_with_a_kill(heddle, master):
    """AURORA-1966"""
    job, attempt = run_one(heddle)
    heddle.turn(KillJob(job, User("u1")))
    master.update("stray", "TASK_RUNNING", agent_id={"value": "n1"})
    heddle.turn()
    for task_id in ("stray", attempt) * 3:
        master.update(task_id, "TASK_UNKNOWN", reason="REASON_RECONCILIATION")
        heddle.turn()
    assert heddle.killed() == [attempt, "stray"]


def test_14_an_error_without_an_agent_fails_the_job_with_its_cause(heddle, master):
    """d2iq-archive/kubernetes-mesos#440"""
    job = heddle.submit(retries=5)
    heddle.offer("n1", ONE)
    master.update(heddle.launched()[0], "TASK_ERROR", reason="REASON_TASK_UNAUTHORIZED", message="Not authorized")
    heddle.turn()
    assert heddle.jobs[job].state is JobState.FAILED
    assert "Not authorized" in explain(unflatten(heddle.jobs[job].reason), heddle.now)
    assert master.calls("ACKNOWLEDGE") == []


def test_15_a_killed_task_is_charged_and_killed_again_until_it_has_ended(heddle):
    """d2iq-archive/marathon#623"""
    job, attempt = run_one(heddle)
    heddle.turn(KillJob(job, User("u1")))
    heddle.wait(120)
    assert heddle.killed().count(attempt) > 1
    assert (heddle.jobs[job].state, heddle.core.view_queues()[0].running["cpus"]) == (JobState.RUNNING, 1000)
    heddle.report(attempt, "TASK_KILLED")
    assert (heddle.jobs[job].state, heddle.core.view_queues()[0].running.get("cpus", 0)) == (JobState.KILLED, 0)


def test_15_a_killed_job_is_not_launched_afterwards(heddle):
    """Cook's changelog"""
    job = heddle.submit()
    heddle.offer("n1", ONE, turn=False)
    heddle.turn(KillJob(job, User("u1")))
    heddle.offer("n1", ONE)
    assert (heddle.launched(), heddle.jobs[job].state) == ([], JobState.KILLED)


def test_16_a_reconciliation_that_is_never_answered_blocks_no_launch(heddle, master):
    """mesos/kafka#306"""
    _, silent = run_one(heddle)
    for _ in range(2):  # the second time, in the middle of reconciling
        heddle.restart()
    assert [task["task_id"]["value"] for call in master.calls("RECONCILE") for task in call["tasks"]] == [silent] * 2
    job = heddle.submit()
    heddle.offer("n2", ONE)
    assert len(heddle.launched(job)) == 1


def test_17_room_that_preemption_frees_piece_by_piece_is_kept_for_the_large_task(start):
    """twosigma/Cook#412"""
    heddle = start("queues: {small: {capacity: 10%}, large: {capacity: 90%}}", n1=FOUR)
    small = heddle.submit(queue="small", count=100)
    heddle.offer("n1", FOUR)
    for attempt in heddle.launched():
        heddle.report(attempt, "TASK_RUNNING")
    large = heddle.submit(queue="large", cpus=3)
    heddle.wait(60)
    victims = set(heddle.killed())
    assert len(victims) == 3
    for victim in sorted(victims):
        heddle.report(victim, "TASK_KILLED")
        heddle.offer("n1", ONE)
        heddle.wait(2)
    assert (len(heddle.launched(small)), len(heddle.launched(large))) == (4, 1)
    assert {heddle.attempts[victim].outcome for victim in victims} == {Outcome.PREEMPTED}


def test_18_a_task_that_no_agent_can_hold_says_so_with_both_sizes(start):
    """DataBiosphere/toil#4147, DataBiosphere/toil#550"""
    agent = resources(8, mem=61 * 1024)
    heddle = start(n1=agent, n2=agent)
    job = heddle.submit(mem="62.5GiB")
    offer_id = heddle.offer("n1", agent)
    reason = heddle.core.view_job(job).reasons[0]
    assert reason.code is Code.NEVER_FITS
    assert all(size in explain(reason, heddle.now) for size in ("62.5 GiB", "61 GiB"))
    assert heddle.answered() == [offer_id]


def test_19_an_out_of_memory_kill_is_called_one(heddle):
    """uber/peloton#5"""
    job, attempt = run_one(heddle)
    heddle.report(attempt, "TASK_FAILED", reason="REASON_CONTAINER_LIMITATION_MEMORY", message="Container exited")
    assert (heddle.attempts[attempt].report, heddle.jobs[job].state) == (Report.OUT_OF_MEMORY, JobState.FAILED)
    assert "memory" in explain(unflatten(heddle.jobs[job].reason), heddle.now)
