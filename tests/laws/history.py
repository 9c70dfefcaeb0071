"""A run as a list of moments, which is all that the laws are checked against."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from tests.laws.capacity import Capacity
from tests.laws.estimates import Estimates, max_waits
from tests.laws.state import State

ALLOCATION_ROUND = 1.0
PROMISING = ("reserved", "gang_collecting")


@dataclass(slots=True, eq=False)
class Moment:
    """One decision, and the time until the next one that changed something."""

    time: float
    until: float
    before: State  # what the decision was made on: after its events, and before its launches and kills
    after: State
    submitted: Sequence = ()
    ended: Sequence = ()
    stopped: Sequence = ()
    launched: Sequence = ()
    nodes_changed: Collection = ()  # by name
    restarted: bool = False
    changed: Collection = ()  # the jobs that their users have held, released, updated, or killed or retried tasks of
    views: dict = field(default_factory=dict)  # of the jobs that were looked at
    settled: bool = False  # all jobs were looked at, and nothing was in flight

    @property
    def lasts(self):
        return self.until > self.time

    @property
    def upset(self):
        return bool(self.nodes_changed) or self.restarted


class History:
    def __init__(self, policy, nodes, quota=None, offer_delay=0.0):
        self.policy, self.quota = policy, quota
        self.delay, self.grace = policy.preemption.delay, policy.preemption.grace
        self.lend_after = policy.reservations.lend_after
        # Under a quota, Mesos may offer the nodes only one after another.
        self.slack = 3 * (offer_delay + ALLOCATION_ROUND) * (len(nodes) if quota else 1) + 2
        self.jobs, self.attempts = {}, {}
        self._awaited = {}  # by lost node: until when a gang may wait for it
        self.preempted_for = defaultdict(list)  # by job id: the times at which victims were stopped for it
        state = State(Capacity(policy, quota, nodes), Estimates(max_waits(policy.root)))
        self.moments = [Moment(0.0, 0.0, state, state)]

    @property
    def state(self):
        return self.moments[-1].after

    @property
    def end(self):
        return self.moments[-1].until

    def record(
        self,
        now,
        *,
        nodes=None,
        restarted=False,
        submitted=(),
        closed=(),
        changed=(),
        ended=(),
        stopped=(),
        launched=(),
    ):
        """Adds a decision. `closed` are the jobs that will start nothing more, and `nodes` is all of them or None.

        `changed` has a job's new terms, and how many of its tasks have yet to run after the decision.
        """
        self.last_until(now)
        before = after = self.state.copy()
        for job in submitted:
            self.jobs[job.id] = job
            before.change(job, job.tasks[0].terms, 1 if job.gang else job.tasks[0].count)
        for job in closed:
            job.closed = now
            before.change(job, before.terms[job], 0)
        for attempt in ended:
            attempt.ended = now
            before.end(attempt, now)
        released = [job for job, terms, _ in changed if terms.max_parallel and not before.terms[job].max_parallel]
        before.estimates = before.estimates.at(now, [*submitted, *released], ended, before.running)
        for job, terms, ready in changed:
            starting = sum(attempt.job is job for attempt in launched)
            before.change(job, terms, min(1, ready + starting) if job.gang else ready + starting)
        differing = self._change_nodes(now, before, nodes)
        if stopped or launched:
            after = before.copy()
            for attempt in launched:
                self.attempts[attempt.id] = attempt
                after.launch(attempt)
            for attempt in stopped:
                after.stop(attempt)
                self.preempted_for[attempt.made_way_for].append(now)
            started = {attempt.job for attempt in launched}
            after.promises = {job: reason for job, reason in after.promises.items() if job not in started}
        changes = submitted, ended, stopped, launched, differing, restarted, [each[0] for each in changed]
        self.moments.append(Moment(now, now, before, after, *changes))

    def look(self, now, held, views, settled=False):
        """Notes what the scheduler says at the end of an instant: who holds which node, and why jobs wait."""
        if self.moments[-1].time != now:
            self.record(now)
        moment = self.moments[-1]
        if moment.before is moment.after:
            moment.after = moment.before.copy()
        state = moment.after
        moment.views, moment.settled, state.held = views, settled, held
        said = [(job, reason) for job, view in views.items() for reason in view.reasons]
        state.promises = {job: reason for job, reason in state.promises.items() if job not in views}
        state.promises |= {job: each for job, each in said if each.code in PROMISING and each.until is not None}
        expected = {job: each.until for job, each in said if each.code == "expected_start" and views[job].reserved}
        state.plans = {job: start for job, start in state.plans.items() if job not in views}
        state.plans |= {job: start for job, start in expected.items() if job in state.estimates.due}
        state.yielding = state.yielding - views.keys() | {job for job, each in said if each.code == "guarantees_first"}
        state.put_off = state.put_off - views.keys() | {job for job, each in said if each.code == "guarantee_full"}

    def last_until(self, now):
        """Lets time pass. The end of a `max_wait`, or of the wait for a lost node, is a moment in any case."""
        while (due := min((*self.state.estimates.due.values(), *self._awaited.values()), default=now)) < now:
            self.record(due)
        self.moments[-1].until = now

    def _change_nodes(self, now, state, nodes):
        """Gives the state these nodes, and the lost ones that are still awaited. Returns the names that differ."""
        known = state.capacity.nodes
        listed = known if nodes is None else {node.name: node for node in nodes}
        differing = {name for name in known | listed if known.get(name) != listed.get(name)}
        lost = (known[name] for name in differing if name not in listed and not known[name].draining)
        awaited = self._awaited | dict.fromkeys(lost, now + self.policy.faults.unreachable_timeout)
        awaited = {node: until for node, until in awaited.items() if now < until and node.name not in listed}
        if differing or awaited != self._awaited:
            self._awaited = awaited
            state.resize(Capacity(self.policy, self.quota, list(listed.values()), list(awaited)))
        return differing
