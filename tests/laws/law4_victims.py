"""Law 4: a victim dies only by right and only if its asker then starts, and steady demand comes to rest."""

from bisect import bisect_left

from tests.laws.sizes import GPUS, NOTHING, minus, plus, total, words
from tests.laws.state import as_victims, charge, within

# After the last change, two first jobs may lend in turn, and then so many rounds of preemption may follow each other.
ROUNDS_TO_REST = 10


def check(history, verdict):
    rest = 2 * history.lend_after + ROUNDS_TO_REST * (history.delay + history.grace + history.slack)
    times, steady_since, preempted = [moment.time for moment in history.moments], 0.0, False
    for moment in history.moments:
        if (
            moment.upset
            or moment.submitted
            or moment.changed
            or any(not attempt.made_way_for for attempt in moment.ended)
        ):
            steady_since = moment.time
        if victims := [attempt for attempt in moment.stopped if attempt.made_way_for]:
            verdict.exercised[4, "a task was preempted"] += len(victims)
            _check_askers_start(history, history.moments[bisect_left(times, moment.time) :], victims, verdict)
            _check_rights(history, moment, as_victims(victims), verdict)
            preempted = True
            if moment.time > steady_since + rest:
                facts = (
                    f"it is preempted, though nothing has arrived, ended by itself or changed since {steady_since:.1f}"
                )
                verdict.broken(4, "no_rest", moment.time, victims[0].job, victims[0].node, facts)
        if preempted and moment.after.waiting and moment.time <= steady_since + rest < moment.until:
            verdict.exercised[4, "demand stayed the same for long after a preemption"] += 1


def _check_askers_start(history, moments, victims, verdict):
    now = moments[0].time
    due, askers = now + history.grace + history.slack, {victim.made_way_for: victim for victim in victims}
    for moment in moments:
        if moment.time > due:
            break
        if moment.nodes_changed and moment is not moments[0]:
            return
        for job in (*moment.changed, *(attempt.job for attempt in moment.launched)):
            askers.pop(job.id, None)
    for asker, victim in askers.items():
        if due < min(history.end, history.jobs[asker].closed):
            facts = f"{victim.id} made way for it at {now:.1f}, and it has started nothing since"
            verdict.broken(4, "died_in_vain", due, history.jobs[asker], victim.node, facts)


def _check_rights(history, moment, victims, verdict):
    """Looks for an order in which each victim could be taken. It goes backwards, from the usage that is left."""
    state, usage = moment.after, dict(moment.after.usage)
    while victims:
        for victim in victims:
            with_it = dict(usage)
            size = total(each.task.size for each in victim.attempts if each.node in state.unused)
            charge(with_it, victim.job, size, plus)
            if right := _right_to_take(history, moment, victim, with_it):
                verdict.exercised[4, f"a victim {right}"] += 1
                break
        else:
            break
        victims.remove(victim)
        usage = with_it
    for victim in victims:
        job, first = victim.job, victim.attempts[0]
        asker = history.jobs[first.made_way_for]
        facts = (
            f"{first.id} made way for {asker} ({words(asker.size)}), with {_standing(moment.before, job.leaf)} "
            f"and {_standing(moment.before, asker.leaf)}"
        )
        kind = "victim_not_borrowed" if _asker_fits(moment, asker, job) else "asker_not_guaranteed"
        verdict.broken(4, kind if job.restartable else "victim_not_preemptable", moment.time, job, first.node, facts)


def _right_to_take(history, moment, victim, usage):
    """Returns the rule under which the victim could be taken, or None."""
    state, job = moment.before, victim.job
    asker = history.jobs[victim.attempts[0].made_way_for]
    if not job.restartable:
        return None
    if any(asker.id in attempt.borrowed_from for attempt in victim.attempts):
        return "had borrowed from its asker"
    if _asker_fits(moment, asker, job):
        if state.is_borrowed(job, victim.size, asker, usage):
            return "was borrowed"
        if state.left_out(asker) and not victim.size[GPUS]:
            return "used no GPU"
    if _has_overtaken(state, victim, asker, usage):
        return "had overtaken a first job"
    return None


def _has_overtaken(state, victim, first, usage):
    """Returns whether the victim came after a job that has nothing running, and keeps it out of a guarantee."""
    job, guarantees = victim.job, state.capacity.guarantee
    level = next((queue for queue in first.path[:-1] if within(guarantees[queue], first.size, first.size)), None)
    if level not in job.path or not (job.leaf == first.leaf or state.is_borrowed(job, victim.size, first, usage)):
        return False
    passed = first is not job and victim.attempts[0].launched >= first.submitted
    idle = not any(each.job is first and not stopping for each, stopping in state.live.items())
    starting = [each.size for each in state.holders if level in each.path and each is not first]
    return passed and idle and not within(guarantees[level], total([usage[level], first.size, *starting]), first.size)


def _asker_fits(moment, asker, job):
    """Returns whether the asker fitted a guarantee below its common ancestor with the job, after the kills."""
    state = moment.before
    for queue in asker.path:
        if queue not in job.path:
            leaving = total(each.task.size for each in moment.stopped if queue in each.job.path)
            if state.fits_guarantee(asker, queue, besides=minus(NOTHING, leaving)):
                return True
    return False


def _standing(state, leaf):
    return f"{leaf} at {words(state.usage[leaf]) or 'nothing'} of {words(state.capacity.guarantee[leaf]) or 'nothing'}"
