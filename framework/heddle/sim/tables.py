"""A run's figures as tables of text, which the terminal and the HTML report both show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from heddle.core.values.records import JobState
from heddle.sim.results import QueueSummary, Results, Summary
from heddle.sim.series import Waits

MOST_JOBS = 20
NOTHING = "-"
SIZED = ("mem", "disk")


@dataclass(frozen=True, slots=True)
class Table:
    title: str
    headers: Sequence[str]  # one that ends in ">" is of numbers, aligned to the right
    rows: Sequence[Sequence[str]]


def report(results: Results) -> list[Table]:
    summary = results.summary
    overview = Table("Overview", ("Figure", "Value"), list(_overview(summary).items()))
    tables = [overview, _queues(summary), *_remarks(results)]
    return [table for table in tables if table.rows]


def comparison(runs: Mapping[str, Results]) -> list[Table]:
    """Of two runs of one workload, by their names."""
    names, (base, other) = list(runs), runs.values()
    before, after = _overview(base.summary), _overview(other.summary)
    rows = [(key, before.get(key, NOTHING), after.get(key, NOTHING)) for key in before | after]
    tables = [Table("Overview", ("Figure", *names), rows), _queue_changes(base.summary, other.summary)]
    tables += [_job_changes(base, other, names), *_remarks(other, f", {names[1]}")]
    return [table for table in tables if table.rows]


def time_text(seconds: float | None) -> str:
    if seconds is None:
        return NOTHING
    if seconds < 59.5:
        return f"{round(seconds, 2):.3g}s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    parts = [(days, "d"), (hour, "h"), (minute, "m"), (second, "s")]
    first = next(position for position, (count, _) in enumerate(parts) if count)
    return "".join(f"{count}{unit}" for count, unit in parts[first : first + 2] if count)


def amount_text(resource: str, amount: float) -> str:
    unit = ""
    if resource in SIZED:
        power = (amount >= 2**10) + (amount >= 2**20)
        amount, unit = amount / 1024**power, (" MiB", " GiB", " TiB")[power]
    return (f"{amount:,.0f}" if amount >= 100 else f"{round(amount, 2):.3g}") + unit


def _percent(fraction: float | None) -> str:
    return NOTHING if fraction is None else f"{fraction:.1%}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count) or "none"


def _waits(waits: Waits) -> str:
    if not waits.count:
        return NOTHING
    return f"mean {time_text(waits.mean)}, p95 {time_text(waits.p95)}, longest {time_text(waits.longest)}"


def _overview(summary: Summary) -> dict[str, str]:
    rates = [f"{_percent(rate)} {level}" for level, rate in summary.locality.items() if rate is not None]
    return {
        "Time": time_text(summary.duration),
        "Nodes": f"{summary.nodes:,}",
        "Jobs": _counts(summary.jobs),
        "Attempts": _counts(summary.attempts),
        "Tasks' waits": _waits(summary.waits),
        "Jobs' waits": _waits(summary.job_waits),
        "Bounded slowdown": NOTHING if summary.bounded_slowdown is None else f"{summary.bounded_slowdown:,.1f}",
        "Locality": ", ".join(rates).replace("_", "-") or NOTHING,
        "Utilisation": ", ".join(f"{_percent(used)} {name}" for name, used in summary.utilisation.items()) or NOTHING,
    }


QUEUE_HEADERS = ("Guarantee>", "Mean use>", "Peak use>", "Mean wait>", "p95>", "Longest>", "Preempted>")


def _queue_cells(queue: QueueSummary | None, resource: str) -> Sequence[str]:
    if queue is None:
        return [NOTHING] * len(QUEUE_HEADERS)
    amounts = (amount_text(resource, each.get(resource, 0)) for each in (queue.guaranteed, queue.used, queue.peak))
    waits = map(time_text, (queue.waits.mean, queue.waits.p95, queue.waits.longest))
    return [*amounts, *waits, f"{queue.preempted:,}"]


def _queues(summary: Summary) -> Table:
    rows = [
        (queue.queue, resource, *_queue_cells(queue, resource))
        for queue in summary.queues
        if (resource := queue.dominant_resource)
    ]
    return Table("Queues, each in its dominant resource", ("Queue", "Of", *QUEUE_HEADERS), rows)


def _queue_changes(base: Summary, other: Summary) -> Table:
    before, after = ({queue.queue: queue for queue in summary.queues} for summary in (base, other))
    rows = []
    for path, queue in sorted((after | before).items(), key=lambda item: item[0].split(".")):
        if resource := queue.dominant_resource:
            cells = zip(_queue_cells(before.get(path), resource), _queue_cells(after.get(path), resource), strict=True)
            rows.append((path, resource, *(old if old == new else f"{old} → {new}" for old, new in cells)))
    return Table("Queues, before → after", ("Queue", "Of", *QUEUE_HEADERS), rows)


def _job_changes(base: Results, other: Results, names: Sequence[str]) -> Table:
    rows = [
        (old.name, old.state, new.state)
        for old, new in zip(base.jobs, other.jobs, strict=True)
        if old.state != new.state
    ]
    return _first_of("Jobs that end differently", ("Job", *names), rows)


def _remarks(results: Results, suffix: str = "") -> Iterator[Table]:
    jobs = [
        (job.name, job.queue or NOTHING, job.state, job.reason or "")
        for job in results.jobs
        if job.state != JobState.SUCCEEDED
    ]
    yield _first_of(f"Jobs that have not succeeded{suffix}", ("Job", "Queue", "State", "Why"), jobs)
    events = [
        (time_text(each.at), each.event, each.job or NOTHING, each.reason) for each in results.summary.refused_events
    ]
    yield _first_of(f"Events that were refused{suffix}", ("At>", "Event", "Job", "Why"), events)
    yield Table("Traces", ("Note",), [(note,) for note in results.summary.notes])


def _first_of(title: str, headers: Sequence[str], rows: Sequence[Sequence[str]]) -> Table:
    if len(rows) > MOST_JOBS:
        title += f": the first {MOST_JOBS} of {len(rows):,} (--json has them all)"
    return Table(title, headers, rows[:MOST_JOBS])
