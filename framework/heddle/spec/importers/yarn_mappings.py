"""YARN's queue mappings as placement rules."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from heddle.spec.importers.draft import Settings, present, split_list
from heddle.spec.importers.hadoop_properties import Properties
from heddle.spec.problems import quoted

_KEY = "queue-mappings"
_DEFAULT = "root.default"
_VARIABLES = {"%user": "user", "%primary_group": "group", "%secondary_group": "secondary_group"}


@dataclass(frozen=True, slots=True)
class Tree:
    """Queues, by their full paths."""

    leaves: list[str]
    parents: list[str]
    creating: list[str]  # parents whose children are created on demand


def placement(properties: Properties, tree: Tree) -> list[Settings] | None:
    """Returns the rules, or None where Heddle's default already does what YARN does."""
    mapped = [rule for mapping in split_list(properties.text(_KEY)) for rule in _rules(properties, tree, mapping)]
    provided: list[Settings] = [{"rule": "provided"}]
    if tree.creating:
        cause = "queues are created only by mappings: a job that names a queue that doesn't exist is refused"
        properties.note(f"{tree.creating[0]}.queues", cause)
    if mapped:
        cause = "a job whose mapped queue is stopped, or closed to its user, goes on to the next rule. YARN refuses it"
        properties.note(_KEY, cause)
    # To YARN, a job that names no queue names `default`, which may be a leaf at any depth.
    default = _resolve("default", tree.leaves) or _resolve(_DEFAULT, tree.leaves)
    last = [{"rule": "fixed", "value": default}] if default and default != _DEFAULT else []
    if properties.text(f"{_KEY}-override.enable").lower() == "true":
        return [*mapped, *provided, *last] if mapped or last else None
    if mapped and default:
        properties.note(
            _KEY, "they apply to jobs that name no queue; unlike in YARN, one that names `default` goes there"
        )
    return [*provided, *mapped, *last] if mapped or last else None


def _rules(properties: Properties, tree: Tree, mapping: str) -> Iterator[Settings]:
    parts = [part.strip() for part in mapping.split(":")]
    if len(parts) != 3 or parts[0] not in ("u", "g") or not all(parts):
        properties.refuse(_KEY, f"{quoted(mapping)} is not a mapping", "Write u:USER:QUEUE or g:GROUP:QUEUE.")
        return
    kind, who, target = parts
    applies_to = None if who == "%user" else {"users" if kind == "u" else "groups": [who]}
    if not (rules := _targets(tree, target)):
        properties.note(_KEY, f"{quoted(mapping)} names no single leaf")
    if target in _VARIABLES and len({leaf.rpartition(".")[2] for leaf in tree.leaves}) < len(tree.leaves):
        properties.note(_KEY, f"where two leaves share a name, {quoted(mapping)} takes the first. YARN takes neither")
    # The first mapping that matches a user is final in YARN, even if the queue that it names is missing.
    if not rules or "_group" in target or ("%" in target and not rules[-1].get("create")):
        if _DEFAULT in tree.leaves:
            rules.append({"rule": "fixed", "value": _DEFAULT})
        else:
            cause = f"where the queue of {quoted(mapping)} is missing, the next rule is tried. YARN refuses the job"
            properties.note(_KEY, f"{cause}, as there is no {_DEFAULT}")
    for rule in rules:
        yield present({**rule, "filter": applies_to})


def _targets(tree: Tree, target: str) -> list[Settings]:
    if leaf := _resolve(target, tree.leaves):
        return [{"rule": "fixed", "value": leaf}]
    above, _, last = target.rpartition(".")
    rule = {"rule": _VARIABLES[last]} if last in _VARIABLES else {"rule": "fixed", "value": last}
    if not above:
        # YARN finds a leaf by its short name at any depth, so each parent of leaves gets a rule.
        parents = dict.fromkeys(leaf.rpartition(".")[0] for leaf in tree.leaves) if last in _VARIABLES else {}
        return [_under(rule, parent) for parent in parents]
    if parent := _resolve(above, tree.parents):
        if parent in tree.creating:
            return [{**_under(rule, parent), "create": True}]
        return [_under(rule, parent)] if last in _VARIABLES else []
    grandparent, _, middle = above.rpartition(".")
    if middle in _VARIABLES and (parent := _resolve(grandparent or "root", tree.parents)):
        create = any(path.startswith(f"{parent}.") for path in tree.creating) or None
        return [{**rule, "parent": _under({"rule": _VARIABLES[middle]}, parent), "create": create}]
    return []


def _under(rule: Settings, parent: str) -> Settings:
    return rule if parent == "root" else {**rule, "parent": {"rule": "fixed", "value": parent}}


def _resolve(name: str, paths: Collection[str]) -> str | None:
    if name in paths:
        return name
    matches = [path for path in paths if path.endswith(f".{name}")]
    return matches[0] if len(matches) == 1 else None
