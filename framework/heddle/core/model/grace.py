"""How long a task has between SIGTERM and SIGKILL.

A job takes its queue's `max_kill_grace` when it joins the queue, and an attempt takes its job's at launch. The attempt
keeps a copy because its executor applies that grace at the time limit, even if the job has moved since.
"""

import math
from collections.abc import Iterator

from heddle.core.model.jobs import Attempt, Job
from heddle.core.model.queues import Queue
from heddle.core.values.job_spec import GroupSpec, shortened
from heddle.core.values.policy import Policy
from heddle.core.values.reasons import Code, Reason
from heddle.core.values.records import Outcome


def of(attempt: Attempt, policy: Policy) -> float:
    """Returns the grace that a kill gives the attempt."""
    wanted = policy.preemption.grace if attempt.stopping is Outcome.PREEMPTED else attempt.ask.spec.kill_grace
    return shortened(shortened(wanted, attempt.max_kill_grace), attempt.ask.job.max_kill_grace)


def span(group: GroupSpec, maximum: float | None) -> float:
    """Returns the longest that a task of the group can occupy a node."""
    return math.inf if group.time_limit is None else group.time_limit + shortened(group.kill_grace, maximum)


def cuts(job: Job, policy: Policy) -> Iterator[Reason]:
    """Yields each way in which the job's tasks may get less than their `kill_grace`."""
    preemption = policy.preemption
    preemptable = preemption.enabled and not preemption.observe_only and job.leaf.settings.preemptable
    for group in job.spec.groups:
        given = shortened(group.kill_grace, job.max_kill_grace)
        if given < group.kill_grace:
            yield Reason(Code.GRACE_CUT, group.name, job.queue, count=group.kill_grace, allowed=given)
        if preemptable and group.restartable and preemption.grace < given:
            yield Reason(Code.GRACE_CUT, group.name, count=group.kill_grace, allowed=preemption.grace)


def take_maximum(job: Job, leaf: Queue) -> None:
    maximum = leaf.settings.max_kill_grace
    job.max_kill_grace = maximum if maximum < math.inf else None
    for ask in job.asks:
        ask.span = span(ask.spec, job.max_kill_grace)


def note_launch(attempt: Attempt) -> None:
    maximum = attempt.ask.job.max_kill_grace
    if maximum is not None and maximum < attempt.ask.spec.kill_grace:
        attempt.max_kill_grace = maximum
