"""Jobs, asks and attempts as the core sees them: each record, with its links to queues and nodes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from enum import Enum, auto

from heddle.core.model.accounts import Account, AskBucket, AskPlace, JobPlace, LeafUser, QueuePartition, SubtreeUsage
from heddle.core.model.backlog import Backlog, Tier
from heddle.core.model.classes import TaskClass
from heddle.core.model.holds import Hold
from heddle.core.model.journal import Journal
from heddle.core.model.nodes import Node
from heddle.core.model.packing import Packing, Problem
from heddle.core.model.queues import Queue
from heddle.core.model.timers import Timer
from heddle.core.values import endings, waits
from heddle.core.values.job_spec import GroupSpec, JobSpec
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.core.values.resources import Vector
from heddle.core.values.totals import Totals


class Gate(Enum):
    """A reason for "not yet". An ask starts nothing while any of its gates is closed."""

    SLOT = auto()  # its job has no slot under `max_running_jobs`
    LAUNCH_PAUSE = auto()
    INFEASIBLE = auto()  # only a change of nodes or config can help
    RESTART = auto()  # its gang is stopping or in backoff, before all start again
    AFTER = auto()  # earlier groups are not done
    HELD = auto()  # by a user
    DEPENDENCY = auto()  # other jobs have not ended


@dataclass(slots=True, eq=False, repr=False)
class Job:
    record: JobRecord  # read-only: `edit` returns the one to change
    journal: Journal
    id: str
    spec: JobSpec
    ordinal: int  # its age among jobs
    queue: Queue = field(init=False)
    asks: list[Ask] = field(default_factory=list)
    account: Account = field(init=False)  # if it has only one ask, that is its account
    usages: list[SubtreeUsage] = field(default_factory=list)  # where it counts as a job
    assessed: bool = False  # for tasks that can never start
    active: bool = False  # it counts towards max_running_jobs
    waiting_for_slot: tuple[SubtreeUsage, JobPlace] | None = None
    live: int = 0  # attempts
    bounded_holds: int = 0
    expiry: Timer | None = None
    # In a `shortest` leaf, until it has waited `max_wait`: its longest time limit. Otherwise 0, and it goes by age.
    estimate_cap: float = 0.0
    max_wait: Timer | None = None
    # A gang's members are tried together, so they share one history.
    gang_tries: Tries | None = None
    ended_members: list[AttemptRecord] = field(default_factory=list)  # of its present try
    restart: Timer | None = None
    gang_timeout: Timer | None = None
    packings: dict[Problem, Packing] | None = None  # `plan.gang_search` keeps those that it has needed last

    def edit(self) -> JobRecord:
        """Returns the record for changing, and has it stored with this decision."""
        self.record = self.journal.editable_job(self.record)
        return self.record

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for ask in self.asks for attempt in ask.attempts]


@dataclass(slots=True)
class Tries:
    """What has become of a task so far."""

    number: int = 0
    failed: int = 0
    lost: int = 0
    preempted: int = 0
    unlaunched: int = 0
    missed: int = 0
    excused: int = 0
    ready_at: float = 0.0


@dataclass(slots=True, eq=False, repr=False)
class TaskHistory:
    """What a group's ended attempts add up to. `lifecycle.tasks` writes it, in the same way live and at recovery."""

    ready_at: float
    totals: Totals = field(default_factory=Totals)
    failed: dict[int, endings.TaskEnded] = field(default_factory=dict)  # the tasks that have no tries left
    # Of the tasks that have ended short of success. A gang has the last attempt of every member, and no tries here.
    last: dict[int, AttemptRecord] = field(default_factory=dict)  # copies, which no decision holds
    tries: dict[int, Tries] = field(default_factory=dict)
    preemptions: int = 0
    lost_attempts: int = 0
    preempted_too_often: bool = False  # one of the tasks has reached `faults.max_preempted`
    good_hosts: set[str] = field(default_factory=set)  # where a task has succeeded
    failed_on: dict[str, Counter[int]] = field(default_factory=dict)  # by host: how often each task has failed there
    bad_hosts: frozenset[str] = frozenset()  # where a failure is the host's fault

    def suspects(self, host: str) -> bool:
        """Returns whether several tasks have failed on the host, and none has succeeded there."""
        return len(self.failed_on.get(host, ())) > 1 and host not in self.good_hosts


@dataclass(slots=True, eq=False, repr=False)
class LocalityWait:
    """An ask's delay scheduling. `accounting.locality` writes it."""

    waited: float = 0.0  # the part of its delays that is over
    passed_over_at: float | None = None
    skipped_node: Node | None = None  # the last one that had room for it, and that it did not want
    last_turn: tuple[float, int] = (0.0, 0)  # the time, and how many launches there had been
    restarts: int = 0
    parked: bool = False  # out of line until a place that it prefers is offered, or its delay is over
    timer: Timer | None = None
    listening: dict[Tier, list[str]] = field(default_factory=dict)  # the hosts or racks whose offers end its parking


@dataclass(slots=True, eq=False, repr=False)
class HoldWait:
    """An ask's wait for held resources, which outlasts any one hold and ends when a task starts."""

    first_since: float | None = None  # when it became first in its leaf
    guard: Hold | None = None  # the hold that keeps it from starving
    idle_since: float | None = None  # when its holds last made progress
    lending: bool = False
    displaced_by: set[Ask] = field(default_factory=set)  # guaranteed work that has taken resources which it held
    yielding: bool = False  # it can't start for now, so guaranteed work and other first jobs pass it at once
    out_of_reach: bool = False  # it yields because its nodes can't be had, and so ranks behind others that yield
    awaited_guarantee: QueuePartition | None = None  # the one that it must enter, to recall guaranteed work
    stalls: int = 0
    evicted_at: float = -math.inf


@dataclass(slots=True, eq=False, repr=False)
class Blacklist:
    """The nodes that an ask stays off for a while. A gang's groups share one."""

    nodes: dict[Node, Timer] = field(default_factory=dict)
    failed_launches: list[tuple[Node, float]] = field(default_factory=list)  # since its last launch that worked


@dataclass(slots=True, eq=False, repr=False)
class Ask(Account):
    """One group of a job's tasks. A gang's first group waits, holds and preempts for all of it."""

    job: Job
    group: int
    spec: GroupSpec
    ordinal: int
    backlog: Backlog
    history: TaskHistory
    task_class: TaskClass = field(init=False)
    size: Vector = 0
    step: Vector = 0  # what it must start at once: one task, or its whole gang
    span: float = math.inf  # the longest that a step can occupy its nodes

    # Its place in the ledger, which changes when the job moves.
    user: LeafUser = field(init=False)
    leaf: QueuePartition = field(init=False)
    root: QueuePartition = field(init=False)
    path: list[QueuePartition] = field(default_factory=list)  # from its leaf up to root
    accounts: list[Account] = field(default_factory=list)
    caps: list[SubtreeUsage] = field(default_factory=list)
    maximums: list[QueuePartition] = field(default_factory=list)  # those on its path that have a limit
    limited: bool = False  # by any of those, or by a user limit
    held_back_cpus: int = 0  # what its tasks leave unclaimed, so that they can be suspended

    gates: set[Gate] = field(default_factory=set)
    infeasible: waits.Wait | None = None
    followers: list[Ask] = field(default_factory=list)
    awaited: int = 0  # groups in `after` that are not done
    done: bool = False  # its tasks have all ended, and enough of them have succeeded
    attempts: dict[Attempt, None] = field(default_factory=dict)
    followers_launched: int = 0  # tasks in those attempts' open series
    most_running: int = 0  # of its attempts at once, if they can run in series
    backing_off: dict[int, Timer] = field(default_factory=dict)
    pending: bool = False  # a task is ready, and no gate is closed
    wanting: bool = False  # and no hold has been taken for that task in its turn
    bucket: AskBucket | None = None
    place: AskPlace | None = None

    holds: dict[Hold, None] = field(default_factory=dict)
    held: int = 0  # how many of those are charged
    hold_wait: HoldWait | None = None
    locality: LocalityWait = field(default_factory=LocalityWait)
    blacklist: Blacklist | None = None
    spread: Counter[tuple[str, str | None]] | None = None  # tasks by host and rack, where it limits them

    @property
    def guard(self) -> Hold | None:
        return self.hold_wait.guard if self.hold_wait else None

    @property
    def first_since(self) -> float | None:
        return self.hold_wait.first_since if self.hold_wait else None

    @property
    def awaited_guarantee(self) -> QueuePartition | None:
        return self.hold_wait.awaited_guarantee if self.hold_wait else None

    @property
    def plannable(self) -> bool:
        """Whether time limits can tell when it will start. They can't while guarantees stand in its way."""
        return not (self.yielding or self.awaited_guarantee)

    @property
    def lending(self) -> bool:
        return self.hold_wait is not None and self.hold_wait.lending

    @property
    def yielding(self) -> bool:
        return self.hold_wait is not None and self.hold_wait.yielding

    @property
    def about_to_start(self) -> bool:
        return any(hold.urgent for hold in self.holds)

    @property
    def unfinished(self) -> int:
        """How many of its tasks run or wait."""
        return len(self.attempts) + self.followers_launched + self.backlog.size + len(self.backing_off)

    def tries_of(self, index: int) -> Tries | None:
        return self.job.gang_tries or self.history.tries.get(index)


@dataclass(slots=True, eq=False, repr=False)
class Attempt:
    record: AttemptRecord  # read-only: `edit` returns it for changing
    journal: Journal
    ask: Ask
    node: Node
    charge: Vector  # its size, less its CPU while it is suspended
    deadline: float  # when its resources are sure to be free
    planned_end: float  # its deadline when it was launched
    uncounted: bool = False
    beneficiary: QueuePartition | None = None  # the leaf that it is suspended for
    reminder: Timer | None = None  # to repeat a command
    unreachable_timeout: Timer | None = None
    closing: bool = False  # its series has been told to start no more tasks
    forced: bool = False  # one of those has been killed with no grace

    def edit(self) -> AttemptRecord:
        """Returns the record for changing, and has it stored with this decision."""
        record = self.record
        self.journal.decision.attempts[record.id] = record
        return record

    def with_its_gang(self) -> list[Attempt]:
        return self.ask.job.attempts if self.ask.task_class.gang else [self]
