"""The open nodes whose offers are in hand, for the length of one round. Each index is built when it is first needed."""

from collections.abc import Callable, Iterable
from functools import cached_property
from heapq import heapify, heappop, heappush, heapreplace
from typing import TypeAlias

from heddle.core.model.backlog import Cohort, Tier
from heddle.core.model.classes import Kind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.policy import NodePolicy
from heddle.core.values.records import Level
from heddle.core.values.resources import LANE, SIGNS, Vector, fits, lanes_of, shortfall

# Rank, tie-breaker, the usage that the rank was taken at, node.
Entry: TypeAlias = tuple[float, int, Vector, Node]
BORROWED = 10.0  # a node with another label ranks after all others


class Rooms:
    def __init__(self, state: State) -> None:
        self._state = state
        self._direction = -1.0 if state.policy.node_policy is NodePolicy.PACK else 1.0
        self.nodes = [node for node in state.in_hand if node.free & LANE and node.open]
        self.served: set[Kind] = set()
        self._by_kind: dict[Kind, list[Entry]] = {}
        self._by_tier: dict[Tier, list[Entry]] = {}
        self._listed: dict[Tier, list[Node]] = {}
        self._unspoken_for = self.nodes
        self._reservable: dict[Kind, list[Node]] = {}

    @cached_property
    def hosts(self) -> dict[str, list[Node]]:
        return _grouped(self.nodes, lambda node: node.agent.hostname)

    @cached_property
    def racks(self) -> dict[str, list[Node]]:
        return _grouped(self.nodes, lambda node: node.agent.rack)

    @cached_property
    def partial(self) -> list[Node]:
        """Those with more room free than has been offered so far."""
        return [node for node in self._state.in_hand if node.expected and node.offers and not node.suspended]

    def fitting(self) -> int:
        """The kinds that fit some node."""
        kinds, fitting = 0, self._state.kinds.fitting
        for node in self.nodes:
            kinds |= fitting(node.free)
        return kinds

    def best(self, kind: Kind) -> Node | None:
        heap = self._by_kind.get(kind)
        if heap is None:
            heap = self._by_kind[kind] = self._heap(kind, self.nodes)
        return self._top(heap, kind)

    def best_for(self, ask: Ask, accepts: Callable[[Node], bool] | None = None) -> Node | None:
        now, node = self._state.now, self.best(ask.kind)
        if node is None or not (accepts or node.maintenance or node.suspended or ask.shunned or ask.spread is not None):
            return node
        if ask.allows(node, now) and (not accepts or accepts(node)):
            return node
        nodes = (entry[3] for entry in self._by_kind[ask.kind])
        nodes = (node for node in nodes if self.takes(ask, node) and (not accepts or accepts(node)))
        return min(nodes, key=lambda node: self._entry(node, ask.kind), default=None)

    def best_in(self, ask: Ask, tier: Tier) -> tuple[Cohort, Node] | None:
        """A host or rack that the tier lists, and the tasks that want it."""
        if self.best(ask.kind) is None:
            return None
        heap = self._by_tier.get(tier)
        if heap is None:
            heap = self._by_tier[tier] = self._heap(ask.kind, self.listed_in(tier))
        while node := self._top(heap, ask.kind):
            if (cohort := tier.cohort_at(tier.key(node))) and ask.allows(node, self._state.now):
                return cohort, node
            heappop(heap)
        return None

    def by_rank(self, kind: Kind) -> dict[Node, Vector]:
        entries = sorted(self._entry(node, kind) for node in self.nodes if node.free & LANE and not node.held)
        return {node: node.free for _, _, _, node in entries}

    def listed_in(self, tier: Tier) -> list[Node]:
        """In no particular order."""
        nodes = self._listed.get(tier)
        if nodes is None:
            places = self.hosts if tier.level is Level.NODE else self.racks
            nodes = self._listed[tier] = [node for name in places.keys() & tier.cohorts.keys() for node in places[name]]
        return nodes

    def takes(self, ask: Ask, node: Node) -> bool:
        return fits(ask.size, node.free) and not node.held and ask.allows(node, self._state.now)

    def used(self, kind: Kind, node: Node) -> None:
        self.served.add(kind)
        # When packing, a node gets better as it fills, which the heaps can't find out by themselves.
        if self._direction < 0:
            for other, heap in self._by_kind.items():
                if fits(other.size, node.free) and other.admits(node):
                    heappush(heap, self._entry(node, other))

    def reservable(self, kind: Kind) -> list[Node]:
        """Where holding offers would bring such a task nearer to starting, the most promising first."""
        nodes = self._reservable.get(kind)
        if nodes is None:
            state = self._state
            nodes = [node for node in self._unspoken_for if node.free & LANE and _worth_holding(state, kind, node)]
            nodes.sort(key=lambda node: (node.label != kind.label, shortfall(kind.size, node.free), node.ordinal))
            self._reservable[kind] = nodes
        return nodes

    def leave_for(self, kind: Kind) -> None:
        """A task of this kind is ahead in line and has nothing, so nobody behind it may reserve what it could use."""
        if self._unspoken_for:
            self._unspoken_for = [node for node in self._unspoken_for if node.free & LANE and not kind.suits(node)]
            self._reservable.clear()

    def _heap(self, kind: Kind, nodes: Iterable[Node]) -> list[Entry]:
        size, plain = kind.size, None if kind.constraints else kind.label
        heap = [
            self._entry(node, kind)
            for node in nodes
            if size <= node.free and not (node.free - size) & SIGNS  # `fits`, inlined
            if node.label == plain or kind.admits(node)
        ]
        heapify(heap)
        return heap

    def _entry(self, node: Node, kind: Kind) -> Entry:
        used = node.used
        rank = self._direction * node.scale(used) if used else 0.0
        return rank if node.label == kind.label else rank + BORROWED, node.ordinal, used, node

    def _top(self, heap: list[Entry], kind: Kind) -> Node | None:
        while heap:
            _, _, used, node = heap[0]
            if not fits(kind.size, node.free) or node.reservations or node.claim is not None:
                heappop(heap)
            elif node.used != used:
                heapreplace(heap, self._entry(node, kind))
            else:
                return node
        return None


def is_wanted(state: State, label: str) -> bool:
    """Whether tasks with this label wait. Until they do, a task that only borrows their nodes may hold one."""
    root = state.tree.root.shares[label]
    return bool(root.demand or root.reserved)


def _worth_holding(state: State, kind: Kind, node: Node) -> bool:
    if node.held or node.suspended:
        return False
    if kind.lanes & ~lanes_of(node.free) or not kind.suits(node):
        return False
    if node.label != kind.label and is_wanted(state, node.label):
        return False
    # Where whichever task ends first makes enough room by itself, there is nothing to merge.
    return not node.attempts or not all(fits(kind.size, attempt.charge) for attempt in node.attempts)


def _grouped(nodes: Iterable[Node], key: Callable[[Node], str | None]) -> dict[str, list[Node]]:
    groups: dict[str, list[Node]] = {}
    for node in nodes:
        if name := key(node):
            groups.setdefault(name, []).append(node)
    return groups
