"""Shares that contradict each other, whatever the size of the cluster.

That size isn't known offline, so a guarantee or maximum is followed down the tree either as a fraction of the cluster
or as an amount. Only two of a kind can be compared.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from heddle.core.values.policy import Allotment, Percent, Portion, QueueSpec, Weight
from heddle.spec.problems import Flaw, KeyPath, listed
from heddle.spec.units import amount_text

_ROUNDING = 1e-9
_UNNAMED = ""  # stands for every resource that no queue names


@dataclass(frozen=True, slots=True)
class _Extent:
    value: float
    absolute: bool = False

    def times(self, fraction: float) -> "_Extent":
        return _Extent(self.value * fraction, self.absolute)

    def exceeds(self, other: "_Extent | None") -> bool:
        if other is None or (other.value and other.absolute != self.absolute):
            return False
        return self.value > other.value * (1 + _ROUNDING)

    def text(self, resource: str) -> str:
        if self.absolute or not self.value:
            return f"{amount_text(resource, round(self.value))} {resource}".strip()
        return f"{self.value * 100:g}% of the cluster" + (f"'s {resource}" if resource else "")


def share_flaws(root: QueueSpec, labels: Sequence[str]) -> Iterator[Flaw]:
    """One flaw for each place, though several resources may show it."""
    places: set[KeyPath] = set()
    for label in ("", *labels):
        for resource in (_UNNAMED, *sorted(_named(root, label))):
            for flaw in _Walk(label, resource).below(root, (), _Extent(1), _Extent(1)):
                if flaw.path not in places:
                    places.add(flaw.path)
                    yield flaw


def _allotment(queue: QueueSpec, label: str) -> Allotment:
    return queue.label_allotments.get(label, Allotment()) if label else queue.allotment


def _named(queue: QueueSpec, label: str) -> set[str]:
    allotment = _allotment(queue, label)
    return {*allotment.capacity.named, *allotment.max.named}.union(*(_named(child, label) for child in queue.children))


@dataclass(frozen=True, slots=True)
class _Walk:
    label: str
    resource: str

    def below(self, parent: QueueSpec, path: KeyPath, whole: _Extent | None, ceiling: _Extent) -> Iterator[Flaw]:
        portions = {child.name: _allotment(child, self.label).capacity.of(self.resource) for child in parent.children}
        yield from self._sum_flaws(portions, path, whole, ceiling)
        per_weight = self._per_weight(list(portions.values()))
        for child in parent.children:
            portion, place = portions[child.name], (*path, "queues", child.name)
            guarantee = _guarantee(portion, whole, per_weight)
            most = _allotment(child, self.label).max.of(self.resource)
            maximum = _maximum(most, ceiling)
            # A weight promises no amount, so it is simply cut down to the maximum.
            if guarantee and most is not None and guarantee.exceeds(maximum):
                if not isinstance(portion, Weight):
                    cause = f"{guarantee.text(self.resource)} is above its `max`, {maximum.text(self.resource)}"
                    yield Flaw(self._capacity_of(place), cause, "Lower `capacity`, or raise `max`.")
                guarantee = maximum
            yield from self.below(child, place, guarantee, maximum)

    def _sum_flaws(
        self, portions: dict[str, Portion | None], path: KeyPath, whole: _Extent | None, ceiling: _Extent
    ) -> Iterator[Flaw]:
        percents = {name: portion.value for name, portion in portions.items() if isinstance(portion, Percent)}
        if (total := sum(percents.values())) > 100 * (1 + _ROUNDING):
            shares = listed(f"{name} {value:g}%" for name, value in percents.items())
            cause = f"the capacities add up to {total:g}%{self.resource and ' of '}{self.resource} ({shares})"
            place = self._capacity_of((*path, "queues", list(percents)[-1]))
            yield Flaw(place, cause, "Lower them to 100% or less, or use weights such as 2w.")
        amounts = {name: portion for name, portion in portions.items() if isinstance(portion, int) and portion}
        taken = _Extent(sum(amounts.values()), absolute=True)
        for key, bound in (("capacity", whole), ("max", ceiling)):
            if bound and taken.exceeds(bound):
                cause = (
                    f"{taken.text(self.resource)} for {listed(amounts)} is more than "
                    f"the parent's `{key}`, {bound.text(self.resource)}"
                )
                place = self._capacity_of((*path, "queues", list(amounts)[-1]))
                yield Flaw(place, cause, f"Lower it, or raise the parent's `{key}`.")

    def _per_weight(self, portions: Sequence[Portion | None]) -> float | None:
        """The fraction of the parent that 1w gets, if that is known."""
        if self.label or any(isinstance(portion, int) and portion for portion in portions):
            return None
        left = 1 - sum(portion.value for portion in portions if isinstance(portion, Percent)) / 100
        weights = sum(portion.value for portion in portions if isinstance(portion, Weight))
        return max(left, 0) / weights if weights else 0

    def _capacity_of(self, queue: KeyPath) -> KeyPath:
        return (*queue, "per_label", self.label, "capacity") if self.label else (*queue, "capacity")


def _guarantee(portion: Portion | None, whole: _Extent | None, per_weight: float | None) -> _Extent | None:
    match portion:
        case Percent(value):
            return whole.times(value / 100) if whole else None
        case Weight(value):
            return whole.times(value * per_weight) if whole and per_weight is not None else None
    return _Extent(portion or 0, absolute=True)


def _maximum(portion: Portion | None, ceiling: _Extent) -> _Extent:
    if isinstance(portion, Percent):
        return ceiling.times(portion.value / 100)
    if isinstance(portion, int) and not (own := _Extent(portion, absolute=True)).exceeds(ceiling):
        return own
    return ceiling
