"""Finding room for one task or gang by preemption. It only plans: nothing is taken until the whole plan holds."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from heddle.core.model.accounts import Share
from heddle.core.model.backlog import Cohort
from heddle.core.model.jobs import Ask, Attempt, Reservation
from heddle.core.model.nodes import Node
from heddle.core.plan import holds, suspension
from heddle.core.preempt.victims import Party, Surplus, Victims, cheapest_first, cost
from heddle.core.values.resources import Vector, fits, lacking

# For one ask in one round: nodes that can't be cleared, and victims, already taken, whose room is all spoken for.
Barren: TypeAlias = set[Node | Attempt]

FURTHER_NODES = 30  # that are looked at for a cheaper plan, once one is found


class Raid:
    def __init__(self, surplus: Surplus, victims: Victims, spent: Counter[Node], own: Reservation | None) -> None:
        """`spent`: room that plans have counted on, and that is not in the ledger. `own`: the asker's reservation."""
        self._surplus, self._victims, self._spent, self._own = surplus, victims, spent, own
        self.parties: list[Party] = []
        self._displaced: dict[Node, list[Reservation]] = {}
        self.seats: list[tuple[Node, Vector]] = []

    def find_node(
        self, ask: Ask, cohort: Cohort, idle: Iterable[Node], allows: Callable[[Node], bool], barren: Barren
    ) -> Node | None:
        """Chooses the node first, and then its victims. `idle`: nodes that may need none."""
        best: tuple[tuple[float, int, float], Node, list[Party]] | None = None
        seen, further = set[Node](), 0
        for node, cheapest in self._nodes(cohort, idle):
            if cheapest in barren or node in barren or node in seen:
                continue
            if cheapest and self._victims.is_taken(cheapest) and self._clear(node, ask.size) != []:
                barren.add(cheapest)  # the node comes again with its next cheapest
                continue
            if best and (further := further + 1) > FURTHER_NODES:
                break
            seen.add(node)
            self._surplus.work += 1
            suitable = node.usable and node.label == ask.kind.label and ask.kind.suits(node) and allows(node)
            if not suitable:
                continue
            if (parties := self._clear(node, ask.size)) is None:
                barren.add(node)
                continue
            if best is None or cost(parties) < best[0]:
                best = cost(parties), node, parties
            # The nodes come in the order of their cheapest victim, so no later one can beat that victim alone.
            if not parties or (cheapest and best[0] <= cost([[cheapest]])):
                break
        if best is None:
            return None
        _, node, parties = best
        self._take(parties)
        self.seats.append((node, ask.size))
        self._spent[node] += ask.size
        return node

    def relieve(self, share: Share, excess: Vector) -> bool:
        """Find victims anywhere below a queue that is at its maximum."""
        parties = self._victims.choose(self._victims.pool(), excess, lambda attempt: share in attempt.ask.shares)
        self._take(parties or [])
        return parties is not None

    def displaced(self, node: Node) -> list[Reservation]:
        """Settled at the first look, since choosing victims changes who is over their guarantee."""
        if node not in self._displaced:
            bounded = (each for each in node.reservations if each.bounded)
            self._displaced[node] = [each for each in bounded if self._victims.displaces(each.ask, node)]
        return self._displaced[node]

    def forget(self) -> None:
        """The plan has failed, or the ledger has taken it over."""
        self._victims.draw(self.parties, -1)
        for node, size in self.seats:
            self._spent[node] -= size

    def _take(self, parties: Sequence[Party]) -> None:
        self._victims.draw(parties, 1)
        self.parties += parties

    def _nodes(self, cohort: Cohort, idle: Iterable[Node]) -> Iterator[tuple[Node, Attempt | None]]:
        if cohort.strict:
            yield from ((node, None) for node in self._surplus.state.cluster.nodes_in(cohort.hosts, cohort.racks))
            return
        yield from ((node, None) for node in idle)
        yield from ((each.node, each) for each in self._victims.pool())

    def _clear(self, node: Node, size: Vector) -> list[Party] | None:
        victims = self._victims
        room = node.known_room() + node.leaving
        if not fits(size, room + victims.at_most(node)) and not self._surplus.chosen:
            return None
        room += sum(victims.yield_of(each) for each in node.attempts if each in self._surplus.chosen)
        need = size + self._spent[node]
        if node.reservations:
            dropped = [self._own, *self.displaced(node)]
            need += sum(each.ask.size for each in node.reservations if each not in dropped)
        gathering = holds.gang_on(self._surplus.state, node)
        if node.claim and gathering and (gathering.backed or not victims.displaces(gathering.job.asks[0], node)):
            need += node.claim
        if fits(need, room):
            return [] if not node.suspended or suspension.has_sliver(node) else None
        if victims.suspending and not suspension.has_sliver(node):
            return None
        self._surplus.work += len(node.attempts)
        missing, candidates = lacking(need, room), cheapest_first(node.attempts)
        parties = victims.choose(candidates, missing, lambda attempt: attempt.node is node)
        if parties is None or sum(map(len, parties)) > 1:
            # One large victim may do in place of several small ones, or of a gang.
            candidates.sort(key=lambda each: (each.ask.job.priority, each.ask.kind.gang, -node.scale(each.charge)))
            others = victims.choose(candidates, missing, lambda attempt: attempt.node is node)
            if others and (parties is None or cost(others) < cost(parties)):
                return others
        return parties
