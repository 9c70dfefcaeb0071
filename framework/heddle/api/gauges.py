"""The metrics that say how things stand, read from the service's views without holding up its loop."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from heddle.api.cluster import VERSION
from heddle.core.values import waits
from heddle.core.values.reasons import Code
from heddle.core.values.records import JobState
from heddle.core.values.resources import UNIT
from heddle.core.values.views import JobView, NodeView, QueueView
from heddle.service.errors import Overloaded, Unavailable
from heddle.service.service import Service
from heddle.spec.reasons import DEAD_ENDS
from heddle.store.errors import StoreError
from heddle.store.job_filter import Matching

JOBS_PER_TRIP = 500
REST_FACTOR = 10  # a survey is reused for this many times as long as it took, however often we are scraped
PATIENCE = 5.0  # a scrape waits no longer for the survey to make progress, so that a stuck loop still shows its health
WAITING_CODES = tuple(Code)[: tuple(Code).index(Code.TASK_FAILED)]
NODE_STATES = ("active", "draining", "set_aside", "lost")
IN_MIB = ("mem", "disk")
# Metric, field of the view, meaning.
QUEUE_AMOUNTS = (
    ("guaranteed", "guaranteed", "What the queue is guaranteed"),
    ("max", "max", "The most that the queue may use"),
    ("used", "running", "What its running tasks take"),
    ("pending", "pending", "What its waiting tasks ask for"),
    ("reserved", "reserved", "What is held for its reservations and gangs"),
    ("preempting", "preempting", "The part of its use that is being preempted"),
)
CLUSTER_AMOUNTS = (
    ("capacity", "total", "What our role could use of all nodes"),
    ("used", "used", "What our tasks take"),
    ("held", "held", "Offers in hand"),
)
UNITS = "in CPUs, bytes of mem and disk, or a count"


@dataclass(frozen=True, slots=True)
class Survey:
    queues: Sequence[QueueView]
    nodes: Sequence[NodeView]
    jobs: Sequence[JobView]
    schedules: Mapping[str, int]  # how many are in each state


class Gauges(Collector):
    """Call `refresh`, then `collect`, from one thread at a time."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._surveyor = ThreadPoolExecutor(1, "metrics")
        self._under_way: Future[Survey | None] | None = None
        self._survey: Survey | None = None
        self._good_until = 0.0
        self._trips = 0

    @property
    def leaves(self) -> set[str]:
        return {queue.path for queue in self._survey.queues if queue.leaf} if self._survey else set()

    def refresh(self) -> None:
        if self._under_way is None or (self._under_way.done() and time.monotonic() >= self._good_until):
            self._under_way = self._surveyor.submit(self._take_survey)
        while True:
            trips = self._trips
            if wait([self._under_way], PATIENCE).done:
                self._survey = self._under_way.result()
            elif self._trips == trips:  # it is stuck
                self._survey = None
            elif self._survey is None:  # it is only slow, but there is no last survey to give meanwhile
                continue
            return

    def collect(self) -> Iterator[Metric]:
        yield from self._health()
        if self._survey:
            yield from _queues(self._survey.queues, self._service.now())
            yield from _nodes(self._survey.nodes)
            yield from _jobs(self._survey.jobs)
            yield _labelled("schedules", "Schedules, by state.", "state", self._survey.schedules)

    def _take_survey(self) -> Survey | None:
        start = time.monotonic()
        try:
            queues, nodes = self._service.view_queues(), self._service.view_nodes()
            self._trips += 1
            return Survey(queues, nodes, list(self._unfinished_jobs()), self._service.store.schedules.counts())
        except (Unavailable, Overloaded, StoreError):
            return None
        finally:
            end = time.monotonic()
            self._good_until = end + min(REST_FACTOR * (end - start), 60)

    def _unfinished_jobs(self) -> Iterator[JobView]:
        cursor = None
        while True:
            page = self._service.store.jobs.page(Matching((JobState.PENDING, JobState.RUNNING)), cursor, JOBS_PER_TRIP)
            yield from self._service.view_jobs([job.id for job in page.items]).values()
            self._trips += 1
            if not (cursor := page.next):
                return

    def _health(self) -> Iterator[Metric]:
        status = self._service.status()
        yield _labelled("build_info", "The version that runs.", "version", {VERSION: 1})
        yield _gauge("master_connected", "1 while subscribed to a Mesos master.", status.connected)
        yield _gauge("leader", "1 while this scheduler leads.", status.role == "leading")
        yield _gauge("store_healthy", "0 while the store can't be written.", status.role != "store_down")
        yield _gauge("launches_paused", "1 while launches fail for a cause outside their jobs.", status.launches_paused)
        yield _gauge("request_backlog", "Requests that wait for the scheduler's loop.", status.backlog)
        yield CounterMetricFamily("heddle_core_restarts", "Times that the core was rebuilt.", status.restarts)


def _queues(queues: Sequence[QueueView], now: float) -> Iterator[Metric]:
    resources = sorted({"cpus", "mem"}.union(*(queue.max for queue in queues if queue.path == "root")))
    for name, field, meaning in QUEUE_AMOUNTS:
        family = _family(f"queue_{name}", f"{meaning}, {UNITS}.", "queue", "partition", "resource")
        for queue in queues:
            amounts = getattr(queue, field)
            for resource in resources:
                family.add_metric([queue.path, queue.label, resource], _in_base_units(resource, amounts))
        yield family
    share = _family("queue_share_ratio", "Its dominant use over its guarantee.", "queue", "partition")
    starved = _family("queue_starved_seconds", "How long it has waited below its guarantee.", "queue", "partition")
    jobs = _family("queue_jobs", "Its unfinished jobs.", "queue", "partition", "state")
    oldest = _family("queue_oldest_wait_seconds", "The longest wait of a job with no task.", "queue", "partition")
    for queue in queues:
        share.add_metric([queue.path, queue.label], queue.share)
        starved.add_metric([queue.path, queue.label], max(0, now - (queue.starved_since or now)))
        oldest.add_metric([queue.path, queue.label], max(0, now - (queue.waiting_since or now)))
        jobs.add_metric([queue.path, queue.label, "running"], queue.running_jobs)
        jobs.add_metric([queue.path, queue.label, "pending"], queue.pending_jobs - queue.waiting_jobs)
        jobs.add_metric([queue.path, queue.label, "waiting"], queue.waiting_jobs)
    yield from (share, starved, jobs, oldest)


def _nodes(nodes: Sequence[NodeView]) -> Iterator[Metric]:
    states = Counter(node.state for node in nodes)
    yield _labelled("nodes", "Agents, by state.", "state", {state: states[state] for state in NODE_STATES})
    drained = Counter(node.state for node in nodes if node.drain)
    by_state = {state: drained[state] for state in ("draining", "lost")}
    yield _labelled("drained_nodes", "Agents that an admin has drained, by state.", "state", by_state)
    yield _gauge("reserved_nodes", "Nodes whose offers are held for a job.", sum(bool(node.held_for) for node in nodes))
    present = [node for node in nodes if node.state != "lost"]
    resources = sorted({"cpus", "mem"}.union(*(node.total for node in present)))
    for name, field, meaning in CLUSTER_AMOUNTS:
        sums = {each: sum(_in_base_units(each, getattr(node, field)) for node in present) for each in resources}
        yield _labelled(f"cluster_{name}", f"{meaning}, {UNITS}.", "resource", sums)


def _jobs(jobs: Sequence[JobView]) -> Iterator[Metric]:
    waiting = Counter(job.reasons[0].code for job in jobs if job.reasons)
    by_code = {code.value: waiting[code] for code in WAITING_CODES}
    yield _labelled("waiting_jobs", "Jobs with tasks that wait, by their most telling reason.", "reason", by_code)
    codes = [{reason.code for reason in job.reasons} for job in jobs]
    never = sum(not each.isdisjoint(DEAD_ENDS) for each in codes)
    yield _gauge("never_fitting_jobs", "Jobs with tasks that no node or limit has room for.", never)
    failing = sum(Code.TASK_FAILED in each or Code.TASK_LOST in each for each in codes)
    yield _gauge("failing_jobs", "Unfinished jobs that have more failed tasks than they allow.", failing)
    suspended = sum(reason.tasks for job in jobs for reason in job.reasons if isinstance(reason, waits.Suspended))
    yield _gauge("suspended_tasks", "Tasks that are stopped to lend their CPUs.", suspended)
    yield _gauge("placeholders", "Places held for members of gangs.", sum(job.placeholders for job in jobs))


def _in_base_units(resource: str, amounts: Mapping[str, int]) -> float:
    return amounts.get(resource, 0) * (2**20 if resource in IN_MIB else 1) / UNIT


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"heddle_{name}", meaning, value)


def _family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"heddle_{name}", meaning, labels=labels)


def _labelled(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    family = _family(name, meaning, label)
    for key, value in values.items():
        family.add_metric([key], value)
    return family
