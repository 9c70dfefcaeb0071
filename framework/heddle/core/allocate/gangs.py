"""A gang starts all at once. On each label one gang at a time collects placeholders, so two never deadlock.

It holds the nodes that it will need at its promised start, and keeps the offers of any other that could take a member.
The other gangs start only if they fit as they are.
"""

import math
from collections import Counter

from heddle.core.accounting import demand, launching, limits
from heddle.core.lifecycle import feasibility
from heddle.core.model.jobs import Gathering, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.plan.gang_fit import Seating, hopeful, search, soonest
from heddle.core.values.policy import NodePolicy
from heddle.core.values.resources import Vector, fits, most, shortfall

# A new plan looks at every node, so on a big cluster the plans are spaced out.
FREELY_PLANNED_NODES = 500
SECONDS_PER_NODE = 0.001


def try_start(state: State, job: Job, rooms: dict[Node, Vector], lent: bool = False) -> bool:
    """`lent`: the rooms are in the order in which they are best borrowed."""
    if not fits(job.size, sum(rooms.values())) or not (seating := Seating(state, job).fill(rooms)).complete:
        return False
    launch(state, job, seating if lent else _by_policy(state, job, rooms, seating))
    return True


def _by_policy(state: State, job: Job, rooms: dict[Node, Vector], packed: Seating) -> Seating:
    if state.policy.node_policy is NodePolicy.SPREAD and len(packed.taken) < len(packed.seats):
        spread = Seating(state, job).spread_over(rooms)
        return spread if spread.complete else packed
    return packed


def launch(state: State, job: Job, seating: Seating) -> None:
    state.timers.cancel(job.gang_timeout)
    job.gang_timeout = None
    for ask, cohort, node in seating.seats:
        launching.start(state, ask, ask.backlog.take(cohort), cohort, node)
    job.placeholders_replaced += len(seating.seats)
    state.decision.jobs[job.id] = job
    demand.review_job(state, job)


def may_gather(state: State, job: Job) -> bool:
    """A promise is kept. A gang that has none yields to a higher priority in its queue."""
    holder = state.gatherings.get(job.label)
    if holder is None:
        return True
    return holder.promise == math.inf and holder.job.leaf is job.leaf and holder.job.priority < job.priority


def gather(state: State, job: Job) -> Gathering:
    if displaced := state.gatherings.get(job.label):
        displaced.job.placeholders_lost += displaced.collected
        holds.disband(state, displaced)
    return holds.gather(state, job)


def advance(state: State, gathering: Gathering) -> None:
    """Start the collecting gang if it fits the offers in hand. Otherwise bring its holds up to date."""
    job, label = gathering.job, gathering.job.label
    nodes = dict.fromkeys((*gathering.placeholders, *gathering.claims, *state.in_hand))
    rooms = {node: node.free for node in nodes if node.offers and node.label == label and _is_ready(node)}
    seating = Seating(state, job).fill(rooms)
    if not seating.complete and fits(job.size, sum(rooms.values())):
        # Where members differ, first fit can miss the arrangement that was planned.
        seating = Seating(state, job).follow(gathering.plan, rooms) or search(state, job, rooms) or seating
    overdrawn = limits.overdrawn(job.asks[0], job.size)
    if overdrawn and overdrawn is not job.asks[0].shares[-1] and not gathering.backed:
        holds.disband(state, gathering)
    elif seating.complete and not overdrawn:
        holds.disband(state, gathering)
        launch(state, job, _by_policy(state, job, rooms, seating))
    else:
        _plan(state, gathering)
        _keep_placeholders(state, gathering, seating)
        if gathering.promise == math.inf and gathering.plan:
            # With no promise to lend against, whatever it has collected is its own.
            held = {node: most(size, node.claim or 0) for node, size in seating.taken.items()}
            holds.claim(state, gathering, gathering.claims | held)
        elif not gathering.plan and gathering.planned_at == state.now:
            feasibility.assess(state, job)  # maintenance may have come too near


def offer_spare_nodes(state: State) -> None:
    """A placeholder on a node that the gang won't need at its promised start gives way to any task."""
    for gathering in state.gatherings.values():
        state.in_hand.update(dict.fromkeys(node for node in gathering.placeholders if node.offers and not node.held))


def adopt_plan(state: State, gathering: Gathering, promise: float, seating: Seating) -> None:
    gathering.promise, gathering.plan = promise, seating.seats if seating.complete else []
    holds.claim(state, gathering, seating.taken if seating.complete else {})
    if promise < math.inf:
        _look_again(state, gathering, promise + state.policy.reservations.patience)


def _is_ready(node: Node) -> bool:
    return node.usable and not (node.reservations or node.suspended)


def _keep_placeholders(state: State, gathering: Gathering, seating: Seating) -> None:
    placeholders = Counter(node for _, _, node in seating.seats if gathering.plan)
    for node in gathering.placeholders:
        if node not in placeholders and node.offers:
            state.in_hand[node] = None
    gathering.placeholders = placeholders


def _plan(state: State, gathering: Gathering) -> None:
    job, now, present = gathering.job, state.now, state.cluster.present
    if gathering.planned_for == state.supply.version:
        return
    next_plan = gathering.planned_at + SECONDS_PER_NODE * len(present)
    if len(present) > FREELY_PLANNED_NODES and now < next_plan:
        _look_again(state, gathering, next_plan)
        return
    gathering.planned_at, gathering.planned_for = now, state.supply.version
    _note_stalls(state, gathering)
    kinds = [ask.kind for ask in job.asks]
    nodes = [node for node in present if node.usable and node.label == kinds[0].label]
    if len(kinds) == 1 and kinds[0].constraints:
        nodes = list(filter(kinds[0].admits, nodes))
    found = soonest(state, job, nodes)
    promised = now < gathering.promise + state.policy.reservations.patience and gathering.promise < math.inf
    if promised and (found is None or found[0] > max(now, gathering.promise)):
        return
    if found and (state.policy.reservations.backfill or found[0] <= now):
        adopt_plan(state, gathering, *found)
    else:
        adopt_plan(state, gathering, math.inf, hopeful(state, job, nodes, gathering.stalls))


def _note_stalls(state: State, gathering: Gathering) -> None:
    """Nodes that bring it no nearer for too long go to the back of its choices."""
    lacks = {node: shortfall(need, node.free) for node, need in gathering.claims.items()}
    missing, now = sum(lacks.values()), state.now
    if missing < gathering.missing:
        gathering.progress_at = now
    gathering.missing = missing
    patience = state.policy.reservations.patience
    if gathering.promise < math.inf:
        stalled = now >= gathering.promise + patience
    else:
        stalled = now >= gathering.progress_at + patience * 2 ** min(30, max(gathering.stalls.values(), default=0))
    if stalled:
        gathering.progress_at, gathering.backed = now, False
        gathering.stalls.update(node for node, lack in lacks.items() if lack)


def _look_again(state: State, gathering: Gathering, at: float) -> None:
    def unsettle() -> None:
        gathering.planned_for, state.unsettled = -1, True

    if not (gathering.timer and gathering.timer.action and gathering.timer.at == at):
        state.timers.cancel(gathering.timer)
        gathering.timer = state.timers.set(at, unsettle)
