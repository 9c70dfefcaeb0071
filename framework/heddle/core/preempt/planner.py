"""Finding the victims for one task or gang. It only plans: nothing is taken until the whole plan holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from heapq import merge

from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.holds import Hold, Slot
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.plan import overtaking, suspension, timeline
from heddle.core.plan.timeline import Bound
from heddle.core.preempt.victims import Group, Pool, Victims, cheapest_first, cheapness, cost
from heddle.core.values.resources import Vector, fits, lacking


class Infeasible:
    """For one ask in one round: nodes that can't be cleared, and taken victims whose resources are spoken for."""

    def __init__(self) -> None:
        self.nodes: set[Node] = set()
        self.victims: set[Attempt] = set()
        self._passed = Counter[Pool]()

    def rest_of(self, pool: Pool) -> Iterator[Attempt]:
        """Yields the pool's attempts from the first that is of use, so that no step looks at the others again."""
        attempts, at = pool.attempts, self._passed[pool]
        while at < len(attempts) and (attempts[at] in self.victims or attempts[at].node in self.nodes):
            at += 1
        self._passed[pool] = at
        return map(attempts.__getitem__, range(at, len(attempts)))


class PreemptionPlan:
    def __init__(self, victims: Victims) -> None:
        self.victims, self._candidates, self._request = victims, victims.candidates, victims.request
        self.groups: list[Group] = []
        self.slots: list[Slot] = []

    @property
    def attempts(self) -> list[Attempt]:
        return [attempt for group in self.groups for attempt in group]

    def place(
        self,
        ask: Ask,
        subgroup: LocalityGroup,
        likely: Iterable[Node],
        allows: Callable[[Node], bool],
        skip: Infeasible,
    ) -> Node | None:
        """Adds a slot on the node with the cheapest victims, and returns it. `likely` nodes may need no victim."""
        best: tuple[tuple[float, int, float], Node, list[Group]] | None = None
        seen, alternatives = set[Node](), self._candidates.state.preemption.sweep.alternatives
        for node, cheapest in self._nodes(subgroup, likely, skip):
            if cheapest in skip.victims or node in skip.nodes or node in seen:
                continue
            if cheapest and self.victims.is_taken(cheapest) and self._clear(node, ask.size, []) is None:
                skip.victims.add(cheapest)  # the node comes again with its next cheapest
                continue
            if best and (alternatives := alternatives - 1) < 0:
                break
            seen.add(node)
            self._candidates.work += 1
            if not allows(node):
                continue
            if (groups := self._clear(node, ask.size, self.victims.on(node))) is None:
                skip.nodes.add(node)
                continue
            if best is None or cost(groups) < best[0]:
                best = cost(groups), node, groups
            # The nodes come in the order of their cheapest victim, so no later one can beat that victim alone.
            if not groups or (cheapest and best[0] <= cost([[cheapest]])):
                break
        if best is None:
            return None
        self._add(Slot(ask, subgroup, best[1]), best[2])
        return best[1]

    def place_at(self, slot: Slot) -> bool:
        """Adds the slot, and returns whether victims can be found for it."""
        if (groups := self._clear(slot.node, slot.ask.size, self.victims.on(slot.node))) is not None:
            self._add(slot, groups)
        return groups is not None

    def relieve_limits(self) -> bool:
        """Adds victims anywhere under each maximum that the step would pass, and returns whether they suffice."""
        return all(map(self._relieve, self._request.ask.maximums))

    def enter_guarantee(self, hold: Hold, level: QueuePartition) -> bool:
        """Adds the holder's overtakers until its step is within the guarantee, and returns whether they suffice."""
        victims, state = self.victims, self._candidates.state
        start = state.now + state.policy.preemption.grace
        among = cheapest_first(each for each in victims.overtakers if each.deadline > start)
        among.sort(key=lambda each: each.node not in hold.nodes)
        missing = overtaking.excess(hold.ask, level, start)
        groups = victims.choose(among, missing, lambda _: True) if missing else []
        victims.draw(groups or (), 1)
        self.groups += groups or ()
        return groups is not None

    def count(self, sign: int) -> None:
        """Has the round's other plans allow for this one's victims and slots or, with a sign of -1, no longer."""
        self.victims.draw(self.groups, sign)
        for ask, _, node in self.slots:
            self._candidates.spent[node] += sign * ask.size

    def _add(self, slot: Slot, groups: list[Group]) -> None:
        self.victims.draw(groups, 1)
        self.groups += groups
        self.slots.append(slot)
        self._candidates.spent[slot.node] += slot.ask.size

    def _nodes(
        self, subgroup: LocalityGroup, likely: Iterable[Node], skip: Infeasible
    ) -> Iterator[tuple[Node, Attempt | None]]:
        cluster = self._candidates.state.cluster
        for node in cluster.nodes_in(subgroup.hosts, subgroup.racks) if subgroup.strict else likely:
            yield node, None
        if not subgroup.strict:
            for attempt in merge(*map(skip.rest_of, self.victims.pools), key=cheapness):
                yield attempt.node, attempt

    def _relieve(self, partition: QueuePartition) -> bool:
        assert partition.limit
        ask, victims = self._request.ask, self.victims
        asked = partition.limit.mask & ask.task_class.mask
        for bound in reversed(list(timeline.limit_bounds(partition, self._request))):

            def helps(attempt: Attempt, bound: Bound = bound) -> bool:
                return partition in attempt.ask.path and not _counts_on(bound, attempt, attempt.planned_end)

            gone = sum(victims.yield_of(each) for each in self._candidates.chosen if helps(each))
            supply = bound.supply + gone + (0 if bound.hold and not bound.hold.urgent else partition.leaving)
            if missing := lacking((bound.demand + ask.step) & asked, supply):
                among = cheapest_first(each for pool in victims.pools for each in pool.attempts if helps(each))
                self._candidates.work += len(among)
                if (groups := self._choose(among, missing, helps, partition.of_cluster.of)) is None:
                    return False
                victims.draw(groups, 1)
                self.groups += groups
        return True

    def _clear(self, node: Node, size: Vector, among: list[Attempt]) -> list[Group] | None:
        """Returns the victims `among` the node's attempts that make room for `size`, or None if they are too few."""
        victims, need = self.victims, size + self._candidates.spent.get(node, 0)
        leaving = self._candidates.leaving(node, self._candidates.chosen)
        among = [each for each in among if each not in leaving] if leaving else among
        if not fits(need, node.vacant() + sum([each.charge for each in leaving + among])):
            return None
        if (victims.suspending or node.suspended) and not suspension.has_launchable_cpu(node):
            return None
        self._candidates.work += len(node.attempts)
        found: list[Group] = []
        for bound in reversed(list(timeline.node_bounds(node, self._request))):

            def helps(attempt: Attempt, bound: Bound = bound) -> bool:
                return attempt.node is node and not _counts_on(bound, attempt, attempt.deadline)

            gone = sum(each.charge for each in leaving if helps(each))
            gone += sum(victims.yield_of(each) for group in found for each in group if helps(each))
            if missing := lacking(need + bound.demand, bound.supply + gone) & self._request.ask.task_class.mask:
                if (groups := self._choose(among, missing, helps, node.load.of)) is None:
                    victims.draw(found, -1)
                    return None
                victims.draw(groups, 1)
                found += groups
        victims.draw(found, -1)
        return found

    def _choose(
        self,
        among: list[Attempt],
        missing: Vector,
        helps: Callable[[Attempt], bool],
        size_of: Callable[[Vector], float],
    ) -> list[Group] | None:
        victims = self.victims
        groups = victims.choose(among, missing, helps)
        if groups is not None and sum(map(len, groups)) == 1:
            return groups
        if len({each.ask.step for each in among}) < 2 and not any(each.ask.task_class.gang for each in among):
            return groups
        # One large victim may do in place of several small ones, or of a gang.
        among = sorted(among, key=lambda a: (a.ask.job.record.priority, a.ask.task_class.gang, -size_of(a.charge)))
        choices = [each for each in (groups, victims.choose(among, missing, helps)) if each is not None]
        if choices:
            return min(choices, key=cost)
        among.sort(key=lambda each: -size_of(each.ask.step))
        return victims.choose(victims.largest_last(among), missing, helps)


def _counts_on(bound: Bound, attempt: Attempt, end: float) -> bool:
    """Returns whether the bound's supply already takes the attempt to be gone."""
    return bound.hold is not None and bound.hold.outlasts(attempt, end, bound.patient)
