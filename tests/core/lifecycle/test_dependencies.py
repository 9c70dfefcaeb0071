"""Jobs that wait for other jobs."""

import sys

import pytest

from heddle.core.scheduler import Scheduler
from heddle.core.values.events import HoldJob, KillJob, MoveJob, RetryJob, Submit
from heddle.core.values.reasons import Code
from tests.core.rig import ADMIN, Rig, cpus, failing, job, nodes, policy


def any_end(job_id):
    return {"job": job_id, "allow_failure": True}


def test_a_job_waits_for_each_dependency_through_restarts_and_why_names_those_left():
    rig = Rig("", nodes(1))
    first, second = rig.add(run_time=10), rig.add(run_time=20, user="u2")
    last = rig.add(depends_on=[first, second], run_time=1)
    rig.wait(5)
    assert (rig.why(last).code, rig.why(last).jobs) == (Code.DEPENDENCY, (first, second))
    rig.restart()
    rig.wait(10)
    rig.restart()  # it knows nothing of the job that has ended, as if that had been pruned
    rig.wait()
    assert [(each.jobs, each.total) for each in rig.reasons(last)] == [((second,), 1)]
    rig.run()
    assert (rig.starts(last), rig.of(last)[0].waited, rig.state(last)) == ([20], 0, "succeeded")


@pytest.mark.parametrize("gang", [False, {"timeout": 5}])
def test_a_waiting_job_takes_no_room_slot_or_victim_and_its_gang_timeout_waits_too(gang):
    rig = Rig("{queues: {a: {}, b: {max_running_jobs: 1}}, preemption: {delay: 1s}}", nodes(1))
    first = rig.add(count=3, queue="a", run_time=30)
    waiting = rig.add(count=2, queue="b", depends_on=first, gang=gang, run_time=1)
    later = rig.add(queue="b", run_time=5)
    rig.wait(20)
    queue = rig.queue("b")
    assert (rig.starts(later), rig.running(first)) == ([0], 3)
    assert (cpus(queue.pending), cpus(queue.reserved), queue.waiting_since) == (0, 0, None)
    rig.run()
    assert rig.starts(waiting) == [30, 30]


@pytest.mark.parametrize("gang", [False, True])
@pytest.mark.parametrize("retried_at", [3, 30], ids=["while it runs again", "once it has succeeded"])
def test_a_failure_fails_the_dependents_which_can_be_retried_after_it(gang, retried_at):
    rig = Rig("", nodes(1))
    first = rig.add(run_time=failing(0))
    second = rig.add(depends_on=first, gang=gang, restartable=False, run_time=1)
    third, cleanup = rig.add(depends_on=second), rig.add(depends_on=any_end(second), run_time=1)
    rig.wait(2)
    reasons = [(rig.jobs[each].reason.code, rig.jobs[each].reason.names) for each in (second, third)]
    assert reasons == [(Code.DEPENDENCY_FAILED, (first,)), (Code.DEPENDENCY_FAILED, (second,))]
    assert (rig.state(second), rig.of(second), rig.starts(cleanup)) == ("failed", [], [1])

    rig.schedule(RetryJob(second, ADMIN))
    rig.wait(0)
    assert [(each.reason.code, each.reason.dependency) for each in rig.refusals] == [(Code.DEPENDENCY_FAILED, first)]
    rig.do(RetryJob(first, ADMIN))
    rig.run(until=retried_at)
    assert rig.state(second) == "failed"
    rig.do(RetryJob(second, ADMIN))
    rig.run()
    assert (rig.starts(second), rig.state(second)) == ([max(12, retried_at)], "succeeded")


@pytest.mark.parametrize("submitted", [0.5, 1, 5], ids=["before", "in the same batch", "after"])
def test_the_result_is_the_same_whenever_the_dependency_ends(submitted):
    rig = Rig("", nodes(2))
    good, bad = rig.add(run_time=1), rig.add(run_time=failing(0))
    wishes = [good, bad, any_end(bad), [any_end(bad), bad]]
    dependents = [rig.add(depends_on=each, at=submitted, run_time=1) for each in wishes]
    rig.run()
    assert list(map(rig.state, dependents)) == ["succeeded", "failed", "succeeded", "failed"]


def test_a_dependency_that_was_retried_is_found_though_it_is_recovered_after_its_dependent():
    rig = Rig("", nodes(1))
    first = rig.add(run_time=failing(0))
    rig.wait(2)
    rig.do(RetryJob(first, ADMIN))
    second = rig.add(depends_on=first, run_time=1)
    rig.wait()
    rig._load = lambda load=rig._load: load()[::-1]
    rig.restart()
    rig.run()
    assert rig.starts(second) == [12]


def test_a_hold_and_a_dependency_each_keep_the_job_back():
    rig = Rig("", nodes(1))
    first = rig.add(run_time=10)
    early, late = (rig.add(depends_on=first, run_time=1) for _ in range(2))
    for each, released in ((early, 5), (late, 20)):
        rig.schedule(HoldJob(each, ADMIN))
        rig.schedule(HoldJob(each, ADMIN, held=False), at=released)
    rig.run()
    assert (rig.starts(early), rig.starts(late)) == ([10], [20])


@pytest.mark.parametrize("meanwhile", ["nothing", "a restart", "a hold and a move"])
def test_a_lifetime_starts_when_the_wait_for_other_jobs_is_over(meanwhile):
    rig = Rig("{queues: {a: {}, b: {default_lifetime: 20s}, c: {max_lifetime: 20s}}}", nodes(1))
    first = rig.add(queue="a", run_time=100)
    second = rig.add(queue="b", depends_on=first, run_time=500)
    for seconds in (50, 55):
        rig.wait(seconds)
        if meanwhile == "a restart":
            rig.restart()
        elif meanwhile == "a hold and a move":
            for event in (HoldJob(second, ADMIN), HoldJob(second, ADMIN, held=False)):
                rig.do(event)
            rig.do(MoveJob(second, "c" if seconds == 50 else "b", ADMIN))
    rig.run()
    record = rig.jobs[second]
    assert (rig.starts(second), record.expires) == ([100], 120)
    assert (record.reason.code, record.reason.allowed) == (Code.LIFETIME, 20)


def test_a_killed_dependent_stays_killed_and_leaves_nothing_behind():
    rig = Rig("", nodes(1))
    first = rig.add(run_time=10)
    early, late = rig.add(depends_on=first), rig.add(depends_on=first)
    rig.schedule(KillJob(early, ADMIN), at=5)
    rig.schedule(KillJob(late, ADMIN), at=10)
    rig.run()
    assert (rig.state(early), rig.state(late), rig.of(late)) == ("killed", "killed", [])
    assert rig.scheduler.state.dependents == {}


@pytest.mark.parametrize("name", ["nothing", "refused"], ids=["another", "itself"])
def test_an_unknown_job_is_refused_so_there_are_no_cycles(name):
    reason = Rig("", nodes(1)).refusal_of(depends_on=name)
    assert (reason.code, reason.job) == (Code.UNKNOWN_DEPENDENCY, name)


def test_a_long_chain_fails_in_the_decision_that_ends_its_first_job():
    core, length = Scheduler(policy()), sys.getrecursionlimit()
    for number in range(length):
        core.apply(0, Submit(f"j{number}", job(depends_on=[f"j{number - 1}"] * bool(number)), ADMIN))
    core.decide(0)
    core.apply(1, KillJob("j0", ADMIN))
    assert [each.state for each in core.decide(1).jobs.values()] == ["killed", *["failed"] * (length - 1)]
