"""What a request does to a term, on the loop's thread. Each one either raises having changed nothing, or is stored."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from heddle import quantities
from heddle.core.values import refusals
from heddle.core.values.events import (
    HoldJob,
    KillJob,
    KillTasks,
    MoveJob,
    RetryJob,
    SetPriority,
    Submit,
    TaskName,
    UpdateJob,
)
from heddle.core.values.flat_reasons import unflatten
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.reasons import Code, Reason, Refused
from heddle.core.values.records import JobState
from heddle.mesos.link import Condition, Link
from heddle.service import secrets
from heddle.service.errors import Conflict, Unavailable
from heddle.service.term import Term
from heddle.spec.reasons import DEAD_ENDS
from heddle.store import tokens
from heddle.store.values import Action, Claimed, IssuedToken
from heddle.store.writer import Submission

AUDITED_NAMES = 50


@dataclass(frozen=True, slots=True)
class Submitted:
    id: str
    queue: str
    created: bool  # False: its idempotency key had been used for the same job
    warnings: list[Reason] = field(default_factory=list)  # filled in once the core has decided


def submit(term: Term, user: User, spec: JobSpec, submission: Submission, hold: bool = False) -> Submitted:
    if submission.claim and (earlier := _claimed(term, submission.claim)):
        if earlier.digest != submission.digest:
            raise Conflict(f"This idempotency key was used for a different job, {earlier.job_id}. Use a new key.")
        return _with_warnings(term, Submitted(earlier.job_id, earlier.queue, created=False))
    job_id = term.next_job_id()
    term.apply(Submit(job_id, spec, user, hold, _ends_of(term, spec.depends_on)))
    job = term.core.jobs[job_id]
    term.marks = replace(term.marks, last_job=term.marks.last_job + 1)
    term.batch.submissions[job_id] = submission
    term.submitted.append(job)
    if hold:
        term.audit(user, Action.HOLD, job_id)
    secrets.audit_use(term, user, job_id, spec)
    return _with_warnings(term, Submitted(job_id, job.queue, created=True))


def kill(term: Term, user: User, job_id: str, force: bool) -> None:
    asked_at = term.now()  # a job with nothing running ends at once, and its story should have the cause first
    term.apply(KillJob(job_id, user, force))
    term.audit(user, Action.KILL, job_id, "forced" if force else "", time=asked_at)


def kill_tasks(term: Term, event: KillTasks) -> None:
    asked_at = term.now()
    term.apply(event)
    term.audit(event.by, Action.KILL_TASKS, event.job_id, _named(event.tasks) + ", forced" * event.force, time=asked_at)


def retry(term: Term, event: RetryJob, file_set: str | None, retention: float) -> None:
    """`event.stored` was read on another thread, so the job may have run again since, or be partly forgotten."""
    facts = [_named(event.tasks) or "all that had not succeeded"]
    if event.stored and event.job_id not in term.core.jobs:
        job = event.stored.job
        if job.ended != term.writer.end_of(job.id):
            raise Conflict(f"Job {job.id} has just changed. Look at it again.")
        if (job.ended or 0.0) < term.now() - retention:
            raise Refused(refusals.UnknownJob(job.id))
        facts.append(f"after the job's end as {job.state}")
        event = replace(event, ended=_ends_of(term, job.awaited))
    term.apply(event)
    if file_set:
        term.batch.file_sets[event.job_id] = file_set
    facts += ["with new files"] * bool(file_set) + ["held"] * event.hold
    term.audit(event.by, Action.RETRY, event.job_id, ", ".join(facts))


def hold(term: Term, event: HoldJob) -> None:
    was_held = event.job_id in term.core.jobs and term.core.jobs[event.job_id].held_by is not None
    term.apply(event)
    if event.held != was_held:
        term.audit(event.by, Action.HOLD if event.held else Action.RELEASE, event.job_id)


def update(term: Term, event: UpdateJob) -> None:
    term.apply(event)
    limits = (
        ("time_limit", event.time_limit, quantities.duration),
        ("max_parallel", event.max_parallel, "{:.0f}".format),
    )
    changes = (f"{key} {'unlimited' if to == math.inf else show(to)}" for key, to, show in limits if to is not None)
    term.audit(event.by, Action.UPDATE, event.job_id, f"{event.group or 'all groups'}: {', '.join(changes)}")


def move(term: Term, user: User, job_id: str, queue: str) -> str:
    was = term.core.jobs[job_id].queue if job_id in term.core.jobs else None
    term.apply(MoveJob(job_id, queue, user))
    path = term.core.jobs[job_id].queue
    term.audit(user, Action.MOVE, job_id, f"from {was} to {path}")
    return path


def set_priority(term: Term, user: User, job_id: str, priority: int) -> None:
    was = term.core.jobs[job_id].priority if job_id in term.core.jobs else None
    term.apply(SetPriority(job_id, priority, user))
    term.audit(user, Action.PRIORITY, job_id, f"from {was} to {priority}")


def create_token(term: Term, by: User, user: User) -> IssuedToken:
    token = tokens.mint(user, term.now())
    term.batch.new_tokens.append(token)
    rights = [*(["admin"] if user.admin else []), *(f"group {group}" for group in user.groups)]
    term.audit(by, Action.CREATE_TOKEN, detail=", ".join([f"{token.info.id} for {user.name}", *rights]))
    return token


def revoke_token(term: Term, by: User, token_id: str) -> None:
    term.batch.revoked_tokens.append(token_id)
    term.audit(by, Action.REVOKE_TOKEN, detail=token_id)


def begin_teardown(term: Term, user: User, framework_id: str) -> Link:
    """Kills every job. The caller tells the master, once that is stored."""
    if framework_id != term.stored.framework_id:
        raise Conflict("That is not this scheduler's framework id, so nothing was torn down.")
    if term.marks.framework_removed:
        raise Conflict("The master has removed this framework already.")
    if term.link is None or term.link.condition is not Condition.CONNECTED:
        raise Unavailable("The scheduler is not connected to a master, so nothing was torn down.")
    term.audit(user, Action.TEARDOWN, detail=framework_id)
    for job in [job for job in term.core.jobs.values() if job.ending is None]:
        term.apply(KillJob(job.id, user))
    return term.link


def register_anew(term: Term, user: User) -> None:
    if not term.marks.framework_removed:
        raise Conflict("The master has not removed this framework. A new id would abandon its running tasks.")
    term.audit(user, Action.REGISTER_ANEW, detail=f"in place of {term.marks.framework_id}")
    term.marks = replace(term.marks, framework_id=None, framework_removed=False)


def _named(tasks: Sequence[TaskName]) -> str:
    more = len(tasks) - AUDITED_NAMES
    return " ".join(map(str, tasks[:AUDITED_NAMES])) + f" and {more:,} more" * (more > 0)


def _ends_of(term: Term, ids: Iterable[str]) -> dict[str, JobState]:
    """Reads on the loop's thread, so that none of these jobs can end or be reopened before the core is told."""
    return term.writer.ends_of(each for each in ids if each not in term.core.jobs)


def _claimed(term: Term, claim: str) -> Claimed | None:
    for job in term.submitted:  # in this turn, so not stored yet
        if (submission := term.batch.submissions[job.id]).claim == claim:
            return Claimed(job.id, job.queue, submission.digest)
    return term.writer.claimed(claim)


def _with_warnings(term: Term, submitted: Submitted) -> Submitted:
    term.after_commit.append(lambda: submitted.warnings.extend(_warnings(term, submitted.id)))
    return submitted


def _warnings(term: Term, job_id: str) -> list[Reason]:
    """Returns the reasons why tasks of the job can never start, and the graces that may be cut short.

    The first are those that `why` gives. A whole view would also rank the job in its queue, which is too slow to do for
    each submission.
    """
    if job_id not in term.core.jobs:  # it has ended: at once, or before its key was used again
        job = term.decided.get(job_id)
        return [unflatten(job.reason)] if job and job.reason and job.reason.code is Code.DEPENDENCY_FAILED else []
    dead_ends = [reason for reason in term.core.dead_ends(job_id) if reason.code in DEAD_ENDS]
    return dead_ends + term.core.grace_cuts(job_id)
