"""A gang starts all at once, so it goes by what is vacant and not by the offers that happen to be in hand.

If it fits, it takes a transient hold until the offers of all its nodes are there. If not, it collects: it holds the
nodes that it will need. Gangs that could use the same nodes collect one at a time, except for each leaf's first job.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import reduce
from itertools import groupby
from operator import or_

from heddle.core.accounting import ordering
from heddle.core.allocate import first_jobs, placement
from heddle.core.allocate.ranking import rank_of
from heddle.core.model.classes import TaskClass
from heddle.core.model.holds import Hold, HoldKind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, gang_fit, gang_plan, holds, timeline
from heddle.core.plan.precedence import Request, Right
from heddle.core.values.policy import NodePolicy
from heddle.core.values.resources import Vector, fits, lacking

# A plan that looks at every node is made at most once in this time for each node. In between, a gang is planned only
# over the nodes that it holds and those where something has come free.
SECONDS_PER_NODE = 0.001


def idle(state: State, label: str) -> Vector:
    """Returns a sum that is no less than what is vacant on the label's nodes."""
    root, usable = state.tree.root.partitions[label], state.cluster.usable
    lent = 0 if label else sum(map(usable.__getitem__, state.policy.labels.shared))
    return lacking(usable[label] + lent, root.counted)


def unclaimed(state: State, label: str) -> Vector:
    """Returns a sum that is no less than what is vacant on the label's nodes, and needed by no gang."""
    claims = (claim for hold in state.holds.gangs if hold.ask.task_class.label == label for claim in hold.nodes.items())
    empty = {node: size for node, size in claims if not node.attempts and node.usable and node.capacity == node.total}
    return lacking(idle(state, label), sum(empty.values()))


def available_to(state: State, request: Request, in_turn: bool) -> dict[Node, Vector]:
    """Returns what the gang may take now of each node that has room for a member.

    Unless it is the gang's turn, a node that a waiting task could use is left out until that task has been offered it.
    """
    ask, classes = request.ask, state.classes
    sizes = {each.size for each in ask.job.asks}
    nodes = [node for size in sizes for node in state.vacancies.find(state.cluster, ask.task_class.label, size)]
    tasks = 0 if in_turn else ask.root.pending & ~classes.gangs
    if tasks:
        unoffered = [node for node in nodes if not fits(node.vacant(), node.free)]
        wanted = {n for n in unoffered if ordering.first(ask.root, tasks & classes.fitting(timeline.available_on(n)))}
        nodes = [node for node in nodes if node not in wanted]
    nodes = [node for node in nodes if not (node.claims and timeline.is_wholly_held(node, request))]
    return {node: free for node in nodes if (free := timeline.available_on(node, request))}


def start_now(state: State, request: Request, in_turn: bool) -> bool:
    """Returns whether the gang fits what is vacant. If so it starts, or holds its nodes until their offers come."""
    ask = request.ask
    if not fits(ask.step, idle(state, ask.task_class.label)) or checks.check_limits(request):
        return False
    lending = any(hold.ask.lending for hold in state.holds.all)
    for attempt in (replace(request, right=Right.NONE), request) if lending else (request,):
        free = available_to(state, attempt, in_turn)
        if fits(ask.step, sum(free.values())) and (assignment := _assign(state, attempt, free)):
            lenders = placement.lenders_of(state, request, assignment.taken)
            if all(fits(size, node.free) for node, size in assignment.taken.items()):
                placement.start_gang(state, ask, assignment.slots, lenders)
            else:
                holds.make_urgent(state, ask, request.hold, HoldKind.TRANSIENT, assignment.slots, lenders)
            return True
    return False


def collectable(state: State, ask: Ask, ahead: Iterable[TaskClass], first: bool) -> list[Node]:
    """Returns the nodes that no ask ahead could use, or none if it is plain that none of those suits the gang."""
    rivals, sets = [*ahead, *(() if first else collecting(state))], state.cluster.sets
    kinds = unspoken_for(state, rivals)
    if not any(any(map(each.task_class.suits, kinds)) for each in ask.job.asks):
        return []
    return list(sets.members(sets.all & ~reduce(or_, [rival.suitable(sets) for rival in rivals], 0)))


def collect(state: State, ask: Ask, nodes: list[Node], first: bool) -> bool:
    """Returns whether the gang, whose turn it is, now holds some of the nodes."""
    if not nodes:
        return False
    since = _since(ask, math.inf if not first else state.now)
    if found := gang_plan.plan(state, gang_plan.request_for(ask, None), nodes, since):
        start, slots = found
        first_jobs.hold_in_turn(state, ask, slots, start).replan_at = state.now + SECONDS_PER_NODE * len(nodes)
        first_jobs.guard(state, ask)
    return found is not None


def collecting(state: State) -> list[TaskClass]:
    return [ask.task_class for hold in state.holds.gangs if not hold.urgent for ask in hold.ask.job.asks]


def unspoken_for(state: State, rivals: list[TaskClass]) -> list[Node]:
    """Returns one node of each size, but for the sizes whose every node suits one of the rivals."""
    plain = [rival for rival in rivals if not rival.constraints]
    return [node for node in state.cluster.sizes.values() if not any(rival.suits(node) for rival in plain)]


def replan(state: State, hold: Hold, freed: Collection[Node]) -> None:
    """Moves a collecting gang's slots to where it can start sooner. A promise is never put off by this."""
    ask, now, stalled = hold.ask, state.now, hold in state.holds.stalled
    pause = SECONDS_PER_NODE * len(state.cluster.present)
    if now >= hold.replan_at and state.allocation.spent:
        hold.replan_at = now + pause / len(state.holds.gangs)  # so that each gang can have a turn within the pause
    if whole := now >= hold.replan_at:
        nodes, hold.replan_at = state.cluster.present, now + pause
        state.allocation.charge(len(nodes))
    else:
        nodes = list(dict.fromkeys((*hold.nodes, *freed)))
    hold.replan = not whole
    since = math.inf if hold.since is None or stalled else hold.since
    request = gang_plan.request_for(ask, hold)
    found = gang_plan.plan(state, request, nodes, since, hold.progress_at if stalled else math.inf)
    if found is None or (hold.planned and now < hold.start < found[0]):
        return
    start, slots = found
    # Once it is due, only borrowers are in its way, and elsewhere there might be more of them.
    if min(start, hold.start) <= now and timeline.start_of(Request(ask, math.inf, hold=hold), hold.nodes, now) <= now:
        start, slots = min(now, hold.start), hold.slots
    moved = holds.by_node(slots) != hold.nodes
    if moved and not (stalled or first_jobs.may_move(hold, holds.by_node(slots), start)):
        return
    if moved and stalled:
        holds.note_stall_move(state, hold)
    elif moved and not freed:
        hold.missing = math.inf  # it may lack less there, but that is no progress
    if moved or start != hold.start:
        first_jobs.hold_in_turn(state, ask, slots if moved else hold.slots, start, own=hold)


def _since(ask: Ask, otherwise: float) -> float:
    guard = ask.guard
    return otherwise if guard is None or guard.since is None else guard.since


def _assign(state: State, request: Request, free: dict[Node, Vector]) -> gang_fit.Assignment | None:
    """Returns nodes by `node_policy`. Held nodes that the gang only backfills go first, and then offered ones."""
    ask, packing = request.ask, state.policy.node_policy is NodePolicy.PACK
    failed_on = {host for each in ask.job.asks for host in each.history.failed_on}
    in_time = {hold for hold in state.holds.all if request.end <= hold.start < math.inf and hold.ask is not ask}

    def drawbacks(node: Node) -> tuple[bool, bool]:
        return node.agent.hostname in failed_on, gang_fit.wastes(ask.job, node)

    def preference(node: Node) -> tuple[tuple[bool, bool], bool, bool, float, int]:
        backfills = not in_time.isdisjoint(node.claims)
        rank = rank_of(node, ask.task_class, packing)
        return drawbacks(node), not backfills, not node.free, rank, node.ordinal

    free = {node: free[node] for node in sorted(free, key=preference)}
    assignment = gang_fit.assign(state, ask.job, free)
    if assignment.complete and not packing and len(assignment.taken) < len(assignment.slots):
        tiers = [list(nodes) for _, nodes in groupby(free, drawbacks)]
        spread = gang_fit.Assignment(state, ask.job).spread_over(free, tiers)
        return spread if spread.complete else assignment
    return assignment if assignment.complete else None
