"""The offers in hand, and where each node's other vacant resources are on their way from Mesos's allocator."""

from enum import IntEnum, auto
from itertools import takewhile
from typing import Final, TypeAlias

from heddle.core.model.classes import TaskClass
from heddle.core.model.nodes import Node
from heddle.core.model.timers import Timer
from heddle.core.values.resources import Vector

Entry: TypeAlias = tuple[float, int, Vector, Node]  # rank, tie-breaker, the usage that the rank was taken at
USED: Final = 2


class Unoffered(IntEnum):
    """Why vacant resources of a node are not on offer."""

    FREED = auto()  # they came free after its last offer, and Mesos will offer them in its own time
    REFUSED = auto()  # we gave them back, and our filter may hide them
    UNUSABLE = auto()  # as for REFUSED, but they are too little for any task


FREED, REFUSED, UNUSABLE = Unoffered  # Python 3.11 is slow to find them in their class, and each offer needs several


class OfferTracker:
    def __init__(self) -> None:
        self.connected = self.suppressed = False
        self.connected_at = 0.0
        self.unanswered: dict[Node, None] = {}  # nodes whose offers this decision must use, keep or decline
        self.launched_on: list[Node] = []  # by this decision
        self.kept: dict[Node, None] = {}  # nodes whose offers are kept for a hold
        self.reserved: set[Node] = set()  # nodes where Mesos may have a reservation of ours
        self.freed: dict[Node, None] = {}
        self.refused: dict[Node, None] = {}
        self.unusable: dict[Node, None] = {}
        # The last round's nodes and their order, for one that resumes it. Those that it has filled have nothing free.
        self.indexed: list[Node] = []
        self.heaps: dict[TaskClass, list[Entry]] = {}
        self.revive_at = 0.0
        self.timer: Timer | None = None
        self._revived: dict[Node, float] = {}  # nodes that a revive should bring, and by when
        self._node_of: dict[str, Node] = {}

    def receive(self, node: Node, offer_id: str, size: Vector) -> None:
        if offer_id in self._node_of:
            return
        self._node_of[offer_id], node.offers[offer_id] = node, size
        if node.oversubscribed or node.suspended:
            node.recount_free()
        else:
            node.free = node.unclaimed = node.free + size
        self.refused.pop(node, None)
        self.freed.pop(node, None)
        self.unusable.pop(node, None)
        self.unanswered[node] = None

    def node_of(self, offer_id: str) -> Node | None:
        return self._node_of.get(offer_id)

    def rescind(self, node: Node, offer_id: str) -> None:
        del self._node_of[offer_id], node.offers[offer_id]
        node.recount_free()
        if not node.offers:
            self.kept.pop(node, None)

    def reopen(self, node: Node) -> None:
        """Has the node's offers, if any are kept, answered again."""
        if node.offers:
            self.unanswered[node] = None

    def take_unanswered(self, only_used: bool) -> list[Node]:
        """Returns the nodes to answer now: all, or only those that have launches."""
        used, self.launched_on = self.launched_on, []
        if not only_used:
            nodes, self.unanswered = list(self.unanswered), {}
            return nodes
        nodes = [node for node in dict.fromkeys(used) if node.launching]  # matching may have moved them all away
        for node in nodes:
            del self.unanswered[node]
        return nodes

    def give_back(self, node: Node, rest: Unoffered) -> list[str]:
        """Returns the ids of the node's offers, which are now answered."""
        offer_ids = list(node.offers)
        for offer_id in offer_ids:
            del self._node_of[offer_id]
        node.offers.clear()
        node.free = node.unclaimed = 0
        self.kept.pop(node, None)
        self._revived.pop(node, None)
        nodes = self.refused if rest is REFUSED else self.freed if rest is FREED else self.unusable
        nodes[node] = None
        return offer_ids

    def expect(self, node: Node) -> None:
        """Notes that the node has vacant resources which we want, and which are not on offer."""
        self._revived.pop(node, None)
        if node.usable:
            self.freed[node] = None

    def expect_despite_filter(self, node: Node) -> None:
        """Notes that the node has vacant resources which we want, and which an earlier refusal may hide."""
        if node in self.unusable:
            self.refused[node] = self.unusable.pop(node)
        self.expect(node)

    def note_revive(self, due: float) -> None:
        for node in (*self.refused, *self.freed):
            self._revived.setdefault(node, due)
        self.refused, self.freed, self.unusable, self.suppressed = {}, {}, {}, False

    def take_overdue(self, now: float) -> list[Node]:
        """Returns the nodes whose offers a revive should have brought by now."""
        overdue = list(takewhile(lambda node: self._revived[node] <= now, self._revived)) if self._revived else []
        for node in overdue:
            del self._revived[node]
        return overdue

    def forget(self, node: Node) -> None:
        for offer_id in list(node.offers):
            self.rescind(node, offer_id)
        for nodes in (self.freed, self.refused, self.unusable, self._revived):
            nodes.pop(node, None)
        self.reserved.discard(node)
