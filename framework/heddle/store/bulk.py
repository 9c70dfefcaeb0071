"""Writes many rows with one statement.

`executemany` would do, but SQLite's driver lets go of the interpreter's lock for every row, and a busy API thread
then keeps it for milliseconds each time. A thousand rows would hold up the loop for seconds.
"""

import sqlite3
from collections.abc import Sequence
from functools import cache
from itertools import chain

from sqlalchemy import Connection, Table

# Rows a statement. Few sizes, so that each is prepared once.
SIZES = (256, 64, 16, 4, 1)


def write(connection: Connection, table: Table, rows: Sequence[tuple[object, ...]], update: str = "") -> None:
    """Each row has all columns in the table's order. One whose key is taken sets only those named in `update`."""
    mark = "?" if connection.dialect.paramstyle == "qmark" else "%s"
    done = 0
    for size in _sizes(connection, table):
        while len(rows) - done >= size:
            values = tuple(chain.from_iterable(rows[done : done + size]))
            connection.exec_driver_sql(_statement(table, size, mark, update), values)
            done += size


def _sizes(connection: Connection, table: Table) -> Sequence[int]:
    """The sizes that the database takes. By default, SQLite before 3.32 allows only 999 values in a statement."""
    driver = connection.connection.driver_connection
    if not isinstance(driver, sqlite3.Connection):
        return SIZES
    most_rows = driver.getlimit(sqlite3.SQLITE_LIMIT_VARIABLE_NUMBER) // len(table.c)
    return [size for size in SIZES if size <= most_rows]


@cache
def _statement(table: Table, size: int, mark: str, update: str) -> str:
    row = f"({', '.join([mark] * len(table.c))})"
    statement = f"INSERT INTO {table.name} ({', '.join(table.c.keys())}) VALUES {', '.join([row] * size)}"
    if not update:
        return statement
    key = ", ".join(table.primary_key.columns.keys())
    changes = ", ".join(f"{column} = excluded.{column}" for column in update.split())
    return f"{statement} ON CONFLICT ({key}) DO UPDATE SET {changes}"
