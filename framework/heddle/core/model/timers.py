"""Things to do at a later time. A timer is data: `scheduler.TIMERS` says which function each kind calls."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from heapq import heapify, heappop, heappush


class Due(Enum):
    LOCALITY_DELAY = auto()
    DEFERRED_DELAY = auto()
    RETRY = auto()
    GANG_RESTART = auto()
    GANG_TIMEOUT = auto()
    GANG_PACKING = auto()
    LIFETIME = auto()
    DEPENDENCY_ENDED = auto()
    MAX_WAIT = auto()
    KILL_AGAIN = auto()
    SUSPEND_STATE_AGAIN = auto()
    UNREACHABLE_TIMEOUT = auto()
    HOLD_REVIEW = auto()
    STARVATION = auto()
    PREEMPTION = auto()
    JOB_BLACKLIST_EXPIRY = auto()
    CLUSTER_BLACKLIST_EXPIRY = auto()
    LOST_NODE_EXPIRY = auto()
    MAINTENANCE = auto()
    DRAIN_DEADLINE = auto()
    AVAILABILITY = auto()
    PROBE = auto()
    DECISION = auto()  # nothing but a call of `decide`


@dataclass(slots=True, eq=False)
class Timer:
    at: float
    kind: Due
    arguments: tuple[object, ...]
    pending: bool = True  # until it is due or cancelled


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._count = self._cancelled = 0

    def set(self, at: float, kind: Due, *arguments: object) -> Timer:
        timer = Timer(at, kind, arguments)
        self._count += 1
        heappush(self._heap, (at, self._count, timer))
        return timer

    def bring_forward(self, timer: Timer | None, at: float, kind: Due, *arguments: object) -> Timer:
        """Returns a timer that is due by `at`: the given one if it will do, or else one in its place."""
        if timer and timer.pending and timer.at <= at:
            return timer
        self.cancel(timer)
        return self.set(at, kind, *arguments)

    def cancel(self, timer: Timer | None) -> None:
        if timer is None or not timer.pending:
            return
        timer.pending, timer.arguments = False, ()
        self._cancelled += 1
        # Deadlines days away are nearly all cancelled, and would pile up.
        if self._cancelled > len(self._heap) // 2 + 100:
            self._heap = [entry for entry in self._heap if entry[2].pending]
            heapify(self._heap)
            self._cancelled = 0

    def next_at(self) -> float | None:
        while self._heap and not self._heap[0][2].pending:
            heappop(self._heap)
            self._cancelled -= 1
        return self._heap[0][0] if self._heap else None

    def take_due(self, now: float) -> Iterator[Timer]:
        while (at := self.next_at()) is not None and at <= now:
            timer = heappop(self._heap)[2]
            timer.pending = False
            yield timer
