"""How the cluster and its queues changed over a run. Amounts here are in CPUs and MiB, not thousandths."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import TypeAlias

from heddle.core.values.commands import Decision, Usage
from heddle.core.values.policy import QueueState
from heddle.core.values.records import JobRecord
from heddle.core.values.resources import UNIT, Amounts
from heddle.sim.cluster import Cluster
from heddle.sim.series import Steps

ByResource: TypeAlias = defaultdict[str, Steps]


class History:
    """Watches a cluster's decisions. A look at all queues is dear, so it takes one only when shares may have moved."""

    def __init__(self, cluster: Cluster, event_times: Iterable[float]) -> None:
        self.capacity: ByResource = defaultdict(Steps)
        self.guaranteed: dict[str, ByResource] = {}  # by queue, summed over the labels
        self.leaves: set[str] = set()
        self.queue_of: dict[str, str] = {}  # by attempt: where its job was when it ended
        self._cluster = cluster
        self._event_times = {0.0, *event_times}
        self._configured: set[str] = set()
        self._dynamic: set[str] = set()
        cluster.observers.append(self._observe)

    def _observe(self, now: float, decision: Decision) -> None:
        jobs = self._cluster.jobs
        for attempt in decision.attempts.values():
            if attempt.ended is not None:
                self.queue_of[attempt.id] = jobs[attempt.job_id].queue
        if now in self._event_times or any(map(self._may_add_or_remove_a_queue, decision.jobs.values())):
            self._event_times.discard(now)
            self._look(now)

    def _may_add_or_remove_a_queue(self, job: JobRecord) -> bool:
        return job.queue not in self._configured and (job.queue not in self._dynamic or job.ended is not None)

    def _look(self, now: float) -> None:
        _record(self.capacity, now, [listing.total for listing in self._cluster.allocator.listings()])
        views = self._cluster.scheduler.view_queues()
        self._configured = {view.path for view in views if not view.dynamic and view.state != QueueState.DRAINING}
        self._dynamic = {view.path for view in views} - self._configured
        self.leaves.update(view.path for view in views if view.leaf)
        shares: dict[str, list[Amounts]] = {path: [] for path in self.guaranteed}
        for view in views:
            shares.setdefault(view.path, []).append(view.guaranteed)
        for path, parts in shares.items():
            _record(self.guaranteed.setdefault(path, defaultdict(Steps)), now, parts)


def _record(steps: ByResource, now: float, parts: Iterable[Amounts]) -> None:
    total = dict.fromkeys(steps, 0)
    for amounts in parts:
        for name, amount in amounts.items():
            total[name] = total.get(name, 0) + amount
    total.pop("ports", None)
    for name, amount in total.items():
        steps[name].set(now, amount / UNIT)


@lru_cache(maxsize=4096)
def lineage(path: str) -> tuple[str, ...]:
    """A queue and its ancestors."""
    parent, dot, _ = path.rpartition(".")
    return (path, *lineage(parent)) if dot else (path,)


def usage_by_queue(stretches: Iterable[Usage]) -> defaultdict[str, ByResource]:
    changes: defaultdict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    for stretch in stretches:
        for name, amount in stretch.resources.items():
            change = changes[stretch.queue, name]
            change[stretch.start] += amount
            change[stretch.end] -= amount
    with_ancestors: defaultdict[tuple[str, str], Counter[float]] = defaultdict(Counter)
    for (leaf, name), change in changes.items():
        for path in lineage(leaf):
            with_ancestors[path, name].update(change)
    used: defaultdict[str, ByResource] = defaultdict(lambda: defaultdict(Steps))
    for (path, name), change in with_ancestors.items():
        used[path][name] = Steps.from_changes(change, UNIT)
    return used


def jobs_not_started(jobs: Iterable[JobRecord]) -> Steps:
    changes: Counter[float] = Counter()
    for job in jobs:
        changes[job.submitted] += 1
        if (left := job.ended if job.started is None else job.started) is not None:
            changes[left] -= 1
    return Steps.from_changes(changes)
