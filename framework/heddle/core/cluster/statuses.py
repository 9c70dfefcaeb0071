"""What the cluster says of attempts. Reports may come twice, late or not at all, and none of that is an error."""

import math
from collections.abc import Callable

from heddle.core.accounting import capacity, launching, ledger, series, usage
from heddle.core.cluster import blacklist, launch_pause
from heddle.core.lifecycle import progress, retries, series_results, tasks, termination
from heddle.core.model.jobs import Attempt
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import holds, suspension
from heddle.core.values.commands import Kill
from heddle.core.values.events import Status
from heddle.core.values.indexes import Indexes
from heddle.core.values.records import AttemptState, Outcome, Report
from heddle.core.values.resources import most

FAILED_LAUNCHES = (Report.LAUNCH_FAILED, Report.FETCH_FAILED)


def on_status(state: State, status: Status) -> None:
    attempt = state.attempts.get(status.attempt_id)
    if attempt is None:
        if status.report in (Report.STARTING, Report.FETCHING, Report.RUNNING):
            # It was declared lost, and another attempt may have taken its place.
            state.journal.send(Kill(status.attempt_id, status.node_id))
        return
    if status.sandbox and not attempt.record.sandbox:
        attempt.edit().sandbox = status.sandbox
        series.send_close(state, attempt)
    if attempt.record.series and status.successes is not None:
        series_results.advance(state, attempt, status.successes, _time_of(state, attempt, status))
    report = _executor_end(attempt, status) if status.report is Report.EXECUTOR_ENDED else status.report
    if report in retries.OUTCOMES:
        record = attempt.edit()
        record.exit_code, record.message, record.stderr_tail = status.exit_code, status.message, status.stderr_tail
        record.cpu_seconds, record.peak_mem = status.cpu_seconds, status.peak_mem
        record.failed_step = status.failed_step
        if status.cluster_fault and record.state is AttemptState.STAGING:
            record.message = status.diagnosis or status.message
            if not record.stopping:
                record.excused = launch_pause.launch_failed(state, attempt)
        end(state, attempt, report, _time_of(state, attempt, status))
    elif change := CHANGES.get((attempt.record.state, status.report)):
        change(state, attempt, _time_of(state, attempt, status))
    else:
        _notice_node(state, attempt)
        if status.report is Report.RUNNING and not attempt.record.stopping:
            repeat_commands(state, attempt)


def end(state: State, attempt: Attempt, report: Report, when: float) -> None:
    if attempt.record.series:
        report = series_results.abandon(state, attempt, report, when)
    ask, node, record = attempt.ask, attempt.node, attempt.edit()
    record.outcome = retries.outcome_of(record, report, ask.tries_of(record.index) if record.number > 1 else None)
    if record.state is not AttemptState.UNREACHABLE:
        state.offers.expect(node)
    record.state, record.report, record.ended = AttemptState.ENDED, report, when
    if record.started is not None and record.started > when:
        record.started = when
    stretch = ledger.interval(state, attempt, when)
    if attempt.reminder or attempt.unreachable_timeout:
        state.timers.cancel(attempt.reminder)
        state.timers.cancel(attempt.unreachable_timeout)
    launching.unregister(state, attempt)
    if record.borrowed_from:
        holds.count_borrower(state, attempt, -1)
    if record.suspended_at is not None:
        suspension.forget(state, attempt, when)
    stretch.real_use = usage.real_use(ask, record, when)
    state.journal.decision.usage.append(stretch)
    node.last_end = state.now
    state.changes.capacity_freed(node)
    if node.offers:
        node.recount_free()
        state.offers.reopen(node)
    bad_before = ask.history.bad_hosts
    transition = tasks.apply(ask, record, state.policy.faults)
    if report in FAILED_LAUNCHES and not record.stopping:
        blacklist.launch_failed(state, attempt)
    elif (node.failing_since is not None or ask.blacklist) and report is Report.FINISHED:
        blacklist.launch_worked(state, attempt)
    if bad := ask.history.bad_hosts:
        failed_here = {record.hostname} if record.outcome is Outcome.FAILED else set()
        blacklist.avoid_bad_hosts(state, attempt, bad - (bad_before - failed_here))
        progress.pardon(state, ask, bad - bad_before)
    if record.stopping and report is Report.FINISHED:  # it was done before the kill arrived
        progress.set_cancelled(ask, progress.cancelled(ask) - Indexes.of([record.index]))
    progress.carry_out(state, ask, record.index, transition)


def lose_touch(state: State, attempt: Attempt, when: float = 0.0) -> None:
    """Marks the attempt as unreachable, and starts the wait after which it is declared lost."""
    attempt.edit().state = AttemptState.UNREACHABLE
    state.timers.cancel(attempt.unreachable_timeout)
    wait = 0.0 if attempt.record.stopping else state.policy.faults.unreachable_timeout
    attempt.unreachable_timeout = state.timers.set(state.now + wait, Due.UNREACHABLE_TIMEOUT, attempt)


def declare_lost(state: State, attempt: Attempt) -> None:
    # With no master, we would not have heard if it had come back. A new connection starts the wait again.
    if state.offers.connected:
        attempt.edit().message = "Its agent stayed unreachable."
        end(state, attempt, Report.LOST, state.now)


def repeat_commands(state: State, attempt: Attempt) -> None:
    """Sends again whatever was last asked of the attempt, since that may not have arrived."""
    if attempt.record.stopping:
        termination.kill(state, attempt)
    elif attempt.record.made_way_for or attempt.ask.group in attempt.ask.job.record.limits:
        suspension.send_state(state, attempt)


def _executor_end(attempt: Attempt, status: Status) -> Report:
    """Returns what the end of its executor means for the attempt. An unreachable one may have started unheard."""
    if attempt.record.state is AttemptState.STAGING and status.crossed_exit:
        return Report.MISSED_EXECUTOR
    unstarted = attempt.record.state in (AttemptState.STAGING, AttemptState.FETCHING)
    return Report.LAUNCH_FAILED if unstarted else Report.LOST


def _time_of(state: State, attempt: Attempt, status: Status) -> float:
    """An agent's clock may be wrong, so it is believed only about what happened while we could not hear."""
    if status.at is not None and attempt.record.launched <= status.at < state.offers.connected_at:
        return max(status.at, ledger.open_since(attempt))
    return state.now


def _fetch(state: State, attempt: Attempt, when: float) -> None:
    launch_pause.launch_worked(state, attempt)
    attempt.edit().state = AttemptState.FETCHING


def _run(state: State, attempt: Attempt, when: float) -> None:
    record = attempt.edit()
    if state.breaker.failed_at and record.state is AttemptState.STAGING:
        launch_pause.launch_worked(state, attempt)
    record.state, record.started = AttemptState.RUNNING, when
    if attempt.deadline < math.inf and not record.stopping:
        attempt.deadline = suspension.deadline(attempt)
    if attempt.node.failing_since is not None or attempt.ask.blacklist:
        blacklist.launch_worked(state, attempt)
    if attempt.node.lost:
        _notice_node(state, attempt)


def _come_back(state: State, attempt: Attempt, when: float) -> None:
    state.timers.cancel(attempt.unreachable_timeout)
    attempt.unreachable_timeout, record = None, attempt.edit()
    if record.started is None:
        record.state = AttemptState.STAGING
    else:
        record.state = AttemptState.RUNNING if record.suspended_at is None else AttemptState.SUSPENDED
    repeat_commands(state, attempt)
    state.changes.capacity_freed(attempt.node)
    state.changes.victims_changed()


def _come_back_fetching(state: State, attempt: Attempt, when: float) -> None:
    _come_back(state, attempt, when)
    if attempt.record.state is AttemptState.STAGING:
        _fetch(state, attempt, when)


def _come_back_running(state: State, attempt: Attempt, when: float) -> None:
    _come_back(state, attempt, when)
    if attempt.record.state is AttemptState.STAGING:
        _run(state, attempt, when)


def _notice_node(state: State, attempt: Attempt) -> None:
    """Without the master's list of agents, a full node is known only by its attempts."""
    node = attempt.node
    if node.lost and not state.cluster.surveyed and attempt.record.state is not AttemptState.UNREACHABLE:
        node.lost = False
        node.resize(most(node.total, node.used), 0, 0)
        capacity.update_service(state, node)
        state.changes.topology_changed()


# A report that ends an attempt does so from any state. Any other pair that is not listed changes nothing.
CHANGES: dict[tuple[AttemptState, Report], Callable[[State, Attempt, float], None]] = {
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
