"""The notices of jobs' ends. Each is written in the transaction that ends its job, so no crash comes between them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

from sqlalchemy import Connection, Executable, delete, insert, select, update

from heddle.core.values.commands import Decision
from heddle.core.values.records import FlatReason, JobRecord, JobState
from heddle.store.codec import decode, encode, storable
from heddle.store.database import Database
from heddle.store.schema import notices


class NoticeState(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    ABANDONED = "abandoned"


@dataclass(frozen=True, slots=True)
class JobEnd:
    """A job as it was when it ended. By the time of its notice, it may have been retried or pruned."""

    id: str
    name: str
    user: str
    queue: str
    state: JobState
    submitted: float
    started: float | None
    ended: float
    tasks: Mapping[str, int]
    reason: FlatReason | None
    tags: Mapping[str, str]


@dataclass(frozen=True, slots=True)
class Notice:
    number: int
    url: str
    job: JobEnd
    state: NoticeState = NoticeState.PENDING
    tries: int = 0
    cause: str | None = None  # of the failure of the last try


class Notices:
    def __init__(self, database: Database) -> None:
        self._database = database

    def pending(self, after: int, limit: int) -> list[Notice]:
        """Returns those with a number above `after`, oldest first."""
        query = select(notices).where(notices.c.state == str(NoticeState.PENDING), notices.c.number > after)
        return self._read(query.order_by(notices.c.number).limit(limit))

    def latest_of(self, job_id: str) -> Notice | None:
        query = select(notices).where(notices.c.job_id == storable(job_id)).order_by(notices.c.number.desc())
        return next(iter(self._read(query.limit(1))), None)

    def _read(self, query: Executable) -> list[Notice]:
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [
            Notice(row.number, row.url, decode(JobEnd, row.job), NoticeState(row.state), row.tries, row.cause)
            for row in rows
        ]


def add(connection: Connection, decision: Decision) -> None:
    """Writes a notice for each job that the decision ends, and that asks for one."""
    rows = [
        {"job_id": job.id, "ended": job.ended, "url": notify.url, "job": encode(_end_of(job, decision))}
        for job in map(decision.jobs.__getitem__, decision.progress)
        if (notify := job.spec.notify) and job.state in notify.on
    ]
    if rows:
        connection.execute(insert(notices).values(state=str(NoticeState.PENDING), tries=0), rows)


def record_tries(connection: Connection, tried: Iterable[Notice]) -> None:
    for each in tried:
        outcome = {"state": str(each.state), "tries": each.tries, "cause": each.cause and storable(each.cause)}
        connection.execute(update(notices).where(notices.c.number == each.number).values(outcome))


def forget(connection: Connection, before: float, most: int) -> bool:
    """Deletes some that are no longer pending, of jobs that ended before a time. Returns whether there were any."""
    due = select(notices.c.number).where(notices.c.ended < before, notices.c.state != str(NoticeState.PENDING))
    return bool(connection.execute(delete(notices).where(notices.c.number.in_(due.limit(most)))).rowcount)


def _end_of(job: JobRecord, decision: Decision) -> JobEnd:
    groups = decision.progress[job.id]
    return JobEnd(
        id=job.id,
        name=job.spec.name,
        user=job.user.name,
        queue=job.queue,
        state=job.state,
        submitted=job.submitted,
        started=job.started,
        ended=job.ended or 0.0,
        tasks={name: sum(getattr(group, name) for group in groups) for name in ("total", "succeeded", "failed")},
        reason=job.reason,
        tags=job.spec.tags,
    )
