import json
from textwrap import indent

import pytest

from heddle.core.values.job_spec import User
from heddle.core.values.policy import Acl, Cap, Portions, QueuePreemption, RuleFilter
from heddle.spec.config import parse_config
from heddle.spec.importers import import_content
from tests.spec.importers.dividing import divide, queue_of
from tests.spec.refusals import problem_of, problems_of

TOTAL = {"cpus": 100_000, "mem": 102_400_000}


def source(queues, more=""):
    return f"partitions:\n- name: default\n  queues: [{{name: root, queues: [{queues}]}}]\n  {more}\n"


def imported(text, partition=None):
    return import_content(text.encode(), "q.yaml", partition)


def policy_of(queues, more=""):
    return parse_config(imported(source(queues, more)).text).policy


def test_only_stated_guarantees_hold_even_under_a_parent_that_has_none():
    policy = policy_of("{name: a}, {name: p, queues: [{name: b, resources: {guaranteed: {vcore: 2500m}}}, {name: c}]}")
    guarantees = {path: sum(guarantee.values()) for path, (guarantee, _) in divide(policy.root, TOTAL).items()}
    assert [guarantees[f"root.{name}"] for name in ("a", "p.b", "p.c")] == [0, 2500, 0]


def test_nobody_may_submit_by_default():
    assert policy_of("{name: a}").root.submit == Acl()


def test_a_queues_settings():
    (queue,) = policy_of("""{
        name: ETL, submitacl: " g1", adminacl: u1, maxapplications: 3,
        resources: {max: {memory: 1G, nvidia.com/gpu: 0}},
        properties: {application.sort.policy: fair, preemption.policy: disabled, preemption.delay: 1m30s},
        limits: [{users: [u1, "*"], maxresources: {memory: 1Gi}}, {groups: [g1], maxapplications: 2}]}""").root.children
    assert (queue.name, queue.order, queue.max_running_jobs) == ("etl", "fair", 3)
    assert (queue.submit, queue.admin) == (Acl(groups=frozenset({"g1"})), Acl(frozenset({"u1"})))
    assert queue.allotment.max == Portions(None, {"mem": 953_674, "gpus": 0})
    assert queue.preemption == QueuePreemption(preemptable=False, delay=90)
    assert queue.user_caps == dict.fromkeys(["u1", "*"], Cap({"mem": 1024_000}))
    assert queue.group_caps == {"g1": Cap(max_running_jobs=2)}


def test_dynamic_queues_are_guaranteed_only_what_a_template_gives():
    templated = "{name: p, parent: true, childtemplate: {resources: {guaranteed: {vcore: 2}}}}"
    root = policy_of(templated, "placementrules: [{name: user, create: true}]").root
    assert root.template.allotment.capacity.of("cpus").value == 0
    assert root.children[0].template.allotment.capacity == Portions(None, {"cpus": 2000})
    assert divide(root, TOTAL)["root.p"][0]["cpus"] == 100_000


def test_a_lone_entry_of_a_filter_may_be_a_pattern():
    rules = "placementrules: [{name: User, filter: {type: deny, users: ['^bot.*'], groups: [a.b]}}]"
    found = policy_of("{name: a}", rules).placement[0].filter
    assert found == RuleFilter(deny=True, groups=frozenset({"a.b"}), user_pattern="^bot.*")


@pytest.mark.parametrize(
    "wrapper",
    ["kind: ConfigMap\ndata:\n  queues.yaml: |\n", "\nyunikornDefaults:\n  queues.yaml: |\n", "\n\nconfiguration: |\n"],
)
def test_a_wrapped_config_imports_the_same_and_keeps_its_lines(wrapper):
    text = source("{name: a, properties: {priority.offset: 1}}")
    found = imported(wrapper + indent(text, "    "))
    assert found.text == imported(text).text
    assert found.notes == ("q.yaml:6: properties.priority.offset: has no counterpart",)


def test_a_configmap_may_be_json():
    text = source("{name: a}")
    assert imported(json.dumps({"data": {"queues.yaml": text}})).text == imported(text).text


def test_one_partition_is_imported_and_the_others_are_named():
    text = source("{name: a}") + "- {name: gpu, queues: [{name: b}]}"
    assert "`gpu` is left out" in imported(text).notes[0]
    assert parse_config(imported(text, "gpu").text).policy.root.children[0].name == "b"
    assert problem_of(imported, text, "gpus").fix == "Did you mean `gpu`?"


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("properties: {preemption.polcy: fence}", "Did you mean `preemption.policy`?"),
        ("properties: {preemption.delay: 30}", "falls back"),
        ("properties: {preemption.delay: 2 hours}", "falls back"),
        ("properties: {preemption.delay: 1d}", "falls back"),
        ("resources: {max: {memory: 2000000G}}", "lowered to 1,000,000,000 MiB"),
        ("resources: {max: {gpu: 0}}", "all zeros"),
        ("resources: {max: {cpu: 1}}", "`vcore`"),
        ("resources: {max: {memory: 1000}}", "in bytes"),
    ],
)
def test_a_doubtful_setting_is_named(keys, said):
    (note,) = imported(source(f"{{name: a, {keys}}}")).notes
    assert said in note


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("sumbitacl: '*'", "Did you mean `submitacl`?"),
        ("submitacl: a b c", "one space"),
        ("resources: {max: {vcore: 0.5}}", "whole number"),
        ("resources: {guaranteed: {vcore: 2}, max: {vcore: 1}}", "above its `max`"),
        ("resources: {guaranteed: {vcore: 1}}, queues: [{name: b, resources: {guaranteed: {vcore: 2}}}]", "parent's"),
        ("resources: {max: {vcore: 1}}, queues: [{name: b, resources: {max: {vcore: 2}}}]", "ancestor's"),
        ("queues: [{name: b}, {name: B}]", "ignoring case"),
        ("maxapplications: 2, queues: [{name: b, maxapplications: 3}]", "at most the parent's 2"),
        ("maxapplications: 2, queues: [{name: b}]", "requires it to be set"),
        ("limits: [{users: [u1]}]", "limits nothing"),
        ("limits: [{groups: ['*'], maxapplications: 1}]", "named group"),
    ],
)
def test_what_yunikorn_refuses_is_refused(keys, said):
    problem = problems_of(imported, source(f"{{name: a, {keys}}}"))[0]
    assert (problem.file, problem.line) == ("q.yaml", 3)
    assert said in str(problem)


@pytest.mark.parametrize("text", ["queues: {a: {}}", "replicaCount: 1\nconfiguration: null", "queues.yaml: ''"])
def test_any_other_file_is_refused(text):
    assert "holds no queues.yaml" in problem_of(imported, text).cause


def test_helm_values_may_leave_one_place_empty_or_fill_both():
    text = source("{name: a}")
    values = "yunikornDefaults:\n  queues.yaml: |\n" + indent(text, "    ")
    assert imported(f"configuration: null\n{values}") == imported(text)
    assert "configuration: is left out" in imported(f"{values}\nconfiguration: 'partitions: []'").notes[0]


def test_a_fence_replaces_the_parents_disabled_policy():
    inner = {"name": "b", "properties": {"preemption.policy": "fence"}}
    outer = {"name": "a", "properties": {"preemption.policy": "disabled"}, "queues": [inner]}
    text = import_content(json.dumps({"partitions": [{"queues": [outer]}]}).encode(), "q.yaml").text
    [parent] = parse_config(text).policy.root.children
    assert parent.preemption == QueuePreemption(preemptable=False)
    assert parent.children[0].preemption == QueuePreemption(preemptable=True, fence=True)


NESTED = source(
    "{name: alice}, {name: team, queues: [{name: bob}, {name: batch}]}",
    "placementrules: [{name: provided}, {name: user}, {name: fixed, value: batch, create: true}]",
).replace("name: root,", "name: root, submitacl: '*',")


@pytest.mark.parametrize(
    ("user", "keys", "queue"),
    [
        ("alice", "", "root.alice"),
        ("bob", "", "root.batch"),
        ("carol", "", "root.batch"),
        ("carol", "queue: alice", "root.alice"),
        ("carol", "queue: root.team.bob", "root.team.bob"),
    ],
)
def test_a_rule_looks_for_a_queue_under_root_alone(user, keys, queue):
    assert queue_of(parse_config(imported(NESTED).text).policy, User(user), keys) == queue


@pytest.mark.parametrize("said", ["tries the later rules", "ignores case", "a_dot_b"])
def test_what_the_rules_do_differently_is_named(said):
    assert any(said in note for note in imported(NESTED).notes)
