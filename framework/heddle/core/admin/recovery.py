"""Rebuilding a job from its records, by counting its attempts as they were counted when they ended."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from itertools import groupby
from typing import Any

from heddle.core.accounting import launching
from heddle.core.accounting import usage as consumption
from heddle.core.allocate import old_holds
from heddle.core.cluster import statuses
from heddle.core.lifecycle import activation, admission, gang_timeout, membership, progress, retries
from heddle.core.lifecycle import queue_mapping as placement
from heddle.core.lifecycle import termination as endings
from heddle.core.lifecycle.queue_mapping import RECOVERY
from heddle.core.model.jobs import Ask, Attempt, Job, Tries
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.plan import suspension
from heddle.core.values.events import Agent, Recover
from heddle.core.values.policy import QueueSpec
from heddle.core.values.reasons import Refused
from heddle.core.values.records import AttemptRecord, AttemptState, JobRecord, Outcome
from heddle.core.values.resources import LANE


def recover(state: State, event: Recover) -> None:
    job = Job(**_fields(event.job, JobRecord))
    job.home = job.home or job.queue
    admission.enrol(state, job, leaf_for(state, job))
    state.reshaped = True
    if job.started is not None:
        activation.take_slots(job)
    records = sorted(event.attempts, key=lambda record: record.number)
    for record in records:
        if record.ended is None:
            _adopt(state, job.asks[record.group], record)
        else:
            consumption.count(job.asks[record.group], record, record.ended)
    membership.note_move(state, job, event.job.queue)
    old_holds.remember(state, job)
    if job.gang_tries:
        _replay_gang(state, job, job.gang_tries, records)
    else:
        _replay_tasks(state, job, records)


def leaf_for(state: State, job: Job) -> Queue:
    """Its own queue, made again if it was dynamic. With that gone, one where it can at least finish."""
    tree, path = state.tree, job.home or job.queue
    if (queue := tree.by_path.get(path)) and queue.is_leaf:
        return queue
    if job.queue_is_dynamic and queue is None and not placement.nearest(tree, path).is_leaf:
        return admission.create(state, path, job.queue_sizing)
    with suppress(Refused):
        if placement.place(tree, state.policy.placement, job.spec, job.user).path == path:
            return admission.create(state, path, job.queue_sizing)
    spec = QueueSpec(RECOVERY.rpartition(".")[2])
    queue = tree.by_path.get(RECOVERY) or tree.add(tree.root, spec, removed=True)
    if queue.orphaned_at is None:
        queue.orphaned_at = state.now
    return queue


def _adopt(state: State, ask: Ask, record: AttemptRecord) -> None:
    attempt = Attempt(**_fields(record, AttemptRecord))
    attempt.ask, attempt.charge = ask, ask.size
    attempt.node = state.cluster.node(Agent(record.node_id, record.hostname, address=record.address))
    if attempt.suspended_at is None:
        attempt.deadline = suspension.deadline(attempt)
    else:
        attempt.charge -= ask.size & LANE
        suspension.remember(state, attempt)
    launching.register(state, attempt)
    if attempt.state is AttemptState.UNREACHABLE:
        statuses.lose_touch(state, attempt)
    if attempt.stopping:
        endings.see_off(state, attempt)


def _replay_tasks(state: State, job: Job, records: Sequence[AttemptRecord]) -> None:
    latest: list[dict[int, AttemptRecord]] = [{} for _ in job.asks]
    for record in records:
        ask = job.asks[record.group]
        latest[record.group][record.index] = record
        if record.outcome not in (None, Outcome.FINISHED):
            retries.note(ask.tries.setdefault(record.index, Tries()), record, state.policy.faults)
    for ask, tried in zip(job.asks, latest, strict=True):
        finished = [record for record in tried.values() if record.outcome is Outcome.FINISHED]
        ask.succeeded = len(finished)
        for record in finished:
            ask.tries.pop(record.index, None)
        if ask.succeeded == ask.spec.count:
            progress.complete_group(ask, max(record.ended or 0.0 for record in finished))
    for ask, tried in zip(job.asks, latest, strict=True):
        if ask.awaited or job.ending:
            continue
        ask.backlog.fill(skip=tried)
        for index in ask.tries:
            if tried[index].outcome:
                progress.requeue(state, ask, index)
    if not job.live and (job.ending or not job.groups_left):
        endings.finish(state, job)


def _replay_gang(state: State, job: Job, tries: Tries, records: Sequence[AttemptRecord]) -> None:
    *earlier, last = [list(members) for _, members in groupby(records, key=lambda record: record.number)] or [[]]
    for members in earlier:
        if culprit := retries.culprit(members):
            retries.note(tries, culprit, state.policy.faults)
    job.fallen = [record for record in last if record.outcome]
    for record in job.fallen:
        job.asks[record.group].succeeded += record.outcome is Outcome.FINISHED
    if job.live:
        return
    if job.ending:
        endings.finish(state, job)
    elif last:
        progress.settle_gang(state, job, tries)
    else:
        gang_timeout.make_ready(state, job)


def _fields(record: JobRecord | AttemptRecord, kind: type[JobRecord | AttemptRecord]) -> dict[str, Any]:
    return {field.name: getattr(record, field.name) for field in fields(kind)}
