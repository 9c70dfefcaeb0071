"""Who may be preempted for an ask, and which of them to choose."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from heapq import merge
from typing import TypeAlias

from heddle.core.accounting import user_limit
from heddle.core.model.accounts import Account, Share
from heddle.core.model.jobs import Ask, Attempt
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds, suspension
from heddle.core.values.records import AttemptState
from heddle.core.values.resources import LANE, Vector, lacking, lanes_of

Party: TypeAlias = Sequence[Attempt]  # those that go together: one attempt, or a whole gang


def cheapness(attempt: Attempt) -> tuple[int, float]:
    """Lowest priority first, then least work lost."""
    return attempt.ask.job.priority, -attempt.launched - attempt.suspended_for


def cheapest_first(attempts: Iterable[Attempt]) -> list[Attempt]:
    """Of equals, the last launched comes first."""
    ordered = list(attempts)[::-1]
    ordered.sort(key=cheapness)
    return ordered


def cost(parties: Iterable[Party]) -> tuple[float, int, float]:
    """Of one choice of victims against another. No job is hit while lower priorities would do."""
    costs = [cheapness(attempt) for party in parties for attempt in party]
    return max((priority for priority, _ in costs), default=float("-inf")), len(costs), sum(age for _, age in costs)


class Pool:
    """The attempts that might be taken from below one queue."""

    def __init__(self, attempts: Iterable[Attempt]) -> None:
        self.attempts = cheapest_first(attempts)
        self.by_node: dict[Node, Vector] = {}
        for attempt in self.attempts:
            self.by_node[attempt.node] = self.by_node.get(attempt.node, 0) + attempt.charge


@dataclass(slots=True)
class Surplus:
    """What queues run beyond their guarantees, in one round of preemption."""

    state: State
    work: int = 0
    # Victims that are chosen, but not yet in the ledger.
    chosen: set[Attempt] = field(default_factory=set)
    drawn: Counter[Account] = field(default_factory=Counter)
    _pools: dict[Share, Pool] = field(default_factory=dict)

    def pool(self, share: Share) -> Pool:
        if share not in self._pools:
            attempts = list(self._attempts(share, top=True))
            if share.parent is None and share.label in self.state.policy.labels.shared:
                nodes = (node for node in self.state.cluster.present if node.label == share.label)
                attempts += (each for node in nodes for each in node.attempts if not each.ask.kind.label)
            self._pools[share] = Pool(attempts)
            self.work += len(attempts) // 10
        return self._pools[share]

    def _attempts(self, share: Share, top: bool = False) -> Iterator[Attempt]:
        for ask in share.members:
            # Inside a leaf, the guarantee protects nobody.
            if ask.attempts and (top or ask.sliver or _can_spare(share, ask.size)):
                yield from (attempt for attempt in ask.attempts if not attempt.stopping)
        for queue in share.queue.children.values():
            if (child := queue.shares.get(share.label)) and might_be_over(child):
                yield from self._attempts(child)


def _can_spare(share: Share, size: Vector) -> bool:
    left = share.running - share.leaving - size
    losing = [(shift, amount) for shift, amount in share.owed if size >> shift & LANE]
    return not losing or any(left >> shift & LANE >= amount for shift, amount in losing)


def might_be_over(share: Share) -> bool:
    running = share.running - share.leaving
    within = share.guarantee.get("cpus") and share.load_of(running) <= 1 and not running & share.unowed
    return bool(running) and not within


class Victims:
    """The rules for one ask. `branches` are the queues on its path that are owed capacity by their siblings."""

    def __init__(self, surplus: Surplus, ask: Ask, branches: list[Share], inward: bool, suspending: bool) -> None:
        self._surplus, self._ask, self._inward = surplus, ask, inward
        self._branches = branches
        self._branch_under = {share.parent: share for share in ask.shares}
        scopes = [share.parent for share in branches if share.parent] + ask.shares[:inward]
        self._pools = [pool for pool in map(surplus.pool, scopes) if pool.attempts]
        self._fair_load = 0.0
        self.suspending = suspending

    def pool(self) -> Iterator[Attempt]:
        return merge(*(pool.attempts for pool in self._pools), key=cheapness)

    def is_taken(self, attempt: Attempt) -> bool:
        return bool(attempt.stopping) or attempt in self._surplus.chosen

    def at_most(self, node: Node) -> Vector:
        """No more than this can be freed there."""
        return sum([pool.by_node.get(node, 0) for pool in self._pools])

    def yield_of(self, attempt: Attempt) -> Vector:
        return attempt.charge & LANE if self.suspending else attempt.charge

    def outranks(self, holder: Ask) -> bool:
        """Whether room that is only being held for another ask may be taken."""
        if holder.shares[0] is self._ask.shares[0]:
            return holder.job is self._ask.job or (self._inward and self._yields_inside(holder, 0))
        levels = self._levels(holder)
        return levels is not None and all(share.load_of(share.used) > 1 or not share.stature for share in levels)

    def displaces(self, holder: Ask, node: Node) -> bool:
        """The same on one node. A holder that is too big to preempt there mustn't cost its queue the guarantee."""
        ask, state = self._ask, self._surplus.state
        if self.outranks(holder):
            return True
        peer = holder.shares[0] is ask.shares[0] and holder.job.priority <= ask.job.priority
        return peer and bool(self._branches and self._borrowed(node)) and node in holds.unpromised(state, holder)

    def choose(
        self, candidates: Iterable[Attempt], missing: Vector, helps: Callable[[Attempt], bool]
    ) -> list[Party] | None:
        """Take candidates in their order until nothing is missing, then spare those who turn out not to be needed."""
        parties: list[Party] = []
        gains: list[Vector] = []
        for attempt in candidates:
            if not (short := lanes_of(lacking(missing, sum(gains)))):
                break
            if self.yield_of(attempt) & short and helps(attempt) and (party := self._party(attempt, short)):
                self.draw([party], 1)
                parties.append(party)
                gains.append(sum(self.yield_of(member) for member in party if helps(member)))
        self.draw(parties, -1)
        if lacking(missing, total := sum(gains)):
            return None
        for position in reversed(range(len(parties))):
            if not lacking(missing, total - gains[position]):
                total -= gains[position]
                del parties[position]
        return parties

    def draw(self, parties: Iterable[Party], sign: int) -> None:
        surplus = self._surplus
        for party in parties:
            (surplus.chosen.update if sign > 0 else surplus.chosen.difference_update)(party)
            for attempt in party:
                for account in attempt.ask.accounts:
                    surplus.drawn[account] += sign * self.yield_of(attempt)

    def is_candidate(self, attempt: Attempt) -> bool:
        ask, faults = attempt.ask, self._surplus.state.policy.faults
        if self.is_taken(attempt) or not ask.job.leaf.settings.preemptable:
            return False
        if (orphaned_at := ask.job.leaf.orphaned_at) is not None and attempt.launched <= orphaned_at:
            return False
        if self.suspending:
            return suspension.can_suspend(attempt)
        tries = ask.job.gang_tries or ask.tries.get(attempt.index)
        spared = not ask.spec.restartable or (tries.preempted if tries else 0) >= faults.max_preempted
        return not (spared or attempt.state is AttemptState.UNREACHABLE or attempt in attempt.node.launching)

    def _borrowed(self, node: Node) -> bool:
        leaf = self._ask.shares[0]
        return any(each.ask.shares[0] is not leaf and self._party(each, self._ask.kind.lanes) for each in node.attempts)

    def _party(self, attempt: Attempt, short: int) -> Party | None:
        ask = attempt.ask
        party = ask.job.attempts if ask.kind.gang else [attempt]
        if not all(map(self.is_candidate, party)):
            return None
        if ask.kind.label != attempt.node.label:
            return party if self._branches else None  # it only borrows the node
        size = sum(map(self.yield_of, party))
        if ask.shares[0] is self._ask.shares[0]:
            return party if self._inward and self._yields_inside(ask, size) else None
        levels = self._levels(ask)
        return party if levels and all(self._stays_whole(share, size, short) for share in levels) else None

    def _levels(self, other: Ask) -> list[Share] | None:
        """The other's queues below the nearest one that we share, if ours is owed capacity there."""
        for depth, share in enumerate(other.shares):
            if share.parent and (branch := self._branch_under.get(share.parent)):
                return other.shares[: depth + 1] if branch is not share and branch in self._branches else None
        return None

    def _stays_whole(self, share: Share, size: Vector, short: int) -> bool:
        """It must keep its guarantee of a resource that is short or, having none of those, of one that it loses."""
        left = share.running - share.leaving - self._surplus.drawn[share] - size
        losing = [(shift, amount) for shift, amount in share.owed if size >> shift & LANE]
        at_stake = [(shift, amount) for shift, amount in losing if short >> shift & 1] or losing
        return not at_stake or any(left >> shift & LANE >= amount for shift, amount in at_stake)

    def _yields_inside(self, other: Ask, size: Vector) -> bool:
        ask = self._ask
        settings = ask.job.leaf.settings
        outranked = settings.by_priority and other.job.priority < ask.job.priority
        if not (settings.by_user_limit and settings.user_limit) or other.tenant is ask.tenant:
            return outranked
        fair = self._fair_load = self._fair_load or user_limit.fair_load(ask.shares[0], settings.user_limit)
        theirs = user_limit.load_with(other.tenant, -size - other.tenant.leaving - self._surplus.drawn[other.tenant])
        spare, short = (
            theirs + user_limit.ROUNDING >= fair,
            user_limit.load_with(ask.tenant, -ask.tenant.reserved) < fair,
        )
        # Priority never takes what the user limit would take back.
        return (spare or short) if outranked else (spare and short)
