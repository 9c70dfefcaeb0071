"""Maximums, user limits and caps. Numbered cases restate tests of Hadoop's CapacityScheduler."""

import pytest

from heddle.core.values.flat_reasons import flatten
from heddle.core.values.reasons import Code
from heddle.sim.cluster import Run
from tests.core.rig import Rig, cpus, node, nodes


def test_a_maximum_holds_on_an_idle_cluster_and_is_passed_down():
    rig = Rig("queues: {p: {max: 50%, queues: {a: {}, b: {}}}, idle: {}}", nodes(4))
    a, b = rig.add(queue="a", count=99), rig.add(queue="b", count=99)
    rig.wait()
    assert rig.running(a, b) == [4, 4]
    assert (rig.why(a).code, rig.why(a).shortage.owner.queue) == (Code.QUEUE_MAX, "root.p")


def test_a_large_task_is_not_starved_of_its_queues_headroom():
    rig = Rig("queues: {a: {max: {cpus: 4}}}", nodes(4))
    small = rig.add(count=100_000, run_time=lambda attempt: Run(10 + attempt.index % 4))
    large = rig.add(cpus=4, priority=1, at=1)
    rig.wait(11.5)
    assert rig.why(small).jobs == (large,)
    rig.wait(5)
    assert rig.starts(large) == [13]


def test_a_queue_at_its_maximum_of_gpus_still_runs_tasks_that_need_none():
    rig = Rig("queues: {a: {max: {gpus: 1}}}", [node("n", 8, gpus=4)])
    gpu, plain = rig.add(count=3, resources={"gpus": 1}), rig.add(count=3)
    rig.wait()
    assert rig.running(gpu, plain) == [1, 3]


def test_a_task_above_its_queues_maximum_blocks_nobody():
    rig = Rig("queues: {a: {max: {cpus: 2, gpus: 0}}}", [node("n", gpus=1)])
    large, gpu, small = rig.add(cpus=3), rig.add(resources={"gpus": 1}), rig.add(count=2)
    rig.wait()
    assert rig.running(large, gpu, small) == [0, 0, 2]
    assert (rig.why(large).code, rig.why(gpu).limit) == (Code.OVER_QUEUE_MAX, {"gpus": 0})


def test_there_is_no_user_limit_unless_one_is_set():
    rig = Rig("queues: {a: {capacity: 10%}, idle: {}}", nodes(2))
    job = rig.add(queue="a", count=99)
    rig.wait()
    assert rig.running(job) == 8


def test_yarn_1_the_factor_and_the_maximum():
    """YARN lets a user pass the limit by one container. Heddle does so only for a user who has nothing running."""
    config = "queues: {a: {capacity: 8.5%%, max: %d%%, user_limit: {factor: %d}}, b: {}}"
    rig = Rig(config % (100, 1), [node("n", 8)])
    first, second = rig.add(queue="a", count=3), rig.add(queue="a", count=2)
    rig.wait()
    assert rig.running(first, second) == [1, 0]
    rig.reload(config % (50, 10))
    assert rig.running(first, second) == [3, 1]


def test_yarn_2_two_users_and_weights():
    config = "queues: {a: {capacity: 25%%, user_limit: {minimum_percent: 50, factor: 2, weights: {u0: %s}}}, b: {}}"
    for weight, expected in ((1, [2, 2]), (1.5, [3, 2])):
        rig = Rig(config % weight, nodes(2, 8))
        heavy, light = rig.add(queue="a", user="u0", count=9, cpus=4), rig.add(queue="a", user="u1", count=2)
        rig.wait()
        assert rig.running(heavy, light) == expected


def test_active_users_share_a_queue_down_to_the_minimum_percent():
    for users, expected in ((1, [12]), (2, [6, 6]), (3, [4, 4, 4]), (4, [3, 3, 3, 3]), (5, [3, 3, 3, 3, 0])):
        rig = Rig("queues: {a: {user_limit: {minimum_percent: 25}}}", nodes(3))
        jobs = [rig.add(user=f"u{n}", count=99) for n in range(users)]
        rig.wait()
        assert [rig.running(job) for job in jobs] == expected


def test_a_user_with_nothing_waiting_is_not_active():
    rig = Rig("queues: {a: {user_limit: {minimum_percent: 25}}}", nodes(3))
    busy, content = rig.add(user="u1", count=99), rig.add(user="u2", count=2)
    rig.wait()
    assert rig.running(busy, content) == [10, 2]


def test_a_newcomer_gets_their_part_as_tasks_end():
    rig = Rig("queues: {a: {user_limit: {minimum_percent: 50}}}", nodes(2))
    first = rig.add(user="u1", count=999, run_time=lambda attempt: Run(10 + attempt.index % 8))
    second = rig.add(user="u2", count=999, at=1)
    rig.wait(30)
    assert rig.running(first, second) == [4, 4]


def test_yarn_4_headroom_is_the_users_and_is_cut_by_the_maximum():
    config = "queues: {a: {capacity: {cpus: 2}, max: {cpus: %d}, user_limit: {factor: 2}}, b: {}}"
    rig = Rig(config % 16, nodes(2, 8))
    first, second = rig.add(queue="a", cpus=2), rig.add(queue="a", cpus=1)
    rig.wait()
    assert [cpus(rig.scheduler.view_job(job).headroom) for job in (first, second)] == [1, 1]
    assert [(user.name, cpus(user.used), cpus(user.headroom)) for user in rig.queue("a").users] == [("u1", 3, 1)]
    rig.reload(config % 2)
    other = rig.add(queue="a", user="u2")
    rig.wait()
    assert rig.running(first, second, other) == [1, 1, 0]
    assert cpus(rig.scheduler.view_job(other).headroom) == 0


def test_a_cap_counts_over_the_subtree_and_holds_back_only_its_user():
    rig = Rig("root: {user_caps: {u1: {max: {cpus: 3}}}}\nqueues: {a: {}, b: {}}", nodes(3))
    in_a, in_b = rig.add(queue="a", count=2, run_time=10), rig.add(queue="b", count=9, at=1)
    other = rig.add(queue="b", user="u2", count=5, at=1)
    rig.wait(5)
    assert rig.running(in_a, in_b, other) == [2, 1, 5]
    assert (rig.why(in_b).code, rig.why(in_b).shortage.owner.who) == (Code.USER_CAP, "u1")
    rig.wait(10)
    assert rig.running(in_b) == 3


def test_a_groups_cap_is_shared_by_its_members():
    rig = Rig("queues: {a: {group_caps: {g: {max: {cpus: 3}}}}}", nodes(3))
    jobs = [rig.add(user=user, user_groups=groups, count=2) for user, groups in (("u1", "g"), ("u2", "g"), ("u3", ""))]
    rig.wait()
    assert rig.running(*jobs) == [2, 1, 2]
    assert rig.why(jobs[1]).code is Code.GROUP_CAP


def test_reservations_count_towards_limits():
    rig = Rig("node_policy: spread\nqueues: {a: {user_limit: {max: {cpus: 4}}}}", nodes(2))
    rig.add(user="u2", count=2)
    large, small = rig.add(cpus=4, at=1), rig.add(at=2)
    rig.wait(3)
    assert (rig.why(large).code, rig.why(small).code) == (Code.RESERVED, Code.USER_CAP)


def test_a_user_with_nothing_running_may_start_one_task_unless_its_resource_is_forbidden():
    rig = Rig("queues: {a: {user_limit: {max: {cpus: 1, gpus: 0}}}}", [node("n", 8, gpus=1)])
    gpu, large = rig.add(resources={"gpus": 1}), rig.add(count=2, cpus=2)
    rig.wait()
    assert rig.running(gpu, large) == [0, 1]
    assert rig.refusal_of(user="u2", count=2, gang=True).code is Code.GANG_TOO_BIG


@pytest.mark.parametrize(
    "limit",
    ["user_limit: {max: {cpus: 4}}", "user_limit: {factor: 0.5}", "group_caps: {'*': {max: {cpus: 4}}}"],
)
def test_small_tasks_pass_a_large_one_under_its_users_limit_only_for_a_while(limit):
    rig = Rig(f"queues: {{a: {{{limit}}}}}", nodes(1, 8))
    small = [rig.add(at=at, run_time=10) for at in range(0, 200, 3)]
    large = rig.add(cpus=4, at=5, run_time=10)
    rig.run(69.5)
    assert (rig.starts(small[20]), rig.starts(small[23])) == ([60], [])
    assert rig.why(small[23]).jobs == (large,)
    rig.run()
    assert rig.starts(large) == [73]
    assert all(rig.starts(job) for job in small)


def test_headroom_that_a_parent_keeps_for_one_leaf_does_not_starve_another():
    rig = Rig("queues: {p: {max: {cpus: 8}, queues: {x: {}, y: {}}}, b: {}}", nodes(4, 8))
    rig.add(queue="y")
    rig.add(queue="x", cpus=8, at=1)
    small = rig.add(queue="y", count=2, at=2)
    rig.run(100)
    assert rig.starts(small) == [32, 32]


def test_a_maximum_holds_on_a_label_that_has_no_settings_of_its_own():
    labelled = [node("plain"), node("x", attributes={"label": "x"})]
    rig = Rig("{labels: {exclusive: [x]}, queues: {a: {max: {cpus: 2}}}}", labelled)
    job = rig.add(count=4, label="x")
    rig.wait()
    assert rig.running(job) == 2


def test_a_maximum_holds_where_every_node_is_borrowed():
    rig = Rig("labels: {shared: [ssd]}\nqueues: {a: {max: 25%}, b: {}}", nodes(4, attributes={"label": "ssd"}))
    job = rig.add(queue="a", count=16)
    rig.wait()
    assert rig.running(job) == 4


@pytest.mark.parametrize("limit", ["{factor: 0.25}", "{max: {cpus: 2}}"])
@pytest.mark.parametrize("holder", [{"cpus": 6}, {"count": 6, "gang": True}], ids=["task", "gang"])
def test_a_holder_does_not_start_past_a_user_limit_that_a_reload_has_brought(limit, holder):
    rig = Rig("queues: {a: {}}", nodes(1, 8))
    rig.add(run_time=200)
    rig.add(cpus=4, run_time=100, user="u2")
    job = rig.add(at=1, **holder)
    rig.run(10)
    assert cpus(rig.queue("a").reserved) == 6
    rig.reload(f"queues: {{a: {{user_limit: {limit}}}}}")
    rig.run(150)
    assert rig.running(job) == 0
    said = flatten(rig.why(job))
    assert (said.who, cpus(said.limit)) == ("u1", 2)
