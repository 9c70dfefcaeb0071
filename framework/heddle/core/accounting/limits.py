"""The limits on a user, a group and borrowing, and what any limit says when it refuses.

Queues' maximums and the role's quota must also allow for holds, so `plan.checks` applies those.
"""

from typing import NamedTuple, TypeAlias

from heddle.core.accounting import ordering, user_limit
from heddle.core.model.accounts import Account, LeafUser, QueuePartition, SubtreeUsage
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask
from heddle.core.model.state import State
from heddle.core.values import waits
from heddle.core.values.reasons import Code
from heddle.core.values.resources import Amounts, Guarantee, Limit, Vector, mask_of

Limited: TypeAlias = LeafUser | SubtreeUsage | QueuePartition


class OverLimit(NamedTuple):
    """The account's limit has no room for the ask, or keeps its room for another."""

    account: Limited
    kept_for: Ask | None = None
    hold: Hold | None = None  # the one that keeps it


def check_caps(ask: Ask, hold: Hold | None, had_turn: bool) -> OverLimit | None:
    """Returns the first limit on the ask's user, on their group or on borrowing that refuses one more step.

    An ask that has had its turn, and holds or preempts, is refused only for what runs or is about to.
    """
    user, rule, single = ask.user, ask.leaf.queue.settings.user_limit, ask.step == ask.size
    own, charged = ask.step if hold and hold.urgent else 0, hold is not None and hold.charged
    if rule and user_limit.refuses(user, rule, _usage(user, had_turn) - own, ask.step, single, factor_only=charged):
        return OverLimit(user)
    # What started after an urgent hold has allowed for it, and may be the one task that reaches past a cap.
    for cap in () if hold and hold.urgent and not hold.recheck else ask.caps:
        if limit := cap.limit:
            used = _usage(cap, had_turn) - own
            if limit.excess_of_task(used, ask.step) if single else limit.excess(used, ask.step):
                return OverLimit(cap)
    if had_turn:
        return None
    if (ahead := user.headroom_holder) and ordering.seniority(ahead) < ordering.seniority(ask):
        return OverLimit(user, ahead)
    for cap in ask.caps:
        if (ahead := cap.headroom_holder) and cap.limit and ordering.seniority(ahead) < ordering.seniority(ask):
            short = mask_of(cap.limit.excess(cap.used + cap.suspended, ahead.step))
            if short & ask.size:
                return OverLimit(cap, ahead)
    return None


def block(state: State, ask: Ask, blocker: OverLimit) -> None:
    """Keeps the ask, and those like it, from their turn until the limit eases."""
    account = blocker.account
    if isinstance(account, QueuePartition):
        account.blocked |= ask.task_class.bit
        return
    ordering.block_bucket(ask)
    if account is not ask.user:
        account.blocked_users = account.blocked_users or {}
        account.blocked_users[ask.user] = None
    elif (rule := ask.leaf.queue.settings.user_limit) and not blocker.kept_for:
        user_limit.wait(ask.user, rule, ask.step)
    # Smaller tasks may pass it for a while, but not for ever.
    if state.now - ask.history.ready_at >= state.policy.reservations.patience:
        account.headroom_holder = min(ask, account.headroom_holder or ask, key=ordering.seniority)


def owner_of(account: Limited) -> waits.Owner:
    if isinstance(account, LeafUser):
        return waits.Owner(account.leaf.queue.path, account.name)
    return account.owner if isinstance(account, SubtreeUsage) else waits.Owner(account.queue.path)


def _code_of(account: Limited) -> waits.LimitCode:
    if isinstance(account, SubtreeUsage):
        return account.code
    return Code.USER_LIMIT if isinstance(account, LeafUser) else Code.QUEUE_MAX


def explain(state: State, ask: Ask, blocker: OverLimit) -> waits.AtLimit:
    account, ahead = blocker.account, blocker.kept_for
    used = account.running if blocker.hold else account.used
    short = shortage(state, account, used + account.suspended, (ahead or ask).step)
    others = [hold.ask for hold in account.claims] if blocker.hold and isinstance(account, QueuePartition) else []
    jobs = dict.fromkeys(each.job.id for each in (ahead, *others) if each and (each is ahead or each is not ask))
    return waits.AtLimit(_code_of(account), None if ask.task_class.gang else ask.spec.name, short, tuple(jobs))


def shortage(state: State, account: Limited, used: Vector, size: Vector, limit: Limit | None = None) -> waits.Shortage:
    """Returns the limit, and what is left of it, for the resources that `size` is short of."""
    limit, needed = limit or limit_of(state, account), state.dimensions.unpack(size)
    left = _left_of(limit.amounts, state.dimensions.unpack(used))
    short = [name for name in left if needed.get(name, 0) > left[name]] or list(left)
    return waits.Shortage(
        owner_of(account),
        needed={name: needed.get(name, 0) for name in short},
        available={name: left[name] for name in short},
        limit={name: limit.amounts[name] for name in short},
    )


def limit_of(state: State, account: Account) -> Limit:
    if isinstance(account, LeafUser) and (rule := account.leaf.queue.settings.user_limit):
        return Limit(state.dimensions, user_limit.amounts(account, rule))
    return account.limit or Limit(state.dimensions, {})


def headroom(state: State, ask: Ask) -> Amounts:
    """Returns what the ask's user could still start in its queue."""
    unpack, root = state.dimensions.unpack, ask.root
    left = _left_of(root.maximum, unpack(root.used))
    for account in (ask.user, *ask.caps, *ask.maximums) if ask.limited else ():
        for name, amount in _left_of(limit_of(state, account).amounts, unpack(account.used)).items():
            if name in left:
                left[name] = min(left[name], amount)
    return left


def _left_of(limit: Amounts, used: Amounts) -> dict[str, int]:
    return {name: max(0, amount - used.get(name, 0)) for name, amount in limit.items()}


def _usage(account: Account, had_turn: bool) -> Vector:
    """Returns the usage that a limit counts. Suspended attempts keep their headroom, so that they can resume."""
    used = (account.running + account.urgent if had_turn else account.used) + account.suspended
    return used - account.uncounted if isinstance(account.limit, Guarantee) else used
