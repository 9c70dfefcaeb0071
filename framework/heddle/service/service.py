"""The scheduler as other threads see it. A call that changes anything returns only after its commit."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from heddle import words
from heddle.core.values import refusals
from heddle.core.values.events import DrainHost, HoldJob, KillTasks, Reload, RetryJob, UpdateJob
from heddle.core.values.job_spec import JobSpec, User
from heddle.core.values.reasons import Code, Refused
from heddle.core.values.views import JobView, NodeView, QueueView
from heddle.mesos.errors import MesosError
from heddle.service import accounts, actions, bulk_kill, changes, logs, nodes, secrets
from heddle.service.actions import Submitted
from heddle.service.bulk_kill import JobFilter, Match
from heddle.service.changes import ReloadResult
from heddle.service.errors import Conflict, Forbidden, Overloaded, Unavailable
from heddle.service.inbox import SlicedRead
from heddle.service.loop import LOOK_UP, Loop
from heddle.service.schedules.schedules import Schedules
from heddle.service.status import ServiceStatus
from heddle.service.term import IN_DOUBT, Term
from heddle.settings import Config, MesosSettings
from heddle.spec.config import load_config
from heddle.spec.problems import InvalidFile
from heddle.spec.schedule import SCHEDULED_FOR
from heddle.store.store import Store
from heddle.store.values import Action, IssuedToken, SecretInfo, UsageTotal
from heddle.store.writer import Submission

log = logging.getLogger(__name__)

T = TypeVar("T")

PATIENCE = 25.0  # seconds that a request waits for the loop
SIGHUP = User("SIGHUP", admin=True)


class Service:
    def __init__(
        self, loop: Loop, store: Store, config_path: Path | None = None, mesos: MesosSettings | None = None
    ) -> None:
        self.store = store
        self.observers = loop.observers
        self.mesos = mesos or loop.config.mesos  # unlike the config's, these also name an embedded cluster
        self.secrets = secrets.Secrets(store.secrets, loop.config)
        self.schedules = Schedules(store, self.now, self._read, self._change, self._prepare)
        self._loop = loop
        self._config_path = config_path
        self._reloading = threading.Lock()

    @property
    def config(self) -> Config:
        return self._loop.config

    def status(self) -> ServiceStatus:
        return self._loop.status()

    def now(self) -> float:
        """Returns the scheduler's time, which a passing jump of the system's date leaves alone."""
        return self._loop.clock.now()

    def submit(
        self, user: User, spec: JobSpec, text: str, key: str | None = None, hold: bool = False, due: str | None = None
    ) -> Submitted:
        """`due` is the default of HEDDLE_SCHEDULED_FOR, for a schedule's file that is submitted once."""
        spec, submission = self._prepare(user, spec, text, key)
        if due:
            spec = replace(spec, env={SCHEDULED_FOR: due, **spec.env})
            submission = submission.running(spec)
        return self._change(lambda term: actions.submit(term, user, spec, submission, hold))

    def kill(self, user: User, job_id: str, force: bool = False) -> None:
        self._change_job(job_id, lambda term: actions.kill(term, user, job_id, force))

    def kill_matching(self, user: User, wanted: JobFilter, force: bool, dry_run: bool) -> list[Match]:
        if dry_run:
            return self._read(lambda term: bulk_kill.matching(term, user, wanted, force))
        return self._change(lambda term: bulk_kill.kill_matching(term, user, wanted, force))

    def kill_tasks(self, event: KillTasks) -> None:
        self._change_job(event.job_id, lambda term: actions.kill_tasks(term, event))

    def retry(self, event: RetryJob, file_set: str | None = None) -> None:
        """`file_set` takes the place of the job's files. A large job is slow to read, so this thread does that."""
        if stored := self.store.jobs.ended(event.job_id):
            accounts.check_submitter(self.config, stored.job.user)
        whole = replace(event, stored=stored)
        self._change_job(event.job_id, lambda term: actions.retry(term, whole, file_set, self.config.retention))

    def hold(self, event: HoldJob) -> None:
        self._change_job(event.job_id, lambda term: actions.hold(term, event))

    def update(self, event: UpdateJob) -> None:
        self._change_job(event.job_id, lambda term: actions.update(term, event))

    def move(self, user: User, job_id: str, queue: str) -> str:
        """Returns the queue's full path."""
        return self._change_job(job_id, lambda term: actions.move(term, user, job_id, queue))

    def set_priority(self, user: User, job_id: str, priority: int) -> None:
        self._change_job(job_id, lambda term: actions.set_priority(term, user, job_id, priority))

    def view_jobs(self, ids: Iterable[str]) -> dict[str, JobView]:
        """Of those that are unfinished."""
        wanted = list(ids)

        def each_view(term: Term) -> Iterator[tuple[str, JobView]]:
            return ((each, term.core.view_job(each)) for each in wanted if each in term.core.jobs)

        return dict(self._read_each(each_view))

    def ended_or_unknown(self, ids: Iterable[str]) -> list[str]:
        return self._read(lambda term: [each for each in ids if each not in term.core.jobs])

    def view_queues(self) -> list[QueueView]:
        return self._read(lambda term: term.core.view_queues())

    def view_nodes(self) -> list[NodeView]:
        return self._read_each(lambda term: term.core.each_node())

    def view_host(self, hostname: str) -> nodes.Host:
        return self._read(lambda term: nodes.view(term, hostname))

    def view_placements(self, job_id: str | None, hostnames: Iterable[str]) -> list[nodes.Placement]:
        wanted = set(hostnames)
        return self._read(lambda term: nodes.placements(term, job_id, wanted))

    def drain(self, event: DrainHost) -> None:
        _require_admin(event.by, "drain a node")
        self._change(lambda term: nodes.drain(term, event))

    def resume(self, by: User, hostname: str) -> None:
        _require_admin(by, "resume a node")
        self._change(lambda term: nodes.resume(term, by, hostname))

    def forget(self, by: User, hostname: str) -> None:
        _require_admin(by, "forget a node")
        self._change(lambda term: nodes.forget(term, by, hostname))

    def may_manage(self, user: User, owner: str, queue: str) -> bool:
        return self.manageable(user, [(owner, queue)])[0]

    def manageable(self, user: User, jobs: Iterable[tuple[str, str]]) -> list[bool]:
        """Takes the owner and the queue of each job."""
        pairs = list(jobs)
        if all(user.admin or user.name == owner for owner, _ in pairs):  # needs no core, so a standby can answer
            return [True] * len(pairs)
        return self._read(lambda term: [term.core.may_manage(user, *pair) for pair in pairs])

    def usage(self, start: float, end: float) -> list[UsageTotal]:
        now, running = self._read(lambda term: (moment := term.now(), list(term.core.open_usage(moment))))
        return self.store.usage.totals(start, end, running, as_of=now)

    def create_token(self, by: User, user: User) -> IssuedToken:
        _require_admin(by, "create a token")
        return self._change(lambda term: actions.create_token(term, by, user))

    def revoke_token(self, by: User, token_id: str) -> bool:
        """False if there is no such token."""
        holder = next((token.user for token in self.store.tokens.list() if token.id == token_id), None)
        if holder is None or holder.name != by.name or holder.admin:
            _require_admin(by, "revoke a token of an admin or of another user")
        if holder is not None:
            self._change(lambda term: actions.revoke_token(term, by, token_id))
        return holder is not None

    def set_secret(self, by: User, owner: str, name: str, value: str) -> SecretInfo:
        self._read(lambda term: secrets.check_owner(term, by, owner))
        secret = self.secrets.encrypted(by, owner, name, value, self.now())
        self._change(lambda term: secrets.put(term, by, secret))
        return secret

    def remove_secret(self, by: User, owner: str, name: str) -> bool:
        """False if there is no such secret."""
        self._read(lambda term: secrets.check_owner(term, by, owner))
        if exists := self.secrets.exists(owner, name):
            self._change(lambda term: secrets.remove(term, by, owner, name))
        return exists

    def reload(self, user: User, dry_run: bool = False) -> ReloadResult:
        """All or nothing. Raises InvalidFile, or Refused if the new queues can't take the place of the old."""
        _require_admin(user, "reload the config")
        with self._reloading:
            new = self._read_config()
            found = changes.compare(self.config, new)
            if dry_run:
                self._read(lambda term: term.core.check_reload(new.policy))
            else:
                self._change(lambda term: self._put_in_force(term, user, new, "; ".join(map(str, found))))
        return ReloadResult(not dry_run, found)

    def hang_up(self) -> None:
        """SIGHUP. It has nobody to answer, so it logs. With no core, the config is kept for the next."""
        try:
            if self._loop.refusal():
                self._adopt(self._read_config())
                log.info("config read for the next term as leader")
            elif later := [change.path for change in self.reload(SIGHUP).changes if change.needs_restart]:
                log.warning("some changes need a restart", extra={"settings": " ".join(later)})
        except Refused as refusal:
            log.error("config not reloaded", extra={"cause": words.explain(refusal.reason, self.now())})
        except (InvalidFile, Conflict, Unavailable, Overloaded) as error:
            log.error("config not reloaded", extra={"cause": str(error)})

    def teardown(self, user: User, framework_id: str) -> None:
        """Kills every job and retires the framework's id, which the caller must name."""
        _require_admin(user, "tear the framework down")
        link = self._change(lambda term: actions.begin_teardown(term, user, framework_id))
        try:
            link.teardown()
        except MesosError as error:
            raise Unavailable(f"Every job is killed, but the master has not confirmed the teardown: {error}") from None
        self._change(lambda term: None)  # the turn that answers this has stored the removal

    def register_anew(self, user: User) -> None:
        _require_admin(user, "register a new framework")
        self._change(lambda term: actions.register_anew(term, user))

    def _prepare(self, user: User, spec: JobSpec, text: str, key: str | None) -> tuple[JobSpec, Submission]:
        """Returns the job as the core and the store take it. This is the part of a submission that is off the loop."""
        accounts.check_submitter(self.config, user)
        spec = self.secrets.bind(user, spec, lambda: self._read(lambda term: term.core.queue_for(spec, user)))
        return spec, Submission.of(user, spec, text, key)

    def _read_config(self) -> Config:
        if self._config_path is None:
            raise Conflict("The scheduler was started without a config file, so there is none to reload.")
        return load_config(self._config_path)

    def _put_in_force(self, term: Term, user: User, config: Config, detail: str) -> None:
        term.apply(Reload(config.policy))
        term.audit(user, Action.RELOAD, detail=detail or "no change")
        term.after_commit.append(lambda: self._adopt(config))

    def _adopt(self, config: Config) -> None:
        self._loop.config = changes.reloaded(self.config, config)
        logs.adjust(config.log)

    def _change_job(self, job_id: str, work: Callable[[Term], T]) -> T:
        try:
            return self._change(work)
        except Refused as refusal:
            # The core forgets a job when it ends.
            if refusal.reason.code is Code.UNKNOWN_JOB and (job := self.store.jobs.summary(job_id)):
                raise Refused(refusals.JobEnding(job_id, job.queue)) from None
            raise

    def _change(self, work: Callable[[Term], T]) -> T:
        return self._ask(work, changes=True)

    def _read(self, work: Callable[[Term], T]) -> T:
        return self._ask(work, changes=False)

    def _read_each(self, work: Callable[[Term], Iterator[T]]) -> list[T]:
        """Returns all that `work` yields. The loop goes on scheduling between slices of it."""
        reading = SlicedRead(work)
        while not self._read(reading.go_on):
            pass
        return reading.found

    def _ask(self, work: Callable[[Term], T], *, changes: bool) -> T:
        if refusal := self._loop.refusal():
            raise refusal
        future: Future[T] = self._loop.inbox.put(work, changes=changes)
        deadline = time.monotonic() + PATIENCE
        while not wait([future], LOOK_UP).done:
            refusal = self._loop.refusal()
            if refusal or time.monotonic() > deadline:
                refusal = refusal or Unavailable(self.status().problem or "The scheduler is too busy to answer.")
                raise refusal if future.cancel() or not changes else Unavailable(f"{refusal} {IN_DOUBT}")
        return future.result()


def _require_admin(user: User, deed: str) -> None:
    if not user.admin:
        raise Forbidden(f"Only an admin may {deed}.")
