"""`heddle usage`: resource-hours by queue and user."""

import csv
import re
import sys
import time
from datetime import datetime
from typing import Annotated

import typer

from heddle.cli import phrases
from heddle.cli.errors import Invalid
from heddle.cli.options import AsJson, QueueFilter, UserFilter, seconds
from heddle.cli.output import Json, Table, note, plain, print_json, styled
from heddle.cli.settings import connect

FORMULA_STARTS = ("=", "+", "-", "@")


def point_in_time(text: str) -> float:
    try:
        if re.match(r"\d{4}-", text):
            return datetime.fromisoformat(text).timestamp()
        # 20270131 may be a date or seconds, and 09:00:00 a time of day or an age.
        if not text.isdigit() and ":" not in text:
            return max(0, time.time() - seconds(text))
    except (ValueError, OverflowError, typer.BadParameter):
        pass
    raise typer.BadParameter(
        f"`{text}` is neither a date, such as 2027-01-31 or 2027-01-31T09:00, nor an age, such as 7d."
    )


def usage(
    since: Annotated[
        float | None,
        typer.Option(parser=point_in_time, metavar="WHEN", help="A date or an age.", show_default="30 days back"),
    ] = None,
    until: Annotated[
        float | None, typer.Option(parser=point_in_time, metavar="WHEN", help="The period's end.", show_default="now")
    ] = None,
    queue: QueueFilter = None,
    user: UserFilter = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the resource-hours of each queue and user over a period."""
    if as_csv and as_json:
        raise Invalid("Give --csv or --json, not both.")
    answer = connect().get("usage", start=since, end=until, queue=queue, user=user)
    if as_json:
        return print_json(answer)
    rows = answer["items"]
    resources = list(dict.fromkeys(["cpus", "mem", *sorted(name for row in rows for name in row["hours"])]))
    if as_csv:
        return _print_csv(rows, resources)
    period = f"from {phrases.moment(answer['start'])} to {phrases.moment(answer['end'])}"
    note(styled(f"Resource-hours {period}" if rows else f"Nothing ran {period}.", "dim"))
    table = Table("QUEUE", "USER", *(f"{name.upper()} ({'GiB ' * (name in phrases.IN_MIB)}h)>" for name in resources))
    for row in rows:
        table.add(phrases.queue(row["queue"]), row["user"], *(f"{_hours(row, name):,.3f}" for name in resources))
    if len(rows) > 1:
        totals = (f"{sum(_hours(row, name) for row in rows):,.3f}" for name in resources)
        table.add(*(styled(cell, "bold") for cell in ("total", "", *totals)))
    table.show()


def _hours(row: Json, resource: str) -> float:
    hours: float = row["hours"].get(resource, 0)
    return hours / 1024 if resource in phrases.IN_MIB else hours


def _print_csv(rows: list[Json], resources: list[str]) -> None:
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(
        ["queue", "user", *(_inert(f"{name}{'_gib' * (name in phrases.IN_MIB)}_hours") for name in resources)]
    )
    for row in rows:
        writer.writerow(
            [_inert(row["queue"]), _inert(row["user"]), *(f"{_hours(row, name):.6f}" for name in resources)]
        )


def _inert(text: str) -> str:
    """A spreadsheet would take these for formulas, unless an apostrophe leads."""
    return plain(f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text)
