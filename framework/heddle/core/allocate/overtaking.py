"""The few cases, besides backfill and preemption, in which a task takes room that is held for another."""

from collections.abc import Iterator
from itertools import chain

from heddle.core.accounting import launching
from heddle.core.accounting import starvation as hunger
from heddle.core.model.accounts import Share
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.resources import fits

REMEMBERED = 20  # holders, for each leaf


def overtake(state: State, ask: Ask) -> bool:
    """Returns whether one of its tasks has started."""
    leaf = ask.shares[0]
    if not (leaf.holding or leaf.displaced):
        return False
    for node in chain(_held_by_lower_priorities(state, ask), _reclaimed(ask)):
        usable = fits(ask.size, node.free) and ask.allows(node, state.now)
        if usable and (cohort := ask.backlog.cohort_for(node, ask.waited)):
            launching.start_next(state, ask, cohort, node)
            holds.lose_placeholders(state, node)
            return True
    return False


def note_displaced(state: State, leaf: Share, holder: Ask) -> None:
    if holder.shares[0] is not leaf:
        leaf.displaced[holder] = state.now
        if len(leaf.displaced) > REMEMBERED:
            del leaf.displaced[next(iter(leaf.displaced))]


def _held_by_lower_priorities(state: State, ask: Ask) -> Iterator[Node]:
    """In its own queue, and with no start in sight."""
    for holder in [each for each in ask.shares[0].holding if each.job.priority < ask.job.priority]:
        yield from holds.unpromised(state, holder)


def _reclaimed(ask: Ask) -> Iterator[Node]:
    """A queue that has taken its guarantee back from a holder needn't starve for it again after every task.

    That lasts while the holder waits for somebody else's task that it was waiting for then, and so couldn't start.
    """
    leaf = ask.shares[0]
    for holder, since in list(leaf.displaced.items()):
        nodes = holds.nodes_of(holder)
        blockers = (attempt for node in nodes for attempt in node.attempts if attempt.launched < since)
        if not any(attempt.ask.shares[0] is not leaf for attempt in blockers):
            del leaf.displaced[holder]
        elif any(
            share not in holder.shares and hunger.is_owed(share, share.used, ask.kind.lanes)
            for share in hunger.branches(leaf)
        ):
            yield from nodes
