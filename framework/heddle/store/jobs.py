"""Questions about jobs and their attempts."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, CompoundSelect, Connection, Row, Select, exists, false, func, select, tuple_

from heddle.core.values.events import Recover
from heddle.core.values.job_spec import JobSpec
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.core.values.views import GroupProgress
from heddle.store import schema, tallies
from heddle.store.codec import decode, decode_job, decode_outline, decode_spec, storable
from heddle.store.database import Database
from heddle.store.history import attempt_events, events_of
from heddle.store.job_filter import ORDER, Matching, cursor_at, place_of
from heddle.store.paging import TwoWayPage, beyond, page_at
from heddle.store.schema import attempts, audit, jobs, submissions
from heddle.store.tasks import GroupTasks
from heddle.store.values import AuditLine, JobEvent, JobSummary, Page

WITH_SPECS = select(jobs.c.record, submissions.c.spec).join(submissions, submissions.c.job_id == jobs.c.id)
SUMMARIES = select(jobs.c.record, jobs.c.name, jobs.c.tasks, jobs.c.progress)
TASK_ORDER = (attempts.c.task_group, attempts.c.task_index, attempts.c.number)
NO_SPEC = JobSpec("", ())
ALL = Matching()
LARGEST_POSITION = 2**31 - 1


class Jobs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, job_id: str) -> JobRecord | None:
        with self._database.reading() as connection:
            row = connection.execute(WITH_SPECS.where(jobs.c.id == storable(job_id))).first()
        return decode_job(row.record, decode_spec(row.spec)) if row else None

    def outline(self, job_id: str) -> JobSpec | None:
        """Returns the job's spec without its items and variables."""
        with self._database.reading() as connection:
            text = connection.scalar(select(submissions.c.spec).where(submissions.c.job_id == storable(job_id)))
        return None if text is None else decode_outline(text)

    def summary(self, job_id: str) -> JobSummary | None:
        with self._database.reading() as connection:
            row = connection.execute(SUMMARIES.where(jobs.c.id == storable(job_id))).first()
        return _summarise(row) if row else None

    def text(self, job_id: str) -> str | None:
        with self._database.reading() as connection:
            text = connection.scalar(select(submissions.c.text).where(submissions.c.job_id == storable(job_id)))
        return None if text is None else str(text, errors="surrogatepass")

    def page(self, wanted: Matching = ALL, cursor: str | None = None, limit: int = 50) -> TwoWayPage[JobSummary]:
        """Returns jobs, newest first."""
        query = SUMMARIES.where(*self._conditions(wanted)).limit(limit + 1)

        def read(at: str | None, backward: bool) -> list[JobSummary]:
            return self._summaries(beyond(query, ORDER, None if at is None else place_of(at), descending=not backward))

        return page_at(cursor, limit, read, cursor_at)

    def count(self, wanted: Matching, newer_than: JobSummary | None = None) -> int:
        query = select(func.count()).select_from(jobs).where(*self._conditions(wanted))
        if newer_than:
            query = query.where(tuple_(*ORDER) > place_of(cursor_at(newer_than)))
        with self._database.reading() as connection:
            return connection.execute(query).scalar_one()

    def _conditions(self, wanted: Matching) -> Iterator[ColumnElement[bool]]:
        return wanted.conditions(on_sqlite=self._database.file is not None)

    def _summaries(self, query: Select[*tuple[Any, ...]]) -> list[JobSummary]:
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        return [_summarise(row) for row in rows]

    def attempts(
        self,
        job_id: str,
        group: int | None = None,
        index: int | None = None,
        after: str | None = None,
        limit: int = 1000,
    ) -> Page[AttemptRecord]:
        query = select(attempts.c.record).where(attempts.c.job_id == storable(job_id))
        if group is not None:
            query = query.where(attempts.c.task_group == min(group, LARGEST_POSITION))
        if index is not None:
            query = query.where(attempts.c.task_index == min(index, LARGEST_POSITION))
        if after is not None:
            query = query.where(tuple_(*TASK_ORDER) > _attempt_cursor(after))
        with self._database.reading() as connection:
            records = connection.scalars(query.order_by(*TASK_ORDER).limit(limit + 1)).all()
        found = [decode(AttemptRecord, record) for record in records[:limit]]
        return Page(found, f"{found[-1].group}.{found[-1].index}.{found[-1].number}" if len(records) > limit else None)

    def tasks(self, job_id: str, group: int) -> GroupTasks:
        return GroupTasks(self._database, job_id, group)

    def attempt(self, attempt_id: str) -> AttemptRecord | None:
        with self._database.reading() as connection:
            record = connection.scalar(select(attempts.c.record).where(attempts.c.id == storable(attempt_id)))
        return None if record is None else decode(AttemptRecord, record)

    def events(self, job_id: str, limit: int = 1000) -> list[JobEvent]:
        """The latest `limit`, in order of time."""
        job_id = storable(job_id)
        # Each attempt has an event at `changed`, so the latest events all belong to the latest changed attempts.
        latest = select(attempts.c.record).where(attempts.c.job_id == job_id).order_by(attempts.c.changed.desc())
        with self._database.reading() as connection:
            tried = [decode(AttemptRecord, text) for text in connection.scalars(latest.limit(limit))]
            return _events(connection, job_id, tried)[-limit:]

    def history(self, job_id: str, after: str | None = None, limit: int = 1000) -> Page[JobEvent]:
        """Returns the events of `limit` attempts, in the order of tasks. The first page starts with the job's own."""
        page = self.attempts(job_id, after=after, limit=limit)
        with self._database.reading() as connection:
            own = _events(connection, storable(job_id), ()) if after is None else []
        return Page([*own, *(event for attempt in page.items for event in attempt_events(attempt))], page.next)

    def ended(self, job_id: str) -> Recover | None:
        """Returns the job with its tallies and its other attempts, if it has ended."""
        with self._database.reading() as connection:
            row = connection.execute(WITH_SPECS.where(jobs.c.id == storable(job_id), jobs.c.ended.is_not(None))).first()
        return self._with_tallies(decode_job(row.record, decode_spec(row.spec))) if row else None

    def unfinished(self, every_attempt: bool = False) -> Iterator[Recover]:
        """In the order in which they were admitted, each with its tallies and its other attempts."""
        unfinished = select(jobs.c.id).where(jobs.c.ended.is_(None))
        with_tallies = unfinished.where(
            false() if every_attempt else exists().where(schema.tallies.c.job_id == jobs.c.id)
        )
        with self._database.reading() as connection:
            tallied = set(connection.scalars(with_tallies))
            tried = _attempts_of(connection, unfinished.except_(with_tallies))
            rows = connection.execute(WITH_SPECS.where(jobs.c.ended.is_(None))).all()
        spec_of = lru_cache(decode_spec)  # a backlog is often one file, many times over
        found = [decode_job(record, spec_of(spec)) for record, spec in rows]
        for job in sorted(found, key=lambda job: (job.admitted, job.id)):
            if job.id in tallied:
                yield self._with_tallies(job)
            else:
                yield Recover(job, [decode(AttemptRecord, record) for record in tried.pop(job.id, ())])

    def _with_tallies(self, job: JobRecord) -> Recover:
        with self._database.reading() as connection:
            found = tallies.read(connection, job.id, job.spec)
            records = list(tallies.other_attempts(connection, job.id, job.spec, found))
        return Recover(job, [decode(AttemptRecord, record) for record in records], found)


def _events(connection: Connection, job_id: str, tried: Iterable[AttemptRecord]) -> list[JobEvent]:
    record = connection.scalar(select(jobs.c.record).where(jobs.c.id == job_id))
    lines = connection.scalars(select(audit.c.line).where(audit.c.job_id == job_id).order_by(audit.c.id))
    done = [decode(AuditLine, text) for text in lines]
    return [] if record is None else events_of(decode_job(record, NO_SPEC), tried, done)


def _attempts_of(connection: Connection, job_ids: CompoundSelect[Any]) -> dict[str, list[str]]:
    query = select(attempts.c.job_id, attempts.c.record).where(attempts.c.job_id.in_(job_ids))
    tried = defaultdict(list)
    for job_id, record in connection.execute(query.order_by(attempts.c.job_id, *TASK_ORDER)).all():
        tried[job_id].append(record)
    return tried


def _summarise(row: Row[*tuple[Any, ...]]) -> JobSummary:
    record, name, tasks, progress = row
    job = decode_job(record, NO_SPEC)
    return JobSummary(
        id=job.id,
        name=name,
        user=job.user.name,
        queue=job.queue,
        priority=job.priority,
        state=job.state,
        submitted=job.submitted,
        started=job.started,
        ended=job.ended,
        reason=job.reason,
        expires=job.expires,
        ending=job.ending,
        placeholders_replaced=job.placeholders_replaced,
        placeholders_timed_out=job.placeholders_timed_out,
        placeholders_lost=job.placeholders_lost,
        resource_seconds=job.resource_seconds,
        held_by=job.held_by,
        awaited=job.awaited,
        reopened=job.reopened,
        cancelled=job.cancelled,
        limits=job.limits,
        tasks=tasks,
        groups=decode(tuple[GroupProgress, ...], progress) if progress else None,
    )


def _attempt_cursor(cursor: str) -> tuple[int, ...]:
    position = tuple(map(int, cursor.split(".")))
    if len(position) != len(TASK_ORDER) or any(abs(part) > LARGEST_POSITION for part in position):
        raise ValueError("not a cursor of a list of attempts")
    return position
