"""A hold keeps resources for one task, or one gang, that can't start yet. `core.plan` has the rules."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.classes import TaskClass
from heddle.core.model.nodes import Node
from heddle.core.model.timers import Timer
from heddle.core.values.records import JobRecord
from heddle.core.values.resources import Vector, fits

if TYPE_CHECKING:
    from heddle.core.model.jobs import Ask, Attempt


Place: TypeAlias = Node | QueuePartition  # what a hold has a claim on
Rank: TypeAlias = tuple[int, float, int]  # one of the classes below, since when it is first, and its age
URGENT, FIRST, YIELDING, OUT_OF_REACH, OTHER = range(5)


class HoldKind(Enum):
    PREEMPTION = auto()  # tasks are being preempted for it
    TRANSIENT = auto()  # its resources are vacant, and their offers are on the way
    ORDINARY = auto()  # it was taken in the ask's turn, and keeps whatever comes free
    STANDBY = auto()  # it was taken before the ask's turn, and keeps only what older tasks can't give it later


class Slot(NamedTuple):
    ask: Ask
    subgroup: LocalityGroup
    node: Node


@dataclass(slots=True, eq=False, repr=False)
class Hold:
    ask: Ask  # of a gang: its first group
    kind: HoldKind
    ordinal: int
    progress_at: float
    slots: list[Slot] = field(default_factory=list)  # a task is a gang of one
    nodes: dict[Node, Vector] = field(default_factory=dict)  # the slots, summed by node
    start: float = math.inf  # by when time limits make sure of its resources
    # Set on the hold that keeps a first job from starving: the job waits only for tasks launched by then.
    since: float | None = None
    rank: Rank = (OTHER + 1, 0.0, 0)  # where two holds claim the same resources, the lower goes first
    charged: bool = False
    urgent: bool = False  # it is about to start, and nothing may take its resources
    had_victims: bool = False
    borrowed_from: tuple[str, ...] = ()  # for the attempts that it will start
    # Under each limit: what the attempts use that will be gone by its start. Filled when first needed.
    freeing: dict[QueuePartition, Vector] = field(default_factory=dict)

    # What its last review found.
    ready: bool = False  # its resources are vacant, and its limits allow it
    over_limit: bool = False
    binding: bool = True  # False for a standby hold that older tasks can still cover in full
    outranked: bool = False  # work that outranks it may have taken what its promise counted on
    due: bool = False  # it could start but for its borrowers
    recalled: bool = False  # and it may preempt them, so it lends no more
    recheck: bool = False  # nodes or config have changed
    missing: float = math.inf  # the least that it has lacked
    replan: bool = False  # resources have come free since its slots were chosen
    replan_at: float = -math.inf  # the earliest time for a plan that looks at every node
    reserved: set[Node] = field(default_factory=set)  # under a quota: where Mesos has reserved its slots
    timer: Timer | None = None

    @property
    def yielding(self) -> bool:
        return self.ask.yielding

    @property
    def collects(self) -> bool:
        """Whether it is a gang's, and waits for nothing but tasks on its nodes to end."""
        return self.ask.task_class.gang and not self.over_limit and all(node.usable for node in self.nodes)

    @property
    def out_of_reach(self) -> bool:
        """Whether it needs a node that is out of service, or resources that another framework has."""
        return not all(
            node.usable and (fits(size, node.capacity) or not node.listed) for node, size in self.nodes.items()
        )

    @property
    def planned(self) -> bool:
        """Whether it is a first job's, and has a start that later jobs must not delay."""
        return self.start < math.inf and self.since is not None and self.kind is HoldKind.ORDINARY

    @property
    def promised(self) -> bool:
        """Whether that start stands against every job of its leaf. It does unless a shorter job may yet go first."""
        return self.planned and not self.ask.job.estimate_cap

    def outlasts(self, attempt: Attempt, end: float, patient: bool) -> bool:
        """Returns whether the attempt, which is sure to be gone at `end`, is no obstacle to the hold's start.

        A `patient` hold starts only when all the tasks from before `since` have ended.
        """
        record = attempt.record
        if self.urgent:
            return False  # it starts as soon as it can, and so counts on no task's end
        if end <= self.start < math.inf or record.stopping:
            return True
        if self.ask.job.id in record.borrowed_from:
            return not self.recalled  # or else others would take what is vacant, and it would need more victims
        return patient and self.since is not None and record.launched <= self.since


@dataclass(slots=True, eq=False, repr=False)
class Holds:
    """All holds, and the subsets that a round needs. A dict whose values are None is a set that keeps its order."""

    all: dict[Hold, None] = field(default_factory=dict)
    gangs: dict[Hold, None] = field(default_factory=dict)  # that are charged
    by_class: dict[TaskClass, dict[Hold, None]] = field(default_factory=dict)  # of tasks that have had their turn
    bounded: int = 0
    bound: int = 0  # `reservations.max_nodes`, as a number
    stale: dict[Hold, None] = field(default_factory=dict)  # due for a review
    ready: dict[Hold, None] = field(default_factory=dict)
    stalled: dict[Hold, None] = field(default_factory=dict)
    recalling: dict[Hold, None] = field(default_factory=dict)  # they could start if their borrowers were gone
    passable: dict[Ask, None] = field(default_factory=dict)  # asks that lend or yield, or did
    borrowers: dict[str, dict[Attempt, None]] = field(default_factory=dict)  # by the id of the job that lent
    backfill_limited: bool = False  # a limit has refused backfill since any last eased
    stored: list[JobRecord] = field(default_factory=list)  # of jobs yet to take their holds after a restart
