"""Bounds the memory of the submissions in flight. Checking a job file can take a hundred times its size."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeVar

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from heddle.api.limiter import Limiter
from heddle.spec.document import Document
from heddle.spec.submission import parse_submission

T = TypeVar("T")

SMALL_FILE = 64 * 1024  # with its aliases written out. Such a file never waits for a larger one
LARGE_BODIES = 8  # held in memory at once
LARGE_BODIES_OF_ONE_USER = 2
PATIENCE = 20.0  # less than the server's own for a request that has stalled, since a waiting body is not read
BUSY = "The scheduler is busy with other large job files."


class Intake:
    def __init__(self) -> None:
        self._bodies = Limiter(LARGE_BODIES, LARGE_BODIES_OF_ONE_USER, PATIENCE, BUSY)
        self._checks = Limiter(1, 1, PATIENCE, BUSY)  # threads share one interpreter, so more would be no faster

    async def take(self, request: Request, user: str, file: str, submit: Callable[[Document], T]) -> T:
        """Reads the request's job file, and returns what `submit` makes of it in a thread.

        Raises Overloaded if the file is large and its turn has not come in time.
        """
        chunked = "transfer-encoding" in request.headers  # so its size is not known
        large = chunked or int(request.headers.get("content-length", 0)) > SMALL_FILE
        async with self._bodies.admit(user) if large else nullcontext():
            content = await request.body()

            def submit_if_small() -> T | None:
                document = parse_submission(content, file)
                return submit(document) if len(content) + document.expansion <= SMALL_FILE else None

            if len(content) <= SMALL_FILE and (done := await run_in_threadpool(submit_if_small)) is not None:
                return done
            async with self._checks.admit(user):
                return await run_in_threadpool(lambda: submit(parse_submission(content, file)))
