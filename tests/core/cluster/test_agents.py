from heddle.core.values.commands import Kill, Suppress
from heddle.core.values.events import Connected, Disconnected, MaintenancePlanned, Status, Window
from heddle.core.values.reasons import Code
from heddle.core.values.records import Report
from heddle.sim.cluster import Run
from tests.core.by_hand import ByHand, launched, only, survey
from tests.core.rig import Rig, cpus, nodes

HALF = {"cpus": 2000, "mem": 8_192_000}


def total(core):
    return cpus(core.scheduler.view_queues()[0].guaranteed)


def states(core):
    return {view.hostname: view.state for view in core.scheduler.view_nodes()}


def test_the_total_is_what_the_master_lists_and_not_what_is_on_offer():
    core = ByHand()
    core.tell(core.offer("n1", HALF))
    assert total(core) == 8
    core.tell(survey("n1"))
    assert total(core) == 4


def test_with_no_list_the_offers_are_all_that_is_known():
    core = ByHand(surveyed=False)
    assert not only(Suppress, core.tell(core.offer("n1", HALF), core.submit(cpus=4)))
    assert (total(core), core.why().code) == (2, Code.RESERVED)
    assert launched(core.tell(core.offer("n1", HALF)))


def test_totals_that_dip_after_a_failover_trigger_no_preemption():
    core = ByHand("queues: {a: {}, b: {}}")
    core.start(queue="a", count=4)
    core.tell(Connected(), survey("n1", complete=False), core.submit("starved", queue="b", count=4))
    assert not only(Kill, core.tell(after=100))
    assert total(core) == 8
    assert len(only(Kill, core.tell(survey("n1")))) == 2


def test_a_draining_node_takes_nothing_new_and_is_not_held():
    core = ByHand(hosts=["n1"])
    core.tell(core.submit(cpus=4), core.offer("n1", HALF))
    core.tell(survey("n1", draining=["n1"]))
    assert (states(core), core.why().code) == ({"n1": "draining"}, Code.NODES_UNAVAILABLE)
    assert core.scheduler.view_nodes()[0].held == {}


def test_only_tasks_that_end_before_maintenance_start_on_its_node():
    core = ByHand(hosts=["n1"])
    window = Window(600, 900)
    jobs = core.submit("endless"), core.submit("long", time_limit=700), core.submit("short", time_limit=60)
    assert [each.job_id for each in launched(core.tell(*jobs, core.offer("n1", maintenance=window)))] == ["short"]
    assert core.why("long").code is Code.NODES_UNAVAILABLE
    assert len(launched(core.tell(core.offer("n1", maintenance=window), after=900))) == 2


def test_an_inverse_offer_releases_what_is_held():
    core = ByHand(hosts=["n1"])
    core.tell(core.submit(cpus=4), core.offer("n1", HALF))
    core.tell(MaintenancePlanned("n1", Window(60, 900)))
    assert core.scheduler.view_nodes()[0].held == {}


def test_one_job_that_fails_to_launch_only_keeps_itself_away():
    core = ByHand()
    core.start(count=4)
    core.tell(*[Status(attempt, Report.LAUNCH_FAILED) for attempt in core.scheduler.attempts])
    assert not launched(core.tell(core.offer("n1")))
    assert (states(core)["n1"], len(launched(core.tell(core.offer("n2"))))) == ("active", 4)


def test_an_agent_that_fails_jobs_that_run_elsewhere_is_set_aside_for_a_while():
    core = ByHand("faults: {set_aside: 100s}")
    for job_id in "abc":
        core.tell(Status(core.start(job_id=job_id), Report.LAUNCH_FAILED))
    assert states(core)["n1"] == "active"
    core.tell(*[Status(attempt.id, Report.RUNNING) for attempt in launched(core.tell(core.offer("n2")))])
    assert states(core) == {"n1": "set_aside", "n2": "active"}
    assert not launched(core.tell(core.submit("d"), core.offer("n1")))
    assert launched(core.tell(core.offer("n1"), after=100))


def test_jobs_that_fail_to_launch_everywhere_set_no_agent_aside():
    rig = Rig("", nodes(10))
    for at in range(20):
        rig.add(at=at, run_time=lambda attempt: Run(0, Report.LAUNCH_FAILED))
    rig.wait(60)
    assert {view.state for view in rig.scheduler.view_nodes()} == {"active"}


def test_a_gang_avoids_an_agent_that_has_failed_its_launch():
    rig = Rig("", nodes(4))
    gang = rig.add(
        count=3,
        cpus=4,
        gang=True,
        run_time=lambda attempt: Run(*(0, Report.LAUNCH_FAILED) if attempt.hostname == "n0" else [9]),
    )
    rig.run()
    assert (rig.state(gang), rig.hosts(gang).count("n0")) == ("succeeded", 1)


def test_time_without_a_master_does_not_count_towards_preemption():
    core = ByHand("queues: {a: {}, b: {}}")
    core.start(queue="a", count=4)
    core.start("n2", "more", queue="a", count=4)
    core.tell(Disconnected(), core.submit("starved", queue="b"))
    assert not only(Kill, core.tell(Connected(), survey("n1", "n2"), after=100))
    assert only(Kill, core.tell(after=30))


def test_preemption_looks_again_when_a_node_stops_draining():
    core = ByHand("queues: {a: {}, b: {}}", hosts=["n1"])
    core.start(queue="a", count=4)
    core.tell(survey("n1", draining=["n1"]), core.submit("starved", queue="b"))
    assert not only(Kill, core.tell(after=100))
    assert not only(Kill, core.tell(survey("n1"), after=100))
    assert only(Kill, core.tell(after=30))


def test_a_task_gives_up_an_empty_node_of_unknown_size():
    core = ByHand(surveyed=False)
    core.tell(core.submit("huge", cpus=16), core.submit(), core.offer("n1"))
    assert [each.job_id for each in launched(core.tell(after=60))] == ["j"]
