"""What a guarantee is a share of, which work may borrow, and how borrowed room comes back."""

import pytest

from heddle.core.values.reasons import Code
from heddle.core.values.records import Outcome
from heddle.sim.cluster import DrainNode, ForeignUse
from tests.core.rig import Rig, cpus, node, nodes

HALVES = "queues: {a: {capacity: 50%}, b: {capacity: 50%}}\n"
DELAY = 30  # the default `preemption.delay`


def test_a_gang_in_a_tiny_queue_gives_back_the_cluster_that_it_borrowed():
    rig = Rig("queues: {tiny: {capacity: 1%}, main: {capacity: 99%}}", nodes(5), time_to_die=3600)
    gang = rig.add(queue="tiny", count=5, cpus=4, gang=True)
    owner = rig.add(queue="main", at=20)
    rig.run(100)
    assert rig.starts(owner) == [20 + DELAY + 10]
    assert rig.outcomes(gang) == {Outcome.PREEMPTED: 5}


def test_a_gang_too_big_for_its_guarantee_does_not_block_a_later_one_that_fits_it():
    rig = Rig(HALVES, nodes(1, 12))
    borrower = rig.add(queue="a", count=12)
    too_big = rig.add(queue="b", count=9, gang=True, at=5)
    fitting = rig.add(queue="b", count=6, gang=True, at=20)
    rig.run(200)
    assert rig.starts(fitting) == [20 + DELAY] * 6
    assert rig.running(borrower, too_big) == [6, 0]


@pytest.mark.parametrize(
    "take_away",
    [DrainNode, lambda name: ForeignUse(name, node(name).resources)],
    ids=["drained", "used by other frameworks"],
)
def test_a_guarantee_is_a_share_of_the_nodes_that_can_be_used(take_away):
    rig = Rig(HALVES, nodes(4))
    rig.do(take_away("n0"))
    rig.do(take_away("n1"))
    borrower, owner = rig.add(queue="a", count=99, at=5), rig.add(queue="b", count=99, at=10)
    rig.run(200)
    assert cpus(rig.queue("b").guaranteed) == 4
    assert rig.starts(owner) == [10 + DELAY] * 4
    assert rig.running(borrower) == 4


def test_a_guarantee_of_gpus_alone_takes_the_cpus_that_it_needs_to_use_them():
    rig = Rig("queues: {gpu: {capacity: {gpus: 12}}, plain: {}}", nodes(3, 8, gpus=4))
    filler = rig.add(queue="plain", count=24)
    owner = rig.add(queue="gpu", count=3, cpus=2, resources={"gpus": 4}, at=10)
    rig.run(200)
    assert rig.starts(owner) == [10 + DELAY] * 3
    assert rig.outcomes(filler) == {Outcome.PREEMPTED: 6}


@pytest.mark.parametrize("waiting", [1, 20, 60])
def test_jobs_that_wait_for_used_up_gpus_do_not_hide_a_claim_on_cpus(waiting):
    config = "queues: {a: {capacity: {cpus: 4, gpus: 1}}, b: {capacity: {cpus: 4}}}"
    rig = Rig(config, nodes(1, 8, gpus=1))
    rig.add(queue="a", cpus=2, resources={"gpus": 1})
    rig.add(queue="b", count=6, at=1)
    for _ in range(waiting):
        rig.add(queue="a", resources={"gpus": 1}, at=2)
    owner = rig.add(queue="a", at=3)
    rig.run(100)
    assert rig.starts(owner) == [3 + DELAY]


def test_tasks_that_cannot_be_preempted_leave_other_guarantees_free():
    rig = Rig(HALVES, nodes(4))
    unpreemptable = rig.add(queue="a", count=16, restartable=False)
    rig.run(9)
    assert (rig.why(unpreemptable).code, rig.why(unpreemptable).shortage.owner.queue) == (Code.CANNOT_BORROW, "root.a")
    owner = rig.add(queue="b", count=8, at=10)
    rig.run(100)
    assert rig.starts(owner) == [10] * 8
    assert rig.running(unpreemptable) == 8


@pytest.mark.parametrize(("gang", "running"), [(False, 1), (True, 0)], ids=["tasks", "gang"])
def test_one_task_that_cannot_be_preempted_may_reach_past_a_small_guarantee(gang, running):
    rig = Rig("queues: {a: {capacity: 5%}, b: {}}", nodes(2))
    first = rig.add(queue="a", count=2, cpus=2, restartable=False, gang=gang)
    second = rig.add(queue="a", count=2, cpus=2, restartable=False, gang=gang, user="u2")
    rig.run(100)
    assert rig.running(first, second) == [running, 0]
    assert rig.why(second).code is Code.CANNOT_BORROW


@pytest.mark.parametrize(
    "config",
    ["queues: {a: {capacity: 50%, preemption: {preemptable: false}}, b: {}}", HALVES + "preemption: {enabled: false}"],
    ids=["shielded", "preemption off"],
)
def test_the_operator_may_let_tasks_that_cannot_be_preempted_borrow(config):
    rig = Rig(config, nodes(4))
    job = rig.add(queue="a", count=16, restartable=False)
    rig.wait()
    assert rig.running(job) == 16


@pytest.mark.parametrize(
    ("config", "parent"),
    [
        ("queues: {x: {capacity: 1%, parent: true}, y: {capacity: 99%}}", "root.x"),
        ("root: {template: {capacity: 0%}}\nqueues: {y: {capacity: 100%}}", "root"),
    ],
)
def test_dynamic_queues_share_one_task_that_cannot_be_preempted(config, parent):
    rig = Rig(config + "\nplacement: [{rule: provided, create: true}]", nodes(4))
    jobs = [rig.add(queue=f"{parent}.q{n}", cpus=4, restartable=False, at=n) for n in range(4)]
    rig.run(10)
    assert rig.running(*jobs) == [1, 0, 0, 0]
    assert (rig.why(jobs[1]).code, rig.why(jobs[1]).shortage.owner.queue) == (Code.CANNOT_BORROW, f"{parent}.*")
