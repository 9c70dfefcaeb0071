"""Changing the time limit and `max_parallel` of a live job's groups."""

import math
from dataclasses import replace

from heddle.core.accounting import series
from heddle.core.admin import management
from heddle.core.allocate import first_jobs
from heddle.core.lifecycle import admission, gates, membership, recompute
from heddle.core.model import grace
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask, Attempt, Job
from heddle.core.model.state import State
from heddle.core.plan import holds, suspension, timeline
from heddle.core.plan.precedence import Request
from heddle.core.values import refusals
from heddle.core.values.events import TaskName, UpdateJob
from heddle.core.values.job_spec import shortened
from heddle.core.values.reasons import Refused
from heddle.core.values.records import GroupLimits


def update(state: State, event: UpdateJob) -> None:
    job = management.job_for(state, event.job_id, event.by)
    asks = job.asks if event.group is None else [management.ask_for(job, TaskName(event.group))]
    if event.max_parallel is not None and job.gang_tries:
        raise Refused(refusals.WholeGang(job.id))
    changes = {name: value for name in ("time_limit", "max_parallel") if (value := getattr(event, name)) is not None}
    changes = {name: None if value == math.inf else value for name, value in changes.items()}
    recompute.refresh(state)
    deadlines = {} if event.time_limit is None else _check_time_limit(state, job, asks, event.time_limit)
    for ask in asks:
        ask.spec = replace(ask.spec, **changes)
        gates.review(state, ask)
        series.close(state, ask.attempts)
    limits = {ask.group: GroupLimits(ask.spec.time_limit, ask.spec.max_parallel) for ask in asks}
    job.edit().limits = {**job.record.limits, **limits}
    if event.time_limit is not None:
        for attempt, deadline in deadlines.items():
            attempt.deadline = attempt.planned_end = deadline
        for attempt in (each for ask in asks for each in ask.attempts if not each.record.stopping):
            suspension.send_state(state, attempt)
        membership.rejoin(state, [job])
        holds.reclassify(state)
    admission.put_in_line(state, job)


def _check_time_limit(state: State, job: Job, asks: list[Ask], limit: float) -> dict[Attempt, float]:
    """Returns the running attempts' new deadlines. Raises Refused if the queue or another job's start forbids them."""
    longest = job.queue.settings.max_lifetime or math.inf
    if limit > longest:
        raise Refused(refusals.MaxLifetime(job.queue.path, longest))
    running = (each for ask in asks for each in ask.attempts if not (each.record.stopping or each.record.suspended_at))
    deadlines = {each: _deadline(state, each, limit) for each in running}
    spans = {ask: grace.span(replace(ask.spec, time_limit=limit), job.record.max_kill_grace) for ask in asks}
    guards = [hold for hold in state.holds.all if hold.since is not None and hold.ask.job is not job]
    kept = [hold for hold in guards if _is_kept(state, hold)]
    _swap(deadlines, spans)
    broken = next((hold for hold in kept if not _is_kept(state, hold)), None)
    _swap(deadlines, spans)
    if broken:
        raise Refused(refusals.PromisedStart(broken.ask.job.id, seconds_left=broken.start - state.now))
    return deadlines


def _deadline(state: State, attempt: Attempt, limit: float) -> float:
    left = attempt.record.time_left(limit, state.now)
    last_grace = shortened(attempt.ask.spec.kill_grace, attempt.record.max_kill_grace)
    return state.now + (limit if left is None else left) + attempt.record.series_seconds + last_grace


def _is_kept(state: State, guard: Hold) -> bool:
    """Returns whether a first job still starts when it was promised or, with no promise, waits for no newer task."""
    if guard.planned:
        return timeline.start_of(Request(guard.ask, math.inf, hold=guard), guard.nodes, state.now) <= guard.start
    return first_jobs.is_safe(guard.ask, guard.nodes, guard.since or 0.0, guard.start)


def _swap(deadlines: dict[Attempt, float], spans: dict[Ask, float]) -> None:
    """Exchanges the present times with the given ones, so that a second call undoes the first."""
    for attempt, deadline in deadlines.items():
        deadlines[attempt], attempt.deadline = attempt.deadline, deadline
    for ask, span in spans.items():
        spans[ask], ask.span = ask.span, span
