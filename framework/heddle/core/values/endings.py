"""Why a task or a job has ended short of success. These are stored, so a new fact must allow None."""

from typing import Literal, TypeAlias

from heddle.core.values.codes import Code, Facts
from heddle.core.values.records import JobState


class TaskEnded(Facts):
    code: Literal[Code.TASK_FAILED, Code.TASK_LOST]
    group: str
    index: int
    host: str  # these three are of its last attempt
    report: str
    message: str | None
    attempts: int
    maximum: int | None  # None if it has attempts left, but is not restartable


class TasksKilled(Facts, code=Code.TASKS_KILLED):
    group: str
    tasks: int


class Killed(Facts, code=Code.KILLED):
    user: str


class Lifetime(Facts, code=Code.LIFETIME):
    queue: str
    lifetime: float


class GangTimeout(Facts, code=Code.GANG_TIMEOUT):
    placed: int
    members: int


class DependencyFailed(Facts, code=Code.DEPENDENCY_FAILED):
    dependency: str
    state: JobState


Ending: TypeAlias = TaskEnded | TasksKilled | Killed | Lifetime | GangTimeout | DependencyFailed
