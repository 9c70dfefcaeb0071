import math

import pytest

from heddle.core.values.resources import pack
from heddle.sim.allocator import Allocator, Node, ProtocolViolation

CPU = pack({"cpus": 1000})


def offering(cpus=4, offer_delay=0, **more):
    """An allocator of one node, and that node's first offer."""
    allocator = Allocator(offer_delay)
    allocator.add(Node("n", {"cpus": cpus * 1000, "ports": 0, **more}))
    [offer] = allocator.make_offers(0)
    return allocator, offer.offer_id


def cpus_offered(allocator, now):
    return [offer.resources.get("cpus", 0) / 1000 for offer in allocator.make_offers(now)]


def test_a_node_has_a_thousand_ports_unless_it_says_otherwise():
    allocator = Allocator(0)
    allocator.add(Node("n", {"cpus": 1000}, rack="r1"))
    [offer] = allocator.make_offers(0)
    assert (offer.resources, offer.agent.rack) == ({"cpus": 1000, "ports": 1_000_000}, "r1")


def test_what_comes_free_is_another_offer_and_the_pieces_can_be_merged():
    allocator, offer = offering()
    allocator.accept(0, "n", [offer], 4 * CPU, refuse=0)
    for now in (1, 2):
        allocator.release(now, "n", CPU)
        assert cpus_offered(allocator, now) == [1]
    allocator.accept(2, "n", list(allocator.outstanding()), 2 * CPU, refuse=0)
    assert allocator.outstanding() == {}


def test_a_launch_beyond_its_offers_is_a_violation():
    allocator, offer = offering()
    with pytest.raises(ProtocolViolation, match=r"takes \{'cpus': 5000\} of only \{'cpus': 4000\}"):
        allocator.accept(0, "n", [offer], 5 * CPU, refuse=0)


def test_a_launch_on_another_nodes_offer_is_a_violation():
    allocator, offer = offering()
    with pytest.raises(ProtocolViolation, match="not all its own"):
        allocator.accept(0, "elsewhere", [offer], CPU, refuse=0)


def test_an_offer_is_answered_once():
    allocator, offer = offering()
    allocator.decline(0, [offer], 5)
    with pytest.raises(ProtocolViolation, match="answered twice"):
        allocator.accept(0, "n", [offer], CPU, refuse=0)


@pytest.mark.parametrize(("refuse", "returns"), [(0, 0), (0.1, 1), (5, 5)])
def test_what_a_launch_leaves_returns_after_its_filter(refuse, returns):
    allocator, offer = offering()
    allocator.accept(0, "n", [offer], CPU, refuse)
    if returns:
        assert cpus_offered(allocator, 0) == []
    assert allocator.next_time(0) == returns
    assert cpus_offered(allocator, returns) == [3]


def test_a_filter_hides_only_offers_that_are_no_larger():
    allocator, offer = offering()
    allocator.accept(0, "n", [offer], CPU, refuse=60)
    assert cpus_offered(allocator, 1) == []
    allocator.release(2, "n", CPU)
    assert cpus_offered(allocator, 2) == [4]


def test_revive_ends_suppression_and_clears_filters():
    allocator, offer = offering()
    allocator.decline(0, [offer], 3600)
    allocator.add(Node("new", {"cpus": 1000}))
    allocator.suppress()
    assert (cpus_offered(allocator, 1), allocator.next_time(1)) == ([], math.inf)
    allocator.revive()
    assert cpus_offered(allocator, 2) == [4, 1]


@pytest.mark.parametrize(
    ("left", "offered"), [({"cpus": 9, "mem": 31_999}, False), ({"cpus": 10}, True), ({"mem": 32_000}, True)]
)
def test_the_minimum_offer(left, offered):
    allocator, offer = offering(cpus=1, mem=64_000)
    allocator.accept(0, "n", [offer], pack({"cpus": 1000, "mem": 64_000}) - pack(left), refuse=0)
    assert bool(allocator.make_offers(0)) is offered


def test_freed_resources_are_offered_after_the_delay():
    allocator, offer = offering(offer_delay=2)
    allocator.accept(0, "n", [offer], 4 * CPU, refuse=0)
    allocator.release(10, "n", CPU)
    allocator.revive()
    assert (cpus_offered(allocator, 10), allocator.next_time(10)) == ([], 12)
    assert cpus_offered(allocator, 12) == [1]


@pytest.mark.parametrize(("refuse", "offered_again"), [(5, 1005), (0, 1002)])
def test_a_node_refused_twice_in_vain_sleeps_until_a_change_and_keeps_its_rhythm(refuse, offered_again):
    allocator, offer = offering()
    allocator.decline(0, [offer], refuse)
    [again] = allocator.make_offers(refuse)
    allocator.decline(refuse, [again.offer_id], refuse)
    assert (cpus_offered(allocator, refuse), allocator.next_time(refuse)) == ([], math.inf)
    allocator.note_change(1002)
    assert allocator.next_time(1002) == offered_again
    assert cpus_offered(allocator, offered_again) == [4]


def test_a_removed_node_has_its_offers_rescinded_and_comes_back_whole():
    allocator, offer = offering(offer_delay=1)
    allocator.accept(0, "n", [offer], 2 * CPU, refuse=0)
    [held] = allocator.make_offers(1)
    allocator.release(1, "n", 2 * CPU)
    assert allocator.remove("n") == [held.offer_id]
    allocator.add(Node("n", {"cpus": 4000}))
    assert cpus_offered(allocator, 5) == [4]
