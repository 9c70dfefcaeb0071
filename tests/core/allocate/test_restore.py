import pytest

from heddle.core.scheduler import Scheduler
from heddle.core.values.events import Connected, Recover
from heddle.core.values.reasons import Code
from tests.core.by_hand import ByHand, launched
from tests.core.rig import Rig, group, nodes, policy

HALF = {"cpus": 2000, "mem": 8_192_000}
holders = pytest.mark.parametrize("holder", [{"cpus": 4}, {"count": 4, "gang": True}], ids=["task", "gang"])


@holders
@pytest.mark.parametrize("restarts", [1, 2])
def test_a_promised_start_outlives_a_restart(holder, restarts):
    rig = Rig("", nodes(1))
    rig.add(count=2, time_limit="100s", run_time=100)
    job = rig.add(at=1, **holder)
    rig.add(at=2, count=2, priority=1)
    for _ in range(restarts):
        rig.wait(10)
        rig.restart()
    rig.run(105)
    assert set(rig.starts(job)) == {100}


def recovered_before_any_node_is_known(holder, config=""):
    core = ByHand(hosts=["n1"])
    core.tell(core.submit("first", count=2, time_limit="100s"), core.offer("n1"))
    core.tell(core.submit("holder", **holder), core.offer("n1", HALF))
    core.tell(core.submit("urgent", count=2, priority=1))
    core.scheduler = Scheduler(policy(config))
    attempts = core.attempts.values()
    core.tell(*(Recover(job, [each for each in attempts if each.job_id == job.id]) for job in core.jobs.values()))
    core.tell(Connected())
    return core


@holders
def test_a_hold_waits_for_its_node_to_come_back(holder):
    core = recovered_before_any_node_is_known(holder)
    assert not launched(core.tell(core.offer("n1", HALF)))
    assert core.why("holder").code in (Code.RESERVED, Code.GANG_COLLECTING)


def test_a_reservation_whose_node_stays_away_is_forgotten():
    core = recovered_before_any_node_is_known({"cpus": 4})
    assert len(launched(core.tell(core.offer("n2", HALF), after=1000))) == 2
    assert core.jobs["holder"].reserved_nodes == ()


def test_a_reservation_is_not_restored_past_a_new_bound():
    core = recovered_before_any_node_is_known({"cpus": 4}, "reservations: {max_nodes: 0}")
    assert len(launched(core.tell(core.offer("n1", HALF)))) == 2


def test_a_gang_that_dissolves_before_its_node_comes_back_starts_as_single_tasks():
    core = recovered_before_any_node_is_known(
        {"count": 4, "gang": {"timeout": 10, "on_timeout": "continue"}, "priority": 1}
    )
    core.tell(after=10)
    assert core.jobs["holder"].gang_dissolved
    assert [each.job_id for each in launched(core.tell(core.offer("n1", HALF)))] == ["holder"] * 2


def test_a_promise_stands_beside_backfill_and_an_older_task_with_no_limit():
    rig = Rig("", nodes(1))
    rig.add()
    rig.add(cpus=2, time_limit=100, kill_grace=0)
    first = rig.add(cpus=3, at=5)
    short = rig.add(time_limit=60, kill_grace=0, at=10)
    rig.wait(20)
    assert (rig.why(first).starts_by, rig.starts(short)) == (100, [10])
    rig.restart()
    rig.wait(10)
    assert rig.why(first).starts_by == 100


def test_a_gang_takes_the_places_that_it_had_without_searching_for_them_again():
    rig = Rig("", nodes(2, 10), budget=1)
    rig.add(cpus=10, time_limit=600, run_time=590)
    gang = rig.add(group(2, cpus=4), group(4, cpus=3), gang=True, at=1)
    later = rig.add(cpus=10, time_limit=86000, at=20)
    rig.run(100)
    rig.restart()
    rig.run(700)
    assert (rig.running(gang), rig.starts(later)) == (6, [])
