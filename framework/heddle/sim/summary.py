"""The figures of a run, from its jobs, attempts and curves."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from heddle.core.values.records import JobState, Level, Outcome
from heddle.sim.history import lineage
from heddle.sim.results import REJECTED, AttemptRow, Curves, JobRow, QueueSummary
from heddle.sim.series import Steps, Waits

SLOWDOWN_BOUND = 10.0  # seconds: a shorter job counts as this long, or it would swamp the mean
DIGITS = 6


def count_jobs(jobs: Iterable[JobRow]) -> dict[str, int]:
    found = Counter(job.state for job in jobs)
    return {str(state): found[state] for state in (*JobState, REJECTED)}


def count_attempts(attempts: Iterable[AttemptRow]) -> dict[str, int]:
    found = Counter(attempt.outcome for attempt in attempts)
    return {"running": found[None]} | {str(outcome): found[outcome] for outcome in Outcome}


def job_waits(jobs: Iterable[JobRow]) -> Waits:
    return Waits.of(job.start - job.submitted for job in jobs if job.start is not None)


def slowdown(wait: float, run_time: float) -> float:
    return max(1.0, (wait + run_time) / max(run_time, SLOWDOWN_BOUND))


def bounded_slowdown(jobs: Iterable[JobRow]) -> float | None:
    """The mean over the jobs that ran and ended."""
    slowdowns = [
        slowdown(job.start - job.submitted, job.end - job.start)
        for job in jobs
        if job.start is not None and job.end is not None
    ]
    return round(math.fsum(slowdowns) / len(slowdowns), DIGITS) if slowdowns else None


def locality_rates(attempts: Iterable[AttemptRow]) -> dict[str, float | None]:
    found = Counter(attempt.locality for attempt in attempts if attempt.locality)
    return {str(level): round(found[level] / found.total(), DIGITS) if found else None for level in Level}


def utilisation(curves: Curves, end: float) -> dict[str, float]:
    used = _means(curves.used["root"], curves.capacity, end)
    capacity = _means(curves.capacity, curves.capacity, end)
    return {name: round(used[name] / total, DIGITS) for name, total in capacity.items() if total}


def summarise_queues(
    curves: Curves, leaves: Collection[str], attempts: Sequence[AttemptRow], end: float
) -> list[QueueSummary]:
    waits: defaultdict[str, list[float]] = defaultdict(list)
    preempted: Counter[str] = Counter()
    for attempt in attempts:
        for path in lineage(attempt.queue):
            waits[path].append(attempt.waited)
            preempted[path] += attempt.outcome is Outcome.PREEMPTED

    capacity = _means(curves.capacity, curves.capacity, end)
    summaries = []
    for path in sorted(curves.guaranteed, key=lambda path: path.split(".")):
        used = _means(curves.used[path], capacity, end)
        shares = {name: used[name] / total for name, total in capacity.items() if total}
        summaries.append(
            QueueSummary(
                queue=path,
                leaf=path in leaves,
                guaranteed=_means(curves.guaranteed[path], capacity, end),
                used=used,
                peak={name: curves.used[path][name].peak() for name in capacity},
                dominant_resource=max(shares, key=lambda name: round(shares[name], 4), default=None),
                waits=Waits.of(waits[path]),
                preempted=preempted[path],
            )
        )
    return summaries


def _means(steps: Mapping[str, Steps], resources: Iterable[str], end: float) -> dict[str, float]:
    return {name: round(steps[name].mean(0, end), DIGITS) for name in sorted(resources)}
