import math

import pytest

from heddle.core.values.events import Agent, Offered, Window
from heddle.mesos.offers import OfferBook, listing
from heddle.settings import MesosSettings
from tests.mesos.offered import offer, scalar


def test_an_offer_describes_its_agent_as_an_operator_would():
    attributes = [
        {"name": "shelf", "scalar": {"value": 1.0}},
        {"name": "os", "text": {"value": "linux"}},
        {"name": "os", "text": {"value": "debian"}},
        {"name": "span", "ranges": {"range": [{"begin": 1, "end": 4}]}},
    ]
    url = {"address": {"hostname": "n1", "ip": "::1", "port": 6000}}
    described = {"shelf": ("1",), "os": ("linux", "debian"), "span": ("1-4",)}
    assert OfferBook("shelf").add(offer(scalar("cpus", 2), attributes=attributes, url=url)) == Offered(
        "o1", Agent("n1", "n1", "1", described, "[::1]:6000"), {"cpus": 2000}
    )


def test_an_agent_that_comes_back_with_other_attributes_is_described_anew():
    book = OfferBook("rack")
    assert book.add(offer()).agent.rack is None
    assert book.add(offer(attributes=[{"name": "rack", "text": {"value": "r2"}}])).agent.rack == "r2"


@pytest.mark.parametrize(("duration", "end"), [({"duration": {"nanoseconds": 10**9}}, 6), ({}, math.inf)])
def test_maintenance_may_be_open_ended(duration, end):
    unavailability = {"start": {"nanoseconds": 5 * 10**9}, **duration}
    assert OfferBook("rack").add(offer(unavailability=unavailability)).maintenance == Window(5, end)


def test_an_offer_is_taken_only_once():
    book = OfferBook("rack")
    for name in ("o1", "o2"):
        book.add(offer(id=name))
    book.take(["o2", "never seen"])
    assert (book.take(["o1", "o2"]), book.take(["o1"])) == ([offer()], [])


@pytest.mark.parametrize(
    ("state", "draining"),
    [({}, False), ({"active": False}, True), ({"deactivated": True}, True), ({"drain_info": {}}, True)],
)
def test_a_listing_counts_only_what_our_role_can_use(state, draining):
    agent = {
        "agent_info": {"id": {"value": "a1"}, "hostname": "n1", "port": 5051},
        "pid": "slave(1)@127.0.0.1:6000",
        "total_resources": [scalar("cpus", 1), scalar("cpus", 2, "batch"), scalar("cpus", 4, "other")],
    }
    found = listing(agent | state, MesosSettings(role="batch"))
    assert (found.agent.address, found.total, found.draining) == ("127.0.0.1:6000", {"cpus": 3000}, draining)
