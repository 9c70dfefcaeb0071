"""The task state machine: what one ended attempt means for its task, its group and its job.

`apply` changes nothing but the job's history, and returns an effect for `progress` to carry out. A running scheduler
calls it as each attempt ends, and a new one for each stored attempt, so the two can't disagree.

    waiting ──launch──> running ──finished──> succeeded
      ^ ^                  │
      │ └─ tries are left ─┴─ none is left ──> failed
      └──────────── a user's retry ──────────────┘

A gang's members go through this together, as one task. `values.task_states` has the states that users see.
"""

from collections import Counter
from enum import Enum, auto
from typing import TypeAlias

from heddle.core.lifecycle import retries
from heddle.core.model.jobs import Ask, Job, TaskHistory, Tries
from heddle.core.model.journal import copy_of
from heddle.core.values import endings
from heddle.core.values.policy import Faults
from heddle.core.values.records import AttemptRecord, Outcome, Report
from heddle.core.values.task_states import TaskState, state_of
from heddle.core.values.views import GroupProgress


class Effect(Enum):
    RETRY = auto()
    STOP_GANG = auto()
    RESTART_GANG = auto()


Transition: TypeAlias = Effect | endings.TaskEnded | None  # with a reason, the job fails
# Failures that another host might not have had.
DEPEND_ON_HOST = (Report.FAILED, Report.FETCH_FAILED)


def apply(ask: Ask, attempt: AttemptRecord, faults: Faults, stored: bool = False) -> Transition:
    """Decides whether a new attempt is `final`. A `stored` one keeps that verdict, whatever `faults` now say."""
    job, history = ask.job, ask.history
    finished = attempt.outcome is Outcome.FINISHED
    history.totals.add(attempt, finished or retries.may_have_started(attempt))
    if finished and not (job.gang_tries or attempt.retried):
        if attempt.number > 1:
            history.tries.pop(attempt.index, None)
            history.last.pop(attempt.index, None)
        if attempt.hostname not in history.good_hosts:
            note_good_host(history, attempt.hostname, faults)
        return None
    history.preemptions += attempt.outcome is Outcome.PREEMPTED
    history.lost_attempts += attempt.outcome is Outcome.LOST
    if is_evidence(job, attempt):
        history.failed_on.setdefault(attempt.hostname, Counter())[attempt.index] += 1
    if job.gang_tries:
        transition = _member_ended(job, job.gang_tries, attempt, faults)
    else:
        transition = _fell_short(ask, attempt, faults, stored)
    last = history.last[attempt.index] = copy_of(attempt)
    last.stderr_tail = last.sandbox = ""  # a million of these would fill memory
    return transition


def start_afresh(ask: Ask, index: int) -> None:
    """Gives all its tries back to a task, or to the gang of one, that a user retries."""
    history, last = ask.history, ask.history.last[index]
    last.final, last.retried = False, True
    history.failed.pop(index, None)
    if ask.job.gang_tries:
        ask.job.gang_tries, history.totals.succeeded = Tries(last.number), 0
    else:
        history.tries[index] = Tries(last.number, ready_at=ask.job.record.retried or 0.0)


def progress_of(ask: Ask) -> GroupProgress:
    record, history, total, running = ask.job.record, ask.history, ask.spec.count, len(ask.attempts)
    failed, waiting = len(history.failed), ask.unfinished - running
    if history.last and (record.ending or ask.group in record.cancelled):  # some have failed with tries left
        others = history.last.keys() - history.failed.keys() - {attempt.record.index for attempt in ask.attempts}
        stopped = (history.last[i] for i in others if record.ending or i in record.cancelled[ask.group])
        failed += sum(state_of(last, may_start=False) is TaskState.FAILED for last in stopped)
    if ask.job.gang_tries and not record.ending:
        waiting = total - running - history.totals.succeeded
    totals = history.totals
    counts = waiting, running, totals.succeeded, failed, history.preemptions, history.lost_attempts
    return GroupProgress(ask.spec.name, total, *counts, totals.cpu_seconds, totals.peak_cpus, totals.peak_mem)


def note_good_host(history: TaskHistory, host: str, faults: Faults) -> None:
    """Notes a success on the host. The group's first shows that earlier failures may have been their hosts' fault."""
    first = not history.good_hosts
    history.good_hosts.add(host)
    if host in history.bad_hosts:
        history.bad_hosts -= {host}
    for other in history.failed_on if first else ():
        _blame(history, other, faults)


def _fell_short(ask: Ask, attempt: AttemptRecord, faults: Faults, stored: bool) -> Transition:
    history = ask.history
    tries = history.tries.setdefault(attempt.index, Tries())
    retries.note(tries, attempt, faults)
    history.preempted_too_often |= tries.preempted >= faults.max_preempted
    if is_evidence(ask.job, attempt):
        if attempt.hostname in history.bad_hosts:
            retries.forgive(tries, 1)
        else:
            _blame(history, attempt.hostname, faults)
    once = not ask.spec.restartable and retries.may_have_started(attempt)
    reason = retries.verdict(ask.spec, tries, attempt, faults, once or attempt.final)
    if not stored:
        attempt.final = reason is not None and attempt.outcome is not Outcome.KILLED and not _in_doubt(ask.job, attempt)
    if not (reason and attempt.final):
        return Effect.RETRY
    history.failed[attempt.index] = reason
    stops = ask.job.spec.stop_on_failure and len(history.failed) > ask.spec.allow_failures
    return reason if stops else None


def _in_doubt(job: Job, attempt: AttemptRecord) -> bool:
    """Returns whether the attempt may have succeeded after the backup that its job was restored from."""
    return attempt.outcome is Outcome.LOST and job.record.restored


def is_evidence(job: Job, attempt: AttemptRecord) -> bool:
    """Returns whether the attempt counts against its host. None from before a retry does: its cause may be mended."""
    recent = job.record.retried is None or (attempt.ended or 0.0) > job.record.retried
    return recent and attempt.outcome is Outcome.FAILED and attempt.report in DEPEND_ON_HOST


def _blame(history: TaskHistory, host: str, faults: Faults) -> None:
    """Forgives the failures on a host that keeps failing a command which succeeds elsewhere."""
    failures = history.failed_on[host]
    if history.good_hosts and history.suspects(host) and failures.total() >= faults.launch_failures:
        history.bad_hosts |= {host}
        for index in failures.keys() & history.tries.keys():
            retries.forgive(history.tries[index], failures[index])


def _member_ended(job: Job, tries: Tries, attempt: AttemptRecord, faults: Faults) -> Transition:
    members = job.ended_members
    members.append(attempt)
    if len(members) < job.spec.task_count:
        return None if attempt.outcome is Outcome.FINISHED or attempt.stopping else Effect.STOP_GANG
    job.ended_members = []
    if (culprit := retries.culprit(members)) is None or culprit.outcome is Outcome.KILLED:
        return None
    retries.note(tries, culprit, faults)
    job.asks[0].history.preempted_too_often |= tries.preempted >= faults.max_preempted
    once = any(not job.asks[each.group].spec.restartable and retries.may_have_started(each) for each in members)
    reason = retries.verdict(job.asks[culprit.group].spec, tries, culprit, faults, once)
    if reason and not _in_doubt(job, culprit):
        return reason
    for ask in job.asks:
        ask.history.totals.succeeded = 0
    return Effect.RESTART_GANG
