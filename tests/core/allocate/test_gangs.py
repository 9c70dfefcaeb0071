"""Numbered cases restate tests of YuniKorn."""

import pytest

from heddle.core.values.commands import Suppress
from heddle.core.values.events import Connected, Disconnected, KillJob, Rescinded, Status, Submit, Window
from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Outcome, Report
from heddle.sim.cluster import AddNode, EndAttempt, LoseNode, Run
from tests.core.by_hand import WHOLE, ByHand, launched, only, survey
from tests.core.rig import ADMIN, Rig, cpus, group, node, nodes
from tests.core.rig import job as job_of

HOSTS = ("n1", "n2", "n3")
NO_PREEMPTION = "preemption: {enabled: false}\n"


def staggered(attempt):
    return Run(10 + attempt.index % 9 * 3)


def half_full(run_time=100):
    rig = Rig("node_policy: spread", nodes(2))
    rig.add(count=4, run_time=run_time)
    rig.wait(10)
    return rig


def test_yunikorn_12_placeholders_are_charged_and_then_replaced_all_at_once():
    """A placeholder is always its member's size, so there is no case of a bigger or smaller one."""
    rig = half_full()
    gang = rig.add(count=6, gang=True, user="u2")
    rig.wait(10)
    assert (rig.why(gang).code, rig.why(gang).placed, rig.scheduler.view_job(gang).placeholders) == (
        Code.GANG_COLLECTING,
        4,
        4,
    )
    assert {user.name: cpus(user.used) for user in rig.queue("default").users} == {"u1": 4, "u2": 6}
    rig.wait(100)
    assert (rig.starts(gang), rig.jobs[gang].placeholders_replaced, rig.queue("root").reserved) == ([100] * 6, 6, {})


@pytest.mark.parametrize("offer_delay", [0, 1])
def test_the_first_in_line_may_hold_the_whole_cluster_under_a_stream_of_small_tasks(offer_delay):
    rig = Rig(NO_PREEMPTION + "queues: {a: {}, b: {}}", nodes(10), offer_delay=offer_delay)
    rig.add(queue="a", count=100_000, run_time=staggered)
    gang = rig.add(queue="b", count=40, gang=True, at=5)
    rig.wait(40)
    assert rig.running(gang) == 40


def test_two_gangs_never_deadlock_on_half_each():
    rig = Rig("queues: {a: {}, b: {}}", nodes(2))
    rig.add(queue="a", count=8, run_time=staggered)
    gangs = [rig.add(queue=queue, count=6, gang=True, at=1, run_time=50) for queue in "ba"]
    rig.wait(20)
    assert [rig.why(gang).code for gang in gangs] == [Code.GANG_COLLECTING, Code.GANG_AHEAD]
    rig.run()
    assert [rig.starts(gang) for gang in gangs] == [[25] * 6, [75] * 6]


def test_a_gang_waits_its_turn_behind_older_jobs():
    rig = Rig("", nodes(1))
    older, gang = rig.add(count=8, run_time=staggered), rig.add(count=4, gang=True)
    rig.wait(100)
    assert max(rig.starts(older)) < min(rig.starts(gang))


def test_a_higher_priority_displaces_a_gang_that_has_no_promise():
    rig = half_full(run_time=1000)
    low, high = rig.add(count=6, gang=True), rig.add(count=4, gang=True, priority=1, at=20)
    rig.wait(20)
    assert (rig.running(low, high), rig.scheduler.view_job(low).placeholders) == ([0, 4], 0)


def test_a_gang_that_is_bigger_than_the_cluster_says_so_and_holds_nothing():
    rig = Rig("", nodes(2))
    gang, other = rig.add(count=3, cpus=2.5, gang=True), rig.add(count=8, run_time=5)
    rig.wait()
    assert (rig.why(gang).code, rig.why(gang).would_fit, rig.running(other)) == (Code.GANG_TOO_BIG, 2, 8)
    rig.do(AddNode(node("new")))
    rig.wait(10)
    assert rig.running(gang) == 3


def test_members_of_different_shapes_each_find_their_kind_of_node():
    rig = Rig("", [node("gpu", gpus=1), node("plain"), node("other", 1)])
    groups = (
        group(3, name="any"),
        group(1, cpus=4, name="gpu", resources={"gpus": 1}),
        group(2, name="apart", max_per_host=1, cpus=0.5),
    )
    gang = rig.add(*groups, gang=True)
    rig.wait()
    assert rig.running(gang) == 6


def test_yunikorn_13_a_hard_timeout_fails_the_job_and_frees_its_room():
    rig = half_full()
    gang, other = rig.add(count=6, gang={"timeout": 30}), rig.add(count=4, at=11)
    rig.wait(40)
    job = rig.jobs[gang]
    assert (job.state, job.ended, job.reason.code, job.placeholders_timed_out) == (
        JobState.FAILED,
        40,
        Code.GANG_TIMEOUT,
        4,
    )
    assert (rig.of(gang), rig.starts(other)) == ([], [40] * 4)


def test_yunikorn_13_after_a_soft_timeout_it_is_an_ordinary_job():
    rig = half_full()
    gang = rig.add(count=6, gang={"timeout": 30, "on_timeout": "continue"}, run_time=200)
    rig.run()
    assert (rig.starts(gang), rig.state(gang)) == ([40] * 4 + [100] * 2, JobState.SUCCEEDED)


def test_yunikorn_14_the_timeout_ends_when_the_gang_starts():
    rig = half_full(run_time=20)
    gang = rig.add(count=6, gang={"timeout": 30}, run_time=100)
    rig.run()
    assert (rig.state(gang), rig.jobs[gang].placeholders_timed_out) == (JobState.SUCCEEDED, 0)


def test_a_rescind_loses_placeholders_and_starts_nothing():
    rig = half_full()
    gang = rig.add(count=6, gang=True)
    rig.wait()
    rig.do(Rescinded(next(iter(rig.allocator.outstanding()))))
    assert (rig.jobs[gang].placeholders_lost, rig.of(gang)) == (2, [])
    rig.wait(100)
    assert rig.running(gang) == 6


@pytest.mark.parametrize(
    ("report", "retries", "restarts"), [(Report.DROPPED, 0, True), (Report.FAILED, 1, True), (Report.FAILED, 0, False)]
)
def test_one_members_end_stops_the_rest_and_all_start_again_under_its_retries(report, retries, restarts):
    rig = Rig("", nodes(2))
    gang = rig.add(count=6, gang=True, retries=retries, run_time=lambda attempt: Run(100 if attempt.index else 5))
    rig.wait(10)
    rig.schedule(EndAttempt(rig.of(gang)[3].id, report))
    rig.wait(0)
    assert rig.outcomes(gang)[Outcome.KILLED] == 4
    rig.run()
    assert (len(rig.of(gang)), rig.state(gang)) == ((12, JobState.SUCCEEDED) if restarts else (6, JobState.FAILED))


def test_a_lost_node_costs_the_gang_one_try_and_not_one_for_each_member():
    rig = Rig("faults: {max_lost: 1}", nodes(3))
    gang = rig.add(count=8, gang=True, run_time=20)
    rig.wait()
    rig.do(LoseNode("n0"))
    rig.run()
    assert rig.state(gang) is JobState.SUCCEEDED


def test_a_killed_gang_gives_everything_back():
    rig = half_full()
    gang = rig.add(count=6, gang=True)
    rig.wait()
    rig.do(KillJob(gang, ADMIN))
    assert not rig.allocator.outstanding()


def test_a_gang_gives_up_on_a_node_that_never_empties():
    rig = Rig("", nodes(3))
    rig.add(prefer={"hosts": ["n0"], "strict": True})
    rig.add(count=100_000, run_time=staggered, prefer={"hosts": ["n1", "n2"], "strict": True})
    gang = rig.add(count=2, cpus=4, gang=True, priority=1, at=1)
    rig.wait(200)
    assert rig.hosts(gang) == ["n1", "n2"]


def test_each_label_has_its_own_collecting_gang():
    rig = Rig("labels: {exclusive: [x]}", [node("plain"), node("hx", attributes={"label": "x"})])
    rig.add(label="x"), rig.add(count=100_000, run_time=staggered)
    stuck, other = (rig.add(count=4, gang=True, priority=1, at=1, label=label) for label in ("x", ""))
    rig.wait(30)
    assert rig.running(stuck, other) == [0, 4]


@pytest.mark.parametrize(("node_policy", "hosts"), [("spread", 4), ("pack", 1)])
def test_a_gang_that_fits_follows_the_node_policy(node_policy, hosts):
    rig = Rig(f"node_policy: {node_policy}", nodes(4))
    gang = rig.add(count=4, gang=True)
    rig.wait()
    assert len(set(rig.hosts(gang))) == hosts


def test_the_timeout_runs_whatever_holds_the_gang_up():
    rig = Rig("queues: {a: {max: {cpus: 6}}, b: {}}", nodes(2))
    rig.add(queue="a", count=4)
    limited = rig.add(queue="a", count=4, gang={"timeout": 30})
    too_big = rig.add(queue="b", count=9, gang={"timeout": 30, "on_timeout": "continue"})
    rig.wait(31)
    assert (rig.state(limited), rig.running(too_big)) == (JobState.FAILED, 4)


def stranded(config="", **keys):
    """A gang that needs all three nodes, of which one is drained."""
    core = ByHand(config, hosts=HOSTS)
    core.tell(survey(*HOSTS, draining=["n3"]))
    core.tell(core.submit("gang", count=3, cpus=4, gang=True, **keys), core.offer("n1"), core.offer("n2"))
    return core


@pytest.mark.parametrize("limit", ["{}", "{max: {cpus: 12}}", "{user_limit: {factor: 1}}", "{max_running_jobs: 2}"])
def test_a_gang_that_needs_a_drained_node_keeps_nobody_waiting(limit):
    core = stranded(f"queues: {{a: {limit}}}")
    assert len(launched(core.tell(core.submit("first"), core.offer("n1")))) == 1
    assert len(launched(core.tell(core.submit("second"), core.offer("n2")))) == 1
    assert (core.why("gang").code, core.scheduler.view_job("gang").reserved) == (Code.NODES_UNAVAILABLE, {})


def test_another_gang_collects_while_the_first_needs_a_drained_node():
    core = stranded()
    core.tell(core.submit("next", count=2, cpus=4, gang=True), core.offer("n1"))
    assert len(launched(core.tell(core.offer("n2")))) == 2


def test_a_gang_collects_again_once_its_drained_node_is_back():
    core = stranded()
    core.tell(survey(*HOSTS))
    assert core.why("gang").code is Code.GANG_COLLECTING
    assert [len(launched(core.tell(core.offer(host)))) for host in HOSTS] == [0, 0, 3]


def test_a_gang_that_needs_a_drained_node_keeps_no_headroom_and_counts_as_no_active_user():
    core = ByHand("queues: {a: {max: {cpus: 12}, user_limit: {minimum_percent: 25}}}", hosts=HOSTS)
    core.start("n1", "service")
    core.tell(core.submit("gang", count=3, cpus=4, gang=True), survey(*HOSTS, draining=["n3"]))
    other = Submit("other", job_of(count=8), User("u2"))
    assert len(launched(core.tell(other, core.offer("n1", {**WHOLE, "cpus": 3000}), core.offer("n2")))) == 7


@pytest.mark.parametrize("called_off", [False, True])
def test_a_gang_lets_go_when_maintenance_comes_near_and_collects_again_after_it(called_off):
    core, window = ByHand(hosts=HOSTS), Window(5000, 6000)
    core.start("n1", "service")
    core.tell(core.offer("n3", maintenance=window), core.submit("gang", count=3, cpus=4, gang=True))
    assert core.why("gang").code is Code.GANG_COLLECTING
    commands = core.tell(core.offer("n2"), after=2000)
    assert (core.why("gang").code, only(Suppress, commands)) == (Code.NODES_UNAVAILABLE, [])
    core.tell(core.offer("n3")) if called_off else core.tell(after=4000)
    assert core.why("gang").code is Code.GANG_COLLECTING


def test_an_outage_does_not_use_up_the_timeout_of_a_gang_that_failed_in_it():
    core = ByHand()
    member = core.start(retries=1, gang={"timeout": 300})
    core.tell(Disconnected())
    core.tell(Connected(), Status(member, Report.FAILED, at=100), after=600)
    assert len(launched(core.tell(core.offer("n2")))) == 1


def test_gangs_whose_members_fit_no_node_use_up_no_budget_though_the_leftovers_add_up():
    rig = Rig("", nodes(12), budget=200)
    rig.add(count=12, cpus=3)
    rig.wait()
    interrupted = []
    rig.observers.append(lambda *_: interrupted.append(rig.scheduler.state.allocation.interrupted))
    waiting = [rig.add(count=2, cpus=2, gang=True) for _ in range(30)]
    rig.wait()
    assert set(interrupted) == {False}
    rig.do(AddNode(node("new", 8)))
    assert rig.running(*waiting[:3]) == [2, 2, 0]
