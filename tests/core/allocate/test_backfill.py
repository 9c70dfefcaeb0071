import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heddle.core.values.events import Surveyed
from heddle.core.values.reasons import Code
from tests.core.rig import Rig, node, nodes

HOLDERS = pytest.mark.parametrize("holder", [{"cpus": 3}, {"count": 3, "gang": True}], ids=["reservation", "gang"])


def held(holder, config="", **running):
    """Half of the one node is busy until 100 s, and the holder needs three quarters of it."""
    rig = Rig(config, nodes(1))
    rig.add(count=2, run_time=100, **{"time_limit": 100, "kill_grace": 0, **running})
    job = rig.add(at=1, **holder)
    rig.wait(10)
    return rig, job


@HOLDERS
def test_the_holder_is_promised_a_start(holder):
    rig, job = held(holder)
    assert (rig.why(job).code in (Code.RESERVED, Code.GANG_COLLECTING), rig.why(job).starts_by) == (True, 100)


@HOLDERS
def test_tasks_that_end_in_time_borrow_the_room_shortest_first(holder):
    rig, job = held(holder)
    late, long, short = (rig.add(cpus=2, time_limit=limit, run_time=limit) for limit in (86, 50, 20))
    rig.wait(100)
    assert [rig.starts(each) for each in (short, long, late)] == [[10], [30], []]
    assert set(rig.starts(job)) == {100}


@HOLDERS
def test_room_that_the_holder_will_not_need_is_lent_for_good(holder):
    rig, job = held(holder)
    endless = rig.add(count=2)
    rig.wait(100)
    assert (rig.starts(endless), set(rig.starts(job))) == ([10], {100})


@HOLDERS
def test_with_no_promise_nothing_that_it_needs_is_lent(holder):
    rig = Rig("", nodes(1))
    rig.add(count=2)
    rig.add(at=1, **holder)
    short = rig.add(time_limit=1, at=2)
    rig.wait(50)
    assert rig.of(short) == []


@HOLDERS
def test_it_can_be_turned_off(holder):
    rig, _ = held(holder, "reservations: {backfill: false}")
    short = rig.add(time_limit=1)
    rig.wait(50)
    assert rig.of(short) == []


@given(st.integers(0, 10**6))
def test_a_holder_is_never_delayed_past_its_promise(seed):
    dice = random.Random(seed)
    rig, promises = Rig("", nodes(3)), {}
    for _ in range(20):
        limit, gang = dice.choice([10, 40, 150]), dice.random() < 0.5
        shape = {"count": dice.randint(1, 5), "cpus": dice.choice([1, 2])} if gang else {"cpus": dice.randint(1, 4)}
        rig.add(gang=gang, time_limit=limit, run_time=limit * dice.choice([0.3, 1]), at=dice.randint(0, 60), **shape)

    def note_promises(now, decision):
        for job in rig.scheduler.jobs:
            for reason in rig.reasons(job):
                if reason.code in (Code.RESERVED, Code.GANG_COLLECTING) and reason.starts_by is not None:
                    promises[job] = min(reason.starts_by, promises.get(job, reason.starts_by))

    rig.observers.append(note_promises)
    rig.run()
    assert all(rig.starts(job)[0] <= promise + 0.2 for job, promise in promises.items())


def test_a_gang_that_waits_for_the_quota_has_a_promise_and_lends_its_part():
    rig = Rig("", nodes(4))
    rig.do(Surveyed(rig.allocator.listings(), quota={"cpus": 4000}))
    rig.add(count=2, run_time=100, time_limit=100, at=1)
    gang, long, short = (
        rig.add(count=4, gang=True, at=2),
        rig.add(at=3),
        rig.add(count=3, time_limit=20, run_time=20, at=4),
    )
    rig.wait(10)
    assert rig.why(gang).starts_by == 106
    rig.wait(100)
    assert (rig.starts(short), rig.starts(gang), rig.starts(long)) == ([4, 4, 24], [101] * 4, [])


def test_a_node_that_the_gang_will_not_need_goes_to_a_task_that_comes_later():
    rig = Rig("", nodes(5, 1))
    rig.add(count=3, time_limit=100, run_time=100)
    gang, task = rig.add(count=4, gang=True, at=1), rig.add(at=2)
    rig.run(200)
    assert (rig.starts(task), rig.starts(gang)) == ([2], [100] * 4)


def test_short_jobs_that_their_queues_maximum_holds_back_do_not_hide_one_that_can_backfill():
    rig = Rig("queues: {a: {}, capped: {max: {cpus: 1}}}", [node("n0", 8)])
    rig.add(queue="capped", time_limit=1000, run_time=1000)
    rig.add(queue="a", cpus=4, time_limit=1000, run_time=1000)
    rig.add(queue="a", cpus=8, at=1)
    for _ in range(210):
        rig.add(queue="capped", time_limit=10, at=2)
    short = rig.add(queue="a", time_limit=60, at=3)
    rig.run(5)
    assert rig.starts(short) == [3]


def test_a_task_that_has_reserved_one_node_backfills_another():
    rig, on_n0 = Rig("", nodes(2)), [{"attribute": "hostname", "in": ["n0"]}]
    for run_time in (50, 1000):
        rig.add(cpus=2, time_limit=1000, run_time=run_time, constraints=on_n0)
    rig.add(count=3, constraints=[{"attribute": "hostname", "in": ["n1"]}])
    rig.add(count=4, gang=True, constraints=on_n0, at=1)
    short = rig.add(cpus=2, time_limit=100, at=2)
    rig.run(until=10)
    assert (rig.why(short).code, rig.why(short).host) == (Code.RESERVED, "n1")
    rig.run(until=60)
    assert (rig.starts(short), rig.hosts(short)) == ([50], ["n0"])


def test_the_time_limit_of_a_newer_task_lets_no_backfill_delay_the_first_job():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1))
    for run_time in (20, 50, 50, 100):
        rig.add(queue="a", run_time=run_time)
    first = rig.add(queue="a", cpus=3, at=1)
    newer = rig.add(queue="b", time_limit=1000, run_time=1000, at=2)
    rig.add(queue="a", time_limit=500, run_time=500, at=60)
    rig.run(until=200)
    assert (rig.starts(newer), rig.starts(first)) == ([20], [100])
