"""Amounts of resources, in integer thousandths of a CPU, a MiB or any other unit.

Outside the core an amount is a mapping, `{"cpus": 1500}`. Inside, it is packed into one integer with a 64-bit lane
for each resource, so that adding, subtracting or comparing all resources at once is a single operation.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypeAlias

Amounts: TypeAlias = Mapping[str, int]
Vector: TypeAlias = int

UNIT = 1000
SMALLEST_TASK: Amounts = {"cpus": 20, "mem": 64 * UNIT}
SLIVER = SMALLEST_TASK["cpus"]  # the least CPU that a launch can claim
# Small enough that a million of them add up within a lane.
LARGEST_AMOUNT = 10**9 * UNIT

LANE_BITS = 64
LANE = (1 << LANE_BITS) - 1
MAX_NAMES = 256
# The top bit of each lane. A subtraction sets it exactly when it has to borrow.
SIGNS = sum(1 << (LANE_BITS * lane + LANE_BITS - 1) for lane in range(MAX_NAMES))

# Names are interned as they are met. Which lane a name gets never shows in a result.
_shifts: dict[str, int] = defaultdict(lambda: LANE_BITS * len(_shifts), cpus=0, mem=LANE_BITS)


def shift_of(name: str) -> int:
    return _shifts[name]


def can_intern(amounts: Amounts) -> bool:
    """Jobs may fill half of the lanes with names that nobody knows. The rest are kept for agents and the config."""
    new = len(amounts.keys() - _shifts.keys())
    return not new or len(_shifts) + new <= MAX_NAMES // 2


def pack(amounts: Amounts) -> Vector:
    vector = 0
    for name, amount in amounts.items():
        vector += amount << _shifts[name]
    return vector


def unpack(vector: Vector) -> dict[str, int]:
    """The amounts that are not zero, by name."""
    found = {}
    for name, shift in _shifts.items():
        if not (rest := vector >> shift):
            break
        if amount := rest & LANE:
            found[name] = amount
    return dict(sorted(found.items()))


def fits(size: Vector, room: Vector) -> bool:
    return size <= room and not (room - size) & SIGNS


def lacking(size: Vector, room: Vector) -> Vector:
    """How much of `size` is not in `room`: the difference, with no resource below zero."""
    missing = shift = 0
    while size:
        if (gap := (size & LANE) - (room & LANE)) > 0:
            missing += gap << shift
        size >>= LANE_BITS
        room >>= LANE_BITS
        shift += LANE_BITS
    return missing


def shortfall(size: Vector, room: Vector) -> float:
    """The fractions of `size` that `room` lacks, summed over its resources."""
    missing = 0.0
    while size:
        if (needed := size & LANE) > (there := room & LANE):
            missing += 1 - there / needed
        size >>= LANE_BITS
        room >>= LANE_BITS
    return missing


def least(one: Vector, other: Vector) -> Vector:
    return one - lacking(one, other)


def most(one: Vector, other: Vector) -> Vector:
    return one + lacking(other, one)


def lanes_of(vector: Vector) -> int:
    """A mask of the resources that `vector` has some of."""
    mask = shift = 0
    while vector:
        if vector & LANE:
            mask |= LANE << shift
        vector >>= LANE_BITS
        shift += LANE_BITS
    return mask


class Scale:
    """Measures a vector by its dominant resource: the largest fraction that it makes of some whole."""

    __slots__ = ("_parts",)

    def __init__(self, whole: Amounts) -> None:
        self._parts = tuple((shift_of(name), amount) for name, amount in whole.items() if amount)

    def __call__(self, vector: Vector) -> float:
        dominant = 0.0
        for shift, whole in self._parts:
            if (fraction := (vector >> shift & LANE) / whole) > dominant:
                dominant = fraction
        return dominant


class Limit:
    """A ceiling on the resources that it names. It leaves the others alone."""

    __slots__ = ("amounts", "lanes", "vector")

    def __init__(self, amounts: Amounts) -> None:
        self.amounts = amounts
        self.vector = pack(amounts)
        self.lanes = sum(LANE << shift_of(name) for name in amounts)

    def excess(self, used: Vector, size: Vector) -> Vector:
        """How far `size` would take `used` past the limit, on the resources that `size` asks for."""
        wanted = (used + size) & self.lanes
        return 0 if fits(wanted, self.vector) else lacking(wanted, self.vector) & lanes_of(size)

    def excess_at_once(self, size: Vector) -> Vector:
        """The same for several tasks together, with nothing else in use."""
        return Limit.excess(self, 0, size)

    def headroom(self, used: Vector) -> dict[str, int]:
        return {name: max(0, amount - (used >> shift_of(name) & LANE)) for name, amount in self.amounts.items()}


class LenientLimit(Limit):
    """Lets one task through while nothing is in use, unless it forbids one of the task's resources."""

    __slots__ = ()

    def excess(self, used: Vector, size: Vector) -> Vector:
        excess = super().excess(used, size)
        return excess if used or not excess else excess & ~lanes_of(self.vector)
