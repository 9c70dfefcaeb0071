import pytest

from heddle.app.validate import kind_of, validate_file
from heddle.spec.document import parse_document
from tests.spec.refusals import problem_of

CONFIG = """
labels: {exclusive: [gpu]}
queues:
  prod:
    submit: {users: [u1]}
    max: {cpus: 8}
    max_priority: 5
    max_task: {cpus: 4}
    labels: []
  adhoc: {}
"""


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write_file


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "config"),
        ("queues: {}", "config"),
        ("qeues: {}", "config"),
        ("tasks: []", "job"),
        ("taks: []", "job"),
        ("name: a\nqueue: b", "job"),
        ("nodes: []\njobs: []", "scenario"),
    ],
)
def test_a_files_kind_is_known_even_if_it_is_misspelt(text, kind):
    assert kind_of(parse_document(text, "f")) == kind


def test_a_job_that_its_queue_admits_is_valid_whoever_may_submit(write):
    job = write("job.yaml", "queue: prod\ntasks: [{command: x, count: 3}]")
    verdict = validate_file(job, write("heddle.yaml", CONFIG))
    assert (verdict.kind, verdict.summary, verdict.notes) == ("job", "3 tasks in 1 group", ())


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("queue: prdo\ntasks: [{command: x}]", "queue"),
        ("queue: prod\npriority: 6\ntasks: [{command: x}]", "priority"),
        ("queue: prod\ntasks: [{command: x}, {command: y, resources: {cpus: 5}}]", "tasks[1].resources"),
        ("queue: prod\ntasks: [{command: x, label: gpu}]", "tasks[0].label"),
        ("queue: prod\ngang: true\ntasks: [{command: x, count: 100}]", "gang"),
    ],
)
def test_a_job_that_the_config_would_refuse_is_invalid(write, text, key):
    assert problem_of(validate_file, write("job.yaml", text), write("heddle.yaml", CONFIG)).key == key


def test_a_queue_that_depends_on_the_user_is_left_unchecked(write):
    verdict = validate_file(write("job.yaml", "tasks: [{command: x}]"), write("c.yaml", f"placement: [user]{CONFIG}"))
    assert "who submits it" in verdict.notes[0].cause


def test_a_config_for_another_machine_is_valid_with_notes(write):
    verdict = validate_file(write("heddle.yaml", "mesos: {master: m, principal: p, secret_file: absent}"))
    assert verdict.summary == "1 queue on Mesos"
    assert {note.key for note in verdict.notes} == {"mesos.secret_file", "public.listen"}


def test_a_scenarios_files_are_checked_too(write):
    job = write("job.yaml", "tasks:\n- comand: x\n")
    scenario = "nodes: [{name: n, resources: {cpus: 1, mem: 1G}}]\njobs: [{run_time: 1, job: job.yaml}]"
    problem = problem_of(validate_file, write("scenario.yaml", scenario))
    assert (problem.file, problem.line) == (str(job), 2)


def test_only_a_relative_path_is_told_where_it_starts(write, tmp_path):
    config = write("heddle.yaml", "api: {tls: {cert_file: api.pem, key_file: /absent/api.key}}")
    assert [note.fix for note in validate_file(config).notes] == [f"A relative path starts at {tmp_path}.", None]


@pytest.mark.parametrize(
    ("keys", "key", "said"),
    [
        ("resources: {cpus: 3}", "tasks[1].resources", "the largest node, n1, has 2 cpus"),
        ("resources: {licences: 1}", "tasks[1].resources", "No node has any licences"),
        ("constraints: [{attribute: rack, equals: r2}]", "tasks[1]", "No node matches"),
    ],
)
def test_a_task_that_no_embedded_node_can_run_gets_a_warning(write, keys, key, said):
    config = write("heddle.yaml", "embedded: {nodes: [{name: n1, rack: r1, resources: {cpus: 2}}]}")
    fits = "command: x, ports: [a], constraints: [{attribute: rack, equals: r1}]"
    (warning,) = validate_file(write("job.yaml", f"tasks:\n- {{{fits}}}\n- {{command: y, {keys}}}"), config).warnings
    assert (warning.line, warning.key) == (3, key)
    assert said in warning.cause


def test_the_nodes_of_mesos_are_not_guessed_but_a_queues_maximum_is_known(write):
    config = write("heddle.yaml", "mesos: {master: m}\nqueues: {a: {max: {cpus: 5000}}}")
    job = "tasks: [{command: x, resources: {cpus: 5000}}, {command: x, resources: {cpus: 5001}}]"
    assert [each.key for each in validate_file(write("job.yaml", job), config).warnings] == ["tasks[1].resources"]
