"""Where to look for the victims of one task or gang.

A plan is sought in this order, each step only if those before it fail:

1. among the tasks that the queue's nearest siblings have borrowed, and in holds that guard no first job;
2. among all borrowed tasks inside its fence;
3. in the holds that guard first jobs, too.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import chain

from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask
from heddle.core.model.node_sets import Ladders, NodeSet
from heddle.core.model.nodes import Node
from heddle.core.plan import checks, gang_fit
from heddle.core.plan.precedence import Request, Right, may_borrow
from heddle.core.preempt import commit
from heddle.core.preempt.planner import Infeasible, PreemptionPlan
from heddle.core.preempt.victims import Candidates, Pool, Victims, cost
from heddle.core.values.resources import CPUS, MEM, Vector, fits, lacking


class Search:
    """Good for one round, because it remembers what it has worked out."""

    def __init__(self, candidates: Candidates) -> None:
        self._state, self._candidates = candidates.state, candidates
        self._infeasible: dict[Hashable, Infeasible] = defaultdict(Infeasible)
        self._vacant_by_size: dict[Vector, NodeSet] = {}
        self._vacant: Ladders | None = None
        self._guards = [hold for hold in self._state.holds.all if hold.since is not None and not hold.urgent]
        # With no nodes of their own, unlabelled tasks have their guarantees on shared labels.
        self._labels = {label for label, _ in self._state.cluster.sizes}
        self._may_suspend = any(queue.settings.suspend for queue in self._state.tree.by_path.values())

    def best_plan(
        self,
        request: Request,
        subgroup: LocalityGroup | None,
        nearest: list[QueuePartition],
        further: list[QueuePartition],
        inside: bool,
    ) -> PreemptionPlan | None:
        """Returns a plan that takes from the siblings of the `nearest` levels, or else of the `further` ones."""
        ask, candidates = request.ask, self._candidates
        near = wide = Victims(candidates, request, self._pools(request, nearest, inside), inside)
        searches = [("suspending", replace(near, suspending=True))] if self._may_suspend and subgroup else []
        searches.append(("near", near))
        if further != nearest and len(pools := self._pools(request, further, inside)) > len(near.pools):
            searches.append(("wide", wide := Victims(candidates, request, pools, inside)))
        for name, victims in searches:
            if plan := self._plan(victims, subgroup, skip := self._known_infeasible(request, name)):
                return self._sparing_seniors(plan, subgroup, name)
        held = [node for hold in self._guards if hold in hold.ask.holds and hold.ask is not ask for node in hold.nodes]
        return self._plan_over_guards(wide, subgroup, held, skip) if further and held else None

    def _known_infeasible(self, request: Request, search: Hashable) -> Infeasible:
        """What the ask's earlier steps have found to be of no use still is, unless this one has a hold's precedence."""
        return Infeasible() if request.hold and request.hold.charged else self._infeasible[request.ask, search]

    def _sparing_seniors(
        self, plan: PreemptionPlan, subgroup: LocalityGroup | None, search: str, held: Iterable[Node] = ()
    ) -> PreemptionPlan:
        """Returns a plan that takes smaller tasks of later jobs in place of a senior one, or else the given plan.

        A large task is the fewest victims, and when it has just started it loses least. It would never get to its end.
        """
        queues = {queue for each in plan.attempts for queue in plan.victims.senior_in(each.ask)}
        if not queues:
            return plan
        skip = self._known_infeasible(plan.victims.request, (search, "juniors"))
        other = self._plan(replace(plan.victims, spares_seniors=True, spared=()), subgroup, skip, held)
        return other if other and _stands_in_for(other, plan, queues) else plan

    def _plan_over_guards(
        self, wide: Victims, subgroup: LocalityGroup | None, held: list[Node], known: Infeasible
    ) -> PreemptionPlan | None:
        """Returns a plan that takes first jobs' room, if borrowed work is what keeps the asker waiting."""
        skip = Infeasible()
        skip.nodes, skip.victims = known.nodes.difference(held), set(known.victims)
        last_resort = replace(wide, request=replace(wide.request, right=Right.OVERRIDE))
        while plan := self._plan(last_resort, subgroup, skip, held):
            kept = [] if plan.groups else [h for h in commit.overridden(plan) if not _stands_for_borrowed_room(h, wide)]
            if not kept:
                return self._sparing_seniors(plan, subgroup, "over guards", held)
            # Nothing that is borrowed is in the way there.
            nodes = {slot.node for slot in plan.slots if subgroup or any(slot.node in each.nodes for each in kept)}
            if not nodes:
                break
            skip.nodes |= nodes
        return None

    def _pools(self, request: Request, levels: list[QueuePartition], inside: bool) -> list[Pool]:
        candidates, ask = self._candidates, request.ask
        pools = [candidates.borrowed_below(level.parent) for level in levels if level.parent]
        guaranteed = levels[0].guarantee.mask if levels else 0
        if request.scope and guaranteed & self._state.cluster.scarce & ask.step and ~guaranteed & (CPUS | MEM):
            pools.append(candidates.all_below(request.scope))
        return [pool for pool in (*pools, *([candidates.all_below(ask.leaf)] if inside else ())) if pool.attempts]

    def _plan(
        self, victims: Victims, subgroup: LocalityGroup | None, skip: Infeasible, held: Iterable[Node] = ()
    ) -> PreemptionPlan | None:
        """Returns a plan for a task of the subgroup or, with none, for the gang."""
        own, plan = victims.request.hold, PreemptionPlan(victims)
        likely = [*(own.nodes if own and (own.charged or not subgroup) else ()), *held]
        placed = self._place(plan, subgroup, likely, skip)
        for_nodes, complete = len(plan.groups), placed and plan.relieve_limits()
        plan.count(-1)
        if not complete:
            # A queue gives only so many victims, and those that went to the first members may be missed by the last.
            if subgroup or placed or victims.spared:
                return None
            again = self._plan(replace(victims, spared=set(plan.attempts)), None, skip, held) if plan.groups else None
            return again or self._plan_rearranged(victims, skip.nodes)
        if 0 < for_nodes < len(plan.groups):  # the victims that a limit needs may make room on a node as well
            other = PreemptionPlan(victims)
            complete = other.relieve_limits() and self._place(
                other, subgroup, [*(each.node for each in other.attempts), *likely], Infeasible()
            )
            other.count(-1)
            if complete and cost(other.groups) < cost(plan.groups):
                return other
        return plan

    def _plan_rearranged(self, victims: Victims, excluded: set[Node]) -> PreemptionPlan | None:
        """Returns a plan for a gang whose members differ, on an arrangement that first fit may have missed."""
        ask, plan = victims.request.ask, PreemptionPlan(victims)
        if gang_fit.is_uniform(ask.job):
            return None
        nodes = [n for n in self._state.cluster.present if _takes_gangs(n, ask.task_class.label) and n not in excluded]
        self._candidates.work += len(nodes)
        assignment = gang_fit.assign(self._state, ask.job, {node: victims.most_room(node) for node in nodes})
        complete = assignment.complete and all(map(plan.place_at, assignment.slots)) and plan.relieve_limits()
        plan.count(-1)
        return plan if complete else None

    def _place(
        self, plan: PreemptionPlan, subgroup: LocalityGroup | None, likely: list[Node], skip: Infeasible
    ) -> bool:
        if subgroup is None:
            return self._place_gang(plan, likely, skip.nodes)
        state, ask, own = self._state, plan.victims.request.ask, plan.victims.request.hold

        label, only_borrows = ask.task_class.label, ask.task_class.label not in self._labels

        def allows(node: Node) -> bool:
            return (node.label == label or only_borrows) and not checks.check_rules(state, ask, node, own)

        return plan.place(ask, subgroup, chain(self._vacant_nodes(ask, skip), likely), allows, skip) is not None

    def _place_gang(self, plan: PreemptionPlan, likely: list[Node], excluded: set[Node]) -> bool:
        assignment = gang_fit.Assignment(self._state, plan.victims.request.ask.job)
        for (ask, subgroup), count in list(assignment.unplaced.items()):
            skip = Infeasible()

            def allows(node: Node, ask: Ask = ask) -> bool:
                return (
                    _takes_gangs(node, ask.task_class.label) and node not in excluded and assignment.allows(ask, node)
                )

            for _ in range(count):
                nodes = chain((slot.node for slot in plan.slots[-1:]), self._vacant_nodes(ask, skip), likely)
                if (node := plan.place(ask, subgroup, nodes, allows, skip)) is None:
                    return False
                assignment.assign(ask, subgroup, node)
        return True

    def _vacant_nodes(self, ask: Ask, skip: Infeasible) -> Iterator[Node]:
        """Yields the nodes that may need no victim: they are only held, not yet offered, or under a full limit."""
        sets, size = self._state.cluster.sets, ask.size
        if size not in self._vacant_by_size:
            self._vacant = self._vacant or self._find_vacant()
            self._vacant_by_size[size] = self._vacant.covering(size)
        for node in sets.members(self._vacant_by_size[size]):
            if node.claims and not fits(size, _beyond_urgent_holds(self._candidates, node)):
                self._vacant_by_size[size] ^= sets.of([node])
            elif node not in skip.nodes:
                yield node

    def _find_vacant(self) -> Ladders:
        state = self._state
        vacant = {node: node.vacant() for node in state.cluster.present if (node.capacity - node.used) & CPUS}
        for attempt in (
            state.attempts.values() if any(root.leaving for root in state.tree.root.partitions.values()) else ()
        ):
            if attempt.record.stopping and attempt.node.usable:
                vacant[attempt.node] = vacant.get(attempt.node, 0) + attempt.charge
        self._candidates.work += len(state.cluster.present) // 20
        return Ladders(state.cluster.sets.by(vacant.__getitem__, vacant))


def _stands_in_for(other: PreemptionPlan, plan: PreemptionPlan, queues: set[QueuePartition]) -> bool:
    """Returns whether the other plan takes more tasks, but no more CPU, and no other queue or higher priority."""
    (priority, count, _), (others, more, _) = cost(plan.groups), cost(other.groups)
    payers = queues.union([each.ask.leaf for each in plan.attempts])
    same_queues = all(payers.intersection(each.ask.path) for each in other.attempts)
    cpus, taken = (sum([each.charge & CPUS for each in some.attempts]) for some in (other, plan))
    return more > count and others <= priority and same_queues and cpus <= taken


def _takes_gangs(node: Node, label: str) -> bool:
    """Where tasks are suspended, what victims leave would go to them."""
    return node.usable and node.label == label and not node.suspended


def _beyond_urgent_holds(candidates: Candidates, node: Node) -> Vector:
    """Returns what is left of the node once the tasks that are leaving have gone, and the urgent holds have started."""
    leaving = sum([each.charge for each in candidates.leaving(node)])
    return lacking(node.vacant() + leaving, node.urgent_claims())


def _stands_for_borrowed_room(hold: Hold, victims: Victims) -> bool:
    """Returns whether the hold is lent or stuck, is beyond another leaf's guarantee, or waits for borrowed work."""
    holder, ask = hold.ask, victims.request.ask
    if hold.yielding or may_borrow(ask, hold):
        return True
    if not (holder.leaf is ask.leaf or victims.respects(holder)):
        return True
    attempts = chain.from_iterable(
        [pool.attempts for pool in victims.pools] if hold.over_limit else map(victims.on, hold.nodes)
    )
    return any(each.ask.leaf is not ask.leaf and victims.group_of(each, ask.task_class.mask) for each in attempts)
