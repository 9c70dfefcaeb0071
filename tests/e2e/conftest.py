"""The tests of a module share a cluster and its scheduler. Each finds them idle, and must leave nothing behind."""

from contextlib import ExitStack

import pytest

from tests.e2e.journal import Journal
from tests.e2e.stage import Stage, embedded_config, start_mesos
from tests.real_mesos.cluster import Cluster, require_mesos
from tests.store.postgres import postgres  # noqa: F401
from tests.waiting import wait_until


@pytest.fixture(scope="module")
def journal():
    with Journal() as opened:
        yield opened


@pytest.fixture(scope="module")
def more_config():
    return {}


@pytest.fixture(scope="module")
def shared_stage(kind_of_cluster, more_config, journal, tmp_path_factory):
    with ExitStack() as stack:
        if kind_of_cluster == "mesos":
            require_mesos()
            config = start_mesos(stack.enter_context(Cluster()))
        else:
            config = embedded_config()
        stage = stack.enter_context(Stage(tmp_path_factory.mktemp("heddle"), journal, **config, **more_config))
        wait_until(stage.is_ready)
        yield stage


@pytest.fixture
def heddle(shared_stage, journal):
    begun_at = shared_stage.log.stat().st_size
    yield shared_stage
    try:
        shared_stage.reset()
        wait_until(lambda: not journal.running(), what="all tasks' processes to end")
    finally:
        print(log := shared_stage.log.read_bytes()[begun_at:].decode())  # pytest shows it if the test fails
    assert "Traceback" not in log
