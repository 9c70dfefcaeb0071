"""The core's one entry point: events go in, and a decision comes out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from heddle.core.accounting import ledger
from heddle.core.accounting import starvation as hunger
from heddle.core.admin import management, recovery
from heddle.core.allocate import round as allocation
from heddle.core.cluster import agents as survey
from heddle.core.cluster import offers, statuses
from heddle.core.cluster import revive as reviving
from heddle.core.explain import views as snapshots
from heddle.core.explain.why import Inquiry
from heddle.core.lifecycle import admission
from heddle.core.lifecycle import recompute as reshaping
from heddle.core.model import grace
from heddle.core.model.queues import Tree
from heddle.core.model.state import State
from heddle.core.preempt import round as preemption
from heddle.core.values import events
from heddle.core.values.commands import Decision, Usage
from heddle.core.values.job_spec import User
from heddle.core.values.policy import Policy
from heddle.core.values.reasons import Reason
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.core.values.views import JobView, NodeView, QueueView

HANDLERS: Mapping[type[events.Event], Callable[[State, Any], None]] = {
    events.Connected: survey.connect,
    events.Disconnected: survey.disconnect,
    events.Surveyed: survey.survey,
    events.Offered: survey.offer,
    events.Rescinded: survey.rescind,
    events.MaintenancePlanned: survey.plan_maintenance,
    events.NodeLost: survey.lose_node,
    events.Vacated: survey.vacate,
    events.Status: statuses.hear,
    events.Submit: admission.submit,
    events.Recover: recovery.recover,
    events.KillJob: management.kill,
    events.MoveJob: management.move,
    events.SetPriority: management.set_priority,
    events.Reload: management.reload,
}


class Scheduler:
    """It starts disconnected. The times that it is given never go back."""

    def __init__(self, policy: Policy) -> None:
        self.state = State(policy, Tree(policy.root))
        self.jobs: Mapping[str, JobRecord] = self.state.jobs  # unfinished, oldest first
        self.attempts: Mapping[str, AttemptRecord] = self.state.attempts  # not yet ended
        self._inquiry: Inquiry | None = None
        reshaping.refresh(self.state)

    @property
    def policy(self) -> Policy:
        return self.state.policy

    def apply(self, now: float, event: events.Event) -> None:
        """Raises Refused, having changed nothing, for Submit, KillJob, MoveJob, SetPriority and Reload."""
        self.state.now, self._inquiry = now, None
        HANDLERS[type(event)](self.state, event)

    def decide(self, now: float) -> Decision:
        """Call after each batch of events, and at `wake_at`."""
        state = self.state
        state.now, self._inquiry = now, None
        reshaping.refresh(state)
        for action in state.timers.due(now):
            action()
        reshaping.refresh(state)
        reviving.give_up_waiting(state)
        allocation.allocate(state)
        hunger.review(state)
        preemption.preempt(state)
        allocation.allocate(state)
        hunger.review(state)
        offers.answer(state)
        reviving.regulate(state)
        preemption.plan_next_round(state)
        decision, state.decision = state.decision, Decision()
        decision.wake_at = state.timers.next_at()
        return decision

    def check_reload(self, policy: Policy) -> None:
        """Raises Refused exactly if Reload would."""
        management.check_reload(self.state, policy)

    def may_manage(self, user: User, owner: str, queue: str) -> bool:
        """The owner may, and so may an admin of the queue or, if it is gone, of its nearest ancestor."""
        return management.may_manage(self.state, user, owner, queue)

    def view_job(self, job_id: str) -> JobView:
        self._inquiry = self._inquiry or Inquiry(self.state)
        return snapshots.of_job(self.state.jobs[job_id], self._inquiry, self.state.now)

    def grace_cuts(self, job_id: str) -> list[Reason]:
        return list(grace.cuts(self.state.jobs[job_id], self.state.policy))

    def launch_pause(self) -> Reason | None:
        """Returns why launches are paused, if they are."""
        return self.state.breaker.reason()

    def view_queues(self) -> list[QueueView]:
        """Parents come before their children, and the unlabelled partition first."""
        return list(snapshots.of_queues(self.state))

    def view_nodes(self) -> list[NodeView]:
        nodes = self.state.cluster.nodes.values()
        return [snapshots.of_node(self.state, node) for node in nodes if not node.lost or node.attempts]

    def open_usage(self, now: float) -> Iterator[Usage]:
        """The stretches of the attempts that still run, up to `now`."""
        return (ledger.stretch(attempt, now) for attempt in self.state.attempts.values())
