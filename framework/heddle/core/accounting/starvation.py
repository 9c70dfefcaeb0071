"""Which leaves have waited below a guarantee, their own or an ancestor's, for long enough to take capacity back."""

from collections.abc import Iterator
from functools import partial
from itertools import chain, islice

from heddle.core.model.accounts import Share
from heddle.core.model.jobs import Ask
from heddle.core.model.state import State
from heddle.core.values.resources import LANE, SMALLEST_TASK, Vector, lanes_of, pack

EVERY_TASK = lanes_of(pack(SMALLEST_TASK))
PAUSE_AFTER_SETBACK = 60.0  # doubles with each
SAMPLE = 20  # of a leaf's asks


def is_owed(share: Share, used: Vector, lanes: int) -> bool:
    """Whether it is below its guarantee of every resource, among these, that it has a guarantee of."""
    owed = False
    for shift, amount in share.owed:
        if lanes >> shift & 1:
            if used >> shift & LANE >= amount:
                return False
            owed = True
    return owed


def branches(leaf: Share) -> Iterator[Share]:
    """The queues on its path that may take from their siblings. A fence, and all above it, may not."""
    share = leaf
    while share.parent and not share.queue.spec.preemption.fence:
        yield share
        share = share.parent


def looks_inward(leaf: Share) -> bool:
    settings = leaf.queue.settings
    return settings.by_priority or settings.by_user_limit


def delay(state: State, leaf: Share) -> float:
    own = leaf.queue.settings.delay
    return state.policy.preemption.delay if own is None else own


def waiting_asks(leaf: Share) -> Iterator[Ask]:
    return chain(leaf.wanting, leaf.holding)


def is_starving(leaf: Share, share: Share) -> bool:
    if not share.under:
        return False
    if leaf.wanting and next(iter(leaf.wanting)).kind.lanes == EVERY_TASK and "cpus" in share.guarantee:
        return True  # the common case, which `under` has settled
    return any(is_owed(share, share.running, ask.kind.lanes) for ask in islice(waiting_asks(leaf), SAMPLE))


def set_back(state: State, leaf: Share) -> None:
    """What was freed for it went elsewhere, perhaps to another framework. More victims would fare no better."""
    leaf.setbacks += 1
    _forget(state, leaf)
    state.stirred[leaf] = None


def start_over(state: State) -> None:
    """Time without a master says nothing of who has borrowed what."""
    for queue in state.tree.by_path.values():
        for leaf in queue.shares.values():
            if leaf.starved_since is not None:
                _forget(state, leaf)
                state.stirred[leaf] = None


def review(state: State) -> None:
    if not state.stirred:
        return
    leaves = dict(state.stirred)
    seen: set[Share] = set()
    for leaf in state.stirred:
        share = leaf
        while share.parent and share not in seen:
            seen.add(share)
            if (under := _might_be_owed(share)) != share.under:
                share.under = under
                leaves |= dict.fromkeys(_leaves_below(share))
            share = share.parent
    state.stirred.clear()
    for leaf in leaves:
        _review_leaf(state, leaf)


def _might_be_owed(share: Share) -> bool:
    running = share.used - share.reserved
    for shift, amount in share.owed:
        if EVERY_TASK >> shift & 1 and running >> shift & LANE >= amount:
            return False
    return bool(share.stature)


def _leaves_below(share: Share) -> Iterator[Share]:
    below = chain.from_iterable(queue.shares.values() for queue in share.queue.subtree())
    return (leaf for leaf in below if leaf.label == share.label and (leaf.wanting or leaf.reserved) and leaf.tenants)


def _is_hungry(leaf: Share) -> bool:
    if not (leaf.wanting or leaf.reserved):
        return False
    share = leaf
    while share.parent:
        if share.under and is_starving(leaf, share):
            return True
        share = share.parent
    return looks_inward(leaf)


def _review_leaf(state: State, leaf: Share) -> None:
    if not _is_hungry(leaf):
        if leaf.starved_since is not None:
            _forget(state, leaf)
        return
    if leaf.starved_since is None:
        leaf.starved_since = state.now
    at = leaf.starved_since + delay(state, leaf) + PAUSE_AFTER_SETBACK * (2 ** min(leaf.setbacks, 8) - 1)
    if leaf.hunger is None or leaf.hunger.at != at:
        state.timers.cancel(leaf.hunger)
        state.starved.pop(leaf, None)
        leaf.hunger = state.timers.set(at, partial(_starve, state, leaf))


def _forget(state: State, leaf: Share) -> None:
    state.timers.cancel(leaf.hunger)
    state.starved.pop(leaf, None)
    leaf.starved_since = leaf.hunger = leaf.sweep_from = None


def _starve(state: State, leaf: Share) -> None:
    state.starved[leaf] = None
    state.preempt_due, state.last_change = True, state.now
