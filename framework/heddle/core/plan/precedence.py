"""Who outranks whom: the one rule for when an ask may take resources that are held for another."""

import math
from dataclasses import dataclass
from enum import IntEnum

from heddle.core.accounting import guarantees, ordering
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.holds import Hold, HoldKind, Place
from heddle.core.model.jobs import Ask


class Right(IntEnum):
    """How far an ask may go beyond the precedence that any ask has."""

    NONE = 0
    BORROW = 1  # it may borrow what is being lent
    DISPLACE = 2  # it may take any hold but those that keep a first job from starving
    OVERRIDE = 3  # it may take those too: its guarantee can be delivered in no other way


@dataclass(slots=True)
class Request:
    """An ask's wish to start one step now."""

    ask: Ask
    end: float  # when the step would be gone
    right: Right = Right.NONE
    hold: Hold | None = None  # its own, which ranks it among the others
    # DISPLACE and OVERRIDE reach the holds inside `scope`, but not those of other leaves inside `level`.
    level: QueuePartition | None = None
    scope: QueuePartition | None = None


def outranks(request: Request, hold: Hold, place: Place) -> bool:
    """Returns whether the request may disregard the hold's claim on a node, or under a queue's limit."""
    ask, own, holder = request.ask, request.hold, hold.ask
    if own is hold or (holder is ask and hold.kind is HoldKind.STANDBY):
        return True
    if own is not None and own.rank < hold.rank and own in place.claims:
        return True
    if hold.urgent:
        return False
    if request.end <= hold.start < math.inf:
        return True  # backfill
    if holder.leaf is ask.leaf:
        if passes_in_leaf(ask, hold):
            return True
    elif holder.task_class.label != place.label == ask.task_class.label:
        return True  # the holder only borrows a node with the ask's label
    elif hold.yielding and guarantees.is_guaranteed_against(ask, holder):
        return True
    if request.right in (Right.BORROW, Right.OVERRIDE) and may_borrow(ask, hold):
        return True
    return request.right > Right.BORROW and _displaces(request, hold)


def passes_in_leaf(ask: Ask, hold: Hold) -> bool:
    """Returns whether the ask goes before a hold of its own leaf.

    Age alone passes no guard: an older job must first replace the holder as the first job.
    """
    senior = hold.since is None or ask.job.record.priority > hold.ask.job.record.priority
    return senior and not hold.promised and ordering.precedes(ask, hold.ask)


def may_borrow(ask: Ask, hold: Hold) -> bool:
    """Returns whether the hold lends its resources to the ask, which will be preempted when the holder can start."""
    return hold.ask.lending and would_lend(hold, ask)


def would_lend(hold: Hold, ask: Ask) -> bool:
    """Returns whether the ask is one that may borrow from the hold, once that lends."""
    holder = hold.ask
    if hold.recalled or holder.job is ask.job or not is_preemptable(ask):
        return False
    if ask.span < math.inf and hold.planned:
        return False  # its time limit says that it would have to be preempted
    # Guaranteed work can't be preempted for a holder that is not. It takes what it needs by the first law.
    return not guarantees.is_guaranteed_against(ask, holder) or guarantees.is_guaranteed_against(holder, ask)


def is_preemptable(ask: Ask) -> bool:
    preemptable = ask.task_class.needs.restartable and ask.leaf.queue.settings.preemptable
    return preemptable and not ask.history.preempted_too_often


def _displaces(request: Request, hold: Hold) -> bool:
    ask, holder = request.ask, hold.ask
    if holder is ask or request.scope not in holder.path:
        return False
    if holder.leaf is ask.leaf:
        if ask.leaf.queue.settings.by_priority and ask.job.record.priority > holder.job.record.priority:
            return True
    elif request.level in holder.path:
        return False
    return hold.since is None or request.right is Right.OVERRIDE
