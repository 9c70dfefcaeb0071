"""Placing an attempt on a node. It becomes a command when the node's offers are answered."""

from heddle.core.accounting import demand, ledger
from heddle.core.model import grace
from heddle.core.model.backlog import Cohort
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.values.records import JobState
from heddle.core.values.resources import LANE, SLIVER, fits


def start_next(state: State, ask: Ask, cohort: Cohort, node: Node) -> None:
    start(state, ask, ask.backlog.take(cohort), cohort, node)
    if not ask.backlog.count:
        demand.review(state, ask)
    if state.breaker.paused:
        demand.hold_for_probe(state, ask.job)


def start(state: State, ask: Ask, index: int, cohort: Cohort, node: Node) -> None:
    now, job, agent = state.now, ask.job, node.agent
    tries = job.gang_tries or ask.tries.get(index)
    number, ready_at = (tries.number + 1, max(tries.ready_at, ask.ready_at)) if tries else (1, ask.ready_at)
    attempt = Attempt(
        f"{job.id}.{ask.group}.{index}.{number}",
        job.id,
        ask.group,
        index,
        number,
        agent.id,
        agent.hostname,
        agent.address,
        cohort.level(node) if cohort.prefer else None,
        now,
        now - ready_at,
        # Suspended attempts still claim their CPU, so one that runs in their place claims as little as it can.
        (ask.size & LANE) - SLIVER if node.suspended and not fits(ask.size, node.free) else ask.sliver,
    )
    attempt.ask, attempt.node, attempt.charge, attempt.deadline = ask, node, ask.size, now + ask.span
    grace.note_launch(attempt)
    register(state, attempt)
    state.launches += 1
    state.decision.attempts[attempt.id] = attempt
    _put_on(state, attempt, node)
    if job.started is None:
        job.state, job.started = JobState.RUNNING, now
        state.decision.jobs[job.id] = job


def register(state: State, attempt: Attempt) -> None:
    ask = attempt.ask
    state.attempts[attempt.id] = attempt
    ask.attempts[attempt] = None
    ask.job.live += 1
    ledger.occupy(attempt, attempt.node, 1)
    ledger.charge(state, ask, attempt.charge, suspended=ask.size - attempt.charge)


def relocate(state: State, attempt: Attempt, node: Node) -> None:
    """Change our mind about an attempt that the decision in hand has placed."""
    old, agent = attempt.node, node.agent
    old.launching.remove(attempt)
    ledger.occupy(attempt, old, -1)
    old.reckon()
    attempt.node, attempt.node_id, attempt.hostname, attempt.address = node, agent.id, agent.hostname, agent.address
    attempt.locality = attempt.ask.backlog.cohort_of(attempt.index).level(node)
    ledger.occupy(attempt, node, 1)
    _put_on(state, attempt, node)


def _put_on(state: State, attempt: Attempt, node: Node) -> None:
    node.launching.append(attempt)
    state.in_hand[node] = None
    if node.suspended:
        node.reckon()
    else:
        node.free -= attempt.charge
