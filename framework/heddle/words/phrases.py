"""The parts that many sentences share."""

from collections.abc import Sequence

from heddle.core.values.waits import Owner
from heddle.quantities import numeral

LISTED = 5


def counted(number: float, noun: str) -> str:
    return f"{numeral(number)} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], total: int | None = None) -> str:
    more = (total or len(names)) - len(names[:LISTED])
    return ", ".join(names[:LISTED]) + (f" and {more} more" if more > 0 else "")


def named(owner: Owner) -> str:
    queue, who, cap = owner
    if who is None:
        return "the cluster" if queue == "root" else f"queue {queue}"
    if cap == "group":
        return f"{'the catch-all group' if who == '*' else f'group {who}'} in {queue}"
    return f"user {who} in {queue}"
