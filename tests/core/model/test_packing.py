import random
from collections import Counter
from itertools import product
from operator import mul

from heddle.core.model.packing import NodeKind, Option, Packing, Problem


def most_of_the_last(sizes, counts, rooms):
    """Returns how many of the last size fit beside the others, or -1, from all that each node could take."""
    best = {(0, 0): 0}
    for room in rooms:
        spare = {
            each: room - sum(map(mul, each, sizes)) for each in product(*(range(room // s + 1) for s in sizes[:2]))
        }
        before, best = best, {}
        for (taken, last), (more, left) in product(before.items(), spare.items()):
            if left >= 0:
                key = min(counts[0], taken[0] + more[0]), min(counts[1], taken[1] + more[1])
                best[key] = max(best.get(key, 0), last + left // sizes[2])
    return best.get(tuple(counts), -1)


def search(sizes, counts, rooms):
    nodes = Counter(rooms)
    kinds = [NodeKind(room, tuple(Option(room // s, n, s, ()) for n, s in enumerate(sizes))) for room in nodes]
    packing = Packing(Problem(tuple(sizes), tuple(kinds), (*(-count for count in counts), *nodes.values())))
    while packing.fits is None:
        packing.step()
        assert packing.work < 100_000
    return packing, list(nodes)


def test_the_search_finds_room_for_as_many_members_as_fit_and_proves_that_no_more_do():
    for seed in range(60):
        pick = random.Random(seed)
        sizes, counts = pick.sample(range(3, 12), 3), [pick.randint(4, 9), pick.randint(4, 9)]
        rooms = pick.choices(pick.sample(range(16, 30), 2), k=12)
        counts.append(most_of_the_last(sizes, counts, rooms))
        if counts[2] < 1:
            continue
        packing, room_of = search(sizes, counts, rooms)
        assert packing.fits, seed
        assert Counter(room_of[each.node] for each in packing.patterns) <= Counter(rooms)
        assert all(sum(map(mul, each.counts, sizes)) <= room_of[each.node] for each in packing.patterns)
        assert [sum(each.counts[kind] for each in packing.patterns) for kind in range(3)] == counts
        assert search(sizes, [*counts[:2], counts[2] + 1], rooms)[0].fits is False, seed
