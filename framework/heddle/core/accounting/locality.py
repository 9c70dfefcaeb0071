"""Delay scheduling: an ask waits a while for a host or rack that it prefers.

An ask that passes over a node is parked. It leaves the line, and listens for offers of its places, until its delay
opens up more of them.

On a busy cluster most nodes that an ask passes over go to another task at once, and hundreds of asks pass over the same
one. If all their clocks ran, all would give up their hosts together, for room that only one could have had. So a clock
starts at once only while the idle CPU could serve every ask whose clock runs. Any other clock is deferred: it starts
when that becomes true, or counts from the beginning if the node stays idle for a whole delay.
"""

import math
from collections.abc import Iterator

from heddle.core.accounting import ordering
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import Listeners, State
from heddle.core.model.timers import Due
from heddle.core.values.records import Level
from heddle.core.values.resources import CPUS, Vector, fits, lacking

LONGEST_DEFERRAL = 20  # times `node_delay`
# A delay that has run out starts again if the ask then has no turn for some multiple of it, but only so often.
STALE, MOST_RESTARTS = 2, 3


def park(state: State, ask: Ask, skipped: Node | None) -> None:
    """Takes the ask out of line, because the nodes with room for it, such as `skipped`, are not where it wants."""
    wait = ask.locality
    wait.skipped_node = skipped
    if wait.passed_over_at is None:
        if _may_start_clock(state, ask):
            _start_clock(state, ask, state.now)
        else:
            _defer_clock(state, ask)
    if wait.timer is None and wait.passed_over_at is not None:
        _set_timer(state, ask, wait.passed_over_at)
    for tier in ask.backlog.tiers:
        if tier.wait <= wait.waited and tier not in wait.listening and tier.level is not Level.OFF_SWITCH:
            listeners, wait.listening[tier] = state.clocks.listeners_at(tier.level), list(tier.subgroups)
            classes = -1 if ask.backlog.strict else ask.task_class.bit
            for name in tier.subgroups:
                listeners[name][ask] = classes
    if not wait.parked:
        wait.parked = True
        state.clocks.parked += 1
        ask.leaf.parked += 1
        ordering.leave(ask)
        ordering.rerank(ask.leaf, usage_changed=False)


def start_deferred_clocks(state: State) -> None:
    """Starts the deferred clocks that may run, now that there are offers."""
    deferred = state.clocks.deferred
    while deferred and _may_start_clock(state, ask := next(iter(deferred))):
        since = deferred[ask] if _idle_resources(ask, deferred[ask]) else state.now
        reset(state, ask)
        _start_clock(state, ask, since)


def listeners_of(state: State, node: Node) -> Iterator[Listeners]:
    """Yields those of the node's host and those of its rack, if there are any."""
    clocks, agent = state.clocks, node.agent
    return filter(None, (clocks.by_host.get(agent.hostname), clocks.by_rack.get(agent.rack or "")))


def wants(state: State, ask: Ask, node: Node) -> bool:
    """Returns whether the ask would take the node. If the tasks that wanted it have started, it stops listening."""
    if ask.backlog.subgroup_for(node, ask.locality.waited):
        return True
    _remove_listener(state.clocks.by_host, node.agent.hostname, ask)
    _remove_listener(state.clocks.by_rack, node.agent.rack or "", ask)
    return False


def is_awaited(state: State, node: Node, free: Vector) -> bool:
    """Returns whether a parked ask would take `free` on the node."""
    classes = state.classes.fitting(free)
    asks = [ask for listeners in listeners_of(state, node) for ask, bit in listeners.items() if bit & classes]
    return any(ask.locality.parked and fits(ask.size, free) and wants(state, ask, node) for ask in asks)


def unpark(state: State, ask: Ask) -> None:
    if ask.locality.parked:
        ask.locality.parked = False
        state.clocks.parked -= 1
        ask.leaf.parked -= 1
        ordering.enter(ask)
        ordering.rerank(ask.leaf, usage_changed=False)


def take_turn(state: State, ask: Ask) -> None:
    """Restarts a delay that ran out while others went first, because that was no chance at a preferred host."""
    wait = ask.locality
    since, launches = wait.last_turn
    wait.last_turn = state.now, state.launches
    stale = wait.waited and state.launches > launches and state.now - since > STALE * wait.waited
    if stale and wait.restarts < MOST_RESTARTS:
        wait.restarts += 1
        reset(state, ask)
        withdraw(state, ask)


def reopen(state: State, ask: Ask) -> None:
    """Puts the ask back in line, because the places that it would take have changed."""
    withdraw(state, ask)
    state.changes.limit_eased(ask.leaf)


def withdraw(state: State, ask: Ask) -> None:
    _stop_listening(state, ask)
    unpark(state, ask)


def reset(state: State, ask: Ask) -> None:
    """Forgets how long the ask has waited."""
    wait = ask.locality
    _stop_clock(state, ask)
    state.timers.cancel(wait.timer)
    wait.passed_over_at, wait.waited, wait.timer = None, 0.0, None


def on_delay_over(state: State, ask: Ask, since: float, waited: float) -> None:
    ask.locality.waited = max(waited, state.now - since)
    _set_timer(state, ask, since)
    if ask.locality.timer is None or ask in state.clocks.deferred:
        _stop_clock(state, ask)
    if ask.locality.parked and state.starved and any(each in state.starved for each in ask.path):
        state.changes.victims_changed()  # preemption has passed it over meanwhile
    if ask.locality.timer is None:  # until then it may be parked again, and listening anew costs much
        _stop_listening(state, ask)
    unpark(state, ask)
    state.changes.limit_eased(ask.leaf)
    _backdate_clocks(state, ask, since)


def on_deferred_delay_over(state: State, ask: Ask, since: float, latest: float) -> None:
    _set_timer(state, ask, latest)
    _backdate_clocks(state, ask, since)


def _may_start_clock(state: State, ask: Ask) -> bool:
    clocks, root = state.clocks, ask.root
    return not clocks.running or clocks.cpus < root.maximum.get("cpus", 0) - (root.running & CPUS)


def _start_clock(state: State, ask: Ask, since: float) -> None:
    ask.locality.passed_over_at = since
    _set_timer(state, ask, since)
    if ask.locality.timer:
        state.clocks.running[ask] = cpus = (ask.size & CPUS) * ask.backlog.count
        state.clocks.cpus += cpus


def _defer_clock(state: State, ask: Ask) -> None:
    wait, now = ask.locality, state.now
    wait.passed_over_at = latest = now + LONGEST_DEFERRAL * state.policy.locality.node_delay
    if (delay := ask.backlog.next_wait(wait.waited)) < math.inf:
        state.clocks.deferred[ask] = now
        wait.timer = state.timers.set(now + delay, Due.DEFERRED_DELAY, ask, now, latest)


def _stop_clock(state: State, ask: Ask) -> None:
    state.clocks.cpus -= state.clocks.running.pop(ask, 0)
    state.clocks.deferred.pop(ask, None)


def _set_timer(state: State, ask: Ask, since: float) -> None:
    delay = ask.backlog.next_wait(ask.locality.waited)
    timer = state.timers.set(since + delay, Due.LOCALITY_DELAY, ask, since, delay) if delay < math.inf else None
    ask.locality.timer = timer


def _backdate_clocks(state: State, ask: Ask, since: float) -> None:
    """If the node that the ask skipped has stayed idle, counts from their beginning the deferred clocks that fit it."""
    if idle := _idle_resources(ask, since):
        for each, began in [(each, began) for each, began in state.clocks.deferred.items() if fits(each.size, idle)]:
            reset(state, each)
            each.locality.passed_over_at, each.locality.restarts = began, MOST_RESTARTS
            _set_timer(state, each, began)


def _idle_resources(ask: Ask, since: float) -> Vector:
    """Returns what has stayed vacant on the node that the ask skipped, if it fits there. Held room is not idle."""
    node = ask.locality.skipped_node
    idle = lacking(node.vacant(), sum(node.claims.values())) if node and node.last_end <= since else 0
    return idle if fits(ask.size, idle) else 0


def _stop_listening(state: State, ask: Ask) -> None:
    for tier, names in ask.locality.listening.items():
        for name in names:
            _remove_listener(state.clocks.listeners_at(tier.level), name, ask)
    ask.locality.listening.clear()


def _remove_listener(places: dict[str, Listeners], name: str, ask: Ask) -> None:
    if (listeners := places.get(name)) and listeners.pop(ask, None) and not listeners:
        del places[name]
