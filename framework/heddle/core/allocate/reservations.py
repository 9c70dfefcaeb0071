"""A task whose turn it is, but that fits no offer, reserves a node: its offers are kept and merged until it fits."""

import math
from collections.abc import Callable

from heddle.core.allocate import first_jobs, placement
from heddle.core.allocate.offer_index import OfferIndex
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import CLOSENESS, LocalityGroup
from heddle.core.model.holds import Hold, HoldKind, Slot
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, holds, timeline
from heddle.core.plan.precedence import Request
from heddle.core.values.resources import fits, lacking, mask_of

# While offers that fit its class come this often, a task waits for the next. Holding would only leave a node idle.
FLOWING = 0.5


def wait_for_the_rest(state: State, index: OfferIndex, ask: Ask) -> bool:
    """Returns whether a task now holds a node that is vacant enough, but only partly offered.

    Resources often come back in pieces, such as a task's and then its executor's, and the first must not go to others.
    """
    for node in index.partial:
        if fits(ask.size, node.vacant_beside_urgent()):
            blocker = checks.check_node(state, request := checks.request_of(state, ask), node)
            subgroup = ask.backlog.subgroup_for(node, ask.locality.waited)
            if blocker is checks.NodeRule.NOT_OFFERED and subgroup and subgroup.count > subgroup.held:
                lenders = placement.lenders_of(state, request, {node: ask.size})
                holds.make_urgent(state, ask, None, HoldKind.TRANSIENT, [Slot(ask, subgroup, node)], lenders)
                return True
    return False


def reserve(state: State, index: OfferIndex, ask: Ask) -> Node | None:
    """Has a task hold the offered node that lacks least, and returns that node."""
    backlog, all_holds = ask.backlog, state.holds
    if state.now - ask.task_class.placed_at < FLOWING and not backlog.strict:
        return None
    if ask.job.bounded_holds >= state.policy.reservations.per_job or not has_spare_reservation(state):
        return None
    # A task that is still waiting for a better place would tie itself to a worse one.
    settled = backlog.goes_anywhere(ask.locality.waited)
    for tier in (
        [tier for tier in backlog.tiers if tier.wait <= ask.locality.waited] if settled or backlog.strict else ()
    ):
        for node in index.reservable(ask.task_class):
            subgroup = tier.subgroup_at(tier.key(node))
            wanted = subgroup and subgroup.count > subgroup.held and (settled or subgroup.strict)
            if subgroup and wanted and _may_reserve(state, ask, node, None):
                if all_holds.bounded >= all_holds.bound and not _evict_stalled(state, ask):
                    return None
                first_jobs.hold_in_turn(state, ask, [Slot(ask, subgroup, node)], math.inf)
                return node
    return None


def has_spare_reservation(state: State) -> bool:
    return state.holds.bounded < state.holds.bound or bool(state.holds.stalled)


def smaller_could_pass(state: State, ask: Ask, partition: QueuePartition) -> bool:
    """Returns whether other waiting asks could take the headroom under a limit before there is enough for this one."""
    assert partition.limit
    headroom, limited = timeline.available(timeline.limit_bounds(partition, None)), partition.limit.mask
    short = mask_of(lacking(ask.step & limited, headroom))
    return bool(partition.pending & state.classes.fitting_under(headroom, limited) & state.classes.using(short))


def hold_headroom(state: State, ask: Ask) -> bool:
    """Returns whether a task now has a hold, whose charge keeps the headroom under its queue's limit."""
    guard = ask.guard
    slots = guard.slots if guard else first_jobs.find_slot(state, ask, state.now)
    if slots:
        first_jobs.hold_in_turn(state, ask, slots, math.inf)
    return bool(slots)


def start_elsewhere(state: State, index: OfferIndex, held_offers: Callable[[Ask], list[Node]]) -> None:
    """Gives the tasks that have reserved the first pick of any offer, since they have had their turn already."""
    with_a_start = [node for node in index.claimed if any(hold.start < math.inf for hold in node.claims)]
    for task_class, of_class in list(state.holds.by_class.items()):
        for hold in list(of_class):
            ask = hold.ask
            held = [node for node in with_a_start if fits(ask.size, node.free)] if ask.span < math.inf else []
            if not ((held := held_offers(ask) + held) or index.best(task_class)):
                break
            request = checks.request_of(state, ask, hold)
            if hold not in ask.holds or checks.check_limits(request):
                continue
            subgroup = hold.slots[0].subgroup

            def accepts(node: Node, hold: Hold = hold) -> bool:
                return _is_as_close(hold, node) and not checks.check_node(state, request, node)  # noqa: B023

            if node := index.best_for(ask, accepts) or next(filter(accepts, held), None):
                placement.start_task(state, ask, subgroup, node, request)
                index.note_launch(task_class, node)


def move_stalled(state: State, index: OfferIndex) -> None:
    """Moves each stalled reservation to an offered node where tasks end, unless it has an earlier start where it is."""
    for hold in [hold for hold in state.holds.stalled if not hold.ask.task_class.gang]:
        ask, subgroup = hold.ask, hold.slots[0].subgroup
        for node in index.reservable(ask.task_class):
            if node.last_end > hold.progress_at and subgroup.accepts(node) and _may_reserve(state, ask, node, hold):
                start = timeline.start_of(Request(ask, math.inf, hold=hold), {node: ask.size}, state.now)
                if hold.start == math.inf or start < hold.start:
                    holds.note_stall_move(state, hold)
                    first_jobs.hold_in_turn(state, ask, [Slot(ask, subgroup, node)], start, own=hold)
                    break


def _is_as_close(hold: Hold, node: Node) -> bool:
    """Returns whether the task would take the node in place of its own. One about to start loses no locality."""
    subgroup: LocalityGroup = hold.slots[0].subgroup
    if hold.kind is not HoldKind.TRANSIENT or subgroup.prefer is None:
        return subgroup.accepts(node)
    return CLOSENESS[subgroup.level(node)] <= CLOSENESS[subgroup.level(hold.slots[0].node)]


def _may_reserve(state: State, ask: Ask, node: Node, own: Hold | None) -> bool:
    if ask.hold_wait and node.last_end <= ask.hold_wait.evicted_at > -math.inf:
        return False
    if any(hold.charged for hold in node.claims) or checks.check_rules(state, ask, node, own):
        return False
    others = sum(size for hold, size in node.claims.items() if hold.ask is not ask)
    return not node.listed or fits(ask.size + others, node.capacity)


def _evict_stalled(state: State, ask: Ask) -> bool:
    """Returns whether a reservation with no start in sight has made way, now that all are taken."""
    for hold in state.holds.stalled:
        if hold.ask is not ask and hold.start == math.inf and not hold.ask.task_class.gang:
            holds.evict(state, hold)
            return True
    return False
