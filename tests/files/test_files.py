"""The catalog on each database, with a folder store: whose content is whose, which outputs count, and retention."""

import hashlib
from dataclasses import replace

import pytest

from heddle.core.values.records import JobState, Outcome
from heddle.files.content import OverLimit
from heddle.files.files import Files
from heddle.files.sweeper import KEEP_UNUSED, sweep
from heddle.settings import Config, FileLimits
from heddle.store.catalog import Entry
from tests.store.conftest import postgres, store, store_url, writer  # noqa: F401
from tests.store.samples import attempt, commit, ended, job

LATER = 2**33 + KEEP_UNUSED


class Rig:
    def __init__(self, store, writer, folder):  # noqa: F811
        config = Config(state_dir=folder, file_limits=FileLimits(max_file=8, max_per_user=12, min_free=0))
        self.files, self.now = Files(store.catalog, lambda: config, lambda: self.now), 1000.0
        self.writer, self._root = writer, folder / "files"
        self._contents = {}

    def entries(self, **contents):
        self._contents |= contents
        return [Entry(path, 0o644, len(data), hashlib.sha256(data).hexdigest()) for path, data in contents.items()]

    def upload(self, uploads):
        for entry, _ in uploads:
            self.files.content.draft(entry.blob).finish([self._contents[entry.path]])
        return len(uploads)

    def add(self, owner, **contents):
        """Returns the set's id, and how many files had to be uploaded."""
        set_id, uploads = self.files.add_job_files(owner, self.entries(**contents))
        return set_id, self.upload(uploads)

    def leave(self, index, number, outcome, **contents):
        record = attempt(index=index, number=number, **(ended(outcome) if outcome else {}))
        self.upload(self.files.add_outputs("u1", record, self.entries(**contents)))
        commit(self.writer, attempts=[record])

    def stored(self):
        return sorted(path.read_bytes() for path in self._root.rglob("*") if path.is_file())

    def sweep(self, now):
        self.now = now
        sweep(self.files)
        sweep(self.files)


@pytest.fixture
def rig(store, writer, tmp_path):  # noqa: F811
    return Rig(store, writer, tmp_path)


def test_content_is_stored_once_for_each_user(rig):
    first, uploaded = rig.add("u1", a=b"same", b=b"same")
    assert (uploaded, rig.add("u1", b=b"same", a=b"same"), rig.add("u1", c=b"same")[1]) == (1, (first, 0), 0)
    assert rig.add("u2", a=b"same", b=b"same")[1] == 1
    assert rig.files.catalog.claim(first, "u2", 0.0) is None
    assert rig.files.catalog.totals() == {"u1": 4, "u2": 4}


def test_content_that_the_store_has_lost_is_uploaded_again(rig):
    set_id, _ = rig.add("u1", a=b"data")
    rig.files.content.remove([entry.key for entry in rig.files.catalog.claim(set_id, "u1", 0.0)])
    assert rig.add("u1", a=b"data") == (set_id, 1)


def test_limits_refuse_a_whole_set_and_space_comes_back(rig):
    rig.add("u1", a=b"12345678")
    with pytest.raises(OverLimit, match="`b` has 9 B, which is past the limit of 8 B for a file"):
        rig.add("u1", b=b"123456789")
    with pytest.raises(OverLimit, match="u1 has 8 B in the file store, and 5 B more would pass the limit of 12 B"):
        rig.add("u1", a=b"12345678", b=b"12345")
    assert rig.files.catalog.totals() == {"u1": 8}
    rig.sweep(LATER)
    assert rig.add("u1", b=b"12345")[1] == 1


def test_only_a_last_attempt_that_succeeded_has_outputs(rig):
    rig.leave(0, 1, Outcome.LOST, lost=b"1")
    rig.leave(0, 2, Outcome.FINISHED, a=b"2", b=b"2")
    rig.leave(0, 2, Outcome.FINISHED, a=b"dup")
    rig.leave(1, 1, Outcome.FAILED, failed=b"3")
    rig.leave(2, 1, None, live=b"4")
    rig.leave(3, 1, Outcome.FINISHED, outdated=b"5")
    rig.leave(3, 2, None, live=b"4")
    rig.leave(10, 1, Outcome.FINISHED, a=b"6")
    found, cursor = [], None
    while (page := rig.files.catalog.outputs("j-1", None, None, cursor, 1)).items:
        found += [(each.index, each.entry.path, each.entry.size) for each in page.items]
        if not (cursor := page.next):
            break
    assert found == [(0, "a", 1), (0, "b", 1), (10, "a", 1)]
    rig.sweep(0.0)
    assert rig.stored() == [b"2", b"4", b"5", b"6"]


def test_content_stays_while_a_job_refers_to_it_and_no_longer(rig):
    set_id, _ = rig.add("u1", code=b"code")
    rig.add("u1", code=b"code", unused=b"left")
    rig.leave(0, 1, Outcome.FINISHED, out=b"out")
    record = job(state=JobState.FAILED, ended=5.0)
    record.spec = replace(record.spec, file_set=set_id)
    commit(rig.writer, new=[record])
    rig.sweep(0.0)
    assert rig.stored() == [b"code", b"left", b"out"]
    rig.sweep(LATER)
    assert rig.stored() == [b"code", b"out"]
    assert [entry.path for entry in rig.files.catalog.job_files("j-1", None, 10).items] == ["code"]
    rig.writer.prune(6.0)
    rig.sweep(LATER)
    assert (rig.stored(), rig.files.catalog.totals()) == ([], {})


def test_content_that_is_uploaded_again_during_its_removal_stays(rig):
    rig.add("u1", a=b"data")
    rig.now = LATER
    sweep(rig.files)
    assert rig.add("u1", a=b"data")[1] == 1
    rig.sweep(0.0)
    assert rig.stored() == [b"data"]


def test_unsubmitted_files_age_by_the_schedulers_clock_whatever_the_date(rig):
    start = rig.now
    rig.add("u1", a=b"data")
    rig.sweep(start + KEEP_UNUSED - 1)
    assert rig.stored() == [b"data"]
    rig.sweep(start + KEEP_UNUSED + 1)
    assert rig.stored() == []
