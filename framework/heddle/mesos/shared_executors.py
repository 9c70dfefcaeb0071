"""Telling a launch that crossed a shared executor's idle exit from an executor that can't start.

Mesos reports both alike. The first must cost the job nothing, and the second must not be retried for ever.
"""

import math
from typing import TypeAlias

from heddle.core.values.records import AttemptRecord

REMEMBERED = 50_000

Key: TypeAlias = tuple[str | None, str]  # the ids of an agent and an executor


class SharedExecutors:
    def __init__(self) -> None:
        # For each, oldest first: the time of the last launch that may have been sent while it ran.
        self._ran_until: dict[Key, float] = {}
        self._last_launch = 0.0

    def launched(self, attempt: AttemptRecord) -> None:
        self._last_launch = max(self._last_launch, attempt.launched)

    def seen_running(self, executor: Key) -> None:
        self._ran_until.pop(executor, None)
        self._ran_until[executor] = math.inf
        if len(self._ran_until) > REMEMBERED:
            self._ran_until = dict(list(self._ran_until.items())[REMEMBERED // 2 :])

    def ended_before(self, executor: Key, attempt: AttemptRecord) -> bool:
        """Notes that the executor has ended. Returns whether it may have been running at the attempt's launch."""
        if executor not in self._ran_until:
            return False
        self._ran_until[executor] = min(self._ran_until[executor], self._last_launch)
        return attempt.launched <= self._ran_until[executor]
