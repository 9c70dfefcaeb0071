"""What an operator asks of a host: drain it, resume it, or forget it once it is lost."""

import math
from dataclasses import replace

from heddle.core.accounting import series
from heddle.core.cluster import agents, hosts
from heddle.core.lifecycle import recompute, termination
from heddle.core.model.jobs import Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values import refusals
from heddle.core.values.events import DrainHost, ForgetHost, RecoverHosts, ResumeHost
from heddle.core.values.reasons import Refused
from heddle.core.values.records import Drain, HostRecord, Outcome


def drain(state: State, event: DrainHost) -> None:
    deadline = None if event.deadline is None else state.now + event.deadline
    _set_drain(state, event.hostname, Drain(event.by.name, state.now, event.reason, deadline))


def resume(state: State, event: ResumeHost) -> None:
    _set_drain(state, event.hostname, None)


def forget(state: State, event: ForgetHost) -> None:
    if _record_for(state, event.hostname).lost_at is None:
        raise Refused(refusals.NodeNotLost(event.hostname))
    _set_drain(state, event.hostname, None)
    hosts.store(state, event.hostname, None)


def recover(state: State, event: RecoverHosts) -> None:
    for record in event.hosts:
        state.cluster.records[record.name] = record
        _watch_deadline(state, record.name)


def on_deadline(state: State, hostname: str) -> None:
    """Stops the host's movable attempts, each with its gang, if the host's present drain is due."""
    if _deadline_of(state, hostname) > state.now:
        return
    for node in state.cluster.named(hostname):
        for attempt in filter(is_movable, list(node.attempts)):
            for member in attempt.with_its_gang():
                if not member.record.stopping:
                    member.edit().drained = hostname
                    termination.stop_all(state, [member], Outcome.PREEMPTED)


def is_movable(attempt: Attempt) -> bool:
    """Returns whether the attempt can start again elsewhere. Stopping any other would fail its task."""
    return attempt.ask.task_class.needs.restartable


def vacates_in_time(state: State, node: Node) -> bool:
    """Returns whether all the node's attempts are sure to be gone when its maintenance starts."""
    start = node.maintenance.start if node.maintenance else math.inf
    drained = _deadline_of(state, node.agent.hostname) + state.policy.preemption.grace <= start
    return all(
        attempt.deadline <= start or (drained and is_movable(attempt) and not attempt.record.stopping)
        for attempt in node.attempts
    )


def _set_drain(state: State, hostname: str, to: Drain | None) -> None:
    hosts.store(state, hostname, replace(_record_for(state, hostname), drain=to))
    state.changes.drain_changed()
    _watch_deadline(state, hostname)
    for node in state.cluster.named(hostname):
        node.drained = to is not None
        agents.update_service(state, node)
        series.close(state, node.attempts)


def _record_for(state: State, hostname: str) -> HostRecord:
    recompute.refresh(state)
    hosts.review(state)
    if hostname not in state.cluster.records:
        raise Refused(refusals.UnknownNode(hostname))
    return state.cluster.records[hostname]


def _watch_deadline(state: State, hostname: str) -> None:
    if (deadline := _deadline_of(state, hostname)) < math.inf:
        state.timers.set(deadline, Due.DRAIN_DEADLINE, hostname)


def _deadline_of(state: State, hostname: str) -> float:
    record = state.cluster.records.get(hostname)
    return record.drain.deadline if record and record.drain and record.drain.deadline is not None else math.inf
