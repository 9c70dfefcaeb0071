"""A bound on how many requests of a costly kind are served at once. Those that wait hold no thread."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from weakref import WeakValueDictionary

from heddle.service.errors import Overloaded


class Limiter:
    """Admits `total` requests at once, and `each` for one key, such as a user. Only the event loop may call it.

    A request waits behind those of its own key first, so that a key with many can't push another to the back.
    """

    def __init__(self, total: int, each: int, patience: float, refusal: str) -> None:
        self._all = asyncio.Semaphore(total)
        self._by_key: WeakValueDictionary[str, asyncio.Semaphore] = WeakValueDictionary()
        self._each = each
        self._patience = patience
        self._refusal = refusal

    @asynccontextmanager
    async def admit(self, key: str) -> AsyncIterator[None]:
        """Raises Overloaded if the request has not been admitted after `patience` seconds."""
        own = self._by_key.setdefault(key, asyncio.Semaphore(self._each))
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._patience):
                    await held.enter_async_context(own)
                    await held.enter_async_context(self._all)
            except TimeoutError:
                raise Overloaded(f"{self._refusal} Try again shortly.") from None
            yield
