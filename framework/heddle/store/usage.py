"""Who used how much, and when. Rows are exact stretches of time until they are folded into hours."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import Connection, case, delete, false, func, select, true

from heddle.core.values.commands import Usage
from heddle.core.values.resources import UNIT
from heddle.store import bulk
from heddle.store.codec import encode, storable
from heddle.store.database import Database
from heddle.store.schema import usage
from heddle.store.values import UsageTotal

HOUR = 3600.0


class Accounts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def totals(self, start: float, end: float, running: Iterable[Usage] = (), as_of: float = 1e18) -> list[UsageTotal]:
        """Between two times, by queue and user.

        `running` are the stretches that were open at `as_of`. Any that has been stored since is not counted again.
        """
        overlap = case((usage.c.until < end, usage.c.until), else_=end) - case(
            (usage.c.since > start, usage.c.since), else_=start
        )
        shape = (usage.c.queue, usage.c.owner, usage.c.resources)
        query = select(*shape, func.sum(overlap * usage.c.tasks)).group_by(*shape)
        query = query.where(usage.c.folded.in_([false(), true()]))  # lets the index serve
        query = query.where(usage.c.until > start, usage.c.until <= as_of, usage.c.since < end)
        with self._database.reading() as connection:
            found = [tuple(row) for row in connection.execute(query)]
        for (since, until, *open_shape), tasks in _count(running).items():
            found.append((*open_shape, tasks * (min(until, end) - max(since, start))))
        totals: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
        for queue, user, resources, seconds in found:
            if seconds > 0:
                for name, amount in json.loads(resources).items():
                    totals[queue, user][name] += seconds * amount / UNIT
        return [UsageTotal(*who, dict(sorted(seconds.items()))) for who, seconds in sorted(totals.items())]


def record(connection: Connection, stretches: Iterable[Usage]) -> None:
    bulk.write(connection, usage, [(False, *stretch, float(tasks)) for stretch, tasks in _count(stretches).items()])


def fold(connection: Connection, before: float, limit: int) -> bool:
    """Replaces about `limit` old stretches with averages over whole hours. True if there may be more."""
    exact = usage.c.folded == false()
    last_hour = before // HOUR * HOUR
    due = select(usage.c.until).where(exact, usage.c.until <= last_hour).order_by(usage.c.until)
    cut = connection.scalar(due.offset(limit).limit(1))
    chosen = exact & (usage.c.until <= (last_hour if cut is None else cut))
    folded: dict[tuple[float, float, str, str, str], float] = defaultdict(float)
    for row in connection.execute(select(usage).where(chosen)).all():
        for since, until, part in _hours(row.since, row.until):
            folded[since, until, row.queue, row.owner, row.resources] += row.tasks * part
    if folded:
        connection.execute(delete(usage).where(chosen))
        bulk.write(connection, usage, [(True, *stretch, tasks) for stretch, tasks in folded.items()])
    return cut is not None


def _hours(since: float, until: float) -> Iterator[tuple[float, float, float]]:
    """The whole hours that a stretch touches, with the part of them that it fills."""
    if until - since >= HOUR:  # too few of these to be worth blurring
        yield since, until, 1.0
        return
    hour = since // HOUR * HOUR
    while hour < until:
        yield hour, hour + HOUR, (min(until, hour + HOUR) - max(since, hour)) / HOUR
        hour += HOUR


def _count(stretches: Iterable[Usage]) -> dict[tuple[float, float, str, str, str], int]:
    """Tasks that started together often end together, and then share a row."""
    alike = Counter((s.start, s.end, s.queue, s.user, tuple(s.resources.items())) for s in stretches if s.end > s.start)
    return {
        (float(since), float(until), storable(queue), storable(user), encode(dict(resources))): tasks
        for (since, until, queue, user, resources), tasks in alike.items()
    }
