"""The process that fetches an executor's files. The executor stays free to hear a kill, and small."""

from __future__ import annotations

import json
import os
import signal
from functools import partial

from heddle_executor import processes
from heddle_executor.contract import ending

TYPE_CHECKING = False
if TYPE_CHECKING:
    from heddle_executor.contract import Ending, Plan


class Fetcher:
    def __init__(self, plan: Plan, inherited: dict[str, str]) -> None:
        self._answer, theirs = os.pipe()
        try:
            self.pid = processes.fork(partial(_fetch, plan, inherited), theirs)
        except OSError:
            os.close(self._answer)
            raise
        finally:
            os.close(theirs)

    def failure(self, exit_code: int) -> Ending | None:
        """Return how the waiting tasks end, or None if they have their files. Call it once the process has ended."""
        if exit_code:
            self._kill(-self.pid)
            return ending("TASK_FAILED", f"its fetch {processes.describe_exit(exit_code)}", exit_code)
        with open(self._answer, "rb") as answer:
            result: Ending | None = json.load(answer)
        return result

    def stop(self) -> None:
        self._kill(self.pid, -self.pid)  # the process first: until it has made its group, it has no children

    def _kill(self, *targets: int) -> None:
        os.close(self._answer)
        for target in targets:
            try:
                os.kill(target, signal.SIGKILL)
            except (ProcessLookupError, PermissionError):
                continue


def _fetch(plan: Plan, inherited: dict[str, str], channel: int) -> None:
    os.setpgid(0, 0)
    os.environ.update({**inherited, **plan["env"]})  # for proxies, certificates and Hadoop's settings
    from heddle_executor import downloads

    os.write(channel, json.dumps(downloads.fetch_all(plan["files"], plan["shared"])).encode())
