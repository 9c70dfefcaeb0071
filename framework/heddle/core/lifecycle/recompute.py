"""When nodes or queues change, everything that was derived from them is worked out again."""

import math
from collections import Counter

from heddle.core.accounting import ledger, locality, ordering, user_limit
from heddle.core.lifecycle import feasibility, membership
from heddle.core.model import capacity
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.jobs import Ask
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.policy import Percent
from heddle.core.values.resources import Vector


def is_due(state: State) -> bool:
    return state.changes.topology or state.changes.availability or state.tree.stale


def refresh(state: State) -> None:
    """Divides the cluster among the queues again, and reassesses the jobs that this may concern."""
    if not is_due(state):
        return
    changes, cluster = state.changes, state.cluster
    topology, dimensions = changes.topology, changes.dimensions
    if topology or changes.availability:
        state.vacancies.clear()
    changes.topology = changes.dimensions = changes.availability = False
    if dimensions:
        membership.rejoin(state, list(state.jobs.values()))
    if topology:
        cluster.reindex(state.policy.labels, state.dimensions)
        bound = state.policy.reservations.max_nodes
        state.holds.bound = math.ceil(len(cluster.present) * bound.value / 100) if isinstance(bound, Percent) else bound
    _divide(state)
    in_doubt = [node for node in cluster.present if not node.usable or node.maintenance]
    were_unusable, cluster.unusable = cluster.unusable, {node for node in in_doubt if not node.usable}
    cluster.clear = cluster.sets.all ^ cluster.sets.of(in_doubt)
    # Guarantees, and other frameworks' use, decide only whether a gang can start.
    everyone = topology or state.tree.limits_changed or cluster.unusable != were_unusable
    state.tree.limits_changed = False
    jobs = [job for job in state.jobs.values() if everyone or job.gang_tries or not job.assessed]
    for job in sorted(jobs, key=lambda job: -job.record.priority):  # as they are due for a slot
        for ask in job.asks:
            ledger.find_limits(ask)
            ordering.reposition(ask)
            if topology:
                locate(state, ask)
        feasibility.assess(state, job)
    holds.reconsider_all(state)
    changes.recomputed(len(cluster.present) + len(jobs))
    changes.limit_eased(state.tree.root.partitions[""])


def refresh_shares(state: State) -> None:
    """Divides the cluster now if other frameworks' use has changed, so that no victim dies by an old guarantee."""
    if (timer := state.cluster.timer) and timer.pending:
        state.timers.cancel(timer)
        state.changes.availability_changed()
        refresh(state)


def locate(state: State, ask: Ask) -> None:
    """Works out which nodes the ask's preferences and spread limits refer to."""
    if ask.backlog.prefers:
        ask.backlog.locate(state.cluster, state.policy.locality, ask.task_class)
        locality.reopen(state, ask)
    if ask.spec.max_per_host or ask.spec.max_per_rack:
        ask.spread = Counter()
        held = [node for hold in ask.holds if hold.charged and not ask.task_class.gang for node in hold.nodes]
        for node in [each.node for each in ask.attempts] + held:
            ledger.count_spread(ask, node, 1)


def _divide(state: State) -> None:
    tree, policy, cluster = state.tree, state.policy, state.cluster
    totals, quota = cluster.totals, cluster.quota or {}
    cluster.count_resources()
    whole = state.dimensions.unpack(totals.total())
    cluster.rationed = any(amount < whole.get(name, 0) for name, amount in quota.items())
    for label in sorted({*tree.root.partitions, *policy.labels.exclusive, *policy.labels.shared}):
        # With no nodes of their own, unlabelled tasks have their parts of those that they can borrow.
        labels = [label] if label or totals[""] else policy.labels.shared
        total = _divisible(state, sum(totals[each] for each in labels))
        usable = dict.fromkeys(total, 0) | _divisible(state, sum(cluster.usable[each] for each in labels))
        if configured := None if label else policy.total:
            total = usable = dict(configured)
        total, usable = capacity.within(total, quota), capacity.within(usable, quota)
        tree.divide(label, total, usable, quota, exact=not configured, shared=label in policy.labels.shared)
    tree.stale = False
    for queue in tree.by_path.values():
        for partition in queue.partitions.values():
            _renew(state, partition)


def _divisible(state: State, total: Vector) -> dict[str, int]:
    """Returns the resources that queues have shares of. Ports are not among them."""
    return {name: amount for name, amount in state.dimensions.unpack(total).items() if name != "ports"}


def _renew(state: State, partition: QueuePartition) -> None:
    ordering.unblock_queue(partition)
    ledger.limit_borrowing(state, partition)
    if not partition.users:
        return
    ordering.rerank(partition)
    state.changes.usage_changed(partition)
    for user in partition.users.values():
        if partition.queue.settings.user_limit:
            user_limit.weigh(user)
        user_limit.wake(state, user)
        ordering.rerank(user)
