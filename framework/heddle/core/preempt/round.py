"""A queue that has been below its guarantee for long enough takes capacity back.

Each plan ends in a reservation, or a gang's claims, on the nodes that it clears. That charges the asker at once and
holds the offers for it, so one shortage is paid for once.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain

from heddle.core.accounting import limits
from heddle.core.accounting import ordering as line
from heddle.core.accounting import starvation as hunger
from heddle.core.allocate import gangs, overtaking
from heddle.core.lifecycle import termination as endings
from heddle.core.model.accounts import AskPlace, Share
from heddle.core.model.backlog import Cohort
from heddle.core.model.classes import Kind
from heddle.core.model.jobs import Ask, Reservation
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds, suspension
from heddle.core.plan.gang_fit import Seating
from heddle.core.preempt.planner import Barren, Raid
from heddle.core.preempt.victims import Surplus, Victims
from heddle.core.values.records import Outcome
from heddle.core.values.resources import LANE, Vector, fits, lanes_of

# Rounds are spaced out by the work that they took, which is counted in nodes looked at.
SHORTEST_PAUSE, PAUSE_PER_WORK, LONGEST_PAUSE = 1.0, 0.002, 10.0
# A round ends when it has spent so much on plans that failed, or that took more than their fair part.
MOST_WORK_IN_VAIN, FAIR_WORK = 2000, 100


def preempt(state: State) -> None:
    if not _is_due(state) or state.now < state.preempt_at:
        return
    state.preempt_due = False
    work = Reclamation(state).run()
    state.preempt_at = state.now + min(LONGEST_PAUSE, max(SHORTEST_PAUSE, work * PAUSE_PER_WORK))


def plan_next_round(state: State) -> None:
    if _is_due(state):
        _come_back_at(state, state.preempt_at)


def _is_due(state: State) -> bool:
    ready = state.policy.preemption.enabled and state.supply.connected and state.cluster.settled
    # While launches fail, victims would die for tasks that can't start.
    return bool(state.starved) and state.preempt_due and ready and not state.breaker.paused_across_jobs


def _come_back_at(state: State, at: float) -> None:
    def fall_due() -> None:
        state.preempt_due = True

    timer = state.preempt_timer
    if not (timer and timer.action and timer.at <= at):
        state.timers.cancel(timer)
        state.preempt_timer = state.timers.set(at, fall_due)


class Reclamation:
    """One round."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._surplus = Surplus(state)
        self._spent = Counter[Node]()
        self._idle: dict[Kind, list[Node]] = {}
        self._hopeless: set[tuple[Kind, tuple[Share | None, ...]]] = set()
        self._barren: dict[tuple[Ask, bool], Barren] = defaultdict(set)
        self._victims = self._work_in_vain = 0
        self._spared = Counter[str]()
        self._may_suspend = any(queue.settings.suspend for queue in state.tree.by_path.values())
        # What each queue has been promised, on top of what it runs.
        self._coming = Counter[Share]()
        for reservations in state.reservations.values():
            for reservation in reservations:
                if not reservation.bounded:
                    self._count_on(reservation.ask)
        for gathering in state.gatherings.values():
            if gathering.backed:
                self._count_on(gathering.job.asks[0])

    def run(self) -> int:
        state = self._state
        for leaf in sorted(state.starved, key=lambda leaf: (leaf.thwarted_at, leaf.rank(), leaf.ordinal)):
            if self._is_spent():
                break
            self._sweep(leaf)
        # A round that has taken something changes the ledger, which brings on the next.
        behind = any(leaf.sweep_from or leaf.thwarted_at < state.last_change for leaf in state.starved)
        # What this very decision launches can be a victim only in a later one.
        if not self._victims and (behind or any(node.launching for node in state.in_hand)):
            _come_back_at(state, state.now + SHORTEST_PAUSE)
        state.decision.spared = self._spared
        return self._surplus.work

    def _sweep(self, leaf: Share) -> None:
        """Its asks in their order. The next round goes on from where this one tires, so none hides those behind it."""
        start, before = leaf.sweep_from, self._victims
        places = sorted(map(_place, set(hunger.waiting_asks(leaf))))
        leaf.sweep_from = None
        for place in places[bisect_left(places, start or ()) :]:
            if self._is_spent():
                leaf.sweep_from = place[:3]
                break
            self._serve(place[3])
            self._surplus.work += 1
            self._work_in_vain += 1
        if self._victims > before:
            leaf.thwarted_at, leaf.sweep_from = 0.0, None
        elif start is None:
            leaf.thwarted_at = self._state.now

    def _is_spent(self) -> bool:
        return self._victims >= self._state.policy.preemption.max_per_round or self._work_in_vain > MOST_WORK_IN_VAIN

    def _serve(self, ask: Ask) -> None:
        if ask.kind.gang:
            if ask.group == 0:
                self._serve_gang(ask)
            return
        for cohort, own in self._tasks(ask):
            if self._is_spent() or not (self._serve_task(ask, cohort, own) or cohort.strict):
                return

    def _tasks(self, ask: Ask) -> Iterator[tuple[Cohort, Reservation | None]]:
        for reservation in [each for each in ask.reservations if each.bounded]:
            if reservation in ask.reservations:
                yield ask.backlog.cohort_of(reservation.index), reservation
        for cohort in ask.backlog.cohorts() if ask.wanting else ():
            # One that is parked has been offered room, and has chosen to wait.
            if cohort.homeless or (ask.parked and not cohort.strict):
                continue
            for _ in range(cohort.count):
                coming = self._coming[ask.shares[0]]
                yield cohort, None
                if self._coming[ask.shares[0]] == coming:
                    break

    def _serve_task(self, ask: Ask, cohort: Cohort, own: Reservation | None) -> bool:
        state = self._state
        if own is None and not _own_limits_allow(ask):
            return False
        branches, inward = self._branches(ask), self._may_look_inward(ask)
        if not (branches or inward):
            return False
        alike = not (inward or cohort.strict or ask.ceilings or ask.spread is not None or ask.shunned)
        scope = ask.kind, tuple(share.parent for share in branches)
        if alike and scope in self._hopeless:
            return False
        ways = (True, False) if self._may_suspend else (False,)
        choices = [Victims(self._surplus, ask, branches, inward, suspending) for suspending in ways]
        work = self._surplus.work  # listing the victims serves the whole round, so it is never in vain
        for victims in choices:
            raid = Raid(self._surplus, victims, self._spent, own)
            barren = self._barren[ask, victims.suspending] if own is None else set()
            with holds.discounting(own):
                idle = self._idle_nodes(ask, own)
                node = raid.find_node(ask, cohort, idle, partial(ask.allows, now=state.now), barren)
            if node and self._fits_maximums(ask, raid):
                if self._strike(ask, raid, victims.suspending):
                    self._reserve(ask, cohort, own, raid, node)
                self._work_in_vain += max(0, self._surplus.work - work - FAIR_WORK)
                return True
            raid.forget()
        if alike:
            self._hopeless.add(scope)
        self._work_in_vain += self._surplus.work - work
        return False

    def _serve_gang(self, ask: Ask) -> None:
        state, job, holder = self._state, ask.job, self._state.gatherings.get(ask.kind.label)
        collecting = holder is not None and holder.job is job
        branches, inward = self._branches(ask), self._may_look_inward(ask)
        if not (branches or inward) or (holder and holder.backed) or not (collecting or _own_limits_allow(ask)):
            return
        victims = Victims(self._surplus, ask, branches, inward, suspending=False)
        if holder and not collecting and not victims.outranks(holder.job.asks[0]):
            return
        raid, seating, work = Raid(self._surplus, victims, self._spent, None), Seating(state, job), self._surplus.work
        if not (self._seat_all(raid, seating) and self._fits_maximums(ask, raid)):
            raid.forget()
            self._idle.clear()
            self._work_in_vain += self._surplus.work - work
        elif self._strike(ask, raid, suspending=False):
            for node in seating.taken:
                for reservation in raid.displaced(node):
                    holds.drop(state, reservation)
            gathering = holder if holder and collecting else gangs.gather(state, job)
            gathering.backed = state.unsettled = True
            gangs.adopt_plan(state, gathering, state.now + state.policy.preemption.grace, seating)

    def _seat_all(self, raid: Raid, seating: Seating) -> bool:
        for ask, cohort in list(seating.standing):
            while (ask, cohort) in seating.standing:
                idle = chain((node for _, _, node in seating.seats[-1:]), self._idle_nodes(ask, None))
                node = raid.find_node(ask, cohort, idle, partial(_takes_member, seating, ask, cohort), set())
                if node is None:
                    return False
                seating.seat(ask, cohort, node)
        return True

    def _branches(self, ask: Ask) -> list[Share]:
        """The queues on its path that are owed its room, up to the first that is at its maximum."""
        found, keeper = [], limits.keeper(ask)
        ahead = keeper.barred_for if keeper else None
        for share in hunger.branches(ask.shares[0]):
            has = self._has(share)
            behind = share is keeper and ahead is not ask and not ask.reserved
            if behind or (share.limit and share.limit.excess(has, ask.step)):
                break
            # Headroom that is kept for a sibling's task is as good as borrowed.
            kept_from = ahead and share not in ahead.shares
            alone = share.parent and share.parent.used == share.used and not kept_from
            if alone and share.label not in self._state.policy.labels.shared:
                continue
            # A task may take a queue a little past its guarantee. A gang would take it too far.
            lanes = lanes_of(ask.step)
            all_but_a_crumb = ask.step - lanes // LANE if ask.kind.gang else 0
            if hunger.is_owed(share, has + all_but_a_crumb, lanes):
                found.append(share)
        return found

    def _may_look_inward(self, ask: Ask) -> bool:
        state, leaf = self._state, ask.shares[0]
        if not hunger.looks_inward(leaf):
            return False
        if state.now < (due := ask.ready_at + hunger.delay(state, leaf)):
            _come_back_at(state, due)
        return state.now >= due

    def _has(self, share: Share) -> Vector:
        return share.running - share.leaving + self._coming[share] - self._surplus.drawn[share]

    def _fits_maximums(self, ask: Ask, raid: Raid) -> bool:
        for share in ask.shares:
            excess = share.limit.excess(self._has(share), ask.step) if share.limit else 0
            if excess and not raid.relieve(share, excess):
                return False
        return True

    def _idle_nodes(self, ask: Ask, own: Reservation | None) -> Iterator[Node]:
        """Nodes that may have room with no victim: it is on its way to us, or only held, or a maximum is in the way."""
        state, kind = self._state, ask.kind
        if kind not in self._idle:
            supply = state.supply
            nodes = dict.fromkeys(
                (*state.in_hand, *supply.freed, *supply.awaited, *supply.refused, *holds.held_nodes(state))
            )
            likely = (node for node in reversed(nodes) if node.suspended or fits(kind.size, node.free + node.expected))
            self._idle[kind] = [node for node in likely if fits(kind.size, node.known_room())]
            self._surplus.work += len(nodes) // 20
        idle = self._idle[kind]
        while idle and not fits(kind.size + self._promised(idle[-1]), idle[-1].known_room()):
            idle.pop()
        yield from reversed(idle)
        if own:
            yield own.node

    def _promised(self, node: Node) -> Vector:
        return self._spent[node] + sum(each.ask.size for each in node.reservations if not each.bounded)

    def _strike(self, ask: Ask, raid: Raid, suspending: bool) -> bool:
        """Returns False if it is only to be observed."""
        state = self._state
        attempts = [attempt for party in raid.parties for attempt in party]
        self._victims += len(attempts)
        self._count_on(ask)
        if state.policy.preemption.observe_only:
            self._spared.update(attempt.ask.job.queue for attempt in attempts)
            return False
        raid.forget()
        for attempt in attempts:
            if suspending:
                suspension.suspend(state, attempt, ask.job)
            else:
                attempt.made_way_for = ask.job.id
                endings.stop_all(state, [attempt], Outcome.PREEMPTED)
        return True

    def _reserve(self, ask: Ask, cohort: Cohort, own: Reservation | None, raid: Raid, node: Node) -> None:
        state = self._state
        index = own.index if own else ask.backlog.take(cohort)
        if own:
            holds.unreserve(state, own)
        for reservation in [each for each in raid.displaced(node) if each is not own]:
            holds.drop(state, reservation)
            overtaking.note_displaced(state, ask.shares[0], reservation.ask)
        if (gathering := holds.gang_on(state, node)) and node.claim:
            overtaking.note_displaced(state, ask.shares[0], gathering.job.asks[0])
        holds.reserve(state, ask, index, node, backed=True)
        holds.lose_placeholders(state, node)
        holds.revisit(state, node)

    def _count_on(self, ask: Ask) -> None:
        for share in ask.shares:
            self._coming[share] += ask.step


def _takes_member(seating: Seating, ask: Ask, cohort: Cohort, node: Node) -> bool:
    """Where tasks are suspended, the room that victims leave would go to them."""
    return not node.suspended and seating.allows(ask, cohort, node)


def _place(ask: Ask) -> AskPlace:
    return ask.place or line.place_of(ask)


def _own_limits_allow(ask: Ask) -> bool:
    """Preemption can't help with the limits on a user. Those on queues are part of the plan."""
    account = limits.obstacle(ask, ask.step)
    return account is None or isinstance(account, Share)
