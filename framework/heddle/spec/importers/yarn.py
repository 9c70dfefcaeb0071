"""YARN's capacity-scheduler.xml. What YARN assumes by default is written out wherever Heddle assumes otherwise."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from heddle.core.values.policy import EVERYONE, Percent
from heddle.core.values.resources import UNIT
from heddle.spec import fields, units
from heddle.spec.importers import yarn_shares
from heddle.spec.importers.draft import Draft, Imported, Settings, access, amounts, number, present, split_list
from heddle.spec.importers.hadoop_properties import Properties, Property
from heddle.spec.importers.yarn_mappings import Tree, placement
from heddle.spec.importers.yarn_shares import UNBOUNDED, Guarantee, parse_maximum, written
from heddle.spec.importers.yarn_unread import note_unread
from heddle.spec.problems import InvalidFile, Problem, quoted

MAX_LEVELS = 24
_LABELS = "accessible-node-labels"
_MONITOR = "yarn.resourcemanager.scheduler.monitor.enable"
_MAX_PRIORITY = "yarn.cluster.max-application-priority"
_PREEMPTION = "yarn.resourcemanager.monitor.capacity.preemption."
_TEMPLATES = {
    "auto-create-child-queue.enabled": ("leaf-queue-template",),
    "auto-queue-creation-v2.enabled": ("auto-queue-creation-v2.leaf-template", "auto-queue-creation-v2.template"),
}


@dataclass(frozen=True, slots=True)
class _Inherited:
    labels: frozenset[str]
    stopped: bool = False
    max_task: Mapping[str, int] = field(default_factory=dict)
    weights: Mapping[str, float] = field(default_factory=dict)


def translate(found: Iterable[Property], file: str) -> Imported:
    draft = Draft(file)
    properties = Properties(found, draft)
    if not split_list(properties.text("root.queues")):
        cause = "yarn.scheduler.capacity.root.queues is not set"
        raise InvalidFile(Problem(file, None, "", cause, "Give YARN's capacity-scheduler.xml."))
    return draft.finish("YARN's capacity-scheduler.xml", _Translator(properties, draft).config())


def _signed(text: str) -> float:
    return -units.parse_number(text[1:]) if text.startswith("-") else units.parse_number(text)


def _label_key(queue: str, label: str, setting: str) -> str:
    return f"{queue}.{_LABELS}.{label}.{setting}" if label else f"{queue}.{setting}"


class _Translator:
    def __init__(self, properties: Properties, draft: Draft) -> None:
        self._properties = properties
        self._draft = draft
        self._tree = Tree([], [], [])
        self._labels = self._labels_named()
        self._weighted = self._users_named(r"(.+)\.user-settings\.(.+)\.weight")
        self._max_jobs = self._count("maximum-applications", 10000)
        self._max_priority = self._count(_MAX_PRIORITY)
        self._highest_default = 0

    def config(self) -> Settings:
        whole = Guarantee({EVERYONE: Percent(100)}, Fraction(1))
        above = _Inherited(frozenset(self._labels), max_task=self._allocation("yarn.scheduler"))
        root = self._queue("root", dict.fromkeys(["", *self._labels], whole), above)
        queues = root.pop("queues")
        config = {
            "preemption": self._preemption(),
            "labels": {"exclusive": self._labels} if self._labels else None,
            "placement": placement(self._properties, self._tree),
            "root": present(root | self._cluster_limits(root.get("max_task") or amounts(above.max_task))),
            "queues": queues,
        }
        self._note_differences(root)
        note_unread(self._properties, {*self._tree.leaves, *self._tree.parents})
        return config

    def _queue(self, path: str, guarantees: Mapping[str, Guarantee], above: _Inherited) -> Settings:
        self._draft.came_from(path, self._properties.line(f"{path}.capacity"))
        own = self._inherit(path, above)
        queue = self._shares(path, guarantees, own) | self._common(path, above, own)
        children, template = self._children(path), self._template(path, own)
        if not children and template is None:
            self._tree.leaves.append(path)
            return present(queue | self._leaf(path, guarantees, own))
        self._tree.parents.append(path)
        if (order := self._properties.text(key := f"{path}.ordering-policy")) not in ("", "utilization"):
            self._properties.note(key, f"{quoted(order)} has no counterpart on a parent: queues go by usage")
        divided = {
            label: yarn_shares.divide(
                self._properties, path, whole, self._capacity_keys(path, children, label), bool(label)
            )
            for label, whole in guarantees.items()
            if children and (not label or label in own.labels)
        }
        below = {
            child: self._queue(f"{path}.{child}", {at: found[child] for at, found in divided.items()}, own)
            for child in children
        }
        return present(queue | {"parent": not children or None, "template": template, "queues": below})

    def _capacity_keys(self, path: str, children: list[str], label: str) -> dict[str, str]:
        return {child: _label_key(f"{path}.{child}", label, "capacity") for child in children}

    def _children(self, path: str) -> list[str]:
        children = split_list(self._properties.text(key := f"{path}.queues"))
        if len(set(children)) < len(children) or any("." in child for child in children):
            self._properties.refuse(key, "a child is named twice, or has a dot in its name")
        if any(child[0] in "\"'" for child in children):
            self._properties.refuse(key, "YARN takes the quotes as part of a queue's name", "Remove them.")
        if children and path.count(".") >= MAX_LEVELS:
            self._properties.refuse(key, f"queues are nested more than {MAX_LEVELS} levels deep")
            return []
        return list(dict.fromkeys(children))

    def _inherit(self, path: str, above: _Inherited) -> _Inherited:
        listed = self._properties.raw(f"{path}.{_LABELS}")
        labels = frozenset(split_list(listed or EVERYONE))
        state = self._properties.text(key := f"{path}.state").upper()
        if state not in ("", "RUNNING", "STOPPED"):
            self._properties.refuse(key, f"{quoted(state)} is not a state", "Write RUNNING or STOPPED.")
        if state == "RUNNING" and above.stopped:
            self._properties.refuse(key, "a queue cannot be RUNNING under a STOPPED parent")
        weights = {
            user: number(self._properties.read(f"{path}.user-settings.{user}.weight", units.parse_number, 1.0))
            for user in self._weighted.get(path, ())
        }
        return _Inherited(
            above.labels if path == "root" or EVERYONE in labels else labels,
            above.stopped or state == "STOPPED",
            {**above.max_task, **self._allocation(path)},
            {**above.weights, **weights},
        )

    def _shares(self, path: str, guarantees: Mapping[str, Guarantee], own: _Inherited) -> Settings:
        shares = {}
        for label, guarantee in guarantees.items():
            if not label or label in own.labels:
                key = _label_key(path, label, "maximum-capacity")
                most = {
                    resource: self._bounded(key, resource, portion) if isinstance(portion, int) else portion
                    for resource, portion in self._properties.read(key, parse_maximum, UNBOUNDED).items()
                }
                shares[label] = present({"capacity": written(guarantee.shares), "max": written(most)})
        if path == "root":
            self._properties.asked.update(_label_key(path, label, "capacity") for label in guarantees)  # always 100%
            return {}
        return {**shares.pop(""), "per_label": shares}

    def _common(self, path: str, above: _Inherited, own: _Inherited) -> Settings:
        """What parents and leaves both have."""
        shielded = self._flag(f"{path}.disable_preemption")
        shielded_inside = self._flag(f"{path}.intra-queue-preemption.disable_preemption")
        preemption = {"preemptable": None if shielded is None else not shielded}
        if shielded_inside is not None and self._flag(f"{_PREEMPTION}intra-queue-preemption.enabled"):
            preemption |= dict.fromkeys(("by_priority", "by_user_limit"), not shielded_inside)
        return {
            "state": "stopped" if own.stopped and not above.stopped else None,
            "submit": self._acl(path, "acl_submit_applications"),
            "admin": self._acl(path, "acl_administer_queue"),
            "labels": sorted(own.labels) if own.labels != above.labels else None,
            "max_running_jobs": self._count(f"{path}.max-parallel-apps", self._count("max-parallel-apps")),
            "max_task": amounts(own.max_task) if own.max_task != above.max_task else None,
            "default_lifetime": self._lifetime(f"{path}.default-application-lifetime"),
            "max_lifetime": self._lifetime(f"{path}.maximum-application-lifetime"),
            "default_label": self._properties.text(f"{path}.default-node-label-expression") or None,
            "preemption": present(preemption),
        }

    def _leaf(self, path: str, guarantees: Mapping[str, Guarantee], own: _Inherited, factor: float = 1) -> Settings:
        percent = self._queue_or_global(path, "minimum-user-limit-percent", 100)
        factor = self._queue_or_global(path, "user-limit-factor", factor)
        fractions = [found.fraction for label, found in guarantees.items() if not label or label in own.labels]
        max_jobs = self._max_jobs_of(path, fractions)
        each = int(max_jobs * Fraction(str(percent)) / 100 * Fraction(str(factor))) if max_jobs and factor > 0 else None
        # With no guarantee to multiply, YARN lets a user reach the queue's maximum.
        capped = factor >= 0 and any(fraction != 0 for fraction in fractions)
        limit = {"minimum_percent": percent, "factor": factor if capped else None, "weights": own.weights}
        return {
            "order": self._order(path),
            "max_jobs": max_jobs,
            "user_limit": present(limit),
            "user_caps": {EVERYONE: {"max_jobs": each}} if each is not None and each < (max_jobs or 0) else None,
            "default_priority": self._default_priority(path),
        }

    def _template(self, path: str, own: _Inherited) -> Settings | None:
        switch = next((switch for switch in _TEMPLATES if self._flag(f"{path}.{switch}")), None)
        if switch is None:
            return None
        self._tree.creating.append(path)
        prefixes = [f"{path}.{prefix}" for prefix in _TEMPLATES[switch]]
        prefix = next((at for at in prefixes if any(key.startswith(f"{at}.") for key in self._properties)), prefixes[0])
        by_weight = "v2" in switch
        default = yarn_shares.parse_shares("1w" if by_weight else "0")
        shares = {
            label: self._properties.read(_label_key(prefix, label, "capacity"), yarn_shares.parse_shares, default)
            for label in ["", *self._labels]
        }
        guarantees = {label: Guarantee(found, None) for label, found in shares.items()}
        below = self._inherit(prefix, own)
        leaf = self._leaf(prefix, guarantees, below, factor=-1 if by_weight else 1)
        return present(self._shares(prefix, guarantees, below) | self._common(prefix, own, below) | leaf)

    def _max_jobs_of(self, path: str, fractions: list[Fraction | None]) -> int | None:
        stated = self._count(key := f"{path}.maximum-applications", self._count("global-queue-max-application"))
        if stated is not None:
            return stated
        if None in fractions:
            cause = "YARN derives it from the cluster's size, which isn't known here, so only root's `max_jobs` holds"
            self._properties.note(key, cause)
            return None
        if not (derived := int((self._max_jobs or 0) * max(fraction or 0 for fraction in fractions))):
            self._properties.note(key, "comes to 0 for so small a guarantee, so, as in YARN, the queue takes no jobs")
        return derived

    def _order(self, path: str) -> str | None:
        order = self._properties.text(key := f"{path}.ordering-policy")
        if order not in ("", "fifo", "fair"):
            self._properties.note(key, f"{quoted(order)} has no counterpart, so the order is fifo")
        return "fair" if order == "fair" else None

    def _default_priority(self, path: str) -> int | None:
        priority = self._properties.read(f"{path}.default-application-priority", units.parse_integer, 0)
        if self._max_priority is not None:
            priority = min(priority, self._max_priority)
        self._highest_default = max(self._highest_default, priority)
        return priority or None

    def _cluster_limits(self, max_task: Settings) -> Settings:
        running = {EVERYONE: self._count("user.max-parallel-apps")}
        for user in self._users_named(r"(user)\.(.+)\.max-parallel-apps").get("user", ()):
            running[user] = self._count(f"user.{user}.max-parallel-apps")
        if self._max_priority is None:
            cause = f"is set in yarn-site.xml, so `root.max_priority` is taken to be {self._highest_default}"
            self._properties.note(_MAX_PRIORITY, cause, "Raise it to let jobs ask for more.")
        return {
            "max_jobs": self._max_jobs,
            "max_task": max_task,
            "max_priority": self._highest_default if self._max_priority is None else self._max_priority,
            "user_caps": {user: {"max_running_jobs": most} for user, most in running.items() if most is not None},
        }

    def _preemption(self) -> Settings:
        if (enabled := self._flag(_MONITOR)) is None:
            cause = "is set in yarn-site.xml and off by default, so preemption is off"
            self._properties.note(_MONITOR, cause, "Set `preemption.enabled` to make guarantees hold.")
        return {"enabled": bool(enabled)}

    def _note_differences(self, root: Settings) -> None:
        if "Dominant" not in self._properties.text("resource-calculator"):
            self._properties.note("resource-calculator", "YARN counted only memory; Heddle counts every resource")
        if root["admin"] == "everyone":
            cause = "is open, so every user may submit to any queue, and kill or read any job"
            self._properties.note("root.acl_administer_queue", cause, "Narrow `root.admin` to close it.")
        if self._labels:
            cause = "YARN keeps node labels elsewhere, so each is taken to be exclusive"
            self._properties.note(_LABELS, cause, "Start their agents with --attributes=label:NAME.")

    def _labels_named(self) -> list[str]:
        labels = set()
        for key in self._properties:
            if match := re.fullmatch(rf"root\b.*\.{_LABELS}\.([^.]+)\.(?:maximum-)?capacity", key):
                labels.add(match[1])
            elif key.endswith((f".{_LABELS}", ".default-node-label-expression")):
                labels.update(split_list(self._properties.peek(key)))
        return sorted(labels - {EVERYONE})

    def _users_named(self, pattern: str) -> dict[str, list[str]]:
        users: dict[str, list[str]] = {}
        for key in self._properties:
            if match := re.fullmatch(pattern, key):
                users.setdefault(match[1], []).append(match[2])
        return users

    def _allocation(self, prefix: str) -> dict[str, int]:
        separate = {"mem": f"{prefix}.maximum-allocation-mb", "cpus": f"{prefix}.maximum-allocation-vcores"}
        found = {
            resource: self._bounded(key, resource, most * UNIT)
            for resource, key in separate.items()
            if (most := self._count(key))
        }
        stated = self._properties.read(key := f"{prefix}.maximum-allocation", yarn_shares.parse_allocation, found)
        return {resource: self._bounded(key, resource, most) for resource, most in stated.items()}

    def _bounded(self, key: str, resource: str, thousandths: int) -> int:
        return self._draft.bounded(self._properties.line(key), key, resource, thousandths)

    def _acl(self, path: str, setting: str) -> Settings | str | None:
        acl = self._properties.raw(f"{path}.{setting}") or (EVERYONE if path == "root" else None)
        return access(acl) if acl else None

    def _lifetime(self, key: str) -> str | None:
        seconds = self._count(key)
        return None if seconds is None else f"{seconds}s" if seconds else fields.UNLIMITED

    def _queue_or_global(self, path: str, setting: str, default: float) -> float:
        return number(
            self._properties.read(f"{path}.{setting}", _signed, self._properties.read(setting, _signed, default))
        )

    def _count(self, key: str, default: int | None = None) -> int | None:
        """YARN writes -1 for a count that is not set."""
        count = self._properties.read(key, units.parse_integer, -1)
        return default if count < 0 else count

    def _flag(self, key: str) -> bool | None:
        return self._properties.read(key, fields.flag, None)
