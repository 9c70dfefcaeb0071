"""Secrets as they are stored: each value encrypted, under a key that the store never sees."""

from collections.abc import Collection, Mapping
from dataclasses import asdict

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from heddle.store.codec import storable
from heddle.store.database import Database
from heddle.store.schema import secrets
from heddle.store.values import SecretInfo, StoredSecret


class StoredSecrets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, owners: Collection[str], names: Collection[str]) -> dict[tuple[str, str], StoredSecret]:
        """Returns the secrets that have one of the owners and one of the names, by owner and name."""
        query = select(secrets).where(_among(owners), secrets.c.name.in_([storable(each) for each in names]))
        with self._database.reading() as connection:
            rows = connection.execute(query).mappings().all()
        return {(row["owner"], row["name"]): StoredSecret(**row) for row in rows}

    def listed(self, owners: Collection[str] | None = None) -> list[SecretInfo]:
        query = select(secrets.c.owner, secrets.c.name, secrets.c.changed, secrets.c.changed_by)
        with self._database.reading() as connection:
            rows = connection.execute(query if owners is None else query.where(_among(owners))).all()
        return sorted((SecretInfo(*row) for row in rows), key=lambda each: (each.owner, each.name))

    def key_ids(self) -> set[str]:
        with self._database.reading() as connection:
            return set(connection.scalars(select(secrets.c.key_id).distinct()))


def write(connection: Connection, changes: Mapping[tuple[str, str], StoredSecret | None]) -> None:
    """Replaces each secret, named by its owner and name. None removes it."""
    for (owner, name), secret in changes.items():
        connection.execute(delete(secrets).where(_among([owner]), secrets.c.name == name))
        if secret:
            connection.execute(insert(secrets).values(asdict(secret)))


def _among(owners: Collection[str]) -> ColumnElement[bool]:
    return secrets.c.owner.in_([storable(each) for each in owners])
