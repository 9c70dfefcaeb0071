"""Mesos's resources as the core's amounts, and back.

One name can have several entries in an offer, such as reserved and unreserved CPUs. The core sees their sum. A launch
must name the pool that each part comes from.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from heddle.core.values.resources import LARGEST_AMOUNT, UNIT, Amounts

Json: TypeAlias = dict[str, Any]

PORTS = "ports"
# Volumes, whole disks and resources that can be taken back are not interchangeable with the plain kind.
SPECIAL = frozenset({"disk", "revocable", "shared", "provider_id"})


class ShortfallError(Exception):
    """The offers don't hold what a launch needs."""


def thousandths(value: float) -> int:
    """Rounded as Mesos does: to the nearest, and halves up."""
    return int(value * UNIT + 0.5)


def amount_of(entry: Json) -> int:
    """Zero for the kinds that Heddle can't use. Ports are counted."""
    if not SPECIAL.isdisjoint(entry):
        return 0
    if entry["name"] == PORTS:
        return UNIT * sum(end - begin + 1 for begin, end in _spans(entry))
    return thousandths(entry["scalar"]["value"]) if "scalar" in entry else 0


def sum_amounts(entries: Iterable[Json]) -> dict[str, int]:
    amounts: dict[str, int] = {}
    for entry in entries:
        if amount := amount_of(entry):
            amounts[entry["name"]] = min(amounts.get(entry["name"], 0) + amount, LARGEST_AMOUNT)
    return amounts


def reserved_for(entry: Json) -> str | None:
    reservations = entry.get("reservations")
    role: str = reservations[-1]["role"] if reservations else entry.get("role", "*")
    return None if role == "*" else role


def usable_by(role: str, entry: Json) -> bool:
    """A reservation serves its role and the roles nested in it."""
    owner = reserved_for(entry)
    return owner is None or f"{role}/".startswith(f"{owner}/")


def _spans(entry: Json) -> list[tuple[int, int]]:
    return [(int(span["begin"]), int(span["end"])) for span in entry.get("ranges", {}).get("range", ())]


@dataclass(slots=True)
class Pool:
    template: Json  # an offered entry, less its amount
    amount: int = 0
    spans: list[tuple[int, int]] = field(default_factory=list)  # of ports

    def take(self, amount: int, ports: list[int]) -> Json:
        self.amount -= amount
        if not self.spans:
            return {**self.template, "scalar": {"value": amount / UNIT}}
        ranges = []
        wanted = amount // UNIT
        while wanted:
            begin, end = self.spans.pop()
            last = min(end, begin + wanted - 1)
            if last < end:
                self.spans.append((last + 1, end))
            ranges.append({"begin": begin, "end": last})
            ports += range(begin, last + 1)
            wanted -= last - begin + 1
        return {**self.template, "ranges": {"range": ranges}}


class Pools:
    """The resources of some offers of one agent, as a launch uses them up."""

    def __init__(self, entries: Iterable[Json]) -> None:
        self._pools: dict[str, list[Pool]] = {}
        for entry in entries:
            if amount := amount_of(entry):
                pool = self._pool_for(entry)
                pool.amount += amount
                if entry["name"] == PORTS:
                    pool.spans = sorted(pool.spans + _spans(entry), reverse=True)

    def _pool_for(self, entry: Json) -> Pool:
        template = entry.copy()
        del template["ranges" if entry["name"] == PORTS else "scalar"]
        pools = self._pools.setdefault(entry["name"], [])
        for pool in pools:
            if pool.template == template:
                return pool
        # Reserved ones go first: nobody else can use them.
        pools.insert(0 if reserved_for(entry) else len(pools), pool := Pool(template))
        return pool

    def holds(self, amounts: Amounts) -> bool:
        return all(sum(pool.amount for pool in self._pools.get(name, ())) >= need for name, need in amounts.items())

    def take(self, amounts: Amounts) -> tuple[list[Json], list[int]]:
        """Entries that add up to `amounts`, and the numbers of the ports among them."""
        entries: list[Json] = []
        ports: list[int] = []
        for name, need in amounts.items():
            for pool in self._pools.get(name, ()):
                if part := min(need, pool.amount):
                    entries.append(pool.take(part, ports))
                    need -= part
            if need:
                raise ShortfallError(f"its offers lack {need / UNIT:g} {name}")
        return entries, ports
