import pytest

from tests.laws.story import Story


def preemption(victims=1, start=41, asker_cpus=1, **keys):
    """Queue b has the whole node, and loses some tasks at 40 s."""
    story = Story()
    borrower, asker = story.job("b", count=4, **keys), story.job("a", at=10, cpus=asker_cpus)
    story.run(borrower, count=4 - victims)
    story.run(borrower, end=40, count=victims, victim_of=asker)
    story.run(asker, start)
    return story


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({"start": 54}, []),
        ({"start": 56}, ["died_in_vain"]),
        ({"victims": 2}, []),
        ({"victims": 3}, ["victim_not_borrowed"]),
        ({"victims": 4, "gang": True}, []),
        ({"asker_cpus": 3}, ["asker_not_guaranteed"]),
        ({"restartable": False}, ["victim_not_preemptable"]),
    ],
)
def test_a_victim_is_borrowed_and_its_asker_is_guaranteed_and_starts(keys, found):
    assert preemption(**keys).breaks(4) == found


def test_a_restart_does_not_excuse_a_late_asker():
    story = preemption(start=500)
    story.restart(45)
    assert story.breaks(4) == ["died_in_vain"]


@pytest.mark.parametrize(
    ("launched", "lent", "found"),
    [(0, True, []), (20, False, ["asker_not_guaranteed"]), (0, False, ["asker_not_guaranteed"])],
)
def test_a_job_may_take_from_its_own_queue_only_what_it_lent(launched, lent, found):
    story = Story()
    victim, asker = story.job(), story.job(at=10, cpus=4, priority=1)
    story.run(victim, launched, 40, victim_of=asker, lent_by=asker if lent else None)
    story.run(asker, 41)
    assert story.breaks(4) == found


@pytest.mark.parametrize(
    ("launched", "cpus", "for_holder", "allowed"),
    [(20, 2, True, True), (0, 2, True, False), (20, 3, True, False), (20, 2, False, False)],
)
def test_a_task_that_keeps_an_earlier_holder_out_of_the_guarantee_may_die_for_it(launched, cpus, for_holder, allowed):
    story = Story()
    victim, holder, other = story.job(), story.job(at=10, cpus=cpus, priority=1), story.job("b")
    asker = holder if for_holder else other
    story.hold(10, n0=holder)
    story.run(victim, launched, 40, victim_of=asker)
    story.run(asker, 41)
    assert bool(story.breaks(4)) is not allowed


@pytest.mark.parametrize(("gpus", "found"), [(0, []), (1, ["victim_not_borrowed"])])
def test_a_gpu_guarantee_takes_only_tasks_that_use_no_gpu_from_within_a_guarantee(gpus, found):
    story = Story("queues: {a: {}, g: {capacity: {gpus: 1}}}", gpus=2)
    victim, asker = story.job(cpus=4, resources={"gpus": gpus}), story.job("g", resources={"gpus": 1})
    story.run(victim, end=40, victim_of=asker)
    story.run(asker, 41)
    assert story.breaks(4) == found


@pytest.mark.parametrize(("at", "found"), [(1600, []), (1700, ["no_rest"])])
def test_preemption_stops_some_time_after_the_last_change(at, found):
    story = Story()
    borrower, asker = story.job("b", cpus=4), story.job("a")
    story.run(borrower, end=at, victim_of=asker)
    story.run(asker, at + 1)
    assert story.breaks(4, until=2000) == found
