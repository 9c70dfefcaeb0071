"""The first law: work that fits its queue's guarantee, and has waited for `delay`, takes back what is borrowed."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from heddle.core.accounting import guarantees, ordering, starvation
from heddle.core.allocate import review
from heddle.core.lifecycle import recompute
from heddle.core.model.accounts import QueuePartition
from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.budget import BudgetSpent
from heddle.core.model.holds import Hold, HoldKind
from heddle.core.model.jobs import Ask
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import checks
from heddle.core.plan.precedence import Request, Right
from heddle.core.preempt import commit, recall, resume
from heddle.core.preempt.search import Search
from heddle.core.preempt.victims import Candidates

# Rounds are spaced out by the work that they took, so that preemption leaves the scheduler time for all else.
SHORTEST_PAUSE, PAUSE_PER_WORK, LONGEST_PAUSE = 1.0, 0.002, 10.0


def preempt(state: State) -> None:
    rounds = state.preemption
    if not _may_preempt(state):
        return
    if not state.policy.preemption.observe_only:
        recall.recall_due(state)
    if is_due(state) and state.now >= rounds.next_at:
        state.changes.preemption = rounds.sweep.interrupted and state.changes.preemption
        pause = PreemptionRound(state, early=False).run()
        rounds.next_at = state.now + max(0.0 if rounds.sweep.interrupted else SHORTEST_PAUSE, pause)


def claim_freed_room(state: State) -> None:
    """Runs a round before allocation, which might give the room to a borrower that the next round would kill."""
    rounds = state.preemption
    due = state.now >= rounds.early_at and not rounds.sweep.interrupted and state.policy.preemption.takes_victims
    if due and _may_preempt(state) and any(starvation.guaranteed_classes(state, each) for each in state.starved):
        if state.holds.borrowers:  # a lender goes first, or later tasks of its leaf would take its guarantee
            review.review_stale(state)
            recall.recall_due(state)
        pause = PreemptionRound(state, early=True).run()
        rounds.early_at = max(rounds.early_at, state.now - SHORTEST_PAUSE) + pause  # a few may come in a burst


def plan_next_round(state: State) -> None:
    if _may_preempt(state):
        if state.holds.recalling and not state.policy.preemption.observe_only:
            state.timers.set(state.now, Due.DECISION)
        if is_due(state):
            _come_back_at(state, state.preemption.next_at)


def on_timer(state: State) -> None:
    state.changes.preemption |= not state.preemption.sweep.interrupted


def has_passed_over(state: State, ask: Ask) -> bool:
    """Returns whether a whole round has seen things as they are, and has left a starving ask with nothing."""
    ran = _may_preempt(state) and bool(state.starved) and not is_due(state)
    return ran and _wants_victims(ask) and not ask.about_to_start


def _wants_victims(ask: Ask) -> bool:
    """A parked ask has been offered room, and has chosen to wait."""
    return not ask.locality.parked or ask.backlog.strict or bool(ask.holds)


def _may_preempt(state: State) -> bool:
    paused = state.breaker.paused_across_jobs  # victims would die for tasks that can't start
    return state.policy.preemption.enabled and state.offers.connected and state.cluster.settled and not paused


def is_due(state: State) -> bool:
    return bool(state.starved) and (state.changes.preemption or state.preemption.sweep.interrupted)


def _come_back_at(state: State, at: float) -> None:
    state.preemption.timer = state.timers.bring_forward(state.preemption.timer, at, Due.PREEMPTION)


def _turn(ask: Ask) -> tuple[bool, tuple[float, ...]]:
    """Returns the ask's place in its leaf. One that preempted ahead of the first job would only be recalled for it."""
    first = ask.leaf.first
    return not (first is None or ask is first or ordering.replaces(ask, first)), ordering.position(ask)


def _likeness(ask: Ask) -> Hashable:
    """Returns what asks share that would find the same victims from the same queue, or None if it is like no other."""
    if ask.holds or ask.task_class.gang or ask.spread is not None or ask.blacklist or ask.backlog.strict:
        return None
    return ask.task_class, ask.span, ask.job.record.priority


class Entitlement(NamedTuple):
    """What one step may preempt. The levels and `inside` are those of `Search.best_plan`."""

    request: Request
    guaranteed: list[QueuePartition]
    further: list[QueuePartition]
    inside: bool


class PreemptionRound:
    def __init__(self, state: State, early: bool) -> None:
        """An `early` round goes before everybody's turn, so it serves only what no queue above has to borrow."""
        recompute.refresh_shares(state)
        self._state, self._sweep, self._early = state, state.preemption.sweep, early
        self._candidates = Candidates(state)
        self._search = Search(self._candidates)
        # The likenesses that have got nothing: in a leaf, and in a search from one level under some maximums.
        self._refused: set[tuple[QueuePartition, Hashable]] = set()
        self._hopeless: set[Hashable] = set()
        self._victims = 0
        self._spared = Counter[str]()
        self._observed = Counter[QueuePartition]()  # what would have been preempted for, if it were not only observed

    def run(self) -> float:
        """Returns the pause that its work calls for."""
        state, rounds = self._state, self._state.preemption
        self._sweep.resume()
        try:
            for partition in sorted(state.starved, key=starvation.urgency):
                if partition.suspended and not state.policy.preemption.observe_only:
                    resume.make_room(self._candidates, partition)
                for ask in self._starving_asks(partition):
                    if not self._is_full() and ask.pending and self._sweep.should_try(ask):
                        with ask.backlog.trying(ask.holds):
                            self._serve(ask)
            self._sweep.finish()
        except BudgetSpent:
            pass
        # What this very decision launches can be a victim only in a later one.
        if state.offers.launched_on or (self._is_full() and not self._spared):
            state.changes.victims_changed()
        state.journal.decision.spared = self._spared
        if self._victims:
            rounds.early_at = rounds.next_at = state.now + SHORTEST_PAUSE
        return min(LONGEST_PAUSE, PAUSE_PER_WORK * self._candidates.work)

    def _is_full(self) -> bool:
        return self._victims >= self._state.policy.preemption.max_per_round

    def _starving_asks(self, partition: QueuePartition) -> Iterator[Ask]:
        state, inside = self._state, not self._early and starvation.preempts_inside(partition)
        classes = -1 if inside else starvation.guaranteed_classes(state, partition)
        # A leaf within its own guarantee would take back what its siblings were given.
        leaves = sorted(partition.leaves(), key=lambda x: (not starvation.guaranteed_classes(state, x), x.rank()))
        for leaf in leaves:
            asks = [ask for ask in leaf.waiting if ask.task_class.bit & classes]
            self._candidates.work += len(asks)
            if self._early:  # freed room goes by allocation to the task whose data is there
                asks = [ask for ask in asks if not ask.backlog.prefers]
            for ask in sorted(filter(_wants_victims, asks), key=_turn):
                if (leaf, _likeness(ask)) in self._refused:
                    continue
                if state.now >= (due := starvation.preempts_from(state, ask)):
                    yield ask
                else:
                    _come_back_at(state, due)

    def _serve(self, ask: Ask) -> None:
        """Preempts for as many of the ask's steps as it can: first for those that hold something."""
        steps: Iterable[tuple[LocalityGroup | None, Hold | None]]
        if not (ask.holds or ask.backlog.strict or self._entitlement(ask, None)):
            return  # without a look at its tasks, which would index them
        if ask.task_class.gang:
            held = sorted(ask.holds, key=lambda hold: not hold.charged)
            steps = [] if any(hold.urgent for hold in held) else [(None, next(iter(held), None))]
        else:
            reserved = [(hold.slots[0].subgroup, hold) for hold in ask.holds if hold.kind is HoldKind.ORDINARY]
            steps = chain(reserved, self._unheld_tasks(ask))
        failed: set[LocalityGroup | None] = set()
        for subgroup, own in steps:
            if self._is_full():
                return
            if subgroup in failed and own is None:
                continue
            if not self._serve_step(ask, subgroup, own) and (own is None or ask.task_class.gang):
                failed.add(subgroup)
                if not (subgroup and subgroup.strict):
                    break

    def _unheld_tasks(self, ask: Ask) -> Iterator[tuple[LocalityGroup, Hold | None]]:
        for subgroup in () if ask.locality.parked and not ask.backlog.strict else ask.backlog.subgroups():
            if not subgroup.unplaceable and (subgroup.strict or not ask.locality.parked):
                for _ in range(min(subgroup.count - subgroup.held, ask.backlog.count - ask.held)):
                    before = ask.held, self._observed[ask.leaf]
                    yield subgroup, None
                    if (ask.held, self._observed[ask.leaf]) == before:
                        break

    def _entitlement(self, ask: Ask, own: Hold | None) -> Entitlement | None:
        """Returns None if a step of the ask has no right to preempt, or one like it has found no victims."""
        state, levels = self._state, list(guarantees.levels(ask.leaf))
        guaranteed = [level for level in levels if guarantees.covers(level, ask.step + self._observed[level])]
        inside = not self._early and starvation.preempts_inside(ask.leaf) and ask.leaf in state.starved
        if not any(level in state.starved for level in guaranteed):
            guaranteed = []
        above = ask.path[ask.path.index(guaranteed[0]) + 1 : -1] if guaranteed and self._early else []
        level, scope = (guaranteed[0], levels[-1].parent) if guaranteed else (ask.leaf, ask.leaf)
        likeness = None if inside else _likeness(ask)
        entitled = (guaranteed or inside) and all(guarantees.covers(each, ask.step) for each in above)
        if not entitled or (level, likeness, *ask.maximums) in self._hopeless:
            self._refused.update([(ask.leaf, likeness)] if likeness else ())
            return None
        standby = ask.guard if ask.guard and not ask.guard.charged else None
        request = Request(ask, state.now + state.policy.preemption.grace + ask.span, Right.DISPLACE, own or standby)
        request.level, request.scope = level, scope
        if checks.check_caps(request):
            return None
        return Entitlement(request, guaranteed, levels[levels.index(level) :] if guaranteed else [], inside)

    def _serve_step(self, ask: Ask, subgroup: LocalityGroup | None, own: Hold | None) -> bool:
        """Returns whether a plan was found for one task or the gang."""
        if (entitlement := self._entitlement(ask, own)) is None:
            return False
        state, work = self._state, self._candidates.work
        request, guaranteed, further, inside = entitlement
        if (plan := self._search.best_plan(request, subgroup, guaranteed, further, inside)) is None:
            if not inside and (likeness := _likeness(ask)):
                self._hopeless.add((request.level, likeness, *ask.maximums))
            self._sweep.failed(ask, self._candidates.work - work)
            return False
        self._victims += len(plan.attempts)
        if state.policy.preemption.observe_only:
            plan.count(1)
            self._spared.update(attempt.ask.job.record.queue for attempt in plan.attempts)
            self._observed.update(dict.fromkeys(ask.path, ask.step))
        else:
            commit.commit(state, plan)
        return True
