import math

import pytest

from heddle.core.values.resources import Dimensions
from heddle.sim.allocator import Allocator, Node, ProtocolViolation

pack = Dimensions().pack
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


def limited(nodes=4, **quota):
    allocator = Allocator(0, quota)
    for n in range(nodes):
        allocator.add(Node(f"n{n}", {"cpus": 4000, "mem": 32_000_000, "ports": 0}))
    return allocator


def test_held_offers_use_up_a_quota_and_later_ones_shrink_to_what_is_left():
    allocator = limited(cpus=8000, mem=32_000_000)
    assert [offer.resources for offer in allocator.make_offers(0)] == [
        {"cpus": 4000, "mem": 32_000_000},
        {"cpus": 4000},
    ]
    allocator.revive()
    assert allocator.make_offers(1) == []


def test_a_quota_leaves_other_resources_alone():
    offers = limited(nodes=2, cpus=3000).make_offers(0)
    assert [offer.resources for offer in offers] == [{"cpus": 3000, "mem": 32_000_000}, {"mem": 32_000_000}]


def test_quota_that_is_given_back_is_offered_on_another_node_and_tasks_keep_theirs():
    allocator = limited(cpus=4000, mem=32_000_000)
    [first] = allocator.make_offers(0)
    allocator.accept(0, first.agent.id, [first.offer_id], CPU, refuse=60)
    [second] = allocator.make_offers(0)
    assert (second.resources["cpus"], second.agent != first.agent) == (3000, True)
    allocator.remove(first.agent.id)
    assert cpus_offered(allocator, 1) == [1]


def test_under_a_quota_the_nodes_come_in_a_shuffled_order_that_is_the_same_in_each_run():
    def order():
        return [offer.agent.id for offer in limited(nodes=9, cpus=99_000).make_offers(0)]

    assert order() == order() != sorted(order())


def test_reservations_let_every_node_be_on_offer_at_once_under_a_quota():
    allocator = limited(cpus=4000, mem=32_000_000)
    for _ in range(4):
        [offer] = allocator.make_offers(0)
        allocator.reserve(0, offer.agent.id, [offer.offer_id], {"cpus": 1000}, refuse=60)
    allocator.revive()
    assert [(offer.resources["cpus"], offer.reserved) for offer in allocator.make_offers(0)] == [(1000, True)] * 4
    assert all(listing.reserved for listing in allocator.listings())


@pytest.mark.parametrize("by_launch", [False, True])
def test_a_reservation_outlasts_a_decline_and_is_undone_by_a_launch_or_an_empty_one(by_launch):
    allocator, offer = offering()
    allocator.reserve(0, "n", [offer], {"cpus": 2000}, refuse=0)
    allocator.decline(0, [each.offer_id for each in allocator.make_offers(0)], 5)
    allocator.revive()
    [offer] = allocator.make_offers(0)
    assert (offer.resources, offer.reserved) == ({"cpus": 4000}, True)
    if by_launch:
        allocator.accept(0, "n", [offer.offer_id], CPU, refuse=0)
    else:
        allocator.reserve(0, "n", [offer.offer_id], {}, refuse=0)
    [offer] = allocator.make_offers(0)
    assert (offer.resources["cpus"], offer.reserved) == (3000 if by_launch else 4000, False)
    assert not allocator.listings()[0].reserved


def test_a_reservation_beyond_its_offers_is_a_violation():
    allocator, offer = offering()
    with pytest.raises(ProtocolViolation, match="a reservation on n takes"):
        allocator.reserve(0, "n", [offer], {"cpus": 5000}, refuse=0)


def test_a_drained_node_has_its_offers_rescinded_and_makes_none_until_it_resumes():
    allocator, offer = offering()
    assert allocator.set_draining(0, "n", True) == [offer]
    assert (cpus_offered(allocator, 1), allocator.listings()[0].draining) == ([], True)
    allocator.set_draining(2, "n", False)
    assert (cpus_offered(allocator, 2), allocator.listings()[0].draining) == ([4], False)


def test_another_framework_takes_what_is_free_and_then_what_comes_free():
    allocator, offer = offering()
    allocator.accept(0, "n", [offer], 3 * CPU, refuse=0)
    allocator.set_foreign("n", {"cpus": 2000})
    assert (cpus_offered(allocator, 0), allocator.listings()[0].foreign) == ([], {"cpus": 1000})
    allocator.release(1, "n", 3 * CPU)
    assert (cpus_offered(allocator, 1), allocator.listings()[0].foreign) == ([2], {"cpus": 2000})
    allocator.set_foreign("n", {})
    assert (cpus_offered(allocator, 2), allocator.listings()[0].foreign) == ([2], {})
