"""Numbered cases restate tests of Hadoop's CapacityScheduler."""

import pytest

from heddle.core.values.events import KillJob, Rescinded, Status
from heddle.core.values.reasons import Code
from heddle.core.values.records import Report
from heddle.sim.cluster import AddNode, LoseNode, Run
from tests.core.by_hand import ByHand, launched
from tests.core.rig import ADMIN, Rig, cpus, node, nodes

ALL_NODES = "reservations: {max_nodes: 100%}\n"


def staggered(attempt):
    return Run(10 + attempt.index % 7 * 3)


def reserved_nodes(rig):
    return [view.hostname for view in rig.scheduler.view_nodes() if view.held_for]


def half_full(config, count):
    """Each node runs two small tasks that never end."""
    rig = Rig(f"node_policy: spread\n{config}", nodes(count))
    rig.add(count=2 * count)
    rig.wait()
    return rig


@pytest.mark.parametrize("offer_delay", [0, 1])
@pytest.mark.parametrize("count", [1, 3, 10])
def test_a_whole_node_task_starts_under_an_endless_stream_of_small_ones(count, offer_delay):
    rig = Rig("preemption: {enabled: false}\nqueues: {a: {}, b: {}}", nodes(count), offer_delay=offer_delay)
    rig.add(queue="a", count=100_000, run_time=staggered)
    whole = rig.add(queue="b", cpus=4, at=5)
    rig.wait(45)
    assert rig.running(whole) == 1


def test_it_starts_even_where_one_ending_task_would_nearly_do():
    rig = Rig("", nodes(1))
    rig.add(count=100_000, cpus=2, run_time=staggered)
    whole = rig.add(cpus=4, priority=1, at=5)
    rig.wait(30)
    assert rig.running(whole) == 1


def test_yarn_17_reserve_and_fulfil():
    rig = Rig("", nodes(1))
    rig.add(count=2, run_time=lambda attempt: Run(10 * (1 + attempt.index)))
    large = rig.add(cpus=4, user="u2", at=1)
    for until, running, reserved in ((5, 2, 4), (15, 1, 4), (25, 4, 0)):
        rig.run(until)
        assert (cpus(rig.queue("default").running), cpus(rig.queue("default").reserved)) == (running, reserved)
    assert rig.starts(large) == [20]


def test_yarn_18_and_19_a_task_that_starts_elsewhere_frees_its_node_at_once():
    """YARN keeps the excess reservation until that node's next heartbeat."""
    rig = half_full("", 1)
    large, small = rig.add(cpus=4), rig.add(count=2)
    rig.wait()
    assert rig.running(large, small) == [0, 0]
    rig.do(AddNode(node("new")))
    assert (rig.hosts(large), rig.hosts(small)) == (["new"], ["n0", "n0"])
    assert rig.queue("default").reserved == {}


def test_a_cancelled_task_gives_its_node_back():
    rig = half_full("", 1)
    large, small = rig.add(cpus=4), rig.add(count=2)
    rig.wait()
    rig.do(KillJob(large, ADMIN))
    assert (rig.running(small), reserved_nodes(rig)) == (2, [])


@pytest.mark.parametrize(
    ("config", "held"),
    [("", 2), (ALL_NODES, 4), ("reservations: {max_nodes: 7, per_job: 9}", 7), ("reservations: {max_nodes: 0}", 0)],
)
def test_the_nodes_that_a_job_and_the_framework_hold_are_bounded(config, held):
    rig = half_full(config, 10)
    rig.add(count=10, cpus=4)
    rig.wait()
    assert len(reserved_nodes(rig)) == held
    assert len({name for name, _ in rig.allocator.outstanding().values()}) == held


def test_a_task_that_can_never_fit_reserves_nothing_and_blocks_nobody():
    rig = half_full("queues: {a: {max_running_jobs: 2}}", 2)
    huge, small = rig.add(cpus=5, priority=9), rig.add(count=4)
    rig.wait()
    assert (rig.running(small), reserved_nodes(rig)) == (4, [])
    assert rig.why(huge).code is Code.NEVER_FITS


def test_a_reservation_that_makes_no_progress_moves():
    rig = Rig("", nodes(2))
    rig.add(prefer={"hosts": ["n0"], "strict": True})
    rig.add(count=100_000, run_time=staggered, prefer={"hosts": ["n1"], "strict": True})
    whole = rig.add(cpus=4, priority=1, at=1)
    rig.wait(50)
    assert reserved_nodes(rig) == ["n0"]
    rig.wait(70)
    assert rig.hosts(whole) == ["n1"]


def test_a_hopeless_reservation_makes_way_when_all_are_taken():
    rig = Rig("", nodes(2))
    rig.add(prefer={"hosts": ["n0"], "strict": True})
    rig.add(count=100_000, run_time=staggered, prefer={"hosts": ["n1"], "strict": True})
    rig.add(cpus=4, priority=2, at=1, prefer={"hosts": ["n0"], "strict": True})
    whole = rig.add(cpus=4, priority=1, at=2)
    rig.wait(150)
    assert rig.hosts(whole) == ["n1"]


def test_a_reservation_outlives_a_rescind():
    rig = Rig("", nodes(1))
    rig.add(count=2, run_time=20)
    large, small = rig.add(cpus=4, at=1), rig.add(at=2)
    rig.wait(5)
    for offer_id in rig.allocator.outstanding():
        rig.do(Rescinded(offer_id))
    rig.wait(20)
    assert (rig.starts(large), rig.running(small)) == ([20], 0)


def test_the_task_reserves_another_node_when_its_own_is_lost():
    rig = half_full("", 2)
    rig.add(cpus=4, priority=1)
    rig.wait()
    assert reserved_nodes(rig) == ["n0"]
    rig.do(LoseNode("n0"))
    assert reserved_nodes(rig) == ["n1"]


def test_like_tasks_need_no_reservations():
    rig = Rig("", nodes(2, 5))
    rig.add(count=10, cpus=2)
    rig.wait()
    assert reserved_nodes(rig) == []


def test_a_task_that_waits_for_a_gpu_does_not_hold_the_cpus_beside_it():
    rig = Rig("", [node("n", gpus=1)])
    rig.add(count=2, resources={"gpus": 1})
    plain = rig.add(count=3, at=1)
    rig.wait(2)
    assert rig.running(plain) == 3


def test_room_that_comes_back_in_pieces_goes_to_the_task_whose_turn_it_is():
    core = ByHand("reservations: {max_nodes: 0}", hosts=["n1"])
    first = core.start(count=2, cpus=4)
    task, executor = {"cpus": 3990, "mem": 16_352_000}, {"cpus": 10, "mem": 32_000}
    assert not launched(
        core.tell(core.submit("small", count=9), Status(first, Report.FINISHED), core.offer("n1", task))
    )
    assert [each.job_id for each in launched(core.tell(core.offer("n1", executor)))] == ["j"]


def test_a_piece_that_never_comes_is_not_waited_for_long():
    core = ByHand("reservations: {max_nodes: 0}", hosts=["n1"])
    first = core.start(count=2, cpus=4)
    core.tell(core.submit("small"), Status(first, Report.FINISHED), core.offer("n1", {"cpus": 2000, "mem": 8_192_000}))
    assert [each.job_id for each in launched(core.tell(after=3))] == ["small"]


@pytest.mark.parametrize("holder", [{"cpus": 4}, {"count": 4, "gang": True}])
def test_a_higher_priority_uses_room_that_is_held_with_no_start_in_sight(holder):
    rig = half_full("", 1)
    rig.add(**holder)
    same, higher = rig.add(at=5), rig.add(at=5, priority=1)
    rig.wait(10)
    assert rig.running(same, higher) == [0, 1]


def test_a_reservation_does_not_count_against_its_own_spread_limit():
    rig = half_full("", 1)
    job = rig.add(cpus=4, max_per_rack=1)
    rig.wait()
    rig.do(AddNode(node("same-rack")))
    assert rig.hosts(job) == ["same-rack"]


def borrowing():
    """A task that fits only the node with a shared label, behind endless small ones."""
    rig = Rig("labels: {shared: [ssd]}", [node("plain", 2), node("fast", 8, attributes={"label": "ssd"})])
    rig.add(count=10_000, run_time=staggered)
    large = rig.add(cpus=8, priority=1, at=1)
    rig.run(12)
    return rig, large


def test_a_task_that_fits_only_a_node_it_can_borrow_reserves_that():
    rig, large = borrowing()
    rig.run(30)
    assert rig.hosts(large) == ["fast"]


def test_a_borrowed_node_is_let_go_for_a_task_with_its_label():
    rig, _ = borrowing()
    assert reserved_nodes(rig) == ["fast"]
    labelled = rig.add(label="ssd")
    rig.wait()
    assert rig.running(labelled) == 1


@pytest.mark.parametrize("labelled", [[{"count": 2, "max_per_host": 1}], [{"cpus": 3}, {"cpus": 8}]])
def test_a_labelled_task_that_is_out_of_line_still_keeps_borrowers_from_reserving(labelled):
    config = "labels: {shared: [ssd]}\nroot: {user_caps: {u1: {max: {cpus: 10}}}}"
    rig = Rig(config, [node("plain", 2), node("fast", 8, attributes={"label": "ssd"})])
    for keys in labelled:
        rig.add(label="ssd", **keys)
    rig.add(cpus=7, mem=32, at=2)
    rig.run(5)
    commands = rig.record_commands()
    rig.run(25)
    assert (commands, rig.queue("root").reserved) == ([], {})
