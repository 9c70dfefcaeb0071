"""Amounts of resources, in integer thousandths of a CPU, a MiB or any other unit.

Outside the core an amount is a mapping, `{"cpus": 1500}`. Inside, it is a vector: one integer with 64 bits for each
resource, so that adding, subtracting or comparing all resources at once is a single operation. A mask is a vector with
all the bits of some resources set, and `vector & mask` keeps only those resources.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Final, TypeAlias

Amounts: TypeAlias = Mapping[str, int]
Vector: TypeAlias = int
Mask: TypeAlias = int

UNIT: Final = 1000
SMALLEST_TASK: Amounts = {"cpus": 20, "mem": 64 * UNIT}
LEAST_CPUS: Final = SMALLEST_TASK["cpus"]  # that a launch can claim
# Small enough that a million of them add up within 64 bits.
LARGEST_AMOUNT = 10**9 * UNIT

BITS: Final = 64
# CPU is the lowest dimension, so `vector & CPUS` is both a vector and a number of CPU thousandths.
CPUS: Final[Mask] = (1 << BITS) - 1
MEM: Final[Mask] = CPUS << BITS
MAX_DIMENSIONS = 256
# The top bit of each dimension. A subtraction sets it exactly when it has to borrow.
SIGNS: Final = sum(1 << (BITS * dimension + BITS - 1) for dimension in range(MAX_DIMENSIONS))
ONES: Final = SIGNS >> (BITS - 1)  # the least amount of each resource


class Dimensions:
    """Gives each resource its place in a vector. A scheduler adds only the names that its agents have."""

    def __init__(self) -> None:
        self._shifts = {"cpus": 0, "mem": BITS}

    def add(self, amounts: Amounts) -> bool:
        """Returns whether any of the resources is new."""
        if amounts.keys() <= self._shifts.keys():
            return False
        known = len(self._shifts)
        for name in amounts:
            if name not in self._shifts and len(self._shifts) < MAX_DIMENSIONS:
                self._shifts[name] = BITS * len(self._shifts)
        return len(self._shifts) > known

    def unknown(self, amounts: Amounts) -> tuple[str, ...]:
        return tuple(name for name in sorted(amounts) if amounts[name] and name not in self._shifts)

    def pack(self, amounts: Amounts) -> Vector:
        """Returns the vector of the amounts, without the resources that have no dimension."""
        vector, shifts = 0, self._shifts
        for name, amount in amounts.items():
            if name in shifts:
                vector += amount << shifts[name]
        return vector

    def unpack(self, vector: Vector) -> dict[str, int]:
        """Returns the amounts that are not zero, by name."""
        if not vector:
            return {}
        found = ((name, vector >> shift & CPUS) for name, shift in self._shifts.items())
        return {name: amount for name, amount in sorted(found) if amount}

    def mask(self, names: Iterable[str]) -> Mask:
        return self.pack(dict.fromkeys(names, CPUS))


def components(vector: Vector) -> Iterator[tuple[int, int]]:
    """Yields the shift and the amount of each resource that the vector has some of."""
    shift = 0
    while vector:
        if amount := vector & CPUS:
            yield shift, amount
        vector >>= BITS
        shift += BITS


def fits(size: Vector, free: Vector) -> bool:
    return size <= free and not (free - size) & SIGNS


def how_many(size: Vector, free: Vector) -> int:
    """Returns how many times the size fits, which for an empty size is more than any count of tasks."""
    return min([(free >> shift & CPUS) // amount for shift, amount in components(size)], default=1 << 60)


def can_be_offered(size: Vector) -> bool:
    """Returns whether it meets the default of Mesos's `--min_allocatable_resources`."""
    return size & CPUS >= 10 or size >> BITS & CPUS >= 32 * UNIT


def lacking(size: Vector, free: Vector) -> Vector:
    """Returns `size` less `free`, with no resource below zero."""
    if free <= size and not (size - free) & SIGNS:
        return size - free
    missing = shift = 0
    while size:
        if (gap := (size & CPUS) - (free & CPUS)) > 0:
            missing += gap << shift
        size >>= BITS
        free >>= BITS
        shift += BITS
    return missing


def shortfall(size: Vector, free: Vector) -> float:
    """Returns the fractions of `size` that `free` lacks, summed over its resources."""
    missing = 0.0
    while size:
        if (needed := size & CPUS) > (there := free & CPUS):
            missing += 1 - there / needed
        size >>= BITS
        free >>= BITS
    return missing


def least(one: Vector, other: Vector) -> Vector:
    return one - lacking(one, other)


def most(one: Vector, other: Vector) -> Vector:
    return one + lacking(other, one)


def mask_of(vector: Vector) -> Mask:
    """Returns the mask of the resources that the vector has some of."""
    mask, dimension = 0, CPUS
    while dimension >> BITS < vector:
        if vector & dimension:
            mask |= dimension
        dimension <<= BITS
    return mask


class DominantShare:
    """Measures a vector by the largest fraction that any of its resources makes of some whole."""

    __slots__ = ("_cpus", "_mem", "_others")

    def __init__(self, whole: Vector = 0) -> None:
        # CPU and memory are nearly always all there is, so they take no loop.
        self._cpus, self._mem = float(whole & CPUS or math.inf), float(whole >> BITS & CPUS or math.inf)
        self._others = tuple(components(whole & ~(CPUS | MEM)))

    def of(self, vector: Vector) -> float:
        dominant = (vector & CPUS) / self._cpus
        if (fraction := (vector >> BITS & CPUS) / self._mem) > dominant:
            dominant = fraction
        for shift, whole in self._others:
            if (fraction := (vector >> shift & CPUS) / whole) > dominant:
                dominant = fraction
        return dominant


class Limit:
    """A ceiling on the resources that it names. It leaves the others alone."""

    __slots__ = ("amounts", "mask", "vector")

    def __init__(self, dimensions: Dimensions, amounts: Amounts) -> None:
        self.amounts = amounts
        self.vector = dimensions.pack(amounts)
        self.mask = dimensions.mask(amounts)

    def excess(self, used: Vector, size: Vector) -> Vector:
        """Returns how far `size` would take `used` past the limit, on the resources that `size` asks for."""
        wanted = (used + size) & self.mask
        return 0 if fits(wanted, self.vector) else lacking(wanted, self.vector) & mask_of(size)

    def excess_of_task(self, used: Vector, size: Vector) -> Vector:
        """Returns the excess of a single task, which some limits judge more mildly than a gang."""
        return self.excess(used, size)


class UserCap(Limit):
    """Lets one task through while nothing is in use, unless it forbids one of the task's resources."""

    __slots__ = ()

    def excess_of_task(self, used: Vector, size: Vector) -> Vector:
        excess = self.excess(used, size)
        return excess if used or not excess else excess & ~mask_of(self.vector)


class Guarantee(Limit):
    """What a queue may use without borrowing. As a limit, it lets one task reach past it."""

    __slots__ = ()

    def covers(self, used: Vector, size: Vector) -> bool:
        """Returns whether `size` would be wholly within the guarantee, on top of `used`."""
        wanted = (used + size) & self.mask
        if size & CPUS and wanted & CPUS > self.vector & CPUS:  # mostly one of these two decides it
            return False
        return (bool(size & self.mask) and fits(wanted, self.vector)) or not self.excess(used, size)

    def excess(self, used: Vector, size: Vector) -> Vector:
        return Limit.excess(self, used, size) if size & self.mask else size

    def excess_of_task(self, used: Vector, size: Vector) -> Vector:
        if not used or (size & self.mask and not mask_of(size) & self.mask & ~mask_of(lacking(self.vector, used))):
            return 0
        return self.excess(used, size)
