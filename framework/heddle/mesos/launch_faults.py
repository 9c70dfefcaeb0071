"""Telling the launch failures that would befall any job from those that may be one job's own.

Until an executor has registered, a launch depends on its job only through its account. So any other failure before then
is the cluster's or Heddle's. The core weighs this against what other jobs' launches do.
"""

import signal
from collections import deque
from urllib.parse import urlsplit

from heddle.core.values.events import Status
from heddle.core.values.records import Report
from heddle.mesos.resources import Json

UNSTARTED = frozenset({Report.LAUNCH_FAILED, Report.DROPPED, Report.UNHEARD_OF, Report.EXECUTOR_ENDED})
# Mesos has no reason codes for these.
ABOUT_THE_ACCOUNT = ("Failed to chown", "No such user")
NOT_FETCHED = "Failed to fetch"
REMEMBERED = 1000


class LaunchFaults:
    def __init__(self, bundle_url: str, fixed_account: bool) -> None:
        self._source = urlsplit(bundle_url).netloc.rpartition("@")[2]
        self._fixed_account = fixed_account
        self._killed: deque[str] = deque(maxlen=REMEMBERED)

    def note_exit(self, executor_id: str, wait_status: int | None) -> None:
        """An executor that was killed may have been killed by its task, before it could announce that task."""
        if wait_status == signal.SIGKILL:
            self._killed.append(executor_id)

    def judge(self, status: Status, update: Json, executor_id: str) -> None:
        """Marks the status if the fault is the cluster's, given that its attempt is staging. Adds what to check."""
        unauthorized = update.get("reason") == "REASON_TASK_UNAUTHORIZED"
        if update.get("source") == "SOURCE_EXECUTOR" or not (status.report in UNSTARTED or unauthorized):
            return
        if unauthorized or any(words in status.message for words in ABOUT_THE_ACCOUNT):
            if self._fixed_account:
                status.report = Report.LAUNCH_FAILED
                _blame_cluster(status, "tasks can't run as the account in `run_as`")
        elif NOT_FETCHED in status.message:
            _blame_cluster(status, f"the agent can't fetch the executor from {self._source}; check `public.url`")
        elif update.get("reason") == "REASON_EXECUTOR_REGISTRATION_TIMEOUT":
            _blame_cluster(status, f"the executor did not start in time; check that agents reach {self._source}")
        elif status.report is not Report.EXECUTOR_ENDED:
            status.cluster_fault = True
        elif executor_id not in self._killed:
            _blame_cluster(status, "the executor ended as it started; check `mesos.python` and the task's stderr")


def _blame_cluster(status: Status, advice: str) -> None:
    status.cluster_fault = True
    status.diagnosis = f"{advice} (Mesos says: {status.message})" if status.message else advice
