from dataclasses import replace

import pytest

from heddle import words
from heddle.core.model import breaker
from heddle.core.values.events import KillJob, Status
from heddle.core.values.reasons import Code
from heddle.core.values.records import Report
from heddle.sim.cluster import Run
from tests.core.rig import ADMIN, Rig, node, nodes

CAUSE = "the executor can't be fetched"


class Outage(Rig):
    """Launches for which `fails(attempt)` holds end at once, unstarted, as the cluster's fault."""

    def __init__(self, config="", some_nodes=None, fails=lambda attempt: True):
        self.fails, self._failing = fails, set()
        super().__init__(config, some_nodes or nodes(2))

    def add(self, seconds=5, **keys):
        def behave(attempt):
            if not self.fails(attempt):
                return Run(seconds)
            self._failing.add(attempt.id)
            return Run(0, Report.LAUNCH_FAILED)

        return super().add(run_time=behave, **keys)

    def mend(self):
        self.fails = lambda attempt: False

    def consult(self, events):
        heard = []
        for event in events:
            if not isinstance(event, Status) or event.attempt_id not in self._failing:
                heard.append(event)
            elif event.report is not Report.RUNNING:
                heard.append(replace(event, cluster_fault=True, message=CAUSE))
        return super().consult(heard)


@pytest.mark.parametrize("count", [1, 12])
def test_jobs_outlast_an_outage_and_go_on_by_themselves(count):
    rig = Outage()
    jobs = [rig.add() for _ in range(count)]
    rig.wait(900)
    assert {rig.why(job).code for job in jobs} == {Code.LAUNCHES_PAUSED}
    assert CAUSE in words.explain(rig.scheduler.launch_pause(), rig.now)
    rig.mend()
    rig.wait(breaker.LONGEST_WAIT)
    assert rig.scheduler.launch_pause() is None
    rig.wait(30)
    assert {rig.state(job) for job in jobs} == {"succeeded"}
    assert {view.state for view in rig.scheduler.view_nodes()} == {"active"}


def test_a_paused_job_launches_one_task_in_each_round_of_probes():
    rig = Outage()
    job = rig.add(count=1000, time_limit=60)
    rig.wait(60)
    before = len(rig.of(job))
    rig.wait(10 * breaker.LONGEST_WAIT)
    assert len(rig.of(job)) - before == 10


def test_jobs_take_turns_when_there_are_more_than_one_round_probes(monkeypatch):
    monkeypatch.setattr(breaker, "JOBS_PER_ROUND", 2)
    rig = Outage()
    jobs = [rig.add() for _ in range(6)]
    rig.wait(100)
    before = [len(rig.of(job)) for job in jobs]
    rig.wait(6 * breaker.LONGEST_WAIT)
    assert [len(rig.of(job)) - tried for job, tried in zip(jobs, before, strict=True)] == [2] * 6


def test_restarts_during_an_outage_use_up_no_job():
    rig = Outage()
    job = rig.add(restartable=False)
    for _ in range(5):
        rig.wait(100)
        rig.restart()
    rig.mend()
    rig.wait(30)
    assert rig.state(job) == "succeeded"


def test_a_gang_with_a_timeout_outlasts_an_outage():
    rig = Outage()
    gang = rig.add(count=6, gang={"timeout": "4s"})
    rig.wait(300)
    rig.mend()
    rig.wait(30)
    assert rig.state(gang) == "succeeded"


def test_a_job_that_alone_fails_delays_nobody_and_fails_in_the_end():
    rig = Outage(some_nodes=nodes(1), fails=lambda attempt: attempt.job_id == "j1")
    bad = rig.add()
    rig.wait(100)
    assert rig.why(bad).code is Code.LAUNCHES_PAUSED
    good = rig.add(count=200, seconds=2)
    rig.wait(1)
    assert rig.starts(good)[:3] == [100] * 3
    rig.wait(200)
    assert (rig.state(bad), rig.state(good)) == ("failed", "succeeded")


def test_one_broken_agent_is_set_aside_and_the_others_go_on():
    rig = Outage(some_nodes=nodes(3), fails=lambda attempt: attempt.hostname == "n0")
    jobs = [rig.add(count=3) for _ in range(8)]
    rig.wait(60)
    assert {rig.state(job) for job in jobs} == {"succeeded"}
    assert rig.node("n0").state == "set_aside"


def borrowed_cluster(*more_nodes):
    """j1 borrows 7 CPUs of 8, j2 and j3 fail to launch in what is left, and j4 would have to preempt."""
    config = "preemption: {delay: 5s}\nqueues: {a: {capacity: 1w}, b: {capacity: 9w}}"
    rig = Outage(config, [node("big", 8), *more_nodes], fails=lambda attempt: attempt.job_id != "j1")
    rig.add(queue="a", count=7, seconds=1000, prefer={"hosts": ["big"], "strict": True})
    rig.wait()
    rig.add(queue="b"), rig.add(queue="b"), rig.add(queue="b", cpus=4, at=3)
    return rig


def test_nothing_is_preempted_for_jobs_that_cannot_launch():
    rig = borrowed_cluster(node("small", 1))
    rig.wait(300)
    assert not rig.outcomes("j1")
    rig.mend()
    rig.wait(60)
    assert rig.state("j4") == "succeeded"


def test_a_pause_ends_when_held_room_leaves_none_for_a_probe():
    rig = borrowed_cluster()
    rig.wait(10)
    rig.mend()
    rig.wait(breaker.FORGET_AFTER + 30)
    assert rig.state("j4") == "succeeded"


def test_a_pause_ends_once_its_jobs_have_gone():
    rig = Outage()
    job = rig.add()
    rig.wait(60)
    rig.do(KillJob(job, ADMIN))
    rig.wait(breaker.LONGEST_WAIT)
    assert rig.scheduler.launch_pause() is None
