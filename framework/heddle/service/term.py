"""One core, from its recovery until it is dropped. A turn is: apply, decide, commit, and only then speak.

Whatever goes wrong, the cure is the same: drop the term and build another from the store. So a core that has run
ahead of the store is never heard from.
"""

import logging
import math
import secrets
from collections import ChainMap
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import TypeAlias

from heddle.core.scheduler import Scheduler
from heddle.core.values import waits
from heddle.core.values.commands import Decision
from heddle.core.values.events import Disconnected, Event, Status
from heddle.core.values.job_spec import User
from heddle.core.values.policy import Policy
from heddle.core.values.reasons import Reason, Refused
from heddle.core.values.records import JobRecord, Report
from heddle.mesos.link import Condition, Link
from heddle.service.clock import Clock
from heddle.service.cycle import Cycle
from heddle.service.errors import Conflict, Forbidden, Unavailable
from heddle.service.inbox import Request
from heddle.service.schedules.timetable import Timetable
from heddle.store.errors import StoreError
from heddle.store.values import Action, AuditLine
from heddle.store.writer import Batch, Writer

log = logging.getLogger(__name__)
audit_log = logging.getLogger("heddle.audit")

Connect: TypeAlias = Callable[[str | None], Link]  # takes the framework's id, if it has one

REMOVED = (
    "The master has removed this framework, and its tasks are dead. Jobs are kept, and wait. "
    "Run `heddle framework renew` to register under a new id and go on."
)
IN_DOUBT = "The request may or may not have taken effect. It is safe to repeat; a submission, under the same key."


class Term:
    def __init__(self, policy: Policy, writer: Writer, clock: Clock, connect: Connect) -> None:
        self.core = Scheduler(policy)
        self.timetable = Timetable()
        self.writer = writer
        self.link: Link | None = None  # None while the framework is removed
        self.wake_at = 0.0
        self.decided: dict[str, JobRecord] = {}  # the jobs that the last decision changed, for `after_commit`
        self.launch_pause: waits.LaunchesPaused | None = None  # as of the last turn, for any thread to read
        self._clock = clock
        self._connect = connect
        self.marks = writer.marks()
        clock.move_past(self.marks.clock)
        # A store that reads may still not write. Find that out before troubling the master.
        self.stored = replace(self.marks, clock=clock.now())
        writer.commit(Decision(), Batch(), self.stored)
        self._begin()

    def now(self) -> float:
        return self._clock.now()

    def apply(self, event: Event) -> None:
        self.core.apply(self.now(), event)

    def next_job_id(self) -> str:
        """The random part keeps ids apart even when a restored backup sets the count back."""
        return f"j-{self.marks.last_job + 1}-{secrets.token_hex(3)}"

    def audit(
        self, user: User, action: Action, job_id: str | None = None, detail: str = "", time: float | None = None
    ) -> None:
        self.batch.audit.append(AuditLine(time or self.now(), user.name, action, job_id, detail))

    def turn(self, requests: Iterable[Request["Term"]]) -> Cycle:
        began = perf_counter()
        events = self._receive()
        taken: list[Request[Term]] = []
        try:
            for request in requests:
                taken.append(request)
                self._carry_out(request)
            now = self.now()
            decision = self.core.decide(now)
            self.decided = decision.jobs
            self.timetable.follow(decision.jobs.values(), now)
            self.batch.schedules = self.timetable.take_changes()
            decided = perf_counter()
            self._commit(now, decision)
            committed = perf_counter()
            for deed in self.after_commit:
                deed()
        except Exception as error:
            for request in taken:
                if not request.future.done():
                    request.future.set_exception(Unavailable(f"{problem_of(error)} {IN_DOUBT}"))
            raise
        self._send(now, decision)
        self._note_pause(self.core.launch_pause())
        jobs = ChainMap(decision.jobs, self.core.jobs)  # type: ignore[arg-type]
        seconds = (committed - decided, perf_counter() - began)
        cycle = Cycle(now, events, decision, jobs, self.submitted, self._refused, self.batch.schedules.runs, *seconds)
        self._begin()
        return cycle

    def close(self) -> None:
        """Only ever closes the stream: the framework and its tasks go on."""
        if link := self.link:
            self.link = None
            link.close()

    def _begin(self) -> None:
        self.batch = Batch()
        self.submitted: list[JobRecord] = []
        self.after_commit: list[Callable[[], None]] = []
        self._refused: list[Reason] = []

    def _note_pause(self, pause: waits.LaunchesPaused | None) -> None:
        if pause and not self.launch_pause:
            log.error("launches are paused; no job is used up", extra={"node": pause.host, "cause": pause.message})
        elif self.launch_pause and not pause:
            log.info("launches are no longer paused")
        self.launch_pause = pause

    def _receive(self) -> list[Event]:
        if self.link is None:
            return []
        removed = self.link.condition is Condition.REMOVED  # read first, so that what came before it is received
        now = self.now()
        received = self.link.receive(now, self.core.jobs, self.core.attempts)
        events = received.events
        if received.framework_id is not None:
            self.marks = replace(self.marks, framework_id=received.framework_id)
        for event in events:
            self.core.apply(now, event)
        if removed:
            self._write_off(now)
        return events

    def _write_off(self, now: float) -> None:
        """The id is dead. Taking a new one unasked would undo an operator's teardown, so that waits for a command."""
        self.close()
        self.marks = replace(self.marks, framework_removed=True)
        self.core.apply(now, Disconnected())
        for attempt in list(self.core.attempts.values()):
            report = Report.KILLED if attempt.stopping else Report.LOST
            self.core.apply(now, Status(attempt.task_id, report, message="The master has removed the framework."))

    def _carry_out(self, request: Request["Term"]) -> None:
        """Even a refusal waits for the commit, since it may rest on an earlier request of this turn."""
        try:
            self.after_commit.append(partial(request.future.set_result, request.work(self)))
        except (Refused, Conflict, Forbidden, Unavailable) as refusal:
            self.after_commit.append(partial(request.future.set_exception, refusal))
            if isinstance(refusal, Refused):
                self._refused.append(refusal.reason)

    def _commit(self, now: float, decision: Decision) -> None:
        self.marks = replace(self.marks, clock=self.stored.clock)
        changed = decision.jobs or decision.attempts or decision.usage or decision.hosts
        if changed or self.batch or self.marks != self.stored:
            self.marks = replace(self.marks, clock=now)
            self.writer.commit(decision, self.batch, self.marks)
            self.stored = self.marks
        for line in self.batch.audit:
            facts = {"action": line.action, "user": line.user, "job": line.job_id, "detail": line.detail or None}
            audit_log.info("audit", extra=facts)

    def _send(self, now: float, decision: Decision) -> None:
        if self.link is None and not self.stored.framework_removed:
            self.link = self._connect(self.stored.framework_id)
            self.link.start()
        if self.link:
            if self.batch.secrets:
                self.link.expire_secrets()
            self.link.send(now, decision, self.core.jobs, self.core.attempts)
            self.link.answer_maintenance(now, self.core.vacates_in_time)
        times = (decision.wake_at, self.link.wake_at if self.link else None)
        self.wake_at = min((time for time in times if time is not None), default=math.inf)


def problem_of(error: Exception) -> str:
    if isinstance(error, StoreError):
        return f"{str(error).rstrip('.')}."
    return f"The scheduler met an unexpected {type(error).__name__}, and is rebuilding its state. See its log."
