"""An exact search for a way to fit a gang's members on nodes. It keeps its place, so it can stop after any step.

Members that are alike are only counted, and so are nodes. A pattern says how many members of each kind one node takes.
The search gives each node a pattern, depth first. Beside it runs the linear program in which nodes can be divided among
patterns. That nearly always proves the gang too big, or leaves only a few nodes to search.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import compress
from operator import add, itemgetter, mul
from typing import NamedTuple

from heddle.core.model.simplex import TOLERANCE, Simplex
from heddle.core.model.timers import Timer
from heddle.core.values.resources import Vector, fits, how_many

REMEMBERED = 500_000  # the most numbers to keep of dead ends. To forget them only costs time


class Option(NamedTuple):
    """A kind of member that a node may take."""

    most: int
    kind: int
    size: Vector
    limits: tuple[int, ...]  # the rows of the spread limits that it counts against


class NodeKind(NamedTuple):
    room: Vector
    options: tuple[Option, ...]


class Problem(NamedTuple):
    sizes: tuple[Vector, ...]  # of each kind of member
    nodes: tuple[NodeKind, ...]
    # The members of each kind, as a negative number, then each spread limit, and then the nodes of each kind.
    rows: tuple[int, ...]


class Pattern(NamedTuple):
    node: int  # its kind
    counts: tuple[int, ...]  # for each of its options
    column: dict[int, int]  # what it takes from each row


def _fill(problem: Problem, node: int, first: Sequence[int], left: Sequence[int]) -> Pattern:
    """Returns the pattern that begins with these counts, as far as `left` allows, and then takes all that it can."""
    (room, options), counts = problem.nodes[node], list[int]()
    column = {len(left) - len(problem.nodes) + node: 1}
    for at, (most, kind, size, limits) in enumerate(options):
        count = min(first[at] if at < len(first) else min(most, how_many(size, room)), -left[kind])
        for row in limits:
            count = min(count, left[row] - column.get(row, 0))
        for row in limits:
            column[row] = column.get(row, 0) + count
        column[kind], room = -count, room - count * size
        counts.append(count)
    return Pattern(node, tuple(counts), column)


def _following(problem: Problem, pattern: Pattern, left: Sequence[int]) -> Pattern | None:
    """Returns the node's next pattern, counting down. Fewer of the last kind gain nothing, except under a limit."""
    first = list(pattern.counts if problem.nodes[pattern.node].options[-1].limits else pattern.counts[:-1])
    while first and not first[-1]:
        first.pop()
    return _fill(problem, pattern.node, [*first[:-1], first[-1] - 1], left) if first else None


class Packing:
    def __init__(self, problem: Problem) -> None:
        self.fits: bool | None = None  # until it is decided
        self.patterns: list[Pattern] = []  # one for each node that is used
        self.work = 0
        # `plan.gang_search` writes these two: when it goes on, and up to what work before it must be asked for again.
        self.timer: Timer | None = None
        self.wanted_until = 0
        self._problem, self._left = problem, list(problem.rows)
        self._first_node = len(problem.rows) - len(problem.nodes)
        # Of the nodes that have no pattern yet: their room, and the most members of each kind that they could take.
        self._room, self._places = 0, [0] * len(problem.sizes)
        for node, count in enumerate(problem.rows[self._first_node :]):
            self._count_nodes(node, count)
        self._failed: set[tuple[int, ...]] = set()
        self._undone: Pattern | None = None  # what the next node has just had
        self._guessed = 0  # how many of the patterns are the linear program's
        self._prices: Mapping[int, float] = {}  # of the rows, at which no pattern costs less than nothing
        self._program: Simplex[Pattern] | None = Simplex(problem.rows)
        self._candidate: Pattern | None = None  # the last that it was offered
        self._first_refused: Pattern | None = None

    def step(self) -> int:
        """Takes one step of the search or of the linear program, whichever has done less. Returns its work."""
        before, program = self.work, self._program
        if program and 2 * (done := program.work) < before:
            self._relax(program)
            self.work += program.work - done
        else:
            self._search()
        if self.fits is not None:
            self._failed, self._program = set(), None
        return self.work - before

    def _search(self) -> None:
        """Gives the next node its next pattern or, if there is none, takes back the last node's."""
        problem, left, pattern = self._problem, self._left, None
        if self._undone:
            pattern = _following(problem, self._undone, left)
        elif any(left[: len(problem.sizes)]) and self._may_fit():
            pattern = _fill(problem, next(compress(range(len(problem.nodes)), left[self._first_node :])), (), left)
        self.work += 2 + len(left) // 20 + (len(pattern.column) if pattern else 0)
        if pattern:
            self._take(pattern)
        elif not any(left[: len(problem.sizes)]):
            self.fits = True
        elif not self.patterns:
            self.fits = False
        else:
            if len(self._failed) * len(left) > REMEMBERED:
                self._failed.clear()
            if self._undone:
                self._failed.add(tuple(left))
            self._undo()

    def _may_fit(self) -> bool:
        """Returns False if it is proved that the members that are left don't fit the nodes that are left."""
        left = self._left
        worth = math.fsum([price * left[row] for row, price in self._prices.items()])
        return (
            min(map(add, left, self._places)) >= 0
            and fits(-sum(map(mul, left, self._problem.sizes)), self._room)
            and worth >= -2 * TOLERANCE * sum(left[self._first_node :])
            and tuple(left) not in self._failed
        )

    def _relax(self, program: Simplex[Pattern]) -> None:
        """Offers the linear program the next pattern, round and round, until it has refused all of them in a row."""
        problem, last = self._problem, self._candidate
        node = (last.node + 1) % len(problem.nodes) if last else 0
        pattern = (last and _following(problem, last, problem.rows)) or _fill(problem, node, (), problem.rows)
        self._candidate = pattern
        if program.improve(pattern.column, pattern):
            self._first_refused = None
        elif self._first_refused is None:
            self._first_refused = pattern
        elif self._first_refused == pattern:
            self._start_from(program)

    def _start_from(self, program: Simplex[Pattern]) -> None:
        """Starts the search anew from the solution, rounded. Its fractions of nodes come last, and are undone first."""
        while self.patterns:
            self._undo()
        self._prices, self._program = program.prices, None
        copies = [
            (nodes - copy, each)
            for each, nodes in program.solution()
            for copy in range(min(math.ceil(nodes), self._left[self._first_node + each.node]))
        ]
        for part, each in sorted(copies, key=itemgetter(0), reverse=True) if self._may_fit() else ():
            if self._left[self._first_node + each.node]:
                self._take(_fill(self._problem, each.node, each.counts, self._left))
                if part < 1 and not self._may_fit():
                    self._undo()
        self._guessed, self._undone = len(self.patterns), None
        self.work += sum([len(each.column) for _, each in copies])

    def _take(self, pattern: Pattern) -> None:
        self.patterns.append(pattern)
        self._undone = None
        self._count(pattern, -1)

    def _undo(self) -> None:
        self._count(pattern := self.patterns.pop(), 1)
        self._undone = pattern if len(self.patterns) >= self._guessed else None
        self._guessed = min(self._guessed, len(self.patterns))

    def _count(self, pattern: Pattern, sign: int) -> None:
        for row, amount in pattern.column.items():
            self._left[row] += sign * amount
        self._count_nodes(pattern.node, sign)

    def _count_nodes(self, node: int, count: int) -> None:
        room, options = self._problem.nodes[node]
        self._room += count * room
        for option in options:
            self._places[option.kind] += count * option.most
