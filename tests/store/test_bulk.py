import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import Engine, event, func, select

from heddle.core.values.records import JobState
from heddle.store import schema
from heddle.store.database import Database
from heddle.store.store import Store
from heddle.store.writer import Writer
from tests.store.samples import attempt, commit, job

JOBS = 1109  # more than 999, and enough for a statement of each size


@pytest.fixture(params=[999, 32766], ids=["before 3.32", "since 3.32"])
def store(request, tmp_path):
    """SQLite with its default limit on the values in a statement, which Debian's build raises."""

    def limit(connection, _):
        connection.setlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER, request.param)

    event.listen(Engine, "connect", limit)
    with closing(Store(Database(None, tmp_path))) as opened:
        yield opened
    event.remove(Engine, "connect", limit)


def test_a_large_cycle_is_stored_and_pruned_within_sqlites_limit(store):
    def counts():
        with store.database.reading() as connection:
            tables = schema.jobs, schema.submissions, schema.attempts
            return [connection.scalar(select(func.count()).select_from(table)) for table in tables]

    writer = Writer(store.database, store.epoch())
    jobs = [job(f"j-{number}", ended=5.0, state=JobState.KILLED) for number in range(JOBS)]
    commit(writer, jobs, attempts=[attempt(each.id) for each in jobs])
    assert counts() == [JOBS] * 3
    while writer.prune(before=20.0):
        pass
    assert counts() == [0] * 3
