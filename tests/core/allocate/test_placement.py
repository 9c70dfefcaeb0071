"""Which of the nodes that fit a task is given it."""

import pytest

from heddle.core.values.records import JobState, Report
from heddle.sim.cluster import Run
from tests.core.rig import Rig, group, node, nodes

POLICIES = pytest.mark.parametrize("config", ["", "node_policy: spread"], ids=["pack", "spread"])


@POLICIES
@pytest.mark.parametrize("gang", [False, True], ids=["tasks", "gang"])
@pytest.mark.parametrize("scarce", ["gpus", "fpgas"])
def test_tasks_keep_off_a_node_whose_scarce_resource_they_do_not_use(config, gang, scarce):
    rig = Rig(config, [node("large", 16, **{scarce: 2}), node("small", 4, **{scarce: 2}), *nodes(3, 8)])
    plain = rig.add(count=6, cpus=4, gang=gang)
    needy = rig.add(cpus=14, resources={scarce: 2}, at=5)
    rig.run(10)
    assert rig.hosts(plain) == ["n0", "n0", "n1", "n1", "n2", "n2"]
    assert rig.starts(needy) == [5]


@POLICIES
def test_a_gangs_members_that_need_no_gpu_keep_off_the_nodes_that_have_them(config):
    rig = Rig(config, [node("g0", gpus=1), node("g1", gpus=1), node("plain")])
    job = rig.add(group(name="worker", resources={"gpus": 1}), group(3, name="reader"), gang=True)
    rig.wait()
    assert rig.hosts(job) == ["g0", "plain", "plain", "plain"]


@POLICIES
def test_a_node_with_a_scarce_resource_takes_the_tasks_that_fit_nowhere_else(config):
    rig = Rig(config, [node("gpu", gpus=2), node("plain")])
    job = rig.add(count=3, cpus=2)
    rig.wait()
    assert rig.hosts(job) == ["gpu", "plain", "plain"]


@POLICIES
def test_each_retry_goes_to_a_node_where_the_task_has_not_failed(config):
    rig = Rig(config, nodes(4))
    job = rig.add(retries=3, run_time=lambda attempt: Run(5, Report.FAILED if attempt.number < 4 else Report.FINISHED))
    rig.run()
    assert rig.hosts(job) == ["n0", "n1", "n2", "n3"]
    assert rig.state(job) is JobState.SUCCEEDED


@POLICIES
def test_a_gang_starts_again_away_from_the_node_where_a_member_failed(config):
    def run(attempt):
        return Run(5, Report.FAILED) if (attempt.group, attempt.index, attempt.number) == (1, 0, 1) else Run(20)

    rig = Rig(config, nodes(3))
    job = rig.add(group(name="lead", retries=1), group(3, name="worker", retries=1), gang=True, run_time=run)
    rig.run()
    [failed] = [attempt.hostname for attempt in rig.of(job) if attempt.report is Report.FAILED]
    again = [attempt.hostname for attempt in rig.of(job) if attempt.number == 2]
    assert len(again) == 4
    assert failed not in again


def test_a_retry_goes_back_to_the_node_where_it_failed_if_no_other_has_room():
    rig = Rig("", nodes(2))
    rig.add(cpus=4, prefer={"hosts": ["n1"]})
    job = rig.add(retries=2, at=1, run_time=lambda attempt: Run(5, Report.FAILED))
    rig.run(100)
    assert rig.hosts(job) == ["n0"] * 3
