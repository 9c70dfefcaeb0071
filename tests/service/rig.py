"""The real loop, core and store, with a link that the test plays the master through."""

import itertools
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from types import SimpleNamespace

from heddle.core.values.commands import Launch
from heddle.core.values.events import Agent, Connected, Listing, Offered, Status, Surveyed
from heddle.core.values.job_spec import User
from heddle.core.values.records import AttemptState
from heddle.mesos.link import Condition
from heddle.service.loop import Loop
from heddle.service.service import Service
from heddle.spec.config import load_config
from heddle.spec.job import parse_job
from heddle.store.database import Database
from heddle.store.store import Store
from tests.waiting import wait_until

ADMIN = User("boss", admin=True)
U1, U2 = User("u1"), User("u2")
AGENT = Agent("a1", "n1")
TOTAL = {"cpus": 8000, "mem": 8_192_000}
TRUSTING = "embedded: {trusted: everyone}\n"
CONFIG = TRUSTING + "queues: {a: {capacity: 70%}, b: {capacity: 30%}}\n"
JOB = "{name: x, queue: a, tasks: [{name: t, command: 'true', resources: {cpus: 1, mem: 128}}]}"

_numbers = itertools.count(1)


class FakeLink:
    """Fails the test if it is asked to launch or acknowledge anything that the store doesn't hold yet."""

    wake_at = None
    problem = None

    def __init__(self, rig, *, framework_id, wake, permit):
        self.given_id, self.permit = framework_id, permit
        self.condition = Condition.CONNECTING
        self.commands, self.acknowledged, self.closed, self.torn_down = [], [], False, False
        self._rig, self._wake, self._events, self._owed = rig, wake, deque(), []
        rig.links.append(self)

    def start(self):
        self.condition = Condition.CONNECTED
        self.tell(Connected(), Surveyed([Listing(AGENT, TOTAL)]))

    def tell(self, *events):
        self._events.extend(events)
        self._wake()

    def become(self, condition):
        self.condition = condition
        self._wake()

    def receive(self, now, jobs, attempts):
        events = [self._events.popleft() for _ in range(len(self._events))]
        self._owed += [event for event in events if isinstance(event, Status)]
        framework_id = (self.given_id or f"f-{next(_numbers)}") if Connected() in events else None
        return SimpleNamespace(events=events, framework_id=framework_id)

    def answer_maintenance(self, now, vacates_in_time):
        pass

    def send(self, now, decision, jobs, attempts):
        stored = self._rig.store.jobs.attempt
        launched = [each for command in decision.commands if isinstance(command, Launch) for each in command.attempts]
        self._rig.premature += [each for each in launched if not stored(each.id)]
        self._rig.premature += [each for each in self._owed if stored(each.attempt_id).state is AttemptState.STAGING]
        self.commands += decision.commands
        self.acknowledged += self._owed
        self._owed = []

    def launched(self):
        return [each.id for command in self.commands if isinstance(command, Launch) for each in command.attempts]

    def teardown(self):
        self.torn_down = True
        self.become(Condition.REMOVED)

    def close(self):
        self.closed = True


@dataclass
class Crown:
    """Leadership that the test gives and takes."""

    epoch: int | None = 0
    leader_url: str | None = None
    problem: str | None = None


class Rig:
    def __init__(self, folder, config=CONFIG):
        self.file = folder / "heddle.yaml"
        self.file.write_text(config)
        self.links, self.premature, self.crown = [], [], Crown()

    def __enter__(self):
        config = load_config(self.file)
        self.store = Store(Database(config.store, self.file.parent / "state"))
        self.loop = Loop(config, self.store, self.crown, lambda **arguments: FakeLink(self, **arguments))
        self.service = Service(self.loop, self.store, self.file)
        self.loop.start()
        wait_until(lambda: (status := self.service.status()).ready or status.framework_removed)
        return self

    def __exit__(self, *_):
        with closing(self.store):
            self.loop.stop()
        assert self.premature == []

    def restart(self):
        self.__exit__()
        self.__enter__()

    @property
    def link(self):
        return self.links[-1]

    def submit(self, text=JOB, user=U1, key=None):
        return self.service.submit(user, parse_job(text), text, key)

    def offer(self):
        self.link.tell(Offered(f"o-{next(_numbers)}", AGENT, {"cpus": 1000, "mem": 128_000}))

    def launch(self):
        """Offers room for one task, and returns the attempt that takes it."""
        known = len(self.link.launched())
        self.offer()
        return wait_until(lambda: self.link.launched()[known:])[0]

    def report(self, attempt_id, report):
        self.link.tell(status := Status(attempt_id, report, AGENT.id))
        wait_until(lambda: status in self.link.acknowledged)

    def state(self, job_id):
        return self.store.jobs.summary(job_id).state
