"""The tree of queues: what each inherits, and its guarantee and maximum in each partition."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace

from heddle.core.model import capacity
from heddle.core.model.accounts import QueuePartition, SubtreeUsage
from heddle.core.values.job_spec import QueueSizing, User
from heddle.core.values.policy import (
    EVERYONE,
    Allotment,
    Cap,
    Order,
    Percent,
    Portions,
    QueueSpec,
    QueueState,
    UserLimit,
)
from heddle.core.values.reasons import Code
from heddle.core.values.resources import Amounts, Dimensions, DominantShare, Guarantee, Limit, UserCap
from heddle.core.values.waits import LimitCode

NOTHING = Portions(Percent(0))


@dataclass(frozen=True, slots=True)
class Settings:
    """What a queue takes from its parent unless it says otherwise. The defaults are root's."""

    template: QueueSpec | None = None
    order: Order = Order.FIFO
    max_wait: float = 86400.0
    user_limit: UserLimit | None = None
    default_lifetime: float | None = None
    max_lifetime: float | None = None
    max_kill_grace: float = 300.0
    max_task: Amounts | None = None
    default_priority: int = 0
    max_priority: int | None = None
    labels: frozenset[str] = frozenset({EVERYONE})
    default_label: str = ""
    preemptable: bool = True
    suspend: bool = False
    by_priority: bool = False
    by_user_limit: bool = False
    delay: float | None = None

    def overridden_by(self, spec: QueueSpec) -> Settings:
        own = {f.name: getattr(spec if hasattr(spec, f.name) else spec.preemption, f.name) for f in fields(self)}
        return replace(self, **{name: value for name, value in own.items() if value is not None})


@dataclass(slots=True, eq=False, repr=False)
class Queue:
    spec: QueueSpec
    parent: Queue | None
    path: str
    settings: Settings
    usage: SubtreeUsage
    dynamic: bool = False
    sizing: QueueSizing | None = None  # what the tags of a dynamic queue's first job asked for
    removed: bool = False  # from the config; it stays until its jobs have ended
    orphaned_at: float | None = None  # when it or an ancestor was removed: what ran by then is left to finish
    children: dict[str, Queue] = field(default_factory=dict)
    partitions: dict[str, QueuePartition] = field(default_factory=dict)  # by label
    capped: dict[tuple[Code, str], SubtreeUsage] = field(default_factory=dict)  # the users and groups with jobs here

    @property
    def is_leaf(self) -> bool:
        return not (self.children or self.spec.parent or self.parent is None)

    @property
    def closed(self) -> bool:
        return any(queue.spec.stopped or queue.removed for queue in self.lineage())

    @property
    def state(self) -> QueueState:
        if not self.closed:
            return QueueState.RUNNING
        return QueueState.DRAINING if self.usage.jobs else QueueState.STOPPED

    def lineage(self) -> list[Queue]:
        """Returns itself and its ancestors, up to root."""
        return [self, *self.parent.lineage()] if self.parent else [self]

    def subtree(self) -> Iterator[Queue]:
        yield self
        for child in self.children.values():
            yield from child.subtree()

    def may_use(self, label: str) -> bool:
        return not label or not self.settings.labels.isdisjoint((label, EVERYONE))

    def is_admin(self, user: User) -> bool:
        return user.admin or any(queue.spec.admin and queue.spec.admin.allows(user) for queue in self.lineage())

    def may_submit(self, user: User) -> bool:
        acls = [queue.spec.submit for queue in self.lineage() if queue.spec.submit]
        return not acls or any(acl.allows(user) for acl in acls) or self.is_admin(user)

    def allotment(self, label: str) -> Allotment:
        spec = self.spec
        allotment = spec.label_allotments.get(label, Allotment(max=spec.allotment.max)) if label else spec.allotment
        # What a removed queue was guaranteed now belongs to its siblings.
        return replace(allotment, capacity=NOTHING) if self.removed or not self.may_use(label) else allotment

    def spec_for_child(self, name: str, sizing: QueueSizing | None) -> QueueSpec:
        """Returns the spec of a dynamic leaf below it."""
        spec = replace(self.settings.template or QueueSpec(name), name=name)
        if sizing is None:
            return spec
        allotment = Allotment(
            Portions(None, sizing.capacity) if sizing.capacity else spec.allotment.capacity,
            Portions(None, sizing.max) if sizing.max else spec.allotment.max,
        )
        return replace(spec, allotment=allotment, max_running_jobs=sizing.max_running_jobs or spec.max_running_jobs)

    def usages_for(self, user: User, dimensions: Dimensions) -> Iterator[SubtreeUsage]:
        """Yields the accounts in which this level counts the user's jobs. A new one is not yet in `capped`."""
        yield self.usage
        users, groups = self.spec.user_caps, self.spec.group_caps
        group = next((name for name in groups if name in user.groups), EVERYONE)
        caps: tuple[tuple[LimitCode, str, Cap | None, type[Limit]], ...] = (
            (Code.USER_CAP, user.name, users.get(user.name) or users.get(EVERYONE), UserCap),
            (Code.GROUP_CAP, group, groups.get(group), Limit),
        )
        for code, who, cap, kind in caps:
            if cap:
                limit = kind(dimensions, cap.max) if cap.max else None
                yield self.capped.get((code, who)) or SubtreeUsage(self.path, code, who, cap, limit=limit)


class Tree:
    def __init__(self, spec: QueueSpec, dimensions: Dimensions) -> None:
        self.by_path: dict[str, Queue] = {}
        self.limits_changed = False
        self.stale = True  # capacity must be divided again
        self._dimensions, self._partitions = dimensions, 0
        self.root = self.add(None, spec)
        self.configure(self.root, spec)
        self.partition(self.root, "")

    def add(self, parent: Queue | None, spec: QueueSpec, dynamic: bool = False, removed: bool = False) -> Queue:
        path = f"{parent.path}.{spec.name}" if parent else spec.name
        queue = self.by_path[path] = Queue(spec, parent, path, Settings(), SubtreeUsage(path, Code.QUEUE_MAX))
        queue.dynamic, queue.removed = dynamic, removed
        if parent:
            parent.children[spec.name] = queue
        self._adopt(queue, spec)
        return queue

    def configure(self, queue: Queue, spec: QueueSpec) -> None:
        """Makes the subtree follow `spec`. A configured queue that it lacks is marked as removed."""
        self._adopt(queue, spec)
        wanted = {child.name: child for child in spec.children}
        for name, child_spec in wanted.items():
            child = queue.children.get(name) or self.add(queue, child_spec)
            child.dynamic = child.removed = False
            self.configure(child, child_spec)
        for name, child in queue.children.items():
            if name not in wanted:
                child.removed = not child.dynamic
                templated = child.dynamic and child.is_leaf
                own = queue.spec_for_child(name, child.sizing) if templated else replace(child.spec, children=())
                self.configure(child, own)

    def prune(self, queue: Queue) -> None:
        """Deletes the queue, and then its ancestors, for as long as they are empty and not configured."""
        while queue.parent and (queue.dynamic or queue.removed) and not (queue.usage.jobs or queue.children):
            if self.by_path.pop(queue.path, None):
                del queue.parent.children[queue.spec.name]
                self.stale = True
            queue = queue.parent

    def partition(self, queue: Queue, label: str) -> QueuePartition:
        """Returns the queue's part of the label's nodes, which is created when it is first asked for."""
        if label not in queue.partitions:
            parent = self.partition(queue.parent, label) if queue.parent else None
            self._partitions += 1
            nothing, self.stale = Guarantee(self._dimensions, {}), True
            queue.partitions[label] = QueuePartition(
                queue=queue, label=label, parent=parent, above=parent, ordinal=self._partitions, guarantee=nothing
            )
        return queue.partitions[label]

    def divide(self, label: str, total: Amounts, usable: Amounts, quota: Amounts, exact: bool, shared: bool) -> None:
        """Sets each maximum in one partition as a part of `total`, and each guarantee as a part of `usable`.

        `exact` says that the nodes can't hold more than `total`, and `shared` that unlabelled tasks may borrow them.
        """
        dimensions = self._dimensions
        of_cluster = DominantShare(dimensions.pack(total))

        def visit(queue: Queue, guarantee: Amounts, ceiling: Amounts, contested: bool) -> None:
            partition, portions = self.partition(queue, label), queue.allotment(label).max
            # 100% of all that there is limits nothing, and as a limit it would count held resources twice.
            own = {} if exact and portions == Portions(Percent(100)) else capacity.own_maximum(ceiling, portions)
            if queue is self.root:
                own = capacity.within({**quota, **own}, quota)
            if own != (partition.limit.amounts if partition.limit else {}):
                self.limits_changed |= bool(partition.maximum)  # nobody has yet relied on a new queue's
            partition.limit = Limit(dimensions, own) if own else None
            partition.maximum = capacity.within(ceiling, own)
            partition.guarantee = Guarantee(dimensions, amounts := capacity.within(guarantee, partition.maximum))
            partition.unguaranteed = dimensions.mask(name for name in amounts if not amounts[name])
            partition.of_guarantee, partition.of_cluster = DominantShare(partition.guarantee.vector), of_cluster
            partition.absolute_capacity, partition.contested = of_cluster.of(partition.guarantee.vector), contested
            children = queue.children.values()
            parts = capacity.guarantees(amounts, [child.allotment(label).capacity for child in children])
            for child, part in zip(children, parts, strict=True):
                visit(child, part, partition.maximum, contested or len(children) > 1)

        visit(self.root, usable, total, contested=shared)

    def _adopt(self, queue: Queue, spec: QueueSpec) -> None:
        queue.spec = spec
        queue.settings = (queue.parent.settings if queue.parent else Settings()).overridden_by(spec)
        queue.usage.cap = Cap({}, spec.max_jobs, spec.max_running_jobs)
        self.stale = True
