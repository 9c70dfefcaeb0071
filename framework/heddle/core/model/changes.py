"""What has changed since the parts that react to it last looked.

Code that changes something says what happened, by one of the named calls. Only this class knows who must react.
"""

from dataclasses import dataclass, field

from heddle.core.model.accounts import QueuePartition
from heddle.core.model.jobs import Job
from heddle.core.model.nodes import Node


@dataclass(slots=True, eq=False, repr=False)
class Changes:
    # Read and cleared by `lifecycle.recompute`.
    topology: bool = True
    dimensions: bool = False
    availability: bool = False
    # Read and cleared by `scheduler`.
    refreshed: int = 0  # nodes and jobs
    # Read and cleared by `cluster.hosts`.
    hosts: bool = False
    # Read and cleared by `allocate.round`.
    allocation: bool = False
    usage: bool = False
    freed: dict[Node, None] = field(default_factory=dict)
    limits: dict[QueuePartition, None] = field(default_factory=dict)
    demanding: dict[QueuePartition, None] = field(default_factory=dict)
    reordered: dict[QueuePartition, None] = field(default_factory=dict)
    estimates: dict[QueuePartition, None] = field(default_factory=dict)
    # Read and cleared by `accounting.starvation`, `preempt.round` and `cluster.revive`.
    leaves: dict[QueuePartition, None] = field(default_factory=dict)
    preemption: bool = False
    unseen_demand: bool = False  # tasks wait that have never been shown the offers that we refused
    eased_demand: bool = False
    # Read and cleared by `allocate.restore`, which stores them.
    holders: dict[Job, None] = field(default_factory=dict)

    def topology_changed(self) -> None:
        """A node has come, gone or changed, or the config has."""
        self.topology = self.hosts = True

    def recomputed(self, count: int) -> None:
        """All that follows from so many nodes and jobs has been worked out again."""
        self.refreshed += count

    def drain_changed(self) -> None:
        self.hosts = True

    def resource_discovered(self) -> None:
        self.topology = self.dimensions = True

    def availability_changed(self) -> None:
        """The part of the nodes that we can use has changed."""
        self.availability = self.unseen_demand = self.allocation = True

    def offers_changed(self) -> None:
        """An offer has arrived, or one that was held may be free for others."""
        self.allocation = True

    def capacity_freed(self, node: Node) -> None:
        self.freed[node] = None
        self.allocation = True

    def claim_released(self, node: Node) -> None:
        """A hold needs less of the node than it did, so others may want what we have refused there."""
        self.allocation = True
        self.eased_demand |= not node.offers

    def holds_changed(self, job: Job) -> None:
        """The job holds other room than before, or has become first or ceased to be."""
        self.holders[job] = None

    def precedence_changed(self) -> None:
        """Other asks may now pass a hold, and so want what we have refused."""
        self.eased_demand = self.allocation = True

    def headroom_changed(self, partition: QueuePartition) -> None:
        """A task has started or ended under a limit that holds wait for."""
        self.limits[partition] = None

    def demand_added(self, leaf: QueuePartition) -> None:
        self.demanding[leaf] = self.reordered[leaf] = self.leaves[leaf] = None
        self.unseen_demand = self.allocation = True

    def limit_eased(self, leaf: QueuePartition) -> None:
        """A limit or a delay that kept the leaf's tasks from their turn may have lifted."""
        self.demanding[leaf] = self.reordered[leaf] = None
        self.eased_demand = self.allocation = True

    def estimates_changed(self, leaf: QueuePartition) -> None:
        """The leaf's waiting jobs may be in another order, because of their expected run times."""
        self.estimates[leaf] = None
        self.limit_eased(leaf)

    def search_stopped(self, leaf: QueuePartition) -> None:
        """One of the leaf's gangs may now find nodes that it could not."""
        self.reordered[leaf] = None
        self.allocation = self.preemption = True

    def usage_changed(self, leaf: QueuePartition) -> None:
        """The leaf uses, holds or wants another amount than before."""
        self.reordered[leaf] = self.leaves[leaf] = None
        self.usage = True

    def victims_changed(self) -> None:
        """Preemption may now find what it could not."""
        self.preemption = True
