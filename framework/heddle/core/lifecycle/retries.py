"""What an attempt's end means for its task: whose fault it was, whether to try again, and when."""

from collections.abc import Sequence

from heddle.core.model import breaker
from heddle.core.model.jobs import Tries
from heddle.core.values.endings import TaskEnded
from heddle.core.values.job_spec import GroupSpec
from heddle.core.values.policy import Faults
from heddle.core.values.reasons import Code
from heddle.core.values.records import AttemptRecord, Outcome, Report

OUTCOMES = {
    Report.FINISHED: Outcome.FINISHED,
    Report.FAILED: Outcome.FAILED,
    Report.TIMED_OUT: Outcome.FAILED,
    Report.OUT_OF_MEMORY: Outcome.FAILED,
    Report.OUT_OF_DISK: Outcome.FAILED,
    Report.INVALID: Outcome.FAILED,
    Report.FETCH_FAILED: Outcome.FAILED,
    Report.LAUNCH_FAILED: Outcome.LOST,
    Report.KILLED: Outcome.LOST,  # by somebody else
    Report.DROPPED: Outcome.LOST,
    Report.MISSED_EXECUTOR: Outcome.LOST,
    Report.UNHEARD_OF: Outcome.LOST,
    Report.LOST: Outcome.LOST,
}
NEVER_STARTED = {
    Report.INVALID,
    Report.LAUNCH_FAILED,
    Report.DROPPED,
    Report.MISSED_EXECUTOR,
    Report.UNHEARD_OF,
    Report.FETCH_FAILED,
}
# A gang's peers often fail because a member vanished, so the cluster's part comes first.
BLAME = (Outcome.PREEMPTED, Outcome.LOST, Outcome.FAILED, Outcome.KILLED)

# A launch can fail by the agent's fault or the job's. After so many, it is taken to be the job's.
FORGIVEN_LAUNCHES = 4
MOST_MISSED_EXECUTORS = 100


def outcome_of(attempt: AttemptRecord, report: Report, tries: Tries | None) -> Outcome:
    if attempt.stopping and report is not Report.FINISHED:
        return attempt.stopping
    if report is Report.LAUNCH_FAILED and not attempt.excused and tries and tries.unlaunched >= FORGIVEN_LAUNCHES:
        return Outcome.FAILED
    return OUTCOMES[report]


def culprit(members: Sequence[AttemptRecord]) -> AttemptRecord | None:
    """Returns the attempt that speaks for a gang's try, unless all finished."""
    return next((member for outcome in BLAME for member in members if member.outcome is outcome), None)


def note(tries: Tries, attempt: AttemptRecord, faults: Faults) -> None:
    """Counts an attempt that has ended short of success."""
    tries.number, pause = attempt.number, 0.0
    if attempt.outcome is Outcome.FAILED:
        tries.failed += 1
        pause = faults.backoff * 2 ** min(30, tries.failed - 1)
    elif attempt.outcome is Outcome.PREEMPTED:
        tries.preempted += attempt.drained is None
    elif attempt.excused:
        tries.excused += 1
        pause = min(faults.backoff * (2 ** min(30, tries.excused - 1) - 1) / 4, breaker.LONGEST_WAIT)
    elif attempt.report is Report.MISSED_EXECUTOR and tries.missed < MOST_MISSED_EXECUTORS:
        tries.missed += 1
    elif attempt.outcome is Outcome.LOST:
        tries.lost += 1
        if attempt.report is Report.LAUNCH_FAILED:
            tries.unlaunched += 1
            pause = faults.backoff * 2**tries.unlaunched / 8
    tries.ready_at = (attempt.ended or 0.0) + min(pause, faults.max_backoff)


def forgive(tries: Tries, failures: int) -> None:
    """Counts failures that were the host's fault as lost attempts, so that they use no retries."""
    tries.failed -= failures
    tries.lost += failures


def may_have_started(attempt: AttemptRecord) -> bool:
    return attempt.started is not None or attempt.report not in NEVER_STARTED


def verdict(group: GroupSpec, tries: Tries, attempt: AttemptRecord, faults: Faults, once: bool) -> TaskEnded | None:
    """Returns why there will be no further attempt. `once` says that something has started that must never twice."""
    invalid = attempt.report is Report.INVALID
    failed = attempt.outcome is Outcome.FAILED and (tries.failed > 0 or invalid)
    count, allowed = (tries.failed, group.retries + 1) if failed else (tries.lost, faults.max_lost + 1)
    final = count >= allowed or (failed and invalid)
    if not (final or once):
        return None
    return TaskEnded(
        Code.TASK_FAILED if failed else Code.TASK_LOST,
        group.name,
        attempt.index,
        attempt.hostname,
        attempt.report or "",
        attempt.message,
        attempts=count,
        maximum=allowed if final else None,
    )
