"""The service's one connection to Mesos: events in for the core, and its decisions out as calls.

Network threads only move raw events and finished calls. All translation happens on the thread that owns the core,
which never waits for the master.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from heddle.core.values.commands import (
    CloseSeries,
    Decision,
    Decline,
    Kill,
    Launch,
    Reserve,
    Resume,
    Revive,
    SetTimeLimit,
    Suppress,
    Suspend,
)
from heddle.core.values.events import (
    Connected,
    Disconnected,
    Event,
    NodeLost,
    Rescinded,
    Status,
    Vacated,
)
from heddle.core.values.records import AttemptRecord, JobRecord, Report
from heddle.mesos.calls import Call, Calls
from heddle.mesos.census import Census
from heddle.mesos.inverse_offers import InverseOffers
from heddle.mesos.launch import Launcher, executor_message
from heddle.mesos.offers import OfferBook
from heddle.mesos.reconciliation import Reconciler
from heddle.mesos.reservations import Reservations
from heddle.mesos.resources import Json
from heddle.mesos.subscriber import Closed, Condition, News, Opened, Subscriber, Undelivered
from heddle.mesos.subscription import Subscription
from heddle.mesos.survey import Survey
from heddle.settings import MesosSettings

__all__ = ["Condition", "Link", "Received"]

log = logging.getLogger(__name__)

LARGEST_BATCH = 1500  # of events in one turn, and of the offers of one event

Jobs: TypeAlias = Mapping[str, JobRecord]
Attempts: TypeAlias = Mapping[str, AttemptRecord]


@dataclass(slots=True)
class Received:
    events: list[Event] = field(default_factory=list)
    framework_id: str | None = None  # comes with Connected, and must be stored before anything is launched


@dataclass(slots=True)
class Session:
    """A subscription as the core has been told of it, which may lag behind what has become of it."""

    subscription: Subscription
    calls: Calls
    reconciler: Reconciler
    opened: float
    inverse_offers: InverseOffers
    acknowledgements: list[Call] = field(default_factory=list)
    replies: list[Call] = field(default_factory=list)


class Link:
    """`permit` fences it: while that says no, nothing is sent. `wake` is called when there is something to receive."""

    def __init__(
        self,
        settings: MesosSettings,
        launcher: Launcher,
        *,
        user: str,
        framework_id: str | None,
        wake: Callable[[], None],
        permit: Callable[[], bool] = lambda: True,
        webui_url: str | None = None,
    ) -> None:
        self._launcher = launcher
        self._isolations = launcher.isolations
        self.expire_secrets = launcher.expire_secrets
        self.expire_secrets()  # another leader may have changed them
        self._wake = wake
        self._woken = False
        self._inbox: deque[News | Status] = deque()
        self._book = OfferBook(settings.rack_attribute)
        self._offers_read: list[Event] = []  # of an event whose rest is first in the inbox
        self._reservations = Reservations(settings)
        self._census = Census(settings.role)
        self._session: Session | None = None
        self._subscriber = Subscriber(settings, user, webui_url, framework_id, permit, self._put, wake)

    @property
    def condition(self) -> Condition:
        return self._subscriber.condition

    @property
    def problem(self) -> str | None:
        return self._subscriber.problem

    @property
    def wake_at(self) -> float | None:
        """When `send` is next due, even with nothing decided."""
        return self._session.reconciler.wake_at if self._session else None

    def start(self) -> None:
        self._subscriber.start()

    def close(self) -> None:
        """Tasks go on running, and the framework's id stays good until its failover timeout."""
        self._subscriber.close()

    def teardown(self) -> None:
        """Kill every task and retire the framework's id, for good. Blocks, and may be called from any thread."""
        self._subscriber.teardown()

    def receive(self, now: float, jobs: Jobs, attempts: Attempts) -> Received:
        """Returns what has arrived, as events. The records are as the core has them before it applies any of those."""
        self._woken = False
        received = Received()
        for _ in range(min(len(self._inbox), LARGEST_BATCH)):
            self._read(now, self._inbox.popleft(), received, jobs, attempts)
            if self._offers_read:
                break
        received.events += self._isolations.news()
        if self._inbox:
            self._wake()
        return received

    def send(self, now: float, decision: Decision, jobs: Jobs, attempts: Attempts) -> None:
        """Call only once the decision, and so all that has been received, is in the store."""
        if not (session := self._session):
            return
        calls = [*session.replies, *self._carry_out(now, session, decision, jobs)]
        # On the connection of the ACCEPTs and after them, since a question that overtook one would be told GONE.
        for question in session.reconciler.questions(now, attempts):
            calls.append(session.calls.reconcile((each, attempts[each].node_id) for each in question))
        if calls:
            session.subscription.commands.send(calls)
        if session.acknowledgements:
            session.subscription.acknowledgements.send(session.acknowledgements)
        session.replies, session.acknowledgements = [], []

    def answer_maintenance(self, now: float, vacates_in_time: Callable[[str], bool]) -> None:
        """Tells the master of which agents we will have left in time. Call after `send`."""
        if (session := self._session) and (calls := list(session.inverse_offers.answers(now, vacates_in_time))):
            session.subscription.commands.send(calls)

    def _put(self, news: News | Status) -> None:
        self._inbox.append(news)
        if not self._woken:
            self._woken = True
            self._wake()

    def _read(self, now: float, news: News | Status, received: Received, jobs: Jobs, attempts: Attempts) -> None:
        events = received.events
        match news:
            case dict() if self._session:
                self._read_event(self._session, news, events, jobs, attempts)
            case Opened(subscription, framework_id):
                own = Calls(framework_id)
                self._session = Session(subscription, own, Reconciler(now), now, InverseOffers(own))
                received.framework_id = framework_id
                self._isolations.tell_afresh()
                events.append(Connected())
            case Closed():
                self._session = None
                self._book.clear()
                events.append(Disconnected())
            case Survey() if self._session:
                events.append(self._census.read(news))
                for agent in (each.agent for each in news.agents if not each.draining):
                    self._isolations.watch(agent.id, agent.address, agent.hostname)
            case Undelivered(calls, why):
                unsent = (each for call in calls for each in call.launches)
                events += (Status(each, Report.DROPPED, message=why, cluster_fault=True) for each in unsent)
            case Status():
                events.append(news)

    def _read_event(self, session: Session, event: Json, events: list[Event], jobs: Jobs, attempts: Attempts) -> None:
        try:
            events += self._translate(session, event, jobs, attempts)
        except (KeyError, TypeError, ValueError):
            # It may have held offers. Starting afresh gives them back.
            log.exception("the master's event can't be read", extra={"event": event.get("type")})
            session.subscription.end("an event could not be read")

    def _translate(self, session: Session, event: Json, jobs: Jobs, attempts: Attempts) -> Iterator[Event]:
        kind = event.get("type", "")
        body = event.get(kind.lower(), {})
        if kind == "UPDATE":
            yield from self._updated(session, body["status"], jobs, attempts)
        elif kind == "UPDATE_OPERATION_STATUS":
            self._operation_updated(session, body["status"])
        elif kind == "OFFERS":
            yield from self._read_offers(session, body.get("offers", []))
        elif kind == "RESCIND":
            self._book.take([body["offer_id"]["value"]])
            yield Rescinded(body["offer_id"]["value"])
        elif kind == "INVERSE_OFFERS":
            yield from session.inverse_offers.add(body.get("inverse_offers", []))
        elif kind == "RESCIND_INVERSE_OFFER":
            yield from session.inverse_offers.rescind(body["inverse_offer_id"]["value"])
        elif kind == "FAILURE" and "executor_id" in body:
            self._launcher.faults.note_exit(body["executor_id"]["value"], body.get("status"))
            yield Vacated(body["agent_id"]["value"])
        elif kind == "FAILURE" and "agent_id" in body:
            self._note(session, body["agent_id"]["value"], present=False)
            yield NodeLost(body["agent_id"]["value"])

    def _updated(self, session: Session, update: Json, jobs: Jobs, attempts: Attempts) -> Iterator[Status]:
        session.reconciler.heard(update["task_id"]["value"])
        if status := self._launcher.status(update, attempts):
            attempt = attempts.get(status.attempt_id)
            if attempt and attempt.started is None and status.exit_code is not None:
                yield Status(attempt.task_id, Report.RUNNING, status.node_id)  # no brief task is announced
            if attempt and attempt.launched <= session.opened and status.report in (Report.FETCHING, Report.RUNNING):
                self._announce(session, update, attempt, jobs[attempt.job_id])
                self._isolations.watch(attempt.node_id, attempt.address, attempt.hostname)  # it may never be offered
            yield status
        if update.get("reason") == "REASON_AGENT_DRAINING":
            session.subscription.survey_wanted.set()
        if "uuid" in update and "agent_id" in update:
            session.acknowledgements.append(session.calls.acknowledge(update))

    def _operation_updated(self, session: Session, status: Json) -> None:
        self._reservations.note_outcome(status)
        if status["state"] != "OPERATION_FINISHED":
            session.subscription.survey_wanted.set()  # from which the core learns what is really reserved
        if "uuid" in status:
            session.acknowledgements.append(session.calls.acknowledge_operation(status))

    def _announce(self, session: Session, update: Json, attempt: AttemptRecord, job: JobRecord) -> None:
        """Tells an adopted attempt where its scheduler is now. Mesos may drop that, so reconciliation repeats it."""
        if message := self._launcher.announcement(update, attempt, job):
            session.replies.append(session.calls.message(message))

    def _read_offers(self, session: Session, offers: list[Json]) -> list[Event]:
        """Returns none until all are read, which may take several turns, so that the core chooses among them all."""
        read, self._offers_read = self._offers_read, []
        read += [self._offered(session, offer) for offer in offers[:LARGEST_BATCH]]
        if rest := offers[LARGEST_BATCH:]:
            self._inbox.appendleft({"type": "OFFERS", "offers": {"offers": rest}})
            read, self._offers_read = [], read
        return read

    def _offered(self, session: Session, offer: Json) -> Event:
        offered = self._book.add(offer)
        offered.reserved = bool(self._reservations.among(offer.get("resources", ())))
        self._note(session, offered.agent.id, present=True)
        self._isolations.watch(offered.agent.id, offered.agent.address, offered.agent.hostname)
        return offered

    def _note(self, session: Session, agent_id: str, present: bool) -> None:
        if self._census.note(agent_id, present):
            session.subscription.survey_wanted.set()

    def _carry_out(self, now: float, session: Session, decision: Decision, jobs: Jobs) -> Iterator[Call]:
        launches = [command for command in decision.commands if isinstance(command, Launch)]
        unreserving = [self._reservations.undo(self._book.find(launch.offer_ids)) for launch in launches]
        accepted = self._launcher.accept(launches, jobs, self._book)
        for status in accepted.refused:
            self._put(status)
        for accept, operations in zip(accepted.calls, unreserving, strict=True):
            accept["operations"][:0] = operations
        accepts = iter(accepted.calls)
        for command in decision.commands:
            match command:
                case Launch():
                    call = session.calls.accept(next(accepts))
                    for attempt_id in call.launches:
                        session.reconciler.launched(now, attempt_id)
                    yield call
                case Reserve(_, offer_ids, resources, refuse):
                    operations = self._reservations.replace(self._book.take(offer_ids), resources)
                    yield session.calls.operate(offer_ids, operations, refuse)
                case Decline(offer_ids, refuse):
                    self._book.take(offer_ids)
                    yield session.calls.decline(offer_ids, refuse)
                case Kill(attempt_id, node_id, grace):
                    yield session.calls.kill(attempt_id, node_id, grace)
                case Suspend() | Resume() | SetTimeLimit() | CloseSeries():
                    yield session.calls.message(executor_message(command))
                case Revive():
                    yield session.calls.revive()
                case Suppress():
                    yield session.calls.suppress()
