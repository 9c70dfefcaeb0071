"""Connections to SQLite or PostgreSQL, each set up for durability, and with faults turned into StoreError."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select
from sqlalchemy.exc import ArgumentError, DBAPIError, SQLAlchemyError

from heddle.store import migrations
from heddle.store.errors import StoreError
from heddle.store.watchdog import Watchdog

PATIENCE = 5  # seconds to wait for a lock, a connection or an answer
ABANDONED = 30  # seconds of silence after which PostgreSQL ends a transaction of ours, and frees its locks
WAL_LIMIT = 16 << 20  # bytes that SQLite's log is cut back to, once the reads that made it grow are over
OLDEST_SQLITE = (3, 24)  # the first with INSERT ... ON CONFLICT
MIGRATION_LOCK = 0x486564646C65  # any number that is ours alone


class Database:
    def __init__(self, url: str | None, state_dir: Path) -> None:
        location = _locate(url, state_dir)
        self.file = Path(location.database or "") if location.get_backend_name() == "sqlite" else None
        self.name = str(self.file or location.set(query={}).render_as_string(hide_password=True))
        self.session = f"heddle-{secrets.token_hex(6)}"  # PostgreSQL knows our writing connections by this name
        self.watchdog = Watchdog(PATIENCE)
        self._write_turn = threading.Lock()
        if self.file:
            self._writers = _sqlite(location, "BEGIN IMMEDIATE")
            self._readers = _sqlite(location, "BEGIN")
        else:
            self._writers = _postgresql(location, self.session, "READ COMMITTED")
            self._readers = _postgresql(location, "heddle-reader", "REPEATABLE READ")
            event.listen(self._writers, "connect", _end_when_abandoned)
            self.watchdog.guard(self._writers)
            self.watchdog.guard(self._readers)

    @property
    def silence(self) -> str | None:
        return f"The store at {self.name} does not answer." if self.watchdog.silent else None

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """One snapshot, which neither waits for a writer nor delays one."""
        if silence := self.silence:
            raise StoreError(silence)
        with self._faults("read"), self._readers.connect() as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """One transaction, on disk by the end of the block."""
        with self._faults("written"), self._in_turn(), self._writers.begin() as connection:
            yield connection

    def migrate(self) -> None:
        with self._faults("opened"):
            if self.file:
                self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                if not self.file.exists():
                    self.file.touch(0o600)  # SQLite gives its other files the mode of this one
            with self._readers.connect() as connection:
                current = migrations.is_current(migrations.format_of(connection))
            if self.file:
                with self._readers.connect() as connection:
                    connection.connection.cursor().execute("PRAGMA journal_mode = WAL")
            if not current:
                with self._writers.begin() as connection:
                    if not self.file:
                        connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                    migrations.upgrade(connection)

    def close(self) -> None:
        self._readers.dispose()
        self._writers.dispose()

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        """Queues this process's writers to SQLite, whose own lock is polled, so that one could starve another."""
        taken = self.file is not None and self._write_turn.acquire(timeout=PATIENCE)
        try:
            yield
        finally:
            if taken:
                self._write_turn.release()

    @contextmanager
    def _faults(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (SQLAlchemyError, sqlite3.Error, OSError) as error:
            # SQLAlchemy's own text, and the driver's after its first line, quote the rows.
            cause = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
            raise StoreError(f"The store at {self.name} can't be {verb}: {cause}") from None


def _locate(url: str | None, state_dir: Path) -> URL:
    if url is None:
        return URL.create("sqlite", database=str(state_dir / "heddle.db"))
    # Else the rest of the password would pass for the host, which messages name.
    if url.startswith("postgresql") and url.count("@") > 1:
        raise StoreError("`store` has more than one `@`. Write it as %40, except for the one before the host.")
    try:
        return make_url(url)
    except (ArgumentError, ValueError):
        raise StoreError("`store` is not a URL such as postgresql://USER:PASSWORD@HOST:PORT/DATABASE.") from None


def _sqlite(url: URL, begin: str) -> Engine:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StoreError(
            f"This Python has SQLite {sqlite3.sqlite_version}, and Heddle needs {'.'.join(map(str, OLDEST_SQLITE))} "
            "or later. Use a Python with a newer SQLite, or set `store` to a PostgreSQL database."
        )
    # Left to itself, the driver would begin no transaction for a read or a schema change.
    engine = create_engine(url, connect_args={"timeout": PATIENCE, "isolation_level": None}, max_overflow=-1)
    settings = f"PRAGMA synchronous = FULL; PRAGMA journal_size_limit = {WAL_LIMIT}"
    event.listen(engine, "connect", lambda connection, _: connection.executescript(settings))
    event.listen(engine, "begin", lambda connection: connection.exec_driver_sql(begin))
    return engine


def _postgresql(url: URL, name: str, isolation: str) -> Engine:
    settings = {
        "application_name": name,
        "client_encoding": "utf8",
        "connect_timeout": PATIENCE,
        "tcp_user_timeout": 2 * PATIENCE * 1000,
        "keepalives_idle": PATIENCE,
    }
    try:
        return create_engine(
            url.set(drivername="postgresql+psycopg"),
            connect_args=settings,
            isolation_level=isolation,
            pool_pre_ping=True,
            pool_timeout=PATIENCE,
        )
    except ImportError:
        raise StoreError("A PostgreSQL store needs its driver: install Heddle with the extra `postgresql`") from None


def _end_when_abandoned(connection: Any, _: object) -> None:
    """If the network loses a connection in mid-transaction, the server would hold its locks for hours."""
    connection.execute(f"SET idle_in_transaction_session_timeout = '{ABANDONED}s'")
    connection.commit()
