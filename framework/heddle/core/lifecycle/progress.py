"""Carries out what the task state machine says of an ended attempt."""

from collections.abc import Collection

from heddle.core.accounting import demand
from heddle.core.lifecycle import feasibility, gang_timeout, gates, termination
from heddle.core.lifecycle.tasks import Effect, Transition
from heddle.core.model.jobs import Ask, Gate, Job
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values.records import JobState, Outcome


def carry_out(state: State, ask: Ask, index: int, transition: Transition) -> None:
    job = ask.job
    if job.record.ending:
        if not job.live:
            termination.finish(state, job)
        return
    match transition.effect:
        case Effect.NONE:
            if ask.backlog.strict and not ask.attempts:  # all that is left may be tasks with no place to go
                feasibility.assess(state, job)
        case Effect.RETRY:
            requeue(state, ask, index)
        case Effect.GROUP_DONE:
            for follower in ask.followers:
                make_ready(state, follower)
            feasibility.assess(state, job)
        case Effect.JOB_DONE:
            termination.finish(state, job)
        case Effect.FAIL:
            assert transition.reason
            termination.end_job(state, job, JobState.FAILED, transition.reason)
        case Effect.STOP_GANG:
            termination.stop_all(state, job.attempts, Outcome.KILLED)
        case Effect.RESTART_GANG:
            assert job.gang_tries
            gates.set_for_job(state, job, Gate.RESTART, closed=True)
            job.restart = state.timers.set(max(state.now, job.gang_tries.ready_at), Due.GANG_RESTART, job)


def make_ready(state: State, ask: Ask, tried: Collection[int] = ()) -> None:
    """Puts the group's untried tasks in its backlog, unless it still waits for earlier groups."""
    if not ask.history.awaited:
        ask.backlog.fill(skip=tried)
    gates.set_gate(state, ask, Gate.AFTER, closed=ask.history.awaited > 0)


def requeue(state: State, ask: Ask, index: int) -> None:
    """Makes the task ready again, once its backoff is over."""
    ready_at = ask.history.tries[index].ready_at
    if ready_at > state.now:
        ask.backing_off[index] = state.timers.set(ready_at, Due.RETRY, ask, index)
        return
    ask.backing_off.pop(index, None)
    demand.put_back(state, ask, index)
    if ask.infeasible:
        feasibility.assess(state, ask.job)


def restart_gang(state: State, job: Job) -> None:
    job.restart = None
    gang_timeout.make_ready(state, job)
    feasibility.assess(state, job)
    gates.set_for_job(state, job, Gate.RESTART, closed=False)
