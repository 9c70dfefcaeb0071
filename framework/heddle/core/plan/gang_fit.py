"""Finding a node for each member of a gang, in room that is there now or that time limits will free."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby

from heddle.core.model.backlog import Cohort
from heddle.core.model.jobs import Ask, Job, places_of
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.resources import Vector, fits, shortfall

SEARCHED_MEMBERS, SEARCH_STEPS = 100, 5000


class Seating:
    """First fit, with the members that are hardest to place first."""

    def __init__(self, state: State, job: Job, for_good: bool = False) -> None:
        """`for_good`: disregard what will pass, such as maintenance."""
        self._state, self._for_good = state, for_good
        self.seats: list[tuple[Ask, Cohort, Node]] = []
        self.taken: dict[Node, Vector] = {}
        self.standing = {
            (ask, cohort): cohort.count
            for ask in sorted(job.asks, key=_ease)
            for cohort in sorted(ask.backlog.cohorts(), key=lambda cohort: (not cohort.strict, len(cohort.hosts)))
            if cohort.count
        }
        self._spread: dict[Ask, Counter[tuple[str, str | None]]] = {ask: Counter() for ask in job.asks}

    @property
    def complete(self) -> bool:
        return not self.standing

    def fill(self, rooms: Mapping[Node, Vector]) -> "Seating":
        """Seat whoever is still standing, taking the nodes in their order."""
        for ask, cohort in list(self.standing):
            self._fill_cohort(ask, cohort, rooms)
        return self

    def spread_over(self, rooms: Mapping[Node, Vector]) -> "Seating":
        """The same, but one member to a node before any gets a second."""
        for ask, cohort in list(self.standing):
            nodes = deque(() if cohort.prefer else rooms)
            while nodes and (ask, cohort) in self.standing:
                node = nodes.popleft()
                if fits(self.taken.get(node, 0) + ask.size, rooms[node]) and self.allows(ask, cohort, node):
                    self.seat(ask, cohort, node)
                    nodes.append(node)
            self._fill_cohort(ask, cohort, rooms)
        return self

    def follow(self, plan: Iterable[tuple[Ask, Cohort, Node]], rooms: Mapping[Node, Vector]) -> "Seating | None":
        for ask, cohort, node in plan:
            if not (fits(self.taken.get(node, 0) + ask.size, rooms.get(node, 0)) and self.allows(ask, cohort, node)):
                return None
            self.seat(ask, cohort, node)
        return self if self.complete else None

    def allows(self, ask: Ask, cohort: Cohort, node: Node) -> bool:
        if (ask, cohort) not in self.standing:
            return False
        if not (ask.kind.admits(node) if self._for_good else ask.allows(node, self._state.now)):
            return False
        return ask.spread is None or ask.spread_left(node, self._spread[ask]) > 0

    def seat(self, ask: Ask, cohort: Cohort, node: Node) -> None:
        self.seats.append((ask, cohort, node))
        self.taken[node] = self.taken.get(node, 0) + ask.size
        if ask.spread is not None:
            self._spread[ask].update(places_of(node))
        self.standing[ask, cohort] -= 1
        if not self.standing[ask, cohort]:
            del self.standing[ask, cohort]

    def unseat_last(self) -> None:
        ask, cohort, node = self.seats.pop()
        self.taken[node] -= ask.size
        if not self.taken[node]:
            del self.taken[node]
        if ask.spread is not None:
            self._spread[ask].subtract(places_of(node))
        self.standing[ask, cohort] = self.standing.get((ask, cohort), 0) + 1

    def _fill_cohort(self, ask: Ask, cohort: Cohort, rooms: Mapping[Node, Vector]) -> None:
        for node in self.choices(cohort, rooms):
            if (ask, cohort) not in self.standing:
                return
            while fits(self.taken.get(node, 0) + ask.size, rooms[node]) and self.allows(ask, cohort, node):
                self.seat(ask, cohort, node)

    def choices(self, cohort: Cohort, rooms: Mapping[Node, Vector]) -> Iterator[Node]:
        if cohort.prefer:
            yield from (node for node in self._state.cluster.nodes_in(cohort.hosts, cohort.racks) if node in rooms)
        if not cohort.strict:
            yield from rooms


def _ease(ask: Ask) -> tuple[bool, float]:
    return not (ask.kind.constraints or ask.backlog.strict), -ask.shares[0].part_of_cluster(ask.size)


def search(state: State, job: Job, rooms: Mapping[Node, Vector], for_good: bool = False) -> Seating | None:
    """Backtracks, within bounds, where members differ and so first fit may have missed an arrangement."""
    seating, steps = Seating(state, job, for_good), iter(range(SEARCH_STEPS))
    members = [member for member, count in seating.standing.items() for _ in range(min(count, SEARCHED_MEMBERS + 1))]
    if len(seating.standing) < 2 or len(members) > SEARCHED_MEMBERS or not fits(job.size, sum(rooms.values())):
        return None
    picky = any(ask.backlog.prefers or ask.kind.constraints or ask.spread is not None for ask in job.asks)

    def seat_the_rest() -> bool:
        if seating.complete:
            return True
        ask, cohort = members[len(seating.seats)]
        tried: set[Node | Vector] = set()
        for node, _ in zip(seating.choices(cohort, rooms), steps, strict=False):
            left = rooms[node] - seating.taken.get(node, 0)
            if (alike := node if picky else left) in tried or not fits(ask.size, left):
                continue
            if seating.allows(ask, cohort, node):
                tried.add(alike)
                seating.seat(ask, cohort, node)
                if seat_the_rest():
                    return True
                seating.unseat_last()
        return False

    return seating if seat_the_rest() else None


def soonest(state: State, job: Job, nodes: Iterable[Node]) -> tuple[float, Seating] | None:
    """The earliest start that time limits make sure of.

    It takes the nodes that come free last, which leaves as much as possible of today's room to others.
    """
    rooms = {node: node.known_room() for node in nodes if not (node.reservations or node.suspended)}
    ends = [attempt for node in rooms for attempt in node.attempts if attempt.deadline < math.inf]
    ends.sort(key=lambda attempt: attempt.deadline)
    total, size, root = sum(rooms.values()), job.size, job.asks[0].shares[-1]
    # Under a quota, the room that is free now may not all be ours to use.
    others = root.used - size + total
    # Of the nodes that are free already, those whose offers are in hand come first.
    order = sorted(rooms, key=lambda node: (bool(node.offers), -node.ordinal))

    def is_enough() -> bool:
        return fits(size, total) and not (root.limit and root.limit.excess(others - total, size))

    def attempt_seating() -> Seating:
        return Seating(state, job).fill({node: rooms[node] for node in reversed(order)})

    if is_enough() and (seating := attempt_seating()).complete:
        return state.now, seating
    tried = 0
    for deadline, ending in groupby(ends, key=lambda attempt: attempt.deadline):
        for attempt in ending:
            rooms[attempt.node] += attempt.charge
            total += attempt.charge
            order.append(attempt.node)
        # On a big cluster, trying at every deadline would cost more than a slightly late promise does.
        due = len(order) > tried * 1.01 or len(order) == len(rooms) + len(ends)
        if due and is_enough():
            if (seating := attempt_seating()).complete:
                return max(state.now, deadline), seating
            tried = len(order)
    return None


def hopeful(state: State, job: Job, nodes: Iterable[Node], stalls: Mapping[Node, int]) -> Seating:
    """With no promise to be had: all the room that there is, and for the rest the nodes that lack least."""
    size = min(job.asks, key=_ease).size
    rooms = {node: 0 if node.reservations else node.known_room() for node in nodes}
    seating = Seating(state, job).fill(dict(sorted(rooms.items(), key=lambda pair: not pair[0].offers)))
    lack = {node: shortfall(seating.taken.get(node, 0) + size, room) for node, room in rooms.items()}
    order = sorted(rooms, key=lambda node: (stalls.get(node, 0), bool(node.reservations), lack[node], not node.held))
    totals = {node: node.total for node in order}
    if seating.fill(totals).complete or (seating := Seating(state, job).fill(totals)).complete:
        return seating
    totals = {node: node.total for node in rooms}  # in the order in which it was judged to fit
    seating = Seating(state, job).fill(totals)
    return seating if seating.complete else search(state, job, totals) or seating
