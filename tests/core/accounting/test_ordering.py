"""Whose turn it is. Numbered cases restate tests of Hadoop's CapacityScheduler and of YuniKorn."""

from collections import Counter

import pytest

from heddle.core.values.events import SetPriority
from tests.core.rig import ADMIN, Rig, node, nodes


def launch_order(rig):
    return [attempt.job_id for attempt in rig.attempts.values()]


def test_busy_queues_get_their_guarantees():
    rig = Rig("queues: {a: {capacity: 70%}, b: {capacity: 30%}}", nodes(5))
    a, b = rig.add(queue="a", count=99), rig.add(queue="b", count=99)
    rig.wait()
    assert rig.running(a, b) == [14, 6]


def test_idle_capacity_is_lent_inside_a_parent_first():
    rig = Rig("queues: {p: {capacity: 75%, queues: {a: {}, idle: {}}}, b: {capacity: 25%}}", nodes(4))
    a, b = rig.add(queue="a", count=99), rig.add(queue="b", count=99)
    rig.wait()
    assert rig.running(a, b) == [12, 4]


def test_a_queue_with_no_guarantee_gets_only_what_is_left():
    rig = Rig("queues: {a: {capacity: 100%}, spare: {capacity: 0%}}", nodes(2))
    spare, a = rig.add(queue="spare", count=8), rig.add(queue="a", count=6)
    rig.wait()
    assert rig.running(a, spare) == [6, 2]


def test_queues_are_compared_by_their_dominant_resource():
    rig = Rig("queues: {a: {}, b: {}}", [node("n", 9, mem=18)])
    a, b = rig.add(queue="a", count=9, cpus=1, mem=4), rig.add(queue="b", count=9, cpus=3, mem=1)
    rig.wait()
    assert rig.running(a, b) == [3, 2]


@pytest.mark.parametrize(("in_a", "in_b", "first"), [(0, 1, "a"), (2, 2, "b"), (3, 4, "b")])
def test_yarn_5_the_least_served_queue_goes_first(in_a, in_b, first):
    rig = Rig("queues: {a: {capacity: 30%}, b: {capacity: 70%}}", nodes(2, 10))
    for queue, count in (("a", in_a), ("b", in_b)):
        if count:
            rig.add(queue=queue, count=count)
    rig.wait()
    jobs = {queue: rig.add(queue=queue) for queue in "ab"}
    rig.wait()
    assert launch_order(rig)[-2] == jobs[first]


def test_yarn_8_fair_order_serves_the_job_that_uses_least():
    rig = Rig("queues: {a: {order: fair}}", [node("n", 16)])
    big, small = rig.add(count=2, cpus=2), rig.add(count=3, cpus=1)
    rig.wait()
    assert launch_order(rig) == [big, small, small, big, small]


def test_yarn_8_fifo_order_is_by_priority_and_then_age():
    rig = Rig("", [node("n", 16)])
    old, urgent, young = rig.add(count=2, priority=3), rig.add(count=2, priority=5), rig.add(priority=3)
    rig.wait()
    assert launch_order(rig) == [urgent, urgent, old, old, young]


def test_a_new_priority_takes_effect_at_once():
    rig = Rig("", [node("n", 1)])
    jobs = [rig.add(run_time=10) for _ in range(3)]
    rig.do(SetPriority(jobs[2], 1, ADMIN))
    rig.run()
    assert launch_order(rig) == [jobs[2], jobs[0], jobs[1]]


def test_yunikorn_16_equal_queues_share_equally():
    rig = Rig("queues: {a: {}, b: {}}", nodes(2, 20, mem=10))
    a, b = rig.add(queue="a", count=20), rig.add(queue="b", count=20)
    rig.wait()
    assert rig.running(a, b) == [10, 10]


@pytest.mark.parametrize(("node_policy", "expected"), [("spread", [2] * 10), ("pack", [10, 10])])
def test_yunikorn_16_nodes_are_spread_over_or_packed(node_policy, expected):
    rig = Rig(f"node_policy: {node_policy}", nodes(10, 20, mem=10))
    job = rig.add(count=20)
    rig.wait()
    assert list(Counter(rig.hosts(job)).values()) == expected


def test_the_same_events_give_the_same_commands():
    def run():
        rig = Rig("queues: {a: {order: fair}, b: {}}", nodes(6))
        for n in range(12):
            prefer = {"hosts": [f"n{n % 6}", f"n{n % 4}"]}
            rig.add(queue="ab"[n % 2], count=5, cpus=1 + n % 3, at=n, run_time=7 + n, prefer=prefer)
        rig.run()
        return [(each.id, each.hostname, each.launched) for each in rig.attempts.values()]

    assert run() == run()


def test_queues_take_turns_on_a_single_slot():
    rig = Rig("queues: {a: {capacity: 70%}, b: {capacity: 30%}}", [node("n", 1)])
    a, b = rig.add(queue="a", count=99, run_time=10), rig.add(queue="b", count=99, run_time=10)
    rig.wait(35)
    assert launch_order(rig) == [a, b, a, b]


@pytest.mark.parametrize("priority", [0, 9])
def test_in_fair_order_neither_many_jobs_nor_a_priority_wins_a_user_more(priority):
    rig = Rig("root: {order: fair}", nodes(2))
    many = [rig.add(count=20, run_time=10 + n % 4, priority=priority) for n in range(12)]
    single = rig.add(count=500, run_time=11.5, user="u2", at=1)
    for until in range(20, 200, 20):
        rig.run(until)
        assert (sum(rig.running(*many)), rig.running(single)) == (4, 4)


def test_in_fair_order_a_priority_orders_the_users_own_jobs():
    rig = Rig("root: {order: fair}", nodes(2))
    low, high, other = rig.add(count=9), rig.add(count=9, priority=5), rig.add(count=9, user="u2")
    rig.wait()
    assert rig.running(low, high, other) == [0, 4, 4]
