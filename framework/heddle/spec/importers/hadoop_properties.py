"""The properties of a Hadoop configuration, in XML or as lines, with a record of which have been read."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NoReturn, TypeVar
from xml.parsers import expat

from heddle.spec.foreign import FAIR_SCHEDULER
from heddle.spec.importers.draft import Draft
from heddle.spec.problems import Bad, InvalidFile, Problem, quoted, shortened
from heddle.spec.yaml_tree import MAX_DEPTH, MAX_KEYS, TOO_DEEP

T = TypeVar("T")

PREFIX = "yarn.scheduler.capacity."
_TOO_MANY = f"has more than {MAX_KEYS:,} properties"


@dataclass(frozen=True, slots=True)
class Property:
    name: str
    value: str
    line: int
    final: bool = False


def from_xml(content: bytes, file: str) -> list[Property]:
    return _Parser(file).parse(content)


def from_lines(text: str, file: str) -> list[Property]:
    """Reads `name=value` lines, as Ambari shows them."""
    found: list[Property] = []
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        if not line.strip() or line.lstrip().startswith(("#", "!")):
            continue
        name, equals, value = line.removesuffix("\n").partition("=")
        if not equals:
            raise InvalidFile(Problem(file, number, "", "not a property", "Write each as `name=value`, on one line."))
        if len(found) == MAX_KEYS:
            raise InvalidFile(Problem(file, number, "", _TOO_MANY))
        # An ACL that starts with a space lists groups, so only the space of `name = value` is dropped.
        found.append(Property(name.strip(), value.removeprefix(" ") if name.endswith(" ") else value, number))
    return found


class Properties:
    """Keys are given without PREFIX. Those of other parts of Hadoop keep their full names."""

    def __init__(self, properties: Iterable[Property], draft: Draft) -> None:
        self.asked: set[str] = set()
        self._draft = draft
        self._found: dict[str, Property] = {}
        for found in properties:
            self._add(found.name.removeprefix(PREFIX), found)

    def _add(self, key: str, found: Property) -> None:
        if earlier := self._found.get(key):
            found = earlier if earlier.final else found
            self._draft.note(
                found.line, shortened(key), f"is set more than once; as in Hadoop, {quoted(found.value)} holds"
            )
        self._found[key] = found

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def raw(self, key: str) -> str | None:
        """As in Hadoop, an empty value is none, but a lone space is one."""
        self.asked.add(key)
        return self.peek(key) or None

    def peek(self, key: str) -> str:
        return found.value if (found := self._found.get(key)) else ""

    def text(self, key: str) -> str:
        return (self.raw(key) or "").strip()

    def read(self, key: str, parse: Callable[[str], T], default: T) -> T:
        try:
            return parse(text) if (text := self.text(key)) else default
        except Bad as bad:
            self.refuse(key, bad.flaws[0].cause, bad.flaws[0].fix)
            return default

    def line(self, key: str) -> int | None:
        return found.line if (found := self._found.get(key)) else None

    def note(self, key: str, cause: str, fix: str | None = None) -> None:
        self._draft.note(self.line(key), key, cause, fix)

    def refuse(self, key: str, cause: str, fix: str | None = None) -> None:
        self._draft.refuse(self.line(key), key, cause, fix)


class _Parser:
    """Expat is driven directly, since that gives lines, and lets an entity be refused before it is expanded."""

    def __init__(self, file: str) -> None:
        self._file = file
        self._properties: list[Property] = []
        self._open: list[str] = []
        self._parts: dict[str, list[str]] = {}
        self._line = 0
        self._expat = expat.ParserCreate()
        self._expat.StartElementHandler = self._start
        self._expat.EndElementHandler = self._end
        self._expat.CharacterDataHandler = self._characters
        self._expat.EntityDeclHandler = self._expat.SkippedEntityHandler = self._entity

    def parse(self, content: bytes) -> list[Property]:
        try:
            self._expat.Parse(content, True)
        except expat.ExpatError as error:
            self._stop(f"not valid XML: {expat.ErrorString(error.code)}")
        except (LookupError, ValueError):
            self._stop("its declared encoding cannot be read", "Save the file as UTF-8.")
        return self._properties

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        if not self._open and tag == "allocations":
            self._stop(*FAIR_SCHEDULER)
        if not self._open and tag != "configuration":
            self._stop(f"starts with <{shortened(tag)}>, not <configuration>", "Give YARN's capacity-scheduler.xml.")
        if tag.endswith(":include"):
            self._stop("includes another file", "Paste that file's properties in its place.")
        if len(self._open) == MAX_DEPTH:
            self._stop(TOO_DEEP)
        if tag == "property":
            self._parts = {key: [value] for key, value in attributes.items()}
        elif self._open[-1:] == ["property"]:
            self._parts[tag] = []
        if tag in ("property", "name"):
            self._line = self._expat.CurrentLineNumber
        self._open.append(tag)

    def _characters(self, text: str) -> None:
        if self._open[-2:-1] == ["property"]:
            self._parts.setdefault(self._open[-1], []).append(text)

    def _end(self, tag: str) -> None:
        self._open.pop()
        if tag != "property":
            return
        name, value, final = ("".join(self._parts.get(part, ())) for part in ("name", "value", "final"))
        if not name.strip():
            self._stop("a <property> has no <name>")
        if len(self._properties) == MAX_KEYS:
            self._stop(_TOO_MANY)
        self._properties.append(Property(name.strip(), value, self._line, final.strip() == "true"))

    def _entity(self, *_: object) -> None:
        self._stop("uses an XML entity, and entities are not expanded", "Write its value in its place.")

    def _stop(self, cause: str, fix: str | None = None) -> NoReturn:
        raise InvalidFile(Problem(self._file, self._expat.CurrentLineNumber, "", cause, fix)) from None
