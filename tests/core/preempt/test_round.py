"""Numbered cases restate tests of Hadoop's CapacityScheduler and of YuniKorn."""

import pytest

from heddle.core.values.commands import Kill
from heddle.core.values.events import HoldJob, Status, Surveyed
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.sim.cluster import Cluster, LoseNode
from tests.core.by_hand import ByHand, launched, only
from tests.core.rig import ADMIN, Rig, cpus, group, job, node, nodes, policy

HALVES = "queues: {a: {}, b: {}}\n"


def victims(rig, *jobs):
    counts = [rig.outcomes(job)[Outcome.PREEMPTED] for job in jobs]
    return counts if len(jobs) > 1 else counts[0]


def borrowed(config=HALVES, size=2, **keys):
    """Queue a has filled the cluster."""
    rig = Rig(config, nodes(size))
    job = rig.add(**{"queue": "a", "count": 4 * size, **keys})
    rig.wait(10)
    return rig, job


def test_a_queue_takes_its_guarantee_back_after_the_delay():
    rig, borrower = borrowed(run_time=1000)
    owner = rig.add(queue="b", count=8, run_time=100)
    rig.wait(29)
    assert (rig.why(owner).preempts_at, rig.queue("b").starved_since, victims(rig, borrower)) == (40, 10, 0)
    rig.wait(20)
    assert (rig.running(borrower, owner), rig.starts(owner), rig.queue("b").starved_since) == ([4, 4], [40] * 4, None)
    assert {each.made_way_for for each in rig.of(borrower) if each.outcome} == {owner}
    rig.run()
    assert (rig.state(borrower), victims(rig, borrower)) == (JobState.SUCCEEDED, 4)


@pytest.mark.parametrize("gang", [False, True])
@pytest.mark.parametrize("restart_at", [42, 44.5])
def test_the_victims_room_is_kept_for_their_asker_through_a_restart(restart_at, gang):
    rig = Rig("queues: {a: {}, b: {}, c: {}}", nodes(3), time_to_die=4, offer_delay=1)
    rig.add(queue="a", count=12)
    owner = rig.add(queue="b", count=4, gang=gang, at=10)
    rig.add(queue="c", count=4, priority=1, at=41)
    rig.run(until=restart_at)
    assert len(rig.jobs[owner].preempting) == 4
    rig.restart()
    rig.run(until=200)
    assert (rig.starts(owner), rig.jobs[owner].preempting) == ([45] * 4, ())


def test_nobody_dies_for_a_gang_that_waits_for_a_lost_node():
    rig = Rig(HALVES, [*nodes(2), node("large", cpus=16)])
    borrower = rig.add(queue="a", count=24)
    rig.add(queue="b", count=2, cpus=4, gang=True, constraints=[{"attribute": "hostname", "in": ["n0", "n1"]}], at=10)
    rig.schedule(LoseNode("n1"), at=20)
    rig.run(until=100)
    assert victims(rig, borrower) == 0


def test_a_starved_queue_does_not_go_before_a_task_that_it_could_not_preempt():
    shielded = "{preemption: {preemptable: false}}"
    rig = Rig(f"queues: {{a: {{queues: {{x: {shielded}, y: {{}}}}}}, b: {{queues: {{x: {{}}, y: {{}}}}}}}}", nodes(4))
    rig.add(queue="a.x", count=10)
    other = rig.add(queue="b.x", count=1000, run_time=50, at=1)
    starved = rig.add(queue="a.y", count=4, at=2)
    rig.run(until=500)
    assert (rig.queue("a.y").starved_since, rig.running(other, starved)) == (2, [5, 1])  # one starts by the second law


def test_no_borrower_is_launched_in_room_that_a_starved_queue_would_take_back_at_once():
    rig = Rig("queues: {small: {capacity: 1%}, a: {preemption: {preemptable: false}}, b: {}}", nodes(4))
    rig.add(queue="a", count=12)
    rig.add(queue="b", count=1000, run_time=50, at=1)
    borrower = rig.add(queue="small", count=1000, at=2)
    rig.run(until=1000)
    assert victims(rig, borrower) == 0


@pytest.mark.parametrize("offer_delay", [0, 1])
def test_no_gang_starts_in_room_that_it_has_collected_if_a_starved_queue_would_preempt_it(offer_delay):
    config = "queues: {small: {capacity: 1%}, a: {capacity: 1%, preemption: {preemptable: false}}, b: {}}"
    rig = Rig(config, nodes(1), offer_delay=offer_delay)
    rig.add(queue="a", cpus=4, run_time=100)
    gang = rig.add(queue="small", count=4, gang=True, at=5)
    owner = rig.add(queue="b", run_time=50, at=10)
    rig.run(until=200)
    assert (victims(rig, gang), rig.running(gang)) == (0, 4)
    assert rig.starts(owner) == [100 + 2 * offer_delay]


def test_no_task_starts_in_room_that_a_queue_with_only_gpus_would_take_back_at_once():
    rig = Rig("queues: {a: {}, ml: {capacity: {gpus: 2}}}", [node("n0", gpus=2)])
    rig.add(queue="ml", count=5, cpus=4, resources={"gpus": 1}, run_time=100)
    on_cpus = rig.add(queue="a", count=2, at=1)
    rig.run(until=600)
    assert (victims(rig, on_cpus), rig.starts(on_cpus)) == (0, [500] * 2)


def test_a_starved_queue_still_gives_freed_room_to_the_task_that_prefers_it():
    rig = Rig("queues: {a: {preemption: {preemptable: false}}, b: {}}", nodes(2, 1))
    for host, run_time in (("n0", 200), ("n1", 100)):
        rig.add(queue="a", run_time=run_time, constraints=[{"attribute": "hostname", "in": [host]}])
    local = rig.add(queue="b", items=[{"prefer": {"hosts": [host]}} for host in ("n0", "n1")], at=1)
    rig.run(until=110)
    assert [(each.index, each.hostname) for each in rig.of(local)] == [(1, "n1")]


def test_the_first_job_preempts_before_an_older_one_that_is_under_way():
    rig = Rig(HALVES, nodes(2))
    older = rig.add(queue="b", count=100, cpus=2, run_time=5)
    rig.schedule(HoldJob(older, ADMIN), at=1)
    rig.add(queue="a", count=8, at=2)
    first = rig.add(queue="b", cpus=4, at=10)
    rig.run(until=10)
    rig.schedule(HoldJob(older, ADMIN, held=False))
    rig.run(until=100)
    assert (rig.starts(first), victims(rig, older)) == ([40], 0)


def test_yunikorn_1_a_full_round():
    core = ByHand(HALVES + "preemption: {delay: 1s, grace: 7s}")
    core.start("n1", "high", queue="a", cpus=4, priority=2)
    low = core.start("n2", "low", queue="a", cpus=4, priority=1)
    core.tell(core.submit(queue="b", cpus=4))
    assert only(Kill, core.tell()) == [Kill(low, "n2", 7)]
    assert not only(Kill, core.tell(after=5))
    _, a, b = core.scheduler.view_queues()
    assert (cpus(a.preempting), cpus(b.reserved), core.why().code) == (4, 4, Code.PREEMPTING)
    assert [each.job_id for each in launched(core.tell(Status(low, Report.KILLED), core.offer("n2")))] == ["j"]
    assert (core.scheduler.view_queues()[0].preempting, core.scheduler.view_queues()[0].reserved) == ({}, {})


def test_small_tasks_cannot_retake_the_pieces():
    core = ByHand(HALVES + "preemption: {delay: 1s}")
    core.tell(core.submit("small", queue="a", count=99), core.offer("n1"), core.offer("n2"))
    core.tell(core.submit(queue="b", cpus=4))
    kills, piece = only(Kill, core.tell()), {"cpus": 1000, "mem": 4_096_000}
    assert len(kills) == 4
    for number, kill in enumerate(kills):
        started = launched(core.tell(Status(kill.attempt_id, Report.KILLED), core.offer(kill.node_id, piece)))
        assert [each.job_id for each in started] == ["j"] * (number == 3)


def test_free_room_is_counted_and_the_fewest_victims_are_taken():
    rig = Rig("queues: {a: {capacity: 10%}, b: {}}", [node("n", 10)])
    large, small = rig.add(queue="a", cpus=3), rig.add(queue="a", count=6, at=5)
    owner = rig.add(queue="b", cpus=4, at=10)
    rig.wait(50)
    assert (victims(rig, large, small), rig.running(owner)) == ([1, 0], 1)


@pytest.mark.parametrize(("priority", "expected"), [(0, [0, 1, 1]), (1000, [1, 1, 0])])
def test_yunikorn_2_the_newest_go_first_unless_priority_protects_them(priority, expected):
    config = (
        "queues: {p: {max: {cpus: 18}, queues: {c1: {capacity: 0%}, c2: {capacity: {cpus: 15}}, c3: {capacity: 0%}}}}"
    )
    rig = Rig(config, nodes(2, 30))
    jobs = [
        rig.add(queue=queue, cpus=5, at=at, priority=p)
        for at, queue, p in ((0, "c1", 0), (1, "c1", 0), (2, "c3", priority))
    ]
    owner = rig.add(queue="c2", cpus=10, at=3)
    rig.wait(60)
    assert (victims(rig, *jobs), rig.running(owner)) == (expected, 1)


@pytest.mark.parametrize(("parent", "leaf", "taken"), [("0%", "1w", 0), ("50%", "1w", 1), ("50%", "0%", 1)])
def test_yunikorn_3_the_asker_needs_a_guarantee_on_its_path(parent, leaf, taken):
    rig, borrower = borrowed(
        f"queues: {{a: {{capacity: 50%}}, p: {{capacity: {parent}, queues: {{b: {{capacity: {leaf}}}}}}}}}"
    )
    rig.add(queue="b")
    rig.wait(60)
    assert victims(rig, borrower) == taken


def test_yunikorn_5_nothing_is_killed_unless_it_helps():
    rig, borrower = borrowed("queues: {a: {capacity: 10%}, b: {}}")
    rig.add(queue="b", cpus=5)
    rig.wait(100)
    assert victims(rig, borrower) == 0


def test_yunikorn_5_one_victim_is_enough_under_a_parents_maximum():
    """YuniKorn kills nothing here, and the asker waits."""
    rig = Rig("queues: {p: {max: {cpus: 8}, queues: {a: {capacity: 0%}, b: {capacity: {cpus: 5}}}}}", nodes(2, 10))
    borrower, owner = rig.add(queue="a", count=2, cpus=2), rig.add(queue="b", cpus=5, at=1)
    rig.wait(60)
    assert (victims(rig, borrower), rig.running(owner)) == (1, 1)


def test_yunikorn_7_only_what_is_over_the_guarantee_of_the_short_resource_is_taken():
    config = "queues: {a: {capacity: {cpus: 8, gpus: 1}}, b: {capacity: {cpus: 8, gpus: 3}}}"
    rig = Rig(config, [node("n", 16, gpus=4)])
    plain, gpu = rig.add(queue="a", count=2, at=1), rig.add(queue="a", count=4, resources={"gpus": 1})
    owner = rig.add(queue="b", count=4, resources={"gpus": 1}, at=2)
    rig.wait(60)
    assert (victims(rig, plain, gpu), rig.running(owner)) == ([0, 3], 3)


@pytest.mark.parametrize(
    ("guarantees", "used", "pending", "taken"),
    [
        ((40, 40, 20), (0, 60, 40), (10, 0, 0), 10),
        # YARN takes only from those above their part of the idle capacity. Here a queue at its guarantee takes none.
        ((10, 40, 20, 30), (30, 60, 10, 0), (20, 5, 20, 0), 10),
        # YARN has a dead zone, and would take none.
        ((40, 40, 20), (39, 41, 20), (10, 0, 0), 1),
        ((40, 40, 20), (55, 45, 0), (10, 10, 0), 0),
    ],
)
def test_yarn_20_how_much_is_given_up(guarantees, used, pending, taken):
    queues = ", ".join(f"q{n}: {{capacity: {percent}%}}" for n, percent in enumerate(guarantees))
    rig = Rig(f"queues: {{{queues}}}", nodes(5, 20))
    jobs = {n: rig.add(queue=f"q{n}", count=count) for n, count in enumerate(used) if count}
    for n, count in enumerate(pending):
        if count:
            rig.add(queue=f"q{n}", count=count, at=1)
    rig.wait(200)
    assert sum(victims(rig, job) for job in jobs.values()) == taken
    assert all(rig.running(job) >= min(used[n], guarantees[n]) for n, job in jobs.items())


def test_yarn_20_a_queue_may_opt_out():
    config = "queues: {a: {capacity: 55%}, b: {capacity: 25%, preemption: {preemptable: false}}, c: {capacity: 20%}}"
    rig = Rig(config, nodes(5, 20))
    c, b = rig.add(queue="c", count=46), rig.add(queue="b", count=54, at=1)
    rig.add(queue="a", count=10, at=2)
    rig.wait(60)
    assert victims(rig, b, c) == [0, 10]


def test_yarn_20_in_a_hierarchy_the_subtree_that_is_over_pays_unless_a_sibling_can():
    """YARN takes all ten from b. Here e is over its guarantee too, so the cheaper of the two pays."""
    config = "queues: {a: {queues: {b: {}, c: {}}}, d: {queues: {e: {capacity: 10%}, f: {capacity: 90%}}}}"
    rig = Rig(config, nodes(10, 20))
    e, b, c = (
        rig.add(queue=queue, count=count, at=at) for at, (queue, count) in enumerate((("e", 90), ("b", 60), ("c", 50)))
    )
    rig.add(queue="f", count=10, at=5)
    rig.wait(60)
    assert victims(rig, b, c, e) == [10, 0, 0]


def test_yarn_22_inside_a_queue_by_user_limit():
    rig = Rig("queues: {a: {user_limit: {minimum_percent: 50}, preemption: {by_user_limit: true}}}", nodes(5, 20))
    first, second = rig.add(user="u1", count=100), rig.add(user="u2", count=30, at=1)
    rig.wait(60)
    assert rig.running(first, second) == [70, 30]
    third = rig.add(user="u2", count=50)
    rig.wait(600)
    assert (rig.running(first, third), victims(rig, first, second, third)) == ([50, 20], [50, 0, 0])


@pytest.mark.parametrize(("option", "taken"), [("true", 3), ("false", 0)])
def test_yarn_22_inside_a_queue_by_priority(option, taken):
    rig, low = borrowed(f"queues: {{a: {{preemption: {{by_priority: {option}}}}}}}")
    rig.add(count=9)
    rig.wait(100)
    high = rig.add(count=3, priority=1)
    rig.wait(29)
    assert victims(rig, low) == 0
    rig.wait(100)
    assert (victims(rig, low), rig.running(high)) == (taken, taken)


def test_a_fence_keeps_its_jobs_from_preempting_outside():
    rig = Rig("queues: {a: {}, p: {preemption: {fence: true}, queues: {b: {}, c: {}}}}", nodes(3))
    outside, inside = rig.add(queue="a", count=8), rig.add(queue="c", count=4)
    owner = rig.add(queue="b", count=3, at=1)
    rig.wait(100)
    assert (victims(rig, outside, inside), rig.running(owner)) == ([0, 1], 1)


def test_a_round_has_a_cap():
    rig, _ = borrowed(HALVES + "preemption: {max_per_round: 3}")
    owner = rig.add(queue="b", count=4)
    rig.wait(60)
    assert rig.starts(owner) == [40, 40, 40, 41]


@pytest.mark.parametrize(("setting", "spared"), [("observe_only: true", {"root.a": 4}), ("enabled: false", None)])
def test_it_may_be_only_observed_or_off(setting, spared):
    rig, borrower = borrowed(HALVES + f"preemption: {{{setting}}}")
    reports = []
    rig.observers.append(lambda now, decision: decision.spared and reports.append(decision.spared))
    rig.add(queue="b", count=8)
    rig.wait(100)
    assert (victims(rig, borrower), reports) == (0, [spared] if spared else [])


def test_nothing_dies_for_an_asker_that_its_own_limit_holds_back():
    rig, borrower = borrowed("queues: {a: {}, b: {user_limit: {max: {cpus: 1}}}}")
    rig.add(queue="b", count=8)
    rig.wait(100)
    assert victims(rig, borrower) == 1


def test_a_task_that_is_not_restartable_is_never_killed():
    rig, borrower = borrowed(restartable=False)
    rig.add(queue="b")
    rig.wait(100)
    assert victims(rig, borrower) == 0


def test_a_task_is_preempted_only_so_often():
    rig, borrower = borrowed("faults: {max_preempted: 2}\nqueues: {a: {capacity: 0%}, b: {}}", 1, count=1, cpus=4)
    for at in range(100, 600, 100):
        rig.add(queue="b", at=at, run_time=5)
    rig.wait(700)
    assert victims(rig, borrower) == 2


def test_room_that_is_held_for_a_later_job_is_taken_before_any_running_task():
    rig, borrower = borrowed(HALVES + "node_policy: spread\nreservations: {max_nodes: 100%}", cpus=0.75)
    first, _ = rig.add(queue="a", cpus=4), rig.add(queue="a", cpus=4, at=11)
    owner = rig.add(queue="b", at=12)
    rig.wait(60)
    assert (rig.running(owner), victims(rig, borrower)) == (1, 0)
    assert rig.why(first).held["cpus"] == 1000


def test_a_starved_queues_reservation_is_made_good():
    rig = Rig(HALVES + "node_policy: spread", nodes(3))
    borrower, owner = rig.add(queue="a", count=9), rig.add(queue="b", cpus=4, at=1)
    rig.wait(60)
    assert (rig.starts(owner), victims(rig, borrower)) == ([31], 3)


def test_a_strict_task_clears_its_own_host():
    rig, _ = borrowed()
    owner = rig.add(queue="b", count=2, prefer={"hosts": ["n0"], "strict": True})
    rig.wait(60)
    assert rig.hosts(owner) == ["n0", "n0"]


def test_capacity_comes_back_under_a_quota():
    rig = Rig(HALVES, nodes(4))
    rig.do(Surveyed(rig.allocator.listings(), quota={"cpus": 4000}))
    borrower, owner = rig.add(queue="a", count=9), rig.add(queue="b", count=9, at=1)
    rig.wait(100)
    assert (rig.running(borrower, owner), victims(rig, borrower)) == ([2, 2], 2)


def test_a_shared_label_takes_its_nodes_back():
    rig = Rig("labels: {shared: [ssd]}", [node("plain"), node("fast", attributes={"label": "ssd"})])
    rig.add(count=8)
    owner = rig.add(count=3, label="ssd", at=1)
    rig.wait(60)
    assert rig.hosts(owner) == ["fast"] * 3


@pytest.mark.parametrize(("members", "taken"), [(8, 8), (4, 0)])
def test_a_gang_that_is_not_wholly_within_its_guarantee_is_preempted_whole(members, taken):
    rig, gang = borrowed(gang=True, count=members)
    rig.add(queue="b", count=4)
    rig.wait(100)
    assert (victims(rig, gang), rig.state(gang)) == (taken, JobState.RUNNING)


@pytest.mark.parametrize(("members", "taken"), [(4, 4), (5, 0)])
def test_a_gang_preempts_only_for_all_its_members_and_within_its_guarantee(members, taken):
    rig, borrower = borrowed()
    gang = rig.add(queue="b", gang=True, count=members)
    rig.wait(100)
    assert (victims(rig, borrower), rig.starts(gang)) == (taken, [40] * taken)


def test_slow_kills_are_not_paid_for_again():
    core = ByHand(HALVES)
    core.tell(core.submit("borrower", queue="a", count=8), core.offer("n1"), core.offer("n2"))
    core.tell(core.submit(queue="b", count=2))
    assert len({kill.attempt_id for _ in range(40) for kill in only(Kill, core.tell(after=10))}) == 2


def test_when_freed_room_never_comes_back_victims_are_taken_ever_more_rarely():
    core = ByHand("queues: {a: {capacity: 0%}, b: {}}")
    core.tell(core.submit("borrower", queue="a", count=8), core.offer("n1"), core.offer("n2"))
    core.tell(core.submit(queue="b"))
    times = []
    for _ in range(200):
        for kill in only(Kill, core.tell(after=5)):
            times.append(core.now)
            core.tell(Status(kill.attempt_id, Report.KILLED), after=0)
    assert len(times) == 4
    assert times[3] - times[2] > times[2] - times[1] > times[1] - times[0] > 90


def test_room_that_never_comes_delays_no_preemption_if_nobody_died_for_it():
    core = ByHand(HALVES)
    core.tell(core.submit("borrower", queue="a", count=4), core.offer("n1"))
    brief = core.start("n2", "brief", queue="a", cpus=4)
    core.tell(core.submit(queue="b"))
    core.tell(Status(brief, Report.FINISHED), after=30)
    assert (core.why().code, core.why().host) == (Code.PREEMPTING, "n2")
    assert any(only(Kill, core.tell(after=5)) for _ in range(12))


def test_priority_does_not_take_what_the_user_limit_would_take_back():
    inside = "preemption: {by_user_limit: true, by_priority: true}, user_limit: {minimum_percent: 25}"
    rig = Rig(f"queues: {{a: {{{inside}}}}}", nodes(1))
    urgent, other = rig.add(count=4, priority=1), rig.add(count=4, user="u2", at=1)
    rig.run(1000)
    assert (rig.outcomes(urgent), rig.outcomes(other)) == ({Outcome.PREEMPTED: 2}, {})


def test_one_older_task_goes_before_a_whole_gang():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1, 8))
    plain, gang = rig.add(queue="b", count=4), rig.add(queue="b", count=4, gang=True, at=1)
    rig.add(queue="a", at=2)
    rig.run(100)
    assert rig.running(plain, gang) == [3, 4]


def test_one_round_serves_many_tasks_however_many_victims_there_are_to_choose_from():
    cluster = Cluster(policy("queues: {a: {}, b: {}}"), nodes(3000, 8))
    cluster.submit(job(queue="a", count=24_000))
    owner = cluster.submit(job(queue="b", count=400), at=1)
    cluster.run(until=35)
    assert sum(attempt.job_id == owner for attempt in cluster.attempts.values()) == 400


def test_the_youngest_go_first_however_many_are_needed():
    rig = Rig(HALVES, nodes(50, 2))
    old, young = rig.add(queue="a", count=50), rig.add(queue="a", count=50, at=5)
    owner = rig.add(queue="b", count=45, at=6)
    rig.run(40)
    assert rig.running(old, young, owner) == [50, 5, 45]


@pytest.mark.parametrize("ahead", [3, 9, 10, 11, 45])
@pytest.mark.parametrize("blocked", [{"user": "capped"}, {"cpus": 4}], ids=["by their limit", "with no victims"])
def test_jobs_that_preemption_cannot_help_do_not_hide_one_behind_them(ahead, blocked):
    rig = Rig("queues: {a: {user_caps: {capped: {max: {cpus: 1}}}}, b: {}}", nodes(2), budget=1)
    for host in ("n0", "n1"):
        rig.add(queue="a", user="capped" if host == "n0" else "u3", prefer={"hosts": [host], "strict": True})
    rig.add(queue="b", count=6, at=1)
    for _ in range(ahead):
        rig.add(queue="a", at=2, **blocked)
    last = rig.add(queue="a", user="u2", at=3)
    rig.run(50)
    assert rig.running(last) == 1


def test_small_tasks_of_a_later_job_go_in_place_of_a_large_one_that_the_guarantee_covers():
    rig = Rig("queues: {a: {}, b: {}}", nodes(4))
    large, small = rig.add(queue="a", cpus=4), rig.add(queue="a", count=12)
    asker = rig.add(queue="b", cpus=4, at=1)
    rig.run(45)
    assert (rig.running(asker), rig.outcomes(large), rig.outcomes(small)) == (1, {}, {Outcome.PREEMPTED: 4})


def test_a_gang_that_fits_in_only_one_arrangement_gets_its_guarantee():
    rig = Rig("queues: {a: {capacity: 100%}, b: {capacity: 0%}}", nodes(2, 10))
    rig.add(queue="b", count=20)
    gang = rig.add(group(2, cpus=4), group(4, cpus=3), queue="a", gang=True, at=1)
    rig.run(45)
    assert rig.running(gang) == 6
