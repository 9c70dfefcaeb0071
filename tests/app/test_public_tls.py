"""The public port's TLS as a config sets it."""

import ssl

import httpx
import pytest
import trustme

from heddle.spec.config import parse_config
from heddle.spec.problems import InvalidFile
from tests.api.live import CONFIG, job, live_scheduler


def with_public(settings):
    return CONFIG.replace('public: {listen: "127.0.0.1:0"', f'public: {{listen: "127.0.0.1:0", {settings}')


def test_a_private_ca_s_certificate_serves_tasks_though_agents_lack_the_ca(tmp_path):
    ca, trusting = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(trusting)
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "p.pem")
    with live_scheduler(tmp_path, with_public("tls: {cert_file: p.pem, key_file: p.pem}")) as live:
        assert live.running.public_url.startswith("https:")
        assert httpx.get(f"{live.running.public_url}/healthz", verify=trusting, trust_env=False).text == "ok\n"
        with live.session("u1") as session:
            session.put("/secrets/db", json={"value": "pw"})
            assert session.finish(job('test "$PW" = pw', secrets={"PW": "db"}))["state"] == "succeeded"


def test_behind_a_proxy_a_plain_request_still_needs_a_grant(tmp_path):
    with live_scheduler(tmp_path, with_public('url: "https://127.0.0.1:1", behind_proxy: true')) as live:
        assert live.public("/attempt/secrets").json()["error"]["code"] == "unauthenticated"


def test_behind_proxy_needs_the_proxy_s_https_address():
    with pytest.raises(InvalidFile, match="no proxy's address"):
        parse_config('public: {url: "http://heddle1", behind_proxy: true}')
