"""YuniKorn's placement rules as Heddle's.

To YuniKorn a name with no parent rule is a child of root. Heddle would also find a leaf of that name at any depth, so
each imported rule names root.
"""

import re
from collections.abc import Iterator, Sequence

from heddle.spec.importers.draft import Settings, present
from heddle.spec.importers.yunikorn_file import Filter, Rule
from heddle.spec.problems import Flaw

_ROOT = {"rule": "fixed", "value": "root"}


def translated(rule: Rule) -> Settings:
    value = rule.value.lower() if rule.name in ("fixed", "tag") else ""
    parent = translated(rule.parent) if rule.parent else None
    if rule.name == "fixed":
        value = value if parent or not value or value.split(".")[0] == "root" else f"root.{value}"
    elif rule.name == "provided" or not rule.create:  # the others already create their queues under root
        parent = parent or _ROOT
    settings = {
        "rule": rule.name,
        "value": value or None,
        "create": rule.create or None,
        "parent": parent,
        "filter": rule.filter and _filter(rule.filter),
    }
    return present(settings)


def creates(rules: Sequence[Rule]) -> bool:
    return any(each.create for rule in rules for each in _with_parents(rule))


def differences(rules: Sequence[Rule], has_default: bool) -> Iterator[Flaw]:
    """Yields each way in which the imported rules may choose another queue than YuniKorn would."""
    if has_default or any(rule.name == "provided" for rule in rules[:-1]):
        instead = "YuniKorn tries the later rules, and then root.default"
        yield Flaw((), f"a job that names a queue that is missing, or closed to it, is refused. {instead}")
    if any(each.name != "fixed" for rule in rules for each in _with_parents(rule)):
        cause = "YuniKorn ignores case, and Heddle does not: `Alice`, as a user, tag or queue, is not `alice`"
        yield Flaw((), cause, "Use lower case in tokens and job files.")
    if creates(rules):
        cause = "tags do not size the queues that they create, since a job sets its own tags"
        yield Flaw((), cause, "Add `sized_by_tags: true` to allow it.")
    for place, rule in enumerate(rules):
        for each in _with_parents(rule):
            if each.name == "tag":
                fix = f"Write `tags: {{{each.value.lower()}: ...}}` in them."
                yield Flaw((place,), "reads a tag that job files must now set", fix)
            elif each.name == "provided":
                cause = "a queue named `a.b` is `b` under `a`. YuniKorn reads it as `a_dot_b`, unless `a` is root"
                yield Flaw((place,), cause)


def _with_parents(rule: Rule | None) -> Iterator[Rule]:
    while rule:
        yield rule
        rule = rule.parent


def _filter(found: Filter) -> Settings:
    settings: Settings = {"deny": found.type == "deny" or None}
    for kind, names in (("user", found.users), ("group", found.groups)):
        if len(names) == 1 and re.search(r"[\^$*+?()\[{}|]", names[0]):
            settings[f"{kind}_pattern"] = names[0]
        else:
            settings[f"{kind}s"] = names or None
    return present(settings)
