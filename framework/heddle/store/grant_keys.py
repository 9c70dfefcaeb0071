"""The public keys that check grants, one for each scheduler. No private key is here, so a backup can forge none."""

from sqlalchemy import insert, select

from heddle.store.codec import storable
from heddle.store.database import Database
from heddle.store.schema import grant_keys


class GrantKeys:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, key_id: str) -> bytes | None:
        with self._database.reading() as connection:
            key = connection.scalar(select(grant_keys.c.public_key).where(grant_keys.c.id == storable(key_id)))
        return None if key is None else bytes(key)

    def add(self, key_id: str, public_key: bytes) -> None:
        """Writes only if the key is new, so that a scheduler can restart on a store that is full."""
        if self.get(key_id) is None:
            with self._database.writing() as connection:
                connection.execute(insert(grant_keys).values(id=key_id, public_key=public_key))
