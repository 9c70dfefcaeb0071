"""A node is an agent, with its offers merged. The cluster is all nodes, by host and rack."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from heddle.core.values.attributes import canonical
from heddle.core.values.events import Agent, Window
from heddle.core.values.policy import NodeLabels
from heddle.core.values.resources import LANE, SLIVER, Amounts, Scale, Vector, lacking, least, unpack

if TYPE_CHECKING:
    from heddle.core.model.jobs import Attempt, Reservation


@dataclass(slots=True, eq=False)
class Node:
    agent: Agent
    ordinal: int  # breaks ties
    label: str = ""
    shared: bool = False  # its label lends idle room to unlabelled tasks
    total: Vector = 0
    scale: Scale = field(default_factory=lambda: Scale({}))
    listed: bool = False  # the master has told us its total; until then it is the most that we have seen

    offers: dict[str, Vector] = field(default_factory=dict)
    free: Vector = 0  # what could start here now
    expected: Vector = 0  # what we gave back or freed, and Mesos has yet to offer again
    # CPU that our attempts use without claiming it, less CPU that suspended ones claim without using it.
    overlap: int = 0

    used: Vector = 0
    leaving: Vector = 0  # the part of that whose attempts have been told to stop
    attempts: dict[Attempt, None] = field(default_factory=dict)
    launching: list[Attempt] = field(default_factory=list)  # placed here by the decision in hand
    suspended: list[Attempt] = field(default_factory=list)

    reservations: list[Reservation] = field(default_factory=list)
    claim: Vector | None = None  # what the collecting gang will need here, if it holds this node

    lost: bool = True
    draining: bool = False
    set_aside_until: float | None = None
    maintenance: Window | None = None
    last_end: float = 0.0  # of one of our attempts
    failing_since: float | None = None  # with no launch that has worked since
    failed_launches: list[str] = field(default_factory=list)  # the jobs of those that were its own fault

    @property
    def usable(self) -> bool:
        return not (self.lost or self.draining or self.set_aside_until)

    @property
    def held(self) -> bool:
        return bool(self.reservations) or self.claim is not None

    @property
    def open(self) -> bool:
        """Whether any task may have its room."""
        return self.usable and not self.reservations and self.claim is None

    def resize(self, total: Vector) -> None:
        self.total, self.scale = total, Scale(divisible(total))

    def unspent(self) -> Vector:
        """What is left of the offers in hand, as Mesos counts it."""
        left = sum(self.offers.values())
        for attempt in self.launching:
            left -= attempt.ask.size - attempt.unclaimed_cpus
        return left

    def reckon(self) -> None:
        self.free = self._less_overlap(self.unspent())
        if self.suspended:
            self.free = lacking(self.free, self.suspended_cpus())

    def suspended_cpus(self) -> Vector:
        return sum(attempt.ask.size & LANE for attempt in self.suspended)

    def free_with_loans(self) -> Vector:
        """Also the CPU of suspended attempts, which takes a sliver from an offer to launch on."""
        unspent = self.unspent()
        return self._less_overlap(unspent) if unspent & LANE >= SLIVER else self.free

    def known_room(self) -> Vector:
        """The room that we believe it has, on offer or not."""
        if not (self.expected or self.overlap or self.suspended):
            return self.free
        return least(self._less_overlap(self.unspent() + self.expected), self.vacant())

    def vacant(self) -> Vector:
        """The room that we don't use. Other frameworks may."""
        return lacking(self.total, self.used)

    def room_at(self, when: float) -> Vector:
        """The room that time limits make sure of by then."""
        return self.known_room() + sum(attempt.charge for attempt in self.attempts if attempt.deadline <= when)

    def clear_for(self, start: float, duration: float) -> bool:
        """Whether a task would stay out of the maintenance window."""
        window = self.maintenance
        if window is None:
            return True
        return start >= window.end or start + (ASSUMED_DURATION if math.isinf(duration) else duration) <= window.start

    def _less_overlap(self, room: Vector) -> Vector:
        # CPU is the lowest lane, so a number of CPU thousandths is also a vector.
        return room - min(self.overlap, room & LANE) if self.overlap else room


# A task with no time limit stays off a node for this long before its maintenance.
ASSUMED_DURATION = 3600.0


class Cluster:
    def __init__(self) -> None:
        self.nodes: dict[str, Node] = {}  # by id; a lost one stays for as long as it has attempts
        self.present: list[Node] = []
        self.hosts: dict[str, list[Node]] = {}
        self.racks: dict[str, list[Node]] = {}
        self.sizes: dict[tuple[str, Vector], Node] = {}  # one node of each label and total
        self.totals: dict[str, Amounts] = {}  # by label
        self.quota: Amounts | None = None
        self.surveyed = False
        self.settled = True  # False while agents are still coming back to a new master
        self._added = 0

    def node(self, agent: Agent) -> Node:
        node = self.nodes.get(agent.id)
        if node is None:
            self._added += 1
            node = self.nodes[agent.id] = Node(agent, self._added)
        return node

    def nodes_in(self, hosts: Iterable[str], racks: Iterable[str]) -> Iterator[Node]:
        """Hosts first. A node may come twice."""
        for places, names in ((self.hosts, hosts), (self.racks, racks)):
            for name in names:
                yield from places.get(name, ())

    def reindex(self, labels: NodeLabels) -> None:
        self.nodes = {id: node for id, node in self.nodes.items() if not node.lost or node.attempts}
        self.present = [node for node in self.nodes.values() if not node.lost]
        self.hosts, self.racks, self.sizes = {}, {}, {}
        declared = {canonical(label): label for label in sorted(labels.exclusive | labels.shared)}
        totals = Counter[str]()
        for node in self.present:
            agent = node.agent
            values = agent.attributes.get(labels.attribute, ())
            node.label = next((declared[value] for value in values if value in declared), "")
            node.shared = node.label in labels.shared
            self.hosts.setdefault(agent.hostname, []).append(node)
            if agent.rack is not None:
                self.racks.setdefault(agent.rack, []).append(node)
            self.sizes.setdefault((node.label, node.total), node)
            totals[node.label] += node.total
        # With no nodes of their own, unlabelled tasks have their shares and maximums of those that they can borrow.
        totals[""] = totals[""] or sum(totals[label] for label in labels.shared)
        self.totals = {label: divisible(total) for label, total in totals.items()}


def divisible(total: Vector) -> dict[str, int]:
    """The resources that queues have shares of. Ports are not among them."""
    return {name: amount for name, amount in unpack(total).items() if name != "ports"}
