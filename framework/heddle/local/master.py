"""The master's half of the embedded cluster: one framework at a time, its offers and its calls."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Sequence
from uuid import uuid4

from heddle.core.values.resources import UNIT, Amounts
from heddle.local import room
from heddle.local.agents import Agents
from heddle.local.room import Room
from heddle.local.schema import Rejected, event
from heddle.local.state import Executor, Node, Stream
from heddle.mesos.resources import Json

HEARTBEAT_INTERVAL = 15.0
DEFAULT_REFUSAL = 5.0
VALID_ID = re.compile(r"(?!\.\.?\Z)[^/\\\x00-\x1f\x7f]{1,255}")  # ids become folders' names


class Master:
    def __init__(self, nodes: Sequence[Node], machine: Amounts, quota: Amounts) -> None:
        self.lock = threading.Lock()
        self.allocation_due = threading.Event()
        self.agents = Agents(machine, self.lock, self._tell, self.allocation_due.set)
        self.stream_id = ""
        self._nodes = {node.id: node for node in nodes}
        self._quota = quota
        self._framework: Json = {}
        self._removed: set[str] = set()
        self._stream: Stream | None = None
        self._suppressed = False
        self._closed = False
        self._offers: dict[str, tuple[Node, Room]] = {}
        self._handlers: dict[str, Callable[[Json], None]] = {
            "ACCEPT": self._accept,
            "DECLINE": self._decline,
            "REVIVE": self._revive,
            "SUPPRESS": self._suppress,
            "KILL": self._kill,
            "SHUTDOWN": self._shutdown,
            "ACKNOWLEDGE": self._acknowledge,
            "RECONCILE": self._reconcile,
            "MESSAGE": self._message,
            "TEARDOWN": self._teardown,
        }

    @property
    def _role(self) -> str:
        return str((self._framework.get("roles") or [self._framework.get("role", "*")])[0])

    def scheduler_call(self, call: Json, stream_id: str | None) -> Stream | None:
        kind = call["type"]
        if self._closed:
            raise Rejected("the embedded cluster is stopping", 503)
        if kind == "SUBSCRIBE":
            return self._subscribe(call["subscribe"]["framework_info"], call.get("framework_id"))
        if kind not in self._handlers:
            raise Rejected(f"the embedded cluster has no call {kind}")
        if call["framework_id"] != self._framework.get("id"):
            raise Rejected("Framework cannot be found")
        if not self._stream:
            raise Rejected("Framework is not subscribed", 403)
        if stream_id != self.stream_id:
            raise Rejected("The stream ID in this request is not that of the current subscription")
        self._handlers[kind]({} if kind in ("REVIVE", "SUPPRESS", "TEARDOWN") else call[kind.lower()])
        return None

    def operator_call(self, kind: str) -> Json:
        if kind == "GET_AGENTS":
            return event(kind, agents=[_listing(node) for node in self._nodes.values()])
        if kind == "GET_QUOTA":
            limits = {name: {"value": amount / UNIT} for name, amount in self._quota.items()}
            return event(kind, status={"configs": [{"role": self._role, "limits": limits}]})
        raise Rejected(f"the embedded cluster has no call {kind}")

    def disconnect(self, stream: Stream | None) -> None:
        if stream and stream is self._stream:
            stream.put(None)
            self._stream = None
            self._take_back(list(self._offers))

    def close(self) -> None:
        self._closed = True
        self.disconnect(self._stream)
        self.agents.shut_down_all()

    def allocate(self) -> None:
        if not self._stream or self._suppressed:
            return
        offers = []
        for node in self._nodes.values():
            node.refusals = [refusal for refusal in node.refusals if refusal[0] > time.monotonic()]
            free = node.total - node.used - node.offered
            worthwhile = free["cpus"] >= 10 or free["mem"] >= 32 * UNIT
            if worthwhile and not any(free <= refused for _, refused in node.refusals):
                offers.append(self._offer(node, free))
        if offers:
            self._tell(event("OFFERS", offers=offers))

    def _offer(self, node: Node, free: Room) -> Json:
        offer_id = uuid4().hex
        self._offers[offer_id] = node, free
        node.offered += free
        allocation = {"allocation_info": {"role": self._role}} if "roles" in self._framework else {}
        return {
            "id": {"value": offer_id},
            "framework_id": self._framework["id"],
            "agent_id": {"value": node.id},
            "url": {"scheme": "http", "address": {"hostname": "127.0.0.1", "ip": "127.0.0.1", "port": node.port}},
            "resources": [resource | allocation for resource in room.to_json(free)],
            "executor_ids": [{"value": executor_id} for executor_id in node.executors],
            **node.describe(),
            **allocation,
        }

    def _tell(self, message: Json) -> None:
        if self._stream:
            self._stream.put(message)

    def _subscribe(self, info: Json, framework_id: Json | None) -> Stream:
        if info.get("id") != framework_id:
            raise Rejected("'framework_id' differs from 'subscribe.framework_info.id'")
        framework_id = framework_id or {"value": f"local-{uuid4().hex[:12]}"}
        stream = Stream()
        if framework_id["value"] in self._removed or not VALID_ID.fullmatch(framework_id["value"]):
            stream.put(event("ERROR", message="Framework has been removed"))
            stream.put(None)
            return stream
        self._tell(event("ERROR", message="Framework failed over"))
        self.disconnect(self._stream)
        if self._framework and self._framework["id"] != framework_id:
            self._teardown({})
        self._framework = info | {"id": framework_id}
        self._stream, self.stream_id = stream, str(uuid4())
        stream.put(event("SUBSCRIBED", framework_id=framework_id, heartbeat_interval_seconds=HEARTBEAT_INTERVAL))
        for task in self.agents.tasks.values():
            self.agents.forward(task)
        self._revive({})
        return stream

    def _teardown(self, _: Json) -> None:
        self._removed.add(self._framework["id"]["value"])
        self._framework = {}
        self.disconnect(self._stream)
        self.agents.shut_down_all()

    def _take_back(self, offer_ids: Sequence[str]) -> list[tuple[Node, Room]]:
        taken = [self._offers.pop(offer_id) for offer_id in offer_ids if offer_id in self._offers]
        for node, offered in taken:
            node.offered -= offered
        return taken

    def _decline(self, call: Json) -> None:
        for node, offered in self._take_back([each["value"] for each in call.get("offer_ids", [])]):
            _refuse(node, offered, call)

    def _accept(self, call: Json) -> None:
        tasks = [task for each in call.get("operations", []) for task in each["launch"].get("task_infos", [])]
        sizes = [(room.from_json(t["resources"]), room.from_json(t["executor"].get("resources", []))) for t in tasks]
        taken = self._take_back([each["value"] for each in call["offer_ids"]])
        if len(taken) < len(call["offer_ids"]) or len({node for node, _ in taken}) != 1:
            for task in tasks:
                self._answer(task, "TASK_DROPPED", "REASON_INVALID_OFFERS", "Task launched with invalid offers")
            return
        node = taken[0][0]
        left: Room = sum((offered for _, offered in taken), Counter())
        for task, (size, executor_size) in zip(tasks, sizes, strict=True):
            if task["executor"]["executor_id"]["value"] not in node.executors:
                size += executor_size
            if flaw := self._flaw(task, node, size, left):
                self._answer(task, "TASK_ERROR", "REASON_TASK_INVALID", flaw)
            else:
                left -= size
                self.agents.launch(node, task, self._framework)
        _refuse(node, left, call)

    def _flaw(self, task: Json, node: Node, size: Room, left: Room) -> str | None:
        task_id, executor_id = task["task_id"]["value"], task["executor"]["executor_id"]["value"]
        if not (VALID_ID.fullmatch(task_id) and VALID_ID.fullmatch(executor_id)):
            return "Task or executor ID is invalid"
        if task_id in self.agents.tasks:
            return f"Task has duplicate ID: {task_id}"
        if task["agent_id"]["value"] != node.id:
            return "Task uses an agent other than its offers'"
        if executor_id in node.executors and node.executors[executor_id].info != task["executor"]:
            return "ExecutorInfo is not compatible with existing ExecutorInfo with same ExecutorID"
        if not task["resources"] or not size <= left:
            return "Task and its executor use no resources, or more than are available"
        return None

    def _answer(self, about: Json, state: str, reason: str, message: str) -> None:
        """An update that the master makes up: it has no uuid, and is sent once."""
        status = {"state": state, "source": "SOURCE_MASTER", "reason": reason, "message": message}
        self._tell(
            event("UPDATE", status=status | {key: about[key] for key in ("task_id", "agent_id") if key in about})
        )

    def _revive(self, _: Json) -> None:
        self._suppressed = False
        for node in self._nodes.values():
            node.refusals.clear()
        self.allocation_due.set()

    def _suppress(self, _: Json) -> None:
        self._suppressed = True

    def _kill(self, call: Json) -> None:
        if task := self.agents.tasks.get(call["task_id"]["value"]):
            self.agents.kill(task, call)
        else:
            self._reconcile({"tasks": [call]})

    def _acknowledge(self, call: Json) -> None:
        if task := self.agents.tasks.get(call["task_id"]["value"]):
            self.agents.acknowledge(task, call["uuid"])

    def _reconcile(self, call: Json) -> None:
        for question in call.get("tasks") or [task.info for task in self.agents.tasks.values()]:
            # No agent is ever out of reach here, so a task that isn't known is certainly gone.
            task = self.agents.tasks.get(question["task_id"]["value"])
            about, state = (task.info, task.state) if task else (question, "TASK_GONE")
            self._answer(about, state, "REASON_RECONCILIATION", "Reconciliation")

    def _shutdown(self, call: Json) -> None:
        if executor := self._addressee(call):
            self.agents.shut_down(executor)

    def _message(self, call: Json) -> None:
        if (executor := self._addressee(call)) and executor.stream:
            executor.stream.put(event("MESSAGE", data=call["data"]))

    def _addressee(self, call: Json) -> Executor | None:
        node = self._nodes.get(call["agent_id"]["value"])
        return node.executors.get(call["executor_id"]["value"]) if node else None


def _refuse(node: Node, refused: Room, call: Json) -> None:
    seconds = call.get("filters", {}).get("refuse_seconds", DEFAULT_REFUSAL)
    node.refusals.append((time.monotonic() + (DEFAULT_REFUSAL if seconds < 0 else seconds), refused))


def _listing(node: Node) -> Json:
    return {
        "agent_info": node.describe() | {"id": {"value": node.id}, "port": node.port},
        "pid": f"slave(1)@127.0.0.1:{node.port}",
        "active": True,
        "total_resources": room.to_json(node.total),
        "allocated_resources": room.to_json(node.used),
        "offered_resources": room.to_json(node.offered),
    }
