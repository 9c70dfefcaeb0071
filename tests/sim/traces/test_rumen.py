import json

import pytest

from heddle.core.values.job_spec import Preference
from heddle.sim.traces.rumen import read_rumen, read_topology
from heddle.spec.problems import InvalidFile


def task(*attempts, hosts=()):
    return {
        "attempts": [{"result": result, "startTime": 5000, "finishTime": 5000 + ms} for result, ms in attempts],
        "preferredLocations": [{"layers": ["10\\.0\\.0\\.0", host]} for host in hosts],
    }


def job(name, submitted, maps=(), reduces=()):
    fields = {"jobID": name, "user": "u1", "submitTime": submitted, "mapTasks": maps, "reduceTasks": reduces}
    return json.dumps(fields, indent=2)


def read(tmp_path, text):
    (tmp_path / "trace.json").write_text(text)
    return read_rumen(tmp_path / "trace.json")


def test_jobs_follow_one_another_and_time_starts_at_the_first(tmp_path):
    maps = [task(("FAILED", 9000), ("SUCCESS", 1500), hosts=["a\\.example", "b\\.example"]), task(("KILLED", 2000))]
    first = job("first", 1_240_335_960_000, maps, [task(("SUCCESS", 4000))])
    trace = read(tmp_path, first + job("empty", 0) + "\n" + job("second", 1_240_335_962_500, maps))
    assert [(arrival.spec.name, arrival.at) for arrival in trace.arrivals] == [("first", 0), ("second", 2.5)]
    assert [runs.seconds for runs in trace.arrivals[0].runs] == [(1.5, 2), (4,)]
    mapping, reducing = trace.arrivals[0].spec.groups
    assert [item.prefer for item in mapping.items] == [Preference(("a.example", "b.example"), ("10.0.0.0",)), None]
    assert reducing.after == ("map",)
    assert "1 of its jobs are left out" in trace.notes()[0]


def test_a_topology_is_racks_of_hosts(tmp_path):
    tree = {"name": "<root>", "children": [{"name": "r\\.1", "children": [{"name": "a\\.example", "children": None}]}]}
    (tmp_path / "topology").write_text(json.dumps(tree))
    [node] = read_topology(tmp_path / "topology", {"cpus": 1000})
    assert (node.name, node.rack, node.resources) == ("a.example", "r.1", {"cpus": 1000})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (job("a", 0) + '\n{"jobID": "b",\n oops}', "trace.json:9: is not JSON"),
        (job("a", 0) + '\n{"jobID": "b"}', "trace.json:8: is not what Rumen writes: submitTime: Field required"),
        ("[1, 2]", "expected a JSON object"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=["syntax", "missing field", "array", "nesting"],
)
def test_bad_traces_are_refused(tmp_path, text, message):
    with pytest.raises(InvalidFile, match=message):
        read(tmp_path, text)
