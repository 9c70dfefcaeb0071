"""Law 2: a queue's first job starts by the end of the tasks that ran when it became first, and promises are kept."""

import math
from dataclasses import dataclass, field

from heddle.core.values.policy import Order
from tests.laws.sizes import GPUS, fits, minus, times, total
from tests.laws.state import as_victims, within


def check(history, verdict):
    _check_first_jobs(history, verdict)
    _check_promises(history, verdict)


class _Clock:
    """The wait of one first job."""

    def __init__(self, history, job, moment, earlier_firsts):
        self._history, self.job, self.since = history, job, moment.time
        self._nodes = set()  # all that have been held for it
        self._seniors = set()  # the jobs that were first or held room before it. Each may start once before it
        self._predecessors = {each for each in earlier_firsts if each.leaf == job.leaf}  # they may have stayed first
        self._capacity = moment.after.capacity
        self.waited, self._put_off_at = False, math.inf
        self._note_seniors(moment, earlier_firsts)
        self._start(moment)

    def follow(self, moment, earlier_firsts):
        """Starts the clock again if the law allows that."""
        starters, self._capacity = {attempt.job for attempt in moment.launched}, moment.after.capacity
        seniors, self._seniors = self._seniors & starters, self._seniors - starters
        if kept_place := self._predecessors & seniors:
            self.since = moment.time  # it is first only from now
        if kept_place or self._nodes_changed(moment) or self._displaced(moment):
            self._note_seniors(moment, earlier_firsts)
            self._start(moment)
        elif seniors or any(_replaces(moment.before, job, self.job) for job in starters):
            self._start(moment)
        self._predecessors -= starters

    def contests(self, other):
        """Returns whether a node held for this job, or a limit on it, is of use to the other job."""
        capacity = self._capacity
        hosts = {name for task in other.job.tasks for name in capacity.hosts(task)}
        return bool(hosts & self._nodes) or any(q in capacity.limit and q in other.job.path for q in self.job.path)

    def _note_seniors(self, moment, earlier_firsts):
        self._seniors.update(earlier_firsts, moment.before.holders, moment.after.holders)

    def _start(self, moment):
        self.started = moment.time
        self.last = max(moment.after.live, key=lambda attempt: attempt.latest_end, default=None)
        ends = max(moment.time, self.last.latest_end if self.last else 0)
        self.due = ends + self._history.grace + self._history.slack
        self._intruders = {}  # later attempts that took room from it, and whether they fitted a guarantee at launch

    def _nodes_changed(self, moment):
        """Returns whether a node that it may count on has changed. A limit depends on all nodes."""
        if self._capacity.limit or not self._nodes:  # a standby hold may be on any node
            return bool(moment.nodes_changed)
        return not self._nodes.isdisjoint(moment.nodes_changed)

    def _displaced(self, moment):
        state, job = moment.after, self.job
        self._put_off_at = min(self._put_off_at, self.due) if job in state.put_off else math.inf
        self._nodes.update(node for node, holders in state.held.items() if job in holders)
        for attempt in moment.launched:
            taken = _takes_held_room(self._history, moment, attempt, job, self._nodes | moment.before.held.keys())
            lent = attempt.job.leaf == job.leaf and job.id in attempt.borrowed_from  # so it can be taken back
            passes = job in state.yielding or (not lent and _may_pass(self._history, moment, attempt.job, job))
            if taken and passes and not _can_take_back(state, job, attempt):
                self._intruders[attempt] = moment.before.fits_some_guarantee(attempt.job)
        if job in state.yielding and _guarantees_leave_no_room(state, job):
            return True
        if job in state.put_off and any(self._overtakes_for_good(each) for each in state.live):
            return True
        says_so = job in state.yielding | state.put_off
        return any(
            (attempt.job.leaf == job.leaf or says_so) and (fitted or _is_guaranteed(state, attempt))
            for attempt, fitted in self._intruders.items()
            if attempt in state.live
        )

    def _overtakes_for_good(self, attempt):
        """Returns whether the attempt can't be preempted, and started in the job's leaf before the job was due."""
        later = self.started < attempt.launched <= self._put_off_at
        return later and attempt.job.leaf == self.job.leaf and not attempt.job.restartable


def _can_take_back(state, job, attempt):
    """Returns whether the job has a guarantee from which it could preempt an attempt that takes its room."""
    rival = attempt.job
    everywhere = all(len(state.capacity.hosts(task)) == len(state.unused) for task in rival.tasks)
    if not (rival.restartable and everywhere) or state.left_out(rival):
        return False
    return state.could_enter_guarantee(job, rival, lambda queue: _wanted_below(state, job, queue))


def _check_first_jobs(history, verdict):
    clocks, firsts = {}, set()  # `firsts` have been first, and have not started since
    idle_since = {}  # of the jobs that wait, and have nothing running
    last_ran = {}  # by leaf and user
    for moment in history.moments:
        state = moment.after
        idle_since = {job: idle_since.get(job, moment.time) for job in state.waiting if job not in state.running}
        last_ran |= {(job.leaf, job.user): moment.time for job in moment.before.running}
        for attempt in moment.launched:
            clocks.pop(attempt.job, None)
            firsts.discard(attempt.job)
            verdict.exercised[2, "a task started in a series while a first job waited"] += attempt.follows and any(
                clocks
            )
        for clock in clocks.values():
            clock.follow(moment, firsts)
        if not moment.lasts:
            continue
        heads = [head for job in state.firsts if (head := _incumbent(state, job, idle_since, last_ran, clocks))]
        kept = [job for job in clocks if _stays_first(state, job)]
        heads = [*kept, *(job for job in heads if all(each.leaf != job.leaf for each in kept))]
        firsts.update(heads)
        clocks = {job: clocks.get(job) or _Clock(history, job, moment, firsts) for job in heads}
        for job, clock in clocks.items():
            if not clock.waited and moment.until > clock.since + history.slack and clock.due < history.end:
                clock.waited = True
                verdict.exercised[2, "a first job waited, with its bound inside the run"] += 1
            # Where two first jobs want the same room, the later one waits for as long as the earlier one may.
            earlier = (each.due for each in clocks.values() if each.since < clock.since and each.contests(clock))
            if moment.until > max(clock.due, max(earlier, default=0)):
                facts = (
                    f"it has been first in {job.leaf} since {clock.since:.1f}, and all that ran at "
                    f"{clock.started:.1f}, when its clock last started, has had time to end"
                )
                verdict.broken(2, "first_job_starves", clock.due, job, clock.last and clock.last.node, facts)


def _replaces(state, job, first):
    """Returns whether the job is first in place of another, by its priority, or by its age or expected run time.

    Those two are enough only if the job is not yet under way, or if guarantees leave the other no room.
    """
    if job.leaf != first.leaf or job.priority != first.priority:
        return job.leaf == first.leaf and job.priority > first.priority
    under_way = job in state.under_way or job in state.running
    earlier = state.capacity.order[job.leaf] is not Order.FAIR and state.place(job) < state.place(first)
    return earlier and (not under_way or _guarantees_leave_no_room(state, first))


def _stays_first(state, job):
    """Returns whether a job that was first still is, though earlier ones may wait again. A `fair` leaf differs."""
    if job not in state.waiting or job in state.running or state.capacity.order[job.leaf] is Order.FAIR:
        return False
    return state.surely_may_start(job) and not any(_replaces(state, each, job) for each in state.waiting)


def _incumbent(state, job, idle_since, last_ran, heads):
    """Returns the job that was first before this one and stays so: a fair leaf doesn't change between idle jobs.

    The answer is None if another may be first, but not beyond doubt: one that has been idle for longer, or whose user
    has.
    """
    if state.capacity.order[job.leaf] is not Order.FAIR:
        return job
    busy = {each.user for each in state.running if each.leaf == job.leaf}
    rivals = [
        each
        for each, since in idle_since.items()
        if each is not job and each.leaf == job.leaf and each.user not in busy and state.capacity.keeps_place(each)
        if (each.user != job.user or each.priority >= job.priority)
        if since < max(idle_since[job], last_ran.get((job.leaf, job.user), 0) * (each.user != job.user))
        or last_ran.get((job.leaf, each.user), -1) < last_ran.get((job.leaf, job.user), -1)
        or each in heads
        or not state.capacity.feasible(each)
    ]
    known = (each for each in (*rivals, job) if each in heads and state.capacity.feasible(each))
    return next(known, None) if rivals else job


def _guarantees_leave_no_room(state, job):
    capacity = state.capacity
    wholes = [("root", capacity.guarantee["root"]), *(each for each in capacity.limit.items() if each[0] in job.path)]
    return any(not fits(_wanted_below(state, job, queue), whole) for queue, whole in wholes)


def _wanted_below(state, job, top):
    """Returns the job's size, and what its queues' siblings below `top` use or wait for within their guarantees."""
    wanted = [job.size]
    for queue, guarantee in state.capacity.guarantee.items():
        if queue not in job.path and queue.rpartition(".")[0] in job.path[: job.path.index(top) + 1]:
            jobs = (each for each in {*state.waiting, *state.running} if queue in each.path)
            steps = {
                each: state.waiting.get(each, 0) + min(state.running.get(each, 0), 1 if each.gang else math.inf)
                for each in jobs
            }
            demand = total([times(each.size, steps[each]) for each in steps if within(guarantee, each.size, each.size)])
            wanted.append(tuple(min(most or 0, each) for most, each in zip(guarantee, demand, strict=True)))
    return total(wanted)


@dataclass
class _Promise:
    made: float
    start: float
    node: str | None
    nodes: set = field(default_factory=set)  # all that have been held for the job since
    victims: bool = False  # borrowers are being preempted for it


def _check_promises(history, verdict):
    promises = {}  # each job's earliest that is still open
    for moment in history.moments:
        for job, promise in list(promises.items()):
            promise.victims |= any(attempt.made_way_for == job.id for attempt in moment.stopped)
            started = any(attempt.job is job for attempt in moment.launched)
            if started or is_void(history, moment, job, promise.nodes, promise.start):
                del promises[job]
        for job in moment.views.keys() & moment.after.promises.keys():
            reason = moment.after.promises[job]
            verdict.exercised[2, "a start was promised"] += job not in promises
            promise = promises.setdefault(job, _Promise(moment.time, reason.until, reason.node))
            if reason.until < promise.start:
                promise.made, promise.start, promise.node = moment.time, reason.until, reason.node
        for job, promise in promises.items():
            promise.nodes.update(node for node, holders in moment.after.held.items() if job in holders)
            due = max(promise.made, promise.start) + history.slack + history.grace * promise.victims
            if moment.until > due:
                facts = f"at {promise.made:.1f} it was promised a start by {promise.start:.1f}, and it has not started"
                verdict.broken(2, "promise_broken", due, job, promise.node, facts)


def is_void(history, moment, job, nodes, start):
    """Returns whether the job waits no longer, its nodes or limits have changed, or guaranteed work displaced it."""
    state = moment.after
    if job not in state.waiting or (job in state.yielding and _guarantees_leave_no_room(state, job)):
        return True
    if job in state.yielding | state.put_off and _has_a_guaranteed_borrower(state, job):
        return True
    if moment.nodes_changed and (state.capacity.limit or not nodes.isdisjoint(moment.nodes_changed)):
        return True
    rivals = {
        attempt.job
        for attempt in moment.launched
        if _touches(state, attempt, job, nodes) and _may_pass(history, moment, attempt.job, job)
        if moment.time + state.terms[attempt.job].time_limit + attempt.task.grace > start
    }
    rivals.update(
        history.jobs[victim.made_way_for]
        for victim in moment.stopped
        if victim.made_way_for not in (None, job.id) and _touches(moment.after, victim, job, nodes)
    )
    # A guarantee is judged when the room is claimed, also if nobody has to die for it.
    if job in state.yielding | state.put_off:
        claiming = (each for each, view in moment.views.items() if "preempting" in [r.code for r in view.reasons])
        rivals.update(
            each for each in claiming if each is not job and any(each in state.held.get(n, ()) for n in nodes)
        )
    return any(moment.before.fits_some_guarantee(rival) for rival in rivals)


def _has_a_guaranteed_borrower(state, job):
    """Returns whether a guarantee covers one of the job's borrowers, at least once the others have been recalled."""
    loans = [each for each, stopping in state.live.items() if job.id in each.borrowed_from and not stopping]
    groups = [victim.attempts for victim in as_victims(each for each in loans if each.node in state.unused)]
    return any(_is_guaranteed(state, group[0], [each for each in loans if each not in group]) for group in groups)


def _touches(state, attempt, job, nodes):
    """Returns whether the attempt is on one of the nodes, or under one limit with the job."""
    return attempt.node in nodes or any(
        queue in attempt.job.path for queue in job.path if queue in state.capacity.limit
    )


def _takes_held_room(history, moment, attempt, job, nodes):
    by_preemption = _has_just_preempted(history, moment, attempt.job)
    # A guarantee of only GPUs takes room that nobody sees held, rather than preempt the job a moment later.
    # So may any guaranteed work that the job says goes first.
    if job in moment.after.yielding or (moment.after.left_out(attempt.job) and not job.size[GPUS]):
        nodes = {*nodes, *(name for task in job.tasks for name in moment.after.capacity.hosts(task))}
    return by_preemption or bool(attempt.borrowed_from) or _touches(moment.after, attempt, job, nodes)


def _may_pass(history, moment, rival, job):
    """Returns whether a guarantee could let the rival pass the job. In one leaf, only the first law does."""
    return rival.leaf != job.leaf or meets_borrowed_work(history, moment, rival)


def meets_borrowed_work(history, moment, job):
    """Returns whether another queue has borrowed, or had until it was preempted for the job."""
    states = (moment.before, moment.after)
    borrowed = (state.is_borrowed(each.job, each.size, job) for state in states for each in state.victims)
    return _has_just_preempted(history, moment, job) or any(borrowed)


def _has_just_preempted(history, moment, job):
    recent = moment.time - history.grace - history.slack
    return any(recent <= at <= moment.time for at in history.preempted_for.get(job.id, ()))


def _is_guaranteed(state, attempt, without=()):
    levels = (queue for queue in attempt.job.path if queue not in state.capacity.alone)
    gone = {queue: total([each.task.size for each in without if queue in each.job.path]) for queue in levels}
    used = {queue: minus(state.usage[queue], size) for queue, size in gone.items()}
    return any(within(state.capacity.guarantee[queue], used[queue], attempt.task.size) for queue in used)
