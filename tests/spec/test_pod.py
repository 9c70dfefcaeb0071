import pytest

from heddle.core.values.job_spec import Port, Step
from heddle.spec.job import parse_job
from tests.spec.refusals import problem_of


def group(keys):
    return parse_job(f"tasks: [{{{keys}}}]").groups[0]


def test_each_resource_is_the_larger_of_the_biggest_init_step_and_the_sum_of_processes():
    found = group("""
        init: [{command: a, resources: {cpus: 4, mem: 1G}, open_files: 100},
               {command: b, resources: {cpus: 1, mem: 2G}}],
        processes: [{command: c, resources: {cpus: 1, mem: 3G}, open_files: 64},
                    {command: d, resources: {cpus: 1, mem: 3G}, open_files: 64, sidecar: true, env: {A: b}}]
    """)
    assert (found.resources, found.open_files) == ({"cpus": 4000, "mem": 6 * 1024_000}, 128)
    assert found.init == (Step("init0", "a"), Step("init1", "b"))
    assert found.processes == (Step("process0", "c"), Step("process1", "d", {"A": "b"}, sidecar=True))


def test_the_command_is_one_of_the_processes():
    found = group("command: a, resources: {cpus: 0.1}, processes: [{name: b, command: b, resources: {cpus: 0.2}}]")
    assert [step.name for step in found.processes] == ["main", "b"]
    assert found.resources == {"cpus": 300, "mem": 256_000}


def test_without_a_command_the_groups_resources_are_a_floor():
    found = group("resources: {cpus: 2, mem: 100}, processes: [{command: a, resources: {cpus: 1, mem: 200}}]")
    assert found.resources == {"cpus": 2000, "mem": 200_000}


def test_ports_are_merged_sorted_and_counted():
    found = group("""
        command: a, ports: [web-ui], init: [{command: b, ports: [web-ui, {name: admin, env: ADMIN}]}]
    """)
    assert found.ports == (Port("admin", "ADMIN"), Port("web-ui", "HEDDLE_PORT_WEB_UI"))
    assert found.resources["ports"] == 2000


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("command: a, ports: [p], init: [{command: b, ports: [{name: p, env: P}]}]", "already goes to HEDDLE_PORT_P"),
        ("command: a, ports: [a-b, a_b]", "already goes to HEDDLE_PORT_A_B"),
        ("command: a, ports: [8080]", "Mesos supplies the number"),
        ("command: a, init: [{name: main, command: b}]", "two steps"),
        ("command: a, init: [{command: b, sidecar: true}]", "`processes`"),
        ("processes: [{command: a, sidecar: true}]", "every process is a sidecar"),
        ("command: a, resources: {x: 1e9}, processes: [{command: b, resources: {x: 1}}]", "add up past"),
    ],
)
def test_conflicts_are_refused(keys, said):
    assert said in str(problem_of(group, keys))
