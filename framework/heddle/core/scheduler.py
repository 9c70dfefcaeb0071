"""The core's one entry point: events go in, and a decision comes out."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar

from heddle.core.accounting import ledger, locality, run_times, starvation
from heddle.core.admin import drains, management, recovery, task_control, updates
from heddle.core.allocate import restore, review
from heddle.core.allocate.round import allocate
from heddle.core.cluster import agents, blacklist, hosts, launch_pause, offers, revive, statuses
from heddle.core.explain import views
from heddle.core.explain.why import Inquiry
from heddle.core.lifecycle import admission, gang_timeout, progress, queue_mapping, recompute, termination
from heddle.core.model import grace
from heddle.core.model.budget import DEFAULT_BUDGET, Sweep
from heddle.core.model.queues import Tree
from heddle.core.model.state import PreemptionRounds, State
from heddle.core.model.timers import Due
from heddle.core.plan import suspension
from heddle.core.preempt import round as preemption
from heddle.core.values import events, waits
from heddle.core.values.commands import Decision, Usage
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.policy import Policy
from heddle.core.values.reasons import Reason
from heddle.core.values.records import AttemptRecord, JobRecord
from heddle.core.values.resources import Dimensions
from heddle.core.values.views import JobView, NodeTask, NodeView, QueueUse, QueueView

HANDLERS: Mapping[type[events.Event], Callable[[State, Any], None]] = {
    events.Connected: agents.on_connected,
    events.Disconnected: agents.on_disconnected,
    events.Surveyed: agents.on_agent_list,
    events.Offered: agents.on_offer,
    events.Rescinded: agents.on_rescind,
    events.MaintenancePlanned: agents.on_maintenance,
    events.NodeLost: agents.on_node_lost,
    events.CpuLending: agents.on_cpu_lending,
    events.ImageSupport: agents.on_image_support,
    events.Vacated: agents.on_vacated,
    events.Status: statuses.on_status,
    events.Submit: admission.submit,
    events.Recover: recovery.recover,
    events.KillJob: management.kill,
    events.KillTasks: task_control.kill,
    events.RetryJob: task_control.retry,
    events.HoldJob: management.hold,
    events.UpdateJob: updates.update,
    events.MoveJob: management.move,
    events.SetPriority: management.set_priority,
    events.RecoverHosts: drains.recover,
    events.RecoverRunTimes: run_times.recover,
    events.DrainHost: drains.drain,
    events.ResumeHost: drains.resume,
    events.ForgetHost: drains.forget,
    events.Reload: management.reload,
}

# Each is called with the state and the timer's arguments.
TIMERS: Mapping[Due, Callable[..., None]] = {
    Due.LOCALITY_DELAY: locality.on_delay_over,
    Due.DEFERRED_DELAY: locality.on_deferred_delay_over,
    Due.RETRY: progress.requeue,
    Due.GANG_RESTART: progress.restart_gang,
    Due.GANG_TIMEOUT: gang_timeout.on_timeout,
    Due.GANG_PACKING: review.on_packing_due,
    Due.LIFETIME: termination.on_lifetime_over,
    Due.DEPENDENCY_ENDED: admission.on_dependency_ended,
    Due.MAX_WAIT: run_times.review,
    Due.KILL_AGAIN: termination.kill,
    Due.SUSPEND_STATE_AGAIN: suspension.send_state,
    Due.UNREACHABLE_TIMEOUT: statuses.declare_lost,
    Due.HOLD_REVIEW: review.on_timer,
    Due.STARVATION: starvation.on_due,
    Due.PREEMPTION: preemption.on_timer,
    Due.JOB_BLACKLIST_EXPIRY: blacklist.on_job_expiry,
    Due.CLUSTER_BLACKLIST_EXPIRY: blacklist.on_cluster_expiry,
    Due.LOST_NODE_EXPIRY: agents.stop_awaiting,
    Due.MAINTENANCE: agents.follow_window,
    Due.DRAIN_DEADLINE: drains.on_deadline,
    Due.AVAILABILITY: lambda state: state.changes.availability_changed(),
    Due.PROBE: launch_pause.probe,
    Due.DECISION: lambda state: None,
}


def _schedule(state: State) -> None:
    """Allocates and preempts, and then answers the offers and asks for more."""
    state.allocation.resume()
    state.guarding.resume()
    if state.starved and state.changes.freed:
        preemption.claim_freed_room(state)
    allocate(state)
    starvation.review(state)
    if state.holds.recalling or preemption.is_due(state):
        preemption.preempt(state)
        allocate(state)  # a plan that needed no victim can start at once
        starvation.review(state)
        preemption.plan_next_round(state)
    offers.answer(state)
    revive.revive_or_suppress(state)


R_co = TypeVar("R_co", covariant=True)


class HasRecord(Protocol[R_co]):
    @property
    def record(self) -> R_co: ...


class Records(Mapping[str, R_co], Generic[R_co]):
    """The present record of each job or attempt, by its id."""

    def __init__(self, owners: Mapping[str, HasRecord[R_co]]) -> None:
        self._owners = owners

    def __getitem__(self, key: str) -> R_co:
        return self._owners[key].record

    def __contains__(self, key: object) -> bool:
        return key in self._owners

    def __iter__(self) -> Iterator[str]:
        return iter(self._owners)

    def __len__(self) -> int:
        return len(self._owners)


class Scheduler:
    """A new scheduler is disconnected. The times that it is given never go back."""

    def __init__(self, policy: Policy, budget: int = DEFAULT_BUDGET) -> None:
        dimensions = Dimensions()
        dimensions.add(policy.total or {})
        tree = Tree(policy.root, dimensions)
        rounds = PreemptionRounds(Sweep(budget))
        self.state = State(policy, dimensions, tree, Sweep(budget), Sweep(budget), Sweep(budget), rounds)
        self.jobs: Mapping[str, JobRecord] = Records(self.state.jobs)  # unfinished, oldest first
        self.attempts: Mapping[str, AttemptRecord] = Records(self.state.attempts)  # not yet ended, by `task_id`
        self._inquiry: Inquiry | None = None
        recompute.refresh(self.state)

    @property
    def policy(self) -> Policy:
        return self.state.policy

    def apply(self, now: float, event: events.Event) -> None:
        """Raises Refused, having changed nothing, for a request of a user or an operator that can't be met."""
        self.state.now, self._inquiry = now, None
        HANDLERS[type(event)](self.state, event)

    def decide(self, now: float) -> Decision:
        """Returns all that follows from the events since the last call. Call after each batch, and at `wake_at`."""
        state = self.state
        state.now, self._inquiry = now, None
        recompute.refresh(state)  # timers must see the nodes and queues as the events have left them
        if (due := state.timers.next_at()) is not None and due <= now:
            for timer in state.timers.take_due(now):
                TIMERS[timer.kind](state, *timer.arguments)
            recompute.refresh(state)
        revive.give_up_on_overdue(state)
        refreshed, state.changes.refreshed = state.changes.refreshed, 0
        if state.offers.connected and state.allocation.postpone(refreshed):
            state.timers.set(now, Due.DECISION)
        else:
            _schedule(state)
        restore.store(state)
        hosts.review(state)
        state.packing.resume()  # the next events share it with their decision
        decision = state.journal.close()
        decision.wake_at = state.timers.next_at()
        return decision

    def check_reload(self, policy: Policy) -> None:
        """Raises Refused exactly if Reload would."""
        management.check_reload(self.state, policy)

    def check_job(self, spec: JobSpec, user: User) -> str:
        """Returns its queue's path. Raises Refused if Submit would, however few jobs that queue had."""
        return admission.check_ahead(self.state, spec, user)

    def may_manage(self, user: User, owner: str, queue: str) -> bool:
        """The owner may, and so may an admin of the queue or, if that is gone, of its nearest ancestor."""
        return management.may_manage(self.state, user, owner, queue)

    def queue_for(self, spec: JobSpec, user: User) -> str:
        """Returns the path of the queue that Submit would choose, and creates none. Raises Refused if there is none."""
        return queue_mapping.place(self.state.tree, self.state.policy.placement, spec, user).path

    def view_job(self, job_id: str) -> JobView:
        self._inquiry = self._inquiry or Inquiry(self.state)
        return views.of_job(self.state, self.state.jobs[job_id], self._inquiry)

    def dead_ends(self, job_id: str) -> list[Reason]:
        """Returns why some of the job's tasks can never start. It costs far less than `view_job`."""
        return [ask.infeasible for ask in self.state.jobs[job_id].asks if ask.infeasible]

    def grace_cuts(self, job_id: str) -> list[Reason]:
        return list(grace.cuts(self.state.jobs[job_id], self.state.policy))

    def launch_pause(self) -> waits.LaunchesPaused | None:
        """Returns why launches are paused, if they are."""
        return self.state.breaker.reason()

    def view_queues(self) -> list[QueueView]:
        """Parents come before their children, and the unlabelled partition first."""
        return list(views.of_queues(self.state))

    def view_queue_use(self) -> list[QueueUse]:
        return list(views.of_queue_use(self.state))

    def view_nodes(self, hostname: str | None = None) -> list[NodeView]:
        """Returns the agents of one host or of all, with the lost ones."""
        return list(views.of_nodes(self.state, hostname))

    def each_node(self) -> Iterator[NodeView]:
        """Yields what `view_nodes` returns, each as it is when it is yielded. Events may come in between."""
        return views.of_nodes(self.state, None)

    def view_tasks_on(self, hostname: str) -> list[NodeTask]:
        return [views.of_attempt(each) for node in self.state.cluster.named(hostname) for each in node.attempts]

    def vacates_in_time(self, node_id: str) -> bool:
        """Returns whether the node's attempts are sure to be gone when its maintenance starts."""
        node = self.state.cluster.nodes.get(node_id)
        return node is None or drains.vacates_in_time(self.state, node)

    def open_usage(self, now: float) -> Iterator[Usage]:
        """Yields the usage of the attempts that still run, as far as it has not been billed, up to `now`."""
        return (ledger.interval(self.state, attempt, now) for attempt in self.state.attempts.values())
