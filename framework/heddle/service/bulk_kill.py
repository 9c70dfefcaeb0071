"""Kills all the unfinished jobs that match a filter, in one commit."""

from dataclasses import dataclass

from heddle.core.values.job_spec import User
from heddle.core.values.records import JobRecord
from heddle.service import actions
from heddle.service.errors import Forbidden
from heddle.service.term import Term


@dataclass(frozen=True, slots=True)
class JobFilter:
    """None matches every job."""

    user: str | None = None
    queue: str | None = None  # a full path, which includes the queues below it
    name: str | None = None
    submitted_by: float | None = None

    def matches(self, job: JobRecord) -> bool:
        return (
            self.user in (None, job.user.name)
            and self.name in (None, job.spec.name)
            and (self.queue is None or f"{job.queue}.".startswith(f"{self.queue}."))
            and (self.submitted_by is None or job.submitted <= self.submitted_by)
        )


@dataclass(frozen=True, slots=True)
class Match:
    id: str
    name: str
    user: str
    queue: str
    submitted: float


def matching(term: Term, user: User, wanted: JobFilter, force: bool) -> list[Match]:
    """Returns the jobs that a kill would change, oldest first. Raises Forbidden unless `user` may kill them all."""
    jobs = [job for job in term.core.jobs.values() if wanted.matches(job) and (force or job.ending is None)]
    if denied := [job for job in jobs if not term.core.may_manage(user, job.user.name, job.queue)]:
        raise Forbidden(
            f"You may not kill {len(denied):,} of the {len(jobs):,} that match, such as {denied[0].id} of "
            f"{denied[0].user.name}. Nothing was killed. To match only your own jobs, add the user {user.name}."
        )
    jobs.sort(key=lambda job: job.submitted)
    return [Match(job.id, job.spec.name, job.user.name, job.queue, job.submitted) for job in jobs]


def kill_matching(term: Term, user: User, wanted: JobFilter, force: bool) -> list[Match]:
    """Kills the jobs, each with its own audit line, and returns them."""
    matches = matching(term, user, wanted, force)
    for match in matches:
        if match.id in term.core.jobs:  # the end of one job may have ended another
            actions.kill(term, user, match.id, force)
    return matches
