"""Node choice: the offered nodes in order of preference, for the length of one round.

Each index is built when it is first needed. `ranking` has the order.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import reduce
from heapq import heapify, heappop, heappush, heapreplace
from itertools import product, tee
from operator import attrgetter

from heddle.core.allocate.ranking import BLOCK, Ranking, entry_of, rank_of
from heddle.core.model.accounts import OWNER
from heddle.core.model.backlog import LocalityGroup, Tier
from heddle.core.model.classes import TaskClass
from heddle.core.model.jobs import Ask
from heddle.core.model.nearest import Nearest
from heddle.core.model.node_sets import Ladders, NodeSet
from heddle.core.model.nodes import Node
from heddle.core.model.offers import USED, Entry
from heddle.core.model.state import State
from heddle.core.plan import checks, timeline
from heddle.core.plan.precedence import Request
from heddle.core.values.policy import NodePolicy
from heddle.core.values.records import Level
from heddle.core.values.resources import CPUS, ONES, SIGNS, Mask, Vector, fits, least

# A class with a heap of its own finds each node fastest, but a round with many classes and nodes can't afford them all.
HEAPED_ENTRIES = 10_000


class OfferIndex:
    def __init__(self, state: State, unchanged: bool) -> None:
        """`unchanged` says that nothing has come free since the last round, whose nodes and heaps then still do."""
        self._state = state
        self._packing = state.policy.node_policy is NodePolicy.PACK
        if not unchanged or state.holds.all:
            offered = state.offers.unanswered if state.classes.all != state.classes.gangs else ()
            state.offers.indexed = [node for node in offered if node.free & CPUS and node.usable]
        self.nodes = state.offers.indexed
        self.claimed = [node for node in self.nodes if node.claims] if state.holds.all else []
        for node in self.claimed:
            timeline.recount_unclaimed(node)
        self.served: set[TaskClass] = set()
        self._sets = state.cluster.sets
        self._as_set: NodeSet | None = None
        self._unspoken_for: NodeSet | None = None
        self._reserved: NodeSet = 0
        self._by_room: tuple[Nearest, Ladders] | None = None
        self._launched_on: NodeSet = 0  # since `_by_room` was built
        self._rankings: dict[tuple[str, Mask], Ranking] = {}
        self._asked = dict[TaskClass, int]()  # how often each class has gone by its ranking
        if self.claimed or not unchanged:
            state.offers.heaps = {}
        self._by_class = state.offers.heaps
        self._by_tier: dict[Tier, list[Entry]] = {}
        self._entries: dict[Entry, Entry] = {}
        self._listed: dict[Tier, list[Node]] = {}
        self._reservable: dict[TaskClass, Iterator[Node]] = {}
        self._places: dict[Level, dict[str, list[Node]]] = {}
        self._partial: list[Node] | None = None

    def places(self, level: Level) -> dict[str, list[Node]]:
        """Returns the nodes by the name of their host, or by that of their rack."""
        places = self._places.get(level)
        if places is None:
            places = self._places[level] = {}
            by_host = level is Level.NODE
            for node in self.nodes:
                if name := node.agent.hostname if by_host else node.agent.rack:
                    places.setdefault(name, []).append(node)
        return places

    @property
    def partial(self) -> list[Node]:
        """The nodes that have more vacant than has been offered so far. Under a quota that is true of any."""
        if self._partial is None:
            nodes = () if self._state.cluster.rationed else self._state.offers.unanswered
            self._partial = [n for n in nodes if n.capacity - n.used != n.free and n.offers and not n.suspended]
        return self._partial

    @property
    def unspoken_for(self) -> NodeSet:
        """The nodes that no ask ahead in line waits for."""
        return self._offered if self._unspoken_for is None else self._unspoken_for

    @property
    def _offered(self) -> NodeSet:
        if self._as_set is None:
            self._as_set = self._sets.of(self.nodes)
        return self._as_set

    def fitting(self) -> int:
        """Returns the classes that fit some node, or will once the rest of it is offered."""
        classes, fitting = 0, self._state.classes.fitting
        for free in {*(node.unclaimed for node in self.nodes), *(node.vacant() for node in self.partial)}:
            classes |= fitting(free)
        return classes

    def best(self, task_class: TaskClass) -> Node | None:
        heap = self._by_class.get(task_class)
        if heap is None:
            if task_class.constraints and not self._offered & task_class.suitable(self._sets):
                return None
            if len(self._by_class) * len(self.nodes) >= HEAPED_ENTRIES:
                asked = self._asked[task_class] = self._asked.get(task_class, 0) + 1
                if asked * BLOCK < len(self.nodes):  # more often than that, a heap pays for itself
                    return self._ranking(task_class).first_for(task_class)
            heap = self._by_class[task_class] = self._heap(task_class, self.nodes)
        return self._top(heap, task_class)

    def best_for(self, ask: Ask, accepts: Callable[[Node], bool] | None = None) -> Node | None:
        """Returns the best node that passes the check of nodes, or else the test that is given in its place."""
        node = self.best(ask.task_class)
        if node is None or (accepts(node) if accepts else self.passes(ask, node)):
            return node
        return self._next_best(ask, accepts)

    def _next_best(self, ask: Ask, accepts: Callable[[Node], bool] | None) -> Node | None:
        if (heap := self._by_class.get(ask.task_class)) is None:
            heap = self._by_class[ask.task_class] = self._heap(ask.task_class, self.nodes)
        nodes = (entry[OWNER] for entry in heap if fits(ask.size, entry[OWNER].unclaimed))
        nodes = (node for node in nodes if (accepts(node) if accepts else self.passes(ask, node)))
        return min(nodes, key=lambda node: entry_of(node, ask.task_class, self._packing), default=None)

    def best_in(self, ask: Ask, tier: Tier) -> tuple[LocalityGroup, Node] | None:
        """Returns a node of a host or rack that the tier lists, and the tasks that want it."""
        heap = self._by_tier.get(tier)
        if heap is None:
            if not self.best(ask.task_class):
                return None
            heap = self._by_tier[tier] = self._heap(ask.task_class, self.listed_in(tier))
            if len(self._by_tier) > BLOCK:  # so many heaps repeat each other's entries
                heap[:] = map(self._entries.setdefault, heap, heap)
        while node := self._top(heap, ask.task_class):
            if (subgroup := tier.subgroup_at(tier.key(node))) and self.passes(ask, node):
                return subgroup, node
            heappop(heap)
        return None

    def passes(self, ask: Ask, node: Node) -> bool:
        """Returns whether a node that the index has for the ask's class passes the rest of the check."""
        if node.maintenance or node.suspended or ask.blacklist or ask.spread is not None or ask.backlog.retrying:
            return not checks.check_node(self._state, checks.request_of(self._state, ask), node)
        return True

    def listed_in(self, tier: Tier) -> list[Node]:
        """Returns the offered nodes of the tier's hosts or racks, in no particular order."""
        nodes = self._listed.get(tier)
        if nodes is None:
            places = self.places(tier.level)
            nodes = self._listed[tier] = [node for key in places.keys() & tier.subgroups.keys() for node in places[key]]
        return nodes

    def note_launch(self, task_class: TaskClass, node: Node) -> None:
        self.served.add(task_class)
        for ranking in self._rankings.values() if self._rankings else ():
            ranking.move(node)
        if self._by_room:
            self._launched_on |= self._sets.of([node])
        # When packing, a node gets better as it fills, which the heaps can't find out by themselves.
        if self._packing and node.unclaimed & CPUS:
            for other, heap in self._by_class.items():
                if heap and heap[0][OWNER] is not node:
                    self._push(heap, other, node)

    def show_to(self, request: Request, node: Node) -> None:
        """Counts as unclaimed all that the request may have of the node, until that is next recounted."""
        timeline.recount_unclaimed(node, request)
        if (heap := self._by_class.get(request.ask.task_class)) is not None:
            self._push(heap, request.ask.task_class, node)

    def reservable(self, task_class: TaskClass) -> Iterator[Node]:
        """Returns the nodes where keeping offers would bring such a task nearer to starting, the nearest first."""
        found = self._reservable.get(task_class) or self._find_reservable(task_class)
        self._reservable[task_class], nodes = tee(found)
        return nodes

    def has_reservable(self, task_class: TaskClass) -> bool:
        nodes = self._sets.members(self.unspoken_for & task_class.suitable(self._sets))
        return any(_is_worth_holding(self._state, task_class, node) for node in nodes)

    def leave_for(self, task_class: TaskClass) -> None:
        """Keeps those behind a class that has found nothing from holding the nodes that it could use."""
        if self._unspoken_for != 0:
            others = self._sets.all & ~task_class.suitable(self._sets)
            self._unspoken_for = others and others & self.unspoken_for
            if not any(node.free & CPUS for node in self._sets.members(self.unspoken_for)):
                self._unspoken_for = 0
            self._reservable.clear()

    def _ranking(self, task_class: TaskClass) -> Ranking:
        key = task_class.label, task_class.mask & self._state.cluster.scarce
        if key not in self._rankings:
            self._rankings[key] = Ranking(self._sets, self.nodes, task_class, self._packing)
        return self._rankings[key]

    def _find_reservable(self, task_class: TaskClass) -> Iterator[Node]:
        sets, size = self._sets, task_class.size
        if not (nodes := self.unspoken_for & task_class.suitable(sets) & ~self._reserved):
            return
        if self._by_room is None:
            by_free = Nearest(sets, self.nodes, attrgetter("free"))
            self._by_room = by_free, Ladders(sets.by(_least_task, self.nodes))
        by_free, by_least_task = self._by_room
        nodes &= ~by_least_task.covering(size) | self._launched_on
        own = sets.labels.get(task_class.label, 0)
        wasteful = sum(each for scarce, each in sets.scarce.items() if scarce & ~task_class.mask)
        for labelled, used in product((own, ~own), (~wasteful, wasteful)):
            for node in by_free.to(size, nodes & labelled & used):
                if any(hold.charged for hold in node.claims):
                    self._reserved |= sets.of([node])
                elif _is_worth_holding(self._state, task_class, node):
                    yield node

    def _heap(self, task_class: TaskClass, nodes: Iterable[Node]) -> list[Entry]:
        size, plain = task_class.size, None if task_class.constraints else task_class.label
        sets, suitable = self._sets, task_class.suitable(self._sets)
        heap = [
            (rank_of(node, task_class, self._packing), node.ordinal, node.used, node)
            for node in nodes
            if size <= node.unclaimed and not (node.unclaimed - size) & SIGNS  # `fits`, inlined
            if node.label == plain or sets.has(suitable, node)
        ]
        heapify(heap)
        return heap

    def _push(self, heap: list[Entry], task_class: TaskClass, node: Node) -> None:
        if fits(task_class.size, node.unclaimed) and task_class.admits(node):
            heappush(heap, entry_of(node, task_class, self._packing))

    def _top(self, heap: list[Entry], task_class: TaskClass) -> Node | None:
        size = task_class.size
        while heap:
            node = heap[0][OWNER]
            if size > node.unclaimed or (node.unclaimed - size) & SIGNS:  # not `fits`, inlined
                heappop(heap)
            elif node.used == (used := heap[0][USED]) or (self._packing and node.used > used):
                return node
            else:
                heapreplace(heap, entry_of(node, task_class, self._packing))
        return None


def _least_task(node: Node) -> Vector:
    """Returns what any task that ends on the node frees at least."""
    return reduce(least, [attempt.charge for attempt in node.attempts]) if node.attempts else 0


def _is_worth_holding(state: State, task_class: TaskClass, node: Node) -> bool:
    if node.suspended or not fits(task_class.mask & ONES, node.free):
        return False
    if node.label != task_class.label and state.tree.root.partitions[node.label].pending:
        return False
    # Where whichever task ends first makes enough room by itself, there is nothing to merge.
    return not fits(task_class.size, _least_task(node))
