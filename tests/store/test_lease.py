from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from sqlalchemy import text

from heddle.store import migrations, schema
from heddle.store.database import Database
from heddle.store.errors import Deposed, NewerStore, StoreError
from heddle.store.lease import Lease, Standing
from heddle.store.store import Store
from heddle.store.writer import FENCE, Writer
from tests.store.samples import commit, job


@pytest.fixture
def databases(postgres, tmp_path):
    """Of four schedulers that share one store."""
    url = postgres.new_database()
    with ExitStack() as stack:
        yield [stack.enter_context(closing(Store(Database(url, tmp_path)))).database for _ in range(4)]


def test_one_of_several_wins_and_keeps_its_epoch(databases):
    leases = [Lease(database, f"url-{n}", 60) for n, database in enumerate(databases)]
    with ThreadPoolExecutor() as pool:
        epochs = [standing.epoch for standing in pool.map(Lease.claim, leases)]
    assert (epochs.count(1), epochs.count(None)) == (1, 3)
    winner = epochs.index(1)
    assert leases[winner].claim().epoch == 1
    assert leases[winner - 1].claim() == Standing(None, f"url-{winner}")
    leases[winner - 2].release()
    assert leases[winner - 1].claim().epoch is None
    leases[winner].release()
    assert leases[winner - 1].claim().epoch == 2


@pytest.mark.parametrize("jump", [-40 * 86400, 40 * 86400])
def test_a_lease_lasts_its_length_whatever_the_databases_date(databases, jump, monkeypatch):
    Lease(databases[0], "", 60).claim()
    with databases[0].writing() as connection:
        connection.execute(schema.scheduler.update().values(lease_ends=schema.scheduler.c.lease_ends + jump))
    standby, epochs = Lease(databases[1], "", 60), []
    for now in (1000, 1059, 1060):
        monkeypatch.setattr("heddle.store.lease.time", SimpleNamespace(monotonic=lambda now=now: now))
        epochs.append(standby.claim().epoch)
    assert epochs == [None, None, 2]


def test_a_deposed_leader_cannot_write(databases):
    old = Writer(databases[0], Lease(databases[0], "", 0).claim().epoch)
    commit(old, [job("j-1")])
    new = Writer(databases[1], Lease(databases[1], "", 0).claim().epoch)
    with pytest.raises(Deposed):
        commit(old, [job("j-2")])
    with pytest.raises(Deposed):
        old.prune(1.0)
    commit(new, [job("j-2")])


def test_a_leader_frozen_inside_a_transaction_neither_blocks_the_takeover_nor_commits(databases):
    lease = Lease(databases[0], "", 0)
    lease.claim()
    frozen = ExitStack()
    connection = frozen.enter_context(databases[0].writing())
    connection.execute(FENCE)
    connection.execute(schema.marks.update().values(last_job=99))
    assert lease.claim().epoch == 1  # its own long commit doesn't hold up a renewal
    new = Writer(databases[1], Lease(databases[1], "", 0).claim().epoch)
    assert new.marks().last_job == 0
    with pytest.raises(StoreError):
        frozen.close()


def test_a_transaction_that_the_network_has_cut_off_does_not_block_its_own_leader(databases, monkeypatch):
    monkeypatch.setattr("heddle.store.database.ABANDONED", 2)
    databases[0].close()  # so that it connects anew
    with ThreadPoolExecutor() as pool, ExitStack() as cut_off:
        cut_off.enter_context(databases[0].writing()).execute(schema.marks.update().values(last_job=99))
        assert pool.submit(Writer(databases[0], 0).marks).result(20).last_job == 0
        with pytest.raises(StoreError):
            cut_off.close()


def test_a_later_release_that_migrates_the_store_deposes_this_one_for_good(databases, monkeypatch):
    lease = Lease(databases[0], "", 0)
    old = Writer(databases[0], lease.claim().epoch)
    with monkeypatch.context() as later:
        step = text("UPDATE alembic_version SET version_num = '9999'")
        later.setattr(migrations, "FORMATS", (*migrations.FORMATS, "9999"))
        later.setattr("alembic.command.upgrade", lambda config, _: config.attributes["connection"].execute(step))
        databases[1].migrate()
    with pytest.raises(Deposed):
        commit(old, [job()])
    for each in (lease, Lease(databases[2], "", 60)):
        with pytest.raises(NewerStore):
            each.claim()
