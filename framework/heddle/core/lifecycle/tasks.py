"""The task state machine: what one ended attempt means for its task, its group and its job.

`apply` changes nothing but the job's history, and returns an effect for `progress` to carry out. A running scheduler
calls it as each attempt ends, and a new one for each stored attempt, so the two can't disagree.

    waiting ──launch──> running ──finished──> succeeded
       ^                   │
       └─ tries are left ──┴─ none is left ──> failed

A gang's members go through this together, as one task.
"""

from collections import Counter
from enum import Enum, auto
from typing import NamedTuple

from heddle.core.lifecycle import retries
from heddle.core.model.jobs import Ask, Job, TaskHistory, Tries
from heddle.core.values.policy import Faults
from heddle.core.values.reasons import Reason
from heddle.core.values.records import AttemptRecord, Outcome, Report


class Effect(Enum):
    NONE = auto()
    RETRY = auto()
    GROUP_DONE = auto()
    JOB_DONE = auto()
    FAIL = auto()
    STOP_GANG = auto()
    RESTART_GANG = auto()


class Transition(NamedTuple):
    effect: Effect
    reason: Reason | None = None  # of a failure


NOTHING = Transition(Effect.NONE)
# Failures that another host might not have had.
DEPEND_ON_HOST = (Report.FAILED, Report.FETCH_FAILED)


def apply(job: Job, attempt: AttemptRecord, faults: Faults) -> Transition:
    ask = job.asks[attempt.group]
    history = ask.history
    history.ran_for += (attempt.ended or 0.0) - attempt.launched
    if attempt.suspensions:
        history.suspended_for += attempt.suspended_for
    if attempt.outcome is Outcome.FINISHED:
        history.succeeded += 1
    elif attempt.outcome is Outcome.FAILED and attempt.report in DEPEND_ON_HOST:
        history.failed_on.setdefault(attempt.hostname, Counter())[attempt.index] += 1
    if job.gang_tries:
        return _member_ended(job, job.gang_tries, attempt, faults)
    return BY_OUTCOME[attempt.outcome](ask, attempt, faults)


def _succeeded(ask: Ask, attempt: AttemptRecord, faults: Faults) -> Transition:
    history = ask.history
    history.good_hosts.add(attempt.hostname)
    if history.tries:
        history.tries.pop(attempt.index, None)
        history.failed.discard(attempt.index)
        history.bad_hosts.discard(attempt.hostname)
        _blame_hosts(history, faults)
    if history.succeeded < ask.spec.count:
        return NOTHING
    ask.job.groups_left -= 1
    for follower in ask.followers:
        follower.history.awaited -= 1
        follower.history.ready_at = max(follower.history.ready_at, attempt.ended or 0.0)
    return Transition(Effect.GROUP_DONE if ask.job.groups_left else Effect.JOB_DONE)


def _fell_short(ask: Ask, attempt: AttemptRecord, faults: Faults) -> Transition:
    history = ask.history
    tries = history.tries.setdefault(attempt.index, Tries())
    retries.note(tries, attempt, faults)
    history.preempted_too_often |= tries.preempted >= faults.max_preempted
    if attempt.outcome is Outcome.FAILED and attempt.report in DEPEND_ON_HOST:
        if attempt.hostname in history.bad_hosts:
            retries.forgive(tries, 1)
        _blame_hosts(history, faults)
    once = not ask.spec.restartable and retries.may_have_started(attempt)
    history.failed.discard(attempt.index)
    if reason := retries.verdict(ask.spec, tries, attempt, faults, once):
        history.failed.add(attempt.index)
    return Transition(Effect.FAIL if reason else Effect.RETRY, reason)


def _killed(ask: Ask, attempt: AttemptRecord, faults: Faults) -> Transition:
    ask.history.tries.setdefault(attempt.index, Tries()).number = attempt.number
    return NOTHING


def _blame_hosts(history: TaskHistory, faults: Faults) -> None:
    """Forgives the failures on each host that keeps failing a command which succeeds elsewhere."""
    for host, failures in history.failed_on.items() if history.good_hosts else ():
        if host not in history.bad_hosts and history.suspects(host) and failures.total() >= faults.launch_failures:
            history.bad_hosts.add(host)
            for index in failures.keys() & history.tries.keys():
                retries.forgive(history.tries[index], failures[index])


def _member_ended(job: Job, tries: Tries, attempt: AttemptRecord, faults: Faults) -> Transition:
    members = job.ended_members
    members.append(attempt)
    if len(members) < job.spec.task_count:
        return NOTHING if attempt.outcome is Outcome.FINISHED or attempt.stopping else Transition(Effect.STOP_GANG)
    job.ended_members = []
    if (culprit := retries.culprit(members)) is None:
        return Transition(Effect.JOB_DONE)
    if culprit.outcome is Outcome.KILLED:
        return NOTHING
    retries.note(tries, culprit, faults)
    job.asks[0].history.preempted_too_often |= tries.preempted >= faults.max_preempted
    once = any(not job.asks[each.group].spec.restartable and retries.may_have_started(each) for each in members)
    if reason := retries.verdict(job.asks[culprit.group].spec, tries, culprit, faults, once):
        job.asks[culprit.group].history.failed.add(culprit.index)
        return Transition(Effect.FAIL, reason)
    for ask in job.asks:
        ask.history.succeeded = 0
    return Transition(Effect.RESTART_GANG)


BY_OUTCOME = {
    Outcome.FINISHED: _succeeded,
    Outcome.FAILED: _fell_short,
    Outcome.LOST: _fell_short,
    Outcome.PREEMPTED: _fell_short,
    Outcome.KILLED: _killed,
    None: _killed,
}
