import json

import pytest

from heddle.core.values.job_spec import JobSpec
from heddle.spec.job import parse_job
from heddle.spec.mistakes import variable_mistakes
from heddle.store.codec import decode, decode_outline, encode
from tests.spec.refusals import problem_of


def job_with(keys, top=""):
    return parse_job(f"{top}\ntasks:\n  - {{command: run, {keys}}}")


def test_a_matrix_varies_its_last_key_fastest_and_keeps_text():
    [group] = job_with("matrix: {LR: [0.10, 1e-3], SEED: 007, BATCH: [32, 64]}").groups
    assert [list(group.own_variables(index).items()) for index in range(group.count)] == [
        [("LR", rate), ("SEED", "007"), ("BATCH", batch)] for rate in ("0.10", "1e-3") for batch in ("32", "64")
    ]


def test_a_million_combinations_are_stored_as_their_values():
    job = job_with(f"matrix: {json.dumps({key: list(range(100)) for key in 'CAB'})}", "env: {KEY: hush}")
    stored = encode(job)
    assert len(stored) < 2000
    [group] = decode(JobSpec, stored).groups
    assert (group.count, group.own_variables(123_456)) == (1_000_000, {"C": "12", "A": "34", "B": "56"})
    assert "hush" not in encode(decode_outline(stored))


def test_the_columns_of_a_manifest_vary_together():
    [group] = job_with(r'items_from: {name: s.csv, text: "A,B\n1,x\n2,y\n"}').groups
    assert [group.own_variables(index) for index in range(group.count)] == [{"A": "1", "B": "x"}, {"A": "2", "B": "y"}]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("matrix: {}", "from 1 to 64 keys"),
        ("matrix: {A: []}", "has no values"),
        ("matrix: {A: 1..5}", "looks like several values"),
        ("matrix: {A: [[1]]}", "expected a single value"),
        ("matrix: {HEDDLE_NODE: [1]}", "Heddle sets this variable"),
        (f"matrix: {json.dumps({f'V{n}': [0, 1] for n in range(20)})}", "1,048,576 combinations are past the limit"),
        (f"matrix: {json.dumps({key: ['', 'x' * 100000] for key in 'ABC'})}", "past the limit of 256 KiB"),
        ("matrix: {A: [1]}, count: 2", "`count` and `matrix` both say"),
        ("matrix: {A: [1]}, items_from: {name: s, text: a}", "`matrix` and `items_from` both say"),
        ("items_from: s.csv", "the scheduler reads no path"),
        (r'items_from: {name: s.csv, text: "HEDDLE_NODE\n1"}', "Heddle sets this variable"),
        (f"items_from: {{name: s, text: {'x' * 130_000}}}", "longer than the limit of 120 KiB"),
    ],
    ids=lambda value: value[:40],
)
def test_what_is_refused(keys, cause):
    assert cause in problem_of(job_with, keys).cause


def test_a_variable_that_no_task_gets_and_a_varying_path_are_warned_of():
    job = job_with("matrix: {LR: [1, 2], PATH: [a]}", "env: {LR: 3, MODE: x}")
    assert [flaw.path for flaw in variable_mistakes(job)] == [("env", "LR"), ("tasks", 0)]


def test_a_row_of_totals_is_warned_of():
    [flaw] = variable_mistakes(job_with(r'items_from: {name: s.csv, text: "A,B\nx,2\nTotal,2\n"}'))
    assert flaw.cause == "the last row, `Total`, becomes a task like the others"
