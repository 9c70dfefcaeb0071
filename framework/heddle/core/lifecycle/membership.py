"""A job joining and leaving a queue. Its counts and all that it is charged go with it, in one step."""

from heddle.core.accounting import demand, ledger
from heddle.core.lifecycle import activation
from heddle.core.lifecycle.queue_mapping import RECOVERY
from heddle.core.model.accounts import Tally
from heddle.core.model.jobs import Job
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.values.job_spec import User


def tallies_of(leaf: Queue, user: User) -> list[Tally]:
    return [tally for queue in leaf.lineage() for tally in queue.tallies_for(user)]


def join(state: State, job: Job, leaf: Queue) -> None:
    job.leaf, job.queue, job.tallies = leaf, leaf.path, tallies_of(leaf, job.user)
    if leaf.path != RECOVERY:
        job.queue_is_dynamic, job.queue_sizing, job.home = leaf.dynamic, leaf.sizing, None
    for tally in job.tallies:
        tally.jobs += 1
        if tally.who is not None:
            state.tree.by_path[tally.queue].capped[tally.code, tally.who] = tally
    for ask in job.asks:
        ledger.attach(state, ask)


def note_move(state: State, job: Job, old_queue: str) -> None:
    """If it has joined another queue, what it has used so far stays with the old one."""
    if job.queue != old_queue:
        state.decision.jobs[job.id] = job
        for attempt in job.attempts:
            ledger.close_stretch(state, attempt, old_queue)


def leave(state: State, job: Job) -> None:
    """The caller lets waiting jobs have its slots, and prunes its queue."""
    activation.step_aside(job)
    for ask in job.asks:
        demand.withdraw(state, ask)
    for ask in job.asks:
        ledger.detach(state, ask)
    for tally in job.tallies:
        tally.jobs -= 1
        if tally.who is not None and not tally.jobs:
            del state.tree.by_path[tally.queue].capped[tally.code, tally.who]
