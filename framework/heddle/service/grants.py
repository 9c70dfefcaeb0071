"""Grants, by which an executor proves which attempt it acts for.

A grant is the attempt's id with a scheduler's signature, and is good until the store says that the attempt has ended.
Each scheduler signs with a key of its own and stores the public half, so any other can check it after a failover.
"""

import hashlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from heddle.core.values.records import AttemptRecord
from heddle.service.errors import CannotStart
from heddle.store.files import replacing
from heddle.store.store import Store
from heddle.store.values import JobSummary

KEY_FILE = "grant.key"


@dataclass(frozen=True, slots=True)
class Holder:
    attempt: AttemptRecord
    job: JobSummary


class Grants:
    def __init__(self, store: Store, state_dir: Path) -> None:
        self._store = store
        self._key = _own_key(state_dir / KEY_FILE)
        public_key = self._key.public_key().public_bytes_raw()
        self._key_id = hashlib.sha256(public_key).hexdigest()[:16]
        store.grant_keys.add(self._key_id, public_key)
        self._signed_id = lru_cache(maxsize=4096)(self._check_signature)

    def issue(self, attempt_id: str) -> str:
        return f"{self._key_id}.{self._key.sign(attempt_id.encode()).hex()}.{attempt_id}"

    def holder(self, grant: str) -> Holder | None:
        """Returns the grant's attempt and its job, or None if the grant is not ours or the attempt has ended."""
        try:
            attempt = self._store.jobs.attempt(self._signed_id(grant))
        except (ValueError, InvalidSignature):
            return None
        job = self._store.jobs.summary(attempt.job_id) if attempt and attempt.ended is None else None
        return Holder(attempt, job) if attempt and job else None

    def _check_signature(self, grant: str) -> str:
        """Returns the attempt's id. Raises ValueError or InvalidSignature."""
        key_id, signature, attempt_id = grant.split(".", 2)
        if (public_key := self._store.grant_keys.get(key_id)) is None:
            raise InvalidSignature
        Ed25519PublicKey.from_public_bytes(public_key).verify(bytes.fromhex(signature), attempt_id.encode())
        return attempt_id


def _own_key(file: Path) -> Ed25519PrivateKey:
    if not file.exists():
        with replacing(file) as draft:
            draft.write_bytes(Ed25519PrivateKey.generate().private_bytes_raw())
    try:
        return Ed25519PrivateKey.from_private_bytes(file.read_bytes())
    except ValueError:
        raise CannotStart(f"{file} is damaged. Delete it, and the next start makes a new one.") from None
