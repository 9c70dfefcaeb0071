"""Routes that submit, list and show jobs."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import chain
from operator import attrgetter
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from heddle.api.context import Back, Backend, Caller, Cursor, Limit, checking_cursor
from heddle.api.errors import ApiError
from heddle.api.files import with_files
from heddle.api.sizing import suggested_size
from heddle.core.values import endings
from heddle.core.values.flat_reasons import unflatten
from heddle.core.values.job_spec import GroupSpec, User
from heddle.core.values.reasons import Reason
from heddle.core.values.records import JobState
from heddle.core.values.views import GroupProgress, JobView
from heddle.spec.cron import local_time
from heddle.spec.document import Document
from heddle.spec.job import job_from
from heddle.spec.mistakes import job_mistakes, variable_mistakes
from heddle.spec.problems import Flaw, InvalidFile, Problem
from heddle.spec.reasons import warnings_of
from heddle.spec.schedule import trigger_from
from heddle.spec.webhooks import notify_flaws
from heddle.store.job_filter import Matching
from heddle.store.paging import TwoWayPage
from heddle.store.values import JobSummary
from heddle.wire import answers

router = APIRouter(prefix="/jobs", tags=["jobs"])

REFUSAL_PAUSE = 0.5
COUNTS = {name: attrgetter(name) for name in answers.Counts.model_fields}
RUNS_ONCE = Flaw(("schedule",), "a submitted job runs once", "`heddle schedule add` runs it on this schedule.")
JOB_FILE = {
    "requestBody": {
        "description": (
            "A job file, whose JSON Schema `heddle schema job` prints. Or an object with the file's text under `job`, "
            "and any of `env`, `queue`, `depends_on` and `manifests`, which has the text of each path that "
            "`items_from` names."
        ),
        "required": True,
        "content": {
            "application/yaml": {"schema": {"type": "object"}},
            "application/json": {"schema": {"type": "object"}},
        },
    }
}


@router.post("", status_code=201, openapi_extra=JOB_FILE)
async def submit_job(
    backend: Back,
    user: Caller,
    request: Request,
    response: Response,
    file: Annotated[str, Query(max_length=4096, description="Named in errors; its stem is the default name.")] = "job",
    files: Annotated[str | None, Query(max_length=64, description="For `files`: the id from POST /files.")] = None,
    hold: Annotated[bool, Query(description="The job starts no task until it is released.")] = False,
    idempotency_key: Annotated[str | None, Header(pattern=r"^[!-~]{1,128}$")] = None,
) -> answers.Submitted:
    """Submit a job. Repeated with the same `Idempotency-Key`, it answers 200 with the first job's id."""
    await count_submission(backend, user)

    def submit(document: Document) -> answers.Submitted:
        spec = with_files(backend, user, job_from(document), files)
        document.refuse(notify_flaws(spec, backend.service.config.notify))
        trigger = trigger_from(document)
        due = local_time(backend.service.now(), trigger.timezone) if trigger else None
        job = backend.service.submit(user, spec, document.text(), idempotency_key, hold, due)
        once = [RUNS_ONCE] if trigger else []
        flaws = chain(warnings_of(job.warnings, spec, document), job_mistakes(document), variable_mistakes(spec))
        warnings = [answers.Problem.of(problem) for problem in document.locate(chain(flaws, once))]
        return answers.Submitted(id=job.id, queue=job.queue, created=job.created, warnings=warnings)

    try:
        submitted = await backend.intake.take(request, user.name, file, submit)
    except InvalidFile as error:
        if not _mangled_as_a_form(request, await request.body()):
            raise
        fix = "With curl, use `--data-binary @FILE`: -d drops the line breaks, and -F wraps the file."
        raise InvalidFile(*error.problems, Problem(file, None, "", "sent as a form", fix)) from None
    response.status_code = 201 if submitted.created else 200
    return submitted


@router.get("")
def list_jobs(
    backend: Back,
    caller: Caller,
    state: Annotated[list[JobState] | None, Query()] = None,
    queue: Annotated[str | None, Query(description="Includes the queues below it.")] = None,
    user: str | None = None,
    name: Annotated[str | None, Query(description="The whole name, with no wildcards.")] = None,
    search: Annotated[str | None, Query(max_length=256, description="A part of the name or id, in any case.")] = None,
    count: Annotated[bool, Query(description="Also count the jobs that match, which reads them all.")] = False,
    cursor: Cursor = None,
    limit: Limit = 50,
) -> answers.JobPage:
    """Jobs, newest first, each with the most telling reason why it waits or failed."""
    wanted = Matching(state or (), backend.queue_path(queue) if queue else None, user, name, search)
    with checking_cursor():
        page = backend.store.jobs.page(wanted, cursor, limit)
    jobs = _with_views(backend, page.items)
    managed = backend.service.manageable(caller, [(job.user, job.queue) for job, _ in jobs])
    now = backend.service.now()
    items = [
        answers.Job(**_listed(job, view, _reasons(job, view, manager, now, most=1)))
        for (job, view), manager in zip(jobs, managed, strict=True)
    ]
    total, newer = _counted(backend, wanted, page) if count else (None, None)
    return answers.JobPage(items=items, next=page.next, previous=page.previous, total=total, newer=newer)


@router.get("/{job_id}")
def show_job(backend: Back, user: Caller, job_id: str) -> answers.JobDetail:
    """A job's state, progress, resources and reasons."""
    [(job, view)] = _with_views(backend, [backend.summary(job_id)])
    manager = backend.may_manage(user, job)
    reasons = _reasons(job, view, manager, backend.service.now())
    outline = backend.present_outline(job)
    progress = view.groups if view else job.groups or ()
    awaited, notice = set(job.awaited), backend.store.notices.latest_of(job_id) if outline.notify else None
    return answers.JobDetail(
        **_listed(job, view, reasons),
        groups=list(map(_group, progress, outline.groups)),
        reasons=reasons,
        running=answers.natural(view.running) if view else {},
        reserved=answers.natural(view.reserved) if view else {},
        headroom=answers.natural(view.headroom) if view else {},
        resource_seconds=dict(view.resource_seconds if view else job.resource_seconds or {}),
        gang=outline.gang is not None,
        placeholders=answers.Placeholders(
            held=view.placeholders if view else 0,
            replaced=job.placeholders_replaced,
            timed_out=job.placeholders_timed_out,
            lost=job.placeholders_lost,
        ),
        expires=job.expires,
        held_by=None if job.ended else job.held_by,
        depends_on=[
            answers.Dependency(job=other, allow_failure=each.allow_failure, met=other not in awaited)
            for other, each in outline.depends_on.items()
        ],
        notice=answers.Notice.of(notice) if notice else None,
        reopened=job.reopened,
        ending=None if job.ended else job.ending,
        may_manage=manager,
        transfers=None if job.ended else _transfers(backend, job_id, manager),
    )


@router.get("/{job_id}/why")
def explain_job(backend: Back, user: Caller, job_id: str) -> answers.Why:
    """Why its tasks wait, the most telling reason first; or why it ended short of success."""
    job = show_job(backend, user, job_id)
    return answers.Why(id=job.id, state=job.state, tasks=job.tasks, reasons=job.reasons, transfers=job.transfers)


@router.get("/{job_id}/spec")
def show_spec(backend: Back, user: Caller, job_id: str) -> answers.Spec:
    """The job file, with the variables, queue and manifests that came with it. For its owner and its queue's admins."""
    backend.require_manager(user, backend.summary(job_id), "spec")
    return answers.Spec(text=backend.store.jobs.text(job_id) or "")


async def count_submission(backend: Backend, user: User) -> None:
    api = backend.service.config.api
    rate, burst = api.submissions_per_second, api.submission_burst
    if wait := backend.submissions.take(user.name, time.monotonic(), rate, burst):
        await asyncio.sleep(REFUSAL_PAUSE)  # or a client that ignores Retry-After keeps the interpreter busy
        message = f"Each user may submit {burst} jobs at once, then {rate:g} a second. Try again in a moment."
        raise ApiError(429, "rate_limited", message, {"Retry-After": str(math.ceil(wait))})


def _counted(backend: Backend, wanted: Matching, page: TwoWayPage[JobSummary]) -> tuple[int, int]:
    """Returns how many jobs match, and how many of them come before the page."""
    total = backend.store.jobs.count(wanted) if page.next or page.previous else len(page.items)
    if not page.items:
        return total, total
    return total, backend.store.jobs.count(wanted, newer_than=page.items[0]) if page.previous else 0


def _transfers(backend: Backend, job_id: str, manager: bool) -> str | None:
    if not (causes := backend.files.delays.causes(job_id)):
        return None
    tasks = "1 task is" if len(causes) == 1 else f"{len(causes):,} tasks are"
    cause = f" The cause: {causes[-1].rstrip('.')}." if manager else ""
    return f"{tasks} waiting for the file store, which loses no work and uses no retry.{cause}"


def _with_views(backend: Backend, jobs: Sequence[JobSummary]) -> list[tuple[JobSummary, JobView | None]]:
    views = backend.service.view_jobs([job.id for job in jobs if job.ended is None])
    # A job with neither an end nor a view has ended between the two reads.
    return [
        (backend.summary(job.id) if job.ended is None and job.id not in views else job, views.get(job.id))
        for job in jobs
    ]


def _reasons(
    job: JobSummary, view: JobView | None, manager: bool, now: float, most: int | None = None
) -> list[answers.Reason]:
    reasons: Sequence[Reason] = [unflatten(job.reason)] if job.reason else view.reasons if view else ()
    return [
        answers.Reason.explaining(
            replace(reason, message=None) if isinstance(reason, endings.TaskEnded) and not manager else reason, now
        )
        for reason in reasons[:most]
    ]


def _group(progress: GroupProgress, spec: GroupSpec) -> answers.Group:
    limits = {name: getattr(spec, name) for name in ("allow_failures", "max_parallel", "time_limit")}
    asked, suggested = answers.natural(spec.resources), suggested_size(progress, spec)
    return answers.Group(**asdict(progress), **limits, resources=asked, suggested=suggested)


def _listed(job: JobSummary, view: JobView | None, reasons: Sequence[answers.Reason]) -> dict[str, Any]:
    """The fields of a job in a list."""
    groups = view.groups if view else job.groups or ()
    copied = ("id", "name", "user", "queue", "priority", "state", "submitted", "started", "ended")
    return {
        **{name: getattr(job, name) for name in copied},
        "tasks": {name: sum(map(count_of, groups)) for name, count_of in COUNTS.items()},
        "reason": reasons[0] if reasons else None,
    }


def _mangled_as_a_form(request: Request, content: bytes) -> bool:
    kind = request.headers.get("content-type", "")
    one_line_of_yaml = b"\n" not in content and not content.startswith(b"{")
    return kind.startswith("multipart/") or (kind == "application/x-www-form-urlencoded" and one_line_of_yaml)
