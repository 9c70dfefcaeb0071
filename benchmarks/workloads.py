"""Synthetic nodes, queues and jobs."""

import random
from collections.abc import Sequence

from heddle.core.values.job_spec import GroupSpec, Item, JobSpec, Preference, Step
from heddle.core.values.policy import Order, Policy, QueueSpec
from heddle.core.values.resources import UNIT, Amounts
from heddle.sim.cluster import Node

NODES_PER_RACK = 40
TRUE = (Step("main", "true"),)


def size(cpus: float, gibibytes: float) -> Amounts:
    return {"cpus": round(cpus * UNIT), "mem": round(gibibytes * 1024 * UNIT)}


SHAPES = (size(0.5, 1), size(1, 2), size(1, 4), size(1, 8), size(2, 4), size(2, 8), size(3, 6), size(4, 16))


def like_nodes(count: int, resources: Amounts) -> list[Node]:
    return [Node(f"n{n}", resources, f"r{n // NODES_PER_RACK}") for n in range(count)]


def like_tasks(name: str, queue: str | None, count: int, resources: Amounts) -> JobSpec:
    return JobSpec(name, (GroupSpec("task", resources, TRUE, count=count),), queue)


def mixed_job(name: str, queue: str, count: int, hosts: Sequence[str], dice: random.Random, per_task: bool) -> JobSpec:
    """One of the shapes at random. Given hosts, it prefers three of them, or each task three of its own."""

    def liked() -> Preference:
        return Preference(tuple(dice.sample(hosts, 3)))

    items = tuple(Item(prefer=liked()) for _ in range(count)) if hosts and per_task else ()
    prefer = liked() if hosts and not per_task else None
    group = GroupSpec("task", dice.choice(SHAPES), TRUE, count=count, items=items, prefer=prefer)
    return JobSpec(name, (group,), queue)


def two_queues() -> Policy:
    return Policy(QueueSpec("root", (QueueSpec("a"), QueueSpec("b"))))


def queue_tree(leaves: int) -> tuple[Policy, list[str]]:
    """Equal leaves, alternately fifo and fair, in a tree where no queue has more than ten children."""
    level = [QueueSpec(f"q{n}", order=Order.FAIR if n % 2 else Order.FIFO) for n in range(leaves)]
    while len(level) > 10:
        level = [QueueSpec(f"p{n // 10}", tuple(level[n : n + 10])) for n in range(0, len(level), 10)]
    root = QueueSpec("root", tuple(level))
    return Policy(root), _leaf_paths(root)


def _leaf_paths(queue: QueueSpec) -> list[str]:
    return [f"{queue.name}.{path}" for child in queue.children for path in _leaf_paths(child)] or [queue.name]
