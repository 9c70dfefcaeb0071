import math
from types import SimpleNamespace

from heddle.core.values.records import Report
from heddle.sim.allocator import Allocator, Node
from heddle.sim.executors import Executors, Run


def running(seconds, time_limit=None):
    allocator = Allocator(0)
    allocator.add(Node("n", {"cpus": 1000}))
    executors = Executors(allocator)
    executors.start(0, SimpleNamespace(id="t", node_id="n"), 0, Run(seconds), time_limit)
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
