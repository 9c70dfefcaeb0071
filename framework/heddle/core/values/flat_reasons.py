"""Reasons to and from `FlatReason`, the one shape in which the store keeps them and the API shows them."""

from collections.abc import Iterator, Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from heddle.core.values.codes import Code
from heddle.core.values.reasons import Reason
from heddle.core.values.records import FlatReason
from heddle.core.values.waits import Owner, Shortage

# Each flat field, and the facts that go into it besides its namesake. A flag that is set goes in as its own name.
FIELDS = {
    "who": "user",
    "node": "host",
    "jobs": "borrowers job",
    "names": "absent dependency groups index leaves places report requirements rival task_names under_leaf usable",
    "needed": "missing",
    "available": "held",
    "count": "asked_index attempts failures gang_size load placed priority reservations run_time running seconds_left"
    " tasks total unfinished wanted",
    "allowed": "given last_index lifetime maximum members rival_load would_fit",
    "until": "by_age_at given_up_at preempts_at relaxes_at retry_at starts_at starts_by",
    "detail": "cap counts_held destination expected fair label message must_stay per preempting preemption relaxes_to"
    " state withheld",
}
FIELD_OF = {fact: field for field, facts in FIELDS.items() for fact in facts.split()}
LISTS = ("jobs", "names")  # these take several facts, in order
NESTED = (Owner, Shortage)


def flatten(reason: Reason) -> FlatReason:
    flat: dict[str, Any] = {"code": reason.code}
    for name, value in _facts(vars(reason)):
        field = FIELD_OF.get(name, name)
        if field in LISTS:
            value = flat.get(field, ()) + (value if isinstance(value, tuple) else (str(value),))
        flat[field] = name if value is True else value
    return FlatReason(**flat)


def unflatten(flat: FlatReason) -> Reason:
    """Returns the first class of the code, in the order of `Reason`, that finds all the facts that it requires."""
    for kind in classes_of(flat.code):
        if reason := _build(kind, flat, {field: iter(getattr(flat, field)) for field in LISTS}):
            return reason  # type: ignore[no-any-return]
    raise ValueError(f"a reason with the code {flat.code} lacks some of its facts")


@cache
def classes_of(code: Code) -> list[Any]:
    return [kind for kind in get_args(Reason) if code in (get_args(kind.__annotations__.get("code")) or [kind.code])]


def _facts(values: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    for name, value in values.items():
        if isinstance(value, NESTED):
            yield from _facts(value._asdict())
        elif value is not None and value is not False:
            yield name, value


def _build(kind: Any, flat: FlatReason, lists: Mapping[str, Iterator[str]]) -> Any:
    """Returns None if a required fact is missing."""
    facts = {}
    for name, hint in kind.__annotations__.items():
        field = FIELD_OF.get(name, name)
        main, *others = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
        if main in NESTED:
            value = _build(main, flat, lists)
        elif field in LISTS:
            value = tuple(lists[field]) if get_origin(main) is tuple else next(lists[field], None)
        else:
            value = getattr(flat, field)
        if main is bool or (isinstance(value, str) and isinstance(main, type)):
            value = main(value)  # a flag, an index or an enum, from its text
        if value is None and NoneType not in others:
            return None
        facts[name] = value
    return kind(**facts)
