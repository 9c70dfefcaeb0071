from heddle.core.values.commands import Resume, Suspend
from heddle.core.values.events import CpuLending, KillJob, Status, Surveyed
from heddle.core.values.reasons import Code
from heddle.core.values.records import AttemptState, JobState, Outcome, Report
from heddle.sim.cluster import Run
from tests.core.rig import ADMIN, Rig, cpus, node, nodes

CONFIG = "queues: {a: {preemption: {suspend: true}}, b: {}}"


def contest(borrower_keys=(), **owner_keys):
    """At 40 s, queue b takes back half of the one node."""
    rig = Rig(CONFIG, nodes(1))
    borrower = rig.add(queue="a", **{"count": 4, "run_time": 100, **dict(borrower_keys)})
    owner = rig.add(queue="b", at=10, **{"cpus": 2, "run_time": 20, **owner_keys})
    rig.run(45)
    return rig, borrower, owner


def suspended(rig, job):
    return [each for each in rig.of(job) if each.state is AttemptState.SUSPENDED]


def test_no_work_is_lost_and_suspended_time_is_not_in_the_time_limit():
    rig, borrower, owner = contest({"time_limit": 105})
    assert (len(suspended(rig, borrower)), rig.starts(owner), rig.of(owner)[0].unclaimed_cpus) == (2, [40], 1980)
    assert (rig.why(borrower).code, rig.why(borrower).jobs) == (Code.SUSPENDED, (owner,))
    assert rig.queue("a").running == {"cpus": 2000, "mem": 4 * 1_024_000}
    rig.run()
    assert sorted(round(each.ended) for each in rig.of(borrower)) == [100, 100, 120, 120]
    assert rig.outcomes(borrower) == {Outcome.FINISHED: 4}
    cpu_seconds = sum(cpus(each.resources) * (each.end - each.start) for each in rig.usage if each.job_id == borrower)
    assert round(cpu_seconds) == 400


def test_a_task_that_is_not_restartable_resumes_too():
    rig, borrower, _ = contest({"restartable": False})
    assert len(suspended(rig, borrower)) == 2
    rig.run(999)
    assert rig.outcomes(borrower) == {Outcome.FINISHED: 4}


def test_where_the_borrower_would_not_get_the_cpu_victims_are_killed():
    rig = Rig(CONFIG, nodes(1))
    rig.do(CpuLending("n0", False))
    borrower, owner = rig.add(queue="a", count=4, run_time=100), rig.add(queue="b", at=10, cpus=2, run_time=20)
    rig.run()
    assert rig.outcomes(borrower) == {Outcome.PREEMPTED: 2, Outcome.FINISHED: 4}
    assert [(each.started, each.unclaimed_cpus) for each in rig.of(owner)] == [(40, 0)]


def test_tasks_that_can_be_neither_killed_nor_suspended_borrow_nothing():
    rig = Rig(CONFIG, nodes(1))
    rig.do(CpuLending("n0", False))
    borrower = rig.add(queue="a", count=4, restartable=False)
    rig.wait(5)
    assert (len(rig.live(borrower)), rig.why(borrower).code) == (2, Code.CANNOT_BORROW)
    rig.do(CpuLending("n0", True))
    rig.wait(5)
    assert len(rig.live(borrower)) == 4


def test_it_resumes_before_its_queue_starts_anything_new_there():
    rig, borrower, _ = contest({"count": 8})
    rig.run(70)
    assert (len(rig.of(borrower)), suspended(rig, borrower)) == (4, [])


def test_it_stays_suspended_while_the_other_queue_has_work_within_its_guarantee():
    rig, borrower, owner = contest(count=3)
    commands = rig.record_commands()
    rig.run()
    assert rig.starts(owner) == [40, 60, 80]
    assert min(round(at) for at, command in commands if isinstance(command, Resume)) == 100
    assert rig.outcomes(borrower) == {Outcome.FINISHED: 4}


def test_memory_is_never_lent_so_where_it_is_short_tasks_are_killed():
    rig, borrower, owner = contest({"mem": 4}, mem=8)
    assert (rig.outcomes(borrower), rig.starts(owner)) == ({Outcome.PREEMPTED: 2}, [40])


def test_tasks_that_left_no_sliver_are_killed():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1))
    borrower = rig.add(queue="a", count=4)
    rig.wait()
    rig.reload(CONFIG)
    rig.add(queue="b")
    rig.wait(60)
    assert rig.outcomes(borrower) == {Outcome.PREEMPTED: 1}


def test_the_slivers_are_not_lent_to_anyone_else():
    rig = Rig(CONFIG, nodes(1))
    jobs = rig.add(queue="a", count=4), rig.add(queue="a", cpus=0.02)
    rig.wait(60)
    assert rig.running(*jobs) == [4, 0]


def test_a_task_that_is_not_restartable_can_be_suspended():
    rig, borrower, _ = contest({"restartable": False})
    assert len(suspended(rig, borrower)) == 2


def test_it_survives_a_restart():
    rig, borrower, _ = contest()
    commands = rig.record_commands()
    rig.restart()
    rig.wait(1)
    assert {command.attempt.id for _, command in commands if isinstance(command, Suspend)} == {
        each.id for each in suspended(rig, borrower)
    }
    assert len(suspended(rig, borrower)) == 2
    rig.run()
    assert sorted(round(each.ended) for each in rig.of(borrower)) == [100, 100, 120, 120]


def test_a_suspended_task_can_be_killed_and_its_lent_cpu_is_not_used_twice():
    rig, borrower, _ = contest()
    rig.do(KillJob(borrower, ADMIN))
    other = rig.add(queue="b", count=4)
    rig.wait()
    assert (rig.state(borrower), rig.running(other)) == (JobState.KILLED, 2)


def test_it_works_under_a_quota():
    rig = Rig(CONFIG, nodes(4))
    rig.do(Surveyed(rig.allocator.listings(), quota={"cpus": 2000}))
    borrower, owner = rig.add(queue="a", count=2, run_time=100), rig.add(queue="b", at=10, run_time=20)
    rig.run(45)
    assert (len(suspended(rig, borrower)), rig.running(owner)) == (1, 1)
    rig.run()
    assert rig.outcomes(borrower) == {Outcome.FINISHED: 2}


def test_its_queue_does_not_take_the_headroom_that_it_needs_to_resume():
    rig = Rig(
        "queues: {a: {capacity: 25%, max: {cpus: 4}, preemption: {suspend: true}}, b: {}}", [node("n0", 2), node("n1")]
    )
    large = rig.add(queue="a", cpus=2, run_time=100, prefer={"hosts": ["n0"], "strict": True})
    rig.add(queue="a", count=100_000, at=1, run_time=lambda attempt: Run(5 + attempt.index % 3))
    rig.add(queue="b", cpus=2, at=2, run_time=20, prefer={"hosts": ["n0"], "strict": True})
    rig.run(130)
    assert round(rig.jobs[large].ended) == 120


def test_other_queues_use_the_rest_of_its_node():
    rig = Rig(
        "queues: {p: {max: {cpus: 4}, queues: {a: {preemption: {suspend: true}}, b: {}}}, c: {}}", [node("n", 32)]
    )
    borrower, _, other = (
        rig.add(queue="a", count=4),
        rig.add(queue="b", count=2, at=1),
        rig.add(queue="c", count=99, at=50),
    )
    rig.run(60)
    assert (len(suspended(rig, borrower)), rig.running(other)) == (2, 26)


def test_a_resume_that_is_lost_time_after_time_is_sent_again_at_the_next_reconciliation():
    rig, borrower, _ = contest({"run_time": 10_000})
    stopped = suspended(rig, borrower)[0]
    rig.run(1000)
    commands = rig.record_commands()
    rig.do(Status(stopped.id, Report.RUNNING))
    assert [(type(command), command.attempt.id) for _, command in commands] == [(Resume, stopped.id)]


def test_a_task_that_waits_for_its_queues_suspended_ones_is_told_so():
    rig, _, _ = contest()
    later = rig.add(queue="a")
    rig.wait()
    assert (rig.why(later).code, rig.why(later).host) == (Code.RESUMING_FIRST, "n0")
