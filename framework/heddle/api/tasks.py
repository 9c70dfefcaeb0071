"""Routes that show a job's tasks, their attempts, and what happened when."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Annotated

from fastapi import APIRouter, Query

from heddle.api import answers
from heddle.api.context import Back, Backend, Caller, Cursor, Limit, checking_cursor, position_of
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.records import AttemptRecord, AttemptState, Outcome
from heddle.mesos.sandbox import step_names
from heddle.store.tasks import GroupTasks, Tried
from heddle.store.values import JobEvent, JobSummary

router = APIRouter(prefix="/jobs/{job_id}", tags=["tasks"])

LIVE_STATES: dict[AttemptState, answers.TaskState] = {
    AttemptState.STAGING: "running",
    AttemptState.FETCHING: "running",
    AttemptState.RUNNING: "running",
    AttemptState.SUSPENDED: "suspended",
    AttemptState.UNREACHABLE: "unreachable",
}
# Of a task that won't run again, by its last attempt. Any other was cancelled.
FINAL_STATES: dict[Outcome | None, answers.TaskState] = {
    Outcome.FAILED: "failed",
    Outcome.LOST: "failed",
    Outcome.KILLED: "killed",
}
# What the last attempt of a task in each state may have ended in. None: it has not ended.
LAST_OUTCOMES: dict[str, tuple[Outcome | None, ...]] = {
    **dict.fromkeys(LIVE_STATES.values(), (None,)),
    "waiting": (Outcome.FAILED, Outcome.LOST, Outcome.KILLED, Outcome.PREEMPTED),
    "succeeded": (Outcome.FINISHED,),
    "failed": (Outcome.FAILED, Outcome.LOST),
    "killed": (Outcome.KILLED,),
    "cancelled": (Outcome.PREEMPTED,),
}
RENAMED = ("group", "node", "message", "stderr_tail", "steps")


class Presenter:
    """Shows one job's attempts to one caller."""

    def __init__(self, backend: Backend, user: User, job_id: str) -> None:
        self.job = backend.summary(job_id)
        self.outline = backend.outline(job_id)
        self._backend = backend
        self._manager = backend.may_manage(user, self.job)

    def __call__(self, attempt: AttemptRecord) -> answers.Attempt:
        group = self.outline.groups[attempt.group]
        return answers.Attempt(
            **{name: getattr(attempt, name) for name in answers.Attempt.model_fields if name not in RENAMED},
            group=group.name,
            node=attempt.hostname,
            message=attempt.message if self._manager else None,
            stderr_tail=attempt.stderr_tail if self._manager else None,
            steps=step_names(group),
        )

    def task(self, position: int, index: int, attempts: Sequence[AttemptRecord]) -> answers.Task:
        group = self.outline.groups[position]
        return answers.Task(
            group=group.name,
            index=index,
            state=_state_of(self.job, attempts),
            env=dict(self._whole_spec.groups[position].own_variables(index)) if self._manager else None,
            time_left=_time_left(group.time_limit, attempts, self._backend.service.now()),
            attempts=[self(attempt) for attempt in attempts],
        )

    @cached_property
    def _whole_spec(self) -> JobSpec:
        return self._backend.whole_spec(self.job.id)

    def event(self, event: JobEvent) -> answers.Event:
        attempt = self(event.attempt) if event.attempt else None
        return answers.Event(time=event.time, kind=event.kind, by=event.by, detail=event.detail, attempt=attempt)


@router.get("/tasks")
def list_tasks(
    backend: Back,
    user: Caller,
    job_id: str,
    group: str | None = None,
    state: Annotated[list[answers.TaskState] | None, Query()] = None,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> answers.Page[answers.Task]:
    """Every task, started or not, in the order of the job file."""
    present = Presenter(backend, user, job_id)
    with checking_cursor():
        position, index = map(int, (cursor or "0.0").split("."))
    tasks = (
        (place, *task)
        for place, indexes in _ranges_from(present.outline, group, position, index)
        for task in _in_states(backend.store.jobs.tasks(job_id, place), indexes, present.job, state)
    )
    found = list(islice(tasks, limit + 1))
    items = [present.task(*task) for task in found[:limit]]
    return answers.Page(items=items, next="{}.{}".format(*found[limit]) if len(found) > limit else None)


@router.get("/attempts")
def list_attempts(
    backend: Back,
    user: Caller,
    job_id: str,
    group: str | None = None,
    index: Annotated[int | None, Query(ge=0)] = None,
    cursor: Cursor = None,
    limit: Limit = 200,
) -> answers.Page[answers.Attempt]:
    """Each launch of a task, by group, index and number."""
    present = Presenter(backend, user, job_id)
    position = position_of(present.outline, group) if group else None
    with checking_cursor():
        page = backend.store.jobs.attempts(job_id, position, index, cursor, limit)
    return answers.Page(items=[present(attempt) for attempt in page.items], next=page.next)


@router.get("/events")
def list_events(
    backend: Back, user: Caller, job_id: str, limit: Annotated[int, Query(ge=1, le=10_000)] = 1000
) -> answers.Items[answers.Event]:
    """The latest `limit` things that happened to the job, oldest first."""
    present = Presenter(backend, user, job_id)
    return answers.Items(items=[present.event(event) for event in backend.store.jobs.events(job_id, limit)])


@router.get("/history")
def list_history(
    backend: Back, user: Caller, job_id: str, cursor: Cursor = None, limit: Limit = 200
) -> answers.Page[answers.Event]:
    """Every event: the job's own, then each attempt's. A page covers `limit` attempts."""
    present = Presenter(backend, user, job_id)
    with checking_cursor():
        page = backend.store.jobs.history(job_id, cursor, limit)
    return answers.Page(items=[present.event(event) for event in page.items], next=page.next)


def _ranges_from(outline: JobSpec, only: str | None, first_group: int, first_index: int) -> Iterator[tuple[int, range]]:
    for position in [position_of(outline, only)] if only else range(len(outline.groups)):
        if position >= first_group:
            yield position, range(max(0, first_index) if position == first_group else 0, outline.groups[position].count)


def _in_states(
    tasks: GroupTasks, indexes: range, job: JobSummary, states: Sequence[answers.TaskState] | None
) -> Iterator[Tried]:
    """Yields the tasks in one of `states`, or all. The store finds candidates, and `_state_of` decides."""
    if not states:
        return tasks.read(indexes)
    possible = set(states) - ({"cancelled"} if _may_launch(job) else {"waiting"})
    outcomes = {outcome for state in possible for outcome in LAST_OUTCOMES[state]}
    candidates = tasks.find(indexes, outcomes, unlaunched=_state_of(job, ()) in states)
    return (task for task in candidates if _state_of(job, task[1]) in states)


def _may_launch(job: JobSummary) -> bool:
    return job.ended is None and job.ending is None


def _time_left(limit: float | None, attempts: Sequence[AttemptRecord], now: float) -> float | None:
    if limit is None or not attempts or (last := attempts[-1]).started is None or last.ended is not None:
        return None
    return max(0.0, limit - (now - last.started - last.suspended_until(now)))


def _state_of(job: JobSummary, attempts: Sequence[AttemptRecord]) -> answers.TaskState:
    last = attempts[-1] if attempts else None
    if last and last.state in LIVE_STATES:
        return LIVE_STATES[last.state]
    if last and last.outcome is Outcome.FINISHED:
        return "succeeded"
    if _may_launch(job):
        return "waiting"
    return FINAL_STATES.get(last.outcome if last else None, "cancelled")
