"""Why an ask that no limit holds back has no room: it isn't offered, it is held, others go first, or there is none."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cache
from itertools import chain

from heddle.core.accounting import limits
from heddle.core.accounting import ordering as line
from heddle.core.accounting import starvation as hunger
from heddle.core.model.accounts import AskPlace, Share
from heddle.core.model.classes import Kind
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.plan.gang_fit import Seating
from heddle.core.preempt.victims import might_be_over
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.resources import Vector, fits, lacking, shortfall, unpack

NAMED = 3  # places or jobs that a reason lists


class RoomInquiry:
    """Good until the next event, because it remembers what it has worked out."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._lines: dict[Share, list[AskPlace]] = {}  # each job's first place
        self._has_debtor = cache(_has_debtor)
        self._nearest: dict[tuple[Kind, float], Node | None] = {}

    def reasons(self, ask: Ask) -> Iterator[Reason]:
        name, needed = ask.spec.name, unpack(ask.size)
        node = self._nearest_node(ask)
        if node is None:
            suitable = list(filter(ask.kind.suits, self._state.cluster.present))
            yield kept_off(ask, suitable) if suitable else Reason(Code.NO_OFFER, name)
            return
        room, hostname = _room(node), node.agent.hostname
        if node.listed and fits(ask.size, room) and ask.kind.gang and (seats := self._seats(ask)) is not None:
            yield from self._others_first(ask)
            yield Reason(Code.NO_ROOM, count=seats, allowed=ask.job.spec.task_count, until=self._prospect(ask)[0])
            return
        if not node.listed or (fits(ask.size, room) and not node.held):
            yield Reason(Code.NO_OFFER, name, node=hostname if node.listed else None, needed=needed)
            return
        preempts_at, no_victims = self._prospect(ask)
        if fits(ask.size, room):
            yield from self._held(ask, node)
        yield from self._others_first(ask)
        if not fits(ask.size, room):
            available = {resource: unpack(room).get(resource, 0) for resource in needed}
            yield Reason(Code.NO_ROOM, name, node=hostname, needed=needed, available=available, until=preempts_at)
        yield from no_victims

    def _seats(self, ask: Ask) -> int | None:
        """For how many of its gang's members there is room, unless for all."""
        nodes = (node for node in self._state.cluster.present if node.usable and node.label == ask.kind.label)
        seating = Seating(self._state, ask.job).fill({node: _room(node) for node in nodes if not node.held})
        return None if seating.complete else len(seating.seats)

    def _nearest_node(self, ask: Ask) -> Node | None:
        state, kind = self._state, ask.kind
        picky = ask.shunned or ask.spread is not None or state.suspensions
        if not picky and (kind, ask.span) in self._nearest:
            return self._nearest[kind, ask.span]
        nodes = [node for node in state.cluster.present if node.usable and ask.allows(node, state.now)]
        alike = {(_room(node), node.held): node for node in reversed(nodes) if kind.suits(node)}
        nearest = alike[min(alike, key=lambda key: (shortfall(ask.size, key[0]), key[1]))] if alike else None
        if not picky:
            self._nearest[kind, ask.span] = nearest
        return nearest

    def _others_first(self, ask: Ask) -> list[Reason]:
        return _queues_ahead(ask) or _users_ahead(ask) or self._jobs_ahead(ask)

    def _jobs_ahead(self, ask: Ask) -> list[Reason]:
        leaf = ask.shares[0]
        if leaf not in self._lines:
            files = (file.asks for tenant in leaf.tenants.values() for file in tenant.files.values() if file.head)
            places = sorted(chain.from_iterable(files), reverse=True)
            self._lines[leaf] = sorted({place[3].job: place for place in places}.values())
        jobs = self._lines[leaf]
        count = bisect_left(jobs, min(map(line.place_of, ask.job.asks)))
        names = tuple(place[3].job.id for place in jobs[: min(count, NAMED)])
        return [Reason(Code.JOBS_AHEAD, ask.spec.name, leaf.queue.path, names=names, count=count)] if count else []

    def _held(self, ask: Ask, node: Node) -> Iterator[Reason]:
        state = self._state
        gathering = None if node.reservations else holds.gang_on(state, node)
        until = gathering.promise if gathering else holds.promise(node, holds.reserved_on(node), state.now)
        lending = state.policy.reservations.backfill
        names, hostname = holds.holders(state, node), node.agent.hostname
        yield Reason(
            Code.ROOM_HELD, ask.spec.name, node=hostname, names=names, until=holds.finite(until) if lending else None
        )

    def _prospect(self, ask: Ask) -> tuple[float | None, list[Reason]]:
        """When preemption may act for it or, if that time has passed, why it has not."""
        leaf, policy = ask.shares[0], self._state.policy.preemption
        owed = [share for share in hunger.branches(leaf) if hunger.is_starving(leaf, share) and self._has_debtor(share)]
        if not owed or leaf.hunger is None:
            return None, []
        off = "off" if not policy.enabled else "only observed" if policy.observe_only else None
        if leaf.hunger.action and not off:
            return leaf.hunger.at, []
        tried = leaf.thwarted_at >= leaf.hunger.at and not leaf.sweep_from
        return None, [Reason(Code.NO_VICTIMS, ask.spec.name, owed[0].queue.path, detail=off)] if off or tried else []


def kept_off(ask: Ask, nodes: list[Node]) -> Reason:
    """For an ask that may go to none of the nodes that suit it."""
    group = None if ask.kind.gang else ask.spec.name
    if node := next((node for node in nodes if node.usable and ask.yields_to_suspended(node)), None):
        return Reason(Code.RESUMING_FIRST, group, ask.job.queue, node=node.agent.hostname)
    return Reason(Code.NODES_UNAVAILABLE, group)


def _room(node: Node) -> Vector:
    return lacking(node.vacant(), node.suspended_cpus()) if node.suspended else node.vacant()


def _has_debtor(share: Share) -> bool:
    siblings = share.parent.queue.children.values() if share.parent else ()
    others = (queue.shares.get(share.label) for queue in siblings if queue is not share.queue)
    return any(other and might_be_over(other) for other in others)


def _queues_ahead(ask: Ask) -> list[Reason]:
    for share in reversed(ask.shares):
        if share.parent and share.place and (first := share.parent.children[0])[0] < share.place[0]:
            rival, name = first[3], ask.spec.name
            return [
                Reason(
                    Code.OTHER_QUEUES_FIRST,
                    name,
                    share.queue.path,
                    names=(rival.queue.path,),
                    count=_load(share),
                    allowed=_load(rival),
                )
            ]
    return []


def _users_ahead(ask: Ask) -> list[Reason]:
    """Its user has their part of the leaf. Idle room would be lent to them, but no priority wins them another's."""
    leaf, tenant = ask.shares[0], ask.tenant
    rule = leaf.queue.settings.user_limit
    if not (rule and rule.minimum_percent < 100 and tenant.used and leaf.crowd.active_weight > tenant.weight):
        return []
    return [limits.reason(ask, tenant)] if limits.limit_of(tenant).excess(tenant.used, ask.step) else []


def _load(share: Share) -> float | None:
    return round(share.load_of(share.used), 4) if share.stature else None
