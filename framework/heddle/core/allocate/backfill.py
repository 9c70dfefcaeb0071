"""Held room is lent to tasks that will be gone before its holder could start, or that take only what it won't need."""

import math
from collections.abc import Iterable

from heddle.core.accounting import launching, limits
from heddle.core.accounting import ordering as line
from heddle.core.allocate import gangs
from heddle.core.model.jobs import Ask, Gathering
from heddle.core.model.nodes import Node
from heddle.core.model.state import State
from heddle.core.plan import holds
from heddle.core.values.resources import LANE, Vector, fits, lacking, least

DEPTH = 200  # asks that one round looks at


class Loan:
    """What one held node can lend."""

    def __init__(self, state: State, node: Node) -> None:
        self.node = node
        need = holds.reserved_on(node)
        if node.reservations:
            sure = all(reservation.bounded for reservation in node.reservations) and node.claim is None
            self.until = holds.promise(node, need, state.now) if sure else math.inf
        else:
            gathering = holds.gang_on(state, node)
            self.until = gathering.promise if gathering and not gathering.backed else math.inf
        need += node.claim or 0
        self.spare = lacking(node.free if self.until == math.inf else node.room_at(self.until), need)

    def room(self, end: float) -> Vector:
        return self.node.free if self.ends_in_time(end) else least(self.node.free, self.spare)

    def ends_in_time(self, end: float) -> bool:
        return end <= self.until < math.inf


def lend_for_gang(state: State, gathering: Gathering) -> None:
    lend(state, [node for node in {**gathering.claims, **gathering.placeholders} if not node.reservations])


def lend(state: State, nodes: Iterable[Node]) -> None:
    """Shortest first. Tasks with no time limit then take what is spare, in their turn."""
    if not state.policy.reservations.backfill or not state.wanting:
        return
    nodes = [node for node in nodes if node.free & LANE and node.usable and not node.suspended]
    if state.by_span:
        _lend_by_span(state, nodes)
    for node in nodes:
        if node.held and state.kinds.fitting(node.free):
            _lend_spare(state, node)


def _lend_by_span(state: State, nodes: list[Node]) -> None:
    # Nodes that are claimed go first, so that the others stay free for longer tasks.
    loans = [Loan(state, node) for node in sorted(nodes, key=lambda node: not node.held)]
    for span, _, ask in state.by_span[:DEPTH]:
        if not loans:
            break
        end = state.now + span
        gathering = state.gatherings.get(ask.kind.label)
        gone_before = gathering.job.size if gathering and end <= gathering.promise < math.inf else 0
        if not ask.wanting or not _may_start(ask, gone_before):
            continue
        if ask.kind.gang:
            if not gangs.try_start(state, ask.job, {loan.node: loan.room(end) for loan in loans}, lent=True):
                continue
        elif not _start_tasks(state, ask, loans, end, gone_before):
            continue
        loans = [Loan(state, loan.node) for loan in loans if loan.node.free & LANE]


def _start_tasks(state: State, ask: Ask, loans: list[Loan], end: float, gone_before: Vector) -> bool:
    started = False
    for loan in loans:
        # A node that nobody has claimed is open to all, in their turn.
        room = loan.room(end) if loan.node.held else 0
        while ask.wanting and fits(ask.size, room) and _try_start(state, ask, loan.node, gone_before):
            room -= ask.size
            started = True
    return started


def _lend_spare(state: State, node: Node) -> None:
    root = state.tree.root.shares.get(node.label)
    room = Loan(state, node).room(math.inf)
    kinds = ~state.kinds.gangs
    while root and (ask := line.first(root, kinds := kinds & state.kinds.fitting(room))):
        if _try_start(state, ask, node):
            room -= ask.size
        else:
            kinds &= ~ask.kind.bit


def _may_start(ask: Ask, gone_before: Vector) -> bool:
    """`gone_before`: the size of a gang that it will not overlap with, and whose part of the quota it may borrow."""
    account, root = limits.keeper(ask) or limits.obstacle(ask, ask.step), ask.shares[-1]
    if account is root and root.limit and gone_before and limits.obstacle(ask, ask.step) in (root, None):
        return not root.limit.excess(root.used - gone_before, ask.step)
    return account is None


def _try_start(state: State, ask: Ask, node: Node, gone_before: Vector = 0) -> bool:
    cohort = ask.backlog.cohort_for(node, ask.waited)
    if cohort is None or not ask.allows(node, state.now) or not _may_start(ask, gone_before):
        return False
    launching.start_next(state, ask, cohort, node)
    return True
