"""Queue ordering: whose turn it is. A queue keeps its children in order of need, and a leaf its asks in job order.

A `fair` leaf has a level between: its users, in order of their usage. Only what is waiting stands in line, and a change
moves one entry at each level, so the length of the backlog costs nothing. An ask that a limit holds back is blocked:
it is not looked at again until that limit eases. `run_times` has the estimates that a `shortest` leaf goes by.
"""

from bisect import bisect_left, insort
from struct import Struct

from heddle.core.model.accounts import CLASS_BIT, OWNER, AskBucket, AskPlace, LeafUser, Line, QueuePartition
from heddle.core.model.jobs import Ask

# Numbers that are not negative, as bytes that sort as they do. Comparing tuples would fetch each number from memory.
_pack = Struct(">dQdQ").pack


def first(line: Line, classes: int) -> Ask | None:
    """Returns the ask whose turn it is, among those of these classes."""
    classes &= line.in_line & ~line.blocked
    if not classes:
        return None
    for place in line.asks:
        if place[CLASS_BIT] & classes:
            return place[OWNER]
    for child in line.below:
        if child.in_line & classes and (ask := first(child, classes)):
            return ask
    line.in_line &= ~classes
    return None


def first_in_leaf(leaf: QueuePartition) -> Ask | None:
    """Returns the leaf's first waiting ask that its user's limits don't block, whether or not it stands in line."""
    line = leaf.below[0] if leaf.below else leaf
    head = line.asks[0][OWNER] if line.asks else None
    if not leaf.out_of_line:
        return head
    # A hold puts its user back in line, but not in this order.
    heads = [ask.user.asks[0][OWNER] for ask in leaf.out_of_line if ask.user.asks]
    return min([*leaf.out_of_line, *heads, *([head] if head else ())], key=position)


def position(ask: Ask) -> tuple[float, float, int, float, int]:
    """Returns a key that sorts the asks of one leaf in their order of service."""
    user, priority, age = ask.user, -ask.job.record.priority, ask.ordinal
    if not user.above:
        return 0.0, 0.0, priority, expected_run_time(ask), age
    # What is only held doesn't count, or an ask would lose its place by taking a hold.
    share = user.leaf.of_cluster
    own = share.of(ask.job.account.running) if user.members > 1 else 0.0
    return share.of(user.used - user.reserved) / user.weight, user.emptied, priority, own, age


def is_ahead(ask: Ask, other: Ask) -> bool:
    """Returns whether the ask's turn would come before that of another of its leaf, if both stood in line."""
    user, rival = ask.user, other.user
    if user.above and user is not rival:
        return (user.place or place_of_line(user)) < (rival.place or place_of_line(rival))
    return position(ask) < position(other)


def seniority(ask: Ask) -> tuple[int, int]:
    """Returns a key that sorts the asks of any queues, by priority and age."""
    return -ask.job.record.priority, ask.ordinal


def expected_run_time(ask: Ask) -> float:
    """Returns what orders the ask among those of its priority, before age does. It is 0 if only age counts."""
    return min(ask.user.run_time, ask.job.estimate_cap)


def precedes(ask: Ask, other: Ask) -> bool:
    """Returns whether the ask comes before another of its leaf, and will go on doing so whatever either uses."""
    priority, others = ask.job.record.priority, other.job.record.priority
    if ask.user.above:
        return ask.user is other.user and priority > others
    return (-priority, expected_run_time(ask), ask.job.ordinal) < (-others, expected_run_time(other), other.job.ordinal)


def replaces(ask: Ask, first: Ask) -> bool:
    """Returns whether the ask takes the place of its leaf's first job.

    An older job that is under way doesn't, or it would pass the first job with each task that a limit lets it start.
    But a first job that can't start for now keeps no older one waiting.
    """
    under_way = ask.attempts or ask.history.totals.succeeded or ask.history.failed
    needs_priority = under_way and not first.yielding
    return precedes(ask, first) and (not needs_priority or ask.job.record.priority > first.job.record.priority)


def enter(ask: Ask) -> None:
    user, key = ask.user, (ask.task_class.bit, ask.job.estimate_cap)
    bucket = ask.bucket = user.buckets.get(key) or user.buckets.setdefault(key, AskBucket(*key))
    ask.place = _place_of(ask)
    insort(bucket.asks, ask.place)
    _show_head(user, bucket)


def leave(ask: Ask) -> None:
    bucket, place, user = ask.bucket, ask.place, ask.user
    if bucket is None or place is None:
        return
    del bucket.asks[bisect_left(bucket.asks, place)]
    ask.bucket = ask.place = None
    if not bucket.asks:
        del user.buckets[bucket.bit, bucket.estimate_cap]
        user.blocked_buckets.pop(bucket, None)
    _show_head(user, bucket)


def change_bucket(ask: Ask) -> None:
    """Moves the ask to where its job's `estimate_cap` now puts it."""
    if ask.bucket:
        leave(ask)
        enter(ask)


def set_run_time(user: LeafUser, seconds: float) -> None:
    user.run_time = seconds
    for bucket in user.buckets.values():
        _show_head(user, bucket)


def reposition(ask: Ask) -> None:
    """Moves the ask to where its job's priority and usage now put it."""
    if ask.bucket and ask.place and (place := _place_of(ask)) != ask.place:
        asks = ask.bucket.asks
        del asks[bisect_left(asks, ask.place)]
        insort(asks, place)
        ask.place = place
        _show_head(ask.user, ask.bucket)


def rerank(line: Line, usage_changed: bool = True) -> None:
    """Moves the line, and each one above it, to where its usage now puts it. Only one with asks below has a place."""
    while above := line.above:
        waiting, places = line.asks or line.below or line.parked, above.places
        if not line.place:
            if not (waiting or usage_changed):
                return
        elif waiting and not usage_changed:
            return
        else:
            at = 0 if places[0] is line.place else bisect_left(places, line.place)
            del places[at], above.below[at]
        line.place = place = place_of_line(line) if waiting else None
        if place:
            places.insert(at := bisect_left(places, place), place)
            above.below.insert(at, line)
        line = above


def place_of_line(line: Line) -> bytes:
    """On a tie the larger goes first. But those that use nothing take turns, so that one slot is passed on."""
    turn = 0 if line.used else line.emptied
    return _pack(line.rank(), turn, 0.0 if turn else 2 - line.absolute_capacity, line.ordinal)


def block_bucket(ask: Ask) -> None:
    if ask.bucket:
        ask.user.blocked_buckets[ask.bucket] = None
        _show_head(ask.user, ask.bucket)


def unblock_user(user: LeafUser) -> None:
    blocked, user.blocked_buckets, user.headroom_holder = user.blocked_buckets, {}, None
    for bucket in blocked:
        _show_head(user, bucket)


def unblock_queue(partition: QueuePartition, classes: int = -1) -> None:
    partition.blocked &= ~classes
    _announce(partition, partition.in_line)


def _place_of(ask: Ask) -> AskPlace:
    job = ask.job
    usage = ask.leaf.of_cluster.of(job.account.used) if ask.user.above else 0.0
    return -job.record.priority, usage, ask.ordinal, ask.task_class.bit, ask


def _show_head(user: LeafUser, bucket: AskBucket) -> None:
    head = bucket.asks[0] if bucket.asks and bucket not in user.blocked_buckets else None
    if head and bucket.estimate_cap:
        head = head[0], min(user.run_time, bucket.estimate_cap), *head[2:]
    if head == bucket.head:
        return
    line = user.line
    if bucket.head:
        del line.asks[bisect_left(line.asks, bucket.head)]
    if head:
        insort(line.asks, head)
        if not bucket.head:
            _announce(line, bucket.bit)
    bucket.head = head
    if bool(line.asks) != bool(line.place):
        rerank(line, usage_changed=False)


def _announce(line: Line | None, classes: int) -> None:
    while line:
        line.in_line |= classes
        line = line.above
