import asyncio

from heddle.api.limiter import Limiter
from heddle.service.errors import Overloaded


def admitted(limiter, keys):
    """Returns each key, or its refusal, in the order in which they were served."""
    order = []

    async def ask(key):
        try:
            async with limiter.admit(key):
                await asyncio.sleep(0)
                order.append(key)
        except Overloaded as refusal:
            order.append(str(refusal))

    async def ask_all():
        await asyncio.gather(*map(ask, keys))

    asyncio.run(ask_all())
    return order


def test_a_key_with_many_requests_does_not_push_another_to_the_back():
    assert admitted(Limiter(1, 1, 60, "Busy."), "aaab") == list("abaa")


def test_a_request_that_waits_too_long_is_refused_and_keeps_no_place():
    limiter = Limiter(2, 1, 0.01, "Busy.")

    async def refusal(key):
        try:
            async with limiter.admit(key):
                return None
        except Overloaded as error:
            return str(error)

    async def scenario():
        async with limiter.admit("a"):
            found = [await refusal("a"), await refusal("b")]
            async with limiter.admit("b"):
                found.append(await refusal("c"))
        return [*found, await refusal("a"), await refusal("c")]

    assert asyncio.run(scenario()) == ["Busy. Try again shortly.", None, "Busy. Try again shortly.", None, None]
