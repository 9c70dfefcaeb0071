"""A job's resource-seconds. They follow from its attempts' records, so only the final sum is stored."""

from collections import defaultdict

from heddle.core.model.jobs import Job
from heddle.core.values.resources import UNIT


def resource_seconds(job: Job, now: float) -> dict[str, float]:
    """Returns CPU-seconds, MiB-seconds and so on. A suspended task is charged for all but its CPU."""
    total: dict[str, float] = defaultdict(float)
    for ask in job.asks:
        ran, suspended = ask.history.ran_for, ask.history.suspended_for
        for attempt in ask.attempts:
            ran += now - attempt.record.launched
            suspended += attempt.record.suspended_until(now)
        for name, amount in ask.spec.resources.items() if ran else ():
            total[name] += (ran - suspended if name == "cpus" else ran) * amount / UNIT
    return dict(total)
