"""Where tasks go: locality, constraints and labels. Numbered cases restate tests of Hadoop's CapacityScheduler."""

from collections import Counter

import pytest

from heddle.core.values.events import HoldJob
from heddle.core.values.reasons import Code
from heddle.core.values.records import Level
from heddle.sim.cluster import AddNode, Run
from tests.core.rig import ADMIN, Rig, group, node, nodes

RACKS = [node("n1", 1, "r1"), node("n2", 1, "r1"), node("n3", 1, "r2"), node("n4", 1, "r2")]
LABELLED = [node("hx", attributes={"label": "x"}), node("hy", attributes={"label": "y"}), node("plain")]


def on(*hosts, strict=False):
    return {"hosts": list(hosts), "strict": strict}


def occupy(rig, *hosts, run_time=1000):
    for host in hosts:
        rig.add(prefer=on(host, strict=True), run_time=run_time)
    rig.wait(10)


def placements(rig, job):
    return [(round(each.launched, 1), each.hostname, each.locality) for each in rig.of(job)]


def test_a_free_preferred_host_is_taken_at_once():
    rig = Rig("", RACKS)
    job = rig.add(prefer=on("n3"))
    rig.wait()
    assert placements(rig, job) == [(0, "n3", Level.NODE)]


def test_yarn_14_and_15_a_task_waits_for_its_host_then_its_rack_then_goes_anywhere():
    """YARN counts missed heartbeats. Heddle counts seconds."""
    rig = Rig("locality: {node_delay: 2s, rack_delay: 5s}", RACKS)
    occupy(rig, "n1")
    job = rig.add(count=3, prefer=on("n1"))
    rig.wait(20)
    assert placements(rig, job) == [(12, "n2", Level.RACK), (17, "n3", Level.OFF_SWITCH), (17, "n4", Level.OFF_SWITCH)]


def test_a_host_that_comes_free_during_the_wait_is_taken():
    rig = Rig("", RACKS)
    occupy(rig, "n1", run_time=12)
    job = rig.add(prefer=on("n1"))
    rig.wait(20)
    assert placements(rig, job) == [(12, "n1", Level.NODE)]


def test_the_wait_starts_only_when_the_task_is_passed_over():
    rig = Rig("", RACKS[:2])
    occupy(rig, "n1")
    occupy(rig, "n2", run_time=90)
    job = rig.add(prefer=on("n1"))
    rig.wait(200)
    assert placements(rig, job) == [(103, "n2", Level.RACK)]


def test_others_use_the_room_that_a_waiting_task_passes_over():
    rig = Rig("", RACKS)
    occupy(rig, "n1")
    choosy, other = rig.add(prefer=on("n1")), rig.add()
    rig.wait(1)
    assert rig.running(choosy, other) == [0, 1]


def test_a_rack_preference_skips_the_wait_for_a_host():
    rig = Rig("", RACKS)
    job = rig.add(count=3, prefer={"racks": ["r2"]})
    rig.wait(10)
    assert placements(rig, job) == [(0, "n3", Level.RACK), (0, "n4", Level.RACK), (3, "n1", Level.OFF_SWITCH)]


def test_nobody_waits_for_a_host_that_the_cluster_lacks():
    rig = Rig("", RACKS)
    job = rig.add(prefer=on("elsewhere"))
    rig.wait()
    assert placements(rig, job) == [(0, "n1", Level.OFF_SWITCH)]


def test_yarn_16_a_strict_task_takes_only_its_own_hosts():
    rig = Rig("", RACKS)
    occupy(rig, "n3", run_time=100)
    job = rig.add(prefer=on("n3", strict=True))
    rig.wait(200)
    assert placements(rig, job) == [(100, "n3", Level.NODE)]


def test_a_strict_task_waits_for_its_host_to_join():
    rig = Rig("", RACKS)
    job = rig.add(prefer=on("late", strict=True))
    rig.wait(100)
    assert rig.why(job).code is Code.NO_MATCHING_NODE
    rig.do(AddNode(node("late")))
    assert rig.hosts(job) == ["late"]


def test_no_item_takes_the_one_host_that_another_needs():
    rig = Rig("", RACKS)
    wishes = [on("n1", "n2"), on("n2", "n3"), on("n3", "n4"), on("n1", "n2")]
    job = rig.add(items=[{"prefer": wish} for wish in wishes])
    rig.wait(0)
    assert [each.locality for each in rig.of(job)] == [Level.NODE] * 4


def test_an_earlier_job_leaves_a_host_to_a_later_one_when_it_loses_nothing():
    rig = Rig("", RACKS)
    indifferent, flexible, choosy = rig.add(), rig.add(prefer=on("n2", "n3")), rig.add(count=2, prefer=on("n1", "n2"))
    rig.wait(0)
    assert [rig.hosts(job) for job in (indifferent, flexible, choosy)] == [["n4"], ["n3"], ["n1", "n2"]]


def test_small_tasks_make_way_for_a_large_one_on_its_host():
    rig = Rig("", nodes(3))
    small, large = rig.add(count=6), rig.add(cpus=4, prefer=on("n0"))
    rig.wait(0)
    assert (rig.hosts(large), rig.running(small)) == (["n0"], 6)


def test_a_task_that_makes_way_is_recorded_in_the_rack_where_it_runs():
    rig = Rig("", [node("n0", rack="r0"), node("n1", rack="r1")])
    small, _ = rig.add(count=2), rig.add(cpus=4, prefer=on("n0"))
    rig.wait(0)
    assert [(each.hostname, each.rack) for each in rig.of(small)] == [("n1", "r1")] * 2


def test_constraints_test_attributes_and_the_hostname():
    zones = [node(f"n{n}", attributes={"zone": zone}) for n, zone in enumerate("abc")]
    rig = Rig("", [*zones, node("bare")])
    tests = {
        ("n1",): [{"attribute": "zone", "equals": "b"}],
        ("n0", "n2"): [{"attribute": "zone", "in": ["a", "c"]}],
        ("bare", "n2"): [{"attribute": "zone", "not": ["a"]}, {"attribute": "hostname", "not": ["n1"]}],
    }
    for hosts, constraints in tests.items():
        job = rig.add(count=16, constraints=constraints, run_time=1)
        rig.wait(10)
        assert tuple(sorted(set(rig.hosts(job)))) == hosts


def test_a_spread_limit_holds_and_blocks_nobody_else():
    rig = Rig("", [node("n1"), node("n2"), node("n3", rack="r2")])
    by_host, by_rack, other = rig.add(count=9, max_per_host=1), rig.add(count=9, max_per_rack=2), rig.add(count=5)
    rig.wait()
    assert rig.hosts(by_host) == ["n1", "n2", "n3"]
    assert Counter(host == "n3" for host in rig.hosts(by_rack)) == {True: 2, False: 2}
    assert rig.running(other) == 5
    assert (rig.why(by_host).code, rig.why(by_rack).per) == (Code.SPREAD_LIMIT, "rack")


def test_a_task_goes_only_where_every_resource_is():
    rig = Rig("", [node("plain"), node("gpu", gpus=2)])
    job = rig.add(group(3, resources={"gpus": 1}))
    rig.wait()
    assert rig.hosts(job) == ["gpu", "gpu"]


def test_yarn_24_exclusive_labels_keep_others_off():
    rig = Rig(
        "labels: {exclusive: [x, y]}\nqueues: {a: {labels: [x]}, b: {default_label: y}, c: {labels: []}}", LABELLED
    )
    jobs = rig.add(queue="a", count=9, label="x"), rig.add(queue="b", count=9), rig.add(queue="c", count=9)
    rig.wait()
    assert [rig.hosts(job) for job in jobs] == [["hx"] * 4, ["hy"] * 4, ["plain"] * 4]
    assert rig.refusal_of(queue="a", label="y").code is Code.LABEL_DENIED


def test_yarn_24_a_shared_label_serves_its_own_first_and_lends_the_rest():
    rig = Rig("labels: {shared: [y]}", LABELLED[1:])
    older, newer = rig.add(count=9), rig.add(count=3, label="y")
    rig.wait()
    assert (rig.hosts(newer), rig.hosts(older)) == (["hy"] * 3, ["hy"] + ["plain"] * 4)


def test_each_label_has_its_own_capacities():
    config = "labels: {exclusive: [x]}\nqueues: {a: {per_label: {x: {capacity: 75%}}}, b: {}}"
    rig = Rig(config, LABELLED)
    a, b = rig.add(queue="a", count=9, label="x"), rig.add(queue="b", count=9, label="x")
    rig.wait()
    assert rig.running(a, b) == [3, 1]
    assert rig.queue("a").running == {}


def test_a_delay_that_ran_out_while_others_went_first_starts_afresh():
    rig = Rig("", RACKS[:2])
    occupy(rig, "n1", run_time=93)
    choosy = rig.add(prefer=on("n1"))
    rig.add(count=4, priority=1, at=11, run_time=20)
    rig.wait(100)
    assert placements(rig, choosy) == [(93, "n1", Level.NODE)]


def test_an_offer_that_is_held_for_a_first_job_gives_no_turn_to_each_waiting_job():
    """An older job that is under way stands ahead of the holder, but may not pass it, and nor may others like it."""
    rig = Rig("preemption: {enabled: false}\nqueues: {a: {capacity: 90%}, b: {capacity: 10%}}", [node("n1", 2)])
    rig.add(queue="b", run_time=20)
    older = rig.add(queue="a", count=2, at=1)
    rig.wait(2)
    rig.do(HoldJob(older, ADMIN, True))
    first = rig.add(queue="a", cpus=2)
    rig.wait()
    rig.do(HoldJob(older, ADMIN, False))
    backlog = [rig.add(queue="b", prefer=on("gone")) for _ in range(20)]  # with a preference, their turns are noted
    rig.wait(20)
    assert (rig.why(first).code, rig.running(older)) == (Code.RESERVED, 1)
    assert sum(rig.scheduler.state.jobs[job].asks[0].locality.last_turn[0] >= 20 for job in backlog) <= 1


@pytest.mark.parametrize("offer_delay", [0, 0.5])
def test_what_a_queue_holds_does_not_send_its_guaranteed_room_to_a_borrower(offer_delay):
    rig = Rig("queues: {a: {}, b: {}}", nodes(4, 8), offer_delay=offer_delay)
    rig.add(queue="b", count=4, max_per_host=1)
    rig.add(queue="a", count=16, run_time=lambda each: Run(300 + 50 * (each.index % 4)))
    rig.add(queue="b", count=1000, run_time=900)
    rig.add(queue="a", cpus=8, at=1)
    rig.add(queue="a", count=1000, run_time=lambda each: Run(300 + 50 * (each.index % 4)), at=2)
    rig.run(5000)
    assert sum(bool(each.made_way_for) for each in rig.attempts.values()) <= 16
