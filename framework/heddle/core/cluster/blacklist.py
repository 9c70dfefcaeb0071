"""Blacklisting: nodes that fail launches, or fail commands that succeed elsewhere.

A job stays off such a node for a while. A node that fails the launches of several jobs is blacklisted for all of them.
A failed launch may be the job's fault, so it counts against the node only once the job has launched elsewhere.
"""

from heddle.core.accounting import capacity
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.jobs import Ask, Attempt, Blacklist, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import holds
from heddle.core.values.resources import fits

AFTER_FAILED_LAUNCH = 60.0
REMEMBERED = 100  # failures


def launch_failed(state: State, attempt: Attempt) -> None:
    ask, node = attempt.ask, attempt.node
    _avoid(state, ask, ask.backlog.subgroup_of(attempt.record.index), node, AFTER_FAILED_LAUNCH)
    failures = _blacklist_of(ask).failed_launches
    failures[:] = [*failures[-REMEMBERED:], (node, state.now)]
    if node.failing_since is None:
        node.failing_since = state.now


def launch_worked(state: State, attempt: Attempt) -> None:
    """Clears the node's record, and counts the job's failed launches against the nodes where they happened."""
    ask = attempt.ask
    attempt.node.failing_since = None
    attempt.node.failed_launches.clear()
    if ask.blacklist:
        failures, ask.blacklist.failed_launches = ask.blacklist.failed_launches, []
        for node, when in failures:
            if node.failing_since is not None and node.failing_since <= when and not node.blacklisted_until:
                _blame(state, node, ask.job.id)


def avoid_bad_hosts(state: State, attempt: Attempt, hosts: frozenset[str]) -> None:
    """Keeps the attempt's job off hosts that keep failing its command."""
    for node in state.cluster.nodes_in(sorted(hosts), ()):
        for ask in attempt.ask.job.asks:
            if not ask.backlog.strict:
                _avoid(state, ask, ask.backlog.subgroup_of(0), node, state.policy.faults.set_aside)


def forgive_all(state: State, job: Job) -> None:
    """Lets the job launch again on the nodes where it has just failed to."""
    for ask in job.asks:
        for node in list(ask.blacklist.nodes) if ask.blacklist else ():
            on_job_expiry(state, ask, node)


def on_job_expiry(state: State, ask: Ask, node: Node) -> None:
    if ask.blacklist:
        state.timers.cancel(ask.blacklist.nodes.pop(node, None))
        state.changes.capacity_freed(node)
        state.changes.demand_added(ask.leaf)


def on_cluster_expiry(state: State, node: Node) -> None:
    node.blacklisted_until = None
    node.failed_launches.clear()
    capacity.update_service(state, node)
    state.offers.expect_despite_filter(node)


def _blacklist_of(ask: Ask) -> Blacklist:
    if ask.blacklist is None:
        blacklist = Blacklist()
        for each in ask.job.asks if ask.task_class.gang else [ask]:
            each.blacklist = blacklist
        return blacklist
    return ask.blacklist


def _blame(state: State, node: Node, job_id: str) -> None:
    faults, present = state.policy.faults, state.cluster.present
    node.failed_launches = [*node.failed_launches[-REMEMBERED - faults.launch_failures :], job_id]
    if len(node.failed_launches) < faults.launch_failures or len(set(node.failed_launches)) < 2:
        return
    # When most agents fail, the cause is not in the agents.
    if 2 * (1 + sum(other.blacklisted_until is not None for other in present)) <= len(present):
        node.blacklisted_until = state.now + faults.set_aside
        state.timers.set(node.blacklisted_until, Due.CLUSTER_BLACKLIST_EXPIRY, node)
        holds.release_node(state, node)
        capacity.update_service(state, node)


def _avoid(state: State, ask: Ask, subgroup: LocalityGroup, node: Node, seconds: float) -> None:
    """Blacklists the node for the ask, unless the ask would have nowhere else to go."""
    avoided = _blacklist_of(ask).nodes
    if node in avoided or ask.job.record.ending or ask.job.record.ended is not None:
        return
    others = [other for other in state.cluster.present if other.usable and other is not node and other not in avoided]
    elsewhere = any(ask.task_class.suits(other) and subgroup.accepts(other) for other in others)
    if elsewhere and (not ask.task_class.gang or fits(ask.step, sum(other.total for other in others))):
        avoided[node] = state.timers.set(state.now + seconds, Due.JOB_BLACKLIST_EXPIRY, ask, node)
        holds.reconsider(state, node.claims)
        state.changes.demand_added(ask.leaf)
