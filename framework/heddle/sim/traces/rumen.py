"""Hadoop's Rumen traces, and the topology files that come with them.

A job is its maps, each preferring the hosts and racks of its input, and then its reduces. A task takes as long as its
successful attempt did or, without one, its longest.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, Field, ValidationError
from pydantic.alias_generators import to_camel

from heddle.core.values.job_spec import GroupSpec, Item, JobSpec, Preference, User
from heddle.core.values.resources import Amounts
from heddle.sim.cluster import Node
from heddle.sim.traces.reading import NO_COMMAND, SLOT, Trace
from heddle.sim.workload import Arrival, GroupRuns

BLANK = re.compile(r"\s*")
LATEST = 10**13  # milliseconds. A later time, like a negative one, is taken as unknown


class _Record(BaseModel, alias_generator=to_camel):
    """Rumen has dozens more fields, which are ignored."""


class _Location(_Record):
    layers: list[str] = Field(min_length=1)  # [rack, host]


class _Attempt(_Record):
    result: str | None = None
    start_time: int = -1
    finish_time: int = -1


class _Task(_Record):
    attempts: list[_Attempt] = []
    preferred_locations: list[_Location] | None = None


class _Job(_Record):
    id: str = Field(alias="jobID")
    submit_time: int
    user: str | None = None
    map_tasks: list[_Task] = []
    reduce_tasks: list[_Task] = []


class _Place(_Record):
    name: str
    children: list["_Place"] | None = None


R = TypeVar("R", bound=_Record)


def read_rumen(path: Path, limit: int | None = None) -> Trace:
    trace = Trace(path, limit)
    for job in _records(trace, _Job):
        _read_job(trace, job)
        if trace.full:
            break
    return trace.finished()


def read_topology(path: Path, resources: Amounts) -> list[Node]:
    trace = Trace(path)
    for root in _records(trace, _Place):
        for rack in root.children or ():
            for host in rack.children or ():
                trace.add_node(Node(_unescaped(host.name), resources, _unescaped(rack.name)))
    return trace.finished().nodes


def _records(trace: Trace, kind: type[R]) -> Iterator[R]:
    """The file is JSON objects one after another: neither an array, nor one a line."""
    text, decoder = trace.text(), json.JSONDecoder()
    line, counted, end = 1, 0, 0
    while (blank := BLANK.match(text, end)) and (start := blank.end()) < len(text):
        trace.line = line = line + text.count("\n", counted, start)
        counted = start
        try:
            data, end = decoder.raw_decode(text, start)
            record = kind.model_validate(data)
        except json.JSONDecodeError as error:
            trace.line = error.lineno
            raise trace.fault(f"is not JSON: {error.msg}") from None
        except ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            cause = f"{where}: {first['msg']}" if where else "expected a JSON object"
            raise trace.fault(f"is not what Rumen writes: {cause}") from None
        except (RecursionError, ValueError):
            raise trace.fault("is nested too deeply, or holds a number that is too long") from None
        yield record


def _read_job(trace: Trace, job: _Job) -> None:
    groups: list[GroupSpec] = []
    runs = []
    for name, tasks in (("map", job.map_tasks), ("reduce", job.reduce_tasks)):
        if timed := [(task, seconds) for task in tasks if (seconds := _seconds(task)) is not None]:
            items = tuple(Item(prefer=_preference(task)) for task, _ in timed)
            after = tuple(group.name for group in groups)
            groups.append(GroupSpec(name, SLOT, NO_COMMAND, count=len(items), items=items, after=after))
            runs.append(GroupRuns(tuple(seconds for _, seconds in timed)))
    if not groups or not 0 <= job.submit_time < LATEST:
        trace.remarks["are left out, for want of a submit time or of any task that ran"] += 1
        return
    count = sum(group.count for group in groups)
    if count < len(job.map_tasks) + len(job.reduce_tasks):
        trace.remarks["lack those of their tasks that never ran"] += 1
    trace.make_room(count)
    spec = JobSpec(job.id, tuple(groups))
    trace.arrivals.append(Arrival(job.submit_time / 1000, spec, User(job.user or "unknown"), tuple(runs)))


def _seconds(task: _Task) -> float | None:
    ran = [
        (attempt.result == "SUCCESS", attempt.finish_time - attempt.start_time)
        for attempt in task.attempts
        if 0 <= attempt.start_time <= attempt.finish_time < LATEST
    ]
    return max(ran)[1] / 1000 if ran else None


def _preference(task: _Task) -> Preference | None:
    places = [[_unescaped(layer) for layer in location.layers] for location in task.preferred_locations or ()]
    hosts = dict.fromkeys(layers[-1] for layers in places)
    racks = dict.fromkeys(layers[-2] for layers in places if len(layers) > 1)
    return Preference(tuple(hosts), tuple(racks)) if hosts else None


def _unescaped(name: str) -> str:
    """Hadoop's job history puts a backslash before each dot."""
    return name.replace("\\.", ".")
