"""The same exchanges with real Mesos and with the embedded cluster, which must not tell them apart."""

import zipfile

import pytest

from heddle.core.values.commands import Decline, Kill, Launch, Resume, Revive, Suppress, Suspend
from heddle.core.values.events import Agent, Connected, Offered, Surveyed, Vacated
from heddle.core.values.records import Report
from heddle.mesos.link import Condition
from heddle.mesos.reconciliation import LAUNCH_PATIENCE
from heddle.mesos.sandbox import Sandboxes
from tests.mesos.link_driver import SMALL, Driver
from tests.processes import is_alive, state_of
from tests.waiting import wait_until

SLEEPER = "echo $$; exec sleep 600"


@pytest.fixture
def settings(either_cluster):
    return either_cluster


@pytest.fixture
def driver(settings, tmp_path):
    with Driver(settings, tmp_path) as driver:
        driver.expect(Connected)
        yield driver


def output(settings, driver, attempt):
    spec = driver.jobs[attempt.job_id].spec
    return wait_until(lambda: Sandboxes(settings).read(driver.framework_id, spec, attempt).data).decode()


def start_sleeper(settings, driver, **options):
    attempt = driver.launch(SLEEPER, **options)
    driver.status(attempt, Report.RUNNING)
    return attempt, int(output(settings, driver, attempt))


def test_the_survey_and_the_offer_describe_the_same_agent(driver):
    [listing], offer = driver.expect(Surveyed).agents, driver.take_offer()
    assert (listing.agent, listing.total, listing.draining) == (offer.agent, offer.resources, False)
    assert (offer.agent.hostname, offer.agent.rack, offer.agent.attributes["os"]) == ("n1", "r1", ("linux",))
    assert (offer.resources["cpus"], offer.resources["mem"]) == (4000, 4096_000)


def test_a_task_fetches_runs_and_reports(settings, driver, tmp_path):
    (tmp_path / "say.sh").write_text("#!/bin/sh\necho héllo; exit 3\n")
    attempt = driver.launch("./say.sh", fetch=(str(tmp_path / "say.sh"),), resources={"cpus": 4000, "mem": 4096_000})
    assert driver.status(attempt, Report.FAILED).exit_code == 3
    assert output(settings, driver, attempt) == "héllo\n"
    assert driver.expect(Vacated).node_id == attempt.node_id
    driver.until(lambda: sum(offer.resources.get("cpus", 0) for offer in driver.offers.values()) == 4000)


def test_a_failed_fetch_is_told_from_a_failed_launch(driver, tmp_path):
    driver.status(driver.launch("true", fetch=(str(tmp_path / "missing"),)), Report.FETCH_FAILED)


def test_no_part_of_a_tampered_bundle_runs(settings, driver, tmp_path):
    with zipfile.ZipFile(driver.bundle, "w") as archive:
        archive.writestr("heddle_executor/__init__.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    attempt = driver.launch("true")
    assert driver.status(attempt, Report.EXECUTOR_ENDED).cluster_fault
    attempt.report = Report.LAUNCH_FAILED
    log = Sandboxes(settings).read(driver.framework_id, driver.jobs[attempt.job_id].spec, attempt, stream="stderr")
    assert b"not run, because its bundle has the SHA-256" in log.data
    assert not (tmp_path / "ran").exists()


def test_a_kill_without_grace_cuts_short_one_that_is_under_way(settings, driver, tmp_path):
    attempt = driver.launch(f"trap 'touch {tmp_path}/told' TERM; echo $$; while :; do sleep 1; done", kill_grace=600)
    driver.status(attempt, Report.RUNNING)
    pid = int(output(settings, driver, attempt))
    driver.send(Kill(attempt.id, attempt.node_id))
    driver.until((tmp_path / "told").exists)
    driver.send(Kill(attempt.id, attempt.node_id, grace=0))
    assert (driver.status(attempt, Report.KILLED).exit_code, is_alive(pid)) == (-9, False)


def test_suspend_resume_and_kill_reach_the_task(settings, driver):
    attempt, pid = start_sleeper(settings, driver)
    driver.send(Suspend(attempt))
    driver.until(lambda: state_of(pid) == "T")
    driver.send(Resume(attempt))
    driver.until(lambda: state_of(pid) != "T")
    driver.send(Kill(attempt.id, attempt.node_id, grace=1))
    driver.status(attempt, Report.KILLED)
    assert not is_alive(pid)


def test_a_task_can_be_killed_as_it_is_launched(driver):
    attempt = driver.launch(SLEEPER)
    driver.send(Kill(attempt.id, attempt.node_id))
    driver.status(attempt, Report.KILLED)


def test_one_executor_runs_several_tasks(driver):
    offer, job = driver.take_offer(), driver.job("true", shared=True)
    attempts = [driver.attempt(job, offer.agent) for _ in range(5)]
    driver.send(Launch(offer.agent.id, [offer.offer_id], attempts, 0))
    assert len({driver.status(attempt, Report.FINISHED).sandbox for attempt in attempts}) == 1


def test_a_declined_offer_comes_back_on_revive(driver):
    driver.send(Decline([driver.expect(Offered).offer_id], 3600), Suppress(), Revive())
    assert driver.expect(Offered).resources["cpus"] == 4000


def test_a_successor_adopts_tasks_finds_strays_and_gets_what_was_never_acknowledged(settings, driver, tmp_path):
    known, _ = start_sleeper(settings, driver)
    stray, pid = start_sleeper(settings, driver)
    ended = driver.launch(f"until [ -e {tmp_path}/go ]; do sleep 0.05; done; exit 7")
    driver.status(ended, Report.RUNNING)
    driver.link.close()
    (tmp_path / "go").touch()
    with Driver(settings, tmp_path, driver.framework_id) as successor:
        successor.jobs |= driver.jobs
        successor.attempts |= {known.id: known, ended.id: ended}
        unsent = successor.attempt(driver.job("true"), Agent(known.node_id, "n1"))
        successor.status(known, Report.RUNNING)
        successor.status(stray, Report.RUNNING)
        successor.status(unsent, Report.UNHEARD_OF)
        assert successor.status(ended, Report.FAILED).exit_code == 7
        assert is_alive(pid)


def test_a_question_right_behind_a_large_accept_does_not_overtake_it(driver):
    attempts = []
    for _ in range(3):
        attempts.append(driver.launch("true", env={f"V{n}": "x" * 50_000 for n in range(10)}, resources=SMALL))
        driver.ahead += LAUNCH_PATIENCE
        driver.send()
    for attempt in attempts:
        driver.status(attempt, Report.FINISHED)
        del driver.attempts[attempt.id]
    for attempt in attempts:
        first = next(event for event in driver.events if getattr(event, "attempt_id", None) == attempt.id)
        assert first.report is not Report.UNHEARD_OF


def test_one_of_two_schedulers_gives_way(settings, driver, tmp_path):
    """Usually the older. If a call of its own is refused before it hears why, it subscribes again and stays."""
    with Driver(settings, tmp_path, driver.framework_id) as newer:
        settled = {Condition.REPLACED, Condition.CONNECTED}
        driver.until(lambda: {driver.link.condition, newer.link.condition} == settled)
        winner = newer if driver.link.condition is Condition.REPLACED else driver
        winner.status(winner.launch("true"), Report.FINISHED)


def test_teardown_ends_the_tasks_and_the_id(settings, driver, tmp_path):
    _, pid = start_sleeper(settings, driver)
    driver.link.teardown()
    assert driver.link.condition is Condition.REMOVED
    wait_until(lambda: not is_alive(pid))
    with Driver(settings, tmp_path, driver.framework_id) as late:
        late.until(lambda: late.link.condition is Condition.REMOVED)
        assert driver.framework_id in late.link.problem
        assert late.events == []
