"""The tasks of one group that are ready to start, indexed by where they would like to run."""

import math
from collections import deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from heapq import heappop, heappush
from itertools import chain, filterfalse
from operator import attrgetter

from heddle.core.model.classes import TaskClass
from heddle.core.model.nodes import Cluster, Node
from heddle.core.values.indexes import Indexes
from heddle.core.values.job_spec import GroupSpec, Preference
from heddle.core.values.policy import Locality
from heddle.core.values.records import Level

ANYWHERE = ""
NODE, OFF_SWITCH = Level.NODE, Level.OFF_SWITCH  # Python 3.11 is slow to find them in their class, at each launch
CLOSENESS = {Level.NODE: 0, Level.RACK: 1, Level.OFF_SWITCH: 2, None: 2}


@dataclass(slots=True, eq=False)
class LocalityGroup:
    """The tasks that share a preference. Most groups are one subgroup, and cost the same whatever their count."""

    prefer: Preference | None
    count: int = 0
    held: int = 0  # how many of them a hold has been taken for
    untried: Iterator[int] | int | None = None  # one task alone is a number, which saves memory
    again: deque[int] | None = None
    # The places that it prefers and that the cluster has.
    hosts: Sequence[str] = ()
    racks: Sequence[str] = ()

    @property
    def strict(self) -> bool:
        return self.prefer is not None and self.prefer.strict

    @property
    def unplaceable(self) -> bool:
        return self.strict and not (self.hosts or self.racks)

    def level(self, node: Node) -> Level | None:
        if self.prefer is None:
            return None
        if node.agent.hostname in self.prefer.hosts:
            return Level.NODE
        return Level.RACK if node.agent.rack in self.racks else Level.OFF_SWITCH

    def accepts(self, node: Node) -> bool:
        """Returns whether the tasks would run on the node once their delays are over."""
        return not self.strict or self.level(node) is not Level.OFF_SWITCH


@dataclass(slots=True, eq=False)
class Tier:
    """The places that open up once the group has been passed over for `wait` seconds."""

    level: Level
    wait: float
    # By host, by rack, or all under ANYWHERE. Likewise, a stack of one is just that one.
    subgroups: dict[str, list[LocalityGroup] | LocalityGroup] = field(default_factory=dict)

    def key(self, node: Node) -> str | None:
        if self.level is OFF_SWITCH:
            return ANYWHERE
        return node.agent.hostname if self.level is NODE else node.agent.rack

    def subgroup_at(self, key: str | None) -> LocalityGroup | None:
        if key is None or (stack := self.subgroups.get(key)) is None:
            return None
        if isinstance(stack, LocalityGroup):
            if stack.count:
                return stack
        else:
            while stack:
                if stack[-1].count:
                    return stack[-1]
                stack.pop()
        del self.subgroups[key]
        return None


class Backlog:
    """Tasks with preferences of their own take much memory to index, so that is put off until they are looked at."""

    __slots__ = (
        "_locality",
        "_places",
        "_returned",
        "_spec",
        "_subgroups",
        "_tiers",
        "_unsorted",
        "count",
        "prefers",
        "retrying",
        "strict",
        "withheld",
    )

    def __init__(self, spec: GroupSpec) -> None:
        self._spec = spec
        own = list(filter(None, map(attrgetter("prefer"), spec.items)))
        preferences = list(filter(_names_a_place, own if own and len(own) == len(spec.items) else [spec.prefer, *own]))
        self.prefers, self.strict = bool(preferences), any(map(attrgetter("strict"), preferences))
        self._subgroups = {} if own else {(prefer := self._preference(0)): LocalityGroup(prefer)}
        self._unsorted: range | Indexes | None = range(0) if own else None  # its tasks, until there are subgroups
        self._places: tuple[Cluster, TaskClass] | None = None  # to locate those by
        self._locality = Locality()
        self.count = 0  # how many of its tasks may start. The subgroups' counts also have those that are withheld
        self.withheld = 0
        self.retrying: set[int] = set()  # the tasks in it that have run before
        self._tiers: list[Tier] = []
        self._returned: list[int] = []  # a heap of the untried tasks that a series has not got to

    @property
    def size(self) -> int:
        return self.count + self.withheld

    @property
    def tiers(self) -> list[Tier]:
        """Closest first."""
        if self._unsorted is not None:
            self._sort()
        return self._tiers

    def subgroups(self) -> Iterable[LocalityGroup]:
        self._sort()
        return self._subgroups.values()

    def subgroup_of(self, index: int) -> LocalityGroup:
        self._sort()
        return self._subgroups[self._preference(index)]

    @contextmanager
    def trying(self, holds: Collection[object]) -> Iterator[None]:
        """Drops again what is indexed meanwhile, unless there are `holds` by then. No task may be taken or put back."""
        tasks = self._unsorted
        yield
        if tasks is not None and not holds:
            self._unsorted, self._subgroups, self._tiers = tasks, {}, []

    def fill(self, indexes: Indexes | None = None) -> None:
        """Puts these tasks, or all the group's, in an empty backlog."""
        tasks = range(self._spec.count) if indexes is None else indexes
        self.count = len(tasks)
        if self._unsorted is None:
            self._distribute(tasks)
            self._index()
        else:
            self._unsorted = tasks

    def clear(self) -> Iterator[int]:
        """Removes all its tasks, and returns their indexes."""
        left = [subgroup.untried for subgroup in self._subgroups.values() if subgroup.untried is not None]
        untried = [(each,) if isinstance(each, int) else each for each in left]
        indexes = chain(self.retrying, self._returned, self._unsorted or (), *untried)
        for subgroup in self._subgroups.values():
            subgroup.count, subgroup.untried, subgroup.again = 0, None, None
        self._unsorted = None if self._unsorted is None else range(0)
        self.count, self.withheld, self._tiers, self.retrying, self._returned = 0, 0, [], set(), []
        return indexes

    def allow(self, most: int) -> None:
        """Lets so many of its tasks start, whichever those will be, and withholds the rest."""
        size = self.size
        self.count = min(size, most)
        self.withheld = size - self.count

    def take(self, subgroup: LocalityGroup, avoid: Collection[int] = ()) -> int:
        """Removes a task and returns its index. Retries go first, but those in `avoid` last."""
        self.count -= 1
        subgroup.count -= 1
        if again := subgroup.again:
            index = next(filterfalse(avoid.__contains__, again), None if subgroup.count >= len(again) else again[0])
            if index is not None:
                again.remove(index)
                self.retrying.remove(index)
                return index
        return self._next_untried(subgroup)

    def take_untried(self, count: int) -> tuple[int, ...]:
        """Removes untried tasks, withheld ones first, and returns their indexes. None may prefer a place."""
        most, subgroup = self.count, self.subgroup_of(0)
        indexes = tuple(self._next_untried(subgroup) for _ in range(count))
        self.count -= len(indexes)
        subgroup.count -= len(indexes)
        self.allow(most)
        return indexes

    def return_untried(self, indexes: Sequence[int]) -> None:
        """Undoes `take_untried`."""
        subgroup = self.subgroup_of(0)
        for index in indexes:
            heappush(self._returned, index)
        self._add(subgroup, len(indexes))

    def put_back(self, index: int) -> None:
        subgroup = self.subgroup_of(index)
        subgroup.again = subgroup.again or deque()
        subgroup.again.append(index)
        self.retrying.add(index)
        self._add(subgroup, 1)

    def locate(self, cluster: Cluster, locality: Locality, task_class: TaskClass) -> None:
        """Works out which preferred places are worth waiting for: those with a node that could run the task."""
        self._locality, self._places = locality, (cluster, task_class)
        if self._unsorted is None:
            self._find_places()
            self._index()

    def subgroup_for(self, node: Node, waited: float) -> LocalityGroup | None:
        """Returns the tasks that like the node best, among those that would take it after waiting so long."""
        for tier in self.tiers:
            if tier.wait <= waited and (subgroup := tier.subgroup_at(tier.key(node))):
                return subgroup
        return None

    def goes_anywhere(self, waited: float) -> bool:
        for tier in reversed(self.tiers):
            if tier.wait <= waited and ANYWHERE in tier.subgroups and tier.subgroup_at(ANYWHERE):
                return True
        return False

    def next_wait(self, waited: float) -> float:
        """Returns how long the group must have waited, in all, for more places to open up."""
        return min((tier.wait for tier in self.tiers if tier.wait > waited and tier.subgroups), default=math.inf)

    def _sort(self) -> None:
        """Sorts the tasks into subgroups, unless that has been done."""
        if (tasks := self._unsorted) is not None:
            preferences = dict.fromkeys(map(self._preference, range(len(self._spec.items))))
            self._subgroups, self._unsorted = {prefer: LocalityGroup(prefer) for prefer in preferences}, None
            self._distribute(tasks)
            self._find_places()
            self._index()

    def _distribute(self, tasks: range | Indexes) -> None:
        if len(self._subgroups) == 1:
            (subgroup,) = self._subgroups.values()
            subgroup.untried, subgroup.count = iter(tasks), len(tasks)
            return
        members: dict[LocalityGroup, list[int]] = {}
        for index in tasks:
            members.setdefault(self._subgroups[self._preference(index)], []).append(index)
        for subgroup, own in members.items():
            subgroup.untried, subgroup.count = iter(own) if len(own) > 1 else own[0], len(own)

    def _find_places(self) -> None:
        if self._places is None:
            return
        cluster, task_class = self._places
        hosts, racks, suits = cluster.hosts, cluster.racks, task_class.suits
        if task_class.suitable(cluster.sets) != cluster.sets.all:
            preferences = [each.prefer for each in self._subgroups.values() if each.prefer]
            named = {host for each in preferences for host in each.hosts if host in hosts}
            near = {rack for host in named for rack in cluster.racks_of.get(host, ())}
            near.update(*(each.racks for each in preferences))
            hosts = {host: hosts[host] for host in named if any(map(suits, hosts[host]))}
            racks = {rack: racks[rack] for rack in near if any(map(suits, racks.get(rack, ())))}
        for subgroup in self._subgroups.values():
            if (prefer := subgroup.prefer) is None:
                continue
            known = list(filter(hosts.__contains__, prefer.hosts))
            subgroup.hosts = prefer.hosts if len(known) == len(prefer.hosts) else known
            near_hosts = () if prefer.strict else filter(None, map(cluster.racks_of.get, prefer.hosts))
            subgroup.racks = _one_copy(
                tuple(filter(racks.__contains__, dict.fromkeys(chain(prefer.racks, *near_hosts))))
            )

    def _next_untried(self, subgroup: LocalityGroup) -> int:
        if self._returned:
            return heappop(self._returned)
        if isinstance(untried := subgroup.untried, int):
            subgroup.untried = None
            return untried
        assert untried
        return next(untried)

    def _add(self, subgroup: LocalityGroup, count: int) -> None:
        self.count += count
        subgroup.count += count
        if 0 < count == subgroup.count:
            self._enter(subgroup)

    def _index(self) -> None:
        self._tiers = []
        # Stacks are taken from the top, and a task with few hosts to choose from should choose first.
        for subgroup in sorted(self._subgroups.values(), key=lambda subgroup: len(subgroup.hosts))[::-1]:
            if subgroup.count:
                self._enter(subgroup)

    def _enter(self, subgroup: LocalityGroup) -> None:
        wait = 0.0
        if subgroup.hosts:
            self._list(subgroup, Level.NODE, wait, subgroup.hosts)
            wait += self._locality.node_delay
        if subgroup.racks:
            self._list(subgroup, Level.RACK, wait, subgroup.racks)
        if not subgroup.strict:
            self._list(
                subgroup, Level.OFF_SWITCH, wait + (self._locality.rack_delay if subgroup.racks else 0), [ANYWHERE]
            )

    def _list(self, subgroup: LocalityGroup, level: Level, wait: float, keys: Iterable[str]) -> None:
        for tier in self._tiers:
            if tier.level is level and tier.wait == wait:
                break
        else:
            self._tiers.append(tier := Tier(level, wait))
            self._tiers.sort(key=lambda tier: (CLOSENESS[tier.level], tier.wait))
        for key in keys:
            if isinstance(stack := tier.subgroups.get(key), list):
                stack.append(subgroup)
            else:
                tier.subgroups[key] = subgroup if stack is None else [stack, subgroup]

    def _preference(self, index: int) -> Preference | None:
        prefer = (self._spec.items[index].prefer if self._spec.items else None) or self._spec.prefer
        return prefer if _names_a_place(prefer) else None


@lru_cache(1 << 14)
def _one_copy(racks: tuple[str, ...]) -> tuple[str, ...]:
    """Returns an equal tuple, which many subgroups may share."""
    return racks


def _names_a_place(prefer: Preference | None) -> bool:
    return prefer is not None and bool(prefer.hosts or prefer.racks)
