"""Two queues with endless backlogs of small tasks, and one large task that is first in its queue."""

from random import Random

import pytest

from heddle.core.values.reasons import Code
from heddle.core.values.records import Outcome
from heddle.sim.cluster import Run
from tests.core.rig import Rig, nodes

FLAT = "queues: {a: {}, b: {}}"
NESTED = "queues: {a: {queues: {p: {}, q: {}, r: {}, s: {}}}, b: {}}"


@pytest.mark.parametrize("limit", [{}, {"time_limit": 3500}])
@pytest.mark.parametrize(("seed", "cpus"), [(0, 6), (4, 6), (0, 8), (1, 8), (2, 8)])
def test_later_tasks_that_keep_the_guarantee_full_make_way_for_the_first_job(seed, cpus, limit):
    times = Random(seed).choices(range(1400, 3500), k=97)

    def run_time(attempt):
        return Run(times[(attempt.index + 31 * int(attempt.job_id[1:])) % 97])

    rig = Rig("queues: {a: {capacity: 50%}, b: {capacity: 50%}}", nodes(4, 8))
    rig.add(queue="b", count=1000, run_time=run_time, **limit)
    older = rig.add(queue="a", count=16, run_time=run_time, **limit)
    large = rig.add(queue="a", cpus=cpus, run_time=100, at=1)
    rig.add(queue="a", count=1000, run_time=run_time, at=2, **limit)
    rig.run(3560)
    assert rig.starts(large)
    assert not rig.outcomes(older)[Outcome.PREEMPTED]
    assert sum(each.made_way_for == large for each in rig.attempts.values()) <= 2 * cpus


def in_turn(*times):
    return lambda attempt: Run(times[attempt.index % len(times)])


def overtaken(config, queue, **later):
    """`large` holds the node of b's tasks. They end, `later` fills a's guarantee, and b takes the node back at 500."""
    rig = Rig(config, nodes(2))
    rig.add(queue="b", count=4, run_time=in_turn(100, 200, 300, 400))
    rig.add(queue=queue, run_time=1000, at=1)
    large = rig.add(queue=queue, cpus=4, run_time=100, at=2)
    return rig, large, rig.add(queue=queue, at=3, **later)


@pytest.mark.parametrize(("config", "queue", "level"), [(FLAT, "a", "root.a"), (NESTED, "p", "root.a")])
def test_a_loan_stands_until_the_older_tasks_have_ended_wherever_they_run(config, queue, level):
    rig, large, _ = overtaken(config, queue, count=4)
    rig.add(queue="b", count=4, at=500)
    rig.run(900)
    assert [each.queue for each in rig.reasons(large) if each.code is Code.GUARANTEE_FULL] == [level]
    rig.run(1020)
    assert rig.starts(large) == [pytest.approx(1001, abs=2)]


def test_guaranteed_work_lives_if_the_overtakers_leave_a_whole_node():
    rig, large, later = overtaken(FLAT, "a", count=4)
    guaranteed = rig.add(queue="b", cpus=3, at=500)
    rig.run(1020)
    assert (rig.running(large, guaranteed), rig.outcomes(guaranteed)) == ([1, 1], {})
    assert rig.outcomes(later) == {Outcome.PREEMPTED: 4}


@pytest.mark.parametrize(
    ("a", "keys"),
    [("{}", {"restartable": False}), ("{preemption: {preemptable: false}}", {})],
    ids=["not restartable", "shielded"],
)
def test_later_tasks_that_cannot_be_preempted_leave_the_first_job_its_part(a, keys):
    times = in_turn(611, 947, 1303, 733, 1109, 859, 1201)
    rig = Rig(f"queues: {{a: {a}, b: {{}}}}", nodes(4, 8))
    rig.add(queue="b", count=1000, run_time=times)
    rig.add(queue="a", count=16, run_time=times)
    large = rig.add(queue="a", cpus=8, run_time=100, at=1)
    later = rig.add(queue="a", count=1000, run_time=times, at=2, **keys)
    rig.run(2 * 1303)
    assert rig.outcomes(large) == {Outcome.FINISHED: 1}
    assert rig.running(later) >= 15


def test_a_standby_hold_whose_room_is_all_lent_recalls_it():
    rig = Rig(FLAT, nodes(2, 8))
    rig.add(queue="b", count=100, cpus=4, run_time=in_turn(1205, 1235, 9000, 9000))
    rig.add(queue="a", count=8, run_time=in_turn(747, 921, 991, 1181, 509, 678, 1128, 1224))
    large = rig.add(queue="a", cpus=8, at=1)
    rig.add(queue="a", count=100, at=2)
    rig.run(1250)
    assert rig.running(large) == 1


def test_a_first_job_awaits_its_guarantee_through_a_restart_but_not_once_preemption_is_off():
    rig, large, _ = overtaken(FLAT, "a", count=4)
    rig.add(queue="b", count=4, at=500)
    rig.run(600)
    rig.restart()
    rig.wait(5)
    assert Code.GUARANTEE_FULL in [each.code for each in rig.reasons(large)]
    rig.reload(FLAT + "\npreemption: {enabled: false}")
    assert Code.GUARANTEE_FULL not in [each.code for each in rig.reasons(large)]
