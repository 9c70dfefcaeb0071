"""What the cluster says of attempts. Reports may come twice, late or not at all, and none of that is an error."""

from collections.abc import Callable
from functools import partial

from heddle.core.accounting import ledger
from heddle.core.accounting import usage as consumption
from heddle.core.cluster import blacklist as health
from heddle.core.cluster import launch_pause, offers
from heddle.core.lifecycle import progress, retries
from heddle.core.lifecycle import termination as endings
from heddle.core.model import grace
from heddle.core.model.jobs import Attempt
from heddle.core.model.state import State
from heddle.core.plan import suspension
from heddle.core.values.commands import Kill
from heddle.core.values.events import Status
from heddle.core.values.records import AttemptState, Report
from heddle.core.values.resources import most


def hear(state: State, status: Status) -> None:
    attempt = state.attempts.get(status.attempt_id)
    if attempt is None:
        if status.report in (Report.STARTING, Report.FETCHING, Report.RUNNING):
            # It was written off, and another attempt may have taken its place.
            state.decision.commands.append(Kill(status.attempt_id, status.node_id))
        return
    if status.sandbox and not attempt.sandbox:
        attempt.sandbox = status.sandbox
        state.decision.attempts[attempt.id] = attempt
    if status.report in retries.OUTCOMES:
        attempt.exit_code, attempt.message = status.exit_code, status.message
        attempt.stderr_tail = status.stderr_tail
        if status.cluster_fault and not attempt.stopping:
            attempt.excused = launch_pause.launch_failed(state, attempt)
        end(state, attempt, status.report, _time_of(state, attempt, status))
    elif change := CHANGES.get((attempt.state, status.report)):
        had_started = attempt.started is not None
        if attempt.state is AttemptState.STAGING and status.report in (Report.FETCHING, Report.RUNNING):
            launch_pause.launch_worked(state, attempt)
        change(state, attempt)
        if attempt.started is not None and not had_started:
            attempt.started = _time_of(state, attempt, status)
        state.decision.attempts[attempt.id] = attempt
    else:
        if attempt.node.lost:
            _notice_node(state, attempt)
        if status.report is Report.RUNNING and attempt.made_way_for and not attempt.stopping:
            suspension.tell(state, attempt)


def _time_of(state: State, attempt: Attempt, status: Status) -> float:
    """An agent's clock may be wrong, so it is believed only about what happened while we could not hear."""
    if status.at is not None and attempt.launched <= status.at < state.supply.connected_at:
        return max(status.at, ledger.open_since(attempt))
    return state.now


def end(state: State, attempt: Attempt, report: Report, when: float) -> None:
    ask, node = attempt.ask, attempt.node
    job = ask.job
    attempt.outcome = retries.outcome_of(attempt, report, job.gang_tries or ask.tries.get(attempt.index))
    reachable = attempt.state is not AttemptState.UNREACHABLE
    attempt.state, attempt.report, attempt.ended = AttemptState.ENDED, report, when
    if attempt.started is not None and attempt.started > when:
        attempt.started = when
    state.decision.attempts[attempt.id] = attempt
    state.decision.usage.append(ledger.stretch(attempt, when))
    if attempt.reminder or attempt.write_off:
        state.timers.cancel(attempt.reminder)
        state.timers.cancel(attempt.write_off)
    del state.attempts[attempt.id], ask.attempts[attempt]
    job.live -= 1
    ledger.occupy(attempt, node, -1)
    ledger.charge(state, ask, -attempt.charge, 0, -attempt.charge if attempt.stopping else 0, attempt.charge - ask.size)
    if attempt.stopping:
        node.leaving -= attempt.charge
    if attempt.suspended_at is not None:
        suspension.forget(state, attempt, when)
    consumption.count(ask, attempt, when)
    node.last_end = state.now
    if node.offers:
        node.reckon()
        state.in_hand[node] = None
    if reachable:
        offers.expect(state, node, ask.size - attempt.unclaimed_cpus)
    if report in (Report.LAUNCH_FAILED, Report.FETCH_FAILED) and not attempt.stopping:
        health.launch_failed(state, attempt)
    elif report is Report.FINISHED and (node.failing_since is not None or ask.failed_on):
        health.launch_worked(state, attempt)
    progress.after_attempt(state, ask, attempt)


def lose_touch(state: State, attempt: Attempt) -> None:
    attempt.state = AttemptState.UNREACHABLE
    state.timers.cancel(attempt.write_off)
    wait = 0.0 if attempt.stopping else state.policy.faults.unreachable_timeout
    attempt.write_off = state.timers.set(state.now + wait, partial(_write_off, state, attempt))


def _write_off(state: State, attempt: Attempt) -> None:
    # With no master, we would not have heard if it had come back. A new connection starts the wait again.
    if state.supply.connected:
        attempt.message = "Its agent stayed unreachable."
        end(state, attempt, Report.LOST, state.now)


def _fetch(state: State, attempt: Attempt) -> None:
    attempt.state = AttemptState.FETCHING


def _run(state: State, attempt: Attempt) -> None:
    attempt.state, attempt.started = AttemptState.RUNNING, state.now
    if not attempt.stopping:
        attempt.deadline = state.now + grace.span(attempt.ask.spec, attempt.max_kill_grace)
    if attempt.node.failing_since is not None or attempt.ask.failed_on:
        health.launch_worked(state, attempt)
    if attempt.node.lost:
        _notice_node(state, attempt)


def _come_back(state: State, attempt: Attempt) -> None:
    state.timers.cancel(attempt.write_off)
    attempt.write_off = None
    if attempt.started is None:
        attempt.state = AttemptState.STAGING
    else:
        attempt.state = AttemptState.RUNNING if attempt.suspended_at is None else AttemptState.SUSPENDED
    repeat_commands(state, attempt)
    state.unsettled = True


def _come_back_fetching(state: State, attempt: Attempt) -> None:
    _come_back(state, attempt)
    if attempt.state is AttemptState.STAGING:
        _fetch(state, attempt)


def _come_back_running(state: State, attempt: Attempt) -> None:
    _come_back(state, attempt)
    if attempt.state is AttemptState.STAGING:
        _run(state, attempt)


def repeat_commands(state: State, attempt: Attempt) -> None:
    """Whatever was last asked of it may not have arrived."""
    if attempt.stopping:
        endings.kill(state, attempt)
    elif attempt.made_way_for:
        suspension.tell(state, attempt)


def _notice_node(state: State, attempt: Attempt) -> None:
    """Without the master's list of agents, a full node is known only by its attempts."""
    node = attempt.node
    if not state.cluster.surveyed and attempt.state is not AttemptState.UNREACHABLE:
        node.lost = False
        node.resize(most(node.total, node.used))
        state.reshaped = True


# A report that ends an attempt does so from any state. Any other pair that is not listed changes nothing.
CHANGES: dict[tuple[AttemptState, Report], Callable[[State, Attempt], None]] = {
    (AttemptState.STAGING, Report.FETCHING): _fetch,
    (AttemptState.STAGING, Report.RUNNING): _run,
    (AttemptState.STAGING, Report.UNREACHABLE): lose_touch,
    (AttemptState.FETCHING, Report.RUNNING): _run,
    (AttemptState.FETCHING, Report.UNREACHABLE): lose_touch,
    (AttemptState.RUNNING, Report.UNREACHABLE): lose_touch,
    (AttemptState.SUSPENDED, Report.UNREACHABLE): lose_touch,
    (AttemptState.UNREACHABLE, Report.STARTING): _come_back,
    (AttemptState.UNREACHABLE, Report.FETCHING): _come_back_fetching,
    (AttemptState.UNREACHABLE, Report.RUNNING): _come_back_running,
}
