"""Stopping attempts, and bringing jobs to their end."""

from collections.abc import Iterable
from functools import partial

from heddle.core.accounting import demand, ledger
from heddle.core.accounting import usage as consumption
from heddle.core.lifecycle import activation, membership
from heddle.core.model.jobs import Attempt, Job
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.commands import Kill
from heddle.core.values.reasons import Reason
from heddle.core.values.records import JobState, Outcome

KILL_AGAIN_AFTER = 10.0  # on top of the grace


def end_job(state: State, job: Job, ending: JobState, reason: Reason) -> None:
    """It takes this state once its last attempt has stopped."""
    if job.ending:
        return
    job.ending, job.reason = ending, reason
    state.decision.jobs[job.id] = job
    _call_off(state, job)
    stop_all(state, job.attempts, Outcome.KILLED)
    if not job.live:
        finish(state, job)


def finish(state: State, job: Job) -> None:
    job.state, job.ended = job.ending or JobState.SUCCEEDED, state.now
    job.resource_seconds = consumption.resource_seconds(job, state.now)
    state.decision.jobs[job.id] = job
    _call_off(state, job)
    membership.leave(state, job)
    for ask in job.asks:
        state.kinds.release(ask.kind)
    del state.jobs[job.id]
    activation.fill_slots(state, job.tallies)
    state.tree.prune(job.leaf)


def stop_all(state: State, attempts: Iterable[Attempt], outcome: Outcome) -> None:
    for attempt in attempts:
        if not attempt.stopping:
            attempt.stopping = outcome
            state.decision.attempts[attempt.id] = attempt
            see_off(state, attempt)


def see_off(state: State, attempt: Attempt) -> None:
    ledger.charge(state, attempt.ask, leaving=attempt.charge)
    attempt.node.leaving += attempt.charge
    grace = _grace(state, attempt)
    attempt.deadline = min(attempt.deadline, state.now + (attempt.ask.spec.kill_grace if grace is None else grace))
    if attempt.write_off and (write_off := attempt.write_off.action):
        # Nobody needs to wait for its agent any longer. If it comes back, the attempt is killed as a stray.
        state.timers.cancel(attempt.write_off)
        attempt.write_off = state.timers.set(state.now, write_off)
    kill(state, attempt)


def kill(state: State, attempt: Attempt) -> None:
    """Mesos may drop a kill, so it is repeated until the attempt ends. A new connection starts that again."""
    state.timers.cancel(attempt.reminder)
    if state.supply.connected:
        grace = _grace(state, attempt)
        state.decision.commands.append(Kill(attempt.id, attempt.node_id, grace))
        again = state.now + (grace or attempt.ask.spec.kill_grace) + KILL_AGAIN_AFTER
        attempt.reminder = state.timers.set(again, partial(kill, state, attempt))


def _grace(state: State, attempt: Attempt) -> float | None:
    return state.policy.preemption.grace if attempt.stopping is Outcome.PREEMPTED else None


def _call_off(state: State, job: Job) -> None:
    """It will start nothing more."""
    holds.release_job(state, job)
    state.stranded.discard(job)
    for timer in (job.expiry, job.restart, job.gang_timeout):
        state.timers.cancel(timer)
    job.expiry = job.restart = job.gang_timeout = None
    for ask in job.asks:
        for timer in (*ask.cooling.values(), *(ask.shunned or {}).values()):
            state.timers.cancel(timer)
        ask.cooling.clear()
        ask.shunned = None
        ask.backlog.clear()
        demand.review(state, ask)
