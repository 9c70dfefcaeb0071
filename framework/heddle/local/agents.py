"""The agents' half of the embedded cluster: executors, tasks and their status updates."""

import secrets
import threading
import time
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from uuid import uuid4

from heddle.core.values.resources import Amounts
from heddle.local import room, sandboxes
from heddle.local.containers import Containers
from heddle.local.room import Room
from heddle.local.schema import Rejected, event
from heddle.local.state import TERMINAL, Executor, Node, Stream, Task
from heddle.mesos.resources import Json

SHUTDOWN_GRACE = 3.0


class Agents:
    def __init__(
        self, machine: Amounts, lock: threading.Lock, tell: Callable[[Json], None], on_free: Callable[[], None]
    ) -> None:
        self.tasks: dict[str, Task] = {}  # until the last update is acknowledged
        self.executors: dict[str, Executor] = {}  # by token
        self._idle = dict(machine)
        self._waiting: dict[Task, None] = {}  # for the machine to have room, oldest first
        self._lock, self._tell, self._on_free = lock, tell, on_free
        self._containers = Containers()

    def launch(self, node: Node, info: Json, framework: Json) -> None:
        executor_id = info["executor"]["executor_id"]["value"]
        if not (executor := node.executors.get(executor_id)):
            size = room.from_json(info["executor"].get("resources", []))
            executor = Executor(executor_id, info["executor"], node, framework, size, secrets.token_urlsafe())
            node.executors[executor_id] = self.executors[executor.token] = executor
            node.used += size
        task = Task(info["task_id"]["value"], info, executor, room.from_json(info["resources"]))
        self.tasks[task.id] = executor.tasks[task.id] = task
        node.used += task.size
        self._waiting[task] = None
        self._admit()

    def kill(self, task: Task, call: Json) -> None:
        executor = task.executor
        if task.state in TERMINAL:
            return
        if not task.delivered:
            self._end(task, "TASK_KILLED", "REASON_TASK_KILLED_DURING_LAUNCH", "Killed before it was delivered")
            if not executor.tasks and not executor.stream:
                self._destroy(executor)
        elif executor.stream:
            executor.stream.put(event("KILL", **{key: call[key] for key in ("task_id", "kill_policy") if key in call}))

    def shut_down(self, executor: Executor) -> None:
        if executor.stream:
            executor.stream.put({"type": "SHUTDOWN"})
        timer = threading.Timer(SHUTDOWN_GRACE if executor.stream else 0, self._destroy_later, [executor])
        timer.daemon = True
        timer.start()

    def shut_down_all(self) -> None:
        self._waiting.clear()
        self.tasks.clear()
        for executor in self.executors.values():
            self.shut_down(executor)

    def acknowledge(self, task: Task, uuid: str) -> None:
        if task.updates and task.updates[0]["uuid"] == uuid:
            task.updates.popleft()
            self.forward(task)
            if task.state in TERMINAL and not task.updates:
                del self.tasks[task.id]

    def forward(self, task: Task) -> None:
        if task.updates and self.tasks.get(task.id) is task:
            self._tell(event("UPDATE", status=task.updates[0]))

    def executor_call(self, executor: Executor, call: Json) -> Stream | None:
        if call["executor_id"]["value"] != executor.id:
            raise Rejected("the token is another executor's", 403)
        if call["type"] == "SUBSCRIBE":
            return self._subscribe(executor, call["subscribe"])
        if not executor.stream:
            raise Rejected("Executor is not subscribed", 403)
        if call["type"] == "UPDATE":
            self._on_update(executor, executor.stream, call["update"]["status"])
        elif call["type"] == "MESSAGE":
            self._tell(event("MESSAGE", **_origin(executor), data=call["message"]["data"]))
        elif call["type"] != "HEARTBEAT":
            raise Rejected(f"the embedded cluster has no call {call['type']}")
        return None

    def _subscribe(self, executor: Executor, subscribe: Json) -> Stream:
        if executor.stream:
            executor.stream.put(None)
        stream = executor.stream = Stream()
        agent = executor.node.describe() | {"id": {"value": executor.node.id}, "port": executor.node.port}
        stream.put(
            event("SUBSCRIBED", executor_info=executor.info, framework_info=executor.framework, agent_info=agent)
        )
        for update in subscribe.get("unacknowledged_updates", []):
            self._on_update(executor, stream, update["status"])
        for task in executor.tasks.values():
            self._deliver(task)
        return stream

    def _on_update(self, executor: Executor, stream: Stream, status: Json) -> None:
        task = executor.tasks.get(status["task_id"]["value"])
        if task and all(update["uuid"] != status["uuid"] for update in task.updates):
            self._update(task, status)
        stream.put(event("ACKNOWLEDGED", task_id=status["task_id"], uuid=status["uuid"]))

    def _end(self, task: Task, state: str, reason: str, message: str) -> None:
        status = {"task_id": {"value": task.id}, "state": state, "reason": reason, "message": message}
        status |= _origin(task.executor) | {"source": "SOURCE_AGENT", "uuid": b64encode(uuid4().bytes).decode()}
        self._update(task, status)

    def _update(self, task: Task, status: Json) -> None:
        task.state = status["state"]
        task.updates.append({"timestamp": time.time(), **status, "agent_id": {"value": task.executor.node.id}})
        if len(task.updates) == 1:
            self.forward(task)
        if task.state in TERMINAL:
            del task.executor.tasks[task.id]
            self._waiting.pop(task, None)
            self._release(task.executor.node, task.size, task.admitted)

    def _release(self, node: Node, size: Room, admitted: bool) -> None:
        node.used -= size
        for name in node.shared if admitted else ():
            self._idle[name] += size[name]
        self._admit()
        self._on_free()

    def _admit(self) -> None:
        """Start the tasks that the machine has room for. One that must wait isn't overtaken on what it lacks."""
        lacking: set[str] = set()
        for task in list(self._waiting):
            executor = task.executor
            size = task.size + (Counter() if executor.admitted else executor.size)
            needed = {name for name in executor.node.shared if size[name]}
            lacking |= {name for name in needed if size[name] > self._idle[name]}
            if needed & lacking or executor.destroyed:
                continue
            for name in needed:
                self._idle[name] -= size[name]
            del self._waiting[task]
            task.admitted = True
            if not executor.admitted:
                executor.admitted = True
                threading.Thread(target=self._run, args=[executor], daemon=True).start()
            self._deliver(task)

    def _deliver(self, task: Task) -> None:
        if task.admitted and not task.delivered and task.executor.stream:
            task.delivered = True
            task.executor.stream.put(event("LAUNCH", task=task.info))

    def _run(self, executor: Executor) -> None:
        """The life of one executor, on a thread of its own."""
        code, reason, message = -1, "REASON_EXECUTOR_TERMINATED", "Executor terminated"
        try:
            sandbox = sandboxes.create(executor.node.folder, executor.framework["id"]["value"], executor.id)
            for uri in executor.info["command"].get("uris", []):
                sandboxes.fetch(uri, sandbox)
            with self._lock:
                if not executor.destroyed:
                    settings = _settings(executor) | dict.fromkeys(["MESOS_SANDBOX", "MESOS_DIRECTORY"], str(sandbox))
                    executor.process = self._containers.start(executor.info["command"], sandbox, settings)
            if executor.process:
                code = self._containers.wait(executor.process)
        except (OSError, ValueError, TypeError) as error:
            reason, message = "REASON_CONTAINER_LAUNCH_FAILED", f"Failed to launch container: {error}"
        with self._lock:
            self._remove(executor, reason, message, wait_status=code << 8 if code >= 0 else -code)

    def _destroy_later(self, executor: Executor) -> None:
        with self._lock:
            self._destroy(executor)

    def _destroy(self, executor: Executor) -> None:
        executor.destroyed = True
        if not executor.process:
            self._remove(executor, "REASON_EXECUTOR_TERMINATED", "Executor terminated", wait_status=-1)
        elif executor.process.returncode is None:
            self._containers.destroy(executor.process)

    def _remove(self, executor: Executor, reason: str, message: str, wait_status: int) -> None:
        if not self.executors.pop(executor.token, None):
            return
        executor.destroyed = True
        del executor.node.executors[executor.id]
        for task in list(executor.tasks.values()):
            crossed_its_exit = executor.stream and not task.delivered
            self._end(task, "TASK_DROPPED" if crossed_its_exit else "TASK_FAILED", reason, message)
        if executor.stream:
            executor.stream.put(None)
        self._tell(event("FAILURE", **_origin(executor), status=wait_status))
        self._release(executor.node, executor.size, executor.admitted)


def _origin(executor: Executor) -> Json:
    return {"agent_id": {"value": executor.node.id}, "executor_id": {"value": executor.id}}


def _settings(executor: Executor) -> dict[str, str]:
    return {
        "MESOS_AGENT_ENDPOINT": f"127.0.0.1:{executor.node.port}",
        "MESOS_FRAMEWORK_ID": executor.framework["id"]["value"],
        "MESOS_EXECUTOR_ID": executor.id,
        "MESOS_SLAVE_ID": executor.node.id,
        "MESOS_EXECUTOR_AUTHENTICATION_TOKEN": executor.token,
        "MESOS_EXECUTOR_SHUTDOWN_GRACE_PERIOD": f"{SHUTDOWN_GRACE:g}secs",
        "MESOS_CHECKPOINT": "0",  # so that executors end with their tasks, should this process be killed
    }
