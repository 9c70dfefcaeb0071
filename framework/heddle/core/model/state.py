"""Everything that the scheduler knows. Each part has one owner, named beside it, and others only read it."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import TypeAlias

from heddle.core.model.accounts import LeafUser, QueuePartition
from heddle.core.model.breaker import Breaker
from heddle.core.model.budget import Sweep
from heddle.core.model.changes import Changes
from heddle.core.model.classes import TaskClasses
from heddle.core.model.holds import Holds
from heddle.core.model.jobs import Ask, Attempt, Job
from heddle.core.model.journal import Journal
from heddle.core.model.nodes import Cluster, Node
from heddle.core.model.offers import OfferTracker
from heddle.core.model.queues import Tree
from heddle.core.model.timers import Timer, Timers
from heddle.core.model.vacancies import Vacancies
from heddle.core.values.policy import Policy
from heddle.core.values.records import Level
from heddle.core.values.resources import Dimensions

# The asks that listen for the offers of one host or rack. Each has its class's bit or, if it is strict, all bits.
Listeners: TypeAlias = dict[Ask, int]


@dataclass(slots=True, eq=False, repr=False)
class LocalityClocks:
    """The locality delays that are under way."""

    running: dict[Ask, int] = field(default_factory=dict)  # with the CPU that each will want
    cpus: int = 0
    deferred: dict[Ask, float] = field(default_factory=dict)  # with when each was passed over
    parked: int = 0
    by_host: dict[str, Listeners] = field(default_factory=lambda: defaultdict(dict))
    by_rack: dict[str, Listeners] = field(default_factory=lambda: defaultdict(dict))

    def listeners_at(self, level: Level) -> dict[str, Listeners]:
        return self.by_host if level is Level.NODE else self.by_rack


@dataclass(slots=True, eq=False, repr=False)
class RunTimes:
    """By the name of each user: the run times of their latest jobs, and their accounts in `shortest` leaves."""

    latest: dict[str, tuple[float, ...]] = field(default_factory=dict)
    readers: dict[str, dict[LeafUser, None]] = field(default_factory=dict)


@dataclass(slots=True, eq=False, repr=False)
class PreemptionRounds:
    sweep: Sweep
    next_at: float = 0.0
    early_at: float = 0.0  # the same for a round that goes before allocation
    timer: Timer | None = None


@dataclass(slots=True, eq=False, repr=False)
class State:
    """A dict whose values are None is a set that keeps its order, so that the same events give the same commands."""

    policy: Policy  # admin.management
    dimensions: Dimensions  # cluster.agents
    tree: Tree  # lifecycle
    allocation: Sweep  # allocate.round
    guarding: Sweep  # allocate.first_jobs: apart, so that busy rounds can't keep a first job from its guard
    packing: Sweep  # plan.gang_search
    preemption: PreemptionRounds  # preempt.round
    now: float = 0.0
    packing_rests_until: float = 0.0  # plan.gang_search: the pauses of all searches, end to end
    cluster: Cluster = field(default_factory=Cluster)  # cluster.agents
    classes: TaskClasses = field(default_factory=TaskClasses)  # lifecycle.membership
    jobs: dict[str, Job] = field(default_factory=dict)  # lifecycle
    dependents: dict[str, dict[Job, None]] = field(default_factory=dict)  # lifecycle.dependencies: by awaited id
    attempts: dict[str, Attempt] = field(default_factory=dict)  # accounting.launching: by `task_id`
    series: dict[Ask, dict[Attempt, None]] = field(default_factory=dict)  # accounting.series: those that may go on
    launches: int = 0  # accounting.launching
    by_span: list[tuple[float, int, Ask]] = field(default_factory=list)  # accounting.demand: asks with a time limit
    run_times: RunTimes = field(default_factory=RunTimes)  # accounting.run_times
    clocks: LocalityClocks = field(default_factory=LocalityClocks)  # accounting.locality
    starved: dict[QueuePartition, None] = field(default_factory=dict)  # accounting.starvation: past their delay
    holds: Holds = field(default_factory=Holds)  # plan.holds
    suspensions: dict[Node, None] = field(default_factory=dict)  # plan.suspension
    awaiting_nodes: set[Job] = field(default_factory=set)  # lifecycle.feasibility: jobs that only an offer can help

    # These have methods, which any module may call.
    changes: Changes = field(default_factory=Changes)
    journal: Journal = field(default_factory=Journal)
    timers: Timers = field(default_factory=Timers)
    offers: OfferTracker = field(default_factory=OfferTracker)
    vacancies: Vacancies = field(default_factory=Vacancies)
    breaker: Breaker = field(default_factory=Breaker)

    _ordinal: int = 0

    def next_ordinal(self) -> int:
        self._ordinal += 1
        return self._ordinal
