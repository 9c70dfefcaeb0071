import hashlib
import os

import pytest

from heddle_executor import listing
from heddle_executor.listing import BadFile, add_hashes, collect, path_flaw


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root[1]/lib/empty").mkdir(parents=True)
    for name in ("root[1]/a.py", "root[1]/.hidden.py", "root[1]/b[1].txt", "root[1]/lib/.c.py", "outside"):
        (tmp_path / name).write_text(name)
    return tmp_path / "root[1]"


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("*.py", ["a.py"]),
        ("b[1].txt", ["b[1].txt"]),
        ("lib", ["lib", "lib/.c.py", "lib/empty"]),
        ("**/empty", ["lib/empty"]),
        (".", [".hidden.py", "a.py", "b[1].txt", "lib", "lib/.c.py", "lib/empty"]),
    ],
)
def test_what_a_pattern_matches(root, pattern, paths):
    assert [entry["path"] for entry in collect(str(root), [pattern, pattern])] == paths


def test_a_link_within_the_root_is_listed_as_its_target_with_no_setuid_bit(root):
    (root / "a.py").chmod(0o4751)
    (root / "link").symlink_to("a.py")
    add_hashes(str(root), entries := collect(str(root), ["link"]))
    sha256 = hashlib.sha256(b"root[1]/a.py").hexdigest()
    assert entries == [{"path": "link", "folder": False, "mode": 0o751, "size": 12, "sha256": sha256}]


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda path: path.symlink_to("../../outside"), "is a link that leads outside"),
        (lambda path: path.symlink_to("../.."), "is a link that leads outside"),
        (lambda path: path.symlink_to("."), "is a link to a folder that holds it"),
        (lambda path: path.symlink_to("gone"), "can't be read"),
        (os.mkfifo, "is neither a file nor a folder"),
        (lambda path: path.with_name("\udcff").touch(), "is not UTF-8"),
    ],
)
def test_what_cannot_be_listed_is_named(root, make, complaint):
    make(root / "lib/odd")
    with pytest.raises(BadFile, match=f"lib/.* {complaint}"):
        collect(str(root), ["lib"])


def test_too_many_entries_are_refused(root, monkeypatch):
    monkeypatch.setattr(listing, "MOST_ENTRIES", 3)
    assert len(collect(str(root), ["lib"])) == 3
    with pytest.raises(BadFile, match="the limit of 3 files"):
        collect(str(root), ["lib", "a.py"])


@pytest.mark.parametrize("path", ["", "/a", "../a", "a/../b", "a//b", "a/", "./a", "a\0", "x" * 256, "a/" * 600 + "b"])
def test_paths_that_no_listing_may_hold(path):
    assert path_flaw(path)
