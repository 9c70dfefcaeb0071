"""Numbered cases restate tests of YuniKorn."""

import pytest

from heddle.core.values.reasons import Code
from tests.core.rig import Rig, nodes

TREE = "queues: {prod: {queues: {etl: {}, ml: {}}}, test: {queues: {ml: {}}}, default: {}}"
CHAIN = """
root: {submit: nobody}
placement:
  - {rule: user, parent: {rule: fixed, value: testparent}}
  - {rule: provided, create: true}
  - {rule: tag, value: namespace, create: true}
queues:
  testparent: {submit: everyone, queues: {testchild: {}, stopped: {state: stopped}}}
  fixed: {parent: true, submit: {users: [other]}}
"""
FALLBACK = """
root: {submit: {users: [any]}}
placement: [provided, {rule: tag, value: namespace, create: true}]
queues: {provided: {submit: everyone}, acldeny: {}, parent: {parent: true}, default: {submit: everyone}}
"""


def placed(config, **keys):
    """The queue that it goes to, or the code that it is refused with."""
    rig = Rig(config, nodes(1))
    job = rig.add(**keys)
    rig.wait()
    return rig.refusals[0].reason.code if rig.refusals else rig.jobs[job].queue


@pytest.mark.parametrize(
    ("keys", "result"),
    [
        ({"queue": "root.prod.etl"}, "root.prod.etl"),
        ({"queue": "prod.ml"}, "root.prod.ml"),
        ({"queue": "etl"}, "root.prod.etl"),
        ({}, "root.default"),
        ({"queue": "ml"}, Code.AMBIGUOUS_QUEUE),
        ({"queue": "prod"}, Code.NOT_A_LEAF),
        ({"queue": "root"}, Code.NOT_A_LEAF),
        ({"queue": "elt"}, Code.UNKNOWN_QUEUE),
    ],
)
def test_a_job_names_its_queue(keys, result):
    assert placed(TREE, **keys) == result


def test_with_no_default_queue_a_job_must_name_one_unless_there_is_no_choice():
    assert placed("queues: {a: {}, b: {}}") is Code.NO_QUEUE
    assert placed("queues: {a: {}}") == "root.a"


@pytest.mark.parametrize(
    ("user", "keys", "result"),
    [
        ("testchild", {}, "root.testparent.testchild"),
        ("other", {}, Code.NO_QUEUE),
        ("other", {"queue": "root.fixed.leaf"}, "root.fixed.leaf"),
        ("unknown", {"queue": "root.fixed.other"}, Code.DENIED),
        ("unknown", {"tags": {"namespace": "root.fixed.leaf"}}, Code.DENIED),
        ("other", {"tags": {"namespace": "root.fixed.leaf"}}, "root.fixed.leaf"),
        ("other", {"queue": "root.fixed"}, Code.NOT_A_LEAF),
        ("other", {"queue": "root.testparent.stopped"}, Code.QUEUE_CLOSED),
    ],
)
def test_yunikorn_8_a_chain_of_rules_with_access_lists(user, keys, result):
    assert placed(CHAIN, user=user, **keys) == result


@pytest.mark.parametrize(
    ("user", "keys", "result"),
    [
        ("any", {}, "root.default"),
        ("any", {"queue": "provided"}, "root.provided"),
        ("any", {"tags": {"namespace": "ns"}}, "root.ns"),
        ("denied", {"tags": {"namespace": "ns"}}, "root.default"),
        # YuniKorn sends these on to a later rule, or to the default.
        ("any", {"queue": "unknown"}, Code.UNKNOWN_QUEUE),
        ("any", {"queue": "unknown", "tags": {"namespace": "ns"}}, Code.UNKNOWN_QUEUE),
        ("any", {"queue": "parent"}, Code.NOT_A_LEAF),
        ("denied", {"queue": "acldeny"}, Code.DENIED),
    ],
)
def test_yunikorn_9_the_default_queue(user, keys, result):
    assert placed(FALLBACK, user=user, **keys) == result


@pytest.mark.parametrize(
    ("rule", "user", "result"),
    [
        ("create: true", "test.user@example.com", "root.test_dot_user@example_dot_com"),
        ("create: true", "invalid!us>er", Code.BAD_QUEUE_NAME),
        ("create: true", "root", "root.root"),
        ("create: false", "test.user", "root.test_dot_user"),
        ("create: true, filter: {deny: true}", "u1", Code.NO_QUEUE),
        ("create: true, filter: {user_pattern: '^u'}", "u1", "root.u1"),
        ("parent: {rule: fixed, value: testparent}", "testchild", Code.NO_QUEUE),
        ("create: true, parent: {rule: fixed, value: new, create: true}", "testchild", "root.new.testchild"),
    ],
)
def test_yunikorn_10_user_names_and_parent_rules(rule, user, result):
    queues = "queues: {testchild: {}, test_dot_user: {}, testparent: {parent: true}}"
    assert placed(f"placement: [{{rule: user, {rule}}}]\n{queues}", user=user) == result


def test_group_rules_take_the_first_group_or_the_first_other_that_has_a_queue():
    config = "placement: [group, secondary_group]\nqueues: {a: {}, b: {}}"
    assert [placed(config, user_groups=groups) for groups in ("ab", "xyb", "xy")] == ["root.a", "root.b", Code.NO_QUEUE]


def test_nothing_is_created_under_a_leaf():
    assert placed("placement: [{rule: provided, create: true}]", queue="default.below") is Code.BAD_QUEUE_NAME
