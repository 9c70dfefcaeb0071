"""Many small POSTs on one connection, without waiting for each answer.

Every status needs an ACKNOWLEDGE of its own, and a call through requests costs a round trip and about a millisecond of
CPU. A master handles the requests of one connection in order, so here they are written in bulk, and answered in bulk.
"""

import socket
from collections.abc import Iterator, Mapping, Sequence
from io import BufferedReader
from pathlib import Path
from urllib.parse import urlsplit

from urllib3.util import wait_for_read

from heddle.mesos import sockets

ANSWER_TIMEOUT = 30.0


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
            except (ValueError, IndexError) as error:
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
    version, status, *_ = reader.readline().split()
    headers = {}
    while line := reader.readline().strip().lower():
        name, _, value = line.partition(b":")
        headers[name] = value.lstrip()
    if headers.get(b"transfer-encoding") == b"chunked":
        body = b""
        while size := int(reader.readline(), 16):
            body += reader.read(size + 2)[:-2]
        reader.readline()
    else:
        body = reader.read(int(headers.get(b"content-length", 0)))
    return int(status), body, headers.get(b"connection") == b"close" or version == b"HTTP/1.0"
