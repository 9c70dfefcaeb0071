import math
import random
from collections import Counter
from itertools import pairwise

import pytest

from heddle.core.model.budget import DEFAULT_BUDGET
from heddle.core.plan import gang_search
from heddle.core.values.events import KillJob
from heddle.core.values.reasons import Code
from heddle.sim.cluster import AddNode
from tests.core.rig import ADMIN, Rig, group, node, nodes


def test_a_gang_starts_where_only_a_mixed_packing_fits():
    rig = Rig("", nodes(2, 10))
    gang = rig.add(group(2, cpus=4), group(4, cpus=3), gang=True)
    rig.wait()
    assert rig.hosts(gang) == ["n0"] * 3 + ["n1"] * 3


def test_strict_members_are_matched_to_their_hosts():
    rig = Rig("", nodes(3, 1))
    choices = [["n0", "n2"], ["n0", "n1"], ["n0", "n1"]]
    gang = rig.add(items=[{"prefer": {"hosts": hosts, "strict": True}} for hosts in choices], gang=True)
    rig.wait()
    assert rig.hosts(gang) == ["n0", "n1", "n2"]


def test_a_gang_that_no_packing_fits_says_so():
    rig = Rig("", nodes(2, 10))
    gang = rig.add(group(2, cpus=7), group(1, cpus=6), gang=True)
    rig.wait()
    assert rig.why(gang).code is Code.GANG_TOO_BIG


def seats(members, some_nodes, taken=()):
    """Returns whether the members fit, by trying every node for each. A member is its group and its own item."""
    if len(taken) == len(members):
        return True
    return any(allowed(members, (*taken, each)) and seats(members, some_nodes, (*taken, each)) for each in some_nodes)


def allowed(members, taken):
    """Returns whether the last of the nodes can take its member, beside those before it."""
    (spec, item), here = members[len(taken) - 1], taken[-1]
    beside = [other for (other, _), each in zip(members, taken, strict=False) if each is here]
    in_rack = [other for (other, _), each in zip(members, taken, strict=False) if each.rack == here.rack]
    return (
        sum(each["resources"]["cpus"] for each in beside) * 1000 <= here.resources["cpus"]
        and sum(int(each["resources"]["mem"][:-3]) for each in beside) * 1024_000 <= here.resources["mem"]
        and all(each["equals"] in here.attributes["os"] for each in spec.get("constraints", ()))
        and not (item and item["prefer"]["strict"] and here.name not in item["prefer"]["hosts"])
        and sum(each is spec for each in beside) <= spec.get("max_per_host", math.inf)
        and sum(each is spec for each in in_rack) <= spec.get("max_per_rack", math.inf)
    )


def small_case(seed):
    """The nodes are made to measure for some arrangement, which the groups' rules may forbid."""
    pick, groups = random.Random(seed).choice, []
    cpus, mem = Counter(), Counter()
    for _ in range(pick([2, 3])):
        size, homes = (pick([2, 3, 4, 5]), pick([1, 2, 3])), [pick(range(3)) for _ in range(pick([1, 2, 3]))]
        for home in homes:
            cpus[home] += size[0]
            mem[home] += size[1]
        hosts = [sorted({f"n{home}", f"n{pick(range(3))}"}) for home in homes]
        items = [{"prefer": {"hosts": each, "strict": pick([True, False])}} for each in hosts]
        system = [{"attribute": "os", "equals": "ab"[homes[0] % 2]}]
        keys = pick([{}, {}, {"items": items}]) | pick([{}, {}, {}, {}, {"constraints": system}])
        keys |= pick([{}, {}, {"max_per_host": pick([1, 2])}]) | pick([{}, {}, {"max_per_rack": pick([1, 2, 2])}])
        groups.append(group(len(homes), *size, **keys))
    sizes = [(cpus[n] + pick([1, 1, 2]), pick(["r1", "r2"]), mem[n] + pick([1, 4])) for n in range(3)]
    return [node(f"n{n}", *size, {"os": "ab"[n % 2]}) for n, size in enumerate(sizes)], groups


@pytest.mark.slow
@pytest.mark.parametrize(("budget", "seeds"), [(None, range(200)), (1, range(200, 320))])
def test_a_gang_starts_exactly_if_some_arrangement_fits(budget, seeds):
    searched = Counter()
    for seed in seeds:
        some_nodes, groups = small_case(seed)
        members = [(each, item) for each in groups for item in each.get("items") or [None] * each["count"]]
        rig = Rig("", some_nodes, budget=budget)
        gang = rig.add(*groups, gang=True)
        rig.wait(5)
        fits = seats(members, some_nodes)
        searched[fits] += bool(rig.scheduler.state.jobs[gang].packings)
        if fits:
            by_name, attempts = {each.name: each for each in some_nodes}, rig.of(gang)
            taken = [by_name[each.hostname] for each in sorted(attempts, key=lambda each: (each.group, each.index))]
            assert len(taken) == len(members), seed
            assert all(allowed(members, taken[: n + 1]) for n in range(len(taken))), seed
        else:
            assert rig.why(gang).code in (Code.GANG_TOO_BIG, Code.NO_MATCHING_NODE, Code.NEVER_FITS), seed
    assert min(searched[True], searched[False]) >= 10


def cluster(*kinds, racks=1):
    sizes = [size for count, *size in kinds for _ in range(count)]
    return [node(f"n{n}", cpus, f"r{n % racks}", mem) for n, (cpus, mem) in enumerate(sizes)]


# Each fits, though not by first fit, and would not with one more in its last group.
LARGE = {
    "two sizes": (cluster((150, 10, 40)), [group(150, 4), group(300, 3)]),
    "room to spare, but in pieces": (cluster((100, 32, 128)), [group(100, 12), group(200, 9)]),
    "cpu and memory": (cluster((60, 32, 128), (20, 64, 256)), [group(400, 6, 8), group(400, 2, 24)]),
    "five sizes": (
        cluster((40, 32, 128), (20, 48, 192), (10, 64, 512)),
        [group(60, 14, 28), group(70, 10, 80), group(60, 7, 7), group(70, 6, 36), group(100, 5, 10)],
    ),
    "spread": (cluster((120, 10, 40), racks=6), [group(120, 4, max_per_rack=20), group(240, 3, max_per_host=2)]),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", LARGE)
def test_a_large_gang_starts_if_it_only_just_fits_and_is_too_big_with_one_more_member(case):
    some_nodes, groups = LARGE[case]
    rig = Rig("", some_nodes)
    too_big = rig.add(*groups[:-1], groups[-1] | {"count": groups[-1]["count"] + 1}, gang=True)
    gang = rig.add(*groups, gang=True)
    rig.wait(5)
    assert rig.why(too_big).code is Code.GANG_TOO_BIG
    assert rig.running(gang) == sum(each["count"] for each in groups)
    assert rig.scheduler.state.jobs[gang].packings


def test_a_gang_that_only_just_fits_collects_its_nodes_from_a_stream_of_tasks():
    rig = Rig("", nodes(6, 10), budget=1)
    for second in range(0, 120, 10):
        rig.add(count=4, cpus=5, run_time=25, at=second, user="u2")
    gang = rig.add(group(6, cpus=4), group(12, cpus=3), gang=True, at=15)
    rig.run(45)
    assert rig.running(gang) == 18


def test_a_gang_starts_beside_tasks_that_never_end_though_its_search_takes_many_decisions():
    rig = Rig("", nodes(4, 16), budget=1)
    rig.add(count=4, cpus=6, max_per_host=1)
    gang = rig.add(group(4, cpus=4), group(8, cpus=3), gang=True, at=1)
    rig.run(5)
    assert rig.running(gang) == 12


def hard_gang(rig):
    """Its members, in even thousandths of a CPU, would have to fill nodes that have an odd number."""
    sizes = [1000 + 2 * n * n for n in range(40)]
    sizes[-1] += 4 * 20_401 - sum(sizes)
    return rig.add(*(group(1, size / 1000) for size in sizes), gang=True)


def test_a_search_that_finds_no_answer_blocks_nobody_and_slows_down(monkeypatch):
    monkeypatch.setattr(gang_search, "LONG_SEARCH", 30_000)
    rig = Rig("queues: {default: {max_running_jobs: 1}}", nodes(4, 20.401, mem=64))
    gang = hard_gang(rig)
    other = rig.add(count=4, cpus=20)
    rig.wait(0)
    [search], work = rig.scheduler.state.jobs[gang].packings.values(), [0]
    rig.observers.append(lambda now, decision: work.append(search.work))
    rig.wait(1000)
    assert (rig.why(gang).code, rig.running(other)) == (Code.GANG_PACKING, 4)
    early = search.work
    rig.wait(1000)
    assert early < search.work < 1.5 * early
    assert max(after - before for before, after in pairwise(work[1:])) < 1.1 * DEFAULT_BUDGET

    rig.do(KillJob(other, ADMIN))
    rig.schedule(AddNode(node("n4", 20)))
    rig.wait(30)
    assert rig.running(gang) == 40


def test_many_searches_together_do_no_more_work_than_one():
    def work(count):
        rig = Rig("", nodes(4, 20.401, mem=64))
        gangs = [hard_gang(rig) for _ in range(count)]
        rig.wait(0.5)
        return sum(each.work for gang in gangs for each in rig.scheduler.state.jobs[gang].packings.values())

    assert work(4) < 1.5 * work(1)
