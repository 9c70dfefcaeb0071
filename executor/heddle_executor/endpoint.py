"""Where the leading scheduler is. It is kept in a file, so that news of a failover reaches every process."""

from __future__ import annotations

import json
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from heddle_executor.contract import Endpoint

FILE = ".heddle-scheduler.json"


def read() -> Endpoint:
    with open(_path(), "rb") as file:
        scheduler: Endpoint = json.load(file)
    return scheduler


def write(scheduler: Endpoint) -> None:
    with open(draft := f"{_path()}.new", "w") as file:
        json.dump(scheduler, file)
    os.replace(draft, _path())


def _path() -> str:
    return f"{os.environ['MESOS_DIRECTORY']}/{FILE}"
