"""Every charge and release takes this one path: through the ask, its job, its user and each queue up to root."""

from collections import Counter
from dataclasses import replace

from heddle.core.accounting import ordering, user_limit
from heddle.core.model.accounts import Account, LeafUser, QueuePartition, SubtreeUsage
from heddle.core.model.holds import HoldKind
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.commands import Usage
from heddle.core.values.policy import Order
from heddle.core.values.reasons import Code
from heddle.core.values.records import AttemptRecord
from heddle.core.values.resources import CPUS, LEAST_CPUS, UNIT, Guarantee, Vector

# A task that may be suspended leaves one part in so many of its CPU unclaimed, for others to launch on.
HELD_BACK_PART = 50


def charge(state: State, ask: Ask, running: Vector, reserved: Vector = 0, urgent: Vector = 0) -> None:
    """Adds to the ask's accounts, and moves them to their new places in line. Negative amounts release."""
    change, user, leaf = running + reserved, ask.user, ask.leaf
    for account in ask.accounts:
        account.used += change
    if reserved:
        for account in ask.accounts:
            account.reserved += reserved
            account.urgent += urgent
    elif running < 0 and user.used == user.reserved:
        for line in (user, *ask.path):
            if line.used != line.reserved:
                break
            line.emptied = state.next_ordinal()
    state.changes.usage_changed(leaf)
    if user.above and user.members > 1:
        for each in ask.job.asks:
            ordering.reposition(each)
    ordering.rerank(user if user.above else leaf)
    if ask.limited:
        leaf.overtaking = None
        if leaf.queue.settings.user_limit:
            user_limit.weigh(user)
            user_limit.wake_those_due(state, leaf)
        if change < 0:
            unblock(state, ask)


def count_attempt(state: State, attempt: Attempt, sign: int) -> None:
    """Adds the attempt to the books of its node and its accounts or, with a sign of -1, takes it off them."""
    ask = attempt.ask
    occupy(attempt, attempt.node, sign)
    if ask.maximums or attempt.uncounted or attempt.charge != ask.size:
        _count_condition(attempt, sign)
        for partition in ask.maximums:
            if partition.claims:
                state.changes.headroom_changed(partition)
    charge(state, ask, sign * attempt.charge)


def change_attempt(state: State, attempt: Attempt, cpus: int = 0, **changes: object) -> None:
    """Changes what the books depend on: the attempt's CPU, fields of its record, or its node's being usable."""
    ask, node = attempt.ask, attempt.node
    _count_condition(attempt, -1)
    for name, value in changes.items():
        setattr(attempt.edit(), name, value)
    attempt.charge += cpus
    attempt.uncounted = attempt.record.stopping is not None or not node.usable
    node.used += cpus
    node.oversubscribed += cpus
    _count_condition(attempt, 1)
    charge(state, ask, cpus)
    if ask.caps:
        unblock(state, ask)


def replace_record(attempt: Attempt, record: AttemptRecord) -> None:
    """Makes the attempt another task's, in the same room. Holds may count on it differently, since it is newer."""
    _count_condition(attempt, -1)
    attempt.record = record
    _count_condition(attempt, 1)


def occupy(attempt: Attempt, node: Node, sign: int) -> None:
    ask, size = attempt.ask, attempt.charge
    if attempt.record.unclaimed_cpus or size != ask.size:
        node.oversubscribed += sign * (attempt.record.unclaimed_cpus - (ask.size - size))
    if sign > 0:
        node.used += size
        node.attempts[attempt] = None
    else:
        node.used -= size
        del node.attempts[attempt]
    if ask.spread is not None:
        count_spread(ask, node, sign)


def count_spread(ask: Ask, node: Node, sign: int) -> None:
    if ask.spread is not None:
        for place in node.places():
            ask.spread[place] += sign


def unblock(state: State, ask: Ask) -> None:
    """Puts back in line whatever the limits of the ask's accounts took out. A limit that still holds is met again."""
    user = ask.user
    if user.blocked_buckets or user.thresholds or user.headroom_holder:
        user_limit.wake(state, user)
    for cap in ask.caps:
        unblock_users(state, cap)
    for partition in ask.maximums:
        if partition.blocked or partition.claims:
            ordering.unblock_queue(partition)
            state.changes.limit_eased(ask.leaf)
    if ask.limited and state.holds.backfill_limited:
        state.holds.backfill_limited = False
        state.changes.limit_eased(ask.leaf)


def unblock_users(state: State, account: Account) -> None:
    users, account.blocked_users, account.headroom_holder = account.blocked_users, None, None
    for user in users or ():
        user_limit.wake(state, user)


def open_since(attempt: Attempt) -> float:
    """Returns the time up to which the attempt's usage has been billed."""
    record = attempt.record
    return record.launched if record.charged_since is None else record.charged_since


def interval(state: State, attempt: Attempt, until: float) -> Usage:
    """Returns the attempt's usage that has yet to be billed."""
    ask, job = attempt.ask, attempt.ask.job.record
    resources = ask.spec.resources if attempt.charge == ask.size else state.dimensions.unpack(attempt.charge)
    return Usage(job.id, job.user.name, job.queue, resources, open_since(attempt), until)


def close_interval(state: State, attempt: Attempt, queue: str) -> None:
    """Bills the queue for the attempt up to now, because the attempt's queue or its charge is about to change."""
    state.journal.decision.usage.append(replace(interval(state, attempt, state.now), queue=queue))
    attempt.edit().charged_since = state.now


def user_in(state: State, leaf: QueuePartition, name: str) -> LeafUser:
    """Returns the user's account in the leaf. A new one is not yet among the leaf's."""
    if user := leaf.users.get(name):
        return user
    settings, ordinal = leaf.queue.settings, state.next_ordinal()
    weight = max(1, round((settings.user_limit.weights.get(name, 1) if settings.user_limit else 1) * UNIT))
    above = leaf if settings.order is Order.FAIR else None
    return LeafUser(leaf=leaf, name=name, weight=weight, ordinal=ordinal, emptied=ordinal, above=above)


def attach(state: State, ask: Ask) -> None:
    """Links the ask to the accounts of its job's queue, and brings along what it is charged."""
    job, name = ask.job, ask.job.record.user.name
    leaf = ask.leaf = state.tree.partition(job.queue, ask.task_class.label)
    user = ask.user = leaf.users[name] = user_in(state, leaf, name)
    user.members += 1
    leaf.members[ask] = None
    ask.path, ask.caps = leaf.lineage(), [usage for usage in job.usages if usage.limit]
    ask.root = ask.path[-1]
    if not (ask.task_class.needs.restartable and job.queue.settings.preemptable):
        ask.caps += unpreemptable_in(state, leaf)
    find_limits(ask)
    cpus = ask.size & CPUS
    suspendable = job.queue.settings.suspend and not ask.task_class.gang and cpus >= 2 * LEAST_CPUS
    ask.held_back_cpus = max(LEAST_CPUS, cpus // HELD_BACK_PART) if suspendable else 0
    _transfer(state, ask, 1)
    ask.accounts = list(dict.fromkeys((ask, job.account, user, *ask.path, *ask.caps)))


def detach(state: State, ask: Ask) -> None:
    """Undoes `attach`. The ask must be out of line."""
    _transfer(state, ask, -1)
    del ask.leaf.members[ask]
    ask.user.members -= 1
    if not ask.user.members:
        unblock(state, ask)
        ask.leaf.active_users.total_load -= ask.leaf.users.pop(ask.user.name).load
    ask.accounts, ask.maximums = [], []


def find_limits(ask: Ask) -> None:
    ask.maximums = [partition for partition in ask.path if partition.limit]
    ask.limited = bool(ask.maximums or ask.caps or ask.leaf.queue.settings.user_limit)


def unpreemptable_in(state: State, partition: QueuePartition) -> list[SubtreeUsage]:
    """Returns the accounts of the queue's tasks that can't be preempted.

    Users can make dynamic queues at will, so those of one parent also share an account, which is the parent's.
    """
    queue = partition.queue
    name = queue.path if queue.is_leaf else f"{queue.path}.*"
    if partition.unpreemptable is None or partition.unpreemptable.queue != name:
        partition.unpreemptable = SubtreeUsage(name, Code.CANNOT_BORROW)
    limit_borrowing(state, partition)
    parent = partition.parent if queue.dynamic and queue.settings.preemptable else None
    return [partition.unpreemptable, *(unpreemptable_in(state, parent) if parent else ())]


def limit_borrowing(state: State, partition: QueuePartition) -> None:
    """Holds tasks that can't be preempted to their queues' guarantees, unless the operator lets them keep more."""
    if not (account := partition.unpreemptable):
        return
    queues = [partition] if partition.queue.is_leaf else [each for each in partition.children() if each.queue.dynamic]
    queues = [each for each in queues if each.contested and each.queue.settings.preemptable]
    amounts = Counter[str]()
    for each in queues:
        amounts.update(each.guarantee.amounts)
    if any(each.queue.settings.suspend for each in queues) and "mem" in amounts and state.cluster.all_lend_cpu():
        del amounts["cpus"]  # their CPU can be taken back
    applies = queues and state.policy.preemption.takes_victims
    account.limit = Guarantee(state.dimensions, dict(amounts)) if applies else None


def _transfer(state: State, ask: Ask, sign: int) -> None:
    if ask.used:
        for account in (ask.user, *ask.path, *ask.caps):
            for name in ("used", "reserved", "urgent", "leaving", "uncounted", "suspended"):
                setattr(account, name, getattr(account, name) + sign * getattr(ask, name))
        for hold in (hold for partition in ask.maximums for hold in partition.claims):
            hold.freeing.clear()
            state.holds.stale[hold] = None
        charge(state, ask, 0)
        unblock(state, ask)


def _count_condition(attempt: Attempt, sign: int) -> None:
    """Counts the attempt as leaving, out of service or suspended, and as an obstacle to the holds under a limit."""
    ask, charge = attempt.ask, sign * attempt.charge
    if attempt.uncounted or attempt.charge != ask.size:
        for account in ask.accounts:
            account.leaving += charge if attempt.record.stopping else 0
            account.uncounted += charge if attempt.uncounted else 0
            account.suspended += sign * ask.size - charge
    for partition in ask.maximums:
        for hold in partition.claims:
            if partition in hold.freeing and hold.outlasts(attempt, attempt.planned_end, hold.kind is HoldKind.STANDBY):
                hold.freeing[partition] += sign * ask.size
