"""Why a job's tasks wait. It puts to each ask the same questions that a round of allocation does."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from heddle.core.accounting import limits
from heddle.core.explain.why_no_room import NAMED, RoomInquiry, kept_off
from heddle.core.lifecycle import feasibility
from heddle.core.model.jobs import Ask, Gathering, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.records import AttemptState, Level
from heddle.core.values.resources import fits, lacking, least, shortfall, unpack

# These come last, since they follow from whatever holds up the rest of the job.
SECONDARY = (Code.AFTER,)


class Inquiry:
    """Good until the next event."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._room = RoomInquiry(state)

    def reasons(self, job: Job) -> tuple[Reason, ...]:
        """The most telling first."""
        if job.ending:
            return ()
        if job.held_back:
            tally, place = job.held_back
            reason = tally.reason(Code.MAX_RUNNING_JOBS, tally.running_jobs, tally.cap.max_running_jobs)
            return (replace(reason, names=(str(bisect_left(tally.waiting, place) + 1),)),)
        breaker = self._state.breaker
        if (job.id in breaker.held or job.id in breaker.streak.jobs) and (pause := breaker.reason()):
            stuck = [ask.stuck for ask in job.asks if ask.stuck]
            return (pause, *stuck, *(reason for ask in job.asks for reason in _attempts(ask)))
        if job.gang_tries:
            found = [*self._gang(job), *(reason for ask in job.asks for reason in _attempts(ask))]
        else:
            found = [reason for ask in job.asks for reason in (*self._group(ask), *_attempts(ask))]
        return tuple(sorted(found, key=lambda reason: reason.code in SECONDARY))

    def _group(self, ask: Ask) -> Iterator[Reason]:
        name = ask.spec.name
        if ask.stuck and (ask.backlog.count or ask.awaited):
            yield ask.stuck
        elif ask.awaited:
            waiting = (each for each in ask.job.asks if ask in each.followers and each.succeeded < each.spec.count)
            left = {each.spec.name: each.spec.count - each.succeeded for each in waiting}
            yield Reason(Code.AFTER, name, names=tuple(left), count=sum(left.values()))
        else:
            yield from self._reservation(ask)
            if ask.backlog.count:
                yield from self._backlog(ask)
        if ask.cooling:
            until = min(timer.at for timer in ask.cooling.values())
            yield Reason(Code.BACKOFF, name, count=len(ask.cooling), until=until)

    def _gang(self, job: Job) -> Iterator[Reason]:
        state, lead = self._state, job.asks[0]
        if job.restart or any(attempt.stopping for attempt in job.attempts):
            yield Reason(Code.GANG_RESTARTING, count=job.live, until=job.restart.at if job.restart else None)
        elif not lead.backlog.count:
            return
        elif lead.stuck:
            yield lead.stuck
        elif job.gathering and job.gathering.plan:
            yield _collecting(job.gathering)
        elif job.gathering:
            yield kept_off(lead, list(filter(lead.kind.suits, state.cluster.present)))
        elif reason := self._limit(lead):
            yield reason
        elif ahead := state.gatherings.get(job.label):
            yield Reason(Code.GANG_AHEAD, names=(ahead.job.id,), until=holds.finite(ahead.promise))
        else:
            yield from self._room.reasons(lead)

    def _reservation(self, ask: Ask) -> Iterator[Reason]:
        if not ask.reservations:
            return
        nearest = min(ask.reservations, key=lambda each: shortfall(ask.size, each.node.free))
        node = nearest.node
        yield Reason(
            Code.PREEMPTING if nearest.backed else Code.RESERVED,
            ask.spec.name,
            node=node.agent.hostname,
            needed=unpack(lacking(ask.size, node.free)),
            available=unpack(least(ask.size, node.free)),
            count=len(ask.reservations),
            until=holds.finite(holds.promise(node, ask.size, self._state.now)),
        )

    def _backlog(self, ask: Ask) -> Iterator[Reason]:
        if self._state.cluster.surveyed and (homeless := feasibility.no_such_place(self._state, ask)):
            yield homeless
        if (reason := self._limit(ask)) or (ask.backlog.strict and (reason := self._strict_places(ask))):
            yield reason
        elif not ask.backlog.goes_anywhere(ask.waited) and (ask.passed_over_at is not None or ask.backlog.strict):
            yield from _locality(ask)
        elif ask.spread is not None and (reason := self._spread(ask, self._state.cluster.present)):
            yield reason
        else:
            yield from self._room.reasons(ask)

    def _limit(self, ask: Ask) -> Reason | None:
        if account := limits.obstacle(ask, ask.step):
            return limits.reason(ask, account)
        if (keeper := limits.keeper(ask)) and (ahead := keeper.barred_for):
            return replace(limits.reason(ahead, keeper), group=ask.spec.name, names=(ahead.job.id,))
        return None if self._state.supply.connected else Reason(Code.NO_MASTER)

    def _strict_places(self, ask: Ask) -> Reason | None:
        """All its waiting tasks are strict, and none of their nodes would take them even with room."""
        cohorts, cluster = [cohort for cohort in ask.backlog.cohorts() if cohort.count], self._state.cluster
        if not all(cohort.strict for cohort in cohorts):
            return None
        hosts = dict.fromkeys(chain.from_iterable(cohort.hosts for cohort in cohorts))
        racks = dict.fromkeys(chain.from_iterable(cohort.racks for cohort in cohorts))
        nodes = list(filter(ask.kind.suits, cluster.nodes_in(hosts, racks)))
        if not nodes or any(node.usable and ask.allows(node, self._state.now) for node in nodes):
            return None
        return self._spread(ask, nodes) or kept_off(ask, nodes)

    def _spread(self, ask: Ask, among: list[Node]) -> Reason | None:
        spec, nodes = ask.spec, [node for node in among if node.usable and ask.kind.suits(node)]
        roomy = [node for node in nodes if fits(ask.size, node.vacant())] or nodes
        if ask.spread is None or not roomy or any(ask.spread_left(node, ask.spread) > 0 for node in roomy):
            return None
        by_host = spec.max_per_host and ask.spread["host", roomy[0].agent.hostname] >= spec.max_per_host
        allowed, place = (spec.max_per_host, "host") if by_host else (spec.max_per_rack, "rack")
        return Reason(Code.SPREAD_LIMIT, spec.name, allowed=allowed, detail=place)


def _attempts(ask: Ask) -> Iterator[Reason]:
    if fetching := [each for each in ask.attempts if each.state is AttemptState.FETCHING]:
        yield Reason(Code.FETCHING, ask.spec.name, node=fetching[0].hostname, count=len(fetching))
    if suspended := [each for each in ask.attempts if each.state is AttemptState.SUSPENDED]:
        names = tuple(dict.fromkeys(each.made_way_for or "" for each in suspended))[:NAMED]
        yield Reason(Code.SUSPENDED, ask.spec.name, node=suspended[0].hostname, names=names, count=len(suspended))
    if away := [each for each in ask.attempts if each.write_off]:
        until = min(each.write_off.at for each in away if each.write_off)
        yield Reason(Code.UNREACHABLE, ask.spec.name, node=away[0].hostname, count=len(away), until=until)


def _locality(ask: Ask) -> Iterator[Reason]:
    tiers = [tier for tier in ask.backlog.tiers if tier.wait <= ask.waited]
    places = [(tier.level, name) for tier in tiers for name in list(tier.cohorts) if tier.cohort_at(name)]
    if places:
        names = tuple(name if level is Level.NODE else f"rack {name}" for level, name in places[:NAMED])
        later = next((tier for tier in ask.backlog.tiers if tier.wait == ask.backlog.next_wait(ask.waited)), None)
        until, then = (ask.delay.at, later.level.value) if ask.delay and later else (None, None)
        yield Reason(Code.LOCALITY, ask.spec.name, names=names, count=len(places), until=until, detail=then)


def _collecting(gathering: Gathering) -> Reason:
    job = gathering.job
    return Reason(
        Code.GANG_COLLECTING,
        count=gathering.collected,
        allowed=job.spec.task_count,
        until=holds.finite(gathering.promise),
        detail="preempting" if gathering.backed else None,
    )
