"""YARN's capacities as Heddle's.

The two agree, except where siblings mix modes: YARN takes a percentage of what the absolute amounts leave, and Heddle
of the whole. Heddle's weights do split what is left, so there the percentages become weights.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from heddle.core.values.policy import EVERYONE, Percent, Portion, Weight
from heddle.core.values.resources import UNIT
from heddle.spec import units
from heddle.spec.importers.draft import Settings, amount, split_list
from heddle.spec.importers.hadoop_properties import Properties
from heddle.spec.problems import Bad, listed, quoted

# By resource. EVERYONE stands for those that are not named.
Shares: TypeAlias = dict[str, Portion]

NOTHING: Shares = {EVERYONE: Percent(0)}
UNBOUNDED: Shares = {}
_TOLERANCE = 0.05
_RESOURCES = {"memory": "mem", "memory-mb": "mem", "vcores": "cpus", "yarn.io/gpu": "gpus", "gpu": "gpus"}


@dataclass(frozen=True, slots=True)
class Guarantee:
    shares: Shares
    fraction: Fraction | None  # of the cluster's memory; None where that depends on the cluster's size


def parse_shares(text: str) -> Shares:
    if text.startswith("["):
        return {resource: _portion(resource, typed) for resource, typed in parse_vector(text).items()}
    return {EVERYONE: _portion(EVERYONE, text if text.endswith("w") else f"{text.removesuffix('%')}%")}


def parse_maximum(text: str) -> Shares:
    shares = {} if re.fullmatch(r"-1(\.0*)?", text) else parse_shares(text)
    if any(isinstance(portion, Weight) for portion in shares.values()):
        raise Bad("Heddle has no maximum by weight", "Write it as a percentage.")
    return {resource: portion for resource, portion in shares.items() if portion != Percent(100)}


def parse_vector(text: str) -> dict[str, str]:
    pairs = [entry.partition("=") for entry in split_list(text.removeprefix("[").removesuffix("]"))]
    if not all(equals for _, equals, _ in pairs):
        raise Bad(f"{quoted(text)} is not a list of resources", "Write it like [memory=10240,vcores=12].")
    return {_RESOURCES.get(name.strip(), name.strip()): typed.strip() for name, _, typed in pairs}


def parse_allocation(text: str) -> dict[str, int]:
    """Reads a `maximum-allocation`. YARN takes its M and G as powers of 1024, and a capacity's as powers of 1000."""
    return {resource: _amount(resource, typed, base=1024) for resource, typed in parse_vector(text).items()}


def _amount(resource: str, text: str, base: int) -> int:
    """Returns thousandths. A whole number may be past Heddle's limit, so that the caller can lower it."""
    if re.fullmatch("[0-9]{1,30}", text):
        return int(text) * UNIT
    if resource == "mem" and (match := re.fullmatch("([0-9]{1,30}) *([kKMGTP])(i?)", text)):
        scale: int = (1024 if match[3] else base) ** ("KMGTP".index(match[2].upper()) + 1)
        return round(Fraction(int(match[1]) * scale * UNIT, 2**20))
    return units.parse_amount(resource, text)


def _portion(resource: str, text: str) -> Portion:
    if text.endswith("w"):
        return Weight(units.parse_number(text[:-1]))
    if not text.endswith("%"):
        return _amount(resource, text, base=1000)
    if (value := units.parse_number(text[:-1])) > 100:
        raise Bad(f"{value:g} is more than 100%")
    return Percent(value)


def written(shares: Shares) -> Settings | str:
    texts = {resource: _written(resource, portion) for resource, portion in shares.items()}
    rest = texts.get(EVERYONE)
    named = {resource: text for resource, text in texts.items() if text != rest}
    if rest is None:
        return named
    return {**named, EVERYONE: rest} if named else str(rest)


def _written(resource: str, portion: Portion) -> str | float:
    if isinstance(portion, int):
        return amount(resource, portion)
    return f"{portion.value:.12g}{'%' if isinstance(portion, Percent) else 'w'}"


def divide(
    properties: Properties, parent: str, whole: Guarantee, keys: Mapping[str, str], labelled: bool
) -> dict[str, Guarantee]:
    """The guarantees of a parent's children in one partition. `keys` has the key of each one's capacity."""
    asked = {child: properties.read(key, parse_shares, NOTHING) for child, key in keys.items()}
    place = next((key for key in reversed([*keys.values()]) if properties.line(key)), f"{parent}.queues")
    may_be_zero = properties.text(f"{parent}.allow-zero-capacity-sum").lower() == "true"
    cause = _legacy_fault(asked, may_be_zero or labelled or not _is_positive_percent(whole.shares))
    if properties.text("legacy-queue-mode.enabled").lower() != "false" and cause:
        properties.refuse(place, f"the children of {parent} {cause}")

    shares: dict[str, Shares] = {child: {} for child in asked}
    for resource in dict.fromkeys(resource for found in asked.values() for resource in found):
        column = {child: of for child, found in asked.items() if (of := _of(found, resource)) is not None}
        if _leaves_some_unshared(column.values()):
            cause = f"the children of {parent} share all that the absolute amounts leave, not only their percentages"
            properties.note(place, cause)
        for child, portion in _restated(column).items():
            shares[child][resource] = portion
    memory = {child: _of(found, "mem") or Percent(0) for child, found in shares.items()}
    fractions = _fractions(memory, whole.fraction)
    return {child: Guarantee(shares[child] or NOTHING, fractions.get(child)) for child in asked}


def _of(shares: Shares, resource: str) -> Portion | None:
    return shares.get(resource, shares.get(EVERYONE))


def _is_positive_percent(shares: Shares) -> bool:
    return isinstance(rest := shares.get(EVERYONE), Percent) and rest.value > 0


def _total(kind: type[Percent | Weight], portions: Iterable[Portion | None]) -> Fraction:
    return sum((Fraction(str(portion.value)) for portion in portions if isinstance(portion, kind)), Fraction())


def _has_amounts(portions: Iterable[Portion]) -> bool:
    return any(isinstance(portion, int) and portion for portion in portions)


def _legacy_fault(asked: Mapping[str, Shares], may_be_zero: bool) -> str | None:
    modes = {type(portion) for shares in asked.values() if shares != NOTHING for portion in shares.values()}
    if len(modes) > 1:
        return "mix percentages, weights or absolute amounts, which needs legacy-queue-mode.enabled = false"
    total = _total(Percent, (_of(shares, "mem") for shares in asked.values()))
    if modes <= {Percent} and abs(total - 100) > _TOLERANCE and (total or not may_be_zero):
        each = listed(f"{child} {written(shares)}" for child, shares in asked.items())
        return f"have capacities that add up to {float(total):g}%, and YARN requires 100% ({each})"
    return None


def _leaves_some_unshared(portions: Iterable[Portion]) -> bool:
    column = list(portions)
    return _has_amounts(column) and 0 < _total(Percent, column) < 100 - _TOLERANCE and not _total(Weight, column)


def _restated(column: Mapping[str, Portion]) -> Mapping[str, Portion]:
    percents, weights = _total(Percent, column.values()), _total(Weight, column.values())
    as_weights = percents and _has_amounts(column.values())

    def restated(portion: Portion) -> Portion:
        match portion:
            case Percent(value) if as_weights:
                return Weight(value)
            case Percent(value) if percents > 100:
                return Percent(value * 100 / percents)
            case Weight(value) if as_weights and value:
                return Weight(value * max(100 - float(percents), 0) / float(weights))
        return portion

    return {child: restated(portion) for child, portion in column.items()}


def _fractions(column: Mapping[str, Portion], whole: Fraction | None) -> dict[str, Fraction]:
    left, weights = max(1 - _total(Percent, column.values()) / 100, Fraction()), _total(Weight, column.values())
    fractions = {}
    for child, portion in column.items():
        if portion in (Percent(0), Weight(0)):
            fractions[child] = Fraction()
        elif whole is not None and isinstance(portion, Percent):
            fractions[child] = whole * _total(Percent, [portion]) / 100
        elif whole is not None and not _has_amounts(column.values()):
            fractions[child] = whole * left * _total(Weight, [portion]) / weights
    return fractions
