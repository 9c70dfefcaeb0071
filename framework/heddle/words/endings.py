"""Why a task or a job has ended short of success."""

from collections.abc import Mapping

from heddle.core.values import endings
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState, Report
from heddle.quantities import duration, numeral
from heddle.words.phrases import counted

ENDINGS: Mapping[str, str] = {
    Report.TIMED_OUT: "ran past its time limit",
    Report.OUT_OF_MEMORY: "ran out of memory",
    Report.OUT_OF_DISK: "ran out of disk",
    Report.INVALID: "was refused",
    Report.LAUNCH_FAILED: "could not be launched",
}


def sentence(r: endings.Ending) -> str:
    match r:
        case endings.TaskEnded():
            return _task_ended(r)
        case endings.TasksKilled():
            return f"{r.group} has {counted(r.tasks, 'task')} killed or cancelled."
        case endings.Killed():
            return f"Killed by {r.user}."
        case endings.Lifetime():
            return f"The job reached its lifetime of {duration(r.lifetime)}."
        case endings.GangTimeout():
            members = counted(r.members, "member")
            return f"The gang reached its timeout with room for {numeral(r.placed)} of its {members}."
        case endings.DependencyFailed():
            return (
                f"The job depends on {r.dependency}, which {'was killed' if r.state is JobState.KILLED else 'failed'}, "
                f"so it has not started. Retry {r.dependency} first, and then this job."
            )


def _task_ended(r: endings.TaskEnded) -> str:
    if r.maximum is None:
        last = "and is not restartable"
    else:
        last = f"after {counted(r.attempts, 'attempt')}" if r.attempts != 1 else "with no retry"
    verb = "failed" if r.code is Code.TASK_FAILED else "was lost"
    quote = f": {r.message.rstrip('.')}" if r.message else ""
    ending = ENDINGS.get(r.report, verb)
    return f"Task {r.index} of {r.group} {verb if ending in quote else ending} on {r.host}, {last}{quote}."
