"""The executor's client against the public port's real server, with routes of the test's own."""

import hashlib
import io
import os
import socket
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse, IncompleteRead

import httpx
import pytest
import trustme
from fastapi import FastAPI, Request, Response

from heddle.app import servers
from heddle.app.public_tls import PublicTls
from heddle.settings import Address, PublicSettings, Tls
from heddle_executor import endpoint
from heddle_executor.public import Client, Refused, Unreachable, chunks


def routes(seen):
    app = FastAPI()

    @app.put("/attempt/digest")
    async def digest(request: Request):
        seen.append(request.headers.get("authorization"))
        return [request.url.scheme, hashlib.sha256(await request.body()).hexdigest()]

    @app.api_route("/attempt/status/{code}", methods=["GET", "PUT"])
    async def status(code: int):
        seen.append(code)
        return Response('{"error": {"message": "No."}}', code)

    return app


@pytest.fixture(autouse=True)
def sandbox(tmp_path, monkeypatch):
    monkeypatch.setenv("MESOS_DIRECTORY", str(tmp_path))


@contextmanager
def scheduler(folder, settings=None):
    """Yields the port's plain URL, its TLS, and what its routes have seen."""
    folder.mkdir(exist_ok=True)
    tls, seen, address = PublicTls(settings or PublicSettings(), folder), [], Address("127.0.0.1", 0)
    with servers.bind(address, "") as listener, servers.serving(routes(seen), listener, optional_tls=tls.context):
        yield servers.url_of(listener, address), tls, seen


def issue(folder, host):
    ca, pem = trustme.CA(), folder / "server.pem"
    ca.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(pem)
    ca.cert_pem.write_to_path(folder / "ca.pem")
    return Tls(pem, pem), folder / "ca.pem"


def test_one_port_answers_with_and_without_tls(tmp_path):
    content = os.urandom(1 << 20)
    with scheduler(tmp_path) as (url, tls, seen), socket.create_connection(("127.0.0.1", httpx.URL(url).port)):
        endpoint.write(tls.endpoint(url))
        client = Client("grant")
        for body in (content, io.BytesIO(content)):
            assert client.call("PUT", "/digest", body).decode() == f'["https","{hashlib.sha256(content).hexdigest()}"]'
        client.close()
        assert seen == ["Bearer grant"] * 2
        claimed = httpx.put(f"{url}/attempt/digest", headers={"X-Forwarded-Proto": "https"}, trust_env=False)
        assert claimed.json()[0] == "http"


def test_the_certificate_outlives_a_restart_and_is_private(tmp_path):
    first, second = (PublicTls(PublicSettings(), tmp_path).endpoint("http://host") for _ in range(2))
    assert first == second
    assert first["url"] == "https://host:80"
    assert (tmp_path / "public.pem").stat().st_mode & 0o777 == 0o600


def test_a_server_with_another_certificate_never_sees_the_grant(tmp_path):
    with scheduler(tmp_path / "other") as (url, _, seen):
        endpoint.write(PublicTls(PublicSettings(), tmp_path).endpoint(url))
        with pytest.raises(Unreachable, match="another certificate"):
            Client("grant", patience=0).call("PUT", "/digest")
        assert seen == []


def test_a_configured_certificate_needs_no_ca_and_the_bundle_comes_without_it(tmp_path):
    certificate, _ = issue(tmp_path, "elsewhere.example")
    with scheduler(tmp_path, PublicSettings(tls=certificate)) as (url, tls, _):
        secure = url.replace("http:", "https:")
        endpoint.write(tls.endpoint(secure))
        assert b"https" in Client("grant", patience=0).call("PUT", "/digest")
        assert tls.fetcher_url(secure) == url


def test_a_proxy_is_trusted_by_its_ca(tmp_path):
    certificate, ca_file = issue(tmp_path, "127.0.0.1")
    with scheduler(tmp_path, PublicSettings(tls=certificate)) as (url, _, _):
        proxy = url.replace("http:", "https:")
        endpoint.write(PublicTls(PublicSettings(), tmp_path).endpoint(proxy))
        with pytest.raises(Unreachable, match="certificate verify failed"):
            Client("grant", patience=0).call("PUT", "/digest")
        endpoint.write(PublicTls(PublicSettings(ca_file=ca_file), tmp_path).endpoint(proxy))
        assert b"https" in Client("grant", patience=0).call("PUT", "/digest")


def test_a_call_follows_the_scheduler_to_its_new_address(tmp_path):
    with scheduler(tmp_path / "old") as (url, tls, _):
        endpoint.write(tls.endpoint(url))
    with ExitStack() as stack:

        def fail_over(_):
            url, tls, _ = stack.enter_context(scheduler(tmp_path / "new"))
            endpoint.write(tls.endpoint(url))

        answer = Client("grant", pause=fail_over).call("PUT", "/digest", io.BytesIO(b"x"))
    assert hashlib.sha256(b"x").hexdigest() in answer.decode()


def test_only_transient_failures_are_tried_again(tmp_path):
    def fill_disk(response):
        raise OSError(28, "No space left on device")

    with scheduler(tmp_path) as (url, tls, seen):
        endpoint.write(tls.endpoint(url))
        with pytest.raises(Refused, match=r"No\.") as refusal:
            Client("grant").call("PUT", "/status/413", io.BytesIO(bytes(8 << 20)))
        with pytest.raises(OSError, match="No space"):
            Client("grant").call("GET", "/status/200", receive=fill_disk)
        assert (refusal.value.status, seen) == (413, [413, 200])
        pauses = iter([None, None])
        with pytest.raises(StopIteration):
            Client("grant", pause=lambda _: next(pauses)).call("GET", "/status/503")
        assert seen.count(503) == 3


def test_a_body_that_is_cut_short_is_an_error():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        theirs.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
        theirs.shutdown(socket.SHUT_WR)
        (response := HTTPResponse(ours)).begin()
        with pytest.raises(IncompleteRead):
            list(chunks(response))
