import pytest

from heddle.sim.cluster import Node
from heddle.sim.traces.swim import BlockPlacer, SwimModel, read_swim
from heddle.spec.problems import InvalidFile

MIB = 2**20
NODES = [Node(f"n{n}", {}, f"r{n // 4}") for n in range(12)]


def read(tmp_path, text, **model):
    (tmp_path / "fb.tsv").write_text(text)
    return read_swim(tmp_path / "fb.tsv", NODES, SwimModel(**model)).arrivals


def test_bytes_become_maps_and_reduces(tmp_path):
    [arrival] = read(tmp_path, f"job0\t49\t49\t{264 * MIB}\t{1536 * MIB}\t{64 * MIB}\n", variation=0)
    maps, reduces = arrival.spec.groups
    assert (arrival.at, maps.count, reduces.count, reduces.after) == (0, 3, 2, ("map",))
    assert [runs.seconds for runs in arrival.runs] == [(20, 20, 5), (104, 104)]
    assert [len(item.prefer.hosts) for item in maps.items] == [3, 3, 3]


def test_a_job_with_no_bytes_is_one_map_that_prefers_nothing(tmp_path):
    [arrival] = read(tmp_path, "job0\t0\t0\t0\t0\t0\n", variation=0)
    [maps] = arrival.spec.groups
    assert (maps.count, maps.items, arrival.runs[0].seconds) == (1, (), (4,))


def test_like_tasks_do_not_end_together(tmp_path):
    [arrival] = read(tmp_path, f"job0\t0\t0\t{200 * 128 * MIB}\t0\t0\n")
    seconds = arrival.runs[0].seconds
    assert 16 <= min(seconds) < 17 < 23 < max(seconds) <= 24


def test_columns_after_the_sixth_are_ignored(tmp_path):
    assert read(tmp_path, "job0\t1\t1\t2\t3\t4\tinputPath1\t\t\n") == read(tmp_path, "job0\t1\t1\t2\t3\t4\n")


def test_the_seed_decides_where_blocks_lie(tmp_path):
    text = f"job0\t0\t0\t{1280 * MIB}\t0\t0\n"
    assert read(tmp_path, text) == read(tmp_path, text) != read(tmp_path, text, seed=1)


def test_replicas_lie_as_hdfs_puts_them():
    racks = {node.name: node.rack for node in NODES}
    placer = BlockPlacer(NODES, replicas=3, seed=0)
    for first, second, third in (placer.place() for _ in range(500)):
        assert racks[first] != racks[second] == racks[third]
        assert second != third


@pytest.mark.parametrize("racks", ["a", "aa", "ab", "aaa", "abc", "aab", "abbbb"])
@pytest.mark.parametrize("replicas", [1, 2, 3, 5])
def test_a_small_cluster_holds_as_many_replicas_as_it_can(racks, replicas):
    placer = BlockPlacer([Node(f"n{n}", {}, rack) for n, rack in enumerate(racks)], replicas, seed=0)
    assert {len(set(placer.place())) for _ in range(50)} == {min(replicas, len(racks))}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("job0\t1\t1\n", "fb.tsv:1: has 3 fields"),
        ("\t1\t1\t0\t0\t0\n", "job. is empty"),
        (f"j\t0\t0\t{2**59}\t0\t0\n", "more than .* tasks"),
    ],
)
def test_bad_samples_are_refused(tmp_path, text, message):
    with pytest.raises(InvalidFile, match=message):
        read(tmp_path, text)


def test_an_impossible_row_is_left_out_and_does_not_start_the_clock(tmp_path):
    arrivals = read(tmp_path, "a\t1\t1\t-5\t0\t0\nb\t70\t1\t0\t0\t0\nc\t75\t1\t0\t0\t0\n")
    assert [(each.spec.name, each.at) for each in arrivals] == [("b", 0), ("c", 5)]
