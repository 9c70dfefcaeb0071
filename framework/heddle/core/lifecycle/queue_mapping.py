"""Which queue a job goes to. Rules only name a path; `admission` creates whatever queues are missing from it."""

import re
from dataclasses import dataclass

from heddle.core.model.queues import Queue, Tree
from heddle.core.values import refusals
from heddle.core.values.job_spec import JobSpec, QueueSizing, User
from heddle.core.values.policy import PlacementRule, RuleFilter, RuleKind
from heddle.core.values.reasons import Refused

ROOT = "root"
RECOVERY = "root.@recovery"
QUEUE_NAME = re.compile(r"\w[\w@:#/+-]{0,63}")
DEEPEST = 32


@dataclass(frozen=True, slots=True)
class Destination:
    path: str
    sizing: QueueSizing | None = None  # for the leaf, if it has to be created


def place(tree: Tree, rules: tuple[PlacementRule, ...], spec: JobSpec, user: User) -> Destination:
    """Returns the queue of the first rule that yields one which the user may use."""
    failures: list[Refused] = []
    asked = False  # for the queue that the job names. After that it is never swapped silently for another
    for rule in rules:
        named = rule.kind is RuleKind.PROVIDED and spec.queue is not None and _applies(rule.filter, user)
        if asked and not named:
            continue
        asked = named
        try:
            if path := _follow(tree, rule, spec, user):
                check_leaf(tree, path, user)
                return Destination(path, spec.queue_sizing if rule.sized_by_tags else None)
            if named:
                raise unknown_queue(tree, spec.queue or "")
        except Refused as refused:
            failures.insert(0 if named else len(failures), refused)
    if spec.queue:
        raise failures[0] if failures else Refused(refusals.MayNotNameQueue(user.name, spec.queue))
    leaves = _leaves(tree)
    fallback = tree.by_path.get("root.default") or (leaves[0] if len(leaves) == 1 else None)
    if fallback is None or not fallback.is_leaf or fallback.dynamic:
        names = tuple(leaf.path for leaf in leaves if leaf.may_submit(user))
        raise failures[0] if failures else Refused(refusals.NoQueue(user.name, names))
    check_leaf(tree, fallback.path, user)
    return Destination(fallback.path)


def resolve(tree: Tree, name: str) -> Queue | None:
    """Returns the named queue. `root.` is optional, and so is the path of a leaf whose name no other leaf has."""
    if queue := tree.by_path.get(_full(name)):
        return queue
    leaves = [leaf for leaf in _leaves(tree) if leaf.path.endswith(f".{name}")]
    if len(leaves) > 1:
        raise Refused(refusals.AmbiguousQueue(name, tuple(leaf.path for leaf in leaves)))
    return leaves[0] if leaves else None


def unknown_queue(tree: Tree, name: str) -> Refused:
    return Refused(refusals.UnknownQueue(name, tuple(leaf.path for leaf in _leaves(tree))))


def check_leaf(tree: Tree, path: str, user: User) -> None:
    """Refuses a path, which may not exist yet, that can't take the user's jobs."""
    queue = nearest(tree, path)
    if queue.path == path and not queue.is_leaf:
        names = tuple(each.path for each in queue.subtree() if each.is_leaf)
        raise Refused(refusals.NotALeaf(path, names))
    if queue.path != path:
        parts = path.removeprefix(f"{queue.path}.").split(".")
        if queue.is_leaf:
            raise Refused(refusals.BadQueueName(path, under_leaf=queue.path))
        if path.count(".") > DEEPEST or not all(map(QUEUE_NAME.fullmatch, parts)):
            raise Refused(refusals.BadQueueName(path, under_leaf=None))
    if not queue.may_submit(user):
        raise Refused(refusals.MayNotSubmit(user.name, path))
    if queue.closed:
        raise Refused(refusals.QueueClosed(queue.path, queue.state))


def nearest(tree: Tree, path: str) -> Queue:
    """Returns the queue itself or, if there is none, its nearest ancestor."""
    while path and path not in tree.by_path:
        path = path.rpartition(".")[0]
    return tree.by_path.get(path, tree.root)


def _follow(tree: Tree, rule: PlacementRule, spec: JobSpec, user: User) -> str | None:
    if not _applies(rule.filter, user):
        return None
    for name in _names(rule, spec, user):
        if rule.parent and not name.startswith(f"{ROOT}."):
            parent = _follow(tree, rule.parent, spec, user)
            if parent is None:
                return None
            path = f"{parent}.{name}"
        else:
            # A user called `root` means root.root. One called `etl` means root.etl, if the rule can create that.
            typed = rule.kind in (RuleKind.PROVIDED, RuleKind.FIXED)
            name = f"{ROOT}.{name}" if name == ROOT and not typed else name
            queue = resolve(tree, name) if typed or not rule.create else None
            path = queue.path if queue else _full(name)
        if rule.create or path in tree.by_path:
            return path
    return None


def _names(rule: PlacementRule, spec: JobSpec, user: User) -> list[str]:
    tag = spec.tags.get(rule.value, "")
    names = {
        RuleKind.PROVIDED: [spec.queue or ""],
        RuleKind.FIXED: [rule.value],
        RuleKind.TAG: [tag if _is_full(tag) else _one_part(tag)],
        RuleKind.USER: [_one_part(user.name)],
        RuleKind.GROUP: list(map(_one_part, user.groups[:1])),
        RuleKind.SECONDARY_GROUP: list(map(_one_part, user.groups[1:])),
    }[rule.kind]
    return list(filter(None, names))


def _applies(rule_filter: RuleFilter | None, user: User) -> bool:
    if rule_filter is None:
        return True
    users, groups = rule_filter.user_pattern, rule_filter.group_pattern
    matches = (
        not (rule_filter.users or rule_filter.groups or users or groups)
        or user.name in rule_filter.users
        or not rule_filter.groups.isdisjoint(user.groups)
        or bool(users and re.search(users, user.name))
        or bool(groups and any(re.search(groups, group) for group in user.groups))
    )
    return matches != rule_filter.deny


def _leaves(tree: Tree) -> list[Queue]:
    return [queue for queue in tree.by_path.values() if queue.is_leaf and queue.path != RECOVERY]


def _one_part(name: str) -> str:
    return name.replace(".", "_dot_")


def _is_full(name: str) -> bool:
    return name == ROOT or name.startswith(f"{ROOT}.")


def _full(name: str) -> str:
    return name if _is_full(name) else f"{ROOT}.{name}"
