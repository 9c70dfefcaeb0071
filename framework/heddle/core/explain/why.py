"""The fifth law: `why` puts into reasons what the gates, the check of limits and the check of nodes return."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice

from heddle.core.accounting import guarantees, limits, ordering
from heddle.core.accounting.limits import OverLimit
from heddle.core.explain.estimate import Estimates
from heddle.core.explain.nodes import NodeInquiry, gang_ahead
from heddle.core.explain.turn import NAMED
from heddle.core.lifecycle import feasibility
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.holds import Hold, HoldKind
from heddle.core.model.jobs import Ask, Gate, Job
from heddle.core.model.state import State
from heddle.core.plan import checks, placeholders
from heddle.core.values import waits
from heddle.core.values.reasons import Code, Reason, group_of
from heddle.core.values.records import AttemptState
from heddle.core.values.resources import lacking, least, shortfall

# These come last, since they follow from whatever holds up the rest of the job.
SECONDARY = (Code.IN_SERIES, Code.AFTER, Code.SHORTEST_FIRST, Code.EXPECTED_START)


class Inquiry:
    """Answers questions about one state, and is good until the next event."""

    def __init__(self, state: State) -> None:
        self._state, self._nodes = state, NodeInquiry(state)
        self._estimates = Estimates(state, self._nodes.by_room)
        self._left_in = cache(_left_in)

    def reasons(self, job: Job) -> tuple[Reason, ...]:
        """Returns why the job's tasks wait, the most telling reason first."""
        if job.record.ending:
            return ()
        state, found = self._state, list[Reason]()
        if job.id in state.breaker.streak.jobs and (pause := state.breaker.reason()):
            found.append(pause)
        for ask in job.asks:
            if not (job.gang_tries and ask.group):
                found += self._waiting(ask)
            found += _attempts(ask)
        for ask in job.asks:
            if len(ask.history.failed) > ask.spec.allow_failures:
                found.append(next(iter(ask.history.failed.values())))
        if len(found) < 2:
            return tuple(found)
        unique = {(reason.code, group_of(reason), getattr(reason, "host", None)): reason for reason in found}
        return tuple(sorted(unique.values(), key=lambda reason: reason.code in SECONDARY))

    def _waiting(self, ask: Ask) -> Iterator[Reason]:
        if ask.gates:
            yield from islice(self._closed_gates(ask), 1)
        elif ask.pending:
            yield from self._pending(ask)
        elif ask.backlog.withheld:
            yield waits.MaxParallel(ask.spec.name, ask.backlog.withheld, ask.spec.max_parallel or 0)
        elif ask.job.gang_tries and any(each.record.stopping for each in ask.job.attempts):
            yield _restart(ask.job)
        if ask.backing_off:
            retry_at = min(timer.at for timer in ask.backing_off.values())
            yield waits.Backoff(ask.spec.name, len(ask.backing_off), retry_at)

    def _closed_gates(self, ask: Ask) -> Iterator[Reason]:
        """Yields the reason of each closed gate that has something to say, the most telling first."""
        job, record, gates = ask.job, ask.job.record, ask.gates
        if Gate.HELD in gates and record.held_by is not None:
            yield waits.Held(record.held_by)
        if Gate.DEPENDENCY in gates:
            yield waits.Dependency(record.awaited[:NAMED], total=len(record.awaited))
        if Gate.SLOT in gates and job.waiting_for_slot:
            usage, place = job.waiting_for_slot
            yield usage.why_full(place_in_line=bisect_left(usage.waiting_for_slot, place) + 1)
        if Gate.RESTART in gates:
            yield _restart(job)
        if Gate.INFEASIBLE in gates and ask.infeasible and ask.backlog.size:
            yield ask.infeasible
        if Gate.LAUNCH_PAUSE in gates and (pause := self._state.breaker.reason()):
            yield pause
        if Gate.AFTER in gates and ask.backlog.size:
            left = self._left_in(job)
            names = tuple(name for name in ask.spec.after if name in left)
            yield waits.After(ask.spec.name, names, unfinished=sum(left[name] for name in names))

    def _pending(self, ask: Ask) -> Iterator[Reason]:
        state, group = self._state, None if ask.task_class.gang else ask.spec.name
        hold = self._nearest_hold(ask)
        if state.cluster.surveyed and (unplaceable := feasibility.no_such_place(state, ask)):
            yield unplaceable
        blocker = checks.check_limits(checks.request_of(state, ask, hold))
        # A hold's wait for its queue's headroom is told as that, unless it has a start in sight.
        if hold and not (blocker and not hold.urgent and not hold.promised):
            yield self._holding(hold)
        elif blocker:
            yield self._at_limit(ask, blocker)
        if not blocker and ask.wanting and not (hold and not hold.charged):
            if hold and (blocker := checks.check_limits(checks.request_of(state, ask))):
                yield self._at_limit(ask, blocker)
            elif not state.offers.connected:
                yield waits.NoMaster()
            else:
                yield from self._nodes.reasons(ask)
        elif hold and not hold.urgent:
            yield from self._nodes.preemption_prospect(ask)[1]
        rivals = ask.hold_wait.displaced_by if ask.hold_wait else ()
        if rivals and (
            any(each.used and each.leaf is not ask.leaf for each in rivals) or guarantees.leave_no_room(ask)
        ):
            yield waits.GuaranteesFirst(group, ask.leaf.queue.path)
        if (level := ask.awaited_guarantee) and not guarantees.covers(level, ask.step):
            yield waits.GuaranteeFull(group, level.queue.path)
        if ask.job.estimate_cap and ask.job.max_wait and not (hold and hold.urgent):
            seconds = ordering.expected_run_time(ask)
            known = seconds if seconds < math.inf else None
            yield waits.ShortestFirst(ask.leaf.queue.path, run_time=known, by_age_at=ask.job.max_wait.at)
        if not (hold and (hold.urgent or hold.promised)) and (start := self._estimates.start_of(ask, hold)):
            yield waits.ExpectedStart(group, start)

    def _at_limit(self, ask: Ask, blocker: OverLimit) -> Reason:
        """Preemption can make room under a queue's maximum or the quota, but never under a user's limit or a cap."""
        reason = limits.explain(self._state, ask, blocker)
        if not isinstance(blocker.account, QueuePartition):
            return reason
        return replace(reason, preempts_at=self._nodes.preemption_prospect(ask, under=blocker.account)[0])

    def _nearest_hold(self, ask: Ask) -> Hold | None:
        """Returns the hold that is nearest to starting. One on standby counts only while it keeps something idle."""
        shown = [hold for hold in ask.holds if hold.charged] or [hold for hold in ask.holds if self._nodes.keeps(hold)]

        def distance(hold: Hold) -> tuple[bool, float, float]:
            return not hold.urgent, hold.start, sum(shortfall(size, node.vacant()) for node, size in hold.nodes.items())

        return min(shown, key=distance, default=None)

    def _holding(self, hold: Hold) -> Reason:
        ask, unpack = hold.ask, self._state.dimensions.unpack
        preempting = hold.kind is HoldKind.PREEMPTION
        starts_by = max(hold.start, self._state.now) if hold.promised or preempting else None
        earlier = (other for node in hold.nodes for other in node.claims if other.rank < hold.rank and other.charged)
        if ask.task_class.gang and starts_by is None and (ahead := next((h for h in earlier if h.collects), None)):
            return gang_ahead(ahead)
        recallable = (
            self._state.holds.borrowers.get(ask.job.id, ()) if self._state.policy.preemption.takes_victims else ()
        )
        loans = (each for each in recallable if each.node in hold.nodes)
        borrowers = tuple(dict.fromkeys(each.ask.job.id for each in loans if not each.record.stopping))[:NAMED]
        if ask.task_class.gang:
            placed, members = placeholders.of_hold(hold), ask.job.spec.task_count
            return waits.GangCollecting(placed, members, starts_by, preempting, borrowers)
        node = hold.slots[0].node
        return waits.Reserved(
            Code.PREEMPTING if preempting else Code.RESERVED,
            ask.spec.name,
            node.agent.hostname,
            held=unpack(least(ask.size, node.vacant())),
            missing=unpack(lacking(ask.size, node.vacant())),
            reservations=max(1, ask.held),
            starts_by=starts_by,
            borrowers=borrowers,
        )


def _restart(gang: Job) -> Reason:
    return waits.GangRestarting(running=gang.live, retry_at=gang.restart.at if gang.restart else None)


def _left_in(job: Job) -> dict[str, int]:
    """Returns how many tasks have yet to succeed in each group that is not done."""
    return {each.spec.name: each.spec.count - each.history.totals.succeeded for each in job.asks if not each.done}


def _attempts(ask: Ask) -> Iterator[Reason]:
    name = ask.spec.name
    records = [each.record for each in ask.attempts if each.record.state is not AttemptState.RUNNING]
    if fetching := [each for each in records if each.state is AttemptState.FETCHING]:
        yield waits.Fetching(name, len(fetching), fetching[0].hostname)
    if suspended := [each for each in records if each.state is AttemptState.SUSPENDED]:
        jobs = tuple(dict.fromkeys(each.made_way_for or "" for each in suspended))[:NAMED]
        yield waits.Suspended(name, len(suspended), suspended[0].hostname, jobs)
    if away := [(timer.at, each.record.hostname) for each in ask.attempts if (timer := each.unreachable_timeout)]:
        yield waits.Unreachable(name, len(away), host=away[0][1], given_up_at=min(away)[0])
    if ask.followers_launched:
        yield waits.InSeries(name, ask.followers_launched)
