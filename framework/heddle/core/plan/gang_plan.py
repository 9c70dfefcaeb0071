"""Choosing the nodes that a gang will hold: those with the earliest promised start, or else those that lack least."""

import math
from collections.abc import Iterable, Iterator

from heddle.core.model.holds import Hold, Slot
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import gang_fit, timeline
from heddle.core.plan.precedence import Request, Right, outranks
from heddle.core.values.resources import Vector, lacking, shortfall


def request_for(ask: Ask, hold: Hold | None) -> Request:
    """Returns the request to plan with. A first job plans over the holds of those that are not."""
    first = ask.first_since is not None
    return Request(ask, math.inf, Right.DISPLACE if first else Right.NONE, hold or ask.guard, scope=ask.root)


def plan(
    state: State, request: Request, nodes: Iterable[Node], since: float, stalled_at: float = math.inf
) -> tuple[float, list[Slot]] | None:
    """Returns the planned start, which is infinite if time limits give none, and a slot for each member."""
    ask = request.ask
    label, own = ask.task_class.label, ask.guard or request.hold  # the guard may move to the new slots
    nodes = [
        node
        for node in nodes
        if node.usable and node.label == label and not (own and node.claims and _breaks_promise(own, node))
    ]
    if state.policy.reservations.backfill and state.classes.timed and ask.plannable:
        not_before = timeline.start_of(request, {}, state.now)
        if not_before < math.inf and (found := gang_fit.soonest(state, request, nodes, not_before)):
            return found[0], found[1].slots
    slots = best_effort(state, request, nodes, since, stalled_at)
    return (math.inf, slots) if slots else None


def best_effort(
    state: State, request: Request, nodes: Iterable[Node], since: float, stalled_at: float = math.inf
) -> list[Slot] | None:
    """Returns slots in what is vacant now, and for the other members on the nodes that lack least.

    Where it can, it counts only on tasks launched by `since`. It keeps to the nodes that the gang holds, except that
    after a stall it prefers those where a task has ended since `stalled_at`. Only a first job waits behind other holds.
    """
    ask, own = request.ask, request.hold.nodes if request.hold else {}
    nodes = [node for node in nodes if node.usable and node.label == ask.task_class.label]
    claimed = {node: _claimed(node, request) if node.claims else 0 for node in nodes}
    vacant = {node: lacking(node.capacity, timeline.forecast(node, request)[0]) for node in nodes}
    due = set(nodes_under_limit(ask))
    preference = {n: (n not in due, bool(claimed[n]), gang_fit.wastes(ask.job, n), n not in own) for n in nodes}
    nodes.sort(key=preference.__getitem__)
    start = gang_fit.Assignment(state, ask.job).fill({node: vacant[node] for node in nodes if node in due or not due})
    lack = {node: shortfall(start.taken.get(node, 0) + ask.size, vacant[node]) for node in nodes}
    nodes.sort(key=lambda node: (node.last_end <= stalled_at, preference[node], lack[node]))

    def eventually() -> Iterator[dict[Node, Vector]]:
        yield {n: lacking(n.capacity, claimed[n] + timeline.newer_usage(n, ask, since, math.inf)) for n in nodes}
        yield {node: lacking(node.capacity, claimed[node]) for node in nodes}
        if request.right is Right.DISPLACE:
            awaited = [node for node in state.cluster.awaited if node.label == ask.task_class.label]
            yield {node: node.capacity for node in nodes}
            yield {node: node.total for node in (*nodes, *awaited)}

    for free in eventually():
        if found := start if start.fill(free).complete else _anew(state, ask, free):
            return found.slots
    return None


def nodes_under_limit(ask: Ask) -> Iterator[Node]:
    """Yields the nodes of the tasks that must end before a queue's limit has room for the ask.

    Holding those leaves nothing idle that others could use in the meantime.
    """
    for partition in ask.maximums:
        if partition.limit and partition.limit.excess(partition.running, ask.step):
            yield from (attempt.node for attempt in timeline.attempts_under(partition))
            return


def _breaks_promise(own: Hold, node: Node) -> bool:
    """Returns whether a new claim on the node would rank before another's promise."""
    return own not in node.claims and any(hold.planned and hold.rank > own.rank for hold in node.claims)


def _claimed(node: Node, request: Request) -> Vector:
    return sum(size for hold, size in node.claims.items() if not outranks(request, hold, node))


def _anew(state: State, ask: Ask, free: dict[Node, Vector]) -> gang_fit.Assignment | None:
    """Returns an assignment from scratch. Where members differ, those assigned so far may be in its way."""
    if len(ask.job.asks) > 1 or ask.backlog.prefers or ask.spread is not None:
        for order in (free, dict(sorted(free.items(), key=lambda pair: pair[0].ordinal))):
            if (assignment := gang_fit.assign(state, ask.job, order)).complete:
                return assignment
    return None
