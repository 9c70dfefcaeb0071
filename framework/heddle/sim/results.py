"""What a simulation found. The fields of the rows and of the summary are the keys of `heddle simulate --json`."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields

from heddle.core.values.records import Level, Outcome
from heddle.sim.series import Steps, Waits

REJECTED = "rejected"
NOT_SUBMITTED = "not_submitted"


@dataclass(frozen=True, slots=True)
class JobRow:
    name: str
    queue: str | None  # of a job that was never accepted: as it asked
    state: str
    reason: str | None
    reason_code: str | None
    id: str
    user: str
    tasks: int
    submitted: float
    start: float | None = None
    end: float | None = None


@dataclass(slots=True)
class AttemptRow:
    job: str
    group: str
    index: int
    user: str
    queue: str
    node: str
    locality: Level | None
    start: float
    end: float | None
    outcome: Outcome | None
    job_id: str
    attempt: int
    waited: float
    suspended: float
    made_way_for: str | None  # a job's name


@dataclass(frozen=True, slots=True)
class QueueSummary:
    """With all the queues below it. Guarantee and use are means over the run."""

    queue: str
    leaf: bool
    guaranteed: Mapping[str, float]
    used: Mapping[str, float]
    peak: Mapping[str, float]
    dominant_resource: str | None  # the one of which it used the largest part of the cluster
    waits: Waits
    preempted: int


@dataclass(frozen=True, slots=True)
class RefusedEvent:
    at: float
    event: str
    job: str | None
    reason: str
    reason_code: str


@dataclass(frozen=True, slots=True)
class Summary:
    duration: float
    nodes: int
    jobs: Mapping[str, int]  # by state
    attempts: Mapping[str, int]  # by outcome, or `running`
    waits: Waits  # of attempts, from being ready to being launched
    job_waits: Waits  # from submission to the first launch
    bounded_slowdown: float | None
    locality: Mapping[str, float | None]  # the part of the attempts with a preference that ran at each level
    utilisation: Mapping[str, float]
    queues: Sequence[QueueSummary]
    refused_events: Sequence[RefusedEvent]
    notes: Sequence[str]


@dataclass(frozen=True, slots=True)
class Curves:
    """For charts. By queue, if at all, and then by resource."""

    capacity: Mapping[str, Steps]
    guaranteed: Mapping[str, Mapping[str, Steps]]
    used: Mapping[str, Mapping[str, Steps]]
    jobs_not_started: Steps


@dataclass(frozen=True, slots=True)
class Results:
    summary: Summary
    jobs: Sequence[JobRow]
    attempts: Sequence[AttemptRow]
    curves: Curves

    def as_data(self) -> dict[str, object]:
        return {"summary": asdict(self.summary), "jobs": _rows(self.jobs), "attempts": _rows(self.attempts)}


def _rows(rows: Sequence[JobRow] | Sequence[AttemptRow]) -> list[dict[str, object]]:
    """`asdict` would copy each value deeply, which takes longer than the simulation."""
    names = [each.name for each in fields(rows[0])] if rows else []
    return [{name: getattr(row, name) for name in names} for row in rows]
