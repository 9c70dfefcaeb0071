"""Jobs that wait for other jobs. A record keeps the ids that it still awaits, so one that is met is needed no more.

A job's end reaches its dependents through timers that are due at once. So they are stored in the same decision, and
a long chain of failures needs no recursion.
"""

from collections.abc import Iterable, Mapping

from heddle.core.model.jobs import Job
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values import refusals
from heddle.core.values.job_spec import JobSpec
from heddle.core.values.reasons import Refused
from heddle.core.values.records import JobState


def is_met(spec: JobSpec, job_id: str, end: JobState) -> bool:
    return end is JobState.SUCCEEDED or spec.depends_on[job_id].allow_failure


def unmet(
    state: State, spec: JobSpec, ids: Iterable[str], stored: Mapping[str, JobState]
) -> dict[str, JobState | None]:
    """Returns the jobs that are unfinished, with None, and those that have fallen short, with their state.

    `stored` has the ends that the core has forgotten. Raises Refused for a job that is known nowhere.
    """
    found: dict[str, JobState | None] = {}
    for job_id in ids:
        if job_id in state.jobs:
            found[job_id] = None
        elif (end := _just_ended(state, job_id) or stored.get(job_id)) is None:
            raise Refused(refusals.UnknownDependency(job_id))
        elif not is_met(spec, job_id, end):
            found[job_id] = end
    return found


def watch(state: State, job: Job, ends: Mapping[str, JobState | None]) -> None:
    """Has the job told of the end of each job that it awaits. `ends` has those that came before it was admitted."""
    for job_id in job.record.awaited:
        if end := ends.get(job_id) or _just_ended(state, job_id):
            state.timers.set(state.now, Due.DEPENDENCY_ENDED, job, job_id, end)
        else:
            state.dependents.setdefault(job_id, {})[job] = None


def on_finish(state: State, job: Job) -> None:
    """Tells the dependents of a job that has ended, and stops its own waiting."""
    for dependent in state.dependents.pop(job.id, ()):
        state.timers.set(state.now, Due.DEPENDENCY_ENDED, dependent, job.id, job.record.state)
    for job_id in filter(state.dependents.__contains__, job.record.awaited):
        state.dependents[job_id].pop(job, None)


def _just_ended(state: State, job_id: str) -> JobState | None:
    """Returns the state of a job that has ended since the last decision, which no store knows yet."""
    record = state.journal.decision.jobs.get(job_id)
    return record.state if record and record.ended is not None else None
