"""Alibaba's GPU cluster trace of 2023: one CSV of nodes, and one of pods.

A pod is a job of one task, which runs from when it was scheduled (or else created) until it was deleted. Its QoS class
is its user. Part of a GPU becomes a whole one, since Mesos has no other kind, and `gpu_spec` becomes a constraint on
the attribute `model`. Replayed by its timestamps nothing contends, so by default all pods arrive at once.
"""

from collections.abc import Iterator
from pathlib import Path

from heddle.core.values.job_spec import Constraint, GroupSpec, JobSpec, User
from heddle.core.values.resources import SMALLEST_TASK, UNIT
from heddle.sim.cluster import Node
from heddle.sim.traces.reading import NO_COMMAND, Trace
from heddle.sim.workload import Arrival, GroupRuns

NODE_COLUMNS = ("sn", "cpu_milli", "memory_mib", "gpu")
POD_COLUMNS = ("name", "cpu_milli", "memory_mib", "num_gpu", "creation_time", "deletion_time")
WHOLE_GPU = 1000


def read_nodes(path: Path) -> list[Node]:
    trace = Trace(path)
    for row in _rows(trace, NODE_COLUMNS):
        attributes = {"model": (row["model"],)} if row.get("model") else {}
        trace.add_node(Node(row["sn"], _resources(trace, row, gpus="gpu"), attributes=attributes))
    return trace.finished().nodes


def read_pods(path: Path, limit: int | None = None, *, at_once: bool = True) -> Trace:
    trace = Trace(path, limit)
    for row in _rows(trace, POD_COLUMNS):
        with trace.job_row():
            _read_pod(trace, row, at_once)
    return trace.finished()


def _rows(trace: Trace, columns: tuple[str, ...]) -> Iterator[dict[str, str]]:
    header: list[str] = []
    for cells in trace.rows():
        if not header:
            header = _header(trace, cells, columns)
            continue
        if len(cells) < len(header) or any(cells[len(header) :]):  # a stray comma would shift the columns
            raise trace.fault(f"has {len(cells)} fields, and the header has {len(header)}")
        row = dict(zip(header, cells, strict=False))
        if not row[columns[0]]:
            raise trace.fault(f"{columns[0]} is empty")
        yield row


def _header(trace: Trace, cells: list[str], columns: tuple[str, ...]) -> list[str]:
    header = ["_".join(cell.lower().split()) for cell in cells]
    if missing := [column for column in columns if column not in header]:
        raise trace.fault(
            f"the header has no column {', '.join(missing)}",
            "The first row must name the columns.",
        )
    if repeated := sorted({column for column in header if column and header.count(column) > 1}):
        raise trace.fault(f"the header repeats {', '.join(repeated)}")
    return header


def _resources(trace: Trace, row: dict[str, str], gpus: str) -> dict[str, int]:
    amounts = {
        "cpus": trace.whole(row["cpu_milli"], "cpu_milli"),
        "mem": trace.whole(row["memory_mib"], "memory_mib") * UNIT,
        "gpus": trace.whole(row[gpus], gpus) * UNIT,
    }
    return {name: amount for name, amount in amounts.items() if amount}


def _read_pod(trace: Trace, row: dict[str, str], at_once: bool) -> None:
    asked = _resources(trace, row, gpus="num_gpu")
    resources = {name: max(asked.get(name, 0), SMALLEST_TASK.get(name, 0)) for name in sorted({*asked, *SMALLEST_TASK})}
    created = trace.number(row["creation_time"], "creation_time")
    started = trace.number(row["scheduled_time"], "scheduled_time") if row.get("scheduled_time") else created
    run_time = trace.number(row["deletion_time"], "deletion_time", least=started) - started
    if resources != asked:
        trace.remarks["ask for less than the smallest task, and get that"] += 1
    if "gpus" in asked and row.get("gpu_milli") and trace.number(row["gpu_milli"], "gpu_milli") < WHOLE_GPU:
        trace.remarks["ask for part of a GPU, and get a whole one"] += 1

    trace.make_room(1)
    constraints = (Constraint("model", tuple(row["gpu_spec"].split("|"))),) if row.get("gpu_spec") else ()
    spec = JobSpec(row["name"], (GroupSpec("pod", resources, NO_COMMAND, constraints=constraints),))
    user = User(row.get("qos", "").lower() or "unknown")
    trace.arrivals.append(Arrival(0 if at_once else created, spec, user, (GroupRuns((run_time,)),)))
