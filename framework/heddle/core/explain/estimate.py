"""An expected start for an ask that has no promise, wherever time limits allow one.

It takes each task to run up to its time limit, and the asks of the leaf to start in their order. It counts resources in
sum, and then makes sure that some one node would have room. Later arrivals and other queues' backlogs are left out.
"""

import math
from collections.abc import Callable, Iterator
from functools import cache
from heapq import heapify, heappop, heappush
from itertools import chain, repeat, tee
from operator import attrgetter

from heddle.core.accounting import ordering
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.classes import TaskClass
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask
from heddle.core.model.nearest import Nearest
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import timeline
from heddle.core.plan.precedence import Request, Right
from heddle.core.values.resources import Vector, fits, how_many, lacking


class Estimates:
    """Good until the next event, because it remembers what it has worked out."""

    def __init__(self, state: State, nearest: Callable[[], Nearest]) -> None:
        self._state, self._nearest, self._growth = state, nearest, _growth_of_room(state)
        self._on_a_node: dict[TaskClass, float] = {}
        self._in_order, self._running = cache(self._simulate), cache(self._list_running)

    def start_of(self, ask: Ask, hold: Hold | None) -> float | None:
        state = self._state
        if not state.classes.timed:
            return None
        if hold and hold.charged:
            start = min(each.start for each in ask.holds)  # one on standby may be the earliest
        else:
            pools = (ask.root, *ask.maximums)
            start = max(self._in_order(ask.leaf, pool).get(ask, math.inf) for pool in pools)
            if start < math.inf and not ask.task_class.gang:
                start = max(start, self._earliest_node(ask))
        return start if state.now < start < math.inf else None

    def _earliest_node(self, ask: Ask) -> float:
        """Asks only the nodes that might have room before the earliest that has been found."""
        if ask.task_class not in self._on_a_node:
            state, request, best = self._state, Request(ask, math.inf, Right.NONE), math.inf
            lent = (each.node for each in state.holds.borrowers.get(ask.job.id, ()))
            roomy = self._nearest().with_room(ask.size, ask.task_class.suitable(state.cluster.sets))
            self._growth, growth = tee(self._growth)
            for at, room, node in chain(zip(repeat(state.now), repeat(ask.size), chain(lent, roomy)), growth):
                if at >= best:
                    break
                if fits(ask.size, room) and node.usable and ask.task_class.suits(node):
                    best = min(best, timeline.earliest(node, request, ask.size, state.now))
            self._on_a_node[ask.task_class] = best
        return self._on_a_node[ask.task_class]

    def _list_running(self, pool: QueuePartition) -> list[tuple[float, Vector]]:
        releases = [(each.deadline, each.charge) for each in timeline.attempts_under(pool) if each.deadline < math.inf]
        heapify(releases)
        return releases

    def _simulate(self, leaf: QueuePartition, pool: QueuePartition) -> dict[Ask, float]:
        """Returns when each of the leaf's asks first starts under one limit, or within all that the nodes have."""
        limit = pool.limit or pool.guarantee
        ceiling, mask = limit.vector, limit.mask
        releases, used, now = list(self._running(pool)), pool.running, self._state.now
        starts: dict[Ask, float] = {}
        for ask in sorted(leaf.waiting, key=ordering.position):
            step, left = ask.step & mask, 1 if ask.task_class.gang else ask.backlog.count
            at_once = how_many(step, ceiling)
            # A long array keeps the whole pool busy, wave after wave, until its last two.
            waves = max(0, left // at_once - 2) if 0 < at_once < left else 0
            left -= waves * at_once
            while left:
                if count := min(left, how_many(step, lacking(ceiling, used & mask))):
                    starts.setdefault(ask, now)
                    left, used = left - count, used + count * step
                    heappush(releases, (now + ask.span, count * step))
                elif releases and releases[0][0] < math.inf:
                    at, size = heappop(releases)
                    now, used = max(now, at), used - size
                else:
                    return starts
            if waves:
                if ask.span == math.inf:
                    return starts
                now += waves * ask.span
                releases = [(at + waves * ask.span, size) for at, size in releases]
        return starts


def _growth_of_room(state: State) -> Iterator[tuple[float, Vector, Node]]:
    """Yields each time by which an attempt is gone, in order, with all that our tasks then leave of its node."""
    room: dict[Node, Vector] = {}
    for attempt in sorted(
        (each for each in state.attempts.values() if each.deadline < math.inf), key=attrgetter("deadline")
    ):
        node = attempt.node
        room[node] = (room[node] if node in room else node.unused()) + attempt.ask.size
        yield attempt.deadline, room[node], node
