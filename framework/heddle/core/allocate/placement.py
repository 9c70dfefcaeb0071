"""Starting a task or a gang, and settling what that means for holds. Every launch goes through here."""

from collections.abc import Mapping
from dataclasses import replace

from heddle.core.accounting import demand, launching, starvation
from heddle.core.allocate import first_jobs
from heddle.core.lifecycle import gates
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.holds import Hold, HoldKind, Place, Slot
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, holds, timeline
from heddle.core.plan.precedence import Request, Right, may_borrow, outranks
from heddle.core.values.resources import Vector


def start_task(state: State, ask: Ask, subgroup: LocalityGroup, node: Node, request: Request | None = None) -> None:
    """Launches one task of the subgroup. Without a request, the task takes nothing that is held."""
    backlog, own = ask.backlog, request.hold if request else None
    lenders = still_waiting(state, own.borrowed_from) if own and own.borrowed_from else ()
    if request and not lenders:
        lenders = lenders_of(state, request, {node: ask.size})
    index = backlog.take(subgroup, checks.retries_to_avoid(state, ask, node) if backlog.retrying else ())
    if ask.leaf.first:
        first_jobs.note_passed(state, ask)
    launching.launch(state, ask, index, subgroup, node, lenders)
    if ask.hold_wait:
        _release_hold(state, ask, subgroup, own)
    if node.claims or lenders:
        _note_launch(state, node)
    if backlog.count <= ask.held:
        demand.review(state, ask)
    if state.breaker.timer:
        gates.wait_for_probe(state, ask.job)


def start_gang(state: State, job_lead: Ask, slots: list[Slot], lenders: tuple[str, ...]) -> None:
    job = job_lead.job
    state.timers.cancel(job.gang_timeout)
    job.gang_timeout = None
    job.edit().placeholders_replaced += len(slots)
    first_jobs.note_passed(state, job_lead)
    for ask, subgroup, node in slots:
        launching.launch(state, ask, ask.backlog.take(subgroup), subgroup, node, lenders)
        if lenders:
            holds.count_borrower(state, node.launching[-1], 1)
    starvation.note_delivered(job_lead.leaf)
    holds.release_ask(state, job_lead)
    for node in dict.fromkeys(slot.node for slot in slots if slot.node.claims):
        _note_launch(state, node)
    for ask in job.asks:
        demand.review(state, ask)


def lenders_of(state: State, request: Request, taken: Mapping[Node, Vector]) -> tuple[str, ...]:
    """Returns the ids of the jobs whose held resources the step would borrow."""
    if not state.holds.passable:
        return ()
    ask, plain = request.ask, replace(request, right=Right.NONE)
    places: list[Place] = [
        *(node for node, size in taken.items() if node.claims and checks.check_room(plain, node, size)),
        *(partition for partition in ask.maximums if checks.check_maximum(plain, partition)),
    ]
    claims = ((hold, place) for place in places for hold in place.claims)
    lending = (hold for hold, place in claims if may_borrow(ask, hold) and not outranks(plain, hold, place))
    return tuple(dict.fromkeys(hold.ask.job.id for hold in lending))


def still_waiting(state: State, lenders: tuple[str, ...]) -> tuple[str, ...]:
    """Returns the lenders that have not started or ended while the borrower waited for its offer."""
    return tuple(each for each in lenders if each in state.jobs and any(ask.pending for ask in state.jobs[each].asks))


def _release_hold(state: State, ask: Ask, subgroup: LocalityGroup, own: Hold | None) -> None:
    """Releases the hold that a task which has just started needs no longer, and ends the ask's wait."""
    if own and own.kind is HoldKind.PREEMPTION:
        starvation.note_delivered(ask.leaf)
    if own and own.charged:
        holds.release(state, own)
    else:
        holds.release_spare(state, ask, subgroup)
    holds.end_wait(state, ask)


def _note_launch(state: State, node: Node) -> None:
    attempt = node.launching[-1]
    holds.count_borrower(state, attempt, 1)
    timeline.recount_unclaimed(node)
    holds.note_outranked(state, (hold for hold in node.claims if not attempt.deadline <= hold.start < float("inf")))
