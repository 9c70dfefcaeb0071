"""Stopping a task's processes in place of killing it.

Mesos still counts its resources, so only its CPU is lent: to tasks that claim a sliver, with a limit of their full
size. Until it has resumed, its queue starts nothing on that node.
"""

from functools import partial

from heddle.core.accounting import ledger, limits
from heddle.core.accounting import starvation as hunger
from heddle.core.model import grace
from heddle.core.model.jobs import Attempt, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.commands import Resume, Suspend
from heddle.core.values.records import AttemptState
from heddle.core.values.resources import LANE, SLIVER, fits

LAST_REMINDER = 128.0  # after that, it is told again whenever the master says that it runs


def can_suspend(attempt: Attempt) -> bool:
    ask = attempt.ask
    return attempt.state is AttemptState.RUNNING and ask.job.leaf.settings.suspend and not ask.kind.gang


def has_sliver(node: Node) -> bool:
    """Whether Mesos can offer one more task the least CPU that it may claim."""
    return (node.unspent() + node.expected) & LANE >= SLIVER * (1 + len(node.reservations))


def suspend(state: State, attempt: Attempt, beneficiary: Job) -> None:
    _recharge(state, attempt, -(attempt.ask.size & LANE))
    attempt.state, attempt.suspended_at, attempt.made_way_for = AttemptState.SUSPENDED, state.now, beneficiary.id
    attempt.deadline = float("inf")
    attempt.creditor = beneficiary.leaf.shares.get(attempt.node.label)
    remember(state, attempt)
    attempt.node.reckon()
    tell(state, attempt)


def remember(state: State, attempt: Attempt) -> None:
    attempt.node.suspended.append(attempt)
    state.suspensions[attempt.node] = None


def forget(state: State, attempt: Attempt, when: float) -> None:
    node = attempt.node
    attempt.suspensions += ((when if attempt.suspended_at is None else attempt.suspended_at, when),)
    attempt.suspended_at = attempt.creditor = None
    node.suspended.remove(attempt)
    node.reckon()
    if not node.suspended:
        del state.suspensions[node]
        state.supply.new_demand = True
    holds.revisit(state, node)


def deadline(attempt: Attempt) -> float:
    began = attempt.launched if attempt.started is None else attempt.started
    return began + attempt.suspended_for + grace.span(attempt.ask.spec, attempt.max_kill_grace)


def tell(state: State, attempt: Attempt, pause: float = 1.0) -> None:
    """Messages to executors can be lost, so this one is repeated."""
    state.timers.cancel(attempt.reminder)
    if state.supply.connected:
        state.decision.commands.append(Resume(attempt) if attempt.suspended_at is None else Suspend(attempt))
        if pause <= LAST_REMINDER:
            attempt.reminder = state.timers.set(state.now + pause, partial(tell, state, attempt, 2 * pause))


def tend(state: State) -> None:
    """CPU that comes free goes to the queues that it was taken for, while they are owed it. Then it goes back."""
    for node in list(state.suspensions):
        _repay(state, node)
        for attempt in list(node.suspended):
            if not any(each.backed for each in node.reservations) and _may_resume(attempt):
                _resume(state, attempt)


def _repay(state: State, node: Node) -> None:
    for attempt in node.suspended:
        beneficiary = state.jobs.get(attempt.made_way_for or "")
        leaf = attempt.creditor or (beneficiary.leaf.shares.get(node.label) if beneficiary else None)
        if leaf is None or leaf is attempt.ask.shares[0] or not node.usable:
            continue
        for ask in [place[3] for place in leaf.asks if not place[3].kind.gang]:
            while (
                fits(ask.size + holds.reserved_on(node), node.known_room())
                and has_sliver(node)
                and hunger.is_owed(leaf, leaf.used, ask.kind.lanes)
                and ask.allows(node, state.now)
                and not limits.obstacle(ask, ask.size, owed=True)
                and (cohort := ask.backlog.cohort_for(node, ask.waited))
            ):
                holds.reserve(state, ask, ask.backlog.take(cohort), node, backed=True)


def _may_resume(attempt: Attempt) -> bool:
    node, cpus = attempt.node, attempt.ask.size & LANE
    if attempt.stopping or attempt.state is not AttemptState.SUSPENDED:
        return False
    if any(account.limit and account.limit.excess(account.used, cpus) for account in attempt.ask.ceilings):
        return False
    lent = any(other.unclaimed_cpus > other.ask.sliver and other.suspended_at is None for other in node.attempts)
    return fits(cpus, node.known_room()) or (not lent and fits(cpus, node.vacant()))


def _resume(state: State, attempt: Attempt) -> None:
    _recharge(state, attempt, attempt.ask.size & LANE)
    forget(state, attempt, state.now)
    attempt.state, attempt.deadline = AttemptState.RUNNING, deadline(attempt)
    tell(state, attempt)


def _recharge(state: State, attempt: Attempt, cpus: int) -> None:
    state.supply.version += 1
    ledger.close_stretch(state, attempt, attempt.ask.job.queue)
    ledger.occupy(attempt, attempt.node, -1)
    attempt.charge += cpus
    ledger.occupy(attempt, attempt.node, 1)
    ledger.charge(state, attempt.ask, cpus, suspended=-cpus)
    holds.revisit(state, attempt.node)
