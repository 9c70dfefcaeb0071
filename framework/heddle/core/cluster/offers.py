"""Being a good neighbour: every offer is used, kept for a hold or declined.

Under a quota, Mesos counts an offer in full against the role's limit, so keeping one would keep the others from coming.
There a hold keeps no offers while it waits. Once a gang is ready, it has Mesos reserve its slots node by node, and then
collects the offers of all at once: reserved resources are offered whatever is left of the quota.
"""

from heddle.core.model.holds import Hold
from heddle.core.model.nodes import Node
from heddle.core.model.offers import FREED, REFUSED, UNUSABLE, Unoffered
from heddle.core.model.state import State
from heddle.core.plan import timeline
from heddle.core.values.commands import Decline, Launch, Reserve
from heddle.core.values.resources import SMALLEST_TASK, Dimensions, can_be_offered, fits, lacking

SMALLEST = Dimensions().pack(SMALLEST_TASK)
# A filter never hides a larger offer, so what no task could use can be refused for long.
REFUSE = {FREED: 0.0, REFUSED: 30.0, UNUSABLE: 3600.0}


def answer(state: State) -> None:
    """Sends the launches, and keeps or gives back every other offer. An interrupted round keeps them all."""
    offers, journal, interrupted = state.offers, state.journal, state.allocation.interrupted
    declined: dict[float, list[str]] = {}
    for node in offers.take_unanswered(only_used=interrupted):
        if not node.offers:
            continue
        wanted = bool(node.claims) and _is_kept(state, node)
        if node.launching:
            rest = FREED if wanted or (node.claims and any(h.ready for h in node.claims)) else _rest_of(node)
            if interrupted and rest is REFUSED:
                rest = FREED
            attempts, node.launching = [attempt.record for attempt in node.launching], []
            journal.send(Launch(node.agent.id, offers.give_back(node, rest), attempts, REFUSE[rest]))
            if rest is UNUSABLE and node.used != node.capacity and node.usable and fits(SMALLEST, node.vacant()):
                offers.expect_despite_filter(node)  # it came free after the offer was made
            if node in offers.reserved:
                _note_reserved(state, node, [])
        elif wanted and _strands_the_rest(node):
            declined.setdefault(REFUSE[FREED], []).extend(offers.give_back(node, FREED))
        elif wanted:
            offers.kept[node] = None
        elif not ((node.claims or node in offers.reserved) and _change_reservation(state, node)):
            rest = _rest_of(node)
            declined.setdefault(REFUSE[rest], []).extend(offers.give_back(node, rest))
    for refuse, offer_ids in declined.items():
        journal.send(Decline(offer_ids, refuse))
    for hold in state.holds.gangs if offers.reserved else ():
        for node in hold.reserved if _has_all_within_reach(hold) else ():
            if node in offers.refused:
                offers.expect(node)


def note_unreserved(state: State, node: Node) -> None:
    """Has the gangs that count on a reservation of the node ask for it again, since the master lists none."""
    for hold in node.claims:
        if node in hold.reserved:
            hold.reserved.discard(node)
            state.offers.expect(node)
            for member in hold.nodes:
                state.offers.reopen(member)


def _rest_of(node: Node) -> Unoffered:
    left = node.unspent() if node.oversubscribed or node.suspended else node.free
    wanted = node.usable or node.in_maintenance  # only an offer tells that maintenance is over early
    return REFUSED if wanted and fits(SMALLEST, left) else UNUSABLE


def _is_kept(state: State, node: Node) -> bool:
    if state.cluster.rationed:
        return any(hold.ready and hold.ask.task_class.gang and _has_all_within_reach(hold) for hold in node.claims)
    holds = [hold for hold in node.claims if hold.binding and not (hold.over_limit and not hold.urgent)]
    return any(hold.charged or hold.ready for hold in holds) or (
        bool(holds) and not fits(node.free, timeline.available_on(node))
    )


def _strands_the_rest(node: Node) -> bool:
    """Returns whether keeping the offers would keep a GPU, say, from a ready hold, since it is never offered alone."""
    lacks = any(hold.ready and not fits(size, node.free) for hold, size in node.claims.items())
    rest = lacking(node.vacant(), node.free) if lacks else 0
    return rest > 0 and not can_be_offered(rest)


def _has_all_within_reach(hold: Hold) -> bool:
    """Returns whether each of the gang's nodes is either offered now, or reserved and so sure to be."""
    return all(node in hold.reserved or fits(size, node.free) for node, size in hold.nodes.items())


def _change_reservation(state: State, node: Node) -> bool:
    """Has Mesos reserve what ready gangs claim on the node, and no more. Returns False if that is so already."""
    gangs = [hold for hold in node.claims if hold.ready and hold.ask.task_class.gang and state.cluster.rationed]
    size = sum(node.claims[hold] for hold in gangs)
    if gangs and (all(node in hold.reserved for hold in gangs) or lacking(size, node.free)):
        return False
    if not gangs and node not in state.offers.reserved:
        return False
    offer_ids = state.offers.give_back(node, REFUSED)
    state.journal.send(Reserve(node.agent.id, offer_ids, state.dimensions.unpack(size), REFUSE[REFUSED]))
    _note_reserved(state, node, gangs)
    return True


def _note_reserved(state: State, node: Node, gangs: list[Hold]) -> None:
    (state.offers.reserved.add if gangs else state.offers.reserved.discard)(node)
    for hold in node.claims:
        hold.reserved.discard(node)
    for hold in gangs:
        hold.reserved.add(node)
        hold.progress_at = state.now
