"""The release of a job that a restore from backup has put on hold.

The store knows nothing of what came after the backup, so an attempt that is gone may well have succeeded. While the
hold lasts, neither such a loss nor the job's lifetime ends the job.
"""

from heddle.core.lifecycle import admission, progress, retries, termination
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.state import State
from heddle.core.values import endings
from heddle.core.values.indexes import Indexes
from heddle.core.values.records import JobState


def release(state: State, job: Job) -> bool:
    """Cancels the waiting tasks that must not start twice and have started. Returns whether the job goes on."""
    admission.watch_lifetime(state, job)
    once = {ask: started for ask in job.asks if not ask.spec.restartable and (started := _started(ask))}
    if job.gang_tries:
        if once and not job.live:
            group = next(iter(once)).spec
            termination.end_job(state, job, JobState.KILLED, endings.TasksKilled(group.name, group.count))
        return not job.record.ending
    for ask, started in once.items():
        waiting = Indexes.of(termination.take_waiting(state, ask))
        progress.make_wait(state, ask, waiting - started)
        progress.set_cancelled(ask, progress.cancelled(ask) | waiting & started)
    return progress.settle(state, job, once)


def _started(ask: Ask) -> Indexes:
    last = ask.history.last.values()
    return Indexes.of(each.index for each in last if retries.may_have_started(each) and not each.retried)
