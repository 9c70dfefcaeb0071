"""Other people's configs, which are kept beside the checkout and not in it."""

from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import pytest

from heddle.core.scheduler import Scheduler
from heddle.core.values.events import Submit
from heddle.core.values.job_spec import User
from heddle.core.values.reasons import Refused
from heddle.spec.config import parse_config
from heddle.spec.importers import import_file
from heddle.spec.job import parse_job
from heddle.spec.policy_checks import queues_by_path
from tests.spec.importers.dividing import divide
from tests.spec.refusals import problems_of

CONFIGS = Path(__file__).parents[4] / "shared" / "configs"
REFUSED = CONFIGS / "yunikorn" / "core-limit.yaml"
MIXED = CONFIGS / "yarn" / "14-mixed-mode-converted.xml"
TOTAL = {"cpus": 100_000_000, "mem": 100_000_000_000}

pytestmark = pytest.mark.skipif(not CONFIGS.is_dir(), reason="needs the peers' configs in ../shared/configs")


def root_of(path):
    return parse_config(import_file(path).text).policy.root


def files(pattern, but):
    return [pytest.param(path, id=path.name) for path in sorted(CONFIGS.glob(pattern)) if path != but]


@pytest.mark.parametrize("path", files("yarn/*.xml", but=MIXED))
def test_guarantees_and_maximums_are_the_products_of_yarns_percentages(path):
    found = {entry.findtext("name").strip(): entry.findtext("value") for entry in ElementTree.parse(path).getroot()}

    def fraction(queue, setting):
        own = float(found.get(f"yarn.scheduler.capacity.{queue}.{setting}", 100)) / 100
        return own * fraction(queue.rpartition(".")[0], setting) if "." in queue else 1

    divided = divide(root_of(path), TOTAL)
    assert len(divided) == 1 + sum(len(value.split(",")) for key, value in found.items() if key.endswith(".queues"))
    for queue, (guarantee, maximum) in divided.items():
        assert guarantee["mem"] == pytest.approx(TOTAL["mem"] * fraction(queue, "capacity"))
        assert maximum.get("mem", TOTAL["mem"]) == pytest.approx(TOTAL["mem"] * fraction(queue, "maximum-capacity"))


def test_mixed_modes_give_the_guarantees_that_hadoops_manual_states():
    divided = divide(root_of(MIXED), {"cpus": 32_000, "mem": 32 * 1024_000})
    stated = {
        "default": 4,
        "test_1": 16,
        "test_2": 12,
        "test_1.test_1_1": 2,
        "test_1.test_1_2": 2,
        "test_1.test_1_3": 12,
    }
    for queue, share in stated.items():
        assert divided[f"root.{queue}"][0] == {"cpus": share * 1000, "mem": share * 1024_000}


def test_a_closed_root_stays_closed():
    queues = queues_by_path(root_of(CONFIGS / "yarn" / "13-emr-converted.xml"))
    allowed = [path for path, queue in queues.items() if queue.submit and queue.submit.allows(User("u", ("group2",)))]
    assert allowed == ["root.default", "root.analytics"]


@pytest.mark.parametrize(
    ("file", "user", "asked", "lands"),
    [
        ("yarn/13-*", User("user3"), "", "root.analytics.data_engineering"),
        ("yarn/13-*", User("u", ("group1",)), "", "root.adhoc"),
        ("yarn/13-*", User("u"), "", "root.default"),
        ("yarn/13-*", User("user1"), "queue: data_science", None),
        ("yarn/10-*", User("heros"), "queue: azkaban", "root.azkaban"),
        ("yarn/10-*", User("u"), "queue: azkaban", None),
        ("yarn/08-*", User("u"), "queue: highPriority", "root.highPriority"),
        ("yarn/03-*", User("u"), "queue: cwpoc-mlmodels-small", None),
        ("yunikorn/shim-placement*", User("admin", ("admin",)), "queue: high", "root.system.high"),
        ("yunikorn/shim-placement*", User("sue", ("group-a",)), "", "root.tenants.group-a.sue"),
        ("yunikorn/shim-placement*", User("kim", ("group-b",)), "tags: {namespace: dev}", "root.tenants.group-b.dev"),
        ("yunikorn/shim-placement*", User("u"), "queue: root.system.high", None),
        ("yunikorn/shim-namespace*", User("u"), "tags: {namespace: new}", "root.new"),
        ("yunikorn/core-queues*", User("u", ("sandbox",)), "queue: sandbox", "root.sandbox.u"),
        ("yunikorn/core-queues*", User("u"), "queue: search", None),
    ],
)
def test_a_job_lands_where_the_sources_rules_and_acls_send_it(file, user, asked, lands):
    scheduler = Scheduler(parse_config(import_file(next(CONFIGS.glob(file))).text).policy)
    with suppress(Refused):
        scheduler.apply(0, Submit("j", parse_job(f"{asked}\ntasks: [{{command: x}}]"), user))
    assert [job.queue for job in scheduler.jobs.values()] == ([lands] if lands else [])


@pytest.mark.parametrize("path", files("yunikorn/*.yaml", but=REFUSED))
def test_yunikorns_guarantees_are_absolute_whatever_the_cluster(path):
    small, large = (divide(root_of(path), {name: size * times for name, size in TOTAL.items()}) for times in (1, 2))
    assert len(small) > 1
    assert all(small[queue][0] == large[queue][0] for queue in small if queue != "root")


def test_the_file_that_yunikorn_rejects_is_refused_for_its_reason():
    assert "wildcard group" in problems_of(import_file, REFUSED)[0].cause
