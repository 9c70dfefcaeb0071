import pytest

from heddle.core.invariants import check
from heddle.core.values.commands import Revive
from heddle.core.values.job_spec import GroupSpec, JobSpec, Preference, Step
from heddle.core.values.policy import Policy
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome
from heddle.sim.cluster import AddNode, Cluster, LoseNode, Node, ProtocolViolation

NODE = Node("n", {"cpus": 2000, "mem": 4_096_000})
YEAR = 365 * 86400


def job(count=1, cpus=1, queue=None, **fields):
    resources = {"cpus": cpus * 1000, "mem": 128_000}
    return JobSpec("job", (GroupSpec("g", resources, (Step("main", "true"),), count=count, **fields),), queue)


def spans(cluster):
    return [(attempt.launched, attempt.ended, attempt.outcome) for attempt in cluster.attempts.values()]


@pytest.mark.parametrize("offer_delay", [0, 1.5])
def test_a_freed_slot_is_used_after_the_offer_delay(offer_delay):
    cluster = Cluster(Policy(), [NODE], offer_delay=offer_delay, check=check)
    cluster.submit(job(count=3), run_time=10)
    cluster.run()
    assert [launched for launched, *_ in spans(cluster)] == [0, 0, 10 + offer_delay]
    assert cluster.last_change == 20 + offer_delay


def test_until_includes_its_own_instant_and_a_run_can_go_on():
    cluster = Cluster(Policy(), [NODE], check=check)
    cluster.submit(job(count=2, cpus=2), run_time=10)
    cluster.run(until=10)
    assert spans(cluster) == [(0, 10, Outcome.FINISHED), (10, None, None)]
    cluster.run(until=50)
    assert (cluster.jobs["j1"].ended, cluster.now) == (20, 50)


@pytest.mark.parametrize("blocked", [job(cpus=3), job(prefer=Preference(("absent",), strict=True))])
def test_a_job_that_can_never_start_neither_keeps_a_run_alive_nor_makes_a_year_dear(blocked):
    cluster = Cluster(Policy(), [NODE], check=check)
    decisions = []
    cluster.observers.append(lambda now, _: decisions.append(now))
    cluster.submit(blocked)
    cluster.submit(job(), run_time=YEAR)
    cluster.run()
    assert [each.state for each in cluster.jobs.values()] == [JobState.PENDING, JobState.SUCCEEDED]
    assert len(decisions) < 50


def test_a_lost_node_takes_its_tasks_with_it_and_returns_empty():
    cluster = Cluster(Policy(), [NODE], check=check)
    cluster.submit(job(cpus=2), run_time=100)
    cluster.schedule(LoseNode("n"), at=10)
    cluster.schedule(AddNode(NODE), at=500)
    cluster.run()
    assert spans(cluster) == [(0, 10, Outcome.LOST), (500, 600, Outcome.FINISHED)]


def test_tasks_outlive_a_restart_of_the_scheduler():
    cluster = Cluster(Policy(), [NODE], check=check)
    cluster.submit(job(count=2, cpus=2), run_time=10)
    cluster.run(until=5)
    cluster.restart()
    cluster.run()
    assert spans(cluster) == [(0, 10, Outcome.FINISHED), (10, 20, Outcome.FINISHED)]


def test_a_refusal_is_recorded_and_the_run_goes_on():
    cluster = Cluster(Policy(), [NODE], check=check)
    cluster.submit(job(queue="absent"), at=3)
    accepted = cluster.submit(job(), run_time=1, at=3)
    cluster.run()
    assert [(each.time, each.reason.code) for each in cluster.refusals] == [(3, Code.UNKNOWN_QUEUE)]
    assert list(cluster.jobs) == [accepted]


def test_a_scheduler_that_never_lets_time_pass_is_a_violation():
    class Restless(Cluster):
        def consult(self, events):
            decision = super().consult(events)
            decision.commands.append(Revive())
            return decision

    with pytest.raises(ProtocolViolation, match="neither acts nor lets time pass"):
        Restless(Policy(), [NODE]).run()


def test_nothing_is_scheduled_in_the_past():
    cluster = Cluster(Policy(), [NODE])
    cluster.run(until=5)
    with pytest.raises(ValueError, match="too late"):
        cluster.submit(job(), at=4)
