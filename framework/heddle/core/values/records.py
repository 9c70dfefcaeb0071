"""What must outlive a scheduler. From these records and the jobs' specs, the core rebuilds all the rest."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum

from heddle.core.values.codes import Code
from heddle.core.values.indexes import Indexes
from heddle.core.values.job_spec import GroupSpec, JobSpec, QueueSizing, User
from heddle.core.values.resources import Amounts

RESTORE = "heddle restore"  # the holder of the jobs that were unfinished in a restored backup
SERIES_SECONDS = 1.0  # after this long, a series starts no more of its tasks


class JobState(StrEnum):
    PENDING = "pending"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    KILLED = "killed"


class AttemptState(StrEnum):
    STAGING = "staging"  # launched, and not heard of since
    FETCHING = "fetching"  # its executor is getting its files
    RUNNING = "running"
    SUSPENDED = "suspended"
    UNREACHABLE = "unreachable"
    ENDED = "ended"


class Outcome(StrEnum):
    FINISHED = "finished"
    FAILED = "failed"  # the job's own doing: the only outcome that uses up `retries`
    PREEMPTED = "preempted"
    KILLED = "killed"
    LOST = "lost"


class Level(StrEnum):
    """How close a task runs to where it preferred to."""

    NODE = "node"
    RACK = "rack"
    OFF_SWITCH = "off_switch"


class Report(StrEnum):
    """What the cluster says of an attempt."""

    STARTING = "starting"
    FETCHING = "fetching"
    RUNNING = "running"
    UNREACHABLE = "unreachable"  # it may or may not be running
    FINISHED = "finished"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    OUT_OF_MEMORY = "out_of_memory"
    OUT_OF_DISK = "out_of_disk"
    INVALID = "invalid"  # Mesos refuses the task as it is, so a retry is pointless
    LAUNCH_FAILED = "launch_failed"  # the command never started, by the job's fault or the agent's
    FETCH_FAILED = "fetch_failed"  # the command never started, because a file that the job names can't be had
    KILLED = "killed"
    DROPPED = "dropped"  # it never started
    MISSED_EXECUTOR = "missed_executor"  # dropped, because its shared executor was just leaving
    UNHEARD_OF = "unheard_of"  # its agent is there and doesn't know it
    LOST = "lost"  # it may have started, and it runs no longer
    EXECUTOR_ENDED = "executor_ended"  # never stored: the core reads it as a failed launch, a missed executor or a loss


@dataclass(frozen=True, slots=True)
class GroupLimits:
    time_limit: float | None
    max_parallel: int | None

    def applied_to(self, group: GroupSpec) -> GroupSpec:
        return replace(group, time_limit=self.time_limit, max_parallel=self.max_parallel)


@dataclass(frozen=True, slots=True)
class Drain:
    by: str
    since: float
    reason: str = ""
    deadline: float | None = None  # when the host's restartable tasks are stopped, to run elsewhere


@dataclass(frozen=True, slots=True)
class HostRecord:
    name: str
    node_id: str  # these three are of its latest agent
    rack: str | None = None
    label: str = ""
    lost_at: float | None = None
    drain: Drain | None = None


@dataclass(frozen=True, slots=True)
class FlatReason:
    """A reason as it is stored and published. Only `flat_reasons` knows what each field means for each code."""

    code: Code
    group: str | None = None
    queue: str | None = None
    who: str | None = None
    node: str | None = None
    names: tuple[str, ...] = ()
    needed: Amounts | None = None
    available: Amounts | None = None
    limit: Amounts | None = None
    count: float | None = None
    allowed: float | None = None
    until: float | None = None
    detail: str | None = None
    jobs: tuple[str, ...] = ()
    place_in_line: int | None = None
    lends_at: float | None = None

    @property
    def public_names(self) -> list[str]:
        """The `names` of the API, which has no field for jobs or for a place in line."""
        return [*self.jobs, *self.names, *([str(self.place_in_line)] if self.place_in_line else [])]


@dataclass(slots=True, eq=False)
class JobRecord:
    id: str
    spec: JobSpec
    user: User
    queue: str  # the full path, such as root.prod.etl
    priority: int
    submitted: float
    state: JobState = JobState.PENDING
    started: float | None = None
    ended: float | None = None
    expires: float | None = None
    max_kill_grace: float | None = None  # of its queue, when it joined
    ending: JobState | None = None  # the state that it takes once its last attempt has stopped
    reason: FlatReason | None = None  # why it is ending, or ended, short of success
    queue_is_dynamic: bool = False
    queue_sizing: QueueSizing | None = None  # of that dynamic queue, by the tags of the job that created it
    home: str | None = None  # while it is in the recovery queue: the one that it was in
    labels: tuple[str, ...] = ()  # of each group, as its queue's default made them; empty if none has one
    reserved_nodes: tuple[tuple[int, str], ...] = ()  # a group's position and a node's id, for each slot that it holds
    # The same for each task that victims are making room for, with the jobs whose held resources it will borrow.
    preempting: tuple[tuple[int, str, tuple[str, ...]], ...] = ()
    collecting: bool = False  # it is a gang that holds resources in its turn
    first_since: float | None = None  # since when it has waited as the first in its queue
    yielding: bool = False  # it is first there but can't start for now, so other queues' first jobs go before it
    gang_dissolved: bool = False  # a soft timeout made it an ordinary job
    placeholders_replaced: int = 0
    placeholders_timed_out: int = 0
    placeholders_lost: int = 0
    resource_seconds: Mapping[str, float] | None = None  # once it has ended
    held_by: str | None = None  # the user who has told it to start no task
    awaited: tuple[str, ...] = ()  # the jobs in its `depends_on` that have not yet ended as it needs
    dependencies_met: float | None = None  # when the last of those ended
    released: float | None = None  # when its waits began: at its last release, reopening, or met dependency
    reopened: float | None = None  # when a retry last undid its end
    retried: float | None = None  # the time of the last retry, whether or not the job had ended
    # By a group's position: its tasks that start no attempt unless they are retried, and its limits since an update.
    cancelled: Mapping[int, Indexes] = field(default_factory=dict)
    limits: Mapping[int, GroupLimits] = field(default_factory=dict)

    @property
    def admitted(self) -> float:
        """The time that its place among jobs counts from."""
        return self.reopened or self.submitted

    @property
    def lifetime_start(self) -> float:
        """Infinite while it awaits another job, whose run time would otherwise use up its lifetime."""
        return math.inf if self.awaited else max(self.admitted, self.dependencies_met or 0.0)

    @property
    def kept_back(self) -> bool:
        """Whether a hold or another job keeps all its tasks from starting."""
        return self.held_by is not None or bool(self.awaited)

    @property
    def restored(self) -> bool:
        return self.held_by == RESTORE

    def group(self, position: int) -> GroupSpec:
        """Returns the group with its present limits."""
        group = self.spec.groups[position]
        return self.limits[position].applied_to(group) if position in self.limits else group


def attempt_id(job_id: str, group: int, index: int, number: int) -> str:
    return f"{job_id}.{group}.{index}.{number}"


@dataclass(slots=True, eq=False)
class AttemptRecord:
    id: str
    job_id: str
    group: int  # a position in the spec's groups
    index: int
    number: int  # the task's first attempt is 1
    node_id: str
    hostname: str
    address: str  # of the agent, which keeps its logs
    locality: Level | None
    launched: float
    waited: float  # seconds from being ready to being launched
    rack: str | None = None
    # CPU thousandths that it is charged for but doesn't claim from Mesos. Its CPU limit is still its full size.
    unclaimed_cpus: int = 0
    state: AttemptState = AttemptState.STAGING
    started: float | None = None
    ended: float | None = None
    stopping: Outcome | None = None  # set once we have asked for its end: the outcome that a kill will give it
    max_kill_grace: float | None = None  # where its queue or a forced kill has cut its group's grace short
    outcome: Outcome | None = None
    report: Report | None = None  # the one that ended it
    excused: bool = False  # its launch failed by the cluster's fault, so it counts towards no limit
    exit_code: int | None = None  # negative: the signal that ended it
    message: str = ""
    failed_step: str = ""  # the name of the step that exited badly, or ran out of time or memory
    stderr_tail: str = ""  # the end of that step's stderr, which outlives its agent
    cpu_seconds: float | None = None  # these two are what it really used, if its executor lived to tell
    peak_mem: float | None = None  # MiB
    sandbox: str = ""  # its directory on the agent
    made_way_for: str | None = None  # a job's id
    drained: str | None = None  # the host whose drain stopped it: its own, or that of another member of its gang
    borrowed_from: tuple[str, ...] = ()  # the jobs whose held resources it runs in, and which may preempt it for them
    suspended_at: float | None = None
    suspensions: tuple[tuple[float, float], ...] = ()  # those that are over: from when, and until when
    charged_since: float | None = None  # where a move or a suspension has split its usage; else `launched`
    final: bool = False  # its task has failed, with no tries left
    retried: bool = False  # its task starts afresh, because a user has retried it or its gang was dissolved
    series: tuple[int, ...] = ()  # the tasks that may follow it under its launch, until its executor says which have
    launched_with: str = ""  # if it followed another in a series: the id of the first

    @property
    def task_id(self) -> str:
        """What Mesos knows it by."""
        return self.launched_with or self.id

    @property
    def indexes(self) -> tuple[int, ...]:
        """The tasks of which it may be running one."""
        return self.index, *self.series

    @property
    def series_seconds(self) -> float:
        """For how long after its start another task may take its place."""
        return SERIES_SECONDS if self.series else 0.0

    @property
    def suspended_for(self) -> float:
        """The seconds of the suspensions that are over."""
        return sum(until - since for since, until in self.suspensions) if self.suspensions else 0.0

    def suspended_until(self, now: float) -> float:
        """Returns the seconds of all its suspensions, including one that is not over."""
        return self.suspended_for + (0.0 if self.suspended_at is None else now - self.suspended_at)

    def time_left(self, limit: float | None, now: float) -> float | None:
        """Returns the seconds until a running attempt reaches the time limit, which stands still in a suspension."""
        if limit is None or self.started is None or self.ended is not None:
            return None
        return max(0.0, limit - (now - self.started - self.suspended_until(now)))
