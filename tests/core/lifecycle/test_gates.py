"""Tasks that a user's hold or `max_parallel` keeps back are not demand."""

import pytest

from heddle.core.values.events import HoldJob, UpdateJob
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome
from tests.core.rig import ADMIN, Rig, cpus, job, nodes

HALVES = "{queues: {a: {capacity: 50%}, b: {capacity: 50%}}, preemption: {delay: 1s}}"


def test_max_parallel_holds_through_a_restart_and_is_the_reason():
    rig = Rig("", nodes(2))
    capped = rig.add(count=7, max_parallel=3, run_time=10)
    rig.wait(5)
    rig.restart()
    rig.wait()
    assert [(each.code, each.tasks, each.maximum) for each in rig.reasons(capped)] == [(Code.MAX_PARALLEL, 4, 3)]
    assert cpus(rig.queue("default").pending) == 0
    rig.run()
    assert rig.starts(capped) == [0, 0, 0, 10, 10, 10, 20]


@pytest.mark.parametrize(("keys", "victims"), [({"max_parallel": 2}, 2), ({}, 4)])
def test_nothing_is_preempted_for_tasks_past_max_parallel(keys, victims):
    rig = Rig(HALVES, nodes(2))
    borrower = rig.add(count=8, queue="a")
    rig.wait()
    owner = rig.add(count=8, queue="b", **keys)
    rig.wait(300)
    assert (rig.running(owner), rig.outcomes(borrower)) == (victims, {Outcome.PREEMPTED: victims})


def test_a_task_whose_place_is_busy_takes_none_of_the_places_under_max_parallel():
    rig = Rig("", nodes(2))
    rig.add(cpus=4, prefer={"hosts": ["n0"], "strict": True})
    rig.wait()
    capped = rig.add(items=[{"prefer": {"hosts": [host], "strict": True}} for host in ("n0", "n1")], max_parallel=1)
    rig.wait(5)
    assert rig.hosts(capped) == ["n1"]


def test_max_parallel_is_raised_lowered_and_lifted():
    rig = Rig("", nodes(2))
    capped = rig.add(count=20, max_parallel=1, run_time=10)
    rig.do(UpdateJob(capped, ADMIN, max_parallel=4))
    assert rig.running(capped) == 4
    rig.do(UpdateJob(capped, ADMIN, max_parallel=2))
    assert rig.running(capped) == 4
    rig.restart()
    rig.wait(11)
    assert rig.running(capped) == 2
    rig.do(UpdateJob(capped, ADMIN, max_parallel=float("inf")))
    assert rig.running(capped) == 8


def test_a_held_job_lets_its_tasks_finish_and_then_gives_up_its_slot():
    rig = Rig("queues: {q: {max_running_jobs: 1}}", nodes(1))
    held, other = rig.add(count=6, run_time=10), rig.add(run_time=10)
    rig.wait()
    rig.do(HoldJob(held, ADMIN))
    rig.restart()
    rig.wait(50)
    assert [(each.code, each.user) for each in rig.reasons(held)] == [(Code.HELD, "admin")]
    assert (rig.starts(held), rig.starts(other), cpus(rig.queue("q").pending)) == ([0] * 4, [10], 0)
    rig.do(HoldJob(held, ADMIN, held=False))
    rig.run()
    assert (rig.state(held), [round(attempt.waited) for attempt in rig.of(held)]) == (JobState.SUCCEEDED, [0] * 6)


def test_a_held_job_frees_the_room_that_was_reserved_for_it():
    rig = Rig("", nodes(1))
    rig.add(count=2)
    rig.wait()
    large, small = rig.add(cpus=4), rig.add(count=2, at=5)
    rig.wait(10)
    assert (rig.why(large).code, rig.running(small)) == (Code.RESERVED, 0)
    rig.do(HoldJob(large, ADMIN))
    assert rig.running(small) == 2


@pytest.mark.parametrize("keys", [{}, {"gang": {"timeout": 5}}])
def test_a_job_that_is_submitted_on_hold_neither_preempts_nor_times_out(keys):
    rig = Rig(HALVES, nodes(2))
    borrower = rig.add(count=8, queue="a")
    held = rig.submit(job(count=2, queue="b", **keys), at=1, hold=True)
    rig.wait(100)
    rig.restart()
    rig.wait(100)
    assert (rig.why(held).code, rig.outcomes(borrower)) == (Code.HELD, {})
    rig.do(HoldJob(held, ADMIN, held=False))
    rig.wait(4)
    assert rig.running(held) == 2


def test_a_gangs_timeout_counts_from_its_release():
    rig = Rig("", nodes(1))
    rig.add(count=4)
    gang = rig.add(count=2, gang={"timeout": 10}, at=1)
    rig.schedule(HoldJob(gang, ADMIN), at=5)
    rig.schedule(HoldJob(gang, ADMIN, held=False), at=50)
    rig.wait(99)
    assert (rig.jobs[gang].reason.code, rig.jobs[gang].ended) == (Code.GANG_TIMEOUT, 60)
