"""How long a task has between SIGTERM and SIGKILL.

A job takes its queue's `max_kill_grace` when it joins the queue, and an attempt takes its job's at launch. The attempt
keeps a copy because its executor applies that grace at the time limit, even if the job has moved since.
"""

import math
from collections.abc import Iterator

from heddle.core.model.jobs import Attempt, Job
from heddle.core.values import refusals
from heddle.core.values.job_spec import GroupSpec, shortened
from heddle.core.values.policy import Policy
from heddle.core.values.records import Outcome


def of(attempt: Attempt, policy: Policy) -> float:
    """Returns the grace that a kill gives the attempt."""
    wanted = policy.preemption.grace if attempt.record.stopping is Outcome.PREEMPTED else attempt.ask.spec.kill_grace
    return shortened(shortened(wanted, attempt.record.max_kill_grace), attempt.ask.job.record.max_kill_grace)


def span(group: GroupSpec, maximum: float | None) -> float:
    """Returns the longest that a task of the group can occupy a node."""
    return math.inf if group.time_limit is None else group.time_limit + shortened(group.kill_grace, maximum)


def cuts(job: Job, policy: Policy) -> Iterator[refusals.GraceCut]:
    """Yields each way in which the job's tasks may get less than their `kill_grace`."""
    preemption = policy.preemption
    preemptable = preemption.takes_victims and job.queue.settings.preemptable
    for group in job.spec.groups:
        given = shortened(group.kill_grace, job.record.max_kill_grace)
        if given < group.kill_grace:
            yield refusals.GraceCut(group.name, job.record.queue, wanted=group.kill_grace, given=given)
        if preemptable and group.restartable and preemption.grace < given:
            yield refusals.GraceCut(group.name, None, wanted=group.kill_grace, given=preemption.grace)
