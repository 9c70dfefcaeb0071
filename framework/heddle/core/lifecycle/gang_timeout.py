"""A gang that has not started in time fails, or goes on as an ordinary job."""

from dataclasses import replace

from heddle.core.lifecycle import activation, feasibility, membership, termination
from heddle.core.model.jobs import Job
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import holds, placeholders
from heddle.core.values import endings
from heddle.core.values.records import JobState, Outcome


def start(state: State, job: Job) -> None:
    """Starts the timeout of a gang that waits, anew. One that is kept back has none."""
    gang, tries, record = job.spec.gang, job.gang_tries, job.record
    state.timers.cancel(job.gang_timeout)
    if gang and tries and gang.timeout is not None and job.asks[0].backlog.count:
        # If it failed during an outage, it could not start again before that was over.
        ready_at = max(tries.ready_at, state.offers.connected_at) if tries.number else record.submitted
        job.gang_timeout = state.timers.set(max(ready_at, record.released or 0) + gang.timeout, Due.GANG_TIMEOUT, job)


def on_timeout(state: State, job: Job) -> None:
    gang = job.spec.gang
    assert gang
    if job.id in state.breaker.held and gang.timeout:  # it waits for launches to work again, not for resources
        job.gang_timeout = state.timers.set(state.now + gang.timeout, Due.GANG_TIMEOUT, job)
        return
    collected, job.gang_timeout = placeholders.of_job(job), None
    job.edit().placeholders_timed_out += collected
    if gang.hard:
        reason = endings.GangTimeout(placed=collected, members=job.spec.task_count)
        termination.end_job(state, job, JobState.FAILED, reason)
    else:
        _dissolve(state, job)


def _dissolve(state: State, job: Job) -> None:
    """Makes the gang's members ordinary tasks."""
    holds.release_job(state, job)
    tries, job.gang_tries, job.edit().gang_dissolved = job.gang_tries, None, True
    for ask in job.asks if tries and tries.number else ():
        ask.history.tries = {index: replace(tries) for index in range(ask.spec.count) if tries}
        for last in ask.history.last.values():
            if last.outcome is Outcome.FINISHED and not last.retried:  # in a try that others lost
                last.retried = state.journal.decision.revised[last.id] = True
    membership.rejoin(state, [job])
    feasibility.assess(state, job)
    activation.fill_slots(state, job.usages)
