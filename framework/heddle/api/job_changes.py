"""Routes that change jobs. Each answers with the job as the change has left it."""

from collections.abc import Iterator, Sequence

from fastapi import APIRouter

from heddle.api.context import Back, Backend, Caller
from heddle.api.errors import ApiError
from heddle.api.files import with_files
from heddle.api.jobs import show_job
from heddle.core.values import refusals
from heddle.core.values.events import HoldJob, KillTasks, RetryJob, UpdateJob
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.reasons import Code, Refused
from heddle.core.values.views import GroupProgress
from heddle.service.bulk_kill import JobFilter
from heddle.store.values import JobSummary
from heddle.wire import answers, bodies

router = APIRouter(prefix="/jobs", tags=["jobs"])


@router.post("/kill")
def kill_jobs(backend: Back, user: Caller, body: bodies.KillMatching) -> answers.Items[answers.Match]:
    """Stop every unfinished job that matches all the filters. None is killed unless the caller may kill them all."""
    wanted = JobFilter(body.user, body.queue and backend.queue_path(body.queue), body.name, body.submitted_by)
    matches = backend.service.kill_matching(user, wanted, body.force, body.dry_run)
    return answers.Items(items=[answers.Match.of(match) for match in matches])


@router.post("/{job_id}/kill")
def kill_job(backend: Back, user: Caller, job_id: str, body: bodies.KillSome | None = None) -> answers.JobDetail:
    """Stop the job, which is `killed` once its last task has stopped. Or stop only some `tasks`."""
    body = body or bodies.KillSome()
    if body.tasks:
        backend.service.kill_tasks(KillTasks(job_id, bodies.task_names(body.tasks), user, body.force))
    else:
        backend.service.kill(user, job_id, body.force)
    return show_job(backend, user, job_id)


@router.post("/{job_id}/move")
def move_job(backend: Back, user: Caller, job_id: str, body: bodies.Move) -> answers.JobDetail:
    """Take the job, with its running tasks, to another queue."""
    backend.service.move(user, job_id, body.queue)
    return show_job(backend, user, job_id)


@router.post("/{job_id}/priority")
def set_priority(backend: Back, user: Caller, job_id: str, body: bodies.Priority) -> answers.JobDetail:
    """Change the job's priority. Higher goes first."""
    backend.service.set_priority(user, job_id, body.priority)
    return show_job(backend, user, job_id)


@router.post("/{job_id}/retry")
def retry_job(backend: Back, user: Caller, job_id: str, body: bodies.Retry | None = None) -> answers.Retried:
    """Run its failed, killed and cancelled tasks again. A job that has ended is reopened, if its queue admits it."""
    body, job = body or bodies.Retry(), backend.summary(job_id)
    if not backend.may_manage(user, job):  # the core would say so too, but only after the whole job has been read
        raise Refused(refusals.NotManager(user.name, job.queue, job_id))
    if job.ending and not job.ended:
        raise ApiError(409, Code.JOB_ENDING.value, f"Job {job_id} is still stopping. Retry it once it has ended.")
    if body.files is not None:
        _check_files(backend, user, job, body.files)
    tasks = bodies.task_names(body.tasks or [])
    if tasks and job.groups:
        _check_some_can_start(backend.outline(job_id), job.groups, {task.group for task in tasks})
    backend.service.retry(RetryJob(job_id, user, tasks, body.hold), body.files)
    shown = show_job(backend, user, job_id)
    return answers.Retried(**dict(shown), warnings=list(_stale_results(backend.outline(job_id), shown.groups)))


@router.post("/{job_id}/hold")
def hold_job(backend: Back, user: Caller, job_id: str) -> answers.JobDetail:
    """Start no more of its tasks until it is released. Those that run go on."""
    backend.service.hold(HoldJob(job_id, user))
    return show_job(backend, user, job_id)


@router.post("/{job_id}/release")
def release_job(backend: Back, user: Caller, job_id: str) -> answers.JobDetail:
    """Let a held job start tasks again."""
    backend.service.hold(HoldJob(job_id, user, held=False))
    return show_job(backend, user, job_id)


@router.post("/{job_id}/update")
def update_job(backend: Back, user: Caller, job_id: str, body: bodies.Update) -> answers.JobDetail:
    """Change the time limit, in seconds and also for running tasks, or `max_parallel`."""
    limits = map(bodies.limit_of, (body.time_limit, body.max_parallel))
    backend.service.update(UpdateJob(job_id, user, body.group, *limits))
    return show_job(backend, user, job_id)


def _check_files(backend: Backend, user: User, job: JobSummary, set_id: str) -> None:
    if user.name != job.user:
        message = f"The job's files run as its owner, so only {job.user} may replace them."
        raise ApiError(403, Code.DENIED.value, message)
    with_files(backend, user, backend.outline(job.id), set_id)


def _check_some_can_start(spec: JobSpec, progress: Sequence[GroupProgress], named: set[str]) -> None:
    """Refuses to reopen a job that would end again at once, because each named group follows one that fell short."""
    groups = list(zip(spec.groups, progress, strict=True))
    short = {own.name for own, counts in groups if counts.total - counts.succeeded > own.allow_failures}
    awaited = {own.name: sorted(short.intersection(own.after)) for own in spec.groups}
    if all(awaited.get(name) for name in named):
        name = min(named)
        message = f"{name} runs after {', '.join(awaited[name])}, where tasks have not succeeded. Retry those too."
        raise ApiError(409, Code.AFTER.value, message)


def _stale_results(spec: JobSpec, groups: Sequence[answers.Group]) -> Iterator[str]:
    """Yields a sentence for each group with tasks that went ahead without some that will now run again."""
    retried = {group.name for group in groups if group.waiting or group.running}
    for group, own in zip(groups, spec.groups, strict=True):
        if (group.succeeded or group.running) and (earlier := [name for name in own.after if name in retried]):
            yield (
                f"Tasks of {group.name} have started without the retried tasks of {', '.join(earlier)}, and won't run "
                "again. For results that include those, submit the job anew."
            )
