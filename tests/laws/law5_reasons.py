"""Law 5: every waiting job has a reason, and what each reason claims is true."""

import math

from heddle.core.values.policy import Order
from tests.laws.preemption import node_to_reclaim
from tests.laws.sizes import NOTHING, RESOURCES, fits, minus, plus, size_of, total

# The generated workloads give no cause for these.
NEVER_TRUE = {"user_limit", "user_cap", "group_cap", "max_running_jobs", "after", "locality", "fetching", "suspended"}
NEVER_TRUE |= {"resuming_first", "unreachable", "no_master", "launches_paused"}


def check(history, verdict):
    unoffered_since = {}
    for moment in history.moments:
        state = moment.after
        for attempt in moment.launched:
            unoffered_since.pop(attempt.job, None)
        for job, view in moment.views.items():
            codes = [reason.code for reason in view.reasons]
            if "no_offer" in codes and all(node.foreign == NOTHING for node in state.capacity.nodes.values()):
                unoffered_since.setdefault(job, moment.time)
            else:
                unoffered_since.pop(job, None)
            if job in state.ready:
                _check_reasons(history, moment, job, view.reasons, verdict)
        for job, since in unoffered_since.items():
            if job in state.waiting and moment.until > since + history.slack:
                facts = f"it has said no_offer since {since:.1f}, and no other framework uses the cluster"
                verdict.broken(5, "false_no_offer", since + history.slack, job, None, facts)


def _check_reasons(history, moment, job, reasons, verdict):
    if not reasons:
        verdict.broken(5, "no_reason", moment.time, job, None, "it has tasks that wait, and no reason")
    for reason in reasons:
        code = str(reason.code)
        if not (moment.settled or code == "guarantees_first"):
            continue
        verdict.exercised[5, code] += 1
        claim = _never if code in NEVER_TRUE else CLAIMS.get(code)
        if claim and not claim(_Facts(history, moment), job, reason):
            facts = f"it says {' '.join([code, *reason.public_names])}, but it is not true that {claim.__doc__}"
            verdict.broken(5, f"false_{code}", moment.time, job, reason.node, facts)


class _Facts:
    def __init__(self, history, moment):
        self.state, self.capacity, self._views, self._jobs = (
            moment.after,
            moment.after.capacity,
            moment.views,
            history.jobs,
        )

    def named(self, reason):
        return [self._jobs.get(job_id) for job_id in reason.jobs]

    def holds(self, job):
        return job in self.state.holders or (job in self._views and bool(self._views[job].reserved))

    def held_under(self, queue):
        return total(size_of(view.reserved) for job, view in self._views.items() if queue in job.path)

    def competes(self, rival, job):
        """Returns whether the rival waits, and could use room that the job needs, on a node or under a limit."""
        state, capacity = self.state, self.capacity.unshared
        if rival is job or rival not in state.waiting or not capacity.feasible(rival):
            return False
        headroom = state.headroom(rival)
        if not all(fits(rival.size, left) for queue, left in headroom.items() if queue not in job.path):
            return False
        hosts = [{name for task in each.tasks for name in capacity.hosts(task)} for each in (rival, job)]
        return bool(hosts[0] & hosts[1]) or any(queue in job.path for queue in headroom)


def _never(facts, job, reason):
    """the workload gives cause for that"""
    return False


def _no_room(facts, job, reason):
    """no node that it may use has the room unused"""
    return not facts.state.fits_unused(job, without=facts.state.held if job.gang else ())


def _queue_max(facts, job, reason):
    """what runs and is held leaves too little under that limit"""
    if reason.queue not in job.path or not any(queue in facts.capacity.limit for queue in job.path):
        return False
    ahead = facts.named(reason)
    if not all(each in facts.state.waiting for each in ahead):
        return False
    limit = facts.capacity.limit.get(reason.queue, facts.capacity.maximum[reason.queue])
    left = minus(limit, plus(facts.state.charged[reason.queue], facts.held_under(reason.queue)))
    return not fits(total(each.size for each in (job, *ahead)), left)


def _room_held(facts, job, reason):
    """each job that it names holds room"""
    return bool(reason.jobs) and all(map(facts.holds, facts.named(reason)))


def _holds_room(facts, job, reason):
    """room is held for it"""
    return facts.holds(job)


def _preempting(facts, job, reason):
    """any task is being stopped"""
    return any(facts.state.live.values())


def _other_queues_first(facts, job, reason):
    """each queue that it names has a job that waits and could use that room"""
    rivals = [each for each in facts.state.waiting if each.leaf != job.leaf and facts.competes(each, job)]
    return bool(rivals) and all(any(name in each.path for each in rivals) for name in reason.names)


def _jobs_ahead(facts, job, reason):
    """each job that it names is ahead in its queue, waits, and could use that room"""
    fair = facts.capacity.order[job.leaf] is Order.FAIR
    return bool(reason.jobs) and all(
        facts.competes(each, job)
        and each.leaf == job.leaf
        and (fair or facts.state.place(each) < facts.state.place(job) or facts.holds(each))
        for each in facts.named(reason)
    )


def _shortest_first(facts, job, reason):
    """it is expected to run for so long, and its max_wait is over at that time"""
    expected = facts.state.expected_run_time(job)
    return reason.until == facts.state.estimates.due.get(job) and math.isclose(reason.count or math.inf, expected)


def _gang_ahead(facts, job, reason):
    """the gang that it names holds room, and could use the same room"""
    return all(facts.competes(each, job) and facts.holds(each) for each in facts.named(reason))


def _too_big(facts, job, reason):
    """the usable nodes could not hold it if they were empty"""
    return not facts.capacity.seats(job.members, facts.capacity.room)


def _no_matching_node(facts, job, reason):
    """no usable node meets its constraints"""
    nodes = [facts.capacity.nodes[name] for name in facts.capacity.room]
    return not all(any(map(task.allows, nodes)) for task in job.tasks)


def _nodes_unavailable(facts, job, reason):
    """it needs a node that is out of use"""
    return not facts.capacity.seats(job.members, facts.capacity.room, facts.state.spread(job))


def _over_queue_max(facts, job, reason):
    """it is larger than a maximum or the quota"""
    return not facts.capacity.within_limits(job)


def _spread_limit(facts, job, reason):
    """`max_per_host` keeps it off the nodes that have room"""
    return any(task.per_host <= task.count for task in job.tasks) and not facts.state.fits_unused(job, facts.state.held)


def _no_victims(facts, job, reason):
    """there is no borrowed work whose room it has a right to"""
    held = facts.held_under(job.leaf)
    return not (facts.state.fits_guarantee(job, besides=held) and node_to_reclaim(facts.state, job))


def _cannot_borrow(facts, job, reason):
    """it is not restartable, and would take its queue past its guarantee, after the jobs that it names"""
    ahead = total(each.size for each in facts.named(reason) if each in facts.state.waiting and not each.restartable)
    fitting = (facts.state.fits_guarantee(job, queue, plus(facts.held_under(queue), ahead)) for queue in job.path[:-1])
    too_much = not all(fitting) or facts.state.must_leave_room(job)
    return not job.restartable and job.leaf not in facts.capacity.alone and too_much


def _held(facts, job, reason):
    """it is on hold"""
    return not facts.state.terms[job].max_parallel


def _max_parallel(facts, job, reason):
    """more of its tasks have yet to run than `max_parallel` lets start"""
    return facts.state.ready[job] > facts.state.waiting.get(job, 0)


def _in_series(facts, job, reason):
    """a task of it runs, for others to follow"""
    return job in facts.state.running


def _guarantees_first(facts, job, reason):
    """another queue has guaranteed work that runs or waits"""
    return any(
        other.size[each] and facts.capacity.guarantee[queue][each]
        for other in (*facts.state.running, *facts.state.waiting)
        for queue in other.path
        if queue not in job.path
        for each in RESOURCES
    )


# Each claim's docstring completes "it is not true that". Any other code, such as `expected_start`, claims nothing here.
CLAIMS = {
    "no_room": _no_room,
    "queue_max": _queue_max,
    "room_held": _room_held,
    "reserved": _holds_room,
    "gang_collecting": _holds_room,
    "preempting": _preempting,
    "other_queues_first": _other_queues_first,
    "jobs_ahead": _jobs_ahead,
    "shortest_first": _shortest_first,
    "gang_ahead": _gang_ahead,
    "guarantee_full": _guarantees_first,
    "never_fits": _too_big,
    "gang_too_big": _too_big,
    "no_matching_node": _no_matching_node,
    "nodes_unavailable": _nodes_unavailable,
    "over_queue_max": _over_queue_max,
    "spread_limit": _spread_limit,
    "no_victims": _no_victims,
    "cannot_borrow": _cannot_borrow,
    "guarantees_first": _guarantees_first,
    "held": _held,
    "in_series": _in_series,
    "max_parallel": _max_parallel,
}
