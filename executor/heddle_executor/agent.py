"""The session with the agent. It delivers each status update, even if the agent restarts in between."""

from __future__ import annotations

import os
import sys
from binascii import b2a_base64
from time import monotonic

from heddle_executor.contract import FETCHING, RUNNING
from heddle_executor.wire import Connection, Records

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from heddle_executor.contract import Json

TOKEN = "MESOS_EXECUTOR_AUTHENTICATION_TOKEN"
NEVER = float("inf")
RETRY = 0.2  # a restarted agent waits only two seconds for its executors
# An agent that has closed a task doesn't acknowledge its ending again, so its silence for this long counts as well.
SILENCE = 10.0
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "secs": 1, "mins": 60, "hrs": 3600, "days": 86400, "weeks": 604800}


def parse_duration(text: str) -> float:
    number = text.rstrip("abcdefghijklmnopqrstuvwxyz")
    return float(number) * SECONDS[text[len(number) :]]


def log(message: str) -> None:
    print(f"heddle executor: {message}", file=sys.stderr, flush=True)


class Agent:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._endpoint = env["MESOS_AGENT_ENDPOINT"]
        self._token = env.get(TOKEN)
        self._ids = {
            "framework_id": {"value": env["MESOS_FRAMEWORK_ID"]},
            "executor_id": {"value": env["MESOS_EXECUTOR_ID"]},
        }
        checkpoint = env.get("MESOS_CHECKPOINT") == "1"
        self._patience = parse_duration(env.get("MESOS_RECOVERY_TIMEOUT", "15mins")) if checkpoint else 0.0
        self._stream: Connection | None = None
        self._calls: Connection | None = None
        self._records = Records()
        self._subscribed = False
        self._lost_at: float | None = None
        self._retry_at = 0.0
        self._heard_at = 0.0
        self._resent: set[str] = set()  # the uuids of the updates that went with the last SUBSCRIBE
        self._tasks: dict[str, Json] = {}  # those with no acknowledged update yet
        self.unacknowledged: dict[str, Json] = {}  # each task's latest status, by the task's id
        self.gone = False  # for good

    @property
    def connections(self) -> list[Connection]:
        return [connection for connection in (self._stream, self._calls) if connection]

    @property
    def wake_at(self) -> float:
        if self.gone:
            return NEVER
        if not self._stream:
            return self._retry_at
        return self._heard_at + SILENCE if self._subscribed and self._resent_endings() else NEVER

    def update(self, status: Json) -> None:
        status["source"] = "SOURCE_EXECUTOR"
        status["executor_id"] = self._ids["executor_id"]  # Mesos does not fill it in
        status["uuid"] = new_uuid()
        self.unacknowledged[status["task_id"]["value"]] = status
        if self._subscribed:
            self._send_updates([status])

    def tick(self) -> None:
        if monotonic() < self.wake_at:
            return
        if not self._stream:
            self._subscribe()
            return
        for task_id in self._resent_endings():
            del self.unacknowledged[task_id]
            self._tasks.pop(task_id, None)

    def receive(self, connection: Connection) -> list[Json]:
        """Read a connection that is ready, and return the events that it held."""
        events: list[Json] = []
        self._heard_at = monotonic()
        try:
            if connection is self._stream:
                self._read_stream(connection, events)
            elif connection is self._calls:
                self._read_answers(connection)
        except OSError as error:
            if connection is self._calls and not connection.unanswered:
                connection.close()
                self._calls = None
            else:
                self._lose(str(error))
        return events

    def _resent_endings(self) -> list[str]:
        resent = (status for status in self.unacknowledged.values() if status["uuid"] in self._resent)
        return [status["task_id"]["value"] for status in resent if status["state"] not in (FETCHING, RUNNING)]

    def _subscribe(self) -> None:
        self._resent = {status["uuid"] for status in self.unacknowledged.values()}
        subscribe = {
            "unacknowledged_tasks": list(self._tasks.values()),
            "unacknowledged_updates": [{"status": status} for status in self.unacknowledged.values()],
        }
        try:
            self._stream, self._records = Connection(self._endpoint, self._token), Records()
            self._stream.post({**self._ids, "type": "SUBSCRIBE", "subscribe": subscribe})
        except OSError as error:
            self._lose(str(error))

    def _send_updates(self, statuses: list[Json]) -> None:
        try:
            for status in statuses:
                self._calls = self._calls or Connection(self._endpoint, self._token)
                self._calls.post({**self._ids, "type": "UPDATE", "update": {"status": status}})
        except OSError as error:
            self._lose(str(error))

    def _read_stream(self, stream: Connection, events: list[Json]) -> None:
        for status, body, complete in stream.receive():
            if status == 400:  # it has forgotten this executor, and asking again won't change that
                self._patience = 0.0
            if status != 200 or complete:
                raise ConnectionError(f"the stream ended with status {status} {body.decode(errors='replace')}")
            for event in self._records.feed(body):
                self._note(event)
                events.append(event)

    def _note(self, event: Json) -> None:
        kind = event.get("type")
        if kind == "SUBSCRIBED":
            self._subscribed, self._lost_at = True, None
            self._send_updates([each for each in self.unacknowledged.values() if each["uuid"] not in self._resent])
        elif kind == "LAUNCH":
            task = event["launch"]["task"]
            self._tasks[task["task_id"]["value"]] = task
        elif kind == "ACKNOWLEDGED":
            task_id = event["acknowledged"]["task_id"]["value"]
            self._tasks.pop(task_id, None)
            if self.unacknowledged.get(task_id, {}).get("uuid") == event["acknowledged"]["uuid"]:
                del self.unacknowledged[task_id]

    def _read_answers(self, calls: Connection) -> None:
        for status, body, _ in calls.receive():
            complaint = f"an update was refused with status {status} {body.decode(errors='replace')}"
            if status == 400:
                log(complaint)
            elif status != 202:
                self._lose(complaint)
                return

    def _lose(self, cause: str) -> None:
        now = monotonic()
        for connection in self.connections:
            connection.close()
        self._stream = self._calls = None
        self._subscribed = False
        self._retry_at = now + RETRY
        if self._lost_at is None:
            self._lost_at = now
            log(f"lost the agent at {self._endpoint}: {cause}")
        if now - self._lost_at >= self._patience:
            self.gone = True
            log(f"giving up on the agent: {cause}")


def new_uuid() -> str:
    raw = bytearray(os.urandom(16))
    raw[6] = raw[6] & 0x0F | 0x40  # Mesos refuses one without a known version
    raw[8] = raw[8] & 0x3F | 0x80
    return b2a_base64(raw, newline=False).decode()
