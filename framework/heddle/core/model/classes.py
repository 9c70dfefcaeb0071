"""Tasks that need the same things of a node are of one kind, and each kind has one bit.

A set of kinds is then an integer. "What fits this room?" and "what does this queue have waiting?" are both such sets,
so one `&` rules out a whole subtree of queues, however long its backlog.
"""

import math
from bisect import bisect_right
from dataclasses import dataclass
from heapq import heappop, heappush
from itertools import accumulate
from operator import or_

from heddle.core.model.nodes import Node
from heddle.core.values.attributes import canonical
from heddle.core.values.job_spec import Constraint
from heddle.core.values.resources import LANE, Vector, fits, lanes_of, shift_of, unpack

_CACHED_ROOMS = 10_000


@dataclass(slots=True, eq=False)
class Kind:
    size: Vector
    label: str
    constraints: tuple[Constraint, ...]
    gang: bool
    bit: int
    lanes: int
    asks: int = 0
    found_room_at: float = -math.inf  # in an earlier decision

    def suits(self, node: Node) -> bool:
        """Whether the node could run it, if it were empty."""
        return (fits(self.size, node.total) or not node.listed) and self.admits(node)

    def admits(self, node: Node) -> bool:
        if node.label != self.label and (self.label or not node.shared):
            return False
        return not self.constraints or all(_meets(node, constraint) for constraint in self.constraints)


def _meets(node: Node, constraint: Constraint) -> bool:
    agent = node.agent
    fallback = (canonical(agent.hostname),) if constraint.attribute == "hostname" else ()
    values = agent.attributes.get(constraint.attribute, fallback)
    return any(value in constraint.values for value in values) != constraint.negated


class Kinds:
    def __init__(self) -> None:
        self._kinds: dict[tuple[Vector, str, tuple[Constraint, ...], bool], Kind] = {}
        self._spare_bits: list[int] = []
        # For each resource: the amounts asked for, in order, and the kinds that ask for no more than each.
        self._ladders: list[tuple[int, list[int], list[int]]] | None = None
        self._fitting: dict[Vector, int] = {}
        self.all = 0
        self.gangs = 0

    def acquire(self, size: Vector, label: str, constraints: tuple[Constraint, ...], gang: bool) -> Kind:
        key = size, label, constraints, gang
        kind = self._kinds.get(key)
        if kind is None:
            bit = heappop(self._spare_bits) if self._spare_bits else 1 << len(self._kinds)
            kind = self._kinds[key] = Kind(*key, bit, lanes_of(size))
            self._toggle(kind)
        kind.asks += 1
        return kind

    def release(self, kind: Kind) -> None:
        kind.asks -= 1
        if not kind.asks:
            del self._kinds[kind.size, kind.label, kind.constraints, kind.gang]
            heappush(self._spare_bits, kind.bit)
            self._toggle(kind)

    def fitting(self, room: Vector) -> int:
        """The kinds whose size fits the room."""
        found = self._fitting.get(room)
        if found is None:
            if self._ladders is None:
                self._ladders = self._build_ladders()
            if len(self._fitting) > _CACHED_ROOMS:
                self._fitting.clear()
            found = self.all
            for shift, amounts, kinds in self._ladders:
                found &= kinds[bisect_right(amounts, room >> shift & LANE)]
            self._fitting[room] = found
        return found

    def using(self, resources: Vector) -> int:
        """The kinds that ask for any of these resources."""
        return self.all & ~self.fitting(~lanes_of(resources))

    def _toggle(self, kind: Kind) -> None:
        self.all ^= kind.bit
        if kind.gang:
            self.gangs ^= kind.bit
        self._ladders = None
        self._fitting.clear()

    def _build_ladders(self) -> list[tuple[int, list[int], list[int]]]:
        asked = 0
        for kind in self._kinds.values():
            asked |= kind.lanes
        ladders = []
        for shift in map(shift_of, unpack(asked)):
            rungs = sorted((kind.size >> shift & LANE, kind.bit) for kind in self._kinds.values())
            kinds = list(accumulate((bit for _, bit in rungs), or_, initial=0))
            ladders.append((shift, [amount for amount, _ in rungs], kinds))
        return ladders
