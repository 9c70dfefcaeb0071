"""TLS on the public port: its certificate, how executors come to trust it, and plain HTTP beside it.

Mesos's fetcher trusts only its system's CAs, and probes often trust none, so the port also answers in plain HTTP. An
executor is given the certificate's fingerprint with its task, so a certificate that no CA has signed will do.
"""

import asyncio
import socket
import ssl
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from heddle.app import request_timeout
from heddle.service.errors import CannotStart
from heddle.settings import PublicSettings, Tls
from heddle.store.files import replacing

if TYPE_CHECKING:
    from heddle_executor.contract import Endpoint

OWN_CERTIFICATE = "public.pem"
TLS_HANDSHAKE = b"\x16"  # the first byte of a TLS connection. No HTTP method begins with it


class PublicTls:
    def __init__(self, settings: PublicSettings, state_dir: Path) -> None:
        self._settings = settings
        tls = settings.tls or _own_certificate(state_dir / OWN_CERTIFICATE)
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            self.context.load_cert_chain(tls.cert_file, tls.key_file)
            certificate = x509.load_pem_x509_certificates(tls.cert_file.read_bytes())[0]
        except (OSError, ValueError) as error:
            raise CannotStart(
                f"The public port's certificate and key ({tls.cert_file}) can't be used: {error}"
            ) from None
        self._fingerprint = certificate.fingerprint(hashes.SHA256()).hex()

    def endpoint(self, url: str) -> "Endpoint":
        """Returns what an executor needs to reach the public port at `url` over TLS."""
        if self._is_proxy(url):
            return {"url": url, "fingerprint": None, "ca": _certificates_in(self._settings.ca_file)}
        return {"url": _with_scheme(url, "https"), "fingerprint": self._fingerprint, "ca": None}

    def fetcher_url(self, url: str) -> str:
        """Returns where Mesos's fetcher finds the port. The bundle needs no TLS, since its hash is checked."""
        return url if self._is_proxy(url) else _with_scheme(url, "http")

    def _is_proxy(self, url: str) -> bool:
        return url.startswith("https:") and (self._settings.tls is None or self._settings.behind_proxy)


class TlsOrPlain(asyncio.Protocol):
    """Hands each connection to uvicorn, within TLS if its first byte asks for that."""

    def __init__(self, context: ssl.SSLContext, **for_uvicorn: Any) -> None:
        self._context = context
        self._http = partial(request_timeout.TimedProtocol, **for_uvicorn)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._loop = asyncio.get_running_loop()
        # A transport can't peek. Its copy of the socket is closed before it has read anything.
        self._socket: socket.socket = transport.get_extra_info("socket").dup()
        transport.abort()
        self._timer = self._loop.call_later(request_timeout.PATIENCE, self._choose)
        self._loop.add_reader(self._socket, self._choose)

    def _choose(self) -> None:
        self._timer.cancel()
        self._loop.remove_reader(self._socket)
        self._handover = self._loop.create_task(self._hand_over())

    async def _hand_over(self) -> None:
        try:
            first = self._socket.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT)
            context = self._context if first == TLS_HANDSHAKE else None
            await self._loop.connect_accepted_socket(self._http, self._socket, ssl=context)
        except OSError:  # silence, a reset or a failed handshake
            self._socket.close()


def _own_certificate(file: Path) -> Tls:
    """Returns a self-signed certificate with its key, which the first call writes. It never expires."""
    if not file.exists():
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "heddle")])
        unsigned = (
            x509.CertificateBuilder()
            .subject_name(name)
            .issuer_name(name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(datetime(2000, 1, 1, tzinfo=UTC))
            .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
        )
        pem = serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        with replacing(file) as draft:
            draft.write_bytes(unsigned.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    return Tls(file, file)


def _certificates_in(file: Path | None) -> str | None:
    """Returns the file's certificates alone, since it may also hold a key, and the result goes to every agent."""
    if file is None:
        return None
    try:
        certificates = x509.load_pem_x509_certificates(file.read_bytes())
    except ValueError:
        raise CannotStart(f"{file} (`public.ca_file` in the config) holds no certificate in PEM format.") from None
    return b"".join(each.public_bytes(serialization.Encoding.PEM) for each in certificates).decode()


def _with_scheme(url: str, scheme: str) -> str:
    parts = urlsplit(url)
    default_port = "" if parts.port else ":443" if parts.scheme == "https" else ":80"
    return parts._replace(scheme=scheme, netloc=parts.netloc + default_port).geturl()
