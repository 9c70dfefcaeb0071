"""Adds this release's store to golden/: `python -m tests.store.make_golden`."""

import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from heddle.core.values.commands import Usage
from heddle.core.values.job_spec import User
from heddle.core.values.records import JobState, Outcome
from heddle.store.database import Database
from heddle.store.store import Store
from heddle.store.values import Action, AuditLine, IssuedToken, TokenInfo
from heddle.store.writer import Writer
from tests.store.samples import ONE_CPU, attempt, commit, ended, full_attempt, full_job, job
from tests.store.test_golden import STORED_ENUMS, read_everything

TOKEN = IssuedToken("an example", TokenInfo("t-1", User("u1", ("g1",), admin=True), 1.0))


def fill(store):
    writer = Writer(store.database, store.epoch())
    commit(
        writer,
        [job("j-1"), job("j-2", submitted=2.0, count=2, state=JobState.RUNNING, started=2.0), full_job()],
        attempts=[attempt("j-2"), attempt("j-2", 1, **ended(Outcome.FINISHED)), full_attempt()],
        usage=[Usage("j-2", "u1", "root.default", ONE_CPU, start, start + 900) for start in (0, 7200)],
        audit=[AuditLine(4.0, "u1", Action.MOVE, "j-2", "from root.a to root.default")],
        new_tokens=[TOKEN],
    )


def main():
    dump = Path(__file__).with_name("golden") / f"{version('heddle')}.sql"
    with TemporaryDirectory() as folder, closing(Store(Database(None, Path(folder)))) as store:
        fill(store)
        known = {
            "secret": TOKEN.secret,
            "enums": {name: list(kind) for name, kind in STORED_ENUMS.items()},
            "contents": read_everything(store, TOKEN.secret),
        }
        with closing(sqlite3.connect(store.database.file)) as raw, dump.open("x", encoding="utf-8") as file:
            file.writelines(f"{line}\n" for line in raw.iterdump())
    dump.with_suffix(".json").write_text(json.dumps(known, indent=1) + "\n")


if __name__ == "__main__":
    main()
