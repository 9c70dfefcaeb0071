"""Things to do at a later time. The core has no clock, so they run when a driver next says what time it is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from heapq import heapify, heappop, heappush
from itertools import count


@dataclass(slots=True, eq=False)
class Timer:
    at: float
    action: Callable[[], None] | None  # None once it has run or is cancelled


class Timers:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = count()
        self._cancelled = 0

    def set(self, at: float, action: Callable[[], None]) -> Timer:
        timer = Timer(at, action)
        heappush(self._heap, (at, next(self._order), timer))
        return timer

    def cancel(self, timer: Timer | None) -> None:
        if timer is None or timer.action is None:
            return
        timer.action = None
        self._cancelled += 1
        # Deadlines days away are nearly all cancelled, and would pile up.
        if self._cancelled > len(self._heap) // 2 + 100:
            self._heap = [entry for entry in self._heap if entry[2].action]
            heapify(self._heap)
            self._cancelled = 0

    def next_at(self) -> float | None:
        while self._heap and self._heap[0][2].action is None:
            heappop(self._heap)
            self._cancelled -= 1
        return self._heap[0][0] if self._heap else None

    def due(self, now: float) -> Iterator[Callable[[], None]]:
        while (at := self.next_at()) is not None and at <= now:
            timer = heappop(self._heap)[2]
            action, timer.action = timer.action, None
            if action:
                yield action
