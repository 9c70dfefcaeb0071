"""The Standard Workload Format of the Parallel Workloads Archive.

A job is a gang with a one-CPU task for each processor that it requested (or was given, if the log lacks requests).
The time that it requested is its `time_limit`. Memory is not modelled: each task has the least that Heddle allows.
"""

import io
from pathlib import Path

from heddle.core.values.job_spec import GangSpec, GroupSpec, JobSpec, User
from heddle.core.values.resources import SMALLEST_TASK, UNIT
from heddle.sim.traces.reading import NO_COMMAND, Trace
from heddle.sim.workload import Arrival, GroupRuns

FIELDS = 18
UNKNOWN = -1
PROCESSOR = {**SMALLEST_TASK, "cpus": UNIT}
GANG = GangSpec()


def read_swf(path: Path, limit: int | None = None) -> Trace:
    trace = Trace(path, limit)
    # The comments of old logs are in all sorts of encodings. The data is digits.
    for number, line in enumerate(io.StringIO(trace.text(errors="replace"), newline=None), 1):
        trace.line = number
        if trace.full:
            break
        if not (fields := line.partition(";")[0].split()):
            continue
        if len(fields) < FIELDS:
            raise trace.fault(
                f"has {len(fields)} of the {FIELDS} fields of an SWF job",
                "Separate fields with spaces, and start a comment with `;`.",
            )
        with trace.job_row():
            _read_job(trace, fields)
    return trace.finished()


def _read_job(trace: Trace, fields: list[str]) -> None:
    number = trace.whole(fields[0], "field 1 (job)", UNKNOWN)
    submitted = trace.number(fields[1], "field 2 (submit time)", UNKNOWN)
    run_time = trace.number(fields[3], "field 4 (run time)", UNKNOWN)
    given = trace.whole(fields[4], "field 5 (processors given)", UNKNOWN)
    requested = trace.whole(fields[7], "field 8 (processors requested)", UNKNOWN)
    time_limit = trace.number(fields[8], "field 9 (time requested)", UNKNOWN)
    user = trace.whole(fields[11], "field 12 (user)", UNKNOWN)
    group = trace.whole(fields[12], "field 13 (group)", UNKNOWN)

    width = requested if requested > 0 else given
    if submitted < 0 or run_time < 0 or width <= 0:
        trace.remarks["are left out, for want of a submit time, a run time or processors"] += 1
        return
    if 0 < time_limit < run_time:
        trace.remarks["outran the time that they requested, so here they fail at their time limit"] += 1
    trace.make_room(width)
    ranks = GroupSpec("rank", PROCESSOR, NO_COMMAND, count=width, time_limit=time_limit if time_limit > 0 else None)
    owner = User("unknown" if user == UNKNOWN else f"u{user}", () if group == UNKNOWN else (f"g{group}",))
    spec = JobSpec(f"job{number}", (ranks,), gang=GANG)
    trace.arrivals.append(Arrival(submitted, spec, owner, (GroupRuns((run_time,)),)))
