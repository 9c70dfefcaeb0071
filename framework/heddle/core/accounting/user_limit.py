"""YARN's limit on each user of a leaf.

A user's load is their dominant share of the leaf's guarantee, over their weight. It may not pass the `factor`.
Below that, `minimum_percent` divides the leaf among its active users, and the limit grows as the leaf borrows.
A user who is no further ahead than the active users' average may always go on, so that nothing lies idle for it.
"""

import math
from bisect import bisect_left, insort

from heddle.core.accounting import ordering
from heddle.core.model.accounts import OWNER, LeafUser, QueuePartition
from heddle.core.model.state import State
from heddle.core.values.policy import UserLimit
from heddle.core.values.resources import UNIT, Amounts, Vector

WHOLE = 10**12  # a load of one guarantee
ROUNDING = 1e-9


def refuses(user: LeafUser, rule: UserLimit, used: Vector, size: Vector, single: bool, factor_only: bool) -> bool:
    """Returns whether `size` on top of `used` would pass the limit. A user's first single task never does."""
    if single and not used:
        return False
    after, leaf = load_of(user, used + size), user.leaf
    if after > ceiling(leaf, rule) + ROUNDING:
        return True
    if factor_only or rule.minimum_percent >= 100:
        return False
    return after > floor(leaf, rule) + ROUNDING and load_of(user, used) > _average(leaf) + ROUNDING


def load_of(user: LeafUser, used: Vector) -> float:
    leaf = user.leaf
    return (leaf.of_guarantee if leaf.absolute_capacity else leaf.of_cluster).of(used) * UNIT / user.weight


def ceiling(leaf: QueuePartition, rule: UserLimit) -> float:
    return rule.factor if rule.factor is not None and leaf.absolute_capacity else math.inf


def exceeded(user: LeafUser, rule: UserLimit, used: Vector) -> Amounts | None:
    """Returns what the factor allows the user, if `used` is more than that."""
    load = ceiling(user.leaf, rule)
    return _amounts_at(user, load) if load_of(user, used) > load + ROUNDING else None


def floor(leaf: QueuePartition, rule: UserLimit) -> float:
    """Returns the load that each user may reach, whatever the others do."""
    active = leaf.active_users
    equal_part = UNIT / active.weight if active.weight else 1.0
    return max(rule.minimum_percent / 100 * max(1.0, active.total_load / WHOLE), equal_part)


def fair_load(leaf: QueuePartition, rule: UserLimit) -> float:
    """Returns the load that preemption aims for. Unlike `floor`, it also counts users who have nothing waiting."""
    weights = sum(user.weight for user in leaf.users.values() if user.wanting or user.used)
    at_least = rule.minimum_percent / 100 * max(1.0, leaf.of_guarantee.of(leaf.used - leaf.leaving))
    return min(ceiling(leaf, rule), max(at_least, UNIT / weights))


def amounts(user: LeafUser, rule: UserLimit) -> Amounts:
    """Returns the user's limit as it stands."""
    leaf = user.leaf
    shared = max(floor(leaf, rule), _average(leaf)) if rule.minimum_percent < 100 else math.inf
    load = min(shared, ceiling(leaf, rule))
    return _amounts_at(user, load) if load < math.inf else {}


def weigh(user: LeafUser) -> None:
    """Brings the leaf's sums up to date with the user's usage."""
    active = user.leaf.active_users
    load = round(load_of(user, user.used) * user.weight / UNIT * WHOLE)
    active.total_load += load - user.load
    if user.wanting:
        active.load += load - user.load
    user.load = load


def count_as_active(user: LeafUser, sign: int) -> None:
    user.leaf.active_users.weight += sign * user.weight
    user.leaf.active_users.load += sign * user.load


def wait(user: LeafUser, rule: UserLimit, size: Vector) -> None:
    """Notes what the limit must grow to for this size. Past the factor, only the user's own tasks ending can help."""
    after, active = load_of(user, user.used + size), user.leaf.active_users
    if after > ceiling(user.leaf, rule) + ROUNDING or (user.thresholds and user.thresholds[0][0] <= after):
        return
    _stop_waiting(user)
    user.thresholds = (after, user.ordinal, user), (load_of(user, user.used), user.ordinal, user)
    insort(active.by_floor, user.thresholds[0])
    insort(active.by_average, user.thresholds[1])


def wake(state: State, user: LeafUser) -> None:
    """Puts the user's blocked asks back in line."""
    _stop_waiting(user)
    ordering.unblock_user(user)
    state.changes.limit_eased(user.leaf)


def wake_those_due(state: State, leaf: QueuePartition) -> None:
    """Wakes the users whom the limit has grown past."""
    active, rule = leaf.active_users, leaf.queue.settings.user_limit
    if active.by_floor and rule:
        for thresholds, reached in ((active.by_floor, floor(leaf, rule)), (active.by_average, _average(leaf))):
            while thresholds and thresholds[0][0] <= reached + ROUNDING / 2:
                wake(state, thresholds[0][OWNER])


def _amounts_at(user: LeafUser, load: float) -> Amounts:
    leaf = user.leaf
    whole = leaf.guarantee.amounts if leaf.absolute_capacity else leaf.lineage()[-1].maximum
    return {name: round(amount * load * user.weight / UNIT) for name, amount in whole.items() if amount}


def _average(leaf: QueuePartition) -> float:
    active = leaf.active_users
    return active.load / WHOLE * UNIT / active.weight if active.weight else math.inf


def _stop_waiting(user: LeafUser) -> None:
    if user.thresholds:
        active = user.leaf.active_users
        for thresholds, place in zip((active.by_floor, active.by_average), user.thresholds, strict=True):
            del thresholds[bisect_left(thresholds, place)]
        user.thresholds = None
