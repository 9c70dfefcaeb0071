"""Being a good neighbour: every offer is used, held for a reason or declined."""

from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.commands import Decline, Launch
from heddle.core.values.resources import SMALLEST_TASK, Vector, fits, lacking, pack

SMALLEST = pack(SMALLEST_TASK)
REFUSE = 30.0
# A filter never hides a larger offer, so what no task could use can be refused for long.
REFUSE_CRUMBS = 3600.0


def receive(state: State, node: Node, offer_id: str, size: Vector) -> None:
    supply = state.supply
    if offer_id in supply.node_of:
        return
    supply.node_of[offer_id] = node
    node.offers[offer_id] = size
    if size == node.expected:
        node.expected = 0
    else:
        node.expected = lacking(node.expected, size)
        supply.version += 1
    if node.overlap or node.suspended:
        node.reckon()
    else:
        node.free += size
    supply.refused.pop(node, None)
    supply.freed.pop(node, None)
    supply.crumbs.discard(node)
    if not node.expected:
        supply.awaited.pop(node, None)
    state.in_hand[node] = None
    state.unsettled = True


def rescind(state: State, offer_id: str) -> None:
    if node := state.supply.node_of.pop(offer_id, None):
        del node.offers[offer_id]
        node.reckon()
        holds.lose_placeholders(state, node)


def expect(state: State, node: Node, size: Vector) -> None:
    """Room has come free, and Mesos will offer it in its own time."""
    node.expected += size
    state.supply.version += 1
    state.supply.awaited.pop(node, None)
    if node.usable:
        state.supply.freed[node] = None


def answer(state: State) -> None:
    supply, commands = state.supply, state.decision.commands
    declined: dict[float, list[str]] = {}
    for node in state.in_hand:
        held = node.reservations or (state.gatherings and holds.gang_on(state, node))
        if not node.offers or (held and not node.launching):
            continue
        left, offer_ids = node.unspent() if node.overlap or node.suspended else node.free, list(node.offers)
        useful = fits(SMALLEST, left)
        refuse = 0.0 if held else REFUSE if useful else REFUSE_CRUMBS
        if node.launching:
            commands.append(Launch(node.agent.id, offer_ids, node.launching, refuse))
            node.launching = []
        else:
            declined.setdefault(refuse, []).extend(offer_ids)
        for offer_id in offer_ids:
            del supply.node_of[offer_id]
        node.offers.clear()
        node.free = 0
        node.expected += left
        supply.awaited.pop(node, None)
        if useful and node.usable:
            (supply.freed if held else supply.refused)[node] = None
        else:
            supply.crumbs.add(node)
    commands += [Decline(offer_ids, refuse) for refuse, offer_ids in declined.items()]
    state.in_hand.clear()
