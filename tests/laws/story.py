"""Histories written by hand, for tests of the checker. Each node has 4 CPUs and 16 GiB, and the slack is 5 s."""

import math
from collections import defaultdict
from dataclasses import replace
from types import SimpleNamespace

from heddle.core.values.records import FlatReason
from tests.core import rig
from tests.laws import checker
from tests.laws.capacity import Node
from tests.laws.history import History
from tests.laws.sizes import size_of
from tests.laws.work import Attempt, Job

HALVES = "queues: {a: {capacity: 50%}, b: {capacity: 50%}}"


class Story:
    def __init__(self, config=HALVES, nodes=1, quota=None, **resources):
        self._nodes = [Node(each.name, size_of(each.resources)) for each in rig.nodes(nodes, **resources)]
        self._history = History(rig.policy(config), self._nodes, quota)
        self._changes, self._looks = defaultdict(lambda: defaultdict(list)), defaultdict(dict)
        self._jobs = self._attempts = 0

    def job(self, queue="a", at=0, user="u1", priority=0, **keys):
        self._jobs += 1
        job = Job(f"j{self._jobs}", rig.job(**keys), user, f"root.{queue}", priority, at, self._jobs)
        self._changes[at]["submitted"].append(job)
        return job

    def run(self, job, start=0, end=math.inf, node="n0", count=1, victim_of=None, lent_by=None):
        """With `victim_of`, the tasks are preempted for that job at `end`, and die at once."""
        for _ in range(count):
            self._attempts += 1
            attempt = Attempt(f"t{self._attempts}", job, job.tasks[0], node, start, (lent_by.id,) if lent_by else ())
            attempt.made_way_for, attempt.finished = victim_of and victim_of.id, not victim_of
            self._changes[start]["launched"].append(attempt)
            if victim_of:
                self._changes[end]["stopped"].append(attempt)
            if end < math.inf:
                self._changes[end + 0.001 * bool(victim_of)]["ended"].append(attempt)

    def running(self, queue="a", start=0, end=math.inf, count=1, node="n0", **keys):
        """Returns a job that starts all its tasks on its arrival."""
        job = self.job(queue, start, count=count, **keys)
        self.run(job, start, end, node, count)
        if end < math.inf:
            self._changes[end]["closed"].append(job)
        return job

    def drain(self, at, node):
        self._changes[at]["nodes"] = [replace(each, draining=each.name == node) for each in self._nodes]

    def lose(self, at, node):
        self._changes[at]["nodes"] = [each for each in self._nodes if each.name != node]

    def restart(self, at):
        self._changes[at]["restarted"] = True

    def hold(self, at, **held):
        self._looks[at]["held"] = {node: (job,) for node, job in held.items()}

    def say(self, at, job, *codes, **facts):
        view = SimpleNamespace(reasons=[FlatReason(code, **facts) for code in codes], reserved={})
        self._looks[at].setdefault("views", {})[job] = view

    def breaks(self, law, until=1000):
        """Returns the kinds of violation of that law."""
        history = self._history
        for time in sorted(each for each in self._changes.keys() | self._looks.keys() if each <= until):
            history.record(time, **self._changes[time])
            if look := self._looks[time]:
                history.look(time, look.get("held", history.state.held), look.get("views", {}), settled=True)
        history.last_until(until)
        return [violation.kind for violation in checker.check(history, laws=[law]).violations]
