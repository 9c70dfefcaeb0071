"""Who may be preempted for an ask, and which of them to choose."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeAlias

from heddle.core.accounting import guarantees, ordering, user_limit
from heddle.core.model.accounts import Account, QueuePartition
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import suspension, timeline
from heddle.core.plan.precedence import Request
from heddle.core.values.records import AttemptState
from heddle.core.values.resources import CPUS, MEM, Mask, Vector, fits, lacking, mask_of

Group: TypeAlias = Sequence[Attempt]  # those that go together: one attempt, or a whole gang


def cheapness(attempt: Attempt) -> tuple[int, float]:
    """Returns a key that puts the lowest priority first, and then the least work lost."""
    record = attempt.record
    worked_since = record.launched + record.suspended_for if record.suspensions else record.launched
    return attempt.ask.job.record.priority, -worked_since


def cheapest_first(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Of equals, the last launched comes first."""
    ordered = list(attempts)[::-1]
    ordered.sort(key=cheapness)
    return ordered


def cost(groups: Iterable[Group]) -> tuple[float, int, float]:
    """Returns a key that compares choices of victims: by the highest priority hit, their number, and the work lost."""
    costs = [cheapness(attempt) for group in groups for attempt in group]
    return max((priority for priority, _ in costs), default=float("-inf")), len(costs), sum(age for _, age in costs)


class Pool:
    """Attempts that might be victims, cheapest first. It says where to look, and `Victims` has the last word."""

    def __init__(self, attempts: Iterable[Attempt]) -> None:
        self.attempts = cheapest_first(attempts)
        self.by_node: dict[Node, list[Attempt]] = {}
        for attempt in self.attempts:
            self.by_node.setdefault(attempt.node, []).append(attempt)


@dataclass(slots=True)
class Candidates:
    """The pools of one round, and what its plans count on that is not yet in the ledger."""

    state: State
    work: int = 0
    chosen: set[Attempt] = field(default_factory=set)
    drawn: Counter[Account] = field(default_factory=Counter)  # what the chosen attempts would give up
    spent: Counter[Node] = field(default_factory=Counter)
    _seniors: dict[QueuePartition, set[Ask]] = field(default_factory=dict)
    _pools: dict[tuple[QueuePartition, bool], Pool] = field(default_factory=dict)

    def leaving(self, node: Node, chosen: Collection[Attempt] = ()) -> list[Attempt]:
        """Returns the node's attempts that will be gone within preemption's grace, or are among the `chosen`."""
        soon = self.state.now + self.state.policy.preemption.grace
        return [each for each in node.attempts if each.record.stopping or each.deadline <= soon or each in chosen]

    def borrowed_below(self, parent: QueuePartition) -> Pool:
        """Returns the attempts that the queue's children have borrowed, and at root those that borrow its nodes."""
        if (parent, False) not in self._pools:
            attempts = [attempt for child in parent.children() for attempt in _borrowed(child)]
            if parent.parent is None and parent.label in self.state.policy.labels.shared:
                nodes = (node for node in self.state.cluster.present if node.label == parent.label)
                attempts += (each for node in nodes for each in node.attempts if not each.ask.task_class.label)
            self._pools[parent, False] = Pool(attempts)
            self.work += len(attempts) // 10
        return self._pools[parent, False]

    def seniors_in(self, partition: QueuePartition) -> set[Ask]:
        """Returns the asks whose tasks are all within the queue's guarantee, if that goes by priority and age."""
        if partition not in self._seniors:
            seniors, used = self._seniors.setdefault(partition, set()), 0
            running = [ask for leaf in partition.leaves() for ask in leaf.members if ask.attempts]
            for ask in sorted(running, key=ordering.seniority):
                if not partition.guarantee.covers(used, size := ask.running - ask.uncounted):
                    break
                used += size
                seniors.add(ask)
        return self._seniors[partition]

    def all_below(self, partition: QueuePartition) -> Pool:
        if (partition, True) not in self._pools:
            self._pools[partition, True] = pool = Pool(timeline.attempts_under(partition))
            self.work += len(pool.attempts) // 10
        return self._pools[partition, True]


def _borrowed(partition: QueuePartition) -> Iterator[Attempt]:
    guarantee, used = partition.guarantee, partition.counted
    if not used or (guarantee.mask & (CPUS | MEM) and fits(used & guarantee.mask, guarantee.vector)):
        return
    for ask in partition.members if partition.queue.settings.preemptable else ():
        if ask.attempts and guarantees.is_borrowed(partition, used, ask.step):
            yield from (attempt for attempt in ask.attempts if not attempt.uncounted)
    for child in partition.children():
        yield from _borrowed(child)


def _would_lose_again(ask: Ask, level: QueuePartition) -> bool:
    """Returns whether the ask has been preempted before, and would borrow from a starved queue inside the level."""
    return ask.history.preemptions > 0 and any(each not in ask.path for each in level.starvation.below)


@dataclass(slots=True)
class Victims:
    """The rules for one request. By default it may take what is borrowed inside its scope and outside its level."""

    candidates: Candidates
    request: Request
    pools: list[Pool]
    inside: bool = False  # and from its own leaf, by priority or by the user limit
    entering: QueuePartition | None = None  # set for a lender that enters this guarantee, by taking `overtakers`
    overtakers: Collection[Attempt] = ()
    spares_seniors: bool = False
    suspending: bool = False
    spared: Collection[Attempt] = ()
    _fair_load: float = 0.0

    def is_taken(self, attempt: Attempt) -> bool:
        return attempt.record.stopping is not None or attempt in self.candidates.chosen

    def on(self, node: Node) -> list[Attempt]:
        """Returns the pools' attempts on the node, cheapest first."""
        found = [attempts for pool in self.pools if (attempts := pool.by_node.get(node))]
        return found[0] if len(found) == 1 else sorted(dict.fromkeys(chain(*found)), key=cheapness)

    def most_room(self, node: Node) -> Vector:
        """Returns what the request could have of the node if every attempt were gone that it might take there."""
        leaving, short = self.candidates.leaving(node), self.request.ask.task_class.mask
        taken = [each for each in self.on(node) if each not in leaving and self.group_of(each, short)]
        return timeline.available_on(node, self.request) + sum([each.charge for each in leaving + taken])

    def yield_of(self, attempt: Attempt) -> Vector:
        return attempt.charge & CPUS if self.suspending else attempt.charge

    def choose(self, among: Iterable[Attempt], missing: Vector, helps: Callable[[Attempt], bool]) -> list[Group] | None:
        """Takes victims in the given order until nothing is missing, and then spares those that are not needed."""
        groups: list[Group] = []
        gains: list[Vector] = []
        short = mask_of(missing)
        for attempt in among:
            if self.yield_of(attempt) & short and helps(attempt) and (group := self.group_of(attempt, short)):
                self.draw([group], 1)
                groups.append(group)
                gains.append(sum(self.yield_of(member) for member in group if helps(member)))
                if not (short := mask_of(lacking(missing, sum(gains)))):
                    break
        self.draw(groups, -1)
        if short:
            return None
        total = sum(gains)
        for position in reversed(range(len(groups))):
            if fits(missing, total - gains[position]):
                total -= gains[position]
                del groups[position]
        return groups

    def largest_last(self, among: Sequence[Attempt]) -> Iterator[Attempt]:
        """Yields the attempts, which come largest first, in the order that can take most from their queues.

        A queue gives until it is within its guarantee, so its last victim may be of any size.
        """
        for attempt in reversed(among):
            if self._is_borrowed(attempt.ask, attempt.ask.step, without=attempt.ask.step):
                yield attempt
        yield from among

    def draw(self, groups: Iterable[Group], sign: int) -> None:
        """Counts the groups as chosen or, with a sign of -1, undoes that."""
        candidates = self.candidates
        for group in groups:
            (candidates.chosen.update if sign > 0 else candidates.chosen.difference_update)(group)
            for attempt in group:
                size = sign * self.yield_of(attempt)
                for account in () if attempt.uncounted else (attempt.ask.user, *attempt.ask.path):
                    candidates.drawn[account] += size

    def beyond_recall(self, borrowers: list[Attempt]) -> list[Attempt]:
        """Returns the borrowers that would be within their queues' guarantees once the others had been recalled."""
        kept = []
        for attempt in cheapest_first(borrowers):
            group = attempt.with_its_gang()
            if not self.is_taken(attempt):
                if self._is_recallable(attempt, self._counted(group)):
                    self.draw([group], 1)
                else:
                    kept.append(attempt)
        return kept

    def _counted(self, group: Group) -> Vector:
        total = 0
        for attempt in group:
            total += 0 if attempt.uncounted else self.yield_of(attempt)
        return total

    def _is_recallable(self, attempt: Attempt, size: Vector) -> bool:
        """Returns whether a borrower of held resources may be preempted. One that has become guaranteed may not."""
        ask, other = self.request.ask, attempt.ask
        level = self.entering or guarantees.covering_level(ask)
        guaranteed = level is not None and level not in other.path and not _would_lose_again(ask, level)
        return guaranteed or other.leaf is ask.leaf or self._is_borrowed(other, size)

    def group_of(self, attempt: Attempt, short: Mask) -> Group | None:
        """Returns the attempt, with the rest of its gang, if they may be taken for the resources that are short."""
        request, other = self.request, attempt.ask
        group = attempt.with_its_gang()
        if self.is_taken(attempt) or attempt in self.spared or (self.spares_seniors and self.senior_in(other)):
            return None
        size = self._counted(group)
        if request.level is None:
            lent = request.ask.job.id in attempt.record.borrowed_from
            overtakes = attempt in self.overtakers and self._is_borrowed(other, size)
            allowed = overtakes or (lent and self._is_recallable(attempt, size))
        elif other.task_class.label != attempt.node.label and other.root is not request.ask.root:
            allowed = request.scope is not request.ask.leaf  # it only borrows the node
        elif other.leaf is request.ask.leaf:
            allowed = self.inside and self._yields_inside(other, size)
        else:
            within_reach = request.level not in other.path and request.scope in other.path and not attempt.uncounted
            allowed = within_reach and (self._is_borrowed(other, size) or self.blocks_scarce(other, short))
        return group if allowed and all(map(self._can_be_stopped, group)) else None

    def _can_be_stopped(self, attempt: Attempt) -> bool:
        ask, record = attempt.ask, attempt.record
        if not ask.job.queue.settings.preemptable or record.stopping:
            return False
        if (orphaned_at := ask.job.queue.orphaned_at) is not None and record.launched <= orphaned_at:
            return False
        if self.suspending:
            return suspension.can_suspend(self.candidates.state, attempt)
        tries = ask.tries_of(record.index)
        spared = (tries.preempted if tries else 0) >= self.candidates.state.policy.faults.max_preempted
        just_placed = attempt in attempt.node.launching
        return ask.spec.restartable and not (spared or record.state is AttemptState.UNREACHABLE or just_placed)

    def _is_borrowed(self, other: Ask, size: Vector, without: Vector = 0) -> bool:
        """Returns whether the size is borrowed in each of the other's queues that the asker is not in."""
        drawn, path = self.candidates.drawn, self.request.ask.path
        for each in other.path:
            if each in path:
                break
            if not guarantees.is_borrowed(each, lacking(each.counted - drawn.get(each, 0), without), size):
                return False
        return True

    def senior_in(self, other: Ask) -> list[QueuePartition]:
        """Returns the queues, outside the asker's, whose guarantees would cover the other but for later jobs."""
        path = self.request.ask.path
        return [each for each in other.path if each not in path and other in self.candidates.seniors_in(each)]

    def respects(self, holder: Ask) -> bool:
        """Returns whether a guarantee would keep the holder's next step from becoming a victim, once it had started."""
        ask = self.request.ask
        return guarantees.is_guaranteed_against(holder, ask) and not self.blocks_scarce(holder, ask.task_class.mask)

    def blocks_scarce(self, other: Ask, short: Mask) -> bool:
        """Returns whether the other ask takes CPU or memory that a guarantee of only scarce resources needs."""
        request, scarce = self.request, self.candidates.state.cluster.scarce
        guaranteed = request.level.guarantee.mask if request.level else 0
        return bool(guaranteed & scarce & request.ask.step and short & ~guaranteed and not other.step & scarce)

    def _yields_inside(self, other: Ask, size: Vector) -> bool:
        ask = self.request.ask
        settings = ask.job.queue.settings
        outranked = settings.by_priority and other.job.record.priority < ask.job.record.priority
        if not (settings.by_user_limit and settings.user_limit) or other.user is ask.user:
            return outranked
        fair = self._fair_load = self._fair_load or user_limit.fair_load(ask.leaf, settings.user_limit)
        left = lacking(other.user.used - other.user.leaving, size + self.candidates.drawn[other.user])
        spare = user_limit.load_of(other.user, left) + user_limit.ROUNDING >= fair
        short = user_limit.load_of(ask.user, ask.user.running + ask.user.urgent) < fair
        # Priority never takes what the user limit would take back.
        return (spare or short) if outranked else (spare and short)
