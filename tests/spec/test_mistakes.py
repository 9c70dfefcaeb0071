import json

import pytest

from heddle.spec.config import config_from
from heddle.spec.document import parse_document
from heddle.spec.job import job_from
from heddle.spec.mistakes import config_mistakes, job_mistakes
from heddle.spec.problems import InvalidFile

OPEN, CLOSE, APOSTROPHE = "\u201c", "\u201d", "\u2019"


def of_group(**group):
    job_from(document := parse_document(json.dumps({"tasks": [{"command": "ls", **group}]}), "j.json"))
    return document.locate(job_mistakes(document))


def of_config(text):
    config_from(document := parse_document(text.replace("<", OPEN).replace(">", CLOSE), "c.yaml"))
    return document.locate(config_mistakes(document))


@pytest.mark.parametrize(
    ("group", "key", "said"),
    [
        ({"env": {"PATH": "$PATH:/opt/tools/bin"}}, "env.PATH", 'export PATH="..."'),
        ({"items": [{}, {"env": {"OUT": "${HOME}/a"}}]}, "items[1].env.OUT", "not expanded"),
        ({"init": [{"command": "ls", "env": {"DAY": "$(date)"}}]}, "init[0].env.DAY", "not expanded"),
        ({"command": f"{OPEN}echo hi{CLOSE}"}, "command", "curly quotes"),
        ({"command": f"grep \u2018a b{APOSTROPHE} file"}, "command", "curly quotes"),
        ({"processes": [{"command": ["echo", f"{OPEN}a{CLOSE}"]}]}, "processes[0].command", "curly quotes"),
        ({"command": "ls\u00a0-l"}, "command", "no-break space"),
        ({"command": "cd /data\nls\u202f-l"}, "command", "no-break space"),
        ({"command": "# nightly\n\n#!/bin/bash\nls"}, "command", "`#!` line is ignored"),
        ({"command": ["echo one", "echo two"]}, "command", "`echo one` is taken as a program's name"),
        ({"command": ["cd /data", "ls"]}, "command", "command: |"),
        ({"command": ["./run.sh --fast"]}, "command", "program's name"),
        ({"command": ["make", "&&", "ls"]}, "command", "no shell"),
        ({"resources": {"mem": 536870912}}, "resources.mem", "write 512MiB"),
        ({"resources": {"mem_gb": 4}}, "resources.mem_gb", "`mem: 4GiB`"),
        ({"resources": {"disk-mb": 100}}, "resources.disk-mb", "`disk: 100MiB`"),
    ],
)
def test_a_likely_mistake_is_named_with_its_fix(group, key, said):
    (warning,) = of_group(**group)
    assert warning.key == f"tasks[0].{key}"
    assert said in str(warning)


@pytest.mark.parametrize(
    "group",
    [
        {"env": {"PRICE": "$5", "PATTERN": "^a$", "EMPTY": None}},
        {"env": None, "items": [None], "resources": "null", "init": "~"},
        {"command": f'echo "{OPEN}$HOME{CLOSE}" it{APOSTROPHE}s  # {OPEN}a comment{CLOSE}'},
        {"command": "# a helper\ncat > run <<END\n#!/bin/bash\nEND"},
        {"command": ["sh", "-c", "echo one && echo two"]},
        {"command": ["/opt/My Tools/run", "a b", ""]},
        {"resources": {"mem": 2_000_000, "licences": 1}},
        {"resources": {"mem": "536870912B"}},
    ],
)
def test_what_is_meant_gets_no_warning(group):
    assert of_group(**group) == []


def test_a_warning_never_quotes_a_variables_value():
    assert "hunter" not in str(*of_group(env={"PASSWORD": "x$hunter2"}))


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("queues: {a: {submit: {users: [bob, <ann>]}}}", "queues.a.submit.users"),
        ("queues: {users: {admin: {groups: <ops>}}}", "queues.users.admin.groups"),
        ("root: {user_caps: {<ann>: {max_jobs: 1}}}", "root.user_caps"),
        ("placement: [{rule: user, filter: {users: [<ann>]}}]", "placement[0].filter.users"),
    ],
)
def test_curly_quotes_around_a_name_are_pointed_out(text, key):
    assert [warning.key for warning in of_config(text)] == [key]


@pytest.mark.parametrize("command", ["echo '5\u00a0km' # a\u00a0b", ["echo", "5\u00a0km"]])
def test_a_no_break_space_that_is_text_is_no_mistake(command):
    assert of_group(command=command) == []


@pytest.mark.parametrize(
    ("typed", "lines"),
    [
        ("\n    echo start\n    ./train.sh", [2]),
        (" |\n    echo start\n    ./train.sh", []),
        (" >\n    ./train.sh\n    --fast", []),
        (" ./train.sh wrapped by a\n    YAML writer", []),
        ("\n    ./train.sh --fast", []),
    ],
)
def test_lines_that_yaml_joins_unasked_are_a_likely_mistake(typed, lines):
    job_from(document := parse_document(f"tasks:\n- command:{typed}\n", "j.yaml"))
    assert [warning.line for warning in document.locate(job_mistakes(document))] == lines


def test_a_script_that_is_folded_into_its_first_comment_is_refused():
    with pytest.raises(InvalidFile, match="a comment with no script after it"):
        job_from(parse_document("tasks:\n- command: >\n    # nightly\n    ./train.sh\n", "j.yaml"))
