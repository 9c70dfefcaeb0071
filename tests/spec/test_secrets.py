import pytest

from heddle.spec.job import parse_job
from heddle.spec.problems import InvalidFile


def test_a_group_s_secrets_go_over_the_job_s():
    job = parse_job("secrets: {A: a, B: 007}\ntasks: [{command: x}, {command: x, secrets: {A: other, C: c}}]")
    assert [group.secrets for group in job.groups] == [{"A": "a", "B": "007"}, {"A": "other", "B": "007", "C": "c"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("secrets: [db]\ntasks: [{command: x}]", "DB_PASSWORD: warehouse"),
        ("secrets: {A: }\ntasks: [{command: x}]", "not a secret's name"),
        ("secrets: {A: 'tell tale!'}\ntasks: [{command: x}]", "not a secret's name"),
        ("secrets: {HEDDLE_NODE: a}\ntasks: [{command: x}]", "sets this variable itself"),
        ("secrets: {A: a}\nenv: {A: b}\ntasks: [{command: x}]", "both a secret and another value"),
        ("secrets: {A: a}\ntasks: [{command: x, matrix: {A: [1]}}]", "both a secret and another value"),
        ("secrets: {A: a}\ntasks: [{processes: [{command: x, env: {A: b}}]}]", "both a secret and another value"),
        (f"tasks: [{{command: x, secrets: {{{', '.join(f'V{n}: a' for n in range(33))}}}}}]", "limit of 32"),
    ],
)
def test_refusals(text, cause):
    with pytest.raises(InvalidFile, match=cause) as refusal:
        parse_job(text)
    assert "tell tale" not in str(refusal.value)
