"""The one review of a hold: whether it still stands, when it will start, and whether it makes progress.

A hold is reviewed when something changes on its nodes or under its limits, and when its timer is due.

| With no progress for          | The hold                                                     |
|-------------------------------|--------------------------------------------------------------|
| `patience`, doubled each time | is stalled: it may move, or make way for another             |
| `lend_after`                  | lends to preemptable work, and recalls it when it could start |
"""

import math
from collections.abc import Collection

from heddle.core.accounting import capacity, guarantees, ledger, locality
from heddle.core.allocate import first_jobs, gangs, placement
from heddle.core.lifecycle import activation, feasibility
from heddle.core.model.holds import Hold, HoldKind, Place
from heddle.core.model.jobs import Job
from heddle.core.model.nodes import Node
from heddle.core.model.packing import Packing
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import checks, gang_search, holds, overtaking, timeline
from heddle.core.plan.precedence import Request, Right
from heddle.core.values.resources import fits, lacking, shortfall

OFFER_ROUNDS = 3.0  # a few of the master's allocation rounds, in which the rest of a partial offer should come


def review_stale(state: State) -> None:
    changes, all_holds = state.changes, state.holds
    freed, limits, changes.freed, changes.limits = changes.freed, changes.limits, {}, {}
    state.vacancies.note(freed)
    places: list[Place] = [*freed, *limits]
    holds.reconsider(state, [hold for place in places for hold in place.claims])
    for hold in all_holds.gangs if freed else ():
        hold.replan, all_holds.stale[hold] = True, None
    while all_holds.stale:
        for hold in sorted(all_holds.stale, key=lambda hold: hold.rank):
            if hold in all_holds.stale:
                _review(state, hold, freed)
                all_holds.stale.pop(hold, None)


def fulfil(state: State, standby: bool) -> None:
    """Starts the holds that are ready and have their offers. Those on standby come last, after everybody's turn."""
    ready = [hold for hold in state.holds.ready if hold.charged != standby and next(iter(hold.nodes)).offers]
    for hold in sorted(ready, key=lambda hold: hold.rank):
        ask, request = hold.ask, checks.request_of(state, hold.ask, hold)
        if hold not in state.holds.ready:
            continue
        if checks.check_limits(request):
            holds.reconsider(state, [hold])
        elif ask.task_class.gang:
            if all(fits(size, node.free) for node, size in hold.nodes.items()):
                placement.start_gang(state, ask, hold.slots, placement.still_waiting(state, hold.borrowed_from))
        elif not checks.check_node(state, request, node := hold.slots[0].node):
            subgroup = ask.backlog.subgroup_for(node, ask.locality.waited) if standby else hold.slots[0].subgroup
            if subgroup:
                placement.start_task(state, ask, subgroup, node, request)
            elif ask.bucket:
                locality.park(state, ask, node)


def on_timer(state: State, hold: Hold) -> None:
    hold.replan = True
    holds.reconsider(state, [hold])


def on_packing_due(state: State, job: Job, packing: Packing) -> None:
    """Resumes a gang's search. Once that stops, all that may have asked for it is done again."""
    if gang_search.resume(state, job, packing):
        return
    feasibility.assess(state, job)
    state.changes.search_stopped(job.asks[0].leaf)
    for hold in job.asks[0].holds:
        on_timer(state, hold)


def lends_at(state: State, hold: Hold) -> float:
    """Returns when the hold begins to lend if it makes no more progress, or infinity."""
    policy, wait = state.policy, hold.ask.hold_wait
    if hold.urgent or not (policy.preemption.takes_victims and policy.reservations.backfill):
        return math.inf
    return wait.idle_since + policy.reservations.lend_after if wait and wait.idle_since is not None else math.inf


def _review(state: State, hold: Hold, freed: Collection[Node]) -> None:
    ask = hold.ask
    request = checks.request_of(state, ask, hold)
    if not _still_stands(state, request, hold):
        holds.release(state, hold)
        if ask.task_class.gang:
            feasibility.assess(state, ask.job)  # maintenance may have come too near
        first_jobs.guard(state, ask)
        return
    if not hold.urgent:
        _update_yielding(state, hold)
        if hold not in ask.holds:
            return
        if not (ask.task_class.gang and hold.charged):
            _update_start(state, hold)
        elif not gangs.start_now(state, request, in_turn=True) and hold.replan:
            gangs.replan(state, hold, freed)
        if hold.since is not None and ask.leaf.first is not ask and not hold.promised:
            holds.end_being_first(state, ask)  # it kept its rank only for the sake of its promise
        if hold not in ask.holds:
            return
        if hold.start <= state.now or (hold.outranked and hold.start < math.inf):
            _update_start(state, hold)
        hold.outranked = False
    _update_readiness(state, request, hold)
    if hold.ready and ask.task_class.gang and not hold.urgent:
        lenders = placement.lenders_of(state, request, hold.nodes)
        holds.make_urgent(state, ask, hold, HoldKind.TRANSIENT, hold.slots, lenders)
    due = _review_urgent(state, hold) if hold.urgent else _review_waiting(state, request, hold)
    if due < math.inf and hold in ask.holds:
        hold.timer = state.timers.bring_forward(hold.timer, due, Due.HOLD_REVIEW, hold)


def _still_stands(state: State, request: Request, hold: Hold) -> bool:
    ask, awaited = hold.ask, state.cluster.awaited
    if hold.charged and ask.limited and checks.check_caps(request):
        return False
    if ask.task_class.gang:
        # A gang's groups are checked again only where something other than resources can change.
        slots = (slot for slot in hold.slots if hold.recheck or slot.node.maintenance or slot.ask.blacklist)
        stands = not any(node not in awaited and checks.check_rules(state, each, node) for each, _, node in slots)
    else:
        _, subgroup, node = hold.slots[0]
        stands = subgroup.count > 0 and not checks.check_rules(state, ask, node, hold)
        stands |= subgroup.count > 0 and not hold.charged and ask.held > 0 and node.usable
    if hold.recheck and not (hold.urgent or (ask.task_class.gang and hold.charged)) and hold.out_of_reach:
        stands = False  # other nodes may do. A gang that collects finds them when it is planned anew
    hold.recheck = False
    waits_for_older = stands and not hold.urgent and not hold.planned
    if waits_for_older and hold.since is not None and not first_jobs.is_safe(ask, hold.nodes, hold.since, hold.start):
        # Work that outranks it has taken what it counted on. A task tries another node, and a gang waits for that too.
        if not (ask.task_class.gang or hold.yielding):
            return False
        holds.renew_guard(state, hold)
    return stands


def _update_yielding(state: State, hold: Hold) -> None:
    """Lets others pass a first job while their guarantees leave it no room, or it needs what we can't use."""
    ask, wait = hold.ask, hold.ask.hold_wait
    assert wait
    out_of_reach = wait.guard is not None and wait.guard.out_of_reach
    yielding = out_of_reach or (wait.yielding and bool(wait.displaced_by) and guarantees.leave_no_room(ask))
    if (yielding, out_of_reach) != (wait.yielding, wait.out_of_reach):
        holds.set_yielding(state, ask, yielding, out_of_reach)
    if wait.awaited_guarantee and (yielding or not _has_lent(state, ask.job.id)):
        holds.await_guarantee(state, ask, None)
    if yielding and wait.displaced_by:
        activation.let_others_run(state, ask.job)


def _has_lent(state: State, job_id: str) -> bool:
    """Returns whether the job has borrowers to recall, also if they are yet to start."""
    lent = job_id in state.holds.borrowers or any(job_id in hold.borrowed_from for hold in state.holds.all)
    return lent and state.policy.preemption.takes_victims


def _update_start(state: State, hold: Hold) -> None:
    """Sets the planned start of a hold whose slots stay where they are. Only being outranked puts off a promise."""
    ask, start, now = hold.ask, math.inf, state.now
    if state.classes.timed and state.policy.reservations.backfill and ask.plannable:
        request = Request(ask, math.inf, Right.NONE, hold)
        if hold.charged:
            start = timeline.start_of(request, hold.nodes, now)
        elif not ask.maximums and hold.since is not None:
            older = (a.deadline for node in hold.nodes for a in node.attempts if a.record.launched <= hold.since)
            start = max(timeline.start_of(request, hold.nodes, now), *older, now)
    kept = hold.planned and now < hold.start < start and not hold.outranked
    # A forecast allows for all claims from now on, and so may be later than what the checks allow.
    if not kept and hold.ready and hold.start <= now:
        request = checks.request_of(state, ask, hold)
        kept = _has_room(request, hold) and not checks.check_limits(request)
    if start != hold.start and not kept and not hold.start <= start <= now:
        holds.change(state, hold, hold.kind, hold.slots, start)


def _update_readiness(state: State, request: Request, hold: Hold) -> None:
    was_ready = hold.ready
    over_limit = checks.check_limits(request) is not None
    binding = hold.charged or timeline.is_binding(hold)
    if (over_limit, binding) != (hold.over_limit, hold.binding):
        hold.over_limit, hold.binding = over_limit, binding
        state.changes.offers_changed()
        for node in hold.nodes:
            state.offers.reopen(node)
    hold.ready = binding and not over_limit and _has_room(request, hold)
    if not hold.ready:
        state.holds.ready.pop(hold, None)
    elif not was_ready:
        state.holds.ready[hold] = None
        for node, size in hold.nodes.items():
            if not fits(size, node.free):
                state.offers.expect(node)


def _has_room(request: Request, hold: Hold) -> bool:
    blocked = (not node.usable or checks.check_room(request, node, size) for node, size in hold.nodes.items())
    return not any(blocked)


def _review_urgent(state: State, hold: Hold) -> float:
    """Gives up on a hold whose resources will not come, or have not in time. Returns when to look again."""
    policy, ask, now = state.policy, hold.ask, state.now
    attempts = (each for node in hold.nodes for each in node.attempts)
    if any(each.record.stopping or each.deadline <= hold.start for each in attempts) or (
        hold.over_limit and any(partition.leaving for partition in ask.maximums)
    ):
        if not hold.ready:  # its victims are slow to die, and it waits on
            hold.progress_at = now
    elif not hold.ready:
        holds.abandon(state, hold)
        return math.inf
    partial = hold.kind is HoldKind.TRANSIENT and not ask.task_class.gang
    due = hold.progress_at + (OFFER_ROUNDS if partial else policy.reservations.patience + policy.preemption.grace)
    if now >= due:
        for node, size in hold.nodes.items():
            if not fits(size, node.free):
                capacity.note_withheld(state, node)
        holds.abandon(state, hold)
    return due


def _review_waiting(state: State, request: Request, hold: Hold) -> float:
    """Notes progress, and stalls, lends or recalls when the time has come. Returns when to look again."""
    policy, ask, now = state.policy, hold.ask, state.now
    wait, times = ask.hold_wait, [hold.start, hold.replan_at if hold.replan and hold in state.holds.gangs else now]
    assert wait
    if not hold.binding:  # it counts on its borrowers' room too, and so must still recall them
        due = _review_loans(state, request, hold) if ask.job.id in state.holds.borrowers else math.inf
        return due if due > now else math.inf
    missing = _missing(state, hold)
    if (missing < hold.missing < math.inf and not wait.yielding) or wait.idle_since is None:
        hold.progress_at = wait.idle_since = now
        state.holds.stalled.pop(hold, None)
    hold.missing = min(missing, hold.missing)
    if hold.charged and hold not in state.holds.stalled:
        times.append(stalls_at := hold.progress_at + policy.reservations.patience * 2 ** min(wait.stalls, 30))
        if now >= stalls_at and not hold.ready:
            holds.stall(state, hold)
    if not wait.lending:
        times.append(due := lends_at(state, hold))
        if now >= due:
            holds.lend(state, ask)
    if (wait.lending or ask.job.id in state.holds.borrowers) and hold in ask.holds:
        times.append(_review_loans(state, request, hold))
    return min((time for time in times if time > now), default=math.inf)


def _review_loans(state: State, request: Request, hold: Hold) -> float:
    """Stops lending, and recalls the borrowers, once the hold could start but for them. Returns when that is."""
    recalls_at = hold.start - state.policy.preemption.grace
    if not (hold.charged and state.now < recalls_at < math.inf):
        recalls_at = timeline.start_of(request, hold.nodes, state.now) - state.policy.preemption.grace
    ask, due, was_recalled = hold.ask, state.now >= recalls_at, hold.recalled
    level, start = ask.awaited_guarantee, state.now + state.policy.preemption.grace
    if hold.due and not due and ask.leaf.unpreemptable:
        ledger.unblock_users(state, ask.leaf.unpreemptable)
    hold.due, hold.recalled = due, due and (level is None or overtaking.can_enter(state, ask, level, start))
    if was_recalled != hold.recalled:
        hold.freeing.clear()
        state.changes.offers_changed()
        for node in hold.nodes:
            state.offers.reopen(node)
    if due and not hold.ready and ask.job.id in state.holds.borrowers:
        state.holds.recalling[hold] = None
        if any(each.node.launching for each in state.holds.borrowers[ask.job.id]):
            return state.now + OFFER_ROUNDS  # a task can't be preempted in the decision that launches it
    return recalls_at


def _missing(state: State, hold: Hold) -> float:
    """Returns a measure of what the hold lacks, which falls as it makes progress. Its borrowers don't count."""
    ask, since = hold.ask, hold.since
    if not hold.charged and since is not None:
        older = sum(each.record.launched <= since for node in hold.nodes for each in node.attempts)
        return older + sum([each.of_cluster.of(timeline.freeing(each, hold)) for each in ask.maximums], 0.0)
    borrowers = state.holds.borrowers.get(ask.job.id, ())
    missing = 0.0
    for node, size in hold.nodes.items():
        lent = sum(each.charge for each in node.attempts if each in borrowers) if borrowers else 0
        missing += shortfall(size, lacking(node.capacity + lent, node.used))
    for partition in ask.maximums:
        if limit := partition.limit:
            lent = sum(each.charge for each in borrowers if partition in each.ask.path)
            missing += shortfall(ask.step & limit.mask, lacking(limit.vector + lent, partition.running))
    return missing
