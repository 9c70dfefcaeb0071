"""The real core and link, in virtual time. The test plays the master: JSON goes in, and JSON comes out."""

import copy
import itertools

from heddle.core.scheduler import Scheduler
from heddle.core.values.commands import Decision, Decline
from heddle.core.values.events import Recover, Rescinded, Submit, Surveyed
from heddle.core.values.job_spec import User
from heddle.mesos.launch import Launcher
from heddle.mesos.link import Link
from heddle.spec.config import parse_config
from heddle.spec.job import parse_job
from tests.core import invariants
from tests.mesos.offered import offer, scalar
from tests.waiting import wait_until

# An offer's id that is sent after all else, in each direction, to learn that all else has arrived.
MARKER = "marker"


def resources(cpus, mem=None):
    return [scalar("cpus", cpus), scalar("mem", mem or cpus * 1024)]


ONE, FOUR = resources(1), resources(4)


class CoreOnLink:
    def __init__(self, master, config="{}", **agents):
        """Each agent is given by its resources."""
        self.master, self.policy = master, parse_config(config).policy
        self.now = 1000.0
        self.jobs, self.attempts = {}, {}  # what a store would hold
        self._numbers = itertools.count(1)
        listings = [
            {"agent_info": {"id": {"value": name}, "hostname": name}, "total_resources": total}
            for name, total in agents.items()
        ]
        master.agents = {"agents": listings}
        self._start(None)

    def close(self):
        self.link.close()

    def resubscribe(self):
        self.master.stream.put(None)
        self._receive_until(lambda event: isinstance(event, Surveyed))
        self.turn()

    def restart(self):
        self.close()
        self._start("f1")

    def _start(self, framework_id):
        self.core = Scheduler(self.policy)
        for job in self.jobs.values():
            attempts = [copy.copy(each) for each in self.attempts.values() if each.job_id == job.id]
            self.core.apply(self.now, Recover(copy.copy(job), attempts))
        launcher = Launcher("/executor.pyz", None, self.master.settings())
        self.link = Link(self.master.settings(), launcher, user="u1", framework_id=framework_id, wake=lambda: None)
        self.link.start()
        self._receive_until(lambda event: isinstance(event, Surveyed))
        self.turn()

    def submit(self, cpus=1, mem=None, queue="default", **task):
        task = {"name": "t", "command": "true", "resources": {"cpus": cpus, "mem": mem or cpus * 1024}, **task}
        job_id = f"j{next(self._numbers)}"
        self.turn(Submit(job_id, parse_job(str({"name": "x", "queue": queue, "tasks": [task]})), User("u1")))
        return job_id

    def offer(self, agent, offered, turn=True, **more):
        offer_id = f"o{next(self._numbers)}"
        self.master.tell("OFFERS", offers=[offer(*offered, id=offer_id, agent=agent, **more)])
        if turn:
            self.turn()
        return offer_id

    def report(self, task_id, state, **fields):
        self.master.update(task_id, state, agent_id={"value": self.attempts[task_id].node_id}, **fields)
        self.turn()

    def wait(self, seconds):
        end = self.now + seconds
        while self.now < end:
            self.now = max(self.now, min(end, self._wake_at or end))
            self.turn()

    def turn(self, *events, batched=False):
        """Apply all that the master has said, then these events, and deliver the decision.

        With `batched`, the link translates all of it before the core applies any.
        """
        self.master.tell("RESCIND", offer_id={"value": MARKER})
        if batched:
            wait_until(lambda: MARKER in repr(self.link._inbox.copy()))
        self._receive_until(lambda event: event == Rescinded(MARKER))
        for event in events:
            self.core.apply(self.now, event)
        decision = self.core.decide(self.now)
        invariants.check(self.core)
        self.jobs |= decision.jobs
        self.attempts |= decision.attempts
        self._wake_at = decision.wake_at
        for each in (decision, Decision([Decline([MARKER], 0)])):
            self.link.send(self.now, each, self.core.jobs, self.core.attempts)
        marker = {"offer_ids": [{"value": MARKER}], "filters": {"refuse_seconds": 0}}
        self.master.requests.remove(
            wait_until(
                lambda: next((each for each in self.master.requests if each.call.get("decline") == marker), None)
            )
        )

    def _receive_until(self, is_last):
        def receive():
            events = self.link.receive(self.now, self.core.jobs, self.core.attempts).events
            for event in events:
                self.core.apply(self.now, event)
            return any(map(is_last, events))

        wait_until(receive)

    def launched(self, job_id=None):
        """The ids of the tasks that the master has been asked to start."""
        operations = (each for call in self.master.calls("ACCEPT") for each in call["operations"])
        ids = (task["task_id"]["value"] for each in operations for task in each["launch"]["task_infos"])
        return [each for each in ids if job_id in (None, self.attempts[each].job_id)]

    def killed(self):
        return [call["task_id"]["value"] for call in self.master.calls("KILL")]

    def answered(self):
        calls = self.master.calls("ACCEPT") + self.master.calls("DECLINE")
        return [each["value"] for call in calls for each in call["offer_ids"]]
