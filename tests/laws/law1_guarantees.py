"""Law 1: work that fits its queue's guarantee gets the room that others borrowed, and no borrower shields itself."""

from itertools import pairwise

from tests.laws.preemption import node_to_reclaim
from tests.laws.sizes import RESOURCES, fits, plus, times, total, words

DIVIDE_AFTER = 1.0  # guarantees follow a change of the nodes within this time
BACK_OFF = 180.0  # a queue waits so long to preempt when another framework has twice taken what was freed for it


def check(history, verdict):
    _check_delivery(history, verdict)
    _check_shielding(history, verdict)


def _check_delivery(history, verdict):
    """Each task that is owed has a clock of its own, so that starting them one by one is not enough."""
    allowed = history.delay + history.grace + history.slack
    owed_since, contested_until = {}, 0.0
    for last, moment in pairwise(history.moments):
        if moment.restarted:
            owed_since = {}
        for attempt in moment.launched:
            del owed_since.get(attempt.job, [])[:1]
        if moment.nodes_changed and _others_took_room(last.after.capacity.nodes, moment.after.capacity.nodes):
            contested_until = moment.time + BACK_OFF
        if not moment.lasts or moment.time < contested_until:
            owed_since = {} if moment.lasts else owed_since
            continue
        state, earlier, owed_since = moment.after, owed_since, {}
        for job in state.waiting:
            count = _steps_within_guarantee(state, job, _being_delivered(history, state, job))
            if state.must_leave_room(job):
                continue
            if not (count and state.capacity.feasible(job) and (node := node_to_reclaim(state, job))):
                continue
            verdict.exercised[1, "borrowed work was in the way of guaranteed work"] += job not in earlier
            owed_since[job] = [*earlier.get(job, ()), *[moment.time] * count][:count]
            since = owed_since[job][0]
            if moment.until > since + allowed:
                facts = (
                    f"since {since:.1f} its {words(job.size)} have fitted the guarantee of {job.leaf} "
                    f"({words(state.capacity.guarantee[job.leaf])}, with {words(state.usage[job.leaf]) or 'nothing'} "
                    "in use) and borrowed work has been in its way, but it has started nothing"
                )
                verdict.broken(1, "guarantee_not_delivered", since + allowed, job, node, facts)


def _steps_within_guarantee(state, job, besides):
    count = 0
    while count < state.waiting[job] and state.fits_guarantee(job, besides=plus(besides, times(job.size, count))):
        count += 1
    return count


def _others_took_room(before, after):
    return any(name in before and not fits(node.foreign, before[name].foreign) for name, node in after.items())


def _being_delivered(history, state, job):
    """Returns the part of the job's guarantee that victims are dying for, on behalf of other jobs."""
    askers = {
        history.jobs[each.made_way_for] for each, stopping in state.live.items() if stopping and each.made_way_for
    }
    return total([each.size for each in askers if each is not job and each.leaf == job.leaf and each in state.waiting])


def _check_shielding(history, verdict):
    divided_at = 0.0
    for moment in history.moments:
        state = moment.after
        divided_at = moment.time + DIVIDE_AFTER if moment.nodes_changed and moment.time else divided_at
        for attempt in moment.launched if moment.time >= divided_at else ():
            job = attempt.job
            if job.restartable or job.leaf in state.capacity.alone:
                continue
            verdict.exercised[1, "a non-restartable task started beside other queues"] += 1
            sizes, guarantee = state.non_restartable(job.leaf), state.capacity.guarantee[job.leaf]
            if _beyond_one_task(sizes, guarantee, attempt.task.size):
                kind = "non_restartable_gang_borrows" if job.gang else "non_restartable_borrows"
                facts = (
                    f"{job.leaf} now runs {len(sizes)} non-restartable tasks of {words(total(sizes))} in all, "
                    f"on a guarantee of {words(guarantee) or 'nothing'}"
                )
                verdict.broken(1, kind, moment.time, job, attempt.node, facts)


def _beyond_one_task(sizes, guarantee, newest):
    """Returns whether the tasks pass the guarantee even without their largest."""

    def named(size):
        return [each for each in RESOURCES if size[each] and guarantee[each] is not None]

    if not named(newest):
        return sum(not named(size) for size in sizes) > 1
    amounts = {each: sorted(size[each] for size in sizes) for each in named(newest)}
    return any(sum(amounts[each][:-1]) > guarantee[each] for each in amounts)
