"""`max_running_jobs`: a job starts tasks only while it has a slot in each of its queues and caps."""

from bisect import bisect_left, insort

from heddle.core.accounting import demand
from heddle.core.model.accounts import Tally
from heddle.core.model.jobs import Job
from heddle.core.model.state import State
from heddle.core.plan import holds


def review(state: State, job: Job) -> None:
    """Call when the job arrives, and when it may have become, or ceased to be, unable to do anything."""
    if _is_dormant(job):
        deactivate(state, job)
    elif not job.active and not job.held_back:
        _try_activate(state, job)


def deactivate(state: State, job: Job) -> None:
    was_active = job.active
    step_aside(job)
    demand.review_job(state, job)
    if was_active:
        fill_slots(state, job.tallies)


def step_aside(job: Job) -> None:
    """Give up its slots, or its place in the wait for one."""
    if job.held_back:
        tally, place = job.held_back
        del tally.waiting[bisect_left(tally.waiting, place)]
        job.held_back = None
    if job.active:
        job.active = False
        for tally in job.tallies:
            tally.running_jobs -= 1


def take_slots(job: Job) -> None:
    job.active = True
    for tally in job.tallies:
        tally.running_jobs += 1


def fill_slots(state: State, tallies: list[Tally]) -> None:
    while heads := [tally.waiting[0] for tally in tallies if tally.waiting and not tally.full]:
        job = min(heads)[2]
        step_aside(job)
        _try_activate(state, job)


def _try_activate(state: State, job: Job) -> None:
    if full := next((tally for tally in job.tallies if tally.full), None):
        job.held_back = full, (-job.priority, job.ordinal, job)
        insort(full.waiting, job.held_back[1])
        holds.release_job(state, job)
    else:
        take_slots(job)
        demand.review_job(state, job)


def _is_dormant(job: Job) -> bool:
    """A job that can never start anything blocks nobody."""
    if job.live or job.restart:
        return False
    if job.asks[0].kind.gang:
        return job.asks[0].stuck is not None
    return not any((ask.backlog.count and not ask.stuck) or ask.reservations or ask.cooling for ask in job.asks)
