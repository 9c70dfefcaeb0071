"""What is within a guarantee and what is borrowed: the two terms of the first law."""

from collections.abc import Iterator

from heddle.core.model.accounts import QueuePartition
from heddle.core.model.jobs import Ask
from heddle.core.values.resources import Vector, lacking, least


def levels(leaf: QueuePartition) -> Iterator[QueuePartition]:
    """Yields the leaf and its ancestors that may take from their siblings. A fence, and all above it, may not."""
    partition = leaf
    while partition.parent and partition.contested and not partition.queue.spec.preemption.fence:
        yield partition
        partition = partition.parent


def covers(partition: QueuePartition, size: Vector) -> bool:
    """Returns whether the size is wholly within the queue's guarantee, on top of what runs or is about to."""
    return partition.guarantee.covers(partition.counted + partition.urgent, size)


def borrows_within(ask: Ask) -> QueuePartition | None:
    """Returns the highest queue below which the ask's next step would be borrowed, and so could be preempted."""
    scope = None
    for partition in ask.path:
        if partition.parent is None or covers(partition, ask.step):
            break
        scope = partition.parent
    return scope


def covering_level(ask: Ask) -> QueuePartition | None:
    """Returns the lowest of the levels whose guarantee covers the ask's next step."""
    for level in levels(ask.leaf):
        if covers(level, ask.step):
            return level
    return None


def is_guaranteed_against(ask: Ask, other: Ask) -> bool:
    """Returns whether the ask's next step is within a guarantee that the other ask has no part in."""
    return (level := covering_level(ask)) is not None and level not in other.path


def is_borrowed(partition: QueuePartition, used: Vector, size: Vector) -> bool:
    """Returns whether running work of this size, which is a part of `used`, is not wholly within the guarantee."""
    return not partition.guarantee.covers(lacking(used, size), size)


def leave_no_room(ask: Ask, level: QueuePartition | None = None) -> bool:
    """Returns whether the ask's next step can't run beside what other queues want of their guarantees.

    With a `level`, the step must also stay within that queue's guarantee.
    """
    wholes = [(ask.root, ask.root.guarantee), *((each, each.limit) for each in ask.maximums)]
    wholes += [(level, level.guarantee)] if level else []
    for inside, whole in wholes:
        own = ask.path[: ask.path.index(inside)]
        others = [other for each in own if each.parent for other in each.parent.children() if other is not each]
        # Mostly there is room even beside their whole guarantees, and then their jobs need not be looked at.
        if whole and whole.excess(sum([other.guarantee.vector for other in others]), ask.step):
            wanted = sum(map(_wanted_of_guarantee, others))
            if wanted and whole.excess(wanted, ask.step):
                return True
    return False


def _wanted_of_guarantee(partition: QueuePartition) -> Vector:
    """Returns what the queue uses or waits for, within its guarantee."""
    guarantee = partition.guarantee
    asks = [ask for leaf in partition.leaves() for ask in leaf.members if guarantee.covers(0, ask.step)]
    demand = sum([ask.running - ask.uncounted + ask.size * ask.backlog.count * (not ask.gates) for ask in asks])
    return least(demand, guarantee.vector)
