"""What the embedded cluster knows. One lock guards all of it."""

import subprocess
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue
from typing import TypeAlias

from heddle.local.room import Room
from heddle.mesos.resources import Json
from heddle.settings import EmbeddedNode

Stream: TypeAlias = SimpleQueue[Json | None]  # the events of one subscription; None ends it

TERMINAL = {"TASK_FINISHED", "TASK_FAILED", "TASK_KILLED", "TASK_ERROR", "TASK_DROPPED", "TASK_GONE", "TASK_LOST"}


@dataclass(slots=True, eq=False)
class Node:
    id: str
    spec: EmbeddedNode
    port: int
    folder: Path
    total: Room
    shared: set[str]  # the resources that it draws from the machine
    used: Room = field(default_factory=Counter)
    offered: Room = field(default_factory=Counter)
    refusals: list[tuple[float, Room]] = field(default_factory=list)  # until when, and what
    executors: dict[str, "Executor"] = field(default_factory=dict)

    def describe(self) -> Json:
        attributes = ({"rack": self.spec.rack} if self.spec.rack else {}) | dict(self.spec.attributes)
        listed = [{"name": name, "type": "TEXT", "text": {"value": value}} for name, value in attributes.items()]
        return {"hostname": self.spec.name, "attributes": listed}


@dataclass(slots=True, eq=False)
class Executor:
    id: str
    info: Json
    node: Node
    framework: Json
    size: Room
    token: str
    tasks: dict[str, "Task"] = field(default_factory=dict)  # those that have not ended
    admitted: bool = False  # the machine has had room for it, so it is starting or running
    process: subprocess.Popen[bytes] | None = None
    stream: Stream | None = None
    destroyed: bool = False


@dataclass(slots=True, eq=False)
class Task:
    id: str
    info: Json
    executor: Executor
    size: Room
    state: str = "TASK_STAGING"
    admitted: bool = False
    delivered: bool = False  # to its executor
    updates: deque[Json] = field(default_factory=deque)  # unacknowledged; only the first has been sent
