"""Taking and letting go of held room: a task's reservation, or a gang's placeholders."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from heddle.core.accounting import demand, ledger
from heddle.core.accounting import starvation as hunger
from heddle.core.model.jobs import Ask, Gathering, Job, Reservation
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.resources import Vector, fits, shortfall

BRIEF = 3.0  # a few of the master's allocation rounds


def reserve(state: State, ask: Ask, index: int, node: Node, backed: bool = False, brief: bool = False) -> None:
    """The task must already be out of the backlog."""
    reservation = Reservation(ask, index, node, backed, brief)
    node.reservations.append(reservation)
    ask.reservations.append(reservation)
    ask.job.reservations += reservation.bounded
    state.unbacked += reservation.bounded
    state.reservations.setdefault(ask.kind, {})[reservation] = None
    ledger.count_spread(ask, node, 1)
    ledger.charge(state, ask, reserved=ask.size)
    demand.review(state, ask)
    note_progress(state, reservation)
    _call_in(state, node)
    if reservation.bounded:
        record(state, ask.job)


def unreserve(state: State, reservation: Reservation) -> None:
    """The caller starts the task, reserves for it elsewhere, or puts it back."""
    ask, node = reservation.ask, reservation.node
    node.reservations.remove(reservation)
    ask.reservations.remove(reservation)
    ask.job.reservations -= reservation.bounded
    state.unbacked -= reservation.bounded
    del state.reservations[ask.kind][reservation]
    if not state.reservations[ask.kind]:
        del state.reservations[ask.kind]
    state.stalled.pop(reservation, None)
    state.timers.cancel(reservation.timer)
    state.supply.version += 1
    ledger.count_spread(ask, node, -1)
    ledger.charge(state, ask, reserved=-ask.size)
    revisit(state, node)
    if reservation.bounded:
        record(state, ask.job)


def record(state: State, job: Job) -> None:
    """Have what it holds stored, for the next scheduler."""
    reservations = (each for ask in job.asks for each in ask.reservations if each.bounded)
    job.reserved_nodes = tuple((each.ask.group, each.node.agent.id) for each in reservations)
    job.collecting = job.gathering is not None
    state.decision.jobs[job.id] = job


def drop(state: State, reservation: Reservation) -> None:
    unreserve(state, reservation)
    demand.put_back(state, reservation.ask, reservation.index)


def give_up(state: State, reservation: Reservation) -> None:
    """Its ask won't come back to this node until a task there has ended."""
    ask = reservation.ask
    ask.gave_up = {**(ask.gave_up or {}), reservation.node: state.now}
    ask.moves += 1


@contextmanager
def discounting(reservation: Reservation | None) -> Iterator[None]:
    """While another node is sought for the task, it doesn't count against its own spread limits."""
    if reservation:
        ledger.count_spread(reservation.ask, reservation.node, -1)
    yield
    if reservation:
        ledger.count_spread(reservation.ask, reservation.node, 1)


def abandon(state: State, reservation: Reservation) -> None:
    """The room that it counted on has not come."""
    if reservation.backed:
        hunger.set_back(state, reservation.ask.shares[0])
    drop(state, reservation)


def note_progress(state: State, reservation: Reservation) -> None:
    ask = reservation.ask
    missing = shortfall(ask.size, reservation.node.free)
    if missing < reservation.missing:
        reservation.missing = missing
        state.stalled.pop(reservation, None)
        state.timers.cancel(reservation.timer)
        patience = state.policy.reservations.patience * 2 ** min(ask.moves, 30)
        if reservation.backed:
            patience = state.policy.reservations.patience + state.policy.preemption.grace
        elif reservation.brief:
            patience = BRIEF
        reservation.timer = state.timers.set(state.now + patience, partial(_stall, state, reservation))


def promise(node: Node, need: Vector, now: float) -> float:
    """The time by which the time limits on the node make sure of this much room."""
    room = node.known_room()
    if fits(need, room):
        return now
    for attempt in sorted(node.attempts, key=lambda attempt: attempt.deadline):
        room += attempt.charge
        if fits(need, room):
            return max(now, attempt.deadline)
    return math.inf


def unpromised(state: State, holder: Ask) -> list[Node]:
    """The nodes that it holds with no start in sight."""
    if gathering := holder.job.gathering:
        return nodes_of(holder) if gathering.promise == math.inf else []
    return [node for node in nodes_of(holder) if promise(node, holder.size, state.now) == math.inf]


def nodes_of(holder: Ask) -> list[Node]:
    """Those that it holds without having preempted for them."""
    if gathering := holder.job.gathering:
        return [node for node in gathering.claims if not (gathering.backed or node.reservations)]
    nodes = (each.node for each in holder.reservations if each.bounded and each.node.reservations == [each])
    return [node for node in nodes if node.claim is None]


def finite(promised: float) -> float | None:
    return promised if promised < math.inf else None


def reserved_on(node: Node) -> Vector:
    return sum(reservation.ask.size for reservation in node.reservations)


def gather(state: State, job: Job) -> Gathering:
    gathering = job.gathering = state.gatherings[job.label] = Gathering(job, state.now)
    for ask in job.asks:
        ledger.charge(state, ask, reserved=ask.size * ask.spec.count)
    demand.review_job(state, job)
    record(state, job)
    return gathering


def claim(state: State, gathering: Gathering, claims: Mapping[Node, Vector]) -> None:
    """Hold these nodes for the gang, in place of those that it held."""
    for node in gathering.claims:
        if node not in claims:
            node.claim = None
            revisit(state, node)
    for node, need in claims.items():
        if node.claim is None:
            _call_in(state, node)
        node.claim = need
    gathering.claims = dict(claims)


def disband(state: State, gathering: Gathering) -> None:
    claim(state, gathering, {})
    for node in gathering.placeholders:
        revisit(state, node)
    gathering.job.gathering = None
    del state.gatherings[gathering.job.label]
    state.timers.cancel(gathering.timer)
    for ask in gathering.job.asks:
        ledger.charge(state, ask, reserved=-ask.size * ask.spec.count)
    demand.review_job(state, gathering.job)
    record(state, gathering.job)


def gang_on(state: State, node: Node) -> Gathering | None:
    """The gang that has a claim or a placeholder on the node."""
    for gathering in state.gatherings.values():
        if node in gathering.claims or node in gathering.placeholders:
            return gathering
    return None


def lose_placeholders(state: State, node: Node) -> None:
    """The gang, if it counted on this node, must think again."""
    if gathering := gang_on(state, node):
        if lost := gathering.placeholders.pop(node, 0):
            gathering.job.placeholders_lost += lost
            state.decision.jobs[gathering.job.id] = gathering.job
        gathering.promise, gathering.planned_at, gathering.planned_for = math.inf, -math.inf, -1
        gathering.backed = False
        revisit(state, node)


def release_job(state: State, job: Job) -> None:
    for ask in job.asks:
        while ask.reservations:
            drop(state, ask.reservations[-1])
    if job.gathering:
        disband(state, job.gathering)


def release_node(state: State, node: Node) -> None:
    state.supply.version += 1
    while node.reservations:
        drop(state, node.reservations[-1])
    lose_placeholders(state, node)


def held_nodes(state: State) -> Iterator[Node]:
    for reservations in state.reservations.values():
        yield from (reservation.node for reservation in reservations)
    for gathering in state.gatherings.values():
        yield from gathering.claims
        yield from gathering.placeholders


def holders(state: State, node: Node) -> tuple[str, ...]:
    """The ids of the jobs that the node is held for."""
    jobs = [reservation.ask.job for reservation in node.reservations]
    if gathering := gang_on(state, node):
        jobs.append(gathering.job)
    return tuple(dict.fromkeys(job.id for job in jobs))


def revisit(state: State, node: Node) -> None:
    """Its offers may no longer be held, so they need an answer."""
    if node.offers:
        state.in_hand[node] = None
    state.unsettled = True


def _call_in(state: State, node: Node) -> None:
    if node.expected:
        state.supply.freed[node] = None


def _stall(state: State, reservation: Reservation) -> None:
    node = reservation.node
    if reservation.backed and node.leaving:
        reservation.missing = math.inf  # its victims are slow to die, and it waits on
        note_progress(state, reservation)
    elif not reservation.bounded:
        node.expected = 0
        abandon(state, reservation)
    elif not (node.listed or node.attempts):
        give_up(state, reservation)  # for all we know, the node is too small
        drop(state, reservation)
    else:
        state.stalled[reservation] = None
        state.supply.new_demand = state.unsettled = True
