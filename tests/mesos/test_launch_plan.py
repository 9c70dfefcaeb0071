import json
import zlib
from base64 import b64decode

import pytest

from heddle.mesos.launch_plan import Placed, gang_table, plan
from tests.mesos.offered import attempt, job

GANG = """
gang: true
tasks:
  - {name: chief, command: x, ports: [rpc, web-ui]}
  - {name: worker, command: x, count: 2, ports: [rpc]}
"""


def placed(job, group=0, index=0, ports=(), **more):
    return Placed(attempt(job, index, group, **more), job, job.spec.groups[group], {}, ports)


def test_the_environment_is_the_groups_then_the_items_then_ours():
    one = job("""
    tasks:
      - name: scan
        command: x
        env: {A: group, B: group}
        items: [{}, {env: {B: item}}]
        ports: [z, {name: a, env: FIRST}]
    """)
    assert plan(placed(one, index=1, ports=[7, 8]), None, False)["env"] == {
        "A": "group",
        "B": "item",
        "HEDDLE_JOB_ID": "j1",
        "HEDDLE_TASK_GROUP": "scan",
        "HEDDLE_TASK_INDEX": "1",
        "HEDDLE_TASK_COUNT": "2",
        "HEDDLE_ATTEMPT": "1",
        "HEDDLE_NODE": "n1",
        "FIRST": "7",
        "HEDDLE_PORT_Z": "8",
    }


def test_a_string_goes_to_the_shell_and_a_list_does_not():
    made = plan(placed(job("tasks: [{command: -x $A, init: [{command: [echo, $A]}]}]")), None, False)
    assert [made[key][0]["argv"] for key in ("init", "processes")] == [["echo", "$A"], ["/bin/sh", "-c", "--", "-x $A"]]


def test_a_gang_is_ranked_in_the_order_of_its_file():
    gang = job(GANG)
    members = [
        placed(gang, 1, 1, [4], node="n3", address="[::1]:5051"),
        placed(gang, 0, 0, [1, 2]),
        placed(gang, 1, 0, [3]),
    ]
    assert json.loads(zlib.decompress(b64decode(gang_table(members)))) == {
        "HOSTS": ["n1", "n1", "n3"],
        "ADDRESSES": ["127.0.0.1", "127.0.0.1", "::1"],
        "PORTS_RPC": ["1", "3", "4"],
        "PORTS_WEB_UI": ["2", "", ""],
    }
    env = plan(members[0], None, False)["env"]
    assert (env["HEDDLE_GANG_RANK"], env["HEDDLE_GANG_SIZE"]) == ("2", "3")


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("/opt/a%20b?c", "a%20b?c"),
        ("https://example.org/a%20b.sh?token=1/2#x", "a b.sh"),
        ("https://example.org/..%2F..%2Fa", "a"),
        ({"url": "https://example.org/download?id=1", "as": "1.10"}, "1.10"),
        ({"url": "https://example.org/a"}, "a"),
    ],
)
def test_a_fetched_file_keeps_its_name_unless_it_is_given_one(uri, name):
    one = job(json.dumps({"executor": "shared", "tasks": [{"command": "x", "fetch": [uri]}]}))
    assert plan(placed(one), None, False)["files"] == [
        {"url": uri if isinstance(uri, str) else uri["url"], "name": name}
    ]
