import pytest

from heddle import words
from heddle.core.values.events import HoldJob, MoveJob, UpdateJob
from heddle.core.values.flat_reasons import flatten
from tests.core.rig import ADMIN, Rig, group, nodes

SHORTEST = "queues: {a: {order: shortest, max_wait: 1h}}"
GANGS = pytest.mark.parametrize("gang", [False, True])


def one_slot(config=SHORTEST, **run_times):
    """Each user named has run jobs of those lengths. The only CPU is busy from 1000 s to 1100 s, and it is 1001 s."""
    rig = Rig(config, nodes(1, cpus=1))
    for user, lengths in run_times.items():
        for seconds in lengths:
            rig.add(user=user, run_time=seconds, queue="a")
            rig.run()
    rig.add(user="blocker", at=1000, run_time=100, time_limit=100, queue="a")
    rig.run(1001)
    return rig


def add(rig, user="u1", run_time=10, queue="a", **keys):
    job = rig.add(user=user, run_time=run_time, queue=queue, **keys)
    rig.wait(1)
    return job


def in_order_of_start(rig, *jobs):
    rig.run()
    return sorted(jobs, key=lambda job: rig.starts(job)[0])


def estimate(rig, job):
    return next(each.run_time for each in rig.reasons(job) if each.code == "shortest_first")


@GANGS
def test_jobs_go_by_priority_then_by_time_limit_and_then_by_age(gang):
    rig = one_slot()
    keys = [{}, {"time_limit": 900}, {"time_limit": 60}, {"time_limit": 60}, {"priority": 1}]
    none, long, short, later, urgent = (add(rig, f"u{n}", gang=gang, **each) for n, each in enumerate(keys))
    assert in_order_of_start(rig, none, long, short, later, urgent) == [urgent, short, later, long, none]


@pytest.mark.parametrize(
    ("run_times", "keys", "expected"),
    [
        ([], {}, None),
        ([], {"time_limit": 70}, 70),
        ([30], {"time_limit": 70}, 30),
        ([500, 10, 30], {}, 20),
        ([100, 200], {"time_limit": 70}, 70),
    ],
)
def test_the_estimate_is_the_mean_of_the_last_two_run_times_capped_by_the_limit(run_times, keys, expected):
    rig = one_slot(u1=run_times)
    job = add(rig, **keys)
    assert estimate(rig, job) == expected
    rig.restart()
    rig.wait(1)
    assert estimate(rig, job) == expected


def test_a_run_time_is_the_longest_attempt_of_a_job_in_any_queue():
    rig = Rig("queues: {a: {order: shortest}, b: {}}", nodes(1, cpus=1))
    rig.add(group(count=3), queue="b", run_time=20)
    rig.run()
    add(rig, "blocker", run_time=100)
    job = add(rig)
    assert estimate(rig, job) == 20
    assert "expects this one to run for 20s. In 23h59m59s" in " ".join(
        words.explain(r, rig.now) for r in rig.reasons(job)
    )


@GANGS
def test_a_job_that_ends_reorders_its_users_waiting_jobs_before_its_room_is_given_away(gang):
    rig = one_slot()
    other, own = add(rig, time_limit=500, gang=gang), add(rig, "blocker", time_limit=900, gang=gang)
    assert in_order_of_start(rig, other, own) == [own, other]


def test_jobs_with_the_same_estimate_go_by_age_whatever_their_limits():
    rig = one_slot(u1=[10])
    jobs = [add(rig, time_limit=limit) for limit in (900, 50, 900, 70)]
    assert in_order_of_start(rig, *jobs) == jobs


@GANGS
@pytest.mark.parametrize("restart", [False, True])
def test_a_stream_of_short_jobs_keeps_a_long_one_waiting_for_only_max_wait(gang, restart):
    rig = one_slot(SHORTEST.replace("1h", "10m"))
    long, longer = add(rig, "u2", time_limit=5000, gang=gang), add(rig, "u3", gang=gang)
    for at in range(1010, 1900, 50):
        rig.add(at=at, run_time=60, time_limit=60, gang=gang)
    rig.run(1300)
    if restart:
        rig.restart()
    rig.run(2000)
    assert (rig.starts(long), rig.starts(longer)) == ([1640], [1650])


def test_a_start_is_promised_only_once_no_shorter_job_can_go_first():
    rig = one_slot(SHORTEST.replace("1h", "30s"))
    gang = add(rig, time_limit=500, gang=True)
    said = [("gang_collecting", None), ("shortest_first", 1031), ("expected_start", 1105)]
    assert [(each.code, flatten(each).until) for each in rig.reasons(gang)] == said
    rig.run(1031)
    assert [(each.code, flatten(each).until) for each in rig.reasons(gang)] == [("gang_collecting", 1105)]
    short = add(rig, "u2", time_limit=20, priority=1)
    assert in_order_of_start(rig, short, gang) == [gang, short]


def test_backfill_goes_by_time_limits_and_nobody_is_killed_for_outrunning_an_estimate():
    rig = Rig(SHORTEST, nodes(2, cpus=1))
    for user, seconds in (("wide", 5), ("u1", 10)):
        add(rig, user, seconds)
        rig.run()
    rig.run(99)
    add(rig, "old", 1000, time_limit=1000)
    wide = add(rig, "wide", count=2, gang=True)
    too_long, in_time = add(rig, time_limit=2000), add(rig, run_time=800, time_limit=900)
    rig.run()
    assert [rig.starts(job) for job in (in_time, wide, too_long)] == [[102], [1099, 1099], [1109]]
    assert {each.outcome for each in rig.attempts.values()} == {"finished"}


def test_a_short_gang_that_starts_beside_the_first_job_leaves_its_room_held():
    rig = Rig(SHORTEST, nodes(4, cpus=1), offer_delay=0.5)
    add(rig, "old", 1000, time_limit=1000, count=2)
    wide = add(rig, "u2", count=3, time_limit=3000, gang=True)
    longest = add(rig, "u3", 4000, count=2, time_limit=4000, gang=True)
    rig.run(700)
    short = add(rig, "u4", time_limit=2000, gang=True)
    assert in_order_of_start(rig, wide, longest, short) == [short, wide, longest]


def test_time_on_hold_is_not_waiting():
    rig = one_slot(SHORTEST.replace("1h", "50s"))
    held = add(rig, time_limit=500)
    rig.do(HoldJob(held, ADMIN))
    rig.run(1090)
    rig.do(HoldJob(held, ADMIN, held=False))
    short = add(rig, "u2", time_limit=20)
    assert in_order_of_start(rig, held, short) == [short, held]


@pytest.mark.parametrize("change", ["update", "move", "reload"])
def test_waiting_jobs_follow_a_new_limit_queue_or_order(change):
    config = "queues: {a: {order: shortest, capacity: 99%}, b: {capacity: 1%}}"
    rig = one_slot(config.replace("shortest", "fifo") if change == "reload" else config)
    old = add(rig, "u2", time_limit=500)
    new = add(rig, time_limit=900 if change == "update" else 20, queue="b" if change == "move" else "a")
    if change == "reload":
        rig.reload(config)
    else:
        rig.do(UpdateJob(new, ADMIN, time_limit=20) if change == "update" else MoveJob(new, "a", ADMIN))
    assert in_order_of_start(rig, old, new) == [new, old]
    assert not any(rig.scheduler.state.run_times.readers.values())


def test_a_user_at_a_cap_goes_on_shortest_first_as_it_eases():
    rig = Rig("queues: {a: {order: shortest, user_limit: {max: {cpus: 1}}}}", nodes(1))
    add(rig, run_time=500)
    long, short, middle = (add(rig, time_limit=limit) for limit in (90, 20, 50))
    assert in_order_of_start(rig, long, short, middle) == [short, middle, long]
