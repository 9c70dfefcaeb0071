"""When nodes or queues change, everything that was derived from them is worked out again."""

import math
from collections import Counter
from collections.abc import Iterable

from heddle.core.accounting import ledger, user_limit
from heddle.core.accounting import locality as delays
from heddle.core.accounting import ordering as line
from heddle.core.lifecycle import feasibility
from heddle.core.model import capacity as shares
from heddle.core.model.accounts import Share
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.policy import Percent


def refresh(state: State) -> None:
    if state.reshaped or state.tree.stale:
        _reshape(state)
    elif state.service_changed:
        for job in _by_priority(job for job in state.jobs.values() if job.gang_tries):
            feasibility.assess(state, job)
    state.service_changed = False


def _by_priority(jobs: Iterable[Job]) -> list[Job]:
    """The order in which they are due for a slot under max_running_jobs."""
    return sorted(jobs, key=lambda job: -job.priority)


def _reshape(state: State) -> None:
    reshaped, state.reshaped = state.reshaped, False
    if reshaped:
        state.cluster.reindex(state.policy.labels)
        bound = state.policy.reservations.max_nodes
        nodes = len(state.cluster.present)
        state.max_unbacked = math.ceil(nodes * bound.value / 100) if isinstance(bound, Percent) else bound
    _divide(state)
    state.supply.version += 1
    for label, gathering in list(state.gatherings.items()):
        if any(node.label != label for node in (*gathering.claims, *gathering.placeholders)):
            holds.disband(state, gathering)
    # A dynamic queue that comes or goes changes only guarantees, which only a gang's user limit depends on.
    everyone, state.tree.limits_changed = reshaped or state.tree.limits_changed, False
    for job in _by_priority(job for job in state.jobs.values() if everyone or job.gang_tries or not job.assessed):
        for ask in job.asks:
            ledger.find_ceilings(ask)
            line.reconsider(ask)
            if reshaped:
                locate(state, ask)
        feasibility.assess(state, job)
    state.supply.outdated = state.unsettled = True


def locate(state: State, ask: Ask) -> None:
    if ask.backlog.prefers:
        ask.backlog.locate(state.cluster, state.policy.locality, ask.kind.suits)
        delays.reopen(state, ask)
    for reservation in [each for each in ask.reservations if not ask.kind.suits(each.node)]:
        holds.drop(state, reservation)
    if ask.spec.max_per_host or ask.spec.max_per_rack:
        ask.spread = Counter()
        for node in [each.node for each in ask.attempts] + [each.node for each in ask.reservations]:
            ledger.count_spread(ask, node, 1)


def _divide(state: State) -> None:
    tree, policy, quota = state.tree, state.policy, state.cluster.quota or {}
    for label in sorted({*tree.root.shares, *policy.labels.exclusive, *policy.labels.shared}):
        configured = None if label else policy.total
        total = shares.within(configured or state.cluster.totals.get(label, {}), quota)
        tree.divide(label, total, quota, exact=not configured)
    tree.stale = False
    for queue in tree.by_path.values():
        for share in queue.shares.values():
            _renew(state, share)


def _renew(state: State, share: Share) -> None:
    line.unbar_share(share)
    if not share.tenants:
        return
    line.rerank(share)
    state.stirred[share] = None
    for tenant in share.tenants.values():
        if share.queue.settings.user_limit:
            user_limit.weigh(tenant)
        user_limit.wake(tenant)
