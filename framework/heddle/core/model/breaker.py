"""A circuit breaker for launches that fail for a cause outside the job, such as an executor that can't be fetched.

Several such failures in a row pause launches: a job that has launched a task is then held until the next round of
probes. A job that has yet to try is never held, so a job whose failures only look like the cluster's delays no other.
The first launch that works ends the pause.
"""

from dataclasses import dataclass, field
from itertools import islice

from heddle.core.model.timers import Timer
from heddle.core.values import waits
from heddle.core.values.records import AttemptRecord

FIRST_WAIT, LONGEST_WAIT = 1.0, 15.0  # between rounds of probes; it doubles
JOBS_PER_ROUND = 100
# A pause ends when no launch has failed for so long, as when there is no room for a probe. An agent takes 60 s to give
# up on an executor.
FORGET_AFTER = 90.0


@dataclass(slots=True)
class Streak:
    """The failures since the last launch that worked."""

    count: int = 0
    jobs: set[str] = field(default_factory=set)  # unfinished
    nodes: set[str] = field(default_factory=set)
    last_at: float = 0.0
    last_host: str = ""
    last_message: str = ""


class Breaker:
    def __init__(self) -> None:
        self.timer: Timer | None = None  # for the next round of probes; set exactly while launches are paused
        self.held: dict[str, None] = {}  # the ids of jobs, longest held first
        self.failed_at: dict[str, float] = {}  # by the id of each job whose latest launch failed
        self.streak = Streak()
        # By the id of each node whose latest launch worked: when the first since its last failure did, and the latest.
        self._worked: dict[str, tuple[float, float]] = {}
        self._wait = FIRST_WAIT

    @property
    def paused(self) -> bool:
        return self.timer is not None

    @property
    def paused_across_jobs(self) -> bool:
        return self.paused and len(self.streak.jobs) > 1

    def note_failure(self, attempt: AttemptRecord, now: float) -> bool:
        """Returns whether the job is excused.

        It is to blame if another job's launch has worked on the same node since its own previous failure. A launch
        that began before any had worked there may have met the end of the cluster's fault.
        """
        previous, worked = self.failed_at.get(attempt.job_id), self._worked.pop(attempt.node_id, None)
        self.failed_at[attempt.job_id] = now
        if previous is not None and worked is not None and previous <= worked[1] and worked[0] <= attempt.launched:
            return False
        streak = self.streak
        streak.count += 1
        streak.jobs.add(attempt.job_id)
        streak.nodes.add(attempt.node_id)
        streak.last_at, streak.last_host, streak.last_message = now, attempt.hostname, attempt.message
        return True

    def note_success(self, attempt: AttemptRecord, now: float) -> None:
        self.failed_at.pop(attempt.job_id, None)
        self._worked[attempt.node_id] = self._worked.get(attempt.node_id, (now, now))[0], now

    def forget(self, job_id: str) -> None:
        self.held.pop(job_id, None)
        self.failed_at.pop(job_id, None)
        self.streak.jobs.discard(job_id)

    def is_stale(self, now: float) -> bool:
        return not self.streak.jobs or now >= self.streak.last_at + FORGET_AFTER

    def next_wait(self) -> float:
        wait, self._wait = self._wait, min(2 * self._wait, LONGEST_WAIT)
        return wait

    def release_probes(self) -> list[str]:
        """Returns the ids of the jobs that may now launch one more task."""
        released = list(islice(self.held, JOBS_PER_ROUND))
        for job_id in released:
            del self.held[job_id]
        return released

    def reset(self) -> list[str]:
        """Ends the streak and any pause. Returns the ids of the jobs that were held."""
        released = list(self.held)
        self.timer, self.held, self.streak, self._wait = None, {}, Streak(), FIRST_WAIT
        return released

    def reason(self) -> waits.LaunchesPaused | None:
        if self.timer is None:
            return None
        streak = self.streak
        return waits.LaunchesPaused(streak.count, streak.last_host, streak.last_message, retry_at=self.timer.at)
