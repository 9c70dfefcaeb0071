"""Overtaking: tasks that start while a first job waits may fill the guarantee that it needs.

What the job holds then comes out of another queue's share, and that queue's guaranteed work takes it. That is only a
loan if the job fits a guarantee by itself. It enters that guarantee once enough older tasks have ended, by preempting
its overtakers, and may then recall the loan. Once only the guarantee is in its way, tasks that can't be preempted
leave it its part.
"""

from collections.abc import Iterator

from heddle.core.accounting import guarantees, ordering
from heddle.core.accounting.limits import OverLimit
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.state import State
from heddle.core.plan import precedence, timeline
from heddle.core.values.resources import Vector, lacking


def level_for(first: Ask) -> QueuePartition | None:
    """Returns the lowest queue whose guarantee a first job could enter, if there is one."""
    for level in guarantees.levels(first.leaf) if first.first_since is not None and not first.yielding else ():
        if level.guarantee.covers(0, first.step) and not guarantees.leave_no_room(first, level):
            return level
    return None


def overtakers(state: State, first: Ask, level: QueuePartition) -> dict[Attempt, None]:
    """Returns the later attempts that the job may preempt: those of its leaf, and those that other leaves borrow.

    Its borrowers must be able to use their nodes. Or the overtakers would start again, and a borrower preempt the job.
    """
    loans = state.holds.borrowers.get(first.job.id, ())
    classes = {each.ask.task_class for each in loans if level not in each.ask.path}
    later = [each for each in _later(first, level) if _can_make_way(each.ask, first)]
    return dict.fromkeys(each for each in later if all(kind.suits(each.node) for kind in classes))


def about_to_overtake(first: Ask) -> list[Hold]:
    """Returns the holds of the leaf's later jobs that only wait for offers. To release one costs no work."""
    return [hold for hold in first.leaf.claims if hold.urgent and not hold.had_victims and _follows(hold.ask, first)]


def can_enter(state: State, first: Ask, level: QueuePartition, at: float) -> bool:
    """Returns whether nothing but overtakers would keep the job out of the guarantee at that time."""
    later = overtakers(state, first, level)
    staying = [each.charge for each in _outlasting(level, at) if each not in later]
    return level.guarantee.covers(sum(staying), first.step)


def excess(first: Ask, level: QueuePartition, at: float) -> Vector:
    """Returns how far the job's step would be beyond the guarantee, if it started at that time."""
    starting = level.urgent - sum([hold.ask.step for hold in about_to_overtake(first)])
    used = starting + sum([each.charge for each in _outlasting(level, at)])
    return lacking((used + first.step) & level.guarantee.mask & first.task_class.mask, level.guarantee.vector)


def check_unpreemptable(ask: Ask) -> OverLimit | None:
    """Refuses a later step that can't be preempted, if a guarantee is all that its leaf's first job still waits for."""
    first, account = ask.leaf.first, ask.leaf.unpreemptable
    if not (first and (level := first.awaited_guarantee) and account and account in ask.caps and _follows(ask, first)):
        return None
    if not any(hold.due for hold in first.holds):
        return None
    if (leaf := ask.leaf).overtaking is None:
        leaf.overtaking = sum([each.charge for each in _later(first, leaf) if account in each.ask.caps])
    fits = level.guarantee.covers(leaf.overtaking + account.urgent + ask.step, first.step)
    return None if fits else OverLimit(account, first)


def _follows(ask: Ask, first: Ask) -> bool:
    return ask.job is not first.job and not (ask.leaf is first.leaf and ordering.replaces(ask, first))


def _can_make_way(ask: Ask, first: Ask) -> bool:
    own = (each for each in ask.path if each not in first.path)
    return precedence.is_preemptable(ask) and all(guarantees.is_borrowed(each, each.counted, ask.step) for each in own)


def _later(first: Ask, level: QueuePartition) -> Iterator[Attempt]:
    """Yields the attempts under the queue that the jobs behind the first have launched since it became so."""
    since = first.first_since
    for ask in (each for leaf in level.leaves() for each in leaf.members if each.attempts and _follows(each, first)):
        for attempt in ask.attempts:
            if since is not None and attempt.record.launched >= since and not attempt.uncounted:
                yield attempt


def _outlasting(level: QueuePartition, time: float) -> list[Attempt]:
    return [each for each in timeline.attempts_under(level) if each.deadline > time and not each.uncounted]
