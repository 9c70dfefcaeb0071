"""The arithmetic of capacity: how a parent's guarantee and maximum are divided among its children."""

from collections.abc import Sequence

from heddle.core.values.policy import Percent, Portion, Portions, Weight
from heddle.core.values.resources import Amounts


def guarantees(parent: Amounts, capacities: Sequence[Portions]) -> list[dict[str, int]]:
    """Returns each child's guarantee. A resource that a child leaves out is absent, which is not the same as 0."""
    result: list[dict[str, int]] = [{} for _ in capacities]
    for resource, whole in parent.items():
        portions = [capacity.of(resource) for capacity in capacities]
        for guarantee, exact in zip(result, _split(whole, portions), strict=True):
            if exact is not None:
                guarantee[resource] = max(1, round(exact)) if exact > 0 else 0
    return result


def _split(whole: int, portions: Sequence[Portion | None]) -> list[float | None]:
    claims = [_claim(whole, portion) for portion in portions]
    claimed = sum(claims)
    # Absolute amounts can ask for more than a shrunken cluster has. Then all claims shrink alike.
    scale = whole / claimed if claimed > whole else 1.0
    weights = sum(portion.value for portion in portions if isinstance(portion, Weight))
    per_weight = max(0, round(whole - claimed)) / weights if weights else 0.0
    return [
        None if portion is None else portion.value * per_weight if isinstance(portion, Weight) else claim * scale
        for portion, claim in zip(portions, claims, strict=True)
    ]


def _claim(whole: int, portion: Portion | None) -> float:
    if isinstance(portion, Percent):
        return whole * portion.value / 100
    return portion if isinstance(portion, int) else 0


def own_maximum(parent: Amounts, portions: Portions) -> dict[str, int]:
    """Returns what a queue's `max` comes to, for the resources that it limits."""
    named = {resource: portions.of(resource) for resource in (*parent, *portions.named)}
    return {
        resource: round(_claim(parent.get(resource, 0), portion))
        for resource, portion in named.items()
        if portion is not None
    }


def within(amounts: Amounts, limit: Amounts) -> dict[str, int]:
    return {resource: min(amount, limit.get(resource, amount)) for resource, amount in amounts.items()}
