"""Tasks that no amount of waiting can start. They hold nothing, block nobody, and say so.

The same goes for a gang, for as long as it is undecided whether its members fit the empty cluster.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain, islice
from operator import or_

from heddle.core.accounting import limits, user_limit
from heddle.core.lifecycle import activation, gates
from heddle.core.model.accounts import QueuePartition, SubtreeUsage
from heddle.core.model.jobs import Ask, Gate, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import gang_fit
from heddle.core.values import waits
from heddle.core.values.job_spec import GroupSpec
from heddle.core.values.policy import Percent
from heddle.core.values.reasons import Code
from heddle.core.values.resources import Amounts, UserCap, shortfall


def assess(state: State, job: Job) -> None:
    """Closes the INFEASIBLE gate of each ask that can't start, opens the others', and reviews the job's slots."""
    job.assessed = True
    reasons = [_lack_of_nodes(state, ask) or _over_limits(state, ask) or _undiscovered(state, ask) for ask in job.asks]
    if job.gang_tries:
        reason = next(filter(None, reasons), None)
        waiting = state.cluster.surveyed and job.asks[0].backlog.count > 0
        if waiting and (reason is None or reason.code in (Code.OVER_QUEUE_MAX, Code.CANNOT_BORROW)):
            reason = _lack_of_nodes_for_gang(state, job) or reason
        reasons = [reason, *[None] * (len(reasons) - 1)]
    for ask, reason in zip(job.asks, reasons, strict=True):
        ask.infeasible = reason
        gates.set_gate(state, ask, Gate.INFEASIBLE, closed=reason is not None)
    # Only an offer tells that maintenance is called off or, with no list of agents, that a resource exists.
    if any(reason and reason.code in (Code.NODES_UNAVAILABLE, Code.NO_OFFER) for reason in reasons):
        state.awaiting_nodes.add(job)
    else:
        state.awaiting_nodes.discard(job)
    activation.review(state, job)


def gang_size(groups: Iterable[GroupSpec]) -> Amounts:
    size = Counter[str]()
    for group in groups:
        size.update({name: amount * group.count for name, amount in group.resources.items()})
    return size


def beyond(
    state: State, accounts: Iterable[QueuePartition | SubtreeUsage], size: Amounts, group: str | None
) -> waits.OverMax | None:
    """Returns a limit that the size would pass even with nothing else running. A gang's size has no `group`."""
    for account in accounts:
        if account.limit is None or (isinstance(account, SubtreeUsage) and account.code is Code.CANNOT_BORROW):
            continue
        only_zeros = isinstance(account.limit, UserCap) and group is not None
        limit = {
            name: amount
            for name, amount in account.limit.amounts.items()
            if size.get(name, 0) > amount and not (only_zeros and amount) and _is_known(state, account, name)
        }
        if limit:
            needed = {name: size[name] for name in limit}
            return waits.OverMax(Code.OVER_QUEUE_MAX, group, limits.owner_of(account), needed, limit)
    return None


def no_such_place(state: State, ask: Ask) -> waits.Wait | None:
    """Returns a reason if some of the ask's tasks are strict about places that can't run them."""
    subgroups = ask.backlog.subgroups() if ask.backlog.strict else ()
    if not (prefer := next((each.prefer for each in subgroups if each.count and each.unplaceable), None)):
        return None
    if admitted := list(filter(ask.task_class.admits, state.cluster.nodes_in(prefer.hosts, prefer.racks))):
        return _never_fits(state, ask, admitted)
    names = (*(f"host {host}" for host in prefer.hosts), *(f"rack {rack}" for rack in prefer.racks))
    return waits.NoMatchingNode(ask.spec.name, (" or ".join(names),))


def awaits_lost_node(state: State, gang: Job) -> bool:
    """Returns whether the gang can't start until a node that has just been lost is back."""
    if not state.cluster.awaited or _has_a_node_for_each_member(state, gang):
        return False
    nodes = (node for node in state.cluster.present if node.label == gang.asks[0].task_class.label)
    assignment = gang_fit.assign(state, gang, {node: node.total for node in nodes}, dry=True)
    return not (assignment.complete or assignment.undecided)


def _over_limits(state: State, ask: Ask) -> waits.Wait | None:
    if not ask.limited:
        return None
    accounts: list[QueuePartition | SubtreeUsage] = [*ask.caps, *ask.maximums]
    if not ask.task_class.gang:
        return beyond(state, accounts, ask.spec.resources, ask.spec.name)
    leaf, user, size = ask.leaf, ask.user, dict(gang_size(ask.job.spec.groups))
    if reason := beyond(state, accounts, size, group=None):
        return reason
    rule = leaf.queue.settings.user_limit
    if rule and (limit := user_limit.exceeded(user, rule, ask.step)) is not None:
        return waits.OverMax(Code.OVER_QUEUE_MAX, None, limits.owner_of(user), size, limit)
    unpreemptable = leaf.unpreemptable if leaf.unpreemptable in ask.caps and ask.step != ask.size else None
    if unpreemptable and unpreemptable.limit and unpreemptable.limit.excess(0, ask.step):
        return waits.AtLimit(Code.CANNOT_BORROW, None, limits.shortage(state, unpreemptable, 0, ask.step), jobs=())
    return None


def _is_known(state: State, account: QueuePartition | SubtreeUsage, resource: str) -> bool:
    """Returns False for a percentage of a cluster that we have yet to see."""
    if isinstance(account, SubtreeUsage) or state.policy.total or (state.cluster.surveyed and state.cluster.present):
        return True
    return not isinstance(account.queue.allotment(account.label).max.of(resource), Percent)


def _undiscovered(state: State, ask: Ask) -> waits.Wait | None:
    unknown = state.dimensions.unknown(ask.spec.resources)
    return waits.NoOffer(ask.spec.name, needed=None, host=None, withheld=False) if unknown else None


def _lack_of_nodes(state: State, ask: Ask) -> waits.Wait | None:
    cluster, task_class = state.cluster, ask.task_class
    if not cluster.surveyed:
        return None
    sets, suitable = cluster.sets, task_class.suitable(cluster.sets)
    awaited = cluster.awaited if task_class.gang else ()
    if state.dimensions.unknown(ask.spec.resources) or not (suitable or any(map(task_class.suits, awaited))):
        if admitted := [*sets.one_of_each_size(task_class.admitted(sets)), *filter(task_class.admits, awaited)]:
            return _never_fits(state, ask, admitted)
        wanted = [f"label {task_class.label}"] if task_class.label else []
        return waits.NoMatchingNode(ask.spec.name, (*wanted, *map(str, task_class.constraints)))
    if cluster.unusable and not task_class.gang and not any(node.usable for node in sets.members(suitable)):
        return waits.NodesUnavailable(ask.spec.name)
    unplaceable = sum(each.count for each in ask.backlog.subgroups() if each.unplaceable) if ask.backlog.strict else 0
    return no_such_place(state, ask) if unplaceable and (task_class.gang or unplaceable == ask.backlog.size) else None


def _never_fits(state: State, ask: Ask, nodes: list[Node]) -> waits.Wait:
    largest, needed = min(nodes, key=lambda node: shortfall(ask.size, node.total)), dict(ask.spec.resources)
    has = state.dimensions.unpack(largest.total)
    present = {name for total in {node.total for node in nodes} for name in state.dimensions.unpack(total)}
    return waits.NeverFits(
        ask.spec.name,
        needed,
        largest.agent.hostname,
        available={name: has.get(name, 0) for name in needed},
        absent=tuple(name for name in sorted(needed) if needed[name] and name not in present),
    )


def _lack_of_nodes_for_gang(state: State, job: Job) -> waits.Wait | None:
    span, label = job.asks[0].span, job.asks[0].task_class.label
    if _has_a_node_for_each_member(state, job):
        return None
    usable = _assign_on_empty(state, job, lambda node: node.usable and node.clear_for(state.now, span))
    if usable.complete or (usable.undecided and _has_held_places(state, job)):
        return None
    assignment = usable if usable.undecided else _assign_on_empty(state, job, lambda node: True)
    if assignment.undecided:
        return waits.GangPacking(job.spec.task_count)
    if assignment.complete:
        return waits.NodesUnavailable(None)
    total = state.dimensions.unpack(state.cluster.totals[label])
    total.pop("ports", None)
    needed, members = dict(gang_size(job.spec.groups)), job.spec.task_count
    return waits.GangTooBig(needed, available=total, gang_size=members, would_fit=len(assignment.slots))


def _has_held_places(state: State, gang: Job) -> bool:
    """Returns whether the gang holds a place for each member, or did before a restart."""
    return bool(gang.asks[0].holds) or any(record.id == gang.id for record in state.holds.stored)


def _has_a_node_for_each_member(state: State, job: Job) -> bool:
    """Returns True if the gang surely fits the empty cluster. Most do, and this finds it without an assignment."""
    sets = state.cluster.sets
    nodes = state.cluster.clear & sets.labels.get(job.asks[0].task_class.label, 0)
    for ask in job.asks:
        nodes &= 0 if ask.backlog.strict or ask.spread is not None else ask.task_class.suitable(sets)
    return nodes.bit_count() >= job.spec.task_count


def _assign_on_empty(state: State, job: Job, counts: Callable[[Node], bool]) -> gang_fit.Assignment:
    """A node that has just been lost still counts, so that a gang keeps its place while the node restarts."""
    cluster, label, members = state.cluster, job.asks[0].task_class.label, job.spec.task_count
    suitable = reduce(or_, (ask.task_class.suitable(cluster.sets) for ask in job.asks))
    nodes = chain(filter(counts, cluster.sets.members(suitable)), cluster.awaited)
    # A gang with a spread limit always comes here. Mostly the first few nodes will do, and the rest need no look.
    free = {node: node.total for node in islice(nodes, members) if node.label == label}
    if (assignment := gang_fit.Assignment(state, job, ever=True).fill(free)).complete:
        return assignment
    return gang_fit.assign(state, job, free | {node: node.total for node in nodes if node.label == label}, ever=True)
