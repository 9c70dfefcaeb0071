"""The turns of the parked asks that one round's offers suit.

Dozens may listen for a host that has room for one task, and the offers are gone before the turn of most. So they take
their turns without going back in line.
"""

from collections import defaultdict

from heddle.core.accounting import locality, ordering
from heddle.core.allocate.matching import Matching
from heddle.core.model.accounts import Line, QueuePartition
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State


class ParkedAsks:
    def __init__(self, state: State, nodes: list[Node], matching: Matching) -> None:
        self._state, self._matching = state, matching
        self._by_leaf: dict[Line, list[tuple[Ask, Node]]] = defaultdict(list)
        self._sorted: set[Line] = set()  # the leaves whose asks are in order, the first at the end
        self._passed: set[Line] = set()  # the queues that have none left
        self._last_turn: tuple[Ask, int, int] | None = None
        by_leaf, classes = self._by_leaf, state.classes
        for node in nodes:
            for listeners in locality.listeners_of(state, node):
                fitting = classes.fitting(node.free) | ~classes.all  # a strict ask needn't fit, as it may hold the node
                for ask, bit in listeners.items():
                    if bit & fitting:
                        by_leaf[ask.leaf].append((ask, node))

    def next_in_turn(self, root: Line, classes: int) -> Ask | None:
        """Returns what `ordering.first` would if they all stood in line. Each has turns until one gains it nothing."""
        if first := ordering.first(root, classes):
            if (ask := self._first_before(first, classes)) is None:
                return first
            self._last_turn = ask, self._state.launches, ask.held
            return ask
        while classes and self._by_leaf:
            for ask, node in self._by_leaf.popitem()[1]:
                if self._has_chance(ask, node, classes):
                    locality.unpark(self._state, ask)
        return ordering.first(root, classes)

    def _first_before(self, rival: Ask, classes: int) -> Ask | None:
        for queue in reversed(rival.path):
            for sibling in queue.above.below if queue.above else ():
                if sibling is queue:
                    break
                if sibling not in self._passed and (ask := self._first_below(sibling, classes)):
                    return ask
        return self._first_in(rival.leaf, classes, rival) if self._by_leaf.get(rival.leaf) else None

    def _first_below(self, queue: Line, classes: int) -> Ask | None:
        if queue in self._by_leaf:
            if ask := self._first_in(queue, classes):
                return ask
        elif isinstance(queue, QueuePartition) and not queue.members:
            for child in queue.below:
                if child not in self._passed and (ask := self._first_below(child, classes)):
                    return ask
        self._passed.add(queue)
        return None

    def _first_in(self, leaf: Line, classes: int, before: Ask | None = None) -> Ask | None:
        found = self._by_leaf[leaf]
        if len(found) > 1 and leaf not in self._sorted:
            self._sorted.add(leaf)
            found[:] = [(ask, node) for ask, node in found if self._has_chance(ask, node, classes)]
            if len(found) > 1:
                found.sort(key=lambda each: ordering.position(each[0]), reverse=True)
        while found:
            ask, node = found[-1]
            if before and not ordering.is_ahead(ask, before):
                break
            if self._has_chance(ask, node, classes) and self._last_turn != (ask, self._state.launches, ask.held):
                return ask
            found.pop()
        return None

    def _has_chance(self, ask: Ask, node: Node, classes: int) -> bool:
        if not (ask.task_class.bit & classes and ask.locality.parked):
            return False
        return (ask.backlog.strict or self._matching.may_fit(ask, node)) and locality.wants(self._state, ask, node)
