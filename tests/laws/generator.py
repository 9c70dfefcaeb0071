"""Makes a small, crowded workload from a seed. Settings of scheduling stay at their defaults, but for `max_wait`."""

import math
import random
from dataclasses import dataclass, replace

from heddle.core.values.events import HoldJob, KillTasks, RetryJob, TaskName, UpdateJob
from heddle.core.values.job_spec import Constraint, GangSpec, GroupSpec, JobSpec, Step, User
from heddle.core.values.policy import Allotment, Order, Percent, Policy, Portions, QueueSpec, Weight
from heddle.sim.cluster import AddNode, DrainNode, ForeignUse, LoseNode, Node, ResumeNode
from heddle.sim.workload import Arrival, Failure, GroupRuns, Scenario, job_id

GIB = 1024
ENDLESS = 100_000  # tasks
SHORTEST_FROM = 10_000  # from this seed on, most leaves that would be `fifo` are `shortest`
SERIES_FROM = 1_000_000  # from this seed on, some jobs begin with brief tasks, which run in series
BACKLOGS_FROM = 2_000_000  # from this seed on, none do, and every leaf has an endless backlog behind its other jobs
ATTEMPTS = 300  # about so many keep a cluster full for a whole run
FIRST_TRY_FAILS = Failure(frozenset({1, 2}))
PERCENTAGES = {
    1: [(100,)],
    2: [(50, 50), (50, 50), (75, 25), (99, 1), (100, 0)],
    3: [(50, 25, 25), (40, 40, 20), (50, 50, 0), (70, 29, 1)],
}


@dataclass(frozen=True)
class Workload:
    scenario: Scenario
    restarts: list[float]


def generate(seed):
    return _Generator(seed).workload()


def _amounts(cpus, gib, gpus=0):
    amounts = {"cpus": cpus, "mem": gib * GIB, "gpus": gpus}
    return {name: round(amount * 1000) for name, amount in amounts.items() if amount}


class _Generator:
    def __init__(self, seed):
        self._dice = dice = random.Random(seed)
        self._pick = dice.choice
        self._with_shortest = SHORTEST_FROM <= seed < BACKLOGS_FROM
        self._with_brief_tasks = SERIES_FROM <= seed < BACKLOGS_FROM
        self._with_backlogs = seed >= BACKLOGS_FROM
        self._steady = self._chance(0.1)  # no task ends by itself, so preemption has to come to rest
        self._span = 4000.0 if self._steady else self._pick([2400.0, 3600.0])
        self._limited = self._pick([0, 0.3, 0.3, 0.7, 1])  # the part of the jobs that have a time limit
        with_gpus = self._chance(0.35)
        self._nodes = [self._node(n, with_gpus and (n == 0 or self._chance(0.25))) for n in range(dice.randint(2, 6))]
        self._cpus, self._gpus = (
            sum(each.resources.get(name, 0) for each in self._nodes) // 1000 for name in ("cpus", "gpus")
        )
        self._leaves, self._gpu_leaves = [], []
        self._quota = self._some_quota() if self._chance(0.2) else None

    def workload(self):
        policy = Policy(QueueSpec("root", self._queues("", self._pick([1 + self._with_backlogs, 2, 2, 2, 2, 3, 3]))))
        arrivals = [each for leaf in self._leaves for each in self._background(leaf)]
        arrivals += [self._arrival(self._pick(self._leaves)) for _ in range(self._dice.randint(3, 8))]
        if self._with_brief_tasks:
            arrivals = self._with_series(arrivals)
        scenario = Scenario(
            policy,
            self._nodes,
            sorted(arrivals, key=lambda arrival: arrival.at),
            sorted(self._events(), key=lambda event: event[0]),
            offer_delay=self._pick([0.0, 0.0, 0.5, 1.0]),
            until=self._span,
            quota=self._quota,
            time_to_die=self._pick([0.0, 0.0, 3.0, 60.0]),
        )
        restarts = sorted(self._time(0.8) + 0.25 for _ in range(self._pick([0, 0, 0, 1, 2])))
        if self._with_brief_tasks and self._chance(0.3):
            restarts.insert(0, self._pick([0.15, 0.35, 1.1]))
        return Workload(self._with_users(scenario) if self._chance(0.3) and not self._steady else scenario, restarts)

    def _with_series(self, arrivals):
        """Adds a job whose first tasks are mostly brief, and one that needs its room while it runs in series."""
        sweep = self._arrival(self._pick(self._leaves), 0.0, "small", ENDLESS)
        long, brief = sweep.runs[0].seconds, (0.125,)  # a series then has eight tasks, of which one is long
        mixed = (brief * 7 + long[:1]) * self._cpus
        runs = GroupRuns(brief * self._dice.randint(self._cpus, self._cpus + 7) + mixed + long * ATTEMPTS)
        sweep = replace(sweep, spec=replace(sweep.spec, shared_executor=True), runs=(runs,))
        rival = self._arrival(self._pick(self._leaves), self._pick([0.2, 0.3, 0.7]), self._pick(["large", "gang"]))
        return [sweep, rival, *(replace(each, at=each.at or self._pick([0.4, 1.2, 3.0])) for each in arrivals)]

    def _with_users(self, scenario):
        """Adds failing tasks and `max_parallel`, and users who hold, update, kill and retry."""
        arrivals, events = list(scenario.arrivals), list(scenario.events)
        for position in self._dice.sample(range(len(arrivals)), min(4, len(arrivals))):
            arrival = arrivals[position]
            if not arrival.spec.gang:
                group = replace(arrival.spec.groups[0], max_parallel=self._pick([None, 1, 2, 5]))
                runs = replace(arrival.runs[0], failures=self._pick([(), (FIRST_TRY_FAILS,)]))
                arrivals[position] = replace(arrival, spec=replace(arrival.spec, groups=(group,)), runs=(runs,))
            at = arrival.at
            for request in self._requests(job_id(position), arrival):
                events.append((at := at + self._time(0.1), request))
        return replace(scenario, arrivals=arrivals, events=sorted(events, key=lambda event: event[0]))

    def _requests(self, job, arrival):
        by, longest = arrival.user, max(arrival.runs[0].seconds)
        limit = UpdateJob(job, by, time_limit=longest * self._pick([1, 2, 5, math.inf]))
        choices = [[HoldJob(job, by), HoldJob(job, by, held=False)], [limit]]
        if not arrival.spec.gang:
            choices.append([UpdateJob(job, by, max_parallel=self._pick([1, 3, math.inf]))])
            choices.append([KillTasks(job, [TaskName("work", 0)], by), RetryJob(job, by)])
        return [request for choice in self._dice.sample(choices, 2) for request in choice]

    def _chance(self, probability):
        return self._dice.random() < probability

    def _time(self, part):
        """Returns a whole second in the first `part` of the run, or much earlier if demand is to be steady."""
        return float(self._dice.randint(1, int(self._span * part * (0.2 if self._steady else 1))))

    def _node(self, number, with_gpus):
        cpus = self._pick([2, 4, 4, 4, 8])
        resources = _amounts(cpus, cpus * self._pick([2, 4, 4]), self._pick([1, 2, 4]) * with_gpus)
        return Node(f"n{number}", resources, attributes={"zone": ("ab"[number % 2],)})

    def _queues(self, parent, count):
        if self._chance(0.6):
            capacities = [Portions(Percent(each)) for each in self._pick(PERCENTAGES[count])]
        else:
            capacities = [Portions(Weight(self._pick([1, 1, 2, 3]))) for _ in range(count)]
        queues = [
            self._queue(parent, name, each) for name, each in zip("xyz" if parent else "abc", capacities, strict=False)
        ]
        if not parent and self._gpus and isinstance(capacities[0].rest, Weight) and self._chance(0.7):
            only_gpus = Portions(None, {"gpus": 1000 * self._dice.randint(1, self._gpus)})
            queues.append(QueueSpec("g", allotment=Allotment(only_gpus)))
            self._leaves.append("g")
            self._gpu_leaves.append("g")
        return tuple(queues)

    def _queue(self, parent, name, capacity):
        maximum = Portions()
        if self._chance(0.15) and capacity.rest.value < 99:
            percent = max(self._pick([50, 75]), capacity.rest.value)
            maximum = self._pick([Portions(Percent(percent)), Portions(None, {"cpus": 10 * self._cpus * percent})])
        if not parent and len(self._leaves) < 3 and self._chance(0.2):
            return QueueSpec(name, self._queues(f"{name}.", 2), Allotment(capacity, maximum))
        self._leaves.append(parent + name)
        leaf = QueueSpec(name, (), Allotment(capacity, maximum), order=Order.FAIR if self._chance(0.25) else None)
        if self._with_shortest and not leaf.order and self._chance(0.8):
            return replace(leaf, order=Order.SHORTEST, max_wait=self._pick([120.0, 600.0, 1200.0, None]))
        return leaf

    def _some_quota(self):
        part = self._pick([0.5, 0.75])
        gib = sum(node.resources["mem"] for node in self._nodes) / 1000 / GIB
        return _amounts(math.ceil(self._cpus * part), self._pick([0, math.ceil(gib * part), math.ceil(gib / 4)]))

    def _events(self):
        for _ in range(self._pick([0, 0, 0, 1, 1, 2])):
            node, start = self._pick(self._nodes), self._time(0.6)
            half = {name: node.resources[name] // 2 for name in ("cpus", "mem")}
            there, back = self._pick(
                [(LoseNode(node.name), AddNode(node)), (DrainNode(node.name), ResumeNode(node.name))] * 2
                + [(ForeignUse(node.name, half), ForeignUse(node.name, {}))]
            )
            yield start, there
            if self._chance(0.6):
                yield start + self._time(0.3), back

    def _background(self, leaf):
        """Returns what keeps a leaf busy: one endless job, a stream of short ones, or nothing."""
        kind, start = self._pick(["endless", "endless", "stream", None]), self._pick([0.0, 0.0, self._time(0.3)])
        if self._with_backlogs:
            endless = self._arrival(leaf, 0.0, "small", ENDLESS)
            return [replace(endless, spec=replace(endless.spec, priority=-1))]
        if kind == "endless":
            return [self._arrival(leaf, start, self._pick(["small", "small", "small", "large"]), ENDLESS)]
        if kind == "stream" and not self._steady:
            first = self._arrival(leaf, start, "small", max(2, self._cpus // 3))
            times = (float(round(start + n * self._span / 8)) for n in range(8))
            return [Arrival(at, first.spec, first.user, first.runs) for at in times if at < self._span]
        return []

    def _arrival(self, leaf, at=None, shape=None, count=None):
        shape = shape or self._pick(["small", "small", "large", "large", "gang", "gang", "gang"])
        usual = self._span * self._cpus / ATTEMPTS
        seconds = usual * self._pick([0.5, 1, 1, 2] if count else [0.3, 1, 1, 3, 8])
        runs = tuple(float(max(5, round(seconds * self._dice.uniform(0.5, 1.5)))) for _ in range(self._pick([1, 7, 7])))
        if self._steady or (not count and self._chance(0.04)):
            runs = (math.inf,)
        keys = {"restartable": not self._chance(0.1)}
        if runs[0] < math.inf and self._chance(self._limited):
            keys["time_limit"] = max(runs) * self._pick([1, 1.5, 3])
        groups = [self._group("work", leaf, shape, count, keys)]
        if shape == "gang" and self._chance(0.2):
            groups.insert(0, self._group("driver", leaf, "small", 1, keys))
        priority = self._pick([0, 0, 0, 0, -1] if count == ENDLESS else [0, 0, 0, 1, 2])
        spec = JobSpec(shape, tuple(groups), f"root.{leaf}", priority, GangSpec() if shape == "gang" else None)
        user = User(self._pick(["u1", "u2", "u3"]))
        return Arrival(self._time(0.5) if at is None else at, spec, user, (GroupRuns(runs),) * len(groups))

    def _seats(self, resources, extra):
        """Returns about how many such tasks the empty cluster holds, so that most gangs can start some day."""
        seats = [min(node.resources.get(name, 0) // asked for name, asked in resources.items()) for node in self._nodes]
        most = sum(min(each, extra.get("max_per_host", each)) for each in seats) // (3 if "constraints" in extra else 1)
        return min([most, *(limit // resources[name] for name, limit in (self._quota or {}).items())])

    def _group(self, name, leaf, shape, count, keys):
        whole = self._pick(self._nodes).resources["cpus"] // 1000
        cpus = self._pick({"small": [1, 1, 1, 2], "large": [whole, whole, 3, 4], "gang": [1, 1, 2, 2, 4]}[shape])
        wants_gpus = self._gpus and self._chance(0.85 if leaf in self._gpu_leaves else 0.2)
        resources = _amounts(cpus, cpus * self._pick([1, 1, 2, 2, 4]), self._pick([1, 1, 2]) if wants_gpus else 0)
        host = (self._pick(self._nodes).name,)
        extras = [{"constraints": (each,)} for each in (Constraint("zone", ("a",)), Constraint("hostname", host))]
        extras += [{"constraints": (Constraint("hostname", host, negated=True),)}, {"max_per_host": self._pick([1, 2])}]
        extra = self._pick(extras) if self._chance(0.25) else {}
        if shape == "gang":
            count = max(2, min(12, round(self._seats(resources, extra) * self._pick([0.25, 0.5, 0.5, 0.75, 1]))))
        count = count or self._pick([1, 1, 2, 3] if shape == "large" else [1, 3, 8, 20])
        return GroupSpec(name, resources, (Step("main", "true"),), count=count, **keys, **extra)
