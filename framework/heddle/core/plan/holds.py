"""Taking, moving and releasing holds. Nothing else writes the claims on nodes and queues."""

import math
from collections.abc import Iterable

from heddle.core.accounting import demand, ledger, limits, ordering, series, starvation
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.holds import FIRST, OTHER, OUT_OF_REACH, URGENT, YIELDING, Hold, HoldKind, Place, Rank, Slot
from heddle.core.model.jobs import Ask, Attempt, HoldWait, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import placeholders
from heddle.core.values.resources import Vector

ENTRY_PAUSE = 1.0  # between tries to enter a guarantee, since each looks at all the queue's attempts


def take(state: State, ask: Ask, kind: HoldKind, slots: list[Slot], start: float = math.inf) -> Hold:
    """Returns a new hold, which is charged as if its tasks ran unless it is on standby."""
    hold = Hold(ask, kind, state.next_ordinal(), state.now, slots, start=start)
    ask.hold_wait = ask.hold_wait or HoldWait()
    ask.holds[hold] = state.holds.all[hold] = None
    for partition in ask.path:
        partition.claims[hold] = ask.step
        partition.claimed += ask.step
    _count(state, hold, 1)
    _claim(state, hold, slots)
    _settle(state, hold)
    return hold


def release(state: State, hold: Hold) -> None:
    ask, holds = hold.ask, state.holds
    _count(state, hold, -1)
    _claim(state, hold, [])
    for partition in ask.path:
        partition.claimed -= partition.claims.pop(hold)
    for index in (ask.holds, holds.all, holds.stale, holds.ready, holds.stalled, holds.recalling):
        index.pop(hold, None)
    state.timers.cancel(hold.timer)
    if ask.hold_wait and ask.hold_wait.guard is hold:
        ask.hold_wait.guard = None
    for partition in ask.maximums:
        _reconsider_later(state, hold.rank, partition)
    for gang in holds.gangs if ask.task_class.gang else ():
        gang.replan, holds.stale[gang] = True, None
    state.changes.usage_changed(ask.leaf)
    ledger.unblock(state, ask)
    demand.review(state, ask)
    state.changes.holds_changed(ask.job)


def change(state: State, hold: Hold, kind: HoldKind, slots: list[Slot], start: float) -> None:
    """Gives the hold another kind, other slots or another planned start."""
    recount = kind is not hold.kind or not hold.ask.task_class.gang
    if recount:
        _count(state, hold, -1)
    if kind is not hold.kind:
        hold.missing, hold.progress_at = math.inf, state.now
        state.holds.stalled.pop(hold, None)
    if kind is not hold.kind or start != hold.start:
        for node in hold.nodes if state.classes.all != state.classes.gangs else ():
            _note_claims_changed(state, hold, node, gains=True)
        if hold.charged or hold.binding:
            state.changes.offers_changed()
        ledger.unblock(state, hold.ask)
    hold.kind, hold.start = kind, start
    _claim(state, hold, slots)
    if recount:
        _count(state, hold, 1)
    _settle(state, hold)


def make_urgent(
    state: State, ask: Ask, own: Hold | None, kind: HoldKind, slots: list[Slot], lenders: tuple[str, ...]
) -> Hold:
    """Holds the slots for a step that is about to start, in place of the hold that it has."""
    start = state.now + (state.policy.preemption.grace if kind is HoldKind.PREEMPTION else 0.0)
    if ask.task_class.gang:
        own = own or next(iter(ask.holds), None)
        release_all(state, (hold for hold in ask.holds if hold is not own))
    if own:
        own.ordinal = state.next_ordinal()  # those that were about to start before it still go first
        change(state, own, kind, slots, start)
    hold = own or take(state, ask, kind, slots, start)
    hold.borrowed_from = lenders
    return hold


def make_guard(state: State, hold: Hold, since: float | None) -> None:
    """Makes this the hold that keeps its ask from starving or, with no `since`, an ordinary one."""
    wait = hold.ask.hold_wait
    assert wait
    hold.outranked |= hold.since is None  # its planned start was no promise, and others may have passed it
    hold.since, wait.guard = since, None if since is None else hold
    ledger.unblock(state, hold.ask)
    _settle(state, hold)


def rank_behind_promises(hold: Hold) -> None:
    """Makes the holder first only from just after those with promises on its nodes, which it must not put off."""
    wait = hold.ask.hold_wait
    for other in (other for node in hold.nodes for other in node.claims if other.planned and other is not hold):
        _, first_since, _ = other.rank
        if wait and wait.first_since is not None and wait.first_since <= first_since:
            wait.first_since = math.nextafter(first_since, math.inf)


def renew_guard(state: State, hold: Hold) -> None:
    """Has the guard count on the tasks that run now, which may leave more of its nodes to others."""
    make_guard(state, hold, state.now)
    hold.replan = True
    for node in hold.nodes:
        state.changes.claim_released(node)
        state.offers.reopen(node)


def abandon(state: State, hold: Hold) -> None:
    """Releases a hold whose resources were vacant, or were preempted for, and have not come."""
    if hold.had_victims:
        starvation.back_off(state, hold.ask.leaf)
    release(state, hold)


def release_spare(state: State, ask: Ask, subgroup: LocalityGroup) -> None:
    """Releases the ask's last hold if it has one too many, because a task of the subgroup has found other room."""
    if subgroup.held > subgroup.count:
        spare = (hold for hold in ask.holds if hold.charged and hold.slots[0].subgroup is subgroup)
        release(state, max(spare, key=lambda hold: hold.rank))
    elif ask.held > ask.backlog.count:  # it has taken the last place under `max_parallel`
        release(state, max((hold for hold in ask.holds if hold.charged), key=lambda hold: hold.rank))


def release_all(state: State, holds: Iterable[Hold]) -> None:
    for hold in list(holds):
        release(state, hold)


def release_ask(state: State, ask: Ask) -> None:
    if ask.hold_wait:
        release_all(state, ask.holds)
        end_wait(state, ask)


def release_job(state: State, job: Job) -> None:
    for ask in job.asks:
        release_ask(state, ask)


def release_those_behind(state: State, job: Job) -> None:
    """Releases the holds of the jobs behind this one in its leaf, if only holds keep it from a user limit or a cap.

    Those limits count every hold as used, so the job would never come to the room that it may take.
    """
    for ask in (each for each in job.asks if each.limited and each.wanting):
        blocker = limits.check_caps(ask, None, had_turn=False)
        if blocker and blocker.account.reserved and not limits.check_caps(ask, None, had_turn=True):
            rivals = (hold for hold in ask.leaf.claims if hold.charged and blocker.account in hold.ask.accounts)
            passable = (hold for hold in rivals if not (hold.urgent or hold.promised))
            release_all(state, (hold for hold in passable if ordering.replaces(ask, hold.ask)))


def reconsider(state: State, holds: Iterable[Hold]) -> None:
    """Has the holds reviewed in this decision."""
    state.holds.stale.update(dict.fromkeys(holds))


def note_outranked(state: State, holds: Iterable[Hold]) -> None:
    for hold in holds:
        hold.outranked, state.holds.stale[hold] = True, None


def reconsider_all(state: State) -> None:
    """Has every hold reviewed from scratch, because nodes, guarantees or limits have changed."""
    for hold in state.holds.all:
        hold.replan = hold.recheck = hold.outranked = True
        hold.freeing.clear()
    reconsider(state, state.holds.all)


def reclassify(state: State) -> None:
    """Indexes and reviews all holds anew, because a time limit has changed, and with it perhaps an ask's class."""
    indexed, state.holds.by_class = state.holds.by_class, {}
    for hold in (hold for of_class in indexed.values() for hold in of_class):
        state.holds.by_class.setdefault(hold.ask.task_class, {})[hold] = None
    reconsider_all(state)


def stall(state: State, hold: Hold) -> None:
    """Lets a hold that makes no progress move or make way. For all we know, an unlisted node is too small."""
    if any(not (node.listed or node.attempts) for node in hold.nodes) and not hold.ask.task_class.gang:
        evict(state, hold)
    else:
        state.holds.stalled[hold] = None
        state.changes.demand_added(hold.ask.leaf)


def note_stall_move(state: State, hold: Hold) -> None:
    """Doubles the patience of the ask's holds, so that in the end one stays for long enough."""
    assert hold.ask.hold_wait
    hold.ask.hold_wait.stalls += 1
    hold.missing, hold.progress_at = math.inf, state.now
    state.holds.stalled.pop(hold, None)


def evict(state: State, hold: Hold) -> None:
    """Ends a stalled reservation, or puts it on standby if it is a guard. Its ask reserves only where tasks end."""
    assert hold.ask.hold_wait
    note_stall_move(state, hold)
    hold.ask.hold_wait.evicted_at = state.now
    if hold.since is None or not hold.slots[0].node.listed:
        release(state, hold)
    else:
        change(state, hold, HoldKind.STANDBY, hold.slots, math.inf)


def lend(state: State, ask: Ask) -> None:
    """Opens the ask's holds to work that can be preempted."""
    assert ask.hold_wait
    ask.hold_wait.lending = True
    _open_to_others(state, ask)


def stop_lending(state: State, ask: Ask) -> None:
    """Closes the ask's holds to new borrowers, until it has again made no progress for `lend_after`."""
    assert ask.hold_wait
    ask.hold_wait.lending, ask.hold_wait.idle_since = False, state.now


def set_yielding(state: State, ask: Ask, yielding: bool, out_of_reach: bool = False) -> None:
    """Ranks the ask behind other first jobs, or among them again. Promises made to them in the meantime stand."""
    wait = ask.hold_wait
    assert wait
    if wait.yielding and not yielding and wait.guard:
        wait.first_since = state.now
    wait.yielding, wait.out_of_reach = yielding, out_of_reach
    if wait.guard:
        wait.guard.outranked |= yielding  # so it loses its promise
        _settle(state, wait.guard)
    _open_to_others(state, ask)


def await_guarantee(state: State, first: Ask, level: QueuePartition | None) -> None:
    """Notes the guarantee that the first job must enter before it can start or, with none, that it need not."""
    wait = first.hold_wait
    if wait and wait.awaited_guarantee is not level:
        wait.awaited_guarantee, first.leaf.overtaking = level, None
        if level:
            state.holds.passable[first] = None
        elif first.leaf.unpreemptable:
            ledger.unblock_users(state, first.leaf.unpreemptable)


def _open_to_others(state: State, ask: Ask) -> None:
    """Has the asks that the ask's holds kept waiting try again, because more of them now outrank it."""
    state.holds.passable[ask] = None
    ledger.unblock(state, ask)
    reconsider(state, state.holds.all)
    state.changes.demand_added(ask.leaf)


def reopen_passable(state: State) -> None:
    """Has the room of holds that lend or yield offered anew. Who may pass them depends on what each queue uses."""
    for ask in list(state.holds.passable):
        for hold in ask.holds if ask.awaited_guarantee else ():
            hold.timer = state.timers.bring_forward(hold.timer, state.now + ENTRY_PAUSE, Due.HOLD_REVIEW, hold)
        if not (ask.lending or ask.yielding or ask.awaited_guarantee):
            del state.holds.passable[ask]
        elif ask.leaf.contested and (ask.lending or ask.yielding):
            state.changes.precedence_changed()
            reconsider(state, ask.holds if ask.yielding else ())
            for node in (node for hold in ask.holds for node in hold.nodes):
                state.offers.reopen(node)


def by_node(slots: list[Slot]) -> dict[Node, Vector]:
    nodes: dict[Node, Vector] = {}
    for ask, _, node in slots:
        nodes[node] = nodes.get(node, 0) + ask.size
    return nodes


def release_node(state: State, node: Node) -> None:
    """Releases the holds on a node that has changed. Their asks take others in their turn."""
    placeholders.lose(node)
    release_all(state, node.claims)


def end_wait(state: State, ask: Ask) -> None:
    """Ends the ask's wait as a first job and a lender, because a task of it starts or it wants none to."""
    end_being_first(state, ask)
    if ask.hold_wait:  # it has other holds, whose wait begins now
        ask.hold_wait = HoldWait()


def end_being_first(state: State, ask: Ask) -> None:
    """Takes the ask's guard away. Its other holds stay, and go on lending if they do."""
    if wait := ask.hold_wait:
        await_guarantee(state, ask, None)
        if (guard := wait.guard) and guard.kind is HoldKind.STANDBY:
            release(state, guard)
        elif guard:
            make_guard(state, guard, None)
        wait.first_since = None
        ask.hold_wait = wait if ask.holds else None
        reconsider(state, ask.holds)
        if ask.leaf.first is ask:
            ask.leaf.first = None
        state.changes.holds_changed(ask.job)


def holders(node: Node) -> tuple[str, ...]:
    """Returns the ids of the jobs that the node is held for."""
    return tuple(dict.fromkeys(hold.ask.job.id for hold in node.claims if hold.charged or hold.binding))


def count_borrower(state: State, attempt: Attempt, sign: int) -> None:
    """Adds the attempt to the borrowers of each job that lent to it or, with a sign of -1, takes it off them."""
    borrowers = state.holds.borrowers
    for job_id in attempt.record.borrowed_from:
        if sign > 0:
            borrowers.setdefault(job_id, {})[attempt] = None
        else:
            del borrowers[job_id][attempt]
            if not borrowers[job_id]:
                del borrowers[job_id]


def _count(state: State, hold: Hold, sign: int) -> None:
    """Charges the hold and indexes it by its kind or, with a sign of -1, undoes that."""
    ask, holds = hold.ask, state.holds
    hold.charged = sign > 0 and hold.kind is not HoldKind.STANDBY
    hold.urgent = hold.kind in (HoldKind.PREEMPTION, HoldKind.TRANSIENT)
    if hold.kind is HoldKind.STANDBY:
        return
    ask.held += sign
    if ask.task_class.gang:
        index, sizes = holds.gangs, [(each, each.size * each.spec.count) for each in ask.job.asks]
    else:
        index, sizes = holds.by_class.setdefault(ask.task_class, {}), [(ask, ask.size)]
        [(_, subgroup, node)] = hold.slots
        subgroup.held += sign
        ledger.count_spread(ask, node, sign)
        holds.bounded += sign * (not hold.urgent)
        ask.job.bounded_holds += sign * (not hold.urgent)
    if sign > 0:
        index[hold] = None
    else:
        del index[hold]
        if not index:
            holds.by_class.pop(ask.task_class, None)
    for each, size in sizes:
        ledger.charge(state, each, 0, sign * size, sign * size * hold.urgent)


def _claim(state: State, hold: Hold, slots: list[Slot]) -> None:
    if slots is hold.slots and hold.nodes:
        return
    nodes = by_node(slots)
    hold.ready = False
    state.holds.ready.pop(hold, None)
    for node, size in hold.nodes.items():
        if nodes.get(node) != size:
            del node.claims[hold]
            hold.reserved.discard(node)
            _note_claims_changed(state, hold, node, gains=False)
            state.changes.claim_released(node)
    for node, size in nodes.items():
        if hold not in node.claims:
            _note_claims_changed(state, hold, node, gains=True)
            node.claims[hold] = size
    if hold.ask.task_class.gang and hold.nodes.keys() - nodes.keys():
        reconsider(state, (gang for gang in state.holds.gangs if gang is not hold))  # they may fit there now
    hold.slots, hold.nodes = slots, nodes
    if state.series and slots:
        series.close_in_the_way(state, hold)


def _reconsider_later(state: State, rank: Rank, place: Place) -> None:
    """Has the holds reviewed that must allow for one of this rank. Those before it disregard it, so reviews end."""
    if place.claims:
        note_outranked(state, [other for other in place.claims if other.rank > rank])


def _note_claims_changed(state: State, hold: Hold, node: Node, gains: bool) -> None:
    if node.claims:
        _reconsider_later(state, hold.rank, node)
        reconsider(
            state, [other for other in node.claims if not other.charged and other is not hold]
        )  # they may bind now
    if node.offers:
        node.unclaimed = 0 if node.claims or gains else node.free
        state.offers.reopen(node)


def _settle(state: State, hold: Hold) -> None:
    """Brings all that follows from the hold's kind and place up to date."""
    ask, wait, earlier_rank = hold.ask, hold.ask.hold_wait, hold.rank
    if hold.urgent or hold.since is None or wait is None or wait.first_since is None:
        hold.rank = URGENT if hold.urgent else OTHER, 0.0, hold.ordinal
    else:
        hold.rank = (
            OUT_OF_REACH if wait.out_of_reach else YIELDING if wait.yielding else FIRST,
            wait.first_since,
            ask.ordinal,
        )
    hold.freeing.clear()
    state.holds.stale[hold] = None
    places: list[Place] = [*hold.nodes, *ask.maximums] if len(state.holds.all) > 1 else []
    for place in places:
        _reconsider_later(state, min(hold.rank, earlier_rank), place)
    demand.review(state, ask)
    state.changes.holds_changed(ask.job)
