"""Tasks that no amount of waiting can start. They reserve nothing, block nobody, and say so."""

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from operator import or_

from heddle.core.accounting import demand, limits, user_limit
from heddle.core.lifecycle import activation
from heddle.core.model.accounts import Share, Tally
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.plan.gang_fit import Seating, search
from heddle.core.values.policy import Percent
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.resources import Vector, lanes_of, shortfall, unpack


def assess(state: State, job: Job) -> None:
    """Mark what is stuck, and bring the job's standing into line with that."""
    job.assessed = True
    for ask in job.asks:
        ask.stuck = _lack_of_nodes(state, ask) or _over_limits(state, ask)
    lead = job.asks[0]
    state.stranded.discard(job)
    if lead.kind.gang:
        stuck = next((ask.stuck for ask in job.asks if ask.stuck), None)
        by_a_limit = stuck is None or stuck.code is Code.OVER_QUEUE_MAX
        seatable = state.cluster.surveyed and lead.backlog.count > 0  # the nodes are known, and its members wait
        lead.stuck = (seatable and by_a_limit and _gang_misfit(state, job)) or stuck
        if seatable and not lead.stuck and _is_stranded(state, job):
            lead.stuck = Reason(Code.NODES_UNAVAILABLE)
            state.stranded.add(job)
    if any(ask.stuck and (ask.reservations or ask.kind.gang) for ask in job.asks):
        holds.release_job(state, job)
    activation.review(state, job)
    demand.review_job(state, job)


def beyond(state: State, accounts: Iterable[Share | Tally], size: Vector, gang: bool) -> Reason | None:
    """A limit that the size would pass even with nothing else running."""
    for account in accounts:
        if account.limit and (excess := account.limit.excess_at_once(size) if gang else account.limit.excess(0, size)):
            limit = {name: account.limit.amounts[name] for name in unpack(excess) if _is_known(state, account, name)}
            needed = {name: amount for name, amount in unpack(size).items() if name in limit}
            if limit:
                return replace(limits.naming(account), code=Code.OVER_QUEUE_MAX, needed=needed, limit=limit)
    return None


def _over_limits(state: State, ask: Ask) -> Reason | None:
    if reason := beyond(state, ask.ceilings, ask.step, ask.kind.gang):
        return replace(reason, group=None if ask.kind.gang else ask.spec.name)
    leaf, tenant = ask.shares[0], ask.tenant
    rule = leaf.queue.settings.user_limit
    if rule and ask.kind.gang and (limit := user_limit.exceeded(tenant, rule, ask.step - tenant.used)) is not None:
        return Reason(Code.OVER_QUEUE_MAX, None, leaf.queue.path, tenant.user, needed=unpack(ask.step), limit=limit)
    return None


def _is_known(state: State, account: Share | Tally, resource: str) -> bool:
    """A percentage of a cluster that we have yet to see says nothing."""
    if not isinstance(account, Share) or state.policy.total or (state.cluster.surveyed and state.cluster.present):
        return True
    return not isinstance(account.queue.allotment(account.label).max.of(resource), Percent)


def _lack_of_nodes(state: State, ask: Ask) -> Reason | None:
    cluster, kind = state.cluster, ask.kind
    if not cluster.surveyed:
        return None
    nodes = cluster.present if kind.constraints else cluster.sizes.values()
    if not any(map(kind.suits, nodes)):
        admitted = list(filter(kind.admits, nodes))
        if not admitted:
            wanted = [f"label {kind.label}"] if kind.label else []
            return Reason(Code.NO_MATCHING_NODE, ask.spec.name, names=(*wanted, *map(str, kind.constraints)))
        return _never_fits(ask, admitted)
    homeless = [cohort for cohort in ask.backlog.cohorts() if cohort.count and cohort.homeless]
    if homeless and (kind.gang or sum(cohort.count for cohort in homeless) == ask.backlog.count):
        return no_such_place(state, ask)
    return None


def no_such_place(state: State, ask: Ask) -> Reason | None:
    """Some of its tasks are strict about places that can't run them."""
    cohort = next((cohort for cohort in ask.backlog.cohorts() if cohort.count and cohort.homeless), None)
    if cohort is None or (prefer := cohort.prefer) is None:
        return None
    if admitted := list(filter(ask.kind.admits, state.cluster.nodes_in(prefer.hosts, prefer.racks))):
        return _never_fits(ask, admitted)
    names = (*(f"host {host}" for host in prefer.hosts), *(f"rack {rack}" for rack in prefer.racks))
    return Reason(Code.NO_MATCHING_NODE, ask.spec.name, names=(" or ".join(names),))


def _never_fits(ask: Ask, nodes: list[Node]) -> Reason:
    largest = min(nodes, key=lambda node: shortfall(ask.size, node.total))
    needed, has = unpack(ask.size), unpack(largest.total)
    available = {name: has.get(name, 0) for name in needed}
    present = reduce(or_, (lanes_of(node.total) for node in nodes))
    unknown = tuple(unpack(ask.size & ~present))
    hostname = largest.agent.hostname
    return Reason(Code.NEVER_FITS, ask.spec.name, node=hostname, names=unknown, needed=needed, available=available)


def _gang_misfit(state: State, job: Job) -> Reason | None:
    if (seating := _seat_on_empty(state, job, state.cluster.present)).complete:
        return None
    members, total = job.spec.task_count, state.cluster.totals.get(job.label, {})
    return Reason(
        Code.GANG_TOO_BIG, needed=unpack(job.size), available=total, count=members, allowed=len(seating.seats)
    )


def _is_stranded(state: State, job: Job) -> bool:
    """It would fit, but for the nodes that are drained, set aside or due for maintenance."""
    present, span = state.cluster.present, min(ask.span for ask in job.asks)
    nodes = [node for node in present if node.usable and (not node.maintenance or node.clear_for(state.now, span))]
    return len(nodes) < len(present) and not _seat_on_empty(state, job, nodes).complete


def _seat_on_empty(state: State, job: Job, nodes: Iterable[Node]) -> Seating:
    label = job.label
    rooms = {node: node.total for node in nodes if node.label == label}
    seating = Seating(state, job, for_good=True).fill(rooms)
    return seating if seating.complete else search(state, job, rooms, for_good=True) or seating
