"""Stopping attempts, and bringing jobs to their end."""

from collections.abc import Iterable
from functools import partial

from heddle.core.accounting import demand, ledger
from heddle.core.accounting import usage as consumption
from heddle.core.lifecycle import activation, membership
from heddle.core.model import grace
from heddle.core.model.jobs import Attempt, Job
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.commands import Kill
from heddle.core.values.job_spec import shortened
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
    state.breaker.forget(job.id)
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
    attempt.deadline = min(attempt.deadline, state.now + grace.of(attempt, state.policy))
    if attempt.write_off and (write_off := attempt.write_off.action):
        # Nobody needs to wait for its agent any longer. If it comes back, the attempt is killed as a stray.
        state.timers.cancel(attempt.write_off)
        attempt.write_off = state.timers.set(state.now, write_off)
    kill(state, attempt)


def kill(state: State, attempt: Attempt) -> None:
    """Mesos may drop a kill, so it is repeated until the attempt ends. A new connection starts that again."""
    state.timers.cancel(attempt.reminder)
    if state.supply.connected:
        seconds = grace.of(attempt, state.policy)
        own = seconds == attempt.ask.spec.kill_grace
        state.decision.commands.append(Kill(attempt.id, attempt.node_id, None if own else seconds))
        attempt.reminder = state.timers.set(state.now + seconds + KILL_AGAIN_AFTER, partial(kill, state, attempt))


def hasten(state: State, stopping: Iterable[Attempt], seconds: float) -> None:
    """Leaves attempts that are stopping at most `seconds` more of their grace. An executor keeps the earliest end."""
    for attempt in stopping:
        attempt.max_kill_grace = shortened(seconds, attempt.max_kill_grace)
        attempt.deadline = min(attempt.deadline, state.now + seconds)
        state.decision.attempts[attempt.id] = attempt
        kill(state, attempt)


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
