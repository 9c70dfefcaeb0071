import math
import random
from collections import Counter
from dataclasses import replace

import pytest

from heddle.core.values.commands import Launch
from heddle.core.values.events import (
    DrainHost,
    HoldJob,
    KillTasks,
    MaintenancePlanned,
    MoveJob,
    ResumeHost,
    RetryJob,
    TaskName,
    UpdateJob,
    Window,
)
from heddle.core.values.reasons import Code
from heddle.core.values.records import SERIES_SECONDS, Outcome, Report
from heddle.sim.cluster import AddNode, EndAttempt, LoseNode, Run
from tests.core.rig import ADMIN, Rig, job, node, nodes

BRIEF = 0.05


def sweep(rig, count=200, runs=None, others=BRIEF, shared=True, **keys):
    """`runs` has what the first attempts of some tasks do."""

    def behaviour(attempt):
        return (runs or {}).get(attempt.index, Run(others)) if attempt.number == 1 else Run(others)

    return rig.submit(replace(job(name="t", count=count, **keys), shared_executor=shared), run_time=behaviour)


def launches(commands):
    return [attempt for _, command in commands if isinstance(command, Launch) for attempt in command.attempts]


def task(rig, job_id, index):
    return [each for each in rig.of(job_id) if each.index == index]


def successes(rig, job_id):
    return sorted(each.index for each in rig.of(job_id) if each.outcome is Outcome.FINISHED)


def test_brief_tasks_share_launches_and_still_end_as_soon_as_they_could():
    rig = Rig("", nodes(2, cpus=2))
    commands = rig.record_commands()
    job_id = sweep(rig, 400)
    rig.run()
    assert successes(rig, job_id) == list(range(400))
    assert max(len(each.indexes) for each in launches(commands)) == pytest.approx(SERIES_SECONDS / BRIEF, abs=1)
    assert len(launches(commands)) < 50
    assert rig.jobs[job_id].ended == pytest.approx(400 * BRIEF / 4, abs=4 * BRIEF)
    assert sum(each.end - each.start for each in rig.usage) == pytest.approx(400 * BRIEF)
    assert rig.jobs[job_id].resource_seconds["cpus"] == pytest.approx(400 * BRIEF)


@pytest.mark.parametrize(
    "keys",
    [
        {"others": 0.6},
        {"shared": False},
        {"restartable": False},
        {"outputs": ["out"]},
        {"prefer": {"hosts": ["n0"]}},
        {"resources": {"disk": 1}},
    ],
    ids=str,
)
def test_other_tasks_have_a_launch_each(keys):
    rig = Rig("", nodes(1, cpus=2, disk=100))
    commands = rig.record_commands()
    sweep(rig, 20, **keys)
    rig.run()
    assert [each.series for each in launches(commands)] == [()] * 20


def test_a_failure_is_one_tasks_own_and_ends_its_series():
    rig = Rig("", nodes(1, cpus=1))
    job_id = sweep(rig, 40, {5: Run(BRIEF, Report.FAILED), 9: Run(math.inf)}, retries=1, time_limit=3)
    rig.run()
    assert [each.report for each in task(rig, job_id, 5)] == [Report.FAILED, Report.FINISHED]
    overrun, _ = task(rig, job_id, 9)
    assert (overrun.report, overrun.ended - overrun.started) == (Report.TIMED_OUT, pytest.approx(3))
    assert overrun.launched_with
    assert (successes(rig, job_id), len(rig.of(job_id))) == (list(range(40)), 42)


def test_a_long_task_in_a_series_holds_up_no_other_and_can_be_killed_after_a_restart():
    rig = Rig("", nodes(1, cpus=2))
    job_id = sweep(rig, 40, {5: Run(math.inf)})
    rig.wait(5)
    [long] = rig.live(job_id)
    assert (long.index, len(successes(rig, job_id))) == (5, 39)
    assert long.task_id != long.id
    rig.restart()
    rig.do(KillTasks(job_id, (TaskName("t", 5),), by=ADMIN))
    assert rig.outcomes(job_id) == {Outcome.FINISHED: 39, Outcome.KILLED: 1}


def test_a_restart_of_the_scheduler_runs_no_task_twice():
    rig = Rig("", nodes(1, cpus=2))
    commands, job_id = rig.record_commands(), sweep(rig, 100)
    rig.wait(0.5)
    assert all(each.series for each in rig.live(job_id))
    rig.restart()
    rig.run()
    assert sorted(index for each in launches(commands) for index in each.indexes) == list(range(100))
    assert rig.outcomes(job_id) == {Outcome.FINISHED: 100}


@pytest.mark.parametrize(
    "event", [HoldJob("j1", held=True, by=ADMIN), DrainHost("n0", by=ADMIN)], ids=lambda each: type(each).__name__
)
def test_no_task_starts_after_a_hold_or_a_drain(event):
    rig = Rig("", nodes(1, cpus=2))
    job_id = sweep(rig)
    rig.wait(0.5)
    rig.do(event)
    assert 0.4 < max(each.started for each in rig.of(job_id)) <= 0.5
    assert rig.running(job_id) == 0


def test_max_parallel_holds_and_so_does_a_lower_one():
    rig = Rig("", nodes(1))
    job_id = sweep(rig, 60, max_parallel=2)
    rig.wait(0.52)
    rig.do(UpdateJob(job_id, by=ADMIN, max_parallel=1))
    rig.run()
    assert len(rig.of(job_id)) == 60
    assert rig.jobs[job_id].ended == pytest.approx(0.55 + 38 * BRIEF, abs=BRIEF)


def test_a_first_job_waits_for_no_task_that_had_yet_to_start():
    rig = Rig("queues: {a: {capacity: 10%}, b: {capacity: 90%}}", nodes(1, cpus=1))
    sweep(rig, 40, dict.fromkeys(range(12, 40), Run(3600)), queue="a")
    first = rig.add(queue="b", at=0.42, run_time=1)
    rig.wait(1)
    assert rig.starts(first) == [pytest.approx(0.45, abs=0.06)]


def test_nor_for_one_on_another_node_under_the_same_maximum():
    rig = Rig("queues: {p: {max: {cpus: 2}, queues: {a: {}, b: {}}}}", [node("small", 1), node("large", 2)])
    on_small = [{"attribute": "hostname", "in": ["small"]}]
    sweep(rig, 80, dict.fromkeys(range(36, 80), Run(3600)), queue="p.a", constraints=on_small)
    first = rig.add(queue="p.b", cpus=2, at=1.42, run_time=1)
    rig.wait(2)
    assert rig.starts(first) == [pytest.approx(1.45, abs=0.06)]


def test_a_series_is_gone_by_its_deadline_and_so_stays_out_of_maintenance():
    rig = Rig("", nodes(1, cpus=1))
    rig.schedule(MaintenancePlanned("n0", Window(3.5, 100)))
    job_id = sweep(rig, 100, dict.fromkeys(range(35, 100), Run(math.inf)), time_limit=2, kill_grace=0)
    rig.wait(50)
    assert 20 < len(rig.of(job_id)) < 35
    assert max(each.ended for each in rig.of(job_id)) <= 3.5


@pytest.mark.parametrize("suspend", [False, True])
def test_preemption_takes_the_task_that_runs_and_no_other(suspend):
    config = f"{{queues: {{a: {{capacity: 50%, preemption: {{suspend: {suspend}}}}}, b: {{capacity: 50%}}}}}}"
    rig = Rig(config, nodes(1, cpus=2))
    job_id = sweep(rig, 30, dict.fromkeys([4, 15], Run(100)), queue="a")
    asker = rig.add(queue="b", at=5, run_time=1)
    rig.run()
    assert rig.starts(asker) == [35]
    [victim] = [each for each in rig.of(job_id) if each.made_way_for]
    assert victim.index in (4, 15)
    assert victim.launched_with
    assert (successes(rig, job_id), len(rig.of(job_id))) == (list(range(30)), 30 if suspend else 31)


@pytest.mark.parametrize("seed", range(10))
def test_whatever_happens_each_task_succeeds_once_and_is_billed_once(seed):
    rng = random.Random(seed)
    config = "{faults: {max_lost: 100}, preemption: {delay: 0.3s}, queues: {a: {max: {cpus: 3}}, b: {}}}"
    rig, odd = Rig(config, nodes(2, cpus=2)), [Run(2), Run(0.01, Report.FAILED), Run(0), Run(math.inf)]
    runs = {rng.randrange(150): rng.choice(odd) for _ in range(10)}
    job_id = sweep(rig, 150, runs, queue="a", retries=1, time_limit=3)
    for _ in range(12):
        rig.wait(rng.random() / 2)
        if not (live := rig.live(job_id)):
            continue
        victim = rng.choice(live)
        mishaps = [
            [KillTasks(job_id, (TaskName("t", rng.choice(victim.indexes)),), by=ADMIN)],
            [HoldJob(job_id, held=True, by=ADMIN), HoldJob(job_id, held=False, by=ADMIN)],
            [DrainHost(victim.hostname, by=ADMIN, deadline=0), ResumeHost(victim.hostname)],
            [LoseNode(victim.hostname), AddNode(node(victim.hostname, 2))],
            [EndAttempt(victim.task_id, Report.LOST)],
            [MoveJob(job_id, rng.choice("ab"), by=ADMIN)],
            [UpdateJob(job_id, by=ADMIN, time_limit=4, max_parallel=rng.randint(1, 4))],
            [RetryJob(job_id, by=ADMIN)],
        ]
        for happening in rng.choice(mishaps):
            rig.schedule(happening)
            rig.wait(rng.random() / 10)
        rng.choice([rig.restart, lambda: rig.add(queue="b", cpus=2, run_time=0.2), lambda: None])()
    for _ in range(2):
        rig.run()
        rig.schedule(RetryJob(job_id, by=ADMIN))
    assert successes(rig, job_id) == list(range(150))
    billed = Counter()
    for stretch in rig.usage:
        billed[stretch.job_id] += stretch.end - stretch.start
    assert billed[job_id] == pytest.approx(sum(each.ended - each.launched for each in rig.of(job_id)))


def test_a_retry_that_waits_for_another_node_keeps_no_other_task_out_of_a_series():
    rig = Rig("faults: {backoff: 0.1s}", nodes(2, cpus=2))
    commands = rig.record_commands()
    job_id = sweep(rig, 200, {3: Run(BRIEF, Report.FAILED)}, retries=1, max_parallel=1)
    rig.run()
    assert successes(rig, job_id) == list(range(200))
    assert len(launches(commands)) < 25
    assert [each.indexes for each in launches(commands) if each.number == 2] == [(3,)]


def test_no_task_starts_on_the_terms_of_the_queue_that_its_job_has_left():
    rig = Rig("queues: {a: {}, b: {}}", nodes(1, cpus=1))
    job_id = sweep(rig, queue="a")
    rig.wait(0.52)
    [first] = rig.live(job_id)
    rig.do(MoveJob(job_id, "b", by=ADMIN))
    rig.run()
    assert max(each.started for each in rig.of(job_id) if each.task_id == first.id) <= 0.52


def test_where_no_task_may_be_lost_a_lost_node_fails_only_the_one_that_ran():
    rig = Rig("faults: {max_lost: 0}", nodes(2, cpus=1))
    job_id = sweep(rig)
    rig.schedule(LoseNode("n0"), at=0.52)
    rig.run()
    assert rig.outcomes(job_id) == {Outcome.FINISHED: 199, Outcome.LOST: 1}


def test_why_accounts_for_every_task_that_waits():
    rig = Rig("", nodes(1))
    job_id = sweep(rig, 100, max_parallel=1)
    rig.wait(0.52)
    [first] = rig.live(job_id)
    said = [(each.code, each.tasks) for each in rig.reasons(job_id)]
    assert said == [(Code.MAX_PARALLEL, 98 - len(first.series)), (Code.IN_SERIES, len(first.series))]
