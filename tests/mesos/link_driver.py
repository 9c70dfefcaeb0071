"""Drives a Link by hand, in the place of the service and its core."""

import itertools
import sys
import time
from dataclasses import replace

from heddle.core.values.commands import Decision, Launch
from heddle.core.values.events import Disconnected, Offered, Rescinded, Status, Surveyed
from heddle.core.values.job_spec import GroupSpec, JobSpec, Step, User
from heddle.core.values.records import AttemptRecord, AttemptState, JobRecord, Report
from heddle.mesos.bundle import bundle
from heddle.mesos.launch import Launcher
from heddle.mesos.link import Link
from heddle.service.accounts import own_account
from tests.waiting import wait_until

SMALL = {"cpus": 100, "mem": 64_000}
_numbers = itertools.count(1)


class Driver:
    def __init__(self, settings, folder, framework_id=None, run_as=None, python=sys.executable, images=None, **options):
        self.bundle = folder / bundle().name
        self.bundle.write_bytes(bundle().content)
        self.launcher = Launcher(str(self.bundle), run_as, replace(settings, python=python), images=images)
        self.link = Link(
            settings, self.launcher, user=own_account(), framework_id=framework_id, wake=lambda: None, **options
        )
        self.framework_id = framework_id
        self.jobs, self.attempts, self.offers = {}, {}, {}
        self.events = []  # all of them
        self.ahead = 0.0  # of the clock
        self.vacates = True  # the answer to inverse offers
        self._unread = []
        self.link.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.link.close()

    @property
    def now(self):
        return time.monotonic() + self.ahead

    def receive(self):
        received = self.link.receive(self.now, self.jobs, self.attempts)
        self.framework_id = received.framework_id or self.framework_id
        for event in received.events:
            match event:
                case Offered():
                    self.offers[event.offer_id] = event
                case Rescinded():
                    self.offers.pop(event.offer_id, None)
                case Disconnected():
                    self.offers.clear()
                case Status(report=Report.RUNNING) if event.attempt_id in self.attempts:
                    self.attempts[event.attempt_id].state = AttemptState.RUNNING
                    self.attempts[event.attempt_id].started = self.now
                    self.attempts[event.attempt_id].sandbox = event.sandbox
        self.events += received.events
        self._unread += received.events

    def send(self, *commands):
        self.link.send(self.now, Decision(list(commands)), self.jobs, self.attempts)
        self.link.answer_maintenance(self.now, lambda _: self.vacates)

    def until(self, condition, timeout=30, acknowledge=True):
        def turn():
            self.receive()
            if acknowledge:
                self.send()
            return condition()

        try:
            return wait_until(turn, timeout)
        except TimeoutError:
            last = [event for event in self.events if not isinstance(event, Surveyed)][-8:]
            raise TimeoutError(f"{self.link.problem=}, and the last events were {last}") from None

    def expect(self, kind, where=lambda _: True, **options):
        """Wait for such an event. Each is returned once."""
        event = self.until(lambda: next((e for e in self._unread if isinstance(e, kind) and where(e)), None), **options)
        self._unread = [other for other in self._unread if other is not event]
        return event

    def count(self, kind):
        self.receive()
        return sum(isinstance(event, kind) for event in self.events)

    def status(self, attempt, report, **options):
        return self.expect(Status, lambda status: (status.attempt_id, status.report) == (attempt.id, report), **options)

    def take_offer(self, hostname=None):
        def find():
            usable = (o for o in self.offers.values() if all(o.resources.get(r, 0) >= SMALL[r] for r in SMALL))
            return next((offer for offer in usable if hostname in (None, offer.agent.hostname)), None)

        return self.offers.pop(self.until(find).offer_id)

    def job(self, command, resources=SMALL, shared=False, **group):
        spec = JobSpec("job", (GroupSpec("g", resources, (Step("main", command),), **group),), shared_executor=shared)
        job = JobRecord(f"j{next(_numbers)}", spec, User("u1"), "root.default", 0, 0.0)
        self.jobs[job.id] = job
        return job

    def attempt(self, job, agent):
        number = next(_numbers)
        attempt = AttemptRecord(f"a{number}", job.id, 0, 0, number, agent.id, agent.hostname, agent.address, None, 0, 0)
        self.attempts[attempt.id] = attempt
        return attempt

    def launch(self, command, offer=None, **options):
        return self.launch_task_of(self.job(command, **options), offer)

    def launch_task_of(self, job, offer=None):
        offer = offer or self.take_offer()
        attempt = self.attempt(job, offer.agent)
        self.send(Launch(offer.agent.id, [offer.offer_id], [attempt], 0))
        return attempt
