"""A queue's first job waits only for the tasks that were already running."""

from heddle.core.values.records import Outcome
from heddle.sim.cluster import AddNode, LoseNode, Run
from tests.core.rig import Rig, failing, node, nodes


def uneven(attempt):
    """Between 100 s and 196 s, so that a node's tasks never end together."""
    return Run(100 + attempt.index * 37 % 97)


def test_a_large_task_starts_with_few_preemptions_while_both_queues_have_a_backlog():
    rig = Rig("queues: {a: {capacity: 50%}, b: {capacity: 50%}}", nodes(4, 8), offer_delay=0.5)
    rig.add(queue="b", count=10_000, run_time=uneven)
    rig.add(queue="a", count=16, run_time=uneven)
    large = rig.add(queue="a", cpus=4, run_time=20, at=1)
    rig.add(queue="a", count=10_000, run_time=uneven, at=2)
    rig.run(600)
    [start] = rig.starts(large)
    assert start < 200
    assert rig.outcomes(large) == {Outcome.FINISHED: 1}
    assert sum(attempt.outcome is Outcome.PREEMPTED for attempt in rig.attempts.values()) <= 4


def test_a_gang_collects_while_an_older_one_waits_for_other_nodes():
    rig = Rig("", [*nodes(4), node("g0", gpus=2), node("g1", gpus=2)])
    rig.add(resources={"gpus": 2})
    on_gpus = rig.add(count=2, resources={"gpus": 2}, gang=True, at=1)
    rig.add(count=16, run_time=uneven, at=2)
    on_cpus = rig.add(count=2, cpus=4, gang=True, at=3)
    rig.add(count=10_000, run_time=uneven, at=4)
    rig.run(200)
    assert rig.running(on_gpus, on_cpus) == [0, 2]


def test_a_gang_keeps_its_place_while_a_lost_node_restarts():
    rig = Rig("", nodes(3))
    gang = rig.add(count=3, cpus=4, gang=True, run_time=500)
    rig.schedule(LoseNode("n2"), at=50)
    younger = rig.add(cpus=4, user="u2", at=60)
    rig.schedule(AddNode(node("n2")), at=150)
    rig.run(700)
    assert rig.starts(gang) == [0] * 3 + [150] * 3
    assert rig.starts(younger) == [650]


def test_an_older_job_does_not_pass_the_first_with_each_task_that_max_parallel_lets_it_start():
    rig = Rig("queues: {a: {capacity: 30%}, b: {capacity: 5%}, idle: {capacity: 65%}}", nodes(2))
    rig.add(queue="a", count=500, run_time=lambda each: Run([200, 237, 311][each.index % 3]))
    trickle = rig.add(queue="b", count=500, max_parallel=1, run_time=60)
    big = rig.add(queue="b", cpus=4, run_time=10, at=10)
    rig.run(1000)
    assert rig.starts(big)[0] <= 311
    assert max(rig.starts(trickle)) > 900


def test_a_gang_that_guarantees_leave_no_room_for_gives_up_its_running_job_slot():
    rig = Rig("queues: {a: {}, b: {max_running_jobs: 1}}", nodes(2))
    stream = rig.add(queue="a", count=40, run_time=lambda each: Run([200, 237, 311][each.index % 3]))
    gang = rig.add(queue="b", count=8, gang=True, run_time=10, at=10)
    small = rig.add(queue="b", run_time=10, at=20)
    rig.run()
    assert rig.starts(small)[0] < 400 < rig.jobs[stream].ended <= rig.starts(gang)[0]


def test_a_gang_moves_to_a_start_that_comes_before_the_limit_of_an_older_task():
    rig = Rig("", nodes(2))
    n0, n1 = ({"constraints": [{"attribute": "hostname", "in": [host]}]} for host in ("n0", "n1"))
    rig.add(**n0)
    rig.add(time_limit=3000, **n0)
    for run_time in (20, 100):
        rig.add(cpus=2, run_time=run_time, **n1)
    gang = rig.add(cpus=4, gang=True, at=1)
    rig.add(cpus=2, time_limit=500, kill_grace=0, at=30, **n1)
    rig.run(until=110)
    assert (rig.why(gang).starts_by, rig.node("n0").held_for) == (530, ())


def test_a_first_job_has_its_turn_behind_a_like_job_that_its_hold_keeps_from_the_maximum():
    rig = Rig("queues: {a: {capacity: 50%, max: 50%}, b: {capacity: 50%}}", nodes(2))
    rig.add(queue="b", cpus=4, prefer={"hosts": ["n0"]})
    rig.add(queue="a", count=2, cpus=4, retries=1, run_time=failing(1))
    first = rig.add(queue="a", cpus=4, prefer={"hosts": ["n0"]}, run_time=5)
    rig.run(60)
    assert (rig.starts(first), rig.hosts(first)) == ([14], ["n1"])
