"""The embedded cluster's HTTP API, called by hand."""

import os
import socket
from pathlib import Path

import pytest
import requests

from heddle.local.embedded import embedded_cluster
from heddle.local.files import Card
from heddle.mesos import recordio
from heddle.settings import Config, EmbeddedNode

NODES = (EmbeddedNode("n1", "r1", {"cpus": 1000, "mem": 1024_000}),)
SCHEDULER = "/api/v1/scheduler"


class Client:
    def __init__(self, folder):
        self.folder, self.card = folder, Card.read(folder)
        self.agent_port = self.card.agent_ports["n1"]
        self.http = requests.Session()
        self.http.trust_env, self.http.auth = False, ("heddle", self.card.secret)

    def post(self, path, port=None, **options):
        return self.http.post(f"http://127.0.0.1:{port or self.card.port}{path}", timeout=30, **options)

    def subscribe(self, **info):
        call = {"type": "SUBSCRIBE", "subscribe": {"framework_info": {"name": "f", "user": "u", **info}}}
        return self.post(SCHEDULER, json=call, stream=True)


class Framework:
    def __init__(self, client, response):
        self.client, self.header = client, {"Mesos-Stream-Id": response.headers["Mesos-Stream-Id"]}
        self.events = recordio.decode(response.iter_content(None))
        self.id = self.expect("SUBSCRIBED")["framework_id"]
        [self.offer] = self.expect("OFFERS")["offers"]

    def expect(self, kind):
        return next(event for event in self.events if event["type"] == kind)[kind.lower()]

    def call(self, kind, **body):
        call = {"framework_id": self.id, "type": kind, kind.lower(): body}
        return self.client.post(SCHEDULER, json=call, headers=self.header)

    def launch(self, *tasks, kind="LAUNCH"):
        operation = {"type": kind, "launch": {"task_infos": tasks}}
        return self.call("ACCEPT", offer_ids=[self.offer["id"]], operations=[operation])

    def task(self, task_id="t1", size=0.1, command="exec sleep 600", **changes):
        executor = {"executor_id": {"value": "e1"}, "command": {"value": command}, "resources": cpus(0.1)}
        ids = {"task_id": {"value": task_id}, "agent_id": self.offer["agent_id"]}
        return {"name": "t", **ids, "resources": cpus(size), "executor": executor, **changes}


def cpus(amount):
    return [{"name": "cpus", "type": "SCALAR", "scalar": {"value": amount}}]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    with embedded_cluster(Config(state_dir=state, embedded_nodes=NODES), outlive=False):
        yield Client(state / "cluster")


@pytest.fixture
def framework(tmp_path):
    with embedded_cluster(Config(state_dir=tmp_path, embedded_nodes=NODES), outlive=False):
        client = Client(tmp_path / "cluster")
        with client.subscribe() as response:
            yield Framework(client, response)


def test_it_listens_on_loopback_only(client):
    sockets = {os.readlink(link) for link in Path(f"/proc/{client.card.pid}/fd").iterdir()}
    rows = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()[1:]]
    listening = {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets}
    loopback = socket.ntohl(0x7F000001)
    assert listening == {f"{loopback:08X}:{port:04X}" for port in (client.card.port, client.agent_port)}


@pytest.mark.parametrize("path", ["/api/v1", SCHEDULER, "/api/v1/executor"])
@pytest.mark.parametrize("login", [lambda request: request, ("heddle", "wrong")], ids=["none", "wrong"])
def test_every_endpoint_wants_a_credential(client, path, login):
    for port in (client.card.port, client.agent_port):
        assert client.post(path, port, json={"type": "GET_AGENTS"}, auth=login).status_code == 401


def test_the_credential_is_random_and_for_the_owner_only(client, framework):
    assert client.card.secret != framework.client.card.secret
    assert len(client.card.secret) >= 32
    assert [path.stat().st_mode & 0o077 for path in (client.folder, client.folder / "cluster.json")] == [0, 0]


@pytest.mark.parametrize(
    ("info", "complaint"),
    [
        ({"failover_timout": 5}, "call.subscribe.framework_info.failover_timout is not a field"),
        ({"capabilities": [{"type": "PARTITON_AWARE"}]}, "capabilities.type is 'PARTITON_AWARE', not one of"),
        ({"capabilities": [{}]}, "capabilities.type is missing"),
        ({"id": "f1"}, "framework_info.id is not an object"),
        ({"id": {"value": "f1"}}, "'framework_id' differs"),
    ],
)
def test_what_mesos_would_drop_in_silence_is_named(client, info, complaint):
    answer = client.subscribe(**info)
    assert answer.status_code == 400
    assert complaint in answer.text


@pytest.mark.parametrize("body", [b"", b"{", b"[]", b"\xff", b"[" * 100_000, b'{"type": []}', b'{"type": "SUBSCRIBE"}'])
def test_a_malformed_call_gets_400_and_does_no_harm(client, body):
    assert client.post(SCHEDULER, data=body, headers={"Content-Type": "application/json"}).status_code == 400
    assert client.post("/api/v1", json={"type": "GET_AGENTS"}).ok
    assert (client.folder / "cluster.log").read_text() == ""


def test_the_content_type_must_be_exact(client):
    headers = {"Content-Type": "application/json; charset=utf-8"}
    assert client.post("/api/v1", data='{"type": "GET_AGENTS"}', headers=headers).status_code == 415


def test_an_agent_serves_no_file_outside_its_sandboxes(client):
    for path in (str(client.folder / "cluster.log"), "/frameworks/../../cluster.log"):
        call = {"type": "READ_FILE", "read_file": {"path": path, "offset": 0}}
        assert client.post("/api/v1", client.agent_port, json=call).status_code == 404


def test_a_call_needs_the_current_stream_id(framework):
    assert framework.call("REVIVE").status_code == 202
    framework.header = {"Mesos-Stream-Id": "stale"}
    assert framework.call("REVIVE").status_code == 400


def test_a_rejected_accept_leaves_its_offer_good(framework):
    assert framework.launch(framework.task(), kind="RESERVE").status_code == 400
    assert framework.launch(framework.task(size=-1)).status_code == 400
    assert framework.launch(framework.task(command="exit 3")).status_code == 202
    assert framework.expect("UPDATE")["status"]["reason"] == "REASON_EXECUTOR_TERMINATED"
    assert framework.expect("FAILURE")["status"] == 3 << 8


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"task_id": "../t2"}, "ID is invalid"),
        ({"task_id": "t1"}, "duplicate ID"),
        ({"agent_id": {"value": "other"}}, "agent other than"),
        ({"command": "true"}, "ExecutorInfo is not compatible"),
        ({"size": 0.801}, "more than are available"),
    ],
)
def test_an_invalid_task_gets_an_error_that_needs_no_acknowledgement(framework, changes, complaint):
    framework.launch(framework.task(), framework.task(**{"task_id": "t2"} | changes))
    status = framework.expect("UPDATE")["status"]
    assert (status["state"], "uuid" in status) == ("TASK_ERROR", False)
    assert complaint in status["message"]


def test_an_offer_works_once(framework):
    framework.call("DECLINE", offer_ids=[framework.offer["id"]])
    framework.launch(framework.task())
    status = framework.expect("UPDATE")["status"]
    assert (status["state"], status["reason"]) == ("TASK_DROPPED", "REASON_INVALID_OFFERS")
