"""Delay scheduling. An ask that waits for a place that it prefers is parked: it leaves the line, and listens for
offers of that place, until its delay opens up more places.
"""

import math
from functools import partial

from heddle.core.accounting import ordering as line
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.records import Level
from heddle.core.values.resources import LANE, Vector, fits

# A slot that somebody else takes at once is no reason for a crowd to give up on its hosts. Clocks start only as fast as
# idle room could serve them, or once room has really been left idle, or after this multiple of `node_delay`.
LONGEST_DEFERRAL = 20
# A delay is stale after some multiple of itself with no turn.
STALE, MOST_FRESH_STARTS = 2, 3


def park(state: State, ask: Ask, spurned: Node | None) -> None:
    """There is room for it, such as on `spurned`, but not where it wants."""
    ask.spurned = spurned
    if ask.passed_over_at is None:
        if _has_room_for_a_clock(state, ask):
            _start_clock(state, ask, state.now)
        else:
            _defer_clock(state, ask)
    if ask.delay is None and ask.passed_over_at is not None:
        _set_delay(state, ask, ask.passed_over_at)
    if not ask.listening:
        for tier in ask.backlog.tiers:
            if tier.wait <= ask.waited and tier.level is not Level.OFF_SWITCH:
                ask.listening += [(tier.level is Level.NODE, name) for name in tier.cohorts]
        for place in ask.listening:
            state.listeners.setdefault(place, {})[ask] = None
    line.leave(ask)
    ask.parked = True
    state.parked += 1


def notice(state: State, nodes: list[Node]) -> None:
    """Bring back those who wait for these nodes."""
    for node in nodes:
        for ask in parked_for(state, node, node.free):
            if ask.parked:
                _unpark(state, ask)
    deferred = state.clocks.deferred
    while nodes and deferred and _has_room_for_a_clock(state, ask := next(iter(deferred))):
        since = deferred[ask] if _idle_room(ask, deferred[ask]) else state.now
        reset(state, ask)
        _start_clock(state, ask, since)


def parked_for(state: State, node: Node, room: Vector) -> list[Ask]:
    """Those that would take this room. A strict task counts even if it doesn't fit, as it may reserve the node."""
    kinds, found = state.kinds.fitting(room), []
    for place in ((True, node.agent.hostname), (False, node.agent.rack or "")):
        listeners = state.listeners.get(place, {})
        for ask in [ask for ask in listeners if ask.parked and (ask.kind.bit & kinds or ask.backlog.strict)]:
            if ask.backlog.cohort_for(node, ask.waited):
                found.append(ask)
            else:
                del listeners[ask]  # the tasks that wanted this place have started since
    return found


def take_turn(state: State, ask: Ask) -> None:
    """A delay that ran out while others went first was no chance at a preferred host, so it starts afresh."""
    since, launches = ask.last_turn
    ask.last_turn = state.now, state.launches
    overtaken = state.launches > launches and state.now - since > STALE * ask.waited
    if ask.waited and overtaken and ask.fresh_starts < MOST_FRESH_STARTS:
        ask.fresh_starts += 1
        reset(state, ask)
        stop_listening(state, ask)


def reopen(state: State, ask: Ask) -> None:
    """The places that it would take have changed."""
    stop_listening(state, ask)
    if ask.parked:
        _unpark(state, ask)
    state.supply.outdated = state.unsettled = True


def reset(state: State, ask: Ask) -> None:
    _stop_clock(state, ask)
    state.timers.cancel(ask.delay)
    ask.passed_over_at, ask.waited, ask.delay = None, 0.0, None


def stop_listening(state: State, ask: Ask) -> None:
    for place in ask.listening:
        if (listeners := state.listeners.get(place)) is not None:
            listeners.pop(ask, None)
            if not listeners:
                del state.listeners[place]
    ask.listening.clear()


def _has_room_for_a_clock(state: State, ask: Ask) -> bool:
    clocks, root = state.clocks, ask.shares[-1]
    return not clocks.running or clocks.cpus < root.maximum.get("cpus", 0) - (root.running & LANE)


def _start_clock(state: State, ask: Ask, since: float) -> None:
    ask.passed_over_at = since
    _set_delay(state, ask, since)
    if ask.delay:
        state.clocks.running[ask] = cpus = (ask.size & LANE) * ask.backlog.count
        state.clocks.cpus += cpus


def _defer_clock(state: State, ask: Ask) -> None:
    since, wait = state.now, ask.backlog.next_wait(ask.waited)
    ask.passed_over_at = latest = since + LONGEST_DEFERRAL * state.policy.locality.node_delay

    def look_back() -> None:
        _set_delay(state, ask, latest)
        _look_for_idle_room(state, ask, since)

    if wait < math.inf:
        state.clocks.deferred[ask] = since
        ask.delay = state.timers.set(since + wait, look_back)


def _stop_clock(state: State, ask: Ask) -> None:
    state.clocks.cpus -= state.clocks.running.pop(ask, 0)
    state.clocks.deferred.pop(ask, None)


def _set_delay(state: State, ask: Ask, since: float) -> None:
    wait = ask.backlog.next_wait(ask.waited)
    ask.delay = state.timers.set(since + wait, partial(_relax, state, ask, since, wait)) if wait < math.inf else None


def _relax(state: State, ask: Ask, since: float, wait: float) -> None:
    ask.waited = max(wait, state.now - since)
    _set_delay(state, ask, since)
    if ask.delay is None or ask in state.clocks.deferred:
        _stop_clock(state, ask)
    reopen(state, ask)
    _look_for_idle_room(state, ask, since)


def _look_for_idle_room(state: State, ask: Ask, since: float) -> None:
    """If nobody else has wanted the room, the crowd's wait counts after all."""
    if not (room := _idle_room(ask, since)):
        return
    for each, began in [(each, began) for each, began in state.clocks.deferred.items() if fits(each.size, room)]:
        reset(state, each)
        each.passed_over_at, each.fresh_starts = began, MOST_FRESH_STARTS
        _set_delay(state, each, began)


def _idle_room(ask: Ask, since: float) -> Vector:
    """The room that it passed over, if that has stayed idle."""
    node = ask.spurned
    return room if node and node.last_end <= since and fits(ask.size, room := node.known_room()) else 0


def _unpark(state: State, ask: Ask) -> None:
    ask.parked = False
    state.parked -= 1
    line.enter(ask)
