"""YARN's limit on each user of a leaf.

A user's load is their dominant share of the leaf's guarantee, over their weight. It may not pass the `factor`.
Below that, `minimum_percent` divides the leaf among its active users, and the limit grows as the leaf borrows.
A user who is no further ahead than the active users' average may always go on, so that no room lies idle for it.
"""

import math
from bisect import bisect_left, insort

from heddle.core.accounting import ordering as line
from heddle.core.model.accounts import Share, Tenant
from heddle.core.values.policy import UserLimit
from heddle.core.values.resources import UNIT, Amounts, Vector

WHOLE = 10**12  # a load of one guarantee
ROUNDING = 1e-9


def refuses(tenant: Tenant, rule: UserLimit, size: Vector, single: bool) -> bool:
    if single and not tenant.used:
        return False
    after = load_with(tenant, size)
    if after > ceiling(tenant.share, rule) + ROUNDING:
        return True
    if rule.minimum_percent >= 100:
        return False
    return after > floor(tenant.share, rule) + ROUNDING and load_with(tenant, 0) > _average(tenant.share) + ROUNDING


def load_with(tenant: Tenant, size: Vector) -> float:
    share = tenant.share
    scale = share.load_of if share.stature else share.part_of_cluster
    return scale(tenant.used + size) * UNIT / tenant.weight


def ceiling(leaf: Share, rule: UserLimit) -> float:
    return rule.factor if rule.factor is not None and leaf.stature else math.inf


def exceeded(tenant: Tenant, rule: UserLimit, size: Vector) -> Amounts | None:
    """What the factor allows, if `size` more would pass it."""
    load = ceiling(tenant.share, rule)
    return amounts_at(tenant, load) if load_with(tenant, size) > load + ROUNDING else None


def floor(leaf: Share, rule: UserLimit) -> float:
    """The load that each user may reach, whatever the others do."""
    crowd = leaf.crowd
    equal_part = UNIT / crowd.active_weight if crowd.active_weight else 1.0
    return max(rule.minimum_percent / 100 * max(1.0, crowd.load / WHOLE), equal_part)


def fair_load(leaf: Share, rule: UserLimit) -> float:
    """What preemption aims for. Unlike `floor`, it also counts the users who have nothing waiting."""
    weights = sum(tenant.weight for tenant in leaf.tenants.values() if tenant.wanting or tenant.used)
    at_least = rule.minimum_percent / 100 * max(1.0, leaf.load_of(leaf.used - leaf.leaving))
    return min(ceiling(leaf, rule), max(at_least, UNIT / weights))


def amounts(tenant: Tenant, rule: UserLimit) -> Amounts:
    """The user's limit as it stands."""
    leaf = tenant.share
    shared = max(floor(leaf, rule), _average(leaf)) if rule.minimum_percent < 100 else math.inf
    load = min(shared, ceiling(leaf, rule))
    return amounts_at(tenant, load) if load < math.inf else {}


def amounts_at(tenant: Tenant, load: float) -> Amounts:
    leaf = tenant.share
    whole = leaf.guarantee if leaf.stature else leaf.path()[-1].maximum
    return {name: round(amount * load * tenant.weight / UNIT) for name, amount in whole.items() if amount}


def weigh(tenant: Tenant) -> None:
    """Bring the leaf's sums up to date with the user's usage."""
    crowd = tenant.share.crowd
    load = round(load_with(tenant, 0) * tenant.weight / UNIT * WHOLE)
    crowd.load += load - tenant.load
    if tenant.wanting:
        crowd.active_load += load - tenant.load
    tenant.load = load


def count_as_active(tenant: Tenant, sign: int) -> None:
    tenant.share.crowd.active_weight += sign * tenant.weight
    tenant.share.crowd.active_load += sign * tenant.load


def wait(tenant: Tenant, rule: UserLimit, size: Vector) -> None:
    """Note what the limit must grow to for this size. Past the factor, only the user's own tasks ending can help."""
    after, crowd = load_with(tenant, size), tenant.share.crowd
    if after > ceiling(tenant.share, rule) + ROUNDING or (tenant.thresholds and tenant.thresholds[0][0] <= after):
        return
    _stop_waiting(tenant)
    tenant.thresholds = (after, tenant.ordinal, tenant), (load_with(tenant, 0), tenant.ordinal, tenant)
    insort(crowd.by_floor, tenant.thresholds[0])
    insort(crowd.by_average, tenant.thresholds[1])


def wake(tenant: Tenant) -> None:
    _stop_waiting(tenant)
    line.unbar_tenant(tenant)


def wake_those_due(leaf: Share) -> bool:
    """Let the users go on whom the limit has grown past. Returns whether there were any."""
    crowd, rule = leaf.crowd, leaf.queue.settings.user_limit
    if not crowd.by_floor or rule is None:
        return False
    waiting = len(crowd.by_floor)
    for thresholds, reached in ((crowd.by_floor, floor(leaf, rule)), (crowd.by_average, _average(leaf))):
        while thresholds and thresholds[0][0] <= reached + ROUNDING / 2:
            wake(thresholds[0][2])
    return len(crowd.by_floor) < waiting


def _average(leaf: Share) -> float:
    crowd = leaf.crowd
    return crowd.active_load / WHOLE * UNIT / crowd.active_weight if crowd.active_weight else math.inf


def _stop_waiting(tenant: Tenant) -> None:
    if tenant.thresholds:
        crowd = tenant.share.crowd
        for thresholds, place in zip((crowd.by_floor, crowd.by_average), tenant.thresholds, strict=True):
            del thresholds[bisect_left(thresholds, place)]
        tenant.thresholds = None
