import pytest

from heddle.core.values.commands import Kill
from heddle.core.values.events import Connected, Disconnected, KillJob, NodeLost, Status
from heddle.core.values.reasons import Code
from heddle.core.values.records import AttemptState, JobState, Outcome, Report
from tests.core.by_hand import ByHand, launched, only
from tests.core.rig import ADMIN


def running(config="", **keys):
    core = ByHand(config)
    attempt = core.start(**keys)
    core.tell(Status(attempt, Report.RUNNING))
    return core, attempt


def test_repeated_and_late_reports_change_nothing():
    core, attempt = running(count=2)
    core.tell(Status(attempt, Report.STARTING), Status(attempt, Report.RUNNING))
    assert (core.attempts[attempt].state, core.attempts[attempt].started) == (AttemptState.RUNNING, 3)
    core.tell(Status(attempt, Report.FINISHED), Status(attempt, Report.FINISHED), Status(attempt, Report.LOST))
    assert core.scheduler.view_job("j").groups[0].succeeded == 1


def test_a_task_is_fetching_until_it_runs_even_across_an_absence_of_its_agent():
    core = ByHand()
    attempt = core.start()
    for report in (Report.FETCHING, Report.UNREACHABLE, Report.FETCHING):
        core.tell(Status(attempt, report))
        assert (core.attempts[attempt].state, core.why().code, core.attempts[attempt].started) == (report, report, None)
    core.tell(Status(attempt, Report.RUNNING), Status(attempt, Report.FETCHING))
    assert (core.attempts[attempt].state, core.scheduler.view_job("j").reasons) == (AttemptState.RUNNING, ())


def test_a_failed_fetch_is_the_jobs_own_failure():
    core = ByHand()
    attempt = core.start()
    core.tell(Status(attempt, Report.FETCH_FAILED))
    assert (core.attempts[attempt].outcome, core.jobs["j"].state) == (Outcome.FAILED, JobState.FAILED)


def test_a_short_task_may_finish_without_having_been_seen_to_run():
    core = ByHand()
    attempt = core.start()
    core.tell(Status(attempt, Report.FINISHED, exit_code=0, sandbox="/sandbox"))
    assert (core.jobs["j"].state, core.attempts[attempt].sandbox) == (JobState.SUCCEEDED, "/sandbox")


def test_an_unreachable_attempt_is_waited_for_then_replaced_and_killed_if_it_comes_back():
    core, attempt = running("faults: {unreachable_timeout: 60s}")
    core.tell(Status(attempt, Report.UNREACHABLE))
    assert (core.why().code, core.why().given_up_at) == (Code.UNREACHABLE, core.now + 60)
    assert not launched(core.tell(core.offer("n2"), after=59))
    assert launched(core.tell(core.offer("n2"), after=1))
    assert core.attempts[attempt].outcome is Outcome.LOST
    assert not only(Kill, core.tell(Status(attempt, Report.UNREACHABLE, "n1")))
    assert only(Kill, core.tell(Status(attempt, Report.RUNNING, "n1"))) == [Kill(attempt, "n1")]


def test_an_attempt_that_comes_back_in_time_goes_on():
    core, attempt = running()
    core.tell(NodeLost("n1"))
    core.tell(Status(attempt, Report.RUNNING))
    core.tell(after=1000)
    assert core.attempts[attempt].state is AttemptState.RUNNING


def test_nothing_is_given_up_while_there_is_no_master_to_say_otherwise():
    core, attempt = running()
    core.tell(Status(attempt, Report.UNREACHABLE), Disconnected())
    core.tell(after=1000)
    core.tell(Connected())
    assert core.attempts[attempt].outcome is None
    core.tell(after=300)
    assert core.attempts[attempt].outcome is Outcome.LOST


def test_a_kill_is_repeated_until_the_attempt_ends():
    core, attempt = running()
    assert only(Kill, core.tell(KillJob("j", ADMIN)))
    assert not only(Kill, core.tell(Status(attempt, Report.RUNNING)))
    assert only(Kill, core.tell(after=15))
    assert only(Kill, core.tell(Disconnected(), Connected()))
    core.tell(Status(attempt, Report.FAILED))
    assert (core.jobs["j"].state, core.attempts[attempt].outcome, core.wake_at) == (
        JobState.KILLED,
        Outcome.KILLED,
        None,
    )


def test_a_kill_does_not_wait_for_an_unreachable_agent():
    core, attempt = running()
    core.tell(Status(attempt, Report.UNREACHABLE))
    core.tell(KillJob("j", ADMIN))
    assert core.jobs["j"].state is JobState.KILLED


@pytest.mark.parametrize("report", [Report.DROPPED, Report.UNHEARD_OF, Report.LAUNCH_FAILED, Report.MISSED_EXECUTOR])
@pytest.mark.parametrize("seen_running", [False, True])
def test_a_task_that_is_not_restartable_is_launched_again_only_if_it_never_started(report, seen_running):
    core = ByHand()
    attempt = core.start(restartable=False)
    core.tell(*[Status(attempt, Report.RUNNING)] * seen_running, Status(attempt, report))
    assert bool(launched(core.tell(core.offer("n2")))) is not seen_running


@pytest.mark.parametrize(
    ("start", "end", "started", "ended"),
    [
        (10, 70, 10, 70),
        (1004, 70, 70, 70),  # the master's answer about it overtook the agent's own report
        (-500, -440, 1005, 1006),  # by a clock that is behind
        (5000, 5060, 1005, 1006),  # by one that is ahead
        (None, None, 1005, 1006),
    ],
)
def test_an_attempt_that_ends_during_an_outage_is_charged_only_until_then(start, end, started, ended):
    core = ByHand()
    attempt = core.start()
    core.tell(Disconnected())
    core.tell(Connected(), after=1001)
    core.tell(Status(attempt, Report.RUNNING, at=start))
    core.tell(Status(attempt, Report.FINISHED, at=end))
    assert (core.attempts[attempt].started, core.attempts[attempt].ended) == (started, ended)
    assert [(each.start, each.end) for each in core.usage] == [(2, ended)]


def test_with_no_outage_a_slow_clock_on_the_agent_saves_nobody_anything():
    core, attempt = running()
    core.tell(Status(attempt, Report.FINISHED, at=43), after=100)
    assert [(each.start, each.end) for each in core.usage] == [(2, 103)]
