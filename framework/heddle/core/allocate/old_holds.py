"""After a restart, those who held room take it again before anybody's turn, so that their promised starts stand."""

import math

from heddle.core.accounting import limits
from heddle.core.allocate import gangs
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.state import State
from heddle.core.plan import holds


def remember(state: State, job: Job) -> None:
    state.old_reservations += [(job.asks[group], node_id) for group, node_id in job.reserved_nodes]
    if job.collecting:
        state.old_gatherings.append(job)


def restore(state: State) -> None:
    """Nodes come back one by one, so a reservation is tried until it works or patience is over."""
    jobs = [*(ask.job for ask, _ in state.old_reservations), *state.old_gatherings]
    in_time = state.now < state.supply.connected_at + state.policy.reservations.patience
    state.old_reservations = [each for each in state.old_reservations if in_time and not _reserve(state, *each)]
    while state.old_gatherings:
        _gather(state, state.old_gatherings.pop())
    waiting = {ask.job for ask, _ in state.old_reservations}
    for job in [job for job in jobs if job.ended is None and job not in waiting]:
        holds.record(state, job)


def _reserve(state: State, ask: Ask, node_id: str) -> bool:
    """Returns whether there is no more to do for it."""
    node = state.cluster.nodes.get(node_id)
    if not ask.wanting or ask.job.reservations >= state.policy.reservations.per_job:
        return True
    available = node and node.open and ask.kind.suits(node) and ask.allows(node, state.now)
    if not (node and available and state.unbacked < state.max_unbacked):
        return False
    if not limits.obstacle(ask, ask.size) and (cohort := ask.backlog.cohort_for(node, math.inf)):
        holds.reserve(state, ask, ask.backlog.take(cohort), node)
    return True


def _gather(state: State, job: Job) -> None:
    lead = job.asks[0]
    allowed = lead.wanting and lead.kind.gang and limits.obstacle(lead, lead.step) in (None, lead.shares[-1])
    if allowed and gangs.may_gather(state, job):
        gangs.gather(state, job)
