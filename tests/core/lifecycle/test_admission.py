"""Numbered cases restate tests of Hadoop's CapacityScheduler and of YuniKorn."""

import pytest

from heddle.core.values.events import KillJob
from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState
from heddle.sim.cluster import AddNode
from tests.core.rig import ADMIN, Rig, cpus, node, nodes

SIZED = "placement: [{rule: tag, value: team, create: true, sized_by_tags: true}, provided]\n"


def test_max_jobs_refuses_until_one_has_ended():
    rig = Rig("queues: {p: {max_jobs: 2, queues: {a: {}, b: {}}}}", nodes(1))
    rig.add(queue="a", run_time=10), rig.add(queue="b")
    reason = rig.refusal_of(queue="b")
    assert (reason.code, reason.owner.queue, reason.maximum) == (Code.MAX_JOBS, "root.p", 2)
    job = rig.add(queue="b", at=11)
    rig.wait(12)
    assert rig.running(job) == 1


def test_the_largest_task_and_the_highest_priority_are_inherited():
    rig = Rig("root: {max_task: {cpus: 2}, max_priority: 5, default_priority: 1}", nodes(1))
    assert rig.refusal_of(cpus=3).code is Code.MAX_TASK
    assert rig.refusal_of(priority=6).code is Code.MAX_PRIORITY
    job = rig.add(cpus=2)
    rig.wait()
    assert rig.jobs[job].priority == 1


@pytest.mark.parametrize(("asked", "lifetime"), [({}, 60), ({"lifetime": 30}, 30), ({"lifetime": 999}, 100)])
def test_a_job_is_killed_at_its_lifetime(asked, lifetime):
    rig = Rig("queues: {a: {default_lifetime: 60s, max_lifetime: 100s}}", nodes(1))
    job = rig.add(count=9, **asked)
    rig.run()
    record = rig.jobs[job]
    assert (record.state, record.ended, record.reason.code) == (JobState.KILLED, lifetime, Code.LIFETIME)


def test_yarn_12_access_is_inherited():
    """As in YARN's own check on a submission, whoever administers a queue may also submit to it."""
    config = """
    root: {submit: nobody}
    queues:
      closed: {}
      open: {submit: {groups: [g]}, queues: {a: {}}}
      managed: {admin: {users: [u2]}, queues: {b: {}}}
    """
    rig = Rig(config, nodes(1))
    for queue, user in (("closed", "u1"), ("a", "u1"), ("b", "u1"), ("closed", "u2")):
        assert rig.refusal_of(queue=queue, user=user).code is Code.DENIED
    jobs = rig.add(queue="a", user_groups="g"), rig.add(queue="b", user="u2")
    rig.wait()
    assert rig.running(*jobs) == [1, 1]
    manages = [
        rig.scheduler.may_manage(User("u2"), "u1", f"root.{path}") for path in ("open.a", "managed.b", "managed.gone")
    ]
    assert manages == [False, True, True]


def test_yunikorn_11_a_gang_must_fit_its_queues_maximum():
    rig = Rig("queues: {small: {max: {cpus: 1}}, large: {max: {cpus: 100}}, other: {max: {gpus: 1}}}", [])
    assert rig.refusal_of(queue="small", gang=True, count=10).code is Code.GANG_TOO_BIG
    jobs = [rig.add(queue=queue, gang=True, count=10) for queue in ("large", "other")]
    rig.wait()
    assert [rig.state(job) for job in jobs] == [JobState.PENDING] * 2


def test_yunikorn_11_tags_size_only_a_new_queue_and_a_refusal_leaves_none_behind():
    """YuniKorn leaves the queue."""
    rig = Rig(SIZED + "queues: {fixed: {}}", nodes(4))
    assert rig.refusal_of(gang=True, count=10, tags={"team": "t", "queue.max": {"cpus": 1}}).code is Code.GANG_TOO_BIG
    for team in ("t", "fixed"):
        rig.add(tags={"team": team, "queue.max": {"cpus": 10}, "queue.capacity": {"cpus": 2}})
    rig.wait()
    assert (cpus(rig.queue("t").guaranteed), cpus(rig.queue("t").max), cpus(rig.queue("fixed").max)) == (2, 10, 16)


def test_dynamic_queues_follow_their_template_are_bounded_and_go_when_empty():
    config = """
    placement: [{rule: user, create: true, parent: {rule: fixed, value: people}}]
    max_dynamic_queues: 2
    queues: {people: {parent: true, max_task: {cpus: 1}, template: {max: {cpus: %d}}}}
    """
    rig = Rig(config % 2, nodes(4))
    assert rig.refusal_of(cpus=2).code is Code.MAX_TASK
    jobs = [rig.add(user=user, count=3, run_time=10) for user in ("u1", "u2")]
    assert rig.refusal_of(user="u3").code is Code.TOO_MANY_QUEUES
    assert rig.running(*jobs) == [2, 2]
    rig.reload(config % 3)
    assert rig.running(*jobs) == [3, 3]
    rig.run()
    assert list(rig.queues()) == ["root", "people"]


def test_misspelt_resources_do_not_use_up_the_names_that_later_jobs_and_nodes_need():
    rig = Rig("", nodes(1))
    for n in range(200):
        rig.do(KillJob(rig.add(resources={f"typo{n}": 1}), ADMIN))
    job = rig.add(resources={"fpgas": 1})
    rig.wait()
    assert rig.why(job).code is Code.NEVER_FITS
    rig.do(AddNode(node("new", fpgas=1)))
    assert rig.hosts(job) == ["new"]
