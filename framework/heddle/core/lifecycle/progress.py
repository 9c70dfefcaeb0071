"""Carries out what the task state machine says of an ended attempt, and finds when a group or its job is done."""

from collections.abc import Iterable

from heddle.core.accounting import demand, locality
from heddle.core.lifecycle import activation, feasibility, gang_timeout, gates, tasks, termination
from heddle.core.lifecycle.tasks import Effect, Transition
from heddle.core.model.jobs import Ask, Gate, Job
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values import endings
from heddle.core.values.indexes import NO_TASKS, Indexes
from heddle.core.values.records import JobState, Outcome


def carry_out(state: State, ask: Ask, index: int, transition: Transition) -> None:
    job, backlog = ask.job, ask.backlog
    if job.record.ending:
        if not job.live:
            termination.finish(state, job)
    elif transition is None or (transition is Effect.RETRY and index in cancelled(ask)):
        if backlog.withheld:
            gates.review(state, ask)
        # With strict preferences, all that is left may be tasks that have no place to go.
        if not ask.attempts and (backlog.strict or not backlog.count) and settle(state, job, [ask]):
            feasibility.assess(state, job)
    elif isinstance(transition, endings.TaskEnded):
        termination.end_job(state, job, JobState.FAILED, transition)
    elif transition is Effect.RETRY:
        requeue(state, ask, index)
    elif transition is Effect.STOP_GANG:
        termination.stop_all(state, job.attempts, Outcome.KILLED)
    else:
        plan_restart(state, job)


def settle(state: State, job: Job, asks: Iterable[Ask]) -> bool:
    """Notes which of the asks are done, and ends the job if no more of it can run. Returns whether it goes on."""
    changed = list(asks)
    for ask in changed:
        done = not (ask.unfinished or ask.awaited or _is_short(ask))
        if done != ask.done:
            ask.done = done
            for follower in ask.followers:
                follower.awaited += -1 if done else 1
                follower.history.ready_at = max(follower.history.ready_at, ask.history.totals.last_end)
                gates.review(state, follower)
            changed += ask.followers
    if job.live or job.restart or any(ask.unfinished and not ask.awaited for ask in job.asks):
        return True
    if not (short := [ask for ask in job.asks if not ask.unfinished and _is_short(ask)]):
        termination.finish(state, job)
    elif failure := next((reason for ask in short for reason in ask.history.failed.values()), None):
        termination.end_job(state, job, JobState.FAILED, failure)
    else:
        count = short[0].spec.count - short[0].history.totals.succeeded
        termination.end_job(state, job, JobState.KILLED, endings.TasksKilled(short[0].spec.name, count))
    return False


def make_wait(state: State, ask: Ask, indexes: Indexes) -> None:
    """Makes these the waiting tasks of an ask that has none."""
    again = [index for index in ask.history.tries if index in indexes]
    ask.backlog.fill(indexes - Indexes.of(again))
    for index in again:
        if not _backs_off(state, ask, index):
            ask.backlog.put_back(index)
    locality.reopen(state, ask)
    gates.review(state, ask)


def requeue(state: State, ask: Ask, index: int) -> None:
    """Makes the task ready again, once its backoff is over."""
    if not _backs_off(state, ask, index):
        demand.put_back(state, ask, index)
    review_waiting(state, ask)


def review_waiting(state: State, ask: Ask) -> None:
    """Call when tasks have come back to wait."""
    gates.review(state, ask)
    if ask.infeasible:
        feasibility.assess(state, ask.job)
    elif ask.gates:  # it may be dormant now, or no longer
        activation.review(state, ask.job)


def pardon(state: State, ask: Ask, hosts: frozenset[str]) -> None:
    """Runs again the failed tasks whose last failure has turned out to be its host's fault."""
    history = ask.history
    for index in list(history.failed) if hosts and ask.spec.restartable and not ask.job.record.ending else ():
        last = history.last[index]
        if last.hostname in hosts and tasks.is_evidence(ask.job, last):
            last.final = state.journal.decision.revised[last.id] = False
            del history.failed[index]
            requeue(state, ask, index)


def plan_restart(state: State, job: Job) -> None:
    assert job.gang_tries
    gates.set_for_job(state, job, Gate.RESTART, closed=True)
    job.restart = state.timers.set(max(state.now, job.gang_tries.ready_at), Due.GANG_RESTART, job)


def restart_gang(state: State, job: Job) -> None:
    job.restart = None
    make_ready(state, job)
    feasibility.assess(state, job)
    gates.set_for_job(state, job, Gate.RESTART, closed=False)


def make_ready(state: State, job: Job) -> None:
    """Puts all the job's tasks in their backlogs."""
    for ask in job.asks:
        ask.backlog.fill()
        if ask.awaited or ask.spec.max_parallel or job.record.kept_back:
            gates.review(state, ask)
    if job.gang_tries:
        gang_timeout.start(state, job)


def cancelled(ask: Ask) -> Indexes:
    return ask.job.record.cancelled.get(ask.group, NO_TASKS)


def set_cancelled(ask: Ask, indexes: Indexes) -> None:
    if indexes != cancelled(ask):
        groups = {**ask.job.record.cancelled, ask.group: indexes}
        ask.job.edit().cancelled = {group: some for group, some in groups.items() if some}


def _is_short(ask: Ask) -> bool:
    return ask.spec.count - ask.history.totals.succeeded > ask.spec.allow_failures


def _backs_off(state: State, ask: Ask, index: int) -> bool:
    """Returns whether the task must wait out a backoff, and sets its timer if so."""
    ask.backing_off.pop(index, None)
    if (ready_at := ask.history.tries[index].ready_at) > state.now:
        ask.backing_off[index] = state.timers.set(ready_at, Due.RETRY, ask, index)
    return ready_at > state.now
