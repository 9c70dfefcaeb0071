"""Carrying out a plan of preemption: the victims are stopped, and the asker holds what they will leave.

The hold charges the asker at once and keeps the offers for it, so one shortage is paid for once.
"""

import math
from dataclasses import replace

from heddle.core.accounting import guarantees
from heddle.core.lifecycle import termination
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.holds import Hold, HoldKind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds, overtaking, precedence, suspension
from heddle.core.plan.precedence import Right
from heddle.core.preempt.planner import PreemptionPlan
from heddle.core.preempt.victims import Victims
from heddle.core.values.records import Outcome


def commit(state: State, plan: PreemptionPlan, lenders: tuple[str, ...] = ()) -> None:
    request = plan.victims.request
    ask, own = request.ask, request.hold if request.hold and request.hold.charged else None
    for hold in overridden(plan):
        if _may_recall(hold, plan.victims):
            lenders += (hold.ask.job.id,)
        elif level := _level_to_recall_from(hold, plan.victims):
            lenders += (hold.ask.job.id,)
            if not (hold.start < math.inf and overtaking.can_enter(state, hold.ask, level, hold.start)):
                put_off(state, hold, level)
        else:
            displace(state, hold, by=ask)
    for node in holds.by_node(plan.slots):
        _hasten(state, node)
    for attempt in plan.attempts:
        if plan.victims.suspending:
            suspension.suspend(state, attempt, ask.job)
        else:
            attempt.edit().made_way_for = ask.job.id
            termination.stop_all(state, [attempt], Outcome.PREEMPTED)
    own = holds.make_urgent(state, ask, own, HoldKind.PREEMPTION, plan.slots, tuple(dict.fromkeys(lenders)))
    own.had_victims = bool(plan.groups)


def overridden(plan: PreemptionPlan) -> list[Hold]:
    """Returns the first jobs' holds that the plan goes over, on its nodes or under its limits."""
    request = plan.victims.request
    if request.right is not Right.OVERRIDE:
        return []
    ask = request.ask
    tight = (each for each in ask.maximums if each.limit and each.limit.excess(each.running + each.claimed, ask.step))
    places: list[Node | QueuePartition] = [*(slot.node for slot in plan.slots), *tight]
    milder = replace(request, right=Right.DISPLACE)
    claims = ((hold, place) for place in places for hold in place.claims if not hold.urgent)
    kept = (hold for hold, place in claims if not precedence.outranks(milder, hold, place))
    return list(dict.fromkeys(hold for hold in kept if precedence.outranks(request, hold, ask.root)))


def displace(state: State, hold: Hold, by: Ask) -> None:
    """Takes back the hold's promise, because guaranteed work has some of its resources and can't be recalled."""
    holder, wait = hold.ask, hold.ask.hold_wait
    assert wait
    if (no_room := guarantees.leave_no_room(holder)) or holder.leaf is not by.leaf:
        wait.displaced_by.add(by)
        holds.set_yielding(state, holder, no_room)
    _take_back_promise(state, hold)


def put_off(state: State, hold: Hold, level: QueuePartition) -> None:
    """Takes back the hold's promise, because it can recall guaranteed work only once it has entered the guarantee."""
    if hold.ask.awaited_guarantee is not level:
        holds.await_guarantee(state, hold.ask, level)
        for each in list(hold.ask.holds):
            if not each.urgent:
                _take_back_promise(state, each)


def _take_back_promise(state: State, hold: Hold) -> None:
    holds.rank_behind_promises(hold)
    hold.replan = True
    holds.change(state, hold, hold.kind, hold.slots, math.inf)


def _may_recall(hold: Hold, victims: Victims) -> bool:
    """Returns whether the asker only borrows. It never makes way for a holder that would be preempted in turn."""
    holder, ask = hold.ask, victims.request.ask
    if holder.job is ask.job or not precedence.is_preemptable(ask):
        return False
    if holder.leaf is ask.leaf:
        return not guarantees.leave_no_room(holder)
    return victims.respects(holder) or precedence.may_borrow(ask, hold)


def _level_to_recall_from(hold: Hold, victims: Victims) -> QueuePartition | None:
    """Returns the guarantee that the holder could enter, and from which it could then recall the asker."""
    holder, ask = hold.ask, victims.request.ask
    behind = any(other.rank < hold.rank and not other.urgent for node in hold.nodes for other in node.claims)
    if behind or not precedence.is_preemptable(ask) or victims.blocks_scarce(holder, ask.task_class.mask):
        return None
    level = overtaking.level_for(holder)
    return None if level in ask.path else level


def _hasten(state: State, node: Node) -> None:
    """Cuts to preemption's grace that of the node's stopping attempts, which the plan has counted as gone."""
    grace = state.policy.preemption.grace
    slow = (each for each in node.attempts if each.record.stopping and each.deadline > state.now + grace)
    termination.hasten(state, [each for each in slow if each.ask.job.queue.settings.preemptable], grace)
