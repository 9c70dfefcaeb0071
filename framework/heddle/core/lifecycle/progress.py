"""What follows for a job when one of its attempts has ended."""

from functools import partial

from heddle.core.accounting import demand
from heddle.core.lifecycle import feasibility, gang_timeout, retries
from heddle.core.lifecycle import termination as endings
from heddle.core.model.jobs import Ask, Job, Tries
from heddle.core.model.state import State
from heddle.core.values.records import AttemptRecord, JobState, Outcome


def after_attempt(state: State, ask: Ask, attempt: AttemptRecord) -> None:
    job = ask.job
    if attempt.outcome is Outcome.FINISHED:
        ask.succeeded += 1
    if job.ending:
        if not job.live:
            endings.finish(state, job)
    elif job.gang_tries:
        job.fallen.append(attempt)
        if attempt.outcome is not Outcome.FINISHED and not attempt.stopping:
            endings.stop_all(state, job.attempts, Outcome.KILLED)
        if not job.live:
            settle_gang(state, job, job.gang_tries)
    elif attempt.outcome is Outcome.FINISHED:
        _after_success(state, ask, attempt)
    else:
        _after_setback(state, ask, attempt)


def requeue(state: State, ask: Ask, index: int) -> None:
    """Make the task ready again, once its backoff is over."""
    ready_at = ask.tries[index].ready_at
    if ready_at > state.now:
        ask.cooling[index] = state.timers.set(ready_at, partial(requeue, state, ask, index))
        return
    ask.cooling.pop(index, None)
    demand.put_back(state, ask, index)
    if ask.stuck:
        feasibility.assess(state, ask.job)


def settle_gang(state: State, job: Job, tries: Tries) -> None:
    """All its members have ended. Unless all finished, all start again."""
    members, job.fallen = job.fallen, []
    if (culprit := retries.culprit(members)) is None:
        endings.finish(state, job)
        return
    faults, ask = state.policy.faults, job.asks[culprit.group]
    retries.note(tries, culprit, faults)
    once = any(not job.asks[each.group].spec.restartable and retries.may_have_started(each) for each in members)
    if reason := retries.verdict(ask.spec, tries, culprit, faults, once):
        ask.failed += 1
        endings.end_job(state, job, JobState.FAILED, reason)
        return
    for ask in job.asks:
        ask.succeeded = 0
    job.restart = state.timers.set(max(state.now, tries.ready_at), partial(_regroup, state, job))


def _regroup(state: State, job: Job) -> None:
    job.restart = None
    gang_timeout.make_ready(state, job)
    feasibility.assess(state, job)


def _after_success(state: State, ask: Ask, attempt: AttemptRecord) -> None:
    job = ask.job
    if ask.tries:
        ask.tries.pop(attempt.index, None)
    done = ask.succeeded == ask.spec.count
    if done:
        complete_group(ask, state.now)
        for follower in ask.followers:
            if not follower.awaited:
                follower.backlog.fill()
    if not job.groups_left:
        endings.finish(state, job)
    elif done or (ask.backlog.strict and not ask.attempts):
        feasibility.assess(state, job)


def complete_group(ask: Ask, when: float) -> None:
    ask.job.groups_left -= 1
    for follower in ask.followers:
        follower.awaited -= 1
        follower.ready_at = max(follower.ready_at, when)


def _after_setback(state: State, ask: Ask, attempt: AttemptRecord) -> None:
    faults, tries = state.policy.faults, ask.tries.setdefault(attempt.index, Tries())
    retries.note(tries, attempt, faults)
    once = not ask.spec.restartable and retries.may_have_started(attempt)
    if reason := retries.verdict(ask.spec, tries, attempt, faults, once):
        ask.failed += 1
        endings.end_job(state, ask.job, JobState.FAILED, reason)
    else:
        requeue(state, ask, attempt.index)
