"""Allocation: first the holds that are ready, then backfill, then everybody in their turn."""

import math

from heddle.core.accounting import guarantees, limits, locality, ordering, starvation
from heddle.core.accounting.limits import OverLimit
from heddle.core.allocate import backfill, first_jobs, gangs, placement, reservations, restore, review
from heddle.core.allocate.matching import Matching
from heddle.core.allocate.offer_index import OfferIndex
from heddle.core.allocate.parked import ParkedAsks
from heddle.core.allocate.ranking import BLOCK
from heddle.core.model.accounts import CLASS_BIT, OWNER, Line, QueuePartition
from heddle.core.model.backlog import ANYWHERE, OFF_SWITCH, LocalityGroup
from heddle.core.model.budget import BudgetSpent
from heddle.core.model.classes import TaskClass
from heddle.core.model.holds import Hold
from heddle.core.model.jobs import Ask
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.plan import checks, holds, suspension, timeline
from heddle.core.plan.precedence import Request, passes_in_leaf
from heddle.core.values.resources import CPUS

GANG_WORK = 20  # the least that trying a gang costs, in nodes looked at
LAUNCH_WORK = 5  # likewise, so that the default budget has room for 600


def allocate(state: State) -> None:
    """Launches and holds until nothing more follows, or the budget is spent and the next decision must go on."""
    changes, sweep, cut_short = state.changes, state.allocation, False
    while state.offers.connected and (
        changes.allocation or sweep.interrupted or state.holds.stale or (changes.reordered and not state.guarding.spent)
    ):
        if state.holds.stored:
            restore.restore(state)
        if state.suspensions:
            suspension.resume_due(state)
        while changes.estimates:  # before an old first job can start in the room of the task that has just ended
            first_jobs.choose(state, changes.estimates.popitem()[0])
        review.review_stale(state)
        if state.holds.ready:
            review.fulfil(state, standby=False)
        if changes.allocation or sweep.interrupted:
            unchanged = not changes.allocation
            changes.allocation &= sweep.skips  # the asks that this round skips will need another
            try:
                cut_short = Round(state, unchanged).run()
            except BudgetSpent:
                break
            sweep.finish()
        if state.holds.ready:
            review.fulfil(state, standby=True)
        if state.holds.passable and changes.usage:
            holds.reopen_passable(state)
        changes.usage = False
        first_jobs.review(state)
        if cut_short:  # this may go on for as long as offers keep coming, so nothing above waits for its end
            sweep.interrupted = True
            break
    if state.offers.connected and (sweep.interrupted or changes.reordered):
        state.timers.set(state.now, Due.DECISION)


class Round:
    def __init__(self, state: State, unchanged: bool) -> None:
        self._state = state
        _reopen_kept_offers(state)
        self._index = OfferIndex(state, unchanged)
        self._classes = state.classes.all  # those that may still start or hold something
        self._missed: list[TaskClass] = []  # of tasks
        self._missed_gangs: set[TaskClass] = set()  # since the last gang started
        self._skipped: list[Ask] = []
        self._behind_holds: list[Ask] = []
        self._narrows_at, self._cut_short = 1, False  # a number of misses
        self._filled = 0  # how many of the nodes that have launches are known to be full
        self._matching = Matching(state, self._index)
        self._served_below: set[QueuePartition] = set()  # the queues whose starved ones have had their turn
        self._passing: dict[Node, int] | None = None

    def run(self) -> bool:
        """Returns whether it has left offers to the next decision, having launched as much as one should."""
        state, index = self._state, self._index
        if index.nodes:
            if state.clocks.parked:
                locality.start_deferred_clocks(state)
            reservations.start_elsewhere(state, index, self._held_offers)
            reservations.move_stalled(state, index)
        try:
            if state.holds.all:
                backfill.run(state, index)
            parked = ParkedAsks(state, index.nodes, self._matching) if state.clocks.parked else None
            # Unlabelled tasks go last, because they may borrow what the others leave on shared labels.
            for _, root in sorted(state.tree.root.partitions.items(), reverse=True):
                while (
                    ask := parked.next_in_turn(root, self._classes) if parked else ordering.first(root, self._classes)
                ):
                    self._serve(ask)
        finally:
            for ask in self._skipped:
                if ask.wanting and not (ask.bucket or ask.locality.parked):
                    ordering.enter(ask)
            for ask in self._behind_holds:
                ordering.unblock_queue(ask.leaf, ask.task_class.bit)
            for task_class in index.served:
                task_class.placed_at = state.now
        return self._cut_short

    def _serve_starved_before(self, ask: Ask) -> bool:
        """Serves the guaranteed tasks that would preempt the ask's. Returns whether they may have taken its offer."""
        state, served = self._state, self._served_below
        scope = None if ask.root in served else guarantees.borrows_within(ask)
        if not (scope and state.policy.preemption.takes_victims) or scope in served:
            return False
        served.add(scope)
        if not (owed := dict.fromkeys((*scope.starvation.below, *_set_back_by_holds(state, scope)))):
            return False
        fitting = self._fitting() & ~state.classes.gangs
        starved = [each for each in owed if each.in_line & fitting & self._classes]
        for partition in sorted(starved, key=starvation.urgency):
            while first := self._first_guaranteed(partition, fitting & self._classes):
                self._serve(first)
        return bool(starved)

    def _first_guaranteed(self, partition: QueuePartition, classes: int) -> Ask | None:
        """Returns the queue's first ask of these classes that is within its guarantee, and that no maximum blocks."""
        for each in partition.lineage():
            classes &= ~each.blocked
        if not classes:
            return None
        return ordering.first(partition, classes & starvation.guaranteed_classes(self._state, partition))

    def _serve(self, ask: Ask) -> None:
        """Starts one step or lets starved queues go first, or else sees to it that this round is done with the ask."""
        state, index, task_class = self._state, self._index, ask.task_class
        request = checks.request_of(state, ask) if ask.limited or task_class.gang else None
        if request and (blocker := checks.check_limits(request)):
            self._wait_for_headroom(ask, blocker)
        elif (state.starved or ask.root.reserved) and ask.leaf.contested and self._serve_starved_before(ask):
            locality.unpark(state, ask)  # so that it has another turn
        elif request and task_class.gang:
            self._serve_gang(request)
        elif found := self._find_offer(ask) if ask.hold_wait is None else self._find_offer_beside_standby(ask):
            subgroup, offered = found
            placement.start_task(state, ask, subgroup, offered, request)
            index.note_launch(task_class, offered)
            if state.allocation.charge(LAUNCH_WORK) and not ask.backlog.prefers and self._has_filled_its_nodes():
                self._classes, self._cut_short = 0, True
        elif self._take_held_offer(ask) or reservations.wait_for_the_rest(state, index, ask):
            pass
        elif node := reservations.reserve(state, index, ask):
            # The new hold may have a start to backfill up to, or need less than is offered because tasks are stopping.
            if state.by_span or state.classes.fitting(timeline.available_on(node)):
                state.changes.offers_changed()
        elif not ask.backlog.goes_anywhere(ask.locality.waited) and (
            index.best(task_class) or self._held_offers(ask) or index.has_reservable(task_class)
        ):
            locality.park(state, ask, index.best(task_class))
        elif index.best(task_class) or self._held_offers(ask):
            self._skip(ask)  # there is room for its class, but its own rules keep it off
        else:
            self._miss(task_class)

    def _has_filled_its_nodes(self) -> bool:
        """Returns whether tasks and offers are left, but no task fits the rest of a node that has launches.

        A launch gives back the rest of its offer, so a round that stopped at any other point would place tasks worse.
        """
        state, used, waiting = self._state, self._state.offers.launched_on, 0
        if state.cluster.rationed:  # the offers that it kept meanwhile would change which others come
            return False
        for root in state.tree.root.partitions.values():
            waiting |= root.pending & self._classes
        while self._filled < len(used):
            if state.classes.fitting(used[self._filled].free) & waiting:
                return False
            self._filled += 1
        return bool(waiting) and len(used) < len(state.offers.unanswered)

    def _find_offer(self, ask: Ask) -> tuple[LocalityGroup, Node] | None:
        """Returns the closest place that the ask's wait so far allows."""
        index = self._index
        if ask.backlog.prefers:
            locality.take_turn(self._state, ask)
        for tier in ask.backlog.tiers:
            if tier.wait > ask.locality.waited:
                continue
            if tier.level is not OFF_SWITCH:
                if index.listed_in(tier) and (
                    found := index.best_in(ask, tier) or self._matching.free_a_place(ask, tier)
                ):
                    return found
            elif (subgroup := tier.subgroup_at(ANYWHERE)) and (node := index.best_for(ask)):
                return subgroup, node
        return None

    def _find_offer_beside_standby(self, ask: Ask) -> tuple[LocalityGroup, Node] | None:
        """Returns what `_find_offer` would if the ask had no standby hold, which must not keep it off its own node."""
        guard = ask.guard
        if guard is None or guard.charged or not (node := guard.slots[0].node).free:
            return self._find_offer(ask)
        self._index.show_to(Request(ask, math.inf), node)
        found = self._find_offer(ask)
        timeline.recount_unclaimed(node)
        return found

    def _take_held_offer(self, ask: Ask) -> bool:
        """Returns whether a task has started in resources that are held for an ask which it outranks."""
        state = self._state
        for node in self._held_offers(ask):
            request, subgroup = checks.request_of(state, ask), ask.backlog.subgroup_for(node, ask.locality.waited)
            if subgroup and not checks.check_node(state, request, node):
                placement.start_task(state, ask, subgroup, node, request)
                return True
        return False

    def _held_offers(self, ask: Ask) -> list[Node]:
        """Returns the offered nodes that the ask's class fits, and whose holds some asks of that class outrank."""
        bit, fitting = ask.task_class.bit, self._state.classes.fitting
        return [node for node, classes in self._passable.items() if bit & classes & fitting(node.free)]

    @property
    def _passable(self) -> dict[Node, int]:
        """The offered nodes that are held, each with the classes that may outrank one of its holds."""
        if self._passing is None:
            self._passing = {}
            for node in self._index.claimed:
                classes = 0
                for hold in node.claims:
                    classes |= _may_outrank(self._state, hold, node)
                if classes:
                    self._passing[node] = classes
        return self._passing

    def _wait_for_headroom(self, ask: Ask, blocker: OverLimit) -> None:
        """Holds a queue's headroom if smaller asks would take each bit of it first. Otherwise blocks the ask."""
        state, account = self._state, blocker.account
        if isinstance(account, QueuePartition) and not ask.held:
            contested = reservations.smaller_could_pass(state, ask, account)
            if ask.task_class.gang:
                first = first_jobs.choose(state, ask.leaf) is ask
                nodes = gangs.collectable(state, ask, self._missed, first) if contested or first else []
                holding = gangs.collect(state, ask, nodes, first)
            else:
                holding = contested and reservations.hold_headroom(state, ask)
            if holding:
                state.changes.offers_changed()
                return
        if blocker.hold:  # in a later round, an ask of the class may outrank the hold
            ask.leaf.blocked |= ask.task_class.bit
            self._behind_holds.append(ask)
            holder = blocker.hold.ask
            if holder is ask.leaf.first is not ask and holder.task_class is ask.task_class and holder.bucket:
                self._serve(holder)  # it is blocked with its class, and would leave the headroom that it holds unused
        else:
            limits.block(state, ask, blocker)

    def _serve_gang(self, request: Request) -> None:
        state, ask = self._state, request.ask
        if state.allocation.should_try(ask):
            looked_at = state.vacancies.looked_at
            if gangs.start_now(state, request, in_turn=not self._missed):
                self._missed_gangs.clear()
                state.allocation.succeeded(state.vacancies.looked_at - looked_at)
                return
            first = first_jobs.choose(state, ask.leaf) is ask
            nodes = gangs.collectable(state, ask, self._missed, first)
            if gangs.collect(state, ask, nodes, first):
                # Its holds change what is unclaimed, and what is worth backfilling, for all who come after it.
                state.changes.offers_changed()
                self._classes = 0
                state.allocation.succeeded(len(state.cluster.present))
                return
            work = len(state.cluster.present) if nodes else GANG_WORK + state.vacancies.looked_at - looked_at
            state.allocation.failed(ask, work)
        self._skip(ask)
        if ask.task_class not in self._missed_gangs:
            self._missed_gangs.add(ask.task_class)
            if not gangs.unspoken_for(state, [*self._missed, *gangs.collecting(state)]):
                self._classes &= ~state.classes.gangs | self._gangs_that_may_start(ask.task_class)

    def _gangs_that_may_start(self, missed: TaskClass) -> int:
        """Returns the classes that might start or collect once every node is spoken for, and those of other labels."""
        state, label = self._state, missed.label
        root, classes = state.tree.root.partitions[label], state.classes.fitting(gangs.unclaimed(state, label))
        fitting_idle = state.classes.fitting(gangs.idle(state, label))
        for hold in state.holds.all:
            classes |= _may_outrank(state, hold, None) & fitting_idle
        # What is left over on many nodes can add up to any gang, and yet fit no member.
        if classes & missed.bit and state.vacancies.known_to_lack(label, missed.size):
            classes ^= missed.bit
        for hold in state.holds.all:
            classes |= 0 if hold.charged else hold.ask.task_class.bit
        for other in state.tree.root.partitions.values():
            classes |= other.pending if other is not root else 0
        return classes

    def _skip(self, ask: Ask) -> None:
        ordering.leave(ask)
        self._skipped.append(ask)

    def _miss(self, task_class: TaskClass) -> None:
        state, index = self._state, self._index
        self._classes &= ~task_class.bit
        self._missed.append(task_class)
        index.leave_for(task_class)
        if len(self._missed) < self._narrows_at:
            return
        if not (index.unspoken_for and reservations.has_spare_reservation(state)):
            # Nobody can reserve any longer, so only those that fit an offer are worth their turn. Finding them takes a
            # look at every offer, so it is done ever more rarely.
            self._narrows_at = 2 * len(self._missed) + BLOCK
            self._classes &= self._fitting() | state.classes.gangs

    def _fitting(self) -> int:
        """Returns the classes that fit an offer, or the held part of one where they may outrank a hold."""
        classes = self._index.fitting()
        for node, passing in self._passable.items():
            classes |= passing & self._state.classes.fitting(node.free)
        return classes


def _set_back_by_holds(state: State, parent: Line) -> list[QueuePartition]:
    """Returns the queues below it that have work within their guarantees, but whose holds put them back in line."""
    found = []
    for each in parent.below:
        if each.reserved and isinstance(each, QueuePartition):
            if each.rank() >= 1 and starvation.guaranteed_classes(state, each):
                found.append(each)
            found += () if each.members else _set_back_by_holds(state, each)
    return found


def _may_outrank(state: State, hold: Hold, node: Node | None) -> int:
    """Returns the classes of all asks that `precedence.outranks` may let pass the hold, backfill aside."""
    holder, classes = hold.ask, state.classes
    if hold.urgent:
        return 0
    if hold.yielding or (node and node.label != holder.task_class.label):
        return classes.all
    found = classes.restartable & ~(classes.timed if hold.planned else 0) if holder.lending else 0
    for place in holder.user.line.asks:
        if not passes_in_leaf(place[OWNER], hold):
            break
        found |= place[CLASS_BIT]
    for listeners in locality.listeners_of(state, node) if node and holder.leaf.parked else ():
        for ask in listeners:
            found |= ask.task_class.bit if ask.leaf is holder.leaf and passes_in_leaf(ask, hold) else 0
    return found


def _reopen_kept_offers(state: State) -> None:
    """Has those kept offers answered again that new demand might be allowed to use."""
    demanding, state.changes.demanding = state.changes.demanding, {}
    if not demanding or state.classes.all == state.classes.gangs:
        return
    for node in state.offers.kept:
        if node.unclaimed & CPUS or any(
            hold.ask.leaf in demanding or hold.start < math.inf or hold.ask.lending or hold.yielding or node.shared
            for hold in node.claims
        ):
            state.offers.reopen(node)
