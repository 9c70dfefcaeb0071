"""Who did what. Lines are never pruned."""

from collections.abc import Sequence

from sqlalchemy import Connection, insert, select

from heddle.store.codec import decode, encode
from heddle.store.database import Database
from heddle.store.schema import audit
from heddle.store.values import AuditLine, Page


class Audit:
    def __init__(self, database: Database) -> None:
        self._database = database

    def lines(self, limit: int = 100) -> list[AuditLine]:
        """Newest first."""
        return list(self.page(limit=limit).items)

    def page(self, before: str | None = None, limit: int = 100) -> Page[AuditLine]:
        """Newest first. Raises ValueError if `before` is not the `next` of a page."""
        query = select(audit.c.id, audit.c.line).order_by(audit.c.id.desc()).limit(limit + 1)
        if before is not None:
            if not 0 < int(before) < 2**63:
                raise ValueError("not a cursor of the audit trail")
            query = query.where(audit.c.id < int(before))
        with self._database.reading() as connection:
            rows = connection.execute(query).all()
        lines = [decode(AuditLine, row.line) for row in rows[:limit]]
        return Page(lines, str(rows[limit - 1].id) if len(rows) > limit else None)


def record(connection: Connection, lines: Sequence[AuditLine]) -> None:
    if lines:
        connection.execute(insert(audit), [{"job_id": line.job_id, "line": encode(line)} for line in lines])
