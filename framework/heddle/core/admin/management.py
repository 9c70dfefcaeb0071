"""What people ask of a running scheduler: kill, hold, move, change a priority, reload the config."""

from collections import Counter
from dataclasses import replace

from heddle.core.accounting import ledger, limits, ordering, series, user_limit
from heddle.core.admin import recovery, restored
from heddle.core.lifecycle import (
    activation,
    admission,
    feasibility,
    membership,
    queue_mapping,
    recompute,
    termination,
)
from heddle.core.model.accounts import LeafUser, QueuePartition, SubtreeUsage
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values import endings, refusals
from heddle.core.values.events import HoldJob, KillJob, MoveJob, Reload, SetPriority, TaskName
from heddle.core.values.job_spec import User
from heddle.core.values.policy import Policy, QueueSpec, UserLimit
from heddle.core.values.reasons import Code, Refused
from heddle.core.values.records import JobRecord, JobState
from heddle.core.values.resources import Limit, Vector


def may_manage(state: State, user: User, owner: str, queue: str) -> bool:
    return user.name == owner or queue_mapping.nearest(state.tree, queue).is_admin(user)


def kill(state: State, event: KillJob) -> None:
    job = job_for(state, event.job_id, event.by, even_if_ending=True)
    termination.end_job(state, job, JobState.KILLED, endings.Killed(event.by.name))
    if event.force:
        termination.hasten(state, job.attempts, 0.0)


def hold(state: State, event: HoldJob) -> None:
    job = job_for(state, event.job_id, event.by)
    if event.held == (job.record.held_by is not None):
        return
    if job.record.restored and not restored.release(state, job):
        job.edit().held_by = None
        return
    record = job.edit()
    record.held_by, record.released = (event.by.name, record.released) if event.held else (None, state.now)
    series.close(state, job.attempts)
    admission.review_gates(state, job)


def set_priority(state: State, event: SetPriority) -> None:
    job = job_for(state, event.job_id, event.by)
    admission.check_priority(job.queue, event.priority)
    job.edit().priority = event.priority
    if job.waiting_for_slot:
        activation.give_up_slots(job)
        activation.review(state, job)
    for ask in job.asks:
        ordering.reposition(ask)
        ledger.unblock(state, ask)
        state.changes.demand_added(ask.leaf)
    holds.release_those_behind(state, job)


def move(state: State, event: MoveJob) -> None:
    job = job_for(state, event.job_id, event.by)
    leaf = queue_mapping.resolve(state.tree, event.queue)
    if leaf is None:
        raise queue_mapping.unknown_queue(state.tree, event.queue)
    if leaf is job.queue:
        return
    recompute.refresh(state)
    _check_move(state, job, leaf, event.by)
    admission.take_time_limits(job.edit(), leaf)
    admission.watch_lifetime(state, job)
    _transfer(state, job, leaf)
    recompute.refresh(state)
    feasibility.assess(state, job)
    holds.release_those_behind(state, job)


def check_reload(state: State, policy: Policy) -> None:
    """Raises Refused if a queue with jobs would change from a leaf into a parent, or back."""

    def visit(queue: Queue, spec: QueueSpec) -> None:
        is_leaf = not (spec.children or spec.parent or queue.parent is None)
        if queue.usage.jobs and queue.is_leaf != is_leaf:
            raise Refused(refusals.QueueInUse(queue.path, queue.usage.jobs, "leaf" if queue.is_leaf else "parent"))
        for child in spec.children:
            if child.name in queue.children:
                visit(queue.children[child.name], child)

    visit(state.tree.root, policy.root)


def reload(state: State, event: Reload) -> None:
    """Applies a config. Every job leaves its queue and joins it again, so that nothing of the old one is left."""
    check_reload(state, event.policy)
    jobs, state.policy = list(state.jobs.values()), event.policy
    state.changes.topology_changed()
    state.tree.configure(state.tree.root, event.policy.root)
    membership.rejoin(state, jobs)
    for queue in list(state.tree.by_path.values()):
        if not any(each.removed for each in queue.lineage()):
            queue.orphaned_at = None
        elif queue.orphaned_at is None:
            queue.orphaned_at = state.now
        state.tree.prune(queue)
    for job in jobs:
        if job.record.home and (leaf := recovery.leaf_for(state, job.record)) is not job.queue:
            _transfer(state, job, leaf)
    recompute.refresh(state)


def job_for(state: State, job_id: str, user: User, even_if_ending: bool = False) -> Job:
    """Returns the job, or raises Refused unless the user may change it."""
    job = state.jobs.get(job_id)
    if job is None:
        raise Refused(refusals.UnknownJob(job_id))
    check_manager(state, user, job.record)
    if job.record.ending and not even_if_ending:
        raise Refused(refusals.JobEnding(job_id))
    return job


def check_manager(state: State, user: User, job: JobRecord) -> None:
    if not may_manage(state, user, job.user.name, job.queue):
        raise Refused(refusals.NotManager(user.name, job.queue, job.id))


def ask_for(job: Job, name: TaskName) -> Ask:
    """Returns the group of a named task, or raises Refused if the job has no such task."""
    ask = next((ask for ask in job.asks if ask.spec.name == name.group), None)
    if ask is None:
        raise Refused(refusals.UnknownGroup(name.group, tuple(each.spec.name for each in job.asks)))
    if name.index is not None and not 0 <= name.index < ask.spec.count:
        raise Refused(refusals.UnknownTask(name.group, name.index, last_index=ask.spec.count - 1))
    return ask


def _transfer(state: State, job: Job, leaf: Queue) -> None:
    """Moves the job to another leaf. It takes holds there in its turn."""
    old_leaf, old_usages = job.queue, job.usages
    holds.release_job(state, job)
    series.close(state, job.attempts)
    membership.rejoin(state, [job], leaf)
    membership.bill_old_queue(state, job, old_leaf.path)
    activation.fill_slots(state, old_usages)
    state.tree.prune(old_leaf)


def _check_move(state: State, job: Job, leaf: Queue, by: User) -> None:
    record = job.record
    queue_mapping.check_leaf(state.tree, leaf.path, by)
    if not leaf.is_admin(by):  # a move goes only where a submission could have gone
        destination = queue_mapping.place(state.tree, state.policy.placement, replace(job.spec, queue=leaf.path), by)
        if destination.path != leaf.path:
            raise Refused(refusals.PlacedElsewhere(by.name, leaf.path, destination.path))
    admission.check_again(state, leaf, record, counted=job.usages)
    admission.check_priority(leaf, record.priority)
    if not (job.active and record.started is not None):
        return
    usages = [usage for usage in membership.usages_of(state, leaf, record.user) if usage not in job.usages]
    if full := next((usage for usage in usages if usage.full), None):
        raise Refused(full.why_full())
    arriving = Counter[QueuePartition | SubtreeUsage](dict.fromkeys(usages, job.account.running))
    for ask in job.asks:
        for partition in state.tree.partition(leaf, ask.task_class.label).lineage():
            arriving[partition] += 0 if partition in ask.path else ask.running
        if not ask.task_class.needs.restartable:
            for usage in ledger.unpreemptable_in(state, state.tree.partition(leaf, ask.task_class.label)):
                arriving[usage] += 0 if usage in ask.caps else ask.running
    for account, size in arriving.items():
        first_task = job.live == 1 and isinstance(account, SubtreeUsage) and account.code is Code.CANNOT_BORROW
        if (limit := account.limit) and (limit.excess_of_task if first_task else limit.excess)(account.running, size):
            raise Refused(refusals.NoHeadroom(limits.shortage(state, account, account.running, size)))
        if isinstance(account, QueuePartition) and account.queue is leaf and size and leaf.settings.user_limit:
            user = ledger.user_in(state, account, record.user.name)
            _check_factor(state, user, leaf.settings.user_limit, size, job.live)


def _check_factor(state: State, user: LeafUser, rule: UserLimit, size: Vector, tasks: int) -> None:
    """The part that `minimum_percent` gives a user changes as others come and go, so only the factor can refuse."""
    first_task = tasks == 1 and not user.running
    if not first_task and (amounts := user_limit.exceeded(user, rule, user.running + size)) is not None:
        shortage = limits.shortage(state, user, user.running, size, Limit(state.dimensions, amounts))
        raise Refused(refusals.NoHeadroom(shortage))
