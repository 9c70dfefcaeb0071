"""Killing and retrying a job's tasks. A retry of a job that has ended rebuilds it from its records."""

from collections.abc import Sequence

from heddle.core.accounting import series
from heddle.core.admin import management, recovery
from heddle.core.lifecycle import admission, dependencies, progress, queue_mapping, retries, tasks, termination
from heddle.core.lifecycle.queue_mapping import Destination
from heddle.core.model.jobs import Ask, Job
from heddle.core.model.state import State
from heddle.core.values import endings, refusals
from heddle.core.values.events import KillTasks, Recover, RetryJob, TaskName
from heddle.core.values.indexes import NO_TASKS, Indexes
from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Refused
from heddle.core.values.records import JobState, Outcome


def kill(state: State, event: KillTasks) -> None:
    job = management.job_for(state, event.job_id, event.by)
    named = _select(job, event.tasks)
    if job.gang_tries:
        raise Refused(refusals.WholeGang(job.id))
    found = False
    for ask, indexes in named.items():
        waiting = Indexes.of(termination.take_waiting(state, ask))
        progress.make_wait(state, ask, waiting - indexes)
        killed = (waiting | _launched(ask)) & indexes
        progress.set_cancelled(ask, progress.cancelled(ask) | killed)
        hit = [each for each in ask.attempts if any(index in indexes for index in each.record.indexes)]
        running = [each for each in hit if all(index in indexes for index in each.record.indexes)]
        series.close(state, hit)  # whose report tells whether the task that it runs is one of these
        for attempt in hit:
            attempt.forced |= event.force
        termination.stop_all(state, running, Outcome.KILLED)
        termination.hasten(state, running if event.force else (), 0.0)
        found |= bool(killed)
    if not found:
        raise Refused(refusals.NothingToKill(tuple(map(str, event.tasks))))
    if progress.settle(state, job, named):
        admission.put_in_line(state, job)


def retry(state: State, event: RetryJob) -> None:
    if event.stored and event.job_id not in state.jobs:
        job, chosen = _reopen(state, event, event.stored)
    else:
        job = management.job_for(state, event.job_id, event.by)
        chosen = _choose(job, event.tasks, [NO_TASKS] * len(job.asks))
        queue_mapping.check_leaf(state.tree, job.queue.path, event.by)
    record = job.edit()
    record.retried, record.held_by = state.now, record.held_by or (event.by.name if event.hold else None)
    for ask, indexes in zip(job.asks, chosen, strict=True):
        history = ask.history
        history.failed_on, history.bad_hosts = {}, frozenset()
        for index, last in history.last.items():
            if index in indexes:
                if not last.retried:
                    state.journal.decision.revised[last.id] = True
                tasks.start_afresh(ask, index)
        progress.set_cancelled(ask, progress.cancelled(ask) - indexes)
        if not job.gang_tries:
            progress.make_wait(state, ask, Indexes.of(termination.take_waiting(state, ask)) | indexes)
    if job.gang_tries:
        progress.make_ready(state, job)
    progress.settle(state, job, job.asks)
    admission.put_in_line(state, job)


def _reopen(state: State, event: RetryJob, stored: Recover) -> tuple[Job, list[Indexes]]:
    """Admits an ended job again. Returns it, with no task waiting yet, and the tasks to retry in each group."""
    management.check_manager(state, event.by, stored.job)
    if event.job_id in state.journal.decision.jobs:  # it has only just ended, and `stored` is from before that
        raise Refused(refusals.JobEnding(event.job_id))
    unmet = dependencies.unmet(state, stored.job.spec, stored.job.awaited, event.ended)
    for other_id, end in unmet.items():
        if end:
            raise Refused(endings.DependencyFailed(other_id, end))
    job, cut_off = recovery.replay(state, stored)
    if job.gang_tries and stored.job.state is not JobState.SUCCEEDED:
        cut_off = [Indexes.between(0, ask.spec.count) for ask in job.asks]
    chosen = _choose(job, event.tasks, cut_off)
    with admission.trying(state, _destination(state, job, event.by)) as leaf:
        admission.check_again(state, leaf, stored.job)
        if stored.job.priority != leaf.settings.default_priority:
            admission.check_priority(leaf, stored.job.priority)
    record = job.edit()
    record.state, record.reopened, record.released = JobState.PENDING, state.now, state.now
    record.started = record.ended = record.ending = record.reason = record.resource_seconds = record.held_by = None
    record.awaited = tuple(unmet)
    admission.take_time_limits(record, leaf)
    admission.enrol(state, job, leaf)
    dependencies.watch(state, job, unmet)
    for ask in job.asks:
        ask.history.ready_at = state.now
        progress.set_cancelled(ask, cut_off[ask.group])
    return job, chosen


def _destination(state: State, job: Job, by: User) -> Destination:
    """Returns the job's last queue or, if that is gone, the one that a submission would go to."""
    record = job.record
    path = record.home or record.queue
    if path not in state.tree.by_path:
        return queue_mapping.place(state.tree, state.policy.placement, job.spec, record.user)
    queue_mapping.check_leaf(state.tree, path, by)
    return Destination(path)


def _choose(job: Job, names: Sequence[TaskName], cut_off: list[Indexes]) -> list[Indexes]:
    """Returns each group's tasks to retry: those named, and those of later groups that the job's end has `cut_off`."""
    named = _select(job, names)
    followers = {follower for ask in named for follower in ask.followers}
    while later := {follower for ask in followers for follower in ask.followers} - followers:
        followers |= later
    chosen = []
    for ask in job.asks:
        own, killed = named.get(ask, NO_TASKS), progress.cancelled(ask)
        indexes = (Indexes.of(ask.history.failed) | killed | cut_off[ask.group]) - _launched(ask)
        if names and not job.gang_tries:
            indexes = indexes & own | (cut_off[ask.group] - killed if ask in followers else NO_TASKS)
        for index, last in ask.history.last.items() if not ask.spec.restartable else ():
            if index in indexes and index not in own and retries.may_have_started(last):
                raise Refused(refusals.NotRestartable(job.id, ask.spec.name, index))
        chosen.append(indexes)
    if not any(chosen[ask.group] for ask in named or job.asks):
        raise Refused(refusals.NothingToRetry(tuple(map(str, names))))
    return chosen


def _launched(ask: Ask) -> Indexes:
    return Indexes.of(index for attempt in ask.attempts for index in attempt.record.indexes)


def _select(job: Job, names: Sequence[TaskName]) -> dict[Ask, Indexes]:
    """Returns the named tasks, by group. Raises Refused for a name that the job doesn't have."""
    chosen: dict[Ask, list[int | None]] = {}
    for name in names:
        chosen.setdefault(management.ask_for(job, name), []).append(name.index)
    return {
        ask: Indexes.between(0, ask.spec.count) if None in own else Indexes.of(index or 0 for index in own)
        for ask, own in chosen.items()
    }
