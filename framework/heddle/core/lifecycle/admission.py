"""Taking a job in. Every check comes before the first change that others can see, so a refusal leaves nothing."""

import math
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from heddle.core.accounting import run_times
from heddle.core.lifecycle import (
    dependencies,
    feasibility,
    gang_timeout,
    gates,
    membership,
    progress,
    queue_mapping,
    recompute,
    termination,
)
from heddle.core.lifecycle.queue_mapping import Destination
from heddle.core.model.accounts import Account, SubtreeUsage
from heddle.core.model.backlog import Backlog
from heddle.core.model.jobs import Ask, Gate, Job, TaskHistory, Tries
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import holds
from heddle.core.values import endings, refusals
from heddle.core.values.events import Submit
from heddle.core.values.job_spec import JobSpec, QueueSizing, User
from heddle.core.values.policy import QueueSpec
from heddle.core.values.reasons import Code, Refused
from heddle.core.values.records import JobRecord, JobState


def submit(state: State, event: Submit) -> None:
    spec, user = event.spec, event.user
    unmet = dependencies.unmet(state, spec, spec.depends_on, event.ended)
    with trying(state, queue_mapping.place(state.tree, state.policy.placement, spec, user)) as leaf:
        _check_count(state, leaf, user)
        labels = _check_new(state, leaf, spec, user)
    priority = leaf.settings.default_priority if spec.priority is None else spec.priority
    record = JobRecord(event.job_id, spec, user, leaf.path, priority, state.now)
    record.labels = tuple(labels) if any(labels) else ()
    record.held_by = user.name if event.hold else None
    record.awaited = tuple(unmet)
    take_time_limits(record, leaf)
    state.journal.decision.jobs[record.id] = record
    job = build(state, record)
    enrol(state, job, leaf)
    dependencies.watch(state, job, unmet)
    progress.make_ready(state, job)
    put_in_line(state, job)


def check_ahead(state: State, spec: JobSpec, user: User) -> str:
    """Returns the path of the job's queue, and submits nothing. Raises Refused as `submit` would in an empty queue."""
    with trying(state, queue_mapping.place(state.tree, state.policy.placement, spec, user)) as leaf:
        _check_new(state, leaf, spec, user)
    state.tree.prune(leaf)
    return leaf.path


def check_again(state: State, leaf: Queue, job: JobRecord, counted: Collection[SubtreeUsage] = ()) -> None:
    """Raises Refused unless the leaf takes a job that is moved or reopened. `counted` is where it counts already."""
    spec = replace(job.spec, gang=None) if job.gang_dissolved else job.spec
    _check_count(state, leaf, job.user, counted)
    _check_tasks(state, leaf, spec, job.user, job.labels or [""] * len(spec.groups))


def _check_new(state: State, leaf: Queue, spec: JobSpec, user: User) -> list[str]:
    """Returns each group's label in the leaf. Raises Refused unless the leaf takes such a job."""
    labels = [leaf.settings.default_label if group.label is None else group.label for group in spec.groups]
    _check_tasks(state, leaf, spec, user, labels)
    if spec.priority is not None:
        check_priority(leaf, spec.priority)
    return labels


def on_dependency_ended(state: State, job: Job, other_id: str, end: JobState) -> None:
    """Fails the job, or lets it start if it waits for no other."""
    if job.record.ended is not None:
        return
    if not dependencies.is_met(job.spec, other_id, end):
        return termination.end_job(state, job, JobState.FAILED, endings.DependencyFailed(other_id, end))
    record = job.edit()
    record.awaited = tuple(each for each in record.awaited if each != other_id)
    if not record.awaited:
        record.released = record.dependencies_met = state.now
        take_time_limits(record, job.queue)
        watch_lifetime(state, job)
        review_gates(state, job)


def review_gates(state: State, job: Job) -> None:
    """Follows a change in whether the job is kept back. Its waits start anew."""
    for ask in job.asks:
        ask.history.ready_at = state.now
        gates.review(state, ask)
    gang_timeout.start(state, job)
    put_in_line(state, job)


def put_in_line(state: State, job: Job) -> None:
    """Locates and assesses the job's asks, unless that is about to be done for every job."""
    job.assessed = False
    run_times.review(state, job)
    if not state.changes.topology:
        for ask in job.asks:
            recompute.locate(state, ask)
    if not recompute.is_due(state):
        feasibility.assess(state, job)
        holds.release_those_behind(state, job)


def create_queue(state: State, path: str, sizing: QueueSizing | None) -> Queue:
    """Returns the leaf, which is made as a dynamic queue if it is missing, with any missing parents."""
    queue = queue_mapping.nearest(state.tree, path)
    if queue.path == path:
        return queue
    *parents, name = path.removeprefix(f"{queue.path}.").split(".")
    for parent in parents:
        queue = state.tree.add(queue, QueueSpec(parent, parent=True), dynamic=True)
    leaf = state.tree.add(queue, queue.spec_for_child(name, sizing), dynamic=True)
    leaf.sizing = sizing
    return leaf


def _check_count(state: State, leaf: Queue, user: User, counted: Collection[SubtreeUsage] = ()) -> None:
    """Raises Refused unless the leaf takes one more job."""
    for usage in membership.usages_of(state, leaf, user):
        if usage not in counted and usage.cap.max_jobs is not None and usage.jobs >= usage.cap.max_jobs:
            raise Refused(refusals.MaxJobs(usage.owner, usage.jobs, usage.cap.max_jobs))


def _check_tasks(state: State, leaf: Queue, spec: JobSpec, user: User, labels: Sequence[str]) -> None:
    """Raises Refused unless the leaf takes tasks of these sizes and labels."""
    declared = state.policy.labels.exclusive | state.policy.labels.shared
    largest = leaf.settings.max_task or {}
    for group, label in zip(spec.groups, labels, strict=True):
        if label and not (label in declared and leaf.may_use(label)):
            usable = tuple(sorted(filter(leaf.may_use, declared)))
            raise Refused(refusals.LabelDenied(group.name, leaf.path, label, usable))
        if needed := {name: n for name, n in group.resources.items() if n > largest.get(name, n)}:
            limit = {name: largest[name] for name in needed}
            raise Refused(refusals.MaxTask(group.name, leaf.path, needed, limit))
    if spec.gang:
        *queues, _root = state.tree.partition(leaf, labels[0]).lineage()  # root's limit is the cluster, which may grow
        recompute.refresh(state)
        usages = membership.usages_of(state, leaf, user)
        if reason := feasibility.beyond(state, [*usages, *queues], feasibility.gang_size(spec.groups), group=None):
            raise Refused(replace(reason, code=Code.GANG_TOO_BIG))


def check_priority(leaf: Queue, priority: int) -> None:
    highest = leaf.settings.max_priority
    if highest is not None and priority > highest:
        raise Refused(refusals.MaxPriority(leaf.path, priority, highest))


def take_time_limits(record: JobRecord, leaf: Queue) -> None:
    """Sets the job's expiry and its longest kill grace by the leaf's settings."""
    settings = leaf.settings
    lifetime = min(record.spec.lifetime or settings.default_lifetime or math.inf, settings.max_lifetime or math.inf)
    expires = record.lifetime_start + lifetime
    record.expires = expires if expires < math.inf else None
    record.max_kill_grace = settings.max_kill_grace if settings.max_kill_grace < math.inf else None


def build(state: State, record: JobRecord) -> Job:
    """Returns the job of a new or stored record, with its asks. The scheduler doesn't know it until `enrol`."""
    spec = record.spec
    job = Job(record, state.journal, record.id, spec, state.next_ordinal())
    job.gang_tries = Tries() if spec.gang and not record.gang_dissolved else None
    for number in range(len(spec.groups)):
        group, history = record.group(number), TaskHistory(ready_at=record.released or record.submitted)
        job.asks.append(Ask(job, number, group, state.next_ordinal(), Backlog(group), history, gates={Gate.SLOT}))
    job.account = job.asks[0] if len(job.asks) == 1 else Account()
    by_name = {ask.spec.name: ask for ask in job.asks}
    for ask in job.asks:
        for name in set(ask.spec.after):
            by_name[name].followers.append(ask)
            ask.awaited += 1
    return job


def enrol(state: State, job: Job, leaf: Queue) -> None:
    """Gives the job its place in the ledger. No task is ready yet."""
    state.jobs[job.id] = job
    membership.join(state, job, leaf)
    watch_lifetime(state, job)


def watch_lifetime(state: State, job: Job) -> None:
    state.timers.cancel(job.expiry)
    if job.record.expires is not None and not job.record.ending:
        job.expiry = state.timers.set(job.record.expires, Due.LIFETIME, job)


@contextmanager
def trying(state: State, destination: Destination) -> Iterator[Queue]:
    """Yields the leaf, which is created if need be, and removed again if the job is refused."""
    tree = state.tree
    missing = destination.path.count(".") - queue_mapping.nearest(tree, destination.path).path.count(".")
    allowed = state.policy.max_dynamic_queues
    if missing and sum(queue.dynamic for queue in tree.by_path.values()) + missing > allowed:
        raise Refused(refusals.TooManyQueues(destination.path, allowed))
    leaf = create_queue(state, destination.path, destination.sizing)
    try:
        yield leaf
    except Refused:
        tree.prune(leaf)
        raise
