"""The transfers that are waiting for the store. Executors repeat their word, so none of this need survive a restart."""

import logging
import math
import threading
import time

log = logging.getLogger(__name__)

FORGET_AFTER = 20.0  # seconds. A waiting executor speaks every 5
LOG_EVERY = 60.0


class Delays:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[tuple[str, str], tuple[float, str]] = {}  # by job and attempt, oldest first: when, and why
        self._logged_at = -math.inf

    def note(self, job_id: str, attempt_id: str, cause: str | None) -> None:
        """With no cause, the attempt's transfer has gone on."""
        with self._lock:
            self._forget_old()
            self._waiting.pop((job_id, attempt_id), None)
            if cause:
                self._waiting[job_id, attempt_id] = time.monotonic(), cause
                if time.monotonic() > self._logged_at + LOG_EVERY:
                    self._logged_at = time.monotonic()
                    log.warning("a task is waiting for the file store", extra={"attempt": attempt_id, "cause": cause})

    def causes(self, job_id: str | None = None) -> list[str]:
        """Returns the cause for each waiting attempt of a job, or of all jobs, the latest last."""
        with self._lock:
            self._forget_old()
            return [cause for (job, _), (_, cause) in self._waiting.items() if job_id in (None, job)]

    def _forget_old(self) -> None:
        while (oldest := next(iter(self._waiting), None)) and self._waiting[oldest][
            0
        ] < time.monotonic() - FORGET_AFTER:
            del self._waiting[oldest]
