"""What the readers share: bounded reading, numbers, and errors that name the line."""

import csv
import gzip
import io
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from heddle.core.values.job_spec import Step
from heddle.core.values.resources import UNIT
from heddle.sim.cluster import Node
from heddle.sim.workload import Arrival, stretched
from heddle.spec.foreign import refuse_foreign
from heddle.spec.problems import InvalidFile, Problem

MAX_BYTES = 256 * 2**20  # after decompression
MAX_JOBS = 1_000_000
MAX_TASKS = 5_000_000
MAX_NODES = 100_000
MAX_SECONDS = 100 * 365 * 86400

THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")  # twelve or twelve thousand, depending on the country

SLOT = {"cpus": UNIT, "mem": 1024 * UNIT}  # what a MapReduce task takes
NO_COMMAND = (Step("main", "true"),)


class Impossible(InvalidFile):
    """A row that is well formed, but whose numbers can't be true, such as a negative run time."""


@dataclass(slots=True)
class Trace:
    """A file being read, and what has been found in it."""

    path: Path
    limit: int | None = None  # read only so many jobs
    arrivals: list[Arrival] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    remarks: Counter[str] = field(default_factory=Counter)  # how many jobs each one applies to
    line: int | None = None
    _tasks: int = 0
    _impossible: Problem | None = None  # the first such row

    @property
    def full(self) -> bool:
        return len(self.arrivals) == self.limit

    def text(self, errors: str = "strict") -> str:
        try:
            with gzip.open(self.path) if self.path.suffix.lower() == ".gz" else self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except (OSError, EOFError, ValueError, zlib.error) as error:
            raise self.fault(f"can't be read: {getattr(error, 'strerror', None) or error}") from None
        if len(content) > MAX_BYTES:
            raise self.fault(f"is larger than {MAX_BYTES >> 20} MiB", "Cut it down.")
        try:
            text = content.decode("utf-8-sig", errors)
        except UnicodeDecodeError:
            text = "\0"
        if "\0" in text:
            raise self.fault("is not UTF-8 text", "Save it as UTF-8. The name of a gzipped file must end in .gz.")
        refuse_foreign(text, str(self.path))
        return text

    def rows(self) -> Iterator[list[str]]:
        """The cells of each row of a table. Its first line shows whether tabs, commas or semicolons part them."""
        text = self.text()
        delimiter = max("\t,;", key=text.lstrip().partition("\n")[0].count)
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True)
        try:
            for row in reader:
                self.line = reader.line_num
                if self.full:
                    return
                if any(cells := [cell.strip() for cell in row]):
                    if cells[0].lower() in ("total", "totals", "sum"):
                        raise self.fault("is a row of totals, which would count everything twice", "Remove it.")
                    yield cells
        except csv.Error as error:
            self.line = reader.line_num
            raise self.fault(f"is not a row of a table: {error}") from None

    @contextmanager
    def job_row(self) -> Iterator[None]:
        """Leaves out a job whose row is impossible, with a note. Real logs have a few among thousands."""
        try:
            yield
        except Impossible as error:
            first = self._impossible = self._impossible or error.problems[0]
            self.remarks[f"are left out as impossible. The first is on line {first.line}: {first.cause}"] += 1

    def number(self, text: str, what: str, least: float = 0, most: float = MAX_SECONDS) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= most:
            fault = self.fault(f"{what} is {text[:40]!r}, not a plain number from {least:,.0f} to {most:,.0f}")
            raise fault if math.isnan(value) else Impossible(*fault.problems)
        return value

    def whole(self, text: str, what: str, least: int = 0, most: int = 10**9) -> int:
        value = self.number(text, what, least, most)
        if value != int(value) or THOUSANDS.fullmatch(text):
            raise self.fault(f"{what} is {text[:40]!r}, not a whole number", "Write it with digits only.")
        return int(value)

    def make_room(self, tasks: int) -> None:
        """Call before building a job's tasks, so that a trace which is too big is refused before it fills memory."""
        if tasks > MAX_TASKS:
            raise Impossible(*self.fault(f"one job has more than {MAX_TASKS:,} tasks").problems)
        self._tasks += tasks
        if self._tasks > MAX_TASKS or len(self.arrivals) >= MAX_JOBS:
            raise self.fault(
                f"the trace has more than {MAX_JOBS:,} jobs or {MAX_TASKS:,} tasks", "Read fewer jobs, with `limit`."
            )

    def add_node(self, node: Node) -> None:
        if len(self.nodes) == MAX_NODES:
            raise self.fault(f"lists more than {MAX_NODES:,} nodes")
        self.nodes.append(node)

    def finished(self) -> "Trace":
        """Returns the trace with its times counted from its first job, as many logs count them from 1970."""
        self.line = None
        if not self.arrivals and self._impossible:
            raise InvalidFile(self._impossible)
        if first := min((arrival.at for arrival in self.arrivals), default=0):
            self.arrivals = stretched(self.arrivals, 1, start=-first)
        if not self.arrivals and not self.nodes:
            raise self.fault("holds nothing to simulate", "Check the path and the trace's `format`.")
        return self

    def notes(self) -> list[str]:
        return [f"{self.path.name}: {count:,} of its jobs {remark}" for remark, count in sorted(self.remarks.items())]

    def fault(self, cause: str, fix: str | None = None) -> InvalidFile:
        return InvalidFile(Problem(str(self.path), self.line, "", cause, fix))
