"""Taking a job in. Every check comes before the first change that others can see, so a refusal leaves nothing."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from heddle.core.lifecycle import feasibility, gang_timeout, membership
from heddle.core.lifecycle import queue_mapping as placement
from heddle.core.lifecycle import recompute as reshaping
from heddle.core.lifecycle import termination as endings
from heddle.core.lifecycle.queue_mapping import Destination
from heddle.core.model import grace
from heddle.core.model.accounts import Tally
from heddle.core.model.backlog import Backlog
from heddle.core.model.jobs import Ask, Job, Tries
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.values.events import Submit
from heddle.core.values.job_spec import JobSpec, QueueSizing, User
from heddle.core.values.policy import QueueSpec
from heddle.core.values.reasons import Code, Reason, Refused
from heddle.core.values.records import JobState
from heddle.core.values.resources import can_intern, pack


def submit(state: State, event: Submit) -> None:
    spec, user, now = event.spec, event.user, state.now
    asked = {name: 1 for group in spec.groups for name in group.resources}
    sizing = spec.queue_sizing or QueueSizing()
    if not can_intern({**asked, **(sizing.capacity or {}), **(sizing.max or {})}):
        raise Refused(Reason(Code.UNKNOWN_RESOURCE, names=tuple(sorted(asked))))
    with trying(state, placement.place(state.tree, state.policy.placement, spec, user), spec) as leaf:
        settings = leaf.settings
        priority = settings.default_priority if spec.priority is None else spec.priority
        labels = [settings.default_label if group.label is None else group.label for group in spec.groups]
        check(state, leaf, spec, user, labels)
        if spec.priority is not None:
            check_priority(leaf, priority)
    job = Job(event.job_id, spec, user, leaf.path, priority, now, labels=tuple(labels) if any(labels) else ())
    job.expires = expiry(job, leaf)
    grace.take_maximum(job, leaf)
    enrol(state, job, leaf)
    state.decision.jobs[job.id] = job
    if job.gang_tries:
        gang_timeout.make_ready(state, job)
    else:
        for ask in job.asks:
            if not ask.awaited:
                ask.backlog.fill()
    if not state.reshaped:
        for ask in job.asks:
            reshaping.locate(state, ask)
    if not (state.reshaped or state.tree.stale):
        feasibility.assess(state, job)


@contextmanager
def trying(state: State, destination: Destination, spec: JobSpec) -> Iterator[Queue]:
    """The leaf, created if need be, and removed again if the job is refused."""
    tree = state.tree
    missing = destination.path.count(".") - placement.nearest(tree, destination.path).path.count(".")
    allowed = state.policy.max_dynamic_queues
    if missing and sum(queue.dynamic for queue in tree.by_path.values()) + missing > allowed:
        raise Refused(Reason(Code.TOO_MANY_QUEUES, queue=destination.path, allowed=allowed))
    leaf = create(state, destination.path, spec.queue_sizing if destination.sized_by_tags else None)
    try:
        yield leaf
    except Refused:
        tree.prune(leaf)
        raise


def create(state: State, path: str, sizing: QueueSizing | None) -> Queue:
    queue = placement.nearest(state.tree, path)
    if queue.path == path:
        return queue
    *parents, name = path.removeprefix(f"{queue.path}.").split(".")
    for parent in parents:
        queue = state.tree.add(queue, QueueSpec(parent, parent=True), dynamic=True)
    leaf = state.tree.add(queue, queue.spec_for_child(name, sizing), dynamic=True)
    leaf.sizing = sizing
    return leaf


def check(
    state: State, leaf: Queue, spec: JobSpec, user: User, labels: list[str], counted: Collection[Tally] = ()
) -> None:
    """`counted`: where a job that is being moved counts already."""
    tallies = membership.tallies_of(leaf, user)
    for tally in tallies:
        if tally not in counted and tally.cap.max_jobs is not None and tally.jobs >= tally.cap.max_jobs:
            raise Refused(tally.reason(Code.MAX_JOBS, tally.jobs, tally.cap.max_jobs))
    declared = state.policy.labels.exclusive | state.policy.labels.shared
    largest = leaf.settings.max_task or {}
    for group, label in zip(spec.groups, labels, strict=True):
        if label and not (label in declared and leaf.may_use(label)):
            usable = tuple(sorted(filter(leaf.may_use, declared)))
            raise Refused(Reason(Code.LABEL_DENIED, group.name, leaf.path, names=usable, detail=label))
        if needed := {name: n for name, n in group.resources.items() if n > largest.get(name, n)}:
            limit = {name: largest[name] for name in needed}
            raise Refused(Reason(Code.MAX_TASK, group.name, leaf.path, needed=needed, limit=limit))
    if spec.gang:
        _check_gang(state, leaf, spec, labels[0], tallies)


def check_priority(leaf: Queue, priority: int) -> None:
    highest = leaf.settings.max_priority
    if highest is not None and priority > highest:
        raise Refused(Reason(Code.MAX_PRIORITY, queue=leaf.path, count=priority, allowed=highest))


def expiry(job: Job, leaf: Queue) -> float | None:
    settings = leaf.settings
    lifetime = min(job.spec.lifetime or settings.default_lifetime or math.inf, settings.max_lifetime or math.inf)
    return job.submitted + lifetime if lifetime < math.inf else None


def enrol(state: State, job: Job, leaf: Queue) -> None:
    """Give the job its asks and its place in the ledger. No task is ready yet."""
    spec, gang = job.spec, job.spec.gang is not None and not job.gang_dissolved
    job.ordinal = next(state.ordinals)
    job.groups_left = len(spec.groups)
    job.gang_tries = Tries() if gang else None
    for number, group in enumerate(spec.groups):
        size = pack(group.resources)
        kind = state.kinds.acquire(size, job.labels[number] if job.labels else "", group.constraints, gang)
        span = grace.span(group, job.max_kill_grace)
        ask = Ask(job, number, group, kind, size, size, span, next(state.ordinals), Backlog(group))
        ask.awaited, ask.ready_at = len(set(group.after)), job.submitted
        job.asks.append(ask)
    by_name = {ask.spec.name: ask for ask in job.asks}
    whole = job.size
    for ask in job.asks:
        ask.step = whole if gang else ask.size
        for name in set(ask.spec.after):
            by_name[name].followers.append(ask)
    state.jobs[job.id] = job
    membership.join(state, job, leaf)
    watch_lifetime(state, job)


def watch_lifetime(state: State, job: Job) -> None:
    state.timers.cancel(job.expiry)
    if job.expires is not None and not job.ending:
        reason = Reason(Code.LIFETIME, queue=job.queue, allowed=job.expires - job.submitted)
        job.expiry = state.timers.set(job.expires, partial(endings.end_job, state, job, JobState.KILLED, reason))


def _check_gang(state: State, leaf: Queue, spec: JobSpec, label: str, tallies: list[Tally]) -> None:
    share = state.tree.share(leaf, label)
    reshaping.refresh(state)
    size = sum(pack(group.resources) * group.count for group in spec.groups)
    # Root's limit is the cluster's size, which may grow.
    if reason := feasibility.beyond(state, [*tallies, *share.path()[:-1]], size, gang=True):
        raise Refused(replace(reason, code=Code.GANG_TOO_BIG))
