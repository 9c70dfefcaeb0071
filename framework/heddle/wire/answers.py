"""The JSON that the API answers with. Times are Unix seconds, and amounts are in CPUs, MiB or plain counts."""

from collections.abc import Mapping
from typing import Annotated, Generic, Self, TypeAlias, TypeVar

from pydantic import AfterValidator, BaseModel, Field, ValidationInfo, model_validator

from heddle import words
from heddle.core.values import reasons
from heddle.core.values.flat_reasons import flatten
from heddle.core.values.policy import Order, QueueState
from heddle.core.values.records import AttemptState, JobState, Level, Outcome, Report
from heddle.core.values.resources import UNIT
from heddle.core.values.task_states import TaskState

T = TypeVar("T")
FROM_CORE = object()


def natural(amounts: Mapping[str, float]) -> dict[str, int | float]:
    """The core's thousandths in natural units."""
    return {name: amount / UNIT if amount % UNIT else amount // UNIT for name, amount in amounts.items()}


def _convert(amounts: dict[str, int | float], info: ValidationInfo) -> dict[str, int | float]:
    return natural(amounts) if info.context is FROM_CORE else amounts


Amounts: TypeAlias = Annotated[
    dict[str, int | float], AfterValidator(_convert), Field(examples=[{"cpus": 1.5, "mem": 512}])
]


class Answer(BaseModel):
    @classmethod
    def of(cls, value: object) -> Self:
        """Copies the fields of the same names from a value of the core, the service or the store."""
        return cls.model_validate(value, from_attributes=True, context=FROM_CORE)


class Items(Answer, Generic[T]):
    items: list[T]


class Page(Items[T], Generic[T]):
    next: str | None = Field(description="The `cursor` of the next page; null on the last.")


class TwoWayPage(Page[T], Generic[T]):
    previous: str | None = Field(description="The `cursor` of the page before; null on the first.")


class Reason(Answer):
    """Why a job waits, ended badly or was refused. Facts that don't apply to the code are null."""

    code: reasons.Code
    sentence: str = ""
    group: str | None
    queue: str | None
    who: str | None
    node: str | None
    names: list[str]
    needed: Amounts | None
    available: Amounts | None
    limit: Amounts | None
    count: int | float | None
    allowed: int | float | None
    until: float | None
    detail: str | None
    lends_at: float | None = None

    @classmethod
    def explaining(cls, reason: reasons.Reason, now: float) -> Self:
        flat = flatten(reason)
        answer = cls.of(flat)
        answer.sentence, answer.names = words.explain(reason, now), flat.public_names
        return answer


class Problem(Answer):
    file: str | None = None
    line: int | None = None
    key: str
    cause: str
    fix: str | None = None


class Error(Answer):
    code: str
    message: str
    reason: Reason | None = None
    problems: list[Problem] = []
    leader: str | None = Field(default=None, description="From a standby: the URL of the leader.")


class Failure(Answer):
    error: Error


class Identity(Answer):
    name: str
    groups: list[str]
    admin: bool


class Info(Answer):
    version: str
    user: Identity
    role: str
    connected: bool
    ready: bool
    problem: str | None
    framework_id: str | None
    framework_removed: bool
    leader: str | None
    now: float


class Submitted(Answer):
    id: str
    queue: str
    created: bool = Field(description="False if the idempotency key had been used for this job already.")
    warnings: list[Problem] = Field(description="Likely mistakes in the file. The job has been accepted all the same.")


class Counts(Answer):
    total: int
    waiting: int
    running: int
    succeeded: int
    failed: int


class Group(Counts):
    name: str
    preemptions: int
    lost_attempts: int
    allow_failures: int = Field(description="A percentage is given as a count of tasks.")
    max_parallel: int | None
    time_limit: float | None
    resources: Amounts = Field(description="What each task is allocated.")
    cpu_seconds: float | None = Field(description="What its ended attempts really used. Null until one is measured.")
    peak_cpus: float | None = Field(description="The highest average of an attempt that ran for a second or more.")
    peak_mem: float | None = Field(description="The highest peak of an attempt, in MiB.")
    suggested: Amounts = Field(description="Better sizes for those `resources` that are far from what was used.")


class Job(Answer):
    id: str
    name: str
    user: str
    queue: str
    priority: int
    state: JobState
    submitted: float
    started: float | None
    ended: float | None
    tasks: Counts
    reason: Reason | None


class JobPage(TwoWayPage[Job]):
    total: int | None = Field(description="The jobs that match, on all pages. Null without `count`.")
    newer: int | None = Field(description="Those of them that come before this page. Null without `count`.")


class Match(Answer):
    """A job that a filter has matched."""

    id: str
    name: str
    user: str
    queue: str
    submitted: float


class Placeholders(Answer):
    held: int
    replaced: int
    timed_out: int
    lost: int


class Dependency(Answer):
    job: str
    allow_failure: bool
    met: bool = Field(description="That job has ended as this one needs. A later retry of it doesn't undo that.")


class Notice(Answer):
    state: str = Field(description="`pending`, `delivered` or `abandoned`.")
    tries: int
    cause: str | None = Field(description="Why the last try failed.")


class JobDetail(Job):
    groups: list[Group]
    reasons: list[Reason]
    running: Amounts
    reserved: Amounts
    headroom: Amounts
    resource_seconds: dict[str, float] = Field(description="What all its attempts have been charged so far.")
    gang: bool
    placeholders: Placeholders
    expires: float | None
    held_by: str | None
    depends_on: list[Dependency]
    notice: Notice | None = Field(description="Its latest, once it has ended in a state that its `notify` names.")
    reopened: float | None = Field(description="When a retry last undid its end. `started` is from after that.")
    ending: JobState | None = Field(description="The state that it takes once its last task has stopped.")
    may_manage: bool
    transfers: str | None = Field(description="A sentence, while tasks wait for a file store that is down or full.")


class Retried(JobDetail):
    warnings: list[str] = Field(description="Sentences on results that the retry leaves as they are.")


class Why(Answer):
    id: str
    state: JobState
    tasks: Counts
    reasons: list[Reason]
    transfers: str | None


class Spec(Answer):
    text: str


class Attempt(Answer):
    id: str
    task_id: str = Field(description="What Mesos knows it by: its own id, or that of the first attempt of its series.")
    group: str
    index: int
    number: int
    state: AttemptState
    node: str
    node_id: str
    rack: str | None
    locality: Level | None
    launched: float
    started: float | None
    ended: float | None
    waited: float
    outcome: Outcome | None
    report: Report | None
    exit_code: int | None = Field(description="Negative: the signal that ended it.")
    message: str | None = Field(description="Null unless you may manage the job.")
    failed_step: str | None = Field(description="The one of its `steps` that failed, where that is known.")
    stderr_tail: str | None = Field(description="The end of its failed step's stderr. Null as `message` is.")
    cpu_seconds: float | None = Field(description="Known once it has ended, unless its executor ended with it.")
    peak_mem: float | None = Field(description="The most that its processes held at once, in MiB. Known likewise.")
    made_way_for: str | None
    drained: str | None = Field(description="The node whose drain stopped it.")
    steps: list[str]


class Outputs(Answer):
    files: int
    size: int = Field(description="In bytes, of all the files.")
    first: str = Field(description="The path of one of them.")


class Task(Answer):
    group: str
    index: int
    state: TaskState
    env: dict[str, str] | None = Field(
        description="Its own variables, from `matrix`, `items_from` or `items`. Null unless you may manage the job."
    )
    time_left: float | None = Field(description="Seconds until its time limit, if it has one and has started.")
    outputs: Outputs | None = Field(description="Null unless it has succeeded, left files, and you may manage the job.")
    attempts: list[Attempt]


class Activity(Answer):
    """One task group's attempts, with a value for each step of a timeline."""

    name: str
    running: list[float] = Field(description="How many ran, on average.")
    failed: list[int] = Field(description="How many failed or were lost.")


class Timeline(Answer):
    """The time from a job's first launch to the end of its last attempt, or until now, in 120 equal steps."""

    start: float
    end: float
    groups: list[Activity] = Field(description="Those that have had an attempt.")
    racks: dict[str, int] = Field(description="The number of its attempts in each rack.")


class Event(Answer):
    time: float
    kind: str
    by: str | None
    detail: str
    attempt: Attempt | None


class Log(Answer):
    step: str
    stream: str
    text: str
    offset: int
    next_offset: int
    size: int
    ended: bool = Field(description="The attempt is over, and this is the end of its log.")


class QueueUser(Answer):
    name: str
    used: Amounts
    headroom: Amounts


class Queue(Answer):
    path: str
    label: str
    leaf: bool
    dynamic: bool
    state: QueueState
    order: Order
    guaranteed: Amounts
    max: Amounts
    running: Amounts
    reserved: Amounts
    pending: Amounts
    preempting: Amounts
    share: float
    starved_since: float | None
    running_jobs: int = Field(description="Jobs with a task running under this label.")
    pending_jobs: int = Field(description="Jobs with none, and with tasks still to run under it.")
    waiting_jobs: int = Field(description="Those of the pending jobs that `max_running_jobs` holds back.")
    waiting_since: float | None = Field(description="Of the job that has been longest without a task, holds apart.")
    users: list[QueueUser]


class Period(Answer):
    """The averages of one queue on one label, over about 5 minutes."""

    path: str
    label: str
    start: float
    end: float
    used: Amounts
    guaranteed: Amounts


class Window(Answer):
    start: float
    end: float | None

    @model_validator(mode="after")
    def open_ended(self) -> Self:
        self.end = None if self.end == float("inf") else self.end
        return self


class Drain(Answer):
    by: str
    since: float
    reason: str
    deadline: float | None


class Node(Answer):
    id: str
    hostname: str
    rack: str | None
    label: str
    attributes: dict[str, list[str]]
    state: str
    total: Amounts
    used: Amounts
    held: Amounts
    held_for: list[str]
    tasks: int
    maintenance: Window | None
    set_aside_until: float | None
    drain: Drain | None = Field(description="Null for a node that only Mesos drains.")
    lost_at: float | None
    others: dict[str, Amounts] = Field(description='What other frameworks use, by role. "" is Heddle\'s own role.')
    withheld: Amounts = Field(description="What nobody uses, and yet Mesos has not offered.")


class NodeTask(Answer):
    id: str
    node_id: str
    job_id: str
    job_name: str
    user: str
    queue: str
    group: str
    index: int
    state: AttemptState
    stopping: bool
    resources: Amounts
    launched: float
    movable: bool = Field(description="False if it, or its gang, is not restartable. A drain's deadline leaves it.")


class Placement(Answer):
    """How many tasks of one job are on one node now."""

    job_id: str
    job_name: str
    user: str
    node: str
    rack: str | None
    tasks: int


class Host(Answer):
    agents: list[Node]
    tasks: list[NodeTask]


class RealUse(Answer):
    """CPU-hours and MiB-hours of the attempts that have ended and were measured."""

    cpus_allocated: float
    cpus_used: float
    mem_allocated: float
    mem_peak: float = Field(description="Each attempt's peak, times its hours.")


class UsageRow(Answer):
    queue: str
    user: str
    hours: dict[str, float] = Field(description="CPU-hours, MiB-hours and so on, by resource.")
    real_use: RealUse


class Usage(Items[UsageRow]):
    start: float
    end: float


class Token(Answer):
    id: str
    user: str
    groups: list[str]
    admin: bool
    created: float


class NewToken(Token):
    token: str = Field(description="The secret. It is shown only here.")


class Change(Answer):
    path: str
    old: str | None
    new: str | None
    needs_restart: bool
    line: str


class Reloaded(Answer):
    applied: bool
    changes: list[Change]


class AuditLine(Answer):
    time: float
    user: str
    action: str
    job_id: str | None
    detail: str
