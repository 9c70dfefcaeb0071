"""The link against a mock master."""

import ssl
import threading
from base64 import b64encode

import pytest
import trustme

from heddle.core.values.commands import Decline, Revive, Suppress
from heddle.core.values.events import (
    Connected,
    CpuLending,
    Disconnected,
    NodeLost,
    Offered,
    Rescinded,
    Status,
    Surveyed,
    Vacated,
)
from heddle.core.values.records import Report
from heddle.mesos import link, masters, pipeline, subscriber, survey
from heddle.mesos.errors import MesosError
from heddle.mesos.link import Condition
from heddle.mesos.reconciliation import LAUNCH_PATIENCE
from heddle.settings import Credential, MesosSettings
from tests.mesos.link_driver import Driver
from tests.mesos.mock_master import MockMaster, offer
from tests.processes import free_port
from tests.waiting import PATIENCE, wait_until

CREDENTIAL = Credential("p1", "sécret")
AUTHORIZATION = "Basic " + b64encode("p1:sécret".encode()).decode()


@pytest.fixture
def connect(master, tmp_path):
    drivers = []

    def connect(*urls, framework_id=None, permit=lambda: True, **settings):
        settings = MesosSettings(masters=urls or (master.url,), **settings)
        drivers.append(Driver(settings, tmp_path, framework_id, permit=permit, webui_url="http://heddle"))
        return drivers[-1]

    yield connect
    for driver in drivers:
        driver.link.close()


@pytest.fixture
def driver(connect):
    driver = connect()
    driver.expect(Connected)
    return driver


@pytest.fixture
def whole_flush(monkeypatch):
    """`close` returns only once the master has taken every call, however busy the machine is."""
    monkeypatch.setattr(subscriber, "FLUSH_TIMEOUT", PATIENCE)


def test_subscribes_so_that_tasks_outlive_it_and_never_tears_down_by_itself(master, connect, whole_flush):
    driver = connect(framework_id="f1", role="batch")
    driver.expect(Connected)
    driver.send(Suppress())
    driver.link.close()
    info = master.calls("SUBSCRIBE")[0]["framework_info"]
    assert info["id"] == master.requests[0].call["framework_id"] == {"value": "f1"}
    assert (info["checkpoint"], info["failover_timeout"]) == (True, 7 * 24 * 3600)
    assert (info["roles"], info["webui_url"]) == (["batch"], "http://heddle")
    assert {"MULTI_ROLE", "PARTITION_AWARE", "GPU_RESOURCES"} <= {each["type"] for each in info["capabilities"]}
    assert master.calls("SUPPRESS") == [{}]  # flushed
    assert master.calls("TEARDOWN") == []


@pytest.mark.parametrize("headers", [{}, {"Connection": "close"}], ids=["direct", "through a proxy"])
def test_missed_heartbeats_lead_to_a_new_subscription_under_the_same_id(master, connect, monkeypatch, headers):
    monkeypatch.setattr(masters, "ANSWER_TIMEOUT", 600)
    master.heartbeat_interval, master.stream_headers = 0.02, headers
    driver = connect()
    driver.expect(Disconnected)
    driver.until(lambda: driver.count(Connected) > 1)
    assert master.calls("SUBSCRIBE")[1]["framework_info"]["id"] == {"value": "f1"}


@pytest.mark.parametrize(
    "garbage", [b"<html>", {"type": "OFFERS", "offers": {"offers": [{}]}}, {"type": "ERROR"}, None]
)
def test_a_broken_stream_leads_to_a_new_subscription(master, driver, garbage):
    master.stream.put(garbage)
    driver.expect(Disconnected)
    driver.expect(Connected)


def test_unknown_events_and_resources_are_skipped(master, driver):
    master.tell("NOVELTY", what="ever")
    master.tell("OFFERS", offers=[offer("o1", extra=[{"name": "lanes", "type": "SET", "set": {"item": ["x"]}}])])
    assert driver.expect(Offered).resources.keys() == {"cpus", "mem"}
    assert driver.count(Connected) == 1


def test_a_long_list_of_offers_is_read_over_several_turns_and_arrives_whole(master, driver, monkeypatch):
    monkeypatch.setattr(link, "LARGEST_BATCH", 2)
    master.tell("OFFERS", offers=[offer(f"many{n}", f"a{n}") for n in range(5)])
    master.tell("RESCIND", offer_id={"value": "many4"})
    turns = []
    wait_until(lambda: turns.append(driver.link.receive(0, {}, {}).events) or Rescinded("many4") in turns[-1])
    [offered] = [ids for events in turns if (ids := [each.offer_id for each in events if isinstance(each, Offered)])]
    assert offered == [f"many{n}" for n in range(5)]


def test_dead_and_recovering_masters_are_passed_over_and_credentials_follow_a_redirect(master, connect):
    with MockMaster() as recovering, MockMaster() as follower:
        recovering.answers["SUBSCRIBE"] = lambda: (503, {}, b"No leader elected")
        follower.redirect_to(master)
        urls = f"http://127.0.0.1:{free_port()}", recovering.url, follower.url, master.url
        driver = connect(*urls, credential=CREDENTIAL, operator_credential=CREDENTIAL)
        driver.expect(Connected)
        driver.until(lambda: master.calls("RECONCILE") and master.calls("GET_AGENTS"))
        assert len(follower.requests) == 1
    assert {request.headers["Authorization"] for request in master.requests} == {AUTHORIZATION}


def test_credentials_never_go_to_a_master_that_is_not_listed(master, connect):
    with MockMaster() as stranger:
        master.redirect_to(stranger)
        driver = connect(credential=CREDENTIAL)
        wait_until(lambda: driver.link.condition is Condition.REFUSED)
        assert stranger.url in driver.link.problem
        assert stranger.requests == []


def test_without_credentials_one_address_is_enough_and_the_environment_adds_none(
    master, connect, monkeypatch, tmp_path
):
    with MockMaster() as leader, MockMaster() as proxy:
        (tmp_path / "netrc").write_text("default login u1 password p1\n")
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        master.redirect_to(leader)
        connect().expect(Surveyed)
        assert proxy.requests == []
        assert not any("Authorization" in request.headers for request in master.requests + leader.requests)


def test_a_redirect_loop_is_reported(master, connect):
    master.redirect_to(master)
    driver = connect()
    wait_until(lambda: "keep redirecting" in driver.link.problem)


def test_tls_is_verified_on_every_connection(connect, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with MockMaster(tls=context) as master:
        suspicious = connect(master.url)
        wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in suspicious.link.problem)
        with pytest.raises(ssl.SSLCertVerificationError):
            pipeline.Pipeline(master.url + "/", {}).connect()
        assert master.requests == []

        driver = connect(master.url, ca_file=tmp_path / "ca.pem")
        driver.expect(Surveyed)
        driver.until(lambda: master.calls("RECONCILE"))
        driver.send(Revive())
        driver.until(lambda: master.calls("REVIVE"))
        assert driver.count(Disconnected) == 0


def test_a_status_is_acknowledged_only_after_the_commit_and_only_if_it_has_a_uuid(master, driver, whole_flush):
    agent = {"agent_id": {"value": "a1"}}
    master.update("made-up", state="TASK_ERROR")
    master.update("t1", uuid="dQ==", **agent)
    master.update("t2", uuid="dg==", state="TASK_NOVELTY", **agent)
    master.tell("RESCIND", offer_id={"value": "last"})
    driver.expect(Rescinded, acknowledge=False)
    assert master.calls("ACKNOWLEDGE") == []
    driver.send()
    driver.link.close()
    assert [each["uuid"] for each in master.calls("ACKNOWLEDGE")] == ["dQ==", "dg=="]
    assert [event.report for event in driver.events if isinstance(event, Status)] == [Report.INVALID, Report.RUNNING]


def test_launches_do_not_wait_for_acknowledgements(master, driver):
    release = threading.Event()
    master.answers["ACKNOWLEDGE"] = lambda: release.wait(30) and (202, {}, b"")
    for number in range(2000):
        master.update(f"t{number}", uuid="dQ==", agent_id={"value": "a1"})
    master.tell("OFFERS", offers=[offer("o1")])
    driver.launch("true")
    wait_until(lambda: master.calls("ACCEPT"))
    release.set()
    wait_until(lambda: len(master.calls("ACKNOWLEDGE")) == 2000)
    assert len({request.port for request in master.requests if request.call["type"] == "ACKNOWLEDGE"}) == 1


@pytest.mark.parametrize(
    "answer", [(202, {"Connection": "close"}, b""), (202, {"Transfer-Encoding": "chunked"}, b"0\r\n\r\n")]
)
def test_a_proxy_may_answer_in_its_own_way(master, driver, answer):
    master.answers["DECLINE"] = lambda: answer
    driver.send(*(Decline([f"o{number}"], 1) for number in range(5)))
    driver.until(lambda: len(master.calls("DECLINE")) == 5)
    assert [each["offer_ids"][0]["value"] for each in master.calls("DECLINE")] == [f"o{n}" for n in range(5)]
    assert driver.count(Disconnected) == 0


@pytest.mark.parametrize("answer", [None, (503, {}, b"busy"), (400, {}, b"stale stream id")])
def test_a_failed_decline_voids_all_offers_on_both_sides(master, driver, answer):
    master.answers["DECLINE"] = lambda: answer
    master.tell("OFFERS", offers=[offer("o1")])
    driver.send(Decline([driver.take_offer().offer_id], 60))
    driver.expect(Disconnected)
    driver.expect(Connected)
    assert len(master.calls("DECLINE")) == 1


def test_an_accept_that_is_refused_drops_its_attempts(master, driver):
    master.answers["ACCEPT"] = lambda: (400, {}, b"Failed to validate")
    master.tell("OFFERS", offers=[offer("o1")])
    assert "Failed to validate" in driver.status(driver.launch("true"), Report.DROPPED).message


def test_an_accept_with_no_answer_is_reconciled_and_never_sent_again(master, driver):
    master.answers["ACCEPT"] = lambda: None
    master.tell("OFFERS", offers=[offer("o1")])
    attempt = driver.launch("true")
    question = {"tasks": [{"task_id": {"value": attempt.id}, "agent_id": {"value": "a1"}}]}
    driver.until(lambda: question in master.calls("RECONCILE"))
    assert len(master.calls("ACCEPT")) == 1
    assert not any(isinstance(event, Status) for event in driver.events)


def test_a_silent_launch_is_asked_about_on_the_connection_of_its_accept(master, driver):
    master.tell("OFFERS", offers=[offer("o1")])
    driver.launch("true")
    driver.ahead = LAUNCH_PATIENCE
    driver.until(lambda: any(call["tasks"] for call in master.calls("RECONCILE")))
    ordered = [request for request in master.requests if request.call["type"] in ("ACCEPT", "RECONCILE")]
    assert [request.call["type"] for request in ordered] == ["RECONCILE", "ACCEPT", "RECONCILE"]
    assert len({request.port for request in ordered}) == 1


def test_nothing_is_launched_on_a_rescinded_offer(master, driver):
    master.tell("OFFERS", offers=[offer("o1")])
    master.tell("RESCIND", offer_id={"value": "o1"})
    driver.expect(Rescinded)
    driver.status(driver.launch("true", driver.expect(Offered)), Report.DROPPED)
    driver.link.close()
    assert not any(call["operations"] for call in master.calls("ACCEPT"))


def test_a_fenced_link_neither_launches_nor_subscribes(master, connect):
    leads, refusals = [True], []
    driver = connect(permit=lambda: leads[0] or bool(refusals.append(1)))
    driver.expect(Connected)
    master.tell("OFFERS", offers=[offer("o1")])
    taken = driver.take_offer()
    leads[0] = False
    driver.status(driver.launch("true", taken), Report.DROPPED)
    driver.expect(Disconnected)
    wait_until(lambda: len(refusals) > 3)
    with pytest.raises(MesosError):
        driver.link.teardown()
    assert (master.calls("ACCEPT"), len(master.calls("SUBSCRIBE"))) == ([], 1)
    leads[0] = True
    driver.expect(Connected)


def test_being_evicted_by_our_own_abandoned_subscribe_is_no_reason_to_stop(master, connect, monkeypatch):
    monkeypatch.setattr(masters, "ANSWER_TIMEOUT", subscriber.SLOW_ANSWER + 0.2)
    release = threading.Event()

    def stall():
        del master.answers["SUBSCRIBE"]
        release.wait(30)

    master.answers["SUBSCRIBE"] = stall
    driver = connect(framework_id="f1")
    driver.expect(Connected)
    release.set()
    master.tell("ERROR", message="Framework failed over")
    driver.expect(Connected)

    monkeypatch.setattr(subscriber, "BACKLOG_TIME", 0)  # the stall is long past
    master.tell("ERROR", message="Framework failed over")
    driver.until(lambda: driver.link.condition is Condition.REPLACED)


def test_the_cluster_is_surveyed_before_the_first_offer_and_again_when_agents_come_and_go(master, connect):
    master.greeting = [{"type": "OFFERS", "offers": {"offers": [offer("o1")]}}]
    driver = connect()
    driver.until(lambda: len(driver.events) >= 5)
    kinds = [type(event) for event in driver.events if event != CpuLending("a1", False)]
    assert kinds[:4] == [Connected, Surveyed, Offered, Surveyed]
    master.tell("OFFERS", offers=[offer("o2", "a2")])
    master.tell("FAILURE", agent_id={"value": "a2"}, executor_id={"value": "e1"})
    master.tell("FAILURE", agent_id={"value": "a2"})
    driver.until(lambda: len(master.calls("GET_AGENTS")) > 2 and NodeLost("a2") in driver.events)
    assert [event for event in driver.events if isinstance(event, Vacated | NodeLost)] == [
        Vacated("a2"),
        NodeLost("a2"),
    ]


def test_a_forbidden_survey_is_mentioned_once(master, connect, monkeypatch, caplog):
    monkeypatch.setattr(survey, "PERIOD", 0)
    monkeypatch.setattr(survey, "SHORTEST_PERIOD", 0.01)
    master.answers["GET_AGENTS"] = lambda: (403, {}, b"")
    master.greeting = [{"type": "OFFERS", "offers": {"offers": [offer("o1")]}}]
    driver = connect()
    driver.expect(Offered)
    driver.until(lambda: len(master.calls("GET_AGENTS")) > 3)
    assert caplog.text.count("mesos.total") == 1
    assert not any(isinstance(event, Surveyed) for event in driver.events)
