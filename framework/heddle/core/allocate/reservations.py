"""A task whose turn it is, but that fits no offer, reserves a node: its offers are held and merged until it fits."""

import math
from collections.abc import Callable
from itertools import islice

from heddle.core.accounting import demand, launching, limits
from heddle.core.allocate import overtaking
from heddle.core.allocate.offer_index import Rooms, is_wanted
from heddle.core.model.backlog import CLOSENESS, Cohort
from heddle.core.model.jobs import Ask, Reservation
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.resources import fits

MOVES_PER_ROUND = 20
# While offers that fit its kind come this often, a task just takes the next, unless its queue is well short.
FLOWING, WELL_SHORT = 0.5, 0.8


def make_do(state: State, rooms: Rooms, ask: Ask) -> bool:
    """For an ask that fits no open offer. Returns whether one of its tasks has been seen to."""
    return _await_the_rest(state, rooms, ask) or overtaking.overtake(state, ask) or _reserve(state, rooms, ask)


def _await_the_rest(state: State, rooms: Rooms, ask: Ask) -> bool:
    """Room often comes back in pieces, such as a task's and then its executor's. The first mustn't go to others."""
    for node in rooms.partial:
        coming = node.open and fits(ask.size, node.known_room()) and ask.allows(node, state.now)
        if coming and (cohort := ask.backlog.cohort_for(node, ask.waited)):
            holds.reserve(state, ask, ask.backlog.take(cohort), node, brief=True)
            return True
    return False


def _reserve(state: State, rooms: Rooms, ask: Ask) -> bool:
    if ask.job.reservations >= state.policy.reservations.per_job:
        return False
    if state.unbacked >= state.max_unbacked and not state.stalled:
        return False
    backlog = ask.backlog
    if state.now - ask.kind.found_room_at < FLOWING and not (backlog.strict or ask.shares[0].rank() < WELL_SHORT):
        return False
    # A task that is still waiting for a better place would tie itself to a worse one.
    settled = backlog.goes_anywhere(ask.waited)
    for tier in backlog.tiers:
        if tier.wait > ask.waited:
            continue
        for node in rooms.reservable(ask.kind):
            cohort = tier.cohort_at(tier.key(node))
            if cohort and (settled or cohort.strict) and _is_candidate(state, ask, node):
                if state.unbacked >= state.max_unbacked and not _evict_one(state, ask):
                    return False
                holds.reserve(state, ask, backlog.take(cohort), node)
                return True
    return False


def return_borrowed_nodes(state: State) -> None:
    wanted = [label for label in state.policy.labels.shared if is_wanted(state, label)]
    for kind in [kind for kind in state.reservations if wanted and not kind.label]:
        for reservation in [each for each in state.reservations[kind] if each.bounded and each.node.label in wanted]:
            holds.drop(state, reservation)


def fulfil(state: State) -> None:
    """Start the tasks whose nodes now have room, in the order in which they reserved."""
    nodes = [node for node in (*state.over_limit, *state.in_hand) if node.reservations]
    state.over_limit.clear()
    for node in nodes:
        while node.reservations:
            reservation = node.reservations[0]
            room = node.free_with_loans() if reservation.backed and node.suspended else node.free
            if not (fits(reservation.ask.size, room) and _start(state, reservation, node)):
                break
        for reservation in node.reservations:
            holds.note_progress(state, reservation)


def start_elsewhere(state: State, rooms: Rooms) -> None:
    """A task that has reserved has had its turn already, so it has the first pick of any room that fits."""
    for kind in list(state.reservations):
        if rooms.best(kind) is None:
            continue
        for reservation in list(state.reservations[kind]):
            cohort = reservation.ask.backlog.cohort_of(reservation.index)
            choosy = cohort.strict or (reservation.brief and cohort.prefer)
            with holds.discounting(reservation):
                node = rooms.best_for(reservation.ask, _as_close(cohort, reservation) if choosy else None)
            if node:
                _start(state, reservation, node)
            elif rooms.best(kind) is None:
                break


def move_stalled(state: State, rooms: Rooms) -> None:
    for reservation in list(islice(state.stalled, MOVES_PER_ROUND)):
        ask, old = reservation.ask, reservation.node
        cohort, promised = ask.backlog.cohort_of(reservation.index), holds.promise(old, ask.size, state.now)
        state.stalled[reservation] = state.stalled.pop(reservation)  # to the back
        with holds.discounting(reservation):
            nodes = [
                node for node in rooms.reservable(ask.kind) if cohort.accepts(node) and _is_candidate(state, ask, node)
            ]
        for node in nodes:
            if promised == math.inf or holds.promise(node, ask.size, state.now) < promised:
                holds.give_up(state, reservation)
                holds.unreserve(state, reservation)
                holds.reserve(state, ask, reservation.index, node)
                break


def _as_close(cohort: Cohort, reservation: Reservation) -> Callable[[Node], bool]:
    if not reservation.brief:
        return cohort.accepts
    return lambda node: CLOSENESS[cohort.level(node)] <= CLOSENESS[cohort.level(reservation.node)]


def _start(state: State, reservation: Reservation, node: Node) -> bool:
    ask = reservation.ask
    if not node.clear_for(state.now, ask.span):
        holds.drop(state, reservation)
        return False
    if limits.overdrawn(ask, ask.size):
        if reservation.backed:
            state.over_limit[reservation.node] = None
        else:
            holds.drop(state, reservation)
        return False
    holds.unreserve(state, reservation)
    launching.start(state, ask, reservation.index, ask.backlog.cohort_of(reservation.index), node)
    ask.moves, ask.gave_up = 0, None
    if reservation.backed:
        ask.shares[0].setbacks = 0
    demand.review(state, ask)
    return True


def _is_candidate(state: State, ask: Ask, node: Node) -> bool:
    if ask.gave_up and node.last_end <= ask.gave_up.get(node, -math.inf):
        return False
    return not node.held and ask.allows(node, state.now)


def _evict_one(state: State, ask: Ask) -> bool:
    """With all the reservations taken, one that has no end in sight makes way."""
    for reservation in islice(state.stalled, MOVES_PER_ROUND):
        holder = reservation.ask
        if holder is not ask and holds.promise(reservation.node, holder.size, state.now) == math.inf:
            holds.give_up(state, reservation)
            holds.drop(state, reservation)
            return True
    return False
