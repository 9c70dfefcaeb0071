"""Why a job's tasks wait. `group` names a group of them, and is None where the reason is about a whole gang.

A field whose name ends in `_at` or `_by` is a time. Jobs are ids. A `total` counts what is listed only in part.
"""

from typing import Literal, NamedTuple, TypeAlias

from heddle.core.values.codes import Code, Facts
from heddle.core.values.records import Level
from heddle.core.values.resources import Amounts

LimitCode: TypeAlias = Literal[Code.QUEUE_MAX, Code.USER_LIMIT, Code.USER_CAP, Code.GROUP_CAP, Code.CANNOT_BORROW]
PreemptionOff: TypeAlias = Literal["off", "only observed"] | None


class Owner(NamedTuple):
    """Whose limit it is: a queue's, or that of a user or a group of users in the queue."""

    queue: str
    who: str | None = None
    cap: Literal["user", "group"] | None = None


class NeverFits(Facts, code=Code.NEVER_FITS):
    group: str
    needed: Amounts
    host: str  # the one that comes nearest
    available: Amounts
    absent: tuple[str, ...]  # the resources that no node has


class NoMatchingNode(Facts, code=Code.NO_MATCHING_NODE):
    group: str
    requirements: tuple[str, ...]


class GangTooBig(Facts, code=Code.GANG_TOO_BIG):
    needed: Amounts
    available: Amounts
    gang_size: int
    would_fit: int  # by first fit


class OverMax(Facts):
    code: Literal[Code.OVER_QUEUE_MAX, Code.GANG_TOO_BIG]  # the second refuses a submission
    group: str | None
    owner: Owner
    needed: Amounts
    limit: Amounts


class Shortage(NamedTuple):
    """A limit and what is left of it, in the resources that fall short."""

    owner: Owner
    needed: Amounts
    available: Amounts
    limit: Amounts


class AtLimit(Facts):
    code: LimitCode
    group: str | None
    shortage: Shortage
    jobs: tuple[str, ...]  # those ahead, for which the rest is kept
    preempts_at: float | None = None


class MaxRunningJobs(Facts, code=Code.MAX_RUNNING_JOBS):
    owner: Owner
    running: int
    maximum: int
    place_in_line: int | None  # from 1. None when a move is refused


class SpreadLimit(Facts, code=Code.SPREAD_LIMIT):
    group: str
    maximum: int
    per: Literal["host", "rack"]


class Held(Facts, code=Code.HELD):
    user: str


class Dependency(Facts, code=Code.DEPENDENCY):
    jobs: tuple[str, ...]
    total: int


class MaxParallel(Facts, code=Code.MAX_PARALLEL):
    group: str
    tasks: int
    maximum: int


class After(Facts, code=Code.AFTER):
    group: str
    groups: tuple[str, ...]
    unfinished: int  # of their tasks


class Backoff(Facts, code=Code.BACKOFF):
    group: str
    tasks: int
    retry_at: float


class Locality(Facts, code=Code.LOCALITY):
    group: str
    places: tuple[str, ...]
    total: int
    relaxes_at: float | None  # both are None if the tasks are strict
    relaxes_to: Level | None


class RetryElsewhere(Facts, code=Code.RETRY_ELSEWHERE):
    group: str
    host: str


class Reserved(Facts):
    code: Literal[Code.RESERVED, Code.PREEMPTING]
    group: str
    host: str
    held: Amounts
    missing: Amounts
    reservations: int
    starts_by: float | None
    borrowers: tuple[str, ...]


class InSeries(Facts, code=Code.IN_SERIES):
    group: str
    tasks: int


class Fetching(Facts, code=Code.FETCHING):
    group: str
    tasks: int
    host: str


class Suspended(Facts, code=Code.SUSPENDED):
    group: str
    tasks: int
    host: str
    jobs: tuple[str, ...]


class Unreachable(Facts, code=Code.UNREACHABLE):
    group: str
    tasks: int
    host: str
    given_up_at: float


class GangCollecting(Facts, code=Code.GANG_COLLECTING):
    placed: int
    members: int
    starts_by: float | None
    preempting: bool
    borrowers: tuple[str, ...]


class GangPacking(Facts, code=Code.GANG_PACKING):
    gang_size: int


class GangRestarting(Facts, code=Code.GANG_RESTARTING):
    running: int
    retry_at: float | None  # known once all members have stopped


class OtherQueuesFirst(Facts, code=Code.OTHER_QUEUES_FIRST):
    group: str
    queue: str
    load: float | None  # the part of its guarantee that it uses, if it has one
    rival: str
    rival_load: float | None
    counts_held: bool  # either load includes room that is only held


class JobsAhead(Facts, code=Code.JOBS_AHEAD):
    group: str
    queue: str
    jobs: tuple[str, ...]
    total: int
    fair: bool  # they are other users', so no priority would pass them


class GangAhead(Facts, code=Code.GANG_AHEAD):
    job: str
    starts_by: float | None


class GuaranteesFirst(Facts, code=Code.GUARANTEES_FIRST):
    group: str | None
    queue: str


class GuaranteeFull(Facts, code=Code.GUARANTEE_FULL):
    group: str | None
    queue: str


class RoomHeld(Facts, code=Code.ROOM_HELD):
    group: str
    host: str
    jobs: tuple[str, ...]
    starts_by: float | None
    expected: bool  # that start is no promise, since a shorter job may yet go first
    lends_at: float | None  # from when this job may borrow the room, unless a holder makes progress


class ResumingFirst(Facts, code=Code.RESUMING_FIRST):
    group: str
    queue: str
    host: str


class NoRoom(Facts, code=Code.NO_ROOM):
    group: str
    needed: Amounts
    host: str  # the one that comes nearest
    available: Amounts
    preempts_at: float | None


class NoRoomForGang(Facts, code=Code.NO_ROOM):
    placed: int
    members: int
    preempts_at: float | None


class NoVictims(Facts, code=Code.NO_VICTIMS):
    group: str | None
    queue: str
    preemption: PreemptionOff


class NodesUnavailable(Facts, code=Code.NODES_UNAVAILABLE):
    group: str | None


class NoOffer(Facts, code=Code.NO_OFFER):
    group: str
    needed: Amounts | None  # None while no offer has shown that those resources exist
    host: str | None  # one that is known to have the room
    withheld: bool  # others have a part of the node, so its offer may never come


class NoMaster(Facts, code=Code.NO_MASTER):
    pass


class LaunchesPaused(Facts, code=Code.LAUNCHES_PAUSED):
    failures: int
    host: str  # of the last, as is the message
    message: str | None
    retry_at: float


class ShortestFirst(Facts, code=Code.SHORTEST_FIRST):
    queue: str
    run_time: float | None  # as expected
    by_age_at: float


class ExpectedStart(Facts, code=Code.EXPECTED_START):
    group: str | None
    starts_at: float


Hopeless: TypeAlias = NeverFits | NoMatchingNode | GangTooBig | OverMax
UnderLimit: TypeAlias = AtLimit | MaxRunningJobs | SpreadLimit
NotYet: TypeAlias = Held | Dependency | MaxParallel | After | Backoff | Locality | RetryElsewhere | GangRestarting
UnderWay: TypeAlias = Reserved | GangPacking | GangCollecting | InSeries | Fetching | Suspended | Unreachable
Outranked: TypeAlias = GuaranteesFirst | GuaranteeFull
OthersFirst: TypeAlias = OtherQueuesFirst | JobsAhead | GangAhead | Outranked | RoomHeld | ResumingFirst
InLine: TypeAlias = OthersFirst | ShortestFirst | ExpectedStart
ForRoom: TypeAlias = NoRoom | NoRoomForGang | NoVictims | NodesUnavailable | NoOffer | NoMaster | LaunchesPaused
Wait: TypeAlias = Hopeless | UnderLimit | NotYet | UnderWay | InLine | ForRoom
