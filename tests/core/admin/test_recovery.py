import pytest

from heddle.core.values.commands import Kill
from heddle.core.values.events import KillJob, MoveJob, Recover, Status
from heddle.core.values.policy import QueueState
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.sim.cluster import Run
from tests.core.by_hand import ByHand, only
from tests.core.rig import ADMIN, Rig, cpus, group, node, nodes, policy


def busy_cluster():
    def flaky(attempt):
        return Run(7 + attempt.index, Report.FAILED if attempt.number < 3 and attempt.index == 1 else Report.FINISHED)

    rig = Rig("queues: {a: {max_running_jobs: 1}, b: {}}", nodes(4))
    rig.add(group(3, name="x", retries=2), group(2, name="y", after=["x"], retries=2), queue="a", run_time=flaky)
    rig.add(count=2, queue="a", run_time=5)
    rig.add(count=3, queue="b", gang=True, retries=2, run_time=flaky)
    return rig


def history(rig):
    return {each.id: (round(each.launched), each.outcome) for each in rig.attempts.values()}


@pytest.mark.parametrize("crash_at", [0, 3, 7.5, 8.5, 12, 18, 26, 30, 37])
def test_a_restart_at_any_time_changes_nothing(crash_at):
    calm, crashing = busy_cluster(), busy_cluster()
    calm.run()
    crashing.run(crash_at)
    crashing.restart()
    crashing.run()
    assert history(crashing) == history(calm)
    assert {job.state for job in crashing.jobs.values()} == {JobState.SUCCEEDED}


def restarted(core, config):
    """Returns the new scheduler and its first commands."""
    new = ByHand(config)
    events = [
        Recover(job, [each for each in core.attempts.values() if each.job_id == job.id]) for job in core.jobs.values()
    ]
    return new, new.tell(*events)


def test_a_kill_that_was_under_way_is_carried_through():
    core = ByHand()
    attempt = core.start(count=9)
    core.tell(KillJob("j", ADMIN))
    new, commands = restarted(core, "")
    assert len(only(Kill, commands)) == 4
    new.tell(*[Status(each, Report.KILLED) for each in new.scheduler.attempts])
    assert (new.jobs["j"].state, new.attempts[attempt].outcome) == (JobState.KILLED, Outcome.KILLED)


@pytest.mark.parametrize("config", ["queues: {other: {}}", "queues: {old: {queues: {below: {}}}}"])
def test_yunikorn_9_work_whose_queue_is_gone_keeps_running_in_the_recovery_queue(config):
    core = ByHand("queues: {old: {}}")
    core.start(queue="old", count=6)
    new, _ = restarted(core, config)
    new.tell(new.offer("n2"))
    queue = new.scheduler.view_queues()[-1]
    assert (queue.path, queue.state, cpus(queue.running)) == ("root.@recovery", QueueState.DRAINING, 6)
    new.tell(*[Status(each, Report.FINISHED) for each in new.scheduler.attempts])
    assert new.jobs["j"].state is JobState.SUCCEEDED
    assert "root.@recovery" not in [view.path for view in new.scheduler.view_queues()]


def test_a_dynamic_queue_is_made_again():
    config = "placement: [{rule: user, create: true}]\nroot: {template: {max: {cpus: 1}}}"
    core = ByHand(config)
    core.start(count=2)
    new, _ = restarted(core, config)
    assert (new.why().code, new.why().shortage.owner.queue) == (Code.QUEUE_MAX, "root.u1")


def test_a_moved_job_keeps_its_label_and_its_dynamic_queue():
    config = """
    labels: {exclusive: [x]}
    placement: [{rule: provided, create: true}]
    queues: {a: {default_label: x}}
    """
    rig = Rig(config, [node("plain"), node("hx", attributes={"label": "x"})])
    job = rig.add(queue="a", count=8)
    rig.add(queue="made")
    rig.do(MoveJob(job, "made", ADMIN))
    rig.restart()
    rig.wait()
    assert (rig.jobs[job].queue, rig.hosts(job)) == ("root.made", ["hx"] * 4)


def test_a_dynamic_queue_keeps_the_size_that_a_job_long_gone_gave_it():
    rig = Rig("placement: [{rule: tag, value: team, create: true, sized_by_tags: true}]", nodes(2))
    rig.add(tags={"team": "x", "queue.max": {"cpus": 2}}, run_time=5)
    job = rig.add(tags={"team": "x", "queue.max": {"cpus": 8}}, count=8)
    rig.run(10)
    rig.restart()
    rig.wait()
    assert (rig.running(job), cpus(rig.queue("x").max)) == (2, 2)


@pytest.mark.parametrize("mended_by_a_restart", [False, True])
@pytest.mark.parametrize("wrong", ["queues: {b: {}}", "queues: {old: {queues: {below: {}}}}"])
def test_a_job_goes_home_when_its_queue_is_back_and_each_queue_keeps_its_usage(mended_by_a_restart, wrong):
    right = "queues: {old: {}, b: {}}"
    rig = Rig(right, nodes(1))
    job = rig.add(queue="old", run_time=100)
    rig.run(60)
    rig.restart(policy(wrong))
    rig.run(70)
    assert rig.jobs[job].queue == "root.@recovery"
    if mended_by_a_restart:
        rig.restart(policy(right))
    else:
        rig.reload(right)
    rig.run()
    usage = [(each.queue, round(each.end - each.start)) for each in rig.usage]
    assert usage == [("root.old", 60), ("root.@recovery", 10), ("root.old", 30)]
    assert set(rig.queues()) == {"root", "old", "b"}


def test_a_dynamic_queue_that_was_configured_and_then_removed_does_not_reopen_at_a_restart():
    rig = Rig("placement: [{rule: user, create: true}]\nqueues: {other: {}}", nodes(1))
    job = rig.add()
    rig.wait()
    rig.reload("queues: {other: {}, u1: {}}")
    rig.reload("queues: {other: {}}")
    assert rig.queue("u1").state is QueueState.DRAINING
    rig.restart()
    rig.wait()
    assert rig.queues().keys() == {"root", "other", "@recovery"}
    assert (rig.queue("@recovery").state, rig.running(job)) == (QueueState.DRAINING, 1)


def test_a_failing_job_counts_its_failed_task_after_a_restart():
    rig = Rig("", nodes(1), time_to_die=100)
    job = rig.add(count=2, run_time=lambda attempt: Run(1000 if attempt.index else 5, Report.FAILED))
    rig.run(6)
    [before] = rig.scheduler.view_job(job).groups
    rig.restart()
    rig.wait()
    assert (before.failed, before.waiting, before.running) == (1, 0, 1)
    assert rig.scheduler.view_job(job).groups == (before,)


def test_a_gang_succeeds_though_one_of_its_groups_finished_before_a_restart():
    rig = Rig("", nodes(1))
    job = rig.add(group(), group(), gang=True, run_time=lambda attempt: Run(20 if attempt.group else 5))
    rig.wait(10)
    rig.restart()
    rig.run()
    assert (rig.state(job), rig.jobs[job].ended) == (JobState.SUCCEEDED, 20)
