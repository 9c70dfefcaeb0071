"""Every charge and release takes this one path: through the ask, its job, its user and each queue up to root."""

from dataclasses import replace

from heddle.core.accounting import ordering as line
from heddle.core.accounting import user_limit
from heddle.core.model.accounts import Share, Tally, Tenant
from heddle.core.model.jobs import Ask, Attempt, places_of
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.commands import Usage
from heddle.core.values.policy import Order
from heddle.core.values.resources import LANE, SLIVER, UNIT, Vector, unpack

# Of its CPU, a task that may be suspended leaves this part unclaimed, for others to launch on.
UNCLAIMED_PART = 50


def charge(
    state: State, ask: Ask, running: Vector = 0, reserved: Vector = 0, leaving: Vector = 0, suspended: Vector = 0
) -> None:
    """Negative amounts release."""
    change = running + reserved
    for account in ask.accounts:
        account.used += change
    leaf = ask.shares[0]
    if reserved or leaving or suspended:
        for account in ask.accounts:
            account.reserved += reserved
            account.leaving += leaving
            account.suspended += suspended
        if ask.reserved:
            leaf.holding[ask] = None
        else:
            leaf.holding.pop(ask, None)

    settings = leaf.queue.settings
    state.stirred[leaf] = None
    if not leaf.used and running < 0:
        for share in ask.shares:
            share.emptied = next(state.ordinals)
    if change:
        line.rerank(leaf)
    if settings.order is Order.FAIR and change:
        for each in ask.job.asks:
            line.reconsider(each)
    if settings.user_limit:
        user_limit.weigh(ask.tenant)
        if user_limit.wake_those_due(leaf):
            state.supply.outdated = state.unsettled = True
    if change < 0 or suspended < 0:
        state.unsettled = True
        ease(state, ask)


def ease(state: State, ask: Ask) -> None:
    """Lift every bar on the ask's accounts. Those that still hold are put back when they are next met."""
    if ask.tenant.barred or ask.tenant.thresholds or ask.tenant.barred_for:
        user_limit.wake(ask.tenant)
        state.supply.outdated = state.unsettled = True
    for account in ask.ceilings:
        if isinstance(account, Tally):
            account.barred_for = None
            while account.barred_tenants:
                user_limit.wake(account.barred_tenants.popitem()[0])
                state.supply.outdated = state.unsettled = True
        elif account.barred:
            line.unbar_share(account)
            state.supply.outdated = state.unsettled = True


def occupy(attempt: Attempt, node: Node, sign: int) -> None:
    """Add the attempt to the node's books or, with a sign of -1, take it off them."""
    ask = attempt.ask
    node.used += sign * attempt.charge
    if overlap := attempt.unclaimed_cpus - (ask.size - attempt.charge):
        node.overlap += sign * overlap
    if sign > 0:
        node.attempts[attempt] = None
    else:
        del node.attempts[attempt]
    if ask.spread is not None:
        count_spread(ask, node, sign)


def count_spread(ask: Ask, node: Node, sign: int) -> None:
    if ask.spread is not None:
        for place in places_of(node):
            ask.spread[place] += sign


def open_since(attempt: Attempt) -> float:
    """What it used before then has been billed."""
    return attempt.launched if attempt.charged_since is None else attempt.charged_since


def stretch(attempt: Attempt, until: float) -> Usage:
    job, ask = attempt.ask.job, attempt.ask
    resources = ask.spec.resources if attempt.charge == ask.size else unpack(attempt.charge)
    return Usage(job.id, job.user.name, job.queue, resources, open_since(attempt), until)


def close_stretch(state: State, attempt: Attempt, queue: str) -> None:
    """Bill that queue up to now, because the attempt's queue or its charge changes."""
    state.decision.usage.append(replace(stretch(attempt, state.now), queue=queue))
    attempt.charged_since = state.now
    state.decision.attempts[attempt.id] = attempt


def tenant_in(state: State, leaf: Share, user: str) -> Tenant:
    """One that is new is not yet among the leaf's."""
    if tenant := leaf.tenants.get(user):
        return tenant
    rule = leaf.queue.settings.user_limit
    weight = rule.weights.get(user, 1) if rule else 1
    return Tenant(leaf, user, next(state.ordinals), max(1, round(weight * UNIT)))


def attach(state: State, ask: Ask) -> None:
    """Link the ask to the accounts of its job's queue, and bring along what it is charged."""
    job = ask.job
    settings = job.leaf.settings
    leaf = state.tree.share(job.leaf, ask.kind.label)
    tenant = leaf.tenants[job.user.name] = tenant_in(state, leaf, job.user.name)
    tenant.asks += 1
    leaf.members[ask] = None
    ask.tenant, ask.shares = tenant, leaf.path()
    ask.accounts = [tenant, *ask.shares, *(tally for tally in job.tallies if tally.limit)]
    find_ceilings(ask)
    cpus = ask.size & LANE
    suspendable = settings.suspend and not ask.kind.gang and cpus >= 2 * SLIVER
    ask.sliver = max(SLIVER, cpus // UNCLAIMED_PART) if suspendable else 0
    if ask.used:
        charge(state, ask, ask.running, ask.reserved, ask.leaving, ask.suspended)
    ask.accounts += ask, job.account


def detach(state: State, ask: Ask) -> None:
    """The reverse. The ask must be out of line."""
    del ask.accounts[-2:]
    if ask.used:
        charge(state, ask, -ask.running, -ask.reserved, -ask.leaving, -ask.suspended)
    tenant = ask.tenant
    del tenant.share.members[ask]
    tenant.share.holding.pop(ask, None)
    tenant.asks -= 1
    if not tenant.asks:
        ease(state, ask)
        del tenant.share.tenants[tenant.user]
    ask.accounts = []


def find_ceilings(ask: Ask) -> None:
    ask.ceilings = [tally for tally in ask.job.tallies if tally.limit]
    ask.ceilings += [share for share in ask.shares if share.limit]
