"""Who would get the next resources that an ask could use, by the allocator's own order and checks."""

from bisect import bisect_left
from functools import cache, lru_cache, partial
from operator import itemgetter
from typing import TypeAlias

from heddle.core.accounting import limits, ordering
from heddle.core.accounting.limits import OverLimit
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks
from heddle.core.values import waits
from heddle.core.values.reasons import Reason
from heddle.core.values.resources import most

NAMED = 3  # places or jobs that a reason lists
JobPlace: TypeAlias = tuple[tuple[float, ...], str]  # a position in its leaf, and its id


class TurnInquiry:
    """Good until the next event, because it remembers what it has worked out."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._next_for = cache(self._find_next)
        self._asks_in, self._jobs_in = cache(self._list_asks), lru_cache(self._list_jobs)
        self._suited_by = cache(partial(state.classes.suited_by, state.cluster.sets))

    def others_first(self, ask: Ask, node: Node) -> list[Reason]:
        """Returns who goes before the ask once the node has room for one of its tasks."""
        classes = self._state.classes
        rivals = self._suited_by(node) & classes.fitting(most(node.vacant(), ask.size)) | ask.task_class.bit
        winner = self._next_for(ask.root, rivals)
        if winner and winner.leaf is not ask.leaf:
            own, rival = _where_paths_part(ask, winner), _where_paths_part(winner, ask)
            if rival.rank() < own.rank():
                return [_queue_ahead(ask, own, rival)]
        return self._users_ahead(ask) or self._jobs_ahead(ask, rivals)

    def _find_next(self, root: QueuePartition, classes: int) -> Ask | None:
        while (ask := ordering.first(root, classes)) and not self._may_start(ask):
            classes &= ~ask.task_class.bit
        return ask

    def _may_start(self, ask: Ask) -> bool:
        return not checks.check_limits(checks.request_of(self._state, ask))

    def _list_asks(self, leaf: QueuePartition) -> list[tuple[int, JobPlace]]:
        """Returns the class and the place of each ask that may start, the last in line first."""
        asks = (ask for ask in leaf.waiting if ask.wanting and self._may_start(ask))
        places = [(ask.task_class.bit, (ordering.position(ask), ask.job.id)) for ask in asks]
        return sorted(places, key=itemgetter(1), reverse=True)

    def _list_jobs(self, leaf: QueuePartition, classes: int) -> list[JobPlace]:
        return sorted({place[1]: place for bit, place in self._asks_in(leaf) if bit & classes}.values())

    def _jobs_ahead(self, ask: Ask, classes: int) -> list[Reason]:
        jobs = self._jobs_in(ask.leaf, classes)
        count = bisect_left(jobs, (min(ordering.position(each) for each in ask.job.asks if each.leaf is ask.leaf), ""))
        ahead = tuple(job_id for _, job_id in jobs[: min(count, NAMED)])
        all_others = all(self._state.jobs[job_id].record.user != ask.job.record.user for job_id in ahead)
        fair = bool(ask.user.above) and all_others
        return [waits.JobsAhead(ask.spec.name, ask.leaf.queue.path, ahead, count, fair)] if count else []

    def _users_ahead(self, ask: Ask) -> list[Reason]:
        """Returns the user limit if the user has their part of the leaf, so that no priority would win them more."""
        user, rule = ask.user, ask.leaf.queue.settings.user_limit
        if not (rule and rule.minimum_percent < 100 and user.used and ask.leaf.active_users.weight > user.weight):
            return []
        at_limit = limits.limit_of(self._state, user).excess(user.used, ask.step)
        return [limits.explain(self._state, ask, OverLimit(user))] if at_limit else []


def _where_paths_part(ask: Ask, other: Ask) -> QueuePartition:
    """Returns the highest of the ask's queues that the other is not in."""
    return next(each for each in ask.path if each.parent in other.path)


def _queue_ahead(ask: Ask, own: QueuePartition, rival: QueuePartition) -> Reason:
    counts_held = any(each.reserved and each.absolute_capacity for each in (own, rival))
    return waits.OtherQueuesFirst(
        ask.spec.name, own.queue.path, _load(own), rival.queue.path, _load(rival), counts_held
    )


def _load(partition: QueuePartition) -> float | None:
    return round(partition.of_guarantee.of(partition.used), 4) if partition.absolute_capacity else None
