"""Opening connections to a master, and breaking them off from another thread."""

import socket
import ssl
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from urllib.parse import SplitResult

import certifi

CONNECT_TIMEOUT = 3.0


def connect(url: SplitResult, ca_file: Path | None, timeout: float) -> socket.socket:
    """Returns a socket whose reads and writes time out after `timeout`. Raises OSError."""
    secure = url.scheme == "https"
    context = _context(path := ca_file or Path(certifi.where()), path.stat().st_mtime) if secure else None
    sock = socket.create_connection((url.hostname, url.port or (443 if secure else 80)), CONNECT_TIMEOUT)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    sock.settimeout(timeout)
    return context.wrap_socket(sock, server_hostname=url.hostname) if context else sock


def interrupt(sock: socket.socket) -> None:
    """Ends any read or write that waits on the socket."""
    with suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)  # beneath TLS, which is not thread-safe


@lru_cache(maxsize=1)
def _context(ca_file: Path, modified: float) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=ca_file)
