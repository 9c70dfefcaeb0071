"""A Heddle config in the making, with what its source said that it cannot."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import yaml

from heddle.core.values.policy import EVERYONE
from heddle.core.values.resources import LARGEST_AMOUNT, UNIT
from heddle.spec.config import parse_config
from heddle.spec.problems import MAX_PROBLEMS, InvalidFile, Problem, key_text
from heddle.spec.units import SIZED, amount_text

Settings: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Imported:
    text: str
    notes: tuple[str, ...]


class Draft:
    def __init__(self, file: str) -> None:
        self._file = file
        self._notes: list[Problem] = []
        self._refusals: list[Problem] = []
        self._origins: dict[str, int | None] = {}

    def note(self, line: int | None, key: str, cause: str, fix: str | None = None) -> None:
        self._notes.append(Problem(self._file, line, key, cause, fix))

    def refuse(self, line: int | None, key: str, cause: str, fix: str | None = None) -> None:
        self._refusals.append(Problem(self._file, line, key, cause, fix))
        if len(self._refusals) == MAX_PROBLEMS:
            raise InvalidFile(*self._refusals)

    def bounded(self, line: int | None, key: str, resource: str, thousandths: int) -> int:
        """Returns the amount or, with a note, the largest that Heddle takes. People write huge ones for "no limit"."""
        if thousandths > LARGEST_AMOUNT:
            largest = f"{LARGEST_AMOUNT // UNIT:,} {'MiB of ' if resource in SIZED else ''}{resource}"
            self.note(line, key, f"is more than Heddle can count, so it is lowered to {largest}")
        return min(thousandths, LARGEST_AMOUNT)

    def came_from(self, queue: str, line: int | None) -> None:
        path = [part for name in queue.split(".")[1:] for part in ("queues", name)]
        self._origins[key_text(tuple(path) or ("root",)) + "."] = line

    def finish(self, source: str, config: Settings) -> Imported:
        if self._refusals:
            raise InvalidFile(*_in_order(self._refusals))
        # The trip through JSON unshares values, which would otherwise be written as anchors.
        data = json.loads(json.dumps(present(config)))
        body = yaml.safe_dump(data, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
        text = f"# Imported from {source}. Add `mesos` to run it on a cluster.\n{body}"
        try:
            parse_config(text)
        except InvalidFile as error:
            raise InvalidFile(*map(self._in_source, error.problems)) from None
        return Imported(text, tuple(map(str, _in_order(self._notes))))

    def _in_source(self, problem: Problem) -> Problem:
        queue = max((key for key in self._origins if f"{problem.key}.".startswith(key)), key=len, default="")
        return Problem(self._file, self._origins.get(queue), problem.key, problem.cause, problem.fix)


def _in_order(problems: list[Problem]) -> list[Problem]:
    return sorted(dict.fromkeys(problems), key=lambda problem: problem.line or 0)


def present(settings: Mapping[str, Any]) -> Settings:
    return {key: value for key, value in settings.items() if value is not None and value != {}}


def amount(resource: str, thousandths: int) -> str | float:
    typed = amount_text(resource, thousandths)
    return typed if typed.endswith("B") else number(float(typed))


def amounts(thousandths: Mapping[str, int]) -> Settings:
    return {resource: amount(resource, value) for resource, value in thousandths.items()}


def number(value: float) -> float:
    return int(value) if value == int(value) else value


def split_list(text: str) -> list[str]:
    return [entry for part in text.split(",") if (entry := part.strip())]


def access(acl: str) -> Settings | str:
    """Both peers write users, one space, then groups."""
    users, _, groups = acl.partition(" ")
    if EVERYONE in (users.strip(), groups.strip()):
        return "everyone"
    # Among other names, a star is only a name to them. To Heddle it would be everyone.
    named = {
        key: [name for name in split_list(part) if name != EVERYONE] or None
        for key, part in (("users", users), ("groups", groups))
    }
    return present(named) or "nobody"
