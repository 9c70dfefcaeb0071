"""What the master says of itself and its agents."""

import math
from functools import partial

from heddle.core.accounting import starvation as hunger
from heddle.core.cluster import offers, statuses
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.events import (
    Connected,
    Disconnected,
    MaintenancePlanned,
    NodeLost,
    Offered,
    Rescinded,
    Surveyed,
    Vacated,
)
from heddle.core.values.records import AttemptState
from heddle.core.values.resources import most, pack


def connect(state: State, event: Connected) -> None:
    disconnect(state, Disconnected())
    state.supply.connected = state.unsettled = True
    state.supply.connected_at = state.now
    hunger.start_over(state)
    # This may be a new master, which its agents have yet to find.
    state.cluster.settled = not state.cluster.surveyed
    for attempt in state.attempts.values():
        statuses.repeat_commands(state, attempt)
        if attempt.state is AttemptState.UNREACHABLE:
            statuses.lose_touch(state, attempt)


def disconnect(state: State, event: Disconnected) -> None:
    supply = state.supply
    for offer_id in list(supply.node_of):
        offers.rescind(state, offer_id)
    supply.connected = supply.suppressed = False
    supply.version += 1
    supply.refused.clear()
    supply.crumbs.clear()
    supply.freed.clear()
    supply.awaited.clear()
    for node in state.cluster.nodes.values():
        node.expected = 0


def offer(state: State, event: Offered) -> None:
    node, size = state.cluster.node(event.agent), pack(event.resources)
    if node.lost or (node.agent is not event.agent and node.agent != event.agent):
        node.lost, state.reshaped = False, True
    if node.draining:
        node.draining, state.service_changed = False, True
    node.agent = event.agent
    if node.maintenance != event.maintenance:
        plan_maintenance(state, MaintenancePlanned(event.agent.id, event.maintenance))
    offers.receive(state, node, event.offer_id, size)
    if not node.listed and (total := most(node.total, node.used + node.free)) != node.total:
        node.resize(total)
        state.reshaped = True


def rescind(state: State, event: Rescinded) -> None:
    offers.rescind(state, event.offer_id)


def survey(state: State, event: Surveyed) -> None:
    cluster = state.cluster
    listed = set()
    for listing in event.agents:
        node, total = cluster.node(listing.agent), pack(listing.total)
        listed.add(node)
        joined = node.lost or (node.draining and not listing.draining)
        if node.lost or not node.listed or node.total != total or node.agent != listing.agent:
            node.agent, node.lost, node.listed, state.reshaped = listing.agent, False, True, True
            node.resize(total)
        if node.draining != listing.draining:
            node.draining = listing.draining
            holds.release_node(state, node)
            _note_service(state)
        if joined and not (node.offers or node.expected):
            offers.expect(state, node, node.vacant())
    if event.complete:
        # One that we hold an offer of has joined since the list was made.
        for node in [node for node in cluster.nodes.values() if not (node in listed or node.lost or node.offers)]:
            _remove(state, node)
    state.reshaped |= cluster.quota != event.quota or (event.complete and not cluster.surveyed)
    state.preempt_due |= event.complete and not cluster.settled
    cluster.quota, cluster.settled = event.quota, event.complete
    cluster.surveyed |= event.complete


def lose_node(state: State, event: NodeLost) -> None:
    if node := state.cluster.nodes.get(event.node_id):
        _remove(state, node)
        for attempt in node.attempts:
            if attempt.state is not AttemptState.UNREACHABLE:
                statuses.lose_touch(state, attempt)
                state.decision.attempts[attempt.id] = attempt


def vacate(state: State, event: Vacated) -> None:
    if node := state.cluster.nodes.get(event.node_id):
        offers.expect(state, node, 0)


def plan_maintenance(state: State, event: MaintenancePlanned) -> None:
    node = state.cluster.nodes.get(event.node_id)
    if node and node.maintenance != event.window:
        node.maintenance = event.window
        holds.release_node(state, node)
        _note_service(state)
        for at in (event.window.start, event.window.end) if event.window else ():
            if state.now < at < math.inf:
                state.timers.set(at, partial(_note_service, state))


def _note_service(state: State) -> None:
    state.service_changed = state.supply.new_demand = state.unsettled = True


def _remove(state: State, node: Node) -> None:
    node.lost, node.expected, state.reshaped = True, 0, True
    for offer_id in list(node.offers):
        offers.rescind(state, offer_id)
    holds.release_node(state, node)
    for nodes in (state.supply.refused, state.supply.freed):
        nodes.pop(node, None)
