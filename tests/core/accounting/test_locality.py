from heddle.core.accounting import locality
from heddle.core.values.records import Level, Report
from heddle.sim.cluster import EndAttempt
from tests.core.allocate.test_round import RACKS, occupy, on, placements
from tests.core.rig import Rig, node


def waiting_for_two_hosts():
    """Its first task gets n1 at 20 s. The other goes on waiting for n2."""
    rig = Rig("locality: {node_delay: 10m}", RACKS)
    rig.add(prefer=on("n1", strict=True), run_time=20)
    occupy(rig, "n2")
    job = rig.add(items=[{"prefer": on("n1")}, {"prefer": on("n2")}], retries=1)
    rig.wait(60)
    return rig, job


def test_a_host_wakes_nobody_once_the_task_that_wanted_it_has_started():
    rig, _ = waiting_for_two_hosts()
    state = rig.scheduler.state
    hosts = [state.cluster.nodes[name] for name in ("n1", "n2")]
    assert [locality.is_awaited(state, host, host.total) for host in hosts] == [False, True]


def test_a_retry_listens_for_its_host_again():
    rig, job = waiting_for_two_hosts()
    rig.do(EndAttempt(rig.live(job)[0].id, Report.LOST))
    assert placements(rig, job) == [(20, "n1", Level.NODE), (70, "n1", Level.NODE)]


def test_a_crowd_waits_only_one_delay_for_room_that_nobody_else_takes():
    rig = Rig("", [node("hot", 1), node("cold", 4)])
    occupy(rig, "hot")
    crowd = [rig.add(prefer=on("hot"), run_time=1) for _ in range(40)]
    rig.run(100)
    assert [start for job in crowd for start in rig.starts(job)] == [at for at in range(13, 23) for _ in range(4)]


def test_one_slot_that_others_keep_using_does_not_make_a_crowd_give_up_on_its_hosts():
    rig = Rig("", [node("wanted", 40), node("other", 1)])
    rig.add(count=40, prefer=on("wanted", strict=True), run_time=20)
    crowd = [rig.add(prefer=on("wanted"), at=1, run_time=0.1) for _ in range(40)]
    rig.add(count=100, at=1, run_time=1)
    rig.run()
    assert sum(rig.hosts(job) == ["wanted"] for job in crowd) > 20
    assert max(rig.starts(job)[0] for job in crowd) == 20


def test_room_that_is_held_for_a_larger_task_does_not_make_a_crowd_give_up_on_its_hosts():
    rig = Rig("", [node("wanted", 1), node("other", 2)])
    rig.add(prefer=on("wanted", strict=True))
    rig.add(prefer=on("other", strict=True))
    crowd = [rig.add(prefer=on("wanted"), at=1) for _ in range(5)]
    rig.add(cpus=2, priority=0, at=2)
    rig.wait(30)
    assert [rig.why(job).relaxes_at for job in crowd[1:]] == [1 + locality.LONGEST_DEFERRAL * 3 + 3] * 4


def test_a_wait_beside_idle_room_ends_on_time_whatever_becomes_of_the_job_ahead():
    rig = Rig("", [node("a", 1), node("b", 1), node("idle", 1)])
    occupy(rig, "b")
    rig.add(prefer=on("a", strict=True), run_time=2)
    ahead, behind = rig.add(prefer=on("a"), at=11), rig.add(prefer=on("b"), at=11)
    rig.run(100)
    assert placements(rig, ahead) + placements(rig, behind) == [(12, "a", Level.NODE), (14, "idle", Level.RACK)]
