"""Commands that start, await and change jobs."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from heddle.cli import completion, phrases
from heddle.cli.errors import Failure, Invalid
from heddle.cli.options import AsJson, JobId, seconds
from heddle.cli.output import Json, note, print_json, say, warn_of
from heddle.cli.progress import Progress, verdict, watch
from heddle.cli.settings import connect

if TYPE_CHECKING:
    from heddle.cli.client import Client

JobIds: TypeAlias = Annotated[
    list[str], typer.Argument(metavar="ID", help="The jobs' ids.", autocompletion=completion.job_ids)
]
Timeout: TypeAlias = Annotated[
    float | None, typer.Option(parser=seconds, metavar="TIME", help="Stop waiting after this long. The job goes on.")
]
Quiet: TypeAlias = Annotated[bool, typer.Option("--quiet", help="Show no progress.")]


def submit(
    file: Annotated[Path, typer.Argument(metavar="JOB", help="A job file, in YAML or JSON; - reads standard input.")],
    wait: Annotated[bool, typer.Option("--wait", help="Wait for its end, and exit 0 only if it succeeds.")] = False,
    key: Annotated[
        str | None, typer.Option(help="An idempotency key: however often it is given, the job is submitted once.")
    ] = None,
    timeout: Timeout = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
) -> None:
    """Submit a job and print its id."""
    import re
    import uuid

    from heddle.spec.document import read_bytes

    if key is not None and not re.fullmatch("[!-~]{1,128}", key):
        raise Invalid("--key takes 1 to 128 ASCII letters, digits or marks, with no spaces.")
    piped = str(file) == "-"
    content = read_bytes(Path("/dev/stdin") if piped else file)
    client, key = connect(), key or uuid.uuid4().hex
    try:
        submitted = client.submit(content, "stdin" if piped else str(file), key)
    except Failure as failure:
        if not client.in_doubt or failure.exit_code == 2:
            raise
        raise Failure(f"{failure}\nThe job may have been accepted. To try again safely, add: --key {key}") from failure
    warn_of(submitted)
    if not as_json:
        say(submitted["id"])
    if wait:
        jobs = _await(client, [submitted["id"]], timeout, quiet)
        _conclude(jobs, jobs[0] if as_json else None)
    elif as_json:
        print_json(submitted)


def wait(job_ids: JobIds, timeout: Timeout = None, quiet: Quiet = False, as_json: AsJson = False) -> None:
    """Wait for jobs to end. Exits 0 only if all succeed."""
    jobs = _await(connect(), job_ids, timeout, quiet)
    _conclude(jobs, (jobs if len(job_ids) > 1 else jobs[0]) if as_json else None)


def kill(
    job_ids: JobIds,
    force: Annotated[bool, typer.Option("--force", help="SIGKILL at once, even if a kill is under way.")] = False,
    as_json: AsJson = False,
) -> None:
    """Stop jobs. Their tasks get SIGTERM, then SIGKILL after the grace period."""
    from heddle.cli.client import Denied

    if task := next((word for word in job_ids if "/" in word), None):
        raise Invalid(f"`{task}` names a task, and `heddle kill` takes only whole jobs. Nothing was killed.")
    client = connect()
    if len(job_ids) > 1:  # of a single job, the scheduler's own check is enough
        _check_killable(client, job_ids)
    jobs, refusals = [], []
    for job_id in dict.fromkeys(job_ids):
        try:
            job = client.post("jobs", job_id, "kill", force=force)
        except Denied as refusal:
            refusals.append(refusal)
            continue
        jobs.append(job)
        if not as_json:
            stopping = f"stopping its {phrases.counted(job['tasks']['running'], 'task')}"
            say(f"{job['id']}: {job['state'] if job['ended'] else stopping}")
    if as_json and jobs:
        print_json(jobs if len(job_ids) > 1 else jobs[0])
    if refusals:
        raise Failure("\n".join(map(str, refusals)), max(refusal.exit_code for refusal in refusals))


def move(
    job_id: JobId,
    queue: Annotated[str, typer.Argument(help="The leaf queue to go to.", autocompletion=completion.queues)],
    as_json: AsJson = False,
) -> None:
    """Take a job, with its running tasks, to another queue."""
    job = connect().post("jobs", job_id, "move", queue=queue)
    if as_json:
        return print_json(job)
    say(f"{job['id']} is now in {job['queue']}")


def priority(
    job_id: JobId, priority: Annotated[int, typer.Argument(help="Higher goes first.")], as_json: AsJson = False
) -> None:
    """Change a job's priority."""
    job = connect().post("jobs", job_id, "priority", priority=priority)
    if as_json:
        return print_json(job)
    say(f"{job['id']} now has priority {job['priority']}")


def _check_killable(client: "Client", job_ids: list[str]) -> None:
    """Raises unless every job exists and is the caller's to kill. One that has ended is no mistake: any job may end."""
    from heddle.cli.client import Denied

    faults: list[Failure] = []
    for job_id in dict.fromkeys(job_ids):
        try:
            job = client.get("jobs", job_id)
        except Denied as refusal:
            if refusal.code != "unknown_job":
                raise
            faults.append(refusal)
            continue
        if not job["may_manage"]:
            faults.append(Failure(f"Only its owner, {job['user']}, or an admin of {job['queue']} may kill {job_id}."))
    if faults:
        raise Failure("\n".join([*map(str, faults), "Nothing was killed."]), max(fault.exit_code for fault in faults))


def _await(client: "Client", job_ids: list[str], timeout: float | None, quiet: bool) -> list[Json]:
    with Progress(quiet) as progress:

        def remark(message: str) -> None:
            with progress.aside():
                note(message)

        client.on_delay = remark
        jobs = watch(client, job_ids, progress.show, math.inf if timeout is None else timeout)
    for job in jobs:
        if not quiet or job["state"] != "succeeded":
            note(verdict(job))
    return jobs


def _conclude(jobs: list[Json], data: object) -> None:
    if data:
        print_json(data)
    if any(job["state"] != "succeeded" for job in jobs):
        raise typer.Exit(1)
