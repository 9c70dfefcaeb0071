"""Jobs as the core sees them: the records, with their links to queues and nodes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field

from heddle.core.model.accounts import Account, AskPlace, File, JobPlace, Share, Tally, Tenant
from heddle.core.model.backlog import Backlog, Cohort
from heddle.core.model.classes import Kind
from heddle.core.model.nodes import Node
from heddle.core.model.queues import Queue
from heddle.core.model.timers import Timer
from heddle.core.values.job_spec import GroupSpec
from heddle.core.values.reasons import Reason
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.core.values.resources import Vector


@dataclass(slots=True, eq=False, repr=False)
class Job(JobRecord):
    leaf: Queue = field(init=False)
    ordinal: int = 0  # its age among jobs
    asks: list[Ask] = field(default_factory=list)
    account: Account = field(default_factory=Account)
    tallies: list[Tally] = field(default_factory=list)
    assessed: bool = False  # for tasks that can never start
    active: bool = False  # it counts towards max_running_jobs, and so may start tasks
    held_back: tuple[Tally, JobPlace] | None = None
    live: int = 0  # attempts
    reservations: int = 0
    groups_left: int = 0
    expiry: Timer | None = None
    # A gang's members are tried together, so they share one history.
    gang_tries: Tries | None = None
    gathering: Gathering | None = None
    fallen: list[AttemptRecord] = field(default_factory=list)  # members of its present try that have ended
    restart: Timer | None = None
    gang_timeout: Timer | None = None

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for ask in self.asks for attempt in ask.attempts]

    @property
    def label(self) -> str:
        """A gang's, since it has only one."""
        return self.asks[0].kind.label

    @property
    def size(self) -> Vector:
        return sum(ask.size * ask.spec.count for ask in self.asks)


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
class Ask(Account):
    """One group of a job's tasks."""

    job: Job
    group: int
    spec: GroupSpec
    kind: Kind
    size: Vector
    step: Vector  # what it must start at once: one task, or its whole gang
    span: float  # the longest that a task can occupy a node
    ordinal: int
    backlog: Backlog

    # Its place in the ledger, which changes when the job moves.
    tenant: Tenant = field(init=False)
    shares: list[Share] = field(default_factory=list)  # from its leaf up to root
    accounts: list[Account] = field(default_factory=list)
    ceilings: list[Share | Tally] = field(default_factory=list)  # those of its accounts that have a limit
    sliver: int = 0  # CPU that its tasks leave unclaimed, so that they can be suspended

    awaited: int = 0  # groups in `after` that have yet to succeed
    followers: list[Ask] = field(default_factory=list)
    ready_at: float = 0.0
    succeeded: int = 0
    failed: int = 0
    ran_for: float = 0.0  # the sum over its attempts that have ended
    suspended_for: float = 0.0  # a part of that
    attempts: dict[Attempt, None] = field(default_factory=dict)
    tries: dict[int, Tries] = field(default_factory=dict)  # of the tasks that have had to try again
    cooling: dict[int, Timer] = field(default_factory=dict)  # tasks in their backoff
    reservations: list[Reservation] = field(default_factory=list)

    stuck: Reason | None = None  # nothing short of a change of nodes or config can start it
    wanting: bool = False
    file: File | None = None
    place: AskPlace | None = None

    passed_over_at: float | None = None
    spurned: Node | None = None  # the room that it last passed over
    waited: float = 0.0  # the part of its locality delays that is over
    last_turn: tuple[float, int] = (0.0, 0)  # the time, and how many launches there had been
    fresh_starts: int = 0  # of its locality delay
    parked: bool = False  # out of line until a place that it prefers is offered, or its delay is over
    delay: Timer | None = None
    listening: list[tuple[bool, str]] = field(default_factory=list)

    spread: Counter[tuple[str, str | None]] | None = None  # tasks by host and rack, where it limits them
    shunned: dict[Node, Timer] | None = None  # where its launches have just failed
    failed_on: list[tuple[Node, float]] | None = None  # the same, until one of its launches has worked
    gave_up: dict[Node, float] | None = None  # where it has held room in vain, and until when
    moves: int = 0  # of its reservations

    def allows(self, node: Node, now: float) -> bool:
        """Whether a task may go to the node, room and preference aside."""
        if not self.kind.admits(node) or (node.maintenance and not node.clear_for(now, self.span)):
            return False
        if self.shunned and node in self.shunned:
            return False
        if node.suspended and self.yields_to_suspended(node):
            return False
        return self.spread is None or self.spread_left(node, self.spread) > 0

    def yields_to_suspended(self, node: Node) -> bool:
        return any(each.ask.shares[0] is self.shares[0] for each in node.suspended)

    def spread_left(self, node: Node, placed: Counter[tuple[str, str | None]]) -> float:
        per_host, per_rack = self.spec.max_per_host or math.inf, self.spec.max_per_rack or math.inf
        return min(per_host - placed["host", node.agent.hostname], per_rack - placed["rack", node.agent.rack])


def places_of(node: Node) -> tuple[tuple[str, str | None], ...]:
    return ("host", node.agent.hostname), ("rack", node.agent.rack)


@dataclass(slots=True, eq=False, repr=False)
class Attempt(AttemptRecord):
    ask: Ask = field(init=False)
    node: Node = field(init=False)
    charge: Vector = 0  # its size, less its CPU while it is suspended
    deadline: float = math.inf  # when its room is sure to be free
    creditor: Share | None = None  # the leaf that it is suspended for
    reminder: Timer | None = None  # to repeat a command
    write_off: Timer | None = None  # while it is unreachable


@dataclass(slots=True, eq=False, repr=False)
class Reservation:
    """A node's offers are held and merged for this task, which is charged as if it ran."""

    ask: Ask
    index: int
    node: Node
    backed: bool  # tasks are being preempted for it
    brief: bool  # the rest of its room is free already, and on its way to us
    missing: float = math.inf  # the least that it has lacked, as a fraction of its size
    timer: Timer | None = None

    @property
    def bounded(self) -> bool:
        """Whether it counts towards the bounds on reservations."""
        return not (self.backed or self.brief)


@dataclass(slots=True, eq=False, repr=False)
class Gathering:
    """The one gang that collects placeholders on a label's nodes. It is charged in full from the start."""

    job: Job
    progress_at: float
    backed: bool = False  # tasks are being preempted for it
    placeholders: Counter[Node] = field(default_factory=Counter)  # members that the offers in hand would hold
    plan: list[tuple[Ask, Cohort, Node]] = field(default_factory=list)  # a node for each member, if there are enough
    claims: dict[Node, Vector] = field(default_factory=dict)  # what it will need of each node at its promised start
    promise: float = math.inf
    planned_at: float = -math.inf
    planned_for: int = -1  # the version of the supply
    missing: float = math.inf
    stalls: Counter[Node] = field(default_factory=Counter)
    timer: Timer | None = None

    @property
    def collected(self) -> int:
        return self.placeholders.total()
