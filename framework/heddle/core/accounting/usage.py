"""A job's resource-seconds. They follow from its attempts' records, so only the final sum is stored."""

from collections import defaultdict

from heddle.core.model.jobs import Ask, Job
from heddle.core.values.records import AttemptRecord
from heddle.core.values.resources import UNIT


def count(ask: Ask, attempt: AttemptRecord, ended: float) -> None:
    ask.ran_for += ended - attempt.launched
    ask.suspended_for += attempt.suspended_for


def resource_seconds(job: Job, now: float) -> dict[str, float]:
    """CPU-seconds, MiB-seconds and so on. A suspended task is charged for all but its CPU."""
    total: dict[str, float] = defaultdict(float)
    for ask in job.asks:
        ran, suspended = ask.ran_for, ask.suspended_for
        for attempt in ask.attempts:
            ran += now - attempt.launched
            suspended += attempt.suspended_until(now)
        for name, amount in ask.spec.resources.items() if ran else ():
            total[name] += (ran - suspended if name == "cpus" else ran) * amount / UNIT
    return dict(total)
