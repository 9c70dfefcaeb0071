"""Offers, as a Mesos master makes them to its only framework.

An offer never grows: what comes free later is another offer. What a framework gives back is filtered for as long as
it asks, and a filter hides only offers that are no larger than what was refused.

One shortcut keeps long runs cheap and lets them end. If an agent is refused twice while nothing changes, asking a
third time is pointless, so that filter sleeps. The next change wakes it, to expire when its turn would have come.
"""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from heddle.core.values.attributes import canonical
from heddle.core.values.events import Agent, Listing, Offered
from heddle.core.values.resources import LANE, LANE_BITS, UNIT, Amounts, Vector, fits, pack, unpack
from heddle.sim.timeline import Timeline, later

DEFAULT_PORTS = 1000 * UNIT
# An offer has at least one of these.
MINIMUM_CPUS = 10
MINIMUM_MEM = 32 * UNIT
SHORTEST_FILTER = 1.0


class ProtocolViolation(Exception):
    """The scheduler did something that Mesos would refuse, or that would never end."""


@dataclass(frozen=True, slots=True)
class Node:
    """Its name is also its agent's id."""

    name: str
    resources: Amounts
    rack: str | None = None
    attributes: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class _Stock:
    """What one agent has that is neither in use, nor on offer, nor on its way back."""

    listing: Listing
    position: int
    free: Vector
    filters: dict[Vector, "_Filter"] = field(default_factory=dict)  # the latest, by what was refused
    refused_in: int = -1  # the epoch of its last refusal


@dataclass(slots=True, eq=False)
class _Filter:
    stock: _Stock
    refused: Vector
    since: float
    seconds: float


class Allocator:
    def __init__(self, offer_delay: float) -> None:
        self._offer_delay = offer_delay
        self._stocks: dict[str, _Stock] = {}
        self._positions = itertools.count()
        self._offers: dict[str, tuple[_Stock, Vector]] = {}
        self._offer_numbers = itertools.count(1)
        self._suppressed = False
        self._stirred: set[_Stock] = set()  # those that may have something new to offer
        self._filtered: set[_Stock] = set()
        self._returning: Timeline[tuple[_Stock, Vector]] = Timeline()
        self._expiring: Timeline[_Filter] = Timeline()
        self._asleep: list[_Filter] = []
        self._epoch = 0

    def add(self, node: Node) -> None:
        if node.name in self._stocks:
            return
        total = {"ports": DEFAULT_PORTS, **node.resources}
        attributes = {name: tuple(map(canonical, values)) for name, values in node.attributes.items()}
        agent = Agent(node.name, node.name, node.rack and canonical(node.rack), attributes, f"{node.name}:5051")
        stock = self._stocks[node.name] = _Stock(Listing(agent, total), next(self._positions), pack(total))
        self._stirred.add(stock)

    def remove(self, name: str) -> list[str]:
        """Returns the offers that are now rescinded."""
        stock = self._stocks.pop(name, None)
        rescinded = [offer_id for offer_id, (owner, _) in self._offers.items() if owner is stock]
        for offer_id in rescinded:
            del self._offers[offer_id]
        return rescinded

    def listings(self) -> list[Listing]:
        return [stock.listing for stock in self._stocks.values()]

    def outstanding(self) -> dict[str, tuple[str, Amounts]]:
        """The node and resources of each offer that has had no answer, by the offer's id."""
        return {key: (stock.listing.agent.id, unpack(size)) for key, (stock, size) in self._offers.items()}

    def accept(self, now: float, node: str, offer_ids: Sequence[str], claim: Vector, refuse: float) -> None:
        pieces = self._answer(offer_ids)
        if [stock.listing.agent.id for stock in pieces] != [node]:
            raise ProtocolViolation(f"at {now}: a launch on {node} names offers {list(offer_ids)}, not all its own")
        [(stock, offered)] = pieces.items()
        if not fits(claim, offered):
            raise ProtocolViolation(f"at {now}: a launch on {node} takes {unpack(claim)} of only {unpack(offered)}")
        if offered > claim:
            self._refuse(now, stock, offered - claim, refuse)

    def decline(self, now: float, offer_ids: Sequence[str], refuse: float) -> None:
        # Unlike ACCEPT, DECLINE doesn't merge: each offer gets a filter of its own.
        for offer_id in offer_ids:
            [(stock, offered)] = self._answer([offer_id]).items()
            self._refuse(now, stock, offered, refuse)

    def withdraw(self, now: float, offer_ids: Iterable[str]) -> None:
        """Takes back those of the offers that are still open, with no filter."""
        for stock, offered in self._answer([key for key in offer_ids if key in self._offers]).items():
            self._restock(now, stock, offered)

    def release(self, now: float, node: str, claim: Vector) -> None:
        self._restock(now, self._stocks[node], claim)

    def suppress(self) -> None:
        self._suppressed = True

    def revive(self) -> None:
        self._suppressed = False
        for stock in self._filtered:
            stock.filters.clear()
        self._stirred |= self._filtered
        self._filtered = set()
        self._expiring = Timeline()
        self._asleep.clear()
        self._epoch += 1

    def note_change(self, now: float) -> None:
        """Something has happened that might make the framework want what it refused."""
        self._epoch += 1
        for asleep in self._asleep:
            turns = max(1, math.ceil((now - asleep.since) / asleep.seconds)) if asleep.seconds else 0
            self._expiring.add(max(now, later(asleep.since, turns * asleep.seconds)), asleep)
        self._asleep.clear()

    def next_time(self, now: float) -> float:
        if self._suppressed:
            return math.inf
        return now if self._stirred else min(self._returning.next_time(), self._expiring.next_time())

    def make_offers(self, now: float) -> list[Offered]:
        for stock, returned in self._returning.take_due(now):
            stock.free += returned
            self._stirred.add(stock)
        for expired in self._expiring.take_due(now):
            if expired.stock.filters.get(expired.refused) is expired:
                del expired.stock.filters[expired.refused]
            self._stirred.add(expired.stock)
        if self._suppressed:
            return []
        stirred, self._stirred = sorted(self._stirred, key=lambda stock: stock.position), set()
        return [self._offer(stock) for stock in stirred if self._worth_offering(stock)]

    def _worth_offering(self, stock: _Stock) -> bool:
        free = stock.free
        return (
            (free & LANE >= MINIMUM_CPUS or free >> LANE_BITS & LANE >= MINIMUM_MEM)
            and self._stocks.get(stock.listing.agent.id) is stock
            and not any(fits(free, refused) for refused in stock.filters)
        )

    def _offer(self, stock: _Stock) -> Offered:
        offer_id, size, stock.free = f"o{next(self._offer_numbers)}", stock.free, 0
        self._offers[offer_id] = stock, size
        return Offered(offer_id, stock.listing.agent, unpack(size))

    def _answer(self, offer_ids: Sequence[str]) -> dict[_Stock, Vector]:
        pieces: dict[_Stock, Vector] = {}
        for offer_id in offer_ids:
            if offer_id not in self._offers:
                raise ProtocolViolation(f"offer {offer_id} was answered twice, or after it was rescinded")
            stock, size = self._offers.pop(offer_id)
            pieces[stock] = pieces.get(stock, 0) + size
        return pieces

    def _refuse(self, now: float, stock: _Stock, refused: Vector, seconds: float) -> None:
        self._restock(now, stock, refused)
        again, stock.refused_in = stock.refused_in == self._epoch, self._epoch
        if not seconds and not again:
            return
        new = _Filter(stock, refused, now, max(seconds, SHORTEST_FILTER) if seconds else 0)
        stock.filters[refused] = new
        self._filtered.add(stock)
        if again:
            self._asleep.append(new)
        else:
            self._expiring.add(later(now, new.seconds), new)

    def _restock(self, now: float, stock: _Stock, size: Vector) -> None:
        if self._offer_delay:
            self._returning.add(later(now, self._offer_delay), (stock, size))
        else:
            stock.free += size
            self._stirred.add(stock)
