"""Agents that fail launches. A failure may be the job's, so it counts only once the job has launched elsewhere."""

from functools import partial

from heddle.core.cluster import offers
from heddle.core.model.backlog import Cohort
from heddle.core.model.jobs import Ask, Attempt, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Timer
from heddle.core.plan import holds
from heddle.core.values.resources import fits

SHUN_FOR = 60.0
REMEMBERED = 100  # failures


def launch_failed(state: State, attempt: Attempt) -> None:
    ask, node = attempt.ask, attempt.node
    _shun(state, ask, ask.backlog.cohort_of(attempt.index), node)
    ask.failed_on = [*(ask.failed_on or ())[-REMEMBERED:], (node, state.now)]
    if node.failing_since is None:
        node.failing_since = state.now


def launch_worked(state: State, attempt: Attempt) -> None:
    """So the job is sound, and its failures elsewhere were those agents'."""
    ask, failures = attempt.ask, attempt.ask.failed_on or []
    attempt.node.failing_since, ask.failed_on = None, None
    attempt.node.failed_launches.clear()
    for node, when in failures:
        if node.failing_since is not None and node.failing_since <= when and not node.set_aside_until:
            _blame(state, node, ask.job.id)


def forgive_all(state: State, job: Job) -> None:
    """Lets the job launch again on the nodes where it has just failed to."""
    for ask in job.asks:
        for node, timer in list((shunned := ask.shunned or {}).items()):
            state.timers.cancel(timer)
            _forgive(state, shunned, node)


def _blame(state: State, node: Node, job_id: str) -> None:
    faults, present = state.policy.faults, state.cluster.present
    node.failed_launches = [*node.failed_launches[-REMEMBERED - faults.launch_failures :], job_id]
    if len(node.failed_launches) < faults.launch_failures or len(set(node.failed_launches)) < 2:
        return
    # When most agents fail, the cause is not in the agents.
    if 2 * (1 + sum(other.set_aside_until is not None for other in present)) <= len(present):
        node.set_aside_until = state.now + faults.set_aside
        state.timers.set(node.set_aside_until, partial(_take_back, state, node))
        holds.release_node(state, node)
        state.service_changed = True


def _shun(state: State, ask: Ask, cohort: Cohort, node: Node) -> None:
    """Unless it would have nowhere else to go."""
    shunned = ask.shunned or {}
    if node in shunned or ask.job.ending:
        return
    others = [other for other in state.cluster.present if other.usable and other is not node and other not in shunned]
    elsewhere = any(ask.kind.suits(other) and cohort.accepts(other) for other in others)
    if elsewhere and (not ask.kind.gang or fits(ask.step, sum(other.total for other in others))):
        shunned[node] = state.timers.set(state.now + SHUN_FOR, partial(_forgive, state, shunned, node))
        for each in ask.job.asks if ask.kind.gang else [ask]:
            each.shunned = shunned


def _forgive(state: State, shunned: dict[Node, Timer], node: Node) -> None:
    del shunned[node]
    state.supply.version += 1
    state.supply.new_demand = state.unsettled = True


def _take_back(state: State, node: Node) -> None:
    node.set_aside_until = None
    node.failed_launches.clear()
    offers.expect(state, node, 0)
    state.service_changed = state.unsettled = True
