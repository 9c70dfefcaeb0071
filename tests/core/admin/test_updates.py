"""Changing the time limit of a live job."""

import math

import pytest

from heddle.core.values.events import UpdateJob
from heddle.core.values.reasons import Code
from heddle.core.values.records import Report
from tests.core.rig import ADMIN, Rig, group, nodes


@pytest.mark.parametrize(
    ("before", "after", "end", "report"),
    [
        (10, 40, 40, Report.TIMED_OUT),
        (10, math.inf, 60, Report.FINISHED),
        (None, 20, 20, Report.TIMED_OUT),
        (50, 2, 5, Report.TIMED_OUT),
    ],
)
def test_running_and_later_tasks_get_the_new_limit(before, after, end, report):
    rig = Rig("", nodes(1))
    job = rig.add(group(2, cpus=4, name="a", time_limit=before), run_time=60)
    rig.wait(5)
    rig.do(UpdateJob(job, ADMIN, "a", time_limit=after))
    rig.restart()
    rig.run()
    first, second = rig.of(job)
    assert (first.ended, first.report, second.report) == (end, report, report)
    assert second.ended - second.launched == pytest.approx(min(after, 60))


def test_a_limit_is_within_the_queues_max_lifetime():
    rig = Rig("queues: {q: {max_lifetime: 1h}}", nodes(1))
    job = rig.add(time_limit=60)
    for limit in (3601, math.inf):
        assert rig.refusal(UpdateJob(job, ADMIN, time_limit=limit)).code is Code.MAX_LIFETIME


def test_a_backfilled_task_is_extended_only_up_to_the_promised_start():
    rig = Rig("", nodes(1))
    first = rig.add(cpus=2, time_limit=100, kill_grace=0)
    large, short = rig.add(cpus=4, at=1), rig.add(time_limit=20, kill_grace=0, at=10)
    rig.wait(11)
    assert (rig.why(large).starts_by, rig.running(short)) == (100, 1)
    for job, limit in ((short, 91), (first, 101)):
        reason = rig.refusal(UpdateJob(job, ADMIN, time_limit=limit))
        assert (reason.code, reason.job) == (Code.PROMISED_START, large)
    rig.do(UpdateJob(short, ADMIN, time_limit=90))
    rig.wait(200)
    assert (rig.jobs[short].ended, rig.starts(large)) == (100, [100])


def test_a_first_job_keeps_its_held_room_when_it_gets_a_time_limit():
    rig = Rig("", nodes(1))
    rig.add(cpus=2, run_time=100)
    large = rig.add(cpus=4, at=1)
    rig.add(count=100, run_time=500, at=2)
    rig.wait(10)
    rig.do(UpdateJob(large, ADMIN, time_limit=60))
    rig.wait(100)
    assert rig.starts(large) == [100]


def test_a_shorter_limit_brings_a_promised_start_forward_and_lets_a_waiting_task_backfill():
    rig = Rig("", nodes(1))
    first = rig.add(cpus=2, time_limit=100, kill_grace=0)
    large, waiting = rig.add(cpus=4, at=1), rig.add(kill_grace=0, at=2)
    rig.wait(10)
    rig.do(UpdateJob(first, ADMIN, time_limit=50))
    assert (rig.why(large).starts_by, rig.running(waiting)) == (50, 0)
    rig.do(UpdateJob(waiting, ADMIN, time_limit=30))
    assert rig.running(waiting) == 1
