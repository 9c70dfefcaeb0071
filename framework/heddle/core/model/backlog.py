"""The tasks of one group that are ready to start, indexed by where they would like to run."""

import math
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import filterfalse

from heddle.core.model.nodes import Cluster, Node
from heddle.core.values.job_spec import GroupSpec, Preference
from heddle.core.values.policy import Locality
from heddle.core.values.records import Level

ANYWHERE = ""
CLOSENESS = {Level.NODE: 0, Level.RACK: 1, Level.OFF_SWITCH: 2, None: 2}


@dataclass(slots=True, eq=False)
class Cohort:
    """The tasks that share a preference. Most groups are one cohort, and cost the same whatever their count."""

    prefer: Preference | None
    count: int = 0
    untried: Iterator[int] = field(default_factory=lambda: iter(()))
    again: deque[int] | None = None
    # Those that it prefers and that the cluster has.
    hosts: Sequence[str] = ()
    racks: Sequence[str] = ()

    @property
    def strict(self) -> bool:
        return self.prefer is not None and self.prefer.strict

    @property
    def homeless(self) -> bool:
        return self.strict and not (self.hosts or self.racks)

    def level(self, node: Node) -> Level | None:
        if self.prefer is None:
            return None
        if node.agent.hostname in self.prefer.hosts:
            return Level.NODE
        return Level.RACK if node.agent.rack in self.racks else Level.OFF_SWITCH

    def accepts(self, node: Node) -> bool:
        """Whether it would run there once all its waiting is over."""
        return not self.strict or self.level(node) is not Level.OFF_SWITCH


@dataclass(slots=True, eq=False)
class Tier:
    """The places that open up once the group has been passed over for `wait` seconds."""

    level: Level
    wait: float
    cohorts: dict[str, list[Cohort]] = field(default_factory=dict)  # by host, by rack, or all under ANYWHERE

    def key(self, node: Node) -> str | None:
        if self.level is Level.OFF_SWITCH:
            return ANYWHERE
        return node.agent.hostname if self.level is Level.NODE else node.agent.rack

    def cohort_at(self, key: str | None) -> Cohort | None:
        if key is None or (stack := self.cohorts.get(key)) is None:
            return None
        while stack:
            if stack[-1].count:
                return stack[-1]
            stack.pop()
        del self.cohorts[key]
        return None


class Backlog:
    __slots__ = ("_cohorts", "_locality", "_spec", "count", "prefers", "strict", "tiers")

    def __init__(self, spec: GroupSpec) -> None:
        self._spec = spec
        preferences = dict.fromkeys(map(self._preference, range(len(spec.items) or 1)))
        self._cohorts = {prefer: Cohort(prefer) for prefer in preferences}
        self._locality = Locality()
        self.prefers = any(self._cohorts)
        self.strict = any(cohort.strict for cohort in self._cohorts.values())
        self.count = 0
        self.tiers: list[Tier] = []  # closest first

    def cohorts(self) -> Iterable[Cohort]:
        return self._cohorts.values()

    def cohort_of(self, index: int) -> Cohort:
        return self._cohorts[self._preference(index)]

    def fill(self, skip: Collection[int] = ()) -> None:
        """Make all the group's tasks ready, but for those in `skip`."""
        self.count = self._spec.count - len(skip)
        if len(self._cohorts) == 1:
            (cohort,) = self._cohorts.values()
            indices = range(self._spec.count)
            cohort.untried = filterfalse(skip.__contains__, indices) if skip else iter(indices)
            cohort.count = self.count
        else:
            members: dict[Cohort, list[int]] = {}
            for index in filterfalse(skip.__contains__, range(self._spec.count)):
                members.setdefault(self.cohort_of(index), []).append(index)
            for cohort, own in members.items():
                cohort.untried, cohort.count = iter(own), len(own)
        self._index()

    def clear(self) -> None:
        for cohort in self._cohorts.values():
            cohort.count, cohort.again = 0, None
        self.count, self.tiers = 0, []

    def take(self, cohort: Cohort) -> int:
        self.count -= 1
        cohort.count -= 1
        return cohort.again.popleft() if cohort.again else next(cohort.untried)

    def put_back(self, index: int) -> None:
        cohort = self.cohort_of(index)
        cohort.again = cohort.again or deque()
        cohort.again.append(index)
        self.count += 1
        cohort.count += 1
        if cohort.count == 1:
            self._enter(cohort)

    def locate(self, cluster: Cluster, locality: Locality, suits: Callable[[Node], bool]) -> None:
        """Work out which preferred places are worth waiting for: those with a node that could run the task."""

        def any_suits(nodes: Iterable[Node]) -> bool:
            return any(map(suits, nodes))

        self._locality = locality
        for cohort in self._cohorts.values():
            if (prefer := cohort.prefer) is None:
                continue
            cohort.hosts = [host for host in prefer.hosts if any_suits(cluster.hosts.get(host, ()))]
            racks = list(prefer.racks)
            if not prefer.strict:
                nodes = (node for host in prefer.hosts for node in cluster.hosts.get(host, ()))
                racks += (node.agent.rack for node in nodes if node.agent.rack is not None)
            cohort.racks = [rack for rack in dict.fromkeys(racks) if any_suits(cluster.racks.get(rack, ()))]
        self._index()

    def cohort_for(self, node: Node, waited: float) -> Cohort | None:
        """Tasks that would take the node after waiting so long, and of those the ones that like it best."""
        for tier in self.tiers:
            if tier.wait <= waited and (cohort := tier.cohort_at(tier.key(node))):
                return cohort
        return None

    def goes_anywhere(self, waited: float) -> bool:
        return any(tier.wait <= waited and tier.cohort_at(ANYWHERE) for tier in self.tiers)

    def next_wait(self, waited: float) -> float:
        """How long the group must have waited, in all, for more places to open up."""
        return min((tier.wait for tier in self.tiers if tier.wait > waited and tier.cohorts), default=math.inf)

    def _index(self) -> None:
        self.tiers = []
        # Stacks are taken from the top, and a task with few hosts to choose from should choose first.
        for cohort in sorted(self._cohorts.values(), key=lambda cohort: len(cohort.hosts))[::-1]:
            if cohort.count:
                self._enter(cohort)

    def _enter(self, cohort: Cohort) -> None:
        wait = 0.0
        if cohort.hosts:
            self._list(cohort, Level.NODE, wait, cohort.hosts)
            wait += self._locality.node_delay
        if cohort.racks:
            self._list(cohort, Level.RACK, wait, cohort.racks)
        if not cohort.strict:
            self._list(cohort, Level.OFF_SWITCH, wait + (self._locality.rack_delay if cohort.racks else 0), [ANYWHERE])

    def _list(self, cohort: Cohort, level: Level, wait: float, keys: Iterable[str]) -> None:
        for tier in self.tiers:
            if tier.level is level and tier.wait == wait:
                break
        else:
            self.tiers.append(tier := Tier(level, wait))
            self.tiers.sort(key=lambda tier: (CLOSENESS[tier.level], tier.wait))
        for key in keys:
            tier.cohorts.setdefault(key, []).append(cohort)

    def _preference(self, index: int) -> Preference | None:
        prefer = (self._spec.items[index].prefer if self._spec.items else None) or self._spec.prefer
        return prefer if prefer and (prefer.hosts or prefer.racks) else None
