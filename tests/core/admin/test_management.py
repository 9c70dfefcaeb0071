"""Kill, move and reload. Numbered cases restate tests of Hadoop's CapacityScheduler."""

import pytest

from heddle.core.values.events import KillJob, MoveJob, Reload, SetPriority
from heddle.core.values.job_spec import User
from heddle.core.values.policy import QueueState
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome
from heddle.sim.cluster import AddNode
from tests.core.rig import ADMIN, Rig, cpus, group, node, nodes, policy

OWNER = User("u1")


def test_a_kill_stops_what_runs_and_drops_what_waits():
    rig = Rig("", nodes(1))
    job = rig.add(count=9)
    rig.wait()
    rig.do(KillJob(job, OWNER))
    assert (rig.state(job), rig.outcomes(job), rig.jobs[job].reason.who) == (JobState.KILLED, {Outcome.KILLED: 4}, "u1")
    assert rig.refusal(KillJob(job, OWNER)).code is Code.UNKNOWN_JOB


def test_only_the_owner_or_an_admin_manages_a_job():
    rig = Rig("queues: {a: {admin: {groups: [ops]}, max_priority: 3}, b: {}}", nodes(1))
    job, stranger = rig.add(queue="a"), User("u2")
    for event in (KillJob(job, stranger), MoveJob(job, "b", stranger), SetPriority(job, 1, stranger)):
        assert rig.refusal(event).code is Code.DENIED
    assert rig.refusal(SetPriority(job, 4, OWNER)).code is Code.MAX_PRIORITY
    rig.do(KillJob(job, User("u2", ("ops",))))
    assert rig.state(job) is JobState.KILLED


def test_a_move_takes_running_reserved_and_pending_along_and_splits_the_bill():
    rig = Rig("reservations: {per_job: 1}\nqueues: {p: {queues: {a: {}}}, b: {}}", nodes(1))
    job = rig.add(group(2, name="small"), group(3, cpus=4, name="large"), queue="a")
    rig.wait(10)
    before = rig.queue("p")
    rig.do(MoveJob(job, "b", OWNER))
    after, left = rig.queue("b"), rig.queue("p")
    assert [cpus(each) for each in (before.running, before.reserved, before.pending)] == [2, 4, 8]
    assert (after.running, after.reserved, after.pending) == (before.running, before.reserved, before.pending)
    assert (left.running, left.reserved, left.pending, left.running_jobs) == ({}, {}, {}, 0)
    rig.run(30)
    rig.do(KillJob(job, OWNER))
    assert {(each.queue, each.start, each.end) for each in rig.usage} == {("root.p.a", 0, 10), ("root.b", 10, 30)}


def test_yarn_23_a_waiting_job_runs_once_it_is_moved_to_a_queue_with_a_slot():
    rig = Rig("queues: {a: {}, b: {max_running_jobs: 1}}", nodes(2))
    rig.add(queue="b", user="u2")
    job = rig.add(queue="b")
    rig.wait()
    assert rig.running(job) == 0
    rig.do(MoveJob(job, "a", OWNER))
    assert rig.running(job) == 1


@pytest.mark.parametrize(
    ("target", "code"),
    [
        ("{state: stopped}", Code.QUEUE_CLOSED),
        ("{submit: nobody}", Code.DENIED),
        ("{max_jobs: 0}", Code.MAX_JOBS),
        ("{max_task: {cpus: 0.5}}", Code.MAX_TASK),
        ("{max_priority: 0}", Code.MAX_PRIORITY),
        ("{parent: true}", Code.NOT_A_LEAF),
        ("{max: {cpus: 0.5}}", Code.NO_HEADROOM),
    ],
)
def test_yarn_23_a_move_passes_the_targets_checks(target, code):
    rig = Rig(f"queues: {{a: {{}}, b: {target}}}", nodes(1))
    job = rig.add(queue="a", priority=1)
    assert rig.refusal(MoveJob(job, "b", OWNER)).code is code


def test_a_running_job_needs_a_slot_only_where_it_has_none_yet():
    rig = Rig(
        "queues: {p: {max_running_jobs: 1, max_jobs: 1, queues: {a: {}, b: {}}}, c: {max_running_jobs: 1}}", nodes(1)
    )
    job = rig.add(queue="a")
    rig.add(queue="c")
    assert rig.refusal(MoveJob(job, "c", OWNER)).code is Code.MAX_RUNNING_JOBS
    rig.do(MoveJob(job, "b", OWNER))
    assert rig.jobs[job].queue == "root.p.b"


def test_a_reload_applies_new_limits_and_kills_nothing():
    config = "queues: {a: {max: {cpus: %d}}}"
    rig = Rig(config % 4, nodes(2))
    job = rig.add(count=99, run_time=100)
    rig.wait()
    rig.reload(config % 6)
    assert rig.running(job) == 6
    rig.reload(config % 2)
    rig.wait(60)
    assert rig.running(job) == 6
    rig.wait(60)
    assert (rig.running(job), set(rig.outcomes(job))) == (2, {Outcome.FINISHED})


def test_yarn_13_stopped_queues_drain():
    config = "queues: {q1: {state: %s, queues: {q2: {state: %s}, q3: {}}}}"
    rig = Rig(config % ("running", "running"), nodes(1))
    job = rig.add(queue="q2", count=8, run_time=50)

    def states():
        return [rig.queue(path).state for path in ("q1", "q1.q2", "q1.q3")]

    rig.reload(config % ("running", "stopped"))
    assert states() == ["running", "draining", "running"]
    rig.reload(config % ("running", "running"))
    assert states() == ["running"] * 3
    rig.reload(config % ("stopped", "stopped"))
    assert states() == ["draining", "draining", "stopped"]
    assert rig.refusal_of(queue="q3").code is Code.QUEUE_CLOSED
    rig.run()
    assert (states(), rig.state(job)) == (["stopped"] * 3, JobState.SUCCEEDED)


def test_a_removed_queue_drains_and_then_goes():
    rig = Rig("queues: {p: {queues: {a: {}}}, b: {}, empty: {}}", nodes(1))
    job = rig.add(queue="a", count=8, run_time=50)
    rig.reload("queues: {b: {}}")
    assert (list(rig.queues()), rig.queue("p.a").state) == (["root", "p", "p.a", "b"], QueueState.DRAINING)
    assert cpus(rig.queue("b").guaranteed) == 4
    rig.run()
    assert (list(rig.queues()), rig.state(job)) == (["root", "b"], JobState.SUCCEEDED)


def test_a_reload_is_all_or_nothing():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1))
    job = rig.add(queue="b")
    new = "queues: {a: {capacity: 90%}, b: {queues: {below: {}}}}"
    assert rig.refusal(Reload(policy(new))).code is Code.QUEUE_IN_USE
    rig.do(KillJob(job, ADMIN))
    rig.reload(new)
    assert "b.below" in rig.queues()


def test_a_move_does_not_get_round_the_placement_rules():
    rig = Rig("placement: [{rule: fixed, value: a, filter: {users: [u1]}}, provided]\nqueues: {a: {}, b: {}}", nodes(1))
    job = rig.add()
    assert rig.refusal(MoveJob(job, "b", OWNER)).code is Code.DENIED
    rig.do(MoveJob(job, "b", ADMIN))


def test_a_job_that_is_moved_to_a_queue_with_no_slot_gives_up_what_it_holds():
    rig = Rig("queues: {a: {}, b: {max_running_jobs: 1}}", nodes(1))
    rig.add(queue="b"), rig.add(queue="a", run_time=10)
    job = rig.add(queue="a", cpus=3, at=1)
    rig.wait(2)
    rig.do(MoveJob(job, "b", OWNER))
    rig.wait(20)
    assert (rig.of(job), rig.why(job).code) == ([], Code.MAX_RUNNING_JOBS)


def test_slots_that_a_reload_adds_go_by_priority():
    config = "queues: {a: {max_running_jobs: %d}}"
    rig = Rig(config % 1, nodes(1))
    jobs = [rig.add(priority=priority, at=at) for at, priority in enumerate((0, 0, 9))]
    rig.wait(5)
    rig.reload(config % 2)
    assert rig.running(*jobs) == [1, 0, 1]


def test_a_removed_queue_finishes_what_it_ran_but_returns_what_it_borrows_later():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1))
    before = rig.add(queue="b", count=2)
    later = rig.add(queue="b", count=2, prefer={"hosts": ["n1"], "strict": True})
    rig.wait()
    rig.reload("queues: {a: {}}")
    rig.do(AddNode(node("n1", 2)))
    assert rig.running(later) == 2
    owner = rig.add(queue="a", count=6)
    rig.wait(100)
    assert rig.running(before, later, owner) == [2, 0, 4]


def test_a_move_drops_a_reservation_that_the_new_queue_has_no_headroom_for():
    rig = Rig("queues: {a: {}, b: {max: {cpus: 4}}}", nodes(1, 8))
    rig.add(queue="a", count=3)
    rig.add(queue="b", count=2)
    large = rig.add(queue="a", cpus=4, at=1)
    rig.wait(2)
    assert rig.why(large).code is Code.RESERVED
    rig.do(MoveJob(large, "b", ADMIN))
    assert (rig.why(large).code, rig.queue("b").reserved) == (Code.QUEUE_MAX, {})


@pytest.mark.parametrize(("keys", "moves"), [({"count": 4}, True), ({"count": 5}, False), ({"cpus": 8}, True)])
def test_a_move_takes_a_user_past_their_factor_only_with_a_first_task(keys, moves):
    rig = Rig("queues: {a: {}, b: {capacity: 25%, user_limit: {factor: 1}}}", nodes(2, 8))
    job = rig.add(queue="a", **keys)
    rig.wait()
    if moves:
        rig.do(MoveJob(job, "b", OWNER))
    else:
        reason = rig.refusal(MoveJob(job, "b", OWNER))
        assert reason.code is Code.NO_HEADROOM
        assert (reason.shortage.owner.who, reason.shortage.limit) == ("u1", {"cpus": 4000})
    assert rig.jobs[job].queue == ("root.b" if moves else "root.a")
