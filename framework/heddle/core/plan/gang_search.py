"""Puts a gang that first fit can't place to `model.packing`, and sets the pace of that search.

A job keeps its searches by their problem, which names no node. So whoever asks the same again resumes the search, or
gets its answer: the arrangement that shows a gang to fit the empty cluster is also the one that it holds and starts on.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeAlias

from heddle.core.model.backlog import LocalityGroup
from heddle.core.model.budget import DEFAULT_BUDGET
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.nodes import Node
from heddle.core.model.packing import NodeKind, Option, Packing, Problem
from heddle.core.model.state import State
from heddle.core.model.timers import Due
from heddle.core.values.resources import Vector, how_many, least

KEPT = 64  # searches of one job: more than one decision can ask for
# A search pauses for some ten times as long as it has just worked, and ever longer once it has done LONG_SEARCH.
PAUSE_PER_WORK, LEAST_PAUSE, LONG_SEARCH = 1e-5, 0.001, 10_000_000


class Kind(NamedTuple):
    size: Vector
    nodes: frozenset[Node]  # that could take such a member
    spread: Ask | None  # whose `max_per_host` or `max_per_rack` it counts against


Members: TypeAlias = list[tuple[Ask, LocalityGroup]]
Kinds: TypeAlias = dict[Kind, Members]


class Search:
    def __init__(self, kinds: Kinds, free: Mapping[Node, Vector]) -> None:
        self._kinds = kinds
        rows = [-sum([subgroup.count for _, subgroup in members]) for members in kinds.values()]
        options: dict[Node, list[Option]] = {}
        limit_rows: dict[tuple[Ask, tuple[str, str | None]], int] = {}
        sharing = Counter([limit for kind in kinds for node in kind.nodes for limit, _ in _limits(kind, node)])
        for row, kind in enumerate(kinds):
            for node in sorted(kind.nodes, key=lambda node: node.ordinal):
                most, shared = min(-rows[row], how_many(kind.size, free[node])), []
                for limit, allowed in _limits(kind, node):
                    most = min(most, allowed)
                    if sharing[limit] > 1:  # only then does it need a row, which makes its nodes a kind of their own
                        if limit not in limit_rows:
                            limit_rows[limit] = len(rows)
                            rows.append(allowed)
                        shared.append(limit_rows[limit])
                options.setdefault(node, []).append(Option(most, row, kind.size, tuple(shared)))
        self._nodes: dict[NodeKind, list[Node]] = {}
        for node in filter(options.__contains__, free):
            room = least(free[node], sum([each.most * each.size for each in options[node]]))
            self._nodes.setdefault(NodeKind(room, tuple(sorted(options[node]))), []).append(node)
        nodes = tuple(sorted(self._nodes, key=lambda each: (len(each.options), -each.room, each)))
        rows += [len(self._nodes[each]) for each in nodes]
        self._problem = Problem(tuple([kind.size for kind in kinds]), nodes, tuple(rows))

    def advance(self, state: State, job: Job) -> Packing:
        """Returns the search, taken as far as its pace and the budget allow."""
        kept, problem = job.packings or {}, self._problem
        packing = kept.pop(problem) if problem in kept else Packing(problem)
        job.packings, kept[problem] = kept, packing
        if len(kept) > KEPT:
            state.timers.cancel(kept.pop(next(iter(kept))).timer)
        if not (packing.timer and packing.timer.pending):
            _run(state, job, packing)
        packing.wanted_until = 2 * packing.work
        return packing

    def preview(self, job: Job) -> Packing:
        """Returns the search as it stands or, if the job has none, what one decision would find."""
        if job.packings and self._problem in job.packings:
            return job.packings[self._problem]
        packing = Packing(self._problem)
        while packing.fits is None and packing.work < DEFAULT_BUDGET:
            packing.step()
        return packing

    def places(self, packing: Packing) -> Iterator[tuple[Members, dict[Node, int]]]:
        """Yields the members of each kind, with how many of them each node takes. Of like nodes, the first are used."""
        places: list[dict[Node, int]] = [{} for _ in self._kinds]
        unused = [iter(self._nodes[each]) for each in self._problem.nodes]
        for pattern in packing.patterns:
            node = next(unused[pattern.node])
            for option, count in zip(self._problem.nodes[pattern.node].options, pattern.counts, strict=True):
                places[option.kind][node] = count
        return zip(self._kinds.values(), places, strict=True)


def resume(state: State, job: Job, packing: Packing) -> bool:
    """Returns whether the search goes on by itself. It stops when it is decided, or when it may no longer matter."""
    if packing.work > packing.wanted_until:
        return False
    _run(state, job, packing)
    return packing.fits is None


def _run(state: State, job: Job, packing: Packing) -> None:
    before = packing.work
    while packing.fits is None and not state.packing.spent:
        state.packing.charge(packing.step())
    if packing.fits is None:
        pause = max(LEAST_PAUSE, PAUSE_PER_WORK * (packing.work - before))
        state.packing_rests_until = max(state.packing_rests_until, state.now) + pause
        at = state.packing_rests_until + pause * (packing.work / LONG_SEARCH) ** 4
        packing.timer = state.timers.set(at, Due.GANG_PACKING, job, packing)


def _limits(kind: Kind, node: Node) -> list[tuple[tuple[Ask, tuple[str, str | None]], int]]:
    """Returns the spread limits that such a member counts against on the node, with what each allows."""
    if (ask := kind.spread) is None:
        return []
    allowed = zip(node.places(), (ask.spec.max_per_host, ask.spec.max_per_rack), strict=True)
    return [((ask, place), most) for place, most in allowed if most]
