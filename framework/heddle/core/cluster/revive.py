"""Asking Mesos for offers when there is work for them, and for none when there is not."""

import math
from itertools import takewhile

from heddle.core.accounting import locality as delays
from heddle.core.accounting import ordering as line
from heddle.core.model.nodes import Node
from heddle.core.model.state import State, Supply
from heddle.core.plan import holds
from heddle.core.values.commands import Revive, Suppress
from heddle.core.values.resources import fits

# A revive brings back every node that we refused, so the more there are, the longer the pause after it.
PAUSE, PAUSE_PER_NODE, LONGEST_PAUSE = 0.01, 0.0005, 2.0
BURST = 0.05
# Up to this pause, a revive is cheap enough to send on the chance that it helps.
CHEAP = 0.25
# Room that has not been offered within this time has gone to another framework.
PATIENCE = 10.0


def regulate(state: State) -> None:
    supply = state.supply
    if not supply.connected:
        return
    holding = bool(state.reservations or state.gatherings or state.suspensions)
    # Only an offer tells that a node's maintenance is called off.
    if not (state.wanting or holding or state.stranded):
        # Until the master has listed its agents, offers are all that we know of them.
        if not supply.suppressed and (state.cluster.surveyed or state.policy.total):
            supply.suppressed = True
            state.decision.commands.append(Suppress())
        supply.new_demand = supply.outdated = False
        return
    waiting = supply.short or holding or state.parked > 0
    news = supply.freed or (supply.refused and (supply.new_demand or supply.outdated))
    if not (supply.suppressed or (waiting and news)):
        supply.new_demand = supply.outdated = False
    elif state.now >= supply.revive_at:
        _consider_reviving(state)
    elif not (supply.reminder and supply.reminder.action):
        supply.reminder = state.timers.set(supply.revive_at, lambda: None)


def give_up_waiting(state: State) -> None:
    awaited = state.supply.awaited
    for node in list(takewhile(lambda node: awaited[node] <= state.now, awaited)):
        del awaited[node]
        node.expected = 0
        state.supply.version += 1
        if node.held:
            state.unsettled = True
            if holds.promise(node, holds.reserved_on(node), state.now) == math.inf:
                for reservation in [each for each in node.reservations if each.backed]:
                    holds.abandon(state, reservation)


def _consider_reviving(state: State) -> None:
    supply = state.supply
    pause = min(LONGEST_PAUSE, PAUSE + PAUSE_PER_NODE * (len(supply.refused) + len(supply.crumbs)))
    on_the_chance = pause <= CHEAP and (supply.freed or supply.new_demand)
    if supply.suppressed or on_the_chance or _wants_what_it_refused(state):
        _await(supply, supply.refused, state.now)
        supply.crumbs.clear()
        supply.suppressed = False
        state.decision.commands.append(Revive())
    _await(supply, supply.freed, state.now)
    supply.revive_at = max(supply.revive_at, state.now - BURST) + pause
    supply.new_demand = supply.outdated = False


def _await(supply: Supply, nodes: dict[Node, None], now: float) -> None:
    for node in nodes:
        supply.awaited.setdefault(node, now + PATIENCE)
    nodes.clear()


def _wants_what_it_refused(state: State) -> bool:
    refused, kinds = state.supply.refused, 0
    for node in refused:
        # What a reservation lacks beyond the refused room will come in a larger offer, which no filter hides.
        if node.claim is not None or (node.reservations and fits(holds.reserved_on(node), node.known_room())):
            return True
        listeners = delays.parked_for(state, node, node.expected) if state.parked else ()
        if any(fits(ask.size, node.expected) for ask in listeners):
            return True
        kinds |= state.kinds.fitting(node.expected)
    return any(line.first(root, kinds) for root in state.tree.root.shares.values())
