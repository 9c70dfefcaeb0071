"""Whether the limits of its user and queues let an ask grow. The scheduler and `why` both ask `obstacle`."""

from dataclasses import replace
from typing import TypeAlias

from heddle.core.accounting import ordering as line
from heddle.core.accounting import user_limit
from heddle.core.model.accounts import Account, Share, Tally, Tenant
from heddle.core.model.jobs import Ask
from heddle.core.model.state import State
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.resources import Amounts, Limit, Vector, lanes_of, unpack

Obstacle: TypeAlias = Tenant | Tally | Share


def obstacle(ask: Ask, size: Vector, owed: bool = False) -> Obstacle | None:
    """The first account that `size` would take past its limit. A user's own come before the queues'.

    Suspended attempts keep their headroom, except from a queue that is `owed` it.
    """
    rule = ask.shares[0].queue.settings.user_limit
    if rule and user_limit.refuses(ask.tenant, rule, size, single=not ask.kind.gang):
        return ask.tenant
    for account in ask.ceilings:
        if account.limit and account.limit.excess(account.used if owed else account.used + account.suspended, size):
            return account
    return None


def overdrawn(ask: Ask, size: Vector) -> Share | Tally | None:
    """The same for a task that is already charged: only what really runs can still stop it."""
    for account in ask.ceilings:
        if account.limit and account.limit.excess(account.running, size):
            return account
    return None


def keeper(ask: Ask) -> Obstacle | None:
    """An account that keeps its last headroom for an ask further ahead."""
    return next((share for share in ask.shares if share.barred & ask.kind.bit), None) or own_keeper(ask)


def own_keeper(ask: Ask) -> Tenant | Tally | None:
    """The same among the limits on its user and group. Caps span queues, so ahead means older or of higher priority."""
    if (ahead := ask.tenant.barred_for) and _seniority(ahead) < _seniority(ask):
        return ask.tenant
    for account in ask.ceilings:
        if (ahead := account.barred_for) and account.limit and isinstance(account, Tally):
            short = lanes_of(account.limit.excess(account.used + account.suspended, ahead.step))
            if short & ask.size and _seniority(ahead) < _seniority(ask):
                return account
    return None


def _seniority(ask: Ask) -> tuple[int, int]:
    return -ask.job.priority, ask.ordinal


def bar(state: State, ask: Ask, account: Obstacle) -> None:
    """Keep the ask from its turn until the account eases."""
    if isinstance(account, Share):
        excess = account.limit.excess(account.used + account.suspended, ask.step) if account.limit else 0
        line.bar_share(account, ask, state.kinds.using(excess) | ask.kind.bit)
        return
    line.bar_tenant(ask)
    # Smaller tasks may pass it for a while, but not for ever.
    if state.now - ask.ready_at >= state.policy.reservations.patience:
        account.barred_for = min(ask, account.barred_for or ask, key=_seniority)
    if isinstance(account, Tally):
        account.barred_tenants[ask.tenant] = None
    elif (rule := account.share.queue.settings.user_limit) and obstacle(ask, ask.step) is account:
        user_limit.wait(account, rule, ask.step)


def naming(account: Obstacle) -> Reason:
    if isinstance(account, Tenant):
        return Reason(Code.USER_LIMIT, queue=account.share.queue.path, who=account.user)
    return (
        account.reason(account.code) if isinstance(account, Tally) else Reason(Code.QUEUE_MAX, queue=account.queue.path)
    )


def reason(ask: Ask, account: Obstacle) -> Reason:
    return replace(
        shortage(account, account.used + account.suspended, ask.step), group=None if ask.kind.gang else ask.spec.name
    )


def shortage(account: Obstacle, used: Vector, size: Vector, limit: Limit | None = None) -> Reason:
    limit, needed = limit or limit_of(account), unpack(size)
    left = limit.headroom(used)
    short = [name for name in left if needed.get(name, 0) > left[name]] or list(left)
    return replace(
        naming(account),
        needed={name: needed.get(name, 0) for name in short},
        available={name: left[name] for name in short},
        limit={name: limit.amounts[name] for name in short},
    )


def limit_of(account: Account) -> Limit:
    if isinstance(account, Tenant) and (rule := account.share.queue.settings.user_limit):
        return Limit(user_limit.amounts(account, rule))
    return account.limit or Limit({})


def headroom(ask: Ask) -> Amounts:
    """What its user could still start in its queue."""
    root = ask.shares[-1]
    left = Limit(root.maximum).headroom(root.used)
    for account in (ask.tenant, *ask.ceilings):
        for name, amount in limit_of(account).headroom(account.used).items():
            if name in left:
                left[name] = min(left[name], amount)
    return left
