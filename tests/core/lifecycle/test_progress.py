"""A job's life: `after`, retries, time limits and usage."""

import pytest

from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.sim.cluster import EndAttempt, LoseNode, Run
from tests.core.rig import Rig, group, nodes


def ending(*reports):
    """Attempt n ends at once with the nth report, and any later one finishes."""
    return lambda attempt: Run(1, reports[attempt.number - 1] if attempt.number <= len(reports) else Report.FINISHED)


def test_a_group_starts_when_all_that_it_follows_have_succeeded():
    rig = Rig("", nodes(1))
    job = rig.add(group(6, name="a"), group(name="b", after=["a"]), group(name="c", after=["a", "b"]), run_time=10)
    rig.wait(25)
    assert [(each.code, each.group, each.groups) for each in rig.reasons(job)] == [(Code.AFTER, "c", ("b",))]
    rig.run()
    assert (rig.starts(job), rig.state(job)) == ([0, 0, 0, 0, 10, 10, 20, 30], JobState.SUCCEEDED)
    assert [round(attempt.waited) for attempt in rig.of(job)] == [0, 0, 0, 0, 10, 10, 0, 0]


def test_retries_back_off_and_each_attempt_has_its_own_id():
    rig = Rig("faults: {max_backoff: 3s}", nodes(1))
    job = rig.add(retries=3, run_time=ending(*[Report.FAILED] * 3))
    rig.wait(1.5)
    assert (rig.why(job).code, rig.why(job).retry_at) == (Code.BACKOFF, 2)
    rig.run()
    assert (rig.starts(job), rig.state(job)) == ([0, 2, 5, 9], JobState.SUCCEEDED)


def test_a_task_that_is_out_of_retries_fails_the_job_and_stops_the_rest():
    rig = Rig("", nodes(1))
    groups = group(name="bad", retries=1), group(name="long"), group(name="next", after=["bad"])
    job = rig.add(
        *groups, on_failure="stop", run_time=lambda attempt: Run(99) if attempt.group else Run(1, Report.OUT_OF_MEMORY)
    )
    rig.run()
    reason = rig.jobs[job].reason
    assert (rig.state(job), rig.outcomes(job)) == (JobState.FAILED, {Outcome.FAILED: 2, Outcome.KILLED: 1})
    assert (reason.code, reason.group, reason.names) == (Code.TASK_FAILED, "bad", ("0", "out_of_memory"))


def test_passing_the_time_limit_is_a_failure():
    rig = Rig("", nodes(1))
    job = rig.add(time_limit=5, run_time=10)
    rig.run()
    assert (rig.state(job), rig.jobs[job].ended) == (JobState.FAILED, 5)


def test_what_mesos_refuses_is_not_tried_again():
    rig = Rig("", nodes(1))
    job = rig.add(retries=5, run_time=ending(Report.INVALID))
    rig.run()
    assert rig.outcomes(job) == {Outcome.FAILED: 1}


@pytest.mark.parametrize(("losses", "state"), [(3, JobState.SUCCEEDED), (4, JobState.FAILED)])
def test_the_clusters_faults_have_an_allowance_of_their_own(losses, state):
    rig = Rig("faults: {max_lost: 3}", nodes(1))
    job = rig.add(run_time=ending(*[Report.LOST, Report.KILLED, Report.DROPPED, Report.LOST][:losses]))
    rig.run()
    assert rig.state(job) is state


def test_a_launch_that_crosses_its_executors_exit_costs_nothing():
    rig = Rig("faults: {max_lost: 1}", nodes(1))
    job = rig.add(run_time=ending(*[Report.MISSED_EXECUTOR] * 20))
    rig.run()
    assert rig.state(job) is JobState.SUCCEEDED


def test_launches_that_keep_failing_are_in_the_end_the_jobs_fault():
    rig = Rig("", nodes(2))
    job = rig.add(run_time=ending(*[Report.LAUNCH_FAILED] * 99))
    rig.run()
    assert (rig.state(job), rig.outcomes(job)) == (JobState.FAILED, {Outcome.LOST: 4, Outcome.FAILED: 1})
    assert rig.jobs[job].ended < 15


def test_a_task_that_is_not_restartable_never_starts_twice():
    rig = Rig("", nodes(2))
    job = rig.add(restartable=False)
    rig.wait()
    rig.do(LoseNode(rig.hosts(job)[0]))
    assert (rig.state(job), len(rig.of(job)), rig.jobs[job].reason.code) == (JobState.FAILED, 1, Code.TASK_LOST)


def test_usage_is_resources_and_time_for_each_attempt():
    rig = Rig("", nodes(1))
    job = rig.add(count=2, cpus=2, user="u7")
    rig.wait(10)
    rig.schedule(EndAttempt(rig.of(job)[0].id, Report.FINISHED))
    rig.wait(5)
    stretches = [*rig.usage, *rig.scheduler.open_usage(rig.now)]
    facts = [(each.job_id, each.user, each.queue, each.resources["cpus"], each.end - each.start) for each in stretches]
    assert facts == [(job, "u7", "root.default", 2000, 10), (job, "u7", "root.default", 2000, 15)]
