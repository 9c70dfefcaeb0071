"""Puts the check of nodes to every node that an ask could use, and reports the answer that came nearest to a start."""

import math
from collections.abc import Iterable, Iterator
from functools import cache, partial, reduce
from itertools import chain, takewhile

from heddle.core.accounting import guarantees, starvation
from heddle.core.allocate import gangs, review
from heddle.core.explain.turn import NAMED, TurnInquiry
from heddle.core.lifecycle import feasibility
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.classes import TaskClass
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask
from heddle.core.model.nearest import Nearest
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, gang_fit, holds, precedence, timeline
from heddle.core.plan.checks import NodeBlocker, NodeRule
from heddle.core.preempt import round as preemption
from heddle.core.preempt.victims import Candidates
from heddle.core.values import waits
from heddle.core.values.reasons import Reason
from heddle.core.values.records import Level
from heddle.core.values.resources import CPUS, Vector, fits, least, shortfall

# From the nearest to a start to the furthest. A hold stands for any hold.
NEARNESS = (
    None,
    NodeRule.NOT_OFFERED,
    NodeRule.RETRY_ELSEWHERE,
    Hold,
    NodeRule.NO_ROOM,
    NodeRule.SPREAD,
    NodeRule.RESUMING,
    NodeRule.UNAVAILABLE,
    NodeRule.MISMATCH,
)


class NodeInquiry:
    """Good until the next event, because it remembers what it has worked out."""

    def __init__(self, state: State) -> None:
        self._state, self._turn, self._candidates = state, TurnInquiry(state), Candidates(state)
        self.by_room = cache(partial(Nearest, state.cluster.sets, state.cluster.present, Node.unused))

    def reasons(self, ask: Ask) -> Iterator[Reason]:
        if ask.task_class.gang:
            return self._of_gang(ask)
        if ask.backlog.strict and (places := self._strict_places(ask)):
            blocker, node = self._nearest(ask, places)
            if isinstance(blocker, Hold) or blocker in (NodeRule.SPREAD, NodeRule.RESUMING, NodeRule.UNAVAILABLE):
                return self._of_task(ask, blocker, node)
        picky = ask.locality.passed_over_at is not None or ask.backlog.strict
        if picky and not ask.backlog.goes_anywhere(ask.locality.waited):
            return _locality(ask)
        return self._of_task(ask, *self._nearest(ask, self._suitable(ask.task_class)))

    def keeps(self, hold: Hold) -> bool:
        """Returns whether a standby hold keeps others from something that is vacant, with no other hold before it."""
        behind = any(other.rank < hold.rank for node in hold.nodes for other in node.claims)
        if not hold.binding or hold.over_limit or hold.ready or hold.out_of_reach or behind:
            return False
        return any((node.vacant() - timeline.available_on(node)) & CPUS for node in hold.nodes if node.usable)

    def preemption_prospect(self, ask: Ask, under: QueuePartition | None = None) -> tuple[float | None, list[Reason]]:
        """Returns when preemption may act for the ask or, if that time has passed, why it has not.

        If the maximum of the queue `under` stops the ask, only victims in that queue can help.
        """
        state, policy = self._state, self._state.policy.preemption
        levels = list(takewhile(lambda each: each is not under, guarantees.levels(ask.leaf)))
        starved = [each for each in levels if each.starvation.timer and guarantees.covers(each, ask.step)]
        parents = [each.parent for each in levels if each.parent]
        if not starved or not any(self._has_borrowed(parent, ask) for parent in parents):
            return None, []
        off: waits.PreemptionOff = "off" if not policy.enabled else "only observed" if policy.observe_only else None
        due = min(each.starvation.timer.at for each in starved if each.starvation.timer)
        due = max(due, starvation.preempts_from(state, ask))
        if state.now < due and not off:
            return due, []
        group = None if ask.task_class.gang else ask.spec.name
        in_vain = preemption.has_passed_over(state, ask)
        return None, [waits.NoVictims(group, starved[0].queue.path, off)] if off or in_vain else []

    def _has_borrowed(self, parent: QueuePartition, ask: Ask) -> bool:
        others = (each for each in parent.children() if each not in ask.path)
        return any(guarantees.is_borrowed(each, each.counted, each.counted) for each in others if each.counted) or any(
            attempt.ask.leaf is not ask.leaf for attempt in self._candidates.borrowed_below(parent).attempts
        )

    def _of_task(self, ask: Ask, blocker: NodeBlocker | None, node: Node | None) -> Iterator[Reason]:
        name, needed = ask.spec.name, ask.spec.resources
        lost = node is None and self._state.cluster.surveyed  # a gang awaits a lost node
        if lost or blocker in (NodeRule.UNAVAILABLE, NodeRule.MISMATCH):
            yield waits.NodesUnavailable(name)
        elif node is None or (blocker is NodeRule.NO_ROOM and not node.listed):
            yield waits.NoOffer(name, needed, host=None, withheld=False)
        elif blocker in (None, NodeRule.NOT_OFFERED):
            yield _no_offer(ask, node)
        elif blocker is NodeRule.RETRY_ELSEWHERE:
            yield waits.RetryElsewhere(name, node.agent.hostname)
        elif blocker is NodeRule.SPREAD:
            yield _spread_limit(ask, node)
        elif blocker is NodeRule.RESUMING:
            yield waits.ResumingFirst(name, ask.job.record.queue, node.agent.hostname)
        else:
            preempts_at, no_victims = self.preemption_prospect(ask)
            if isinstance(blocker, Hold):
                yield _held(self._state, ask, node, blocker)
            yield from self._turn.others_first(ask, node)
            if blocker is NodeRule.NO_ROOM:
                host, vacant = node.agent.hostname, self._state.dimensions.unpack(node.unused())
                available = {resource: vacant.get(resource, 0) for resource in needed}
                yield waits.NoRoom(name, needed, host, available, preempts_at)
            yield from no_victims

    def _of_gang(self, ask: Ask) -> Iterator[Reason]:
        state, job = self._state, ask.job
        if feasibility.awaits_lost_node(state, job):
            yield waits.NodesUnavailable(None)
            return
        request = checks.request_of(state, ask)
        free = dict(sorted(gangs.available_to(state, request, in_turn=True).items(), key=lambda each: each[0].ordinal))
        if (assignment := gang_fit.assign(state, job, free, dry=True)).complete:
            yield _no_offer(ask, assignment.slots[0].node)
            return
        blocker, node = self._nearest(ask, self._suitable(ask.task_class))
        if node is None or blocker in (NodeRule.RESUMING, NodeRule.UNAVAILABLE):
            yield from self._of_task(ask, blocker, node)
            return
        preempts_at, no_victims = self.preemption_prospect(ask)
        ahead = [
            h for h in state.holds.gangs if h.ask is not ask and h.collects and any(map(ask.task_class.suits, h.nodes))
        ]
        unheld = gang_fit.assign(state, job, self._with_room(ask), dry=True)
        blockers = ((n, checks.check_room(request, n, size)) for n, size in unheld.taken.items() if unheld.complete)
        if assignment.undecided:
            yield waits.GangPacking(job.spec.task_count)
        elif ahead:
            yield gang_ahead(min(ahead, key=lambda hold: hold.rank))
        elif held := next(((n, hold) for n, hold in blockers if isinstance(hold, Hold)), None):
            yield _held(state, ask, *held)
        elif unheld.complete:
            short = (each for each, size in unheld.taken.items() if not fits(size, each.vacant()))
            yield _no_offer(ask, next(short, node))
        elif unheld.undecided:
            yield waits.GangPacking(job.spec.task_count)
        else:
            yield from self._turn.others_first(ask, node)
            yield waits.NoRoomForGang(len(unheld.slots), job.spec.task_count, preempts_at)
        yield from no_victims

    def _nearest(self, ask: Ask, nodes: Iterable[Node]) -> tuple[NodeBlocker | None, Node | None]:
        """Returns the mildest blocker, with its node. The nodes come in the order of what they lack."""
        request = checks.request_of(self._state, ask)
        best: tuple[int, NodeBlocker | None, Node | None] = len(NEARNESS), None, None
        for node in nodes:
            blocker = checks.check_node(self._state, request, node)
            if blocker is NodeRule.NO_ROOM and fits(ask.size, node.unused()):
                blocker = NodeRule.NOT_OFFERED  # another framework has it
            nearness = NEARNESS.index(Hold if isinstance(blocker, Hold) else blocker)
            # Where the only nodes with room are at their spread limit, more room would not be needed.
            if blocker is NodeRule.SPREAD and fits(ask.size, node.unused()):
                nearness = NEARNESS.index(Hold)
            if nearness < best[0]:
                best = nearness, blocker, node
            if blocker in (None, NodeRule.NOT_OFFERED, NodeRule.NO_ROOM):
                break
        return best[1:]

    def _suitable(self, task_class: TaskClass) -> Iterator[Node]:
        """Yields the nodes that suit the class, in the order of what they lack."""
        return self.by_room().to(task_class.size, task_class.suitable(self._state.cluster.sets))

    def _with_room(self, gang: Ask) -> dict[Node, Vector]:
        """Returns what our tasks leave of the nodes where that might be enough for a member."""
        sets, smallest = self._state.cluster.sets, reduce(least, (each.size for each in gang.job.asks))
        nodes = self.by_room().with_room(smallest, gang.task_class.suitable(sets) & sets.labels.get(gang.root.label, 0))
        return {node: node.unused() for node in sorted(nodes, key=lambda node: shortfall(gang.size, node.unused()))}

    def _strict_places(self, ask: Ask) -> list[Node]:
        """Returns the nodes that the ask's waiting tasks accept, if all of them are strict."""
        subgroups = [each for each in ask.backlog.subgroups() if each.count]
        if not all(each.strict for each in subgroups):
            return []
        hosts = dict.fromkeys(chain.from_iterable(each.hosts for each in subgroups))
        racks = dict.fromkeys(chain.from_iterable(each.racks for each in subgroups))
        return list(filter(ask.task_class.suits, self._state.cluster.nodes_in(hosts, racks)))


def gang_ahead(hold: Hold) -> Reason:
    return waits.GangAhead(hold.ask.job.id, starts_by=hold.start if hold.promised else None)


def _no_offer(ask: Ask, node: Node) -> Reason:
    """Returns that the node's room is on its way from Mesos or, if others have a part of the node, that it is not."""
    host = node.agent.hostname if node.listed else None
    return waits.NoOffer(ask.spec.name, ask.spec.resources, host, withheld=node.capacity != node.total)


def _spread_limit(ask: Ask, node: Node) -> Reason:
    spec = ask.spec
    if spec.max_per_host and ask.spread and ask.spread["host", node.agent.hostname] >= spec.max_per_host:
        return waits.SpreadLimit(spec.name, spec.max_per_host, "host")
    return waits.SpreadLimit(spec.name, spec.max_per_rack or 0, "rack")


def _held(state: State, ask: Ask, node: Node, hold: Hold) -> Reason:
    jobs = tuple(sorted(holds.holders(node), key=lambda each: each != hold.ask.job.id)) or (hold.ask.job.id,)
    starts_by = hold.start if hold.start < math.inf and not hold.urgent else None
    expected = bool(hold.ask.job.estimate_cap)
    return waits.RoomHeld(ask.spec.name, node.agent.hostname, jobs, starts_by, expected, _lends_at(state, ask, node))


def _lends_at(state: State, ask: Ask, node: Node) -> float | None:
    """Returns when all the holds that keep the ask off the node will lend to it, if that is before any recalls."""
    request = checks.request_of(state, ask)
    in_the_way = [hold for hold in node.claims if hold.binding and not precedence.outranks(request, hold, node)]
    if not (in_the_way and all(precedence.would_lend(hold, ask) for hold in in_the_way)):
        return None
    due = max(review.lends_at(state, hold) for hold in in_the_way)
    return due if state.now < due < min(hold.start for hold in in_the_way) - state.policy.preemption.grace else None


def _locality(ask: Ask) -> Iterator[Reason]:
    wait, backlog = ask.locality, ask.backlog
    tiers = [tier for tier in backlog.tiers if tier.wait <= wait.waited]
    if places := [(tier.level, name) for tier in tiers for name in list(tier.subgroups) if tier.subgroup_at(name)]:
        names = tuple(name if level is Level.NODE else f"rack {name}" for level, name in places[:NAMED])
        later = next((tier for tier in backlog.tiers if tier.wait == backlog.next_wait(wait.waited)), None)
        relaxes_at, relaxes_to = (wait.timer.at, later.level) if wait.timer and later else (None, None)
        yield waits.Locality(ask.spec.name, names, len(places), relaxes_at, relaxes_to)
