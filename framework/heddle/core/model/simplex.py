"""The revised simplex method, for columns that are offered one at a time."""

import math
from collections.abc import Mapping, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")
TOLERANCE = 1e-10  # less than this counts as zero
LEAST_PIVOT = 1e-7  # to divide by less would magnify rounding errors


class Simplex(Generic[T]):
    """Finds amounts of columns that meet the greatest multiple of a demand, within a supply.

    A negative row is a demand, and a positive one a supply. A column is what one unit of it takes from each row.
    """

    def __init__(self, rows: Sequence[int]) -> None:
        self.work = 0
        self._inverse = [{row: 1.0} for row in range(len(rows))]
        # Ties could make the method cycle, so each row gets a little more, and no two the same.
        self._amounts = [max(0, amount) + 1e-7 * math.sqrt(row + 2) for row, amount in enumerate(rows)]
        self._basis: dict[int, T | None] = {}
        # The multiple only grows, so it keeps this position in the basis.
        self._multiple = self._pivot({row: -amount for row, amount in enumerate(rows) if amount < 0}, None)

    @property
    def prices(self) -> Mapping[int, float]:
        """Of the rows. While `improve` refuses a column, none is negative, and the column costs nothing or more."""
        return self._inverse[self._multiple]

    def improve(self, column: Mapping[int, int], name: T) -> bool:
        """Returns whether it has changed the solution, by this column or by leaving more of a row unused."""
        prices = self.prices
        self.work += 1 + len(column) + len(prices) // 20
        if min(prices.values(), default=0.0) < 0:
            self._pivot({min(prices, key=prices.__getitem__): 1}, None)
        elif _product(prices, column) < -TOLERANCE:
            self._pivot(column, name)
        else:
            return False
        return True

    def solution(self) -> list[tuple[T, float]]:
        """Returns the amounts of columns that meet the demand once."""
        multiple = max(1.0, self._amounts[self._multiple])
        return [(name, self._amounts[at] / multiple) for at, name in self._basis.items() if name is not None]

    def _pivot(self, column: Mapping[int, int], name: T | None) -> int:
        """Brings the column into the basis, and returns its position."""
        inverse, amounts = self._inverse, self._amounts
        rates = {at: rate for at, row in enumerate(inverse) if abs(rate := _product(row, column)) > TOLERANCE}
        out = min(rates, key=lambda at: amounts[at] / rates[at] if rates[at] > LEAST_PIVOT else math.inf)
        pivot = rates.pop(out)
        inverse[out] = {row: value / pivot for row, value in inverse[out].items()}
        amounts[out], self._basis[out] = amounts[out] / pivot, name
        for at, rate in rates.items():
            changed = {row: inverse[at].get(row, 0.0) - rate * value for row, value in inverse[out].items()}
            inverse[at] = {row: value for row, value in (inverse[at] | changed).items() if abs(value) > TOLERANCE}
            amounts[at] -= rate * amounts[out]
            self.work += len(inverse[at]) // 3
        self.work += len(inverse)
        return out


def _product(row: Mapping[int, float], column: Mapping[int, int]) -> float:
    return math.fsum([row[at] * amount for at, amount in column.items() if at in row])
