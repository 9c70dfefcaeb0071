"""How the nodes share one machine.

Cutting a laptop into four would leave no node that could hold an ordinary task. So each node is as large as the
machine, the role's quota is the machine, and a launch that would overfill it waits until there is room.
"""

import os
import random
import shutil
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from heddle.core.values.resources import UNIT, Amounts
from heddle.local.room import Room
from heddle.settings import EmbeddedNode

MIB = 1 << 20
PORTS_PER_NODE = 100


@dataclass(frozen=True, slots=True)
class Layout:
    totals: list[Room]  # of each node
    shared: list[set[str]]  # the resources that each node draws from the machine
    quota: dict[str, int]


def measure(folder: Path) -> dict[str, int]:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):  # in a container, its own limit is what counts
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return {"cpus": cpus * UNIT, "mem": memory // MIB * UNIT, "disk": shutil.disk_usage(folder).free // MIB * UNIT}


def lay_out(nodes: Sequence[EmbeddedNode], machine: Amounts) -> Layout:
    shared = [machine.keys() - node.resources.keys() for node in nodes]
    quota = {
        name: amount + sum(node.resources.get(name, 0) for node in nodes)
        for name, amount in machine.items()
        if any(name in names for names in shared)
    }
    # Below the ports that the system hands out, and unlikely to be those of another embedded cluster.
    port = random.randrange(15000, 30000, PORTS_PER_NODE)
    totals = []
    for node in nodes:
        amounts = {**machine, **node.resources}
        ports = range(port, min(port + amounts.pop("ports", PORTS_PER_NODE * UNIT) // UNIT, 65536))
        total: Room = Counter(ports)
        for name, amount in amounts.items():
            total[name] = amount
        totals.append(+total)
        port = ports.stop
    return Layout(totals, shared, quota)
