"""Why a request was refused, or accepted with a warning."""

from typing import Literal, TypeAlias

from heddle.core.values.codes import Code, Facts
from heddle.core.values.policy import QueueState
from heddle.core.values.resources import Amounts
from heddle.core.values.waits import Owner, Shortage


class GraceCut(Facts, code=Code.GRACE_CUT):
    group: str
    queue: str | None  # whose `max_kill_grace` cuts it. None if preemption would
    wanted: float
    given: float


class UnknownJob(Facts, code=Code.UNKNOWN_JOB):
    job: str


class UnknownDependency(Facts, code=Code.UNKNOWN_DEPENDENCY):
    job: str


class JobEnding(Facts, code=Code.JOB_ENDING):
    job: str
    queue: str | None = None  # given once it has ended


class WholeGang(Facts, code=Code.WHOLE_GANG):
    job: str


class UnknownNode(Facts, code=Code.UNKNOWN_NODE):
    host: str


class NodeNotLost(Facts, code=Code.NODE_NOT_LOST):
    host: str


class UnknownTask(Facts, code=Code.UNKNOWN_TASK):
    group: str
    asked_index: int
    last_index: int


class UnknownGroup(Facts, code=Code.UNKNOWN_TASK):
    group: str
    groups: tuple[str, ...]


class NothingToKill(Facts, code=Code.NOTHING_TO_KILL):
    task_names: tuple[str, ...]


class NothingToRetry(Facts, code=Code.NOTHING_TO_RETRY):
    task_names: tuple[str, ...]


class NotRestartable(Facts, code=Code.NOT_RESTARTABLE):
    job: str
    group: str
    index: int


class MaxLifetime(Facts, code=Code.MAX_LIFETIME):
    queue: str
    lifetime: float


class PromisedStart(Facts, code=Code.PROMISED_START):
    job: str
    seconds_left: float


class NotManager(Facts, code=Code.DENIED):
    user: str
    queue: str
    job: str


class PlacedElsewhere(Facts, code=Code.DENIED):
    user: str
    queue: str
    destination: str


class MayNotSubmit(Facts, code=Code.DENIED):
    user: str
    queue: str


class MayNotNameQueue(Facts, code=Code.NO_QUEUE):
    user: str
    queue: str


class NoQueue(Facts, code=Code.NO_QUEUE):
    user: str
    leaves: tuple[str, ...]


class UnknownQueue(Facts, code=Code.UNKNOWN_QUEUE):
    queue: str
    leaves: tuple[str, ...]


class AmbiguousQueue(Facts, code=Code.AMBIGUOUS_QUEUE):
    queue: str
    leaves: tuple[str, ...]


class NotALeaf(Facts, code=Code.NOT_A_LEAF):
    queue: str
    leaves: tuple[str, ...]


class BadQueueName(Facts, code=Code.BAD_QUEUE_NAME):
    queue: str
    under_leaf: str | None  # None if the name itself is at fault


class QueueClosed(Facts, code=Code.QUEUE_CLOSED):
    queue: str
    state: QueueState


class QueueInUse(Facts, code=Code.QUEUE_IN_USE):
    queue: str
    unfinished: int
    must_stay: Literal["leaf", "parent"]


class TooManyQueues(Facts, code=Code.TOO_MANY_QUEUES):
    queue: str
    maximum: int


class MaxJobs(Facts, code=Code.MAX_JOBS):
    owner: Owner
    unfinished: int
    maximum: int


class NoHeadroom(Facts, code=Code.NO_HEADROOM):
    shortage: Shortage


class MaxTask(Facts, code=Code.MAX_TASK):
    group: str
    queue: str
    needed: Amounts
    limit: Amounts


class MaxPriority(Facts, code=Code.MAX_PRIORITY):
    queue: str
    priority: int
    maximum: int


class LabelDenied(Facts, code=Code.LABEL_DENIED):
    group: str
    queue: str
    label: str
    usable: tuple[str, ...]


class UnknownResource(Facts, code=Code.UNKNOWN_RESOURCE):
    absent: tuple[str, ...]


OfJob: TypeAlias = UnknownJob | UnknownDependency | JobEnding | WholeGang | PromisedStart | NotManager
OfTasks: TypeAlias = UnknownTask | UnknownGroup | NothingToKill | NothingToRetry | NotRestartable | UnknownResource
OfPlacement: TypeAlias = PlacedElsewhere | MayNotSubmit | MayNotNameQueue | NoQueue | LabelDenied
OfQueue: TypeAlias = UnknownQueue | AmbiguousQueue | NotALeaf | BadQueueName | QueueClosed | QueueInUse
OfLimit: TypeAlias = TooManyQueues | MaxJobs | NoHeadroom | MaxTask | MaxPriority | MaxLifetime | GraceCut
Refusal: TypeAlias = OfJob | OfTasks | OfPlacement | OfQueue | OfLimit | UnknownNode | NodeNotLost
