"""Where an attempt's executor and files are.

A task's own executor has the task's id and runs once, so its place is known. A shared executor can leave and come back
under one id, each time in a new folder, which it reports as the attempt's `sandbox`.
"""

import re

from heddle.core.values.records import AttemptRecord

_RUN = re.compile(r"(?:/.*/)?executors/(?P<executor>(?P<job>[\w-]+)\.shared-\w+)/runs/[\w-]+")


def shared_executor_id(job_id: str, digest: str) -> str:
    return f"{job_id}.shared-{digest}"


def latest_run(executor_id: str) -> str:
    """Within the framework's folder on the agent."""
    return f"executors/{executor_id}/runs/latest"


def executor_of(attempt: AttemptRecord) -> str:
    return _shared_executor(attempt) or attempt.id


def sandbox_of(attempt: AttemptRecord, framework_id: str) -> str:
    path = attempt.sandbox if _shared_executor(attempt) else latest_run(attempt.id)
    return path if path.startswith("/") else f"/frameworks/{framework_id}/{path}"


def _shared_executor(attempt: AttemptRecord) -> str | None:
    """The reported folder counts only if it is the job's own: the report comes from the job's account."""
    run = _RUN.fullmatch(attempt.sandbox)
    return run["executor"] if run and run["job"] == attempt.job_id else None
