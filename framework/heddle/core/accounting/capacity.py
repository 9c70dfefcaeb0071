"""What Heddle can really use of a node: nothing while it is out of service, and never what others have."""

from heddle.core.accounting import ledger
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values.resources import Vector, lacking, least

# Other frameworks' use may change with every offer, and dividing the cluster anew looks at every node and queue.
DIVIDE_AFTER = 1.0


def set_others_use(state: State, node: Node, foreign: Vector, withheld: Vector) -> None:
    """Changes how much of the node is not ours to use. Guarantees follow shortly."""
    before = node.capacity
    node.resize(node.total, foreign, withheld)
    if node.capacity != before:
        state.changes.capacity_freed(node)
        cluster = state.cluster
        cluster.timer = state.timers.bring_forward(cluster.timer, state.now + DIVIDE_AFTER, Due.AVAILABILITY)


def note_offers(state: State, node: Node) -> None:
    """Takes what is offered as proof that no other framework has it."""
    others = lacking(node.total, node.used + node.free + node.suspended_cpus())
    set_others_use(state, node, least(node.foreign, others), least(node.withheld, others))


def note_withheld(state: State, node: Node) -> None:
    """Gives up on the node's resources that should have been offered by now. Under a quota that proves nothing."""
    if not state.cluster.rationed:
        set_others_use(state, node, node.foreign, lacking(node.total, node.used + node.free + node.suspended_cpus()))


def update_service(state: State, node: Node) -> None:
    """Takes the node out of the guarantees or puts it back, together with the tasks that run there."""
    node.usable = node.in_service
    for attempt in node.attempts:
        ledger.change_attempt(state, attempt)
    state.changes.availability_changed()
