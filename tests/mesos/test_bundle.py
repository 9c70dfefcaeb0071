import hashlib
import os
import subprocess
import sys
import zipfile
from contextlib import closing, suppress
from io import BytesIO

import pytest

from heddle.mesos import bundle as module
from heddle.mesos.bundle import bundle
from tests.executor.mock_agent import MockAgent, files, step
from tests.file_server import FileServer

SLOW_TO_IMPORT = {"typing", "dataclasses", "subprocess", "threading", "http", "encodings.idna"}


@pytest.fixture
def agent(tmp_path):
    with closing(MockAgent(tmp_path)) as agent:
        yield agent


@pytest.fixture
def oldest_python():
    with suppress(OSError, subprocess.CalledProcessError):
        ask = ["python3.9", "-c", "import sys; print(sys.executable)"]
        return subprocess.check_output(ask, env=os.environ | {"PYENV_VERSION": "3.9"}, text=True).strip()
    pytest.skip("needs python3.9 on PATH: pyenv install 3.9")


def test_it_runs_on_the_oldest_python_with_only_the_standard_library(agent, oldest_python):
    agent.start(oldest_python)
    with FileServer() as server:
        wanted = files("/bin/sh", server.url("a", (308, server.url("b"))))
        status = agent.run("echo é; exit 3", init=[step("./a", "first")], shared=True, open_files=64, files=wanted)
    assert (status["exit_code"], agent.log(), agent.exit_code()) == (3, "é\n", 0)


def test_an_older_python_is_told_why_not(agent):
    agent.start(setup="sys.version_info = (3, 8)")
    assert agent.exit_code() == 1
    assert "needs Python 3.9" in (agent.sandbox / "stderr").read_text()


def test_it_does_without_the_modules_that_are_slow_to_import(agent):
    agent.start(setup="import os; os._exit = lambda _, end=os._exit: (print(*sys.modules, file=sys.stderr), end(0))")
    agent.run("true")
    agent.exit_code()
    loaded = set((agent.sandbox / "stderr").read_text().split())
    assert "heddle_executor.keeper" in loaded
    assert not loaded & SLOW_TO_IMPORT


def test_it_is_a_zipapp(tmp_path):
    (tmp_path / bundle().name).write_bytes(bundle().content)
    result = subprocess.run([sys.executable, "-IS", tmp_path / bundle().name], env={}, capture_output=True, text=True)
    assert "MESOS_AGENT_ENDPOINT" in result.stderr


def test_every_scheduler_builds_the_same_bytes():
    ask = [sys.executable, "-c", "from heddle.mesos.bundle import bundle; print(bundle().sha256)"]
    built = subprocess.check_output(ask, env=os.environ | {"PYTHONHASHSEED": "1"}, text=True)
    assert built.strip() == hashlib.sha256(bundle().content).hexdigest()


def test_its_name_changes_with_its_sources_and_nothing_else(monkeypatch):
    assert bundle.__wrapped__().name == bundle().name
    assert {each.date_time[0] for each in zipfile.ZipFile(BytesIO(bundle().content)).infolist()} == {1980}
    monkeypatch.setattr(module, "MAIN", "pass")
    assert bundle.__wrapped__().name != bundle().name
