"""The checks on a policy that span more than one key."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from heddle.core.values.policy import EVERYONE, PlacementRule, Policy, QueueSpec, RuleKind
from heddle.core.values.resources import MAX_DIMENSIONS
from heddle.spec.problems import Bad, Flaw, KeyPath, quoted, suggestion
from heddle.spec.queue_file import queue_name
from heddle.spec.share_checks import share_flaws

MAX_CONFIG_RESOURCES = MAX_DIMENSIONS // 4


@dataclass(frozen=True, slots=True)
class _Inherited:
    labels: frozenset[str]
    max_priority: float = math.inf
    max_lifetime: float = math.inf


def policy_flaws(policy: Policy) -> Iterator[Flaw]:
    declared = policy.labels.exclusive | policy.labels.shared
    for label in sorted(policy.labels.exclusive & policy.labels.shared):
        yield Flaw(("labels", "shared"), f"{quoted(label)} is also exclusive", "Keep it in one list.")
    if EVERYONE in declared:
        yield Flaw(("labels",), "`*` cannot be a label", "Name each label.")
    if policy.faults.backoff > policy.faults.max_backoff:
        yield Flaw(("faults", "backoff"), "longer than `max_backoff`", "Raise `max_backoff`.")
    if any(child.name == "root" for child in policy.root.children):
        fix = "`queues` holds the children of root. Root's own settings go under `root`, at the top of the file."
        yield Flaw(("queues", "root"), "root is already there", fix)
    yield from _queue_flaws(policy.root, (), declared, _Inherited(declared))
    if len(_resource_names(policy.root)) > MAX_CONFIG_RESOURCES:
        yield Flaw(("queues",), f"the queues name more than the limit of {MAX_CONFIG_RESOURCES} resources")
    else:
        yield from share_flaws(policy.root, sorted(declared))
    queues = queues_by_path(policy.root)
    for place, rule in enumerate(policy.placement):
        yield from _rule_flaws(rule, ("placement", place), queues, is_parent=False)


def queues_by_path(queue: QueueSpec, path: str = "root") -> dict[str, QueueSpec]:
    found = {path: queue}
    for child in queue.children:
        found |= queues_by_path(child, f"{path}.{child.name}")
    return found


def takes_jobs(queue: QueueSpec) -> bool:
    return not (queue.children or queue.parent)


def _resource_names(queue: QueueSpec) -> set[str]:
    names = set(queue.max_task or ())
    for allotment in (queue.allotment, *queue.label_allotments.values()):
        names.update(allotment.capacity.named, allotment.max.named)
    names.update(*(cap.max for cap in (*queue.user_caps.values(), *queue.group_caps.values())))
    return names.union(*(_resource_names(below) for below in (*queue.children, queue.template) if below))


def _queue_flaws(queue: QueueSpec, path: KeyPath, declared: frozenset[str], above: _Inherited) -> Iterator[Flaw]:
    own = _Inherited(
        above.labels if queue.labels is None or EVERYONE in queue.labels else queue.labels,
        above.max_priority if queue.max_priority is None else queue.max_priority,
        queue.max_lifetime or above.max_lifetime,
    )
    here = path or ("root",)
    yield from (flaw.under(*here) for flaw in _label_flaws(queue, declared, above.labels, own.labels))
    if queue.default_priority is not None and queue.default_priority > own.max_priority:
        yield Flaw((*here, "default_priority"), f"above `max_priority`, {own.max_priority}", "Lower it.")
    if own.max_lifetime < (queue.default_lifetime or 0) < math.inf:
        yield Flaw((*here, "default_lifetime"), f"longer than `max_lifetime`, {own.max_lifetime:g}s", "Lower it.")
    if queue.template and path and takes_jobs(queue):
        fix = "Add `parent: true`." if path[-2] == "queues" else "Remove it."
        yield Flaw((*here, "template"), "no queue can be created below a leaf", fix)
    elif queue.template:
        yield from _queue_flaws(queue.template, (*here, "template"), declared, own)
    for child in queue.children:
        yield from _queue_flaws(child, (*path, "queues", child.name), declared, own)


def _label_flaws(
    queue: QueueSpec, declared: frozenset[str], parents: frozenset[str], usable: frozenset[str]
) -> Iterator[Flaw]:
    uses: list[tuple[KeyPath, str, frozenset[str], str]] = [
        *((("labels",), label, parents, "parent") for label in sorted((queue.labels or frozenset()) - {EVERYONE})),
        *((("per_label", label), label, usable, "queue") for label in queue.label_allotments),
    ]
    if queue.default_label:
        uses.append((("default_label",), queue.default_label, usable, "queue"))
    for path, label, allowed, whose in uses:
        if label not in declared:
            fix = suggestion(label, sorted(declared)) if declared else "Add it to `labels: {exclusive: [...]}`."
            yield Flaw(path, f"the label {quoted(label)} is not declared at the top of the file", fix)
        elif label not in allowed:
            yield Flaw(path, f"the {whose} may not use the label {quoted(label)}", f"Add it to the {whose}'s `labels`.")


def _rule_flaws(rule: PlacementRule, path: KeyPath, queues: dict[str, QueueSpec], is_parent: bool) -> Iterator[Flaw]:
    meaning = {RuleKind.FIXED: "the queue", RuleKind.TAG: "the tag's key"}.get(rule.kind)
    if meaning and not rule.value:
        yield Flaw(path, f"a `{rule.kind}` rule needs a value", f"Add `value`, with {meaning}.")
    elif rule.value and not meaning:
        yield Flaw((*path, "value"), f"a `{rule.kind}` rule takes no value", "Remove it.")
    elif rule.kind is RuleKind.FIXED:
        yield from (flaw.under(*path, "value") for flaw in _fixed_flaws(rule, queues, is_parent))
    if rule.sized_by_tags and not rule.create:
        yield Flaw((*path, "sized_by_tags"), "tags size only the queues that a rule creates", "Add `create: true`.")
    if rule.parent:
        yield from _rule_flaws(rule.parent, (*path, "parent"), queues, is_parent=True)


def _fixed_flaws(rule: PlacementRule, queues: dict[str, QueueSpec], is_parent: bool) -> Iterator[Flaw]:
    parts = rule.value.split(".")
    try:
        for part in parts:
            queue_name(part)
    except Bad as bad:
        yield from bad.flaws
        return
    if rule.parent:
        if parts[0] == "root":
            yield Flaw((), "a full path cannot go under a `parent` rule", "Remove `parent`, or the leading `root.`.")
        return
    path = rule.value if parts[0] == "root" else f"root.{rule.value}"
    if path in queues:
        if takes_jobs(queues[path]) and is_parent:
            yield Flaw((), f"{quoted(path)} is a leaf", "Give it `parent: true`.")
        elif not takes_jobs(queues[path]) and not is_parent:
            yield Flaw((), f"{quoted(path)} is a parent, which takes no jobs", "Name one of its leaves.")
    elif not rule.create:
        yield Flaw((), f"there is no queue {quoted(path)}", f"{suggestion(path, queues)} Or add `create: true`.")
    elif leaf := next((known for known in queues if path.startswith(f"{known}.") and takes_jobs(queues[known])), None):
        yield Flaw((), f"no queue can be created below the leaf {quoted(leaf)}", "Give it `parent: true`.")
