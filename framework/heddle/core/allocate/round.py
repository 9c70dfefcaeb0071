"""A round of allocation: first those who hold room, then everyone else in their turn."""

from collections.abc import Iterator

from heddle.core.accounting import launching, limits
from heddle.core.accounting import locality as delays
from heddle.core.accounting import ordering as line
from heddle.core.allocate import backfill, gangs, old_holds, reservations
from heddle.core.allocate.matching import Reshuffle
from heddle.core.allocate.offer_index import Rooms
from heddle.core.model.accounts import Share
from heddle.core.model.backlog import ANYWHERE, Cohort
from heddle.core.model.classes import Kind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds, suspension
from heddle.core.values.records import Level

# After so many kinds have found no room, a round looks only at those that fit some offer.
MOST_MISSES = 16
# Of the gangs that don't fit as they are, a round tries so many.
MOST_GANGS = 100


def allocate(state: State) -> None:
    while state.unsettled and state.supply.connected:
        if state.old_reservations or state.old_gatherings:
            old_holds.restore(state)
        if state.policy.labels.shared:
            reservations.return_borrowed_nodes(state)
        reservations.fulfil(state)
        if state.suspensions:
            suspension.tend(state)
            reservations.fulfil(state)
        for gathering in list(state.gatherings.values()):
            gangs.advance(state, gathering)
        state.unsettled = False
        state.preempt_due, state.last_change = True, state.now
        if state.newcomers and state.kinds.all != state.kinds.gangs:
            gangs.offer_spare_nodes(state)
        rooms = Rooms(state)
        if state.reservations and rooms.nodes:
            reservations.start_elsewhere(state, rooms)
            reservations.move_stalled(state, rooms)
        # If a reservation was let go, more nodes are open than `rooms` knows.
        if not state.unsettled:
            Round(state, rooms).run()


class Round:
    def __init__(self, state: State, rooms: Rooms) -> None:
        self._state, self._rooms = state, rooms
        self._reshuffle = Reshuffle(state, rooms)
        self._kinds = state.kinds.all  # those that may still find room
        self._missed: list[Kind] = []
        self._skipped: list[Ask] = []

    def run(self) -> None:
        state = self._state
        if state.parked:
            delays.notice(state, self._rooms.nodes)
        for gathering in state.gatherings.values():
            backfill.lend_for_gang(state, gathering)
        for root in self._partitions():
            while ask := line.first(root, self._kinds):
                self._serve(ask)
        for ask in self._skipped:
            if ask.wanting and not ask.file:
                line.enter(ask)
        if state.reservations:
            nodes = dict.fromkeys(holds.held_nodes(state)) if state.newcomers else state.in_hand
            backfill.lend(state, [node for node in nodes if node.reservations])
        for kind in self._rooms.served:
            kind.found_room_at = state.now
        state.newcomers = False
        state.supply.short = bool(self._missed or self._skipped)

    def _partitions(self) -> Iterator[Share]:
        """Unlabelled tasks go last, because they may borrow what the others leave on shared labels."""
        shares = self._state.tree.root.shares
        return (shares[label] for label in sorted(shares, reverse=True))

    def _serve(self, ask: Ask) -> None:
        """Start one task, or else see to it that this round doesn't come to the ask again."""
        state, rooms = self._state, self._rooms
        if account := limits.obstacle(ask, ask.step) or limits.own_keeper(ask):
            # Under a quota, room comes free for everyone at once, just as it does on a full cluster.
            if not (ask.kind.gang and account is ask.shares[-1] and self._gather(ask)):
                limits.bar(state, ask, account)
        elif ask.kind.gang:
            self._serve_gang(ask)
        elif found := self._find_room(ask):
            launching.start_next(state, ask, *found)
            rooms.used(ask.kind, found[1])
        elif reservations.make_do(state, rooms, ask):
            pass
        elif not ask.backlog.goes_anywhere(ask.waited) and (rooms.best(ask.kind) or rooms.reservable(ask.kind)):
            delays.park(state, ask, rooms.best(ask.kind))
        elif rooms.best(ask.kind):
            self._skip(ask)  # there is room for its kind, but its own rules keep it off
        else:
            self._miss(ask.kind)

    def _find_room(self, ask: Ask) -> tuple[Cohort, Node] | None:
        """The closest place that its wait so far allows."""
        rooms = self._rooms
        if ask.backlog.prefers:
            delays.take_turn(self._state, ask)
        for tier in ask.backlog.tiers:
            if tier.wait > ask.waited:
                continue
            if tier.level is not Level.OFF_SWITCH:
                if found := rooms.best_in(ask, tier):
                    return found
                if found := self._reshuffle.free_a_place(ask, tier):
                    return found
            elif (cohort := tier.cohort_at(ANYWHERE)) and (node := rooms.best_for(ask)):
                return cohort, node
        return None

    def _serve_gang(self, ask: Ask) -> None:
        state, job = self._state, ask.job
        has_room = self._rooms.best(ask.kind) is not None
        if has_room and gangs.try_start(state, job, self._rooms.by_rank(ask.kind)):
            return
        if self._gather(ask):
            return
        if has_room and len(self._skipped) < MOST_GANGS:
            self._skip(ask)
        else:
            self._miss(ask.kind)

    def _gather(self, ask: Ask) -> bool:
        state, job = self._state, ask.job
        if not gangs.may_gather(state, job) or any(_competes(kind, ask.kind) for kind in self._missed):
            return False
        gangs.advance(state, gangs.gather(state, job))
        if job.gathering:
            backfill.lend_for_gang(state, job.gathering)
        return True

    def _skip(self, ask: Ask) -> None:
        line.leave(ask)
        self._skipped.append(ask)

    def _miss(self, kind: Kind) -> None:
        self._kinds &= ~kind.bit
        self._missed.append(kind)
        if not kind.gang:
            self._rooms.leave_for(kind)
        if len(self._missed) == MOST_MISSES or not self._rooms.nodes:
            self._kinds &= self._rooms.fitting() | self._state.kinds.gangs


def _competes(ahead: Kind, gang: Kind) -> bool:
    """Whether tasks that are ahead of a gang in line wait for the very room that it would hold."""
    same_nodes = ahead.label == gang.label and ahead.constraints in ((), gang.constraints)
    return not ahead.gang and same_nodes and not ahead.lanes & ~gang.lanes
