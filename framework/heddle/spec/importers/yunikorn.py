"""YuniKorn's queues.yaml, alone or inside a ConfigMap or Helm values.

Two of its defaults are the opposite of Heddle's, and are written out: a queue has no guarantee unless it is given
one, and nobody may submit unless an ACL says so.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice

from heddle.core.values.resources import SMALLEST_TASK
from heddle.spec import fields, units
from heddle.spec.document import Document
from heddle.spec.importers import yunikorn_rules
from heddle.spec.importers.draft import Draft, Imported, Settings, access, amount, amounts, present
from heddle.spec.importers.yunikorn_checks import limit_flaws, sibling_flaws
from heddle.spec.importers.yunikorn_file import Limit, Partition, Queue, QueuesFile, Template
from heddle.spec.model import check
from heddle.spec.problems import MAX_PROBLEMS, Bad, Flaw, KeyPath, closest, key_text, quoted, suggestion

_RESOURCES = {"vcore": "cpus", "memory": "mem", "ephemeral-storage": "disk", "nvidia.com/gpu": "gpus", "gpu": "gpus"}
_CHOICES: dict[str, dict[str, Settings]] = {
    "application.sort.policy": {"fifo": {"order": "fifo"}, "stateaware": {"order": "fifo"}, "fair": {"order": "fair"}},
    "preemption.policy": {
        "default": {"preemptable": True},
        "fence": {"fence": True, "preemptable": True},  # it replaces an ancestor's `disabled`
        "disabled": {"preemptable": False},
    },
}
_NO_COUNTERPART = (
    "priority.offset",
    "priority.policy",
    "application.sort.priority",
    "application.unschedasks.backoff",
    "application.unschedasks.backoff.delay",
    "quota.preemption.delay",
)
_NO_GUARANTEE = "0%"
_GO_DURATION = re.compile(r"(?:[0-9]{1,5}(?:\.[0-9]{1,9})?(?:ms|[smh])){1,4}")


def translate(document: Document, partition: str | None) -> Imported:
    draft = Draft(document.file)
    document = _unwrapped(document, draft)
    partitions = check(QueuesFile, document).partitions
    names = [found.name.lower() for found in partitions]
    wanted = partition.lower() if partition else "default" if "default" in names else names[0]
    if wanted not in names:
        document.refuse([Flaw(("partitions",), f"none is called {quoted(wanted)}", suggestion(wanted, names))])
    chosen = names.index(wanted)
    for place, name in enumerate(names):
        if place != chosen:
            cause = f"the partition {quoted(name)} is left out: a Heddle has one tree of queues"
            draft.note(document.line_of("partitions", place), "partitions", cause, "Import it with --partition.")
    config = _Translator(document.at("partitions", chosen), draft).config(partitions[chosen])
    return draft.finish("YuniKorn's queues.yaml", config)


def _unwrapped(document: Document, draft: Draft) -> Document:
    if isinstance(document.data, dict) and "partitions" in document.data:
        return document
    if not (paths := list(islice(_wrapped(document.data, ()), MAX_PROBLEMS))):
        fix = "Give capacity-scheduler.xml, or YuniKorn's queues.yaml, alone or in a ConfigMap or Helm values."
        document.refuse([Flaw((), "holds no queues.yaml, and has no `partitions`", fix)])
    for path in paths[1:]:
        draft.note(document.line_of(*path), key_text(path), f"is left out: {key_text(paths[0])} is imported")
    return document.embedded(*paths[0])


def _wrapped(data: object, path: KeyPath) -> Iterator[KeyPath]:
    """Yields the path of each text that holds a queue config. Helm values have `null` or "" where there is none."""
    entries = data.items() if isinstance(data, dict) else enumerate(data) if isinstance(data, list) else ()
    for key, value in entries:
        if key in ("queues.yaml", "configuration") and isinstance(value, str) and ":" in value:
            yield (*path, key)
        yield from _wrapped(value, (*path, key))


class _Translator:
    def __init__(self, partition: Document, draft: Draft) -> None:
        self._partition = partition
        self._draft = draft

    def config(self, partition: Partition) -> Settings:
        root, path = self._root(partition)
        settings = self._settings(root, path) | self._rights(root, path)
        if not root.limits:
            settings |= self._caps(partition.limits, ())
        queues, _ = self._children(root, path, "root")
        template = self._template(root, path)
        if yunikorn_rules.creates(rules := partition.placementrules):
            template = template or {"capacity": _NO_GUARANTEE}
        if not queues:
            self._note(path, "root has no children, so it gets one called `default`")
            queues = {"default": template or {"capacity": _NO_GUARANTEE}}
        self._note_unused(partition)
        for flaw in yunikorn_rules.differences(rules, has_default="default" in queues):
            self._note(("placementrules", *flaw.path), flaw.cause, flaw.fix)
        return {
            "preemption": {"enabled": partition.preemption.enabled},
            "node_policy": "pack" if partition.nodesortpolicy.type == "binpacking" else "spread",
            "placement": [yunikorn_rules.translated(rule) for rule in rules] or None,
            "root": present(settings | {"submit": access(root.submitacl), "template": template}),
            "queues": queues,
        }

    def _root(self, partition: Partition) -> tuple[Queue, KeyPath]:
        flaws = [*sibling_flaws(partition.queues, (), {}), *limit_flaws(partition.limits, ())]
        root, path = Queue.model_construct(name="root", queues=partition.queues), tuple[str | int, ...]()
        if [queue.name.lower() for queue in partition.queues] == ["root"]:
            root, path = partition.queues[0], ("queues", 0)
        if root.resources.guaranteed or root.resources.max:
            flaws.append(Flaw((*path, "resources"), "YuniKorn allows root no resources", "Remove them."))
        if root.limits and partition.limits and root.limits != partition.limits:
            flaws.append(Flaw(("limits",), "the partition's limits differ from root's", "Keep one of the two."))
        self._partition.refuse(flaws)
        return root, path

    def _children(self, parent: Queue, path: KeyPath, name: str) -> tuple[Settings, dict[str, int | None]]:
        """Also what they need of the parent, by resource. None: as much as dynamic queues may come to."""
        queues = {}
        needed: dict[str, int | None] = {}
        for place, child in enumerate(parent.queues):
            queues[child.name.lower()], guarantee = self._queue(child, (*path, "queues", place), name)
            for resource, part in guarantee.items():
                so_far = needed.get(resource, 0)
                needed[resource] = None if part is None or so_far is None else so_far + part
        if parent.childtemplate:
            at = (*path, "childtemplate", "resources", "guaranteed")
            needed |= dict.fromkeys(self._amounts(parent.childtemplate.resources.guaranteed, at))
        return queues, needed

    def _queue(self, queue: Queue, path: KeyPath, parent: str) -> tuple[Settings, dict[str, int | None]]:
        name = f"{parent}.{queue.name.lower()}"
        self._draft.came_from(name, self._partition.line_of(*path))
        if queue.name != queue.name.lower():
            self._note((*path, "name"), f"YuniKorn ignores case, so the queue is called {quoted(queue.name.lower())}")
        children, needed = self._children(queue, path, name)
        # A guarantee is carved out of the parent's here, so a parent without one must cover its children's.
        guarantee = needed | self._amounts(queue.resources.guaranteed, (*path, "resources", "guaranteed"))
        capacity = {key: "1w" if value is None else amount(key, value) for key, value in guarantee.items()}
        is_parent = bool(children) or queue.parent
        if queue.childtemplate and not is_parent:
            self._note((*path, "childtemplate"), "YuniKorn ignores it on a leaf, so it is ignored here too")
        settings = {
            "capacity": capacity or _NO_GUARANTEE,
            **self._settings(queue, path),
            **self._rights(queue, path),
            "parent": (queue.parent and not children) or None,
            "template": self._template(queue, path) if is_parent else None,
            "queues": children,
        }
        return present(settings), guarantee

    def _template(self, queue: Queue, path: KeyPath) -> Settings | None:
        if not (template := queue.childtemplate):
            return None
        path = (*path, "childtemplate")
        guarantee = self._amounts(template.resources.guaranteed, (*path, "resources", "guaranteed"))
        return present({"capacity": amounts(guarantee) or _NO_GUARANTEE, **self._settings(template, path)})

    def _settings(self, queue: Template, path: KeyPath) -> Settings:
        most = self._amounts(queue.resources.max, at := (*path, "resources", "max"))
        if most and not any(queue.resources.max.values()):
            self._note(at, "YuniKorn takes a `max` that is all zeros as none, so it is left out")
            most = {}
        preemption: Settings = {}
        for key, value in queue.properties.items():
            preemption |= self._property(key, value or "", (*path, "properties", key))
        return {
            "max": amounts(most),
            "max_running_jobs": queue.maxapplications or None,
            "order": preemption.pop("order", None),
            "preemption": preemption,
        }

    def _property(self, key: str, value: str, path: KeyPath) -> Settings:
        known = (*_CHOICES, "preemption.delay", *_NO_COUNTERPART)
        if value.lower() in _CHOICES.get(key, ()):
            return _CHOICES[key][value.lower()]
        if key == "preemption.delay" and _GO_DURATION.fullmatch(value) and units.parse_seconds(value):
            return {"delay": value}
        if key in _NO_COUNTERPART:
            self._note(path, "has no counterpart")
        elif key in known:
            self._note(path, f"YuniKorn falls back to the default for {quoted(value)}, and so does Heddle")
        else:
            meant = closest(key, known)
            self._note(path, "is unknown to YuniKorn, and ignored", meant and f"Did you mean `{meant}`?")
        return {}

    def _rights(self, queue: Queue, path: KeyPath) -> Settings:
        acls = {"submit": queue.submitacl, "admin": queue.adminacl}
        return {key: access(acl) for key, acl in acls.items() if acl.strip()} | self._caps(queue.limits, path)

    def _caps(self, limits: Sequence[Limit], path: KeyPath) -> Settings:
        users: Settings = {}
        groups: Settings = {}
        for place, limit in enumerate(limits):
            most = self._amounts(limit.maxresources, (*path, "limits", place, "maxresources"))
            cap = present({"max": amounts(most), "max_running_jobs": limit.maxapplications or None})
            users |= dict.fromkeys(limit.users, cap)
            groups |= dict.fromkeys(limit.groups, cap)
        return {"user_caps": users, "group_caps": groups}

    def _amounts(self, quantities: Mapping[str, int], path: KeyPath) -> dict[str, int]:
        found = {}
        for theirs, quantity in quantities.items():
            if not (resource := self._resource(theirs, (*path, theirs))):
                continue
            # Rounding down keeps children within their parent.
            ours = max(quantity >> 20, min(quantity, 1)) if resource in units.SIZED else quantity
            line, key = self._partition.line_of(*path, theirs), key_text((path[-1], theirs))
            found[resource] = self._draft.bounded(line, key, resource, ours)
            if resource == "mem" and 0 < found[resource] < SMALLEST_TASK["mem"]:
                self._note((*path, theirs), "is in bytes, so it is less than any task needs", "Add a unit, such as Mi.")
        return found

    def _resource(self, theirs: str, path: KeyPath) -> str | None:
        if theirs in _RESOURCES:
            return _RESOURCES[theirs]
        try:
            if theirs not in ("pods", "cpus", "mem"):
                return fields.resource_name(theirs)
        except Bad:
            pass
        fix = None if theirs == "pods" else "YuniKorn's own names are `vcore` and `memory`."
        self._note(path, "has no counterpart, and is left out", fix)
        return None

    def _note_unused(self, partition: Partition) -> None:
        unused: dict[KeyPath, object] = {
            ("nodesortpolicy", "resourceweights"): partition.nodesortpolicy.resourceweights,
            ("preemption", "quotapreemptionenabled"): partition.preemption.quotapreemptionenabled,
            ("usergroupresolver",): partition.usergroupresolver,
        }
        for path, value in unused.items():
            if value:
                self._note(path, "has no counterpart")

    def _note(self, path: KeyPath, cause: str, fix: str | None = None) -> None:
        self._draft.note(self._partition.line_of(*path), key_text(path[-2:]), cause, fix)
