"""Bounds the searching that one decision does, so that the scheduler stays responsive.

A sweep goes through waiting asks in their order, and searches the cluster for each. When the budget is spent the sweep
stops, and the next decision resumes it behind the asks that it has tried. So a budget delays an answer, but no ask is
ever passed over. Work is counted in nodes and attempts looked at. A search that fails is charged in full. One for a
gang that succeeds is charged a part, so that only a large cluster spreads many of them over several decisions. Each
launch is charged too, for what it takes to store and send.
"""

from collections.abc import Hashable

DEFAULT_BUDGET = 3000
SUCCESSES_A_FAILURE = 4


class BudgetSpent(Exception):
    """The sweep must stop here."""


class Sweep:
    def __init__(self, budget: int) -> None:
        self._budget = self._left = budget
        self._tried: set[Hashable] = set()
        self.interrupted = False
        # How many more answers a search compares for a better one, once it has one that will do.
        self.alternatives = max(1, budget // 100)

    def resume(self) -> None:
        self._left = self._budget

    def postpone(self, other_work: int) -> bool:
        """Returns whether the sweep waits for the next decision, since this one has done enough. It waits only once."""
        postponed = other_work > self._budget and not self.interrupted
        self.interrupted |= postponed
        return postponed

    def should_try(self, ask: Hashable) -> bool:
        """Returns False if this sweep has already failed for the ask. Raises BudgetSpent if it must stop first."""
        if ask in self._tried:
            return False
        if self.spent:
            self.interrupted = True
            raise BudgetSpent
        return True

    def failed(self, ask: Hashable, work: int) -> None:
        self._tried.add(ask)
        self._left -= max(1, work)

    def succeeded(self, work: int) -> None:
        self._left -= work // SUCCESSES_A_FAILURE

    def charge(self, work: int) -> bool:
        """Returns whether the budget is now spent."""
        self._left -= work
        return self._left <= 0

    @property
    def skips(self) -> bool:
        """Whether it goes on behind asks that it has tried already."""
        return bool(self._tried)

    @property
    def spent(self) -> bool:
        return self._left <= 0

    def finish(self) -> None:
        self._tried.clear()
        self.interrupted = False
