"""Holds are stored with their jobs. After a restart, jobs take them again before anybody's turn, so promises stand."""

import math
from collections.abc import Sequence
from dataclasses import replace

from heddle.core.accounting import guarantees, ordering
from heddle.core.allocate import first_jobs, gangs
from heddle.core.model.holds import HoldKind, Slot
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, gang_fit, gang_plan, holds, overtaking, timeline
from heddle.core.plan.precedence import Right
from heddle.core.values.records import JobRecord
from heddle.core.values.resources import Vector


def store(state: State) -> None:
    """Writes into the record of each job whose holds have changed what a new scheduler needs to take the same ones."""
    jobs, state.changes.holders = state.changes.holders, {}
    for job in jobs:
        _store(job)


def _store(job: Job) -> None:
    record, gang = job.record, job.gang_tries is not None
    ordinary = [hold for ask in job.asks for hold in ask.holds if hold.kind is HoldKind.ORDINARY]
    easy = gang and gang_fit.is_uniform(job)  # such a gang finds nodes again at once, with no search
    nodes = () if easy else tuple((ask.group, node.agent.id) for hold in ordinary for ask, _, node in hold.slots)
    waits = [ask.hold_wait for ask in job.asks if ask.hold_wait]
    firsts = [(wait.yielding, wait.first_since) for wait in waits if wait.first_since is not None]
    yielding, since = min(firsts) if firsts else (False, None)
    urgent = [hold for ask in job.asks for hold in ask.holds if hold.kind is HoldKind.PREEMPTION]
    preempting = tuple((ask.group, node.agent.id, hold.borrowed_from) for hold in urgent for ask, _, node in hold.slots)
    held = nodes, preempting, gang and bool(ordinary), since, yielding
    if held != (record.reserved_nodes, record.preempting, record.collecting, record.first_since, record.yielding):
        record = job.edit()
        record.reserved_nodes, record.preempting, record.collecting, record.first_since, record.yielding = held


def restore(state: State) -> None:
    """Nodes come back one by one, so each job is tried until it has its holds or `patience` is over."""
    in_time = state.now < state.offers.connected_at + state.policy.reservations.patience
    stored, state.holds.stored = [record for record in state.holds.stored if record.id in state.jobs], []
    stored = [_restore_preemptions(state, record) if in_time and record.preempting else record for record in stored]
    for record in sorted(stored, key=lambda each: (each.first_since is None, each.yielding, each.first_since)):
        job = state.jobs[record.id]
        if in_time and (not _restore(state, job, record) or record.preempting):
            state.holds.stored.append(record)
        else:
            state.changes.holds_changed(job)


def _restore_preemptions(state: State, stored: JobRecord) -> JobRecord:
    """Holds the room that the job's victims leave, once its nodes are back. Returns what is left to restore."""
    job, nodes = state.jobs[stored.id], state.cluster.nodes
    if not all(node_id in nodes and nodes[node_id].usable for _, node_id, _ in stored.preempting):
        return stored
    if job.gang_tries:
        _, _, lenders = stored.preempting[-1]  # its members have one hold, and so the same lenders
        places = [(group, node_id) for group, node_id, _ in stored.preempting]
        if job.asks[0].pending and (slots := _gang_slots(state, job, places)):
            holds.make_urgent(state, job.asks[0], None, HoldKind.PREEMPTION, slots, lenders)
    else:
        for group, node_id, lenders in stored.preempting:
            if slot := _slot_on(state, job.asks[group], nodes[node_id], Right.DISPLACE):
                holds.make_urgent(state, slot.ask, None, HoldKind.PREEMPTION, [slot], lenders)
    return replace(stored, preempting=())


def _restore(state: State, job: Job, stored: JobRecord) -> bool:
    """Returns whether there is no more to do for the job."""
    lead = next((ask for ask in job.asks if ask.pending and not ask.attempts), None)
    first = lead if stored.first_since is not None and job.record.started == stored.started else None
    if first and stored.first_since is not None:
        other = first.leaf.first
        first_jobs.make_first(state, first, state.now if stored.yielding else stored.first_since)
        if other and other is not first and not ordering.replaces(first, other):
            first.leaf.first = other
    places = () if job.gang_tries else stored.reserved_nodes
    done = all([_reserve(state, job, group, node_id) for group, node_id in places])  # noqa: C419
    collecting = stored.collecting and job.gang_tries  # its timeout may have dissolved it since
    if collecting and lead and lead.wanting and not checks.check_caps(checks.request_of(state, lead)):
        done = _collect(state, lead, stored.reserved_nodes, first is not None)
    if first:
        first_jobs.guard(state, first)
    for ask in job.asks:
        if job.id in state.holds.borrowers and ask.holds and not ask.lending:
            holds.lend(state, ask)
    if first and first.holds and (level := overtaking.level_for(first)) and not guarantees.covers(level, first.step):
        loans = state.holds.borrowers.get(job.id, ())
        holds.await_guarantee(state, first, level if any(level not in each.ask.path for each in loans) else None)
    return done


def _collect(state: State, lead: Ask, places: Sequence[tuple[int, str]], first: bool) -> bool:
    """Returns whether the gang holds nodes again: those that it had or, failing that, any."""
    if not (slots := _gang_slots(state, lead.job, places)):
        return gangs.collect(state, lead, gangs.collectable(state, lead, (), first), first)
    planned = state.classes.timed and state.policy.reservations.backfill
    start = timeline.start_of(gang_plan.request_for(lead, None), holds.by_node(slots), state.now)
    first_jobs.hold_in_turn(state, lead, slots, start if planned else math.inf)
    return True


def _gang_slots(state: State, job: Job, places: Sequence[tuple[int, str]]) -> list[Slot]:
    """Returns a slot for each member on the nodes that its group had, or none if those won't do."""
    by_group, assignment = [dict[Node, int]() for _ in job.asks], gang_fit.Assignment(state, job)
    room: dict[Node, Vector] = {}
    for group, node_id in places:
        if (node := state.cluster.nodes.get(node_id)) and not checks.check_rules(state, job.asks[group], node):
            by_group[group][node] = by_group[group].get(node, 0) + 1
            room[node] = room.get(node, 0) + job.asks[group].size
    for ask, subgroup in list(assignment.unplaced):
        assignment.take(ask, subgroup, by_group[ask.group])
    if not assignment.complete:  # strict members may have taken each other's places
        assignment = gang_fit.assign(state, job, room)
    return assignment.slots if assignment.complete else []


def _reserve(state: State, job: Job, group: int, node_id: str) -> bool:
    ask, node = job.asks[group], state.cluster.nodes.get(node_id)
    if not ask.wanting or job.bounded_holds >= state.policy.reservations.per_job:
        return True
    if node and any(hold.ask is ask and hold.charged for hold in node.claims):
        return True
    if node is None or checks.check_rules(state, ask, node) or state.holds.bounded >= state.holds.bound:
        return False
    if slot := _slot_on(state, ask, node, Right.BORROW):
        first_jobs.hold_in_turn(state, ask, [slot], math.inf)
    return True


def _slot_on(state: State, ask: Ask, node: Node, right: Right) -> Slot | None:
    """Returns a slot for a task that has no hold yet, if its rules and its caps allow one on the node."""
    subgroup = ask.backlog.subgroup_for(node, math.inf) if ask.wanting else None
    if subgroup is None or subgroup.count <= subgroup.held or checks.check_rules(state, ask, node):
        return None
    return None if checks.check_caps(checks.request_of(state, ask, right=right)) else Slot(ask, subgroup, node)
