"""Whose turn it is. Each queue keeps its children in order of need, and each leaf its asks in its job order.

Only what is waiting stands in line, and a change moves one entry at each level, so the length of the backlog
costs nothing. An ask that a limit holds back is barred: it is not looked at again until that limit eases.
"""

from bisect import bisect_left, insort

from heddle.core.model.accounts import AskPlace, File, Share, Tenant
from heddle.core.model.jobs import Ask
from heddle.core.values.policy import Order


def first(share: Share, kinds: int) -> Ask | None:
    """The ask whose turn it is, among those of these kinds."""
    kinds &= share.kinds & ~share.barred
    if not kinds:
        return None
    for place in share.asks:
        if place[4] & kinds:
            return place[3]
    for child in share.children:
        if child[3].kinds & kinds and (ask := first(child[3], kinds)):
            return ask
    share.kinds &= ~kinds
    return None


def place_of(ask: Ask) -> AskPlace:
    leaf, job = ask.shares[0], ask.job
    usage = leaf.part_of_cluster(job.account.used) if leaf.queue.settings.order is Order.FAIR else 0.0
    return -job.priority, usage, ask.ordinal, ask, ask.kind.bit


def enter(ask: Ask) -> None:
    tenant, bit = ask.tenant, ask.kind.bit
    file = ask.file = tenant.files.get(bit) or tenant.files.setdefault(bit, File(bit))
    ask.place = place_of(ask)
    insort(file.asks, ask.place)
    _show_head(tenant, file)


def leave(ask: Ask) -> None:
    file, place, tenant = ask.file, ask.place, ask.tenant
    if file is None or place is None:
        return
    del file.asks[bisect_left(file.asks, place)]
    ask.file = ask.place = None
    if not file.asks:
        del tenant.files[file.bit]
        tenant.barred &= ~file.bit
    _show_head(tenant, file)


def reconsider(ask: Ask) -> None:
    """Move it to where its job's priority and usage now put it."""
    if ask.file and ask.place and (place := place_of(ask)) != ask.place:
        asks = ask.file.asks
        del asks[bisect_left(asks, ask.place)]
        insort(asks, place)
        ask.place = place
        _show_head(ask.tenant, ask.file)


def rerank(share: Share) -> None:
    """Move it, and each of its ancestors, to where its usage now puts it."""
    while parent := share.parent:
        siblings = parent.children
        if share.place:
            del siblings[bisect_left(siblings, share.place)]
        if share.asks or share.children:
            # On a tie the larger goes first. But those that use nothing take turns, so that one slot is passed on.
            tie = share.emptied if share.emptied and not share.used else -share.stature
            share.place = place = share.rank(), tie, share.ordinal, share
            insort(siblings, place)
        else:
            share.place = None
        share = parent


def bar_tenant(ask: Ask) -> None:
    if ask.file:
        ask.tenant.barred |= ask.file.bit
        _show_head(ask.tenant, ask.file)


def unbar_tenant(tenant: Tenant) -> None:
    barred, tenant.barred, tenant.barred_for = tenant.barred, 0, None
    for bit, file in tenant.files.items():
        if bit & barred:
            _show_head(tenant, file)


def bar_share(share: Share, ask: Ask, kinds: int) -> None:
    """Smaller tasks wait too, or they would take each bit of headroom before there was enough for the ask."""
    share.barred |= kinds
    share.barred_for = share.barred_for or ask


def unbar_share(share: Share) -> None:
    share.barred, share.barred_for = 0, None
    _announce(share, share.kinds)


def _show_head(tenant: Tenant, file: File) -> None:
    head = file.asks[0] if file.asks and not tenant.barred & file.bit else None
    if head is file.head:
        return
    leaf = tenant.share
    if file.head:
        del leaf.asks[bisect_left(leaf.asks, file.head)]
    if head:
        insort(leaf.asks, head)
        if not file.head:
            _announce(leaf, file.bit)
    file.head = head
    if bool(leaf.asks) != bool(leaf.place):
        rerank(leaf)


def _announce(share: Share | None, kinds: int) -> None:
    while share:
        share.kinds |= kinds
        share = share.parent
