"""Threads for recording listings of files. They are apart from the API's own, which a slow S3 would otherwise fill."""

from collections.abc import Callable
from typing import TypeVar

import anyio

from heddle.api.limiter import Limiter

T = TypeVar("T")

AT_ONCE = 8
AT_ONCE_FOR_ONE_USER = 4
PATIENCE = 20.0


class FileWork:
    """For the routes of one port, since each has an event loop of its own."""

    def __init__(self) -> None:
        self._threads = anyio.CapacityLimiter(AT_ONCE)
        self.admit = Limiter(AT_ONCE, AT_ONCE_FOR_ONE_USER, PATIENCE, "The scheduler is busy with other files.").admit

    async def run(self, work: Callable[[], T]) -> T:
        return await anyio.to_thread.run_sync(work, limiter=self._threads)
