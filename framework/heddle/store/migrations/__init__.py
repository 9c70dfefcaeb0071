"""Brings a store up to this release's schema. To add a step, see docs/state.md.

Alembic is slow to import, so only a store that needs a step imports it.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import Connection, Text, column, inspect, select, table, update

from heddle.store.errors import NewerStore
from heddle.store.schema import scheduler

if TYPE_CHECKING:
    from alembic.config import Config

FORMATS = ("0001", "0002")  # the revision of each step in `versions`, oldest first
VERSION = table("alembic_version", column("version_num", Text))
FORMAT = select(VERSION).scalar_subquery()


def format_of(connection: Connection) -> str | None:
    """None for an empty database."""
    return connection.scalar(select(VERSION)) if inspect(connection).has_table(VERSION.name) else None


def is_current(found: str | None) -> bool:
    """Raises NewerStore for a format that this release doesn't know."""
    latest = FORMATS[-1]
    if found is not None and found not in FORMATS:
        raise NewerStore(
            f"A newer Heddle has written this store: its format is {found}, and this release reads up to {latest}. "
            "Nothing was changed. Run the newer release, or restore a backup from before the upgrade."
        )
    return found == latest


def upgrade(connection: Connection) -> None:
    from alembic import command

    if is_current(found := format_of(connection)):  # another scheduler was quicker
        return
    if found is not None:
        # An earlier release may still lead. Wait for its transaction, and let it begin no other.
        connection.execute(select(scheduler.c.id).with_for_update())
        connection.execute(update(scheduler).values(epoch=scheduler.c.epoch + 1))
    config = _config()
    config.attributes["connection"] = connection
    command.upgrade(config, "head")


def _config() -> "Config":
    from alembic.config import Config

    config = Config()
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config
