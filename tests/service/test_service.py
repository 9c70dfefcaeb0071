import logging
from concurrent.futures import ThreadPoolExecutor

import pytest

from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Code, Refused
from heddle.core.values.records import Report
from heddle.service.errors import Conflict, Forbidden
from heddle.spec.problems import InvalidFile
from tests.service.rig import ADMIN, CONFIG, JOB, TRUSTING, U1, U2, Rig
from tests.waiting import wait_until


def refusal(request, *arguments):
    with pytest.raises(Refused) as refused:
        request(*arguments)
    return refused.value.reason.code


def audited(rig):
    return [(line.user, line.action, line.detail) for line in reversed(rig.store.audit.lines())]


def leaves(rig):
    return [queue.path for queue in rig.service.view_queues() if queue.leaf]


def test_one_key_makes_one_job_however_it_is_repeated(rig):
    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda _: rig.submit(key="k"), range(16)))
    assert (len({each.id for each in answers}), sum(each.created for each in answers)) == (1, 1)
    rig.service.kill(U1, answers[0].id)
    rig.restart()
    assert rig.submit(JOB + "  # the same job", key="k").id == answers[0].id
    with pytest.raises(Conflict, match=answers[0].id):
        rig.submit(JOB.replace("'true'", "'false'"), key="k")
    assert rig.submit(user=U2, key="k").created


def test_a_refused_job_leaves_nothing_not_even_its_key(rig):
    assert refusal(rig.submit, JOB.replace("queue: a", "queue: c"), U1, "k") is Code.UNKNOWN_QUEUE
    assert rig.store.jobs.page().items == []
    assert rig.submit(key="k").id.startswith("j-1-")


def test_changes_to_a_job_are_stored_and_audited(rig):
    job = rig.submit().id
    assert refusal(rig.service.kill, U2, job) is Code.DENIED
    assert rig.service.move(U1, job, "b") == "root.b"
    rig.service.set_priority(ADMIN, job, 5)
    rig.service.kill(U1, job)
    summary = rig.store.jobs.summary(job)
    assert (summary.queue, summary.priority, summary.state) == ("root.b", 5, "killed")
    assert audited(rig) == [
        ("u1", "moved", "from root.a to root.b"),
        ("boss", "priority", "from 0 to 5"),
        ("u1", "kill_requested", ""),
    ]
    assert [event.kind for event in rig.store.jobs.events(job)][-2:] == ["kill_requested", "job_killed"]
    assert refusal(rig.service.kill, U1, job) is Code.JOB_ENDING
    assert refusal(rig.service.move, U1, "j-0", "a") is Code.UNKNOWN_JOB


def test_usage_counts_running_tasks_and_follows_a_move(rig):
    job = rig.submit().id
    attempt = rig.launch()
    assert [(each.queue, each.user) for each in rig.service.usage(0, 1e12)] == [("root.a", "u1")]
    rig.service.move(U1, job, "b")
    rig.restart()
    rig.report(attempt, Report.FINISHED)
    totals, record = rig.service.usage(0, 1e12), rig.store.jobs.attempt(attempt)
    assert [each.queue for each in totals] == ["root.a", "root.b"]
    assert sum(each.seconds["cpus"] for each in totals) == pytest.approx(record.ended - record.launched, abs=1e-4)


def test_a_reload_can_be_tried_and_then_holds_through_a_fault(rig):
    rig.file.write_text(TRUSTING + "queues: {a: {capacity: 70%}, c: {}}\nrun_as: batch\n")
    tried = rig.service.reload(ADMIN, dry_run=True)
    assert (tried.applied, leaves(rig), audited(rig)) == (False, ["root.a", "root.b"], [])
    assert rig.service.reload(ADMIN).changes == tried.changes
    assert (leaves(rig), rig.service.config.run_as) == (["root.a", "root.c"], "submitter")
    assert "run_as: submitter -> batch (needs a restart)" in audited(rig)[0][2]

    rig.link.tell(None)  # no event at all, so the core is dropped
    wait_until(lambda: len(rig.links) == 2)
    assert leaves(rig) == ["root.a", "root.c"]


def test_a_bad_config_changes_nothing(rig, caplog):
    before = rig.service.config
    rig.file.write_text("queues: {a: {capacity: 170%}}")
    with pytest.raises(InvalidFile):
        rig.service.reload(ADMIN)
    rig.service.hang_up()
    assert "config not reloaded" in caplog.text
    rig.submit()
    rig.file.write_text("queues: {a: {queues: {x: {}}}}")
    for dry_run in (True, False):
        assert refusal(rig.service.reload, ADMIN, dry_run) is Code.QUEUE_IN_USE
    assert rig.service.config is before


def test_a_standby_keeps_the_config_from_a_sighup_for_its_turn(rig):
    rig.crown.epoch = None
    wait_until(lambda: rig.link.closed)
    rig.file.write_text("queues: {c: {}}")
    rig.service.hang_up()
    rig.crown.epoch = 0
    assert leaves(rig) == ["root.c"]


def test_teardown_needs_the_frameworks_id_and_kills_every_job(rig):
    jobs = [rig.submit().id, rig.submit().id]
    rig.launch()
    with pytest.raises(Conflict, match="nothing was torn down"):
        rig.service.teardown(ADMIN, "yes")
    assert not rig.link.torn_down
    framework_id = rig.service.status().framework_id
    rig.service.teardown(ADMIN, framework_id)
    assert (rig.link.torn_down, rig.service.status().framework_removed) == (True, True)
    assert [rig.state(job) for job in jobs] == ["killed", "killed"]
    assert audited(rig) == [("boss", "teardown", framework_id)]


def test_tokens_are_audited_without_their_secrets(rig, caplog):
    caplog.set_level(logging.INFO, "heddle")
    token = rig.service.create_token(ADMIN, User("u1", ("g1",)))
    assert rig.store.tokens.authenticate(token.secret) == User("u1", ("g1",))
    with pytest.raises(Forbidden):
        rig.service.revoke_token(U2, token.info.id)
    assert rig.service.revoke_token(U1, token.info.id)
    assert not rig.service.revoke_token(ADMIN, token.info.id)
    assert rig.store.tokens.authenticate(token.secret) is None
    assert [line[1] for line in audited(rig)] == [each.action for each in caplog.records if each.name == "heddle.audit"]
    assert len(audited(rig)) == 2
    assert token.secret not in f"{audited(rig)} {[vars(each) for each in caplog.records]} {token}"


def test_admin_actions_are_for_admins(rig):
    service = rig.service
    for deed in (
        lambda: service.reload(U1, dry_run=True),
        lambda: service.teardown(U1, service.status().framework_id),
        lambda: service.register_anew(U1),
        lambda: service.create_token(U1, U1),
    ):
        with pytest.raises(Forbidden, match="Only an admin"):
            deed()
    assert service.manageable(U1, [("u1", "root.a"), ("u2", "root.a")]) == [True, False]


@pytest.mark.parametrize(
    ("settings", "refused"), [("mesos: {master: m}", True), ("", False), ("mesos: {master: m}\nrun_as: root", False)]
)
def test_root_submits_only_where_the_config_allows_it(tmp_path, settings, refused):
    with Rig(tmp_path, CONFIG + settings) as rig:
        if refused:
            with pytest.raises(Forbidden, match="run_as"):
                rig.submit(user=User("root", admin=True))
        else:
            assert rig.submit(user=User("root")).created
