"""A store as 0.1.0 left it, opened by this release on each kind of database."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import MetaData, delete, insert, select, update

from heddle.store import migrations
from heddle.store.database import Database
from heddle.store.schema import attempts, submissions
from heddle.store.store import Store
from tests.store.test_golden import as_far_as, read_everything

GOLDEN = Path(__file__).with_name("golden") / "0.1.0.sql"
KNOWN = json.loads(GOLDEN.with_suffix(".json").read_text())


def golden_store(url, folder, specs=None):
    """Copies the golden rows into the first schema. `specs` replaces the groups of some jobs, by their ids."""
    database, tables, config = Database(url, folder), MetaData(), migrations._config()
    with closing(sqlite3.connect(":memory:")) as golden, database.writing() as connection:
        golden.executescript(GOLDEN.read_text(encoding="utf-8"))
        golden.row_factory = sqlite3.Row
        config.attributes["connection"] = connection
        command.upgrade(config, "0001")
        tables.reflect(connection)
        for table in tables.sorted_tables:
            connection.execute(delete(table))
            for row in map(dict, golden.execute(f"SELECT * FROM {table.name}")):
                if table.name == "submissions" and row["job_id"] in (specs or {}):
                    row["spec"] = json.dumps(json.loads(row["spec"]) | {"groups": specs[row["job_id"]]})
                connection.execute(insert(table).values(row))
    return database


def test_every_step_is_a_known_format():
    newest_first = ScriptDirectory.from_config(migrations._config()).walk_revisions()
    assert tuple(step.revision for step in newest_first) == migrations.FORMATS[::-1]


def test_a_current_store_opens_without_alembic(tmp_path):
    Store(Database(None, tmp_path)).close()
    program = (
        "import sys, pathlib; sys.modules['alembic'] = None; from heddle.store.store import Database, Store; "
        "Store(Database(None, pathlib.Path())).close()"
    )
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=False).returncode == 0


def group(*commands, init=(), **more):
    def steps(texts):
        return [{"name": f"s{place}", "command": text} for place, text in enumerate(texts)]

    return {"name": "g", "resources": {"cpus": 1000}, "processes": steps(commands), "init": steps(init), **more}


def test_the_golden_store_opens_whole(store_url, tmp_path):
    with closing(Store(golden_store(store_url, tmp_path))) as store:
        assert as_far_as(KNOWN["contents"], read_everything(store, KNOWN["secret"])) == KNOWN["contents"]


def test_stored_jobs_keep_stopping_on_a_failure_and_ended_ones_count_their_preemptions(store_url, tmp_path):
    database = golden_store(store_url, tmp_path)
    with database.writing() as connection:
        connection.execute(update(attempts).where(attempts.c.job_id == "j-full").values(outcome="preempted"))
    with closing(Store(database)) as store:
        assert [store.jobs.get(each.id).spec.stop_on_failure for each in store.jobs.page().items] == [True] * 3
        assert [each.preemptions for each in store.jobs.summary("j-full").groups] == [1, 0]


def test_a_stored_command_of_several_lines_keeps_its_meaning(store_url, tmp_path):
    lines, bash = "false\necho é 100%\n", "#!/bin/bash\necho $0"
    groups = [group("one line\n", ["printf", "a\nb"], env={"A": "a\nb"}), group(lines, bash, init=[lines])]
    database = golden_store(store_url, tmp_path, {"j-1": groups, "j-full": [group(lines)]})
    digests = select(submissions.c.digest).order_by(submissions.c.job_id)
    with database.reading() as connection:
        before = connection.scalars(digests).all()
    with closing(Store(database)) as store, database.reading() as connection:
        untouched, scripts = store.jobs.get("j-1").spec.groups
        assert [step.command for step in untouched.processes] == ["one line\n", ("printf", "a\nb")]
        assert untouched.env == {"A": "a\nb"}
        as_before = [("/bin/sh", "-c", "--", text) for text in (lines, lines, bash)]
        assert [step.command for step in (*scripts.init, *scripts.processes)] == as_before
        full = store.jobs.get("j-full").spec
        assert (full.groups[0].processes[0].command, full.lifetime) == (as_before[0], float("inf"))
        assert connection.scalars(digests).all() == before
