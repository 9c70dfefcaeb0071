"""A gang that has not started in time fails, or goes on as an ordinary job."""

from dataclasses import replace
from functools import partial

from heddle.core.accounting import demand, ledger
from heddle.core.lifecycle import feasibility
from heddle.core.lifecycle import termination as endings
from heddle.core.model.jobs import Job
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.records import JobState


def make_ready(state: State, job: Job) -> None:
    """All its members wait to start, for the first time or again."""
    for ask in job.asks:
        ask.backlog.fill()
    gang, tries = job.spec.gang, job.gang_tries
    if gang and tries and gang.timeout is not None:
        # If it fell during an outage, it could not start again before that was over.
        at = (max(tries.ready_at, state.supply.connected_at) if tries.number else job.submitted) + gang.timeout
        job.gang_timeout = state.timers.set(at, partial(_time_out, state, job, gang.hard))


def _time_out(state: State, job: Job, hard: bool) -> None:
    if job.id in state.breaker.held and job.spec.gang and job.spec.gang.timeout:
        # It waits for launches to work again, not for room.
        job.gang_timeout = state.timers.set(state.now + job.spec.gang.timeout, partial(_time_out, state, job, hard))
        return
    collected = job.gathering.collected if job.gathering else 0
    job.placeholders_timed_out += collected
    job.gang_timeout = None
    state.decision.jobs[job.id] = job
    if hard:
        members = job.spec.task_count
        endings.end_job(state, job, JobState.FAILED, Reason(Code.GANG_TIMEOUT, count=collected, allowed=members))
    else:
        holds.release_job(state, job)
        _dissolve(state, job)


def _dissolve(state: State, job: Job) -> None:
    """From now on its members are ordinary tasks."""
    for ask in job.asks:
        demand.withdraw(state, ask)
    tries, job.gang_tries, job.gang_dissolved = job.gang_tries, None, True
    for ask in job.asks:
        kind = ask.kind
        ask.kind, ask.step = state.kinds.acquire(kind.size, kind.label, kind.constraints, False), ask.size
        state.kinds.release(kind)
        ledger.detach(state, ask)
        ledger.attach(state, ask)
        if tries and tries.number:
            ask.tries = {index: replace(tries) for index in range(ask.spec.count)}
    feasibility.assess(state, job)
