"""SWIM's samples of Facebook's MapReduce jobs. They give only bytes, so the tasks are modelled.

A job has a map for each block of its input, which prefers the hosts of that block's replicas. Then, if it shuffles
anything, it has a reduce for each GiB of shuffle. A task takes a fixed overhead and then reads its bytes (a reduce:
its part of the shuffle and of the output) at a fixed rate, wherever it runs. Its time then varies at
random, or else all the tasks on a cluster would end at the same instant, wave after wave.
"""

import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from heddle.core.values.job_spec import GroupSpec, Item, JobSpec, Preference, User
from heddle.sim.cluster import Node
from heddle.sim.traces.reading import NO_COMMAND, SLOT, Trace
from heddle.sim.workload import Arrival, GroupRuns

FIELDS = 6
MOST_BYTES = 2**60
BYTES_PER_REDUCE = 2**30
OWNER = User("u1")


@dataclass(frozen=True, slots=True)
class SwimModel:
    block: int = 128 * 2**20  # bytes
    replicas: int = 3
    overhead: float = 4.0  # seconds
    rate: int = 8 * 2**20  # bytes a second
    variation: float = 0.2  # either way
    reduces: bool = True
    seed: int = 0

    def runs(self, sizes: Iterable[float], dice: random.Random) -> GroupRuns:
        usual = (self.overhead + size / self.rate for size in sizes)
        return GroupRuns(tuple(round(each * dice.uniform(1 - self.variation, 1 + self.variation), 3) for each in usual))


class BlockPlacer:
    """HDFS's default: a replica on any node, two on different nodes of another rack, and any more anywhere."""

    def __init__(self, nodes: Sequence[Node], replicas: int, seed: int) -> None:
        self._nodes = nodes
        self._replicas = min(replicas, len(nodes))
        self._random = random.Random(seed)
        self._racks: dict[str | None, list[Node]] = {}
        for node in nodes:
            self._racks.setdefault(node.rack, []).append(node)

    def place(self) -> tuple[str, ...]:
        choice = self._random.choice
        first = second = choice(self._nodes)
        while second.rack == first.rack and len(self._racks) > 1:
            second = choice(self._nodes)
        hosts = dict.fromkeys([first.name, second.name][: self._replicas])
        rack = self._racks[second.rack]
        while len(hosts) < self._replicas:
            hosts[choice(rack if len(hosts) < 3 and len(rack) > 1 and second is not first else self._nodes).name] = None
        return tuple(hosts)


def read_swim(path: Path, nodes: Sequence[Node], model: SwimModel, limit: int | None = None) -> Trace:
    trace = Trace(path, limit)
    placer, dice = BlockPlacer(nodes, model.replicas, model.seed), random.Random(model.seed)
    for fields in trace.rows():
        if len(fields) < FIELDS:
            raise trace.fault(
                f"has {len(fields)} fields, not the {FIELDS} of a SWIM job",
                "They are job, submit time, gap, and input, shuffle and output bytes, with tabs between and no header.",
            )
        if not fields[0]:
            raise trace.fault("field 1 (job) is empty")
        with trace.job_row():
            _read_job(trace, fields, model, placer, dice)
    return trace.finished()


def _read_job(trace: Trace, fields: list[str], model: SwimModel, placer: BlockPlacer, dice: random.Random) -> None:
    submitted = trace.number(fields[1], "field 2 (submit time)")
    read = trace.whole(fields[3], "field 4 (input bytes)", most=MOST_BYTES)
    shuffled = trace.whole(fields[4], "field 5 (shuffle bytes)", most=MOST_BYTES)
    written = trace.whole(fields[5], "field 6 (output bytes)", most=MOST_BYTES)
    maps = math.ceil(read / model.block)
    reduces = math.ceil(shuffled / BYTES_PER_REDUCE) if model.reduces else 0
    trace.make_room(max(1, maps) + reduces)

    # A job with no input has one map, which prefers no host.
    items = tuple(Item(prefer=Preference(placer.place())) for _ in range(maps))
    full_blocks = max(0, maps - 1)
    groups = [GroupSpec("map", SLOT, NO_COMMAND, count=max(1, maps), items=items)]
    runs = [model.runs([model.block] * full_blocks + [read - full_blocks * model.block], dice)]
    if reduces:
        groups.append(GroupSpec("reduce", SLOT, NO_COMMAND, count=reduces, after=("map",)))
        runs.append(model.runs([(shuffled + written) / reduces] * reduces, dice))
    trace.arrivals.append(Arrival(submitted, JobSpec(fields[0], tuple(groups)), OWNER, tuple(runs)))
