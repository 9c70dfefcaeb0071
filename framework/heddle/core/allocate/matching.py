"""Keeps a task from taking the one host that another needs.

Nothing is sent until the decision is complete, so its placements can still move. When a task's place is taken, we
look for a chain of moves that frees it and leaves nobody further from their data: an augmenting path in a matching.
"""

from heddle.core.accounting import launching
from heddle.core.allocate.offer_index import Rooms
from heddle.core.model.backlog import Cohort, Tier
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.records import Level
from heddle.core.values.resources import Vector, fits

LONGEST_CHAIN = 50
STEPS, STEPS_PER_NODE = 200, 4  # of search, in one round


class Reshuffle:
    def __init__(self, state: State, rooms: Rooms) -> None:
        self._state, self._rooms = state, rooms
        self._steps = STEPS + STEPS_PER_NODE * len(rooms.nodes)
        self._hopeless: set[Tier] = set()
        self._moves: list[tuple[Attempt, Node]] = []  # each with the node that it left

    def free_a_place(self, ask: Ask, tier: Tier) -> tuple[Cohort, Node] | None:
        # Once a task would go anywhere, only its own hosts are worth the search.
        worthwhile = tier.level is Level.NODE or ask.delay is not None or ask.passed_over_at is None
        if not worthwhile or self._steps <= 0 or tier in self._hopeless:
            return None
        seen: set[Node] = set()
        taken = [node for node in self._rooms.listed_in(tier) if node.launching]
        self._steps -= len(taken) // 20
        for node in sorted(taken, key=lambda node: node.ordinal):
            cohort = tier.cohort_at(tier.key(node))
            if cohort and self._clear(ask, node, seen, 0):
                # What a larger task leaves may be of use to somebody who was told that there is no room.
                self._state.unsettled |= any(attempt.charge != ask.size for attempt, _ in self._moves)
                self._moves.clear()
                return cohort, node
        self._hopeless.add(tier)
        return None

    def _clear(self, ask: Ask, node: Node, seen: set[Node], depth: int) -> bool:
        """Move attempts off the node until the ask's task fits."""
        if node in seen or node.held or depth > LONGEST_CHAIN or self._steps <= 0:
            return False
        seen.add(node)
        self._steps -= 1
        movable = [attempt for attempt in node.launching if self._may_move(attempt.ask)]
        at_best: Vector = node.free + sum(attempt.charge for attempt in movable)
        if not fits(ask.size, at_best) or not ask.allows(node, self._state.now):
            return False
        made = len(self._moves)
        for attempt in reversed(movable):
            if fits(ask.size, node.free):
                break
            if home := self._new_home(attempt, seen, depth):
                launching.relocate(self._state, attempt, home)
                self._moves.append((attempt, node))
            elif not fits(ask.size, at_best := at_best - attempt.charge):
                break
        if fits(ask.size, node.free):
            return True
        while len(self._moves) > made:
            launching.relocate(self._state, *self._moves.pop())
        return False

    def _may_move(self, ask: Ask) -> bool:
        """A chain has to end in free room."""
        return not ask.kind.gang and ask.spread is None and self._rooms.best(ask.kind) is not None

    def _new_home(self, attempt: Attempt, seen: set[Node], depth: int) -> Node | None:
        ask, rooms, label = attempt.ask, self._rooms, attempt.node.label
        if attempt.locality in (None, Level.OFF_SWITCH):
            return rooms.best_for(ask, lambda node: node not in seen and node.label == label)
        cohort = ask.backlog.cohort_of(attempt.index)
        places, names = (rooms.hosts, cohort.hosts) if attempt.locality is Level.NODE else (rooms.racks, cohort.racks)
        homes = [node for name in names for node in places.get(name, ()) if node not in seen and node.label == label]
        direct = next((node for node in homes if rooms.takes(ask, node)), None)
        return direct or next((node for node in homes if self._clear(ask, node, seen, depth + 1)), None)
