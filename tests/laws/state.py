"""What runs and what waits at one point of a history, and the terms in which the laws speak of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cached_property

from heddle.core.values.policy import Order
from tests.laws.sizes import CPUS, GPUS, MEM, NOTHING, RESOURCES, fits, minus, plus, total
from tests.laws.work import Job


@dataclass(slots=True, eq=False)
class Victim:
    """What can only be preempted as one: a task, or all that runs of a gang."""

    job: Job
    attempts: list
    size: tuple


class State:
    def __init__(self, capacity, estimates):
        self.capacity, self.estimates = capacity, estimates
        self.live = {}  # each attempt that has not ended, and whether it is being stopped
        self.terms = {}  # by job
        self.under_way = frozenset()  # the jobs that have had a task run to its end
        self.ready = {}  # each job with tasks that have yet to run, and their number; 1 for a gang
        self.waiting = {}  # the same, as far as the job's terms let them start
        self.running = {}  # each job with live attempts, and their number
        self.unused = dict(capacity.room)  # by usable node
        self.charged = dict.fromkeys(capacity.guarantee, NOTHING)  # by queue: all live attempts
        self.usage = dict(self.charged)  # by queue: the attempts on usable nodes that are not being stopped
        # The scheduler's own word, as of the last look.
        self.held = {}  # the jobs that each held node is held for
        self.promises = {}  # by job: the reason that gives its promised start
        self.plans = {}  # by job that holds room: the start that would be promised, but that a shorter job may put off
        self.yielding = frozenset()  # the jobs whose reasons include `guarantees_first`
        self.put_off = frozenset()  # likewise for `guarantee_full`

    def copy(self):
        new = State.__new__(State)
        for name in ("live", "terms", "ready", "waiting", "running", "unused", "charged", "usage"):
            setattr(new, name, getattr(self, name).copy())
        new.capacity, new.held, new.promises, new.yielding = self.capacity, self.held, self.promises, self.yielding
        new.under_way, new.estimates, new.plans, new.put_off = self.under_way, self.estimates, self.plans, self.put_off
        return new

    def resize(self, capacity):
        self.capacity, self.unused = capacity, dict(capacity.room)
        self.usage = dict.fromkeys(self.usage, NOTHING)
        for attempt, stopping in self.live.items():
            self._occupy(attempt, minus)
            if not stopping:
                self._use(attempt, plus)

    def change(self, job, terms, ready):
        self.terms[job] = terms
        _count(self.ready, job, ready - self.ready.get(job, 0))
        self._review(job)
        for attempt in self.live:
            if attempt.job is job:
                attempt.note_limit(terms.time_limit)

    def _review(self, job):
        if (count := min(self.ready.get(job, 0), self.terms[job].max_parallel - self.running.get(job, 0))) > 0:
            self.waiting[job] = count
        else:
            self.waiting.pop(job, None)

    def launch(self, attempt):
        job = attempt.job
        self.live[attempt] = False
        _count(self.running, job, 1)
        attempt.note_limit(self.terms[job].time_limit)
        if job in self.ready:
            _count(self.ready, job, -1)
        self._review(job)
        self._occupy(attempt, minus)
        self._use(attempt, plus)
        charge(self.charged, job, attempt.task.size, plus)

    def stop(self, attempt):
        if not self.live[attempt]:
            self.live[attempt] = True
            self._use(attempt, minus)

    def end(self, attempt, now):
        job = attempt.job
        self.stop(attempt)
        del self.live[attempt]
        _count(self.running, job, -1)
        self._occupy(attempt, plus)
        charge(self.charged, job, attempt.task.size, minus)
        if attempt.finished and not job.gang and job not in self.under_way:  # a gang starts again from nothing
            self.under_way |= {job}
        again = job not in self.running if job.gang else not attempt.finished
        if again and job.restartable and job.closed > now:
            _count(self.ready, job, 1)
        self._review(job)

    def _occupy(self, attempt, change):
        if attempt.node in self.unused:
            self.unused[attempt.node] = change(self.unused[attempt.node], attempt.task.size)

    def _use(self, attempt, change):
        if attempt.node in self.unused:
            charge(self.usage, attempt.job, attempt.task.size, change)

    def fits_guarantee(self, job, queue=None, besides=NOTHING):
        """Returns whether the job's next task, or its whole gang, fits the guarantee of its leaf or of `queue`."""
        queue = queue or job.leaf
        return within(self.capacity.guarantee[queue], plus(plus(self.usage[queue], besides), job.size), job.size)

    def fits_some_guarantee(self, job):
        """Returns whether it fits the guarantee of any of its queues that has a sibling."""
        return any(self.fits_guarantee(job, queue) for queue in job.path[:-1] if queue not in self.capacity.alone)

    def is_borrowed(self, job, size, asker, usage=None):
        """Returns whether running work of the job is borrowed, as seen from the asker's queue."""
        usage, guarantee = usage or self.usage, self.capacity.guarantee
        levels = [queue for queue in job.path if queue not in asker.path]
        return bool(levels) and not any(within(guarantee[queue], usage[queue], size) for queue in levels)

    def left_out(self, asker):
        """Returns the resources for which a GPU task may take tasks that use no GPU, whatever their guarantee."""
        guarantee = self.capacity.guarantee[asker.leaf]
        if guarantee[GPUS] is None or not asker.size[GPUS]:
            return []
        return [each for each in (CPUS, MEM) if guarantee[each] is None]

    def headroom(self, job):
        """Returns what is left under each limit on the job's path, by queue."""
        limit = self.capacity.limit
        return {queue: minus(limit[queue], self.charged[queue]) for queue in job.path if queue in limit}

    def limits_allow(self, job):
        return not self.capacity.limit or all(fits(job.size, left) for left in self.headroom(job).values())

    def spread(self, job):
        """Returns how many tasks of the job each node has, where `max_per_host` makes that matter."""
        if job not in self.running or job.tasks[0].per_host > job.tasks[0].count:
            return {}
        return Counter(attempt.node for attempt in self.live if attempt.job is job)

    def open_hosts(self, job):
        """Returns the nodes on which the next task of a job that is no gang could run, given room."""
        task, spread = job.tasks[0], self.spread(job)
        hosts = self.capacity.hosts(task)
        return [name for name in hosts if spread.get(name, 0) < task.per_host] if spread else hosts

    def fits_unused(self, job, without=()):
        """Returns whether the job's next task, or its whole gang, fits what no task uses."""
        rooms = {name: room for name, room in self.unused.items() if name not in without}
        return self.capacity.seats(job.members, rooms, self.spread(job))

    def non_restartable(self, leaf):
        """Returns the sizes of the leaf's running tasks that can't be preempted."""
        return [
            each.task.size
            for each, stopping in self.live.items()
            if each.job.leaf == leaf and not each.job.restartable and not stopping and each.node in self.unused
        ]

    @property
    def holders(self):
        return {job for jobs in self.held.values() for job in jobs}

    @cached_property
    def victims(self):
        """The preemptable work on usable nodes, smallest first."""
        running = (each for each, stopping in self.live.items() if not stopping and each.node in self.unused)
        return sorted(as_victims(each for each in running if each.job.restartable), key=lambda victim: victim.size)

    @cached_property
    def firsts(self):
        """The jobs that are beyond doubt first in their leaf's order, and have nothing running."""
        lines = defaultdict(list)
        for job in sorted(self.waiting, key=self.place):
            if self.capacity.keeps_place(job):
                lines[job.leaf].append(job)
        heads = (self._head(leaf, line) for leaf, line in lines.items())
        return [job for job in heads if job and job not in self.running and self.surely_may_start(job)]

    def _head(self, leaf, line):
        if self.capacity.order[leaf] is not Order.FAIR:
            return line[0]
        busy = {job.user for job in self.running if job.leaf == leaf}
        idle = [job for job in line if job.user not in busy]
        # Between users who have nothing running, a job is first only if both priority and age say so.
        rivals = [job for job in idle if job.user != idle[0].user]
        return idle[0] if idle and all(idle[0].position < job.position for job in rivals) else None

    def expected_run_time(self, job):
        return self.estimates.of(job, self.terms[job].time_limit)

    def place(self, job):
        """Returns a key that sorts the jobs of a leaf that is not `fair`, or those of one user in a leaf that is."""
        return -job.priority, self.expected_run_time(job), job.position

    def surely_may_start(self, job):
        allowed = job.restartable or job.leaf in self.capacity.alone or self.fits_guarantee(job)
        return allowed and self.capacity.feasible(job) and not self.must_leave_room(job)

    def must_leave_room(self, job):
        """Returns whether the job can't be preempted, and would keep a first job that is put off from its guarantee."""
        firsts = () if job.restartable else (each for each in self.put_off if each.leaf == job.leaf and each is not job)
        wanted = ((each.size, total([each.size, job.size, *self.non_restartable(job.leaf)])) for each in firsts)
        return any(not within(self.capacity.guarantee[job.leaf], used, size) for size, used in wanted)

    def could_enter_guarantee(self, job, against, wanted):
        """Returns the job's lowest queue whose guarantee covers what is `wanted` of it, unless it has both jobs."""
        levels = (queue for queue in job.path[:-1] if queue not in self.capacity.alone)
        fitting = (queue for queue in levels if within(self.capacity.guarantee[queue], wanted(queue), job.size))
        return None if (level := next(fitting, None)) in against.path else level


def within(guarantee, used, size):
    """Returns whether the guarantee names a resource of `size`, and covers `used` on all of those that it names."""
    named = False
    for each in RESOURCES:
        if size[each] and guarantee[each] is not None:
            if used[each] > guarantee[each]:
                return False
            named = True
    return named


def as_victims(attempts):
    parties = defaultdict(list)
    for attempt in attempts:
        parties[attempt.job if attempt.job.gang else attempt].append(attempt)
    return [
        Victim(party[0].job, party, total(each.task.size for each in party) if party[1:] else party[0].task.size)
        for party in parties.values()
    ]


def charge(by_queue, job, size, change):
    for queue in job.path:
        by_queue[queue] = change(by_queue[queue], size)


def _count(counts, key, change):
    counts[key] = counts.get(key, 0) + change
    if not counts[key]:
        del counts[key]
