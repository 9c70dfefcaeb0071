"""Stopping attempts, and bringing jobs to their end."""

from collections.abc import Iterable, Iterator
from itertools import chain

from heddle.core.accounting import demand, ledger, run_times, usage
from heddle.core.lifecycle import activation, dependencies, membership, tasks
from heddle.core.model import grace
from heddle.core.model.jobs import Ask, Attempt, Job
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import holds
from heddle.core.values import endings
from heddle.core.values.commands import Kill
from heddle.core.values.flat_reasons import flatten
from heddle.core.values.job_spec import shortened
from heddle.core.values.records import JobState, Outcome

KILL_AGAIN_AFTER = 10.0  # on top of the grace


def end_job(state: State, job: Job, ending: JobState, reason: endings.Ending) -> None:
    """Stops the job's attempts. The job takes the `ending` state once the last of them has ended."""
    if job.record.ending:
        return
    job.edit().ending, job.edit().reason = ending, flatten(reason)
    _cancel_pending(state, job)
    stop_all(state, job.attempts, Outcome.KILLED)
    if not job.live:
        finish(state, job)


def on_lifetime_over(state: State, job: Job) -> None:
    record = job.record
    if record.restored:  # its release sets the timer again
        return
    lifetime = (record.expires or state.now) - record.lifetime_start
    end_job(state, job, JobState.KILLED, endings.Lifetime(record.queue, lifetime))


def finish(state: State, job: Job) -> None:
    """Gives the job its final state, and forgets it."""
    record = job.edit()
    record.state, record.ended = record.ending or JobState.SUCCEEDED, state.now
    record.resource_seconds = usage.resource_seconds(job, state.now)
    _cancel_pending(state, job)
    state.journal.decision.progress[job.id] = tuple(map(tasks.progress_of, job.asks))
    membership.leave(state, job)
    run_times.learn(state, job)
    for ask in job.asks:
        state.classes.release(ask.task_class)
    del state.jobs[job.id]
    dependencies.on_finish(state, job)
    state.breaker.forget(job.id)
    activation.fill_slots(state, job.usages)
    state.tree.prune(job.queue)


def stop_all(state: State, attempts: Iterable[Attempt], outcome: Outcome) -> None:
    for attempt in attempts:
        if not attempt.record.stopping:
            ledger.change_attempt(state, attempt, stopping=outcome)
            begin_kill(state, attempt)


def begin_kill(state: State, attempt: Attempt) -> None:
    """Starts the grace of an attempt that is marked as stopping."""
    attempt.deadline = min(attempt.deadline, state.now + grace.of(attempt, state.policy))
    if attempt.node.claims:  # holds now count on its room, and so need less of what is vacant
        state.changes.claim_released(attempt.node)
        state.offers.reopen(attempt.node)
    if timer := attempt.unreachable_timeout:
        # Nobody needs to wait for its agent any longer. If that comes back, the attempt is killed as a stray.
        attempt.unreachable_timeout = state.timers.bring_forward(timer, state.now, Due.UNREACHABLE_TIMEOUT, attempt)
    kill(state, attempt)


def kill(state: State, attempt: Attempt) -> None:
    """Mesos may drop a kill, so it is repeated until the attempt ends. A new connection starts that again."""
    state.timers.cancel(attempt.reminder)
    if state.offers.connected:
        record, seconds = attempt.record, grace.of(attempt, state.policy)
        other_grace = None if seconds == attempt.ask.spec.kill_grace else seconds
        state.journal.send(Kill(record.task_id, record.node_id, other_grace))
        attempt.reminder = state.timers.set(state.now + seconds + KILL_AGAIN_AFTER, Due.KILL_AGAIN, attempt)


def hasten(state: State, stopping: Iterable[Attempt], seconds: float) -> None:
    """Leaves attempts that are stopping at most `seconds` more of their grace. An executor keeps the earliest end."""
    for attempt in stopping:
        attempt.edit().max_kill_grace = shortened(seconds, attempt.record.max_kill_grace)
        attempt.deadline = min(attempt.deadline, state.now + seconds)
        kill(state, attempt)


def take_waiting(state: State, ask: Ask) -> Iterator[int]:
    """Takes the ask's tasks out of its backlog and their backoffs, and returns their indexes."""
    backing_off, ask.backing_off = ask.backing_off, {}
    for timer in backing_off.values():
        state.timers.cancel(timer)
    return chain(backing_off, ask.backlog.clear())


def _cancel_pending(state: State, job: Job) -> None:
    """Empties the job's backlogs and drops its holds and timers, so that it starts nothing more."""
    state.awaiting_nodes.discard(job)
    for timer in (job.expiry, job.restart, job.gang_timeout, *(each.timer for each in (job.packings or {}).values())):
        state.timers.cancel(timer)
    job.expiry = job.restart = job.gang_timeout = None
    for ask in job.asks:
        for timer in ask.blacklist.nodes.values() if ask.blacklist else ():
            state.timers.cancel(timer)
        ask.blacklist = None
        take_waiting(state, ask)
        holds.release_ask(state, ask)
        demand.review(state, ask)
