"""Each way to wait, as the user reads it."""

import pytest

from heddle.core.values import waits
from heddle.core.values.events import Disconnected, Surveyed
from heddle.core.values.reasons import Code
from heddle.sim.cluster import ForeignUse, LoseNode
from heddle.words import explain
from tests.core.by_hand import ByHand, survey
from tests.core.rig import Rig, group, node, nodes


def sentences(rig, job):
    return [explain(reason, rig.now) for reason in rig.reasons(job)]


def told(config, some_nodes, *earlier, **keys):
    rig = Rig(config, some_nodes)
    for each in earlier:
        rig.add(**each)
    job = rig.add(at=1, name="work", **keys)
    rig.run(2)
    return " ".join(sentences(rig, job))


def test_a_job_whose_tasks_all_run_has_no_reason():
    assert told("", nodes(1)) == ""


def test_can_never_fit():
    assert told("", [node("small", 2), node("big", 8)], cpus=9) == (
        "A task of work can never fit: it needs 9 cpus, 1 GiB mem, and the largest node, big, has 8 cpus, 32 GiB mem. "
        "Ask for less, or add a larger node."
    )


def test_a_resource_that_no_node_has():
    assert "has 4 cpus, 16 GiB mem, 0 gpus. No node has any gpus" in told("", nodes(1), resources={"gpus": 1})


def test_no_matching_node():
    assert "(zone a or b)" in told("", nodes(1), constraints=[{"attribute": "zone", "in": ["a", "b"]}])


def test_queue_at_its_maximum():
    assert told("queues: {a: {max: 50%}}", nodes(1), count=3) == (
        "Queue root.a is at its maximum of 2 cpus: a task of work needs 1 cpu, with 0 cpus left. "
        "It goes on when running tasks end."
    )


def test_user_at_their_limit():
    config = "queues: {a: {capacity: 25%, user_limit: {factor: 2}}, b: {}}"
    assert told(config, nodes(1), queue="a", count=3).startswith("User u1 in root.a is at its user limit of 2 cpus")


def test_other_queues_go_first():
    earlier = {"queue": "a", "count": 4}, {"queue": "b", "at": 0.5}
    assert told("queues: {a: {}, b: {}}", nodes(1), *earlier, queue="a").startswith(
        "Other queues go first: root.a uses 200% of its guarantee, and root.b uses 0% of its guarantee."
    )


def test_jobs_ahead_and_no_room():
    assert told("", nodes(1), {"count": 5}, {}) == (
        "root.default has 2 jobs ahead of this one: j1, j2. A higher priority would move it up. "
        "No node has room: a task of work needs 1 cpu, 1 GiB mem, and the nearest, n0, has 0 cpus, 12 GiB mem free. "
        "It goes on when tasks end."
    )


def test_waiting_for_locality():
    on_n0 = {"prefer": {"hosts": ["n0"]}}
    assert told("", nodes(2), {"count": 4, **on_n0}, **on_n0) == (
        "Tasks of work wait for locality: they want room on n0. In 2s they will take the same rack."
    )


def test_node_reserved():
    assert told("", nodes(1), {"count": 3, "time_limit": 57}, cpus=4) == (
        "Node n0 is reserved for a task of work: it holds 1 cpu, 1 GiB mem, and is still missing 3 cpus. "
        "It starts within 1m."
    )


def test_what_holds_up_the_job_comes_before_what_follows_from_it():
    rig = Rig("", nodes(1))
    job = rig.add(group(name="last", after=["first"]), group(5, name="first"))
    rig.wait()
    first, last = sentences(rig, job)
    assert (first[:16], last) == ("No node has room", "last runs after first, with 5 tasks still to succeed.")


def test_room_that_mesos_has_not_offered_is_not_a_full_node():
    core = ByHand()
    core.tell(core.submit())
    assert explain(core.why(), core.now).endswith("no offer of it yet, and usually does within a second.")
    core.tell(Disconnected())
    assert explain(core.why(), core.now).startswith("Heddle is not connected")


def test_room_that_another_framework_has_is_not_said_to_be_on_its_way():
    rig = Rig("", nodes(1))
    rig.schedule(ForeignUse("n0", {"cpus": 3000}), at=0)
    job = rig.add(at=60, cpus=2)
    rig.run(62)
    assert "Another framework has it" in sentences(rig, job)[0]


def test_room_that_is_held_for_another_job():
    assert told("", nodes(1), {"count": 3, "time_limit": 57}, {"cpus": 4}) == (
        "The room on n0 that a task of work would fit is held for job j2, which starts within 1m. "
        "A time_limit that ends before then can borrow it."
    )


def test_a_starved_queue_is_told_when_it_may_preempt_or_why_it_could_not():
    rig = Rig("queues: {a: {preemption: {preemptable: false}}, b: {}}", nodes(1))
    rig.add(queue="a", count=4)
    job = rig.add(queue="b", at=1)
    rig.run(11)
    assert sentences(rig, job)[-1].endswith("In 20s its queue may preempt what others have borrowed.")
    rig.run(60)
    assert sentences(rig, job)[-1].startswith("Queue root.b is below its guarantee, but preemption finds nothing")


def test_a_gang_with_room_for_some_members_does_not_blame_mesos():
    rig = Rig("", nodes(2, 3))
    rig.add(count=2, cpus=2)
    rig.add(cpus=1)
    rig.add(cpus=2, at=1)
    gang = rig.add(count=3, cpus=0.5, gang=True, at=1)
    rig.wait(2)
    assert rig.reasons(gang)[-1] == waits.NoRoomForGang(placed=2, members=3, preempts_at=None)


def test_a_strict_task_is_told_when_its_host_is_drained_and_not_just_full():
    core = ByHand()
    core.tell(core.submit(prefer={"hosts": ["n1"], "strict": True}))
    assert core.why().code is Code.LOCALITY
    core.tell(survey("n1", "n2", draining=["n1"]))
    assert core.why().code is Code.NODES_UNAVAILABLE


def test_a_strict_task_is_told_when_its_host_has_all_that_it_may():
    assert "per host" in told("", nodes(2), count=2, max_per_host=1, prefer={"hosts": ["n1"], "strict": True})


def test_a_user_with_their_part_of_a_full_queue_is_not_told_to_raise_a_priority():
    config = "queues: {a: {user_limit: {minimum_percent: 25}}}"
    rig = Rig(config, nodes(3))
    rig.add(count=90)
    job = rig.add(count=90, user="u2")
    rig.wait()
    assert [reason.code for reason in rig.reasons(job)] == [Code.USER_LIMIT, Code.NO_ROOM]
    assert (rig.why(job).shortage.limit["cpus"], rig.why(job).shortage.available["cpus"]) == (6000, 0)


def test_a_gang_that_needs_a_lost_node_says_so_and_blames_no_other_job():
    rig = Rig("", nodes(2))
    rig.add(count=100)
    gangs = [rig.add(count=2, cpus=4, gang=True, at=1) for _ in range(2)]
    rig.schedule(LoseNode("n1"), at=5)
    rig.run(10)
    assert [[reason.code for reason in rig.reasons(gang)] for gang in gangs] == [[Code.NODES_UNAVAILABLE]] * 2


def test_a_strict_task_whose_host_is_held_is_told_for_whom():
    rig = Rig("", [node("n0", 2), node("n1", 1)])
    on_n0 = {"prefer": {"hosts": ["n0"], "strict": True}}
    rig.add(**on_n0)
    large, small = rig.add(cpus=2, at=1), rig.add(at=2, **on_n0)
    rig.wait(10)
    assert (rig.why(small).code, rig.why(small).jobs) == (Code.ROOM_HELD, (large,))


def test_a_gang_that_has_all_its_room_waits_for_offers_and_not_for_tasks():
    rig = Rig("", nodes(3), offer_delay=1, quota={"cpus": 6000})
    gang = rig.add(count=3, cpus=2, max_per_host=1, gang=True, at=20)
    rig.run(20.5)
    assert sentences(rig, gang) == [
        "The gang holds room for 3 of its 3 members. It starts once Mesos has offered all of that room."
    ]
    rig.run(22)
    assert rig.running(gang) == 3


def test_a_task_that_has_all_its_room_waits_for_no_task():
    reserved = waits.Reserved(Code.RESERVED, "work", "n0", {"cpus": 4000}, {}, 1, starts_by=None, borrowers=())
    assert explain(reserved, 0).endswith("and is waiting for Mesos's offer or its queue's maximum.")


@pytest.mark.parametrize("limit", ["quota", "max"])
def test_a_starved_queue_under_a_shared_limit_is_told_when_it_may_preempt(limit):
    rig = Rig(
        "queues: {a: {}, b: {}}"
        if limit == "quota"
        else "queues: {p: {max: 50%, capacity: 50%, queues: {a: {}, b: {}}}}",
        nodes(2),
    )
    if limit == "quota":
        rig.do(Surveyed(rig.allocator.listings(), quota={"cpus": 4000}))
    rig.add(queue="a", count=4)
    job = rig.add(queue="b", at=1)
    rig.run(11)
    assert (rig.why(job).code, rig.why(job).preempts_at) == (Code.QUEUE_MAX, 31)
    assert sentences(rig, job)[0].endswith("left. In 20s its queue may preempt what others have borrowed.")
    rig.run(45)
    assert rig.running(job) == 1


def test_a_queue_at_its_own_maximum_is_not_told_of_preemption_for_its_sibling():
    config = "queues: {p: {capacity: 50%, queues: {a: {capacity: 25%, max: {cpus: 1}}, b: {}}}, c: {}}"
    rig = Rig(config, nodes(2))
    capped = rig.add(queue="a", count=2)
    rig.add(queue="c", count=7, at=1)
    sibling = rig.add(queue="b", at=2)
    rig.run(10)
    assert sentences(rig, sibling)[-1].endswith("may preempt what others have borrowed.")
    assert sentences(rig, capped)[0].endswith("It goes on when running tasks end.")


@pytest.mark.parametrize("holder", [{"cpus": 4}, {"count": 4, "gang": True}], ids=["task", "gang"])
def test_both_sides_of_a_loan_are_told_of_it(holder):
    rig = Rig("reservations: {lend_after: 60s}", nodes(1))
    rig.add(count=3)
    large, unpreemptable, small = rig.add(at=1, **holder), rig.add(at=2, restartable=False), rig.add(at=2)
    rig.run(11)
    assert sentences(rig, small)[0].endswith(
        f"held for job {large}. In 50s this job may borrow it, unless more room comes free for the holder."
    )
    assert sentences(rig, unpreemptable)[0].endswith(f"held for job {large}, until it starts.")
    rig.run(70)
    assert rig.starts(small) == [61]
    assert f"It has lent room to job {small}, and may take that back to start." in sentences(rig, large)[0]


@pytest.mark.parametrize(("time_limit", "lends_at"), [(600, 61), (60, None)])
def test_a_loan_is_in_prospect_only_if_it_comes_before_the_holders_start(time_limit, lends_at):
    rig = Rig("reservations: {lend_after: 60s}", nodes(1))
    rig.add(count=3, time_limit=time_limit)
    rig.add(cpus=4, at=1)
    small = rig.add(at=2)
    rig.run(11)
    assert (rig.why(small).code, rig.why(small).lends_at) == (Code.ROOM_HELD, lends_at)
    rig.run(62)
    assert rig.starts(small) == [lends_at] * bool(lends_at)


def test_a_share_that_counts_held_room_says_so():
    rig = Rig("queues: {a: {}, b: {}}\npreemption: {enabled: false}", nodes(1))
    rig.add(queue="a", count=3)
    rig.add(queue="a", cpus=2, at=1)
    rig.add(queue="b", count=2, at=2)
    job = rig.add(queue="a", at=3)
    rig.run(5)
    assert "of its guarantee, counting room that is held for waiting jobs. The next" in " ".join(sentences(rig, job))


@pytest.mark.parametrize(
    ("amounts", "figures"),
    [
        ([{}, {}, {}], ""),
        (
            [{"cpus": 3000}, {"cpus": 2000}, {"cpus": 4000}],
            " The queue is guaranteed 4 cpus: job j1, which is ahead, needs 3 cpus, with 2 cpus left.",
        ),
    ],
)
def test_a_task_that_cannot_borrow_is_told_for_whom_the_guarantee_is_kept(amounts, figures):
    reason = waits.AtLimit(Code.CANNOT_BORROW, "work", waits.Shortage(waits.Owner("root.a"), *amounts), ("j1",))
    assert explain(reason, 0) == (
        "A task of work can't be preempted, so it must leave room for job j1 in the guarantee of queue root.a."
        f"{figures} It waits at least until that job has started."
    )
