"""Guarantees and maximums. Numbered cases restate tests of Hadoop's CapacityScheduler."""

from heddle.core.values.events import Surveyed
from heddle.sim.cluster import LoseNode
from tests.core.rig import Rig, cpus, node, nodes


def guarantees(rig):
    return {path: cpus(view.guaranteed) for path, view in rig.queues().items() if path != "root"}


def test_weights_split_what_percentages_and_amounts_leave():
    config = "queues: {a: {capacity: 50%}, b: {capacity: {cpus: 20}}, c: {capacity: 2w}, d: {}}"
    assert guarantees(Rig(config, [node("n", 100)])) == {"a": 50, "b": 20, "c": 20, "d": 10}


def test_a_childs_share_and_maximum_are_of_its_parents():
    rig = Rig("queues: {p: {capacity: 40%, max: 50%, queues: {a: {capacity: 25%, max: 50%}, b: {}}}}", [node("n", 100)])
    assert guarantees(rig) == {"p": 40, "p.a": 10, "p.b": 30}
    assert [cpus(rig.queue(path).max) for path in ("p", "p.a", "p.b")] == [50, 25, 50]


def test_a_guarantee_never_rounds_to_zero():
    rig = Rig("queues: {a: {capacity: 0.001%}, b: {}}", [node("n", 1)])
    assert rig.queue("a").guaranteed["cpus"] == 1


def test_yarn_7_absolute_capacities_shrink_with_the_cluster():
    config = """
    queues:
      a: {capacity: {mem: 100G, cpus: 10}, max: {mem: 200G, cpus: 30}}
      b: {capacity: {mem: 50G, cpus: 10}, max: {mem: 150G, cpus: 30}}
      c: {capacity: {mem: 25G, cpus: 5}, max: {mem: 150G, cpus: 20}}
      d: {capacity: {mem: 25G, cpus: 5}}
    """
    rig = Rig(config, nodes(2, 20, mem=125))
    assert rig.queue("a").guaranteed == {"cpus": 10_000, "mem": 102_400_000}
    rig.do(LoseNode("n1"))
    # YARN rounds CPUs down to whole ones.
    expected = {"a": (6667, 64_000_000), "b": (6667, 32_000_000), "c": (3333, 16_000_000)}
    for name, (cpu, mem) in expected.items():
        assert rig.queue(name).guaranteed == {"cpus": cpu, "mem": mem}
        assert (rig.queue(name).max["cpus"], rig.queue(name).max["mem"]) == (20_000, 128_000_000)


def test_the_roles_quota_is_the_total_and_is_never_passed():
    rig = Rig("queues: {a: {}, b: {}}", nodes(4))
    rig.do(Surveyed(rig.allocator.listings(), quota={"cpus": 6000}))
    job = rig.add(queue="a", count=16)
    rig.wait()
    assert guarantees(rig) == {"a": 3, "b": 3}
    assert rig.running(job) == 6


def test_a_configured_total_stands_in():
    assert guarantees(Rig("mesos: {master: 'm:5050', total: {cpus: 10, mem: 10G}}", nodes(1))) == {"default": 10}
