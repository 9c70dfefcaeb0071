import gc
import os
import signal
import sys

import pytest
from hypothesis import HealthCheck, settings

from heddle.cli import GC_THRESHOLDS
from heddle.local.embedded import embedded_cluster
from heddle.settings import Config, EmbeddedNode
from tests.real_mesos.cluster import Cluster, require_mesos

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("thorough", settings.get_profile("quick"), derandomize=False, max_examples=2000)
settings.load_profile("quick")  # --hypothesis-profile=thorough overrides it

# Tests start Python hundreds of times. Without cached bytecode, each start would compile Heddle again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
gc.set_threshold(*GC_THRESHOLDS)  # as in `heddle serve`

# A shell's `&` and `nohup` ignore these signals. A program that a test starts would inherit that, and the test would
# hang when it sent one. A handler is not inherited, so one that does nothing keeps the effect to this process.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_collection_finish():
    gc.freeze()  # what was imported and collected lasts to the end, so the garbage collector need not walk it again


@pytest.fixture
def mesos():
    """A real cluster with nothing started in it yet."""
    require_mesos()
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(params=["embedded", "real"])
def either_cluster(request, tmp_path):
    """The settings that reach one agent of 4 CPUs and 4 GiB, behind a credential."""
    if request.param == "embedded":
        node = EmbeddedNode("n1", "r1", {"cpus": 4000, "mem": 4096_000}, {"os": "linux"})
        with embedded_cluster(Config(state_dir=tmp_path, embedded_nodes=(node,)), outlive=False) as embedded:
            yield embedded
    else:
        mesos = request.getfixturevalue("mesos")
        mesos.require_auth("p1", "s1")
        mesos.start_master()
        mesos.start_agent("n1", "r1", attributes={"os": "linux"})
        yield mesos.settings()
