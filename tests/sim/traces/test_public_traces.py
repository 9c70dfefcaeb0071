"""The readers, on the published files."""

import statistics
from pathlib import Path

import pytest

from benchmarks import easy
from heddle.sim.scenario import scenario_from
from heddle.sim.simulation import Simulation
from heddle.sim.summary import slowdown
from heddle.sim.traces.swf import read_swf
from heddle.spec.document import parse_document

TRACES = Path(__file__).parents[4] / "shared" / "traces"
pytestmark = pytest.mark.skipif(not TRACES.is_dir(), reason=f"needs the traces of docs/performance.md in {TRACES}")


def scenario(text):
    return scenario_from(parse_document(text, "s.yaml", TRACES))


@pytest.mark.parametrize(("shortest_first", "mean", "longest"), [(False, 92.7, 262_194), (True, 69.4, 284_815)])
def test_kth_under_easy_gives_the_known_schedule(shortest_first, mean, longest):
    jobs = [
        easy.RigidJob(each.at, each.tasks, each.runs[0].seconds[0], each.spec.groups[0].time_limit)
        for each in read_swf(TRACES / "swf/KTH-SP2.swf").arrivals
    ]
    easy.schedule(jobs, 100, shortest_first=shortest_first)
    assert len(jobs) == 28_481
    assert round(statistics.fmean(slowdown(job.started - job.submitted, job.run_time) for job in jobs), 1) == mean
    assert max(job.started - job.submitted for job in jobs) == longest


def test_rumens_maps_all_run_beside_their_data():
    found = scenario(
        """traces:
        - format: rumen
          path: rumen/job-tracker-logs-trace-output.gz
          nodes: rumen/job-tracker-logs-topology-output"""
    )
    assert (len(found.nodes), len({node.rack for node in found.nodes})) == (522, 41)
    results = Simulation(found).run()
    assert [job.state for job in results.jobs] == ["succeeded"] * 3
    assert [each.locality for each in results.attempts if each.group == "map"] == ["node"] * 154


def test_alibaba():
    found = scenario(
        """traces:
        - format: alibaba
          path: alibaba-gpu-2023/openb_pod_list_default.csv
          nodes: alibaba-gpu-2023/openb_node_list_all_node.csv"""
    )
    assert (len(found.nodes), len(found.arrivals)) == (1523, 8152)
    assert "3,078 of its jobs ask for part of a GPU" in found.notes[1]


def test_at_most_two_of_alibabas_eight_gpu_pods_wait():
    found = scenario(
        """
        until: 1m
        traces:
        - format: alibaba
          path: alibaba-gpu-2023/openb_pod_list_default.csv
          nodes: alibaba-gpu-2023/openb_node_list_all_node.csv"""
    )
    jobs = zip(Simulation(found).run().jobs, found.arrivals, strict=True)
    starts = [job.start for job, arrival in jobs if arrival.spec.groups[0].resources.get("gpus") == 8000]
    assert len(starts) == 44
    assert starts.count(0) >= 42
