"""The key file, and encryption with its keys: AES-256-GCM, with a value bound to its owner and name.

Each line of the file is a key. The first encrypts, and any may decrypt, so that a key can be replaced. The file is read
at each use, so a change needs no restart.
"""

import hashlib
import hmac
import os
import secrets
import threading

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from heddle.service.errors import NoKey
from heddle.settings import Config
from heddle.store.files import replacing
from heddle.store.values import StoredSecret

DEFAULT_FILE = "secrets.key"
SHORTEST_KEY = 32  # characters
NONCE = 12  # bytes
MAKE_ONE = "`openssl rand -base64 32` makes a key"


class Keys:
    def __init__(self, config: Config) -> None:
        self.file = config.secrets_key_file or config.state_dir / DEFAULT_FILE
        self._named = config.secrets_key_file is not None
        self._shared_store = config.on_postgresql
        self._creating = threading.Lock()

    def encrypt(self, owner: str, name: str, value: str) -> tuple[str, bytes]:
        """Returns the key's id and the ciphertext. The first use creates the default key file."""
        if not self._named:
            self._create()
        key_id, key = next(iter(self._read().items()))
        nonce = os.urandom(NONCE)
        return key_id, nonce + AESGCM(key).encrypt(nonce, value.encode(), _binding(owner, name))

    def decrypt(self, secret: StoredSecret) -> str:
        nonce, ciphertext = secret.ciphertext[:NONCE], secret.ciphertext[NONCE:]
        try:
            cipher = AESGCM(self._read()[secret.key_id])
            return cipher.decrypt(nonce, ciphertext, _binding(secret.owner, secret.name)).decode()
        except (KeyError, InvalidTag):
            raise NoKey(
                f"No key in the scheduler's {self.file} decrypts the secret `{secret.name}`. An operator can add the "
                "key that it was set with, or you can set the secret again."
            ) from None

    def ids(self) -> set[str]:
        try:
            return set(self._read())
        except NoKey:
            return set()

    def _create(self) -> None:
        if self._shared_store:  # a key that stayed on one machine would be lost with that machine
            raise NoKey(
                "Schedulers on PostgreSQL must share the key that encrypts secrets. An operator can put it in a file "
                f"on each of them ({MAKE_ONE}), and name that file in `secrets.key_file`."
            )
        with self._creating:
            try:
                if not self.file.exists():
                    with replacing(self.file) as draft:
                        draft.write_text(f"{secrets.token_urlsafe(32)}\n")
            except OSError as error:
                raise NoKey(f"The scheduler can't create its key file, {self.file}: {error.strerror}.") from None

    def _read(self) -> dict[str, bytes]:
        """Returns the keys by their ids, in the file's order."""
        try:
            lines = [line.strip() for line in self.file.read_text("utf-8-sig").splitlines() if line.strip()]
        except OSError as error:
            raise NoKey(
                f"The scheduler can't read the key of its secrets, {self.file}: {error.strerror}. An operator can "
                "restore that file. If it is lost, each secret must be set again."
            ) from None
        except UnicodeDecodeError:
            lines = []
        if not lines or any(len(line) < SHORTEST_KEY or not line.isprintable() for line in lines):
            raise NoKey(
                f"The scheduler's {self.file} must be UTF-8 text, with a key of at least {SHORTEST_KEY} characters on "
                f"each line ({MAKE_ONE})."
            )
        return {_derived(line, b"id").hex()[:16]: _derived(line, b"key") for line in lines}


def _derived(line: str, purpose: bytes) -> bytes:
    return hmac.digest(line.encode(), purpose, hashlib.sha256)


def _binding(owner: str, name: str) -> bytes:
    """Returns the data that is authenticated with a value, so that a copy in another row decrypts to nothing."""
    return f"{name} {owner}".encode()
