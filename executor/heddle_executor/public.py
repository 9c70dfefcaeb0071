"""The client of the scheduler's public port. It speaks only TLS, and retries through a restart or a failover."""

from __future__ import annotations

import errno
import hashlib
import json
import ssl
import time
from contextlib import closing, suppress
from http import HTTPStatus
from http.client import HTTPException, HTTPSConnection, IncompleteRead
from socket import timeout as Timeout  # a TimeoutError only from Python 3.10
from urllib.parse import quote, urlsplit

from heddle_executor import endpoint
from heddle_executor.agent import NEVER, log
from heddle_executor.contract import ATTEMPT_ROUTES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping
    from http.client import HTTPResponse
    from typing import Any, BinaryIO

    from heddle_executor.contract import Endpoint

FIRST_PAUSE, LONGEST_PAUSE = 0.1, 5.0  # seconds before a retry
CONNECT_WITHIN = 5.0
STALL = 60.0  # seconds without a byte, after which a try fails
CHUNK = 1 << 18
LONGEST_ERROR = 4096
TRANSIENT_STATUSES = (408, 429, 500, 502, 503, 504)
NETWORK_ERRORS = (ConnectionError, Timeout, TimeoutError, ssl.SSLError, HTTPException)
NO_ROUTE = (errno.EHOSTUNREACH, errno.ENETUNREACH, errno.ENETDOWN)


class Refused(Exception):
    """An answer that another try would repeat. Its text is the scheduler's message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Unreachable(Exception):
    """No try has succeeded within the client's patience."""


def chunks(response: HTTPResponse) -> Iterator[bytes]:
    """Yield a response's body. A body that is cut short raises an error, on which `Client.call` tries again."""
    yield from iter(lambda: response.read(CHUNK), b"")
    if response.length:
        raise IncompleteRead(b"", response.length)


def whole(response: HTTPResponse) -> bytes:
    return b"".join(chunks(response))


class Client:
    """Acts for one attempt, over one connection that it keeps between calls."""

    def __init__(
        self, grant: str, patience: float = NEVER, pause: Callable[[float], None] = time.sleep, stall: float = STALL
    ) -> None:
        """`patience` is how long a call goes on trying. `pause` waits between tries, and may raise to end the call."""
        self._authorization = {"Authorization": f"Bearer {grant}"}
        self._patience = patience
        self._pause = pause
        self._stall = stall
        self._connection: HTTPSConnection | None = None
        self._prefix = ""

    def call(
        self,
        method: str,
        path: str,
        body: bytes | BinaryIO | None = None,
        headers: Mapping[str, str] | None = None,
        receive: Callable[[HTTPResponse], Any] = whole,
    ) -> Any:
        """Return what `receive` makes of a successful response. The request must be safe to repeat.

        `path` is below the attempt's routes, and already quoted. A file is streamed from its start. Each try reads
        `headers` and calls `receive` anew. An error of the local disk is raised at once.
        """
        give_up_at, pause, logged = time.monotonic() + self._patience, FIRST_PAUSE, ""
        while True:
            try:
                return self._try_once(method, path, body, headers or {}, receive)
            except BaseException as error:
                self.close()
                if not (isinstance(error, NETWORK_ERRORS) or getattr(error, "errno", None) in NO_ROUTE):
                    raise
                cause = f"the scheduler at {endpoint.read()['url']} did not serve the task: {error}"
            if time.monotonic() > give_up_at:
                raise Unreachable(cause)
            if cause != logged:
                log(f"{cause}. Trying again")
            self._pause(pause)
            pause, logged = min(2 * pause, LONGEST_PAUSE), cause

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _try_once(
        self,
        method: str,
        path: str,
        body: bytes | BinaryIO | None,
        headers: Mapping[str, str],
        receive: Callable[[HTTPResponse], Any],
    ) -> Any:
        if not (self._connection and self._connection.sock):
            scheduler = endpoint.read()
            self._connection = connect(scheduler, self._stall)
            self._prefix = quote(urlsplit(scheduler["url"]).path, "/%") + ATTEMPT_ROUTES
        headers = {**self._authorization, **headers}
        if body is not None and not isinstance(body, bytes):
            headers = {"Content-Length": str(body.seek(0, 2)), **headers}
            body.seek(0)
        with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):  # a refusal may precede the body's end
            self._connection.request(method, self._prefix + path, body, headers)
        with closing(self._connection.getresponse()) as response:
            if response.status >= HTTPStatus.MULTIPLE_CHOICES:
                raise _error_of(response)
            result = receive(response)
            if not response.isclosed():
                self.close()  # the rest of this body would be taken for the next response
        return result


def connect(scheduler: Endpoint, stall: float) -> HTTPSConnection:
    """Return a connection whose peer has proved to be the scheduler. Nothing has been sent on it."""
    if pinned := scheduler["fingerprint"]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    else:
        context = ssl.create_default_context(cadata=scheduler["ca"])
    address = urlsplit(scheduler["url"]).netloc
    connection = HTTPSConnection(address, timeout=CONNECT_WITHIN, context=context, blocksize=CHUNK)
    connection.auto_open = 0  # a connection that it opened by itself would skip the check below
    try:
        connection.connect()
        if pinned and hashlib.sha256(connection.sock.getpeercert(True) or b"").hexdigest() != pinned:
            raise ConnectionError("it has another certificate than the one that the task was given")
    except OSError as error:
        connection.close()
        raise ConnectionError(error.strerror or str(error)) from None
    connection.sock.settimeout(stall)
    return connection


def _error_of(response: HTTPResponse) -> Exception:
    try:
        message = json.loads(response.read(LONGEST_ERROR))["error"]["message"]
    except (ValueError, LookupError, TypeError):  # a proxy's answer
        message = f"HTTP {response.status} {response.reason}"
    return ConnectionError(message) if response.status in TRANSIENT_STATUSES else Refused(response.status, message)
