"""Many small POSTs on one connection, without waiting for each answer.

Every status needs an ACKNOWLEDGE of its own, and a call through requests costs a round trip and about a millisecond of
CPU. A master handles the requests of one connection in order, so here they are written in bulk, and answered in bulk.
"""

import re
import socket
from collections.abc import Iterator, Mapping, Sequence
from io import BufferedReader
from pathlib import Path
from urllib.parse import urlsplit

from urllib3.util import wait_for_read

from heddle.mesos import sockets

ANSWER_TIMEOUT = 30.0
LONGEST_PART = 1 << 20  # bytes of an answer's body, or of one line of its head

_STATUS_LINE = re.compile(rb"(HTTP/1\.[01]) ([1-9][0-9][0-9])\s")


class Pipeline:
    def __init__(self, url: str, headers: Mapping[str, str], ca_file: Path | None = None) -> None:
        self._url = urlsplit(url)
        self._ca_file = ca_file
        lines = [f"POST {self._url.path} HTTP/1.1", f"Host: {self._url.netloc}", *map(": ".join, headers.items())]
        self._head = "\r\n".join([*lines, "Content-Length: "]).encode("latin-1")
        self._connection: tuple[socket.socket, BufferedReader] | None = None

    def connect(self) -> None:
        """Make sure of a connection. One that has something to say while idle has been closed by the other side."""
        if self._connection and not wait_for_read(self._connection[0], timeout=0):
            return
        self.close()
        sock = sockets.connect(self._url, self._ca_file, ANSWER_TIMEOUT)
        self._connection = sock, sock.makefile("rb")

    def post(self, bodies: Sequence[bytes]) -> Iterator[tuple[int, bytes]]:
        """Yield each answer's status and body. Raises OSError, and then the unanswered may or may not have arrived.

        It stops early if the other side ends the connection in good order, having ignored the rest.
        """
        assert self._connection, "connect first"
        sock, reader = self._connection
        sock.sendall(b"".join(b"%s%d\r\n\r\n%s" % (self._head, len(body), body) for body in bodies))
        for _ in bodies:
            try:
                status, body, last = _read_answer(reader)
            except ValueError as error:
                raise ConnectionError("the connection ended, or it doesn't speak HTTP") from error
            yield status, body
            if last:
                self.close()
                return

    def interrupt(self) -> None:
        """From any thread: make a `post` that is waiting fail."""
        if connection := self._connection:
            sockets.interrupt(connection[0])

    def close(self) -> None:
        for part in self._connection or ():
            part.close()
        self._connection = None


def _read_answer(reader: BufferedReader) -> tuple[int, bytes, bool]:
    """Returns the status, the body and whether the connection ends. Raises ValueError if garbled or cut short."""
    if not (start := _STATUS_LINE.match(_read_line(reader))):
        raise ValueError("not a status line")
    headers = {}
    while line := _read_line(reader).strip().lower():
        name, _, value = line.partition(b":")
        headers[name] = value.lstrip()
    if headers.get(b"transfer-encoding") == b"chunked":
        body = b""
        while size := int(_read_line(reader).partition(b";")[0], 16):
            body += _read_bytes(reader, size, LONGEST_PART - len(body))
            _read_line(reader)
        _read_line(reader)
    else:
        body = _read_bytes(reader, int(headers.get(b"content-length", 0)), LONGEST_PART)
    return int(start[2]), body, headers.get(b"connection") == b"close" or start[1] == b"HTTP/1.0"


def _read_line(reader: BufferedReader) -> bytes:
    if not (line := reader.readline(LONGEST_PART)).endswith(b"\n"):
        raise ValueError("a line is cut short, or too long")
    return line


def _read_bytes(reader: BufferedReader, size: int, most: int) -> bytes:
    if not 0 <= size <= most or len(content := reader.read(size)) < size:
        raise ValueError("a body is cut short, or too long")
    return content
