"""Nodes that fail a command which succeeds elsewhere."""

import pytest

from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.sim.cluster import Run
from tests.core.rig import Rig, nodes


def failing_on(host, seconds=20):
    return lambda attempt: Run(0.3, Report.FAILED) if attempt.hostname == host else Run(seconds)


@pytest.mark.parametrize("bad", ["n0", "n1", "n2"])
@pytest.mark.parametrize(("count", "retries", "seconds"), [(12, 3, 20), (12, 1, 20), (6, 3, 600), (40, 3, 20)])
def test_a_job_succeeds_on_the_good_nodes_while_one_node_fails_its_command(bad, count, retries, seconds):
    rig = Rig("", nodes(3, 2))
    job = rig.add(count=count, retries=retries, run_time=failing_on(bad, seconds))
    rig.run()
    assert rig.state(job) is JobState.SUCCEEDED
    assert rig.outcomes(job).keys() == {Outcome.FINISHED, Outcome.FAILED}


def test_a_bad_node_is_set_aside_only_for_the_job_that_it_fails():
    rig = Rig("", nodes(3, 2))
    job = rig.add(count=40, retries=3, run_time=failing_on("n1"))
    other = rig.add(count=2, at=30)
    rig.run(100)
    assert max(attempt.launched for attempt in rig.of(job) if attempt.hostname == "n1") <= 20
    assert (rig.hosts(other), rig.starts(other)) == (["n1", "n1"], [30, 30])


def test_retries_that_wait_for_another_node_do_not_hold_the_one_that_failed_them():
    rig = Rig("", nodes(3, 2))
    job = rig.add(count=8, retries=3, run_time=failing_on("n1", 600))
    rig.run(29)
    assert (rig.why(job).code, rig.node("n1").held_for) == (Code.RETRY_ELSEWHERE, ())
    other = rig.add(count=2, at=30)
    rig.run(100)
    assert rig.starts(other) == [30, 30]


def test_a_bad_node_is_set_aside_as_soon_as_a_task_succeeds_elsewhere():
    rig = Rig("", nodes(3, 2))
    job = rig.add(count=100, retries=3, run_time=failing_on("n1", 5))
    rig.run()
    assert max(attempt.launched for attempt in rig.of(job) if attempt.hostname == "n1") < 5


def test_failures_on_a_bad_node_use_no_retries():
    def run(attempt):
        failed_elsewhere = any(
            each.index == attempt.index and each.hostname != "n1" and each.outcome for each in rig.of(job)
        )
        if attempt.hostname == "n1":
            return Run(0.3, Report.FAILED)
        return Run(20, Report.FINISHED if attempt.number == 1 or failed_elsewhere else Report.FAILED)

    rig = Rig("", nodes(3, 2))
    job = rig.add(count=12, retries=1, run_time=run)
    rig.run()
    assert rig.state(job) is JobState.SUCCEEDED
    assert max(attempt.number for attempt in rig.of(job)) >= 3


def test_a_command_that_fails_everywhere_still_fails_its_job():
    rig = Rig("", nodes(3, 2))
    job = rig.add(count=12, retries=3, run_time=lambda attempt: Run(0.3, Report.FAILED))
    rig.run(600)
    assert rig.state(job) is JobState.FAILED
    assert max(attempt.number for attempt in rig.of(job)) == 4
