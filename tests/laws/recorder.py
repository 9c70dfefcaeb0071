"""Runs a workload in the simulator, and writes down its history from the records and from samples of the views."""

import math
import traceback
from dataclasses import replace

from heddle.core.values.events import HoldJob, KillTasks, RetryJob, Surveyed, UpdateJob
from heddle.core.values.flat_reasons import flatten
from heddle.core.values.records import Outcome, attempt_id
from heddle.sim.cluster import Cluster, ProtocolViolation
from heddle.sim.workload import job_id
from tests.laws import checker
from tests.laws.capacity import Node
from tests.laws.history import History
from tests.laws.series import WatchedExecutors
from tests.laws.sizes import size_of
from tests.laws.work import Attempt, Job, Terms

MOST_DECISIONS = 30_000  # thirty times what a workload needs
SAMPLE_EVERY = 240.0  # seconds between looks at all jobs


def judge(workload, seed=None, **options):
    """Returns the workload's history and the verdict on it. A run that fails is judged as far as it got."""
    recorder, failure = Recorder(workload, **options), None
    try:
        recorder.play()
    except Exception as error:
        failure = error
    verdict = checker.check(recorder.history, seed)
    if failure:
        place = traceback.extract_tb(failure.__traceback__)[-1]
        facts = f"{failure} ({place.filename.rpartition('/')[2]}:{place.lineno}, in {place.name})"
        verdict.broken(0, type(failure).__name__, recorder.now, None, None, facts)
    return recorder.history, verdict


class Recorder(Cluster):
    def __init__(self, workload, budget=None, check=None):
        self._workload, scenario = workload, workload.scenario
        settings = {"offer_delay": scenario.offer_delay, "quota": scenario.quota, "time_to_die": scenario.time_to_die}
        super().__init__(scenario.policy, scenario.nodes, budget=budget, check=check, **settings)
        self._executors = WatchedExecutors(self.allocator, scenario.time_to_die, self._follow)
        self._series = {}  # by `task_id`, of each that is not yet reported: the attempts that have started in it
        self._nodes = _nodes(self.allocator.listings())
        self.history = History(scenario.policy, self._nodes, scenario.quota, scenario.offer_delay)
        self._instant = None  # of the last decision, until the views after it have been sampled
        self._changed = self._restarted = False
        self._decisions, self._sampled_at, self._unoffered = 0, -math.inf, []

    def play(self):
        scenario = self._workload.scenario
        for position, each in enumerate(scenario.arrivals):
            self.submit(each.spec, each.user, run_time=each.run_of, at=each.at, job_id=job_id(position))
        for time, happening in scenario.events:
            self.schedule(happening, at=time)
        for time in self._workload.restarts:
            self.run(time)
            self._look()
            self.restart()
            self._restarted = True
        self.run(scenario.until)
        self._look()
        self.history.last_until(self.now)

    def consult(self, events):
        if self._instant != self.now:
            self._look()
        self._instant, self._decisions = self.now, self._decisions + 1
        if self._decisions > MOST_DECISIONS:
            raise ProtocolViolation(f"more than {MOST_DECISIONS} decisions")
        decision = super().consult(events)
        surveys = [event for event in events if type(event) is Surveyed]
        nodes = _nodes(surveys[-1].agents) if surveys else self._nodes
        changes = self._changes(decision) | ({"nodes": nodes} if nodes != self._nodes else {})
        asked = [event.job_id for event in events if isinstance(event, HoldJob | KillTasks | RetryJob | UpdateJob)]
        asked += (each.job_id for each in decision.followers if each.outcome is Outcome.LOST)  # done or not, they wait
        if changed := [self._terms(key) for key in dict.fromkeys(asked) if key in self.scheduler.jobs]:
            changes["changed"] = changed
        if changes or self._restarted:
            self.history.record(self.now, restarted=self._restarted, **changes)
            self._nodes, self._changed, self._restarted = nodes, True, False
        return decision

    def _follow(self, task_id):
        """Records that a series has gone on to its next task."""
        if self._instant != self.now:
            self._look()
        first, started = self.attempts[task_id], self._series[task_id]
        last, key = started[-1], attempt_id(first.job_id, first.group, first.indexes[len(started)], 1)
        last.finished = True
        started.append(Attempt(key, last.job, last.task, last.node, self.now, follows=True))
        self.history.record(self.now, ended=[last], launched=started[-1:])
        self._instant, self._changed = self.now, True

    def _enact(self, happening):
        """Retries only what has not ended, since the checker knows each job once."""
        if isinstance(happening, RetryJob) and happening.job_id not in self.scheduler.jobs:
            return []
        return super()._enact(happening)

    def _terms(self, key):
        job, record = self.history.jobs[key], self.scheduler.jobs[key]
        unreported = sum(len(started) - 1 for started in self._series.values() if started[0].job is job)
        ready = 0 if record.ending else self.scheduler.view_job(key).groups[0].waiting - unreported
        if job.gang and any(each.job_id == key for each in self.scheduler.attempts.values()):
            ready = 0
        return job, Terms.of(record.group(0), held=record.held_by is not None), ready

    def _changes(self, decision):
        """Returns what is new in the decision's records, as arguments of `History.record`."""
        history, changes = self.history, {}
        for key, record in decision.jobs.items():
            if key not in history.jobs:
                facts = record.user.name, record.queue, record.priority, record.submitted, len(history.jobs)
                history.jobs[key] = Job(key, record.spec, *facts)
                changes.setdefault("submitted", []).append(history.jobs[key])
            if (record.ending or record.ended is not None) and history.jobs[key].closed == math.inf:
                changes.setdefault("closed", []).append(history.jobs[key])
        for key, record in decision.attempts.items():
            if not record.series:
                self._series.pop(key, None)
            attempt = self._series[key][-1] if key in self._series else history.attempts.get(key)
            if attempt.ended < math.inf if attempt else record.launched_with:
                continue  # a series' task whose end is recorded already, or one that is lost without having started
            if not attempt:
                job = history.jobs[record.job_id]
                attempt = Attempt(key, job, job.tasks[record.group], record.node_id, self.now, record.borrowed_from)
                changes.setdefault("launched", []).append(attempt)
                if record.series:
                    self._series[key] = [attempt]
            if record.ended is not None:
                attempt.finished = record.outcome in (Outcome.FINISHED, Outcome.FAILED) or (
                    record.outcome is Outcome.KILLED and not attempt.job.gang
                )
                changes.setdefault("ended", []).append(attempt)
            elif record.stopping and not history.state.live.get(attempt):
                attempt.made_way_for = record.made_way_for
                changes.setdefault("stopped", []).append(attempt)
        return changes

    def _look(self):
        """Samples the views as the last instant left them. The time is already that of the next instant."""
        if self._instant is None:
            return
        history, scheduler, then, self._instant = self.history, self.scheduler, self._instant, None
        state, jobs = history.state, history.jobs
        held = {each.id: tuple(map(jobs.get, each.held_for)) for each in scheduler.view_nodes() if each.held_for}
        settled = self.now - then > history.slack
        everyone = then - self._sampled_at >= SAMPLE_EVERY * (1 if settled else 2)
        if everyone:
            self._sampled_at, watched = then, [jobs[key] for key in scheduler.jobs]
        elif self._changed or held != state.held:
            watched = [job for holders in held.values() for job in holders]
            watched += [*state.promises, *state.yielding, *state.put_off, *self._unoffered]
            if len(state.capacity.guarantee) > 2:  # with a single queue, nobody else has a guarantee
                watched += state.firsts
        elif not (watched := self._unoffered):
            return
        views = {job: _view(scheduler, job) for job in dict.fromkeys(watched) if job.id in scheduler.jobs}
        self._unoffered = [job for job, view in views.items() if any(each.code == "no_offer" for each in view.reasons)]
        history.look(then, held, views, everyone and settled)
        self._changed = False


def _view(scheduler, job):
    """Returns the job's view, with its reasons in the flat form that users see."""
    view = scheduler.view_job(job.id)
    return replace(view, reasons=tuple(map(flatten, view.reasons)))


def _nodes(listings):
    return [
        Node(each.agent.id, size_of(each.total), each.agent.attributes, each.draining, size_of(each.foreign))
        for each in listings
    ]
