import math

import pytest

from heddle.core.values.job_spec import User
from heddle.core.values.policy import Acl, Cap, PlacementRule, RuleFilter, RuleKind, UserLimit
from heddle.spec.config import parse_config
from heddle.spec.importers import import_content
from heddle.spec.policy_checks import queues_by_path
from tests.spec.importers.dividing import divide, queue_of
from tests.spec.refusals import problem_of

TWO = {"root.queues": "a,b", "root.a.capacity": "70", "root.b.capacity": "30"}
TOTAL = {"cpus": 100_000, "mem": 102_400_000}


def xml(properties):
    """One property a line, from line 2."""
    named = {key if key.startswith("yarn.") else f"yarn.scheduler.capacity.{key}": v for key, v in properties.items()}
    lines = [f"<property><name>{name}</name><value>{value}</value></property>" for name, value in named.items()]
    return "\n".join(["<configuration>", *lines, "</configuration>"])


def imported(properties):
    return import_content(xml(properties).encode(), "cs.xml")


def policy_of(properties):
    return parse_config(imported(properties).text).policy


def queues_of(properties):
    return queues_by_path(policy_of(properties).root)


def cpus_of(properties):
    divided = divide(policy_of(properties).root, TOTAL)
    return {path: guarantee.get("cpus", 0) / 1000 for path, (guarantee, _) in divided.items() if path != "root"}


def test_yarns_defaults_are_written_out():
    root, a, _ = queues_of(TWO).values()
    assert (root.submit, root.admin, root.max_jobs) == (Acl(frozenset("*")), Acl(frozenset("*")), 10000)
    assert (a.user_limit, a.max_jobs, a.submit) == (UserLimit(100, 1), 7000, None)
    assert not policy_of(TWO).preemption.enabled


def test_a_leafs_settings():
    settings = {
        "minimum-user-limit-percent": "20",
        "user-limit-factor": "1.5",
        "user-settings.u.one.weight": "2",
        "maximum-applications": "100",
        "max-parallel-apps": "5",
        "maximum-allocation": "memory=2Gi, vcores=2",
        "default-application-lifetime": "60",
        "maximum-application-lifetime": "0",
        "default-application-priority": "9",
        "ordering-policy": "fair",
        "state": "STOPPED",
    }
    a = queues_of(TWO | {f"root.a.{k}": v for k, v in settings.items()} | {"yarn.cluster.max-application-priority": 4})
    a = a["root.a"]
    assert (a.user_limit, a.user_caps) == (UserLimit(20, 1.5, {"u.one": 2}), {"*": Cap(max_jobs=30)})
    assert (a.max_jobs, a.max_running_jobs, a.max_task) == (100, 5, {"mem": 2048_000, "cpus": 2000})
    assert (a.default_lifetime, a.max_lifetime, a.default_priority) == (60, math.inf, 4)
    assert (a.order, a.stopped) == ("fair", True)


def test_a_factor_of_minus_one_is_no_cap_and_may_be_global():
    assert queues_of(TWO | {"user-limit-factor": "-1"})["root.a"].user_limit.factor is None


def test_a_leaf_with_no_capacity_takes_no_jobs():
    assert queues_of({"root.queues": "a,b", "root.a.capacity": "100"})["root.b"].max_jobs == 0


@pytest.mark.parametrize(
    ("typed", "users", "groups"),
    [(" ", [], []), ("u1,u2 g1", ["u1", "u2"], ["g1"]), (" g1", [], ["g1"]), ("u1 ", ["u1"], []), (" *", ["*"], [])],
)
def test_acls(typed, users, groups):
    root = queues_of(TWO | {"root.acl_submit_applications": typed})["root"]
    assert root.submit == Acl(frozenset(users), frozenset(groups))


def test_percentages_beside_amounts_are_of_what_the_amounts_leave():
    capacities = {"a": "[memory=20480,vcores=20]", "b": "50", "c": "3w", "d": "1w"}
    properties = {f"root.{name}.capacity": typed for name, typed in capacities.items()}
    found = cpus_of({"legacy-queue-mode.enabled": "false", "root.queues": "a,b,c,d", **properties})
    assert found == {"root.a": 20, "root.b": 40, "root.c": 30, "root.d": 10}


def test_a_sum_within_yarns_tolerance_is_scaled_to_100():
    found = cpus_of({"root.queues": "a,b,c", **{f"root.{name}.capacity": "33.34" for name in "abc"}})
    assert list(found.values()) == pytest.approx([33.333] * 3, abs=0.002)


def test_a_label_without_a_capacity_is_guaranteed_nothing():
    policy = policy_of(TWO | {"root.a.accessible-node-labels.gpu.capacity": "100"})
    divided = divide(policy.root, TOTAL, "gpu")
    assert [divided[path][0].get("cpus", 0) for path in ("root.a", "root.b")] == [100_000, 0]


def test_mappings_follow_the_named_queue_unless_they_override_it():
    mappings = {"queue-mappings": "g:g1:b, u:%user:%primary_group"}
    mapped = (
        PlacementRule(RuleKind.FIXED, "root.b", filter=RuleFilter(groups=frozenset({"g1"}))),
        PlacementRule(RuleKind.GROUP),
    )
    provided = PlacementRule(RuleKind.PROVIDED)
    assert policy_of(TWO | mappings).placement == (provided, *mapped)
    assert policy_of(TWO | mappings | {"queue-mappings-override.enable": "true"}).placement == (*mapped, provided)


def test_auto_created_queues_get_a_template_and_a_creating_rule():
    auto = {"root.b.auto-create-child-queue.enabled": "true", "root.b.leaf-queue-template.capacity": "25"}
    policy = policy_of(TWO | auto | {"queue-mappings": "u:%user:b.%user"})
    b = policy.root.children[1]
    assert (b.parent, b.template.allotment.capacity.rest.value) == (True, 25)
    assert policy.placement[1] == PlacementRule(
        RuleKind.USER, create=True, parent=PlacementRule(RuleKind.FIXED, "root.b")
    )


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("root.a.maximum-capcity", "Did you mean `maximum-capacity`?"),
        ("root.a.acl_submit_jobs", "Did you mean `acl_submit_applications`?"),
        ("root.c.capacity", "not in root.queues"),
        ("root.user-limit-factor", "only on a leaf"),
        ("maximum-am-resource-percent", "no counterpart"),
        ("root.a.priority", "no counterpart"),
        ("entirely-new", "no counterpart"),
    ],
)
def test_a_setting_that_is_left_out_is_named(key, said):
    (note,) = [note for note in imported(TWO | {key: "1"}).notes if note.startswith(f"cs.xml:5: {key}:")]
    assert said in note


@pytest.mark.parametrize(
    ("properties", "line", "said"),
    [
        ({"root.b.capacity": "20"}, 4, "add up to 90%"),
        ({"root.b.capacity": "3w"}, 4, "mix"),
        ({"root.a.maximum-capacity": "50"}, 3, "above its `max`"),
        ({"root.a.user-limit-factor": "${factor}"}, 5, "not a number"),
        ({"root.state": "STOPPED", "root.a.state": "RUNNING"}, 6, "STOPPED parent"),
        ({"root.queues": '"a",b', "root.b.capacity": "100"}, 2, "quotes"),
        ({"queue-mappings": "u1:a"}, 5, "not a mapping"),
        ({"root.queues": ""}, None, "root.queues is not set"),
    ],
)
def test_what_yarn_refuses_is_refused(properties, line, said):
    problem = problem_of(imported, TWO | properties)
    assert (problem.file, problem.line) == ("cs.xml", line)
    assert said in str(problem)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('<!DOCTYPE c [<!ENTITY e "70">]>' + xml(TWO | {"root.a.capacity": "&e;"}), "entities are not expanded"),
        ('<!DOCTYPE c [<!ENTITY e SYSTEM "absent">]>' + xml({"a": "&e;"}), "entities are not expanded"),
        ('<!DOCTYPE c SYSTEM "absent">' + xml({"a": "&e;"}), "entities are not expanded"),
        ('<configuration><xi:include href="absent"/></configuration>', "includes another file"),
        (" \n", "the file is empty"),
        ("<project/>", "not <configuration>"),
        (xml(TWO)[:-5], "not valid XML"),
        ("<configuration>" + "<a>" * 1000, "levels deep"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_xml_is_refused(text, said):
    assert said in problem_of(import_content, text.encode(), "cs.xml").cause


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_imports_the_same(encoding):
    assert import_content(xml(TWO).replace("\n", "\r\n").encode(encoding), "cs.xml") == imported(TWO)


@pytest.mark.parametrize("size", ["8G", "8g", "8192M", "8192"])
def test_an_allocation_is_in_powers_of_1024(size):
    assert queues_of(TWO | {"root.a.maximum-allocation": f"memory={size}"})["root.a"].max_task == {"mem": 8192_000}


def test_a_capacity_is_in_powers_of_1000():
    a = queues_of(TWO | {"root.a.maximum-capacity": "[memory=8G]"})["root.a"]
    assert a.allotment.max.named == {"mem": 7629_395}


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("root.a.maximum-allocation-mb", "2147483647"),
        ("root.a.maximum-allocation", "memory=2000000G"),
        ("root.a.maximum-capacity", "[memory=9223372036854775807]"),
    ],
)
def test_a_huge_ceiling_is_lowered_with_a_note(key, value):
    note = f"cs.xml:5: {key}: is more than Heddle can count, so it is lowered to 1,000,000,000 MiB of mem"
    assert note in imported(TWO | {key: value}).notes


def test_a_job_that_names_no_queue_goes_to_a_nested_default():
    policy = policy_of(TWO | {"root.a.queues": "default,etl", "root.a.default.capacity": 50, "root.a.etl.capacity": 50})
    found = [queue_of(policy, User("u"), keys) for keys in ("", "queue: etl", "queue: absent")]
    assert found == ["root.a.default", "root.a.etl", None]


def test_a_mapping_whose_queue_is_missing_leads_to_default_and_not_to_the_next_mapping():
    queues = {"root.queues": "default,ann,dev", "root.default.capacity": 50, "root.ann.capacity": 25}
    policy = policy_of(queues | {"root.dev.capacity": 25, "queue-mappings": "u:%user:%user,g:dev:dev"})
    assert [queue_of(policy, User(name, ("dev",))) for name in ("ann", "bob")] == ["root.ann", "root.default"]
    assert any("YARN refuses the job" in note for note in imported(TWO | {"queue-mappings": "u:%user:%user"}).notes)


@pytest.mark.parametrize(("equals", "end"), [("=", "\n"), (" = ", "\r\n"), ("=", "\r")])
def test_properties_as_ambari_shows_them_import_like_the_xml(equals, end):
    properties = TWO | {"root.acl_submit_applications": " ", "root.a.acl_submit_applications": " g1", "typo": "1"}
    lines = ["# copied", *(f"yarn.scheduler.capacity.{key}{equals}{value}" for key, value in properties.items())]
    assert import_content(end.join(lines).encode(), "cs.xml") == imported(properties)
    assert problem_of(import_content, end.join([*lines, "stray"]).encode(), "cs.xml").line == 8
