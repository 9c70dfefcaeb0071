"""What the core makes of the master's word, from its JSON to the calls that follow."""

from base64 import b64encode

import pytest

from heddle.core.values.records import Report
from tests.mesos.core_on_link import FOUR, ONE, CoreOnLink


@pytest.mark.parametrize("come_back", [CoreOnLink.resubscribe, CoreOnLink.restart])
@pytest.mark.parametrize(("awaited", "victims"), [(True, 0), (False, 2)], ids=["still to register", "gone"])
def test_a_smaller_cluster_preempts_only_once_the_master_awaits_no_agent(start, master, come_back, awaited, victims):
    heddle = start("queues: {a: {capacity: 50%}, b: {capacity: 50%}}")
    heddle.submit(queue="a", count=4)
    heddle.offer("n1", FOUR)
    for attempt in heddle.launched():
        heddle.report(attempt, "TASK_RUNNING")
    heddle.submit(queue="b", count=4)  # another framework has n2

    missing = master.agents["agents"].pop()
    if awaited:
        master.agents["recovered_agents"] = [missing["agent_info"]]
    come_back(heddle)
    for attempt in heddle.launched():
        heddle.report(attempt, "TASK_RUNNING", reason="REASON_RECONCILIATION")
    heddle.wait(120)
    assert len(set(heddle.killed())) == victims


def test_only_a_task_that_ends_before_the_maintenance_starts_until_it_is_called_off(start):
    heddle = start(n1=FOUR)
    long, endless, short = heddle.submit(time_limit="11m"), heddle.submit(), heddle.submit(time_limit="9m")
    heddle.offer("n1", FOUR, unavailability={"start": {"nanoseconds": int(heddle.now + 600) * 10**9}})
    assert [len(heddle.launched(job)) for job in (long, endless, short)] == [0, 0, 1]
    for _ in range(2):
        heddle.offer("n1", ONE)
    assert [len(heddle.launched(job)) for job in (long, endless, short)] == [1, 1, 1]


def test_an_inverse_offer_that_is_rescinded_leaves_no_window(start, master):
    heddle = start(n1=FOUR)
    inverse = {"id": {"value": "i1"}, "agent_id": {"value": "n1"}, "unavailability": {"start": {"nanoseconds": 10**18}}}
    master.tell("INVERSE_OFFERS", inverse_offers=[inverse])
    heddle.turn()
    assert heddle.core.view_nodes()[0].maintenance.start == 10**9
    master.tell("RESCIND_INVERSE_OFFER", inverse_offer_id={"value": "i1"})
    heddle.turn()
    assert heddle.core.view_nodes()[0].maintenance is None


@pytest.mark.parametrize(
    ("state", "reason"),
    [
        ("TASK_KILLED", "REASON_AGENT_DRAINING"),
        ("TASK_GONE_BY_OPERATOR", "REASON_AGENT_REMOVED_BY_OPERATOR"),
        ("TASK_GONE", "REASON_RECONCILIATION"),
    ],
)
@pytest.mark.parametrize(("restartable", "starts"), [(True, 2), (False, 1)])
def test_a_task_that_the_cluster_ends_needs_no_retry_to_start_again(start, state, reason, restartable, starts):
    heddle = start()
    heddle.submit(retries=0, restartable=restartable)
    heddle.offer("n1", ONE)
    [attempt] = heddle.launched()
    heddle.report(attempt, "TASK_RUNNING")
    heddle.report(attempt, state, reason=reason)
    heddle.wait(5)
    heddle.offer("n2", ONE)
    assert len(heddle.launched()) == starts


@pytest.mark.parametrize(("data", "ran"), [(b'{"exit_code": 1}', True), (b'{"exit_code": null}', False)])
def test_a_task_whose_only_status_has_an_exit_code_has_started(start, data, ran):
    heddle = start()
    job = heddle.submit()
    heddle.offer("n1", FOUR)
    [task] = heddle.launched(job)
    for _ in range(2):
        heddle.report(task, "TASK_FAILED", data=b64encode(data).decode())
    assert (heddle.attempts[task].started, heddle.killed()) == (heddle.now if ran else None, [])


@pytest.mark.parametrize("one_batch", [True, False], ids=["one batch", "two batches"])
@pytest.mark.parametrize(
    ("before", "report", "blames_cluster"),
    [
        ("TASK_STAGING", Report.LAUNCH_FAILED, True),
        ("TASK_STARTING", Report.LAUNCH_FAILED, False),
        ("TASK_RUNNING", Report.LOST, False),
    ],
)
def test_an_executors_end_means_the_same_however_updates_are_batched(
    start, master, one_batch, before, report, blames_cluster
):
    heddle = start()
    heddle.submit()
    heddle.offer("n1", FOUR)
    [attempt] = heddle.launched()
    master.update(attempt, before, agent_id={"value": "n1"})
    if not one_batch:
        heddle.turn()
    master.update(attempt, "TASK_FAILED", agent_id={"value": "n1"}, reason="REASON_EXECUTOR_TERMINATED")
    heddle.turn(batched=True)
    record = heddle.attempts[attempt]
    assert (record.report, "`mesos.python`" in record.message) == (report, blames_cluster)
