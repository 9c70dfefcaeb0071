"""Which asks want to start a task."""

import math
from bisect import bisect_left, insort

from heddle.core.accounting import ledger, user_limit
from heddle.core.accounting import locality as delays
from heddle.core.accounting import ordering as line
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.state import State


def review(state: State, ask: Ask) -> None:
    """Call after any change to its backlog, or to its job's standing."""
    wanting = bool(ask.backlog.count) and ask.job.active and not ask.stuck and ask.job.id not in state.breaker.held
    if wanting and ask.kind.gang:
        # A gang's first group stands in line for all of it, until it begins to collect placeholders.
        wanting = ask.group == 0 and not ask.job.gathering
    if wanting and not ask.wanting:
        _set_wanting(state, ask, True)
        line.enter(ask)
        state.supply.new_demand = state.newcomers = state.unsettled = True
    elif not wanting:
        withdraw(state, ask)
    if not ask.backlog.count and not ask.reservations and ask.passed_over_at is not None:
        delays.reset(state, ask)
        ask.fresh_starts = 0


def review_job(state: State, job: Job) -> None:
    for ask in job.asks:
        review(state, ask)


def hold_for_probe(state: State, job: Job) -> None:
    """Keeps the job from launching until the next round of probes."""
    state.breaker.held[job.id] = None
    review_job(state, job)


def withdraw(state: State, ask: Ask) -> None:
    if ask.wanting:
        delays.stop_listening(state, ask)
        state.parked -= ask.parked
        ask.parked = False
        line.leave(ask)
        _set_wanting(state, ask, False)


def put_back(state: State, ask: Ask, index: int) -> None:
    ask.backlog.put_back(index)
    delays.reopen(state, ask)
    review(state, ask)


def _set_wanting(state: State, ask: Ask, wanting: bool) -> None:
    sign, tenant, leaf = 1 if wanting else -1, ask.tenant, ask.shares[0]
    ask.wanting = wanting
    ask.shares[-1].demand += sign
    tenant.wanting += sign
    if tenant.wanting == int(wanting):
        user_limit.count_as_active(tenant, sign)
        if user_limit.wake_those_due(leaf):
            state.supply.outdated = state.unsettled = True
    if wanting:
        leaf.wanting[ask] = None
    else:
        del leaf.wanting[ask]
    if (span := span_of(ask)) < math.inf:
        if wanting:
            insort(state.by_span, (span, ask.ordinal, ask))
        else:
            del state.by_span[bisect_left(state.by_span, (span, ask.ordinal, ask))]
    state.stirred[leaf] = None
    # A queue at its maximum may have kept its headroom for this ask, or for one that now comes after it.
    ledger.ease(state, ask)


def span_of(ask: Ask) -> float:
    return max(each.span for each in ask.job.asks) if ask.kind.gang else ask.span
