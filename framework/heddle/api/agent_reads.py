"""Threads for reading from agents. They are apart from the API's own, so a frozen agent delays only its own readers."""

from collections.abc import Callable
from typing import TypeVar

import anyio

from heddle.api.limiter import Limiter

T = TypeVar("T")

THREADS = 32
THREADS_FOR_ONE_AGENT = 4
PATIENCE = 5.0


class AgentReads:
    def __init__(self) -> None:
        self._threads = anyio.CapacityLimiter(THREADS)
        self._limiter = Limiter(
            THREADS, THREADS_FOR_ONE_AGENT, PATIENCE, "The task's agent has too many reads waiting."
        )

    async def run(self, address: str, read: Callable[[], T]) -> T:
        async with self._limiter.admit(address):
            return await anyio.to_thread.run_sync(read, limiter=self._threads)
