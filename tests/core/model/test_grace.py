import pytest

from heddle.core.values.commands import Kill
from heddle.core.values.events import Connected, Disconnected, KillJob, MoveJob, Recover, Status
from heddle.core.values.records import JobRecord, Report
from heddle.store.codec import decode, decode_job, encode, encode_job
from tests.core.by_hand import ByHand, only
from tests.core.rig import ADMIN, Rig, job, nodes

QUEUES = "queues: {lax: {max_kill_grace: unlimited}, strict: {max_kill_grace: 20s}}"


def graces(commands):
    return [kill.grace for kill in only(Kill, commands)]


def running(config="", **keys):
    core = ByHand(config)
    core.tell(Status(core.start(kill_grace="300d", **keys), Report.RUNNING))
    return core


def restarted(core, config=""):
    """Returns a new core that knows only the encoded records, and its first commands."""
    stored = core.jobs["j"]
    attempts = [decode(type(each), encode(each)) for each in core.attempts.values()]
    new = ByHand(config)
    new.now = core.now
    return new, new.tell(Disconnected(), Recover(decode_job(encode_job(stored), stored.spec), attempts), Connected())


@pytest.mark.parametrize(
    ("config", "expected"),
    [("", 300), ("root: {max_kill_grace: 1h}", 3600), ("root: {max_kill_grace: unlimited}", None)],
)
def test_a_kill_gives_no_more_than_the_queues_maximum(config, expected):
    assert graces(running(config).tell(KillJob("j", ADMIN))) == [expected]


def test_the_end_of_a_lifetime_gives_no_more_than_the_maximum():
    assert graces(running(lifetime="1m").tell(after=60)) == [300]


def test_preemption_gives_no_more_than_the_maximum():
    rig = Rig("preemption: {delay: 1s, grace: 1h}\nqueues: {a: {max_kill_grace: 2s}, b: {}}", nodes(1, cpus=2))
    commands = rig.record_commands()
    rig.add(queue="a", count=2, kill_grace=1)
    rig.add(queue="b", at=5)
    rig.wait(20)
    assert graces(command for _, command in commands) == [2]


def test_a_promised_start_counts_the_grace_that_will_be_given():
    rig = Rig("root: {max_kill_grace: 20s}", nodes(1))
    rig.add(cpus=3, time_limit=100, kill_grace="300d")
    waiting = rig.add(cpus=4, at=1)
    rig.wait(5)
    assert rig.why(waiting).starts_by == pytest.approx(120, abs=0.1)


def test_force_shortens_a_kill_under_way_and_is_repeated_soon():
    core = running()
    core.tell(KillJob("j", ADMIN))
    assert graces(core.tell(KillJob("j", ADMIN, force=True))) == [0]
    assert graces(core.tell(after=10)) == [0]


def test_force_survives_a_restart():
    core = running()
    core.tell(Disconnected(), KillJob("j", ADMIN, force=True))
    assert graces(restarted(core)[1]) == [0]


def test_force_ends_a_job_with_nothing_running():
    core = ByHand()
    core.tell(core.submit(), KillJob("j", ADMIN, force=True))
    assert core.jobs["j"].state == "killed"


def test_a_moved_job_is_killed_within_its_new_queues_maximum():
    core = running(QUEUES, queue="lax", count=9, time_limit=100)
    assert set(graces(core.tell(MoveJob("j", "strict", ADMIN), KillJob("j", ADMIN)))) == {20}


def test_a_promise_allows_for_the_grace_that_a_moved_task_was_launched_with():
    rig = Rig(QUEUES, nodes(1))
    moved = rig.add(queue="lax", cpus=3, time_limit=100, kill_grace=1000)
    rig.wait()
    rig.do(MoveJob(moved, "strict", ADMIN))
    rig.restart()
    waiting = rig.add(queue="strict", cpus=4)
    rig.wait(5)
    assert rig.why(waiting).starts_by == pytest.approx(1100, abs=0.1)


def test_a_job_that_was_stored_with_no_maximum_keeps_its_own_grace():
    core = ByHand()
    record = JobRecord("j", job(kill_grace="1h"), ADMIN, "root.default", 0, 0.0)
    core.tell(Recover(record, []), core.offer("n1"))
    assert graces(core.tell(KillJob("j", ADMIN))) == [None]
