from dataclasses import replace

import pytest

from heddle.service.errors import NoKey
from heddle.service.secret_keys import Keys
from heddle.settings import Config
from heddle.store.values import StoredSecret

OLD, NEW = "o" * 44, "n" * 44


def stored(keys, value="pw"):
    return StoredSecret("user u1", "db", 0.0, "u1", *keys.encrypt("user u1", "db", value))


@pytest.fixture
def keys(tmp_path):
    (file := tmp_path / "key").write_text(OLD)
    return Keys(Config(secrets_key_file=file))


def test_the_default_key_is_made_at_first_use_and_is_private(tmp_path):
    keys = Keys(Config(state_dir=tmp_path))
    assert not keys.file.exists()
    assert Keys(Config(state_dir=tmp_path)).decrypt(stored(keys)) == "pw"
    assert keys.file.stat().st_mode & 0o777 == 0o600


def test_a_shared_store_needs_a_shared_key(tmp_path):
    with pytest.raises(NoKey, match=r"secrets\.key_file"):
        stored(Keys(Config(state_dir=tmp_path, store="postgresql://db/heddle")))
    assert list(tmp_path.iterdir()) == []


def test_a_value_copied_to_another_row_does_not_decrypt(keys):
    for other in ({"owner": "user u2"}, {"name": "other"}):
        with pytest.raises(NoKey):
            keys.decrypt(replace(stored(keys), **other))


def test_the_first_key_encrypts_and_any_decrypts(keys):
    before = stored(keys, "before")
    keys.file.write_text(f"{NEW}\n{OLD}\n")
    after = stored(keys, "after")
    assert keys.decrypt(before) == "before"
    keys.file.write_text(NEW)
    assert keys.decrypt(after) == "after"
    with pytest.raises(NoKey, match="set the secret again"):
        keys.decrypt(before)


@pytest.mark.parametrize("text", [f"{OLD}\n", f"\ufeff{OLD}\r\n", f"\n {OLD} \n\n"])
def test_a_key_is_the_same_however_it_was_saved(keys, text):
    secret = stored(keys)
    keys.file.write_text(text)
    assert keys.decrypt(secret) == "pw"


@pytest.mark.parametrize("content", [b"", b"password", OLD.encode("utf-16"), OLD.encode("utf-16-le")])
def test_a_file_with_no_good_key_is_refused(keys, content):
    keys.file.write_bytes(content)
    with pytest.raises(NoKey, match="at least 32 characters"):
        stored(keys)
