import json

import pytest

from heddle.core.values.commands import Decline, Reserve, Revive
from heddle.core.values.events import Offered, Surveyed
from heddle.core.values.records import Report
from heddle.mesos.offers import listing
from heddle.mesos.reservations import Reservations
from heddle.settings import Credential, MesosSettings
from tests.mesos.link_driver import SMALL, Driver
from tests.mesos.offered import offer, ports, scalar

OURS = MesosSettings(role="batch", credential=Credential("p1", "s1"))


def reserved_entries(settings=OURS):
    [operation] = Reservations(settings).replace([offer(scalar("cpus", 4))], {"cpus": 1000})
    return operation["reserve"]["resources"]


def amounts(operation):
    return {each["name"]: each["scalar"]["value"] for each in operation[operation["type"].lower()]["resources"]}


def test_only_unreserved_scalars_are_reserved_and_no_more_than_is_offered():
    offers = [offer(scalar("cpus", 4), scalar("cpus", 1, "batch"), ports((1, 9))), offer(scalar("mem", 64))]
    [operation] = Reservations(OURS).replace(offers, {"cpus": 3000, "mem": 99_000, "ports": 1000, "gpus": 1000})
    assert amounts(operation) == {"cpus": 2, "mem": 64}


def test_a_reservation_replaces_the_one_in_the_offers():
    undo, make = Reservations(OURS).replace([offer(*reserved_entries(), scalar("cpus", 3))], {"cpus": 4000})
    assert [(each["type"], amounts(each)) for each in (undo, make)] == [
        ("UNRESERVE", {"cpus": 1}),
        ("RESERVE", {"cpus": 4}),
    ]


def test_another_schedulers_reservation_is_left_alone():
    theirs = reserved_entries(MesosSettings(role="batch", credential=OURS.credential, framework_name="other"))
    assert Reservations(OURS).undo([offer(*theirs)]) == []


def test_foreign_use_is_what_other_roles_use_of_our_total():
    used = [("batch", 1, None), ("web", 2, None), ("web", 4, "web"), ("batch/low", 8, "batch")]
    allocated = [scalar("cpus", cpus, owner, allocation_info={"role": role}) for role, cpus, owner in used]
    agent = {"agent_info": {"id": {"value": "n1"}, "hostname": "n1"}, "allocated_resources": allocated}
    assert listing(agent, OURS).foreign == {"cpus": 10_000}


def start_cluster(mesos, **flags):
    mesos.require_auth("p1", "s1")
    mesos.start_master(**flags)
    mesos.start_agent("n1", resources="cpus:4;mem:1024")
    return mesos.settings(role="batch")


def reserve(driver, resources):
    offered = driver.take_offer()
    driver.send(Reserve(offered.agent.id, [offered.offer_id], resources, 0))
    return offered


def test_what_is_reserved_is_offered_past_the_quota_and_a_launch_undoes_it(mesos, tmp_path):
    with Driver(start_cluster(mesos), tmp_path) as driver:
        assert not reserve(driver, SMALL).reserved
        whole = driver.take_offer()
        assert (whole.reserved, whole.resources["cpus"]) == (True, 4000)
        assert mesos.reserved() == {"n1": {"cpus": 0.1, "mem": 64}}
        limits = {"cpus": {"value": 0}, "mem": {"value": 0}}
        mesos.operator("UPDATE_QUOTA", {"force": True, "quota_configs": [{"role": "batch", "limits": limits}]})
        driver.send(Decline([whole.offer_id], 0), Revive())
        small = driver.expect(Offered, lambda offered: SMALL.items() <= offered.resources.items())
        driver.status(driver.launch("sleep 600", small), Report.RUNNING)
        assert mesos.reserved() == {}
        driver.until(lambda: not mesos.operator("GET_OPERATIONS").get("operations"))  # all are acknowledged


def test_a_later_framework_of_the_same_name_finds_a_reservation_and_undoes_it(mesos, tmp_path):
    settings = start_cluster(mesos)
    with Driver(settings, tmp_path) as driver:
        reserve(driver, SMALL)
        driver.until(mesos.reserved)
    with Driver(settings, tmp_path) as driver:
        assert driver.expect(Surveyed).agents[0].reserved
        assert reserve(driver, {}).reserved
        assert not driver.take_offer().reserved
        assert mesos.reserved() == {}


@pytest.mark.parametrize(
    ("right", "of"), [("reserve_resources", "roles"), ("unreserve_resources", "reserver_principals")]
)
def test_a_refusal_names_the_missing_right(mesos, tmp_path, caplog, right, of):
    acls = {right: [{"principals": {"type": "ANY"}, of: {"type": "NONE"}}]}
    with Driver(start_cluster(mesos, acls=json.dumps(acls)), tmp_path) as driver:
        reserve(driver, SMALL)
        reserve(driver, {})
        driver.until(lambda: f"`{right}`" in caplog.text, timeout=10)
