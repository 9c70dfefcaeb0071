import json
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from heddle.app.schema import schema_text
from heddle.app.validate import kind_of
from heddle.spec.document import load_document
from tests.spec import test_job, test_policy

CONFIG = Path(__file__).parents[2] / "config"
VALIDATORS = {kind: Draft202012Validator(json.loads(schema_text(kind))) for kind in ("job", "config")}


def errors(kind, text):
    """As an editor would find them: it reads scalars by their YAML types, and keys as text."""
    return [error.message for error in VALIDATORS[kind].iter_errors(json.loads(json.dumps(yaml.safe_load(text))))]


@pytest.mark.parametrize("kind", VALIDATORS)
def test_a_schema_is_valid_json_schema(kind):
    assert list(Draft202012Validator(Draft202012Validator.META_SCHEMA).iter_errors(VALIDATORS[kind].schema)) == []


@pytest.mark.parametrize("path", sorted(CONFIG.glob("examples/*.yaml")), ids=lambda path: path.name)
def test_every_example_fits_its_schema(path):
    assert errors(kind_of(load_document(path)), path.read_text()) == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("job", test_job.EVERYTHING),
        ("job", "gang: true\nqueue:\ntasks: [{command: x, ports: [a, {name: b}], count: '2'}]"),
        ("config", test_policy.EVERYTHING),
        ("config", ""),
    ],
    ids=["job", "short job", "config", "empty config"],
)
def test_a_schema_accepts_what_the_reader_does(kind, text):
    assert errors(kind, text) == []


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("job", "name: x"),
        ("job", "tasks: [{comand: x}]"),
        ("job", "tasks: [{command: x, count: 0}]"),
        ("job", "tasks: [{command: x, resources: {cpu: 1}}]"),
        ("job", "tasks: [{command: x, resources: {mem: lots}}]"),
        ("job", "tasks: [{command: x, time_limit: '10:00'}]"),
        ("config", "queues: {a: {capacity: 70}}"),
        ("config", "queues: {a.b: {}}"),
        ("config", "queues: {a: {queues: {b: {order: random}}}}"),
        ("config", "placement: [usr]"),
    ],
)
def test_a_schema_catches_slips(kind, text):
    assert errors(kind, text)


@pytest.mark.parametrize("time", ["01:30:00", "1:30:00", "1-12:00:00", "30min", "2 hours", "2H"])
def test_a_schema_takes_each_form_of_time(time):
    assert errors("job", f"lifetime: {time}\ntasks: [{{command: x, time_limit: '{time}'}}]") == []
    assert errors("config", f"root:\n  max_lifetime: {time}") == []
