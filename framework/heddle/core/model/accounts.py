"""What resources are charged to. `ledger.py` does the charging."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from heddle.core.values.policy import Cap
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.resources import Amounts, Limit, Scale, Vector

if TYPE_CHECKING:
    from heddle.core.model.jobs import Ask, Job
    from heddle.core.model.queues import Queue
    from heddle.core.model.timers import Timer

# Places in line. They are tuples so that they sort quickly, and each ends in a unique number and its owner.
AskPlace: TypeAlias = "tuple[int, float, int, Ask, int]"  # and its kind's bit, to scan a long line quickly
SharePlace: TypeAlias = "tuple[float, float, int, Share]"
JobPlace: TypeAlias = "tuple[int, int, Job]"
TenantPlace: TypeAlias = "tuple[float, int, Tenant]"

UNGUARANTEED = 1e12  # ranks after any queue that has a guarantee


@dataclass(slots=True, eq=False, repr=False, kw_only=True)
class Account:
    used: Vector = 0  # running and reserved
    reserved: Vector = 0
    leaving: Vector = 0  # running, but on its way out
    suspended: Vector = 0  # CPU that is not in `used`, but will be when its attempts resume
    limit: Limit | None = None
    barred_for: Ask | None = None  # whom it keeps its last headroom for

    @property
    def running(self) -> Vector:
        return self.used - self.reserved


@dataclass(slots=True, eq=False, repr=False)
class Share(Account):
    """One queue's part of one partition, which is the nodes that have one label, or none."""

    queue: Queue
    label: str
    parent: Share | None
    ordinal: int
    guarantee: Amounts = field(default_factory=dict)
    maximum: Amounts = field(default_factory=dict)
    load_of: Scale = field(default_factory=lambda: Scale({}))  # usage over guarantee
    part_of_cluster: Scale = field(default_factory=lambda: Scale({}))
    owed: tuple[tuple[int, int], ...] = ()  # the guarantee again, by each resource's lane
    unowed: int = 0  # the lanes of resources of which its guarantee is exactly 0
    stature: float = 0.0  # its guarantee over the cluster
    emptied: int = 0  # when it last came to use nothing, as an ordinal

    children: list[SharePlace] = field(default_factory=list)  # those with something waiting, neediest first
    asks: list[AskPlace] = field(default_factory=list)  # in a leaf: the head of each file
    place: SharePlace | None = None
    kinds: int = 0  # every kind that waits below it, and perhaps some that no longer do
    barred: int = 0  # kinds that its maximum holds back until something is released

    tenants: dict[str, Tenant] = field(default_factory=dict)
    members: dict[Ask, None] = field(default_factory=dict)
    holding: dict[Ask, None] = field(default_factory=dict)  # those with reservations or placeholders
    wanting: dict[Ask, None] = field(default_factory=dict)
    demand: int = 0  # at root: the asks below it that want room
    crowd: Crowd = field(default_factory=lambda: Crowd())
    under: bool = False  # its guarantee, when preemption last looked
    starved_since: float | None = None
    hunger: Timer | None = None
    setbacks: int = 0  # times in a row that the room it preempted for never came
    displaced: dict[Ask, float] = field(default_factory=dict)  # those whose held room it has taken, and when
    thwarted_at: float = 0.0  # when preemption last found nothing for it
    sweep_from: tuple[int, float, int] | None = None  # the place in its line at which preemption ran out of time

    def rank(self) -> float:
        """The sibling with the lowest rank goes first."""
        used = self.used
        load = self.load_of(used)
        if not load and (used or not self.stature):
            return UNGUARANTEED + UNGUARANTEED * self.part_of_cluster(used)
        if used & self.unowed:
            return max(load, 1 + self.part_of_cluster(used & self.unowed))
        return load

    def path(self) -> list[Share]:
        """Itself and its ancestors, up to root."""
        return [self, *self.parent.path()] if self.parent else [self]


@dataclass(slots=True, eq=False, repr=False)
class Crowd:
    """Sums over the users of a leaf, for its user limit. They are integers, so that they never drift."""

    load: int = 0
    active_load: int = 0
    active_weight: int = 0
    # The users at their limit, by what each of its two terms must reach to let them go on.
    by_floor: list[TenantPlace] = field(default_factory=list)
    by_average: list[TenantPlace] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class File:
    """One user's asks of one kind, in order. What stops the first stops them all, so only it stands in line."""

    bit: int
    asks: list[AskPlace] = field(default_factory=list)
    head: AskPlace | None = None


@dataclass(slots=True, eq=False, repr=False)
class Tenant(Account):
    """One user in one leaf."""

    share: Share
    user: str
    ordinal: int
    weight: int  # in thousandths
    asks: int = 0
    wanting: int = 0  # a user is active while any of their asks wants to start a task
    load: int = 0
    files: dict[int, File] = field(default_factory=dict)
    barred: int = 0
    thresholds: tuple[TenantPlace, TenantPlace] | None = None


@dataclass(slots=True, eq=False, repr=False)
class Tally(Account):
    """The jobs in a queue's subtree: all of them, or one user's or group's."""

    queue: str
    code: Code  # QUEUE_MAX, USER_CAP or GROUP_CAP
    who: str | None
    cap: Cap
    jobs: int = 0
    running_jobs: int = 0
    waiting: list[JobPlace] = field(default_factory=list)  # held back by its max_running_jobs
    barred_tenants: dict[Tenant, None] = field(default_factory=dict)

    @property
    def full(self) -> bool:
        return self.cap.max_running_jobs is not None and self.running_jobs >= self.cap.max_running_jobs

    def reason(self, code: Code, count: int | None = None, allowed: int | None = None) -> Reason:
        whose = {Code.USER_CAP: "user", Code.GROUP_CAP: "group"}.get(self.code)
        return Reason(code, queue=self.queue, who=self.who, count=count, allowed=allowed, detail=whose)
