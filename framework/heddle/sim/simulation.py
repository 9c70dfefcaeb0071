"""Runs a scenario to its end and gathers the results."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from heddle.core.scheduler import Scheduler
from heddle.core.values import endings, refusals
from heddle.core.values.events import (
    HoldJob,
    KillJob,
    KillTasks,
    MoveJob,
    Reload,
    RetryJob,
    SetPriority,
    Submit,
    UpdateJob,
)
from heddle.core.values.flat_reasons import flatten, unflatten
from heddle.core.values.reasons import Reason
from heddle.core.values.records import AttemptRecord
from heddle.sim import summary
from heddle.sim.cluster import Cluster
from heddle.sim.history import History, jobs_not_started, usage_by_queue
from heddle.sim.results import NOT_SUBMITTED, REJECTED, AttemptRow, Curves, JobRow, RefusedEvent, Results, Summary
from heddle.sim.series import Waits
from heddle.sim.workload import Arrival, Scenario, job_id
from heddle.words import explain

EVENT_NAMES: Mapping[type, str] = {
    KillJob: "kill",
    KillTasks: "kill",
    RetryJob: "retry",
    HoldJob: "hold",
    UpdateJob: "update",
    MoveJob: "move",
    SetPriority: "prioritise",
    Reload: "reload",
}


class Simulation:
    def __init__(self, scenario: Scenario, check: Callable[[Scheduler], object] | None = None) -> None:
        self.scenario = scenario
        self.cluster = Cluster(
            scenario.policy,
            scenario.nodes,
            offer_delay=scenario.offer_delay,
            quota=scenario.quota,
            time_to_die=scenario.time_to_die,
            check=check,
        )
        self._history = History(self.cluster, (time for time, _ in scenario.events))
        self._arrivals = {job_id(position): arrival for position, arrival in enumerate(scenario.arrivals)}
        for each_id, arrival in self._arrivals.items():
            self.cluster.submit(
                arrival.spec, arrival.user, run_time=arrival.run_of, at=arrival.at, job_id=each_id, hold=arrival.hold
            )
        for time, happening in scenario.events:
            self.cluster.schedule(happening, at=time)

    @property
    def jobs_ended(self) -> int:
        """Rejected ones included."""
        return len(self.cluster.jobs) - len(self.cluster.scheduler.jobs) + len(self._rejections())

    def run(self) -> Results:
        self.cluster.run(self.scenario.until)
        refused = self._rejections()
        jobs = [self._job_row(each_id, arrival, refused.get(each_id)) for each_id, arrival in self._arrivals.items()]
        attempts = [self._attempt_row(attempt) for attempt in self.cluster.attempts.values()]
        curves = Curves(
            capacity=self._history.capacity,
            guaranteed=self._history.guaranteed,
            used=usage_by_queue([*self.cluster.usage, *self.cluster.scheduler.open_usage(self.cluster.now)]),
            jobs_not_started=jobs_not_started(self.cluster.jobs.values()),
        )
        return Results(self._summary(jobs, attempts, curves), jobs, attempts, curves)

    def _rejections(self) -> dict[str, Reason]:
        return {each.event.job_id: each.reason for each in self.cluster.refusals if isinstance(each.event, Submit)}

    def _summary(self, jobs: Sequence[JobRow], attempts: Sequence[AttemptRow], curves: Curves) -> Summary:
        end = self.cluster.last_change if self.scenario.until is None else self.scenario.until
        return Summary(
            duration=end,
            nodes=len(self.scenario.nodes),
            jobs=summary.count_jobs(jobs),
            attempts=summary.count_attempts(attempts),
            waits=Waits.of(attempt.waited for attempt in attempts),
            job_waits=summary.job_waits(jobs),
            bounded_slowdown=summary.bounded_slowdown(jobs),
            locality=summary.locality_rates(attempts),
            utilisation=summary.utilisation(curves, end),
            queues=summary.summarise_queues(curves, self._history.leaves, attempts, end),
            refused_events=list(self._refused_events()),
            notes=self.scenario.notes,
        )

    def _job_row(self, each_id: str, arrival: Arrival, refusal: Reason | None) -> JobRow:
        name, facts = arrival.spec.name, (each_id, arrival.user.name, arrival.tasks, arrival.at)
        if refusal:
            return JobRow(name, arrival.spec.queue, REJECTED, self._explain(refusal, arrival.at), refusal.code, *facts)
        if not (job := self.cluster.jobs.get(each_id)):
            words = "The simulation ended before it was submitted."
            return JobRow(name, arrival.spec.queue, "pending", words, NOT_SUBMITTED, *facts)
        reason = job.reason and unflatten(job.reason)
        if not reason and job.ended is None:
            reason = next(iter(self.cluster.scheduler.view_job(each_id).reasons), None)
        why, code = (self._explain(reason, self.cluster.now), reason.code) if reason else (None, None)
        return JobRow(name, job.queue, job.state, why, code, *facts, job.started, job.ended)

    def _attempt_row(self, attempt: AttemptRecord) -> AttemptRow:
        job = self.cluster.jobs[attempt.job_id]
        return AttemptRow(
            job=job.spec.name,
            group=job.spec.groups[attempt.group].name,
            index=attempt.index,
            user=job.user.name,
            queue=self._history.queue_of.get(attempt.id, job.queue),
            node=attempt.hostname,
            locality=attempt.locality,
            start=attempt.launched,
            end=attempt.ended,
            outcome=attempt.outcome,
            job_id=job.id,
            attempt=attempt.number,
            waited=round(attempt.waited, summary.DIGITS),
            suspended=round(attempt.suspended_until(self.cluster.now), summary.DIGITS),
            made_way_for=self._name(attempt.made_way_for),
        )

    def _refused_events(self) -> Iterator[RefusedEvent]:
        for refusal in self.cluster.refusals:
            if event := EVENT_NAMES.get(type(refusal.event)):
                event = event if getattr(refusal.event, "held", True) else "release"
                job = self._name(getattr(refusal.event, "job_id", None))
                why = self._explain(refusal.reason, refusal.time)
                yield RefusedEvent(refusal.time, event, job, why, refusal.reason.code)

    def _explain(self, reason: Reason, now: float) -> str:
        """Returns the reason's sentence, with jobs called by their names, as a scenario knows them."""
        if isinstance(reason, refusals.UnknownJob):
            return "The job had already ended, or been rejected."
        if isinstance(reason, refusals.UnknownDependency):
            return f"It depends on {self._name(reason.job)}, which was rejected."
        if isinstance(reason, endings.DependencyFailed):
            return explain(replace(reason, dependency=self._name(reason.dependency) or reason.dependency), now)
        flat = flatten(reason)
        return explain(unflatten(replace(flat, jobs=tuple(self._name(each) or each for each in flat.jobs))), now)

    def _name(self, each_id: str | None) -> str | None:
        return self._arrivals[each_id].spec.name if each_id in self._arrivals else None
