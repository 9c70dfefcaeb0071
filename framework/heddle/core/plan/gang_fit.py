"""Assigning a node to each member of a gang, in resources that are vacant now or that time limits will free."""

from bisect import bisect_left, bisect_right
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain
from operator import itemgetter

from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.holds import Slot
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import checks, gang_search, timeline
from heddle.core.plan.precedence import Request
from heddle.core.values.resources import CPUS, Vector, fits, lacking, mask_of


class Assignment:
    """First fit, with the members that are hardest to place first."""

    def __init__(self, state: State, job: Job, ever: bool = False) -> None:
        """With `ever`, it disregards what will pass, such as a drain or maintenance."""
        self._state, self._ever = state, ever
        self.undecided = False  # it is incomplete, and a search has yet to tell whether another would be
        self.slots: list[Slot] = []
        self.taken: dict[Node, Vector] = {}
        self.unplaced = {
            (ask, subgroup): subgroup.count
            for ask in (sorted(job.asks, key=_ease) if len(job.asks) > 1 else job.asks)
            for subgroup in sorted(ask.backlog.subgroups(), key=lambda each: (not each.strict, len(each.hosts)))
            if subgroup.count
        }
        self._spread: dict[Ask, Counter[tuple[str, str | None]]] = {
            ask: Counter() for ask in job.asks if ask.spread is not None
        }

    @property
    def complete(self) -> bool:
        return not self.unplaced

    def fill(self, free: Mapping[Node, Vector]) -> "Assignment":
        """Assigns as many unplaced members as fit, taking the nodes in their order."""
        for ask, subgroup in list(self.unplaced):
            self._fill(ask, subgroup, free)
        return self

    def spread_over(self, free: Mapping[Node, Vector], tiers: Sequence[Sequence[Node]]) -> "Assignment":
        """Assigns like `fill`, tier by tier, but gives each node of a tier one member before any gets a second."""
        for ask, subgroup in list(self.unplaced):
            for nodes in map(deque, () if subgroup.prefer else tiers):
                while nodes and (ask, subgroup) in self.unplaced:
                    node = nodes.popleft()
                    if fits(self.taken.get(node, 0) + ask.size, free[node]) and self.allows(ask, node):
                        self.assign(ask, subgroup, node)
                        nodes.append(node)
            self._fill(ask, subgroup, free)
        return self

    def allows(self, ask: Ask, node: Node) -> bool:
        if not ask.task_class.admits(node) if self._ever or node.lost else checks.check_rules(self._state, ask, node):
            return False
        return ask.spread is None or checks.spread_allows(ask, node, self._spread[ask])

    def assign(self, ask: Ask, subgroup: LocalityGroup, node: Node) -> None:
        self._add(Slot(ask, subgroup, node), self.taken.get(node, 0) + ask.size)
        if left := self.unplaced[ask, subgroup] - 1:
            self.unplaced[ask, subgroup] = left
        else:
            del self.unplaced[ask, subgroup]

    def choices(self, subgroup: LocalityGroup, free: Mapping[Node, Vector]) -> Iterator[Node]:
        preferred = self._state.cluster.nodes_in(subgroup.hosts, subgroup.racks) if subgroup.prefer else ()
        return chain(filter(free.__contains__, preferred), () if subgroup.strict else free)

    def take(self, ask: Ask, subgroup: LocalityGroup, places: dict[Node, int]) -> None:
        """Assigns the members to places that a search has found for their kind, and uses those up."""
        for node in self.choices(subgroup, places):
            while places[node]:
                places[node] -= 1
                self.assign(ask, subgroup, node)
                if (ask, subgroup) not in self.unplaced:
                    return

    def kinds(self, free: Mapping[Node, Vector]) -> gang_search.Kinds:
        """Returns the unplaced members, with those together that can stand in for each other."""
        kinds: gang_search.Kinds = {}
        suitable: dict[tuple[Ask, LocalityGroup | None], frozenset[Node]] = {}
        for ask, subgroup in self.unplaced:
            if (key := (ask, subgroup if subgroup.strict else None)) not in suitable:
                roomy = [node for node in self.choices(subgroup, free) if fits(ask.size, free[node])]
                suitable[key] = frozenset([node for node in roomy if self.allows(ask, node)])
            kind = gang_search.Kind(ask.size, suitable[key], None if ask.spread is None else ask)
            kinds.setdefault(kind, []).append((ask, subgroup))
        return kinds

    def _fill(self, ask: Ask, subgroup: LocalityGroup, free: Mapping[Node, Vector]) -> None:
        if not (left := self.unplaced.get((ask, subgroup))):
            return
        size, taken = ask.size, self.taken
        for node in self.choices(subgroup, free):
            while fits(needed := taken.get(node, 0) + size, free[node]) and self.allows(ask, node):
                self._add(Slot(ask, subgroup, node), needed)
                if not (left := left - 1):
                    del self.unplaced[ask, subgroup]
                    return
        self.unplaced[ask, subgroup] = left

    def _add(self, slot: Slot, taken: Vector) -> None:
        self.slots.append(slot)
        self.taken[slot.node] = taken
        if self._spread and slot.ask in self._spread:
            self._spread[slot.ask].update(slot.node.places())


def assign(state: State, job: Job, free: Mapping[Node, Vector], ever: bool = False, dry: bool = False) -> Assignment:
    """Returns a complete assignment, or else that of first fit. A `dry` call changes nothing, and is for `why`."""
    first_fit = Assignment(state, job, ever).fill(free)
    if first_fit.complete or is_uniform(job) or not fits(job.asks[0].step, sum(free.values())):
        return first_fit
    assignment = Assignment(state, job, ever)
    search = gang_search.Search(assignment.kinds(free), free)
    packing = search.preview(job) if dry else search.advance(state, job)
    if not packing.fits:
        first_fit.undecided = packing.fits is None
        return first_fit
    for members, places in search.places(packing):
        for ask, subgroup in members:
            assignment.take(ask, subgroup, places)
    return assignment


def is_uniform(job: Job) -> bool:
    """Returns whether the members are alike, so that first fit misses nothing."""
    return len(job.asks) == 1 and not job.asks[0].backlog.strict


def wastes(job: Job, node: Node) -> bool:
    """Returns whether the node has a scarce resource that some of the gang's members don't use."""
    return bool(node.scarce) and any(node.scarce & ~mask_of(ask.size) for ask in job.asks)


def soonest(
    state: State, request: Request, nodes: Iterable[Node], not_before: float
) -> tuple[float, Assignment] | None:
    """Returns the earliest start that time limits make sure of, and the nodes for it.

    It takes the nodes that come free last, which leaves as much as possible of what is vacant now to others.
    """
    free, in_the_way, releases = {}, {}, []
    for node in nodes:
        if node.attempts or (node.claims and (len(node.claims) > 1 or request.hold not in node.claims)):
            in_the_way[node], coming = timeline.forecast(node, request)
            free[node] = lacking(node.capacity, in_the_way[node])
            for at, size in coming:
                releases.append((at, size, node))
        else:
            free[node] = node.capacity
    releases.sort(key=itemgetter(0))

    @cache
    def assignment_at(time: float) -> Assignment:
        left, then = dict(in_the_way), dict(free)
        for _, size, node in releases[: bisect_right(releases, time, key=itemgetter(0))]:
            left[node] -= size
            del then[node]
            then[node] = lacking(node.capacity, left[node])
        return assign(state, request.ask.job, {node: room for node, room in reversed(then.items()) if room & CPUS})

    totals = list(accumulate([size for _, size, _ in releases], initial=sum(free.values())))
    enough = bisect_left(totals, True, key=lambda total: fits(request.ask.step, total))
    times = [at if at > not_before else not_before for at, _, _ in [(not_before, 0, None), *releases][enough:]]
    # Mostly it fits as soon as there is enough in all.
    if times and not assignment_at(times[0]).complete:
        del times[: bisect_left(times, True, key=lambda time: assignment_at(time).complete)]
    return (times[0], assignment_at(times[0])) if times else None


def _ease(ask: Ask) -> tuple[bool, float]:
    return not (ask.task_class.constraints or ask.backlog.strict), -ask.leaf.of_cluster.of(ask.size)
