"""Rebuilding a job from its records, by putting its ended attempts through the task state machine again."""

from contextlib import suppress

from heddle.core.accounting import launching
from heddle.core.cluster import statuses
from heddle.core.lifecycle import (
    activation,
    admission,
    gang_timeout,
    membership,
    progress,
    queue_mapping,
    tasks,
    termination,
)
from heddle.core.lifecycle.queue_mapping import RECOVERY
from heddle.core.lifecycle.tasks import Effect, Transition
from heddle.core.model.jobs import Ask, Attempt, Job
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.plan import holds, suspension
from heddle.core.values.events import Agent, Recover
from heddle.core.values.policy import QueueSpec
from heddle.core.values.reasons import Refused
from heddle.core.values.records import AttemptRecord, AttemptState, JobRecord
from heddle.core.values.resources import CPUS


def recover(state: State, event: Recover) -> None:
    stored = event.job
    state.changes.topology_changed()
    # What an attempt has run on is a real resource, though no agent has been heard from yet.
    if state.dimensions.add(
        name for group in {a.group for a in event.attempts} for name in stored.spec.groups[group].resources
    ):
        state.changes.resource_discovered()
    job = admission.enrol(state, stored, leaf_for(state, stored))
    if job.record.queue == RECOVERY and not stored.home:
        job.edit().home = stored.queue
    if stored.started is not None:
        activation.take_slots(job)
    if stored.reserved_nodes or stored.collecting or stored.first_since is not None:
        state.holds.stored.append(stored)
    ended = [record for record in event.attempts if record.ended is not None]
    # What is left to do for each task: the transition of its last attempt, or None if that is still running.
    latest: list[dict[int, Transition | None]] = [{} for _ in job.asks]
    for record in sorted(ended, key=lambda record: (record.ended, record.number)):
        latest[record.group][record.index] = last = tasks.apply(job, record, state.policy.faults)
    for record in event.attempts:
        if record.ended is None:
            latest[record.group][record.index] = None
            _adopt(state, job.asks[record.group], record)
    membership.bill_old_queue(state, job, stored.queue)
    if stored.ending:
        progress.carry_out(state, job.asks[0], 0, tasks.NOTHING)
    elif not job.gang_tries:
        _resume_tasks(state, job, latest)
    elif not event.attempts:
        gang_timeout.make_ready(state, job)
    elif not job.live:
        progress.carry_out(state, job.asks[0], 0, last)


def leaf_for(state: State, job: JobRecord) -> Queue:
    """Returns the job's own queue, made again if it was dynamic or, with that gone, one where it can finish."""
    tree, path = state.tree, job.home or job.queue
    if (queue := tree.by_path.get(path)) and queue.is_leaf:
        return queue
    if job.queue_is_dynamic and queue is None and not queue_mapping.nearest(tree, path).is_leaf:
        return admission.create_queue(state, path, job.queue_sizing)
    with suppress(Refused):
        if queue_mapping.place(tree, state.policy.placement, job.spec, job.user).path == path:
            return admission.create_queue(state, path, job.queue_sizing)
    queue = tree.by_path.get(RECOVERY) or tree.add(tree.root, QueueSpec(RECOVERY.rpartition(".")[2]), removed=True)
    if queue.orphaned_at is None:
        queue.orphaned_at = state.now
    return queue


def _adopt(state: State, ask: Ask, record: AttemptRecord) -> None:
    node = state.cluster.node(Agent(record.node_id, record.hostname, address=record.address))
    attempt = Attempt(record, ask, node, ask.size, float("inf"), float("inf"))
    attempt.uncounted = record.stopping is not None or not node.usable
    if record.suspended_at is None:
        attempt.deadline = attempt.planned_end = suspension.deadline(attempt)
    else:
        attempt.charge -= ask.size & CPUS
        suspension.remember(state, attempt)
    launching.register(state, attempt)
    holds.count_borrower(state, attempt, 1)
    if record.state is AttemptState.UNREACHABLE:
        statuses.lose_touch(state, attempt)
    if record.stopping:
        termination.begin_kill(state, attempt)


def _resume_tasks(state: State, job: Job, latest: list[dict[int, Transition | None]]) -> None:
    for ask, tried in zip(job.asks, latest, strict=True):
        progress.make_ready(state, ask, tried)
    for ask, tried in zip(job.asks, latest, strict=True):
        for index, transition in tried.items():
            if (
                transition
                and transition.effect in (Effect.RETRY, Effect.FAIL, Effect.JOB_DONE)
                and job.id in state.jobs
            ):
                progress.carry_out(state, ask, index, transition)
