"""HTTP servers, each in a thread. A port is bound first, so that its address is known before anything starts."""

import errno
import os
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import uvicorn
from fastapi import FastAPI

from heddle.app.public_tls import TlsOrPlain
from heddle.app.request_timeout import TimedProtocol
from heddle.service.errors import CannotStart
from heddle.settings import Address, Tls

GRACE = 3  # seconds that requests get to finish at a stop
WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def bind(address: Address, setting: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        # asyncio turns off Nagle's algorithm only on sockets that name TCP. With it, an answer waits 40 ms.
        bound = socket.create_server((address.host, address.port), family=family, backlog=2048)
        return socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP, bound.detach())
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            cause = "the port is already in use. Stop what is using it, or choose another (0 takes any free one)"
        else:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "there is no such host"
        raise CannotStart(f"Can't listen on {address} (`{setting}` in the config): {cause}.") from None


def url_of(listener: socket.socket, address: Address, tls: Tls | None = None, *, from_afar: bool = False) -> str:
    host = address.host
    if host in WILDCARDS:
        host = socket.getfqdn() if from_afar else WILDCARDS[host]
    return f"{'https' if tls else 'http'}://{Address(host, listener.getsockname()[1])}"


@contextmanager
def serving(
    app: FastAPI, listener: socket.socket, tls: Tls | None = None, optional_tls: ssl.SSLContext | None = None
) -> Iterator[None]:
    """With `tls`, every connection must use TLS. With `optional_tls`, each client chooses."""
    protocol: Any = partial(TlsOrPlain, optional_tls) if optional_tls else TimedProtocol
    config = uvicorn.Config(
        app,
        http=protocol,
        proxy_headers=False,  # no client's header may pass for TLS
        ssl_certfile=tls.cert_file if tls else None,
        ssl_keyfile=tls.key_file if tls else None,
        log_config=None,
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=GRACE,
    )
    try:
        config.load()
    except OSError as error:
        raise CannotStart(f"The certificate and key under `api.tls` can't be used: {error}") from None
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(2 * GRACE)
