import math
from types import SimpleNamespace

import pytest

from heddle.core.values.job_spec import GroupSpec
from heddle.core.values.records import Report
from heddle.sim.allocator import Allocator, Node
from heddle.sim.executors import Executors, Run


def running(seconds, time_limit=None, time_to_die=0):
    allocator = Allocator(0)
    allocator.add(Node("n", {"cpus": 1000}))
    executors = Executors(allocator, time_to_die)
    group = GroupSpec("g", {}, (), time_limit=time_limit, kill_grace=5)
    executors.start(0, SimpleNamespace(id="t", node_id="n", max_kill_grace=None), 0, Run(seconds), group)
    assert [status.report for status in executors.take_statuses(0)] == [Report.RUNNING]
    return executors


def end_of(executors, now=0):
    when = executors.next_time(now)
    [status] = executors.take_statuses(when)
    assert executors.next_time(when) == math.inf
    return when, status.report


def test_a_task_may_use_all_of_its_time_limit():
    assert end_of(running(10, time_limit=10)) == (10, Report.FINISHED)


def test_a_task_that_needs_longer_times_out():
    assert end_of(running(math.inf, time_limit=10)) == (10, Report.TIMED_OUT)


def test_suspended_time_counts_for_nothing_however_often_the_messages_come():
    executors = running(60, time_limit=10)
    executors.suspend(4, "t")
    executors.suspend(5, "t")
    assert executors.next_time(5) == math.inf
    executors.resume(100, "t")
    executors.resume(101, "t")
    assert end_of(executors, 101) == (106, Report.TIMED_OUT)


def test_a_suspended_task_is_killed_at_once_and_only_once():
    executors = running(60)
    executors.suspend(4, "t")
    executors.end(5, "t", Report.KILLED)
    executors.end(5, "t", Report.KILLED)
    assert end_of(executors, 5) == (5, Report.KILLED)


@pytest.mark.parametrize(
    ("time_to_die", "grace", "end"), [(0, None, 10), (3, None, 13), (99, None, 15), (99, 20, 30), (99, 80, 60)]
)
def test_a_killed_task_dies_in_its_own_time_or_at_the_end_of_its_grace_or_its_work(time_to_die, grace, end):
    executors = running(60, time_to_die=time_to_die)
    executors.kill(10, "t", grace)
    assert end_of(executors, 10) == (end, Report.KILLED)


@pytest.mark.parametrize(("grace", "end"), [(0, 12), (None, 15)])
def test_a_second_kill_can_only_hasten_the_end(grace, end):
    executors = running(math.inf, time_to_die=99)
    executors.kill(10, "t", None)
    executors.suspend(11, "t")
    executors.kill(12, "t", grace)
    assert end_of(executors, 12) == (end, Report.KILLED)


def test_a_slow_task_uses_its_grace_after_its_time_limit():
    assert end_of(running(math.inf, time_limit=10, time_to_die=99)) == (15, Report.TIMED_OUT)
