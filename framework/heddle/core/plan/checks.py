"""The two checks that a step must pass: one of limits and one of nodes. Each returns what blocks it, or None.

Allocation, holds, backfill and preemption all use them, and `why` puts their answers into words.
"""

import math
from collections import Counter
from collections.abc import Collection
from enum import Enum, auto
from typing import TypeAlias

from heddle.core.accounting import limits
from heddle.core.accounting.limits import OverLimit
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.holds import Hold, HoldKind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import overtaking, timeline
from heddle.core.plan.precedence import Request, Right
from heddle.core.values.resources import CPUS, LEAST_CPUS, Vector, fits, lacking


class NodeRule(Enum):
    MISMATCH = auto()  # its label, attributes or size
    UNAVAILABLE = auto()  # it is lost, draining, blacklisted or due for maintenance
    RESUMING = auto()  # the ask's queue has suspended tasks there, which go first
    SPREAD = auto()
    NO_ROOM = auto()
    RETRY_ELSEWHERE = auto()
    NOT_OFFERED = auto()


NodeBlocker: TypeAlias = NodeRule | Hold


def request_of(state: State, ask: Ask, hold: Hold | None = None, right: Right = Right.BORROW) -> Request:
    return Request(ask, state.now + ask.span, right, hold)


def check_limits(request: Request) -> OverLimit | None:
    """Returns the first limit that refuses the step. Those on its user come before those on its queues."""
    ask = request.ask
    if not ask.limited:
        return None
    if blocker := check_caps(request):
        return blocker
    for partition in ask.maximums:
        if blocker := check_maximum(request, partition):
            return blocker
    return None


def check_caps(request: Request) -> OverLimit | None:
    hold = request.hold
    had_turn = request.right > Right.BORROW or (hold is not None and request.ask.held > 0)
    blocker = limits.check_caps(request.ask, hold, had_turn)
    return blocker or (None if hold and hold.urgent else overtaking.check_unpreemptable(request.ask))


def check_maximum(request: Request, partition: QueuePartition) -> OverLimit | None:
    limit, step = partition.limit, request.ask.step
    if limit is None or not limit.excess(partition.running + partition.suspended + partition.claimed, step):
        return None
    asked = limit.mask & request.ask.task_class.mask
    for supply, demand, hold, _ in timeline.limit_bounds(partition, request):
        if lacking((demand + step) & asked, supply):
            return OverLimit(partition, hold.ask if hold else None, hold)
    return None


def check_node(state: State, request: Request, node: Node) -> NodeBlocker | None:
    """Returns what keeps one of the ask's tasks from being launched on the node now."""
    ask, hold = request.ask, request.hold
    if blocker := check_rules(state, ask, node, hold) or check_room(request, node, ask.size):
        return blocker
    if ask.backlog.retrying and len(retries_to_avoid(state, ask, node)) == ask.backlog.size:
        return NodeRule.RETRY_ELSEWHERE
    free = node.free
    if node.suspended and hold and hold.kind is HoldKind.PREEMPTION and node.unspent() & CPUS >= LEAST_CPUS:
        free = node.free_with_suspended_cpus()
    return None if fits(ask.size, free) else NodeRule.NOT_OFFERED


def check_rules(state: State, ask: Ask, node: Node, hold: Hold | None = None) -> NodeRule | None:
    """Returns what keeps the ask off the node however much is free there. `hold` is the task's own, if it has one."""
    if not ask.task_class.suits(node):
        return NodeRule.MISMATCH
    if not node.usable or (node.maintenance and not node.clear_for(state.now, ask.span)):
        return NodeRule.UNAVAILABLE
    if ask.blacklist and node in ask.blacklist.nodes:
        return NodeRule.UNAVAILABLE
    if node.suspended and any(each.ask.leaf is ask.leaf for each in node.suspended):
        return NodeRule.RESUMING
    if ask.spread is not None and not ask.task_class.gang:
        own = Counter(place for each in hold.nodes for place in each.places()) if hold and hold.charged else Counter()
        if not spread_allows(ask, node, ask.spread, own):
            return NodeRule.SPREAD
    if ask.backlog.retrying and ask.history.suspects(node.agent.hostname):
        failed = _retries_failed_on(ask, node)
        if len(failed) == ask.backlog.size and _runs_on_untried_node(ask, min(failed)):
            return NodeRule.RETRY_ELSEWHERE
    return None


def check_room(request: Request, node: Node, size: Vector) -> NodeBlocker | None:
    """Returns NO_ROOM, or the hold that claims the node's room."""
    if not node.suspended:  # mostly the answer is plain without a timeline
        if not fits(size, vacant := node.vacant()):
            return NodeRule.NO_ROOM
        if fits(size + sum([claim for hold, claim in node.claims.items() if hold is not request.hold]), vacant):
            return None
    for supply, demand, hold, _ in timeline.node_bounds(node, request):
        if not fits(size, lacking(supply, demand)):
            return hold or NodeRule.NO_ROOM
    return None


def spread_allows(
    ask: Ask,
    node: Node,
    placed: Counter[tuple[str, str | None]],
    besides: Counter[tuple[str, str | None]] | None = None,
) -> bool:
    """Returns whether `max_per_host` and `max_per_rack` allow one more task, given those placed `besides` its own."""
    allowed = (ask.spec.max_per_host or math.inf, ask.spec.max_per_rack or math.inf)
    counts = (placed[place] - (besides[place] if besides else 0) for place in node.places())
    return all(count < most for count, most in zip(counts, allowed, strict=True))


def retries_to_avoid(state: State, ask: Ask, node: Node) -> Collection[int]:
    """Returns the waiting tasks that have failed on this host, if a better node is in sight for them.

    A better node has room now. If several tasks have failed here, so is one where the group's other tasks still run.
    """
    if not (failed := _retries_failed_on(ask, node)):
        return ()
    index, request = min(failed), request_of(state, ask, ask.guard)
    if ask.history.suspects(node.agent.hostname) and _runs_on_untried_node(ask, index):
        return failed
    for other in state.cluster.present:
        if _is_untried(ask, index, other) and not (
            check_rules(state, ask, other) or check_room(request, other, ask.size)
        ):
            return failed
    return ()


def _retries_failed_on(ask: Ask, node: Node) -> set[int]:
    return ask.backlog.retrying.intersection(ask.history.failed_on.get(node.agent.hostname, ()))


def _runs_on_untried_node(ask: Ask, index: int) -> bool:
    """Returns whether the group has a task on a node that this task could try next."""
    return any(each.node.usable and _is_untried(ask, index, each.node) for each in ask.attempts)


def _is_untried(ask: Ask, index: int, node: Node) -> bool:
    failed = ask.history.failed_on.get(node.agent.hostname, ())
    return index not in failed and ask.backlog.subgroup_of(index).accepts(node)
