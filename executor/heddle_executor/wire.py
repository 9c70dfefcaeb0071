"""Just enough HTTP/1.1 and RecordIO to talk to an agent without ever waiting for its answer."""

from __future__ import annotations

import json
import socket

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from heddle_executor.contract import Json

TIMEOUT = 30.0


class Connection:
    """Calls are written one after another, and their answers are picked up as they come."""

    def __init__(self, endpoint: str, token: str | None) -> None:
        host, _, port = endpoint.rpartition(":")
        # A host given as text would load the IDNA codec.
        self._socket = socket.create_connection((host.strip("[]").encode(), int(port)), TIMEOUT)  # type: ignore[arg-type]
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        authorization = f"Authorization: Bearer {token}\r\n" if token else ""
        self._head = (
            f"POST /api/v1/executor HTTP/1.1\r\nHost: {endpoint}\r\nConnection: keep-alive\r\n{authorization}"
            "Content-Type: application/json\r\nAccept: application/json\r\nContent-Length: "
        )
        self._responses = Responses()
        self.unanswered = 0

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def post(self, call: Json) -> None:
        body = json.dumps(call)
        self.unanswered += 1
        self._socket.sendall(f"{self._head}{len(body)}\r\n\r\n{body}".encode())

    def receive(self) -> Iterator[tuple[int, bytes, bool]]:
        """Call when it is readable. See `Responses.feed`."""
        received = self._socket.recv(1 << 16)
        if not received:
            raise ConnectionError("the agent closed the connection")
        for status, body, complete in self._responses.feed(received):
            self.unanswered -= complete
            yield status, body, complete


class Responses:
    def __init__(self) -> None:
        self._buffer = b""
        self._status = 0  # of the chunked response that is under way

    def feed(self, received: bytes) -> Iterator[tuple[int, bytes, bool]]:
        """Yield a status, a body or one chunk of it, and whether that completes the response."""
        self._buffer += received
        while piece := self._chunk() if self._status else self._response():
            yield piece

    def _response(self) -> tuple[int, bytes, bool] | None:
        head, found, rest = self._buffer.partition(b"\r\n\r\n")
        if not found:
            return None
        status_line, *lines = head.lower().split(b"\r\n")
        version, _, after = status_line.partition(b" ")
        status = _number(after.partition(b" ")[0])
        if not version.startswith(b"http/") or not 100 <= status <= 999:
            raise _garbled(status_line)
        headers = {name: value.strip() for name, _, value in (line.partition(b":") for line in lines)}
        if headers.get(b"transfer-encoding") == b"chunked":
            self._status, self._buffer = status, rest
            return status, b"", False
        length = _number(headers.get(b"content-length", b"0"))
        if len(rest) < length:
            return None
        self._buffer = rest[length:]
        return status, rest[:length], True

    def _chunk(self) -> tuple[int, bytes, bool] | None:
        size, found, rest = self._buffer.partition(b"\r\n")
        if not found or len(rest) < (length := _number(size.partition(b";")[0], 16)) + 2:
            return None
        status, self._buffer = self._status, rest[length + 2 :]
        if not length:
            self._status = 0
        return status, rest[:length], not length


class Records:
    """RecordIO: a byte count, a newline and that many bytes of JSON, over and over."""

    def __init__(self) -> None:
        self._buffer = b""

    def feed(self, received: bytes) -> Iterator[Json]:
        self._buffer += received
        while True:
            size, found, rest = self._buffer.partition(b"\n")
            if not found or len(rest) < (length := _number(size)):
                return
            self._buffer = rest[length:]
            yield _event(rest[:length])


def _event(record: bytes) -> Json:
    try:
        # Mesos copies text into messages without checking that it is UTF-8.
        event = json.loads(record.decode(errors="replace"))
    except (ValueError, RecursionError):
        event = None
    if not isinstance(event, dict):
        raise _garbled(record)
    return event


def _number(digits: bytes, base: int = 10) -> int:
    """Returns the number. Unlike `int`, it takes no sign, with which a length would never advance the buffer."""
    if not 0 < len(digits) <= 16 or digits.lower().strip(b"0123456789abcdef"[:base]):
        raise _garbled(digits)
    return int(digits, base)


def _garbled(received: bytes) -> ConnectionError:
    """Returns the error of a lost connection, so that the executor connects again and keeps its tasks."""
    return ConnectionError(f"the agent's answer is garbled at {received[:40]!r}")
