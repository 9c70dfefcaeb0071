"""The accounts that resources are charged to, and the lines that asks wait in. `accounting.ledger` charges them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Final, TypeAlias

from heddle.core.values import waits
from heddle.core.values.policy import Cap
from heddle.core.values.reasons import Code
from heddle.core.values.resources import Amounts, DominantShare, Guarantee, Limit, Mask, Vector

if TYPE_CHECKING:
    from heddle.core.model.holds import Hold
    from heddle.core.model.jobs import Ask, Job
    from heddle.core.model.queues import Queue
    from heddle.core.model.timers import Timer

# These places in line are plain tuples, which sort fast. Each has a unique number, and ends in its owner.
AskPlace: TypeAlias = "tuple[int, float, int, int, Ask]"  # -priority, usage or expected run time, age, its class's bit
JobPlace: TypeAlias = "tuple[int, int, Job]"  # -priority, age
UserPlace: TypeAlias = "tuple[float, int, LeafUser]"  # load, age
OWNER: Final = -1
CLASS_BIT: Final = 3

UNGUARANTEED = 1e12  # ranks after any queue that has a guarantee


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Account:
    used: Vector = 0  # running and reserved
    reserved: Vector = 0  # by holds
    urgent: Vector = 0  # the part of `reserved` that is about to start
    leaving: Vector = 0  # running, but told to stop
    uncounted: Vector = 0  # running, but no part of a guarantee: leaving, or on a node that is out of service
    suspended: Vector = 0  # CPU that is not in `used`, but will be when its attempts resume
    limit: Limit | None = None
    headroom_holder: Ask | None = None  # the ask that it keeps its last headroom for
    blocked_users: dict[LeafUser, None] | None = None  # whom its limit has taken out of line

    @property
    def running(self) -> Vector:
        return self.used - self.reserved


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Line(Account):
    """Whatever takes turns with its siblings: a queue or, in a `fair` leaf, a user."""

    ordinal: int
    above: Line | None = None
    below: list[Line] = field(default_factory=list)  # those with something waiting, in the order of service
    places: list[bytes] = field(default_factory=list)  # of those
    asks: list[AskPlace] = field(default_factory=list)  # the head of each bucket
    parked: int = 0  # of a leaf's asks. It keeps its place for them
    place: bytes | None = None
    in_line: int = 0  # every class that waits in or below it, and perhaps some that no longer do
    blocked: int = 0  # classes that a maximum holds back until something is released
    absolute_capacity: float = 0.0  # its guarantee over the cluster
    emptied: int = 0  # when it last came to use nothing, as an ordinal

    def rank(self) -> float:
        """Returns its position among its siblings. The lowest goes first."""
        raise NotImplementedError


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class QueuePartition(Line):
    """One queue's part of one partition, which is the nodes that have one label, or none."""

    queue: Queue
    label: str
    parent: QueuePartition | None
    guarantee: Guarantee
    unguaranteed: Mask = 0  # the resources of which its guarantee is exactly 0
    maximum: Amounts = field(default_factory=dict)
    of_guarantee: DominantShare = field(default_factory=DominantShare)
    of_cluster: DominantShare = field(default_factory=DominantShare)
    contested: bool = False  # it or an ancestor has a sibling, so capacity can be lent and taken back

    claims: dict[Hold, Vector] = field(default_factory=dict)  # of the holds in its subtree
    claimed: Vector = 0
    pending: int = 0  # the classes of the asks in its subtree that have a task ready to start
    pending_asks: dict[int, int] = field(default_factory=dict)  # how many asks that is, by each class's bit

    starvation: Starvation = field(default_factory=lambda: Starvation())

    unpreemptable: SubtreeUsage | None = None  # its tasks that can't be preempted, and so may not borrow
    # Of a leaf.
    users: dict[str, LeafUser] = field(default_factory=dict)
    members: dict[Ask, None] = field(default_factory=dict)
    waiting: dict[Ask, None] = field(default_factory=dict)  # the pending asks
    out_of_line: dict[Ask, None] = field(default_factory=dict)  # those of them that hold, or may wait for strict places
    first: Ask | None = None  # the one that is kept from starving
    overtaking: Vector | None = None  # what later tasks use that can't be preempted, once `plan.overtaking` has asked
    active_users: ActiveUsers = field(default_factory=lambda: ActiveUsers())

    @property
    def counted(self) -> Vector:
        """The usage that counts against its guarantee."""
        return self.used - self.reserved - self.uncounted

    def rank(self) -> float:
        used = self.used - self.uncounted + self.leaving if self.uncounted else self.used
        load = self.of_guarantee.of(used)
        if not load and (used or not self.absolute_capacity):
            return UNGUARANTEED + UNGUARANTEED * self.of_cluster.of(used)
        if used & self.unguaranteed:
            return max(load, 1 + self.of_cluster.of(used & self.unguaranteed))
        return load

    def lineage(self) -> list[QueuePartition]:
        """Returns itself and its ancestors, up to root."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def children(self) -> list[QueuePartition]:
        return [each.partitions[self.label] for each in self.queue.children.values() if self.label in each.partitions]

    def leaves(self) -> list[QueuePartition]:
        return [leaf for child in self.children() for leaf in child.leaves()] or [self]


@dataclass(slots=True, eq=False, repr=False)
class Starvation:
    """A queue's wait for its guarantee. `accounting.starvation` writes it."""

    since: float | None = None
    timer: Timer | None = None  # for the end of its delay, if it may preempt
    below: dict[QueuePartition, None] = field(default_factory=dict)  # the queues under it that are past their delay
    back_offs: int = 0  # times in a row that the resources it preempted for never came
    backs_off_until: float = 0.0


@dataclass(slots=True, eq=False, repr=False)
class ActiveUsers:
    """Sums over the users of a leaf, for its user limit. They are integers, so that they never drift."""

    total_load: int = 0  # of all users, active or not
    load: int = 0
    weight: int = 0
    # The users at their limit, by what each of its two terms must reach to let them go on.
    by_floor: list[UserPlace] = field(default_factory=list)
    by_average: list[UserPlace] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class AskBucket:
    """One user's asks of one class, in order. What stops the first stops them all, so only it stands in line.

    Their jobs have one `estimate_cap`, and so one expected run time. Only `head` holds that, so only it has to move.
    """

    bit: int
    estimate_cap: float
    asks: list[AskPlace] = field(default_factory=list)
    head: AskPlace | None = None


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class LeafUser(Line):
    """One user in one leaf."""

    leaf: QueuePartition
    name: str
    weight: int  # in thousandths
    members: int = 0  # asks
    wanting: int = 0  # a user is active while any of their asks wants to start a task
    load: int = 0
    run_time: float = math.inf  # in a `shortest` leaf: the mean of the user's latest, if there are any
    buckets: dict[tuple[int, float], AskBucket] = field(default_factory=dict)
    blocked_buckets: dict[AskBucket, None] = field(default_factory=dict)
    thresholds: tuple[UserPlace, UserPlace] | None = None

    @property
    def line(self) -> Line:
        """Where the user's asks stand: in a line of their own if the leaf is `fair`, or else in the leaf's."""
        return self if self.above else self.leaf

    def rank(self) -> float:
        return self.leaf.of_cluster.of(self.used) / self.weight


@dataclass(slots=True, eq=False, repr=False)
class SubtreeUsage(Account):
    """The jobs in a queue's subtree: all of them, or those under one cap."""

    queue: str
    code: waits.LimitCode  # the reason that its limit gives
    who: str | None = None
    cap: Cap = field(default_factory=Cap)
    jobs: int = 0
    running_jobs: int = 0
    waiting_for_slot: list[JobPlace] = field(default_factory=list)

    @property
    def full(self) -> bool:
        return self.cap.max_running_jobs is not None and self.running_jobs >= self.cap.max_running_jobs

    @property
    def owner(self) -> waits.Owner:
        if self.who is None:
            return waits.Owner(self.queue)
        return waits.Owner(self.queue, self.who, "user" if self.code is Code.USER_CAP else "group")

    def why_full(self, place_in_line: int | None = None) -> waits.MaxRunningJobs:
        return waits.MaxRunningJobs(self.owner, self.running_jobs, self.cap.max_running_jobs or 0, place_in_line)
