import sqlite3
import stat
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect, select, text

from heddle.core.values.job_spec import User
from heddle.store import migrations, schema, tokens
from heddle.store.database import WAL_LIMIT, Database
from heddle.store.errors import Misdirected, NewerStore, StoreError
from heddle.store.store import Store, backup
from heddle.store.writer import Writer
from tests.processes import free_port
from tests.store.samples import attempt, commit, job

ADMIN = User("u1", admin=True)
sqlite_only = pytest.mark.parametrize("store_url", [None])


def test_the_migrations_build_the_schema(store):
    with store.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []


def test_a_migration_that_fails_leaves_nothing(store_url, tmp_path, monkeypatch):
    def fail_at_the_end(connection, upgrade=migrations.upgrade):
        upgrade(connection)
        raise OSError("power cut")

    monkeypatch.setattr(migrations, "upgrade", fail_at_the_end)
    with closing(Database(store_url, tmp_path)) as database:
        with pytest.raises(StoreError, match="power cut"):
            Store(database)
        with database.reading() as connection:
            assert inspect(connection).get_table_names() == []


def test_a_newer_store_is_refused_untouched(store, store_url, tmp_path):
    with store.database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    store.close()
    before = {file.name: file.read_bytes() for file in tmp_path.glob("state/*")}
    with pytest.raises(NewerStore, match="its format is 9999"):
        Store(Database(store_url, tmp_path / "state"))
    assert {file.name: file.read_bytes() for file in tmp_path.glob("state/*")} == before


@sqlite_only
def test_sqlite_is_durable_and_private(store, writer, tmp_path):
    commit(writer, [job()])
    with store.database.writing() as connection:
        assert [connection.scalar(text(f"PRAGMA {name}")) for name in ("journal_mode", "synchronous")] == ["wal", 2]
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in tmp_path.rglob("*")}
    assert modes == {"state": 0o700, "heddle.db": 0o600, "heddle.db-wal": 0o600, "heddle.db-shm": 0o600}


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    (tmp_path / "heddle.db").write_text("notes " * 100)
    with pytest.raises(StoreError, match=r"heddle\.db can't be opened: file is not a database"):
        Store(Database(None, tmp_path))
    assert (tmp_path / "heddle.db").read_text() == "notes " * 100


def test_a_sqlite_that_is_too_old_is_named_before_anything_is_written(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.22.0")
    with pytest.raises(StoreError, match=r"has SQLite 3\.22\.0, and Heddle needs 3\.24 or later"):
        Store(Database(None, tmp_path))
    assert list(tmp_path.iterdir()) == []


def test_an_absent_server_is_named_without_the_password(tmp_path):
    with pytest.raises(StoreError, match="can't be opened") as fault:
        Store(Database(f"postgresql://u:hush@127.0.0.1:{free_port()}/d?sslpassword=hush", tmp_path))
    assert "hush" not in str(fault.value)


@pytest.mark.parametrize("password", ["p@hush", "p@hush/x", "p@hush?x", "p@x:hush"])
def test_no_part_of_a_password_is_taken_for_the_host(tmp_path, password):
    with pytest.raises(StoreError, match="%40") as fault:
        Database(f"postgresql://u:{password}@127.0.0.1/d", tmp_path)
    assert "hush" not in str(fault.value)


@sqlite_only
def test_the_write_ahead_log_shrinks_again_after_a_long_read(store, writer):
    log = store.database.file.with_name("heddle.db-wal")
    with store.database.reading() as connection:
        connection.execute(select(schema.jobs)).all()
        commit(writer, attempts=[attempt(message="x" * 2 * WAL_LIMIT)])
    assert log.stat().st_size > 2 * WAL_LIMIT
    for number in range(2):
        commit(writer, [job(f"j-{number}")])
    assert log.stat().st_size <= WAL_LIMIT


def test_tokens_are_hashed_listed_and_revoked(store, writer):
    token = tokens.mint(User("u2", ("g1",)), 5.0)
    commit(writer, new_tokens=[token])
    assert store.tokens.authenticate(token.secret) == User("u2", ("g1",))
    assert store.tokens.authenticate(token.secret + "\udc80") is None
    assert store.tokens.list() == [token.info]
    with store.database.reading() as connection:
        assert token.secret not in str(connection.execute(select(schema.tokens)).all())
    commit(writer, revoked_tokens=[token.info.id])
    assert store.tokens.authenticate(token.secret) is None


def test_the_first_token_is_issued_once_even_after_a_failed_try(store, writer, tmp_path):
    file = tmp_path / "admin.token"
    with pytest.raises(StoreError):
        store.issue_first_token(tokens.mint(ADMIN, 1.0), tmp_path / "absent" / "admin.token")
    first = tokens.mint(ADMIN, 2.0)
    assert store.issue_first_token(first, file)
    assert (file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (f"{first.secret}\n", 0o600)
    commit(writer, revoked_tokens=[first.info.id])
    assert not store.issue_first_token(tokens.mint(ADMIN, 3.0), file)
    assert store.tokens.list() == []


def test_resetting_the_admin_token_revokes_only_the_lost_one(store, writer, tmp_path):
    lost, other, new = (tokens.mint(ADMIN, float(at)) for at in range(3))
    store.issue_first_token(lost, tmp_path / "admin.token")
    commit(writer, new_tokens=[other])
    store.reset_admin_token(new, tmp_path / "admin.token", by="u1")
    assert store.tokens.list() == [other.info, new.info]
    assert [line.action for line in store.audit.lines()] == ["admin_token_reset"]


@sqlite_only
def test_a_backup_holds_what_is_committed_and_opens_as_a_store(store, writer, tmp_path):
    commit(writer, [job()])
    copy = tmp_path / "heddle.db"
    with store.database.writing() as connection:
        connection.execute(schema.jobs.delete())
        backup(store.database, copy)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["heddle.db", "state"]
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    with closing(sqlite3.connect(copy)) as raw:
        assert raw.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    with closing(Store(Database(None, tmp_path))) as restored:
        assert restored.jobs.get("j-1").spec == job().spec
        assert Writer(restored.database, 0).marks().framework_id == "f-1"


@sqlite_only
def test_a_backup_that_cannot_be_made_says_why(store, tmp_path):
    for database, destination, cause in [
        (store.database, store.database.file, "exists already"),
        (store.database, tmp_path / "absent" / "copy", "There is no folder"),
        (Database(None, tmp_path / "absent"), tmp_path / "copy", "There is no store"),
        (Database("postgresql:///unused", tmp_path), tmp_path / "copy", "pg_dump"),
    ]:
        with pytest.raises(Misdirected, match=cause):
            backup(database, destination)
    assert [path.name for path in tmp_path.iterdir()] == ["state"]
