"""A job's story, told from its records. Nothing is written for the story's sake."""

from collections.abc import Iterable, Iterator

from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.store.values import AuditLine, JobEvent


def events_of(job: JobRecord, attempts: Iterable[AttemptRecord], lines: Iterable[AuditLine]) -> list[JobEvent]:
    # The sort is stable, so events of one instant stay in this order: cause before effect.
    events = [JobEvent(job.submitted, "submitted", by=job.user.name)]
    events += [JobEvent(line.time, line.action, by=line.user, detail=line.detail) for line in lines]
    if job.started is not None:
        events.append(JobEvent(job.started, "job_started"))
    for attempt in sorted(attempts, key=lambda each: (each.launched, each.group, each.index, each.number)):
        events += attempt_events(attempt)
    if job.ended is not None:
        events.append(JobEvent(job.ended, f"job_{job.state}"))
    return sorted(events, key=lambda event: event.time)


def last_change(attempt: AttemptRecord) -> float:
    resumed = attempt.suspensions[-1][1] if attempt.suspensions else None
    return attempt.ended or attempt.suspended_at or resumed or attempt.started or attempt.launched


def attempt_events(attempt: AttemptRecord) -> Iterator[JobEvent]:
    yield JobEvent(attempt.launched, "launched", attempt)
    if attempt.started is not None:
        yield JobEvent(attempt.started, "started", attempt)
    for since, until in attempt.suspensions:
        yield JobEvent(since, "suspended", attempt)
        if until != attempt.ended:
            yield JobEvent(until, "resumed", attempt)
    if attempt.suspended_at is not None:
        yield JobEvent(attempt.suspended_at, "suspended", attempt)
    if attempt.ended is not None:
        yield JobEvent(attempt.ended, str(attempt.outcome), attempt)
