from heddle.local import room
from heddle.local.machine import lay_out
from heddle.settings import EmbeddedNode

MACHINE = {"cpus": 2000, "mem": 4096_000}


def test_a_node_that_names_an_amount_has_it_on_top_of_the_machine():
    layout = lay_out([EmbeddedNode("a"), EmbeddedNode("b", resources={"cpus": 8000, "gpus": 1000})], MACHINE)
    assert [(total["cpus"], total["gpus"]) for total in layout.totals] == [(2000, 0), (8000, 1000)]
    assert layout.shared == [{"cpus", "mem"}, {"mem"}]
    assert layout.quota == {"cpus": 10_000, "mem": 4096_000}


def test_no_two_nodes_have_the_same_port():
    layout = lay_out([EmbeddedNode("a", resources={"ports": 3000}), EmbeddedNode("b")], MACHINE)
    first, second = ({key for key in total if isinstance(key, int)} for total in layout.totals)
    assert (len(first), len(second), first & second) == (3, 100, set())


def test_a_node_with_a_port_in_use_is_offered_as_two_ranges():
    [total] = lay_out([EmbeddedNode("a")], MACHINE).totals
    del total[min(key for key in total if isinstance(key, int)) + 5]
    assert len(room.to_json(total)[-1]["ranges"]["range"]) == 2
    assert room.from_json(room.to_json(total)) == total
