"""Everything that the scheduler knows. The other modules of the core are functions over it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

from heddle.core.model.accounts import Share
from heddle.core.model.breaker import Breaker
from heddle.core.model.classes import Kind, Kinds
from heddle.core.model.jobs import Ask, Attempt, Gathering, Job, Reservation
from heddle.core.model.nodes import Cluster, Node
from heddle.core.model.queues import Tree
from heddle.core.model.timers import Timer, Timers
from heddle.core.values.commands import Decision
from heddle.core.values.policy import Policy


@dataclass(slots=True, eq=False, repr=False)
class Supply:
    """Where we stand with the master's allocator."""

    connected: bool = False
    connected_at: float = 0.0
    suppressed: bool = False
    node_of: dict[str, Node] = field(default_factory=dict)  # by the id of each offer in hand
    refused: dict[Node, None] = field(default_factory=dict)  # nodes whose room a filter of ours may hide
    crumbs: set[Node] = field(default_factory=set)  # the same, where that room is of no use
    freed: dict[Node, None] = field(default_factory=dict)  # nodes with room that came free after their last offer
    awaited: dict[Node, float] = field(default_factory=dict)  # nodes that a revive should bring, and by when
    version: int = 0  # counts the changes to what room there is, or will be
    short: bool = False  # the last round left something waiting for room
    new_demand: bool = False  # there are tasks that have never been shown what we refused
    outdated: bool = False  # a limit or a delay has lifted, so we may now want what we refused
    revive_at: float = 0.0
    reminder: Timer | None = None


@dataclass(slots=True, eq=False, repr=False)
class Clocks:
    """The locality delays that are under way."""

    running: dict[Ask, int] = field(default_factory=dict)  # with the CPU that each will want
    cpus: int = 0
    deferred: dict[Ask, float] = field(default_factory=dict)  # with when each was passed over


@dataclass(slots=True, eq=False, repr=False)
class State:
    """A dict whose values are None is a set that keeps its order, so that the same events give the same commands."""

    policy: Policy
    tree: Tree
    now: float = 0.0
    launches: int = 0
    cluster: Cluster = field(default_factory=Cluster)
    kinds: Kinds = field(default_factory=Kinds)
    timers: Timers = field(default_factory=Timers)
    supply: Supply = field(default_factory=Supply)
    breaker: Breaker = field(default_factory=Breaker)
    ordinals: Iterator[int] = field(default_factory=count)

    jobs: dict[str, Job] = field(default_factory=dict)
    attempts: dict[str, Attempt] = field(default_factory=dict)

    # Demand.
    parked: int = 0  # asks
    stranded: set[Job] = field(default_factory=set)  # gangs that need nodes which are out of service
    clocks: Clocks = field(default_factory=Clocks)
    by_span: list[tuple[float, int, Ask]] = field(default_factory=list)  # those with a time limit, shortest first
    listeners: dict[tuple[bool, str], dict[Ask, None]] = field(default_factory=dict)  # by (is a host, name)

    # Holds.
    reservations: dict[Kind, dict[Reservation, None]] = field(default_factory=dict)
    unbacked: int = 0  # the reservations that count towards the bound
    max_unbacked: int = 0
    stalled: dict[Reservation, None] = field(default_factory=dict)
    over_limit: dict[Node, None] = field(default_factory=dict)  # held for tasks that fit, but must wait for a maximum
    gatherings: dict[str, Gathering] = field(default_factory=dict)  # by label
    suspensions: dict[Node, None] = field(default_factory=dict)
    old_reservations: list[tuple[Ask, str]] = field(default_factory=list)  # from before a restart, with nodes' ids
    old_gatherings: list[Job] = field(default_factory=list)

    # Preemption.
    starved: dict[Share, None] = field(default_factory=dict)  # leaves that have waited out their delay
    preempt_at: float = 0.0
    last_change: float = 0.0
    preempt_due: bool = False  # something has changed since its last round
    preempt_timer: Timer | None = None

    # What has changed since the last decision.
    decision: Decision = field(default_factory=Decision)
    in_hand: dict[Node, None] = field(default_factory=dict)  # nodes whose offers need an answer
    stirred: dict[Share, None] = field(default_factory=dict)  # leaves whose usage or demand has changed
    reshaped: bool = True  # nodes or config
    service_changed: bool = False  # a node has gone out of service, or come back
    newcomers: bool = False  # there are new asks, which held room might be lent to
    unsettled: bool = False  # there may be something to allocate

    @property
    def wanting(self) -> int:
        """The asks that want room, on any label."""
        return sum(root.demand for root in self.tree.root.shares.values())
