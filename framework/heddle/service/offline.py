"""What an operator does with the state's files instead of the API. Both work beside a running scheduler."""

import time
from contextlib import closing
from pathlib import Path

from heddle.service.accounts import first_admin, own_account
from heddle.settings import Config
from heddle.store import store, tokens
from heddle.store.database import Database
from heddle.store.errors import Misdirected

ADMIN_TOKEN = "admin.token"


def backup(config: Config, destination: Path) -> None:
    with closing(Database(config.store, config.state_dir)) as database:
        store.backup(database, destination)


def reset_admin_token(config: Config) -> Path:
    """Whoever can write the store is an admin already, so this needs no token."""
    database = Database(config.store, config.state_dir)
    if not (database.file or config.state_dir).exists():
        raise Misdirected(f"There is no state in {config.state_dir}. Pass the config file that the scheduler uses.")
    file = config.state_dir / ADMIN_TOKEN
    with closing(store.Store(database)) as opened:
        opened.reset_admin_token(tokens.mint(first_admin(config), time.time()), file, by=own_account())
    return file
