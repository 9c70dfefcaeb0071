"""Law 3: room is not left idle, and room that is kept for a holder is lent without delaying a promised start."""

import math

from tests.laws.law2_starvation import is_void, meets_borrowed_work
from tests.laws.preemption import node_to_reclaim
from tests.laws.sizes import fits, minus, times, total, words


def check(history, verdict):
    _check_idle_room(history, verdict)
    _check_loans(history, verdict)


class _Progress:
    """When each holder last came closer to its start, by the most lenient reading."""

    def __init__(self):
        self._of_job, self._under, self._upset = {}, {}, 0.0

    def follow(self, moment):
        now, before, after = moment.time, moment.before.held, moment.after.held
        if moment.upset:
            self._upset = now
        for attempt in (*moment.ended, *moment.launched):
            self._under |= dict.fromkeys(attempt.job.path, now)
        movers = [*moment.changed, *(attempt.job for attempt in moment.launched)]
        movers += [job for attempt in moment.ended for job in before.get(attempt.node, ())]
        if before != after:
            movers += [job for node in before | after for job in set(before.get(node, ())) ^ set(after.get(node, ()))]
        self._of_job |= dict.fromkeys(movers, now)

    def last(self, state, job):
        under_limits = (self._under.get(queue, 0.0) for queue in job.path if queue in state.capacity.limit)
        return max(self._upset, self._of_job.get(job, job.submitted), *under_limits)


def _check_idle_room(history, verdict):
    progress = _Progress()
    idle = {}  # by job and node: since when it has fitted there, and by when it must start
    for moment in history.moments:
        progress.follow(moment)
        for attempt in moment.launched:
            others = not history.quota  # under a quota, a launch on any node is the use of the same room
            idle = {
                key: each
                for key, each in idle.items()
                if others and attempt.job is not key[0] and attempt.node != key[1]
            }
        if not moment.lasts:
            continue
        state, earlier, idle = moment.after, {} if moment.upset else idle, {}
        for job, node in _openings(state):
            keepers = _keepers(state, job, node)
            # It may have to claim its guarantee: against a hold, or against older tasks that can't be preempted either.
            claims = (bool(keepers) or not job.restartable) and state.fits_some_guarantee(job)
            allowed = history.slack + (history.delay + history.grace) * claims
            since, due = earlier.get((job, node), (moment.time, moment.time + allowed))
            kept_until, premise = _kept_until(history, progress, state, job, node, keepers, max(due, moment.time))
            if (job, node) not in earlier or moment.time < kept_until < moment.until:
                verdict.exercised[3, premise if kept_until < moment.until else "a task fitted room that was kept"] += 1
            due = max(due, min(kept_until, moment.until) + allowed) if kept_until > moment.time else due
            idle[job, node] = since, due
            if moment.until > due:
                kind = "room_idle" if not keepers else "not_backfilled" if kept_until < 0 else "not_lent"
                facts = f"its {words(job.size)} have fitted unused room since {since:.1f}"
                verdict.broken(3, kind, due, job, node, facts + (f", which is kept for {keepers}" if keepers else ""))


def _openings(state):
    """Yields each job that its limits allow, with each node whose unused room it fits; None for a gang."""
    for job in state.waiting:
        if state.surely_may_start(job) and state.limits_allow(job):
            if not job.gang:
                yield from ((job, node) for node in state.open_hosts(job) if fits(job.size, state.unused[node]))
            elif state.fits_unused(job):
                yield job, None


def _keepers(state, job, node):
    """Returns the other jobs for which the node, or the headroom that the job needs, may be kept."""
    holders = state.holders - {job}
    if node:
        keepers = holders.intersection(state.held.get(node, ()))
    else:
        theirs = [name for name, jobs in state.held.items() if holders.intersection(jobs)]
        keepers = set() if state.fits_unused(job, without=theirs) else set(holders)
    for queue, left in state.headroom(job).items():
        rivals = [each for each in state.waiting if each is not job and queue in each.path]
        claims = {each: _most_held(state, each) for each in rivals if each in holders}
        claims |= {each: each.size for each in rivals if state.capacity.awaits_lost_node(each)}  # that node is unlisted
        unclaimed = minus(left, total(claims.values()))
        if not fits(job.size, unclaimed):
            keepers.update(claims)
        keepers.update(
            each
            for each in rivals
            if state.capacity.feasible(each) and not fits(each.size, left if each in claims else unclaimed)
        )
    return sorted(keepers, key=lambda each: each.position)


def _most_held(state, job):
    return times(job.size, min(state.waiting[job], sum(job in holders for holders in state.held.values())))


def _kept_until(history, progress, state, job, node, keepers, start):
    """Returns until when the room may be kept from a task that would start at `start`, and the premise that says so."""
    if not keepers:
        return -math.inf, "a task fitted unused room"
    if not job.restartable:
        return math.inf, None
    span = state.terms[job].time_limit + job.tasks[0].grace
    promises = (state.promises[each] for each in keepers if each in state.promises)
    promised = [each.until for each in promises if each.node in (None, node) or state.capacity.limit]
    promised += [state.plans[each] for each in keepers if each in state.plans and each not in state.promises]
    if promised and span < math.inf:
        if start + span > min(promised):
            return math.inf, None
        if len(promised) == len(keepers):
            return -math.inf, "a task would be gone before a promised start"
    return max(progress.last(state, each) for each in keepers) + history.lend_after, "kept room was due to be lent"


def _check_loans(history, verdict):
    settled = {moment.time: moment.after for moment in history.moments}  # at the end of each instant
    for moment in history.moments:
        for attempt in moment.launched:
            job, limit = attempt.job, attempt.launched + moment.after.terms[attempt.job].time_limit
            if attempt.borrowed_from:
                verdict.exercised[3, "a task borrowed kept room"] += 1
                lenders = [history.jobs.get(each) for each in attempt.borrowed_from]
                if not job.restartable or not all(each in moment.before.waiting for each in lenders):
                    facts = f"it borrows from {', '.join(attempt.borrowed_from)}: they must wait, and it be preemptable"
                    verdict.broken(3, "bad_loan", moment.time, job, attempt.node, facts)
            for holder in moment.before.held.get(attempt.node, ()):
                promise = moment.before.promises.get(holder)
                if (
                    job in moment.before.holders
                    or not promise
                    or limit == math.inf
                    or holder not in moment.after.waiting
                    or holder not in settled[moment.time].held.get(attempt.node, ())  # its promise has moved with it
                    or holder not in settled[moment.time].promises  # the second law judges the loss of a promise
                    or settled[moment.time].promises[holder].node not in (promise.node, attempt.node)  # to another hold
                ):
                    continue
                verdict.exercised[3, "a task with a time limit started on a promised node"] += 1
                held = {node for node, holders in moment.before.held.items() if holder in holders}
                void = not attempt.borrowed_from and is_void(history, moment, holder, held, promise.until)
                earlier, promise = promise, _as_a_guarantee_leaves_it(settled[moment.time], holder, promise)
                void |= promise is not earlier and holder.id in attempt.borrowed_from  # lent between the two promises
                if limit > promise.until and not void and _delays(history, moment, attempt, holder, promise):
                    facts = f"its time limit ends at {limit:.1f}, in room that {holder} needs at {promise.until:.1f}"
                    verdict.broken(3, "backfill_passes_promise", moment.time, job, attempt.node, facts)


def _as_a_guarantee_leaves_it(state, holder, promise):
    """Guaranteed work may have taken held room, and not yet have its offer. The second law checks that it starts."""
    later = holder in state.yielding | state.put_off and state.promises[holder].until > promise.until
    return state.promises[holder] if later else promise


def _was_owed(history, moment, job):
    """Returns whether borrowed work was in the way of the job's guarantee when its offer may have been asked for."""
    recent = [each for each in history.moments if each.time <= moment.time <= each.until + history.slack]
    victims = (victim for each in recent for victim in each.stopped if victim.made_way_for)
    if moment.before.fits_some_guarantee(job) and any(victim.job.leaf != job.leaf for victim in victims):
        return True
    states = (each.after for each in recent)
    return any(job in each.waiting and each.fits_guarantee(job) and node_to_reclaim(each, job) for each in states)


def _delays(history, moment, attempt, holder, promise):
    """Returns whether the attempt, with no guarantee to excuse it, takes room that the holder needs for its promise."""
    state, job = moment.after, attempt.job
    guaranteed = any(moment.before.fits_guarantee(job, queue) for queue in job.path if queue not in holder.path)
    # The first law also lets it pass a job of its own queue, if another queue has borrowed.
    guaranteed |= moment.before.fits_some_guarantee(job) and meets_borrowed_work(history, moment, job)
    if guaranteed or _was_owed(history, moment, job):
        return False
    if moment.upset or any(each.job is holder for each in moment.launched):
        return False
    if holder.id in attempt.borrowed_from:
        return True
    rooms = {name: room for name, room in state.capacity.room.items() if holder.gang or promise.node in (None, name)}
    for other, stopping in state.live.items():
        stays = not stopping and other.launched + state.terms[other.job].time_limit > promise.until
        if stays and other is not attempt and other.node in rooms and holder.id not in other.borrowed_from:
            rooms[other.node] = minus(rooms[other.node], other.task.size)
    if attempt.node not in rooms or not state.capacity.seats(holder.members, rooms):
        return False
    rooms[attempt.node] = minus(rooms[attempt.node], attempt.task.size)
    return not state.capacity.seats(holder.members, rooms)
