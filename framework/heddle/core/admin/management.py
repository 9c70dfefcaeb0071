"""What people ask of a running scheduler: kill, move, change a priority, reload the config."""

from collections import Counter
from dataclasses import replace

from heddle.core.accounting import demand, ledger, limits, user_limit
from heddle.core.accounting import ordering as line
from heddle.core.admin import recovery
from heddle.core.lifecycle import activation, admission, feasibility, membership
from heddle.core.lifecycle import queue_mapping as placement
from heddle.core.lifecycle import recompute as reshaping
from heddle.core.lifecycle import termination as endings
from heddle.core.model import grace
from heddle.core.model.accounts import Share, Tally, Tenant
from heddle.core.model.jobs import Job
from heddle.core.model.queues import Queue
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.events import KillJob, MoveJob, Reload, SetPriority
from heddle.core.values.job_spec import User
from heddle.core.values.policy import Policy, QueueSpec, UserLimit
from heddle.core.values.reasons import Code, Reason, Refused
from heddle.core.values.records import JobState
from heddle.core.values.resources import Limit, Vector


def may_manage(state: State, user: User, owner: str, queue: str) -> bool:
    return user.name == owner or placement.nearest(state.tree, queue).is_admin(user)


def kill(state: State, event: KillJob) -> None:
    job = _job_for(state, event.job_id, event.by, even_if_ending=True)
    endings.end_job(state, job, JobState.KILLED, Reason(Code.KILLED, who=event.by.name))
    if event.force:
        endings.hasten(state, job.attempts, 0.0)


def set_priority(state: State, event: SetPriority) -> None:
    job = _job_for(state, event.job_id, event.by)
    admission.check_priority(job.leaf, event.priority)
    job.priority = event.priority
    state.decision.jobs[job.id] = job
    if job.held_back:
        activation.step_aside(job)
        activation.review(state, job)
    for ask in job.asks:
        line.reconsider(ask)
        ledger.ease(state, ask)
    state.supply.new_demand = state.unsettled = state.preempt_due = True


def move(state: State, event: MoveJob) -> None:
    job = _job_for(state, event.job_id, event.by)
    leaf = placement.resolve(state.tree, event.queue)
    if leaf is None:
        raise placement.unknown_queue(state.tree, event.queue)
    if leaf is job.leaf:
        return
    reshaping.refresh(state)
    _check_move(state, job, leaf, event.by)
    for ask in job.asks:
        demand.withdraw(state, ask)  # waiting asks are indexed by their spans, which may now change
    grace.take_maximum(job, leaf)
    _transfer(state, job, leaf)
    job.expires = admission.expiry(job, leaf)
    admission.watch_lifetime(state, job)
    reshaping.refresh(state)
    # It holds no room that its new queue couldn't give it.
    if any(each.limit and each.limit.excess_at_once(each.used) for ask in job.asks for each in ask.ceilings):
        holds.release_job(state, job)
    feasibility.assess(state, job)


def _transfer(state: State, job: Job, leaf: Queue) -> None:
    old_leaf, old_tallies, running = job.leaf, job.tallies, job.active and job.started is not None
    membership.leave(state, job)
    membership.join(state, job, leaf)
    membership.note_move(state, job, old_leaf.path)
    if running:
        activation.take_slots(job)
    activation.fill_slots(state, old_tallies)
    state.tree.prune(old_leaf)
    job.assessed = False


def check_reload(state: State, policy: Policy) -> None:
    """A queue with jobs can't change from a leaf into a parent, or back."""

    def visit(queue: Queue, spec: QueueSpec) -> None:
        is_leaf = not (spec.children or spec.parent or queue.parent is None)
        if queue.tally.jobs and queue.is_leaf != is_leaf:
            detail = "leaf" if queue.is_leaf else "parent"
            raise Refused(Reason(Code.QUEUE_IN_USE, queue=queue.path, count=queue.tally.jobs, detail=detail))
        for child in spec.children:
            if child.name in queue.children:
                visit(queue.children[child.name], child)

    visit(state.tree.root, policy.root)


def reload(state: State, event: Reload) -> None:
    """Every job leaves its queue and joins it again, so that nothing derived from the old config is left."""
    check_reload(state, event.policy)
    jobs = list(state.jobs.values())
    running = [job for job in jobs if job.active and job.started is not None]
    for job in jobs:
        membership.leave(state, job)
    state.policy, state.reshaped = event.policy, True
    state.tree.configure(state.tree.root, event.policy.root)
    for job in jobs:
        membership.join(state, job, job.leaf)
    for job in running:
        activation.take_slots(job)
    for queue in list(state.tree.by_path.values()):
        if not any(each.removed for each in queue.lineage()):
            queue.orphaned_at = None
        elif queue.orphaned_at is None:
            queue.orphaned_at = state.now
        state.tree.prune(queue)
    for job in jobs:
        if job.home and (leaf := recovery.leaf_for(state, job)) is not job.leaf:
            _transfer(state, job, leaf)
    reshaping.refresh(state)


def _job_for(state: State, job_id: str, user: User, even_if_ending: bool = False) -> Job:
    job = state.jobs.get(job_id)
    if job is None:
        raise Refused(Reason(Code.UNKNOWN_JOB, names=(job_id,)))
    if not may_manage(state, user, job.user.name, job.queue):
        raise Refused(Reason(Code.DENIED, queue=job.queue, who=user.name, names=(job_id,)))
    if job.ending and not even_if_ending:
        raise Refused(Reason(Code.JOB_ENDING, names=(job_id,)))
    return job


def _check_rules(state: State, job: Job, leaf: Queue, by: User) -> None:
    """A move goes only where a submission could have gone."""
    destination = placement.place(state.tree, state.policy.placement, replace(job.spec, queue=leaf.path), by)
    if destination.path != leaf.path:
        raise Refused(Reason(Code.DENIED, queue=leaf.path, who=by.name, detail=destination.path))


def _check_move(state: State, job: Job, leaf: Queue, by: User) -> None:
    placement.check_leaf(state.tree, leaf.path, by)
    labels = [ask.kind.label for ask in job.asks]
    if not leaf.is_admin(by):
        _check_rules(state, job, leaf, by)
    spec = replace(job.spec, gang=None) if job.gang_dissolved else job.spec
    admission.check(state, leaf, spec, job.user, labels, counted=job.tallies)
    admission.check_priority(leaf, job.priority)
    if not (job.active and job.started is not None):
        return
    tallies = [tally for tally in membership.tallies_of(leaf, job.user) if tally not in job.tallies]
    if full := next((tally for tally in tallies if tally.full), None):
        raise Refused(full.reason(Code.MAX_RUNNING_JOBS, full.running_jobs, full.cap.max_running_jobs))
    arriving = Counter[Share | Tally](dict.fromkeys(tallies, job.account.running))
    for ask in job.asks:
        for share in state.tree.share(leaf, ask.kind.label).path():
            arriving[share] += 0 if share in ask.shares else ask.running
    for account, size in arriving.items():
        if account.limit and Limit.excess(account.limit, account.running, size):
            raise Refused(replace(limits.shortage(account, account.running, size), code=Code.NO_HEADROOM))
        if isinstance(account, Share) and account.queue is leaf and size and (rule := leaf.settings.user_limit):
            _check_factor(ledger.tenant_in(state, account, job.user.name), rule, size, job.live)


def _check_factor(tenant: Tenant, rule: UserLimit, size: Vector, tasks: int) -> None:
    """The part that `minimum_percent` gives a user changes as others come and go, so only the factor can refuse."""
    first_task = tasks == 1 and not tenant.running
    if not first_task and (limit := user_limit.exceeded(tenant, rule, size - tenant.reserved)) is not None:
        raise Refused(replace(limits.shortage(tenant, tenant.running, size, Limit(limit)), code=Code.NO_HEADROOM))
